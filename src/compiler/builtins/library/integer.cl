/* Integer functions, with cl_khr_extended_bit_ops and cl_khr_integer_dot_product. */
#include "primitives.h"

#define SIMPLE(T, U, ...)                                                                  \
    OVERLOAD U abs(T x) { return x < 0 ? -(U)x : x; }                                      \
    OVERLOAD U abs_diff(T x, T y) { return x > y ? (U)x - (U)y : (U)y - (U)x; }            \
    OVERLOAD T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }           \
    OVERLOAD T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }           \
    OVERLOAD T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }                         \
    OVERLOAD T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }                        \
    OVERLOAD T min(T x, T y) { return y < x ? y : x; }                                     \
    OVERLOAD T max(T x, T y) { return x < y ? y : x; }                                     \
    OVERLOAD T clamp(T x, T low, T high) { return min(max(x, low), high); }                \
    OVERLOAD T clz(T x) { return __builtin_clzg((U)x, BITS(T)); }                          \
    OVERLOAD T ctz(T x) { return __builtin_ctzg((U)x, BITS(T)); }                          \
    OVERLOAD T popcount(T x) { return __builtin_popcountg((U)x); }                         \
    OVERLOAD T rotate(T x, T by) { return __builtin_elementwise_fshl((U)x, (U)x, (U)by); } \
    OVERLOAD T mad_hi(T x, T y, T z) { return (U)mul_hi(x, y) + (U)z; }                    \
    OVERLOAD T bit_reverse(T x) { return __builtin_elementwise_bitreverse(x); }
EACH_INTEGER(SIMPLE)

#define BIT_FIELDS(T, U, ...)                                                           \
    static OVERLOAD U low_bits(T like, uint count) {                                    \
        return count >= BITS(T) ? ~(U)0 : ((U)1 << count) - 1;                          \
    }                                                                                   \
    OVERLOAD T bitfield_insert(T base, T field, uint offset, uint count) {              \
        U mask = low_bits(base, count) << offset;                                       \
        return (base & ~mask) | ((U)field << offset & mask);                            \
    }                                                                                   \
    OVERLOAD U bitfield_extract_unsigned(T base, uint offset, uint count) {             \
        return (U)base >> offset & low_bits(base, count);                               \
    }                                                                                   \
    OVERLOAD __typeof__(bitfield_extract_signed((T)0, 0U, 0U)) bitfield_extract_signed( \
        T base, uint offset, uint count) {                                              \
        U sign = count ? (U)1 << (count - 1) : 0;                                       \
        return (bitfield_extract_unsigned(base, offset, count) ^ sign) - sign;          \
    }
EACH_INTEGER(BIT_FIELDS)

#define BY_WIDENING(T, U, Wide, least, greatest)                            \
    OVERLOAD T mul_hi(T x, T y) { return (Wide)x * y >> BITS(T); }          \
    OVERLOAD T mad_sat(T x, T y, T z) {                                     \
        return clamp((Wide)((Wide)x * y + z), (Wide)least, (Wide)greatest); \
    }                                                                       \
    OVERLOAD Wide upsample(T high, U low) { return (ulong)high << BITS(T) | low; }

BY_WIDENING(char, uchar, short, CHAR_MIN, CHAR_MAX)
BY_WIDENING(uchar, uchar, ushort, 0, UCHAR_MAX)
BY_WIDENING(short, ushort, int, SHRT_MIN, SHRT_MAX)
BY_WIDENING(ushort, ushort, uint, 0, USHRT_MAX)
BY_WIDENING(int, uint, long, INT_MIN, INT_MAX)
BY_WIDENING(uint, uint, ulong, 0, UINT_MAX)

/* From halves, since neither SIMD lanes nor a GPU have a wider product. */
OVERLOAD ulong mul_hi(ulong x, ulong y) {
    ulong x_low = (uint)x, x_high = x >> 32, y_low = (uint)y, y_high = y >> 32;
    ulong first = x_high * y_low + (x_low * y_low >> 32);
    ulong second = x_low * y_high + (uint)first;
    return x_high * y_high + (first >> 32) + (second >> 32);
}

OVERLOAD long mul_hi(long x, long y) {
    return mul_hi((ulong)x, (ulong)y) - (x < 0 ? y : 0) - (y < 0 ? x : 0);
}

OVERLOAD ulong mad_sat(ulong x, ulong y, ulong z) {
    return mul_hi(x, y) ? ULONG_MAX : add_sat(x * y, z);
}

OVERLOAD long mad_sat(long x, long y, long z) {
    ulong low = (ulong)x * y + z;
    long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
    if (high == (long)low >> 63) return low;
    return high < 0 ? LONG_MIN : LONG_MAX;
}

OVERLOAD int mul24(int x, int y) { return (uint)x * y; }
OVERLOAD uint mul24(uint x, uint y) { return x * y; }
OVERLOAD int mad24(int x, int y, int z) { return (uint)x * y + z; }
OVERLOAD uint mad24(uint x, uint y, uint z) { return x * y + z; }

#define DOT(Result, A, B, signs)                                                            \
    OVERLOAD Result dot(A a, B b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; } \
    OVERLOAD Result dot_acc_sat(A a, B b, Result sum) { return add_sat(dot(a, b), sum); }   \
    OVERLOAD Result dot_4x8packed_##signs##_##Result(uint a, uint b) {                      \
        return dot(as_##A(a), as_##B(b));                                                   \
    }                                                                                       \
    OVERLOAD Result dot_acc_sat_4x8packed_##signs##_##Result(uint a, uint b, Result sum) {  \
        return dot_acc_sat(as_##A(a), as_##B(b), sum);                                      \
    }

DOT(uint, uchar4, uchar4, uu)
DOT(int, char4, char4, ss)
DOT(int, uchar4, char4, us)
DOT(int, char4, uchar4, su)
