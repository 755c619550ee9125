/* What fused.cl needs on a CPU, and the exponentials that follow from it. */
#include "math.h"

float reciprocal(float x) { return 1 / x; }

float exp2_near_zero(float x) {
    float p = fma(0x1.417864p-13F, x, 0x1.5f159ap-10F);
    p = fma(p, x, 0x1.3b2de4p-7F);
    p = fma(p, x, 0x1.c6af6ap-5F);
    p = fma(p, x, 0x1.ebfbdcp-3F);
    p = fma(p, x, 0x1.62e430p-1F);
    return fma(p, x, 1.0F);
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
