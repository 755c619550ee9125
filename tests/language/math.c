/* The math, common and relational functions, against long double and OpenCL's limits. */
#include <limits.h>

#include "language/support/formula.h"

static const real pi = 3.141592653589793238462643383279502884L;

static bool is_odd(real n) { return fmodl(n, 2) != 0; }

static real sin_pi(real x) {
    real whole = rintl(x), sine = sinl((x - whole) * pi);
    return sine == 0 ? copysignl(0, x) : is_odd(whole) ? -sine : sine;
}

static real cos_pi(real x) {
    real whole = rintl(x), cosine = sinl((0.5L - fabsl(x - whole)) * pi);
    return (is_odd(whole) ? -cosine : cosine) + 0;
}

static real root(real x, real n) {
    if (n == 0 || (x < 0 && !is_odd(n))) return NAN;
    /* The exponent is taken apart, or the rounding of 1 / n would show. */
    int exponent = x != 0 && isfinite(x) ? ilogbl(x) : 0;
    real whole = truncl(exponent / n), rest = scalbnl(fabsl(x), -(int)(whole * n));
    real magnitude = scalbnl(powl(rest, 1 / n), (int)whole);
    return is_odd(n) ? copysignl(magnitude, x) : magnitude;
}

/* glibc's powl is wrong for an infinity to the power of -2^63. */
static real power(real x, real y) { return isinf(x) ? pow((double)x, (double)y) : powl(x, y); }

static real positive_power(real x, real y) {
    if (!(x >= 0) || isnan(y) || (x == 1 && isinf(y)) || (y == 0 && (x == 0 || isinf(x))))
        return NAN;
    return powl(fabsl(x), y);
}

static real fraction(sample *s, real x) {
    if (x == 0 || !isfinite(x)) return isinf(x) ? copysignl(0, x) : x;
    real part = s->type == DOUBLE ? (double)x - floor((double)x) : x - floorl(x);
    return fminl(part, 1 - number_ulp(s->type, 0.5));
}

static real next_after(sample *s, real x, real y) {
    if (isunordered(x, y) || x == y) return x == y ? y : NAN;
    if (x == 0) return copysignl(number_ulp(s->type, 0), y);
    return number_from_bits(s->type, number_to_bits(s->type, x) + ((x < y) == (x > 0) ? 1 : -1));
}

static real low_quotient(sample *s, real x, real y) {
    real rest = fmodl(fabsl(x), 128 * fabsl(y));
    if (isnan(rest)) return unspecified(s);
    real quotient = isinf(y) ? 0 : fmodl(rintl((rest - remainderl(rest, y)) / fabsl(y)), 128);
    return !signbit(x) == !signbit(y) ? quotient : -quotient;
}

static real exponent_of(real x) { return x != 0 && isfinite(x) ? ilogbl(x) + 1 : 0; }

/* OpenCL sets lgamma no limit. Near its zeros only the absolute error can be small. */
static real log_gamma(sample *s, real x) {
    return relative_to(s, x < 0 && isfinite(x) ? 1 + fabsl(lgammal(1 - x)) : 0, lgammal(x));
}

static real gamma_sign(sample *s, real x) {
    if (x > 0) return 1;
    if (isnan(x) || isinf(x)) return unspecified(s);
    return x == truncl(x) ? 0 : is_odd(floorl(x)) ? -1 : 1;
}

static real fused(sample *s, real x, real y, real z) {
    if (s->type == DOUBLE) return fma((double)x, (double)y, (double)z);
    return s->type == FLOAT ? fmaf((float)x, (float)y, (float)z) : x * y + z;
}

/* For what OpenCL defines by a formula, which may be contracted, and may overflow on the way. */
static real formula_of(sample *s, real largest_term, real result) {
    if (!(largest_term < number_greatest(s->type) / 4) || !isfinite(result)) return unspecified(s);
    return relative_to(s, fmaxl(largest_term, number_ulp(s->type, 0)), result);
}

static real smooth(sample *s, real x) {
    real t = fminl(fmaxl((x + 1) / 4, 0), 1);
    return isnan(x) ? unspecified(s) : relative_to(s, 1, t * t * (3 - 2 * t));
}

/* Where either zero may be the result. */
static real either_zero(sample *s, real result) { return relative_to(s, result == 0, result); }

/* X(name, expression, limit in ULP, reference). A limit of 0.501 is for correct rounding, of which
 * the reference's own rounding takes a little. */
#define APPROXIMATED(X)                                 \
    X(acos, "acos(x)", 4, acosl(x))                     \
    X(acosh, "acosh(x)", 4, acoshl(x))                  \
    X(acospi, "acospi(x)", 5, acosl(x) / pi)            \
    X(asin, "asin(x)", 4, asinl(x))                     \
    X(asinh, "asinh(x)", 4, asinhl(x))                  \
    X(asinpi, "asinpi(x)", 5, asinl(x) / pi)            \
    X(atan, "atan(x)", 5, atanl(x))                     \
    X(atanh, "atanh(x)", 5, atanhl(x))                  \
    X(atanpi, "atanpi(x)", 5, atanl(x) / pi)            \
    X(cbrt, "cbrt(x)", 2, cbrtl(x))                     \
    X(cos, "cos(x)", 4, cosl(x))                        \
    X(cosh, "cosh(x)", 4, coshl(x))                     \
    X(cospi, "cospi(x)", 4, cos_pi(x))                  \
    X(erf, "erf(x)", 16, erfl(x))                       \
    X(erfc, "erfc(x)", 16, erfcl(x))                    \
    X(exp, "exp(x)", 3, expl(x))                        \
    X(exp2, "exp2(x)", 3, exp2l(x))                     \
    X(exp10, "exp10(x)", 3, exp10l(x))                  \
    X(expm1, "expm1(x)", 3, expm1l(x))                  \
    X(log, "log(x)", 3, logl(x))                        \
    X(log2, "log2(x)", 3, log2l(x))                     \
    X(log10, "log10(x)", 3, log10l(x))                  \
    X(log1p, "log1p(x)", 2, log1pl(x))                  \
    X(rsqrt, "rsqrt(x)", 2, 1 / sqrtl(x))               \
    X(sin, "sin(x)", 4, sinl(x))                        \
    X(sincos, "sincos(x, &second)", 4, sinl(x))         \
    X(cosine, "sincos(x, &second), second", 4, cosl(x)) \
    X(sinh, "sinh(x)", 4, sinhl(x))                     \
    X(sinpi, "sinpi(x)", 4, sin_pi(x))                  \
    X(sqrt, "sqrt(x)", 3, sqrtl(x))                     \
    X(tan, "tan(x)", 5, tanl(x))                        \
    X(tanh, "tanh(x)", 5, tanhl(x))                     \
    X(tanpi, "tanpi(x)", 6, sin_pi(x) / cos_pi(x))      \
    X(tgamma, "tgamma(x)", 16, tgammal(x))

#define UNARY(X)                                                                    \
    X(exact_sqrt, "sqrt(x)", has_loose_root(type) ? 3 : 0.501, sqrtl(x))            \
    APPROXIMATED(X)                                                                 \
    X(lgamma, "lgamma(x)", 16, log_gamma(s, x))                                     \
    X(gamma_sign, "lgamma_r(x, &exponent), CONVERT(exponent)", 0, gamma_sign(s, x)) \
    X(ceil, "ceil(x)", 0, ceill(x))                                                 \
    X(floor, "floor(x)", 0, floorl(x))                                              \
    X(rint, "rint(x)", 0, rintl(x))                                                 \
    X(round, "round(x)", 0, roundl(x))                                              \
    X(trunc, "trunc(x)", 0, truncl(x))                                              \
    X(fabs, "fabs(x)", 0, fabsl(x))                                                 \
    X(fract, "fract(x, &second)", 0, fraction(s, x))                                \
    X(below, "fract(x, &second), second", 0, floorl(x))                             \
    X(modf, "modf(x, &second)", 0, modfl(x, &y))                                    \
    X(whole, "modf(x, &second), second", 0, truncl(x))                              \
    X(frexp, "frexp(x, &exponent)", 0, frexpl(x, &(int){0}))                        \
    X(exponent, "frexp(x, &exponent), CONVERT(exponent)", 0, exponent_of(x))        \
    X(logb, "logb(x)", 0, logbl(x))                                                 \
    X(sign, "sign(x)", 0, isnan(x) ? 0 : x == 0 ? x : copysignl(1, x))              \
    X(degrees, "degrees(x)", 2, x * 180 / pi)                                       \
    X(radians, "radians(x)", 2, x / 180 * pi)                                       \
    X(clamp, "clamp(x, (SCALAR)-1, (SCALAR)2.5)", 0, fminl(fmaxl(x, -1), 2.5))      \
    X(smoothstep, "smoothstep((SCALAR)-1, (SCALAR)3, x)", 4, smooth(s, x))

#define BINARY(X)                                                                           \
    X(atan2, "atan2(x, y)", 6, atan2l(x, y))                                                \
    X(atan2pi, "atan2pi(x, y)", 6, atan2l(x, y) / pi)                                       \
    X(hypot, "hypot(x, y)", 4, hypotl(x, y))                                                \
    X(pow, "pow(x, y)", 16, power(x, y))                                                    \
    X(powr, "powr(x, y)", 16, positive_power(x, y))                                         \
    X(add, "x + y", 0.501, x + y)                                                           \
    X(multiply, "x * y", 0.501, x *y)                                                       \
    X(divide, "x / y", type == FLOAT ? 2.5 : 0.501, x / y)                                  \
    X(copysign, "copysign(x, y)", 0, copysignl(x, y))                                       \
    X(fdim, "fdim(x, y)", 0.501, fdiml(x, y))                                               \
    X(fmax, "fmax(x, y)", 0, either_zero(s, fmaxl(x, y)))                                   \
    X(fmin, "fmin(x, y)", 0, either_zero(s, fminl(x, y)))                                   \
    X(max, "max(x, y)", 0, either_zero(s, fmaxl(x, y)))                                     \
    X(min, "min(x, y)", 0, either_zero(s, fminl(x, y)))                                     \
    X(maxmag, "maxmag(x, y)", 0,                                                            \
      either_zero(s, fabsl(x) > fabsl(y)   ? x                                              \
                     : fabsl(y) > fabsl(x) ? y                                              \
                                           : fmaxl(x, y)))                                  \
    X(minmag, "minmag(x, y)", 0,                                                            \
      either_zero(s, fabsl(x) < fabsl(y)   ? x                                              \
                     : fabsl(y) < fabsl(x) ? y                                              \
                                           : fminl(x, y)))                                  \
    X(fmod, "fmod(x, y)", 0, fmodl(x, y))                                                   \
    X(remainder, "remainder(x, y)", 0, remainderl(x, y))                                    \
    X(quotient, "remquo(x, y, &exponent), CONVERT(exponent)", 0, low_quotient(s, x, y) + 0) \
    X(nextafter, "nextafter(x, y)", 0, next_after(s, x, y))                                 \
    X(step, "step(x, y)", 0, !(y < x))

#define WITH_INTEGER(X)                                                      \
    X(ldexp, "ldexp(x, y)", 0, ldexpl(x, (int)fminl(fmaxl(y, -9999), 9999))) \
    X(pown, "pown(x, y)", 16, powl(x, y))                                    \
    X(rootn, "rootn(x, y)", 16, root(x, y))

#define TERNARY(X)                                                              \
    X(fma, "fma(x, y, z)", 0, fused(s, x, y, z))                                \
    X(mad, "mad(x, y, z)", 2, formula_of(s, fabsl(x *y) + fabsl(z), x * y + z)) \
    X(mix, "mix(x, y, z)", 3,                                                   \
      formula_of(s, (fabsl(x) + fabsl(y)) * (fabsl(z) + 1), x + (y - x) * z))

#define RELATIONS(X)                                                                       \
    X(isequal, "isequal(x, y)", 0, x == y)                                                 \
    X(isnotequal, "isnotequal(x, y)", 0, x != y)                                           \
    X(isgreater, "isgreater(x, y)", 0, x > y)                                              \
    X(isgreaterequal, "isgreaterequal(x, y)", 0, x >= y)                                   \
    X(isless, "isless(x, y)", 0, x < y)                                                    \
    X(islessequal, "islessequal(x, y)", 0, x <= y)                                         \
    X(islessgreater, "islessgreater(x, y)", 0, islessgreater(x, y))                        \
    X(isordered, "isordered(x, y)", 0, !isunordered(x, y))                                 \
    X(isunordered, "isunordered(x, y)", 0, isunordered(x, y))                              \
    X(isfinite, "isfinite(x)", 0, isfinite(x))                                             \
    X(isinf, "isinf(x)", 0, isinf(x))                                                      \
    X(isnan, "isnan(x)", 0, isnan(x))                                                      \
    X(isnormal, "isnormal(x)", 0, isfinite(x) && fabsl(x) >= number_least_normal(s->type)) \
    X(signbit, "signbit(x)", 0, signbit(x))

#define DEFINE(name, expression, limit, value) REFERENCE(name##_reference, value)
#define DEFINE_TRUTH(name, expression, limit, value) \
    REFERENCE(name##_reference, (value) ? s->of->lanes > 1 ? -1 : 1 : 0)
UNARY(DEFINE)
BINARY(DEFINE)
WITH_INTEGER(DEFINE)
TERNARY(DEFINE)
RELATIONS(DEFINE_TRUTH)
REFERENCE(ilogb_reference, x == 0 ? INT_MIN : isfinite(x) ? ilogbl(x) : INT_MAX)
REFERENCE(nan_reference, NAN)

/* Half is computed in float, so it is held to 1 ULP, which is stricter than OpenCL. */
static void add(formula shape, const char *expression, double limit, real (*reference)(sample *)) {
    shape.expression = expression;
    shape.reference = reference;
    shape.ulp = shape.operands[0] == HALF ? fmin(limit, 1) : limit;
    formula_add(shape);
}

static bool has_loose_root(const number *type) {
    return type == FLOAT && fixture.info->backend == FALX_BACKEND_CUDA && !fixture.via_spirv;
}

#define ADD(name, expression, limit, value) add(shape, expression, limit, name##_reference);

static void add_relations(const number *type, unsigned lanes) {
    const number *truth = lanes > 1 ? integer_of(type->bits, true) : INT;
    formula shape = {.result = truth, .operands = {type, type}, .lanes = lanes};
    RELATIONS(ADD)
}

static void check_scalars(const number *type) {
    formula shape = {.result = type, .operands = {type}};
    UNARY(ADD)
    shape.result = INT;
    add(shape, "ilogb(x)", 0, ilogb_reference);
    shape = (formula){.result = type, .operands = {type, type}};
    BINARY(ADD)
    add_relations(type, 1);
    shape.operands[2] = type;
    TERNARY(ADD)
    shape = (formula){.result = type, .operands = {type, INT}};
    WITH_INTEGER(ADD)
    shape = (formula){.result = type, .operands = {integer_of(type->bits, false)}};
    add(shape, "nan(x)", 0, nan_reference);
    formulas_check();
}

TEST_BOTH_ROUTES(float_functions_are_within_their_limits) { check_scalars(FLOAT); }
TEST_BOTH_ROUTES(double_functions_are_within_their_limits) { check_scalars(DOUBLE); }
TEST_BOTH_ROUTES(half_functions_are_within_their_limits) { check_scalars(HALF); }

/* Far more floats are affordable when the device compares them with its own double functions. A
 * long run takes 4096 for each sample, so from 2^20 samples on it takes every one. */
#define SWEEP(name, expression, limit, value) "SWEEP(" #name ", " expression ")"
#define SWEPT(name, expression, limit, value) {#name, limit},

TEST(floats_agree_with_doubles_across_their_range) {
    static const struct {
        const char *name;
        double limit;
    } functions[] = {APPROXIMATED(SWEPT)};
    falx_program *program = test_program(
        "void record(global int *worst, float got, double want) {"
        "  if (got == (float)want || (isnan(got) && isnan(want))) return;"
        "  double error = fabs((isinf(got) ? sign(got) * 0x1p128 : got) - want);"
        "  int bits = as_int(fabs((float)ldexp(error, 23 - clamp(ilogb(want), -126, 127))));"
        "  if (bits > *(volatile global int *)worst) atomic_max(worst, bits);"
        "}\n"
        "#define SWEEP(name, ...) kernel void sweep_##name(global int *worst, uint step) {"
        "  float at = as_float((uint)get_global_id(0) * step), got;"
        "  { float x = at, second; got = (__VA_ARGS__); }"
        "  { double x = at, second; record(worst, got, (__VA_ARGS__)); }"
        "}\n" APPROXIMATED(SWEEP),
        NULL);
    size_t asked = samples_asked(), items = asked >> 20 ? 1UL << 32 : 4096 * (asked + 64);
    float *worst = test_alloc(FALX_MEMORY_SHARED, COUNT(functions), sizeof *worst);
    int failures = 0;
    for (size_t i = 0; i < COUNT(functions); i++) {
        test_run(.kernel = falx_program_kernel(program, text("sweep_%s", functions[i].name), &err),
                 .global = {items},
                 FALX_ARGS(falx_ptr(worst + i), falx_u32((1UL << 32) / items | 1)));
        bool wrong = !(worst[i] <= functions[i].limit);
        failures += wrong;
        if (wrong || asked)
            print_message("%s swept %s: %.2f ULP\n", wrong ? "WRONG" : "worst", functions[i].name,
                          worst[i]);
    }
    assert_int_equal(failures, 0);
}

/* Vectors are derived from scalars by one mechanism, so each shape of function is tried once. */
TEST_BOTH_ROUTES(vector_forms_match_scalar_ones) {
    static const unsigned widths[] = {2, 3, 4, 8, 16};
    for (size_t i = 0; i < COUNT(widths); i++) {
        const number *type = HALF + (i + 1) % 3;
        formula shape = {.result = type, .operands = {type, type}, .lanes = widths[i]};
        add(shape, "exp(x)", 3, exp_reference);
        add(shape, "clamp(x, (SCALAR)-1, (SCALAR)2.5)", 0, clamp_reference);
        add(shape, "modf(x, &second), second", 0, whole_reference);
        if (widths[i] > 4) continue;
        add(shape, "frexp(x, &exponent), CONVERT(exponent)", 0, exponent_reference);
        add(shape, "nextafter(x, y)", 0, nextafter_reference);
        add_relations(type, widths[i]);
        shape.operands[1] = INT;
        add(shape, "ldexp(x, y)", 0, ldexp_reference);
    }
    formulas_check();
}

/* The reduced functions are held to OpenCL's limit for half_, on ordinary operands. */
static real reduced(sample *s, real limit, real scale, real result) {
    bool ordinary = true;
    const real values[] = {s->x, s->y, result};
    for (size_t i = 0; i < COUNT(values); i++)
        ordinary &= fabsl(values[i]) > 1e-30 && fabsl(values[i]) < (i < 2 ? limit : 1e30);
    return ordinary ? relative_to(s, s->of->option ? scale : 0, result) : unspecified(s);
}

/* X(name, operands, limit of operands, scale of a native function's error, reference) */
#define REDUCED(X)                       \
    X(cos, "x", 100, 1, cosl(x))         \
    X(sin, "x", 100, 1, sinl(x))         \
    X(tan, "x", 1.5, 1, tanl(x))         \
    X(exp, "x", 1e30, 0, expl(x))        \
    X(exp2, "x", 1e30, 0, exp2l(x))      \
    X(exp10, "x", 1e30, 0, exp10l(x))    \
    X(log, "x", 1e30, 1, logl(x))        \
    X(log2, "x", 1e30, 1, log2l(x))      \
    X(log10, "x", 1e30, 1, log10l(x))    \
    X(recip, "x", 1e30, 0, 1 / x)        \
    X(rsqrt, "x", 1e30, 0, 1 / sqrtl(x)) \
    X(sqrt, "x", 1e30, 0, sqrtl(x))      \
    X(divide, "x, y", 1e30, 0, x / y)    \
    X(powr, "x, y", 100, 0, positive_power(x, y))

#define DEFINE_REDUCED(name, operands, limit, scale, value) \
    REFERENCE(reduced_##name, reduced(s, limit, scale, value))
#define ADD_REDUCED(name, operands, ...) \
    add(shape, text("%s_" #name "(" operands ")", prefix), 8192, reduced_##name);
REDUCED(DEFINE_REDUCED)

TEST_BOTH_ROUTES(native_and_half_functions_are_close) {
    for (int native = 0; native < 2; native++) {
        const char *prefix = native ? "native" : "half";
        formula shape = {.result = FLOAT, .operands = {FLOAT, FLOAT}, .option = native};
        REDUCED(ADD_REDUCED)
    }
    formulas_check();
}
