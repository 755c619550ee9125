#include "compiler/cpu/loops.h"

#include <stdlib.h>

#include "compiler/cpu/traits.h"

enum {
    MAX_SEARCH_DEPTH = 8,
    MIN_INTERCHANGED_ITEMS = 64,
    MAX_WALKED_BYTES = 32, /* by a lane in one unrolled round */
    MAX_UNROLLED_ROUNDS = 8,
    MAX_UNROLLED_INSTRUCTIONS = 128,
};

/* ---- How values advance ---------------------------------------------------------------------- */

/* A guess at what one round of a loop adds to a value. It only guides choices. */
#define STEP_LARGE INT64_MAX /* the same in each round, but not known */
#define STEP_NONE INT64_MIN  /* no pattern */

static bool is_known(int64_t step) { return step != STEP_LARGE && step != STEP_NONE; }

static int64_t add_steps(int64_t a, int64_t b) {
    if (a == STEP_NONE || b == STEP_NONE) return STEP_NONE;
    return !is_known(a) || !is_known(b) || __builtin_add_overflow(a, b, &a) ? STEP_LARGE : a;
}

static int64_t scale_step(int64_t step, int64_t factor) {
    return is_known(step) && __builtin_mul_overflow(step, factor, &step) ? STEP_LARGE : step;
}

static int64_t amount_of(LLVMValueRef invariant) {
    int64_t amount = 0;
    return integer_constant(invariant, &amount) ? amount : STEP_LARGE;
}

static int64_t counter_step(plan *p, LLVMValueRef phi, uint32_t header) {
    LLVMValueRef next = incoming_value(phi, p->blocks[p->blocks[header].latch].source);
    bool moves_pointer = LLVMIsAGetElementPtrInst(next) && operand_count(next) == 2;
    if (!moves_pointer && LLVMGetInstructionOpcode(next) != LLVMAdd) return STEP_NONE;
    unsigned own = LLVMGetOperand(next, 1) == phi;
    LLVMValueRef amount = LLVMGetOperand(next, !own);
    if (LLVMGetOperand(next, own) != phi || !is_invariant(p, amount, header)) return STEP_NONE;
    return scale_step(amount_of(amount),
                      moves_pointer ? index_scale(p->source->layout, next, 1, &(int64_t){0}) : 1);
}

static int64_t step_of(plan *p, LLVMValueRef value, uint32_t header, int depth) {
    const node *n = plan_node(p, value);
    if (!n || n->block < header) return 0;
    if (LLVMIsAPHINode(value))
        return n->block == header ? counter_step(p, value, header) : STEP_NONE;
    if (!depth || !operand_count(value) || touches_memory(value)) return STEP_NONE;
    int64_t step = step_of(p, LLVMGetOperand(value, 0), header, depth - 1);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    for (unsigned i = 1; i < operand_count(value) && step != STEP_NONE; i++) {
        LLVMValueRef operand = LLVMGetOperand(value, i);
        int64_t other = step_of(p, operand, header, depth - 1), amount = amount_of(operand);
        if (opcode == LLVMGetElementPtr)
            other = scale_step(other, index_scale(p->source->layout, value, i, &(int64_t){0}));
        if (opcode == LLVMGetElementPtr || opcode == LLVMAdd || opcode == LLVMOr)
            step = add_steps(step, other);
        else if (opcode == LLVMSub) step = add_steps(step, scale_step(other, -1));
        else if (opcode == LLVMShl && (uint64_t)amount < 32) step = scale_step(step, 1L << amount);
        else if (opcode == LLVMMul && is_known(amount)) step = scale_step(step, amount);
        else if (opcode == LLVMMul && !step != !other && other != STEP_NONE) step = STEP_LARGE;
        else if (step || other) step = STEP_NONE;
    }
    return step;
}

static int64_t address_step(plan *p, LLVMValueRef access, uint32_t header) {
    return step_of(p, access_pointer(access), header, MAX_SEARCH_DEPTH);
}

bool leaps(plan *p, LLVMValueRef access, uint32_t header) {
    int64_t step = address_step(p, access, header);
    return step != STEP_NONE && llabs(step) >= 4 * MIN_INTERCHANGED_ITEMS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_IN_LOOP(it, p, header)                                \
    for (const node *it = (p)->nodes + (p)->blocks[header].first_node; \
         it < (p)->nodes + (p)->blocks[(p)->blocks[header].latch].end_node; it++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Loops in which the group streams -------------------------------------------------------- */

/* Run vector by vector, such a loop makes several passes that each skip most cache lines. */
static bool group_streams(plan *p, uint32_t header, bool is_outermost) {
    unsigned loads = 0, stores = 0, carried = 0;
    bool counts_from_id = false;
    FOR_EACH_PHI(phi, p, header) {
        carried += phi->shape.kind == SHAPE_VARYING;
        counts_from_id |= phi->shape.kind == SHAPE_LINEAR;
    }
    FOR_EACH_IN_LOOP(n, p, header) {
        LLVMValueRef access = n->instruction;
        if (primitive_of(access).kind >= PRIMITIVE_BARRIER && touches_memory(access)) return false;
        if (!is_plain_access(access) || access_space(access) == SPACE_LOCAL ||
            !shape_of(p, access_pointer(access)).stride || goes_lane_by_lane(p, n))
            continue;
        if (leaps(p, access, header)) ++*(LLVMIsAStoreInst(access) ? &stores : &loads);
    }
    /* Each carried value costs a load and a store in every round. What a loop only loads may well
     * be in the cache, if it is run again or other rows of items load it too. */
    bool is_fresh =
        is_outermost && (counts_from_id || !(p->source->uses_id[1] || p->source->uses_id[2]));
    return stores > carried || (is_fresh && loads && loads + stores >= carried);
}

/* A barrier in a loop makes the whole group finish each round before the next. */
bool interchange_loops(plan *p, source *s) {
    uint32_t required = s->facts->required_group_size[0];
    if ((required && required <= MIN_INTERCHANGED_ITEMS) || s->private_bytes) return false;
    LLVMContextRef context = LLVMGetValueContext(s->function);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    bool changed = false;
    for (uint32_t i = 0, outer_end = 0; i < p->end; i++) {
        if (p->blocks[i].latch == NO_BLOCK) continue;
        bool is_outermost = i >= outer_end;
        if (is_outermost) outer_end = p->blocks[i].latch + 1;
        if (starts_segment(p, i) || !is_innermost(p, i) || !group_streams(p, i, is_outermost))
            continue;
        LLVMPositionBuilderBefore(builder, first_after_phis(p->blocks[i].source));
        primitive_call(builder, PRIMITIVE_BARRIER, LLVMVoidTypeInContext(context));
        changed = s->has_barrier = true;
    }
    LLVMDisposeBuilder(builder);
    return changed;
}

/* ---- Loops in which each item walks along a row of its own ----------------------------------- */

static bool is_overwritten(plan *p, LLVMValueRef load, uint32_t header) {
    FOR_EACH_IN_LOOP(n, p, header) {
        if (writes_memory(n->instruction) && !are_apart(load, n->instruction)) return true;
    }
    return false;
}

/* How many rounds bring a gather's neighbours together, or one if that gains nothing. */
static unsigned rounds_to_unroll(plan *p, uint32_t header) {
    const block *b = &p->blocks[header];
    unsigned size = b->end_node - b->first_node, rounds = 1;
    if (b->latch != header || starts_segment(p, header) || 2 * size > MAX_UNROLLED_INSTRUCTIONS)
        return 1;
    FOR_EACH_IN_LOOP(n, p, header) {
        LLVMValueRef load = n->instruction;
        if (!LLVMIsALoadInst(load) || !goes_lane_by_lane(p, n)) continue;
        uint64_t bytes = LLVMABISizeOfType(p->source->layout, LLVMTypeOf(load));
        int64_t step = address_step(p, load, header);
        if (is_known(step) && (uint64_t)llabs(step) == bytes && !is_overwritten(p, load, header))
            rounds = MAX(rounds, MAX_WALKED_BYTES / (unsigned)bytes);
    }
    /* Lanes that part at the end would leave more rounds to the loop that takes the rest. */
    rounds = MIN(rounds, block_diverges(p, header, IN_VECTOR) ? MAX_UNROLLED_ROUNDS / 2
                                                              : MAX_UNROLLED_ROUNDS);
    while (rounds * size > MAX_UNROLLED_INSTRUCTIONS) rounds /= 2;
    return rounds;
}

static void ask_to_unroll(LLVMBasicBlockRef latch, unsigned rounds) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(latch);
    metadata_set(branch, "llvm.loop",
                 loop_hint(LLVMGetValueContext(branch), "llvm.loop.unroll.count", rounds));
}

bool unroll_walks(plan *p, source *s, falx_error **err) {
    bool changed = false;
    for (uint32_t i = 0; i < p->end; i++) {
        unsigned rounds = rounds_to_unroll(p, i);
        if (rounds > 1) ask_to_unroll(p->blocks[i].source, rounds);
        changed |= rounds > 1;
    }
    return changed &&
           source_transform(
               s, "loop-unroll<no-partial;no-peeling;no-runtime;full-unroll-max=0>,early-cse,adce",
               err);
}
