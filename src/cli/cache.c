/* falx cache: the kernel cache. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const char help[] =
    "Usage: falx cache info|clear\n"
    "\n"
    "Shows or empties the cache of compiled programs.\n"
    "FALX_CACHE_DIR sets its folder, and FALX_CACHE_MIB its size limit.";

static void print_info(falx_error **err) {
    const char *folder = NULL;
    uint64_t entries = 0, bytes = 0, limit = 0;
    if (!falx_cache_usage(&folder, &entries, &bytes, &limit, err)) return;
    printf("folder   %s\nentries  %" PRIu64 "\nsize     %.2f MiB\nlimit    %" PRIu64 " MiB\n",
           folder, entries, (double)bytes / (1 << 20), limit >> 20);
}

int command_cache(int argc, char **argv) {
    int status = cli_help_only(argc, argv, help);
    if (status != CLI_GO_ON) return status;
    if (optind != argc - 1) return cli_usage(argv[0], "give one of 'info' and 'clear'");

    falx_error *err = NULL;
    if (strcmp(argv[optind], "info") == 0) print_info(&err);
    else if (strcmp(argv[optind], "clear") == 0) falx_cache_clear(&err);
    else return cli_usage(argv[0], "unknown action '%s'", argv[optind]);
    return cli_report(err);
}
