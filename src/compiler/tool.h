/* Other programs and files that the compiler needs. */
#pragma once

#include "base/blob.h"

/* How a tool names its input and output if it wants paths. Both are seekable files in memory. */
#define TOOL_INPUT "/proc/self/fd/0"
#define TOOL_OUTPUT "/proc/self/fd/1"

/* Runs argv[0], found through PATH, on `input`. Its standard output fills `output`, which the
 * caller frees, and its standard error goes to ours, which is the build log. A tool that reports
 * failure or crashes is FALX_BUILD; one that cannot be started is FALX_RUNTIME. */
bool tool_run(const char *const *argv, const void *input, size_t input_bytes, blob *output,
              falx_error **err);
/* Likewise, but standard error fills `messages` unless that is null, also when the tool fails. */
bool tool_capture(const char *const *argv, blob input, blob *output, blob *messages,
                  falx_error **err);

/* The path of a file installed beside the compiler, which the caller frees. */
char *tool_private_path(const char *name);
