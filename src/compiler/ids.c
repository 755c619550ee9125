/* Code that came from CUDA spells the global id as group * size + local id. Spelled as a global id,
 * it may leave the kernel blind to its groups, and then a CPU can make them as it likes. */
#include "compiler/ids.h"

#include "compiler/inspect.h"

/* The axis, as a letter, of the query that the value is the low bits of; or zero. Numbers within a
 * group are so small that they survive any cast. */
static char axis_of(LLVMValueRef value, const char *query, bool is_small) {
    for (int64_t mask = 0;; value = LLVMGetOperand(value, 0)) {
        bool extends = LLVMIsAZExtInst(value) || LLVMIsASExtInst(value) ||
                       (LLVMGetInstructionOpcode(value) == LLVMAnd &&
                        integer_constant(LLVMGetOperand(value, 1), &mask) && mask == UINT32_MAX);
        if (integer_bits(value) < 32) return 0;
        if (!LLVMIsATruncInst(value) && !(is_small && extends)) break;
    }
    const char *name = primitive_name(called_function(value));
    return name && starts_with(name, query) ? name[strlen(query)] : 0;
}

/* Likewise, of a query times the size of the groups. */
static char axis_of_product(LLVMValueRef value, const char *query) {
    while (LLVMIsATruncInst(value)) value = LLVMGetOperand(value, 0);
    for (unsigned side = 0; LLVMGetInstructionOpcode(value) == LLVMMul && side < 2; side++) {
        char axis = axis_of(LLVMGetOperand(value, side), query, false);
        if (axis && axis == axis_of(LLVMGetOperand(value, !side), "local_size_", true)) return axis;
    }
    return 0;
}

static char axis_of_sum(LLVMValueRef value) {
    for (unsigned side = 0; LLVMGetInstructionOpcode(value) == LLVMAdd && side < 2; side++) {
        char axis = axis_of(LLVMGetOperand(value, side), "local_id_", true);
        if (axis && axis == axis_of_product(LLVMGetOperand(value, !side), "group_id_")) return axis;
    }
    return 0;
}

static LLVMValueRef call_query(LLVMBuilderRef builder, LLVMValueRef kernel, const char *query,
                               char axis) {
    LLVMTypeRef type =
        LLVMFunctionType(LLVMInt64TypeInContext(LLVMGetValueContext(kernel)), NULL, 0, false);
    LLVMValueRef function = function_declare(
        LLVMGetGlobalParent(kernel), text_format(PRIMITIVE_PREFIX "%s%c", query, axis), type);
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    attribute_add(function, LLVMAttributeFunctionIndex, "memory", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "willreturn", 0);
    LLVMValueRef call = LLVMBuildCall2(builder, type, function, NULL, 0, "");
    LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    return call;
}

void use_global_ids(LLVMValueRef kernel) {
    /* Its groups stay, and then it is local ids that are known not to wrap. */
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        const char *name = primitive_name(called_function(instruction));
        if (name && strcmp(name, "barrier") == 0) return;
    }
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(kernel));
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        char id = axis_of_sum(instruction), range = axis_of_product(instruction, "group_count_");
        if (!id && !range) continue;
        LLVMPositionBuilderBefore(builder, instruction);
        LLVMValueRef value = id ? call_query(builder, kernel, "global_id_", id)
                                : call_query(builder, kernel, "global_size_", range);
        if (id)
            value =
                LLVMBuildSub(builder, value, call_query(builder, kernel, "global_offset_", id), "");
        LLVMReplaceAllUsesWith(instruction,
                               LLVMBuildTrunc(builder, value, LLVMTypeOf(instruction), ""));
    }
    LLVMDisposeBuilder(builder);
}
