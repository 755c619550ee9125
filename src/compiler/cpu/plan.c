/* Makes a plan, and decides how values get from one segment to another. */
#include "compiler/cpu/plan.h"

/* The most instructions to run again rather than keep a value across a barrier. */
enum { MAX_RECOMPUTED = 20 };

node *plan_node(plan *p, LLVMValueRef value) {
    ptrdiff_t at = LLVMIsAInstruction(value) ? hmgeti(p->node_index, value) : -1;
    return at < 0 ? NULL : &p->nodes[p->node_index[at].value];
}

static void list_nodes(plan *p) {
    for (uint32_t i = 0; i < p->end; i++) {
        block *b = &p->blocks[i];
        b->first_node = (uint32_t)arrlenu(p->nodes);
        FOR_EACH_IN_BLOCK(instruction, b->source) {
            if (LLVMIsATerminatorInst(instruction)) break;
            hmput(p->node_index, instruction, (uint32_t)arrlenu(p->nodes));
            arrput(p->nodes, ((node){.instruction = instruction, .block = i}));
        }
        b->end_node = (uint32_t)arrlenu(p->nodes);
    }
}

/* ---- Values that cross barriers -------------------------------------------------------------- */

static bool is_cheap(const node *n) {
    switch (LLVMGetInstructionOpcode(n->instruction)) {
    case LLVMPHI:
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem:
    case LLVMFDiv:
    case LLVMFRem: return false;
    case LLVMCall:
        return n->rule == RULE_CLAMP ||
               (primitive_of(n->instruction).kind && !operand_count(n->instruction));
    default: return !touches_memory(n->instruction);
    }
}

/* Whether the value follows from ids and shared values in at most `*budget` instructions. */
static bool can_recompute(plan *p, const node *n, int *budget) {
    if (!n || n->shape.shared) return true;
    if (--*budget < 0 || !is_cheap(n)) return false;
    for (unsigned i = 0; i < operand_count(n->instruction); i++)
        if (!can_recompute(p, plan_node(p, LLVMGetOperand(n->instruction, i)), budget))
            return false;
    return true;
}

/* An index takes less room than its address, and makes a better gather. */
static bool only_widens(plan *p, const node *n) {
    LLVMValueRef instruction = n->instruction;
    if (n->shape.kind != SHAPE_VARYING) return false;
    if (LLVMIsAGetElementPtrInst(instruction))
        return operand_count(instruction) == 2 && is_uniform(p, LLVMGetOperand(instruction, 0)) !=
                                                      is_uniform(p, LLVMGetOperand(instruction, 1));
    return LLVMIsASExtInst(instruction) || LLVMIsAZExtInst(instruction);
}

static void carry_across(plan *p, node *n) {
    if (!n || n->kept || n->recomputed) return;
    int budget = MAX_RECOMPUTED;
    n->recomputed = !n->shape.shared && (only_widens(p, n) || can_recompute(p, n, &budget));
    n->kept = !n->recomputed;
    for (unsigned i = 0; n->recomputed && i < operand_count(n->instruction); i++)
        carry_across(p, plan_node(p, LLVMGetOperand(n->instruction, i)));
}

static void use_in_block(plan *p, LLVMValueRef value, uint32_t index) {
    node *n = plan_node(p, value);
    if (n && p->blocks[n->block].segment != p->blocks[index].segment) carry_across(p, n);
}

static void find_crossings(plan *p) {
    for (uint32_t i = 0; i < p->end; i++) {
        const block *b = &p->blocks[i];
        for (uint32_t k = b->first_node; k < b->end_node; k++) {
            LLVMValueRef user = p->nodes[k].instruction;
            for (unsigned o = 0; !LLVMIsAPHINode(user) && o < operand_count(user); o++)
                use_in_block(p, LLVMGetOperand(user, o), i);
        }
        if (b->condition) use_in_block(p, b->condition, i);
        for (uint32_t s = 0; s < b->successor_count; s++)
            FOR_EACH_PHI(phi, p, b->successors[s])
                use_in_block(p, incoming_value(phi->instruction, b->source), i);
    }
}

/* ---- Segments with little to do -------------------------------------------------------------- */

/* Whether running a block for one more item would change nothing. */
static bool is_idle(plan *p, uint32_t index) {
    const block *b = &p->blocks[index];
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        const node *n = &p->nodes[i];
        if (n->kept && !n->shape.shared && !is_kept_in_place(p, n)) return false;
        if (writes_memory(n->instruction) && !primitive_of(n->instruction).kind) return false;
    }
    for (uint32_t s = 0; s < b->successor_count; s++) {
        FOR_EACH_PHI(phi, p, b->successors[s])
            if (arrives_in_record(p, phi)) return false;
    }
    return true;
}

static bool rest_is_idle(plan *p, uint32_t segment, uint32_t from) {
    for (uint32_t i = from; p->blocks[i].segment == segment; i++)
        if (!is_idle(p, i)) return false;
    return true;
}

bool read_bound_test(LLVMValueRef comparison, bool swapped, bool negated, bound_test *t) {
    static const struct {
        LLVMIntPredicate forms[4]; /* as it is; with operands swapped; negated; both */
        bound_test test;
    } below[] = {
        {{LLVMIntULT, LLVMIntUGT, LLVMIntUGE, LLVMIntULE}, {false, false}},
        {{LLVMIntULE, LLVMIntUGE, LLVMIntUGT, LLVMIntULT}, {false, true}},
        {{LLVMIntSLT, LLVMIntSGT, LLVMIntSGE, LLVMIntSLE}, {true, false}},
        {{LLVMIntSLE, LLVMIntSGE, LLVMIntSGT, LLVMIntSLT}, {true, true}},
    };
    for (size_t i = 0; i < COUNT_OF(below); i++) {
        *t = below[i].test;
        if (below[i].forms[swapped + 2 * negated] == LLVMGetICmpPredicate(comparison)) return true;
    }
    return false;
}

/* Sets the limit if the block's branch sends to its earlier successor only items whose local id in
 * x is below a shared bound. */
static void find_limit(plan *p, block *segment) {
    LLVMValueRef test = segment->condition;
    if (!LLVMIsAICmpInst(test)) return;
    bool swapped = !shape_of(p, LLVMGetOperand(test, 0)).local_x;
    bool negated = segment->successors[1] < segment->successors[0];
    LLVMValueRef bound = LLVMGetOperand(test, !swapped);
    if (!shape_of(p, LLVMGetOperand(test, swapped)).local_x || !shape_of(p, bound).shared) return;
    if (LLVMGetICmpPredicate(test) == (negated ? LLVMIntNE : LLVMIntEQ))
        segment->limit_test = (bound_test){.is_included = true};
    else if (!read_bound_test(test, swapped, negated, &segment->limit_test)) return;
    segment->limit = bound;
}

/* In the steps of a reduction, `if (local_id < width)` leaves most of the group idle. */
static void find_idle_items(plan *p, uint32_t index) {
    block *b = &p->blocks[index];
    if (!b->unanimous || arrlenu(b->waiting[IN_VECTOR]) || !is_idle(p, index)) return;
    /* The first segment also clears the masks that wait in each vector's record. */
    for (uint32_t i = 1; index == 0 && i < p->end; i++)
        if (starts_segment(p, i) && arrlenu(p->blocks[i].waiting[IN_VECTOR])) return;
    b->runs_once = rest_is_idle(p, index, index);
    if (b->runs_once || !b->condition || MIN(b->successors[0], b->successors[1]) <= index ||
        !rest_is_idle(p, index, MAX(b->successors[0], b->successors[1])))
        return;
    find_limit(p, b);
    if (b->limit) use_in_block(p, b->limit, index);
}

/* ---- Plans ----------------------------------------------------------------------------------- */

bool plan_create(plan *p, const source *s, variant v, falx_error **err) {
    *p = (plan){.source = s, .variant = v};
    if (!order_blocks(p, err)) return false;
    list_nodes(p);
    cut_segments(p);
    for (bool changed = true; changed;) {
        changed = update_shapes(p);
        changed |= update_frontiers(p);
    }
    choose_masks(p);
    if (s->has_barrier) find_crossings(p);
    for (uint32_t i = 0; i < p->end; i++)
        if (starts_segment(p, i)) find_idle_items(p, i);
    if (cuts_rows(p)) find_guards(p);
    plan_traffic(p);
    return true;
}

void plan_free(plan *p) {
    for (size_t i = 0; i < arrlenu(p->blocks); i++) {
        for (extent among = 0; among < EXTENT_COUNT; among++) arrfree(p->blocks[i].waiting[among]);
        arrfree(p->blocks[i].targets);
        arrfree(p->blocks[i].leaving);
    }
    arrfree(p->blocks);
    arrfree(p->nodes);
    arrfree(p->guards);
    hmfree(p->node_index);
}
