/* The benchmarks are programs of their own (see bench/), so that the command links no peer. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int command_bench(int argc, char **argv) {
    (void)argc;
    char driver[PATH_MAX];
    if (!cli_private_path("bench/driver", driver)) return EXIT_FAILURE;
    execv(driver, argv);
    return cli_fail("cannot run %s: %s", driver, strerror(errno));
}
