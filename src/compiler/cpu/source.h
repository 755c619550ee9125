/* A kernel as the vectoriser reads it: the code of one work-item, in a normal form.
 *
 * Operations are on scalars wherever LLVM can split them. Control flow is reducible, has only
 * two-way branches, and is in loop-simplify and LCSSA form. Only phis come before a barrier in its
 * block. There are no allocas and no local variables: their addresses are arithmetic on the last
 * four primitives below, which exist only here. */
#pragma once

#include "base/util.h"
#include "compiler/dialect.h"
#include "compiler/llvm.h"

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
    bool uses_id[3];
} source;

/* Brings all kernels of the module into the normal form, and describes each. */
bool sources_normalise(LLVMModuleRef module, LLVMTargetMachineRef machine, source *sources,
                       size_t count, falx_error **err);

/* The steps of that which deal with memory: expand_copies before the last passes, then
 * place_memory. */
void expand_copies(source *s, LLVMBuilderRef builder);
bool place_memory(source *s, LLVMBuilderRef builder, falx_error **err);

/* ---- Questions about values ------------------------------------------------------------------ */

primitive primitive_of(LLVMValueRef value);
LLVMValueRef primitive_call(LLVMBuilderRef builder, primitive_kind kind, LLVMTypeRef type);

static inline unsigned metadata_kind(LLVMContextRef context, const char *name) {
    return LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name));
}

/* Whether `value` calls the intrinsic of this name, such as "llvm.smin". */
bool calls_intrinsic(LLVMValueRef value, const char *name);
LLVMValueRef first_after_phis(LLVMBasicBlockRef block);
/* An instruction's operands, less the callee of a call. */
unsigned operand_count(LLVMValueRef instruction);
bool integer_constant(LLVMValueRef value, int64_t *result);
/* Zero unless it is an integer. */
unsigned integer_bits(LLVMValueRef value);
bool has_pointer_type(LLVMValueRef value);
/* An integer, floating-point or pointer type: one that can be the element of a vector. */
bool is_scalar_type(LLVMTypeRef type);

bool touches_memory(LLVMValueRef instruction);
bool writes_memory(LLVMValueRef instruction);
/* A load or store that is neither atomic nor volatile. */
bool is_plain_access(LLVMValueRef instruction);
/* For loads, stores and atomics. */
LLVMValueRef access_pointer(LLVMValueRef access);
LLVMTypeRef access_type(LLVMValueRef access);

/* The bytes that one step of an index moves a getelementptr. For the field of a struct that is
 * zero, and the field's offset is added to `*offset`. */
int64_t index_scale(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned operand, int64_t *offset);
/* Strips constant getelementptrs from a pointer, and adds what they move it by to `*offset`. */
LLVMValueRef pointer_root(LLVMTargetDataRef layout, LLVMValueRef pointer, int64_t *offset);
