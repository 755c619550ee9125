#include "fusion/support/steps.h"

#include <stdlib.h>
#include <string.h>

#include "cuda/stand_in/control.h"

bool device_is_cpu(void) { return fixture.info->backend == FALX_BACKEND_CPU; }

void need_optimiser(void) {
    if (!device_is_cpu() && fixture.info->backend != FALX_BACKEND_CUDA) skip();
}

float *counting_floats(size_t count) {
    float *on_device = test_alloc(FALX_MEMORY_DEVICE, count, sizeof(float));
    float *values = test_keep(malloc(count * sizeof *values), free);
    for (size_t i = 0; i < count; i++) values[i] = (float)(i % 4096 + 1);
    falx_copy(fixture.queue, on_device, values, count * sizeof *values, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    return on_device;
}

static void ignore(const stand_in_launch *launch) { (void)launch; }

falx_graph *graph_begin(void) {
    /* The stand-in for CUDA's driver takes launches only while they are watched. */
    if (!test_runs_kernels(fixture.device)) STAND_IN(watch)(ignore);
    falx_graph *graph = test_graph(0);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    return graph;
}

void graph_end(falx_graph *graph) {
    falx_graph_end(graph, NULL, 0, &err);
    assert_ok();
}

static falx_node_report *reports_of(falx_plan *plan, size_t *count) {
    *count = falx_plan_report(plan, NULL, 0, &err);
    falx_node_report *reports = test_keep(calloc(*count + 1, sizeof *reports), free);
    falx_plan_report(plan, reports, *count, &err);
    assert_ok();
    return reports;
}

void test_expect_fusion(falx_plan *plan, const char *expected, const char *file, int line) {
    size_t count = 0;
    falx_plan_settle(plan, &err);
    const falx_node_report *reports = reports_of(plan, &count);
    char *got = test_keep(calloc(count + 1, 1), free);
    for (size_t i = 0; i < count; i++) {
        got[i] = "-siglwo"[reports[i].fusion];
        if (i < strlen(expected) && expected[i] == '.' && strchr("slwo", got[i])) got[i] = '.';
    }
    for (size_t i = 0; strcmp(got, expected) != 0 && i < count && i < 20; i++)
        print_message("%zu: %s\n", i, reports[i].reason);
    _assert_string_equal(got, expected, file, line);
}

void test_expect_reason(falx_plan *plan, size_t node, const char *text, const char *file,
                        int line) {
    size_t count = 0;
    const falx_node_report *reports = reports_of(plan, &count);
    assert_true(node < count);
    if (!strstr(reports[node].reason, text))
        _assert_string_equal(reports[node].reason, text, file, line);
}

void assert_as_plain(falx_graph *graph, falx_plan *plan, void *array, size_t bytes) {
    const void *start = test_download(array, bytes);
    test_replay(plan, 1);
    if (!test_runs_kernels(fixture.device)) return;
    const void *got = test_download(array, bytes);
    falx_copy(fixture.queue, array, start, bytes, NULL, &err);
    test_replay(test_plan(graph, FALX_PLAN_PLAIN), 1);
    assert_true(memcmp(got, test_download(array, bytes), bytes) == 0);
    assert_true(memcmp(got, start, bytes) != 0);
}
