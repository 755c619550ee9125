/* Small graphs written by hand, and what the optimiser makes of them. */
#pragma once

#include "support/graphs.h"

/* Skips the test on a device whose graphs are not optimised. */
void need_optimiser(void);
bool device_is_cpu(void);

/* Device memory that holds 1, 2, 3 and so on, and lasts until the test ends. */
float *counting_floats(size_t count);

/* Records on the fixture's queue until graph_end. Both last until the test ends. */
falx_graph *graph_begin(void);
void graph_end(falx_graph *graph);

#define add_launch(program, name, ...)                                                          \
    falx_launch(fixture.queue,                                                                  \
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, name, &err), \
                          __VA_ARGS__),                                                         \
                NULL, &err)

/* Settles the plan, and compares its report with a letter for each node: - as given, s specialised,
 * i by item, g by group, l in a loop, w in a wave, o overlapped. A dot is any of s, l, w and o. */
void test_expect_fusion(falx_plan *plan, const char *expected, const char *file, int line);
#define assert_fusion(plan, expected) test_expect_fusion(plan, expected, __FILE__, __LINE__)

void test_expect_reason(falx_plan *plan, size_t node, const char *text, const char *file, int line);
#define assert_reason(plan, node, text) test_expect_reason(plan, node, text, __FILE__, __LINE__)

/* From the same start, one run of the plan leaves in the array what one of the graph's plain form
 * does. That is not the start. */
void assert_as_plain(falx_graph *graph, falx_plan *plan, void *array, size_t bytes);
