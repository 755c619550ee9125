/* GRAPH-38 for ordinary launches: one that repeats gets a specialised kernel, which gives the same
 * bits, and serves no launch that differs in what it has built in. */
#include <unistd.h>

#include "fusion/support/steps.h"
#include "support/child.h"

static const char source[] =
    "kernel void blur(global float *out, global const float *in, local float *tile, float a,\n"
    "                 int taps) {\n"
    "  size_t i = get_global_id(0), me = get_local_id(0);\n"
    "  float sum = 0;\n"
    "  for (int t = 0; t < taps; t++) sum += in[i] * a / (t + 1);\n"
    "  out[i] = 1;\n"
    "  tile[me] = sum + in[i];\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  out[i] = tile[get_local_size(0) - 1 - me];\n"
    "}\n";

enum { N = 4096, ROOM = 2 * N };

typedef struct call {
    size_t items, group, offset;
    int taps;
    float a;
    bool in_place;
} call;

/* Each program that the CPU has loaded is one file in memory. */
static size_t loaded_programs(void) { return count_mappings("* r-xp *falx-kernels*"); }

static const float *run(falx_kernel *kernel, call c) {
    float *in = counting_floats(ROOM), *out = c.in_place ? in : counting_floats(ROOM);
    test_run(.kernel = kernel, .global = {c.items}, .local = {c.group}, .offset = {c.offset},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_local(c.group * sizeof(float)),
                       falx_f32(c.a), falx_i32(c.taps)));
    return test_download(out, ROOM * sizeof *out);
}

static const call usual = {N, 64, 64, 3, 0.7F};

TEST(graph_38_a_launch_that_repeats_is_specialised_and_gives_the_same_bits) {
    if (!device_is_cpu()) skip();
    const call calls[] = {usual,
                          {N, 64, 64, 3, 1.3F},
                          {N, 64, 64, 4, 0.7F},
                          {N, 64, 0, 3, 0.7F},
                          {N, 32, 64, 3, 0.7F},
                          {N / 2, 64, 64, 3, 0.7F},
                          {N, 64, 64, 3, 0.7F, true}};
    enum { CALLS = sizeof calls / sizeof *calls };
    falx_kernel *kernel = test_kernel(source, "blur");
    size_t general = loaded_programs();
    const float *expected[CALLS];
    for (size_t i = 0; i < CALLS; i++) expected[i] = run(kernel, calls[i]);
    for (int runs = 0; loaded_programs() == general; runs++) {
        assert_true(runs < 600);
        run(kernel, usual);
        usleep(50000);
    }
    usleep(10000);
    for (size_t i = 0; i < (size_t)3 * CALLS; i++)
        assert_memory_equal(run(kernel, calls[i % CALLS]), expected[i % CALLS],
                            ROOM * sizeof(float));
}

/* Exits with 1 if that starts a thread, which without workers can only be the optimiser's. */
SCENARIO(launch_again_and_again) {
    scenario_open();
    falx_kernel *kernel = test_kernel(source, "blur");
    run(kernel, usual);
    size_t before = count_entries("/proc/self/task");
    for (int i = 0; i < 8; i++) run(kernel, usual);
    _exit(count_entries("/proc/self/task") > before);
}

TEST(graph_39_specialisation_can_be_switched_off) {
    if (!device_is_cpu()) skip();
    test_setenv("FALX_THREADS", "1");
    assert_int_equal(child_finish(child_start("launch_again_and_again", NULL, -1)), 1);
    assert_scenario(launch_again_and_again, "FALX_OPTIMIZE=0");
}
