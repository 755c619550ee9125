/* Gives each fragment of the manual the variables that it uses, and checks what it leaves behind.
 * manual.py extracts the fragments, and builds this. */
#include <assert.h>
#include <falx/cuda.h>
#include <falx/level_zero.h>
#include <stdio.h>
#include <unistd.h>

enum { n = 64, bytes = n * sizeof(float) };

static const char source[] =
    "kernel void add(global float *x, float a) { x[get_global_id(0)] += a; }\n"
    "kernel void scale(global float *x, float a) { x[get_global_id(0)] *= a; }\n"
    "kernel void one_more(global float *x) { x[get_global_id(0)] += 1; }\n"
    "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }\n";

/* Each case starts with `values` all zeros. */
static falx_error *err;
static falx_device *device;
static falx_queue *queue;
static falx_program *kernels;
static float *values;

static falx_kernel *kernel(const char *name) { return falx_program_kernel(kernels, name, &err); }

#define LAUNCH(name, x, a)                                             \
    FALX_DESC(falx_launch_desc, .kernel = kernel(name), .global = {n}, \
              FALX_ARGS(falx_ptr(x), falx_f32(a)))

/* The last of the `n` floats, once the queue has finished. */
static float last(const float *x) {
    float value = -1;
    falx_copy(queue, &value, &x[n - 1], sizeof value, NULL, &err);
    if (!falx_queue_wait(queue, &err)) puts(falx_error_message(err));
    return value;
}

static void header(void) {
#include "header.1"
    assert(x && !err);
}

static void queues(void) {
    falx_queue *a = falx_queue_create(device, NULL, &err), *b = queue;
    float *x = values, zero = 0;
    const falx_launch_desc *launch = LAUNCH("add", x, 3);
    x[n - 1] = 100;
#include "queues.1"
    assert(last(x) == 3);
}

static void buffers(void) {
    falx_queue *cpu = queue, *gpu = falx_queue_create(device, NULL, &err);
    falx_kernel *first = kernel("one_more"), *second = kernel("twice");
    float data[n] = {[n - 1] = 20};
#include "buffers.1"
    assert(data[n - 1] == 42);
}

static void programs(void) {
    FILE *file = fopen("blur.cl", "w");
    assert(file && fputs("kernel void blur(global float *x) { *x = RADIUS; }", file) >= 0);
    fclose(file);
#include "programs.1"
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = blur, .global = {1},
                          FALX_ARGS(falx_ptr(&values[n - 1]))),
                NULL, &err);
    assert(last(values) == 3);
}

static void headers(void) {
#include "programs.2"
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "reset", &err),
                          .global = {n}, FALX_ARGS(falx_ptr(values))),
                NULL, &err);
    assert(last(values) == 1);
}

static void recording(void) {
    const falx_launch_desc *step = LAUNCH("add", values, 1);
    float *from = values, *to = falx_alloc(device, FALX_MEMORY_DEVICE, n, sizeof *to, &err);
#include "graphs.1"
    assert(last(to) == 1000);
}

static void building(void) {
    float *others = falx_alloc(device, FALX_MEMORY_DEVICE, n, sizeof *others, &err);
    const falx_launch_desc *a = LAUNCH("add", values, 6), *b = LAUNCH("add", others, 1),
                           *c = LAUNCH("scale", values, 7);
    falx_graph *graph = falx_graph_create(device, NULL, &err);
#include "graphs.2"
    assert(falx_graph_roots(graph, NULL, 0, &err) == 2);
    falx_replay(queue, falx_graph_finalize(graph, 0, &err), NULL, &err);
    assert(last(values) == 42);
}

/* A handle opens in its own process too. */
static void sharing(void) {
    int ends[2];
    assert(pipe(ends) == 0);
    int fd = ends[1];
    const falx_launch_desc *produce = LAUNCH("add", values, 6);
    falx_record_begin(queue, &err);
    falx_launch(queue, LAUNCH("scale", values, 7), NULL, &err);
    falx_plan *plan_on_x = falx_record_end(queue, &err);
#include "sharing.1"
    falx_ipc_handle received[2];
    assert(read(ends[0], received, sizeof received) == sizeof received);
    {
        const falx_ipc_handle *handles = received;
#include "sharing.2"
    }
    assert(last(values) == 42);
}

static void peers(void) {
    falx_device *a = device, *b = device;
#include "interop.2"
    assert(!falx_peer_can(a, b, FALX_PEER_ACCESS, &err));
}

/* These need a GPU's own libraries, so they are only compiled. examples/cublas.c and
 * tests/level_zero/interop.c run the same calls. */
static inline void with_cublas(void *blas, const falx_launch_desc *before,
                               const falx_launch_desc *after, float *a, float *x, float *y) {
    enum { CUBLAS_OP_N };
    int cublasSetStream(void *, struct CUstream_st *);
    int cublasSgemv(void *, int, int, int, const float *, const float *, int, const float *, int,
                    const float *, float *, int);
    const float one = 1, zero = 0;
#include "interop.1"
}

static inline bool with_level_zero(falx_device *devices[2], ze_context_handle_t handle,
                                   ze_command_list_handle_t list) {
#include "level-zero.1"
    return queue;
}

int main(void) {
    (void)with_cublas, (void)with_level_zero;
    void (*const cases[])(void) = {header,    queues,   buffers, programs, headers,
                                   recording, building, sharing, peers};
    device = falx_device_open(NULL, &err);
    queue = falx_queue_create(device, NULL, &err);
    kernels = falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    values = falx_alloc(device, FALX_MEMORY_SHARED, n, sizeof *values, &err);
    for (size_t i = 0; !err && i < sizeof cases / sizeof *cases; i++) {
        for (int j = 0; j < n; j++) values[j] = 0;
        cases[i]();
    }
    if (err) puts(falx_error_message(err));
    return err != NULL;
}
