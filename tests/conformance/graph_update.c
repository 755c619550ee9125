/* Changing nodes, and updating plans. */
#include "support/graphs.h"

static const char source[] =
    "kernel void add(global int *x, int k) { x[get_global_id(0)] += k; }\n"
    "kernel void times(global int *x, int k) { x[get_global_id(0)] *= k; }\n"
    "kernel void pair(global int *x, int2 k) { x[0] = k.x - k.y; }\n"
    "kernel void sizes(global int *x) { x[get_global_id(0)] = get_local_size(0); }\n";

static falx_node *node_kernel(falx_graph *graph, falx_kernel *kernel, size_t items, falx_arg x,
                              falx_arg k, falx_node *after) {
    falx_node *node = NULL;
    falx_launch(test_builder(graph), FALX_DESC(falx_launch_desc, kernel, {items}, FALX_ARGS(x, k)),
                AS_NODE(&node, after), &err);
    return node;
}

static falx_input *input(falx_graph *graph, falx_arg value) {
    return falx_graph_input(graph, &value, &err);
}
static bool set(falx_input *in, falx_arg value) { return falx_input_set(in, &value, &err); }

static void open_after_pause(void *g) {
    test_pause();
    gate_open(g);
}

TEST(graph_27_submitted_runs_keep_the_old_values) {
    int *x = test_ints(FALX_MEMORY_SHARED, 1);
    falx_graph *graph = test_graph(0);
    falx_input *k = input(graph, falx_i32(1));
    falx_node *node =
        node_kernel(graph, test_kernel(source, "add"), 1, falx_ptr(x), falx_bind(k), NULL);
    assert_refused(falx_plan_update(test_plan(graph, 0), &node, 1, &err), FALX_INVALID,
                   "FALX_PLAN_UPDATABLE");
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);

    background *b = test_in_background(open_after_pause, gate_submit(fixture.queue));
    for (int value = 10; value <= 1000; value *= 10) {
        falx_replay(fixture.queue, plan, NULL, &err);
        set(k, falx_i32(value));
        falx_plan_update(plan, &node, 1, &err);
    }
    test_join(b);
    test_replay(plan, 1);
    assert_int_equal(*x, 1111);
}

TEST(graph_27_and_28_a_buffer_input_changes_what_runs_wait_for_but_no_edge) {
    falx_kernel *add = test_kernel(source, "add");
    falx_buffer *a = test_buffer(.bytes = 4, .data = &(int){10});
    falx_buffer *b = test_buffer(.bytes = 4, .data = &(int){20});
    falx_graph *graph = test_graph(0);
    falx_input *target = input(graph, falx_use(a, FALX_READ_WRITE));
    falx_node *nodes[] = {
        node_kernel(graph, add, 1, falx_bind(target), falx_i32(1), NULL),
        node_kernel(graph, add, 1, falx_use(a, FALX_READ_WRITE), falx_i32(100), NULL)};
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    test_replay(plan, 1);
    set(target, falx_use(b, FALX_READ_WRITE));
    falx_plan_update(plan, nodes, 2, &err);
    assert_edges(graph, "0>1");

    falx_queue *other = test_queue(0);
    gate *g = gate_submit(other);
    test_set(other, b, 0, 1, 30, NULL);
    falx_event **run = test_event();
    falx_replay(fixture.queue, plan, FALX_SYNC(.event = run), &err);
    assert_held(*run);
    gate_open(g);
    assert_int_equal(test_peek(a, 0), 211);
    assert_int_equal(test_peek(b, 0), 31);
}

TEST(graph_28_inputs_are_typed_and_only_for_explicit_kernels) {
    int *x = test_ints(FALX_MEMORY_SHARED, 2);
    falx_kernel *pair = test_kernel(source, "pair");
    falx_graph *graph = test_graph(0);
    falx_input *where = input(graph, falx_ptr(x));
    falx_input *bytes = input(graph, falx_bytes((int[]){5, 3}, 8));
    falx_node *node = node_kernel(graph, pair, 1, falx_bind(where), falx_bind(bytes), NULL);
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    test_replay(plan, 1);
    set(where, falx_ptr(x + 1));
    set(bytes, falx_bytes((int[]){9, 1}, 8));
    falx_plan_update(plan, &node, 1, &err);
    test_replay(plan, 1);
    assert_int_equal(x[0] * 10 + x[1], 28);

    assert_refused(set(where, falx_i64(0)), FALX_INVALID, "type and size");
    assert_refused(set(bytes, falx_bytes(x, 4)), FALX_INVALID, "type and size");
    assert_refused(input(graph, falx_local(4)), FALX_INVALID, "an input is");
    assert_refused(node_kernel(graph, pair, 1, falx_ptr(x), falx_bind(where), NULL), FALX_INVALID,
                   "argument 1 is a pointer");
    assert_refused(node_kernel(test_graph(0), pair, 1, falx_ptr(x), falx_bind(bytes), NULL),
                   FALX_INVALID, "another graph");
    const falx_launch_desc *bound =
        FALX_DESC(falx_launch_desc, pair, {1}, FALX_ARGS(falx_ptr(x), falx_bind(bytes)));
    assert_refused(falx_launch(fixture.queue, bound, NULL, &err), FALX_INVALID, "builder");
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    assert_refused(falx_launch(fixture.queue, bound, NULL, &err), FALX_INVALID, "explicit");
}

TEST(graph_29_a_plan_changes_only_for_the_nodes_given) {
    int *x = test_ints(FALX_MEMORY_SHARED, 3);
    falx_kernel *add = test_kernel(source, "add");
    falx_graph *graph = test_graph(0);
    falx_input *k = input(graph, falx_i32(1));
    falx_node *first = node_kernel(graph, add, 1, falx_ptr(x), falx_bind(k), NULL);
    node_kernel(graph, add, 1, falx_ptr(x + 1), falx_bind(k), NULL);
    node_kernel(graph, add, 1, falx_ptr(x + 2), falx_i32(1), NULL);
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    set(k, falx_i32(10));
    falx_node *strangers[][2] = {{first, node_empty(graph, NULL)},
                                 {first, node_empty(test_graph(0), NULL)}};
    for (int i = 0; i < 2; i++)
        assert_refused(falx_plan_update(plan, strangers[i], 2, &err), FALX_INVALID,
                       "not one that the plan was made from");
    test_replay(plan, 1);
    falx_plan_update(plan, (falx_node *[]){first, first}, 2, &err);
    test_replay(plan, 1);
    assert_memory_equal(x, ((int[]){11, 2, 2}), 3 * sizeof *x);
    test_replay(test_plan(graph, 0), 1);
    assert_memory_equal(x, ((int[]){21, 12, 3}), 3 * sizeof *x);
}

TEST(graph_30_ranges_can_grow_shrink_and_vanish) {
    enum { MOST = 1 << 20 };
    int *x = test_ints(FALX_MEMORY_SHARED, MOST);
    falx_graph *graph = test_graph(0);
    falx_node *node = NULL;
    falx_node *empty = node_empty(graph, NULL);
    falx_launch(
        test_builder(graph),
        FALX_DESC(falx_launch_desc, test_kernel(source, "sizes"), {0}, FALX_ARGS(falx_ptr(x))),
        AS_NODE(&node, empty), &err);
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    static const size_t ranges[][2] = {{MOST, 64}, {64, 16}, {0, 8}, {8, 4}};
    for (size_t i = 0; i < 4; i++) {
        falx_node_set_range(
            node, FALX_DESC(falx_launch_desc, .global = {ranges[i][0]}, .local = {ranges[i][1]}),
            &err);
        falx_plan_update(plan, &node, 1, &err);
        test_replay(plan, 1);
    }
    for (int i = 0; i < MOST; i++) assert_int_equal(x[i], i < 8 ? 4 : i < 64 ? 16 : 64);
    assert_refused(falx_node_set_range(node, FALX_DESC(falx_launch_desc, .global = {8, 8}), &err),
                   FALX_INVALID, "2 dimensions");
    assert_refused(
        falx_node_set_range(node, FALX_DESC(falx_launch_desc, .global = {8}, .local = {3}), &err),
        FALX_INVALID, "does not divide");
    assert_refused(falx_node_set_range(empty, FALX_DESC(falx_launch_desc, .global = {8}), &err),
                   FALX_INVALID, "not a kernel");
}

TEST(graph_31_alternatives_keep_their_own_ranges) {
    int *x = test_ints(FALX_MEMORY_SHARED, 3);
    atomic_int calls[2] = {0};
    falx_graph *graph = test_graph(0);
    falx_queue *builder = test_builder(graph);
    falx_node *root = node_empty(graph, NULL);
    falx_node *stranger = node_empty(graph, NULL);
    falx_node *nodes[] = {
        node_kernel(graph, test_kernel(source, "add"), 1, falx_ptr(x), falx_i32(2), root),
        node_call(graph, count_call, &calls[0], root)};
    const falx_launch_desc *times = FALX_DESC(falx_launch_desc, test_kernel(source, "times"), {2},
                                              FALX_ARGS(falx_ptr(x), falx_i32(10)));
    const falx_host_task_desc *call = FALX_DESC(falx_host_task_desc, count_call, &calls[1]);
    falx_launch(builder, times, FALX_SYNC(.alternative_to = nodes[0], FALX_AFTER_NODES(root)),
                &err);
    falx_host_task(builder, call, FALX_SYNC(.alternative_to = nodes[1]), &err);
    falx_node_set_range(nodes[0], FALX_DESC(falx_launch_desc, .global = {3}), &err);

    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    for (size_t round = 1; round <= 3; round++) {
        test_replay(plan, 1);
        for (int i = 0; i < 2; i++) falx_node_select(nodes[i], round % 2, &err);
        falx_plan_update(plan, nodes, 2, &err);
    }
    assert_memory_equal(x, ((int[]){22, 22, 4}), 3 * sizeof *x);
    assert_int_equal(calls[0] * 10 + calls[1], 21);

    assert_refused(falx_node_select(nodes[0], 2, &err), FALX_INVALID, "has 2 alternatives");
    assert_refused(falx_host_task(builder, call, FALX_SYNC(.alternative_to = nodes[0]), &err),
                   FALX_INVALID, "all kernels or all host tasks");
    assert_refused(falx_graph_add_empty(builder, FALX_SYNC(.alternative_to = root), &err),
                   FALX_INVALID, "all kernels or all host tasks");
    assert_refused(
        falx_launch(builder, times,
                    FALX_SYNC(.alternative_to = nodes[0], FALX_AFTER_NODES(stranger)), &err),
        FALX_INVALID, "dependencies differ");
    assert_refused(falx_launch(builder,
                               FALX_DESC(falx_launch_desc, times->kernel, {1},
                                         FALX_ARGS(falx_use(test_buffer(.bytes = 4), FALX_WRITE),
                                                   falx_i32(1))),
                               FALX_SYNC(.alternative_to = nodes[0]), &err),
                   FALX_INVALID, "dependencies differ");
    assert_refused(falx_launch(test_builder(test_graph(0)), times,
                               FALX_SYNC(.alternative_to = nodes[0]), &err),
                   FALX_INVALID, "another graph");
}

/* x[0] = value, then a kernel over `items`, a copy and a host task. */
static falx_graph *chain(falx_kernel *kernel, int *x, int value, size_t items, atomic_int *calls) {
    falx_graph *graph = test_graph(0);
    falx_node *node = node_kernel(graph, kernel, items, falx_ptr(x), falx_i32(value),
                                  node_store(graph, x, value, NULL));
    node_call(graph, count_call, calls, node_copy(graph, &x[2], &x[0], node));
    return graph;
}

TEST(graph_32_and_33_a_twin_updates_everything_and_no_other_graph_anything) {
    falx_program *program = test_program(source, NULL);
    falx_kernel *add = falx_program_kernel(program, "add", &err);
    int *x = test_ints(FALX_MEMORY_SHARED, 6);
    atomic_int calls[2] = {0};
    falx_plan *plan = test_plan(chain(add, x, 1, 1, &calls[0]), FALX_PLAN_UPDATABLE);

    falx_graph *longer = chain(add, x + 3, 5, 2, &calls[1]);
    node_empty(longer, NULL);
    falx_graph *tighter = chain(add, x + 3, 5, 2, &calls[1]);
    falx_node *nodes[4];
    falx_graph_nodes(tighter, nodes, 4, &err);
    falx_graph_add_edge(tighter, nodes[0], nodes[3], &err);
    falx_graph *empties = test_graph(0);
    node_empty(empties, node_empty(empties, node_empty(empties, node_empty(empties, NULL))));
    assert_refused(falx_plan_update_from(plan, longer, &err), FALX_INVALID, "5 nodes, not 4");
    assert_refused(falx_plan_update_from(plan, tighter, &err), FALX_INVALID, "edges differ");
    assert_refused(falx_plan_update_from(plan, empties, &err), FALX_INVALID, "node types differ");
    assert_refused(
        falx_plan_update_from(
            plan, chain(falx_program_kernel(program, "times", &err), x + 3, 5, 2, &calls[1]), &err),
        FALX_INVALID, "kernels differ");
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_graph *elsewhere =
        falx_graph_create(fixture.device, FALX_DESC(falx_graph_desc, context), &err);
    assert_refused(falx_plan_update_from(plan, elsewhere, &err), FALX_INVALID, "another context");
    falx_graph_release(elsewhere);
    falx_context_release(context);
    test_replay(plan, 1);

    falx_plan_update_from(
        plan, chain(falx_program_kernel(program, "add", &err), x + 3, 5, 2, &calls[1]), &err);
    test_replay(plan, 2);
    assert_memory_equal(x, ((int[]){2, 0, 2, 10, 10, 10}), 6 * sizeof *x);
    assert_int_equal(calls[0] * 10 + calls[1], 12);
}
