#include "support/graphs.h"

#include <stdio.h>

enum { MAX_NODES = 64 };

static void release_graph(void *graph) { falx_graph_release(graph); }

falx_graph *test_graph(falx_graph_flags flags) {
    return test_keep(
        falx_graph_create(fixture.device, FALX_DESC(falx_graph_desc, .flags = flags), &err),
        release_graph);
}

falx_plan *test_plan(falx_graph *graph, falx_plan_flags flags) {
    return test_keep_plan(falx_graph_finalize(graph, flags, &err));
}

falx_queue *test_builder(falx_graph *graph) { return falx_graph_builder(graph, &err); }

void test_replay(falx_plan *plan, int times) {
    for (int i = 0; i < times; i++) falx_replay(fixture.queue, plan, NULL, &err);
    assert_drains(fixture.queue);
}

falx_node *node_empty(falx_graph *graph, falx_node *after) {
    falx_node *node = NULL;
    falx_graph_add_empty(test_builder(graph), AS_NODE(&node, after), &err);
    return node;
}

falx_node *node_store(falx_graph *graph, int *to, int value, falx_node *after) {
    falx_node *node = NULL;
    falx_fill(test_builder(graph), to, &value, sizeof value, 1, AS_NODE(&node, after), &err);
    return node;
}

falx_node *node_copy(falx_graph *graph, int *to, const int *from, falx_node *after) {
    falx_node *node = NULL;
    falx_copy(test_builder(graph), to, from, sizeof *to, AS_NODE(&node, after), &err);
    return node;
}

falx_node *node_call(falx_graph *graph, void (*run)(void *, falx_error **), void *user,
                     falx_node *after) {
    falx_node *node = NULL;
    falx_host_task(test_builder(graph), FALX_DESC(falx_host_task_desc, run, user),
                   AS_NODE(&node, after), &err);
    return node;
}

void test_expect_edges(falx_graph *graph, const char *expected, const char *file, int line) {
    falx_node *nodes[MAX_NODES];
    size_t count = falx_graph_nodes(graph, nodes, MAX_NODES, &err);
    test_expect_error(FALX_OK, "", file, line);
    assert_true(count <= MAX_NODES);
    char text[8 * MAX_NODES * MAX_NODES] = " ";
    size_t length = 0;
    for (size_t from = 0; from < count; from++) {
        for (size_t to = 0; to < count; to++) {
            falx_node *list[MAX_NODES];
            size_t listed = 0;
            for (size_t i = falx_node_successors(nodes[from], list, MAX_NODES, &err); i-- > 0;)
                listed += list[i] == nodes[to];
            for (size_t i = falx_node_predecessors(nodes[to], list, MAX_NODES, &err); i-- > 0;)
                listed += list[i] == nodes[from];
            assert_true(listed == 0 || listed == 2);
            if (listed)
                length +=
                    (size_t)snprintf(text + length, sizeof text - length, " %zu>%zu", from, to);
        }
    }
    _assert_string_equal(text + 1, expected, file, line);
}
