/* The primitives of a source, and what has effects there. */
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
    [PRIMITIVE_X86] = "x86_",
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
