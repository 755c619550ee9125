/* Questions about instructions (inspect.c) and addresses (addresses.c) in the dialect. */
#pragma once

#include "compiler/dialect.h"
#include "compiler/llvm.h"

/* Whether `value` calls the intrinsic of this name, such as "llvm.smin". */
bool calls_intrinsic(LLVMValueRef value, const char *name);
LLVMValueRef first_after_phis(LLVMBasicBlockRef block);
/* Which of a phi's values comes from this block, which must lead to it, and that value. */
unsigned incoming_index(LLVMValueRef phi, LLVMBasicBlockRef from);
LLVMValueRef incoming_value(LLVMValueRef phi, LLVMBasicBlockRef from);
/* An instruction's operands, less the callee of a call. */
unsigned operand_count(LLVMValueRef instruction);
bool integer_constant(LLVMValueRef value, int64_t *result);
/* Zero unless it is an integer. */
unsigned integer_bits(LLVMValueRef value);
bool has_pointer_type(LLVMValueRef value);
/* An integer, floating-point or pointer type: one that can be the element of a vector. */
bool is_scalar_type(LLVMTypeRef type);

/* Whether an operation reads its operands as signed. */
bool reads_signed(LLVMValueRef instruction);
/* Whether it gives the quotient or the remainder of integers. */
bool is_division(LLVMValueRef instruction);

/* Whether all that is done with a pointer is to read through it. */
bool is_only_read(LLVMValueRef pointer);
/* A load or store that is neither atomic nor volatile. */
bool is_plain_access(LLVMValueRef instruction);
/* For loads, stores and atomics. */
LLVMValueRef access_pointer(LLVMValueRef access);
LLVMTypeRef access_type(LLVMValueRef access);

static inline address_space access_space(LLVMValueRef access) {
    return (address_space)LLVMGetPointerAddressSpace(LLVMTypeOf(access_pointer(access)));
}

/* ---- Questions about addresses --------------------------------------------------------------- */

/* The bytes that one step of an index moves a getelementptr. For the field of a struct that is
 * zero, and the field's offset is added to `*offset`. */
int64_t index_scale(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned operand, int64_t *offset);
/* Strips constant getelementptrs from a pointer, and adds what they move it by to `*offset`. */
LLVMValueRef pointer_root(LLVMTargetDataRef layout, LLVMValueRef pointer, int64_t *offset);
/* Strips all getelementptrs and casts between address spaces. */
LLVMValueRef pointer_base(LLVMValueRef pointer);
/* What a pointer is derived from, as far as is plain to see: mostly a parameter. */
LLVMValueRef pointer_origin(LLVMValueRef pointer);
/* Whether it is a parameter that shares no memory with another, unless both only read. */
bool is_restricted(LLVMValueRef origin);
/* Whether an access and any other instruction that touches memory surely cannot conflict. */
bool are_apart(LLVMValueRef access, LLVMValueRef other);
/* Whether two addresses, which are both accessed, are a fixed number of bytes apart. */
bool pointer_distance(LLVMTargetDataRef layout, LLVMValueRef from, LLVMValueRef to, int64_t *bytes);
/* A guess, which takes every unknown number for a large positive one. */
bool pointer_seems_below(LLVMTargetDataRef layout, LLVMValueRef low, LLVMValueRef high);
