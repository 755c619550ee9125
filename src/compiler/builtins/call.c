#include "compiler/builtins/call.h"

LLVMTypeRef with_lanes(LLVMTypeRef scalar, unsigned lanes) {
    return lanes > 1 ? LLVMVectorType(scalar, lanes) : scalar;
}

bool is_integer(LLVMTypeRef type) {
    return LLVMGetTypeKind(scalar_of(type)) == LLVMIntegerTypeKind;
}

bool is_pointer(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMPointerTypeKind; }

LLVMTypeRef element_type(const call *c, element kind) {
    switch (kind) {
    case ELEMENT_VOID: return LLVMVoidTypeInContext(c->context);
    case ELEMENT_BOOL: return LLVMInt1TypeInContext(c->context);
    case ELEMENT_HALF: return LLVMHalfTypeInContext(c->context);
    case ELEMENT_FLOAT: return LLVMFloatTypeInContext(c->context);
    case ELEMENT_DOUBLE: return LLVMDoubleTypeInContext(c->context);
    case ELEMENT_NAMED: return LLVMInt32TypeInContext(c->context);
    default: return LLVMIntTypeInContext(c->context, element_bits(kind));
    }
}

LLVMValueRef int32(const call *c, uint32_t value) {
    return LLVMConstInt(LLVMInt32TypeInContext(c->context), value, false);
}

LLVMValueRef int64(const call *c, uint64_t value) {
    return LLVMConstInt(LLVMInt64TypeInContext(c->context), value, false);
}

LLVMValueRef get_lane(call *c, LLVMValueRef value, unsigned lane) {
    if (lanes_of(LLVMTypeOf(value)) == 1) return value;
    return LLVMBuildExtractElement(c->builder, value, int32(c, lane), "");
}

LLVMValueRef join_lanes(call *c, const LLVMValueRef *values, unsigned lanes) {
    if (lanes == 1) return values[0];
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(values[0]), lanes));
    for (unsigned i = 0; i < lanes; i++)
        vector = LLVMBuildInsertElement(c->builder, vector, values[i], int32(c, i), "");
    return vector;
}

LLVMValueRef build_bits(call *c, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeRef bits = with_lanes(LLVMIntTypeInContext(c->context, bits_of(type)), lanes_of(type));
    return LLVMBuildBitCast(c->builder, value, bits, "");
}

LLVMValueRef build_generic(call *c, LLVMValueRef pointer) {
    LLVMTypeRef generic = LLVMPointerTypeInContext(c->context, SPACE_GENERIC);
    return LLVMBuildPointerCast(c->builder, pointer, generic, "");
}

LLVMValueRef build_temporary(call *c, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(c->instruction));
    position_at_start(c->builder, function);
    LLVMValueRef room = LLVMBuildAlloca(c->builder, type, "");
    LLVMPositionBuilderBefore(c->builder, c->instruction);
    return room;
}

LLVMValueRef build_call(call *c, LLVMValueRef function, LLVMValueRef *arguments, unsigned count) {
    if (!function || LLVMCountParams(function) != count) return NULL;
    for (unsigned i = 0; i < count; i++)
        if (!arguments[i] || LLVMTypeOf(arguments[i]) != LLVMTypeOf(LLVMGetParam(function, i)))
            return NULL;
    LLVMValueRef result = LLVMBuildCall2(c->builder, LLVMGlobalGetValueType(function), function,
                                         arguments, count, "");
    LLVMSetInstructionCallConv(result, LLVMGetFunctionCallConv(function));
    return result;
}
