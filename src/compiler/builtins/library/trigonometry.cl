/* Sine, cosine and tangent. An angle is reduced to a count of right angles and a rest of at most
 * about pi/4 either way. The target takes the angles that are too large for that to be quick. */
#include "math.h"

/* Each is for an x that is not negative, with pi/2 as the sum of three numbers. */
static OVERLOAD float reduce(float x, private uint *quadrant) {
    float rounded = fma(x, M_2_PI_F, ROUNDER), count = rounded - ROUNDER;
    *quadrant = as_uint(rounded);
    return fma(count, 0x1.ee59dap-50F, fma(count, 0x1.777a5cp-25F, fma(count, -M_PI_2_F, x)));
}

static OVERLOAD double reduce(double x, private uint *quadrant) {
    double rounded = fma(x, M_2_PI, DOUBLE_ROUNDER), count = rounded - DOUBLE_ROUNDER;
    *quadrant = as_ulong(rounded);
    return fma(count, 0x1.f1976b7ed8fbcp-110,
               fma(count, -0x1.1a62633145c07p-54, fma(count, -M_PI_2, x)));
}

/* sin(x) = x + x^3 * result.x and cos(x) = 1 + x^2 * result.y */
static OVERLOAD float2 series(float square) {
    return (float2)(POLYNOMIAL(square, -0x1.555544p-3F, 0x1.1106c2p-7F, -0x1.9919cep-13F),
                    POLYNOMIAL(square, -0.5F, 0x1.55554ap-5F, -0x1.6c0c0ep-10F, 0x1.99db8ap-16F));
}

static OVERLOAD double2 series(double square) {
    return (double2)(POLYNOMIAL(square, -0x1.5555555555555p-3, 0x1.1111111110bb0p-7,
                                -0x1.a01a019e8302ap-13, 0x1.71de3795afe4bp-19,
                                -0x1.ae600a1f68747p-26, 0x1.5e0ac81b3d2d2p-33),
                     POLYNOMIAL(square, -0.5, 0x1.5555555555555p-5, -0x1.6c16c16c16965p-10,
                                0x1.a01a019f4e5bdp-16, -0x1.27e4fa176cda4p-22,
                                0x1.1eeb687779389p-29, -0x1.907d51765ae68p-37));
}

#define TRIGONOMETRY(T, U, large)                                                                  \
    /* Takes the sign bit from `sign`. */                                                          \
    static OVERLOAD T flip(T x, U sign) { return as_##T(as_##U(x) ^ (sign & as_##U((T) - 0.0))); } \
                                                                                                   \
    OVERLOAD T##2 sincos_of_parts(uint quadrant, T rest) {                                         \
        T square = rest * rest;                                                                    \
        T##2 p = series(square);                                                                   \
        T sine = fma(p.x, square * rest, rest), cosine = fma(p.y, square, (T)1);                   \
        return (T##2)(flip(quadrant & 1 ? cosine : sine, (U)quadrant << (BITS(T) - 2)),            \
                      flip(quadrant & 1 ? sine : cosine, (U)(quadrant + 1) << (BITS(T) - 2)));     \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T sincos(T x, private T *cosine) {                                                    \
        uint quadrant;                                                                             \
        T rest = reduce(fabs(x), &quadrant);                                                       \
        T##2 both = UNLIKELY(fabs(x) >= large) ? sincos_of_large(fabs(x))                          \
                                               : sincos_of_parts(quadrant, rest);                  \
        *cosine = both.y;                                                                          \
        return flip(both.x, as_##U(x));                                                            \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T sin(T x) {                                                                          \
        T cosine;                                                                                  \
        return sincos(x, &cosine);                                                                 \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T cos(T x) {                                                                          \
        T cosine;                                                                                  \
        sincos(x, &cosine);                                                                        \
        return cosine;                                                                             \
    }                                                                                              \
                                                                                                   \
    OVERLOAD T tan(T x) {                                                                          \
        T cosine, sine = sincos(x, &cosine);                                                       \
        return sine * reciprocal(cosine);                                                          \
    }

TRIGONOMETRY(float, uint, 0x1p17F)
TRIGONOMETRY(double, ulong, 0x1p40)
