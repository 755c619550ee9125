/* What the compiler finds out about kernels, and what it does to them before the writers. */
#include <stdlib.h>

#include "compiler/interface.h"
#include "programs/support/support.h"

TEST_BOTH_ROUTES(parameters_have_names_types_and_offsets) {
    const falx_kernel_info *info = falx_kernel_describe(
        test_kernel(
            "typedef struct { char c; double d; } pair;"
            "kernel void k(uchar a, global int *b, short c, float3 d, half e, pair f, float g,"
            "              local int *h, constant int *i, ulong j, double l, int m) {}",
            "k"),
        &err);
    static const falx_parameter expected[] = {
        {"a", FALX_TYPE_I8, 1, 0},       {"b", FALX_TYPE_POINTER, 8, 8},
        {"c", FALX_TYPE_I16, 2, 16},     {"d", FALX_TYPE_BYTES, 16, 32},
        {"e", FALX_TYPE_F16, 2, 48},     {"f", FALX_TYPE_BYTES, 16, 56},
        {"g", FALX_TYPE_F32, 4, 72},     {"h", FALX_TYPE_LOCAL, 8, 80},
        {"i", FALX_TYPE_POINTER, 8, 88}, {"j", FALX_TYPE_I64, 8, 96},
        {"l", FALX_TYPE_F64, 8, 104},    {"m", FALX_TYPE_I32, 4, 112},
    };
    assert_int_equal(info->parameter_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(info->parameters[i].name, expected[i].name);
        assert_int_equal(info->parameters[i].type, expected[i].type);
        assert_int_equal(info->parameters[i].bytes, expected[i].bytes);
        assert_int_equal(info->parameters[i].offset, expected[i].offset);
    }
}

TEST_BOTH_ROUTES(limits_and_memory_are_reported_for_each_kernel) {
    falx_program *program = test_program(
        "kernel __attribute__((reqd_work_group_size(16, 4, 1), intel_reqd_sub_group_size(32)))"
        "void big(global int *x) {"
        "    local int tile[64]; int own[300];"
        "    for (int i = 0; i < x[0]; i++) own[x[i]] = tile[x[i + 1]] = i;"
        "    barrier(CLK_LOCAL_MEM_FENCE); x[0] = tile[x[1]] + own[x[2]]; }"
        "kernel void small(global int *x) { *x = 1; }",
        NULL);
    falx_kernel *kernels[3] = {0};
    assert_int_equal(falx_program_kernels(program, kernels, 3, &err), 2);
    const falx_kernel_info *big = falx_kernel_describe(kernels[0], &err);
    const falx_kernel_info *small = falx_kernel_describe(kernels[1], &err);
    assert_string_equal(big->name, "big");
    assert_ptr_equal(big->program, program);
    assert_memory_equal(big->required_group_size, ((uint32_t[]){16, 4, 1}), 12);
    assert_int_equal(big->max_group_size, 64);
    assert_int_equal(big->sub_group_size, 32);
    assert_int_equal(big->required_sub_group_size, 32);
    assert_int_equal(small->required_sub_group_size, 0);
    assert_int_equal(big->max_sub_groups, 2);
    assert_int_equal(big->local_bytes, 256);
    assert_in_range(big->private_bytes, 1200, 1300);
    assert_int_equal(small->required_group_size[0] + small->local_bytes + small->private_bytes, 0);
    assert_int_equal(small->max_group_size, fixture.info->max_group_size);
    assert_int_equal(small->sub_group_size, fixture.info->sub_group_size);
}

TEST(a_kernel_may_require_each_sub_group_size_that_the_device_lists) {
    uint32_t sizes = fixture.info->sub_group_size | fixture.info->other_sub_group_sizes;
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_int_equal(sizes, 1 + 2 + 4 + 8 + 16 + 32);
    int *sums = test_alloc(FALX_MEMORY_SHARED, 64, sizeof *sums);
    for (uint32_t rest = fixture.info->other_sub_group_sizes; rest; rest &= rest - 1) {
        int size = (int)(rest & -rest);
        test_run(.kernel = test_kernel(
                     test_format(
                         "kernel __attribute__((intel_reqd_sub_group_size(%d))) void "
                         "k(global int *x) { x[get_local_id(0)] = work_group_reduce_add(1) + "
                         "sub_group_scan_inclusive_add(1); }",
                         size),
                     "k"),
                 .global = {64}, .local = {64}, FALX_ARGS(falx_ptr(sums)));
        for (int i = 0; i < 64; i++) assert_int_equal(sums[i], 64 + 1 + i % size);
    }
}

TEST_BOTH_ROUTES(prg_8_kernels_may_have_any_name) {
    falx_program *program = test_program(
        "#define K(name, n) kernel void name(global long *x) { *x = n; }\n"
        "K(memcpy, 0) K(free, 1) K(_init, 2) K(_, 3) K(größe, 4) K(grüße, 5) K(sinf, 6)",
        NULL);
    static const char *const names[] = {"memcpy", "free", "_init", "_", "größe", "grüße", "sinf"};
    int64_t *out = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *out);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        test_run(.kernel = falx_program_kernel(program, names[i], &err), .global = {1},
                 FALX_ARGS(falx_ptr(out)));
        assert_int_equal(*out, i);
    }
    assert_refused(falx_program_kernel(program, "absent", &err), FALX_NOT_FOUND, "absent");
}

TEST_BOTH_ROUTES(functions_may_have_the_names_of_libc) {
    static const char source[] = RETURNING(
        "global long calls; float sinf(float x) { return 40; }"
        "void *malloc(size_t n) { calls++; return 0; } void free(void *p) { calls++; }",
        "(malloc(1), free(0), sinf(0) + calls)");
    assert_int_equal(result_of(test_program(source, NULL)), 42);
}

TEST_BOTH_ROUTES(restrict_does_not_hide_other_items_writes) {
    falx_kernel *kernel = test_kernel(
        "static int pass_on(global int *restrict x, size_t i) {"
        "    x[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE);"
        "    x[i ^ 32] = 2; barrier(CLK_GLOBAL_MEM_FENCE); return x[i]; }"
        "kernel void k(global int *restrict x, global int *restrict y) { y[get_local_id(0)] = "
        "pass_on(x, get_local_id(0)); }",
        "k");
    int *x = test_alloc(FALX_MEMORY_SHARED, 128, sizeof *x);
    test_run(.kernel = kernel, .global = {64}, .local = {64},
             FALX_ARGS(falx_ptr(x), falx_ptr(x + 64)));
    for (int i = 64; i < 128; i++) assert_int_equal(x[i], 2);
}

static const char *prepared(const char *body, const char *target_and_options) {
    scratch_file(
        "k.cl",
        test_format("kernel void k(global float *restrict x, volatile global int *v, int n) { %s }",
                    body));
    const char *output = NULL;
    assert_int_equal(shell(test_format("'%s' prepared %s k.cl",
                                       build_path("lib/falx/falx-compiler"), target_and_options),
                           &output),
                     0);
    return output;
}

static uint64_t fact(const char *body, const char *name) {
    return strtoull(strstr(prepared(body, "avx2 ''"), name) + strlen(name), NULL, 0);
}

TEST_ONCE(cost_is_bounded_only_by_constant_trip_counts) {
    assert_in_range(fact("x[get_global_id(0)] *= 2;", " cost "), 4, 20);
    assert_in_range(fact("for (int i = 0; i < 1000; i++) *v = i;", " cost "), 1000, 10000);
    assert_in_range(
        fact("for (int i = 900; i > 0; i -= 3) for (uchar j = 5; j != 4; j++) *v = j;", " cost "),
        300 * 255, 300 * 2550);
    static const char *const unbounded[] = {
        "while (!*v) {}",
        "for (int i = 0; i < n; i++) *v = i;",
        "for (int i = 0; i < 1000; i++) if (*v) i--;",
        "for (int i = 0; i < 1000; i++) while (!*v) {}",
        "for (uint i = 0; i != 1001; i += 2) *v = i;",
        "if (n) goto b; a: *v = 1; b: if (*v) goto a;",
        "while (atomic_cmpxchg(v, 0, 1)) {}",
        "__builtin_memset(x, 0, n);",
    };
    for (size_t i = 0; i < COUNT_OF(unbounded); i++)
        assert_int_equal(fact(unbounded[i], " cost "), COST_UNBOUNDED);
}

TEST_ONCE(flags_tell_what_a_kernel_can_see) {
    assert_int_equal(
        fact("*v = get_global_id(0) + get_global_size(1) + get_work_dim();", " flags "), 0);
    assert_int_equal(fact("*v = get_local_id(0);", " flags "), KERNEL_SEES_GROUPS);
    assert_int_equal(fact("*v = get_num_groups(2);", " flags "), KERNEL_SEES_GROUPS);
    assert_int_equal(fact("local int t[4]; atomic_inc(t + 1);", " flags "), KERNEL_SEES_GROUPS);
    assert_int_equal(fact("printf(\"%d\", n);", " flags "), KERNEL_PRINTS);
}

TEST_ONCE(restrict_outlasts_a_barrier_only_on_what_is_read) {
    assert_contains(prepared("*v = *x; barrier(CLK_GLOBAL_MEM_FENCE);", "avx2 ''"), "noalias");
    assert_null(strstr(prepared("*x = *v; barrier(CLK_GLOBAL_MEM_FENCE);", "avx2 ''"), "noalias"));
}

TEST_ONCE(graph_38_floating_point_is_settled_before_the_writers) {
    static const char body[] =
        "float p = x[1] * x[2]; x[0] = x[3] - p; for (int i = 0; i < n; i++) x[4] += x[i] < 0 ? "
        "-x[5] : x[6] / x[i];";
    const char *fast = prepared(body, "avx2 -cl-fast-relaxed-math");
    assert_contains(fast, "@llvm.fma.f32");
    static const char *const flags[] = {" fast ", " reassoc ", " contract ", " nsz ",
                                        " arcp ", " afn ",     " nnan "};
    for (size_t i = 0; i < COUNT_OF(flags); i++) assert_null(strstr(fast, flags[i]));
    assert_null(strstr(prepared(body, "avx2 ''"), "call float @llvm.fma"));
    assert_contains(prepared("x[0] += x[1] * x[2];", "avx2 ''"), "call float @llvm.fma.f32");
    assert_null(strstr(prepared("x[0] += x[1] * x[2];", "sse4.2 ''"), "call float @llvm.fm"));
}
