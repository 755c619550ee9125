/* What the writer and the pool do to save memory traffic changes no result. */
#include <stdio.h>
#include <string.h>

#include "support/cpu_test.h"
#include "support/guarded.h"

typedef struct guard_case {
    const char *text;
    bool (*passes)(size_t id, int bound);
} guard_case;

#define GUARDS(X)                                         \
    X(signed_window, (int)id >= 3 && (int)id < bound)     \
    X(constant_window, (int)id >= 5 && (int)id <= 200)    \
    X(negative_window, (int)id >= -30 && (int)id < 40)    \
    X(unsigned_window, (unsigned)id - 7U < 100U)          \
    X(not_first, id != 0 && id <= (size_t)bound)          \
    X(above, (unsigned)id > (unsigned)bound)              \
    X(wide_window, id >= 2147483640U && id < 2147483700U) \
    X(uniform, bound > 50 && (long)id < bound)

#define DEFINE(name, condition) \
    static bool name(size_t id, int bound) { return (void)bound, condition; }
#define LIST(name, condition) {#condition, name},
GUARDS(DEFINE)

static void check_guard(falx_kernel *kernel, const guard_case *guard, size_t offset, int bound) {
    enum { ITEMS = 333 };
    int *out = guarded_alloc(ITEMS * sizeof *out);
    test_run(.kernel = kernel, .global = {ITEMS}, .offset = {offset},
             FALX_ARGS(falx_ptr(out), falx_i32(bound)));
    for (size_t i = 0; i < ITEMS; i++)
        if (out[i] != (guard->passes(offset + i, bound) ? (int)i + 1 : 0))
            fail_msg("%s: item %zu from %zu, bound %d", guard->text, i, offset, bound);
    guarded_free(out, ITEMS * sizeof *out);
}

CPU_TEST(rows_are_clipped_to_exactly_the_items_that_pass_a_guard) {
    static const guard_case guards[] = {GUARDS(LIST)};
    static const size_t offsets[] = {0, 4, (1UL << 31) - 100, (1UL << 32) - 100};
    static const int bounds[] = {-1, 0, 4, 150, 1000, INT32_MAX};
    for (const guard_case *g = guards; g < guards + sizeof guards / sizeof *guards; g++) {
        falx_kernel *kernel = test_kernel(
            test_format("kernel void k(global int *out, int bound) {\n"
                        "    size_t id = get_global_id(0), i = id - get_global_offset(0);\n"
                        "    if (%s) out[i] += i + 1;\n"
                        "}\n",
                        g->text),
            "k");
        for (size_t o = 0; o < sizeof offsets / sizeof *offsets; o++)
            for (size_t b = 0; b < sizeof bounds / sizeof *bounds; b++)
                check_guard(kernel, g, offsets[o], bounds[b]);
    }
}

/* Records are `used` of `stride` elements, and the arrays end with the last one used. */
static void check_scattered_copy(const char *type, size_t size, size_t stride, size_t used) {
    enum { RECORDS = 37 };
    falx_kernel *kernel = test_kernel(
        test_format(
            "kernel void k(global %s *to, global const %s *from, global const int *picks) {\n"
            "    long pick = picks[get_global_id(0)], used = %zu;\n"
            "    if (pick < 0) return;\n"
            "    %s x[8];\n"
            "    for (long k = 0; k < used; k++) x[k] = from[pick * %zu + k];\n"
            "    for (long k = 0; k < used; k++) to[pick * %zu + k] = x[k];\n"
            "}\n",
            type, type, used, type, stride, stride),
        "k");
    size_t bytes = ((RECORDS - 1) * stride + used) * size;
    uint8_t *from = guarded_alloc(bytes), *to = guarded_alloc(bytes);
    for (size_t i = 0; i < bytes; i++) from[i] = (uint8_t)(i % 251 + 1);
    int *picks = test_ints(FALX_MEMORY_SHARED, RECORDS);
    for (int i = 0; i < RECORDS; i++)
        picks[i] = i * 10 % RECORDS % 5 == 2 ? -1000000 : i * 10 % RECORDS;
    test_run(.kernel = kernel, .global = {RECORDS},
             FALX_ARGS(falx_ptr(to), falx_ptr(from), falx_ptr(picks)));
    for (size_t i = 0; i < bytes; i++)
        assert_int_equal(to[i],
                         i / size % stride < used && i / size / stride % 5 != 2 ? from[i] : 0);
    guarded_free(from, bytes);
    guarded_free(to, bytes);
}

CPU_TEST(scattered_records_touch_only_their_own_bytes) {
    check_scattered_copy("uchar", 1, 9, 7);
    check_scattered_copy("ushort", 2, 6, 5);
    check_scattered_copy("uint", 4, 4, 3);
    check_scattered_copy("uint", 4, 9, 7);
    check_scattered_copy("ulong", 8, 6, 5);
}

/* Every other launch of `shift` runs backwards. `chain` must not, or it would wait for ever. */
CPU_TEST(large_launches_run_each_group_once_and_let_it_wait_for_earlier_ones) {
    enum { ITEMS = 1 << 20, GROUPS = 4096, LAUNCHES = 4 };
    falx_program *program = test_program(
        "kernel void shift(global int *x) { x[get_global_id(0)] += get_global_id(0); }\n"
        "kernel void chain(global atomic_int *turn) {\n"
        "    while (atomic_load(turn) != get_group_id(0)) {}\n"
        "    atomic_fetch_add(turn, 1);\n"
        "}\n",
        "-cl-std=CL3.0");
    int *x = test_ints(FALX_MEMORY_SHARED, ITEMS), *turns = test_ints(FALX_MEMORY_SHARED, LAUNCHES);
    for (int i = 0; i < LAUNCHES; i++) {
        for (int twice = 0; twice <= i % 2; twice++)
            test_run(.kernel = falx_program_kernel(program, "shift", &err), .global = {ITEMS},
                     FALX_ARGS(falx_ptr(x)));
        test_run(.kernel = falx_program_kernel(program, "chain", &err), .global = {GROUPS},
                 .local = {1}, FALX_ARGS(falx_ptr(turns + i)));
        assert_int_equal(turns[i], GROUPS);
    }
    for (int i = 0; i < ITEMS; i++) assert_int_equal(x[i], i * (LAUNCHES + LAUNCHES / 2));
}

CPU_TEST(additions_are_seen_by_whoever_may_look) {
    enum { ITEMS = 1 << 12, GROUP = 64 };
    falx_program *program = test_program(
        "kernel void own(global int *sums, global int *same) {\n"
        "    atomic_add(sums + get_global_id(0), 5);\n"
        "    same[get_global_id(0)] *= 2;\n"
        "}\n"
        "kernel void group(global int *restrict sums, global int *restrict out) {\n"
        "    atomic_inc(sums + get_group_id(0));\n"
        "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
        "    out[get_global_id(0)] = sums[get_group_id(0)];\n"
        "}\n"
        "kernel void wide(global long *sums) { atom_sub(sums + get_global_id(0) % 3, 1L << 31); "
        "}\n",
        NULL);
    int *sums = test_ints(FALX_MEMORY_SHARED, ITEMS), *out = test_ints(FALX_MEMORY_SHARED, ITEMS);
    test_run(.kernel = falx_program_kernel(program, "group", &err), .global = {ITEMS},
             .local = {GROUP}, FALX_ARGS(falx_ptr(sums), falx_ptr(out)));
    test_run(.kernel = falx_program_kernel(program, "own", &err), .global = {ITEMS},
             FALX_ARGS(falx_ptr(out), falx_ptr(out)));
    for (int i = 0; i < ITEMS; i++) assert_int_equal(out[i], 2 * (GROUP + 5));

    int64_t *totals = guarded_alloc(3 * sizeof *totals);
    test_run(.kernel = falx_program_kernel(program, "wide", &err), .global = {3 * (size_t)ITEMS},
             FALX_ARGS(falx_ptr(totals)));
    for (int i = 0; i < 3; i++) assert_int_equal(totals[i], -((int64_t)ITEMS << 31));
    guarded_free(totals, 3 * sizeof *totals);
}

/* The arrays start and end at guard pages, and some vectors have idle lanes. */
static void check_stencil(const char *type, size_t size) {
    enum { BYTES = 8192 };
    int n = (int)(BYTES / size);
    char *in = guarded_alloc(BYTES), *out = guarded_alloc(BYTES);
    for (int i = 0; i < n; i++) in[i * size] = (char)(i * i % 11);
    falx_kernel *kernel = test_kernel(
        test_format("kernel void k(global %s *out, global const %s *in, int n, int busy) {\n"
                    "    int i = get_global_id(0);\n"
                    "    if (i < 1 || i >= n - 1) return;\n"
                    "    if (i %% 128 < busy) out[i] = in[i - 1] + 3 * in[i] + 7 * in[i + 1];\n"
                    "}\n",
                    type, type),
        "k");
    for (int busy = 8; busy <= 128; busy += 40) {
        test_run(.kernel = kernel, .global = {(size_t)n},
                 FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_i32(n), falx_i32(busy)));
        for (int i = 0; i < n; i++) {
            const char *own = in + i * size;
            bool runs = i > 0 && i < n - 1 && i % 128 < busy;
            assert_int_equal(out[i * size], runs ? *(own - size) + 3 * *own + 7 * own[size] : 0);
        }
    }
    guarded_free(in, BYTES);
    guarded_free(out, BYTES);
}

CPU_TEST(a_stencils_sides_are_right_when_made_of_its_centre) {
    check_stencil("int", 4);
    check_stencil("long", 8);
}

/* The place comes out of a branch within the loop, so its phi has no edge from the latch. */
CPU_TEST(a_loop_may_gather_from_a_place_that_a_branch_chose) {
    enum { ITEMS = 100, PLACES = 64, ROUNDS = 9 };
    falx_kernel *kernel = test_kernel(
        "kernel void k(global int *out, global const int *in, global int *marks, int rounds) {\n"
        "    int id = get_global_id(0), sum = 0;\n"
        "    for (int r = 0; r < rounds; r++) {\n"
        "        int at = id * r;\n"
        "        if (sum & 1) marks[id] = r, at = sum >> 1;\n"
        "        sum += in[at & 63];\n"
        "    }\n"
        "    out[id] = sum;\n"
        "}\n",
        "k");
    int *in = test_ints(FALX_MEMORY_SHARED, PLACES), *out = test_ints(FALX_MEMORY_SHARED, ITEMS);
    int *marks = test_ints(FALX_MEMORY_SHARED, ITEMS);
    for (int i = 0; i < PLACES; i++) in[i] = i * i % 17;
    test_run(.kernel = kernel, .global = {ITEMS},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_ptr(marks), falx_i32(ROUNDS)));
    for (int id = 0; id < ITEMS; id++) {
        int sum = 0, mark = 0;
        for (int r = 0; r < ROUNDS; r++) {
            if (sum & 1) mark = r;
            sum += in[(sum & 1 ? sum >> 1 : id * r) % PLACES];
        }
        assert_int_equal(out[id], sum);
        assert_int_equal(marks[id], mark);
    }
}
