/* Without a fused multiply-add, SLEEF serves for the functions of fused.cl and avx.cl. */
#include "math.h"

UNARY_FROM_SLEEF(float, exp, expf_u10)
UNARY_FROM_SLEEF(float, exp2, exp2f_u10)
UNARY_FROM_SLEEF(float, exp10, exp10f_u10)
UNARY_FROM_SLEEF(float, log, logf_u10)
UNARY_FROM_SLEEF(float, log2, log2f_u10)
UNARY_FROM_SLEEF(float, log10, log10f_u10)
UNARY_FROM_SLEEF(float, sin, sinf_u35)
UNARY_FROM_SLEEF(float, cos, cosf_u35)
UNARY_FROM_SLEEF(float, tan, tanf_u35)
UNARY_FROM_SLEEF(float, tanh, tanhf_u35)
BINARY_FROM_SLEEF(float, pow, powf_u10)

OVERLOAD float sincos(float x, private float *cosine) {
    *cosine = cos(x);
    return sin(x);
}
