/* Functions whose lanes interact, and vectors in memory. */
#include <stdio.h>
#include <string.h>

#include "language/support/number.h"
#include "support/harness.h"

static const unsigned widths[] = {2, 3, 4, 8, 16};

TEST_BOTH_ROUTES(vectors_load_and_store_unaligned_in_every_space) {
    enum { ITEMS = 20, ROOM = 16 * ITEMS + 2 };
    falx_program *program = test_program(
        "#define COPY(T, N) kernel void T##N##_copy(constant T *in, global T *out) {"
        "  local T shared[16 * 20 + 1];"
        "  T own[2 * N + 1];"
        "  size_t i = get_local_id(0);"
        "  vstore##N(vload##N(i, in + 1), i, shared + 1);"
        "  barrier(CLK_LOCAL_MEM_FENCE);"
        "  vstore##N(vload##N(19 - i, shared + 1), i % 2, own + 1);"
        "  T *generic_pointer = out + 1;"
        "  vstore##N(vload##N(i % 2, own + 1), 19 - i, generic_pointer);"
        "}\n"
        "COPY(double, 2) COPY(short, 3) COPY(float, 4) COPY(half, 8) COPY(uchar, 16)",
        NULL);
    const number *const types[] = {DOUBLE, SHORT, FLOAT, HALF, UCHAR};
    for (size_t t = 0; t < COUNT(types); t++) {
        void *in = test_alloc(FALX_MEMORY_HOST, ROOM, 8);
        void *out = test_alloc(FALX_MEMORY_HOST, ROOM, 8);
        for (size_t i = 0; i < ROOM; i++) number_store(types[t], in, i, 1 + i % 251);
        test_run(.kernel = falx_program_kernel(program,
                                               text("%s%u_copy", types[t]->name, widths[t]), &err),
                 .global = {ITEMS}, .local = {ITEMS}, FALX_ARGS(falx_ptr(in), falx_ptr(out)));
        for (size_t i = 0; i < ROOM; i++)
            assert_int_equal(number_load(types[t], out, i),
                             i && i <= widths[t] * ITEMS ? 1 + i % 251 : 0);
    }
}

TEST_BOTH_ROUTES(aligned_triples_of_half_are_four_apart) {
    enum { ITEMS = 10 };
    void *in = test_alloc(FALX_MEMORY_HOST, 4 * ITEMS, 2);
    void *out = test_alloc(FALX_MEMORY_HOST, 8 * ITEMS, 2);
    for (size_t i = 0; i < 4 * ITEMS; i++) number_store(HALF, in, i, i + 1);
    test_run(.kernel = test_kernel("kernel void k(global half *in, global half *out) {"
                                   "  size_t i = get_global_id(0);"
                                   "  vstorea_half3(2 * vloada_half3(i, in), i, out);"
                                   "  vstore_half3(-vload_half3(i, in), i, out + 40);"
                                   "}",
                                   "k"),
             .global = {ITEMS}, FALX_ARGS(falx_ptr(in), falx_ptr(out)));
    for (int i = 0; i < 4 * ITEMS; i++) {
        assert_int_equal(number_load(HALF, out, i), i % 4 < 3 ? 2 * (i + 1) : 0);
        assert_int_equal(-number_load(HALF, out, 4 * ITEMS + i), i < 3 * ITEMS ? i + 1 : 0);
    }
}

TEST_BOTH_ROUTES(shuffles_use_the_low_bits_of_each_index) {
    enum { ITEMS = 50 };
    uint32_t *masks = test_alloc(FALX_MEMORY_HOST, 8 * ITEMS, sizeof *masks);
    int *out = test_alloc(FALX_MEMORY_HOST, 16 * ITEMS, sizeof *out);
    uint64_t seed = 1;
    for (size_t i = 0; i < 8 * ITEMS; i++) masks[i] = (uint32_t)test_random(&seed);
    test_run(.kernel = test_kernel(
                 "kernel void k(global uint8 *masks, global int16 *out) {"
                 "  int i = get_global_id(0);"
                 "  uint8 m = masks[i];"
                 "  int16 v = i + (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);"
                 "  out[i].lo = convert_int8(shuffle(convert_float4(v.s0123), m));"
                 "  out[i].s89ab = shuffle2(v, v + 16, m.lo);"
                 "  out[i].scd = convert_int2(shuffle2(convert_double2(v.s01),"
                 "                            convert_double2(v.s23), convert_ulong2(m.s01)));"
                 "  out[i].sef = convert_int2(shuffle(convert_char8(v.lo), (uchar2)(7, 250)));"
                 "}",
                 "k"),
             .global = {ITEMS}, FALX_ARGS(falx_ptr(masks), falx_ptr(out)));
    for (size_t i = 0; i < ITEMS; i++) {
        const uint32_t *m = masks + 8 * i;
        const int *o = out + 16 * i;
        for (size_t k = 0; k < 8; k++) assert_int_equal(o[k], i + m[k] % 4);
        for (size_t k = 0; k < 4; k++) assert_int_equal(o[8 + k], i + m[k] % 32);
        for (size_t k = 0; k < 2; k++) assert_int_equal(o[12 + k], i + m[k] % 4);
        assert_int_equal(o[14], i + 7);
        assert_int_equal(o[15], i + 2);
    }
}

TEST_BOTH_ROUTES(any_and_all_read_sign_bits) {
    enum { ITEMS = 16 };
    int *out = test_alloc(FALX_MEMORY_HOST, ITEMS, sizeof *out);
    test_run(.kernel =
                 test_kernel("kernel void k(global int *out) {"
                             "  int i = get_global_id(0);"
                             "  long4 v = (i & (long4)(1, 2, 4, 8)) != 0 ? -2L : 1L;"
                             "  out[i] = any(v) | all(v) << 1 | any(convert_char3(v.xyz)) << 2"
                             "         | all((int)v.x) << 3;"
                             "}",
                             "k"),
             .global = {ITEMS}, FALX_ARGS(falx_ptr(out)));
    for (int i = 0; i < ITEMS; i++)
        assert_int_equal(out[i], (i != 0) | (i == 15) << 1 | (i % 8 != 0) << 2 | i % 2 << 3);
}

/* ---- Geometry -------------------------------------------------------------------------------- */

enum { DOT, LENGTH, DISTANCE, FAST_LENGTH, NORMAL, CROSS = 8, FAST_NORMAL = 12, RESULTS = 16 };

static const char geometry[] =
    "#define SHAPE(T, N, extra) kernel void T##N##_shape(global T *in, global T *out) {"
    "  in += 8 * get_global_id(0), out += 16 * get_global_id(0);"
    "  T##N a = *(global T##N *)in, b = *(global T##N *)(in + 4);"
    "  out[0] = dot(a, b), out[1] = length(a), out[2] = distance(a, b);"
    "  *(global T##N *)(out + 4) = normalize(a);"
    "  extra;"
    "}\n"
    "#define CROSS(V) *(global V *)(out + 8) = cross(a, b)\n"
    "#define FAST(V) out[3] = fast_length(a), *(global V *)(out + 12) = fast_normalize(a)\n"
    "#define ALL(T, more) SHAPE(T, , more(T)) SHAPE(T, 2, more(T##2))"
    "  SHAPE(T, 3, CROSS(T##3); more(T##3)) SHAPE(T, 4, CROSS(T##4); more(T##4))\n"
    "#define NOTHING(V)\n"
    "ALL(half, NOTHING) ALL(float, FAST) ALL(double, NOTHING)";

static void assert_near(const number *type, real got, real expected, real scale, real ulp) {
    if (got == number_round(type, expected, rintl)) return;
    if (!(fabsl(got - expected) <= ulp * number_ulp(type, scale)))
        fail_msg("%s: %.20Lg for %.20Lg", type->name, got, expected);
}

static void check_geometry(const number *type, unsigned lanes, const real *a, const real *b,
                           const real *got) {
    real dot = 0, terms = 0, length = 0, distance = 0, span = 0;
    for (unsigned k = 0; k < lanes; k++) {
        dot += a[k] * b[k];
        terms += fabsl(a[k] * b[k]);
        length = hypotl(length, a[k]);
        distance = hypotl(distance, a[k] - b[k]);
        span = hypotl(span, b[k]);
    }
    assert_near(type, got[LENGTH], length, length, 3);
    assert_near(type, got[DISTANCE], distance, distance, 4);
    for (unsigned k = 0; k < lanes; k++) {
        real unit = length ? a[k] / length : 0;
        assert_near(type, got[NORMAL + k], unit, unit, 2 + lanes);
    }

    if (length * span < number_greatest(type) / 4) {
        assert_near(type, got[DOT], dot, terms, lanes);
        for (unsigned k = 0; lanes >= 3 && k < lanes; k++) {
            real cross = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
            assert_near(type, got[CROSS + k], k < 3 ? cross : 0, length * span, 2);
        }
    }
    if (type != FLOAT || length < 1e-15 || length > 1e15) return;
    assert_near(type, got[FAST_LENGTH], length, length, 8);
    for (unsigned k = 0; k < lanes; k++)
        assert_near(type, got[FAST_NORMAL + k], a[k] / length, 1, 8);
}

TEST_BOTH_ROUTES(geometry_neither_overflows_nor_loses_small_vectors) {
    enum { ITEMS = 2000 };
    falx_program *program = test_program(geometry, NULL);
    void *in = test_alloc(FALX_MEMORY_HOST, 8 * ITEMS, 8);
    void *out = test_alloc(FALX_MEMORY_HOST, RESULTS * ITEMS, 8);
    FOR_EACH_TYPE(type, HALF, DOUBLE) {
        /* From vectors that are zero to the longest that have a length. */
        real least = log2l(number_ulp(type, 0)) - 3,
             range = log2l(number_greatest(type)) - 2 - least;
        uint64_t seed = 1;
        for (size_t i = 0; i < 8 * ITEMS; i++) {
            real size = exp2l(least + range * floorl(i / 8.0L) / ITEMS);
            real x = (real)(int64_t)test_random(&seed) * 0x1p-63L * size;
            number_store(type, in, i, number_round(type, x, rintl));
        }
        for (unsigned lanes = 1; lanes <= 4; lanes++) {
            const char *name = text("%s%.0u_shape", type->name, lanes > 1 ? lanes : 0);
            test_run(.kernel = falx_program_kernel(program, name, &err), .global = {ITEMS},
                     FALX_ARGS(falx_ptr(in), falx_ptr(out)));
            for (size_t i = 0; i < ITEMS; i++) {
                real operands[8], results[RESULTS];
                for (size_t k = 0; k < 8; k++) operands[k] = number_load(type, in, 8 * i + k);
                for (size_t k = 0; k < RESULTS; k++)
                    results[k] = number_load(type, out, RESULTS * i + k);
                check_geometry(type, lanes, operands, operands + 4, results);
            }
        }
    }
}

TEST_BOTH_ROUTES(normalize_points_along_infinities_and_spreads_nan) {
    float *v = test_alloc(FALX_MEMORY_HOST, 8, sizeof *v);
    memcpy(v, (float[]){3e38F, -INFINITY, -1, 0, 1, NAN, 0, INFINITY}, 8 * sizeof *v);
    test_run(.kernel = test_kernel("kernel void k(global float4 *v) {"
                                   "  v[get_global_id(0)] = normalize(v[get_global_id(0)]);"
                                   "}",
                                   "k"),
             .global = {2}, FALX_ARGS(falx_ptr(v)));
    assert_memory_equal(v, ((float[]){0, -1, -0.0F, 0}), 4 * sizeof *v);
    for (int i = 4; i < 8; i++) assert_true(isnan(v[i]));
}
