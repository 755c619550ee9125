/* A kernel's fault ruins the GPU for its process, so these run in children. */
#include "common.h"

enum { NO_GPU = 77 };

static bool launch(falx_queue *queue, const char *source, void *pointer) {
    falx_device *device = falx_queue_describe(queue, NULL)->device;
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "k", &err),
                          .global = {1}, FALX_ARGS(falx_ptr(pointer))),
                NULL, &err);
    falx_program_release(program);
    return !err;
}

static void on_gpu_in_child(bool (*body)(falx_queue *queue)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        falx_device *gpu = falx_device_open("cuda:0", NULL);
        if (!gpu) exit(NO_GPU);
        bool ok = body(falx_queue_create(gpu, NULL, &err));
        if (!ok) print_error("%s\n", falx_error_message(err));
        exit(!ok);
    }
    int status = status_of(child);
    if (status == NO_GPU) skip();
    assert_int_equal(status, 0);
}

static bool store_wildly(falx_queue *queue) {
    static const char store[] = "kernel void k(global int *x) { *x = 5; }";
    if (!launch(queue, store, (void *)16) || falx_queue_wait(queue, &err) ||
        falx_error_code(err) != FALX_RUNTIME ||
        !strstr(falx_error_message(err), "CUDA_ERROR_ILLEGAL_ADDRESS"))
        return false;
    falx_error_free(err);
    err = NULL;
    falx_queue_release(queue);

    falx_device *cpu = falx_device_open("*:cpu", &err);
    falx_queue *other = falx_queue_create(cpu, NULL, &err);
    int *x = falx_alloc(cpu, FALX_MEMORY_SHARED, 1, sizeof *x, &err);
    return x && launch(other, store, x) && falx_queue_wait(other, &err) && *x == 5;
}

/* QUE-8 */
TEST_ONCE(a_fault_is_an_error_at_the_wait_and_the_cpu_goes_on) { on_gpu_in_child(store_wildly); }

static bool leave_work_running(falx_queue *queue) {
    falx_device *gpu = falx_queue_describe(queue, NULL)->device;
    int *x = falx_alloc(gpu, FALX_MEMORY_DEVICE, 1, sizeof *x, &err);
    bool ok = launch(queue,
                     "kernel void k(volatile global int *x) {"
                     "  for (int i = 0; i < 1 << 21; i++) *x += 1; }",
                     x);
    falx_free(x, &err);
    falx_queue_release(queue);
    return ok;
}

/* GEN-4 */
TEST_ONCE(exit_with_a_kernel_running_is_clean) { on_gpu_in_child(leave_work_running); }
