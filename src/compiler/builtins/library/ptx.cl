/* Math on NVIDIA's GPUs: the hardware's approximate instructions, and libclc. */
#include "math.h"

/* Those with "ftz" take subnormal operands and results for zero, and are one instruction. */
float approximate_exp2(float) __asm__("llvm.nvvm.ex2.approx.f32");
float approximate_exp2_ftz(float) __asm__("llvm.nvvm.ex2.approx.ftz.f32");
float approximate_log2_ftz(float) __asm__("llvm.nvvm.lg2.approx.ftz.f");
float approximate_sin_ftz(float) __asm__("llvm.nvvm.sin.approx.ftz.f");
float approximate_cos_ftz(float) __asm__("llvm.nvvm.cos.approx.ftz.f");
float approximate_sqrt_ftz(float) __asm__("llvm.nvvm.sqrt.approx.ftz.f");
float approximate_rsqrt(float) __asm__("llvm.nvvm.rsqrt.approx.f");
float approximate_rsqrt_ftz(float) __asm__("llvm.nvvm.rsqrt.approx.ftz.f");
float approximate_reciprocal_ftz(float) __asm__("llvm.nvvm.rcp.approx.ftz.f");
float approximate_quotient(float, float) __asm__("llvm.nvvm.div.full");
double rough_reciprocal_ftz(double) __asm__("llvm.nvvm.rcp.approx.ftz.d");
double approximate_double_rsqrt(double) __asm__("llvm.nvvm.rsqrt.approx.d");
float saturate(float) __asm__("llvm.nvvm.saturate.f"); /* to [0, 1], free after an fma */

bool has_rough_log2(void) { return true; }
float rough_log2(float x) { return approximate_log2_ftz(x); }
float exp2_near_zero(float x) { return approximate_exp2_ftz(x); }
OVERLOAD float reciprocal(float x) { return approximate_reciprocal_ftz(x); }

/* The instruction gives 20 bits, and one step of third order triples them. */
OVERLOAD double reciprocal(double x) {
    double guess = rough_reciprocal_ftz(x), error = fma(-x, guess, 1.0);
    return fma(fma(error, error, error), guess, guess);
}

/* Payne and Hanek's reduction: of 1 / (2 pi), only 192 bits bear on the fraction of a turn. */
static double reduce_large(double x, private uint *quadrant) {
    static constant ulong inverse[] = {
        0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410,
        0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf,
        0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e,
        0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d, 0xd3d18fd9a797fa8b,
        0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea,
    };
    uint skipped = (uint)(as_ulong(x) >> 52) - 1075 + 64;
    constant ulong *words = inverse + skipped / 64;
    ulong4 near = {words[0], words[1], words[2], words[3]};
    ulong3 window = __builtin_elementwise_fshl(near.xyz, near.yzw, (ulong3)skipped);
    ulong digits = (as_ulong(x) & ((1UL << 52) - 1)) | 1UL << 52;
    ulong carried = mul_hi(digits, window.z), low = digits * window.y + carried;
    ulong high = digits * window.x + mul_hi(digits, window.y) + (low < carried);
    *quadrant = (high + (1UL << 61)) >> 62;

    /* The signed fraction of a right angle, in three pieces that are each exact. */
    double first = (as_long(high << 2) >> 11) * 0x1p-53;
    double second = ((high & 0x1ff) << 44 | low >> 20) * 0x1p-106;
    double sum = first + second, rest = first - sum + second + (uint)(low & 0xfffff) * 0x1p-126;
    return isinf(x) ? NAN : fma(sum, M_PI_2, fma(rest, M_PI_2, sum * 0x1.1a62633145c07p-54));
}

#define SINCOS_OF_LARGE(T, ...)                 \
    OVERLOAD T##2 sincos_of_large(T x) {        \
        uint quadrant;                          \
        T rest = reduce_large(x, &quadrant);    \
        return sincos_of_parts(quadrant, rest); \
    }
EACH_FLOAT(SINCOS_OF_LARGE)

/* 2^(x * (high + low)). The whole part stops at the range of normal numbers, and the instruction
 * takes the rest, however large. Both factors must be positive, or an infinity would cancel. */
static float exponential(float x, float high, float low) {
    float biased = fma(saturate(fma(x, high / 252, 0.5F)), 252.0F, ROUNDER + 1);
    float part = fma(x, low, fma(x, high, ROUNDER + 127 - biased));
    return approximate_exp2_ftz(part) * as_float(as_uint(biased) << 23);
}

OVERLOAD float exp(float x) { return exponential(x, LOG2_E); }
OVERLOAD float exp10(float x) { return exponential(x, LOG2_10); }
UNARY_AS(float, exp2, approximate_exp2)
UNARY_AS(float, rsqrt, approximate_rsqrt)
UNARY_AS(double, rsqrt, approximate_double_rsqrt)

OVERLOAD half fma(half x, half y, half z) { return __builtin_elementwise_fma(x, y, z); }

UNARY_AS(float, native_cos, approximate_cos_ftz)
UNARY_AS(float, native_exp2, approximate_exp2_ftz)
UNARY_AS(float, native_log2, approximate_log2_ftz)
UNARY_AS(float, native_recip, approximate_reciprocal_ftz)
UNARY_AS(float, native_rsqrt, approximate_rsqrt_ftz)
UNARY_AS(float, native_sin, approximate_sin_ftz)
UNARY_AS(float, native_sqrt, approximate_sqrt_ftz)
OVERLOAD float native_divide(float x, float y) { return x * native_recip(y); }
OVERLOAD float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
OVERLOAD float native_exp10(float x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }
OVERLOAD float native_log(float x) { return native_log2(x) * M_LN2_F; }
OVERLOAD float native_log10(float x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
OVERLOAD float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }

#define HALF_OF_EXP(T, ...) \
    OVERLOAD T half_of_exp(T x) { return exp(fabs(x) - 1) * (T)(M_E / 2); }
EACH_FLOAT(HALF_OF_EXP)

BINARY_AS(double, pow, pow_by_parts)

/* ---- Inverse trigonometry -------------------------------------------------------------------- */

#define RIGHT_ANGLE_REST -0x1.777a5cp-25F /* pi / 2 less its float */

static float atan_up_to_one(float t) {
    float p = POLYNOMIAL(t * t, -0x1.5554dcp-2F, 0x1.9978eep-3F, -0x1.230ab2p-3F, 0x1.b4dffep-4F,
                         -0x1.355464p-4F, 0x1.61f8bcp-5F, -0x1.0c262ap-6F, 0x1.7ec704p-9F);
    return fma(p * (t * t), t, t);
}

OVERLOAD float atan(float x) {
    float a = fabs(x), inverse = reciprocal(a), angle = atan_up_to_one(a > 1 ? inverse : a);
    return copysign(a > 1 ? M_PI_2_F - angle : angle, x);
}

OVERLOAD float atan2(float y, float x) {
    float a = fabs(x), b = fabs(y), less = b > a ? a : b, more = b > a ? b : a;
    float ratio = approximate_quotient(less, more), even = a == 0 ? 0 : 1;
    float angle = atan_up_to_one(a == b ? even : ratio);
    angle = b > a ? M_PI_2_F - angle : angle;
    return copysign(signbit(x) ? M_PI_F - angle : angle, y);
}

/* Past this, asin(a) is pi / 2 - 2 asin(sqrt((1 - a) / 2)). */
#define STEEP 0.5625F

/* asin(t) = result.x + result.y, for the t that `a` comes down to. */
static float2 arcsine_parts(float a) {
    float rest = fma(a, -0.5F, 0.5F), root = approximate_sqrt_ftz(rest);
    float t = a > STEEP ? root : a, square = a > STEEP ? rest : a * a;
    float p = POLYNOMIAL(square, 0x1.555728p-3F, 0x1.3296fcp-4F, 0x1.7e75b6p-5F, 0x1.2f5410p-6F,
                         0x1.a36f16p-5F);
    return (float2)(t, p * square * t);
}

OVERLOAD float asin(float x) {
    float2 parts = arcsine_parts(fabs(x));
    float steep = fma(parts.x, -2.0F, M_PI_2_F) + fma(parts.y, -2.0F, RIGHT_ANGLE_REST);
    return copysign(fabs(x) > STEEP ? steep : parts.x + parts.y, x);
}

OVERLOAD float acos(float x) {
    float2 parts = arcsine_parts(fabs(x));
    float angle = parts.x + parts.y, steep = x < 0 ? fma(angle, -2.0F, M_PI_F) : 2 * angle;
    float level = M_PI_2_F - copysign(angle, x);
    return fabs(x) > STEEP ? steep : level;
}

UNARY_FROM_LIBCLC(double, d, acos)
ODD_FROM_LIBCLC(double, d, asin)
ODD_FROM_LIBCLC(double, d, atan)
BINARY_FROM_LIBCLC(double, d, atan2)
BINARY_FROM_LIBCLC(float, f, hypot)
BINARY_FROM_LIBCLC(double, d, hypot)
