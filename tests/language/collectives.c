/* Reductions, scans and broadcasts, over work-groups, sub-groups, clusters and active lanes. */
#include <stdio.h>

#include "language/support/number.h"
#include "support/harness.h"

enum { WORK_GROUP, SUB_GROUP, NON_UNIFORM, CLUSTERED, SCOPES };
enum { REDUCE, INCLUSIVE, EXCLUSIVE, SHAPES };
enum { ADD, MIN, MAX, MUL, AND, OR, XOR, LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR, OPERATIONS };
enum { CLUSTER = 4, GROUPS = 3, MAX_ITEMS = GROUPS * 1024, MAX_CALLS = 32 };

typedef struct collective {
    int scope, shape, operation;
} collective;

/* A kernel that makes several calls, each with an array of its own. */
typedef struct trial {
    const number *type;
    unsigned width; /* of its sub-groups, if it requires one */
    collective calls[MAX_CALLS];
    size_t count;
} trial;

/* Which items take part where not all need to. */
#define IS_ACTIVE(i) ((i) * 7 % 11 < 6)
#define QUOTE(x) #x
#define STRING(x) QUOTE(x)

static const char *name_of(collective c) {
    static const char *const scopes[] = {"work_group", "sub_group", "sub_group_non_uniform",
                                         "sub_group_clustered"};
    static const char *const shapes[] = {"reduce", "scan_inclusive", "scan_exclusive"};
    static const char *const operations[] = {
        "add", "min", "max", "mul", "and", "or", "xor", "logical_and", "logical_or", "logical_xor"};
    return text("%s_%s_%s", scopes[c.scope], shapes[c.shape], operations[c.operation]);
}

static bool exists(const number *type, collective c) {
    if (c.scope == CLUSTERED && c.shape != REDUCE) return false;
    if (c.scope == WORK_GROUP && type->bits < 32 && !type->precision) return false;
    if (c.scope == SUB_GROUP) return c.operation < MUL;
    return c.operation >= LOGICAL_AND ? type == INT : c.operation < AND || !type->precision;
}

static real combine(const number *type, int operation, real a, real b) {
    uint64_t x = number_to_bits(type, a), y = number_to_bits(type, b);
    switch (operation) {
    case ADD: return type->precision ? a + b : number_from_bits(type, x + y);
    case MUL: return type->precision ? a * b : number_from_bits(type, x * y);
    case MIN: return fminl(a, b);
    case MAX: return fmaxl(a, b);
    case AND: return number_from_bits(type, x & y);
    case OR: return number_from_bits(type, x | y);
    case XOR: return number_from_bits(type, x ^ y);
    case LOGICAL_AND: return x && y;
    case LOGICAL_OR: return x || y;
    default: return !x != !y;
    }
}

static real identity(const number *type, int operation) {
    if (operation == MIN) return type->precision ? INFINITY : number_greatest(type);
    if (operation == MAX) return type->precision ? -INFINITY : number_least(type);
    if (operation == AND) return number_from_bits(type, UINT64_MAX);
    return operation == MUL || operation == LOGICAL_AND;
}

/* Chosen so that floats stay exact, and a long run does not settle on one value at once. */
static real operand(const number *type, int operation, uint64_t *seed) {
    uint64_t bits = test_random(seed), rare = bits % 16 ? 0 : 1UL << bits / 16 % type->bits;
    if (type->precision && operation == MUL) return bits % 2 ? 1 : -1;
    if (type->precision) return operation == ADD ? (int)(bits % 5) - 2 : (int)(bits % 4001) - 2000;
    if (operation == LOGICAL_AND) return rare ? 0 : (real)(1 + bits % 8);
    if (operation == AND) return number_from_bits(type, ~rare);
    if (operation == OR || operation >= LOGICAL_OR) return number_from_bits(type, rare);
    return number_from_bits(type, bits | (operation == MUL));
}

static void check_call(const number *type, collective c, size_t group, size_t width, const void *in,
                       const void *out) {
    size_t span = c.scope == WORK_GROUP ? group : c.scope == CLUSTERED ? CLUSTER : width;
    for (size_t first = 0, end; first < GROUPS * group; first = end) {
        size_t left = group - first % group;
        end = first + (span < left ? span : left);
        real running = identity(type, c.operation), expected[1024];
        for (size_t i = first; i < end; i++) {
            real before = running;
            if (c.scope < NON_UNIFORM || IS_ACTIVE(i))
                running = combine(type, c.operation, running, number_load(type, in, i));
            expected[i - first] = c.shape == EXCLUSIVE ? before : running;
        }
        for (size_t i = first; i < end; i++) {
            real want = c.shape == REDUCE ? running : expected[i - first];
            if ((c.scope < NON_UNIFORM || IS_ACTIVE(i)) && number_load(type, out, i) != want)
                fail_msg("%s of %s, item %zu in groups of %zu: %.0Lf for %.0Lf", name_of(c),
                         type->name, i, group, number_load(type, out, i), want);
        }
    }
}

static void write_kernel(FILE *out, const trial *t, size_t index) {
    if (t->width) fprintf(out, "__attribute__((intel_reqd_sub_group_size(%u)))\n", t->width);
    fprintf(out,
            "kernel void k%zu(global %s *in, global %s *out) {\n"
            "int i = get_group_id(0) * get_local_size(0) * get_local_size(1) * get_local_size(2)"
            "      + get_local_linear_id();\n",
            index, t->type->name, t->type->name);
    for (size_t k = 0; k < t->count; k++)
        fprintf(out, "if (%s) out[%zu + i] = %s(in[%zu + i]%s);\n",
                t->calls[k].scope < NON_UNIFORM ? "1" : STRING(IS_ACTIVE(i)), k * MAX_ITEMS,
                name_of(t->calls[k]), k * MAX_ITEMS, t->calls[k].scope == CLUSTERED ? ", 4U" : "");
    fputs("}\n", out);
}

static void run_trial(falx_kernel *kernel, const trial *t, char *in, char *out) {
    static const size_t sizes[][3] = {{1, 1, 1},  {7, 1, 1}, {64, 1, 1},
                                      {12, 5, 1}, {5, 7, 3}, {1024, 1, 1}};
    const falx_kernel_info *info = falx_kernel_describe(kernel, &err);
    assert_ok();
    size_t stride = MAX_ITEMS * t->type->bits / 8;
    uint64_t seed = 1;
    for (size_t k = 0; k < t->count; k++)
        for (size_t i = 0; i < MAX_ITEMS; i++)
            number_store(t->type, in + k * stride, i,
                         operand(t->type, t->calls[k].operation, &seed));
    for (size_t s = 0; s < COUNT(sizes); s++) {
        const size_t *size = sizes[s];
        size_t x = size[0] < info->max_group_size ? size[0] : info->max_group_size;
        test_run(.kernel = kernel, .global = {GROUPS * x, size[1], size[2]},
                 .local = {x, size[1], size[2]}, FALX_ARGS(falx_ptr(in), falx_ptr(out)));
        for (size_t k = 0; k < t->count; k++)
            check_call(t->type, t->calls[k], x * size[1] * size[2], info->sub_group_size,
                       in + k * stride, out + k * stride);
    }
}

static void run_trials(const trial *trials, size_t count) {
    static char source[1 << 16];
    FILE *file = fmemopen(source, sizeof source, "w");
    assert_non_null(file);
    for (size_t i = 0; i < count; i++) write_kernel(file, trials + i, i);
    assert_int_equal(fclose(file), 0);

    falx_program *program = test_program(source, NULL);
    char *in = test_alloc(FALX_MEMORY_HOST, MAX_CALLS * MAX_ITEMS, 8);
    char *out = test_alloc(FALX_MEMORY_HOST, MAX_CALLS * MAX_ITEMS, 8);
    for (size_t i = 0; i < count; i++)
        run_trial(falx_program_kernel(program, text("k%zu", i), &err), trials + i, in, out);
}

/* Takes every `step`th of the scope's functions, starting at one that depends on the type and the
 * route. Each is slow to compile, and all share one definition. */
static trial choose(const number *type, int scope, size_t step) {
    trial t = {type};
    size_t seen = (size_t)(type - numbers) + fixture.via_spirv;
    for (int operation = 0; operation < OPERATIONS; operation++)
        for (int shape = 0; shape < SHAPES; shape++) {
            collective c = {scope, shape, operation};
            if (exists(type, c) && seen++ % step == 0) t.calls[t.count++] = c;
        }
    return t;
}

static void check_scope(int scope, size_t step) {
    trial trials[11];
    size_t count = 0;
    FOR_EACH_TYPE(type, CHAR, DOUBLE) {
        trials[count] = choose(type, scope, type == INT ? 2 : step);
        count += trials[count].count > 0;
    }
    run_trials(trials, count);
}

TEST_BOTH_ROUTES(work_groups_reduce_and_scan) { check_scope(WORK_GROUP, 7); }
TEST_BOTH_ROUTES(sub_groups_reduce_and_scan) { check_scope(SUB_GROUP, 4); }
TEST_BOTH_ROUTES(active_lanes_reduce_and_scan) { check_scope(NON_UNIFORM, 7); }
TEST_BOTH_ROUTES(clusters_reduce) { check_scope(CLUSTERED, 3); }

TEST_BOTH_ROUTES(collectives_follow_a_required_sub_group_size) {
    trial trials[3];
    size_t count = 0;
    for (unsigned width = 32; width >= 8; width /= 4) {
        if (width < 32 && fixture.info->backend == FALX_BACKEND_CUDA) break;
        trials[count++] =
            (trial){LONG,
                    width,
                    {{WORK_GROUP, EXCLUSIVE, ADD}, {SUB_GROUP, REDUCE, MAX}, {NON_UNIFORM}},
                    3};
    }
    run_trials(trials, count);
}

TEST_BOTH_ROUTES(work_groups_broadcast_and_vote_in_a_loop) {
    enum { GROUP = 6 * 5 * 2 };
    int *out = test_alloc(FALX_MEMORY_HOST, 2 * GROUP, sizeof *out);
    test_run(.kernel = test_kernel(
                 "kernel void k(global int *out, int rounds) {"
                 "  int id = get_local_linear_id(), sum = 0, group = get_group_id(2);"
                 "  for (int r = 0; r < rounds; r++) {"
                 "    sum += work_group_broadcast(id + group, r, 2, 1);"
                 "    sum += work_group_reduce_add(r);"
                 "    sum += 1000 * work_group_broadcast((double)get_local_id(1), 0, r, 0);"
                 "    sum += 10000 * !!work_group_any(id == 58 + r ? 8 : 0);"
                 "    sum += 100000 * !!work_group_all(id + r);"
                 "  }"
                 "  out[60 * group + id] = sum;"
                 "}",
                 "k"),
             .global = {6, 5, 4}, .local = {6, 5, 2}, FALX_ARGS(falx_ptr(out), falx_i32(4)));
    for (int i = 0; i < 2 * GROUP; i++)
        assert_int_equal(out[i], 4 * (42 + i / GROUP) + 6 + 6 * GROUP + 6000 + 20000 + 300000);
}
