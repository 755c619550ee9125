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
