/* expm1 and log1p, and the hyperbolic functions that follow from them. */
#include "math.h"

/* (e^x - 1 - x) / x^2, for |x| up to log(2) / 2. */
static OVERLOAD float expm1_tail(float x) {
    return POLYNOMIAL(x, 0x1.000000p-1F, 0x1.555556p-3F, 0x1.5554e8p-5F, 0x1.1110e0p-7F,
                      0x1.6d43d2p-10F, 0x1.a1258cp-13F);
}
static OVERLOAD double expm1_tail(double x) {
    return POLYNOMIAL(x, 0x1.0000000000000p-1, 0x1.5555555555557p-3, 0x1.5555555555556p-5,
                      0x1.11111111100b6p-7, 0x1.6c16c16c162bfp-10, 0x1.a01a01abfc8ddp-13,
                      0x1.a01a01a6e448ep-16, 0x1.71de01f07539bp-19, 0x1.27e4db3f36203p-22,
                      0x1.af4e70dd7207dp-26, 0x1.1f7350a074034p-29);
}

/* exp(x) overflows from `limit` on, and log(2) is M_LN2 and `ln2_rest`. */
#define HYPERBOLIC(T, U, LIMITS, rounder, ln2_rest, limit)                                        \
    OVERLOAD T expm1(T x) {                                                                       \
        T near = x > limit + 1 ? limit + 1 : x; /* keeps a NaN, as fmin would not */              \
        near = near < -40 ? -40 : near;                                                           \
        T rounded = fma(near, (T)M_LOG2E, rounder), whole = rounded - rounder;                    \
        T rest = fma(whole, -ln2_rest, fma(whole, (T) - M_LN2, near));                            \
        T small = fma(expm1_tail(rest), rest * rest, rest);                                       \
        T half_power = as_##T((as_##U(rounded) << (LIMITS##_MANT_DIG - 1)) + as_##U((T)0.5));     \
        return copysign(whole == 0 ? small : 2 * fma(half_power, small, half_power - (T)0.5), x); \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T log1p(T x) {                                                                       \
        T sum = 1 + x, lost = x - (sum - 1), rough = log(sum);                                    \
        return copysign(isfinite(rough) ? rough + lost / sum : rough, x);                         \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T sinh(T x) {                                                                        \
        if (UNLIKELY(fabs(x) > limit)) return copysign(half_of_exp(x), x);                        \
        T grown = expm1(fabs(x));                                                                 \
        return copysign((grown + grown / (grown + 1)) / 2, x);                                    \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T cosh(T x) {                                                                        \
        if (UNLIKELY(fabs(x) > limit)) return half_of_exp(x);                                     \
        T power = exp(fabs(x));                                                                   \
        return fma(power, (T)0.5, (T)0.5 / power);                                                \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T asinh(T x) {                                                                       \
        T a = fabs(x);                                                                            \
        bool is_huge = a > (T)1e18;                                                               \
        T result = log1p(is_huge ? a : a + a * a / (1 + sqrt(fma(a, a, (T)1))));                  \
        return copysign(is_huge ? result + (T)M_LN2 : result, x);                                 \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T acosh(T x) {                                                                       \
        T over = x - 1;                                                                           \
        bool is_huge = x > (T)1e18;                                                               \
        T result = log1p(is_huge ? x : over + sqrt(fma(over, over, 2 * over)));                   \
        return x < 1 ? NAN : is_huge ? result + (T)M_LN2 : result;                                \
    }                                                                                             \
                                                                                                  \
    OVERLOAD T atanh(T x) { return copysign(log1p(2 * fabs(x) / (1 - fabs(x))) / 2, x); }

HYPERBOLIC(float, uint, FLT, ROUNDER, -0x1.05c610p-29F, 88)
HYPERBOLIC(double, ulong, DBL, DOUBLE_ROUNDER, 0x1.abc9e3b39803fp-56, 709)

OVERLOAD double tanh(double x) {
    double shrunk = expm1(-2 * fabs(x));
    return copysign(shrunk / (shrunk + 2), x);
}
