/* `falx exec`: becomes the program, with falx's door in place of Intel's Unified Runtime. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define USHER "usher.so"

static const char help[] =
    "Usage: falx exec PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a SYCL program of oneAPI, or Python with dpctl, on falx's devices.\n"
    "\n"
    "Environment:\n"
    "  ONEAPI_DEVICE_SELECTOR  SYCL's choice among them, such as opencl:gpu\n"
    "  FALX_SYCL_DEVICES       the devices that SYCL is shown, such as cuda:0\n"
    "  FALX_SYCL_BACKEND       what they pass for: opencl (the default) or level_zero";

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* The file that execvp would run, or "". */
static void find_program(const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s", name);
    if (strchr(name, '/')) return;
    const char *variable = getenv("PATH");
    char *folders = variable ? strdup(variable) : NULL, *rest = folders;
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        snprintf(path, PATH_MAX, "%s/%s", *folder ? folder : ".", name);
        found = access(path, X_OK) == 0;
    }
    free(folders);
    if (!found) *path = '\0';
}

/* True for an executable that does not name libsycl. Python loads it later, and so may a script. */
static bool lacks_sycl(const char *path) {
    static const char library[] = "libsycl";
    if (strncmp(basename(path), "python", strlen("python")) == 0) return false;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = size > SELFMAG ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED) return false;
    bool lacks =
        memcmp(bytes, ELFMAG, SELFMAG) == 0 && !memmem(bytes, size, library, strlen(library));
    munmap(bytes, size);
    return lacks;
}

/* The user's auditors stay. An usher from an outer `falx exec` goes, so that there is one. */
static bool add_auditor(const char *usher) {
    const char *variable = getenv("LD_AUDIT");
    char *others = strdup(variable ? variable : ""), *rest = others, *list = NULL;
    size_t length = 0;
    FILE *stream = others ? open_memstream(&list, &length) : NULL;
    for (const char *other; stream && (other = strsep(&rest, ":"));)
        if (*other && !strstr(other, "/falx/" USHER)) fprintf(stream, "%s:", other);
    if (stream) fputs(usher, stream);
    bool set = stream && fclose(stream) == 0 && setenv("LD_AUDIT", list, true) == 0;
    free(list);
    free(others);
    return set;
}

/* With an auditor, glibc sizes threads' static storage before it has seen the program's libraries,
 * and those that need some, as jemalloc does, must fit in the spare. The user's own setting comes
 * later, and so wins. */
static bool widen_thread_storage(void) {
    const char *others = getenv("GLIBC_TUNABLES");
    char *list = NULL;
    if (asprintf(&list, "glibc.rtld.optional_static_tls=16384%s%s", others ? ":" : "",
                 others ? others : "") < 0)
        return false;
    bool set = setenv("GLIBC_TUNABLES", list, true) == 0;
    free(list);
    return set;
}

static int prepare_environment(void) {
    char usher[PATH_MAX];
    if (!cli_private_path(USHER, usher)) return EXIT_FAILURE;
    if (access(usher, R_OK) != 0)
        return cli_fail("this falx was built without SYCL support; 'make doors' adds it");
    if (strpbrk(usher, ":,"))
        return cli_fail("cannot load %s: its path has a colon or a comma", usher);
    /* A built-in loader that intercepts would read Intel's own layout from the door's handles.
     * Without an allow list of its own, libsycl takes one that admits only Intel's devices. */
    bool set = add_auditor(usher) && widen_thread_storage() &&
               !setenv("UR_ADAPTERS_FORCE_LOAD", usher, true) &&
               !unsetenv("UR_ENABLE_LOADER_INTERCEPT") &&
               !setenv("SYCL_DEVICE_ALLOWLIST", "", false);
    return set ? EXIT_SUCCESS : cli_fail("out of memory");
}

int command_exec(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = cli_option(argc, argv, "+h", options);
    if (option == '?') return EXIT_USAGE;
    if (option == 'h') return puts(help), EXIT_SUCCESS;
    if (optind == argc) return cli_usage("exec", "no program given");
    char **program = argv + optind;

    char path[PATH_MAX];
    find_program(*program, path);
    if (prepare_environment() != EXIT_SUCCESS) return EXIT_FAILURE;
    if (lacks_sycl(path) && access(path, X_OK) == 0)
        cli_fail("%s is not a SYCL program; only SYCL code that it loads or starts will use falx",
                 *program);

    execvp(*program, program);
    int reason = errno;
    cli_fail("cannot run %s: %s", *program, strerror(reason));
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
