/* convert_T[n][_sat][_rounding] */
#include <math.h>

#include "base/util.h"
#include "compiler/builtins/call.h"
#include "compiler/builtins/library/options.h"

unsigned skip_rounding(const char **text) {
    static const char *const suffixes[] = {"_rte", "_rtz", "_rtp", "_rtn"};
    return ROUND_TO_EVEN + skip_one_of(text, suffixes, COUNT_OF(suffixes));
}

static uint64_t greatest(element kind) {
    return UINT64_MAX >> (64 - element_bits(kind) + element_is_signed(kind));
}

static int64_t least(element kind) {
    return element_is_signed(kind) ? -(int64_t)greatest(kind) - 1 : 0;
}

static LLVMValueRef build_bound(call *c, const char *intrinsic, LLVMValueRef x, uint64_t bound) {
    LLVMTypeRef type = LLVMTypeOf(x);
    return build_intrinsic(c->builder, intrinsic, &type, 1,
                           VALUES(x, LLVMConstInt(type, bound, (int64_t)bound < 0)));
}

static LLVMValueRef integer_to_integer(call *c, LLVMValueRef x, element from, element to,
                                       bool saturate) {
    if (saturate && least(from) < least(to)) x = build_bound(c, "llvm.smax", x, least(to));
    if (saturate && greatest(from) > greatest(to))
        x = build_bound(c, element_is_signed(from) ? "llvm.smin" : "llvm.umin", x, greatest(to));
    return LLVMBuildIntCast2(c->builder, x, element_type(c, to), element_is_signed(from), "");
}

static LLVMValueRef float_to_integer(call *c, LLVMValueRef x, element to, bool saturate,
                                     unsigned rounding) {
    static const char *const intrinsics[] = {
        [ROUND_TO_EVEN] = "llvm.roundeven", [ROUND_UP] = "llvm.ceil", [ROUND_DOWN] = "llvm.floor"};
    LLVMBuilderRef builder = c->builder;
    if (bits_of(LLVMTypeOf(x)) == 16)
        x = LLVMBuildFPExt(builder, x, element_type(c, ELEMENT_FLOAT), "");
    LLVMTypeRef real = LLVMTypeOf(x), integer = element_type(c, to);
    if (intrinsics[rounding]) x = build_intrinsic(builder, intrinsics[rounding], &real, 1, &x, 1);
    LLVMValueRef result =
        LLVMBuildCast(builder, element_is_signed(to) ? LLVMFPToSI : LLVMFPToUI, x, integer, "");
    if (!saturate) return LLVMBuildFreeze(builder, result, "");

    /* Selects, because x86 takes llvm.fptosi.sat one lane at a time. */
    const struct {
        LLVMRealPredicate relation;
        double bound;
        uint64_t result;
    } limits[] = {
        {LLVMRealOGE, ldexp(1, (int)element_bits(to) - element_is_signed(to)), greatest(to)},
        {LLVMRealOLE, (double)least(to), least(to)},
        {LLVMRealUNO, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        LLVMValueRef beyond =
            LLVMBuildFCmp(builder, limits[i].relation, x, LLVMConstReal(real, limits[i].bound), "");
        LLVMValueRef limit = LLVMConstInt(integer, limits[i].result, element_is_signed(to));
        result = LLVMBuildSelect(builder, beyond, limit, result, "");
    }
    return result;
}

static LLVMValueRef float_to_float(call *c, LLVMValueRef x, element from, element to,
                                   unsigned rounding) {
    bool nearest = rounding <= ROUND_TO_EVEN;
    if (element_bits(to) >= element_bits(from) || (nearest && element_bits(from) == 32) ||
        (nearest && to == ELEMENT_FLOAT))
        return LLVMBuildFPCast(c->builder, x, element_type(c, to), "");
    const char *helper = from == ELEMENT_FLOAT ? "float_to_half"
                         : to == ELEMENT_FLOAT ? "double_to_float"
                                               : "double_to_half";
    return build_helper(c, helper, x, int32(c, rounding));
}

static LLVMValueRef integer_to_float(call *c, LLVMValueRef x, element from, element to,
                                     unsigned rounding) {
    static const char *const helpers[2][2] = {{"ulong_to_float", "ulong_to_double"},
                                              {"long_to_float", "long_to_double"}};
    /* Float holds exactly every integer that is within the range of half. */
    if (to == ELEMENT_HALF)
        return float_to_float(c, integer_to_float(c, x, from, ELEMENT_FLOAT, ROUND_TO_EVEN),
                              ELEMENT_FLOAT, to, rounding);
    bool is_signed = element_is_signed(from);
    if (rounding <= ROUND_TO_EVEN || element_bits(from) < element_bits(to))
        return LLVMBuildCast(c->builder, is_signed ? LLVMSIToFP : LLVMUIToFP, x,
                             element_type(c, to), "");
    return build_helper(c, helpers[is_signed][to == ELEMENT_DOUBLE],
                        integer_to_integer(c, x, from, ELEMENT_LONG, false), int32(c, rounding));
}

LLVMValueRef build_conversion(call *c, LLVMValueRef value, element from, element to, bool saturate,
                              unsigned rounding) {
    unsigned lanes = lanes_of(LLVMTypeOf(value));
    LLVMValueRef results[MAX_LANES];
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef x = get_lane(c, value, i);
        if (element_is_float(from))
            results[i] = element_is_float(to) ? float_to_float(c, x, from, to, rounding)
                                              : float_to_integer(c, x, to, saturate, rounding);
        else
            results[i] = element_is_float(to) ? integer_to_float(c, x, from, to, rounding)
                                              : integer_to_integer(c, x, from, to, saturate);
    }
    return join_lanes(c, results, lanes);
}

LLVMValueRef expand_conversion(call *c) {
    static const char *const names[] = {"char", "uchar", "short", "ushort", "int",   "uint",
                                        "long", "ulong", "half",  "float",  "double"};
    static const char elements[] = "chstijlmHfd";
    const char *name = c->signature.name;
    parameter from = c->signature.parameters[0];
    if (!skip(&name, "convert_") || c->signature.count != 1 || !is_number(from)) return NULL;

    int to = skip_one_of(&name, names, COUNT_OF(names));
    skip_lanes(&name);
    bool saturate = skip(&name, "_sat");
    unsigned rounding = skip_rounding(&name);
    if (to < 0 || *name) return NULL;
    return build_conversion(c, c->arguments[0], from.element, (element)elements[to], saturate,
                            rounding);
}
