/* Builds each instruction in the cheapest form that its shape allows: once for the vector, as a
 * vector operation, or failing both, once for each active lane. */
#include <stdlib.h>

#include "compiler/cpu/emit.h"

/* x86 traps on a divisor of zero, and on the lowest number over -1; OpenCL C raises nothing. */
static bool may_trap(LLVMValueRef division) {
    int64_t divisor = 0;
    return !integer_constant(LLVMGetOperand(division, 1), &divisor) || divisor == 0 ||
           divisor == -1;
}

static LLVMValueRef divide_safely(emitter *e, LLVMValueRef division, LLVMValueRef a,
                                  LLVMValueRef b) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(division);
    b = LLVMBuildFreeze(e->builder, b, "");
    LLVMValueRef one = constant_like(b, 1);
    if (!reads_signed(division)) return binary(e, opcode, a, intrinsic(e, "llvm.umax", b, one));
    LLVMValueRef traps = compare(e, LLVMIntULE, binary(e, LLVMAdd, b, one), one);
    LLVMValueRef result = binary(e, opcode, a, pick(e, traps, one, b));
    return opcode == LLVMSRem ? result : pick(e, traps, binary(e, LLVMMul, a, b), result);
}

LLVMValueRef copy_instruction(emitter *e, LLVMValueRef instruction, LLVMValueRef *operands) {
    if (is_division(instruction) && may_trap(instruction))
        return divide_safely(e, instruction, operands[0], operands[1]);
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    for (unsigned i = 0; i < operand_count(instruction); i++) LLVMSetOperand(copy, i, operands[i]);
    LLVMInsertIntoBuilder(e->builder, copy);
    return LLVMGetTypeKind(LLVMTypeOf(copy)) == LLVMVoidTypeKind ? NULL : copy;
}

/* The caller frees the array. */
static LLVMValueRef *map_operands(emitter *e, LLVMValueRef instruction,
                                  LLVMValueRef (*form)(emitter *, LLVMValueRef)) {
    unsigned count = operand_count(instruction);
    LLVMValueRef *operands = calloc(MAX(count, 2), sizeof(LLVMValueRef));
    if (!operands) abort();
    for (unsigned i = 0; i < count; i++) operands[i] = form(e, LLVMGetOperand(instruction, i));
    return operands;
}

LLVMValueRef emit_scalar(emitter *e, LLVMValueRef instruction) {
    LLVMValueRef *operands = map_operands(e, instruction, single_of);
    LLVMValueRef copy = copy_instruction(e, instruction, operands);
    free(operands);
    return copy;
}

LLVMValueRef emit_per_lane(emitter *e, LLVMValueRef instruction) {
    LLVMValueRef *operands = map_operands(e, instruction, narrowest_of);
    LLVMTypeRef *types = NULL;
    for (unsigned i = 0; i < operand_count(instruction); i++)
        arrput(types, LLVMTypeOf(LLVMGetOperand(instruction, i)));
    lane_loop loop = lane_loop_begin(e, operands, types, operand_count(instruction));
    LLVMValueRef result = lane_loop_end(e, &loop, copy_instruction(e, instruction, operands));
    free(operands);
    arrfree(types);
    return result;
}

/* ---- Vector forms ---------------------------------------------------------------------------- */

static LLVMValueRef operand_vector(emitter *e, LLVMValueRef instruction, unsigned index) {
    return vector_of(e, LLVMGetOperand(instruction, index));
}

/* x86 has no vector division of integers. That of reals is exact once truncated if they have more
 * digits than the integers, as a quotient that is no integer is then at least an ulp from one. */
static LLVMValueRef divide_lanes(emitter *e, LLVMValueRef division) {
    if (integer_bits(division) > 32) return emit_per_lane(e, division);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(division);
    bool is_signed = reads_signed(division);
    LLVMTypeRef real = widen(e, integer_bits(division) > 16 ? LLVMDoubleTypeInContext(e->context)
                                                            : LLVMFloatTypeInContext(e->context));
    LLVMValueRef a = operand_vector(e, division, 0), b = operand_vector(e, division, 1);
    LLVMOpcode widening = is_signed ? LLVMSIToFP : LLVMUIToFP;
    LLVMValueRef dividend = LLVMBuildCast(e->builder, widening, a, real, "");
    LLVMValueRef ratio =
        binary(e, LLVMFDiv, dividend, LLVMBuildCast(e->builder, widening, b, real, ""));
    LLVMValueRef quotient = LLVMBuildFreeze(
        e->builder,
        LLVMBuildCast(e->builder, is_signed ? LLVMFPToSI : LLVMFPToUI, ratio, LLVMTypeOf(a), ""),
        "");
    if (opcode == LLVMUDiv || opcode == LLVMSDiv) return quotient;
    return binary(e, LLVMSub, a, binary(e, LLVMMul, quotient, b));
}

static LLVMValueRef widen_address(emitter *e, LLVMValueRef gep) {
    LLVMValueRef *operands = map_operands(e, gep, narrowest_of);
    LLVMValueRef result = LLVMBuildGEP2(e->builder, LLVMGetGEPSourceElementType(gep), operands[0],
                                        operands + 1, operand_count(gep) - 1, "");
    free(operands);
    return result;
}

/* Between a short vector, such as uchar4, and the scalar that holds its bits. */
static LLVMValueRef widen_packing(emitter *e, LLVMValueRef cast) {
    LLVMTypeRef from = LLVMTypeOf(LLVMGetOperand(cast, 0)), to = LLVMTypeOf(cast);
    bool packs = is_scalar_type(to);
    LLVMTypeRef vector = packs ? from : to, element = LLVMGetElementType(vector);
    unsigned count = LLVMGetVectorSize(vector),
             bits = (unsigned)LLVMSizeOfTypeInBits(e->layout, element);
    if (count * bits > 64 || (!packs && !is_scalar_type(from))) return emit_per_lane(e, cast);
    LLVMTypeRef piece = widen(e, LLVMIntTypeInContext(e->context, bits));
    LLVMTypeRef whole = widen(e, LLVMIntTypeInContext(e->context, count * bits));
    LLVMValueRef value = operand_vector(e, cast, 0);
    LLVMValueRef packed =
        packs ? LLVMConstNull(whole) : LLVMBuildBitCast(e->builder, value, whole, "");
    LLVMValueRef members = LLVMGetPoison(widen(e, vector));
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef shift = constant_like(packed, i * bits);
        if (packs) {
            LLVMValueRef member =
                LLVMBuildFreeze(e->builder, LLVMBuildExtractValue(e->builder, value, i, ""), "");
            member = int_cast(e, LLVMBuildBitCast(e->builder, member, piece, ""), whole, false);
            packed = binary(e, LLVMOr, packed, binary(e, LLVMShl, member, shift));
        } else {
            LLVMValueRef member = int_cast(e, binary(e, LLVMLShr, packed, shift), piece, false);
            members = LLVMBuildInsertValue(
                e->builder, members, LLVMBuildBitCast(e->builder, member, widen(e, element), ""), i,
                "");
        }
    }
    return packs ? LLVMBuildBitCast(e->builder, packed, widen(e, to), "") : members;
}

/* Null unless the instruction takes or replaces one fixed member. */
static LLVMValueRef widen_member_access(emitter *e, LLVMValueRef instruction, bool inserts) {
    int64_t index = 0;
    if (LLVMIsAExtractValueInst(instruction) || LLVMIsAInsertValueInst(instruction)) {
        if (LLVMGetNumIndices(instruction) != 1) return NULL;
        index = LLVMGetIndices(instruction)[0];
    } else if (!integer_constant(LLVMGetOperand(instruction, 1 + inserts), &index) ||
               (uint64_t)index >= LLVMGetVectorSize(LLVMTypeOf(LLVMGetOperand(instruction, 0)))) {
        return NULL;
    }
    LLVMValueRef whole = operand_vector(e, instruction, 0);
    return inserts ? LLVMBuildInsertValue(e->builder, whole, operand_vector(e, instruction, 1),
                                          (unsigned)index, "")
                   : LLVMBuildExtractValue(e->builder, whole, (unsigned)index, "");
}

static bool has_only_scalars(LLVMValueRef instruction) {
    for (unsigned i = 0; i < operand_count(instruction); i++)
        if (!is_scalar_type(LLVMTypeOf(LLVMGetOperand(instruction, i)))) return false;
    return true;
}

static LLVMValueRef widen_elementwise(emitter *e, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMCall) return emit_vector_intrinsic(e, instruction);
    if (opcode == LLVMGetElementPtr) return widen_address(e, instruction);
    if (is_division(instruction) && may_trap(instruction)) return divide_lanes(e, instruction);
    if (opcode == LLVMFRem) return NULL;
    LLVMValueRef a = operand_vector(e, instruction, 0);
    if (LLVMIsACastInst(instruction)) {
        /* A signed index of 32 bits is what gathers take. */
        if (opcode == LLVMZExt && reads_signed(instruction)) opcode = LLVMSExt;
        if (opcode == LLVMUIToFP && LLVMGetNNeg(instruction)) opcode = LLVMSIToFP;
        return LLVMBuildCast(e->builder, opcode, a, widen(e, LLVMTypeOf(instruction)), "");
    }
    if (opcode == LLVMFNeg) return LLVMBuildFNeg(e->builder, a, "");
    LLVMValueRef b = operand_vector(e, instruction, 1);
    if (opcode == LLVMICmp) return compare(e, LLVMGetICmpPredicate(instruction), a, b);
    if (opcode == LLVMFCmp)
        return LLVMBuildFCmp(e->builder, LLVMGetFCmpPredicate(instruction), a, b, "");
    return binary(e, opcode, a, b);
}

static LLVMValueRef widen_instruction(emitter *e, LLVMValueRef instruction) {
    bool on_scalars = has_only_scalars(instruction);
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMFreeze: return LLVMBuildFreeze(e->builder, operand_vector(e, instruction, 0), "");
    case LLVMSelect: {
        if (!is_scalar_type(LLVMTypeOf(LLVMGetOperand(instruction, 0)))) return NULL;
        LLVMValueRef condition = narrowest_of(e, LLVMGetOperand(instruction, 0));
        LLVMValueRef on = operand_vector(e, instruction, 1);
        return blend(e, condition, on, operand_vector(e, instruction, 2));
    }
    case LLVMICmp: {
        LLVMValueRef mask = emit_bound_test(e, instruction);
        if (mask) return mask;
        break;
    }
    case LLVMExtractValue:
    case LLVMExtractElement: return widen_member_access(e, instruction, false);
    case LLVMInsertValue:
    case LLVMInsertElement: return widen_member_access(e, instruction, true);
    case LLVMBitCast:
        if (!on_scalars || !is_scalar_type(LLVMTypeOf(instruction)))
            return widen_packing(e, instruction);
        break;
    default: break;
    }
    return on_scalars ? widen_elementwise(e, instruction) : NULL;
}

LLVMValueRef emit_vector(emitter *e, LLVMValueRef instruction) {
    LLVMValueRef result = widen_instruction(e, instruction);
    return result ? result : emit_per_lane(e, instruction);
}

parts emit_instruction(emitter *e, const node *n) {
    LLVMValueRef instruction = n->instruction, result = NULL;
    primitive called = primitive_of(instruction);
    bool uniform = n->shape.kind == SHAPE_UNIFORM;
    switch (called.kind) {
    case PRIMITIVE_NONE: break;
    /* Segments have done the first one's work, and lanes are always in step. */
    case PRIMITIVE_BARRIER:
    case PRIMITIVE_SUB_GROUP_BARRIER: return (parts){0};
    case PRIMITIVE_X86: result = emit_x86(e, instruction); break;
    case PRIMITIVE_SLEEF: result = emit_sleef(e, instruction); break;
    case PRIMITIVE_SHUFFLE: result = emit_shuffle(e, instruction); break;
    case PRIMITIVE_BALLOT: result = emit_ballot(e, instruction); break;
    default: return emit_query(e, instruction, called);
    }
    if (!result) {
        if (n->shape.kind == SHAPE_LINEAR) return emit_linear(e, n);
        if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
            result = emit_atomic(e, instruction);
        else if (uniform) result = emit_scalar(e, instruction);
        else if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
            result = emit_access(e, n);
        else result = emit_vector(e, instruction);
    }
    return uniform ? (parts){.scalar = result} : (parts){.vector = result};
}
