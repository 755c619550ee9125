/* Common and geometric functions. */
#include "primitives.h"

#define COMMON(T, ...)                                                             \
    OVERLOAD T min(T x, T y) { return fmin(x, y); }                                \
    OVERLOAD T max(T x, T y) { return fmax(x, y); }                                \
    OVERLOAD T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }      \
    OVERLOAD T degrees(T x) { return x * (T)(180 / M_PI); }                        \
    OVERLOAD T radians(T x) { return x * (T)(M_PI / 180); }                        \
    OVERLOAD T mix(T x, T y, T share) { return mad(y - x, share, x); }             \
    OVERLOAD T step(T edge, T x) { return x < edge ? 0 : 1; }                      \
    OVERLOAD T sign(T x) { return isnan(x) ? 0 : x == 0 ? x : copysign((T)1, x); } \
    OVERLOAD T smoothstep(T low, T high, T x) {                                    \
        T t = clamp((x - low) / (high - low), (T)0, (T)1);                         \
        return t * t * mad(t, (T) - 2, (T)3);                                      \
    }
EACH_FLOAT(COMMON)

#define PRODUCTS(T, ...)                                                           \
    OVERLOAD T dot(T a, T b) { return a * b; }                                     \
    OVERLOAD T dot(T##2 a, T##2 b) { return mad(a.y, b.y, a.x * b.x); }            \
    OVERLOAD T dot(T##3 a, T##3 b) { return mad(a.z, b.z, dot(a.xy, b.xy)); }      \
    OVERLOAD T dot(T##4 a, T##4 b) { return mad(a.w, b.w, dot(a.xyz, b.xyz)); }    \
    OVERLOAD T dot(T##8 a, T##8 b) { return dot(a.lo, b.lo) + dot(a.hi, b.hi); }   \
    OVERLOAD T dot(T##16 a, T##16 b) { return dot(a.lo, b.lo) + dot(a.hi, b.hi); } \
    OVERLOAD T##3 cross(T##3 a, T##3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }  \
    OVERLOAD T##4 cross(T##4 a, T##4 b) { return (T##4)(cross(a.xyz, b.xyz), 0); }
EACH_FLOAT(PRODUCTS)

/* A power of two that brings a vector to where its squares neither overflow nor lose bits. */
static OVERLOAD float safe_scale(float square) {
    return square < 0x1p-100F ? 0x1p100F : isinf(square) ? 0x1p-100F : 1;
}
static OVERLOAD double safe_scale(double square) {
    return square < 0x1p-900 ? 0x1p600 : isinf(square) ? 0x1p-600 : 1;
}

#define LENGTHS(T, V)                                                                          \
    OVERLOAD T length(V p) {                                                                   \
        T square = dot(p, p), scale = safe_scale(square);                                      \
        if (__builtin_expect(scale == 1, true)) return sqrt(square);                           \
        return sqrt(dot(p * scale, p * scale)) / scale;                                        \
    }                                                                                          \
    OVERLOAD T distance(V a, V b) { return length(a - b); }                                    \
    OVERLOAD V normalize(V p) {                                                                \
        T square = dot(p, p), scale = safe_scale(square);                                      \
        if (__builtin_expect(scale != 1, false)) {                                             \
            p *= scale;                                                                        \
            if (isinf(dot(p, p))) p = p == INFINITY ? (V)1 : p == -INFINITY ? (V)(-1) : p * 0; \
            square = dot(p, p);                                                                \
            if (square == 0) return p;                                                         \
        }                                                                                      \
        return p * rsqrt(square);                                                              \
    }

#define FAST_LENGTHS(V)                                                   \
    OVERLOAD float fast_length(V p) { return native_sqrt(dot(p, p)); }    \
    OVERLOAD float fast_distance(V a, V b) { return fast_length(a - b); } \
    OVERLOAD V fast_normalize(V p) {                                      \
        float square = dot(p, p);                                         \
        return square < FLT_MIN ? p : p * native_rsqrt(square);           \
    }

#define SCALAR_LENGTHS(T, ...)                            \
    OVERLOAD T length(T x) { return fabs(x); }            \
    OVERLOAD T distance(T a, T b) { return fabs(a - b); } \
    OVERLOAD T normalize(T x) { return isnan(x) ? x : sign(x); }
EACH_FLOAT(SCALAR_LENGTHS)
FAST_LENGTHS(float)

#define ALL_LENGTHS(n) LENGTHS(float, float##n) LENGTHS(double, double##n) FAST_LENGTHS(float##n)
ALL_LENGTHS(2)
ALL_LENGTHS(3)
ALL_LENGTHS(4)
