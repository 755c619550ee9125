/* Makes a plan, and decides how values get from one segment to another. */
#include "compiler/cpu/plan.h"

/* The most instructions to run again rather than keep a value across a barrier. */
enum { MAX_RECOMPUTED = 12 };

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

static void carry_across(plan *p, node *n) {
    if (!n || n->kept || n->recomputed) return;
    int budget = MAX_RECOMPUTED;
    n->recomputed = !n->shape.shared && can_recompute(p, n, &budget);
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
        for (uint32_t s = 0; s < b->successor_count; s++) FOR_EACH_PHI(phi, p, b->successors[s])
        use_in_block(p, incoming_value(phi->instruction, b->source), i);
    }
}

LLVMValueRef incoming_value(LLVMValueRef phi, LLVMBasicBlockRef from) {
    unsigned i = 0;
    while (LLVMGetIncomingBlock(phi, i) != from) i++;
    return LLVMGetIncomingValue(phi, i);
}

/* ---- Loops that wait ------------------------------------------------------------------------- */

static bool is_invariant(plan *p, LLVMValueRef value, uint32_t header, int depth) {
    const node *n = plan_node(p, value);
    if (!n || n->block < header) return true;
    if (!depth || LLVMIsAPHINode(value) || touches_memory(value)) return false;
    for (unsigned i = 0; i < operand_count(value); i++)
        if (!is_invariant(p, LLVMGetOperand(value, i), header, depth - 1)) return false;
    return true;
}

typedef enum polling { POLLS_NOT, POLLS, RETRIES } polling;

/* A loop that reads one location again and again is waiting for it to change, unless it counts
 * there, or tries to exchange whatever it last saw: then some lane succeeds in each round. */
static polling polling_of(plan *p, LLVMValueRef access, uint32_t header) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(access);
    bool watches = opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg ||
                   (opcode == LLVMLoad && !is_plain_access(access));
    if (!watches || !LLVMGetFirstUse(access) ||
        !is_invariant(p, access_pointer(access), header, MAX_RECOMPUTED / 2))
        return POLLS_NOT;
    if (opcode == LLVMLoad) return POLLS;
    LLVMValueRef operand = LLVMGetOperand(access, 1);
    if (opcode == LLVMAtomicCmpXchg) return is_invariant(p, operand, header, 2) ? POLLS : RETRIES;
    LLVMAtomicRMWBinOp operation = LLVMGetAtomicRMWBinOp(access);
    bool counts = operation == LLVMAtomicRMWBinOpAdd || operation == LLVMAtomicRMWBinOpSub ||
                  operation == LLVMAtomicRMWBinOpFAdd;
    return counts && !LLVMIsNull(operand) ? POLLS_NOT : POLLS;
}

bool plan_spins(plan *p) {
    for (uint32_t header = 0; header < p->end; header++) {
        uint32_t latch = p->blocks[header].latch;
        if (latch == NO_BLOCK || starts_segment(p, header)) continue;
        bool reads = false, retries = false;
        for (uint32_t i = p->blocks[header].first_node; i < p->blocks[latch].end_node; i++) {
            LLVMValueRef access = p->nodes[i].instruction;
            polling kind = polling_of(p, access, header);
            if (kind == POLLS && !LLVMIsALoadInst(access)) return true;
            reads |= kind == POLLS;
            retries |= kind == RETRIES;
        }
        if (reads && !retries) return true;
    }
    return false;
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
    hmfree(p->node_index);
}
