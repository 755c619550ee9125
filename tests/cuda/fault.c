/* A kernel's fault ruins the GPU for its process, so these run in processes of their own. */
#include "common.h"

static void launch(const char *source, void *pointer) {
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, .kernel = test_kernel(source, "k"), .global = {1},
                          FALX_ARGS(falx_ptr(pointer))),
                NULL, &err);
    assert_ok();
}

SCENARIO(wild_store) {
    static const char store[] = "kernel void k(global int *x) { *x = 5; }";
    scenario_open();
    launch(store, (void *)16);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME,
                   "CUDA_ERROR_ILLEGAL_ADDRESS");

    fixture.device = falx_device_open("*:cpu", &err);
    fixture.queue = test_queue(0);
    int *x = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *x);
    launch(store, x);
    falx_queue_wait(fixture.queue, &err);
    assert_int_equal(*x, 5);
}

/* QUE-8 */
TEST(a_fault_is_an_error_at_the_wait_and_the_cpu_goes_on) {
    need_gpu();
    assert_scenario(wild_store, "ONEAPI_DEVICE_SELECTOR=*:*");
}

SCENARIO(kernel_running) {
    scenario_open();
    launch("kernel void k(volatile global int *x) { for (int i = 0; i < 1 << 21; i++) *x += 1; }",
           test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int)));
    exit(0);
}

/* GEN-4 */
TEST(exit_with_a_kernel_running_is_clean) {
    need_gpu();
    assert_scenario(kernel_running, NULL);
}
