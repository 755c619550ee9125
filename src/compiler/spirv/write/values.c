/* Arithmetic, comparisons, conversions, composites and addresses. */
#include "compiler/spirv/write/writer.h"

static LLVMOpcode opcode_of(LLVMValueRef value) {
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

static LLVMTypeRef operand_type(LLVMValueRef user, unsigned index) {
    return LLVMTypeOf(LLVMGetOperand(user, index));
}

spirv_id with_decorations(writer *w, spirv_id id, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl) {
        if (LLVMGetNSW(instruction)) decorate(w, id, SpvDecorationNoSignedWrap);
        if (LLVMGetNUW(instruction)) decorate(w, id, SpvDecorationNoUnsignedWrap);
        if (LLVMGetNSW(instruction) || LLVMGetNUW(instruction))
            need_extension(w, "SPV_KHR_no_integer_wrap_decoration");
    }
    if (!opcode || !LLVMCanValueUseFastMathFlags(instruction)) return id;
    LLVMFastMathFlags flags = LLVMGetFastMathFlags(instruction);
    uint32_t mode = 0;
    FOR_EACH_ROW(fast_math_row, row, fast_math_rows) {
        /* The modes beyond Fast need an extension, and it is always right to leave one out. */
        if (row->op <= SpvFPFastMathModeFastMask && (flags & row->flags) == row->flags)
            mode |= row->op;
    }
    if (mode) decorate(w, id, SpvDecorationFPFastMathMode, mode);
    w->may_contract |= flags & LLVMFastMathAllowContract;
    return id;
}

/* Pointers are compared as integers. */
static spirv_id number_id(writer *w, LLVMValueRef user, unsigned index) {
    spirv_id id = operand_id(w, user, index);
    if (class_of(operand_type(user, index)) != CLASS_POINTER) return id;
    return operation(w, SpvOpConvertPtrToU, w->i64, WORDS(id));
}

static spirv_id write_operator(writer *w, LLVMValueRef value) {
    LLVMOpcode opcode = opcode_of(value);
    unsigned predicate = opcode == LLVMICmp   ? (unsigned)LLVMGetICmpPredicate(value)
                         : opcode == LLVMFCmp ? (unsigned)LLVMGetFCmpPredicate(value)
                                              : 0;
    unsigned operands = class_of(operand_type(value, 0));
    if (operands == CLASS_POINTER) operands = CLASS_INT;
    FOR_EACH_ROW(operator_row, row, operator_rows) {
        if (row->opcode != opcode || row->predicate != predicate || row->operand_class != operands)
            continue;
        spirv_id a = number_id(w, value, 0), b = number_id(w, value, 1);
        spirv_id id = operation(w, row->op, LLVMTypeOf(value), WORDS(a, b));
        return predicate ? id : with_decorations(w, id, value);
    }
    return cannot_write(w, "an operator that OpenCL C lacks");
}

static spirv_id write_unary(writer *w, SpvOp op, LLVMValueRef value) {
    return operation(w, op, LLVMTypeOf(value), WORDS(operand_id(w, value, 0)));
}

/* Booleans are not numbers in SPIR-V. */
static spirv_id write_conversion(writer *w, LLVMValueRef value) {
    LLVMOpcode opcode = opcode_of(value);
    LLVMTypeRef from = operand_type(value, 0), to = LLVMTypeOf(value);
    spirv_id id = operand_id(w, value, 0);
    if (class_of(to) == CLASS_BOOL && opcode == LLVMTrunc) {
        id = operation(w, SpvOpBitwiseAnd, from, WORDS(id, integer_id(w, from, 1)));
        return operation(w, SpvOpINotEqual, to, WORDS(id, integer_id(w, from, 0)));
    }
    if (class_of(from) == CLASS_BOOL) {
        LLVMTypeRef type = class_of(to) == CLASS_INT ? to : shaped_like(to, w->i32);
        spirv_id truth = integer_id(w, type, opcode == LLVMSExt || opcode == LLVMSIToFP ? -1 : 1);
        id = operation(w, SpvOpSelect, type, WORDS(id, truth, integer_id(w, type, 0)));
        if (type == to) return id;
    }
    FOR_EACH_ROW(conversion_row, row, conversion_rows) {
        if (class_of(to) != CLASS_BOOL && (row->widen == opcode || row->narrow == opcode))
            return operation(w, row->op, to, WORDS(id));
    }
    return cannot_write(w, "a conversion that OpenCL C lacks");
}

/* Only generic pointers can be cast to or from another space, and not from the constant one. */
static spirv_id write_space_cast(writer *w, LLVMValueRef value) {
    unsigned from = space_of(LLVMGetOperand(value, 0)), to = space_of(value);
    if (to == SPACE_GENERIC && from != SPACE_CONSTANT)
        return write_unary(w, SpvOpPtrCastToGeneric, value);
    if (from == SPACE_GENERIC && to != SPACE_CONSTANT)
        return write_unary(w, SpvOpGenericCastToPtr, value);
    return operation(w, SpvOpConvertUToPtr, LLVMTypeOf(value), WORDS(number_id(w, value, 0)));
}

static spirv_id write_address(writer *w, LLVMValueRef value) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(value);
    uint32_t *words = NULL;
    arrput(words, pointer_id(w, LLVMGetOperand(value, 0), type));
    for (int i = 1; i < LLVMGetNumOperands(value); i++) {
        LLVMValueRef index = LLVMGetOperand(value, i);
        arrput(words, value_id(w, index));
        if (i > 1)
            type =
                member_type(type, LLVMIsAConstantInt(index) ? LLVMConstIntGetZExtValue(index) : 0);
    }
    SpvOp op = LLVMIsInBounds(value) ? SpvOpInBoundsPtrAccessChain : SpvOpPtrAccessChain;
    spirv_id id = operation(w, op, pointer_to(w, type, space_of(value)), words, arrlenu(words));
    arrfree(words);
    return without_pointee(w, id, type, space_of(value));
}

static spirv_id write_select(writer *w, LLVMValueRef value) {
    if (!class_of(LLVMTypeOf(value))) return cannot_write(w, "a choice between aggregates");
    spirv_id condition = splat_id(w, LLVMGetOperand(value, 0), LLVMTypeOf(value));
    spirv_id a = operand_id(w, value, 1), b = operand_id(w, value, 2);
    return operation(w, SpvOpSelect, LLVMTypeOf(value), WORDS(condition, a, b));
}

static spirv_id write_lane_access(writer *w, LLVMValueRef value) {
    bool inserts = opcode_of(value) == LLVMInsertElement;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef index = LLVMGetOperand(value, inserts ? 2 : 1);
    spirv_id vector = operand_id(w, value, 0), lane = inserts ? operand_id(w, value, 1) : 0;
    uint64_t at = LLVMIsAConstantInt(index) ? LLVMConstIntGetZExtValue(index) : UINT64_MAX;
    if (at < lanes_of(operand_type(value, 0)))
        return inserts ? operation(w, SpvOpCompositeInsert, type, WORDS(lane, vector, (uint32_t)at))
                       : operation(w, SpvOpCompositeExtract, type, WORDS(vector, (uint32_t)at));
    return inserts
               ? operation(w, SpvOpVectorInsertDynamic, type,
                           WORDS(vector, lane, value_id(w, index)))
               : operation(w, SpvOpVectorExtractDynamic, type, WORDS(vector, value_id(w, index)));
}

static spirv_id write_shuffle(writer *w, LLVMValueRef value) {
    uint32_t words[2 + MAX_COMPONENTS];
    unsigned count = MIN(lanes_of(LLVMTypeOf(value)), MAX_COMPONENTS);
    for (unsigned i = 0; i < 2; i++) words[i] = operand_id(w, value, i);
    for (unsigned i = 0; i < count; i++) words[2 + i] = (uint32_t)LLVMGetMaskValue(value, i);
    return operation(w, SpvOpVectorShuffle, LLVMTypeOf(value), words, 2 + count);
}

static spirv_id write_member_access(writer *w, LLVMValueRef value) {
    LLVMValueRef whole = LLVMGetOperand(value, 0);
    const unsigned *indices = LLVMGetIndices(value);
    /* SPIR-V's instruction gives only the old value, which tells whether it was replaced. */
    if (LLVMIsAAtomicCmpXchgInst(whole))
        return indices[0] ? operation(w, SpvOpIEqual, w->i1,
                                      WORDS(value_id(w, whole), operand_id(w, whole, 1)))
                          : value_id(w, whole);
    bool inserts = opcode_of(value) == LLVMInsertValue;
    uint32_t *words = NULL;
    if (inserts) arrput(words, operand_id(w, value, 1));
    arrput(words, value_id(w, whole));
    for (unsigned i = 0; i < LLVMGetNumIndices(value); i++) arrput(words, indices[i]);
    spirv_id id = operation(w, inserts ? SpvOpCompositeInsert : SpvOpCompositeExtract,
                            LLVMTypeOf(value), words, arrlenu(words));
    arrfree(words);
    return id;
}

static spirv_id write_bitcast(writer *w, LLVMValueRef value) {
    if ((class_of(operand_type(value, 0)) | class_of(LLVMTypeOf(value))) & CLASS_BOOL)
        return cannot_write(w, "a vector of bits");
    return write_unary(w, SpvOpBitcast, value);
}

spirv_id write_operation(writer *w, LLVMValueRef value) {
    switch (opcode_of(value)) {
    case LLVMAlloca:
    case LLVMLoad:
    case LLVMStore:
    case LLVMFence:
    case LLVMAtomicCmpXchg:
    case LLVMAtomicRMW: return write_memory_access(w, value);
    case LLVMCall: return write_call(w, value);
    case LLVMTrunc:
    case LLVMZExt:
    case LLVMSExt:
    case LLVMFPToUI:
    case LLVMFPToSI:
    case LLVMUIToFP:
    case LLVMSIToFP:
    case LLVMFPTrunc:
    case LLVMFPExt: return write_conversion(w, value);
    case LLVMFNeg: return write_unary(w, SpvOpFNegate, value);
    case LLVMPtrToAddr:
    case LLVMPtrToInt: return write_unary(w, SpvOpConvertPtrToU, value);
    case LLVMIntToPtr: return write_unary(w, SpvOpConvertUToPtr, value);
    case LLVMBitCast: return write_bitcast(w, value);
    case LLVMAddrSpaceCast: return write_space_cast(w, value);
    case LLVMGetElementPtr: return write_address(w, value);
    case LLVMSelect: return write_select(w, value);
    case LLVMExtractElement:
    case LLVMInsertElement: return write_lane_access(w, value);
    case LLVMShuffleVector: return write_shuffle(w, value);
    case LLVMExtractValue:
    case LLVMInsertValue: return write_member_access(w, value);
    case LLVMFreeze: return operand_id(w, value, 0);
    default: return write_operator(w, value);
    }
}
