/* What becomes a call to one of OpenCL C's built-ins. The name is mangled from the operands' types,
 * so an overload that does not exist is an undefined symbol at the link. */
#include "compiler/spirv/read/reader.h"

static const char *scalar_code(LLVMTypeRef type, bool is_unsigned) {
    static const char *const codes[][4] = {[SIGNED] = {"c", "s", "i", "l"},
                                           [UNSIGNED] = {"h", "t", "j", "m"},
                                           [FLOATING] = {NULL, "Dh", "f", "d"}};
    if (LLVMGetTypeKind(type) == LLVMVoidTypeKind) return "v";
    if (LLVMGetTypeKind(type) == LLVMTargetExtTypeKind) return "9ocl_event";
    if (!(class_of(type) & CLASS_NUMBER)) return NULL;
    flavour kind = class_of(type) == CLASS_FLOAT ? FLOATING : is_unsigned ? UNSIGNED : SIGNED;
    return codes[kind][__builtin_ctz(bits_of(type) / 8)];
}

/* Without const and without back references, as builtins_link needs neither. False if OpenCL C has
 * no name for one of the types. */
static bool mangle(const char *name, const builtin_argument *arguments, unsigned count,
                   char symbol[NAME_BYTES]) {
    char *end = symbol + sprintf(symbol, "_Z%zu%s%s", strlen(name), name, count ? "" : "v");
    for (const builtin_argument *argument = arguments; argument < arguments + count; argument++) {
        LLVMTypeRef type = argument->pointee ? argument->pointee : LLVMTypeOf(argument->value);
        const char *code = scalar_code(type, argument->is_unsigned);
        if (!code) return false;
        if (argument->pointee) end += sprintf(end, "PU3AS%u", space_of(argument->value));
        if (is_vector(type)) end += sprintf(end, "Dv%u_", lanes_of(type));
        end = stpcpy(end, code);
    }
    return true;
}

static LLVMValueRef call_symbol(reader *r, const char *symbol, LLVMTypeRef type,
                                LLVMValueRef *arguments, unsigned count) {
    LLVMValueRef function = function_declare(r->module, symbol, type);
    if (!require(
            r,
            LLVMGlobalGetValueType(function) == type && strcmp(value_name(function), symbol) == 0,
            "the types do not fit an earlier use of \"%s\"", symbol))
        return NULL;
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    attribute_add(function, LLVMAttributeFunctionIndex, "convergent", 0);
    LLVMValueRef call = LLVMBuildCall2(r->builder, type, function, arguments, count, "");
    LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    return call;
}

LLVMValueRef call_builtin(reader *r, const char *name, LLVMTypeRef result,
                          const builtin_argument *arguments, unsigned count) {
    char symbol[NAME_BYTES];
    if (!ok(r) || !require_types(r, (result == r->void_type || LLVMTypeIsSized(result)) &&
                                        mangle(name, arguments, count, symbol)))
        return NULL;
    LLVMValueRef values[MAX_BUILTIN_ARGUMENTS];
    LLVMTypeRef types[MAX_BUILTIN_ARGUMENTS];
    for (unsigned i = 0; i < count; i++) types[i] = LLVMTypeOf(values[i] = arguments[i].value);
    return call_symbol(r, symbol, LLVMFunctionType(result, types, count, false), values, count);
}

/* Gives an integer, or each lane of a vector of them, the result's width. */
static LLVMValueRef resized_to_result(reader *r, LLVMValueRef value) {
    return value && require_types(r, class_of(r->type) == CLASS_INT &&
                                         lanes_of(r->type) == lanes_of(LLVMTypeOf(value)))
               ? LLVMBuildIntCast2(r->builder, value, r->type, false, "")
               : NULL;
}

/* ---- Built-in variables ---------------------------------------------------------------------- */

static LLVMValueRef load_builtin(reader *r, const variable_row *row, LLVMValueRef component) {
    LLVMTypeRef type = row->gives == GIVES_UINT   ? r->i32
                       : row->gives == GIVES_MASK ? LLVMVectorType(r->i32, 4)
                                                  : r->i64;
    if (row->gives != GIVES_SIZE_BY_DIMENSION) {
        LLVMValueRef value = call_builtin(r, row->name, type, NULL, 0);
        if (!value || !is_vector(type) || is_vector(r->type)) return value;
        return LLVMBuildExtractElement(r->builder, value, component ? component : uint_of(r, 0),
                                       "");
    }
    if (!is_vector(r->type))
        return call_builtin(r, row->name, type,
                            &(builtin_argument){component ? component : uint_of(r, 0), true}, 1);
    LLVMValueRef vector = LLVMGetPoison(shaped_like(r->type, type));
    for (unsigned i = 0; i < lanes_of(r->type); i++) {
        LLVMValueRef lane =
            call_builtin(r, row->name, type, &(builtin_argument){uint_of(r, i), true}, 1);
        if (!lane) return NULL;
        vector = LLVMBuildInsertElement(r->builder, vector, lane, uint_of(r, i), "");
    }
    return vector;
}

/* Optimisers turn a component's address into a number of bytes, or of scalars, from the start. */
static LLVMValueRef next_component(reader *r, const entry *from) {
    unsigned lane_bytes = from->builtin->gives == GIVES_MASK ? 4 : 8;
    LLVMValueRef component = from->value ? from->value : uint_of(r, 0);
    if (r->op == SpvOpPtrAccessChain || r->op == SpvOpInBoundsPtrAccessChain) {
        uint64_t bytes =
            LLVMABISizeOfType(LLVMGetModuleDataLayout(r->module), pointee_of(r, from->inner));
        LLVMValueRef steps = next_resized(r, r->i32);
        steps = LLVMBuildMul(r->builder, steps, uint_of(r, (unsigned)bytes), "");
        steps = LLVMBuildSDiv(r->builder, steps, uint_of(r, lane_bytes), "");
        component = LLVMBuildAdd(r->builder, component, steps, "");
    }
    return has_more(r) ? LLVMBuildAdd(r->builder, component, next_resized(r, r->i32), "")
                       : component;
}

LLVMValueRef read_builtin_pointer(reader *r) {
    const entry *from = next_entry(r, ID_BUILTIN);
    if (!ok(r)) return NULL;
    if (r->op == SpvOpLoad)
        return resized_to_result(r, load_builtin(r, from->builtin, from->value));
    LLVMValueRef component = next_component(r, from);
    require(r, r->block || LLVMIsConstant(component), "the constant cannot be worked out");
    entry *result = define(r, ID_BUILTIN);
    if (!ok(r)) return NULL;
    result->builtin = from->builtin;
    result->value = component;
    return NULL;
}

/* ---- OpenCL.std ------------------------------------------------------------------------------ */

static LLVMValueRef read_printf(reader *r) {
    LLVMTypeRef format = LLVMPointerTypeInContext(r->context, SPACE_CONSTANT);
    LLVMValueRef *arguments = NULL, call = NULL;
    arrput(arguments, next_scalar(r, CLASS_POINTER));
    while (has_more(r)) arrput(arguments, next_of_class(r, CLASS_NUMBER | CLASS_POINTER));
    if (ok(r)) {
        arguments[0] = LLVMBuildPointerCast(r->builder, arguments[0], format, "");
        call = call_symbol(r, "printf", LLVMFunctionType(r->i32, &format, 1, true), arguments,
                           (unsigned)arrlenu(arguments));
    }
    arrfree(arguments);
    return call;
}

/* clang-22 passes on a scalar where OpenCL C lets one stand for a vector. */
static LLVMValueRef next_splatted(reader *r, LLVMTypeRef type) {
    LLVMValueRef value = as_vector(r, next_of_class(r, CLASS_NUMBER), type);
    require_types(r, LLVMTypeOf(value) == type);
    return value;
}

static builtin_argument next_argument(reader *r, char letter, bool is_unsigned) {
    LLVMTypeRef ints = shaped_like(r->type, r->i32);
    switch (letter) {
    case 'r': return (builtin_argument){next_splatted(r, r->type), is_unsigned};
    case 'i': return (builtin_argument){next_splatted(r, ints)};
    case 'x': return (builtin_argument){next_of_class(r, CLASS_NUMBER), is_unsigned};
    case 'u': return (builtin_argument){next_of_class(r, CLASS_INT), true};
    case 'z': return (builtin_argument){next_resized(r, r->i64), true};
    case 'q': return (builtin_argument){next_scalar(r, CLASS_POINTER), .pointee = ints};
    default: return (builtin_argument){next_scalar(r, CLASS_POINTER), .pointee = r->type};
    }
}

/* The pointer comes last. The name gets the number of lanes and the rounding mode. */
static LLVMValueRef call_load_or_store(reader *r, extended_row row, builtin_argument *arguments,
                                       unsigned count) {
    bool loads = row.operands[0] == 'z', is_half = strstr(row.name, "half");
    LLVMTypeRef data = loads ? r->type : LLVMTypeOf(arguments[0].value);
    arguments[loads ? 1 : 2].pointee =
        is_half ? LLVMHalfTypeInContext(r->context) : scalar_of(data);
    bool rounds = strchr(row.operands, 'm');
    uint32_t rounding = rounds ? next_word(r) : 0;
    if (!require(r, rounding < COUNT_OF(rounding_suffixes), "unknown rounding mode")) return NULL;
    /* A single half needs no more alignment than it has. */
    bool aligned = strstr(row.name, "a_half") && is_vector(data);
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s%s%s%.0u%s", loads ? "vload" : "vstore", aligned ? "a" : "",
             is_half ? "_half" : "", is_vector(data) ? lanes_of(data) : 0,
             rounds ? rounding_suffixes[rounding] : "");
    return call_builtin(r, name, loads ? r->type : r->void_type, arguments, count);
}

static LLVMValueRef read_extended(reader *r) {
    const entry *set = next_id(r);
    uint32_t number = next_word(r);
    if (set->kind == ID_IGNORED || (set->kind == ID_OPENCL_SET && number == OpenCLstd_Prefetch)) {
        define(r, ID_IGNORED);
        return NULL;
    }
    extended_row row = extended_describe(number);
    require(r, set->kind == ID_OPENCL_SET, "the instruction set is not defined");
    require_block(r);
    if (!require(r, row.name, "OpenCL.std has no instruction %u", number)) return NULL;
    if (number == OpenCLstd_Printf) return read_printf(r);

    builtin_argument arguments[MAX_BUILTIN_ARGUMENTS] = {0};
    unsigned count = (unsigned)strcspn(row.operands, "nm");
    for (unsigned i = 0; i < count; i++)
        arguments[i] = next_argument(r, row.operands[i], row.applies_to == UNSIGNED);
    if (strchr(row.operands, 's')) return call_load_or_store(r, row, arguments, count);
    return with_flags(r, call_builtin(r, row.name, r->type, arguments, count));
}

/* ---- Core instructions ----------------------------------------------------------------------- */

static const relation_row *find_relation(SpvOp op) {
    FOR_EACH_ROW(relation_row, row, relation_rows) {
        if (row->op == op) return row;
    }
    return NULL;
}

static LLVMValueRef read_classification(reader *r) {
    LLVMValueRef value = next_of_class(r, CLASS_FLOAT);
    LLVMTypeRef type = LLVMTypeOf(value), truth = r->i32;
    if (is_vector(type)) truth = shaped_like(type, LLVMIntTypeInContext(r->context, bits_of(type)));
    value = call_builtin(r, find_relation(r->op)->name, truth, &(builtin_argument){value}, 1);
    return value ? LLVMBuildIsNotNull(r->builder, value, "") : NULL;
}

static LLVMValueRef read_dot(reader *r) {
    LLVMValueRef a = next_of_class(r, CLASS_FLOAT), b = next_typed(r, LLVMTypeOf(a));
    return call_builtin(r, "dot", scalar_of(LLVMTypeOf(a)), (builtin_argument[]){{a}, {b}}, 2);
}

/* OpFRem has the sign of the dividend, as fmod does, and OpFMod that of the divisor. */
static LLVMValueRef read_float_remainder(reader *r) {
    LLVMBuilderRef builder = r->builder;
    LLVMValueRef a = next_of_class(r, CLASS_FLOAT), b = next_typed(r, LLVMTypeOf(a));
    LLVMValueRef rest = call_builtin(r, "fmod", LLVMTypeOf(a), (builtin_argument[]){{a}, {b}}, 2);
    if (!rest || r->op == SpvOpFRem) return rest;
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(a));
    LLVMValueRef adjust = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOLT, b, zero, ""),
                                          LLVMBuildFCmp(builder, LLVMRealOGT, rest, zero, ""),
                                          LLVMBuildFCmp(builder, LLVMRealOLT, rest, zero, ""), "");
    return LLVMBuildSelect(builder, adjust, LLVMBuildFAdd(builder, rest, b, ""), rest, "");
}

static LLVMValueRef read_bits(reader *r) {
    builtin_argument arguments[4] = {{next_of_class(r, CLASS_INT), r->op != SpvOpBitFieldSExtract}};
    LLVMTypeRef type = LLVMTypeOf(arguments[0].value);
    unsigned count = 1;
    if (r->op == SpvOpBitFieldInsert)
        arguments[count++] = (builtin_argument){next_typed(r, type), true};
    if (r->op != SpvOpBitCount && r->op != SpvOpBitReverse) {
        arguments[count++] = (builtin_argument){next_resized(r, r->i32), true};
        arguments[count++] = (builtin_argument){next_resized(r, r->i32), true};
    }
    const char *name = r->op == SpvOpBitCount           ? "popcount"
                       : r->op == SpvOpBitReverse       ? "bit_reverse"
                       : r->op == SpvOpBitFieldInsert   ? "bitfield_insert"
                       : r->op == SpvOpBitFieldSExtract ? "bitfield_extract_signed"
                                                        : "bitfield_extract_unsigned";
    return resized_to_result(r, call_builtin(r, name, type, arguments, count));
}

static LLVMTypeRef generic_pointer(reader *r) {
    return LLVMPointerTypeInContext(r->context, SPACE_GENERIC);
}

static LLVMValueRef read_checked_cast(reader *r) {
    static const char *const names[] = {[SPACE_PRIVATE] = "__to_private",
                                        [SPACE_GLOBAL] = "__to_global",
                                        [SPACE_LOCAL] = "__to_local"};
    LLVMTypeRef from = generic_pointer(r);
    LLVMValueRef pointer = next_typed(r, from);
    if (!require_types(r, class_of(r->type) == CLASS_POINTER)) return NULL;
    unsigned space = LLVMGetPointerAddressSpace(r->type);
    if (!require_types(r, space < COUNT_OF(names) && names[space])) return NULL;
    return call_symbol(r, names[space], LLVMFunctionType(r->type, &from, 1, false), &pointer, 1);
}

static LLVMValueRef read_pointer_semantics(reader *r) {
    builtin_argument pointer = {next_typed(r, generic_pointer(r)), .pointee = r->void_type};
    LLVMValueRef flags = call_builtin(r, "get_fence", r->i32, &pointer, 1);
    return flags ? LLVMBuildShl(r->builder, flags, uint_of(r, FENCE_SHIFT), "") : NULL;
}

handler *call_handler(SpvOp op) {
    switch (op) {
    case SpvOpExtInst: return read_extended;
    case SpvOpDot: return read_dot;
    case SpvOpFRem:
    case SpvOpFMod: return read_float_remainder;
    case SpvOpBitFieldInsert:
    case SpvOpBitFieldSExtract:
    case SpvOpBitFieldUExtract:
    case SpvOpBitCount:
    case SpvOpBitReverse: return read_bits;
    case SpvOpGenericCastToPtrExplicit: return read_checked_cast;
    case SpvOpGenericPtrMemSemantics: return read_pointer_semantics;
    default: return find_relation(op) ? read_classification : NULL;
    }
}
