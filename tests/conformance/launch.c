/* Ranges, work-groups and arguments of launches. */
#include <fenv.h>
#include <float.h>
#include <string.h>
#include <xmmintrin.h>

#include "support/gate.h"

static const char source[] =
    "#define AT(d) (get_global_id(d) - get_global_offset(d))\n"
    "#define INDEX ((AT(2) * get_global_size(1) + AT(1)) * get_global_size(0) + AT(0))\n"
    "kernel void ids(global uint4 *out) {\n"
    "    out[INDEX] += (uint4)(get_global_id(0), get_global_id(1), get_global_id(2), "
    "get_work_dim());\n"
    "}\n"
    "kernel void groups(global uint4 *out) {\n"
    "    uint id[3];\n"
    "    for (int d = 0; d < 3; d++) {\n"
    "        id[d] = get_group_id(d) * get_local_size(d) + get_local_id(d) + "
    "get_global_offset(d);\n"
    "        if (get_num_groups(d) * get_local_size(d) != get_global_size(d)) id[d] = ~0u;\n"
    "    }\n"
    "    out[INDEX] += (uint4)(id[0], id[1], id[2], get_work_dim());\n"
    "}\n"
    "typedef struct { char c; double d; short s; } record;\n"
    "kernel void mixed(char a, long b, short c, float d, record r, uchar e, double f, float4 v,\n"
    "                  int g, constant int *none, global double *out) {\n"
    "    double all[] = {a, b, c, d, r.c, r.d, r.s, e, f, v.w, g, none == 0};\n"
    "    for (int i = 0; i < 12; i++) out[i] = all[i];\n"
    "}\n"
    "kernel void sums(global int *out, local char *bytes, local int *ints) {\n"
    "    local int fixed[64];\n"
    "    int i = get_local_id(0), n = get_local_size(0);\n"
    "    bytes[i] = 1, ints[i] = get_global_id(0), fixed[i] = 1000;\n"
    "    for (int step = n / 2; step; step /= 2) {\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (i < step) bytes[i] += bytes[i + step], ints[i] += ints[i + step];\n"
    "    }\n"
    "    if (i == 0) out[get_group_id(0)] = bytes[0] + ints[0] + fixed[n - 1];\n"
    "}\n"
    "__attribute__((reqd_work_group_size(8, 2, 1)))\n"
    "kernel void shaped(global int *out) { atomic_add(out, get_local_size(0)); }\n"
    "kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }\n"
    "kernel void count(global int *x) { x[get_global_id(0)]++; }\n"
    "kernel void spin(volatile global int *flag) { while (!flag[0]) {} flag[1] = 1; }\n";

static falx_kernel *kernel(const char *name) { return test_kernel(source, name); }

static bool launch(const falx_launch_desc *desc) {
    return falx_launch(fixture.queue, desc, NULL, &err);
}

#define LAUNCH(...) launch(FALX_DESC(falx_launch_desc, __VA_ARGS__))

/* Every item runs once, with its own ids, and none beyond the range. */
static void assert_covers(falx_launch_desc d, uint32_t dimensions) {
    size_t size[3] = {d.global[0], dimensions > 1 ? d.global[1] : 1,
                      dimensions > 2 ? d.global[2] : 1};
    size_t items = size[0] * size[1] * size[2];
    uint32_t (*out)[4] = test_alloc(FALX_MEMORY_DEVICE, items + 4096, sizeof *out);
    d.struct_size = sizeof d;
    d.args = (falx_arg[]){falx_ptr(out)};
    d.arg_count = 1;
    launch(&d);
    out = test_download(out, (items + 4096) * sizeof *out);
    for (size_t i = items; i < items + 4096; i++) assert_int_equal(out[i][3], 0);
    for (size_t i = 0; i < items; i++) {
        uint32_t expected[4] = {i % size[0] + d.offset[0], i / size[0] % size[1] + d.offset[1],
                                i / size[0] / size[1] + d.offset[2], dimensions};
        assert_memory_equal(out[i], expected, sizeof expected);
    }
}

TEST(ranges_of_any_shape_are_covered_exactly) {
    static const size_t shapes[][3] = {{1},       {17},      {4096},    {100003},    {1, 70001},
                                       {67, 131}, {640, 48}, {3, 5, 7}, {1, 1, 999}, {33, 20, 70}};
    falx_kernel *kernels[] = {kernel("ids"), kernel("groups")};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        const size_t *s = shapes[i / 2];
        uint32_t dimensions = 1 + (s[1] != 0) + (s[2] != 0);
        falx_launch_desc d = {.kernel = kernels[i % 2], .global = {s[0], s[1], s[2]}};
        assert_covers(d, dimensions);
        for (uint32_t j = 0; j < dimensions; j++) d.offset[j] = 1000 * j + 3;
        assert_covers(d, dimensions);
    }
}

TEST(nd_ranges_use_the_given_groups) {
    static const size_t groups[][3] = {{1},     {48},   {1024},    {8, 8},
                                       {1, 64}, {5, 3}, {4, 4, 4}, {7, 1, 9}};
    falx_kernel *kernels[] = {kernel("ids"), kernel("groups")};
    for (size_t i = 0; i < 2 * sizeof groups / sizeof *groups; i++) {
        const size_t *l = groups[i / 2];
        if (l[0] > falx_kernel_describe(kernels[i % 2], &err)->max_group_size) continue;
        assert_covers((falx_launch_desc){.kernel = kernels[i % 2],
                                         .global = {l[0] * 11, l[1] * 3, l[2] * 2},
                                         .local = {l[0], l[1], l[2]},
                                         .offset = {5, l[1], 0}},
                      1 + (l[1] != 0) + (l[2] != 0));
    }
}

TEST(an_empty_range_runs_nothing) {
    falx_kernel *ids = kernel("ids");
    assert_covers((falx_launch_desc){.kernel = ids}, 1);
    assert_covers((falx_launch_desc){.kernel = ids, .global = {0, 5}}, 2);
    assert_covers(
        (falx_launch_desc){.kernel = ids, .global = {8, 0}, .local = {4, 4}, .dimensions = 2}, 2);
}

TEST(arguments_of_every_type_arrive_and_are_copied_at_submission) {
    struct {
        char c;
        double d;
        short s;
    } record = {5, 6.5, -7};
    double *out = test_alloc(FALX_MEMORY_DEVICE, 12, sizeof *out);
    falx_kernel *mixed = kernel("mixed");
    gate *g = gate_submit(fixture.queue);
    LAUNCH(.kernel = mixed, .global = {1},
           FALX_ARGS(falx_i8(-1), falx_i64(INT64_C(1) << 40), falx_i16(-3), falx_f32(4.5F),
                     falx_bytes(&record, sizeof record), falx_u8(200), falx_f64(9.25),
                     falx_bytes((float[]){0, 0, 0, 10}, 16), falx_bytes(&(int){11}, 4),
                     falx_ptr(NULL), falx_ptr(out)));
    memset(&record, 0, sizeof record);
    gate_open(g);
    out = test_download(out, 12 * sizeof *out);
    assert_memory_equal(out, ((double[]){-1, 0x1p40, -3, 4.5, 5, 6.5, -7, 200, 9.25, 10, 11, 1}),
                        12 * sizeof *out);
}

TEST(local_arguments_and_variables_do_not_overlap) {
    int *out = test_alloc(FALX_MEMORY_DEVICE, 500, sizeof *out);
    test_run(.kernel = kernel("sums"), .global = {500 * 64}, .local = {64},
             FALX_ARGS(falx_ptr(out), falx_local(65), falx_local(64 * sizeof(int))));
    out = test_download(out, 500 * sizeof *out);
    for (int g = 0; g < 500; g++) assert_int_equal(out[g], 64 + (g * 64 * 64 + 63 * 32) + 1000);
}

TEST(a_required_group_size_is_the_default_and_the_only_choice) {
    int *out = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *out);
    falx_kernel *shaped = kernel("shaped");
    test_run(.kernel = shaped, .global = {32, 4}, FALX_ARGS(falx_ptr(out)));
    assert_int_equal(*(int *)test_download(out, sizeof *out), 32 * 4 * 8);
    assert_refused(
        LAUNCH(.kernel = shaped, .global = {32, 4}, .local = {4, 4}, FALX_ARGS(falx_ptr(out))),
        FALX_INVALID, "requires work-groups of 8 x 2 x 1");
    assert_refused(LAUNCH(.kernel = shaped, .global = {32}, FALX_ARGS(falx_ptr(out))), FALX_INVALID,
                   "requires");
}

TEST(a_suggested_group_size_can_be_launched) {
    falx_launch_desc d = {sizeof d, kernel("ids"), .global = {7 * 11 * 13, 6, 2}};
    size_t local[3];
    assert_true(falx_suggest_group_size(fixture.queue, &d, local, &err));
    assert_true(local[0] > 1);
    memcpy(d.local, local, sizeof local);
    assert_covers(d, 3);

    d.kernel = kernel("shaped");
    assert_true(falx_suggest_group_size(fixture.queue, &d, local, &err));
    assert_memory_equal(local, ((size_t[]){8, 2, 1}), sizeof local);
    assert_refused(falx_suggest_group_size(fixture.queue, &d, NULL, &err), FALX_INVALID, "sizes");
}

TEST(bad_launches_are_refused_and_the_queue_stays_usable) {
    float *x = test_alloc(FALX_MEMORY_DEVICE, 4096, sizeof *x);
    falx_kernel *k = kernel("scale");
    falx_kernel *sums = kernel("sums");
#define GOOD .kernel = k, FALX_ARGS(falx_ptr(x), falx_f32(2))
#define REFUSED(text, ...) assert_refused(LAUNCH(__VA_ARGS__), FALX_INVALID, text)
    REFUSED("launch of \"scale\": argument 1 is f64, the kernel takes f32", .kernel = k,
            .global = {1}, FALX_ARGS(falx_ptr(x), falx_f64(2)));
    REFUSED("1 arguments given, the kernel takes 2", .kernel = k, .global = {1},
            FALX_ARGS(falx_ptr(x)));
    REFUSED("argument 0 is local memory, the kernel takes a pointer", .kernel = k,
            FALX_ARGS(falx_local(4), falx_f32(2)));
    REFUSED("argument 1 has 8 bytes, the kernel takes 4", .kernel = k,
            FALX_ARGS(falx_ptr(x), falx_bytes(x, 8)));
    REFUSED("null pointer", .kernel = k, FALX_ARGS(falx_ptr(x), falx_bytes(NULL, 4)));
    REFUSED("unknown type 77", .kernel = k, FALX_ARGS(falx_ptr(x), falx_scalar(77, 0)));
    REFUSED("list of 2 arguments is null", .kernel = k, .arg_count = 2);
    REFUSED("size 64 does not divide the range's 100 in dimension 0", GOOD, .global = {100},
            .local = {64});
    REFUSED("size 0 does not divide", GOOD, .global = {8, 8}, .local = {8});
    REFUSED("size 4096 in dimension 0 exceeds", GOOD, .global = {4096}, .local = {4096});
    REFUSED("4096 items exceeds", GOOD, .global = {64, 64}, .local = {64, 64});
    REFUSED("4 dimensions", GOOD, .global = {1}, .dimensions = 4);
    REFUSED("dimension 1 is set", GOOD, .global = {8}, .local = {4, 4});
    REFUSED("2^48", GOOD, .global = {SIZE_MAX, 2});
    REFUSED("overflow", GOOD, .global = {8}, .offset = {SIZE_MAX - 2});
    REFUSED("bytes of local memory", .kernel = sums, .global = {64},
            FALX_ARGS(falx_ptr(x), falx_local(SIZE_MAX), falx_local(SIZE_MAX)));
    assert_refused(
        falx_build(fixture.device,
                   FALX_DESC(falx_program_desc, .opencl_c = "\n\nkernel void k() { oops }",
                             .name = "mine.cl"),
                   &err),
        FALX_BUILD, "mine.cl:3");

    falx_context *other =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_queue *elsewhere =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = other), &err);
    assert_refused(falx_launch(elsewhere, FALX_DESC(falx_launch_desc, GOOD), NULL, &err),
                   FALX_INVALID, "another context");
    falx_queue_release(elsewhere);
    falx_context_release(other);

    falx_fill(fixture.queue, x, &(float){21}, sizeof *x, 1, NULL, &err);
    test_run(GOOD, .global = {1});
    assert_true(*(float *)test_download(x, sizeof *x) == 42);
}

TEST(que_3_a_kernel_that_waits_for_the_host_does_not_hold_up_its_submitter) {
    atomic_int *flag = test_alloc(FALX_MEMORY_HOST, 2, sizeof *flag);
    LAUNCH(.kernel = kernel("spin"), .global = {1}, FALX_ARGS(falx_ptr(flag)));
    test_pause();
    assert_int_equal(flag[1], 0);
    flag[0] = 1;
    assert_drains(fixture.queue);
    assert_int_equal(flag[1], 1);
}

TEST(a_waiting_caller_does_not_take_up_kernels_of_other_queues) {
    if (fixture.info->compute_units < 2) return;
    atomic_int *flag = test_alloc(FALX_MEMORY_HOST, 2, sizeof *flag);
    int *x = test_alloc(FALX_MEMORY_SHARED, 1 << 20, sizeof *x);
    falx_kernel *spin = kernel("spin");
    falx_kernel *count = kernel("count");
    falx_queue *other = test_queue(0);
    falx_launch(
        other,
        FALX_DESC(falx_launch_desc, .kernel = spin, .global = {1}, FALX_ARGS(falx_ptr(flag))), NULL,
        &err);
    test_run(.kernel = count, .global = {1 << 20}, FALX_ARGS(falx_ptr(x)));
    flag[0] = 1;
    assert_drains(other);
    assert_int_equal(x[77] + flag[1], 2);
}

TEST(kernels_neither_see_nor_change_the_callers_floating_point_mode) {
    float *x = test_alloc(FALX_MEMORY_SHARED, 1 << 20, sizeof *x);
    falx_kernel *scale = kernel("scale");
    for (size_t items = 1; items <= 1 << 20; items <<= 20) {
        for (size_t i = 0; i < items; i++) x[i] = 1 + FLT_EPSILON;
        fesetround(FE_UPWARD);
        feclearexcept(FE_ALL_EXCEPT);
        unsigned before = _mm_getcsr();
        test_run(.kernel = scale, .global = {items},
                 FALX_ARGS(falx_ptr(x), falx_f32(1 + FLT_EPSILON)));
        unsigned after = _mm_getcsr();
        fesetround(FE_TONEAREST);
        /* The low bits only record what has happened, also within a driver. */
        assert_int_equal(after >> 6, before >> 6);
        for (size_t i = 0; i < items; i++) assert_true(x[i] == 1 + 2 * FLT_EPSILON);
    }
}

typedef struct counting {
    falx_kernel *kernel;
    int *x;
} counting;

enum { THREADS = 6, LAUNCHES = 300, WIDE = 100000 };

static void count_often(size_t index, void *user) {
    const counting *c = user;
    for (size_t i = 0; i < LAUNCHES; i++) {
        falx_launch(fixture.queue,
                    FALX_DESC(falx_launch_desc, .kernel = c->kernel, .global = {i % 10 ? 8 : WIDE},
                              FALX_ARGS(falx_ptr(c->x))),
                    NULL, NULL);
        if (i % (index + 7) == 0) falx_queue_wait(fixture.queue, NULL);
    }
}

TEST(que_2_launches_from_many_threads_never_overlap_in_order) {
    counting c = {kernel("count"), test_alloc(FALX_MEMORY_DEVICE, WIDE, sizeof(int))};
    test_in_parallel(THREADS, count_often, &c);
    c.x = test_download(c.x, WIDE * sizeof *c.x);
    for (int i = 0; i < WIDE; i++) assert_int_equal(c.x[i], THREADS * LAUNCHES / (i < 8 ? 1 : 10));
}
