/* Neighbouring loads, or stores, whose addresses differ by less than those of neighbouring lanes
 * do: the members of a float4, say. They are made together. Most bundles have one member. */
#pragma once

#include "compiler/cpu/emit.h"

enum { MAX_SPAN = 16 }; /* elements from one lane to the next */

typedef struct member {
    LLVMValueRef instruction;
    int64_t offset; /* in bytes, from the address of the leading member */
    LLVMValueRef value;
} member;

typedef struct bundle {
    bool stores;
    int64_t size; /* of an element */
    shape address;
    LLVMValueRef pointer; /* of the leading member */
    int64_t lowest, highest;
    member members[MAX_SPAN];
    unsigned count;
} bundle;

/* Makes the accesses. A load leaves each member's vector in its `value`. */
void access_bundle(emitter *e, bundle *b);
/* Likewise, with no use made of the address's shape. If it is `rare`, in the least code. */
void access_scattered(emitter *e, bundle *b, bool rare);

/* Between the members' values and a vector of integers that each hold one lane's members. */
LLVMValueRef pack_members(emitter *e, const bundle *b, LLVMTypeRef type);
void unpack_members(emitter *e, bundle *b, LLVMValueRef packed);

/* Calls a masked intrinsic. `value` is null for a load of `type`. */
LLVMValueRef masked_access(emitter *e, const char *name, LLVMTypeRef type, LLVMValueRef address,
                           LLVMValueRef mask, LLVMValueRef value);

static inline LLVMValueRef unaligned(LLVMValueRef access) {
    LLVMSetAlignment(access, 1);
    return access;
}

static inline unsigned position_of(const bundle *b, const member *m) {
    return (unsigned)((m->offset - b->lowest) / b->size);
}
