/* Exponentials for double, and the float functions that follow from an exponential. */
#include "math.h"

/* In the base whose natural logarithm is `scale`, and where that of 2 is high + low. */
static double exponential(double x, double extra, double scale, double high, double low) {
    if (__falx_has_avx512()) {
        x = x > 1100 ? 1100 : x; /* keeps a NaN, as fmin would not */
        x = x < -1100 ? -1100 : x;
    }
    double rounded = fma(x, 1 / high, DOUBLE_ROUNDER), whole = rounded - DOUBLE_ROUNDER;
    double rest = fma(whole, -high, x);
    rest = (low != 0 ? fma(whole, -low, rest) : rest) * scale + extra;
    double power = POLYNOMIAL(rest, 1, 1, 0x1.0000000000001p-1, 0x1.5555555555556p-3,
                              0x1.5555555553d56p-5, 0x1.11111111109afp-7, 0x1.6c16c17890eb4p-10,
                              0x1.a01a01a7c73c0p-13, 0x1.a019b8f9792eep-16, 0x1.71de0da24602dp-19,
                              0x1.28919ccaf9211p-22, 0x1.af38c67fbb53ep-26);
    if (__falx_has_avx512()) return x86_scale(power, whole);
    ulong exponent = as_ulong(rounded) << 52;
    if (!UNLIKELY(!(fabs(whole) < 1020))) return as_double(as_ulong(power) + exponent);

    if (!(fabs(whole) < 1100)) return x < 0 ? 0 : x + INFINITY;
    double step = x < 0 ? 0x1p-100 : 0x1p100;
    return as_double(as_ulong(power) + exponent - as_ulong(step) + as_ulong(1.0)) * step;
}

double exp_of_sum(double high, double low) {
    return exponential(high, low, 1, M_LN2, 0x1.abc9e3b39803fp-56);
}

/* Adding -0 changes nothing, and so costs nothing. */
OVERLOAD double exp(double x) { return exp_of_sum(x, -0.0); }
OVERLOAD double exp2(double x) { return exponential(x, -0.0, M_LN2, 1, 0); }
OVERLOAD double exp10(double x) {
    return exponential(x, -0.0, M_LN10, 0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59);
}

OVERLOAD float tanh(float x) {
    float a = fabs(x), square = x * x;
    float p = POLYNOMIAL(square, -0x1.555368p-2F, 0x1.10a720p-3F, -0x1.abb8fcp-5F, 0x1.ff9d02p-7F);
    float small = fma(p * square, a, a);
    float large = fma(reciprocal(native_exp2(a * (2 * M_LOG2E_F)) + 1), -2.0F, 1.0F);
    return copysign(a >= 0.6F ? large : small, x);
}

OVERLOAD float erf(float x) {
    float a = fabs(x);
    float p = POLYNOMIAL(x * x, 0x1.06eba2p-3F, -0x1.812670p-2F, 0x1.ce0890p-4F, -0x1.b59a8ap-6F,
                         0x1.421a12p-8F, -0x1.26a278p-11F);
    /* log2(erfc(a)) from 1 to 4, beyond which erf rounds to 1. */
    float rest = POLYNOMIAL(a < 4 ? a : 4, -0x1.0b91b8p-11F, -0x1.a03fe4p+0F, -0x1.d76e8ep-1F,
                            -0x1.30700cp-3F, 0x1.01b4d2p-5F, -0x1.15eefcp-8F, 0x1.18bae2p-12F);
    float small = fma(p, a, a), large = 1 - native_exp2(rest);
    return copysign(a >= 1 ? large : small, x);
}
