/* The stages that give and take the dialect of dialect.h. Faults in the user's code are FALX_BUILD,
 * and features that falx lacks FALX_UNSUPPORTED. */
#pragma once

#include <llvm-c/Core.h>
#include <stdio.h>

#include "base/error.h"
#include "compiler/dialect.h"
#include "compiler/interface.h"

/* Reads a SPIR-V module that nothing has checked. A function that uses what falx lacks only calls
 * an undefined one, which is named this prefix and then the error's message. If any `kernels` are
 * named, only the functions that they reach are read. */
#define LACKING_PREFIX "falx.lacks: "
LLVMModuleRef spirv_read(LLVMContextRef context, const void *code, size_t bytes,
                         const spec_constant *constants, size_t constant_count,
                         const char *const *kernels, size_t kernel_count, falx_error **err);

/* Writes a linked module, whose built-ins are still calls, as SPIR-V. */
bool spirv_write(LLVMModuleRef module, FILE *out, falx_error **err);

/* Defines the built-ins that the module calls. Any other undefined symbol is left as it is. */
bool builtins_link(LLVMModuleRef module, target goal, falx_error **err);

/* The writers take a prepared module, with each kernel's function named by its `symbol`. They keep
 * global variables that have external linkage under their names. Of the facts, cpu_write sets
 * `stack_bytes` and `state_bytes`, and both may raise `local_bytes` for padding. */
bool cpu_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
               FILE *out, falx_error **err);
bool ptx_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
               FILE *out, falx_error **err);

/* For settling floating point: NVIDIA's approximation to a division or a square root that need not
 * be exact, or null for any other instruction. */
LLVMValueRef ptx_approximate(LLVMBuilderRef builder, LLVMValueRef instruction);
