/* Integer functions, and those that pick bits, against 128-bit arithmetic. */
#include "language/support/formula.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

static uint64_t bits(const sample *s, real x) {
    return number_to_bits(s->type, x) & UINT64_MAX >> (64 - s->type->bits);
}

static real wrap(const sample *s, unsigned_wide x) {
    return number_from_bits(s->of->result, (uint64_t)x);
}

static real saturate(const sample *s, real x) { return number_round(s->type, x, truncl); }
static unsigned_wide product(real x, real y) { return (unsigned_wide)(wide)x * (wide)y; }

static real saturating_mad(const sample *s, real x, real y, real z) {
    return saturate(s, fabsl(x * y) > 0x1p100L ? x * y : (real)((wide)x * (wide)y + (wide)z));
}

static real count_zeros(const sample *s, real x, bool leading) {
    unsigned count = 0, width = s->type->bits;
    while (count < width && !(bits(s, x) >> (leading ? width - 1 - count : count) & 1)) count++;
    return count;
}

static real reverse(const sample *s, real x) {
    uint64_t reversed = 0;
    for (unsigned i = 0; i < s->type->bits; i++) reversed = reversed << 1 | (bits(s, x) >> i & 1);
    return wrap(s, reversed);
}

static real rotate(const sample *s, real x, real y) {
    unsigned_wide shifted = (unsigned_wide)bits(s, x) << bits(s, y) % s->type->bits;
    return wrap(s, shifted | shifted >> s->type->bits);
}

static real choose(const sample *s, real x, real y, real z) {
    return (s->of->lanes > 1 ? bits(s, z) >> (s->type->bits - 1) : z != 0) ? y : x;
}

/* X(name, expression, reference) */
#define SAME_TYPE(X)                                                                  \
    X(add_sat, "add_sat(x, y)", saturate(s, x + y))                                   \
    X(sub_sat, "sub_sat(x, y)", saturate(s, x - y))                                   \
    X(hadd, "hadd(x, y)", wrap(s, ((wide)x + (wide)y) >> 1))                          \
    X(rhadd, "rhadd(x, y)", wrap(s, ((wide)x + (wide)y + 1) >> 1))                    \
    X(min, "min(x, y)", fminl(x, y))                                                  \
    X(max, "max(x, y)", fmaxl(x, y))                                                  \
    X(clamp, "clamp(x, y, z)", y <= z ? fminl(fmaxl(x, y), z) : unspecified(s))       \
    X(clz, "clz(x)", count_zeros(s, x, true))                                         \
    X(ctz, "ctz(x)", count_zeros(s, x, false))                                        \
    X(popcount, "popcount(x)", __builtin_popcountll(bits(s, x)))                      \
    X(rotate, "rotate(x, y)", rotate(s, x, y))                                        \
    X(mul_hi, "mul_hi(x, y)", wrap(s, product(x, y) >> s->type->bits))                \
    X(mad_hi, "mad_hi(x, y, z)", wrap(s, (product(x, y) >> s->type->bits) + (wide)z)) \
    X(mad_sat, "mad_sat(x, y, z)", saturating_mad(s, x, y, z))                        \
    X(bit_reverse, "bit_reverse(x)", reverse(s, x))                                   \
    X(insert, "bitfield_insert(x, y, 2U, 5U)",                                        \
      wrap(s, (bits(s, x) & ~0x7cUL) | (bits(s, y) << 2 & 0x7c)))                     \
    X(insert_all, "bitfield_insert(x, y, 0U, 8 * (uint)sizeof(SCALAR))", y)           \
    PICKS(X)

#define PICKS(X)                                     \
    X(select, "select(x, y, z)", choose(s, x, y, z)) \
    X(bitselect, "bitselect(x, y, z)",               \
      wrap(s, (bits(s, x) & ~bits(s, z)) | (bits(s, y) & bits(s, z))))

#define DEFINE(name, expression, value) REFERENCE(name##_reference, value)
SAME_TYPE(DEFINE)
REFERENCE(abs_reference, fabsl(x))
REFERENCE(abs_diff_reference, fabsl(x - y))
REFERENCE(extract_reference, bits(s, x) >> 3 & 15)
REFERENCE(extract_signed_reference, (int)((bits(s, x) >> 3 & 15) ^ 8) - 8)
REFERENCE(upsample_reference, ldexpl(x, (int)s->type->bits) + bits(s, y))
REFERENCE(mad24_reference, fabsl(x) < 0x1p23 && fabsl(y) < 0x1p23
                               ? wrap(s, product(x, y) + (wide)(s->of->option ? z : 0))
                               : unspecified(s))

static void add(formula shape, const number *result, const char *expression,
                real (*reference)(sample *)) {
    shape.result = result;
    shape.expression = expression;
    shape.reference = reference;
    formula_add(shape);
}

#define ADD(name, expression, value) add(shape, type, expression, name##_reference);

static void add_all(const number *type, unsigned lanes) {
    formula shape = {.operands = {type, type, type}, .lanes = lanes};
    const number *natural = integer_of(type->bits, false);
    SAME_TYPE(ADD)
    add(shape, natural, "abs(x)", abs_reference);
    add(shape, natural, "abs_diff(x, y)", abs_diff_reference);
    add(shape, natural, "bitfield_extract_unsigned(x, 3U, 4U)", extract_reference);
    add(shape, integer_of(type->bits, true), "bitfield_extract_signed(x, 3U, 4U)",
        extract_signed_reference);
    if (type->bits < 64)
        add(shape, integer_of(2 * type->bits, type->is_signed),
            text("upsample(x, as_%s(y))", type_name(natural, lanes)), upsample_reference);
    if (type->bits != 32) return;
    add(shape, type, "mul24(x, y)", mad24_reference);
    shape.option = true;
    add(shape, type, "mad24(x, y, z)", mad24_reference);
}

TEST_BOTH_ROUTES(integer_functions_are_exact) {
    FOR_EACH_TYPE(type, CHAR, ULONG) add_all(type, 1);
    add_all(SHORT, 3);
    add_all(UINT, 2);
    formulas_check();
}

REFERENCE(float_select_reference, (s->of->lanes > 1 ? z < 0 : z != 0) ? y : x)

TEST_BOTH_ROUTES(floats_are_selected_by_lane_and_by_bit) {
    FOR_EACH_TYPE(type, HALF, DOUBLE) {
        for (unsigned lanes = 1; lanes <= 4; lanes += 3) {
            formula shape = {.operands = {type, type, type}, .lanes = lanes};
            add(shape, type, "bitselect(x, y, z)", bitselect_reference);
            shape.operands[2] = integer_of(type->bits, true);
            add(shape, type, "select(x, y, z)", float_select_reference);
        }
    }
    formulas_check();
}

/* The option has a bit for each operand whose bytes are signed. */
static real packed_dot(sample *s, real addend) {
    int signs = s->of->option;
    for (unsigned shift = 0; shift < 32; shift += 8)
        addend += number_from_bits(signs & 2 ? CHAR : UCHAR, bits(s, s->x) >> shift) *
                  number_from_bits(signs & 1 ? CHAR : UCHAR, bits(s, s->y) >> shift);
    return number_round(s->of->result, addend, truncl);
}
REFERENCE(dot_reference, packed_dot(s, 0))
REFERENCE(dot_acc_reference, packed_dot(s, z))

TEST_BOTH_ROUTES(integer_dot_products_are_exact) {
    static const char *const suffixes[] = {"uu_uint", "us_int", "su_int", "ss_int"};
    for (int signs = 0; signs < 4; signs++) {
        const number *sum = signs ? INT : UINT;
        formula shape = {.operands = {UINT, UINT, sum}, .option = signs};
        const char *operands = text("as_%s4(x), as_%s4(y)", (signs & 2 ? CHAR : UCHAR)->name,
                                    (signs & 1 ? CHAR : UCHAR)->name);
        add(shape, sum, text("dot(%s)", operands), dot_reference);
        add(shape, sum, text("dot_acc_sat(%s, z)", operands), dot_acc_reference);
        add(shape, sum, text("dot_4x8packed_%s(x, y)", suffixes[signs]), dot_reference);
        add(shape, sum, text("dot_acc_sat_4x8packed_%s(x, y, z)", suffixes[signs]),
            dot_acc_reference);
    }
    formulas_check();
}
