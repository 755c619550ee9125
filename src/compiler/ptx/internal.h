/* The steps of ptx_write, in their order. */
#pragma once

#include "compiler/build.h"
#include "compiler/inspect.h"

/* NVPTX's numbers. Its global and shared spaces have those of the dialect's global and local. */
enum { NVPTX_GENERIC = 0, NVPTX_GLOBAL = 1, NVPTX_SHARED = 3 };

/* Removes the kernel's await_previous, for ptx_add_await to put back. False if it has none. */
bool ptx_take_await(LLVMValueRef kernel);

/* Marks the loads that can go through the read-only cache. Needs the dialect's address spaces. */
void ptx_mark_read_only(LLVMValueRef kernel);

/* A copy of the module with NVPTX's address spaces. */
LLVMModuleRef ptx_remap_spaces(LLVMModuleRef module, falx_error **err);

/* A kernel's entry points, which unpack the arguments and call it. The first gets its name. The
 * second is the draft of a wide one, for ptx_widen, or null. */
typedef struct entry_points {
    LLVMValueRef plain, wide;
} entry_points;

/* What a draft calls to learn how many groups its block takes, and which of them it is in. */
#define DRAFT_WIDTH "draft.width"
#define DRAFT_SLOT "draft.slot"

entry_points ptx_add_entries(LLVMModuleRef module, kernel_facts *facts);

/* Gives meaning to the primitives in an entry point into which its kernel has been inlined. */
bool ptx_lower_primitives(LLVMValueRef entry, const kernel_facts *facts, falx_error **err);

/* Takes the branches out of short switches on the thread's own place in its group. */
void ptx_flatten_switches(LLVMValueRef entry);

/* Finishes a draft and says so in the facts, or deletes it and returns false. */
bool ptx_widen(LLVMValueRef entry, kernel_facts *facts, LLVMTargetMachineRef machine);

/* Lets the driver spend registers on loading ahead, in a light kernel that loads in a loop. */
void ptx_bound_launches(entry_points entries, const kernel_facts *facts);

/* Makes the generic accesses global, if no pointer to other memory is ever generic. */
void ptx_narrow_generic(LLVMValueRef entry);

/* Unrolls the loops over memory that LLVM has left because it cannot count their rounds. */
void ptx_unroll_strides(LLVMValueRef entry, LLVMTargetMachineRef machine);

/* Those that ptx_lower_primitives leaves, as they need the final control flow. Takes null too. */
bool ptx_is_warp_primitive(const char *name);
void ptx_lower_warps(LLVMValueRef entry, LLVMTargetMachineRef machine);
/* Whether some threads of a block might go round a barrier that others come to. */
bool ptx_may_skip_barrier(LLVMValueRef entry);
/* Left until then too, as warps.c knows it to be the same throughout a warp. */
void ptx_lower_sub_group_id(LLVMValueRef entry, const kernel_facts *facts);

/* Keeps the driver from working out approximate instructions by itself. */
void ptx_hide_constants(LLVMValueRef entry, const kernel_facts *facts);

/* Keeps the driver from converting a number of which only the low bits are stored. */
void ptx_guard_narrow_stores(LLVMValueRef entry);

/* Starts loads early, in a kernel with BRIEF_METADATA. */
void ptx_hoist_loads(LLVMValueRef entry);

/* Turns the masked loads that flattening left into PTX's own. */
void ptx_predicate_loads(LLVMValueRef entry);

/* Makes every thread wait for the previous kernel first. No pass follows that could move a load. */
void ptx_add_await(LLVMValueRef entry);

/* Gives atomics and fences their PTX scopes and orders. Last, as it hides them from passes. */
void ptx_lower_atomics(LLVMValueRef entry);

/* ---- What entry.c builds for the others ------------------------------------------------------ */

/* A 32-bit zero that no compiler can know to be one. */
LLVMValueRef ptx_unknown_zero(LLVMValueRef entry, const kernel_facts *facts);

/* ---- tools.c --------------------------------------------------------------------------------- */

void ptx_run_passes(LLVMValueRef entry, const char *pipeline, LLVMTargetMachineRef machine);
bool ptx_calls(LLVMValueRef instruction, const char *name_prefix);
/* Within an entry point. True also if the memory may be global. */
bool ptx_loads_global(LLVMValueRef instruction);
bool ptx_loads_parameter(LLVMValueRef instruction);
/* Whether it reads which thread of its block or warp this is. */
bool ptx_names_thread(LLVMValueRef instruction);
bool ptx_is_convergent(LLVMValueRef instruction);
/* Cheap, and harmless to run where it would not have run. */
bool ptx_is_index_arithmetic(LLVMValueRef instruction);
/* Whether doing it twice is more than doing it once. */
bool ptx_has_effect(LLVMValueRef instruction);
/* As in "ld.global". */
const char *ptx_space_suffix(LLVMValueRef pointer);
/* LLVM moves no access to memory across it. */
LLVMValueRef ptx_build_assembly(LLVMBuilderRef builder, LLVMTypeRef result, const char *text,
                                const char *constraints, LLVMValueRef *args, unsigned count);
LLVMValueRef ptx_build_barrier(LLVMBuilderRef builder);

#define FOR_EACH_PHI(it, block)                                                \
    for (LLVMValueRef it = LLVMGetFirstInstruction(block); LLVMIsAPHINode(it); \
         (it) = LLVMGetNextInstruction(it))
void ptx_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from);
/* For the driver's compiler too. */
void ptx_forbid_unrolling(LLVMValueRef latch);

/* Adds an instruction, and all that is computed from it. */
void ptx_spread(value_set **set, LLVMValueRef seed);
