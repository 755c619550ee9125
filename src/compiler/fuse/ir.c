/* Pieces of IR that members, stages and passes have in common. */
#include "compiler/fuse/fuse.h"

#define TEAM_BARRIER PRIMITIVE_PREFIX "team_barrier"

LLVMTypeRef pointer_type(const fuser *f, address_space space) {
    return LLVMPointerTypeInContext(f->context, space);
}

LLVMValueRef pointer_moved(const fuser *f, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMIsNull(bytes) ? pointer
                             : LLVMBuildGEP2(f->builder, LLVMInt8TypeInContext(f->context), pointer,
                                             &bytes, 1, "");
}

LLVMValueRef multiply_add(const fuser *f, LLVMValueRef x, uint64_t factor, LLVMValueRef y) {
    LLVMValueRef scaled =
        LLVMBuildNSWMul(f->builder, x, LLVMConstInt(LLVMTypeOf(x), factor, false), "");
    return LLVMBuildNSWAdd(f->builder, scaled, y, "");
}

void limit_range(LLVMValueRef holder, LLVMAttributeIndex index, uint64_t first, uint64_t end) {
    LLVMAttributeRef range = LLVMCreateConstantRangeAttribute(
        LLVMGetValueContext(holder), LLVMGetEnumAttributeKindForName("range", strlen("range")), 64,
        &first, &end);
    if (LLVMIsAFunction(holder)) LLVMAddAttributeAtIndex(holder, index, range);
    else LLVMAddCallSiteAttribute(holder, index, range);
}

uint32_t function_length(LLVMValueRef function) {
    uint32_t length = 0;
    FOR_EACH_INSTRUCTION(instruction, function) length++;
    return length;
}

LLVMValueRef function_begin(const fuser *f, LLVMTypeRef *types) {
    LLVMValueRef function =
        LLVMAddFunction(f->module, "fused",
                        LLVMFunctionType(LLVMVoidTypeInContext(f->context), types,
                                         (unsigned)arrlenu(types), false));
    attribute_add(function, LLVMAttributeFunctionIndex, "convergent", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    LLVMPositionBuilderAtEnd(f->builder, LLVMAppendBasicBlockInContext(f->context, function, ""));
    return function;
}

LLVMValueRef body_declare(const fuser *f, LLVMTypeRef *slot_types) {
    LLVMTypeRef *types = NULL;
    for (unsigned id = 0; id < MEMBER_IDS; id++) arrput(types, LLVMInt64TypeInContext(f->context));
    arrput(types, LLVMInt32TypeInContext(f->context));
    arrput(types, pointer_type(f, SPACE_LOCAL));
    for (size_t i = 0; i < arrlenu(slot_types); i++) arrput(types, slot_types[i]);
    LLVMValueRef function = function_begin(f, types);
    arrfree(types);
    return function;
}

void mark_inline(LLVMValueRef function) {
    attribute_add(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    LLVMSetLinkage(function, LLVMInternalLinkage);
}

LLVMValueRef call_primitive(const fuser *f, const char *name, LLVMTypeRef result,
                            LLVMValueRef *args, unsigned count) {
    LLVMTypeRef types[] = {count ? LLVMTypeOf(args[0]) : NULL, count ? LLVMTypeOf(args[1]) : NULL};
    LLVMValueRef callee = LLVMGetNamedFunction(f->module, name);
    if (!callee) {
        callee = LLVMAddFunction(f->module, name, LLVMFunctionType(result, types, count, false));
        bool is_pure = LLVMGetTypeKind(result) != LLVMVoidTypeKind;
        attribute_add(callee, LLVMAttributeFunctionIndex, is_pure ? "memory" : "convergent", 0);
        attribute_add(callee, LLVMAttributeFunctionIndex, "nounwind", 0);
        attribute_add(callee, LLVMAttributeFunctionIndex, "willreturn", 0);
        LLVMSetFunctionCallConv(callee, LLVMSPIRFUNCCallConv);
    }
    LLVMValueRef call =
        LLVMBuildCall2(f->builder, LLVMGlobalGetValueType(callee), callee, args, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
    return call;
}

void call_effect(const fuser *f, const char *name) {
    call_primitive(f, name, LLVMVoidTypeInContext(f->context), NULL, 0);
}

LLVMValueRef team_barrier(const fuser *f, LLVMValueRef team, const uint32_t local_size[3]) {
    LLVMValueRef args[] = {team, LLVMConstInt(LLVMTypeOf(team), group_items(local_size), false)};
    return call_primitive(f, TEAM_BARRIER, LLVMVoidTypeInContext(f->context), args, 2);
}

bool is_team_barrier(LLVMValueRef instruction) {
    return strcmp(called_function(instruction) ? value_name(called_function(instruction)) : "",
                  TEAM_BARRIER) == 0;
}
