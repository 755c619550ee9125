/* A kernel as the vectoriser reads it: the code of one work-item, in a normal form.
 *
 * Operations are on scalars wherever LLVM can split them. Control flow is reducible, has only
 * two-way branches, and is in loop-simplify and LCSSA form. Only phis come before a barrier in its
 * block. There are no allocas and no local variables: their addresses are arithmetic on the last
 * four primitives below, which exist only here. */
#pragma once

#include "base/util.h"
#include "compiler/inspect.h"

typedef enum primitive_kind {
    PRIMITIVE_NONE,
    PRIMITIVE_GLOBAL_ID,
    PRIMITIVE_LOCAL_ID,
    PRIMITIVE_GROUP_ID,
    PRIMITIVE_GLOBAL_SIZE,
    PRIMITIVE_LOCAL_SIZE,
    PRIMITIVE_GROUP_COUNT,
    PRIMITIVE_GLOBAL_OFFSET,
    PRIMITIVE_DIMENSIONS,
    PRIMITIVE_PRINT_BUFFER,
    PRIMITIVE_IS_LOCAL,
    PRIMITIVE_IS_PRIVATE,
    PRIMITIVE_X86,
    PRIMITIVE_BARRIER,
    PRIMITIVE_SLEEF,
    PRIMITIVE_SUB_GROUP_WIDTH,
    PRIMITIVE_SUB_GROUP_ID,
    PRIMITIVE_SUB_GROUP_LANE,
    PRIMITIVE_SUB_GROUP_BARRIER,
    PRIMITIVE_SHUFFLE,
    PRIMITIVE_BALLOT,
    PRIMITIVE_LOCAL_BASE,   /* ptr addrspace(3): the group's local memory */
    PRIMITIVE_PRIVATE_BASE, /* ptr: the private memory of all lanes */
    PRIMITIVE_LANE,         /* i64: the item's place in its vector */
    PRIMITIVE_LANES,        /* i64: the vector's length */
    PRIMITIVE_COUNT,
} primitive_kind;

typedef struct primitive {
    primitive_kind kind;
    unsigned axis;
} primitive;

typedef struct source {
    LLVMValueRef function;
    LLVMTargetDataRef layout;
    kernel_facts *facts;
    uint64_t private_bytes; /* for each item; a multiple of the alignment */
    unsigned private_alignment;
    bool has_barrier;
    bool has_sub_groups; /* it can tell which items share a sub-group */
    bool synchronises;   /* it has fences, or accesses that acquire or are volatile */
    bool has_atomics;    /* on memory that other groups can reach */
    bool uses_id[3];
} source;

/* Brings all kernels of the module into the normal form, and describes each. */
bool sources_normalise(LLVMModuleRef module, LLVMTargetMachineRef machine, source *sources,
                       size_t count, falx_error **err);

/* Runs passes on a kernel in the normal form, and restores that form. */
bool source_transform(source *s, const char *passes, falx_error **err);

/* The steps of normalising that deal with memory: expand_copies before the last passes, then
 * place_memory. */
void expand_copies(source *s, LLVMBuilderRef builder);
bool place_memory(source *s, LLVMBuilderRef builder, falx_error **err);

/* ---- Primitives and effects ------------------------------------------------------------------ */

primitive primitive_of(LLVMValueRef value);
LLVMValueRef primitive_call(LLVMBuilderRef builder, primitive_kind kind, LLVMTypeRef type);

bool touches_memory(LLVMValueRef instruction);
bool writes_memory(LLVMValueRef instruction);
