/* Logarithms, and powers. */
#include "math.h"

/* Splits a positive finite x into 2^exponent * (1 + result), where 1 + result lies within a factor
 * of sqrt(2) of 1. With AVX-512, any other x gives parts whose logarithms add up to its own. */
#define SPLIT(T, S, U, LIMITS)                                           \
    static OVERLOAD T split_near_one(T x, private T *exponent) {         \
        if (__falx_has_avx512()) {                                       \
            T mantissa = x86_mantissa(x);                                \
            bool is_high = mantissa > (T)M_SQRT2;                        \
            *exponent = is_high ? x86_exponent(x) + 1 : x86_exponent(x); \
            return (is_high ? mantissa / 2 : mantissa) - 1;              \
        }                                                                \
        const int digits = LIMITS##_MANT_DIG - 1;                        \
        bool subnormal = x < LIMITS##_MIN;                               \
        U bits = as_##U(subnormal ? x / LIMITS##_EPSILON : x);           \
        int field = as_##S(bits - as_##U((T)M_SQRT1_2)) >> digits;       \
        *exponent = field - (subnormal ? digits : 0);                    \
        return as_##T(bits - ((U)field << digits)) - 1;                  \
    }                                                                    \
    static OVERLOAD bool is_positive_and_finite(T x) {                   \
        return as_##U(x) - 1 < as_##U(LIMITS##_MAX);                     \
    }

SPLIT(float, int, uint, FLT)
SPLIT(double, long, ulong, DBL)

/* The same in half the integer operations, and for any x, as with AVX-512. */
static float split_by_rough_log2(float x, private float *exponent) {
    bool subnormal = x < FLT_MIN;
    x = subnormal ? x * 0x1p23F : x;
    float rounded = rough_log2(x) + ROUNDER;
    *exponent = rounded - (subnormal ? ROUNDER + 23 : ROUNDER);
    return as_float(as_uint(x) - (as_uint(rounded) << 23)) - 1;
}

/* log(1 + f) = f + result.x * result.y */
static OVERLOAD float2 log1p_tail(float f) {
    float p = POLYNOMIAL(f, -0x1.fffffap-2F, 0x1.5556f0p-2F, -0x1.0004a6p-2F, 0x1.98d39ap-3F,
                         -0x1.535c9ap-3F, 0x1.317d6ep-3F, -0x1.2502b0p-3F, 0x1.65e4d2p-4F);
    return (float2)(p * f, f);
}

/* From 2 atanh(s), where 2 s = f - s f. */
static OVERLOAD double2 log1p_tail(double f) {
    double s = f * reciprocal(2 + f), square = s * s;
    double p = POLYNOMIAL(square, 0x1.5555555555558p-1, 0x1.99999999952d8p-2, 0x1.2492492df26cep-2,
                          0x1.c71c62e40b94ep-3, 0x1.7462b5152e8a6p-3, 0x1.39fe52a20dc69p-3,
                          0x1.2b58f4c8d5f63p-3);
    return (double2)(fma(p, square, -f), s);
}

#define LOGARITHMS(T, ...)                                                                  \
    /* In the base where the logarithms of 2 and of e are as given. */                      \
    static OVERLOAD T logarithm(T x, T of_2, T of_e) {                                      \
        bool is_rough = sizeof x == sizeof(float) && has_rough_log2();                      \
        float whole = 0;                                                                    \
        T exponent, f = split_near_one(x, &exponent);                                       \
        if (is_rough) f = split_by_rough_log2(x, &whole), exponent = whole;                 \
        T##2 tail = log1p_tail(f);                                                          \
        T near = of_e == 1 ? fma(tail.x, tail.y, f) : fma(f, of_e, tail.x * tail.y * of_e); \
        T result = fma(exponent, of_2, near);                                               \
        if (__falx_has_avx512() || is_rough) return result;                                 \
        return is_positive_and_finite(x) ? result : x == 0 ? -INFINITY : x > 0 ? x : NAN;   \
    }                                                                                       \
    OVERLOAD T log(T x) { return logarithm(x, (T)M_LN2, (T)1); }                            \
    OVERLOAD T log2(T x) { return logarithm(x, (T)1, (T)M_LOG2E); }                         \
    OVERLOAD T log10(T x) { return logarithm(x, (T)0x1.34413509f79ffp-2, (T)M_LOG10E); }
EACH_FLOAT(LOGARITHMS)

/* ---- Powers ---------------------------------------------------------------------------------- */

/* log2(x) as the sum of two floats, from 2 atanh(s) / log(2) with s = f / (2 + f). */
static float2 precise_log2(float x) {
    const float slope = 0x1.715476p+1F, slope_rest = 0x1.4ae0c0p-25F;
    float exponent, f = split_near_one(x, &exponent);
    float inverse = reciprocal(2 + f), s = f * inverse, square = s * s;
    float s_rest = fma(-s, f, fma(s, -2.0F, f)) * inverse;
    float tail = POLYNOMIAL(square, 0x1.ec70d2p-1F, 0x1.274ca0p-1F, 0x1.b93ec2p-2F);

    float high = fma(s, slope, exponent);
    float low = fma(s, slope, exponent - high);
    low = fma(s_rest, fma(square, slope, slope), low);
    low = fma(s, fma(tail, square, slope_rest), low);
    float sum = high + low;
    return (float2)(sum, high - sum + low);
}

/* Corrects what was computed as if x were positive, and x and y finite. */
#define POW_OF_SPECIAL(T, ...)                                                                   \
    static OVERLOAD T pow_of_special(T x, T y, T magnitude) {                                    \
        bool whole = trunc(y) == y, odd = whole && trunc(y / 2) != y / 2;                        \
        if (x == 0 || isinf(x) || isinf(y)) magnitude = (fabs(x) < 1) == (y < 0) ? INFINITY : 0; \
        else if (x < 0 && !whole) magnitude = NAN;                                               \
        if (isunordered(x, y)) magnitude = NAN;                                                  \
        if (y == 0 || x == 1 || (x == -1 && isinf(y))) magnitude = 1;                            \
        return odd ? copysign(magnitude, x) : magnitude;                                         \
    }
EACH_FLOAT(POW_OF_SPECIAL)

OVERLOAD float pow(float x, float y) {
    float2 binary = precise_log2(fabs(x));
    float high = y * binary.x;
    float low = fma(y, binary.y, fma(y, binary.x, -high));
    float rounded = high + ROUNDER;
    float result = exp2_in_parts(rounded, high - (rounded - ROUNDER) + low);
    if (UNLIKELY(!(fabs(high) < 200) | !is_positive_and_finite(x)))
        return pow_of_special(x, y, fabs(high) < 200 ? result : high > 0 ? INFINITY : 0);
    return result;
}

/* a + b as a sum of two, for an `a` that is zero or at least as large. */
static double2 exact_sum(double a, double b) { return (double2)(a + b, a - (a + b) + b); }

/* log(x) as the sum of two doubles. Of 2 atanh(s), the first two terms need both. */
static double2 precise_log(double x) {
    const double two_thirds = 2.0 / 3, two_thirds_rest = 0x1.5555555555555p-55;
    double exponent, f = split_near_one(x, &exponent);
    double inverse = reciprocal(2 + f), s = f * inverse;
    double s_rest = fma(-s, f, fma(s, -2.0, f)) * inverse;
    double square = s * s, cube = square * s, term = cube * two_thirds;
    double cube_rest = fma(fma(s, s, -square), s, fma(square, s, -cube));
    double tail = fma(POLYNOMIAL(square, 0x1.999999999999ep-2, 0x1.249249248e532p-2,
                                 0x1.c71c71d7e7d70p-3, 0x1.745d09f085360p-3, 0x1.3b18b8e7bb15fp-3,
                                 0x1.1018af16a6335p-3, 0x1.0878816aa2ffap-3),
                      square, two_thirds_rest);
    double low = fma(cube, tail, fma(cube_rest, two_thirds, fma(cube, two_thirds, -term)));
    low = fma(exponent, 0x1.9ef35793c7673p-41, fma(s_rest, fma(square, 2.0, 2.0), low));

    double2 first = exact_sum(exponent * 0x1.62e42fefa2p-1, 2 * s),
            second = exact_sum(first.x, term);
    return exact_sum(second.x, first.y + second.y + low);
}

double pow_by_parts(double x, double y) {
    double2 natural = precise_log(fabs(x));
    double high = y * natural.x;
    double result = exp_of_sum(high, fma(y, natural.y, fma(y, natural.x, -high)));
    if (UNLIKELY(!(fabs(high) < 1000) | !is_positive_and_finite(x)))
        return pow_of_special(x, y, fabs(high) < 1000 ? result : high > 0 ? INFINITY : 0);
    return result;
}
