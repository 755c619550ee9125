/* Fusing and specialising give operations constant operands that they did not have. Where the
 * processor's answer is approximate, or is one of several that IEEE 754 allows, LLVM would fold it
 * to other bits. So such operands pass through a function that it cannot see into. */
#include "compiler/fuse/fuse.h"

#define SHIELD_PREFIX "falx.shield."

static bool is_shield(LLVMValueRef instruction) {
    LLVMValueRef callee = called_function(instruction);
    return callee && starts_with(value_name(callee), SHIELD_PREFIX);
}

static bool is_inexact(LLVMValueRef instruction) {
    LLVMValueRef callee = called_function(instruction);
    if (LLVMIsAFPToSIInst(instruction) || LLVMIsAFPToUIInst(instruction)) return true;
    if (callee)
        return !primitive_name(callee) && !calls_intrinsic(instruction, "llvm.fma") &&
               !calls_intrinsic(instruction, "llvm.fabs");
    unsigned accuracy = metadata_kind(LLVMGetValueContext(instruction), "fpmath");
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return opcode == LLVMFRem || (opcode == LLVMFDiv && (LLVMGetFastMathFlags(instruction) ||
                                                         LLVMGetMetadata(instruction, accuracy)));
}

static LLVMValueRef shield_for(LLVMModuleRef module, LLVMTypeRef type) {
    LLVMValueRef shield =
        function_declare(module, text_format(SHIELD_PREFIX "%ux%u", lanes_of(type), bits_of(type)),
                         LLVMFunctionType(type, &type, 1, false));
    mark_pure(shield);
    return shield;
}

void shields_raise(LLVMValueRef kernel, LLVMBuilderRef builder) {
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        if (!is_inexact(instruction)) continue;
        LLVMPositionBuilderBefore(builder, instruction);
        for (unsigned i = 0; i < operand_count(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, i);
            LLVMTypeRef type = LLVMTypeOf(operand);
            if (LLVMIsConstant(operand) || !bits_of(type) ||
                LLVMGetTypeKind(scalar_of(type)) == LLVMIntegerTypeKind)
                continue;
            LLVMValueRef shield = shield_for(LLVMGetGlobalParent(kernel), type);
            LLVMSetOperand(
                instruction, i,
                LLVMBuildCall2(builder, LLVMGlobalGetValueType(shield), shield, &operand, 1, ""));
        }
    }
}

static bool offers_constant(LLVMValueRef value) {
    bool chooses = LLVMIsASelectInst(value) || LLVMIsAPHINode(value);
    for (int i = 0; chooses && i < LLVMGetNumOperands(value); i++)
        if (LLVMIsConstant(LLVMGetOperand(value, i))) return true;
    return LLVMIsConstant(value);
}

void shields_lower(LLVMValueRef function, LLVMValueRef zero, LLVMBuilderRef builder) {
    FOR_EACH_INSTRUCTION(instruction, function) {
        if (!is_shield(instruction)) continue;
        LLVMValueRef value = LLVMGetOperand(instruction, 0);
        LLVMPositionBuilderBefore(builder, instruction);
        LLVMReplaceAllUsesWith(
            instruction, offers_constant(value) ? build_disguise(builder, value, zero) : value);
        LLVMInstructionEraseFromParent(instruction);
    }
}
