/* The compiler comes in two files. The executable takes the request and runs clang, and meanwhile
 * loads the stages and with them LLVM, which takes about as long. */
#pragma once

#include "compiler/protocol.h"

/* How far to go: the earlier stops print IR in place of the code, for work on the compiler. */
typedef enum build_stop { STOP_AT_END, STOP_LINKED, STOP_PREPARED } build_stop;

typedef struct stages {
    /* For spare time: runs LLVM on a small kernel, so that the build finds its code paged in. */
    void (*warm_up)(target goal);
    /* Every unit of source has its bitcode, and the answer has room for the units' results. */
    bool (*build)(const request *asked, build_stop stop, answer *reply, falx_error **err);
} stages;

#define STAGES_SYMBOL "falx_stages"
__attribute__((visibility("default"))) extern const stages falx_stages;
