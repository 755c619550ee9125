/* Error functions and cube roots. */
#include "math.h"

/* erfc(a) e^(a^2), from a polynomial in (a - k) / (a + k), for an `a` from zero to where erfc
 * underflows. */
static OVERLOAD float scaled_erfc(float a) {
    float inverse = reciprocal(a + 2);
    return inverse * POLYNOMIAL((a - 2) * inverse, 0x1.058672p+0F, -0x1.5fd38ep-1F, 0x1.1e2e12p-2F,
                                -0x1.2a7b02p-5F, -0x1.607a5cp-6F, 0x1.a5773ap-8F, 0x1.9348a0p-9F,
                                -0x1.72b6f8p-11F, -0x1.2766e0p-11F, -0x1.2f18b6p-14F);
}

static OVERLOAD double scaled_erfc(double a) {
    double inverse = reciprocal(a + 4);
    return inverse *
           POLYNOMIAL((a - 4) * inverse, 0x1.18932bf08e154p+0, -0x1.f3fe31ecb49bfp-1,
                      0x1.8be202d26c748p-1, -0x1.14eacb1ad0351p-1, 0x1.52cac2370e51ap-2,
                      -0x1.645fd8a4bcd9bp-3, 0x1.38dbd2c9778e3p-4, -0x1.b00c052af1b69p-6,
                      0x1.908f46bf8115ep-8, -0x1.269b5713cb346p-12, -0x1.dd281e17aeec8p-12,
                      0x1.72cdf4f792608p-13, -0x1.e832ea1fff0cep-19, -0x1.3c79a01538b26p-16,
                      0x1.3b5eb370563d2p-18, 0x1.801d3c9dd52adp-20, -0x1.c9ba48eab13d1p-21,
                      -0x1.72a0e1cbb6988p-24, 0x1.1283ff3cb1edcp-23, 0x1.5fd1e20dd9acdp-27,
                      -0x1.03a8cfa1ad2d1p-26, -0x1.c4a8c44b65373p-29);
}

#define ERFC(T, limit)                                                                    \
    OVERLOAD T erfc(T x) {                                                                \
        T a = fabs(x) > limit ? limit : fabs(x), square = a * a, scaled = scaled_erfc(a); \
        T tail = exp(-square) * fma(fma(-a, a, square), scaled, scaled);                  \
        return x < 0 ? 2 - tail : tail;                                                   \
    }
ERFC(float, 10.1F)
ERFC(double, 27.3)

OVERLOAD double erf(double x) {
    double a = fabs(x),
           small = fma(
               POLYNOMIAL(x * x, 0x1.06eba8214db68p-3, -0x1.812746b0379c1p-2, 0x1.ce2f21a040f66p-4,
                          -0x1.b82ce31203772p-6, 0x1.565bccfa44156p-8, -0x1.c02db0665e53dp-11,
                          0x1.f9a2be4f731a1p-14, -0x1.f4ca838adb73bp-17, 0x1.b981d78881a5dp-20,
                          -0x1.5c131500d3f88p-23, 0x1.d76af6ca49787p-27, -0x1.ac9585a44fe29p-31),
               a, a);
    double large = 1 - erfc(a > 6 ? 6 : a); /* short of subnormal numbers, which are slow */
    return copysign(a >= 1 ? large : small, x);
}

/* A third of the bits gives the inverse of the root to 4%. Each step is of fourth order. */
#define CBRT(T, U, LIMITS, guess, steps)                                                   \
    static OVERLOAD T refine_root(T r, T a) {                                              \
        T error = fma(-a * r, r * r, (T)1);                                                \
        return fma(POLYNOMIAL(error, (T)1 / 3, (T)2 / 9, (T)14 / 81), error * r, r);       \
    }                                                                                      \
                                                                                           \
    OVERLOAD T cbrt(T x) {                                                                 \
        bool is_tiny = fabs(x) < LIMITS##_MIN * 0x1p60F;                                   \
        T a = is_tiny ? fabs(x) * 0x1p90F : fabs(x);                                       \
        int top = as_##U(a) >> (BITS(T) - 32);                                             \
        T r = as_##T((U)(guess - (int)(top * (1.0F / 3))) << (BITS(T) - 32));              \
        _Pragma("unroll") for (int i = 0; i < steps; i++) r = refine_root(r, a);           \
        T square = r * r, root = a * square;                                               \
        root = fma(fma(-root * root, root, a), square * ((T)1 / 3), root);                 \
        return x == 0 || !isfinite(x) ? x : copysign(is_tiny ? root * 0x1p-30F : root, x); \
    }
CBRT(float, uint, FLT, 0x54a2fa8c, 1)
CBRT(double, ulong, DBL, 0x553ef0ff, 2)
