/* Finds the bundle that a load or store belongs to. */
#include "compiler/cpu/bundle.h"

#include <stdlib.h>

enum { MAX_LOOKAHEAD = 128 }; /* instructions searched for the rest of a bundle */

static bool is_vector_element(emitter *e, LLVMTypeRef type) {
    uint64_t bits = is_scalar_type(type) ? LLVMSizeOfTypeInBits(e->layout, type) : 0;
    return bits >= 8 && bits <= 64 && is_power_of_two(bits);
}

/* The bytes over which members may be spread. */
static int64_t window_of(const bundle *b) {
    int64_t stride = llabs(b->address.stride);
    bool may_be_run = b->address.kind != SHAPE_VARYING && stride <= b->size * MAX_SPAN;
    return may_be_run ? stride : MIN(b->size * MAX_SPAN, CACHE_LINE);
}

static bool join_bundle(emitter *e, bundle *b, LLVMValueRef other) {
    if (!is_plain_access(other) || !LLVMIsAStoreInst(other) != !b->stores) return false;
    LLVMTypeRef type = access_type(other), own = access_type(b->members[0].instruction);
    bool converts =
        LLVMGetTypeKind(type) != LLVMPointerTypeKind && LLVMGetTypeKind(own) != LLVMPointerTypeKind;
    if (!is_vector_element(e, type) || LLVMABISizeOfType(e->layout, type) != (uint64_t)b->size ||
        (type != own && !converts))
        return false;
    int64_t offset = 0, window = window_of(b);
    if (!pointer_distance(e->layout, b->pointer, access_pointer(other), &offset) ||
        offset % b->size || offset >= b->lowest + window || offset <= b->highest - window)
        return false;
    for (unsigned i = 0; i < b->count; i++)
        if (b->members[i].offset == offset) return false;
    b->lowest = MIN(b->lowest, offset);
    b->highest = MAX(b->highest, offset);
    b->members[b->count++] = (member){.instruction = other, .offset = offset};
    return true;
}

/* Later loads may move up past other loads. Stores may move down past what touches no memory.
 * Either may pass what cannot touch the same memory. */
static void find_members(emitter *e, const node *first, bundle *b) {
    if (window_of(b) <= b->size) return;
    const node *end = e->plan->nodes + e->plan->blocks[first->block].end_node;
    for (const node *n = first + 1; n < end && n - first < MAX_LOOKAHEAD; n++) {
        if (!touches_memory(n->instruction) || code_of(e, n->instruction)->done ||
            join_bundle(e, b, n->instruction) ||
            (is_plain_access(n->instruction) && are_apart(first->instruction, n->instruction)))
            continue;
        if (b->stores || writes_memory(n->instruction)) return;
    }
}

LLVMValueRef emit_access(emitter *e, const node *n) {
    LLVMValueRef instruction = n->instruction;
    if (!is_plain_access(instruction) || !is_vector_element(e, access_type(instruction)))
        return emit_per_lane(e, instruction);
    /* A bundle of stores is built at its last member, when all their values are known. */
    const node *first = code_of(e, instruction)->leader ? code_of(e, instruction)->leader : n;
    bundle b = {.stores = LLVMIsAStoreInst(instruction),
                .size = (int64_t)LLVMABISizeOfType(e->layout, access_type(instruction)),
                .pointer = access_pointer(first->instruction),
                .members = {{.instruction = first->instruction}},
                .count = 1};
    b.address = shape_of(e->plan, b.pointer);
    find_members(e, first, &b);
    if (b.stores && b.members[b.count - 1].instruction != instruction) {
        for (unsigned i = 1; i < b.count; i++) code_of(e, b.members[i].instruction)->leader = first;
        return NULL;
    }
    for (unsigned i = 0; b.stores && i < b.count; i++)
        b.members[i].value = vector_of(e, LLVMGetOperand(b.members[i].instruction, 0));
    access_bundle(e, &b);
    if (b.stores) return NULL;
    for (unsigned i = 1; i < b.count; i++) {
        node_code *code = code_of(e, b.members[i].instruction);
        code->value.vector = b.members[i].value;
        code->done = true;
    }
    return b.members[0].value;
}
