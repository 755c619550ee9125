/* What a device's features, arithmetic and atomics promise. */
#include <math.h>
#include <string.h>

#include "support/child.h"
#include "support/gate.h"

static bool has(falx_features features) { return (fixture.info->features & features) == features; }

TEST(ordinary_memory_is_reached_where_promised) {
    if (!has(FALX_FEATURE_ORDINARY_MEMORY)) skip();
    int x[4] = {1, 2, 3, 4};
    falx_kernel *negate =
        test_kernel("kernel void negate(global int *x) { x[get_global_id(0)] *= -1; }", "negate");
    test_run(.kernel = negate, .global = {4}, FALX_ARGS(falx_ptr(x)));
    assert_memory_equal(x, ((int[]){-1, -2, -3, -4}), sizeof x);
}

TEST(host_atomics_hold_where_promised) {
    enum { ITEMS = 1 << 20 };
    if (!has(FALX_FEATURE_HOST_ATOMICS | FALX_FEATURE_HOST_MEMORY)) skip();
    atomic_int *sum = test_alloc(FALX_MEMORY_HOST, 1, sizeof *sum);
    falx_kernel *count = test_kernel(
        "kernel void count(global atomic_int *sum) {"
        "    atomic_fetch_add_explicit(sum, 1, memory_order_relaxed, memory_scope_all_svm_devices);"
        "}",
        "count");
    assert_drains(fixture.queue);
    falx_launch(
        fixture.queue,
        FALX_DESC(falx_launch_desc, .kernel = count, .global = {ITEMS}, FALX_ARGS(falx_ptr(sum))),
        NULL, &err);
    for (int i = 0; i < ITEMS; i++) atomic_fetch_add(sum, 1);
    assert_drains(fixture.queue);
    assert_int_equal(*sum, 2 * ITEMS);
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static const falx_float_flags least_flags = FALX_FLOAT_INF_NAN | FALX_FLOAT_ROUND_TO_NEAREST;

TEST(a_type_has_widths_if_the_device_has_the_type) {
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++) {
        const falx_arithmetic *a = &fixture.info->arithmetic[type];
        bool present = has(type == FALX_TYPE_F16   ? FALX_FEATURE_FP16
                           : type == FALX_TYPE_F64 ? FALX_FEATURE_FP64
                                                   : 0);
        assert_in_range(a->preferred_width, present, present ? 64 : 0);
        assert_in_range(a->native_width, present, present ? 64 : 0);
        if (present && type >= FALX_TYPE_F16) assert_int_equal(a->flags & least_flags, least_flags);
        else assert_int_equal(a->flags, 0);
    }
}

TEST(falxs_own_compiler_gives_every_device_the_same_language) {
    const falx_device_info *info = fixture.info;
    if (info->backend != FALX_BACKEND_CPU && info->backend != FALX_BACKEND_CUDA) skip();
    falx_float_flags flags = least_flags | FALX_FLOAT_SUBNORMALS | FALX_FLOAT_FMA;
    assert_int_equal(info->arithmetic[FALX_TYPE_F16].flags, flags);
    assert_int_equal(info->arithmetic[FALX_TYPE_F32].flags, flags | FALX_FLOAT_EXACT_DIVIDE_SQRT);
    assert_int_equal(info->arithmetic[FALX_TYPE_F64].flags, flags);
    falx_atomics all = {FALX_ORDER_SEQ_CST, FALX_SCOPE_SYSTEM, FALX_ORDER_SEQ_CST,
                        FALX_SCOPE_SYSTEM};
    assert_memory_equal(&info->atomics, &all, sizeof all);
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++) {
        assert_int_equal(info->arithmetic[type].preferred_width, 1);
        if (info->backend == FALX_BACKEND_CUDA)
            assert_int_equal(info->arithmetic[type].native_width, type == FALX_TYPE_F16 ? 2 : 1);
    }
}

/* Sets the bit of each flag that holds. `one` keeps the compiler from knowing the answers. For fma,
 * the product is a tie, and what is added is too small for any wider type to keep. */
static const char probe[] =
    "kernel void probe(global uint *holds, float given) {\n"
    "    T one = given, e = EPSILON * one, inf = one / (one - one);\n"
    "    *holds = (LEAST * one / 4 > 0) * SUBNORMALS | (isinf(inf) && isnan(inf - inf)) * INF_NAN "
    "|\n"
    "        (one + e / 2 == one && (one + e) + e / 2 == one + 2 * e) * NEAREST |\n"
    "        (fma(48 * one, 32 + 32 * e, -LEAST * one) == 1536 + 1024 * e) * FUSED;\n"
    "}";

TEST(floating_point_flags_hold_where_promised) {
    static const char *const definitions[] = {
        [FALX_TYPE_F16] = "-DT=half -DEPSILON=HALF_EPSILON -DLEAST=HALF_MIN",
        [FALX_TYPE_F32] = "-DT=float -DEPSILON=FLT_EPSILON -DLEAST=FLT_MIN",
        [FALX_TYPE_F64] = "-DT=double -DEPSILON=DBL_EPSILON -DLEAST=DBL_MIN"};
    uint32_t *holds = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *holds);
    for (falx_type type = FALX_TYPE_F16; type <= FALX_TYPE_F64; type++) {
        falx_float_flags promised = fixture.info->arithmetic[type].flags &
                                    (least_flags | FALX_FLOAT_SUBNORMALS | FALX_FLOAT_FMA);
        if (!promised) continue;
        falx_program *program = test_program(
            probe, test_format("%s -DSUBNORMALS=%d -DINF_NAN=%d -DNEAREST=%d -DFUSED=%d",
                               definitions[type], FALX_FLOAT_SUBNORMALS, FALX_FLOAT_INF_NAN,
                               FALX_FLOAT_ROUND_TO_NEAREST, FALX_FLOAT_FMA));
        test_run(.kernel = falx_program_kernel(program, "probe", &err), .global = {1},
                 FALX_ARGS(falx_ptr(holds), falx_f32(1)));
        assert_int_equal(*(uint32_t *)test_download(holds, sizeof *holds) & promised, promised);
    }
}

TEST(division_and_roots_are_exact_where_promised) {
    enum { ITEMS = 4096 };
    if (!(fixture.info->arithmetic[FALX_TYPE_F32].flags & FALX_FLOAT_EXACT_DIVIDE_SQRT)) skip();
    float *x = test_alloc(FALX_MEMORY_DEVICE, ITEMS, sizeof *x);
    falx_program *program = test_program(
        "kernel void k(global float *x) { int i = get_global_id(0); x[i] = sqrt(7.0f / (i + 1)); }",
        "-cl-fp32-correctly-rounded-divide-sqrt");
    test_run(.kernel = falx_program_kernel(program, "k", &err), .global = {ITEMS},
             FALX_ARGS(falx_ptr(x)));
    x = test_download(x, ITEMS * sizeof *x);
    for (int i = 0; i < ITEMS; i++) assert_true(x[i] == sqrtf(7.0F / (float)(i + 1)));
}

SCENARIO(native_widths) {
    static const uint32_t in_128_bits[] = {0, 16, 8, 4, 2, 4, 4, 2};
    scenario_open();
    const char *isa = fixture.info->architecture;
    uint32_t times = strcmp(isa, "avx512") == 0 ? 4 : strcmp(isa, "avx2") == 0 ? 2 : 1;
    for (falx_type type = 0; type <= FALX_TYPE_F64; type++)
        assert_int_equal(fixture.info->arithmetic[type].native_width, times * in_128_bits[type]);
}

TEST(native_widths_follow_the_cpus_instruction_set) {
    if (fixture.info->backend != FALX_BACKEND_CPU) skip();
    assert_scenario(native_widths, "FALX_CPU_ISA=sse4.2");
    assert_scenario(native_widths, "FALX_CPU_ISA=avx2");
    assert_scenario(native_widths, "FALX_CPU_ISA=avx512");
}

/* ---- Atomics --------------------------------------------------------------------------------- */

TEST(the_strongest_order_and_widest_scope_can_be_used) {
    static const char *const orders[] = {[FALX_ORDER_RELAXED] = "relaxed", "acq_rel", "seq_cst"};
    static const char *const scopes[] = {
        [FALX_SCOPE_WORK_GROUP] = "work_group", "device", "all_svm_devices"};
    const falx_atomics *most = &fixture.info->atomics;
    if (strcmp(fixture.info->architecture, "OpenCL 1.2") == 0) skip(); /* it cannot name them */
    int *sum = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *sum);
    const char *source = test_format(
        "kernel void count(global atomic_int *sum) {"
        "    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_%s, memory_scope_%s);"
        "    atomic_fetch_add_explicit(sum, 1, memory_order_%s, memory_scope_%s);"
        "}",
        orders[most->fence_order], scopes[most->fence_scope], orders[most->order],
        scopes[most->scope]);
    size_t items = most->scope == FALX_SCOPE_WORK_GROUP ? 64 : 4096;
    test_run(.kernel = test_kernel(source, "count"), .global = {items}, .local = {64},
             FALX_ARGS(falx_ptr(sum)));
    assert_int_equal(*(int *)test_download(sum, sizeof *sum), items);
}
