/* Times chains of math functions on the default device: bench_math [PTX]. The file, which nvcc
 * makes from math.cu, is timed beside them. */
#include <falx/falx.h>
#include <math.h>
#include <stdio.h>

#include "functions.h"

#define QUOTE(x) #x
#define STRING(x) QUOTE(x)
#define KERNEL(T, name, expression) \
    "kernel void " #T "_" #name "(global " #T " *out, float exponent) {"       \
    "  size_t i = get_global_id(0);"                                           \
    "  " #T " x = (" #T ")(int)(i % 64 + 1) / 64, y = exponent;"               \
    "  for (int k = 0; k < " STRING(CHAIN) "; k++)"                            \
    "    x = (" #T ")0.5 + (" #T ")0.1 * (" #expression ");"                   \
    "  out[i] = x;"                                                            \
    "}"
#define NAME(T, name, expression) #T "_" #name,

enum { ROUNDS = 7, GROUP = 256 };

/* The best of several rounds, in nanoseconds. */
static double time_launch(falx_queue *queue, const falx_launch_desc *launch, falx_error **err) {
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        falx_event *event = NULL;
        falx_launch(queue, launch, FALX_SYNC(.event = &event), err);
        uint64_t end = falx_event_time(event, FALX_TIME_END, err);
        best = fmin(best, (double)(end - falx_event_time(event, FALX_TIME_START, err)));
        falx_event_release(event);
    }
    return best;
}

int main(int argc, char **argv) {
    static const char *const names[] = {FUNCTIONS(NAME)};
    falx_error *err = NULL;
    falx_device *device = falx_device_open(NULL, &err);
    const falx_device_info *info = falx_device_describe(device, &err);
    size_t items = info && info->type == FALX_DEVICE_GPU ? 1 << 22 : 1 << 14;
    falx_queue *queue =
        falx_queue_create(device, FALX_DESC(falx_queue_desc, .flags = FALX_QUEUE_PROFILING), &err);
    void *out = falx_alloc(device, FALX_MEMORY_DEVICE, items, sizeof(double), &err);
    falx_program *programs[2] = {
        falx_build(device, FALX_DESC(falx_program_desc, .opencl_c = FUNCTIONS(KERNEL)), &err),
        argc > 1 ? falx_build(device, FALX_DESC(falx_program_desc, .path = argv[1]), &err) : NULL};

    if (info && !err)
        printf("%s, picoseconds a call: falx%s\n", info->name, argc > 1 ? ", nvcc, ratio" : "");
    for (size_t i = 0; !err && i < sizeof names / sizeof *names; i++) {
        double times[2] = {0};
        printf("%-14s", names[i]);
        for (int side = 0; side < 2 && programs[side]; side++) {
            const falx_launch_desc *launch = FALX_DESC(
                falx_launch_desc, .kernel = falx_program_kernel(programs[side], names[i], &err),
                .global = {items}, .local = {GROUP}, FALX_ARGS(falx_ptr(out), falx_f32(1.7F)));
            times[side] = time_launch(queue, launch, &err) * 1e3 / CHAIN / (double)items;
            printf(" %9.3f", times[side]);
        }
        if (programs[1]) printf(" %6.2f", times[0] / times[1]);
        putchar('\n');
    }

    falx_free(out, &err);
    falx_program_release(programs[0]);
    falx_program_release(programs[1]);
    falx_queue_release(queue);
    falx_device_release(device);
    if (err) fprintf(stderr, "%s\n", falx_error_message(err));
    int status = err != NULL;
    falx_error_free(err);
    return status;
}
