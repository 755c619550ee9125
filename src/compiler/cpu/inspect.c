/* Questions about the values of a source. */
#include <stdio.h>

#include "compiler/cpu/source.h"

static const char *const primitive_names[PRIMITIVE_COUNT] = {
    [PRIMITIVE_GLOBAL_ID] = "global_id_",
    [PRIMITIVE_LOCAL_ID] = "local_id_",
    [PRIMITIVE_GROUP_ID] = "group_id_",
    [PRIMITIVE_GLOBAL_SIZE] = "global_size_",
    [PRIMITIVE_LOCAL_SIZE] = "local_size_",
    [PRIMITIVE_GROUP_COUNT] = "group_count_",
    [PRIMITIVE_GLOBAL_OFFSET] = "global_offset_",
    [PRIMITIVE_DIMENSIONS] = "dimensions",
    [PRIMITIVE_PRINT_BUFFER] = "print_buffer",
    [PRIMITIVE_IS_LOCAL] = "is_local",
    [PRIMITIVE_IS_PRIVATE] = "is_private",
    [PRIMITIVE_BARRIER] = "barrier",
    [PRIMITIVE_SLEEF] = "sleef_",
    [PRIMITIVE_SUB_GROUP_WIDTH] = "sub_group_width",
    [PRIMITIVE_SUB_GROUP_ID] = "sub_group_id",
    [PRIMITIVE_SUB_GROUP_LANE] = "sub_group_lane",
    [PRIMITIVE_SUB_GROUP_BARRIER] = "sub_group_barrier",
    [PRIMITIVE_SHUFFLE] = "shuffle",
    [PRIMITIVE_BALLOT] = "ballot",
    [PRIMITIVE_LOCAL_BASE] = "cpu.local",
    [PRIMITIVE_PRIVATE_BASE] = "cpu.private",
    [PRIMITIVE_LANE] = "cpu.lane",
    [PRIMITIVE_LANES] = "cpu.width",
};

primitive primitive_of(LLVMValueRef value) {
    const char *name = primitive_name(called_function(value));
    for (primitive_kind kind = PRIMITIVE_GLOBAL_ID; name && kind < PRIMITIVE_COUNT; kind++) {
        size_t length = strlen(primitive_names[kind]);
        if (strncmp(name, primitive_names[kind], length) != 0) continue;
        unsigned axis = kind <= PRIMITIVE_GLOBAL_OFFSET ? (unsigned)(name[length] - 'x') : 0;
        if (axis < 3) return (primitive){kind, axis};
    }
    return (primitive){PRIMITIVE_NONE, 0};
}

LLVMValueRef primitive_call(LLVMBuilderRef builder, primitive_kind kind, LLVMTypeRef type) {
    char name[64];
    snprintf(name, sizeof name, PRIMITIVE_PREFIX "%s", primitive_names[kind]);
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)));
    LLVMTypeRef signature = LLVMFunctionType(type, NULL, 0, false);
    return LLVMBuildCall2(builder, signature, function_declare(module, name, signature), NULL, 0,
                          "");
}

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

/* Intrinsics are pure unless they take a pointer or give nothing. */
static bool call_has_effects(LLVMValueRef call) {
    primitive_kind kind = primitive_of(call).kind;
    if (kind) return kind == PRIMITIVE_BARRIER || kind == PRIMITIVE_SUB_GROUP_BARRIER;
    for (unsigned i = 0; i < operand_count(call); i++)
        if (has_pointer_type(LLVMGetOperand(call, i))) return true;
    return LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMVoidTypeKind;
}

bool writes_memory(LLVMValueRef instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMLoad: return !is_plain_access(instruction);
    case LLVMStore:
    case LLVMFence:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg: return true;
    case LLVMCall: return call_has_effects(instruction);
    default: return false;
    }
}

bool touches_memory(LLVMValueRef instruction) {
    return LLVMIsALoadInst(instruction) || writes_memory(instruction);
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

int64_t index_scale(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned operand, int64_t *offset) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(gep);
    for (unsigned i = 2; i <= operand; i++) {
        if (LLVMGetTypeKind(type) != LLVMStructTypeKind) {
            type = LLVMGetElementType(type);
            continue;
        }
        unsigned field = (unsigned)LLVMConstIntGetZExtValue(LLVMGetOperand(gep, i));
        if (i == operand) {
            *offset += (int64_t)LLVMOffsetOfElement(layout, type, field);
            return 0;
        }
        type = LLVMStructGetTypeAtIndex(type, field);
    }
    return (int64_t)LLVMABISizeOfType(layout, type);
}

LLVMValueRef pointer_root(LLVMTargetDataRef layout, LLVMValueRef pointer, int64_t *offset) {
    for (; LLVMIsAGetElementPtrInst(pointer); pointer = LLVMGetOperand(pointer, 0)) {
        int64_t fields = 0;
        uint64_t steps = 0;
        for (unsigned i = 1; i < operand_count(pointer); i++) {
            int64_t index = 0;
            if (!integer_constant(LLVMGetOperand(pointer, i), &index)) return pointer;
            steps += (uint64_t)index * (uint64_t)index_scale(layout, pointer, i, &fields);
        }
        *offset = (int64_t)((uint64_t)*offset + steps + (uint64_t)fields);
    }
    return pointer;
}
