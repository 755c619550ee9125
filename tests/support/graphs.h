/* Graphs for the fixture's device. All that these make lasts until the test ends. */
#pragma once

#include "support/buffers.h"

falx_graph *test_graph(falx_graph_flags flags);
falx_plan *test_plan(falx_graph *graph, falx_plan_flags flags);
falx_queue *test_builder(falx_graph *graph);

/* Replays on the fixture's queue, and waits. */
void test_replay(falx_plan *plan, int times);

/* Explicit nodes that follow `after`, which may be null: an empty one, a fill of one int, a copy of
 * one, and a host task. */
falx_node *node_empty(falx_graph *graph, falx_node *after);
falx_node *node_store(falx_graph *graph, int *to, int value, falx_node *after);
falx_node *node_copy(falx_graph *graph, int *to, const int *from, falx_node *after);
falx_node *node_call(falx_graph *graph, void (*run)(void *, falx_error **), void *user,
                     falx_node *after);

/* For the `sync` of any other command that becomes an explicit node. */
#define AS_NODE(result, before)                                         \
    FALX_SYNC(.node = (result), .after_nodes = (falx_node *[]){before}, \
              .after_node_count = (before) != NULL)

/* The edges as text such as "0>1 0>2", by the order in which nodes were added. */
void test_expect_edges(falx_graph *graph, const char *expected, const char *file, int line);
#define assert_edges(graph, expected) test_expect_edges(graph, expected, __FILE__, __LINE__)
