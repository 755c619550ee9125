/* What a device's features promise. */
#include <float.h>

#include "support/gate.h"

static bool has(falx_features features) { return (fixture.info->features & features) == features; }

TEST(subnormals_are_kept_where_promised) {
    if (!has(FALX_FEATURE_SUBNORMALS | FALX_FEATURE_DEVICE_MEMORY)) skip();
    float *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    falx_kernel *times = test_kernel(
        "kernel void times(global float *x, float a, float b) { *x = a * b; }", "times");
    test_run(.kernel = times, .global = {1},
             FALX_ARGS(falx_ptr(x), falx_f32(FLT_MIN), falx_f32(0.25f)));
    assert_memory_equal(test_download(x, sizeof *x), &(float){FLT_MIN / 4}, sizeof *x);
}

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
