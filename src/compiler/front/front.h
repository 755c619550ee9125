/* The part of the compiler that needs no LLVM. Nothing here is freed; arrays are stb_ds's. */
#pragma once

#include <stdio.h>

#include "compiler/entry.h"
#include "compiler/options.h"

/* Answers with this error from any thread, and ends the compiler with its tools. */
_Noreturn void front_give_up(falx_code code, const char *message);
/* Likewise, and needs no memory. */
_Noreturn void front_out_of_memory(void);

/* A folder that only clang sees. It has the headers that were given in memory, and the source. */
#define OVERLAY_FOLDER "/<headers>"
#define OVERLAY_SOURCE OVERLAY_FOLDER "/<stdin>"

/* Returns the argument that shows clang that folder, or null. Adds the descriptors that clang must
 * inherit to `files`, also on failure. */
const char *overlay_create(const unit *source, int **files, falx_error **err);

/* Runs clang with the arguments of falx's language and then `extra`, which must name the input. The
 * source is its standard input. */
bool clang_run(const char *name, blob source, const build_options *options,
               const char *const *extra, blob *output, blob *messages, falx_error **err);
/* Takes from the output of -frewrite-includes all that is not the user's. */
bool clang_remove_prologue(blob rewritten, blob *source, falx_error **err);

/* Writes a unit's headers into its source, or leaves `whole` empty if it includes none. Adds to the
 * answer's dependencies. */
bool includes_resolve(const unit *source, const build_options *options, blob *whole, answer *reply,
                      falx_error **err);
