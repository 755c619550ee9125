/* Loading early, in a kernel whose time is that of waiting for memory.
 *
 * A thread runs in order, so a load that follows a store or a branch starts only when the loads
 * before those have come back. The driver's compiler cannot tell arrays apart and leaves it there.
 * Here each load moves up, with the arithmetic that it needs, until something may write what it
 * reads. Out of a branch it takes the branch's condition along as a mask.
 */
#include "compiler/flow.h"
#include "compiler/ptx/widen.h"

/* Each holds a register or two while it waits. */
enum { MOST_BETWEEN_BARRIERS = 12, MOST_ACROSS_BARRIERS = 8 };

typedef struct hoister {
    LLVMBuilderRef builder;
    LLVMTargetDataRef layout;
    flow_block *blocks;
    value_set *written; /* the arrays that earlier code may write */
    bool wrote_anywhere;
    unsigned since_barrier, across_barriers;
} hoister;

typedef struct guard {
    LLVMValueRef condition;
    bool is_negated;
} guard;

/* A load on its way up. */
typedef struct climb {
    LLVMValueRef load, array;
    bool may_cross_barriers;
    value_set *needed;
    LLVMValueRef *carried; /* those of them that it has passed, the latest first */
    guard *guards;         /* likewise */
    LLVMValueRef place;    /* before which it can stand */
    bool gains;            /* it has passed a store or a barrier */
    bool crossed_barrier;
} climb;

/* The parameter that an address comes from, or null. */
static LLVMValueRef array_of(LLVMValueRef pointer) {
    LLVMValueRef origin = pointer_origin(pointer);
    return ptx_loads_parameter(origin) ? origin : NULL;
}

static bool is_plain_store(LLVMValueRef it) { return LLVMIsAStoreInst(it) && is_plain_access(it); }

static bool stores_own_memory(LLVMValueRef it) {
    LLVMValueRef origin = is_plain_store(it) ? pointer_origin(access_pointer(it)) : NULL;
    return origin && (space_of(origin) == SPACE_LOCAL || LLVMIsAAllocaInst(origin));
}

static bool is_barrier(LLVMValueRef it) { return ptx_calls(it, "llvm.nvvm.bar"); }

static bool may_overwrite(const hoister *h, const climb *c, LLVMValueRef it) {
    if (!ptx_has_effect(it) || stores_own_memory(it)) return false;
    if (is_barrier(it)) return !c->may_cross_barriers;
    LLVMValueRef array = is_plain_store(it) ? array_of(access_pointer(it)) : NULL;
    if (array != c->array) return !array;
    int64_t ahead = 0;
    return !pointer_distance(h->layout, access_pointer(c->load), access_pointer(it), &ahead) ||
           (ahead < (int64_t)LLVMStoreSizeOfType(h->layout, access_type(c->load)) &&
            -ahead < (int64_t)LLVMStoreSizeOfType(h->layout, access_type(it)));
}

static bool passes(const hoister *h, climb *c, LLVMValueRef it) {
    if (may_overwrite(h, c, it)) return false;
    if (value_set_has(c->needed, it)) {
        if (LLVMIsAPHINode(it) || !(ptx_is_index_arithmetic(it) || ptx_loads_parameter(it) ||
                                    ptx_calls(it, "llvm.nvvm.read.ptx.sreg.")))
            return false;
        for (unsigned i = 0; i < operand_count(it); i++)
            value_set_add(&c->needed, LLVMGetOperand(it, i));
        arrput(c->carried, it);
    }
    c->gains |= ptx_has_effect(it);
    c->crossed_barrier |= is_barrier(it);
    return true;
}

static bool heads_loop(const hoister *h, int block) {
    const int *before = h->blocks[block].predecessors;
    for (ptrdiff_t i = 0; i < arrlen(before); i++)
        if (before[i] >= block) return true;
    return false;
}

/* False if the block ends the thread, or a round of a loop. */
static bool leads_onwards(const hoister *h, int block) {
    const int *after = h->blocks[block].successors;
    for (ptrdiff_t i = 0; i < arrlen(after); i++)
        if (after[i] <= block) return false;
    return arrlen(after) > 0;
}

/* Whether all that starts at the block's dominator comes to the block, without a loop, and nothing
 * in between is in the load's way. */
static bool passes_detour(const hoister *h, climb *c, int block) {
    int from = h->blocks[block].dominator;
    if (h->blocks[from].join != block) return false;
    int *between = flow_between(h->blocks, from, block);
    bool is_clear = true;
    for (ptrdiff_t i = 0; is_clear && i < arrlen(between); i++) {
        is_clear = leads_onwards(h, between[i]);
        FOR_EACH_IN_BLOCK(it, h->blocks[between[i]].key) is_clear = is_clear && passes(h, c, it);
    }
    arrfree(between);
    return is_clear;
}

/* Moves the load's place to the end of the block's dominator, if it can. */
static bool leave_block(const hoister *h, climb *c, int block) {
    const flow_block *b = &h->blocks[block];
    if (!block || heads_loop(h, block) || !leads_onwards(h, b->dominator)) return false;
    FOR_EACH_PHI(phi, b->key) {
        if (value_set_has(c->needed, phi)) return false;
    }
    LLVMValueRef end = LLVMGetBasicBlockTerminator(h->blocks[b->dominator].key);
    if (arrlen(b->predecessors) == 1 && LLVMIsABranchInst(end) && LLVMIsConditional(end)) {
        arrput(c->guards, ((guard){LLVMGetCondition(end), LLVMGetSuccessor(end, 0) != b->key}));
        value_set_add(&c->needed, LLVMGetCondition(end));
    } else if (!passes_detour(h, c, block)) {
        return false;
    }
    c->place = end;
    return true;
}

static void find_place(const hoister *h, climb *c) {
    value_set_add(&c->needed, access_pointer(c->load));
    for (;;) {
        LLVMValueRef before = LLVMGetPreviousInstruction(c->place);
        if (before && !LLVMIsAPHINode(before)) {
            if (!passes(h, c, before)) return;
            c->place = before;
        } else if (!leave_block(h, c, flow_find(h->blocks, LLVMGetInstructionParent(c->place)))) {
            return;
        }
    }
}

static void move_load(const hoister *h, climb *c) {
    LLVMPositionBuilderBefore(h->builder, c->place);
    while (arrlen(c->carried)) move_to_builder(h->builder, arrpop(c->carried));
    LLVMValueRef taken = NULL;
    while (arrlen(c->guards)) {
        guard g = arrpop(c->guards);
        LLVMValueRef own = g.is_negated ? LLVMBuildNot(h->builder, g.condition, "") : g.condition;
        /* Not an `and`: an inner condition may be poison where an outer one fails. */
        taken = taken ? LLVMBuildSelect(h->builder, taken, own, LLVMConstNull(LLVMTypeOf(own)), "")
                      : own;
    }
    if (!taken) {
        move_to_builder(h->builder, c->load);
        return;
    }
    /* If undefined where the mask is off, its register would be in use from the start. */
    LLVMValueRef masked = ptx_mask_access(h->builder, c->load, taken);
    LLVMSetOperand(masked, 2, LLVMConstNull(LLVMTypeOf(masked)));
}

static void hoist(hoister *h, LLVMValueRef load) {
    climb c = {load, array_of(access_pointer(load)), .place = load};
    unsigned bits = bits_of(LLVMTypeOf(load));
    if (!c.array || lanes_of(LLVMTypeOf(load)) > 1 || (bits != 32 && bits != 64) ||
        h->since_barrier == MOST_BETWEEN_BARRIERS)
        return;
    c.may_cross_barriers = !h->wrote_anywhere && !value_set_has(h->written, c.array) &&
                           h->across_barriers < MOST_ACROSS_BARRIERS;
    find_place(h, &c);
    while (value_set_has(c.needed, c.place)) c.place = LLVMGetNextInstruction(c.place);
    if (c.gains && c.place != load) {
        move_load(h, &c);
        h->since_barrier++;
        h->across_barriers += c.crossed_barrier;
    }
    hmfree(c.needed);
    arrfree(c.carried);
    arrfree(c.guards);
}

static void note_effect(hoister *h, LLVMValueRef it) {
    LLVMValueRef array = is_plain_store(it) ? array_of(access_pointer(it)) : NULL;
    if (is_barrier(it)) h->since_barrier = 0;
    else if (array) value_set_add(&h->written, array);
    else h->wrote_anywhere |= !stores_own_memory(it);
}

void ptx_hoist_loads(LLVMValueRef entry) {
    hoister h = {LLVMCreateBuilderInContext(LLVMGetValueContext(entry)),
                 LLVMGetModuleDataLayout(LLVMGetGlobalParent(entry)), flow_create(entry)};
    for (int block = 0; block < hmlen(h.blocks); block++) {
        /* In a loop, what comes later also comes before. */
        h.wrote_anywhere |= heads_loop(&h, block);
        FOR_EACH_IN_BLOCK(it, h.blocks[block].key) {
            if (ptx_has_effect(it)) note_effect(&h, it);
            else if (LLVMIsALoadInst(it) && ptx_loads_global(it)) hoist(&h, it);
        }
    }
    hmfree(h.written);
    flow_free(h.blocks);
    LLVMDisposeBuilder(h.builder);
}
