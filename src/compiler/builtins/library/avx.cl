/* What the common functions need on a CPU, and the exponentials for float. */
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

float exp2_near_zero(float x) {
    return POLYNOMIAL(x, 1, 0x1.62e430p-1F, 0x1.ebfbdcp-3F, 0x1.c6af6ap-5F, 0x1.3b2de4p-7F,
                      0x1.5f159ap-10F, 0x1.417864p-13F);
}

/* 2^(x * (high + low)) */
static float exponential(float x, float high, float low) {
    float limit = 200 / high;
    x = x > limit ? limit : x; /* keeps a NaN, as fmin would not */
    x = x < -limit ? -limit : x;
    float rounded = fma(x, high, ROUNDER), part = fma(x, high, ROUNDER - rounded);
    return exp2_in_parts(rounded, low != 0 ? fma(x, low, part) : part);
}

OVERLOAD float exp(float x) { return exponential(x, LOG2_E); }
OVERLOAD float exp2(float x) { return exponential(x, 1, 0); }
OVERLOAD float exp10(float x) { return exponential(x, LOG2_10); }
