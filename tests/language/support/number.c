#include "language/support/number.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

const number numbers[] = {
    {"char", 8, true},        {"uchar", 8},
    {"short", 16, true},      {"ushort", 16},
    {"int", 32, true},        {"uint", 32},
    {"long", 64, true},       {"ulong", 64},
    {"half", 16, true, 11},   {"float", 32, true, 24},
    {"double", 64, true, 53},
};

const number *integer_of(unsigned bits, bool is_signed) {
    return &numbers[2 * __builtin_ctz(bits / 8) + !is_signed];
}

static int bias(const number *type) { return (1 << (type->bits - type->precision - 1)) - 1; }

real number_greatest(const number *type) {
    if (type->precision) return ldexpl(1 - ldexpl(1, -type->precision), bias(type) + 1);
    return UINT64_MAX >> (64 - type->bits + type->is_signed);
}

real number_least(const number *type) {
    return type->is_signed ? -number_greatest(type) - !type->precision : 0;
}

real number_least_normal(const number *type) { return ldexpl(1, 1 - bias(type)); }

real number_ulp(const number *type, real x) {
    if (!type->precision) return 1;
    int exponent = x == 0 ? -bias(type) : isfinite(x) ? ilogbl(x) : bias(type);
    if (exponent > bias(type)) exponent = bias(type);
    if (exponent < 1 - bias(type)) exponent = 1 - bias(type);
    return ldexpl(1, exponent - type->precision + 1);
}

real number_round(const number *type, real x, real (*rounding)(real)) {
    real greatest = number_greatest(type), unit = number_ulp(type, x);
    if (!type->precision)
        return isnan(x) ? 0 : fminl(fmaxl(rounding(x), number_least(type)), greatest) + 0;
    if (!isfinite(x)) return x;
    real rounded = rounding(x / unit) * unit;
    if (fabsl(rounded) <= greatest) return rounded;
    return copysignl(rounding(copysignl(0.75, x)) == 0 ? greatest : INFINITY, x);
}

real number_from_bits(const number *type, uint64_t bits) {
    uint64_t sign = (uint64_t)1 << (type->bits - 1), rest = bits & (sign - 1);
    if (!type->precision) return (real)rest + (real)(bits & sign) * (type->is_signed ? -1 : 1);
    uint64_t hidden = (uint64_t)1 << (type->precision - 1), digits = rest % hidden;
    int field = (int)(rest / hidden);
    real magnitude =
        ldexpl(field ? digits + hidden : 2 * digits, field - bias(type) - type->precision + 1);
    if (field > 2 * bias(type)) magnitude = digits ? NAN : INFINITY;
    return bits & sign ? -magnitude : magnitude;
}

uint64_t number_to_bits(const number *type, real x) {
    if (!type->precision) return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    uint64_t sign = (uint64_t)(signbit(x) != 0) << (type->bits - 1);
    uint64_t hidden = (uint64_t)1 << (type->precision - 1);
    if (!isfinite(x)) return sign | (2 * bias(type) + 1) * hidden | (isnan(x) ? hidden / 2 : 0);
    real unit = number_ulp(type, x);
    uint64_t binades = ilogbl(unit / number_ulp(type, 0));
    return sign | (binades * hidden + (uint64_t)(fabsl(x) / unit));
}

real number_load(const number *type, const void *array, size_t index) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + index * type->bits / 8, type->bits / 8);
    return number_from_bits(type, bits);
}

void number_store(const number *type, void *array, size_t index, real x) {
    uint64_t bits = number_to_bits(type, x);
    memcpy((char *)array + index * type->bits / 8, &bits, type->bits / 8);
}

static real special_integer(const number *type, size_t index) {
    static const uint64_t values[SPECIAL_COUNT / 2] = {0,          1,
                                                       2,          3,
                                                       7,          8,
                                                       31,         33,
                                                       127,        128,
                                                       255,        256,
                                                       2049,       32767,
                                                       32768,      65520,
                                                       65535,      0x1000001,
                                                       INT32_MAX,  0x80000000,
                                                       UINT32_MAX, 0x20000000000001,
                                                       INT64_MAX,  1ULL << 63};
    return number_from_bits(type, index % 2 ? -values[index / 2] : values[index / 2]);
}

static real special_float(const number *type, size_t index) {
    real greatest = number_greatest(type), normal = number_least_normal(type);
    real tiny = number_ulp(type, 0), epsilon = number_ulp(type, 1);
    const real values[SPECIAL_COUNT / 2] = {
        0, tiny, normal - tiny, normal, greatest, INFINITY, NAN, 0.25, 0.5, 1 - epsilon / 2, 1,
        1 + epsilon, 1.5, 2, 2.5, 3, M_PI_2, M_PI, 1 / epsilon + 1, 0x1p31, 0x1p63,
        /* Where exp becomes subnormal, and where it and sinh overflow. */
        logl(normal) - 2, logl(greatest) * (1 - epsilon), logl(greatest) + 0.6};
    return number_round(type, index % 2 ? -values[index / 2] : values[index / 2], rintl);
}

real number_special(const number *type, size_t index) {
    return (type->precision ? special_float : special_integer)(type, index % SPECIAL_COUNT);
}

/* Within the range of an exponential, or close to where it overflows. */
static real near_limit(const number *type, real x, unsigned choice) {
    static const real bases[] = {2, M_E, 10};
    real limit = choice % 2 ? number_greatest(type) : number_ulp(type, 0);
    if (choice % 2) x = 1 + ldexpl(x, -(int)choice * type->precision / 32);
    return x * logl(limit) / logl(bases[choice % 3]);
}

real number_random(const number *type, uint64_t *seed) {
    uint64_t bits = test_random(seed), choice = test_random(seed);
    unsigned range = choice % 8, size = choice / 8 % 64;
    if (range < 2) return number_from_bits(type, bits);
    if (!type->precision) {
        if (range < 5) bits >>= size;
        else bits = range == 5 ? bits % 8 : range == 6 ? bits % 300 : (1ULL << size) + bits % 3;
        return number_from_bits(type, choice >> 63 ? -bits : bits);
    }
    real x = (real)(int64_t)bits * 0x1p-63L;
    switch (range) {
    case 2: x *= 2; break;
    case 3: x *= size % 2 ? 16 : 200; break;
    case 4: x = ldexpl(x, (int)size - 30); break;
    case 5: x = 1 + ldexpl(x, -(int)size % type->precision); break;
    case 6: x = size % 2 ? rintl(x * 600) / 2 : x * number_least_normal(type) * size; break;
    default: x = size % 2 ? near_limit(type, x, size / 2) : rintl(x * 500) * M_PI_2;
    }
    return number_round(type, x, rintl);
}

const char *text(const char *format, ...) {
    static char *recent[64];
    static size_t count;
    char **slot = &recent[count++ % COUNT(recent)];
    free(*slot);
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(slot, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    return *slot;
}
