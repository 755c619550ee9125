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
