/* Finds the tests with which a kernel starts, such as `if (x < 1 || x >= n - 1 || y >= m) return`.
 * They become the bounds of the loop over a row's vectors, which then has no need to make them. */
#include "compiler/cpu/plan.h"

enum { MAX_FORESEEN = 32 /* instructions */, MAX_GUARDS = 12 };

static bool reads_argument(plan *p, LLVMValueRef load) {
    int64_t offset = 0;
    return access_space(load) == SPACE_PRIVATE &&
           LLVMIsAArgument(pointer_root(p->source->layout, access_pointer(load), &offset));
}

static bool can_foresee_within(plan *p, LLVMValueRef value, int *budget) {
    const node *n = plan_node(p, value);
    if (!n) return true;
    if (--*budget < 0 || n->shape.kind == SHAPE_VARYING || n->rule > RULE_MASK ||
        LLVMIsAPHINode(value) || writes_memory(value) ||
        (LLVMIsALoadInst(value) && !reads_argument(p, value)) ||
        primitive_of(value).kind >= PRIMITIVE_PRIVATE_BASE)
        return false;
    for (unsigned i = 0; i < operand_count(value); i++)
        if (!can_foresee_within(p, LLVMGetOperand(value, i), budget)) return false;
    return true;
}

bool can_foresee(plan *p, LLVMValueRef value) {
    return can_foresee_within(p, value, &(int){MAX_FORESEEN});
}

/* Whether it says of a value that goes up by one along the row where that may start or end. */
static bool read_comparison(plan *p, guard *g) {
    bool swapped = is_uniform(p, LLVMGetOperand(g->condition, 0));
    g->value = LLVMGetOperand(g->condition, swapped);
    g->bound = LLVMGetOperand(g->condition, !swapped);
    shape s = shape_of(p, g->value);
    if (s.stride != 1 || s.checked || integer_bits(g->value) < 32 || !is_uniform(p, g->bound) ||
        !can_foresee(p, g->value) || !can_foresee(p, g->bound))
        return false;
    g->kind = GUARD_NOT_BELOW;
    if (LLVMGetICmpPredicate(g->condition) == (g->holds ? LLVMIntNE : LLVMIntEQ) &&
        LLVMIsNull(g->bound))
        g->test = (bound_test){.is_included = true};
    else if (read_bound_test(g->condition, swapped, !g->holds, &g->test)) g->kind = GUARD_BELOW;
    else if (!read_bound_test(g->condition, swapped, g->holds, &g->test)) return false;
    if (is_in_order(s, g->value, g->test)) return true;

    /* LLVM makes one unsigned test of two with constant bounds. */
    int64_t bound = 0;
    if (g->kind != GUARD_BELOW || g->test.is_signed || !integer_constant(g->bound, &bound) ||
        bound < 0 || bound > INT32_MAX / 2)
        return false;
    g->kind = GUARD_RANGE;
    g->test.is_signed = true;
    return true;
}

/* The operands that must each be `holds` if the condition is, or null. */
static LLVMValueRef second_term(LLVMValueRef condition, bool holds) {
    if (LLVMGetInstructionOpcode(condition) == (holds ? LLVMAnd : LLVMOr))
        return LLVMGetOperand(condition, 1);
    LLVMValueRef otherwise = LLVMConstInt(LLVMTypeOf(condition), !holds, false);
    bool is_logical =
        LLVMIsASelectInst(condition) && LLVMGetOperand(condition, holds ? 2 : 1) == otherwise;
    return is_logical ? LLVMGetOperand(condition, holds ? 1 : 2) : NULL;
}

static void add_guards(plan *p, LLVMValueRef condition, bool holds, int depth) {
    if (!plan_node(p, condition) || !depth || arrlenu(p->guards) == MAX_GUARDS) return;
    guard g = {condition, holds, GUARD_ROW};
    LLVMValueRef second = second_term(condition, holds);
    if (is_uniform(p, condition) ? can_foresee(p, condition)
                                 : LLVMIsAICmpInst(condition) && read_comparison(p, &g)) {
        arrput(p->guards, g);
    } else if (second) {
        add_guards(p, LLVMGetOperand(condition, 0), holds, depth - 1);
        add_guards(p, second, holds, depth - 1);
    }
}

static bool has_effects(const plan *p, uint32_t index) {
    for (uint32_t i = p->blocks[index].first_node; i < p->blocks[index].end_node; i++)
        if (writes_memory(p->nodes[i].instruction)) return true;
    return false;
}

static bool only_returns(const plan *p, uint32_t index) {
    for (; index != p->end; index = p->blocks[index].successors[0])
        if (p->blocks[index].condition || p->blocks[index].successors[0] <= index ||
            has_effects(p, index))
            return false;
    return true;
}

void find_guards(plan *p) {
    for (uint32_t i = 0; i != p->end && p->blocks[i].latch == NO_BLOCK && !has_effects(p, i);) {
        const block *b = &p->blocks[i];
        bool goes_on = b->condition && only_returns(p, b->successors[1]);
        if (b->condition && !goes_on && !only_returns(p, b->successors[0])) break;
        if (b->condition) add_guards(p, b->condition, goes_on, MAX_GUARDS);
        i = b->successors[b->condition && !goes_on];
    }
    for (const guard *g = p->guards; g < p->guards + arrlenu(p->guards); g++)
        plan_node(p, g->condition)->guard = g;
}
