/* Arithmetic, comparisons and conversions. */
#include "compiler/spirv/read/reader.h"

LLVMValueRef with_flags(reader *r, LLVMValueRef value) {
    if (!value || !LLVMIsAInstruction(value)) return value;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl) {
        LLVMSetNSW(value, note(r, r->result, NOTE_NO_SIGNED_WRAP) != NULL);
        LLVMSetNUW(value, note(r, r->result, NOTE_NO_UNSIGNED_WRAP) != NULL);
    }
    const uint32_t *mode = note(r, r->result, NOTE_FAST_MATH);
    if (mode && LLVMCanValueUseFastMathFlags(value)) {
        LLVMFastMathFlags flags = LLVMFastMathNone;
        FOR_EACH_ROW(fast_math_row, row, fast_math_rows) flags |= *mode & row->op ? row->flags : 0;
        LLVMSetFastMathFlags(value, flags);
    }
    const uint32_t *rounding = note(r, r->result, NOTE_ROUNDING);
    if (rounding && *rounding != SpvFPRoundingModeRTE)
        return refuse(r, "only conversions can choose their rounding");
    return value;
}

static bool same_lanes(LLVMValueRef value, LLVMTypeRef type) {
    return lanes_of(LLVMTypeOf(value)) == lanes_of(type);
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static const operator_row *find_operator(SpvOp op) {
    FOR_EACH_ROW(operator_row, row, operator_rows) {
        if (row->op == op) return row;
    }
    return NULL;
}

/* The count of a shift may have another width. */
static LLVMValueRef next_shift(reader *r, LLVMTypeRef type) {
    LLVMValueRef count = next_of_class(r, CLASS_INT);
    return require_types(r, same_lanes(count, type))
               ? LLVMBuildIntCast2(r->builder, count, type, false, "")
               : count;
}

static LLVMValueRef read_operator(reader *r) {
    const operator_row *row = find_operator(r->op);
    LLVMOpcode opcode = row->opcode;
    bool shifts = opcode == LLVMShl || opcode == LLVMLShr || opcode == LLVMAShr;
    /* clang-22 also uses the integer instructions for Booleans and to compare pointers. */
    unsigned classes = row->operand_class;
    if (classes == CLASS_INT) classes |= CLASS_BOOL | (opcode == LLVMICmp ? CLASS_POINTER : 0);
    LLVMValueRef a = next_of_class(r, classes);
    LLVMValueRef b = shifts ? next_shift(r, LLVMTypeOf(a)) : next_typed(r, LLVMTypeOf(a));
    if (!ok(r)) return NULL;
    if (opcode == LLVMICmp) return LLVMBuildICmp(r->builder, row->predicate, a, b, "");
    return with_flags(r, opcode == LLVMFCmp ? LLVMBuildFCmp(r->builder, row->predicate, a, b, "")
                                            : LLVMBuildBinOp(r->builder, opcode, a, b, ""));
}

static LLVMValueRef read_negation(reader *r) {
    LLVMValueRef a = next_of_class(r, r->op == SpvOpFNegate ? CLASS_FLOAT : CLASS_INT | CLASS_BOOL);
    if (!ok(r)) return NULL;
    if (r->op == SpvOpFNegate) return with_flags(r, LLVMBuildFNeg(r->builder, a, ""));
    if (r->op == SpvOpSNegate) return with_flags(r, LLVMBuildNeg(r->builder, a, ""));
    return LLVMBuildNot(r->builder, a, "");
}

static LLVMValueRef is_negative(reader *r, LLVMValueRef a) {
    return LLVMBuildICmp(r->builder, LLVMIntSLT, a, LLVMConstNull(LLVMTypeOf(a)), "");
}

/* A remainder with the sign of the divisor. */
static LLVMValueRef read_signed_modulus(reader *r) {
    LLVMBuilderRef builder = r->builder;
    LLVMValueRef a = next_of_class(r, CLASS_INT), b = next_typed(r, LLVMTypeOf(a));
    if (!ok(r)) return NULL;
    LLVMValueRef rest = LLVMBuildSRem(builder, a, b, "");
    LLVMValueRef differs = is_negative(r, LLVMBuildXor(builder, rest, b, ""));
    LLVMValueRef adjust = LLVMBuildAnd(builder, differs, LLVMBuildIsNotNull(builder, rest, ""), "");
    return LLVMBuildSelect(builder, adjust, LLVMBuildAdd(builder, rest, b, ""), rest, "");
}

static LLVMValueRef read_vector_times_scalar(reader *r) {
    LLVMValueRef a = next_of_class(r, CLASS_FLOAT), b = next_typed(r, scalar_of(LLVMTypeOf(a)));
    if (!ok(r)) return NULL;
    return with_flags(r, LLVMBuildFMul(r->builder, a, as_vector(r, b, LLVMTypeOf(a)), ""));
}

/* These give a struct of the low half and the high half, carry or borrow. */
static LLVMValueRef read_wide_operator(reader *r) {
    LLVMBuilderRef builder = r->builder;
    LLVMValueRef a = next_of_class(r, CLASS_INT), b = next_typed(r, LLVMTypeOf(a)), low, high;
    LLVMTypeRef type = LLVMTypeOf(a), halves[] = {type, type};
    if (!ok(r)) return NULL;
    if (r->op == SpvOpIAddCarry || r->op == SpvOpISubBorrow) {
        low = LLVMBuildBinOp(builder, r->op == SpvOpIAddCarry ? LLVMAdd : LLVMSub, a, b, "");
        high = LLVMBuildICmp(builder, LLVMIntULT, r->op == SpvOpIAddCarry ? low : a, b, "");
        high = LLVMBuildZExt(builder, high, type, "");
    } else {
        bool is_unsigned = r->op == SpvOpUMulExtended;
        low = LLVMBuildMul(builder, a, b, "");
        high = call_builtin(r, "mul_hi", type,
                            (builtin_argument[]){{a, is_unsigned}, {b, is_unsigned}}, 2);
    }
    if (!high) return NULL;
    LLVMValueRef both = LLVMGetPoison(LLVMStructTypeInContext(r->context, halves, 2, false));
    return LLVMBuildInsertValue(builder, LLVMBuildInsertValue(builder, both, low, 0, ""), high, 1,
                                "");
}

/* LLVM's translator gives its stand-in for llvm.umul.with.overflow a body that compares the wrong
 * operand, and divides by zero. Its own reader goes by the name and never runs it. */
void mend_helpers(reader *r) {
    FOR_EACH_FUNCTION(function, r->module) {
        if (!starts_with(value_name(function), "spirv.llvm_umul_with_overflow_") ||
            LLVMIsDeclaration(function) || LLVMCountParams(function) != 2)
            continue;
        LLVMValueRef a = LLVMGetParam(function, 0), b = LLVMGetParam(function, 1);
        LLVMTypeRef type = LLVMTypeOf(a);
        LLVMTypeRef pair = LLVMStructTypeInContext(
            r->context, (LLVMTypeRef[]){type, shaped_like(type, r->i1)}, 2, false);
        if (class_of(type) != CLASS_INT || LLVMTypeOf(b) != type ||
            LLVMGetReturnType(LLVMGlobalGetValueType(function)) != pair)
            continue;
        erase_code(function);
        LLVMBuilderRef builder = r->builder;
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(r->context, function, ""));
        LLVMValueRef high =
            call_builtin(r, "mul_hi", type, (builtin_argument[]){{a, true}, {b, true}}, 2);
        if (!high) return;
        LLVMValueRef both[] = {LLVMBuildMul(builder, a, b, ""),
                               LLVMBuildIsNotNull(builder, high, "")};
        LLVMBuildAggregateRet(builder, both, 2);
    }
}

static LLVMValueRef read_any_or_all(reader *r) {
    LLVMValueRef a = next_of_class(r, CLASS_BOOL | CLASS_INT);
    if (!ok(r)) return NULL;
    /* clang-22 passes on the integers of OpenCL's any and all, of which the sign counts. */
    if (class_of(LLVMTypeOf(a)) == CLASS_INT) a = is_negative(r, a);
    if (!is_vector(LLVMTypeOf(a))) return a;
    LLVMValueRef result = LLVMConstInt(r->i1, r->op == SpvOpAll, false);
    for (unsigned i = 0; i < lanes_of(LLVMTypeOf(a)); i++)
        result = LLVMBuildBinOp(r->builder, r->op == SpvOpAll ? LLVMAnd : LLVMOr, result,
                                LLVMBuildExtractElement(r->builder, a, uint_of(r, i), ""), "");
    return result;
}

static LLVMValueRef read_select(reader *r) {
    LLVMValueRef condition = next_of_class(r, CLASS_BOOL);
    LLVMValueRef a = next_typed(r, r->type), b = next_typed(r, r->type);
    if (!require_types(r, !is_vector(LLVMTypeOf(condition)) || same_lanes(condition, r->type)))
        return NULL;
    return with_flags(r, LLVMBuildSelect(r->builder, condition, a, b, ""));
}

/* ---- Conversions ----------------------------------------------------------------------------- */

static const conversion_row *find_conversion(SpvOp op) {
    FOR_EACH_ROW(conversion_row, row, conversion_rows) {
        if (row->op == op) return row;
    }
    return NULL;
}

static unsigned class_for(flavour kind) { return kind == FLOATING ? CLASS_FLOAT : CLASS_INT; }

static LLVMValueRef call_convert(reader *r, const conversion_row *row, LLVMValueRef value,
                                 bool saturates, const uint32_t *rounding) {
    static const char *const integers[] = {"char", "short", "int", "long"};
    static const char *const floats[] = {NULL, "half", "float", "double"};
    if (!require(r, !rounding || *rounding < COUNT_OF(rounding_suffixes), "unknown rounding mode"))
        return NULL;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "convert_%s%s%.0u%s%s", row->to == UNSIGNED ? "u" : "",
             (row->to == FLOATING ? floats : integers)[__builtin_ctz(bits_of(r->type) / 8)],
             is_vector(r->type) ? lanes_of(r->type) : 0, saturates ? "_sat" : "",
             rounding ? rounding_suffixes[*rounding] : "");
    return call_builtin(r, name, r->type, &(builtin_argument){value, row->from == UNSIGNED}, 1);
}

static LLVMValueRef read_conversion(reader *r) {
    const conversion_row *row = find_conversion(r->op);
    LLVMValueRef value = next_of_class(r, class_for(row->from));
    if (!require_types(r, class_of(r->type) == class_for(row->to) && same_lanes(value, r->type)))
        return NULL;
    const uint32_t *rounding = note(r, r->result, NOTE_ROUNDING);
    bool saturates = row->to != FLOATING && (!row->widen || note(r, r->result, NOTE_SATURATED));
    if (saturates || rounding) return call_convert(r, row, value, saturates, rounding);
    bool widens = bits_of(r->type) > bits_of(LLVMTypeOf(value));
    /* The builder leaves a value alone if it has the type already. */
    return LLVMBuildCast(r->builder, widens ? row->widen : row->narrow, value, r->type, "");
}

static LLVMValueRef uints(reader *r, uint32_t value) {
    return as_vector(r, uint_of(r, value), r->type);
}

/* A bfloat16 is the upper half of a float, held in an integer. */
static LLVMValueRef read_from_bfloat(reader *r) {
    LLVMValueRef value = next_typed(r, shaped_like(r->type, LLVMInt16TypeInContext(r->context)));
    if (!require_types(r, scalar_of(r->type) == float_type(r->context, 32))) return NULL;
    value = LLVMBuildZExt(r->builder, value, shaped_like(r->type, r->i32), "");
    return LLVMBuildBitCast(r->builder, LLVMBuildShl(r->builder, value, uints(r, 16), ""), r->type,
                            "");
}

/* Rounds to nearest even. A NaN is made quiet instead, as rounding could make it an infinity. */
static LLVMValueRef read_to_bfloat(reader *r) {
    LLVMBuilderRef builder = r->builder;
    LLVMValueRef value = next_typed(r, shaped_like(r->type, float_type(r->context, 32)));
    if (!require_types(r, scalar_of(r->type) == LLVMInt16TypeInContext(r->context))) return NULL;
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, shaped_like(r->type, r->i32), "");
    LLVMValueRef odd =
        LLVMBuildAnd(builder, LLVMBuildLShr(builder, bits, uints(r, 16), ""), uints(r, 1), "");
    LLVMValueRef rounded =
        LLVMBuildAdd(builder, bits, LLVMBuildAdd(builder, odd, uints(r, 0x7fff), ""), "");
    LLVMValueRef quiet = LLVMBuildOr(builder, bits, uints(r, 0x400000), "");
    bits = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealUNO, value, value, ""), quiet,
                           rounded, "");
    return LLVMBuildTrunc(builder, LLVMBuildLShr(builder, bits, uints(r, 16), ""), r->type, "");
}

static unsigned total_bits(LLVMTypeRef type) {
    return class_of(type) == CLASS_POINTER ? 64 : bits_of(type) * lanes_of(type);
}

static LLVMValueRef read_bitcast(reader *r) {
    unsigned classes = CLASS_NUMBER | CLASS_POINTER;
    LLVMValueRef value = next_of_class(r, classes);
    LLVMTypeRef from = LLVMTypeOf(value), to = r->type;
    if (!require_types(r, class_of(to) & classes && total_bits(from) == total_bits(to)))
        return NULL;
    if (class_of(from) == CLASS_POINTER) {
        if (class_of(to) == CLASS_POINTER) return LLVMBuildPointerCast(r->builder, value, to, "");
        value = LLVMBuildPtrToInt(r->builder, value, r->i64, "");
    }
    if (class_of(to) != CLASS_POINTER) return LLVMBuildBitCast(r->builder, value, to, "");
    return LLVMBuildIntToPtr(r->builder, LLVMBuildBitCast(r->builder, value, r->i64, ""), to, "");
}

static LLVMValueRef read_pointer_cast(reader *r) {
    if (peek_builtin(r)) return read_builtin_pointer(r);
    if (r->op == SpvOpBitcast) return read_bitcast(r);
    LLVMValueRef value = next_scalar(r, r->op == SpvOpConvertUToPtr ? CLASS_INT : CLASS_POINTER);
    unsigned to = r->op == SpvOpConvertPtrToU ? CLASS_INT : CLASS_POINTER;
    if (!require_types(r, class_of(r->type) == to && !is_vector(r->type))) return NULL;
    return r->op == SpvOpConvertUToPtr ? LLVMBuildIntToPtr(r->builder, value, r->type, "")
                                       : LLVMBuildPointerCast(r->builder, value, r->type, "");
}

static LLVMValueRef read_copy(reader *r) {
    return peek_builtin(r) ? read_builtin_pointer(r) : next_value(r);
}

handler *value_handler(SpvOp op) {
    switch ((uint32_t)op) {
    case OP_CONVERT_F_TO_BF16: return read_to_bfloat;
    case OP_CONVERT_BF16_TO_F: return read_from_bfloat;
    case SpvOpSNegate:
    case SpvOpFNegate:
    case SpvOpNot:
    case SpvOpLogicalNot: return read_negation;
    case SpvOpSMod: return read_signed_modulus;
    case SpvOpVectorTimesScalar: return read_vector_times_scalar;
    case SpvOpIAddCarry:
    case SpvOpISubBorrow:
    case SpvOpUMulExtended:
    case SpvOpSMulExtended: return read_wide_operator;
    case SpvOpAny:
    case SpvOpAll: return read_any_or_all;
    case SpvOpSelect: return read_select;
    case SpvOpBitcast:
    case SpvOpConvertPtrToU:
    case SpvOpConvertUToPtr:
    case SpvOpPtrCastToGeneric:
    case SpvOpGenericCastToPtr:
    case SpvOpPtrCastToCrossWorkgroupINTEL:
    case SpvOpCrossWorkgroupCastToPtrINTEL: return read_pointer_cast;
    case SpvOpCopyObject:
    case SpvOpCopyLogical:
    case SpvOpExpectKHR: return read_copy;
    default:
        return find_operator(op) ? read_operator : find_conversion(op) ? read_conversion : NULL;
    }
}
