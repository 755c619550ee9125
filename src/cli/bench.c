/* The benchmarks are programs of their own (see bench/), so that the command links no peer. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int command_bench(int argc, char **argv) {
    (void)argc;
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return cli_fail("cannot find the falx program: %s", strerror(errno));

    char driver[PATH_MAX + 64];
    snprintf(driver, sizeof driver, "%s/../lib/falx/bench/driver", dirname(self));
    execv(driver, argv);
    return cli_fail("cannot run %s: %s", driver, strerror(errno));
}
