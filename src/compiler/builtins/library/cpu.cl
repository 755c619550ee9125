/* Math on the CPU, from SLEEF. Its names end in their error bound in tenths of a ULP, and the
 * faster _u35 serves wherever OpenCL allows that much. */
#include "math.h"

BOTH_FROM_SLEEF(UNARY, acos, u35)
BOTH_FROM_SLEEF(UNARY, asin, u35)
BOTH_FROM_SLEEF(UNARY, atan, u35)
BOTH_FROM_SLEEF(BINARY, atan2, u35)
BOTH_FROM_SLEEF(BINARY, hypot, u35)

#define HALF_OF_EXP(T, ...)        \
    OVERLOAD T half_of_exp(T x) {  \
        T root = exp(fabs(x) / 2); \
        return root / 2 * root;    \
    }
EACH_FLOAT(HALF_OF_EXP)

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
