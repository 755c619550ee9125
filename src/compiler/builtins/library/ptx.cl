/* Math on NVIDIA's GPUs: the hardware's approximate instructions, and libclc. */
#include "math.h"

/* Those with "ftz" take subnormal operands and results for zero, and are one instruction. */
float approximate_exp2(float) __asm__("llvm.nvvm.ex2.approx.f32");
float approximate_exp2_ftz(float) __asm__("llvm.nvvm.ex2.approx.ftz.f32");
float approximate_log2_ftz(float) __asm__("llvm.nvvm.lg2.approx.ftz.f");
float approximate_sin_ftz(float) __asm__("llvm.nvvm.sin.approx.ftz.f");
float approximate_cos_ftz(float) __asm__("llvm.nvvm.cos.approx.ftz.f");
float approximate_sqrt_ftz(float) __asm__("llvm.nvvm.sqrt.approx.ftz.f");
float approximate_rsqrt(float) __asm__("llvm.nvvm.rsqrt.approx.f");
float approximate_rsqrt_ftz(float) __asm__("llvm.nvvm.rsqrt.approx.ftz.f");
float approximate_reciprocal_ftz(float) __asm__("llvm.nvvm.rcp.approx.ftz.f");
double rough_reciprocal_ftz(double) __asm__("llvm.nvvm.rcp.approx.ftz.d");
double approximate_double_rsqrt(double) __asm__("llvm.nvvm.rsqrt.approx.d");
float saturate(float) __asm__("llvm.nvvm.saturate.f"); /* to [0, 1], free after an fma */

float exp2_near_zero(float x) { return approximate_exp2_ftz(x); }
OVERLOAD float reciprocal(float x) { return approximate_reciprocal_ftz(x); }

/* The instruction gives 20 bits, and one step of third order triples them. */
OVERLOAD double reciprocal(double x) {
    double guess = rough_reciprocal_ftz(x), error = fma(-x, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}

/* Payne and Hanek's reduction: of 1 / (2 pi), only 192 bits bear on the fraction of a turn. */
static double reduce_large(double x, private uint *quadrant) {
    static constant ulong inverse[] = {
        0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
        0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
        0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
        0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
        0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea,
    };
    uint skipped = (uint)(as_ulong(x) >> 52) - 1075 + 64;
    constant ulong *words = inverse + skipped / 64;
    ulong4 near = {words[0], words[1], words[2], words[3]};
    ulong3 window = __builtin_elementwise_fshl(near.xyz, near.yzw, (ulong3)skipped);
    ulong digits = (as_ulong(x) & ((1UL << 52) - 1)) | 1UL << 52;
    ulong carried = mul_hi(digits, window.z), low = digits * window.y + carried;
    ulong high = digits * window.x + mul_hi(digits, window.y) + (low < carried);
    *quadrant = (high + (1UL << 61)) >> 62;

    /* The signed fraction of a right angle, in three pieces that are each exact. */
    double first = (as_long(high << 2) >> 11) * 0x1p-53;
    double second = ((high & 0x1ff) << 44 | low >> 20) * 0x1p-106;
    double sum = first + second, rest = first - sum + second + (uint)(low & 0xfffff) * 0x1p-126;
    return isinf(x) ? NAN : fma(sum, M_PI_2, fma(rest, M_PI_2, sum * 0x1.1a62633145c07p-54));
}

#define SINCOS_OF_LARGE(T, ...)                 \
    OVERLOAD T##2 sincos_of_large(T x) {        \
        uint quadrant;                          \
        T rest = reduce_large(x, &quadrant);    \
        return sincos_of_parts(quadrant, rest); \
    }
EACH_FLOAT(SINCOS_OF_LARGE)

/* 2^(x * (high + low)). The whole part stops at the range of normal numbers, and the instruction
 * takes the rest, however large. Both factors must be positive, or an infinity would cancel. */
static float exponential(float x, float high, float low) {
    float biased = fma(saturate(fma(x, high / 252, 0.5F)), 252.0F, ROUNDER + 1);
    float part = fma(x, low, fma(x, high, ROUNDER + 127 - biased));
    return approximate_exp2_ftz(part) * as_float(as_uint(biased) << 23);
}

OVERLOAD float exp(float x) { return exponential(x, LOG2_E); }
OVERLOAD float exp10(float x) { return exponential(x, LOG2_10); }
UNARY_AS(float, exp2, approximate_exp2)
UNARY_AS(float, rsqrt, approximate_rsqrt)
UNARY_AS(double, rsqrt, approximate_double_rsqrt)

OVERLOAD half fma(half x, half y, half z) { return __builtin_elementwise_fma(x, y, z); }

UNARY_AS(float, native_cos, approximate_cos_ftz)
UNARY_AS(float, native_exp2, approximate_exp2_ftz)
UNARY_AS(float, native_log2, approximate_log2_ftz)
UNARY_AS(float, native_recip, approximate_reciprocal_ftz)
UNARY_AS(float, native_rsqrt, approximate_rsqrt_ftz)
UNARY_AS(float, native_sin, approximate_sin_ftz)
UNARY_AS(float, native_sqrt, approximate_sqrt_ftz)
OVERLOAD float native_divide(float x, float y) { return x * native_recip(y); }
OVERLOAD float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
OVERLOAD float native_exp10(float x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }
OVERLOAD float native_log(float x) { return native_log2(x) * M_LN2_F; }
OVERLOAD float native_log10(float x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
OVERLOAD float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }

#define UNARY(name) UNARY_FROM_LIBCLC(float, f, name) UNARY_FROM_LIBCLC(double, d, name)
#define ODD(name) UNARY_FROM_LIBCLC(float, f, name) ODD_FROM_LIBCLC(double, d, name)
#define BINARY(name) BINARY_FROM_LIBCLC(float, f, name) BINARY_FROM_LIBCLC(double, d, name)

UNARY(acos)
UNARY(acosh)
ODD(asin)
UNARY(asinh)
ODD(atan)
UNARY(atanh)
UNARY(cbrt)
ODD(expm1)
UNARY(log1p)
BINARY(atan2)
BINARY(hypot)

UNARY_FROM_LIBCLC(float, f, cosh)
UNARY_FROM_LIBCLC(float, f, sinh)
UNARY_FROM_LIBCLC(double, d, erfc)
ODD_FROM_LIBCLC(double, d, erf)
UNARY_FROM_LIBCLC(double, d, tanh)

/* libclc overflows on the way for a huge exponent, of which this one has the same effect. */
double clc_powdd(double, double);
OVERLOAD double pow(double x, double y) {
    return clc_powdd(x, isfinite(y) ? clamp(y, -0x1p64, 0x1p64) : y);
}

/* libclc indexes a table by the operand, however large. */
double clc_coshd(double), clc_sinhd(double);
OVERLOAD double cosh(double x) { return isnan(x) ? x : clc_coshd(clamp(x, -711.0, 711.0)); }
OVERLOAD double sinh(double x) { return isnan(x) ? x : clc_sinhd(clamp(x, -711.0, 711.0)); }

/* libclc gives zero for a subnormal result. */
float clc_erfcf(float);
OVERLOAD float erfc(float x) { return UNLIKELY(x > 9) ? erfc((double)x) : clc_erfcf(x); }
