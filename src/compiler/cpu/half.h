/* The conversions of half that LLVM's code calls where the processor has no instruction. */
#pragma once

#include "compiler/llvm.h"

/* Defines them, hidden, if the module has any use for them. */
bool define_half_conversions(LLVMModuleRef module, falx_error **err);
