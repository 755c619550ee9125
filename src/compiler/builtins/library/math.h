/* The functions that are approximated. Where there is a fused multiply-add, the common ones are in
 * exponentials.cl, logarithms.cl and trigonometry.cl. Those use no tables and branch only for rare
 * operands, which suits SIMD lanes and warps alike. The rest come from SLEEF or libclc:
 *
 *     ptx = math.cl + the common ones + ptx.cl + hyperbolic.cl + special.cl
 *     avx = math.cl + the common ones + cpu.cl + avx.cl + hyperbolic.cl + special.cl
 *     sse = math.cl + cpu.cl + sse.cl
 *
 * Polynomials for float are minimax fits for relative error, with their coefficients rounded one by
 * one, lowest first. Those for double are Chebyshev fits. */
#pragma once

#include "primitives.h"

#define UNLIKELY(condition) __builtin_expect(condition, false)

/* Adding one of these to a number of less than a third its size rounds that to an integer, which
 * the sum's low bits then hold. */
#define ROUNDER 0x1.8p23F
#define DOUBLE_ROUNDER 0x1.8p52

/* Coefficients go from the lowest power up. */
#define POLYNOMIAL(x, ...)                                                \
    ({                                                                    \
        __auto_type at_ = (x);                                            \
        const __typeof__(at_) terms_[] = {__VA_ARGS__};                   \
        int i_ = sizeof terms_ / sizeof at_ - 1;                          \
        __typeof__(at_) sum_ = terms_[i_];                                \
        _Pragma("unroll") while (i_--) sum_ = mad(sum_, at_, terms_[i_]); \
        sum_;                                                             \
    })

/* Logarithms to base 2, each as a float and what that leaves over. */
#define LOG2_E 0x1.715476p+0F, 0x1.4ae0c0p-26F
#define LOG2_10 0x1.a934f0p+1F, 0x1.2f346ep-24F

/* Instructions for which other processors need several. Use them only if __falx_has_avx512(). */
PURE bool __falx_has_avx512(void);
#define X86_UNARY(T, name, instruction) \
    PURE T __falx_x86_##instruction(T); \
    static inline OVERLOAD T name(T x) { return __falx_x86_##instruction(x); }
#define X86_INSTRUCTIONS(T, suffix)                    \
    X86_UNARY(T, x86_exponent, getexp_##suffix)        \
    X86_UNARY(T, x86_mantissa, getmant_##suffix)       \
    X86_UNARY(T, x86_rough_rsqrt, rsqrt14_##suffix)    \
    PURE T __falx_x86_scalef_##suffix(T, T);           \
    static inline OVERLOAD T x86_scale(T x, T power) { \
        return __falx_x86_scalef_##suffix(x, power);   \
    }
X86_INSTRUCTIONS(float, ps)
X86_INSTRUCTIONS(double, pd)

/* What the common functions ask of a target, each within 3 ULP. */
float exp2_near_zero(float x);      /* for |x| up to a little over 1/2 */
OVERLOAD float reciprocal(float x); /* of a normal number, or for float also of infinity */
OVERLOAD double reciprocal(double x);
OVERLOAD float2 sincos_of_large(float x); /* for a positive x, which may be infinite */
OVERLOAD double2 sincos_of_large(double x);

/* If the target has a quick one: log2(x) to a few digits, with a subnormal x taken for zero. */
bool has_rough_log2(void);
float rough_log2(float x);

/* The sine and cosine of `quadrant` right angles and `rest`. */
OVERLOAD float2 sincos_of_parts(uint quadrant, float rest);
OVERLOAD double2 sincos_of_parts(uint quadrant, double rest);

/* e^(high + low), where `low` is far below one. */
double exp_of_sum(double high, double low);
/* e^|x| / 2, which may be finite where e^|x| is not. */
OVERLOAD float half_of_exp(float x);
OVERLOAD double half_of_exp(double x);
/* Needs no tables. */
double pow_by_parts(double x, double y);

/* 2^(whole + part), where `rounded` is whole + ROUNDER, and |whole| is at most 250. */
static inline float exp2_in_parts(float rounded, float part) {
    if (__falx_has_avx512()) return x86_scale(exp2_near_zero(part), rounded - ROUNDER);
    int whole = as_int(rounded) - as_int(ROUNDER), first = whole >> 1;
    return exp2_near_zero(part) * as_float((first + 127) << 23) *
           as_float((whole - first + 127) << 23);
}

/* Define a function as another of the same type. */
#define UNARY_AS(T, name, other) \
    OVERLOAD T name(T x) { return other(x); }
#define BINARY_AS(T, name, other) \
    OVERLOAD T name(T x, T y) { return other(x, y); }

/* The build renames libclc's functions to clc_, their name, and the letters of their operands. */
#define UNARY_FROM_LIBCLC(T, letter, name) \
    T clc_##name##letter(T);               \
    UNARY_AS(T, name, clc_##name##letter)
/* For those that lose the sign of zero. */
#define ODD_FROM_LIBCLC(T, letter, name)  \
    T clc_##name##letter(T);              \
    OVERLOAD T name(T x) {                \
        T result = clc_##name##letter(x); \
        return x == 0 ? x : result;       \
    }
#define BINARY_FROM_LIBCLC(T, letter, name) \
    T clc_##name##letter##letter(T, T);     \
    BINARY_AS(T, name, clc_##name##letter##letter)

#define UNARY_FROM_SLEEF(T, name, sleef_name) \
    PURE T __falx_sleef_##sleef_name(T);      \
    UNARY_AS(T, name, __falx_sleef_##sleef_name)
#define BINARY_FROM_SLEEF(T, name, sleef_name) \
    PURE T __falx_sleef_##sleef_name(T, T);    \
    BINARY_AS(T, name, __falx_sleef_##sleef_name)
#define BOTH_FROM_SLEEF(ARITY, name, bound)          \
    ARITY##_FROM_SLEEF(float, name, name##f_##bound) \
        ARITY##_FROM_SLEEF(double, name, name##_##bound)
