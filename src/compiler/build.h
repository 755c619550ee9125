/* The steps that take a request to its answer, in order. The compiler serves one request and
 * exits, so nothing here is freed. Arrays are stb_ds's. */
#pragma once

#include "compiler/entry.h"
#include "compiler/llvm.h"
#include "compiler/stages.h"

/* ---- link.c ---------------------------------------------------------------------------------- */

/* Links one module for each unit, and consumes them. */
LLVMModuleRef link_units(LLVMModuleRef *modules, const unit *units, size_t count, falx_error **err);
/* Links one module for each part. Only the first keeps its kernels. */
LLVMModuleRef link_parts(LLVMModuleRef *modules, const part *parts, size_t count, falx_error **err);

/* The sorted names of what a module defines for others, and of what it uses and lacks. */
const char **link_exports(LLVMModuleRef module);
const char **link_imports(LLVMModuleRef module);
/* Defines the imports as doing nothing, so that the kernels can still be described. */
void link_stubs(LLVMModuleRef module);

/* The name that the user knows a function or variable by. */
const char *shown_name(LLVMValueRef symbol);

static inline bool is_kernel(LLVMValueRef function) {
    return LLVMGetFunctionCallConv(function) == LLVMSPIRKERNELCallConv &&
           !LLVMIsDeclaration(function);
}

static inline bool is_private_symbol(LLVMValueRef symbol) {
    LLVMLinkage linkage = LLVMGetLinkage(symbol);
    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

static inline address_space space_of(LLVMValueRef pointer) {
    return (address_space)LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

/* ---- variables.c ----------------------------------------------------------------------------- */

/* Adds the facts of a part's variables, and marks those that need storage. */
bool variables_collect(LLVMModuleRef module, uint32_t part_index, bool shares_constants,
                       variable_facts **variables, falx_error **err);
/* Gives the variables that need storage their symbols, and hides the others. */
void variables_export(LLVMModuleRef module);
/* Makes kernels go through the slots. */
void variables_add_slots(LLVMModuleRef module, const variable_facts *variables);
/* Leaves only the slots, for code whose variables all have their home in an earlier form. */
void variables_drop_storage(LLVMModuleRef module, const variable_facts *variables);

/* ---- choose.c -------------------------------------------------------------------------------- */

/* Leaves the kernels that are to be built now, and checks them. If the request allows it and there
 * are more than `most_together`, that is none, and they are listed as deferred. */
bool choose_kernels(LLVMModuleRef module, const request *asked, size_t most_together, product *made,
                    falx_error **err);

/* ---- source.c -------------------------------------------------------------------------------- */

/* Writes the code for DRIVER_SOURCE. */
bool source_write(const request *asked, const answer *reply, FILE *out, falx_error **err);

/* ---- check.c --------------------------------------------------------------------------------- */

/* Refuses images, samplers, pipes and their like. */
bool check_types(LLVMModuleRef module, falx_error **err);
/* Refuses what the SPIR-V reader could not translate, unless nothing can reach it. */
bool check_features(LLVMModuleRef module, falx_error **err);
/* Refuses calls that cannot be inlined: recursive, indirect, mistyped or too many. */
bool check_calls(LLVMModuleRef module, falx_error **err);

/* ---- prepare.c and settle.c ------------------------------------------------------------------ */

bool prepare(LLVMModuleRef module, target goal, falx_error **err);
/* Gives generic pointers their own address space, where that is plain to see. */
bool infer_address_spaces(LLVMModuleRef module, falx_error **err);
void settle_floating_point(LLVMValueRef kernel, target goal);

/* ---- facts.c and cost.c ---------------------------------------------------------------------- */

/* Describes each kernel of a prepared module, and renames it to its symbol. */
bool facts_collect(LLVMModuleRef module, target goal, kernel_facts **kernels, falx_error **err);
/* `more` may be null. It is asked about loops that have no plain bound, and answers 0 for none. */
typedef uint64_t trip_counter(void *user, LLVMBasicBlockRef header);
uint32_t cost_bound(LLVMValueRef kernel, trip_counter *more, void *user);

/* ---- fuse/ ----------------------------------------------------------------------------------- */

/* Sets a prepared kernel's slots and obstacle. */
void describe_for_fusion(LLVMValueRef kernel, kernel_facts *facts);

/* Takes a prepared module with the sketch's kernels, in the order of their facts, and leaves in it
 * those of the passes instead. */
bool fuse(LLVMModuleRef module, const kernel_facts *kernels, const request *asked, answer *reply,
          falx_error **err);
