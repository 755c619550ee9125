/* Makes every floating-point choice that the source left to the compiler, and then removes the
 * licence to make more, so that vectorising, specialising and fusing cannot change a result. */
#include "compiler/build.h"
#include "compiler/inspect.h"

static LLVMValueRef build_fma(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                              LLVMValueRef c, bool has_fma) {
    if (!has_fma) return LLVMBuildFAdd(builder, LLVMBuildFMul(builder, a, b, ""), c, "");
    LLVMTypeRef type = LLVMTypeOf(a);
    return build_intrinsic(builder, "llvm.fma", &type, 1, (LLVMValueRef[]){a, b, c}, 3);
}

static bool may_contract(LLVMValueRef value, LLVMOpcode opcode) {
    return LLVMGetInstructionOpcode(value) == opcode &&
           (LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract);
}

/* What replaces the instruction if it is a multiply-add that the source left open, or null. */
static LLVMValueRef contract(LLVMBuilderRef builder, LLVMValueRef instruction, bool has_fma) {
    LLVMValueRef callee = called_function(instruction);
    if (callee && starts_with(value_name(callee), "llvm.fmuladd."))
        return build_fma(builder, LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1),
                         LLVMGetOperand(instruction, 2), has_fma);

    bool subtracts = may_contract(instruction, LLVMFSub);
    if (!has_fma || !(subtracts || may_contract(instruction, LLVMFAdd))) return NULL;
    for (unsigned side = 0; side < 2; side++) {
        LLVMValueRef multiply = LLVMGetOperand(instruction, side);
        if (!may_contract(multiply, LLVMFMul) || LLVMGetNextUse(LLVMGetFirstUse(multiply)))
            continue;
        LLVMValueRef factor = LLVMGetOperand(multiply, 0);
        LLVMValueRef addend = LLVMGetOperand(instruction, 1 - side);
        if (subtracts && side == 0) addend = LLVMBuildFNeg(builder, addend, "");
        if (subtracts && side == 1) factor = LLVMBuildFNeg(builder, factor, "");
        return build_fma(builder, factor, LLVMGetOperand(multiply, 1), addend, true);
    }
    return NULL;
}

/* Whether neighbouring items are likely to agree on the value. */
static bool seems_uniform(LLVMValueRef value, int *budget) {
    if (!LLVMIsAInstruction(value)) return true;
    const char *primitive = primitive_name(called_function(value));
    if (--*budget < 0 || LLVMIsAPHINode(value) || LLVMIsAAllocaInst(value) ||
        (primitive && (strstr(primitive, "al_id_x") || starts_with(primitive, "sub_group_lane"))))
        return false;
    for (unsigned i = 0; i < operand_count(value); i++)
        if (!seems_uniform(LLVMGetOperand(value, i), budget)) return false;
    return true;
}

/* If the source allows it, a CPU divides once for many items, and each then multiplies. */
static LLVMValueRef use_reciprocal(LLVMBuilderRef builder, LLVMValueRef instruction) {
    enum { MAX_SEARCHED = 24 };
    if (LLVMGetInstructionOpcode(instruction) != LLVMFDiv ||
        lanes_of(LLVMTypeOf(instruction)) > 1 ||
        !(LLVMGetFastMathFlags(instruction) & LLVMFastMathAllowReciprocal))
        return NULL;
    LLVMValueRef dividend = LLVMGetOperand(instruction, 0),
                 divisor = LLVMGetOperand(instruction, 1);
    if (!seems_uniform(divisor, &(int){MAX_SEARCHED}) ||
        seems_uniform(dividend, &(int){MAX_SEARCHED}))
        return NULL;
    LLVMValueRef inverse =
        LLVMBuildFDiv(builder, LLVMConstReal(LLVMTypeOf(divisor), 1), divisor, "");
    return LLVMBuildFMul(builder, dividend, inverse, "");
}

/* The same operation with no flags, which LLVM's C API can add but not remove. */
static LLVMValueRef build_plain(LLVMBuilderRef builder, LLVMValueRef instruction) {
    LLVMValueRef *operands = NULL;
    arrput(operands, LLVMGetOperand(instruction, 0));
    for (int i = 1; i < LLVMGetNumOperands(instruction); i++)
        arrput(operands, LLVMGetOperand(instruction, i));
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef plain = NULL;
    switch (opcode) {
    case LLVMFNeg: plain = LLVMBuildFNeg(builder, operands[0], ""); break;
    case LLVMFPExt:
    case LLVMFPTrunc: plain = LLVMBuildCast(builder, opcode, operands[0], type, ""); break;
    case LLVMFCmp:
        plain =
            LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(instruction), operands[0], operands[1], "");
        break;
    case LLVMSelect:
        plain = LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
        break;
    case LLVMCall:
        plain = LLVMBuildCall2(builder, LLVMGetCalledFunctionType(instruction),
                               LLVMGetCalledValue(instruction), operands,
                               LLVMGetNumArgOperands(instruction), "");
        LLVMSetInstructionCallConv(plain, LLVMGetInstructionCallConv(instruction));
        break;
    case LLVMPHI:
        plain = LLVMBuildPhi(builder, type, "");
        for (unsigned i = 0; i < LLVMCountIncoming(instruction); i++)
            LLVMAddIncoming(plain, &operands[i],
                            (LLVMBasicBlockRef[]){LLVMGetIncomingBlock(instruction, i)}, 1);
        break;
    default: plain = LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    }
    arrfree(operands);
    return plain;
}

static LLVMValueRef strip_flags(LLVMBuilderRef builder, LLVMValueRef instruction) {
    return LLVMCanValueUseFastMathFlags(instruction) && LLVMGetFastMathFlags(instruction)
               ? build_plain(builder, instruction)
               : NULL;
}

static void replace(LLVMValueRef instruction, LLVMValueRef replacement) {
    if (!replacement) return;
    LLVMReplaceAllUsesWith(instruction, replacement);
    LLVMInstructionEraseFromParent(instruction);
}

void settle_floating_point(LLVMValueRef kernel, target goal) {
    bool has_fma = goal.kind != TARGET_CPU || goal.level >= CPU_AVX2;
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(kernel));
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        LLVMPositionBuilderBefore(builder, instruction);
        replace(instruction, contract(builder, instruction, has_fma));
    }
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        LLVMPositionBuilderBefore(builder, instruction);
        LLVMValueRef loose = goal.kind == TARGET_PTX ? ptx_approximate(builder, instruction)
                                                     : use_reciprocal(builder, instruction);
        replace(instruction, loose ? loose : strip_flags(builder, instruction));
    }
    LLVMDisposeBuilder(builder);
}
