/* The instructions for calls to built-ins. lookup.c chooses among these. */
#include "compiler/spirv/write/calls.h"

static LLVMValueRef argument(LLVMValueRef call, unsigned index) {
    return LLVMGetOperand(call, index);
}

static LLVMTypeRef argument_type(LLVMValueRef call, unsigned index) {
    return LLVMTypeOf(argument(call, index));
}

/* OpenCL C's true is 1 for a scalar, and -1 in a vector. */
static spirv_id truth_as_number(writer *w, spirv_id truth, LLVMTypeRef type) {
    spirv_id yes = integer_id(w, type, is_vector(type) ? -1 : 1);
    return operation(w, SpvOpSelect, type, WORDS(truth, yes, integer_id(w, type, 0)));
}

spirv_id write_nothing(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    return LLVMGetFirstUse(call) ? operand_id(w, call, 0) : 0;
}

/* ---- Work-items ------------------------------------------------------------------------------ */

static spirv_id load_builtin_variable(writer *w, const variable_row *row, LLVMTypeRef type) {
    spirv_id variable = hmget(w->builtin_variables, (void *)row);
    if (!variable) {
        spirv_id pointee = type_id(w, type), pointer = new_id(w);
        variable = new_id(w);
        emit(w, SECTION_GLOBALS, SpvOpTypePointer, WORDS(pointer, SpvStorageClassInput, pointee));
        emit(w, SECTION_GLOBALS, SpvOpVariable, WORDS(pointer, variable, SpvStorageClassInput));
        decorate(w, variable, SpvDecorationBuiltIn, row->op);
        decorate(w, variable, SpvDecorationConstant);
        hmput(w->builtin_variables, (void *)row, variable);
    }
    return operation(w, SpvOpLoad, type, WORDS(variable));
}

spirv_id write_work_item(writer *w, LLVMValueRef call, const builtin *called) {
    const variable_row *row = called->row;
    if (row->gives == GIVES_MASK) need(w, SpvCapabilityGroupNonUniformBallot);
    if (row->gives != GIVES_SIZE_BY_DIMENSION)
        return load_builtin_variable(w, row, LLVMTypeOf(call));

    spirv_id all = load_builtin_variable(w, row, LLVMVectorType(w->i64, 3));
    LLVMValueRef dimension = argument(call, 0);
    if (LLVMIsAConstantInt(dimension) && LLVMConstIntGetZExtValue(dimension) < 3)
        return operation(w, SpvOpCompositeExtract, w->i64,
                         WORDS(all, (uint32_t)LLVMConstIntGetZExtValue(dimension)));
    /* Beyond the third dimension, sizes are 1 and the rest are 0. */
    bool is_size = strstr(row->name, "size") || strstr(row->name, "num");
    spirv_id index = value_id(w, dimension);
    spirv_id within = operation(w, SpvOpULessThan, w->i1, WORDS(index, uint_id(w, 3)));
    index = operation(w, SpvOpSelect, w->i32, WORDS(within, index, uint_id(w, 0)));
    spirv_id value = operation(w, SpvOpVectorExtractDynamic, w->i64, WORDS(all, index));
    return operation(w, SpvOpSelect, w->i64, WORDS(within, value, integer_id(w, w->i64, is_size)));
}

/* ---- Numbers --------------------------------------------------------------------------------- */

static spirv_id extended_operand(writer *w, LLVMValueRef call, unsigned index, char letter,
                                 const builtin *called) {
    LLVMTypeRef type = LLVMTypeOf(call);
    switch (letter) {
    case 'r':
    case 'i': return splat_id(w, argument(call, index), type);
    case 'p':
    case 'q':
    case 's': return pointer_id(w, argument(call, index), called->pointee);
    case 'n': return lanes_of(type);
    case 'm': return (uint32_t)called->rounding;
    default: return operand_id(w, call, index);
    }
}

spirv_id write_extended(writer *w, LLVMValueRef call, const builtin *called) {
    uint32_t words[6] = {w->opencl_set, called->number};
    const char *letters = extended_describe(called->number).operands;
    unsigned count = 0;
    for (; letters[count]; count++)
        words[2 + count] = extended_operand(w, call, count, letters[count], called);
    return with_decorations(w, operation(w, SpvOpExtInst, LLVMTypeOf(call), words, 2 + count),
                            call);
}

spirv_id write_printf(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    uint32_t *words = NULL;
    arrput(words, w->opencl_set);
    arrput(words, OpenCLstd_Printf);
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        arrput(words, operand_id(w, call, i));
    spirv_id id = operation(w, SpvOpExtInst, w->i32, words, arrlenu(words));
    arrfree(words);
    return id;
}

/* An instruction that takes the call's arguments as they are. */
static spirv_id write_plain(writer *w, SpvOp op, LLVMTypeRef type, LLVMValueRef call) {
    uint32_t words[MAX_PARAMETERS];
    unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned i = 0; i < count; i++) words[i] = operand_id(w, call, i);
    return operation(w, op, type, words, count);
}

spirv_id write_dot(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    return write_plain(w, is_vector(argument_type(call, 0)) ? SpvOpDot : SpvOpFMul,
                       LLVMTypeOf(call), call);
}

spirv_id write_bit_reverse(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    need(w, SpvCapabilityBitInstructions);
    return write_plain(w, SpvOpBitReverse, LLVMTypeOf(call), call);
}

spirv_id write_relation(writer *w, LLVMValueRef call, const builtin *called) {
    const relation_row *row = called->row;
    LLVMTypeRef type = LLVMTypeOf(call);
    return truth_as_number(w, write_plain(w, row->op, shaped_like(type, w->i1), call), type);
}

spirv_id write_convert(writer *w, LLVMValueRef call, const builtin *called) {
    const conversion_row *row = called->row;
    if (row->widen && LLVMTypeOf(call) == argument_type(call, 0)) return operand_id(w, call, 0);
    spirv_id id = write_plain(w, row->op, LLVMTypeOf(call), call);
    if (called->saturates && row->widen) decorate(w, id, SpvDecorationSaturatedConversion);
    if (called->rounding >= 0 && (row->from == FLOATING || row->to == FLOATING))
        decorate(w, id, SpvDecorationFPRoundingMode, (uint32_t)called->rounding);
    return id;
}

/* ---- Pointers -------------------------------------------------------------------------------- */

spirv_id write_checked_cast(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    return operation(w, SpvOpGenericCastToPtrExplicit, LLVMTypeOf(call),
                     WORDS(operand_id(w, call, 0), storage_classes[space_of(call)]));
}

spirv_id write_get_fence(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    spirv_id semantics = write_plain(w, SpvOpGenericPtrMemSemantics, w->i32, call);
    return operation(w, SpvOpShiftRightLogical, w->i32, WORDS(semantics, uint_id(w, FENCE_SHIFT)));
}

/* ---- Groups ---------------------------------------------------------------------------------- */

spirv_id write_barrier(writer *w, LLVMValueRef call, const builtin *called) {
    uint32_t flags = LOCAL_AND_GLOBAL_FENCE;
    if (LLVMGetNumArgOperands(call) && LLVMIsAConstantInt(argument(call, 0)))
        flags &= LLVMConstIntGetZExtValue(argument(call, 0));
    spirv_id scope = uint_id(w, called->scope);
    uint32_t semantics = SpvMemorySemanticsSequentiallyConsistentMask | flags << FENCE_SHIFT;
    emit(w, SECTION_BODY, SpvOpControlBarrier, WORDS(scope, scope, uint_id(w, semantics)));
    return 0;
}

/* The arguments from `first` on, as one scalar or vector. */
static spirv_id item_id(writer *w, LLVMValueRef call, unsigned first) {
    uint32_t parts[MAX_PARAMETERS] = {0};
    unsigned count = LLVMGetNumArgOperands(call) - first;
    for (unsigned i = 0; i < count; i++) parts[i] = operand_id(w, call, first + i);
    if (count == 1) return parts[0];
    return operation(w, SpvOpCompositeConstruct, LLVMVectorType(w->i64, count), parts, count);
}

static spirv_id predicate_id(writer *w, LLVMValueRef value) {
    spirv_id id = value_id(w, value);
    return operation(w, SpvOpINotEqual, w->i1, WORDS(id, integer_id(w, LLVMTypeOf(value), 0)));
}

spirv_id write_collective(writer *w, LLVMValueRef call, const builtin *called) {
    const collective_row *row = called->row;
    bool clustered = called->number == SpvGroupOperationClusteredReduce;
    uint32_t words[MAX_PARAMETERS];
    unsigned count = 0, taken = 0;
    for (const char *letter = row->operands; *letter; letter++) {
        if (*letter == 'S') words[count++] = uint_id(w, called->scope);
        else if (*letter == 'G') words[count++] = called->number;
        else if (*letter == 'b') words[count++] = predicate_id(w, argument(call, taken++));
        else if (*letter == 'w') words[count++] = item_id(w, call, taken);
        else if (*letter != 'c' || clustered) words[count++] = operand_id(w, call, taken++);
    }
    need(w, row->capability);
    if (clustered) need(w, SpvCapabilityGroupNonUniformClustered);
    LLVMTypeRef type = LLVMTypeOf(call);
    if (!row->gives_truth) return operation(w, row->op, type, words, count);
    return truth_as_number(w, operation(w, row->op, w->i1, words, count), type);
}

spirv_id write_async_copy(writer *w, LLVMValueRef call, const builtin *called) {
    unsigned last = LLVMGetNumArgOperands(call) - 1;
    uint32_t words[6] = {uint_id(w, SpvScopeWorkgroup)};
    for (unsigned i = 0; i < 2; i++)
        words[1 + i] = pointer_id(w, argument(call, i), called->pointee);
    words[3] = operand_id(w, call, 2);
    words[4] = last == 4 ? operand_id(w, call, 3) : integer_id(w, w->i64, 1);
    words[5] = operand_id(w, call, last);
    return operation(w, SpvOpGroupAsyncCopy, LLVMTypeOf(call), words, COUNT_OF(words));
}

spirv_id write_wait(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    spirv_id events = pointer_id(w, argument(call, 1), event_type(w->context));
    spirv_id count = operand_id(w, call, 0);
    emit(w, SECTION_BODY, SpvOpGroupWaitEvents,
         WORDS(uint_id(w, SpvScopeWorkgroup), count, events));
    return 0;
}
