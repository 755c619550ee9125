/* Approximated functions that are the same on every target. */
#include "math.h"

#define IN_HALF_TURNS(T, letter)           \
    UNARY_FROM_LIBCLC(T, letter, acospi)   \
    ODD_FROM_LIBCLC(T, letter, asinpi)     \
    ODD_FROM_LIBCLC(T, letter, atanpi)     \
    BINARY_FROM_LIBCLC(T, letter, atan2pi) \
    UNARY_FROM_LIBCLC(T, letter, cospi)    \
    UNARY_FROM_LIBCLC(T, letter, sinpi)    \
    UNARY_FROM_LIBCLC(T, letter, tanpi)

IN_HALF_TURNS(float, f)
IN_HALF_TURNS(double, d)

#define POWERS(T, ...)                                                                         \
    /* |x| to a power that T cannot hold, and so is given as a sum. */                         \
    static OVERLOAD T pow_of_sum(T x, T high, T low) {                                         \
        T power = pow(fabs(x), high);                                                          \
        if (low == 0 || power == 0 || !isfinite(power)) return power;                          \
        return mad(power, low * log(fabs(x)), power);                                          \
    }                                                                                          \
                                                                                               \
    OVERLOAD T pown(T x, int n) {                                                              \
        T magnitude = pow_of_sum(x, (T)n, (T)((double)n - (T)n));                              \
        return n % 2 ? copysign(magnitude, x) : magnitude;                                     \
    }                                                                                          \
                                                                                               \
    OVERLOAD T rootn(T x, int n) {                                                             \
        if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;                                       \
        T high = 1 / (T)n, low = (T)fma((double)high, (double)-1 * n, 1.0) * high;             \
        T magnitude = pow_of_sum(x, high, low);                                                \
        return n % 2 ? copysign(magnitude, x) : magnitude;                                     \
    }                                                                                          \
                                                                                               \
    OVERLOAD T powr(T x, T y) {                                                                \
        bool undefined =                                                                       \
            !(x >= 0) || isnan(y) || (x == 1 && isinf(y)) || (y == 0 && (x == 0 || isinf(x))); \
        T power = pow(fabs(x), y);                                                             \
        return undefined ? NAN : power;                                                        \
    }
EACH_FLOAT(POWERS)

/* ---- Gamma ----------------------------------------------------------------------------------- */

double clc_lgamma_rdPi(double, private int *);

OVERLOAD double lgamma_r(double x, private int *sign) {
    double result = clc_lgamma_rdPi(x, sign);
    bool pole = x <= 0 && x == trunc(x);
    *sign = pole ? 0 : *sign;
    return pole ? INFINITY : result;
}

OVERLOAD double lgamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

/* libclc's float form overflows on the way for small negative operands. */
OVERLOAD float lgamma_r(float x, private int *sign) { return lgamma_r((double)x, sign); }
OVERLOAD float lgamma(float x) { return lgamma((double)x); }

/* libclc takes the exponential of lgamma, which is wrong by hundreds of ULP. */
enum { STIRLING_FROM = 12 };

/* Steps to within 1/2 of zero, where a Chebyshev fit gives 1 / gamma(1 + t). */
static double gamma_by_recurrence(double x) {
    double t = x - rint(x), product = 1;
    double p = POLYNOMIAL(t, 1, 0x1.2788cfc6fb619p-1, -0x1.4fcf4026afa2ep-1, -0x1.5815e8fa27070p-5,
                          0x1.5512320b43fbfp-3, -0x1.59af103c33358p-5, -0x1.3b4af284842acp-7,
                          0x1.d919c527225ddp-8, -0x1.317112cdf1782p-10, -0x1.c364fccf31d2ap-13,
                          0x1.0c8a78a9e1af1p-13, -0x1.51cef9e68440bp-16, -0x1.4faca92f845e7p-20,
                          0x1.3045d6e44720dp-20, -0x1.b9af0d0892934p-23, 0x1.5372033fab1cbp-28,
                          0x1.5ec1275340197p-28);
    int steps = rint(x);
#pragma nounroll
    for (int i = min(steps, 1); i < max(steps, 1); i++) product *= t + i;
    return steps > 0 ? product / p : 1 / (product * p);
}

/* Stirling's series, with gamma(x) = result * *root * *root, as the whole may overflow. */
static double gamma_by_series(double x, private double *root) {
    double inverse = 1 / x;
    double p = POLYNOMIAL(inverse * inverse, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680,
                          1.0 / 1188, -691.0 / 360360, 1.0 / 156);
    *root = pow(x, x / 2 - 0.25);
    return 0x1.40d931ff62706p+1 /* sqrt(2 pi) */ * exp(p * inverse) * exp(-x);
}

OVERLOAD double tgamma(double x) {
    if (isnan(x) || (x < 0 && x == trunc(x))) return NAN;
    if (fabs(x) < STIRLING_FROM) return x == 0 ? 1 / x : gamma_by_recurrence(x);
    double root, size = fmin(fabs(x), 200.0), rest = gamma_by_series(size, &root);
    if (x > 0) return rest * root * root;
    return M_PI / (sinpi(x) * size * rest * root) / root;
}

OVERLOAD float tgamma(float x) { return tgamma((double)x); }

/* ---- Functions that may be less accurate ----------------------------------------------------- */

OVERLOAD float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }

UNARY_AS(float, half_cos, cos)
UNARY_AS(float, half_exp, exp)
UNARY_AS(float, half_exp2, exp2)
UNARY_AS(float, half_exp10, exp10)
UNARY_AS(float, half_log, log)
UNARY_AS(float, half_log2, log2)
UNARY_AS(float, half_log10, log10)
UNARY_AS(float, half_recip, native_recip)
UNARY_AS(float, half_rsqrt, native_rsqrt)
UNARY_AS(float, half_sin, sin)
UNARY_AS(float, half_sqrt, native_sqrt)
UNARY_AS(float, half_tan, tan)
BINARY_AS(float, half_powr, powr)
OVERLOAD float half_divide(float x, float y) { return x / y; }
