/* Finds the accesses that need not wait for memory, or for another core.
 *
 * Processors fetch too little ahead by themselves once a vector takes more than a few instructions,
 * and nothing across a barrier. So each stream of consecutive accesses is prefetched.
 *
 * An ordinary store first reads its line from memory. A launch that is larger than the cache gains
 * nothing from that, so there stores to arrays that the kernel does not read go straight out.
 *
 * An atomic takes its line from whichever core had it last. If nothing in the kernel can see the
 * result of an addition, each thread sums up its own and makes one atomic for each address. */
#include <stdlib.h>
#include "compiler/cpu/loops.h"

enum {
    MAX_STREAMED_STORES = 20, /* each costs a branch, and time to compile */
    MAX_PREFETCHED = 64,
};

/* ---- Streams --------------------------------------------------------------------------------- */

static bool is_stream(plan *p, LLVMValueRef access) {
    if (!is_plain_access(access) || access_space(access) == SPACE_LOCAL ||
        access_space(access) == SPACE_PRIVATE)
        return false;
    int64_t stride = shape_of(p, access_pointer(access)).stride;
    return stride > 0 && stride <= CACHE_LINE;
}

static uint64_t access_bytes(const plan *p, LLVMValueRef access) {
    return LLVMABISizeOfType(p->source->layout, access_type(access));
}

static void consider_aligning(plan *p, const node *store) {
    LLVMValueRef pointer = access_pointer(store->instruction);
    int64_t stride = shape_of(p, pointer).stride;
    if ((!p->aligned_store || (store->streamed && !p->aligned_store->streamed)) &&
        (uint64_t)stride == access_bytes(p, store->instruction) &&
        stride * p->variant.lanes >= CACHE_LINE && can_foresee(p, pointer))
        p->aligned_store = store;
}

static void find_streams(plan *p) {
    struct {
        LLVMValueRef key;
        uint64_t value; /* bytes for each item */
    } *read = NULL;
    for (size_t i = 0; i < arrlenu(p->nodes); i++) {
        LLVMValueRef load = p->nodes[i].instruction;
        if (!LLVMIsALoadInst(load)) continue;
        LLVMValueRef origin = pointer_origin(access_pointer(load));
        uint64_t known = hmget(read, origin);
        uint64_t bytes =
            is_stream(p, load) ? (uint64_t)shape_of(p, access_pointer(load)).stride : 0;
        hmput(read, origin, MAX(known, bytes));
    }
    for (size_t i = 0; i < hmlenu(read); i++) p->item_bytes += read[i].value;

    bool has_loop = false;
    for (uint32_t i = 0; i < p->end; i++) has_loop |= p->blocks[i].latch != NO_BLOCK;
    /* Such stores are not ordered by the fences that x86 otherwise has no need of. */
    bool may_stream = !p->source->synchronises && !(p->source->facts->flags & KERNEL_IN_WAVE);
    unsigned count = 0;
    for (node *n = p->nodes; n < p->nodes + arrlenu(p->nodes); n++) {
        if (!LLVMIsAStoreInst(n->instruction) || !is_stream(p, n->instruction)) continue;
        if (hmgeti(read, pointer_origin(access_pointer(n->instruction))) < 0) {
            p->item_bytes += access_bytes(p, n->instruction);
            n->streamed = may_stream && count++ < MAX_STREAMED_STORES;
            p->has_streamed_stores |= n->streamed;
        }
        if (!has_loop && cuts_rows(p)) consider_aligning(p, n);
    }
    hmfree(read);
}

/* ---- Prefetches ------------------------------------------------------------------------------ */

/* In a loop that a vector runs by itself, only those that are in other lines in each round. */
static unsigned list_streams(plan *p, node **streams) {
    unsigned count = 0;
    uint32_t header = 0, end = 0, outer_end = 0;
    for (node *n = p->nodes; n < p->nodes + arrlenu(p->nodes) && count < MAX_PREFETCHED; n++) {
        uint32_t latch = p->blocks[n->block].latch;
        if (latch != NO_BLOCK && !starts_segment(p, n->block)) {
            header = n->block;
            end = latch + 1;
            outer_end = MAX(outer_end, end);
        }
        if (!is_stream(p, n->instruction)) continue;
        n->leaps = n->block < end && leaps(p, n->instruction, header);
        if (n->leaps || n->block >= outer_end) streams[count++] = n;
    }
    return count;
}

/* Of accesses that share lines, the first prefetches. If they reach into a neighbour's elements
 * they belong to a stencil, whose lower rows are in the cache from when they were the highest. */
static void find_prefetches(plan *p) {
    LLVMTargetDataRef layout = p->source->layout;
    node *streams[MAX_PREFETCHED];
    unsigned count = list_streams(p, streams);
    LLVMValueRef stencil = NULL;
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef pointer = access_pointer(streams[i]->instruction);
        streams[i]->prefetched = true;
        for (unsigned k = 0; k < i; k++) {
            int64_t bytes = 0;
            if (!pointer_distance(layout, access_pointer(streams[k]->instruction), pointer,
                                  &bytes) ||
                bytes <= -2 * CACHE_LINE || bytes >= 2 * CACHE_LINE)
                continue;
            streams[i]->prefetched = false;
            if (llabs(bytes) >= shape_of(p, pointer).stride) stencil = pointer_origin(pointer);
        }
    }
    for (unsigned i = 0; stencil && i < count; i++) {
        LLVMValueRef pointer = access_pointer(streams[i]->instruction);
        for (unsigned k = 0; k < count && pointer_origin(pointer) == stencil; k++)
            if (streams[k]->prefetched &&
                pointer_seems_below(layout, pointer, access_pointer(streams[k]->instruction)))
                streams[i]->prefetched = false;
    }
    p->has_prefetches = count;
}

/* ---- Stencils -------------------------------------------------------------------------------- */

static bool loads_run(plan *p, const node *n) {
    return LLVMIsALoadInst(n->instruction) && is_stream(p, n->instruction) &&
           access_bytes(p, n->instruction) >= 4 &&
           (uint64_t)shape_of(p, access_pointer(n->instruction)).stride ==
               access_bytes(p, n->instruction);
}

/* Marks the loads on either side of one, in its block. */
static void find_sides(plan *p, const node *centre) {
    enum { REACH = 48 };
    const block *own = &p->blocks[centre->block];
    size_t at = (size_t)(centre - p->nodes);
    int64_t size = (int64_t)access_bytes(p, centre->instruction);
    node *sides[2] = {0};
    for (node *n = p->nodes + MAX(own->first_node, at - MIN(at, REACH));
         n < p->nodes + MIN(own->end_node, at + REACH); n++) {
        int64_t bytes = 0;
        if (loads_run(p, n) && access_type(n->instruction) == access_type(centre->instruction) &&
            pointer_distance(p->source->layout, access_pointer(centre->instruction),
                             access_pointer(n->instruction), &bytes) &&
            llabs(bytes) == size && !n->is_centre && !n->to_centre)
            sides[bytes > 0] = n;
    }
    if (!sides[0] || !sides[1]) return;
    sides[0]->to_centre = 1;
    sides[1]->to_centre = -1;
    p->nodes[at].is_centre = true;
}

static void find_stencils(plan *p) {
    for (const node *n = p->nodes; n < p->nodes + arrlenu(p->nodes); n++)
        if (loads_run(p, n) && !n->to_centre) find_sides(p, n);
}

/* ---- Tallies --------------------------------------------------------------------------------- */

static bool is_unobserved_addition(LLVMValueRef instruction) {
    return LLVMIsAAtomicRMWInst(instruction) && !LLVMGetFirstUse(instruction) &&
           !LLVMIsAtomicSingleThread(instruction) && access_space(instruction) == SPACE_GLOBAL &&
           (LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpAdd ||
            LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpSub) &&
           integer_bits(instruction) >= 32;
}

/* The first node that can run after this one: the next, or the start of a loop around it. */
static const node *first_to_follow(const plan *p, const node *n) {
    for (uint32_t i = 0; i <= n->block; i++)
        if (p->blocks[i].latch != NO_BLOCK && p->blocks[i].latch >= n->block)
            return p->nodes + p->blocks[i].first_node;
    return n + 1;
}

/* An item's own later accesses must see its addition, and after a barrier so must the group's. */
static bool can_wait(const plan *p, const node *addition) {
    for (const node *n = first_to_follow(p, addition); n < p->nodes + arrlenu(p->nodes); n++) {
        LLVMValueRef other = n->instruction;
        bool commutes =
            is_unobserved_addition(other) && LLVMTypeOf(other) == LLVMTypeOf(addition->instruction);
        if (touches_memory(other) && !commutes && !primitive_of(other).kind &&
            !are_apart(addition->instruction, other))
            return false;
    }
    return true;
}

static void find_tallies(plan *p) {
    enum { MAX_TRIED = 32 };
    const node *end = p->nodes + arrlenu(p->nodes);
    /* A kernel that looks at what atomics did may be waiting for an addition. */
    for (const node *n = p->nodes; n < end; n++)
        if (LLVMIsAtomic(n->instruction) && LLVMGetFirstUse(n->instruction) &&
            access_space(n->instruction) != SPACE_LOCAL)
            return;
    unsigned tried = 0;
    for (node *n = p->nodes; n < end && tried < MAX_TRIED; n++) {
        LLVMTypeRef type = LLVMTypeOf(n->instruction);
        if (!is_unobserved_addition(n->instruction) || (p->tally_type && p->tally_type != type))
            continue;
        tried++;
        n->tallied = can_wait(p, n);
        if (n->tallied) p->tally_type = type;
    }
}

void plan_traffic(plan *p) {
    if (p->variant.lanes > 1) {
        find_streams(p);
        find_prefetches(p);
        find_stencils(p);
    }
    if (p->source->has_atomics && !p->source->synchronises) find_tallies(p);
}
