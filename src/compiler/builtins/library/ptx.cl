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
float saturate(float) __asm__("llvm.nvvm.saturate.f"); /* to [0, 1], free after an fma */

float exp2_near_zero(float x) { return approximate_exp2_ftz(x); }
float reciprocal(float x) { return approximate_reciprocal_ftz(x); }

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
ODD(erf)
ODD(expm1)
UNARY(log1p)
BINARY(atan2)
BINARY(hypot)

UNARY_FROM_LIBCLC(float, f, cosh)
UNARY_FROM_LIBCLC(float, f, sinh)
UNARY_FROM_LIBCLC(double, d, erfc)
UNARY_FROM_LIBCLC(double, d, exp)
UNARY_FROM_LIBCLC(double, d, exp2)
UNARY_FROM_LIBCLC(double, d, exp10)
UNARY_FROM_LIBCLC(double, d, log)
UNARY_FROM_LIBCLC(double, d, log2)
UNARY_FROM_LIBCLC(double, d, log10)
ODD_FROM_LIBCLC(double, d, sin)
UNARY_FROM_LIBCLC(double, d, cos)
ODD_FROM_LIBCLC(double, d, tan)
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

double clc_sincosdPd(double, private double *);
OVERLOAD double sincos(double x, private double *cosine) {
    double sine = clc_sincosdPd(x, cosine);
    return x == 0 ? x : sine;
}
