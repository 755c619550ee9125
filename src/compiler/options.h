/* Build options. They come from users and from saved binaries, so only those of OpenCL's own list
 * reach clang, which could otherwise be told to load plug-ins or write files. */
#pragma once

#include <llvm-c/Core.h>

#include "compiler/containers.h"

typedef struct build_options {
    const char **language; /* arguments for clang, apart from -I */
    const char **folders;
    LLVMFastMathFlags fast_math;
} build_options;

/* Any other option is FALX_INVALID. */
bool options_parse(const char *text, build_options *options, falx_error **err);
