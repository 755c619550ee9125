/* The approximated functions are put together for each target:
 *
 *     ptx = math.cl + fused.cl + ptx.cl
 *     avx = math.cl + fused.cl + cpu.cl + avx.cl
 *     sse = math.cl + cpu.cl + sse.cl     (no fused multiply-add)
 */
#pragma once

#include "primitives.h"

#define UNLIKELY(condition) __builtin_expect(condition, false)

/* Adding this to a float below 2^22 rounds it to an integer, which the sum's low bits hold. */
#define ROUNDER 0x1.8p23F

/* Logarithms to base 2, each as a float and what that leaves over. */
#define LOG2_E 0x1.715476p+0F, 0x1.4ae0c0p-26F
#define LOG2_10 0x1.a934f0p+1F, 0x1.2f346ep-24F

/* What fused.cl asks of a target, each within 2 ULP. */
float exp2_near_zero(float x); /* for |x| up to a little over 1/2 */
float reciprocal(float x);     /* for normal operands and results */

/* 2^(whole + part), where `rounded` is whole + ROUNDER, and |whole| is at most 250. */
static inline float exp2_in_parts(float rounded, float part) {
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
