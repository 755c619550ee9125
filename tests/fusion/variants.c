/* GRAPH-38 for ordinary launches: one that repeats gets a specialised kernel, which gives the same
 * bits, and serves no launch that differs in what it has built in. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
static size_t loaded_programs(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    size_t count = 0;
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        count += strstr(line, "falx-kernels") && strstr(line, " r-xp ");
    if (maps) fclose(maps);
    return count;
}

static const float *run(falx_kernel *kernel, call c) {
    float *in = counting_floats(ROOM), *out = c.in_place ? in : counting_floats(ROOM);
    test_run(.kernel = kernel, .global = {c.items}, .local = {c.group}, .offset = {c.offset},
             FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_local(c.group * sizeof(float)),
                       falx_f32(c.a), falx_i32(c.taps)));
    return test_download(out, ROOM * sizeof *out);
}

static const call usual = {N, 64, 64, 3, 0.7F};

TEST(graph_38_a_launch_that_repeats_is_specialised_and_gives_the_same_bits) {
    if (!device_is_cpu()) return;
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

SCENARIO(launches_stay_general) {
    scenario_open();
    falx_kernel *kernel = test_kernel(source, "blur");
    for (int i = 0; i < 8; i++) run(kernel, usual);
    DIR *threads = opendir("/proc/self/task");
    assert_non_null(threads);
    for (struct dirent *thread; (thread = readdir(threads));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread->d_name);
        FILE *file = fopen(path, "r");
        if (file && fgets(name, sizeof name, file)) assert_null(strstr(name, "optimiser"));
        if (file) fclose(file);
    }
    closedir(threads);
}

TEST(graph_39_specialisation_can_be_switched_off) {
    if (device_is_cpu()) assert_scenario(launches_stay_general, "FALX_OPTIMIZE=0");
}
