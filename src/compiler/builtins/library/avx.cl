/* What the common functions need on a CPU, the exponentials for float, and rsqrt. */
#include "math.h"

#define FOR_COMMON_FUNCTIONS(T, f)                                                 \
    OVERLOAD T reciprocal(T x) { return 1 / x; }                                   \
    PURE T __falx_sleef_sin##f##_u10(T);                                           \
    PURE T __falx_sleef_cos##f##_u10(T);                                           \
    OVERLOAD T##2 sincos_of_large(T x) {                                           \
        return (T##2)(__falx_sleef_sin##f##_u10(x), __falx_sleef_cos##f##_u10(x)); \
    }

FOR_COMMON_FUNCTIONS(float, f)
FOR_COMMON_FUNCTIONS(double, )

bool has_rough_log2(void) { return false; }
float rough_log2(float x) { return NAN; }

float exp2_near_zero(float x) {
    return POLYNOMIAL(x, 1, 0x1.62e430p-1F, 0x1.ebfbdcp-3F, 0x1.c6af6ap-5F, 0x1.3b2de4p-7F,
                      0x1.5f159ap-10F, 0x1.417864p-13F);
}

/* 2^(x * (high + low)) */
static float exponential(float x, float high, float low) {
    float limit = 200 / high;
    x = x > limit ? limit : x; /* keeps a NaN, as fmin would not */
    x = x < -limit ? -limit : x;
    float rounded = fma(x, high, ROUNDER), part = fma(x, high, -(rounded - ROUNDER));
    return exp2_in_parts(rounded, low != 0 ? fma(x, low, part) : part);
}

OVERLOAD float exp(float x) { return exponential(x, LOG2_E); }
OVERLOAD float exp2(float x) { return exponential(x, 1, 0); }
OVERLOAD float exp10(float x) { return exponential(x, LOG2_10); }

BINARY_AS(double, pow, pow_by_parts)

/* The instruction gives 14 bits, and is exact where the error is NaN: at 0 and infinity. */
#define RSQRT(T, ...)                                                          \
    OVERLOAD T rsqrt(T x) {                                                    \
        if (!__falx_has_avx512()) return 1 / sqrt(x);                          \
        T rough = x86_rough_rsqrt(x), error = fma(-x * rough, rough, (T)1);    \
        T refined = fma(POLYNOMIAL(error, __VA_ARGS__) * rough, error, rough); \
        return isnan(error) ? rough : refined;                                 \
    }
RSQRT(float, 0.5F)
RSQRT(double, 1.0 / 2, 3.0 / 8, 5.0 / 16, 35.0 / 128)
