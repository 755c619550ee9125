/* The compiler comes in two files. The executable takes the request and runs clang, and meanwhile
 * loads the stages and with them LLVM, which takes about as long. */
#pragma once

#include "compiler/protocol.h"

/* How far to go: the earlier stops print IR in place of the code, for work on the compiler. */
typedef enum build_stop { STOP_AT_END, STOP_LINKED, STOP_PREPARED } build_stop;

/* Every unit of source has its bitcode, and the answer has room for the units' results. */
typedef bool build_entry(const request *asked, build_stop stop, answer *reply, falx_error **err);

#define BUILD_ENTRY "falx_stages_build"
__attribute__((visibility("default"))) build_entry falx_stages_build;
