#pragma once

#include "compiler/llvm.h"

/* Spells with global ids and sizes what a kernel builds from its group's. Leaves dead code. */
void use_global_ids(LLVMValueRef kernel);
