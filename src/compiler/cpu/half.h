/* The operations on half for which x86 has no instruction. */
#pragma once

#include "compiler/llvm.h"

/* Spells out fma and the conversion from double, for which LLVM would make a call in each lane. */
void expand_half(LLVMBuilderRef builder, LLVMValueRef function);

/* Defines, hidden, the conversions that LLVM calls below AVX2, if the module may need them. */
bool define_half_conversions(LLVMModuleRef module, falx_error **err);
