#include "cli.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list values) {
    fputs("falx: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
}

static void point_to_help(const char *command) {
    fprintf(stderr, "Try 'falx %s%s--help'.\n", command ? command : "", command ? " " : "");
}

int cli_fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values);
    va_end(values);
    return EXIT_FAILURE;
}

int cli_usage(const char *command, const char *format, ...) {
    va_list values;
    va_start(values, format);
    complain(format, values);
    va_end(values);
    point_to_help(command);
    return EXIT_USAGE;
}

int cli_report(falx_error *error) {
    if (!error) return EXIT_SUCCESS;
    cli_fail("%s", falx_error_message(error));
    falx_error_free(error);
    return EXIT_FAILURE;
}

int cli_option(int argc, char **argv, const char *letters, const struct option *options) {
    /* getopt starts its messages with argv[0]. */
    char *command = argv[0];
    argv[0] = "falx";
    int option = getopt_long(argc, argv, letters, options, NULL);
    argv[0] = command;
    if (option == '?') point_to_help(command);
    return option;
}

int cli_help_only(int argc, char **argv, const char *help) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = cli_option(argc, argv, "h", options);
    if (option == 'h') puts(help);
    return option == -1 ? CLI_GO_ON : option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
}

bool cli_private_path(const char *name, char path[PATH_MAX]) {
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return !cli_fail("cannot find the falx program: %s", strerror(errno));
    return snprintf(path, PATH_MAX, "%s/lib/falx/%s", dirname(dirname(self)), name) < PATH_MAX ||
           !cli_fail("the path of the falx program is too long");
}

int cli_become(const char *name, char **argv) {
    char path[PATH_MAX];
    if (!cli_private_path(name, path)) return EXIT_FAILURE;
    execv(path, argv);
    return cli_fail("cannot run %s: %s", path, strerror(errno));
}

int cli_finish(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    return cli_fail("cannot write to standard output: %s", strerror(errno));
}
