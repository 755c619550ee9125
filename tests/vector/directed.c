/* Cases that a vectoriser is likely to get wrong and that random kernels do not reach. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/cpu_test.h"
#include "support/guarded.h"

__extension__ typedef _Float16 half;

static falx_program *build(const char *source) { return test_program(source, "-cl-std=CL3.0"); }

static falx_kernel *find(falx_program *program, const char *name) {
    falx_kernel *kernel = falx_program_kernel(program, name, &err);
    assert_ok();
    return kernel;
}

static void *shared(size_t count, size_t size) {
    return test_alloc(FALX_MEMORY_SHARED, count, size);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Each item copies `used` of its `stride` elements, and the array ends with the last one used. */
static void check_strided_copy(falx_kernel *kernel, size_t size, size_t stride, size_t used) {
    for (uint32_t count = 1; count <= 70; count += count < 18 ? 1 : 13) {
        size_t bytes = ((count - 1) * stride + used) * size;
        uint8_t *from = guarded_alloc(bytes), *to = guarded_alloc(bytes);
        for (size_t i = 0; i < bytes; i++) from[i] = (uint8_t)(i % 251 + 1);
        /* Inactive lanes come once from the range's end, and once from the kernel's own test. */
        test_run(.kernel = kernel, .global = {count % 2 ? count : 128},
                 FALX_ARGS(falx_ptr(to), falx_ptr(from), falx_u32(count)));
        for (size_t i = 0; i < bytes; i++)
            assert_int_equal(to[i], i / size % stride < used ? from[i] : 0);
        guarded_free(from, bytes);
        guarded_free(to, bytes);
    }
}

CPU_TEST(inactive_lanes_and_gaps_touch_no_memory) {
    static const char *const types[] = {"uchar", "ushort", "uint", "ulong"};
    static const size_t layouts[][2] = {{1, 1}, {2, 1}, {2, 2}, {3, 3},
                                        {4, 3}, {4, 4}, {8, 8}, {20, 2}};
    for (size_t t = 0; t < 4; t++) {
        char *source = NULL, name[16];
        size_t length = 0;
        FILE *text = open_memstream(&source, &length);
        assert_non_null(text);
        for (size_t l = 0; l < sizeof layouts / sizeof *layouts; l++)
            fprintf(text,
                    "kernel void k%zu(global %s *restrict to, global const %s *restrict from, uint "
                    "n) {\n"
                    "    size_t i = get_global_id(0) * %zu, used = %zu;\n"
                    "    if (get_global_id(0) >= n) return;\n"
                    "    %s x[8];\n"
                    "    for (size_t k = 0; k < used; k++) x[k] = from[i + k];\n"
                    "    for (size_t k = 0; k < used; k++) to[i + k] = x[k];\n"
                    "}\n",
                    l, types[t], types[t], layouts[l][0], layouts[l][1], types[t]);
        assert_int_equal(fclose(text), 0);
        falx_program *program = test_program(source, NULL);
        free(source);
        for (size_t l = 0; l < sizeof layouts / sizeof *layouts; l++) {
            snprintf(name, sizeof name, "k%zu", l);
            check_strided_copy(find(program, name), (size_t)1 << t, layouts[l][0], layouts[l][1]);
        }
    }
}

CPU_TEST(indices_that_wrap_between_lanes_are_followed) {
    falx_program *program = build(
        "kernel void k(global int4 *out, global const int4 *in, global const int *never) {\n"
        "    uint i = get_global_id(0);\n"
        "    out[(uchar)(i + 250)] = i > 0 ? in[i - 1] : -1;\n"
        "    if (i > 1000) out[i].x = *never;\n"
        "}\n");
    enum { COUNT = 256 };
    int (*in)[4] = guarded_alloc(COUNT * sizeof *in),
        (*out)[4] = guarded_alloc(COUNT * sizeof *out);
    for (int i = 0; i < 4 * COUNT; i++) in[i / 4][i % 4] = i;
    test_run(.kernel = find(program, "k"), .global = {COUNT},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_ptr(NULL)));
    for (int i = 0; i < 4 * COUNT; i++)
        assert_int_equal(out[(i / 4 + 250) % COUNT][i % 4], i < 4 ? -1 : i - 4);
    guarded_free(in, COUNT * sizeof *in);
    guarded_free(out, COUNT * sizeof *out);
}

CPU_TEST(each_item_has_its_own_structs_and_large_arrays) {
    falx_program *program = build(
        "typedef struct { int values[100]; } table;\n"
        "kernel void copies(global table *out, table t) {\n"
        "    t.values[get_global_id(0)] = -1;\n"
        "    out[get_global_id(0)] = t;\n"
        "}\n"
        "kernel void large(global int *out, int step) {\n"
        "    int own[300000], sum = 0;\n"
        "    for (int i = 0; i < 300000; i += step) own[i] = i + get_global_id(0);\n"
        "    for (int i = 0; i < 300000; i += 10 * step) sum += own[i];\n"
        "    out[get_global_id(0)] = sum;\n"
        "}\n");
    int table[100], (*out)[100] = shared(37, sizeof *out);
    for (int i = 0; i < 100; i++) table[i] = i;
    test_run(.kernel = find(program, "copies"), .global = {37},
             FALX_ARGS(falx_ptr(out), falx_bytes(table, sizeof table)));
    for (int i = 0; i < 3700; i++)
        assert_int_equal(out[i / 100][i % 100], i / 100 == i % 100 ? -1 : i % 100);
    test_run(.kernel = find(program, "large"), .global = {37},
             FALX_ARGS(falx_ptr(out), falx_i32(10000)));
    for (int i = 0; i < 37; i++) assert_int_equal(out[0][i], 300000 + 3 * i);
}

CPU_TEST(generic_pointers_know_their_space_across_barriers) {
    falx_program *program = build(
        "kernel void k(global int *out, local int *given) {\n"
        "    local int declared[40];\n"
        "    int own = 0, me = get_local_id(0);\n"
        "    int *places[] = {out + me, declared + me, given + me, &own};\n"
        "    int *p = places[me % 4];\n"
        "    *p = 100 * me;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[me] = *p + !!to_global(p) + 2 * !!to_local(p) + 4 * !!to_private(p);\n"
        "}\n");
    int *out = shared(40, sizeof *out);
    test_run(.kernel = find(program, "k"), .global = {40}, .local = {40},
             FALX_ARGS(falx_ptr(out), falx_local(40 * sizeof(int))));
    for (int i = 0; i < 40; i++) assert_int_equal(out[i], 100 * i + ((int[]){1, 2, 2, 4})[i % 4]);
}

CPU_TEST(a_group_that_streams_round_by_round_keeps_each_items_sum) {
    falx_program *program = build(
        "kernel __attribute__((reqd_work_group_size(96, 1, 1)))\n"
        "void k(global int *x, global int *y, global int *sums, int rounds) {\n"
        "    int sum = 0;\n"
        "    for (int round = 0; round < rounds; round++) {\n"
        "        size_t i = round * get_global_size(0) + get_global_id(0);\n"
        "        x[i] += y[i];\n"
        "        y[i] = sum += x[i];\n"
        "    }\n"
        "    sums[get_global_id(0)] = sum;\n"
        "}\n");
    enum { ITEMS = 192, ROUNDS = 5 };
    int *x = shared(ITEMS * ROUNDS, sizeof *x), *y = shared(ITEMS * ROUNDS, sizeof *y),
        *sums = shared(ITEMS, sizeof *sums);
    for (int i = 0; i < ITEMS * ROUNDS; i++) x[i] = y[i] = i;
    test_run(.kernel = find(program, "k"), .global = {ITEMS},
             FALX_ARGS(falx_ptr(x), falx_ptr(y), falx_ptr(sums), falx_i32(ROUNDS)));
    for (int item = 0; item < ITEMS; item++) {
        int sum = 0;
        for (int i = item; i < ITEMS * ROUNDS; i += ITEMS) {
            sum += 2 * i;
            assert_true(x[i] == 2 * i && y[i] == sum);
        }
        assert_int_equal(sums[item], sum);
    }
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

CPU_TEST(integer_division_is_exact_and_never_traps) {
    falx_program *program = build(
        "kernel void k(global long *out, global const long *values, long zero, long lowest) {\n"
        "    long a = values[get_global_id(0)], b = values[get_global_id(1)];\n"
        "    out += 10 * get_global_linear_id();\n"
        "    out[0] = a / b;\n"
        "    out[1] = a % b;\n"
        "    out[2] = (int)a / (int)b;\n"
        "    out[3] = (int)a % (int)b;\n"
        "    out[4] = (uint)a / (uint)b;\n"
        "    out[5] = (uint)a % (uint)b;\n"
        "    out[6] = ((ushort2)((ushort)a) / (ushort2)((ushort)b)).x;\n"
        "    out[7] = ((char2)((char)a) % (char2)((char)b)).y;\n"
        "    out[8] = (int)get_global_id(0) / (int)b;\n"
        "    out[9] = lowest / zero + lowest / (zero - 1) + get_global_id(0) % zero;\n"
        "}\n");
    static const int64_t values[] = {0,         1,           -1,       2,           3,
                                     -7,        127,         -128,     65535,       65534,
                                     INT_MAX,   INT_MAX - 1, INT_MIN,  INT_MIN + 1, UINT_MAX - 1,
                                     INT64_MAX, INT64_MIN,   16777217, 46341};
    enum { COUNT = sizeof values / sizeof *values };
    int64_t (*out)[10] = shared(COUNT * COUNT, sizeof *out), *in = shared(COUNT, sizeof *in);
    memcpy(in, values, sizeof values);
    test_run(.kernel = find(program, "k"), .global = {COUNT, COUNT},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_i64(0), falx_i64(INT64_MIN)));
    for (int i = 0; i < COUNT * COUNT; i++) {
        int64_t a = values[i % COUNT], b = values[i / COUNT], x = (int32_t)a, y = (int32_t)b,
                *got = out[i];
        if (b && (a != INT64_MIN || b != -1)) assert_true(got[0] == a / b && got[1] == a % b);
        if (y && (x != INT_MIN || y != -1)) assert_true(got[2] == x / y && got[3] == x % y);
        if (y)
            assert_true(got[4] == (uint32_t)a / (uint32_t)b && got[5] == (uint32_t)a % (uint32_t)b);
        if ((uint16_t)b) assert_int_equal(got[6], (uint16_t)a / (uint16_t)b);
        if ((int8_t)b && (int8_t)b != -1) assert_int_equal(got[7], (int8_t)a % (int8_t)b);
        if (y) assert_int_equal(got[8], i % COUNT / y);
    }
}

CPU_TEST(graph_38_math_gives_the_same_bits_whether_or_not_lanes_agree) {
    falx_program *program = build(
        "double4 of(double x) { return (double4)(sin(x), pow(x, 0.3), atan((float)x),\n"
        "    cos((float)x)); }\n"
        "kernel void varying(global double4 *out, global const double *in) {\n"
        "    out[get_global_id(0)] = of(in[get_global_id(0)]);\n"
        "}\n"
        "kernel void uniform(global double4 *out, global const double *in, int count) {\n"
        "    for (int i = 0; i < count; i++) out[i] = of(in[i]);\n"
        "}\n");
    enum { COUNT = 4001 };
    double *in = shared(COUNT, sizeof *in), (*a)[4] = shared(COUNT, sizeof *a),
           (*b)[4] = shared(COUNT, sizeof *b);
    uint64_t seed = 1;
    /* Large arguments among small ones tempt a vector function to change its method for all. */
    for (int i = 0; i < COUNT; i++)
        in[i] = ldexp((double)(test_random(&seed) >> 11), i % 7 ? -50 : i % 90 - 53);
    test_run(.kernel = find(program, "varying"), .global = {COUNT},
             FALX_ARGS(falx_ptr(a), falx_ptr(in)));
    test_run(.kernel = find(program, "uniform"), .global = {1},
             FALX_ARGS(falx_ptr(b), falx_ptr(in), falx_i32(COUNT)));
    assert_memory_equal(a, b, COUNT * sizeof *a);
    for (int i = 0; i < COUNT; i++) assert_true(fabs(a[i][0] - sin(in[i])) < 1e-15);
}

static void assert_same_half(half actual, half expected) {
    if (expected != expected) assert_true(actual != actual);
    else assert_memory_equal(&actual, &expected, sizeof actual);
}

CPU_TEST(half_is_rounded_once_at_every_value) {
    falx_program *program = test_program(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "kernel void k(global half4 *out, global const half *in, global const double *near) {\n"
        "    size_t i = get_global_id(0);\n"
        "    half x = in[i], y = in[i * 77 % 65536];\n"
        "    out[i] = (half4)(x + y, fma(x, y, in[i * 5 % 65536]), (half)near[i], "
        "(half)(float)near[i]);\n"
        "}\n",
        NULL);
    enum { COUNT = 65536 };
    half *in = shared(COUNT, sizeof *in), (*out)[4] = shared(COUNT, sizeof *out);
    double *near = shared(COUNT, sizeof *near);
    for (int i = 0; i < COUNT; i++) memcpy(&in[i], &(uint16_t){(uint16_t)i}, sizeof *in);
    for (int i = 0; i < COUNT; i++)
        near[i] = ((double)in[i] + (double)in[(i + 1) % COUNT]) / 2 * (1 + (i % 3 - 1) * 0x1p-40);
    test_run(.kernel = find(program, "k"), .global = {COUNT},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_ptr(near)));
    for (int i = 0; i < COUNT; i++) {
        double x = (double)in[i], y = (double)in[i * 77 % COUNT];
        volatile double sum = x + y, fused = fma(x, y, (double)in[i * 5 % COUNT]);
        volatile float narrowed = (float)near[i];
        assert_same_half(out[i][0], (half)sum);
        assert_same_half(out[i][1], (half)fused);
        assert_same_half(out[i][2], (half)near[i]);
        assert_same_half(out[i][3], (half)narrowed);
    }
}

CPU_TEST(short_vectors_switches_and_fma_work_in_lanes) {
    falx_program *program = build(
        "kernel void k(global uint4 *out, float nearly_one) {\n"
        "    uint i = get_global_id(0), way = 0;\n"
        "    uint4 v = (uint4)(10, 20, 30, 40) + i;\n"
        "    v[i % 4] = 0;\n"
        "    switch (i % 7) {\n"
        "    case 1: way += 1;\n"
        "    case 2: way += 2; break;\n"
        "    case 5: return;\n"
        "    default: way = 9;\n"
        "    }\n"
        "    float x = i * nearly_one;\n"
        "    out[i] = (uint4)(v[i / 4 % 4], as_uint(as_uchar4(i * 0x01020304).wzyx), way,\n"
        "        as_uint(fma(i, nearly_one, -x)));\n"
        "}\n");
    uint32_t (*out)[4] = shared(50, sizeof *out);
    test_run(.kernel = find(program, "k"), .global = {50},
             FALX_ARGS(falx_ptr(out), falx_f32(1 + 0x1p-23f)));
    for (uint32_t i = 0; i < 50; i++) {
        uint32_t expected[4] = {i / 4 % 4 == i % 4 ? 0 : 10 * (i / 4 % 4 + 1) + i,
                                __builtin_bswap32(i * 0x01020304),
                                i % 7 == 1   ? 3
                                : i % 7 == 2 ? 2
                                             : 9};
        float residue = fmaf((float)i, 1 + 0x1p-23f, -((float)i * (1 + 0x1p-23f)));
        memcpy(&expected[3], &residue, sizeof residue);
        assert_memory_equal(out[i], i % 7 == 5 ? (uint32_t[4]){0} : expected, sizeof expected);
    }
}

/* ---- Items that meet ------------------------------------------------------------------------- */

CPU_TEST(combined_atomics_give_each_item_its_turn) {
    falx_program *program = build(
        "kernel void k(global int *cells, global int4 *seen) {\n"
        "    int i = get_global_id(0);\n"
        "    if (i % 3)\n"
        "        seen[i] = (int4)(atomic_add(cells, i), atomic_sub(cells + 1, i),\n"
        "            atomic_max(cells + 2, i * 7 % 11 - 5), atomic_xor(cells + 3, i));\n"
        "}\n");
    int *cells = shared(4, sizeof *cells), (*seen)[4] = shared(50, sizeof *seen),
        expected[4] = {0, 0, -9, 0};
    cells[2] = -9;
    /* So few items are one group, whose turns are in order. */
    test_run(.kernel = find(program, "k"), .global = {50},
             FALX_ARGS(falx_ptr(cells), falx_ptr(seen)));
    for (int i = 0; i < 50; i++) {
        if (i % 3 == 0) continue;
        assert_memory_equal(seen[i], expected, sizeof expected);
        expected[0] += i;
        expected[1] -= i;
        if (i * 7 % 11 - 5 > expected[2]) expected[2] = i * 7 % 11 - 5;
        expected[3] ^= i;
    }
    assert_memory_equal(cells, expected, sizeof expected);
}

CPU_TEST(locks_and_retry_loops_finish) {
    falx_program *program = build(
        "kernel void lock(volatile global int *cells) {\n"
        "    while (atomic_cmpxchg(cells, 0, 1)) {}\n"
        "    cells[1]++;\n"
        "    atomic_xchg(cells, 0);\n"
        "}\n"
        "kernel __attribute__((reqd_work_group_size(100, 1, 1)))\n"
        "void stream(global int *cells) {\n"
        "    while (atomic_cmpxchg(cells, 0, 1)) {}\n"
        "    for (size_t i = 0; i < get_num_groups(0); i++)\n"
        "        cells[7 + 100 * i + get_local_id(0)] += 1;\n"
        "    cells[1]++;\n"
        "    atomic_xchg(cells, 0);\n"
        "}\n"
        "kernel void ticket(volatile global int *cells) {\n"
        "    int mine = atomic_inc(cells + 2);\n"
        "    while (cells[3] != mine) {}\n"
        "    cells[1]++;\n"
        "    atomic_inc(cells + 3);\n"
        "}\n"
        "kernel void retry(volatile global int *cells) {\n"
        "    local int sum;\n"
        "    if (get_local_id(0) == 0) sum = 0;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    for (int seen = 0, now; (now = atomic_cmpxchg(&sum, seen, seen + 1)) != seen;)\n"
        "        seen = now;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    if (get_local_id(0) == 0) atomic_add(cells + 1, sum);\n"
        "}\n"
        "kernel void relay(volatile global int *cells) {\n"
        "    while (cells[4] != get_local_id(0)) {}\n"
        "    cells[1]++;\n"
        "    atomic_inc(cells + 4);\n"
        "}\n"
        "kernel void table(volatile global int *cells) {\n"
        "    volatile global int *lock = cells + 5 + get_global_id(0) % 2;\n"
        "    while (atomic_xchg(lock, 1)) {}\n"
        "    atomic_inc(cells + 1);\n"
        "    atomic_xchg(lock, 0);\n"
        "}\n");
    static const char *const names[] = {"lock", "ticket", "retry", "relay", "table", "stream"};
    int *cells = shared(107, sizeof *cells);
    for (int i = 0; i < 6; i++) {
        test_run(.kernel = find(program, names[i]), .global = {100}, .local = {100},
                 FALX_ARGS(falx_ptr(cells)));
        assert_int_equal(cells[1], 100 * (i + 1));
    }
}

CPU_TEST(a_sub_group_sees_just_its_active_items) {
    falx_program *program = build(
        "kernel void k(global uint *out) {\n"
        "    uint me = get_local_linear_id(), votes = 0;\n"
        "    for (uint round = 0; round < me % 3; round++) votes += sub_group_ballot(me %\n"
        "        2).x;\n"
        "    out[me] = votes;\n"
        "}\n");
    uint32_t *out = shared(42, sizeof *out);
    test_run(.kernel = find(program, "k"), .global = {7, 3, 2}, .local = {7, 3, 2},
             FALX_ARGS(falx_ptr(out)));
    for (uint32_t me = 0; me < 42; me++) {
        uint32_t expected = 0;
        for (uint32_t round = 0; round < me % 3; round++)
            for (uint32_t other = me / 16 * 16; other < 42 && other / 16 == me / 16; other++)
                if (round < other % 3) expected += other % 2 << other % 16;
        assert_int_equal(out[me], expected);
    }
}

CPU_TEST(items_beyond_a_bound_on_the_local_id_keep_their_values) {
    falx_program *program = build(
        "kernel void k(global int *out, int start) {\n"
        "    local int cells[3][100];\n"
        "    int x = get_local_id(0), y = get_local_id(1), own = out[100 * y + x];\n"
        "    cells[y][x] = 0;\n"
        "    for (int width = start; width > -2; width -= 9) {\n"
        "        barrier(CLK_LOCAL_MEM_FENCE);\n"
        "        if (x < width) cells[y][x] += 1;\n"
        "        barrier(CLK_LOCAL_MEM_FENCE);\n"
        "        if (x == width) cells[y][x] += 100;\n"
        "        barrier(CLK_LOCAL_MEM_FENCE);\n"
        "        if (width >= x) cells[y][x] += 10000;\n"
        "    }\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[100 * y + x] = cells[y][x] - own;\n"
        "}\n");
    int *out = shared(300, sizeof *out);
    for (int start = 110; start < 119; start++) {
        for (int i = 0; i < 300; i++) out[i] = i;
        test_run(.kernel = find(program, "k"), .global = {100, 3}, .local = {100, 3},
                 FALX_ARGS(falx_ptr(out), falx_i32(start)));
        for (int i = 0; i < 300; i++) {
            int expected = -i, x = i % 100;
            for (int width = start; width > -2; width -= 9)
                expected += (x < width) + 100 * (x == width) + 10000 * (width >= x);
            assert_int_equal(out[i], expected);
        }
    }
}

CPU_TEST(a_value_that_differs_only_between_rows_crosses_a_barrier) {
    falx_program *program = build(
        "kernel void k(global int *out, global int *other, int a, int b) {\n"
        "    size_t me = get_local_linear_id();\n"
        "    int chosen = a;\n"
        "    if (get_local_id(1) % 2) {\n"
        "        other[me] = 1;\n"
        "        chosen = b;\n"
        "    }\n"
        "    out[me] = 1;\n"
        "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
        "    out[me] += chosen;\n"
        "}\n");
    int *out = shared(80, sizeof *out), *other = shared(80, sizeof *other);
    test_run(.kernel = find(program, "k"), .global = {20, 4}, .local = {20, 4},
             FALX_ARGS(falx_ptr(out), falx_ptr(other), falx_i32(10), falx_i32(20)));
    for (int i = 0; i < 80; i++) assert_int_equal(out[i], i / 20 % 2 ? 21 : 11);
}
