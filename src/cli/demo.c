/* falx demo: the solver of examples/poisson, which shows that an install works. */
#include <stdio.h>

#include "cli.h"

static const char help[] =
    "Usage: falx demo [SIDE]\n"
    "\n"
    "Solves a Poisson problem on a square grid on every device, checked and timed.\n"
    "SIDE is a multiple of 128. By default it is 1024, for a million unknowns.";

int command_demo(int argc, char **argv) {
    int status = cli_help_only(argc, argv, help);
    if (status != CLI_GO_ON) return status;
    return cli_become("demo/poisson", argv + optind - 1);
}
