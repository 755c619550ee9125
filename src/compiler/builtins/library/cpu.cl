/* Math on the CPU, from SLEEF. Its names end in their error bound in tenths of a ULP, and the
 * faster _u35 serves wherever OpenCL allows that much. */
#include "math.h"

BOTH_FROM_SLEEF(UNARY, acos, u35)
BOTH_FROM_SLEEF(UNARY, asin, u35)
BOTH_FROM_SLEEF(UNARY, atan, u35)
BOTH_FROM_SLEEF(UNARY, atanh, u10)
BOTH_FROM_SLEEF(UNARY, cbrt, u10)
BOTH_FROM_SLEEF(UNARY, erfc, u15)
BOTH_FROM_SLEEF(UNARY, expm1, u10)
BOTH_FROM_SLEEF(BINARY, atan2, u35)
BOTH_FROM_SLEEF(BINARY, hypot, u35)
UNARY_FROM_SLEEF(double, erf, erf_u10)
UNARY_FROM_SLEEF(double, tanh, tanh_u35)

/* SLEEF gives these up short of the type's range. From `limit` on, `beyond` is as accurate. */
#define UP_TO(T, name, sleef_name, limit, beyond)        \
    PURE T __falx_sleef_##sleef_name(T);                 \
    OVERLOAD T name(T x) {                               \
        if (UNLIKELY(fabs(x) > (T)limit)) return beyond; \
        return __falx_sleef_##sleef_name(x);             \
    }

#define FULL_RANGE(T, f, exp_limit)                                             \
    static OVERLOAD T half_of_exp(T x) {                                        \
        T root = exp(fabs(x) / 2);                                              \
        return root / 2 * root;                                                 \
    }                                                                           \
    UP_TO(T, cosh, cosh##f##_u35, exp_limit, half_of_exp(x))                    \
    UP_TO(T, sinh, sinh##f##_u35, exp_limit, copysign(half_of_exp(x), x))       \
    UP_TO(T, acosh, acosh##f##_u10, 1e18, log(x) + (T)M_LN2)                    \
    UP_TO(T, asinh, asinh##f##_u10, 1e18, copysign(log(fabs(x)) + (T)M_LN2, x)) \
    UP_TO(T, log1p, log1p##f##_u10, 1e18, log(x))

FULL_RANGE(float, f, 88)
FULL_RANGE(double, , 709)

/* SLEEF overflows a little early. */
PURE double __falx_sleef_pow_u10(double, double);
OVERLOAD double pow(double x, double y) {
    double power = __falx_sleef_pow_u10(x, y);
    if (!UNLIKELY(isinf(power) && fabs(y) > 0.5)) return power;
    double root = __falx_sleef_pow_u10(fabs(x), y / 2);
    return y == 1 ? x : copysign(root * root, power);
}

OVERLOAD float rsqrt(float x) { return 1 / sqrt(x); }
OVERLOAD double rsqrt(double x) { return 1 / sqrt(x); }

UNARY_AS(float, native_cos, cos)
UNARY_AS(float, native_exp, exp)
UNARY_AS(float, native_exp2, exp2)
UNARY_AS(float, native_exp10, exp10)
UNARY_AS(float, native_log, log)
UNARY_AS(float, native_log2, log2)
UNARY_AS(float, native_log10, log10)
UNARY_AS(float, native_rsqrt, rsqrt)
UNARY_AS(float, native_sin, sin)
UNARY_AS(float, native_sqrt, sqrt)
UNARY_AS(float, native_tan, tan)
OVERLOAD float native_recip(float x) { return 1 / x; }
OVERLOAD float native_divide(float x, float y) { return x / y; }

half double_to_half(double x, uint rounding);

/* In double the sum is exact, unless it overflows half or the product is too small to count. */
OVERLOAD half fma(half x, half y, half z) {
    return double_to_half((double)x * y + z, ROUND_TO_EVEN);
}
