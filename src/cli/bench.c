/* The benchmarks are programs of their own (see bench/), so that the command links no peer. */
#include "cli.h"

int command_bench(int argc, char **argv) {
    (void)argc;
    return cli_become("bench/driver", argv);
}
