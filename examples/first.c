/* A first program: y = a * x + y on the default device. */
#include <falx/falx.h>
#include <stdio.h>

static const char source[] =
    "kernel void axpy(float a, global const float *x, global float *y) {\n"
    "    size_t i = get_global_id(0);\n"
    "    y[i] += a * x[i];\n"
    "}\n";

int main(void) {
    enum { N = 1 << 20 };
    falx_error *err = NULL; /* Once it is set, calls that take it do nothing. */

    falx_device *device = falx_device_open(NULL, &err);        /* or "cuda:0" */
    falx_queue *queue = falx_queue_create(device, NULL, &err); /* in order */
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    float *x = falx_alloc(device, FALX_MEMORY_DEVICE, N, sizeof *x, &err);
    float *y = falx_alloc(device, FALX_MEMORY_SHARED, N, sizeof *y, &err);

    const falx_launch_desc *axpy =
        FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "axpy", &err),
                  .global = {N}, FALX_ARGS(falx_f32(4), falx_ptr(x), falx_ptr(y)));
    falx_fill(queue, x, &(float){10}, sizeof *x, N, NULL, &err); /* NULL: no waits, no event */
    falx_fill(queue, y, &(float){2}, sizeof *y, N, NULL, &err);
    falx_launch(queue, axpy, NULL, &err);

    bool ok = falx_queue_wait(queue, &err);
    if (ok) printf("%s says %g\n", falx_device_describe(device, NULL)->id, y[N - 1]); /* 42 */
    else fprintf(stderr, "%s\n", falx_error_message(err));

    falx_free(x, &err); /* Frees and releases accept null, and act even after an error. */
    falx_free(y, &err);
    falx_program_release(program);
    falx_queue_release(queue);
    falx_device_release(device);
    falx_error_free(err);
    return ok ? 0 : 1;
}
