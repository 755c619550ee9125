#include "language/support/formula.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Neighbouring formulas with the same operands share a kernel, which saves compiling. */
enum { MAX_FORMULAS = 2048, MAX_LANES_IN_KERNEL = 48 };
/* Every vector width divides a round of samples. */
enum { ROUND = 2 * SPECIAL_COUNT * SPECIAL_COUNT };

static formula formulas[MAX_FORMULAS];
static char expressions[MAX_FORMULAS][128];
static size_t formula_count;

typedef struct worst {
    real error, got, expected;
    sample at;
} worst;

real unspecified(sample *s) {
    s->unspecified = true;
    return 0;
}

real relative_to(sample *s, real scale, real result) {
    s->scale = scale;
    return result;
}

const char *type_name(const number *type, unsigned lanes) {
    return lanes > 1 ? text("%s%u", type->name, lanes) : type->name;
}

size_t samples_asked(void) {
    const char *asked = getenv("FALX_TEST_SAMPLES");
    return asked ? strtoull(asked, NULL, 10) : 0;
}

void formula_add(formula added) {
    if (formula_count >= MAX_FORMULAS || strlen(added.expression) >= sizeof *expressions) abort();
    snprintf(expressions[formula_count], sizeof *expressions, "%s", added.expression);
    added.expression = expressions[formula_count];
    if (!added.lanes) added.lanes = 1;
    formulas[formula_count++] = added;
}

static size_t kernel_length(const formula *first, const formula *end) {
    const formula *f = first + 1;
    while (f < end && f->lanes == first->lanes && (f - first) * f->lanes < MAX_LANES_IN_KERNEL &&
           memcmp((const void *)f->operands, (const void *)first->operands, sizeof f->operands) ==
               0)
        f++;
    return (size_t)(f - first);
}

static void write_kernel(FILE *out, const formula *first, size_t count) {
    unsigned lanes = first->lanes;
    fprintf(out, "kernel void k%td(global ulong *in, global ulong *out) {\n", first - formulas);
    fprintf(out, "typedef %s SCALAR;\n#define CONVERT convert_%s\n", first->operands[0]->name,
            type_name(first->operands[0], lanes));
    fputs("size_t i = get_global_id(0);\n", out);
    for (int i = 0; i < 3 && first->operands[i]; i++) {
        const char *array = text("(global %s *)(in + %d)", first->operands[i]->name, i * ROUND);
        fprintf(out, "%s %c = %s;\n", type_name(first->operands[i], lanes), "xyz"[i],
                lanes > 1 ? text("vload%u(i, %s)", lanes, array) : text("(%s)[i]", array));
    }
    for (const formula *f = first; f < first + count; f++) {
        const char *array = text("(global %s *)(out + %td)", f->result->name, (f - first) * ROUND);
        fprintf(out, "{ %s exponent; %s second; %s; }\n", type_name(INT, lanes),
                type_name(f->result, lanes),
                lanes > 1 ? text("vstore%u((%s), i, %s)", lanes, f->expression, array)
                          : text("(%s)[i] = (%s)", array, f->expression));
    }
    fputs("}\n#undef CONVERT\n", out);
}

static real error_of(const sample *s, real expected, real got) {
    const number *type = s->of->result;
    if (s->unspecified) return 0;
    if (isnan(expected) || isnan(got)) return isnan(expected) && isnan(got) ? 0 : INFINITY;

    /* OpenCL fixes the results that zeros and infinities give, with their signs. */
    real rounded = type->precision ? number_round(type, expected, rintl) : expected;
    bool special = s->x == 0 || isinf(s->x) || s->y == 0 || isinf(s->y);
    if (s->of->ulp == 0 || (special && rounded == expected && s->scale == 0)) {
        bool same_sign = !type->precision || s->scale != 0 || !signbit(got) == !signbit(rounded);
        return got == rounded && same_sign ? 0 : INFINITY;
    }
    if (isinf(got)) {
        if (got == rounded) return 0;
        got = copysignl(number_greatest(type) + number_ulp(type, got), got);
    }
    return fabsl(got - expected) / number_ulp(type, fmaxl(fabsl(expected), s->scale));
}

static void make_operands(const formula *f, bool with_specials, uint64_t *seed, sample *samples,
                          uint64_t *in) {
    size_t specials = !with_specials ? 0 : f->operands[1] ? ROUND / 2 : SPECIAL_COUNT;
    for (size_t i = 0; i < ROUND; i++) {
        real values[3] = {1, 1, 1};
        size_t picks[] = {i, i / SPECIAL_COUNT, test_random(seed)};
        for (size_t k = 0; k < 3 && f->operands[k]; k++) {
            values[k] = i < specials ? number_special(f->operands[k], picks[k])
                                     : number_random(f->operands[k], seed);
            number_store(f->operands[k], in + k * ROUND, i, values[k]);
        }
        samples[i] = (sample){NULL, f->operands[0], values[0], values[1], values[2]};
    }
}

static void compare(const formula *f, const sample *samples, const void *results, worst *so_far) {
    for (size_t i = 0; i < ROUND; i++) {
        sample s = samples[i];
        s.of = f;
        real expected = f->reference(&s), got = number_load(f->result, results, i);
        real error = error_of(&s, expected, got);
        if (!(error <= so_far->error)) *so_far = (worst){error, got, expected, s};
    }
}

/* Returns how many of the kernel's formulas failed. */
static int check_kernel(falx_kernel *kernel, const formula *first, size_t count, uint64_t *memory) {
    static sample samples[ROUND];
    size_t total = samples_asked();
    worst worsts[MAX_LANES_IN_KERNEL] = {{0}};
    uint64_t seed = (uint64_t)(first - formulas), *out = memory + 3 * ROUND;
    for (size_t done = 0; !done || done < total; done += ROUND) {
        make_operands(first, !done, &seed, samples, memory);
        test_run(.kernel = kernel, .global = {ROUND / first->lanes},
                 FALX_ARGS(falx_ptr(memory), falx_ptr(out)));
        for (size_t i = 0; i < count; i++) compare(first + i, samples, out + i * ROUND, worsts + i);
    }

    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        const worst *w = worsts + i;
        bool wrong = !(w->error <= first[i].ulp);
        failures += wrong;
        if (wrong || (total && w->error > 0))
            print_message(
                "%s %s %s: %.2Lf ULP of %g; at %.17Lg, %.17Lg, %.17Lg: %.20Lg for %.20Lg\n",
                wrong ? "WRONG" : "worst", type_name(first->operands[0], first->lanes),
                first[i].expression, w->error, first[i].ulp, w->at.x, w->at.y, w->at.z, w->got,
                w->expected);
    }
    return failures;
}

/* PTX has a library of its own, which should at least link where there is no GPU to run it. */
static void check_ptx(const char *source) {
    test_translate(FALX_DESC(falx_program_desc, .opencl_c = source), "sm_90");
    assert_ok();
}

void formulas_check(void) {
    static char source[MAX_FORMULAS * 512];
    const formula *end = formulas + formula_count;
    assert_true(formula_count > 0);
    formula_count = 0;

    FILE *out = fmemopen(source, sizeof source, "w");
    assert_non_null(out);
    for (const formula *f = formulas; f < end; f += kernel_length(f, end))
        write_kernel(out, f, kernel_length(f, end));
    assert_int_equal(fclose(out), 0);

    if (fixture.info->backend == FALX_BACKEND_CPU && !fixture.via_spirv) check_ptx(source);
    falx_program *program = test_program(source, NULL);
    uint64_t *memory = test_alloc(FALX_MEMORY_HOST, (3 + MAX_LANES_IN_KERNEL) * ROUND, 8);
    int failures = 0;
    for (const formula *f = formulas; f < end; f += kernel_length(f, end))
        failures += check_kernel(falx_program_kernel(program, text("k%td", f - formulas), &err), f,
                                 kernel_length(f, end), memory);
    assert_int_equal(failures, 0);
}
