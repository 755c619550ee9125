/* Built-ins that pick bits and lanes, whatever their type. */
#include "compiler/builtins/call.h"

static LLVMValueRef build_is_negative(call *c, LLVMValueRef x) {
    return LLVMBuildICmp(c->builder, LLVMIntSLT, x, LLVMConstNull(LLVMTypeOf(x)), "");
}

static LLVMValueRef expand_any_or_all(call *c, LLVMOpcode combine) {
    LLVMValueRef x = c->arguments[0];
    if (!is_integer(LLVMTypeOf(x))) return NULL;
    LLVMValueRef bits = get_lane(c, x, 0);
    for (unsigned i = 1; i < lanes_of(LLVMTypeOf(x)); i++)
        bits = LLVMBuildBinOp(c->builder, combine, bits, get_lane(c, x, i), "");
    return LLVMBuildZExt(c->builder, build_is_negative(c, bits), element_type(c, ELEMENT_INT), "");
}

static LLVMValueRef expand_select(call *c) {
    LLVMValueRef mask = c->arguments[2];
    unsigned lanes = lanes_of(LLVMTypeOf(mask));
    if (!is_integer(LLVMTypeOf(mask)) || lanes != c->signature.parameters[0].lanes) return NULL;
    mask = lanes > 1 ? build_is_negative(c, mask) : LLVMBuildIsNotNull(c->builder, mask, "");
    return LLVMBuildSelect(c->builder, mask, c->arguments[1], c->arguments[0], "");
}

static LLVMValueRef expand_bitselect(call *c) {
    LLVMTypeRef type = LLVMTypeOf(c->arguments[0]);
    if (LLVMTypeOf(c->arguments[2]) != type) return NULL;
    LLVMValueRef a = build_bits(c, c->arguments[0]), b = build_bits(c, c->arguments[1]);
    LLVMValueRef flips = LLVMBuildAnd(c->builder, LLVMBuildXor(c->builder, a, b, ""),
                                      build_bits(c, c->arguments[2]), "");
    return LLVMBuildBitCast(c->builder, LLVMBuildXor(c->builder, a, flips, ""), type, "");
}

/* Picks by a tree of selects, which folds for a constant mask and otherwise stays in registers. */
static LLVMValueRef expand_shuffle(call *c, unsigned sources) {
    LLVMValueRef mask = c->arguments[sources], results[MAX_LANES];
    unsigned width = c->signature.parameters[0].lanes, lanes = lanes_of(LLVMTypeOf(mask));
    if (!is_integer(LLVMTypeOf(mask)) || width == 3) return NULL;
    for (unsigned lane = 0; lane < lanes; lane++) {
        LLVMValueRef choices[2 * MAX_LANES] = {0}, index = get_lane(c, mask, lane);
        for (unsigned i = 0; i < width * sources; i++)
            choices[i] = get_lane(c, c->arguments[i / width], i % width);
        for (unsigned bit = width * sources / 2; bit; bit /= 2) {
            LLVMValueRef weight = LLVMConstInt(LLVMTypeOf(index), bit, false);
            LLVMValueRef upper =
                LLVMBuildIsNotNull(c->builder, LLVMBuildAnd(c->builder, index, weight, ""), "");
            for (unsigned i = 0; i < bit; i++)
                choices[i] = LLVMBuildSelect(c->builder, upper, choices[i + bit], choices[i], "");
        }
        results[lane] = choices[0];
    }
    return join_lanes(c, results, lanes);
}

LLVMValueRef expand_selection(call *c) {
    const char *name = c->signature.name;
    unsigned count = c->signature.count;
    for (unsigned i = 0; i < count; i++)
        if (!is_number(c->signature.parameters[i])) return NULL;

    if (count == 1 && strcmp(name, "any") == 0) return expand_any_or_all(c, LLVMOr);
    if (count == 1 && strcmp(name, "all") == 0) return expand_any_or_all(c, LLVMAnd);
    if (count == 2 && strcmp(name, "shuffle") == 0) return expand_shuffle(c, 1);
    if (count != 3 || LLVMTypeOf(c->arguments[0]) != LLVMTypeOf(c->arguments[1])) return NULL;
    if (strcmp(name, "shuffle2") == 0) return expand_shuffle(c, 2);
    if (strcmp(name, "select") == 0) return expand_select(c);
    return strcmp(name, "bitselect") == 0 ? expand_bitselect(c) : NULL;
}
