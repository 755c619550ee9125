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
#include "compiler/cpu/plan.h"

enum {
    MAX_STREAMED_STORES = 32, /* each costs a branch, and time to compile */
    MAX_PREFETCHED = 40,
    MAX_FORESEEN = 32, /* instructions run ahead to find an address */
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

/* Whether the value can be computed anywhere: it follows from ids and arguments alone. */
static bool can_foresee(plan *p, LLVMValueRef value, int *budget) {
    const node *n = plan_node(p, value);
    if (!n) return true;
    if (--*budget < 0 || n->shape.kind == SHAPE_VARYING || LLVMIsAPHINode(value) ||
        n->rule > RULE_MASK || writes_memory(value))
        return false;
    int64_t offset = 0;
    if (LLVMIsALoadInst(value) &&
        (access_space(value) != SPACE_PRIVATE ||
         !LLVMIsAArgument(pointer_root(p->source->layout, access_pointer(value), &offset))))
        return false;
    for (unsigned i = 0; i < operand_count(value); i++)
        if (!can_foresee(p, LLVMGetOperand(value, i), budget)) return false;
    return true;
}

static void consider_aligning(plan *p, const node *store) {
    LLVMValueRef pointer = access_pointer(store->instruction);
    int64_t stride = shape_of(p, pointer).stride;
    int budget = MAX_FORESEEN;
    if ((!p->aligned_store || (store->streamed && !p->aligned_store->streamed)) &&
        (uint64_t)stride == access_bytes(p, store->instruction) &&
        stride * p->variant.lanes >= CACHE_LINE && can_foresee(p, pointer, &budget))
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
    unsigned count = 0;
    for (node *n = p->nodes; n < p->nodes + arrlenu(p->nodes); n++) {
        if (!LLVMIsAStoreInst(n->instruction) || !is_stream(p, n->instruction)) continue;
        if (hmgeti(read, pointer_origin(access_pointer(n->instruction))) < 0) {
            p->item_bytes += access_bytes(p, n->instruction);
            /* Such stores are not ordered by the fences that x86 otherwise has no need of. */
            n->streamed = !p->source->synchronises && count++ < MAX_STREAMED_STORES;
            p->has_streamed_stores |= n->streamed;
        }
        if (!has_loop && cuts_rows(p)) consider_aligning(p, n);
    }
    hmfree(read);
}

/* ---- Prefetches ------------------------------------------------------------------------------ */

static bool share_lines(const plan *p, const node *a, const node *b) {
    int64_t bytes = 0;
    return pointer_distance(p->source->layout, access_pointer(a->instruction),
                            access_pointer(b->instruction), &bytes) &&
           bytes > -2 * CACHE_LINE && bytes < 2 * CACHE_LINE;
}

/* Not in a loop that one vector runs by itself, as it would ask for the same lines again. */
static void find_prefetches(plan *p) {
    const node *chosen[MAX_PREFETCHED];
    unsigned count = 0;
    for (uint32_t i = 0; i < p->end; i++) {
        const block *b = &p->blocks[i];
        if (b->latch != NO_BLOCK && !starts_segment(p, i)) {
            i = b->latch;
            continue;
        }
        for (node *n = p->nodes + b->first_node; n < p->nodes + b->end_node; n++) {
            n->prefetched = count < MAX_PREFETCHED && is_stream(p, n->instruction);
            for (unsigned k = 0; n->prefetched && k < count; k++)
                n->prefetched = !share_lines(p, chosen[k], n);
            if (n->prefetched) chosen[count++] = n;
        }
    }
    p->has_prefetches = count;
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
    }
    if (p->source->has_atomics && !p->source->synchronises) find_tallies(p);
}
