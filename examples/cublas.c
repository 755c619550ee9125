/* falx and cuBLAS on one stream and one allocation: the power method for a matrix's largest
 * eigenvalue. cuBLAS multiplies, falx's kernel rescales, and the driver records both as a graph. */
#include <cublas_v2.h>
#include <falx/cuda.h>
#include <math.h>
#include <stdio.h>

enum { N = 1024, STEPS = 50, NO_GPU = 77 };

/* The matrix is I + u u' with u = 1, 2, 1, 2..., so its largest eigenvalue is 1 + u'u. */
static const char source[] =
    "kernel void set_up(global float *a) {\n"
    "    size_t i = get_global_id(0), j = get_global_id(1);\n"
    "    a[j * get_global_size(0) + i] = (i == j) + (1 + i % 2) * (1 + j % 2);\n"
    "}\n"
    "kernel void rescale(global float *x, global const float *y) {\n"
    "    x[get_global_id(0)] = y[get_global_id(0)] / y[0];\n"
    "}\n";

static void check(cublasStatus_t status, falx_error **err) {
    if (status) falx_error_set(err, FALX_RUNTIME, cublasGetStatusString(status));
}

int main(void) {
    falx_error *err = NULL;
    falx_device *device = falx_device_open("cuda:0", NULL);
    if (!device) return fputs("This example needs an NVIDIA GPU.\n", stderr), NO_GPU;

    falx_queue *queue = falx_queue_create(device, NULL, &err);
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    float *a = falx_alloc(device, FALX_MEMORY_DEVICE, (size_t)N * (N + 2), sizeof *a, &err);
    float *x = a ? a + (size_t)N * N : NULL, *y = a ? x + N : NULL;
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "set_up", &err),
                          .global = {N, N}, FALX_ARGS(falx_ptr(a))),
                NULL, &err);
    falx_fill(queue, x, &(float){1}, sizeof *x, N, NULL, &err);

    /* Both use the primary context, so falx's pointers are cuBLAS's too. */
    cublasHandle_t blas = NULL;
    check(cublasCreate(&blas), &err);
    check(cublasSetStream(blas, falx_cuda_stream(queue, &err)), &err);

    falx_graph *graph =
        falx_graph_create(device, FALX_DESC(falx_graph_desc, .flags = FALX_GRAPH_NATIVE), &err);
    if (falx_graph_begin(graph, &queue, 1, &err))
        check(cublasSgemv(blas, CUBLAS_OP_N, N, N, &(float){1}, a, N, x, 1, &(float){0}, y, 1),
              &err);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "rescale", &err),
                          .global = {N}, FALX_ARGS(falx_ptr(x), falx_ptr(y))),
                NULL, &err);
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *step = falx_graph_finalize(graph, 0, &err);
    for (int i = 0; i < STEPS; i++) falx_replay(queue, step, NULL, &err);

    float eigenvalue = 0, expected = 1 + 2.5F * N;
    falx_copy(queue, &eigenvalue, y, sizeof eigenvalue, NULL, &err);
    bool ok = falx_queue_wait(queue, &err);
    if (ok) printf("The largest eigenvalue is %g, and should be %g.\n", eigenvalue, expected);
    else fprintf(stderr, "%s\n", falx_error_message(err));

    falx_plan_release(step);
    falx_graph_release(graph);
    if (blas) cublasDestroy(blas);
    falx_free(a, &err);
    falx_program_release(program);
    falx_queue_release(queue);
    falx_device_release(device);
    falx_error_free(err);
    return ok && fabsf(eigenvalue - expected) < 0.1F ? 0 : 1;
}
