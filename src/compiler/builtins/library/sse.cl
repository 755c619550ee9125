/* Without a fused multiply-add, SLEEF serves for the common functions too. */
#include "math.h"

BOTH_FROM_SLEEF(UNARY, exp2, u10)
BOTH_FROM_SLEEF(UNARY, exp10, u10)
BOTH_FROM_SLEEF(UNARY, log, u10)
BOTH_FROM_SLEEF(UNARY, log2, u10)
BOTH_FROM_SLEEF(UNARY, log10, u10)
BOTH_FROM_SLEEF(UNARY, sin, u35)
BOTH_FROM_SLEEF(UNARY, cos, u35)
BOTH_FROM_SLEEF(UNARY, tan, u35)
UNARY_FROM_SLEEF(float, erf, erff_u10)
UNARY_FROM_SLEEF(float, exp, expf_u10)
UNARY_FROM_SLEEF(float, tanh, tanhf_u35)
BINARY_FROM_SLEEF(float, pow, powf_u10)
BOTH_FROM_SLEEF(UNARY, atanh, u10)
BOTH_FROM_SLEEF(UNARY, cbrt, u10)
BOTH_FROM_SLEEF(UNARY, erfc, u15)
BOTH_FROM_SLEEF(UNARY, expm1, u10)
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

/* SLEEF overflows a little early. */
PURE double __falx_sleef_exp_u10(double);
OVERLOAD double exp(double x) {
    bool close = x > 709.78;
    return __falx_sleef_exp_u10(close ? x - 1 : x) * (close ? M_E : 1);
}

#define SINCOS(T, ...)                          \
    OVERLOAD T sincos(T x, private T *cosine) { \
        *cosine = cos(x);                       \
        return sin(x);                          \
    }
EACH_FLOAT(SINCOS)
