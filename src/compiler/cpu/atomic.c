/* Atomic read-modify-writes. Active lanes take their turns from the lowest up; where they all have
 * one address, their operands are combined first and there is one turn. An atomic that stays within
 * the group needs no lock, since one thread runs the group. */
#include "compiler/cpu/emit.h"

typedef struct operation {
    LLVMAtomicRMWBinOp atomic;
    LLVMOpcode opcode;     /* how it changes memory: this, */
    const char *intrinsic; /* or else this */
    const char *reduction; /* how operands combine, if they can */
} operation;

static const operation operations[] = {
    {LLVMAtomicRMWBinOpAdd, LLVMAdd, NULL, "llvm.vector.reduce.add"},
    {LLVMAtomicRMWBinOpSub, LLVMSub, NULL, "llvm.vector.reduce.add"},
    {LLVMAtomicRMWBinOpAnd, LLVMAnd, NULL, "llvm.vector.reduce.and"},
    {LLVMAtomicRMWBinOpOr, LLVMOr, NULL, "llvm.vector.reduce.or"},
    {LLVMAtomicRMWBinOpXor, LLVMXor, NULL, "llvm.vector.reduce.xor"},
    {LLVMAtomicRMWBinOpMax, 0, "llvm.smax", "llvm.vector.reduce.smax"},
    {LLVMAtomicRMWBinOpMin, 0, "llvm.smin", "llvm.vector.reduce.smin"},
    {LLVMAtomicRMWBinOpUMax, 0, "llvm.umax", "llvm.vector.reduce.umax"},
    {LLVMAtomicRMWBinOpUMin, 0, "llvm.umin", "llvm.vector.reduce.umin"},
    {LLVMAtomicRMWBinOpFAdd, LLVMFAdd, NULL, NULL},
    {LLVMAtomicRMWBinOpFSub, LLVMFSub, NULL, NULL},
    {LLVMAtomicRMWBinOpXchg, 0, NULL, NULL},
};

static const operation *operation_of(LLVMValueRef instruction) {
    for (size_t i = 0; LLVMIsAAtomicRMWInst(instruction) && i < COUNT_OF(operations); i++)
        if (operations[i].atomic == LLVMGetAtomicRMWBinOp(instruction)) return &operations[i];
    return NULL;
}

static LLVMValueRef apply(emitter *e, const operation *op, LLVMValueRef old, LLVMValueRef operand) {
    if (op->opcode) return binary(e, op->opcode, old, operand);
    return op->intrinsic ? intrinsic(e, op->intrinsic, old, operand) : operand;
}

static LLVMValueRef exchange_result(emitter *e, LLVMValueRef exchange, LLVMValueRef old,
                                    LLVMValueRef equal) {
    LLVMValueRef pair =
        LLVMBuildInsertValue(e->builder, LLVMGetPoison(LLVMTypeOf(exchange)), old, 0, "");
    return LLVMBuildInsertValue(e->builder, pair, equal, 1, "");
}

static LLVMValueRef load_atomically(emitter *e, LLVMTypeRef type, LLVMValueRef address) {
    LLVMValueRef load = LLVMBuildLoad2(e->builder, type, address, "");
    LLVMSetOrdering(load, LLVMAtomicOrderingSequentiallyConsistent);
    return load;
}

/* Of the lanes that have seen the same value only one can succeed. The others need no lock. */
static LLVMValueRef look_and_exchange(emitter *e, LLVMValueRef exchange, LLVMValueRef *operands) {
    LLVMValueRef old = load_atomically(e, access_type(exchange), operands[0]);
    choice c = choice_begin(e, compare(e, LLVMIntEQ, old, operands[1]));
    choice_otherwise(e, &c, copy_instruction(e, exchange, operands));
    return choice_end(e, &c, exchange_result(e, exchange, old, LLVMConstNull(e->i1)));
}

static LLVMValueRef take_turn(emitter *e, LLVMValueRef instruction, LLVMValueRef *operands) {
    const operation *op = operation_of(instruction);
    if (op && plan_node(e->plan, instruction)->tallied) {
        tally_add(e, operands[0],
                  apply(e, op, LLVMConstNull(LLVMTypeOf(instruction)), operands[1]));
        return LLVMGetPoison(LLVMTypeOf(instruction));
    }
    bool exchanges = LLVMIsAAtomicCmpXchgInst(instruction);
    if (!LLVMIsAtomicSingleThread(instruction) || (!op && !exchanges))
        return exchanges && e->lanes > 1 ? look_and_exchange(e, instruction, operands)
                                         : copy_instruction(e, instruction, operands);
    LLVMValueRef old = LLVMBuildLoad2(e->builder, access_type(instruction), operands[0], "");
    if (op) {
        LLVMBuildStore(e->builder, apply(e, op, old, operands[1]), operands[0]);
        return old;
    }
    LLVMValueRef equal = compare(e, LLVMIntEQ, old, operands[1]);
    LLVMBuildStore(e->builder, pick(e, equal, operands[2], old), operands[0]);
    return exchange_result(e, instruction, old, equal);
}

/* The operand that leaves memory as it is. */
static LLVMValueRef identity(const operation *op, LLVMTypeRef type) {
    uint64_t sign = (uint64_t)1 << (LLVMGetIntTypeWidth(type) - 1);
    switch (op->atomic) {
    case LLVMAtomicRMWBinOpAnd:
    case LLVMAtomicRMWBinOpUMin: return LLVMConstAllOnes(type);
    case LLVMAtomicRMWBinOpMax: return LLVMConstInt(type, sign, false);
    case LLVMAtomicRMWBinOpMin: return LLVMConstInt(type, sign - 1, false);
    default: return LLVMConstNull(type);
    }
}

static LLVMValueRef shift_lanes_up(emitter *e, LLVMValueRef values, LLVMValueRef fill,
                                   unsigned by) {
    int indices[CPU_STATE_LANES];
    for (unsigned i = 0; i < e->lanes; i++) indices[i] = (int)(i < by ? e->lanes : i - by);
    return permute(e, values, fill, indices, e->lanes);
}

static LLVMValueRef combine_lanes(emitter *e, LLVMValueRef instruction, const operation *op) {
    LLVMValueRef nothing = splat(e, identity(op, LLVMTypeOf(instruction)));
    LLVMValueRef values = pick(e, e->mask, vector_of(e, LLVMGetOperand(instruction, 1)), nothing);
    LLVMValueRef operands[3] = {single_of(e, access_pointer(instruction)),
                                intrinsic(e, op->reduction, values, NULL)};
    LLVMValueRef old = splat(e, take_turn(e, instruction, operands));
    if (!LLVMGetFirstUse(instruction)) return old;
    /* Each lane finds what those below it would have left. */
    const operation *combining = op->opcode == LLVMSub ? &operations[0] : op;
    LLVMValueRef below = shift_lanes_up(e, values, nothing, 1);
    for (unsigned by = 1; by < e->lanes; by *= 2)
        below = apply(e, combining, below, shift_lanes_up(e, below, nothing, by));
    return apply(e, op, old, below);
}

/* Reals are added to memory's value one after another, which rounds as the turns would. */
static LLVMValueRef add_reals(emitter *e, LLVMValueRef instruction) {
    LLVMTypeRef type = LLVMTypeOf(instruction),
                bits = LLVMIntTypeInContext(e->context, bits_of(type));
    LLVMValueRef values = pick(e, e->mask, vector_of(e, LLVMGetOperand(instruction, 1)),
                               splat(e, LLVMConstReal(type, -0.0)));
    LLVMValueRef address = single_of(e, access_pointer(instruction));
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef old = load_atomically(e, bits, address);
    LLVMValueRef operands[] = {LLVMBuildBitCast(e->builder, old, type, ""), values};
    LLVMValueRef sum = build_intrinsic(e->builder, "llvm.vector.reduce.fadd",
                                       (LLVMTypeRef[]){LLVMTypeOf(values)}, 1, operands, 2);
    LLVMValueRef exchange = LLVMBuildAtomicCmpXchg(
        e->builder, address, old, LLVMBuildBitCast(e->builder, sum, bits, ""),
        LLVMAtomicOrderingSequentiallyConsistent, LLVMAtomicOrderingMonotonic, false);
    loop_end(e, top,
             LLVMBuildNot(e->builder, LLVMBuildExtractValue(e->builder, exchange, 1, ""), ""));
    return NULL;
}

/* Without a lock, a loop over the lanes would take longer than their turns. */
static void spell_out_turns(emitter *e, LLVMValueRef instruction) {
    LLVMValueRef amount = LLVMGetOperand(instruction, 1);
    variable addresses =
        list_lanes(e, divert_inactive(e, vector_of(e, access_pointer(instruction))), 0);
    variable amounts =
        is_uniform(e->plan, amount) ? (variable){0} : list_lanes(e, vector_of(e, amount), 1);
    for (unsigned lane = 0; lane < e->lanes; lane++) {
        LLVMValueRef operands[3] = {listed_lane(e, addresses, lane)};
        operands[1] = amounts.type ? listed_lane(e, amounts, lane) : single_of(e, amount);
        take_turn(e, instruction, operands);
    }
}

LLVMValueRef emit_atomic(emitter *e, LLVMValueRef instruction) {
    const operation *op = operation_of(instruction);
    if (e->lanes > 1 && op && is_uniform(e->plan, access_pointer(instruction))) {
        if (op->reduction) return combine_lanes(e, instruction, op);
        if (op->opcode == LLVMFAdd && !LLVMGetFirstUse(instruction) &&
            !LLVMIsAtomicSingleThread(instruction) && bits_of(LLVMTypeOf(instruction)) >= 32)
            return add_reals(e, instruction);
    }
    if (e->lanes > 1 && op && LLVMIsAtomicSingleThread(instruction) &&
        !LLVMGetFirstUse(instruction) && ++e->spelled_out <= MAX_SPELLED_OUT) {
        spell_out_turns(e, instruction);
        return NULL;
    }
    LLVMValueRef operands[3] = {0};
    LLVMTypeRef types[3] = {0};
    for (unsigned i = 0; i < operand_count(instruction); i++) {
        operands[i] = narrowest_of(e, LLVMGetOperand(instruction, i));
        types[i] = LLVMTypeOf(LLVMGetOperand(instruction, i));
    }
    if (e->lanes == 1) return take_turn(e, instruction, operands);
    lane_loop loop = lane_loop_begin(e, operands, types, operand_count(instruction));
    LLVMValueRef old = take_turn(e, instruction, operands);
    return lane_loop_end(e, &loop, LLVMGetFirstUse(instruction) ? old : NULL);
}
