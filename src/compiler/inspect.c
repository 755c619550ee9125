#include "compiler/inspect.h"

#include <stdlib.h>

bool calls_intrinsic(LLVMValueRef value, const char *name) {
    LLVMValueRef callee = called_function(value);
    unsigned id = callee ? LLVMGetIntrinsicID(callee) : 0;
    return id && strncmp(value_name(callee), name, strlen(name)) == 0 &&
           id == LLVMLookupIntrinsicID(name, strlen(name));
}

LLVMValueRef first_after_phis(LLVMBasicBlockRef block) {
    LLVMValueRef first = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(first)) first = LLVMGetNextInstruction(first);
    return first;
}

unsigned incoming_index(LLVMValueRef phi, LLVMBasicBlockRef from) {
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        if (LLVMGetIncomingBlock(phi, i) == from) return i;
    abort();
}

LLVMValueRef incoming_value(LLVMValueRef phi, LLVMBasicBlockRef from) {
    return LLVMGetIncomingValue(phi, incoming_index(phi, from));
}

unsigned operand_count(LLVMValueRef instruction) {
    return LLVMIsACallInst(instruction) ? LLVMGetNumArgOperands(instruction)
                                        : (unsigned)LLVMGetNumOperands(instruction);
}

unsigned integer_bits(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 0;
}

bool integer_constant(LLVMValueRef value, int64_t *result) {
    if (!LLVMIsAConstantInt(value) || !integer_bits(value) || integer_bits(value) > 64)
        return false;
    *result = LLVMConstIntGetSExtValue(value);
    return true;
}

bool has_pointer_type(LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind;
}

bool is_scalar_type(LLVMTypeRef type) {
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return kind != LLVMVoidTypeKind && kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind &&
           kind != LLVMVectorTypeKind;
}

bool is_plain_access(LLVMValueRef instruction) {
    return (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) &&
           !LLVMGetVolatile(instruction) &&
           LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
}

LLVMValueRef access_pointer(LLVMValueRef access) {
    return LLVMGetOperand(access, LLVMIsAStoreInst(access) ? 1 : 0);
}

LLVMTypeRef access_type(LLVMValueRef access) {
    if (LLVMIsALoadInst(access)) return LLVMTypeOf(access);
    return LLVMTypeOf(LLVMGetOperand(access, LLVMIsAStoreInst(access) ? 0 : 1));
}

bool reads_signed(LLVMValueRef instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMSExt:
    case LLVMAShr:
    case LLVMSDiv:
    case LLVMSRem: return true;
    case LLVMZExt: return LLVMGetNNeg(instruction);
    default:
        return calls_intrinsic(instruction, "llvm.smin") ||
               calls_intrinsic(instruction, "llvm.smax");
    }
}

bool is_division(LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem;
}

bool is_only_read(LLVMValueRef pointer) {
    FOR_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        bool copied = calls_intrinsic(user, "llvm.memcpy") && LLVMGetOperand(user, 0) != pointer;
        if (!copied && !LLVMIsALoadInst(user) &&
            !(LLVMIsAGetElementPtrInst(user) && is_only_read(user)))
            return false;
    }
    return true;
}
