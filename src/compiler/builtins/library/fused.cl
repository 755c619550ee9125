/* The common float functions, for targets with a fused multiply-add. They use no tables and branch
 * only for rare operands, which suits SIMD lanes and warps alike. Each polynomial is a minimax fit
 * for relative error, with its coefficients rounded to float one by one, lowest first. */
#include "math.h"

/* ---- Logarithms ------------------------------------------------------------------------------ */

/* Splits a positive finite x into 2^exponent * (1 + result), with 1 + result in [sqrt(1/2),
 * sqrt(2)). */
static float split_near_one(float x, private float *exponent) {
    bool subnormal = x < FLT_MIN;
    uint bits = as_uint(subnormal ? x * 0x1p23F : x);
    uint field = (bits - as_uint(M_SQRT1_2_F)) & 0xff800000;
    *exponent = fma(as_int(field), 0x1p-23F, subnormal ? -23.0F : 0.0F);
    return as_float(bits - field) - 1;
}

static bool is_positive_and_finite(float x) { return as_uint(x) - 1 < as_uint(FLT_MAX); }

static float log_of_special(float x) { return x == 0 ? -INFINITY : x > 0 ? x : NAN; }

/* log(1 + f) - f */
static float log1p_tail(float f) {
    float p = -0x1.383ed6p-4F;
    p = fma(p, f, 0x1.087e60p-3F);
    p = fma(p, f, -0x1.0f4f0cp-3F);
    p = fma(p, f, 0x1.226b2ap-3F);
    p = fma(p, f, -0x1.542402p-3F);
    p = fma(p, f, 0x1.99a428p-3F);
    p = fma(p, f, -0x1.000438p-2F);
    p = fma(p, f, 0x1.555550p-2F);
    p = fma(p, f, -0x1.fffff8p-2F);
    return p * f * f;
}

/* In the base where the logarithms of 2 and of e are as given. */
static float logarithm(float x, float of_2, float of_e) {
    float exponent, f = split_near_one(x, &exponent);
    float result = fma(exponent, of_2, fma(f, of_e, log1p_tail(f) * of_e));
    return is_positive_and_finite(x) ? result : log_of_special(x);
}

OVERLOAD float log(float x) { return logarithm(x, M_LN2_F, 1); }
OVERLOAD float log2(float x) { return logarithm(x, 1, M_LOG2E_F); }
OVERLOAD float log10(float x) { return logarithm(x, 0x1.344136p-2F, M_LOG10E_F); }

/* ---- Powers ---------------------------------------------------------------------------------- */

/* log2(x) as the sum of two floats, from 2 atanh(s) / log(2) with s = f / (2 + f). */
static float2 precise_log2(float x) {
    const float slope = 0x1.715476p+1F, slope_rest = 0x1.4ae0c0p-25F;
    float exponent, f = split_near_one(x, &exponent);
    float inverse = reciprocal(2 + f), s = f * inverse, square = s * s;
    float s_rest = fma(-s, f, fma(s, -2.0F, f)) * inverse;
    float tail = fma(fma(0x1.b93ec2p-2F, square, 0x1.274ca0p-1F), square, 0x1.ec70d2p-1F);

    float high = fma(s, slope, exponent);
    float low = fma(s, slope, exponent - high);
    low = fma(s_rest, fma(square, slope, slope), low);
    low = fma(s, fma(tail, square, slope_rest), low);
    float sum = high + low;
    return (float2)(sum, high - sum + low);
}

/* Corrects what was computed as if x were positive, and x and y finite. */
static float pow_of_special(float x, float y, float magnitude) {
    bool whole = trunc(y) == y, odd = whole && trunc(y / 2) != y / 2;
    if (x == 0 || isinf(x) || isinf(y)) magnitude = (fabs(x) < 1) == (y < 0) ? INFINITY : 0;
    else if (x < 0 && !whole) magnitude = NAN;
    if (isunordered(x, y)) magnitude = NAN;
    if (y == 0 || x == 1 || (x == -1 && isinf(y))) magnitude = 1;
    return odd ? copysign(magnitude, x) : magnitude;
}

OVERLOAD float pow(float x, float y) {
    float2 logarithm = precise_log2(fabs(x));
    float high = y * logarithm.x;
    float low = fma(y, logarithm.y, fma(y, logarithm.x, -high));
    float rounded = high + ROUNDER;
    float result = exp2_in_parts(rounded, high - (rounded - ROUNDER) + low);
    if (UNLIKELY(!(fabs(high) < 200) | !is_positive_and_finite(x)))
        return pow_of_special(x, y, fabs(high) < 200 ? result : high > 0 ? INFINITY : 0);
    return result;
}

OVERLOAD float tanh(float x) {
    float a = fabs(x), square = x * x;
    float p = fma(0x1.ff9d02p-7F, square, -0x1.abb8fcp-5F);
    p = fma(fma(p, square, 0x1.10a720p-3F), square, -0x1.555368p-2F);
    float small = fma(p * square, a, a);
    float large = fma(reciprocal(native_exp2(a * (2 * M_LOG2E_F)) + 1), -2.0F, 1.0F);
    return copysign(a >= 0.6F ? large : small, x);
}

/* ---- Trigonometry ---------------------------------------------------------------------------- */

/* An angle of `quadrant` right angles and then `rest`, which is at most about pi/4 either way. */
typedef struct angle {
    uint quadrant;
    float rest;
} angle;

static ulong window(ulong high, ulong low, uint shift) {
    return __builtin_elementwise_fshl(high, low, (ulong)shift);
}

/* Payne and Hanek's method: only 96 bits of 1/(2 pi) bear on the fraction of a turn. */
static angle reduce_large(float x) {
    const ulong4 inverse = {0x0028be60db939105, 0x4a7f09d5f47d4d37, 0x7036d8a5664f10e4,
                            0x107f9458eaf7aef1}; /* 2^-8 / (2 pi) */
    uint shift = (as_uint(x) >> 23) - 150 + 8;
    ulong digits = (as_uint(x) & 0x7fffff) | 0x800000;
    ulong3 words = shift < 64 ? inverse.s012 : inverse.s123;
    ulong turn = digits * window(words.x, words.y, shift) +
                 (digits * (window(words.y, words.z, shift) >> 32) >> 32);
    float rest = (double)as_long(turn << 2) * (M_PI_2 * 0x1p-64);
    return (angle){(turn + (1UL << 61)) >> 62, isinf(x) ? NAN : rest};
}

/* For x that is not negative. */
static angle reduce(float x) {
    float rounded = fma(x, M_2_PI_F, ROUNDER), count = rounded - ROUNDER;
    float rest = fma(count, -0x1.921fb6p+0F, x);
    rest = fma(count, 0x1.777a5cp-25F, rest);
    rest = fma(count, 0x1.ee59dap-50F, rest);
    if (UNLIKELY(x >= 0x1p17F)) return reduce_large(x);
    return (angle){as_uint(rounded), rest};
}

static float sin_of_rest(float x) {
    float square = x * x;
    float p = fma(fma(-0x1.9919cep-13F, square, 0x1.1106c2p-7F), square, -0x1.555544p-3F);
    return fma(p, square * x, x);
}

static float cos_of_rest(float x) {
    float square = x * x;
    float p = fma(fma(0x1.99db8ap-16F, square, -0x1.6c0c0ep-10F), square, 0x1.55554ap-5F);
    return fma(fma(p, square, -0.5F), square, 1.0F);
}

/* Flips the sign of x if the top bit of `bits` is set. */
static float flip(float x, uint bits) { return as_float(as_uint(x) ^ (bits & 0x80000000)); }

static float sin_of(uint quadrant, float rest, uint sign) {
    float sine = sin_of_rest(rest), cosine = cos_of_rest(rest);
    return flip(quadrant & 1 ? cosine : sine, quadrant << 30 ^ sign);
}

OVERLOAD float sin(float x) {
    angle a = reduce(fabs(x));
    return sin_of(a.quadrant, a.rest, as_uint(x));
}

OVERLOAD float cos(float x) {
    angle a = reduce(fabs(x));
    return sin_of(a.quadrant + 1, a.rest, 0);
}

OVERLOAD float sincos(float x, private float *cosine) {
    angle a = reduce(fabs(x));
    *cosine = sin_of(a.quadrant + 1, a.rest, 0);
    return sin_of(a.quadrant, a.rest, as_uint(x));
}

OVERLOAD float tan(float x) {
    float cosine, sine = sincos(x, &cosine);
    return sine / cosine;
}
