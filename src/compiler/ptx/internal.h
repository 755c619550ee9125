/* The steps of ptx_write, in their order. */
#pragma once

#include "compiler/llvm.h"
#include "compiler/stages.h"

/* NVPTX's numbers. Its global and shared spaces have those of the dialect's global and local. */
enum { NVPTX_GENERIC = 0, NVPTX_GLOBAL = 1, NVPTX_SHARED = 3 };

/* Marks the loads that can go through the read-only cache. Needs the dialect's address spaces. */
void ptx_mark_read_only(LLVMValueRef kernel);

/* A copy of the module with NVPTX's address spaces. */
LLVMModuleRef ptx_remap_spaces(LLVMModuleRef module, falx_error **err);

/* Gives a kernel's name to a new entry point, which unpacks the arguments and calls it. */
void ptx_add_entry(LLVMModuleRef module, kernel_facts *facts);

/* Gives meaning to the primitives in an entry point into which its kernel has been inlined. */
bool ptx_lower_primitives(LLVMValueRef entry, const kernel_facts *facts, falx_error **err);

/* Those that ptx_lower_primitives leaves, as they need the final control flow. Takes null too. */
bool ptx_is_warp_primitive(const char *name);
void ptx_lower_warps(LLVMValueRef entry, LLVMTargetMachineRef machine);

/* Gives atomics and fences their PTX scopes and orders. Comes last, as it hides them from passes.
 */
void ptx_lower_atomics(LLVMValueRef entry);
