/* Building graphs explicitly, and running them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/graphs.h"

TEST(graph_1_adding_runs_nothing_and_captures_values) {
    falx_graph *graph = test_graph(0);
    falx_queue *builder = test_builder(graph);
    int *x = test_ints(FALX_MEMORY_HOST, 3);
    int *shared = test_alloc(FALX_MEMORY_SHARED, 1, sizeof *shared);
    int value = 21;
    const falx_sync *in_turn = FALX_SYNC(.after_leaves = true);
    falx_graph_add_empty(builder, in_turn, &err);
    falx_fill(builder, shared, &value, sizeof value, 1, in_turn, &err);
    falx_prefetch(builder, shared, sizeof *shared, in_turn, &err);
    falx_advise(builder, shared, sizeof *shared, FALX_ADVICE_READ_MOSTLY, in_turn, &err);
    falx_copy(builder, x, shared, sizeof *x, in_turn, &err);
    falx_host_task(builder, FALX_DESC(falx_host_task_desc, double_int, x), in_turn, &err);
    falx_fill(builder, x + 1, "\1", 1, 2, in_turn, &err);
    value = 0;
    falx_plan *plan = test_plan(graph, 0);
    test_pause();
    assert_int_equal(x[0] + x[1] + *shared, 0);
    test_replay(plan, 1);
    assert_memory_equal(x, ((int[]){42, 257, 0}), 3 * sizeof *x);

    static const falx_node_type types[] = {FALX_NODE_EMPTY,  FALX_NODE_FILL, FALX_NODE_PREFETCH,
                                           FALX_NODE_ADVICE, FALX_NODE_COPY, FALX_NODE_HOST_TASK,
                                           FALX_NODE_SET};
    falx_node *nodes[7];
    assert_int_equal(falx_graph_nodes(graph, nodes, 7, &err), 7);
    for (int i = 0; i < 7; i++) assert_int_equal(falx_node_get_type(nodes[i], &err), types[i]);
}

TEST(graph_2_edges_come_from_lists_leaves_joins_buffers_and_events) {
    falx_graph *graph = test_graph(0);
    falx_queue *builder = test_builder(graph);
    falx_node *a = node_empty(graph, NULL);
    falx_node *b = node_empty(graph, NULL);
    falx_graph_add_empty(builder, FALX_SYNC(FALX_AFTER_NODES(a, a)), &err);
    falx_event **joined = test_event();
    falx_graph_add_empty(builder, FALX_SYNC(.after_leaves = true, .event = joined), &err);
    falx_graph_add_empty(builder, FALX_SYNC(FALX_AFTER(*joined)), &err);
    falx_graph_add_edge(graph, b, a, &err);
    falx_graph_add_edge(graph, b, a, &err);
    assert_edges(graph, "0>2 1>0 1>3 2>3 3>4");

    graph = test_graph(0);
    builder = test_builder(graph);
    falx_buffer *buffer = test_buffer(.bytes = 2048);
    falx_buffer *low = test_keep_buffer(falx_buffer_create_sub(buffer, 0, 1024, &err));
    falx_buffer *high = test_keep_buffer(falx_buffer_create_sub(buffer, 1024, 1024, &err));
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    test_set(builder, low, 0, 1, 1, NULL);
    test_set(builder, high, 0, 1, 2, NULL);
    test_get(builder, buffer, 256, &x[0], NULL);
    test_get(builder, low, 0, &x[1], NULL);
    test_set(builder, high, 0, 1, 3, NULL);
    assert_edges(graph, "0>2 0>3 1>2 1>4 2>4");
    test_replay(test_plan(graph, 0), 1);
    assert_int_equal(x[0] * 100 + x[1] * 10 + test_peek(high, 0), 213);
}

TEST(graph_3_bad_edges_are_refused_and_leave_the_graph_usable) {
    for (falx_graph_flags flags = 0; flags <= FALX_GRAPH_NO_CYCLE_CHECK;
         flags += FALX_GRAPH_NO_CYCLE_CHECK) {
        falx_graph *graph = test_graph(flags);
        falx_node *first = node_empty(graph, NULL);
        falx_node *last = node_empty(graph, node_empty(graph, first));
        falx_node *before = node_empty(graph, NULL);
        falx_node *foreign = node_empty(test_graph(0), NULL);
        falx_graph_add_edge(graph, before, first, &err);
        assert_refused(falx_graph_add_edge(graph, last, last, &err), FALX_INVALID, "itself");
        assert_refused(falx_graph_add_edge(graph, foreign, last, &err), FALX_INVALID,
                       "another graph");
        assert_refused(node_empty(graph, foreign), FALX_INVALID, "another graph");
        if (flags) {
            assert_true(falx_graph_add_edge(graph, last, before, &err));
            assert_refused(falx_graph_finalize(graph, 0, &err), FALX_INVALID, "cycle");
            continue;
        }
        assert_refused(falx_graph_add_edge(graph, last, first, &err), FALX_INVALID, "cycle");
        assert_refused(falx_graph_add_edge(graph, last, before, &err), FALX_INVALID, "cycle");
        assert_edges(graph, "0>1 1>2 3>0");
        test_replay(test_plan(graph, 0), 1);
    }
}

TEST(graph_4_explicit_building_and_recording_exclude_each_other) {
    falx_graph *graph = test_graph(0);
    falx_node *a = node_empty(graph, NULL);
    falx_node *b = node_empty(graph, NULL);
    assert_refused(falx_barrier(test_builder(graph), NULL, &err), FALX_INVALID, "barrier");
    assert_refused(falx_graph_add_empty(fixture.queue, NULL, &err), FALX_INVALID, "builder");
    assert_refused(falx_barrier(fixture.queue, FALX_SYNC(FALX_AFTER_NODES(a)), &err), FALX_INVALID,
                   "no graph");
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    assert_refused(node_empty(graph, NULL), FALX_INVALID, "while a queue records");
    assert_refused(falx_graph_add_edge(graph, a, b, &err), FALX_INVALID, "while a queue records");
    falx_graph_end(graph, NULL, 0, &err);
    assert_true(falx_graph_add_edge(graph, a, b, &err));
}

TEST(graph_5_queries) {
    falx_graph *graph = test_graph(0);
    assert_true(falx_graph_id(test_graph(0), &err) > falx_graph_id(graph, &err));
    assert_true(falx_graph_is_empty(graph, &err));
    falx_node *root = node_empty(graph, NULL);
    falx_node *second = node_empty(graph, root);
    falx_event *recorded = test_store(test_builder(graph), test_ints(FALX_MEMORY_HOST, 1), 1, NULL);
    assert_false(falx_graph_is_empty(graph, &err));

    falx_node *list[3] = {0};
    assert_int_equal(falx_graph_nodes(graph, list, 2, &err), 3);
    assert_memory_equal(list, ((falx_node *[]){root, second, NULL}), sizeof list);
    assert_int_equal(falx_graph_roots(graph, list, 3, &err), 2);
    assert_ptr_equal(list[1], falx_event_node(recorded, &err));
    falx_event *ordinary = test_store(fixture.queue, test_ints(FALX_MEMORY_HOST, 1), 1, NULL);
    assert_refused(falx_event_node(ordinary, &err), FALX_INVALID, "not that of a node");
}

TEST(graph_6_plans_are_independent_of_their_graph) {
    test_require_memory(FALX_MEMORY_HOST);
    falx_graph *graph = falx_graph_create(fixture.device, NULL, &err);
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    falx_plan *empty = test_plan(graph, 0);
    node_store(graph, &x[0], 1, NULL);
    falx_plan *small = test_plan(graph, 0);
    node_store(graph, &x[1], 2, NULL);
    falx_plan *large = test_plan(graph, 0);
    falx_graph_release(graph);
    falx_plan *plans[] = {empty, small, large};
    for (int i = 0; i < 3; i++) {
        test_replay(plans[i], 1);
        assert_int_equal(x[0] + x[1], i * (i + 1) / 2);
    }
}

TEST(graph_7_a_run_is_one_command_of_a_matching_queue) {
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 3);
    node_copy(graph, &x[1], &x[0], NULL);
    falx_plan *plan = test_plan(graph, 0);
    gate *g = gate_submit(fixture.queue);
    test_store(fixture.queue, &x[0], 5, NULL);
    falx_replay(fixture.queue, plan, NULL, &err);
    falx_copy(fixture.queue, &x[2], &x[1], sizeof *x, NULL, &err);
    gate_open(g);
    assert_drains(fixture.queue);
    assert_int_equal(x[2], 5);

    falx_context *other =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_queue *queue = falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, other), &err);
    assert_refused(falx_replay(queue, plan, NULL, &err), FALX_INVALID, "another context");
    assert_refused(falx_graph_begin(graph, &queue, 1, &err), FALX_INVALID, "another context");
    falx_queue_release(queue);
    falx_context_release(other);
}

static void wait_for(void *semaphore, falx_error **error) {
    (void)error;
    while (sem_wait(semaphore) != 0) continue;
}

TEST(graph_7_branches_do_not_wait_for_each_other) {
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    sem_t meeting;
    sem_init(&meeting, 0, 0);
    node_copy(graph, &x[1], &x[0], node_call(graph, wait_for, &meeting, NULL));
    node_call(graph, post_semaphore, &meeting,
              node_store(graph, &x[0], 6, node_call(graph, double_int, x, NULL)));
    test_replay(test_plan(graph, 0), 3);
    assert_int_equal(x[1], 6);
}

static void count_disposal(void *counter) { atomic_fetch_add((atomic_int *)counter, 1000); }

TEST(graph_8_runs_never_overlap_and_outlive_their_plan) {
    falx_graph *graph = falx_graph_create(fixture.device, NULL, &err);
    atomic_int calls = 0;
    falx_host_task(test_builder(graph),
                   FALX_DESC(falx_host_task_desc, count_call, &calls, count_disposal), NULL, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    falx_queue *other = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    falx_event **second = test_event();
    gate *g = gate_submit(fixture.queue);
    falx_replay(fixture.queue, plan, NULL, &err);
    falx_replay(other, plan, FALX_SYNC(.event = second), &err);
    falx_plan_release(plan);
    falx_graph_release(graph);
    assert_held(*second);
    assert_int_equal(calls, 0);
    gate_open(g);
    assert_finishes(*second);
    assert_int_equal(calls, 1002);
}

TEST(graph_9_timing_a_run_needs_profiling_twice) {
    falx_graph *graph = test_graph(0);
    falx_fill(test_builder(graph), test_alloc(FALX_MEMORY_DEVICE, 1 << 22, 1), "a", 1, 1 << 22,
              NULL, &err);
    falx_queue *timed = test_queue(FALX_QUEUE_PROFILING);
    falx_event **events[] = {test_event(), test_event(), test_event()};
    falx_replay(timed, test_plan(graph, 0), FALX_SYNC(.event = events[0]), &err);
    falx_replay(fixture.queue, test_plan(graph, FALX_PLAN_PROFILING),
                FALX_SYNC(FALX_AFTER(*events[0]), .event = events[1]), &err);
    falx_replay(timed, test_plan(graph, FALX_PLAN_PROFILING),
                FALX_SYNC(FALX_AFTER(*events[1]), .event = events[2]), &err);
    assert_refused(falx_event_time(*events[0], FALX_TIME_END, &err), FALX_INVALID,
                   "FALX_PLAN_PROFILING");
    assert_refused(falx_event_time(*events[1], FALX_TIME_END, &err), FALX_INVALID,
                   "FALX_QUEUE_PROFILING");
    assert_true(falx_event_time(*events[2], FALX_TIME_END, &err) >
                falx_event_time(*events[2], FALX_TIME_START, &err));
}

TEST(graph_10_a_sub_graph_is_a_snapshot_between_its_neighbours) {
    int *x = test_ints(FALX_MEMORY_HOST, 5);
    falx_graph *inner = test_graph(0);
    falx_graph *twin = test_graph(0);
    for (int i = 1; i <= 2; i++) {
        node_copy(inner, &x[i], &x[0], NULL);
        node_copy(twin, &x[4], &x[i], NULL);
    }
    falx_plan *child = test_plan(inner, FALX_PLAN_UPDATABLE);
    falx_graph *outer = test_graph(0);
    falx_node *first = node_store(outer, &x[0], 7, NULL);
    falx_node *sub = NULL;
    falx_node *nothing = NULL;
    falx_replay(test_builder(outer), child, AS_NODE(&sub, first), &err);
    falx_replay(test_builder(outer), test_plan(test_graph(0), 0), AS_NODE(&nothing, sub), &err);
    node_call(outer, double_int, &x[1], node_copy(outer, &x[3], &x[2], nothing));
    assert_int_equal(falx_node_get_type(sub, &err), FALX_NODE_SUBGRAPH);
    falx_plan_update_from(child, twin, &err);

    falx_record_begin(fixture.queue, &err);
    falx_replay(fixture.queue, test_plan(outer, 0), NULL, &err);
    falx_plan *outermost = falx_record_end(fixture.queue, &err);
    test_replay(outermost, 2);
    falx_plan_release(outermost);
    assert_memory_equal(x, ((int[]){7, 14, 7, 7, 0}), 5 * sizeof *x);
    x[1] = 7;
    test_replay(child, 1);
    assert_int_equal(x[4], 7);
}

static void fail_once(void *flag, falx_error **error) {
    if (atomic_exchange((atomic_bool *)flag, false))
        falx_error_set(error, FALX_NOT_FOUND, "not this time");
}

TEST(graph_11_host_tasks_run_once_a_run_and_a_failure_skips_what_follows) {
    falx_graph *graph = test_graph(0);
    atomic_bool fails = true;
    atomic_int dependent = 0;
    atomic_int independent = 0;
    int *x = test_ints(FALX_MEMORY_HOST, 1);
    node_call(graph, count_call, &dependent,
              node_store(graph, x, 1, node_call(graph, fail_once, &fails, NULL)));
    node_call(graph, count_call, &independent, NULL);
    falx_plan *plan = test_plan(graph, 0);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_NOT_FOUND, "not this time");
    assert_int_equal(*x + dependent, 0);
    test_replay(plan, 20);
    assert_int_equal(*x + dependent, 21);
    assert_int_equal(independent, 21);
}

static void double_through(void *pointer, falx_error **error) {
    double_int(*(void **)pointer, error);
}

TEST(graph_12_runs_order_against_outside_uses_of_their_buffers) {
    int *host = test_ordinary_ints(1024);
    int *seen = test_ints(FALX_MEMORY_HOST, 1);
    falx_buffer *buffer = falx_buffer_create(
        FALX_DESC(falx_buffer_desc, .bytes = 4096, .host = host, .flags = FALX_BUFFER_NO_IMPORT),
        &err);
    falx_graph *graph = test_graph(0);
    void *pointer = NULL;
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    falx_copy_strided(fixture.queue,
                      FALX_DESC(falx_strided_desc, .to_buffer = buffer, .from_buffer = buffer,
                                .to_offset = 4, .extent = {4, 1, 1}),
                      NULL, &err);
    falx_host_task(fixture.queue,
                   FALX_DESC(falx_host_task_desc, double_through, &pointer, .pointers = &pointer,
                             FALX_ACCESSES(ints_of(buffer, FALX_READ_WRITE, 1, 1))),
                   NULL, &err);
    test_get(fixture.queue, buffer, 1, seen, NULL);
    assert_refused(falx_buffer_open(&(falx_access){buffer, FALX_READ}, &err), FALX_INVALID,
                   "being recorded");
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = test_plan(graph, 0);

    falx_queue *other = test_queue(0);
    gate *g = gate_submit(other);
    falx_event **run = test_event();
    test_set(other, buffer, 0, 1, 50, NULL);
    falx_replay(fixture.queue, plan, FALX_SYNC(.event = run), &err);
    assert_held(*run);
    gate_open(g);
    assert_int_equal(test_peek(buffer, 1) + *seen, 200);

    test_set(other, buffer, 0, 1, 4, NULL);
    falx_replay(fixture.queue, plan, NULL, &err);
    falx_buffer_release(buffer, &err);
    assert_int_equal(host[1] + host[2], 10);
    assert_refused(falx_replay(fixture.queue, plan, NULL, &err), FALX_INVALID, "has been released");
}

static const char *dot_of(falx_graph *graph, bool verbose) {
    static char text[4096];
    char path[] = P_tmpdir "/falx test XXXXXX.dot";
    close(mkstemps(path, 4));
    falx_graph_write_dot(graph, path, verbose, &err);
    FILE *file = fopen(path, "r");
    if (!file) return "";
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    unlink(path);
    assert_ok();
    return text;
}

/* SPIR-V allows names that OpenCL C does not. */
static falx_kernel *oddly_named_kernel(void) {
    static const char name[] = "\xc3\xa9\xff \"&\\N";
    const falx_program_desc *source =
        FALX_DESC(falx_program_desc, .opencl_c = "kernel void stand_in(float a) {}");
    falx_translation *spirv =
        falx_translate(FALX_DESC(falx_translate_desc, &source, 1, "spirv"), &err);
    assert_ok();
    char *code = memcpy(test_keep(malloc(spirv->code_bytes), free), spirv->code, spirv->code_bytes);
    for (char *at; (at = memmem(code, spirv->code_bytes, "stand_in", sizeof name));)
        memcpy(at, name, sizeof name);
    falx_program *program = falx_build(
        fixture.device, FALX_DESC(falx_program_desc, .code = code, .code_bytes = spirv->code_bytes),
        &err);
    falx_translation_free(spirv);
    return falx_program_kernel(test_keep_program(program), name, &err);
}

TEST(graph_13_dot_output) {
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    node_copy(graph, &x[1], &x[0], node_empty(graph, NULL));
    assert_string_equal(dot_of(graph, false),
                        "digraph falx {\n  node [shape=box];\n  n0 [label=\"0: empty\"];\n"
                        "  n1 [label=\"1: copy\"];\n  n0 -> n1;\n}\n");
    char expected[128];
    snprintf(expected, sizeof expected, "4 bytes\\nfrom %p\\nto %p", (void *)x, (void *)(x + 1));
    assert_non_null(strstr(dot_of(graph, true), expected));
    assert_refused(falx_graph_write_dot(graph, "graph.txt", false, &err), FALX_INVALID, ".dot");
    assert_refused(falx_graph_write_dot(graph, "no such folder/graph.dot", false, &err),
                   FALX_INVALID, "No such file");
}

TEST(graph_13_dot_output_escapes_names) {
    if (!test_runs_kernels(fixture.device)) return;
    falx_graph *graph = test_graph(0);
    falx_kernel *kernel = oddly_named_kernel();
    falx_launch(test_builder(graph),
                FALX_DESC(falx_launch_desc, kernel, {8}, FALX_ARGS(falx_f32(1.5F))), NULL, &err);
    assert_non_null(
        strstr(dot_of(graph, true),
               "\"0: kernel \xc3\xa9\\\\xff \\\"&amp;\\\\N\\nrange 8 x 1 x 1\\na = 1.5\""));
}

/* Quadratic work or recursion would not survive this. */
TEST(graph_14_long_and_wide_graphs) {
    enum { NODES = 100000 };
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    falx_node *last = node_copy(graph, &x[1], &x[0], NULL);
    for (int i = 0; i < NODES; i++) {
        falx_node *earlier = node_empty(graph, NULL);
        falx_graph_add_edge(graph, earlier, last, &err);
        last = earlier;
    }
    falx_node *root = node_store(graph, &x[0], 9, NULL);
    falx_graph_add_edge(graph, root, last, &err);
    for (int i = 0; i < NODES; i++) node_empty(graph, root);
    falx_graph_add_empty(test_builder(graph), FALX_SYNC(.after_leaves = true, .node = &last), &err);
    assert_int_equal(falx_node_predecessors(last, NULL, 0, &err), NODES + 1);
    test_replay(test_plan(graph, 0), 1);
    assert_int_equal(x[1], 9);
}

/* ---- Owned memory ---------------------------------------------------------------------------- */

static int *node_alloc(falx_graph *graph, size_t bytes, falx_alloc_flags flags, falx_node **node) {
    falx_node *after = *node;
    return falx_graph_alloc(
        test_builder(graph),
        FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE, .bytes = bytes, .flags = flags),
        AS_NODE(node, after), &err);
}

static falx_node *node_free(falx_graph *graph, void *pointer, falx_node *after) {
    falx_node *node = NULL;
    falx_graph_free(test_builder(graph), pointer, AS_NODE(&node, after), &err);
    return node;
}

TEST(graph_34_memory_is_reused_only_after_its_free) {
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    falx_node *node = NULL;
    int *first = node_alloc(graph, 4096, 0, &node);
    assert_int_equal(falx_node_get_type(node, &err), FALX_NODE_ALLOC);
    falx_node *freed =
        node_free(graph, first, node_copy(graph, &x[0], first, node_store(graph, first, 3, node)));
    falx_node *unordered = NULL;
    assert_ptr_not_equal(node_alloc(graph, 4096, 0, &unordered), first);
    node = node_empty(graph, freed);
    int *second = node_alloc(graph, 1000, 0, &node);
    assert_ptr_equal(second, first);
    node_free(graph, second, node_copy(graph, &x[1], second, node_store(graph, second, 4, node)));
    assert_ptr_not_equal(node_alloc(graph, 1000, 0, &freed), first);

    falx_plan *plan = test_plan(graph, 0);
    assert_int_equal(falx_plan_memory(plan, &err), 4096 + 4096 + 1000);
    test_replay(plan, 2);
    assert_int_equal(x[0] * 10 + x[1], 34);
    assert_refused(falx_free(first, &err), FALX_INVALID, "belongs to");
    assert_refused(
        falx_graph_alloc(test_builder(graph),
                         FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_HOST, .bytes = 4), NULL,
                         &err),
        FALX_INVALID, "only device memory");
}

TEST(graph_35_and_36_zeroed_memory_is_cleared_at_each_finalize) {
    falx_graph *graph = test_graph(0);
    int *x = test_ints(FALX_MEMORY_HOST, 1);
    falx_node *node = NULL;
    int *kept = node_alloc(graph, 4, FALX_ALLOC_ZEROED, &node);
    node = node_free(graph, kept, node_store(graph, kept, 8, node_copy(graph, x, kept, node)));
    assert_refused(node_free(graph, kept, node), FALX_INVALID, "not a live allocation");
    assert_refused(node_free(graph, x, node), FALX_INVALID, "not a live allocation");
    for (int round = 0; round < 2; round++) {
        falx_plan *plan = falx_graph_finalize(graph, FALX_PLAN_UPDATABLE, &err);
        test_replay(plan, 1);
        assert_int_equal(*x, 0);
        test_replay(plan, 1);
        assert_int_equal(*x, 8);

        assert_refused(falx_graph_finalize(graph, 0, &err), FALX_INVALID, "earlier plan");
        assert_refused(falx_replay(test_builder(test_graph(0)), plan, NULL, &err), FALX_INVALID,
                       "sub-graph");
        assert_refused(falx_plan_update_from(plan, graph, &err), FALX_INVALID, "owns memory");
        assert_refused(falx_plan_update(plan, &node, 1, &err), FALX_INVALID, "allocates or frees");
        falx_replay(fixture.queue, plan, NULL, &err);
        falx_plan_release(plan);
    }
}
