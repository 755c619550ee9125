/* A kernel's fault ruins the GPU for its process, so these run in processes of their own. */
#include "common.h"

static void launch(const char *source, void *pointer) {
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, .kernel = test_kernel(source, "k"), .global = {1},
                          FALX_ARGS(falx_ptr(pointer))),
                NULL, &err);
    assert_ok();
}

static void run_nothing(void *user, falx_error **error) { (void)user, (void)error; }

/* Whatever is behind the fault fails too, and nothing hangs: a copy, a host task and an event. */
static void fault_with_work_behind(const char *source, const char *name) {
    enum { BYTES = 80 << 20 };
    static char back[BYTES];
    char *device = test_alloc(FALX_MEMORY_DEVICE, BYTES, 1);
    falx_event *last = NULL;
    launch(source, device + 1);
    assert_refused(falx_copy(fixture.queue, back, device, BYTES, NULL, &err), FALX_RUNTIME, name);
    falx_host_task(fixture.queue, FALX_DESC(falx_host_task_desc, .run = run_nothing),
                   FALX_SYNC(.event = &last), &err);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME, name);
    assert_int_equal(falx_event_get_state(last, &err), FALX_EVENT_FAILED);
    falx_event_release(last);

    falx_fill(fixture.queue, device, "", 1, 1, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_RUNTIME, name);
}

static const char store[] = "kernel void k(global int *x) { *x = 5; }";

static void use_the_cpu(void) {
    fixture.device = falx_device_open("*:cpu", &err);
    fixture.queue = test_queue(0);
    int *x = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *x);
    launch(store, x);
    falx_queue_wait(fixture.queue, &err);
    assert_int_equal(*x, 5);
}

SCENARIO(wild_store) {
    scenario_open();
    launch(store, (void *)16);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME,
                   "CUDA_ERROR_ILLEGAL_ADDRESS");
    use_the_cpu();
}

SCENARIO(misaligned_store) {
    scenario_open();
    fault_with_work_behind(store, "CUDA_ERROR_MISALIGNED_ADDRESS");
    use_the_cpu();
}

/* QUE-8 */
TEST(a_fault_is_an_error_at_the_wait_and_the_cpu_goes_on) {
    need_gpu();
    assert_scenario(wild_store, "ONEAPI_DEVICE_SELECTOR=*:*");
    assert_scenario(misaligned_store, "ONEAPI_DEVICE_SELECTOR=*:*");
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
