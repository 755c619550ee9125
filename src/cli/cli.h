/* What the subcommands share. The command is a client of the public API and of nothing below it.
 *
 * A subcommand gets its own name in argv[0] and returns the exit status. It need not check its
 * writes to standard output: main does, after it returns. */
#pragma once

#include <falx/falx.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

enum { CLI_GO_ON = -1, EXIT_USAGE = 2 };

int command_bench(int argc, char **argv);
int command_cache(int argc, char **argv);
int command_compile(int argc, char **argv);
int command_demo(int argc, char **argv);
int command_devices(int argc, char **argv);
int command_exec(int argc, char **argv);

/* Where `name` is in falx's private folder, lib/falx. False once the reason has been printed. */
bool cli_private_path(const char *name, char path[PATH_MAX]);

/* Becomes that program, or returns the exit status once the reason has been printed. */
int cli_become(const char *name, char **argv);

/* Prints "falx: MESSAGE" on standard error and returns EXIT_FAILURE. */
int cli_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Likewise, adds where to find help on `command` (null: on falx), and returns EXIT_USAGE. */
int cli_usage(const char *command, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* EXIT_SUCCESS for a null error. Otherwise prints it, frees it and returns EXIT_FAILURE. */
int cli_report(falx_error *error);

/* As getopt_long, except that a bad option has been reported as by cli_usage when it returns '?'.
 * The caller then returns EXIT_USAGE. */
int cli_option(int argc, char **argv, const char *letters, const struct option *options);

/* For a subcommand whose only option is --help: CLI_GO_ON, or the exit status. */
int cli_help_only(int argc, char **argv, const char *help);

/* Between these two, a terminal on standard error shows `what` and the seconds that it has taken,
 * from the first second on. */
void cli_progress_begin(const char *what);
void cli_progress_end(void);

/* What main returns: `status`, unless a write to standard output has failed. */
int cli_finish(int status);
