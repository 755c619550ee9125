#include "compiler/cpu/traits.h"

#include <stdlib.h>

enum {
    MAX_SEARCH_DEPTH = 6,
    MAX_SMALL_INSTRUCTIONS = 200,
    INSTRUCTIONS_PER_GATHER = 4,
    /* Registers for values that live only briefly. */
    TEMPORARIES = 2,
    /* Longer vectors multiply the time to compile, so lanes times instructions are bounded. */
    MAX_INTERLEAVED_INSTRUCTIONS = 600,
    MAX_STRAIGHT_INSTRUCTIONS = 4000, /* as many as stay decoded */
    WINDOW_INSTRUCTIONS = 128,        /* that can wait for their operands at once */
};

/* ---- Loops that wait ------------------------------------------------------------------------- */

static bool follows_from_outside(plan *p, LLVMValueRef value, uint32_t header, int depth) {
    const node *n = plan_node(p, value);
    if (!n || n->block < header) return true;
    if (!depth || LLVMIsAPHINode(value) || touches_memory(value)) return false;
    for (unsigned i = 0; i < operand_count(value); i++)
        if (!follows_from_outside(p, LLVMGetOperand(value, i), header, depth - 1)) return false;
    return true;
}

bool is_invariant(plan *p, LLVMValueRef value, uint32_t header) {
    return follows_from_outside(p, value, header, MAX_SEARCH_DEPTH);
}

static bool steers_a_branch(LLVMValueRef value, int depth) {
    FOR_EACH_USE(use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsATerminatorInst(user) ||
            (depth && !touches_memory(user) && steers_a_branch(user, depth - 1)))
            return true;
    }
    return false;
}

/* Whether a compare-exchange is tried in every round, on exactly what was last seen. */
static bool retries(plan *p, LLVMValueRef exchange, uint32_t header) {
    LLVMValueRef expected = LLVMGetOperand(exchange, 1);
    while (LLVMIsABitCastInst(expected)) expected = LLVMGetOperand(expected, 0);
    return plan_node(p, exchange)->block == header &&
           !follows_from_outside(p, expected, header, 0) &&
           (LLVMIsAPHINode(expected) || LLVMIsALoadInst(expected));
}

typedef enum polling { POLLS_NOT, POLLS, RETRIES } polling;

/* A loop that reads one location again and again is waiting for it to change, unless it counts
 * there, or tries to exchange whatever it last saw: then some lane succeeds in each round. */
static polling polling_of(plan *p, LLVMValueRef access, uint32_t header) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(access);
    bool watches = opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg ||
                   (opcode == LLVMLoad && !is_plain_access(access));
    if (!watches || !steers_a_branch(access, MAX_SEARCH_DEPTH) ||
        !is_invariant(p, access_pointer(access), header))
        return POLLS_NOT;
    if (opcode == LLVMLoad) return POLLS;
    LLVMValueRef operand = LLVMGetOperand(access, 1);
    if (opcode == LLVMAtomicCmpXchg) return retries(p, access, header) ? RETRIES : POLLS;
    LLVMAtomicRMWBinOp operation = LLVMGetAtomicRMWBinOp(access);
    bool counts = operation == LLVMAtomicRMWBinOpAdd || operation == LLVMAtomicRMWBinOpSub ||
                  operation == LLVMAtomicRMWBinOpFAdd;
    return counts && !LLVMIsNull(operand) ? POLLS_NOT : POLLS;
}

static bool spins(plan *p) {
    for (uint32_t header = 0; header < p->end; header++) {
        uint32_t latch = p->blocks[header].latch;
        if (latch == NO_BLOCK || starts_segment(p, header)) continue;
        bool reads = false, advances = false;
        for (uint32_t i = p->blocks[header].first_node; i < p->blocks[latch].end_node; i++) {
            LLVMValueRef access = p->nodes[i].instruction;
            polling kind = polling_of(p, access, header);
            if (kind == POLLS && !LLVMIsALoadInst(access)) return true;
            reads |= kind == POLLS;
            advances |= kind == RETRIES;
        }
        if (reads && !advances) return true;
    }
    return false;
}

/* ---- Loops that are bound by latency --------------------------------------------------------- */

static unsigned registers_for(const plan *p, const node *n) {
    LLVMTypeRef type = LLVMTypeOf(n->instruction);
    if (n->shape.kind != SHAPE_VARYING || integer_bits(n->instruction) == 1) return 0;
    return (unsigned)divide_up(LLVMABISizeOfType(p->source->layout, type), 4);
}

bool goes_lane_by_lane(plan *p, const node *n) {
    LLVMValueRef instruction = n->instruction;
    if (n->shape.kind == SHAPE_UNIFORM || !touches_memory(instruction)) return false;
    if (!is_plain_access(instruction)) return true;
    shape address = shape_of(p, access_pointer(instruction));
    return address.kind == SHAPE_VARYING || llabs(address.stride) > CACHE_LINE;
}

static bool is_used_in(plan *p, const node *n, uint32_t first, uint32_t last) {
    FOR_EACH_USE(use, n->instruction) {
        const node *user = plan_node(p, LLVMGetUser(use));
        if (user && user->block >= first && user->block <= last &&
            !LLVMIsAPHINode(user->instruction))
            return true;
    }
    return false;
}

/* Whether a value follows from one that the loop carries and does not merely step, as the next
 * place of a search or of a walk along a list does. */
static bool follows_from_last_round(plan *p, LLVMValueRef value, uint32_t header, int depth) {
    const node *n = plan_node(p, value);
    if (!n || n->block < header || n->shape.kind != SHAPE_VARYING || !depth) return false;
    if (LLVMIsAPHINode(value)) {
        if (n->block != header) return false;
        LLVMValueRef next = incoming_value(value, p->blocks[p->blocks[header].latch].source);
        return LLVMIsASelectInst(next) || LLVMIsAPHINode(next) || touches_memory(next);
    }
    for (unsigned i = 0; i < operand_count(value); i++)
        if (follows_from_last_round(p, LLVMGetOperand(value, i), header, depth - 1)) return true;
    return false;
}

static bool chases(plan *p, LLVMValueRef access, uint32_t header) {
    return LLVMIsALoadInst(access) && is_plain_access(access) &&
           follows_from_last_round(p, access_pointer(access), header, MAX_SEARCH_DEPTH);
}

/* The vector registers that an innermost loop keeps busy, or zero if no chain of dependent vector
 * operations runs from one round to the next. Raises `*widest` to the registers of any one chain.
 */
static unsigned loop_pressure(plan *p, uint32_t header, unsigned *widest) {
    uint32_t latch = p->blocks[header].latch;
    unsigned carried = 0, invariant = 0;
    FOR_EACH_PHI(phi, p, header) {
        carried += registers_for(p, phi);
        *widest = MAX(*widest, registers_for(p, phi));
    }
    for (uint32_t i = 0; i < p->blocks[header].first_node; i++)
        if (is_used_in(p, &p->nodes[i], header, latch)) invariant += registers_for(p, &p->nodes[i]);
    for (uint32_t i = p->blocks[header].first_node; i < p->blocks[latch].end_node; i++) {
        const node *n = &p->nodes[i];
        if (goes_lane_by_lane(p, n) && !chases(p, n->instruction, header)) return 0;
    }
    return carried ? carried + invariant + TEMPORARIES : 0;
}

bool is_innermost(const plan *p, uint32_t header) {
    for (uint32_t i = header + 1; i <= p->blocks[header].latch; i++)
        if (p->blocks[i].latch != NO_BLOCK) return false;
    return true;
}

/* ---- Straight code that is bound by latency -------------------------------------------------- */

/* Roughly, in cycles. Two vector instructions can start in each. */
static unsigned latency_of(const node *n) {
    LLVMValueRef instruction = n->instruction;
    if (n->shape.kind != SHAPE_VARYING || touches_memory(instruction) ||
        LLVMIsAPHINode(instruction))
        return 0;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMFDiv || calls_intrinsic(instruction, "llvm.sqrt")) return 12;
    return integer_bits(instruction) > 1 && opcode != LLVMMul ? 2 : 4;
}

typedef struct chain {
    unsigned instructions, cycles; /* of all, and until the last is done */
    unsigned pressure;             /* the most vector registers that are busy at once */
} chain;

/* An instruction waits for its operands, and for those that have to leave the window first. */
static chain measure_chain(plan *p) {
    struct {
        unsigned ready, last_use, freed;
        unsigned instructions, cycles; /* of the chain before this node */
    } *at = calloc(arrlenu(p->nodes) + 1, sizeof *at);
    if (!at) abort();
    chain c = {0};
    for (unsigned i = 0, oldest = 0; i < arrlenu(p->nodes); i++) {
        const node *n = &p->nodes[i];
        at[i].instructions = c.instructions;
        at[i].cycles = c.cycles;
        while (at[oldest].instructions + WINDOW_INSTRUCTIONS < c.instructions) oldest++;
        at[i].ready = at[oldest].cycles;
        at[i].last_use = i;
        for (unsigned k = 0; k < operand_count(n->instruction); k++) {
            const node *operand = plan_node(p, LLVMGetOperand(n->instruction, k));
            if (!operand || operand >= n) continue;
            at[operand - p->nodes].last_use = i;
            at[i].ready = MAX(at[i].ready, at[operand - p->nodes].ready);
        }
        at[i].ready += latency_of(n);
        c.cycles = MAX(c.cycles, at[i].ready);
        c.instructions += latency_of(n) ? MAX(registers_for(p, n), 1) : 0;
    }
    for (unsigned i = 0, busy = 0; i < arrlenu(p->nodes); i++) {
        unsigned own = touches_memory(p->nodes[i].instruction) && at[i].last_use == i
                           ? 0
                           : registers_for(p, &p->nodes[i]);
        at[at[i].last_use].freed += own;
        busy += own - at[i].freed;
        c.pressure = MAX(c.pressure, busy);
    }
    free(at);
    return c;
}

/* The processor overlaps one vector with the next only as far as its window reaches. Between
 * barriers there is little to do, and longer vectors share the cost of going from one to the next.
 * A few values on the stack cost less than either. */
static unsigned straight_interleave(plan *p, chain c, unsigned registers) {
    bool has_barrier = p->source->has_barrier;
    for (size_t i = 0; i < arrlenu(p->nodes); i++)
        if (goes_lane_by_lane(p, &p->nodes[i])) return 1;
    unsigned interleave = 1,
             most = has_barrier ? MAX_INTERLEAVED_INSTRUCTIONS : MAX_STRAIGHT_INSTRUCTIONS;
    while (interleave < 4 &&
           (has_barrier || interleave * MAX(c.instructions, WINDOW_INSTRUCTIONS) < 3 * c.cycles) &&
           4 * interleave * c.pressure <= 3 * registers && 2 * interleave * c.instructions <= most)
        interleave *= 2;
    /* Where most cycles start nothing, half of the values may as well go through the stack. */
    bool mostly_waits =
        !has_barrier && 2 * c.instructions < 3 * c.cycles && c.instructions > WINDOW_INSTRUCTIONS;
    if (mostly_waits && c.pressure <= registers && 2 * c.instructions <= most)
        return MAX(interleave, 2);
    return interleave;
}

/* ---- All together ---------------------------------------------------------------------------- */

static void find_interleave(plan *p, cpu_level level, traits *t) {
    unsigned size = 0, pressure = 0, widest = 1;
    for (size_t i = 0; i < arrlenu(p->nodes); i++) size += p->nodes[i].shape.kind == SHAPE_VARYING;
    t->least_interleave = t->interleave = 1;
    if (2 * size > MAX_INTERLEAVED_INSTRUCTIONS) return;
    for (uint32_t i = 0; i < p->end; i++) {
        if (p->blocks[i].latch == NO_BLOCK || starts_segment(p, i) || !is_innermost(p, i)) continue;
        unsigned own = loop_pressure(p, i, &widest);
        pressure = MAX(pressure, own);
    }
    /* A vector of doubles is two registers, and so two chains, already. */
    unsigned interleave = !pressure || widest > 2 ? 1
                          : widest == 2           ? 2
                                                  : 4,
             registers = level == CPU_AVX512 ? 32 : 16;
    while (interleave > 1 &&
           (interleave * pressure > registers || interleave * size > MAX_INTERLEAVED_INSTRUCTIONS))
        interleave /= 2;
    /* Short vectors spend much of their time on the loop over items, and on their masks. */
    if (level < CPU_AVX512 && t->is_small && 2 * pressure <= registers) t->least_interleave = 2;
    t->interleave = MAX(interleave, t->least_interleave);
}

/* A gather takes about a cycle for each lane, and in that time scalar code runs several
 * instructions without waiting for the item with the most rounds. */
static bool is_scattered(plan *p, uint32_t header) {
    const block *first = &p->blocks[header];
    unsigned gathers = 0, others = 0;
    for (uint32_t i = first->first_node; i < p->blocks[first->latch].end_node; i++) {
        const node *n = &p->nodes[i];
        bool gathered = goes_lane_by_lane(p, n);
        if (touches_memory(n->instruction) && !gathered && n->shape.kind != SHAPE_UNIFORM)
            return false;
        gathers += gathered;
        others += !gathered && !LLVMIsAPHINode(n->instruction) &&
                  !LLVMIsACastInst(n->instruction) && !LLVMIsAGetElementPtrInst(n->instruction);
        if (primitive_of(n->instruction).kind == PRIMITIVE_SLEEF) return false;
    }
    bool diverges = arrlenu(first->waiting[IN_VECTOR]) >
                    arrlenu(p->blocks[first->dominator].waiting[IN_VECTOR]);
    return diverges && others < INSTRUCTIONS_PER_GATHER * gathers;
}

traits find_traits(plan *p, cpu_level level) {
    traits t = {.spins = spins(p), .is_small = arrlenu(p->nodes) <= MAX_SMALL_INSTRUCTIONS};
    find_interleave(p, level, &t);
    bool all_scattered = !p->source->has_barrier;
    for (uint32_t i = 0; i < p->end; i++) {
        if (p->blocks[i].latch == NO_BLOCK || starts_segment(p, i)) continue;
        t.has_loop = true;
        if (is_innermost(p, i)) all_scattered &= is_scattered(p, i);
    }
    t.scattered = t.has_loop && all_scattered;
    unsigned registers = level == CPU_AVX512 ? 32 : 16, doubles = 0;
    chain c = measure_chain(p);
    if (!t.has_loop) t.interleave = MAX(t.interleave, straight_interleave(p, c, registers));
    for (const node *n = p->nodes; n < p->nodes + arrlenu(p->nodes); n++)
        if (latency_of(n) && !integer_bits(n->instruction) && registers_for(p, n) == 2)
            doubles += 2;
    /* Half the lanes must still have enough work that does not wait for the rest. */
    t.crowded = c.pressure > registers && 2 * doubles > c.instructions &&
                c.instructions > 2 * c.cycles && level >= CPU_AVX2 && p->variant.lanes > 2;
    if (t.crowded) t.interleave = t.least_interleave = 1;
    return t;
}
