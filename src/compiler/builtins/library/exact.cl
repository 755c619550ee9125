/* Floating-point functions that need no approximation: relations, rounding, and taking numbers
 * apart. Half is here only where going through float would change the result. */
#include "primitives.h"

#define RELATIONS(T, ...)                                           \
    OVERLOAD int isequal(T x, T y) { return x == y; }               \
    OVERLOAD int isnotequal(T x, T y) { return x != y; }            \
    OVERLOAD int isgreater(T x, T y) { return x > y; }              \
    OVERLOAD int isgreaterequal(T x, T y) { return x >= y; }        \
    OVERLOAD int isless(T x, T y) { return x < y; }                 \
    OVERLOAD int islessequal(T x, T y) { return x <= y; }           \
    OVERLOAD int islessgreater(T x, T y) { return x < y || x > y; } \
    OVERLOAD int isordered(T x, T y) { return x == x && y == y; }   \
    OVERLOAD int isunordered(T x, T y) { return x != x || y != y; } \
    OVERLOAD int isfinite(T x) { return fabs(x) < INFINITY; }       \
    OVERLOAD int isinf(T x) { return fabs(x) == INFINITY; }         \
    OVERLOAD int isnan(T x) { return x != x; }
EACH_FLOAT(RELATIONS)

#define ROUNDING(T, ...)                                                      \
    OVERLOAD T ceil(T x) { return __builtin_elementwise_ceil(x); }            \
    OVERLOAD T floor(T x) { return __builtin_elementwise_floor(x); }          \
    OVERLOAD T trunc(T x) { return __builtin_elementwise_trunc(x); }          \
    OVERLOAD T rint(T x) { return __builtin_elementwise_roundeven(x); }       \
    OVERLOAD T round(T x) {                                                   \
        T whole = trunc(x);                                                   \
        return fabs(x - whole) >= (T)0.5 ? whole + copysign((T)1, x) : whole; \
    }                                                                         \
    OVERLOAD T modf(T x, private T *whole) {                                  \
        *whole = trunc(x);                                                    \
        return copysign(isinf(x) ? 0 : x - *whole, x);                        \
    }
EACH_FLOAT(ROUNDING)

#define ARITHMETIC(T, ...)                                                       \
    OVERLOAD T fma(T x, T y, T z) { return __builtin_elementwise_fma(x, y, z); } \
    OVERLOAD T sqrt(T x) { return __builtin_elementwise_sqrt(x); }               \
    OVERLOAD T fmin(T x, T y) { return __builtin_elementwise_minnum(x, y); }     \
    OVERLOAD T fmax(T x, T y) { return __builtin_elementwise_maxnum(x, y); }     \
    OVERLOAD T fdim(T x, T y) { return x <= y ? 0 : x - y; }                     \
    OVERLOAD T maxmag(T x, T y) {                                                \
        return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y);       \
    }                                                                            \
    OVERLOAD T minmag(T x, T y) {                                                \
        return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y);       \
    }
EACH_FLOAT(ARITHMETIC)

#define BY_BITS(T, U, LIMITS)                                                                 \
    OVERLOAD T fabs(T x) { return __builtin_elementwise_abs(x); }                             \
    OVERLOAD T copysign(T x, T y) { return __builtin_elementwise_copysign(x, y); }            \
    OVERLOAD T mad(T x, T y, T z) { _Pragma("OPENCL FP_CONTRACT ON") return x * y + z; }      \
    OVERLOAD int signbit(T x) { return as_##U(x) >> (BITS(T) - 1); }                          \
    OVERLOAD int isnormal(T x) { return fabs(x) >= LIMITS##_MIN && fabs(x) <= LIMITS##_MAX; } \
    OVERLOAD T nan(U code) { return as_##T((U)(as_##U((T)NAN) | code)); }                     \
    OVERLOAD T nextafter(T x, T y) {                                                          \
        if (x != x || y != y) return x + y;                                                   \
        if (x == y) return y;                                                                 \
        if (x == 0) return copysign(as_##T((U)1), y);                                         \
        return as_##T((U)(as_##U(x) + ((x < y) == (x > 0) ? 1 : -1)));                        \
    }                                                                                         \
    OVERLOAD T fract(T x, private T *whole) {                                                 \
        *whole = __builtin_elementwise_floor(x);                                              \
        if (x == 0 || fabs(x) == INFINITY) return copysign((T)0, x);                          \
        T part = x - *whole, below_one = 1 - LIMITS##_EPSILON / 2;                            \
        return part > below_one ? below_one : part;                                           \
    }

BY_BITS(half, ushort, HALF)
BY_BITS(float, uint, FLT)
BY_BITS(double, ulong, DBL)

#define EXPONENTS(T, U, LIMITS)                                                                 \
    static OVERLOAD T scale(T x, int exponent) {                                                \
        return x * as_##T((U)(exponent + LIMITS##_MAX_EXP - 1) << (LIMITS##_MANT_DIG - 1));     \
    }                                                                                           \
                                                                                                \
    OVERLOAD T frexp(T x, private int *exponent) {                                              \
        int lift = fabs(x) < LIMITS##_MIN ? LIMITS##_MANT_DIG : 0;                              \
        U bits = as_##U(scale(x, lift)), field = as_##U((T)INFINITY);                           \
        bool plain = x != 0 && isfinite(x);                                                     \
        int biased = (bits & field) >> (LIMITS##_MANT_DIG - 1);                                 \
        *exponent = plain ? biased - (LIMITS##_MAX_EXP - 2) - lift : 0;                         \
        return plain ? as_##T((bits & ~field) | as_##U((T)0.5)) : x;                            \
    }                                                                                           \
                                                                                                \
    /* In two steps of which the first is exact, so that a subnormal result is rounded once. */ \
    OVERLOAD T ldexp(T x, int by) {                                                             \
        int exponent, limit = LIMITS##_MAX_EXP + 2 * LIMITS##_MANT_DIG;                         \
        T fraction = frexp(x, &exponent);                                                       \
        exponent = clamp(exponent + clamp(by, -4 * limit, 4 * limit), -limit, limit);           \
        return scale(scale(fraction, exponent >> 1), exponent - (exponent >> 1));               \
    }                                                                                           \
                                                                                                \
    OVERLOAD int ilogb(T x) {                                                                   \
        int exponent;                                                                           \
        frexp(x, &exponent);                                                                    \
        return x == 0 ? FP_ILOGB0 : isnan(x) ? FP_ILOGBNAN : isinf(x) ? INT_MAX : exponent - 1; \
    }                                                                                           \
                                                                                                \
    OVERLOAD T logb(T x) { return x == 0 ? -INFINITY : isfinite(x) ? ilogb(x) : fabs(x); }

EXPONENTS(float, uint, FLT)
EXPONENTS(double, ulong, DBL)

#define REMAINDERS(T, U, LIMITS)                                                                \
    /* |x| modulo |y|, and the low bits of the quotient. Each round divides off as many bits as \
     * leave the quotient wrong by at most one, so the fma is exact. */                         \
    static OVERLOAD T divide(T x, T y, private uint *quotient) {                                \
        *quotient = 0;                                                                          \
        if (!isfinite(x) || !(fabs(y) > 0)) return NAN;                                         \
        if (fabs(x) < fabs(y)) return fabs(x);                                                  \
        T whole = trunc(fabs(x) / fabs(y)), over = fma(-whole, fabs(y), fabs(x));               \
        if (__builtin_expect(whole < 0x1p22F, true)) {                                          \
            *quotient = (int)whole - (over < 0);                                                \
            return over < 0 ? over + fabs(y) : over;                                            \
        }                                                                                       \
        int x_exponent, y_exponent;                                                             \
        T rest = frexp(fabs(x), &x_exponent), divisor = frexp(fabs(y), &y_exponent);            \
        int left = x_exponent - y_exponent;                                                     \
        _Pragma("nounroll") do {                                                                \
            int bits = min(left, sizeof(T) == 4 ? 22 : 29);                                     \
            rest = scale(rest, bits);                                                           \
            T digit = trunc(rest / divisor);                                                    \
            rest = fma(-digit, divisor, rest);                                                  \
            *quotient = (*quotient << bits) + (int)digit - (rest < 0);                          \
            rest = rest < 0 ? rest + divisor : rest;                                            \
            left -= bits;                                                                       \
        }                                                                                       \
        while (left);                                                                           \
        return ldexp(rest, y_exponent);                                                         \
    }                                                                                           \
                                                                                                \
    OVERLOAD T fmod(T x, T y) {                                                                 \
        uint quotient;                                                                          \
        return copysign(divide(x, y, &quotient), x);                                            \
    }                                                                                           \
                                                                                                \
    OVERLOAD T remquo(T x, T y, private int *low_bits) {                                        \
        uint quotient;                                                                          \
        T rest = divide(x, y, &quotient), other = fabs(y) - rest;                               \
        bool up = rest > other || (rest == other && quotient % 2);                              \
        int magnitude = (quotient + up) & 127;                                                  \
        *low_bits = signbit(x) != signbit(y) ? -magnitude : magnitude;                          \
        rest = up ? -other : rest;                                                              \
        return signbit(x) ? -rest : rest;                                                       \
    }                                                                                           \
                                                                                                \
    OVERLOAD T remainder(T x, T y) {                                                            \
        int low_bits;                                                                           \
        return remquo(x, y, &low_bits);                                                         \
    }

REMAINDERS(float, uint, FLT)
REMAINDERS(double, ulong, DBL)
