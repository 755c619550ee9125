/* Conversions to floating point with a directed rounding: each rounds to nearest, and then moves to
 * a neighbour if that went the wrong way. */
#include "primitives.h"

/* What to add to the bits of the nearest value, given how its magnitude missed. */
static int correction(uint rounding, bool negative, bool too_small, bool too_large) {
    return rounding == (negative ? ROUND_DOWN : ROUND_UP) ? too_small : -too_large;
}

#define NARROW(From, To, U)                                                          \
    To From##_to_##To(From x, uint rounding) {                                       \
        To nearest = (To)x;                                                          \
        From back = fabs((From)nearest);                                             \
        int step = correction(rounding, signbit(x), back < fabs(x), fabs(x) < back); \
        return as_##To((U)(as_##U(nearest) + step));                                 \
    }

NARROW(double, float, uint)
NARROW(float, half, ushort)

/* Through float. To nearest, the first step rounds to odd, so that the second sees no false tie. */
half double_to_half(double x, uint rounding) {
    if (rounding > ROUND_TO_EVEN) return float_to_half(double_to_float(x, rounding), rounding);
    float truncated = double_to_float(x, ROUND_TO_ZERO);
    return (half)as_float(as_uint(truncated) | (truncated != x));
}

#define FROM_INTEGER(To, U)                                                                    \
    static To magnitude_to_##To(ulong x, bool negative, uint rounding) {                       \
        To nearest = (To)x;                                                                    \
        bool fits = nearest < (To)0x1p64;                                                      \
        ulong back = fits ? (ulong)nearest : ULONG_MAX;                                        \
        To result = as_##To(as_##U(nearest) +                                                  \
                            correction(rounding, negative, back < x, x < back || !fits));      \
        return negative ? -result : result;                                                    \
    }                                                                                          \
    To ulong_to_##To(ulong x, uint rounding) { return magnitude_to_##To(x, false, rounding); } \
    To long_to_##To(long x, uint rounding) { return magnitude_to_##To(abs(x), x < 0, rounding); }

FROM_INTEGER(float, uint)
FROM_INTEGER(double, ulong)
