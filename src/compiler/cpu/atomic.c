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

static LLVMValueRef take_turn(emitter *e, LLVMValueRef instruction, LLVMValueRef *operands) {
    const operation *op = operation_of(instruction);
    if (!LLVMIsAtomicSingleThread(instruction) || (!op && LLVMIsAAtomicRMWInst(instruction)))
        return copy_instruction(e, instruction, operands);
    LLVMValueRef old = LLVMBuildLoad2(e->builder, access_type(instruction), operands[0], "");
    if (op) {
        LLVMBuildStore(e->builder, apply(e, op, old, operands[1]), operands[0]);
        return old;
    }
    LLVMValueRef equal = compare(e, LLVMIntEQ, old, operands[1]);
    LLVMBuildStore(e->builder, pick(e, equal, operands[2], old), operands[0]);
    LLVMValueRef pair =
        LLVMBuildInsertValue(e->builder, LLVMGetPoison(LLVMTypeOf(instruction)), old, 0, "");
    return LLVMBuildInsertValue(e->builder, pair, equal, 1, "");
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

LLVMValueRef emit_atomic(emitter *e, LLVMValueRef instruction) {
    const operation *op = operation_of(instruction);
    if (e->lanes > 1 && op && op->reduction && is_uniform(e->plan, access_pointer(instruction)))
        return combine_lanes(e, instruction, op);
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
