#include <stdio.h>
#include <string.h>

#include "cli.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"devices", command_devices, "list the devices, and say why a back end has none"},
    {"demo", command_demo, "solve a Poisson problem on every device, checked and timed"},
    {"compile", command_compile, "compile and link OpenCL C and SPIR-V files"},
    {"exec", command_exec, "run an unmodified SYCL program on falx"},
    {"cache", command_cache, "show or clear the kernel cache"},
    {"bench", command_bench, "time falx beside the other runtimes on this machine"},
    {0},
};

static void print_help(void) {
    puts("Usage: falx COMMAND [ARGUMENT...]\n\nCommands:");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-10s %s\n", command->name, command->summary);
    puts(
        "\nOptions:\n"
        "  --help     show this text; after a command, show that command's\n"
        "  --version  show the version\n"
        "\nEnvironment:\n"
        "  ONEAPI_DEVICE_SELECTOR  the visible devices, such as cuda:0 or native_cpu:*\n"
        "  FALX_CACHE_DIR          the kernel cache's folder\n"
        "  FALX_THREADS            how many threads the CPU device uses\n"
        "  FALX_TRACE              a file to write a trace to, for Perfetto");
}

static int dispatch(int argc, char **argv) {
    if (argc < 1) return cli_usage(NULL, "no command given");
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(argv[0], command->name) == 0) return command->run(argc, argv);

    bool asks = strcmp(argv[0], "help") == 0;
    if (asks && argc == 2 && strcmp(argv[1], "help") != 0)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    bool help = asks || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0;
    if (!help && strcmp(argv[0], "--version") != 0)
        return cli_usage(NULL, "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command",
                         argv[0]);
    if (argc > 1) return cli_usage(NULL, "unexpected argument '%s'", argv[1]);
    if (help) print_help();
    else printf("falx %s\n", falx_version());
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) { return cli_finish(dispatch(argc - 1, argv + 1)); }
