/* From vectorised IR to object files. */
#pragma once

#include "compiler/llvm.h"

enum { MAX_OBJECTS = 4 };

typedef struct objects {
    LLVMMemoryBufferRef list[MAX_OBJECTS]; /* the caller disposes of them, also after a failure */
    unsigned count;
} objects;

/* Tidies the module and generates its code, and sets the kernels' `stack_bytes`. What one object
 * needs of another has a name that starts with "falx". */
bool generate(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
              objects *made, falx_error **err);
