/* Reads a member: what memory it touches, what it costs, and whether other code can follow it. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

/* ---- Accesses -------------------------------------------------------------------------------- */

static estimate id_estimate(const member *m, unsigned id) {
    return estimate_symbol((uintptr_t)LLVMGetParam(m->function, id),
                           (interval){0, (int64_t)id_limit(m, id) - 1});
}

/* Where there are groups, an item's id is not a number of its own. */
estimator member_estimator(const member *m) {
    estimator e = estimator_create(m->function);
    for (unsigned id = 0; id < MEMBER_IDS; id++) {
        estimate x = id_estimate(m, id);
        if (id < MEMBER_LOCAL_ID && is_grouped(m->shape.local_size)) {
            estimate group = id_estimate(m, MEMBER_GROUP_ID + id);
            x = id_estimate(m, MEMBER_LOCAL_ID + id);
            estimate_add(&x, &group, m->shape.local_size[id]);
        }
        hmput(e.given, LLVMGetParam(m->function, id), x);
    }
    return e;
}

/* Other nodes cannot write it, or it is gone before they run. */
static bool is_own_memory(LLVMValueRef pointer) {
    LLVMValueRef origin = pointer_origin(pointer);
    return space_of(origin) == SPACE_PRIVATE || space_of(origin) == SPACE_LOCAL ||
           LLVMIsAGlobalVariable(origin);
}

/* `bytes` is zero if unknown. */
static void add_access(member *m, estimator *e, LLVMValueRef pointer, int64_t bytes, bool writes) {
    if (is_own_memory(pointer)) return;
    memory_access a = {ANYWHERE, writes, bytes, estimate_value(e, pointer)};
    for (int i = 0; bytes > 0 && i < arrlen(m->slots); i++)
        if (m->slots[i].role == SLOT_ADDRESS && m->parameters[i] >= 0 &&
            LLVMGetParam(m->function, (unsigned)m->parameters[i]) == a.at.base)
            a.slot = i;
    for (unsigned id = 0; id < MEMBER_IDS; id++)
        a.ids[id] = estimate_value(e, LLVMGetParam(m->function, id)).range;
    arrput(m->accesses, a);
}

static void add_call(member *m, estimator *e, LLVMValueRef call) {
    if (calls_intrinsic(call, "llvm.prefetch") || primitive_of(call).kind) return;
    interval bytes = LLVMIsAMemIntrinsic(call) ? estimate_value(e, LLVMGetOperand(call, 2)).range
                                               : (interval){0, 0};
    for (unsigned i = 0; i < operand_count(call); i++) {
        LLVMValueRef operand = LLVMGetOperand(call, i);
        if (LLVMGetTypeKind(scalar_of(LLVMTypeOf(operand))) == LLVMPointerTypeKind)
            add_access(m, e, operand, bytes.low < 0 ? 0 : bytes.high,
                       !i || !LLVMIsAMemIntrinsic(call));
    }
}

static void find_accesses(member *m, estimator *e) {
    for (int block = 0; block < hmlen(e->blocks); block++) {
        estimator_enter(e, block);
        FOR_EACH_IN_BLOCK(it, e->blocks[block].key) {
            m->has_barrier |= is_team_barrier(it);
            m->orders |= is_team_barrier(it) || LLVMIsAtomic(it) ||
                         primitive_of(it).kind == PRIMITIVE_SUB_GROUP_BARRIER;
            if (LLVMIsACallInst(it)) add_call(m, e, it);
            else if (touches_memory(it) && !LLVMIsAFenceInst(it))
                add_access(m, e, access_pointer(it),
                           (int64_t)LLVMStoreSizeOfType(e->layout, access_type(it)),
                           !LLVMIsALoadInst(it));
        }
    }
}

/* The kernel's own tests for the ends of its data then fold away, and a stage makes them once. */
static void find_active_items(member *m) {
    for (unsigned d = 0; d < 3; d++) {
        interval active = {INT64_MAX, 0};
        for (const memory_access *a = m->accesses; a < m->accesses + arrlen(m->accesses); a++)
            if (a->writes)
                active =
                    (interval){MIN(active.low, a->ids[d].low), MAX(active.high, a->ids[d].high)};
        if (active.low > active.high || is_grouped(m->shape.local_size) || m->orders)
            active = (interval){0, (int64_t)m->shape.size[d] - 1};
        m->active[d] = active;
        limit_range(m->function, d + 1, (uint64_t)active.low, (uint64_t)active.high + 1);
    }
}

/* ---- Barriers -------------------------------------------------------------------------------- */

static bool varies_by_itself(LLVMValueRef instruction) {
    return LLVMIsAtomic(instruction) || LLVMIsAAllocaInst(instruction) ||
           is_about_sub_groups(primitive_of(instruction).kind);
}

static void mark_varying(value_set **varying, LLVMValueRef **pending, LLVMValueRef value) {
    if (hmgeti(*varying, value) >= 0) return;
    hmputs(*varying, (value_set){value});
    arrput(*pending, value);
}

/* Kernels get away with returning early from before a barrier. Fused, those items would go on to
 * other barriers. So this errs towards true if a barrier lies where a group's items have parted. */
static bool has_ragged_barrier(const member *m, flow_block *blocks) {
    value_set *varying = NULL;
    LLVMValueRef *pending = NULL;
    for (unsigned id = 0; id < MEMBER_GROUP_ID; id++)
        mark_varying(&varying, &pending, LLVMGetParam(m->function, id));
    FOR_EACH_INSTRUCTION(it, m->function) {
        if (varies_by_itself(it)) mark_varying(&varying, &pending, it);
    }
    bool ragged = false;
    while (!ragged && arrlen(pending)) {
        LLVMValueRef value = arrpop(pending);
        ragged = is_team_barrier(value);
        FOR_EACH_USE(use, value) mark_varying(&varying, &pending, LLVMGetUser(use));
        if (!LLVMIsATerminatorInst(value) || LLVMGetNumSuccessors(value) < 2) continue;

        int branch = flow_find(blocks, LLVMGetInstructionParent(value));
        if (branch == NO_BLOCK) continue;
        int join = blocks[branch].join, *parted = flow_between(blocks, branch, join);
        for (ptrdiff_t i = 0; i < arrlen(parted); i++)
            FOR_EACH_IN_BLOCK(it, blocks[parted[i]].key) mark_varying(&varying, &pending, it);
        arrfree(parted);
        for (LLVMValueRef it = join == NO_BLOCK ? NULL : LLVMGetFirstInstruction(blocks[join].key);
             it && LLVMIsAPHINode(it); it = LLVMGetNextInstruction(it))
            mark_varying(&varying, &pending, it);
    }
    hmfree(varying);
    arrfree(pending);
    return ragged;
}

/* ---- Cost ------------------------------------------------------------------------------------ */

typedef struct costing {
    member *member;
    estimator *estimator;
} costing;

static uint64_t count_trips(void *user, LLVMBasicBlockRef header) {
    const costing *c = user;
    uint64_t trips = estimate_trips(c->estimator, flow_find(c->estimator->blocks, header));
    c->member->cost_is_guess |= !trips;
    return trips ? trips : GUESSED_ROUNDS;
}

void member_survey(member *m) {
    estimator e = member_estimator(m);
    find_accesses(m, &e);
    find_active_items(m);
    if (m->has_barrier && has_ragged_barrier(m, e.blocks)) m->obstacle = OBSTACLE_RAGGED_BARRIER;
    m->length = function_length(m->function);
    m->cost = cost_bound(m->function, count_trips, &(costing){m, &e});
    m->cost_is_guess |= m->cost == COST_UNBOUNDED;
    estimator_free(&e);
}
