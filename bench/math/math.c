/* Times chains of math functions on the default device: bench_math [PTX]. The file, which nvcc
 * makes from math.cu, is timed beside them. Results are compared with the host's. */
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

#define rsqrt(x) (1 / sqrt(x))

#define DEFINE_ON_HOST(T, name, expression) \
    static double T##_##name(double x, double y) { return (void)y, (expression); }
FUNCTIONS(DEFINE_ON_HOST)

#define DESCRIBE(T, name, expression) {#T "_" #name, sizeof(T), T##_##name},
static const struct function {
    const char *name;
    size_t bytes;
    double (*on_host)(double x, double y);
} functions[] = {FUNCTIONS(DESCRIBE)};

enum { ROUNDS = 7, GROUP = 256 };
static const float exponent = 1.7F;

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

/* The last item, which starts at 1, stands for all: a chain settles on one value from any start. */
static void check(falx_queue *queue, const struct function *f, const char *out, size_t items,
                  falx_error **err) {
    union {
        float narrow;
        double wide;
    } last = {0};
    falx_copy(queue, &last, out + (items - 1) * f->bytes, f->bytes, NULL, err);
    if (!falx_queue_wait(queue, err)) return;
    double due = 1;
    for (int k = 0; k < CHAIN; k++) due = 0.5 + 0.1 * f->on_host(due, exponent);
    bool right =
        f->bytes == sizeof(float) ? fabs(last.narrow - due) < 1e-6 : fabs(last.wide - due) < 1e-14;
    if (!right) falx_error_set(err, FALX_RUNTIME, "wrong result");
}

int main(int argc, char **argv) {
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
    for (size_t i = 0; !err && i < sizeof functions / sizeof *functions; i++) {
        double times[2] = {0};
        printf("%-14s", functions[i].name);
        for (int side = 0; side < 2 && programs[side]; side++) {
            const falx_launch_desc *launch = FALX_DESC(
                falx_launch_desc,
                .kernel = falx_program_kernel(programs[side], functions[i].name, &err),
                .global = {items}, .local = {GROUP}, FALX_ARGS(falx_ptr(out), falx_f32(exponent)));
            falx_fill(queue, out, &(double){0}, sizeof(double), items, NULL, &err);
            times[side] = time_launch(queue, launch, &err) * 1e3 / CHAIN / (double)items;
            check(queue, &functions[i], out, items, &err);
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
