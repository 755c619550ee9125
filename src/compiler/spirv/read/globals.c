/* Types, constants and variables. */
#include "compiler/spirv/read/reader.h"

/* ---- Types ----------------------------------------------------------------------------------- */

static entry *define_type(reader *r, LLVMTypeRef type) {
    entry *result = define(r, ID_TYPE);
    if (!ok(r)) return result;
    result->type = type;
    result->owner = NULL;
    result->extent.parts = 1;
    result->extent.scalars = lanes_of(type);
    return result;
}

static LLVMTypeRef floating_type(reader *r) {
    LLVMTypeRef type = float_type(r->context, next_word(r));
    return type && !has_more(r) ? type : refuse(r, "only half, float and double are supported");
}

static LLVMTypeRef integer_type(reader *r) {
    uint32_t bits = next_word(r);
    if (bits < 8 || bits > 64 || !is_power_of_two(bits))
        return refuse(r, "%u-bit integers are not supported", bits);
    return LLVMIntTypeInContext(r->context, bits);
}

static LLVMTypeRef vector_type(reader *r) {
    LLVMTypeRef scalar = next_entry(r, ID_TYPE)->type;
    uint32_t lanes = next_word(r);
    require_types(r, !is_vector(scalar) && class_of(scalar) & (CLASS_BOOL | CLASS_NUMBER));
    return require(r, is_lane_count(lanes), "a vector cannot have %u components", lanes)
               ? LLVMVectorType(scalar, lanes)
               : NULL;
}

static const entry *next_sized_type(reader *r) {
    const entry *type = next_entry(r, ID_TYPE);
    require(r, LLVMTypeIsSized(type->type), "a member or parameter has no size");
    return type;
}

static LLVMTypeRef function_type(reader *r) {
    LLVMTypeRef result = next_entry(r, ID_TYPE)->type, *parameters = NULL, type = NULL;
    while (has_more(r)) arrput(parameters, next_sized_type(r)->type);
    require(r, arrlen(parameters) <= MAX_FUNCTION_PARAMETERS,
            "it has more than the limit of %d parameters", MAX_FUNCTION_PARAMETERS);
    if (require_types(r, result == r->void_type || LLVMTypeIsSized(result)))
        type = LLVMFunctionType(result, parameters, (unsigned)arrlenu(parameters), false);
    arrfree(parameters);
    return type;
}

static LLVMTypeRef simple_type(reader *r) {
    switch (r->op) {
    case SpvOpTypeVoid: return r->void_type;
    case SpvOpTypeBool: return r->i1;
    case SpvOpTypeInt: return integer_type(r);
    case SpvOpTypeFloat: return floating_type(r);
    case SpvOpTypeVector: return vector_type(r);
    case SpvOpTypeFunction: return function_type(r);
    case SpvOpTypeOpaque: return LLVMStructCreateNamed(r->context, "opaque");
    default: return event_type(r->context);
    }
}

static LLVMValueRef read_simple_type(reader *r) {
    define_type(r, simple_type(r));
    return NULL;
}

static LLVMTypeRef next_pointer_type(reader *r) {
    uint32_t storage = next_word(r);
    if (storage == SpvStorageClassInput || storage == SpvStorageClassPrivate)
        storage = SpvStorageClassFunction;
    if (storage == SpvStorageClassDeviceOnlyINTEL || storage == SpvStorageClassHostOnlyINTEL)
        storage = SpvStorageClassCrossWorkgroup;
    for (unsigned space = 0; space < COUNT_OF(storage_classes); space++)
        if (storage_classes[space] == storage) return LLVMPointerTypeInContext(r->context, space);
    if (storage == SpvStorageClassCodeSectionINTEL)
        return refuse(r, "function pointers are not supported");
    return refuse(r, "storage class %u is not supported", storage);
}

static LLVMValueRef read_forward_pointer(reader *r) {
    r->result = next_id(r);
    define_type(r, next_pointer_type(r));
    return NULL;
}

static LLVMValueRef read_pointer_type(reader *r) {
    LLVMTypeRef type = next_pointer_type(r);
    entry *pointee = next_entry(r, ID_TYPE), *result = r->result;
    bool announced = result->kind == ID_TYPE && result->type == type && !result->inner;
    (announced ? result : define_type(r, type))->inner = pointee;
    return NULL;
}

/* Members can share types, so a few words can describe a type that nothing could walk or hold. */
static void define_aggregate(reader *r, LLVMTypeRef type, uint32_t depth, uint64_t parts,
                             uint64_t scalars) {
    require(r, depth <= MAX_NESTING, "types are nested deeper than the limit of %d", MAX_NESTING);
    require(r, parts <= MAX_TYPE_PARTS, "the type has more than the limit of %d members",
            MAX_TYPE_PARTS);
    if (!ok(r)) return;
    require(r,
            scalars <= MAX_TYPE_BYTES &&
                LLVMABISizeOfType(LLVMGetModuleDataLayout(r->module), type) <= MAX_TYPE_BYTES,
            "the type is larger than the limit of %zu GiB", MAX_TYPE_BYTES / GIB);
    entry *result = define_type(r, type);
    result->extent.depth = depth;
    result->extent.parts = (uint32_t)parts;
    result->extent.scalars = (uint32_t)MIN(MAX(scalars, 1), UINT32_MAX);
}

static LLVMValueRef read_array_type(reader *r) {
    const entry *element = next_sized_type(r);
    uint64_t length = constant_of(r, next_word(r)), scalars = 0;
    if (__builtin_mul_overflow(length, element->extent.scalars, &scalars)) scalars = UINT64_MAX;
    if (ok(r))
        define_aggregate(r, LLVMArrayType2(element->type, length), element->extent.depth + 1,
                         element->extent.parts + 1, scalars);
    return NULL;
}

/* True while there is an operand, here or in a following instruction that continues this one. */
static bool has_member(reader *r, SpvOp continuation) {
    while (r->next == r->end && r->end < r->word_count &&
           (r->words[r->end] & SpvOpCodeMask) == continuation) {
        r->next = r->end + 1;
        r->end += r->words[r->end] >> SpvWordCountShift;
    }
    return has_more(r);
}

static LLVMValueRef read_struct_type(reader *r) {
    LLVMTypeRef *members = NULL;
    uint32_t depth = 0;
    uint64_t parts = 1, scalars = 0;
    while (has_member(r, SpvOpTypeStructContinuedINTEL)) {
        const entry *member = next_sized_type(r);
        arrput(members, member->type);
        depth = MAX(depth, member->extent.depth);
        parts += member->extent.parts;
        scalars += member->extent.scalars;
    }
    if (ok(r)) {
        LLVMTypeRef type = LLVMStructTypeInContext(r->context, members, (unsigned)arrlenu(members),
                                                   note(r, r->result, NOTE_PACKED) != NULL);
        define_aggregate(r, type, depth + 1, parts, scalars);
    }
    arrfree(members);
    return NULL;
}

/* ---- Constants ------------------------------------------------------------------------------- */

static uint64_t specialize(reader *r, uint64_t bits) {
    const uint32_t *id = note(r, r->result, NOTE_SPEC_ID);
    uint64_t bytes = divide_up(bits_of(r->type), 8);
    for (size_t i = 0; id && i < r->constant_count; i++) {
        const spec_constant *given = &r->constants[i];
        if (given->id != *id) continue;
        require(r, given->bytes == bytes, "specialization constant %u takes %u bytes, not %u", *id,
                (unsigned)bytes, given->bytes);
        bits = given->bits;
    }
    return bits;
}

static LLVMValueRef read_boolean(reader *r) {
    uint64_t bits = r->op == SpvOpConstantTrue || r->op == SpvOpSpecConstantTrue;
    if (!require_types(r, r->type == r->i1)) return NULL;
    return LLVMConstInt(r->i1, (uint8_t)specialize(r, bits) != 0, false);
}

static LLVMValueRef read_number(reader *r) {
    if (!require_types(r, class_of(r->type) & CLASS_NUMBER && !is_vector(r->type))) return NULL;
    return number_of(r, r->type, specialize(r, next_literal(r, r->type)));
}

/* clang-22 gives a null event a surplus word. */
static LLVMValueRef read_null_or_undefined(reader *r) {
    if (!require_types(r, LLVMTypeIsSized(r->type))) return NULL;
    return r->op == SpvOpUndef ? LLVMGetUndef(r->type) : LLVMConstNull(r->type);
}

static LLVMValueRef next_constant(reader *r, LLVMTypeRef type) {
    LLVMValueRef value = next_entry(r, ID_VALUE)->value;
    require(r, LLVMIsConstant(value) && LLVMTypeOf(value) == type,
            "id %u is not a constant of the right type", r->words[r->next - 1]);
    return value;
}

static LLVMValueRef read_composite(reader *r) {
    SpvOp continuation = r->op == SpvOpConstantComposite ? SpvOpConstantCompositeContinuedINTEL
                                                         : SpvOpSpecConstantCompositeContinuedINTEL;
    uint64_t count = member_count(r->type);
    LLVMValueRef *members = NULL, value = NULL;
    for (uint64_t i = 0; i < count && has_member(r, continuation); i++)
        arrput(members, next_constant(r, member_type(r->type, i)));
    require_types(r, LLVMTypeIsSized(r->type) && (count || !class_of(r->type)));
    if (require(r, arrlenu(members) == count && !has_more(r), "the number of members is wrong")) {
        if (!count) value = LLVMConstNull(r->type);
        else if (is_vector(r->type)) value = LLVMConstVector(members, (unsigned)count);
        else if (LLVMGetTypeKind(r->type) == LLVMArrayTypeKind)
            value = LLVMConstArray2(member_type(r->type, 0), members, count);
        else value = LLVMConstNamedStruct(r->type, members, (unsigned)count);
    }
    arrfree(members);
    return value;
}

/* The handlers of ordinary instructions serve here too, since the builder folds constants. */
static LLVMValueRef read_operation(reader *r) {
    r->op = next_word(r);
    bool is_chain = r->op >= SpvOpAccessChain && r->op <= SpvOpInBoundsPtrAccessChain;
    handler *read = is_chain ? memory_handler(r->op) : value_handler(r->op);
    if (!read) read = composite_handler(r->op);
    if (!require(r, read && !r->functions_declared, "it cannot make a constant here")) return NULL;
    LLVMValueRef value = read(r);
    return !value || LLVMIsConstant(value) ? value : refuse(r, "the constant cannot be worked out");
}

/* ---- Variables ------------------------------------------------------------------------------- */

static LLVMValueRef define_builtin(reader *r, uint32_t number) {
    FOR_EACH_ROW(variable_row, row, variable_rows) {
        if (row->op != number) continue;
        entry *result = define(r, ID_BUILTIN);
        if (ok(r)) result->builtin = row;
        return NULL;
    }
    return refuse(r, "built-in variable %u is not supported", number);
}

/* It goes in the function's first block, which holds nothing else. */
static LLVMValueRef private_variable(reader *r, LLVMTypeRef type) {
    LLVMValueRef initial = has_more(r) ? next_typed(r, type) : NULL;
    if (!require_block(r)) return NULL;
    LLVMBasicBlockRef first = LLVMGetFirstBasicBlock(r->function->value);
    LLVMPositionBuilderBefore(r->builder, LLVMGetBasicBlockTerminator(first));
    LLVMValueRef variable = LLVMBuildAlloca(r->builder, type, "");
    LLVMPositionBuilderAtEnd(r->builder, LLVMValueAsBasicBlock(r->block->value));
    if (initial) LLVMSetAlignment(LLVMBuildStore(r->builder, initial, variable), 1);
    return variable;
}

static LLVMValueRef program_variable(reader *r, LLVMTypeRef type) {
    unsigned space = LLVMGetPointerAddressSpace(r->type);
    LLVMValueRef initial = has_more(r) ? next_constant(r, type) : LLVMConstNull(type);
    SpvLinkageType linkage = SpvLinkageTypeExport;
    const char *name = linkage_name(r, r->result, &linkage);
    /* A local variable is each group's own, whatever its linkage says. */
    if (space == SPACE_LOCAL) name = NULL;
    bool is_import = name && linkage == SpvLinkageTypeImport;
    require(r, space != SPACE_GENERIC, "a variable cannot be generic");
    if (!ok(r)) return NULL;

    LLVMValueRef variable = LLVMAddGlobalInAddressSpace(r->module, type, name ? name : "", space);
    require(r, !name || strcmp(value_name(variable), name) == 0, "\"%s\" is declared twice", name);
    if (!is_import)
        LLVMSetInitializer(variable, space == SPACE_LOCAL ? LLVMGetUndef(type) : initial);
    LLVMSetGlobalConstant(variable, space == SPACE_CONSTANT || note(r, r->result, NOTE_CONSTANT));
    LLVMSetLinkage(variable, !name                                  ? LLVMInternalLinkage
                             : linkage == SpvLinkageTypeLinkOnceODR ? LLVMLinkOnceODRLinkage
                                                                    : LLVMExternalLinkage);
    arrput(r->symbols, r->result);
    return variable;
}

static LLVMValueRef read_variable(reader *r) {
    const uint32_t *builtin = note(r, r->result, NOTE_BUILTIN);
    if (builtin) return define_builtin(r, *builtin);
    LLVMTypeRef type = pointee_of(r, r->result_type);
    unsigned alignment = noted_alignment(r, r->result);
    next_word(r); /* the storage class, which the type has too */
    if (!ok(r)) return NULL;
    LLVMValueRef variable = r->function ? private_variable(r, type) : program_variable(r, type);
    alignment = MAX(alignment, LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(r->module), type));
    if (variable) LLVMSetAlignment(variable, alignment);
    return variable;
}

handler *global_handler(SpvOp op) {
    switch (op) {
    case SpvOpTypeVoid:
    case SpvOpTypeBool:
    case SpvOpTypeInt:
    case SpvOpTypeFloat:
    case SpvOpTypeVector:
    case SpvOpTypeFunction:
    case SpvOpTypeOpaque:
    case SpvOpTypeEvent: return read_simple_type;
    case SpvOpTypeForwardPointer: return read_forward_pointer;
    case SpvOpTypePointer: return read_pointer_type;
    case SpvOpTypeArray: return read_array_type;
    case SpvOpTypeStruct: return read_struct_type;
    case SpvOpConstantTrue:
    case SpvOpConstantFalse:
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse: return read_boolean;
    case SpvOpConstant:
    case SpvOpSpecConstant: return read_number;
    case SpvOpConstantNull:
    case SpvOpUndef: return read_null_or_undefined;
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite: return read_composite;
    case SpvOpSpecConstantOp: return read_operation;
    case SpvOpVariable: return read_variable;
    default: return NULL;
    }
}
