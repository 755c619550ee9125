/* Types, constants and program-scope variables. */
#include "compiler/spirv/write/writer.h"

#define POINTER_TYPE "falx.pointer"

/* A long list of members goes on in further instructions. */
static void emit_members(writer *w, SpvOp op, SpvOp continuation, const uint32_t *words) {
    enum { MOST = UINT16_MAX - 1 };
    for (size_t at = 0, count = arrlenu(words); at < count; at += MOST) {
        if (at) need(w, SpvCapabilityLongConstantCompositeINTEL);
        emit(w, SECTION_GLOBALS, at ? continuation : op, words + at, MIN(MOST, count - at));
    }
}

/* ---- Types ----------------------------------------------------------------------------------- */

LLVMTypeRef pointer_to(writer *w, LLVMTypeRef pointee, unsigned space) {
    return pointee == w->i8
               ? LLVMPointerTypeInContext(w->context, space)
               : LLVMTargetExtTypeInContext(w->context, POINTER_TYPE, &pointee, 1, &space, 1);
}

static void write_number_type(writer *w, spirv_id id, LLVMTypeRef type) {
    unsigned bits = bits_of(type);
    if (class_of(type) == CLASS_FLOAT) {
        if (bits != 32) need(w, bits == 16 ? SpvCapabilityFloat16Buffer : SpvCapabilityFloat64);
        emit(w, SECTION_GLOBALS, SpvOpTypeFloat, WORDS(id, bits));
        return;
    }
    if (bits == 8) need(w, SpvCapabilityInt8);
    else if (bits == 16) need(w, SpvCapabilityInt16);
    else if (bits == 64) need(w, SpvCapabilityInt64);
    else if (bits != 32) cannot_write(w, "an integer of an unusual width");
    emit(w, SECTION_GLOBALS, SpvOpTypeInt, WORDS(id, bits, 0));
}

static void write_pointer_type(writer *w, spirv_id id, LLVMTypeRef pointee, unsigned space) {
    if (space == SPACE_GENERIC) need(w, SpvCapabilityGenericPointer);
    if (space >= COUNT_OF(storage_classes)) cannot_write(w, "an unknown address space");
    else
        emit(w, SECTION_GLOBALS, SpvOpTypePointer,
             WORDS(id, storage_classes[space], type_id(w, pointee)));
}

static void write_struct_type(writer *w, spirv_id id, LLVMTypeRef type) {
    uint32_t *words = NULL;
    arrput(words, id);
    for (unsigned i = 0; i < member_count(type); i++) {
        LLVMTypeRef member = member_type(type, i);
        if (LLVMGetTypeKind(member) == LLVMArrayTypeKind && !member_count(member))
            cannot_write(w, "a member that is an empty array");
        arrput(words, type_id(w, member));
    }
    emit_members(w, SpvOpTypeStruct, SpvOpTypeStructContinuedINTEL, words);
    if (LLVMIsPackedStruct(type)) decorate(w, id, SpvDecorationCPacked);
    arrfree(words);
}

static void write_function_type(writer *w, spirv_id id, LLVMTypeRef type) {
    LLVMTypeRef *parameters = NULL;
    arrsetlen(parameters, LLVMCountParamTypes(type));
    LLVMGetParamTypes(type, parameters);
    uint32_t *words = NULL;
    arrput(words, id);
    arrput(words, type_id(w, LLVMGetReturnType(type)));
    for (ptrdiff_t i = 0; i < arrlen(parameters); i++) arrput(words, type_id(w, parameters[i]));
    emit(w, SECTION_GLOBALS, SpvOpTypeFunction, words, arrlenu(words));
    arrfree(parameters);
    arrfree(words);
}

static void write_type(writer *w, spirv_id id, LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind: emit(w, SECTION_GLOBALS, SpvOpTypeVoid, WORDS(id)); break;
    case LLVMIntegerTypeKind:
    case LLVMHalfTypeKind:
    case LLVMFloatTypeKind:
    case LLVMDoubleTypeKind:
        if (type == w->i1) emit(w, SECTION_GLOBALS, SpvOpTypeBool, WORDS(id));
        else write_number_type(w, id, type);
        break;
    case LLVMVectorTypeKind:
        if (!is_lane_count(lanes_of(type))) cannot_write(w, "a vector of an unusual length");
        if (lanes_of(type) > 4) need(w, SpvCapabilityVector16);
        emit(w, SECTION_GLOBALS, SpvOpTypeVector,
             WORDS(id, type_id(w, scalar_of(type)), lanes_of(type)));
        break;
    case LLVMArrayTypeKind:
        /* An imported array may have no length, but must have one here. */
        emit(w, SECTION_GLOBALS, SpvOpTypeArray,
             WORDS(id, type_id(w, member_type(type, 0)),
                   integer_id(w, w->i64, (int64_t)MAX(member_count(type), 1))));
        break;
    case LLVMStructTypeKind: write_struct_type(w, id, type); break;
    case LLVMFunctionTypeKind: write_function_type(w, id, type); break;
    case LLVMPointerTypeKind:
        write_pointer_type(w, id, w->i8, LLVMGetPointerAddressSpace(type));
        break;
    default:
        if (type == event_type(w->context)) emit(w, SECTION_GLOBALS, SpvOpTypeEvent, WORDS(id));
        else if (LLVMGetTypeKind(type) == LLVMTargetExtTypeKind &&
                 strcmp(LLVMGetTargetExtTypeName(type), POINTER_TYPE) == 0)
            write_pointer_type(w, id, LLVMGetTargetExtTypeTypeParam(type, 0),
                               LLVMGetTargetExtTypeIntParam(type, 0));
        else cannot_write(w, "a type that OpenCL C lacks");
    }
}

spirv_id type_id(writer *w, LLVMTypeRef type) {
    spirv_id id = hmget(w->globals, (void *)type);
    if (id) return id;
    id = new_id(w);
    hmput(w->globals, (void *)type, id);
    write_type(w, id, type);
    return id;
}

/* ---- Variables ------------------------------------------------------------------------------- */

enum { BEING_WRITTEN = -1 };

static spirv_id constant_id(writer *w, LLVMValueRef constant);

spirv_id variable_id(writer *w, LLVMValueRef variable) {
    spirv_id id = hmget(w->globals, (void *)variable);
    if (id == (spirv_id)BEING_WRITTEN)
        return cannot_write(w, "an initial value that leads back to its own variable");
    if (id) return id;
    hmput(w->globals, (void *)variable, (spirv_id)BEING_WRITTEN);

    unsigned space = space_of(variable);
    spirv_id type = type_id(w, pointer_to(w, LLVMGlobalGetValueType(variable), space));
    LLVMValueRef initial = space == SPACE_LOCAL ? NULL : LLVMGetInitializer(variable);
    uint32_t words[] = {type, 0, storage_classes[MIN(space, SPACE_GENERIC)],
                        initial ? constant_id(w, initial) : 0};
    words[1] = id = new_id(w);
    emit(w, SECTION_GLOBALS, SpvOpVariable, words, COUNT_OF(words) - !initial);
    hmput(w->globals, (void *)variable, id);

    write_symbol(w, id, variable);
    if (LLVMIsGlobalConstant(variable)) decorate(w, id, SpvDecorationConstant);
    if (LLVMGetAlignment(variable))
        decorate(w, id, SpvDecorationAlignment, LLVMGetAlignment(variable));
    return id;
}

/* ---- Constants ------------------------------------------------------------------------------- */

static bool is_address(LLVMValueRef constant) {
    return LLVMIsAConstantExpr(constant) || LLVMIsAGlobalValue(constant);
}

static spirv_id write_address(writer *w, LLVMValueRef constant) {
    if (LLVMIsAConstantExpr(constant)) return write_operation(w, constant);
    if (!LLVMIsAGlobalVariable(constant)) return cannot_write(w, "a function pointer");
    return without_pointee(w, variable_id(w, constant), LLVMGlobalGetValueType(constant),
                           space_of(constant));
}

static void write_number(writer *w, spirv_id id, LLVMValueRef constant) {
    LLVMTypeRef type = LLVMTypeOf(constant);
    spirv_id declared = type_id(w, type);
    if (w->error) return;
    uint64_t bits = LLVMConstIntGetZExtValue(
        LLVMConstBitCast(constant, LLVMIntTypeInContext(w->context, bits_of(type))));
    uint32_t words[] = {declared, id, (uint32_t)bits, (uint32_t)(bits >> 32)};
    if (type == w->i1)
        emit(w, SECTION_GLOBALS, bits ? SpvOpConstantTrue : SpvOpConstantFalse, words, 2);
    else emit(w, SECTION_GLOBALS, SpvOpConstant, words, bits_of(type) == 64 ? 4 : 3);
    if (LLVMGetTypeKind(type) == LLVMHalfTypeKind) need(w, SpvCapabilityFloat16);
}

static bool holds_address(LLVMValueRef constant) {
    if (is_address(constant)) return true;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (holds_address(LLVMGetOperand(constant, i))) return true;
    return false;
}

static void write_composite(writer *w, spirv_id id, LLVMValueRef constant) {
    uint32_t *words = NULL;
    arrput(words, type_id(w, LLVMTypeOf(constant)));
    arrput(words, id);
    for (unsigned i = 0; i < member_count(LLVMTypeOf(constant)); i++)
        arrput(words, constant_id(w, LLVMGetAggregateElement(constant, i)));
    if (holds_address(constant))
        emit_members(w, SpvOpSpecConstantComposite, SpvOpSpecConstantCompositeContinuedINTEL,
                     words);
    else emit_members(w, SpvOpConstantComposite, SpvOpConstantCompositeContinuedINTEL, words);
    arrfree(words);
}

/* An address within an initial value. */
static spirv_id write_constant_address(writer *w, LLVMValueRef constant) {
    section code = w->code;
    w->code = SECTION_GLOBALS;
    spirv_id id = write_address(w, constant);
    w->code = code;
    return id;
}

static spirv_id constant_id(writer *w, LLVMValueRef constant) {
    if (is_address(constant)) return write_constant_address(w, constant);
    spirv_id id = hmget(w->globals, (void *)constant);
    if (id) return id;
    id = new_id(w);
    hmput(w->globals, (void *)constant, id);
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (LLVMIsUndef(constant)) emit(w, SECTION_GLOBALS, SpvOpUndef, WORDS(type_id(w, type), id));
    else if (class_of(type) & ~CLASS_POINTER && !is_vector(type)) write_number(w, id, constant);
    else if (LLVMIsNull(constant))
        emit(w, SECTION_GLOBALS, SpvOpConstantNull, WORDS(type_id(w, type), id));
    else write_composite(w, id, constant);
    return id;
}

/* ---- Values ---------------------------------------------------------------------------------- */

spirv_id value_id(writer *w, LLVMValueRef value) {
    if (LLVMIsConstant(value) && (w->code == SECTION_GLOBALS || !is_address(value)))
        return constant_id(w, value);
    spirv_id id = hmget(w->locals, (void *)value);
    if (id || !LLVMIsConstant(value)) return id;
    /* Within a function an address is worked out by ordinary instructions, once. */
    section code = w->code;
    w->code = SECTION_PROLOGUE;
    id = write_address(w, value);
    w->code = code;
    hmput(w->locals, (void *)value, id);
    return id;
}

spirv_id operand_id(writer *w, LLVMValueRef user, unsigned index) {
    return value_id(w, LLVMGetOperand(user, index));
}

spirv_id uint_id(writer *w, uint32_t value) {
    return constant_id(w, LLVMConstInt(w->i32, value, false));
}

spirv_id integer_id(writer *w, LLVMTypeRef type, int64_t value) {
    LLVMValueRef lanes[MAX_COMPONENTS];
    for (unsigned i = 0; i < MAX_COMPONENTS; i++)
        lanes[i] = LLVMConstInt(scalar_of(type), (uint64_t)value, value < 0);
    return constant_id(w, is_vector(type)
                              ? LLVMConstVector(lanes, MIN(lanes_of(type), MAX_COMPONENTS))
                              : lanes[0]);
}

spirv_id splat_id(writer *w, LLVMValueRef value, LLVMTypeRef shape) {
    uint32_t lanes[MAX_COMPONENTS] = {value_id(w, value)};
    if (is_vector(LLVMTypeOf(value)) || !is_vector(shape)) return lanes[0];
    for (unsigned i = 1; i < MAX_COMPONENTS; i++) lanes[i] = lanes[0];
    return operation(w, SpvOpCompositeConstruct, shaped_like(shape, LLVMTypeOf(value)), lanes,
                     MIN(lanes_of(shape), MAX_COMPONENTS));
}

spirv_id pointer_id(writer *w, LLVMValueRef pointer, LLVMTypeRef pointee) {
    if (LLVMIsAGlobalVariable(pointer) && LLVMGlobalGetValueType(pointer) == pointee)
        return variable_id(w, pointer);
    spirv_id id = value_id(w, pointer);
    if (pointee == w->i8) return id;
    return operation(w, SpvOpBitcast, pointer_to(w, pointee, space_of(pointer)), WORDS(id));
}

spirv_id without_pointee(writer *w, spirv_id pointer, LLVMTypeRef pointee, unsigned space) {
    if (pointee == w->i8) return pointer;
    return operation(w, SpvOpBitcast, pointer_to(w, w->i8, space), WORDS(pointer));
}
