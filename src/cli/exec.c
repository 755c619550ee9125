/* `falx exec`: becomes the program, with the SYCL door preloaded in place of Intel's loader. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define RELEASE "2025.3"
#define LIBRARY "libsycl.so."

enum { LIBRARY_VERSION = 8, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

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

/* The version of libsycl in a Python's prefix, where pip and conda put it, or -1. A later one would
 * fail to load for want of a symbol, before the door could say why. */
static long installed_version(const char *python) {
    enum { HIGHEST = 32 };
    long found = -1;
    for (long version = 1; version <= HIGHEST && found != LIBRARY_VERSION; version++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%.*s../lib/" LIBRARY "%ld", (int)(basename(python) - python),
                 python, version);
        if (access(path, F_OK) == 0) found = version;
    }
    return found;
}

/* The version of libsycl that an executable names, 0 if none, or -1 for any other file. */
static long linked_version(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return -1;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = size > SELFMAG ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED) return -1;

    long version = -1;
    if (memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        const char *found = memmem(bytes, size, LIBRARY, strlen(LIBRARY));
        bool whole = found && memchr(found, 0, size - (size_t)(found - bytes));
        version = whole ? strtol(found + strlen(LIBRARY), NULL, 10) : 0;
    }
    munmap(bytes, size);
    return version;
}

/* What the user preloads stays first, as a sanitizer's runtime must. */
static int preload_door(void) {
    char door[PATH_MAX];
    if (!cli_private_path("oneapi-" RELEASE "/libur_loader.so.0", door)) return EXIT_FAILURE;
    if (access(door, R_OK) != 0)
        return cli_fail("this falx was built without SYCL support; 'make sycl' adds it");
    if (strpbrk(door, " :"))
        return cli_fail("cannot preload %s: its path has a space or a colon", door);

    const char *others = getenv("LD_PRELOAD");
    char *list = NULL;
    bool keep = others && *others;
    if (asprintf(&list, "%s%s%s", keep ? others : "", keep ? ":" : "", door) < 0)
        return cli_fail("out of memory");
    /* Without an allow list of its own, libsycl takes one that admits only Intel's devices. */
    bool set = !setenv("LD_PRELOAD", list, true) && !setenv("SYCL_DEVICE_ALLOWLIST", "", false);
    free(list);
    return set ? EXIT_SUCCESS : cli_fail("out of memory");
}

int command_exec(int argc, char **argv) {
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = cli_option(argc, argv, "+h", options);
    if (option == '?') return EXIT_USAGE;
    if (option == 'h') {
        puts(
            "Usage: falx exec PROGRAM [ARGUMENT...]\n\n"
            "Runs a SYCL program of oneAPI " RELEASE
            ", or Python with dpctl, on falx's devices.\n"
            "\nEnvironment:\n"
            "  ONEAPI_DEVICE_SELECTOR  SYCL's choice among them, such as opencl:gpu\n"
            "  FALX_SYCL_DEVICES       the devices that SYCL is shown, such as cuda:0");
        return EXIT_SUCCESS;
    }
    if (optind == argc) return cli_usage("exec", "no program given");
    char **program = argv + optind;

    char path[PATH_MAX];
    find_program(*program, path);
    bool is_python = strncmp(basename(path), "python", strlen("python")) == 0;
    long version = is_python ? installed_version(path) : linked_version(path);
    if (version > 0 && version != LIBRARY_VERSION)
        return cli_fail("%s uses " LIBRARY "%ld, and falx supports oneAPI " RELEASE " (" LIBRARY
                        "%d)",
                        *program, version, LIBRARY_VERSION);
    if (preload_door() != EXIT_SUCCESS) return EXIT_FAILURE;
    if (version == 0)
        cli_fail("%s is not a SYCL program; only SYCL code that it loads or starts will use falx",
                 *program);

    execvp(*program, program);
    int reason = errno;
    cli_fail("cannot run %s: %s", *program, strerror(reason));
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
