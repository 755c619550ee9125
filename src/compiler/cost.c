/* An upper bound on the instructions that a work-item runs. The runtime lets a launch run on the
 * submitting thread only if this is small, so it must never be too low: a kernel that spins on a
 * flag would hang its own host.
 *
 * Every block counts as running once for each turn of each loop around it. A loop is bounded only
 * if it has one way in, one way round, and there tests a counter of constant start, step and end.
 */
#include "compiler/build.h"

enum { MAX_TRIPS = 1 << 16 };

typedef struct block_info {
    LLVMBasicBlockRef key;
    LLVMBasicBlockRef *predecessors;
    bool on_path;
    size_t loop; /* the last loop, from 1, that was found to contain it */
    double runs;
} block_info;

typedef struct back_edge {
    LLVMBasicBlockRef latch, header;
} back_edge;

/* Walks the reachable blocks depth first, with a stack of its own as kernels may be long. */
static back_edge *explore(LLVMBasicBlockRef entry, block_info **blocks) {
    back_edge *edges = NULL;
    struct step {
        LLVMBasicBlockRef block;
        unsigned next;
    } *path = NULL;
    arrput(path, ((struct step){entry, 0}));
    hmputs(*blocks, ((block_info){.key = entry, .on_path = true, .runs = 1}));
    while (arrlen(path)) {
        LLVMBasicBlockRef from = arrlast(path).block;
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(from);
        if (arrlast(path).next == LLVMGetNumSuccessors(branch)) {
            hmgetp(*blocks, from)->on_path = false;
            (void)arrpop(path);
            continue;
        }
        LLVMBasicBlockRef to = LLVMGetSuccessor(branch, arrlast(path).next++);
        if (hmgeti(*blocks, to) < 0) {
            hmputs(*blocks, ((block_info){.key = to, .on_path = true, .runs = 1}));
            arrput(path, ((struct step){to, 0}));
        } else if (hmgetp(*blocks, to)->on_path) {
            arrput(edges, ((back_edge){from, to}));
        }
        block_info *successor = hmgetp(*blocks, to);
        arrput(successor->predecessors, from);
    }
    arrfree(path);
    return edges;
}

/* Both are in the top bits of the word, so that they wrap and compare as the narrow type does. */
static bool compare(LLVMIntPredicate predicate, uint64_t a, uint64_t b) {
    switch (predicate) {
    case LLVMIntEQ: return a == b;
    case LLVMIntNE: return a != b;
    case LLVMIntUGT: return a > b;
    case LLVMIntUGE: return a >= b;
    case LLVMIntULT: return a < b;
    case LLVMIntULE: return a <= b;
    case LLVMIntSGT: return (int64_t)a > (int64_t)b;
    case LLVMIntSGE: return (int64_t)a >= (int64_t)b;
    case LLVMIntSLT: return (int64_t)a < (int64_t)b;
    default: return (int64_t)a <= (int64_t)b;
    }
}

static bool read_constant(LLVMValueRef value, uint64_t *top_bits) {
    if (!LLVMIsAConstantInt(value) || LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMIntegerTypeKind)
        return false;
    unsigned width = LLVMGetIntTypeWidth(LLVMTypeOf(value));
    if (width <= 64) *top_bits = LLVMConstIntGetZExtValue(value) << (64 - width);
    return width <= 64;
}

/* Zero if it is unknown. */
static uint64_t trip_count(back_edge edge) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(edge.latch);
    if (!LLVMIsABranchInst(branch) || !LLVMIsConditional(branch) ||
        LLVMGetSuccessor(branch, 0) == LLVMGetSuccessor(branch, 1))
        return 0;
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!test) return 0;
    LLVMValueRef tested = LLVMGetOperand(test, 0);
    LLVMValueRef phi =
        LLVMGetInstructionOpcode(tested) == LLVMAdd ? LLVMGetOperand(tested, 0) : tested;
    if (!LLVMIsAPHINode(phi) || LLVMGetInstructionParent(phi) != edge.header ||
        LLVMCountIncoming(phi) != 2)
        return 0;

    unsigned round = LLVMGetIncomingBlock(phi, 1) == edge.latch;
    LLVMValueRef next = LLVMGetIncomingValue(phi, round);
    uint64_t counter = 0, step = 0, end = 0;
    if (LLVMGetInstructionOpcode(next) != LLVMAdd || LLVMGetOperand(next, 0) != phi ||
        (tested != phi && tested != next) || !read_constant(LLVMGetOperand(next, 1), &step) ||
        !read_constant(LLVMGetIncomingValue(phi, 1 - round), &counter) ||
        !read_constant(LLVMGetOperand(test, 1), &end))
        return 0;

    if (tested == next) counter += step;
    bool repeats_if = LLVMGetSuccessor(branch, 0) == edge.header;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(test);
    for (uint64_t trips = 1; trips <= MAX_TRIPS; trips++, counter += step)
        if (compare(predicate, counter, end) != repeats_if) return trips;
    return 0;
}

/* Multiplies the runs of the loop's blocks. False if it can be entered other than by its header. */
static bool repeat_loop(block_info *blocks, back_edge edge, size_t loop, uint64_t trips) {
    LLVMBasicBlockRef *pending = NULL;
    arrput(pending, edge.latch);
    bool natural = true;
    while (natural && arrlen(pending)) {
        LLVMBasicBlockRef key = arrpop(pending);
        block_info *block = hmgetp(blocks, key);
        if (block->loop == loop) continue;
        block->loop = loop;
        block->runs *= (double)trips;
        natural = block->predecessors != NULL;
        for (size_t i = 0; key != edge.header && i < arrlenu(block->predecessors); i++)
            arrput(pending, block->predecessors[i]);
    }
    arrfree(pending);
    return natural;
}

static double instruction_cost(LLVMValueRef instruction) {
    enum { SLOW = 16, MATH_FUNCTION = 64, COPIED_AT_ONCE = 8 };
    if (LLVMIsAMemIntrinsic(instruction)) {
        LLVMValueRef bytes = LLVMIsAConstantInt(LLVMGetOperand(instruction, 2));
        return bytes ? 1 + (double)LLVMConstIntGetZExtValue(bytes) / COPIED_AT_ONCE
                     : COST_UNBOUNDED;
    }
    const char *primitive = primitive_name(called_function(instruction));
    if (primitive && starts_with(primitive, "sleef_")) return MATH_FUNCTION;

    LLVMTypeRef type = LLVMTypeOf(instruction);
    double lanes = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMPHI: return 0;
    case LLVMFRem: return lanes * MATH_FUNCTION;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem:
    case LLVMFDiv:
    case LLVMFence:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg: return lanes * SLOW;
    default: return lanes;
    }
}

uint32_t cost_bound(LLVMValueRef kernel, trip_counter *more, void *user) {
    block_info *blocks = NULL;
    back_edge *edges = explore(LLVMGetEntryBasicBlock(kernel), &blocks);
    double cost = 0;
    for (size_t i = 0; i < arrlenu(edges) && cost == 0; i++) {
        uint64_t trips = trip_count(edges[i]);
        if (!trips && more) trips = more(user, edges[i].header);
        if (!trips || !repeat_loop(blocks, edges[i], i + 1, trips)) cost = COST_UNBOUNDED;
    }
    for (size_t i = 0; i < hmlenu(blocks); i++) {
        FOR_EACH_IN_BLOCK(instruction, blocks[i].key)
            cost += blocks[i].runs * instruction_cost(instruction);
        arrfree(blocks[i].predecessors);
    }
    hmfree(blocks);
    arrfree(edges);
    return cost < COST_UNBOUNDED ? (uint32_t)cost : COST_UNBOUNDED;
}
