/* Recording queues into graphs. Native recording is tested with each back end that has it. */
#include "support/graphs.h"

static falx_event *barrier(falx_queue *queue, falx_event *after) {
    falx_event **event = test_event();
    falx_barrier(
        queue,
        FALX_SYNC(.after = after ? &after : NULL, .after_count = after != NULL, .event = event),
        &err);
    return *event;
}

TEST(graph_15_recorded_commands_run_only_when_replayed) {
    int *x = test_ints(FALX_MEMORY_HOST, 2);
    assert_false(falx_queue_is_recording(fixture.queue, &err));
    assert_refused(falx_queue_graph(fixture.queue, &err), FALX_INVALID, "not recording");
    falx_record_begin(fixture.queue, &err);
    test_store(fixture.queue, &x[0], 4, NULL);
    falx_copy(fixture.queue, &x[1], &x[0], sizeof *x, NULL, &err);
    assert_true(falx_queue_is_recording(fixture.queue, &err));
    assert_edges(falx_queue_graph(fixture.queue, &err), "0>1");
    falx_plan *plan = falx_record_end(fixture.queue, &err);
    assert_drains(fixture.queue);
    assert_int_equal(x[0], 0);
    test_replay(plan, 1);
    falx_plan_release(plan);
    assert_int_equal(x[1], 4);
    assert_refused(falx_record_end(fixture.queue, &err), FALX_INVALID, "falx_record_begin");
}

TEST(graph_16_and_17_beginning_and_ending) {
    falx_graph *graph = test_graph(0);
    falx_graph *other = falx_graph_create(fixture.device, NULL, &err);
    falx_queue *queues[] = {test_queue(0), test_queue(0), test_queue(0)};
    falx_graph_begin(graph, queues + 1, 2, &err);
    assert_ptr_equal(falx_queue_graph(queues[2], &err), graph);
    assert_refused(falx_graph_begin(graph, queues + 1, 1, &err), FALX_INVALID, "already recording");
    assert_refused(falx_graph_begin(other, queues, 2, &err), FALX_INVALID, "already recording");
    assert_false(falx_queue_is_recording(queues[0], &err));

    assert_refused(falx_graph_end(other, queues + 1, 1, &err), FALX_INVALID,
                   "not recording into this graph");
    assert_true(falx_graph_end(graph, queues, 2, &err));
    assert_false(falx_queue_is_recording(queues[1], &err));
    assert_true(falx_queue_is_recording(queues[2], &err));

    falx_graph_begin(other, queues, 1, &err);
    falx_event *orphan = barrier(queues[0], NULL);
    falx_graph_release(other);
    assert_drains(queues[0]);
    assert_refused(barrier(queues[0], orphan), FALX_INVALID, "has ended");
    assert_refused(falx_event_node(orphan, &err), FALX_INVALID, "not that of a node");
}

TEST(gen_1_a_recording_ends_even_after_an_error) {
    falx_graph *graph = test_graph(0);
    falx_queue *other = test_queue(0);
    falx_graph_begin(graph, &other, 1, &err);
    falx_record_begin(fixture.queue, &err);
    falx_copy(fixture.queue, NULL, NULL, 1, NULL, &err);
    assert_null(falx_record_end(fixture.queue, &err));
    assert_true(falx_graph_end(graph, NULL, 0, &err));
    assert_error(FALX_INVALID, "null");
    assert_drains(fixture.queue);
    assert_drains(other);
}

TEST(graph_18_edges_come_from_events_buffers_and_order) {
    falx_graph *graph = test_graph(0);
    falx_queue *queues[] = {fixture.queue, test_queue(FALX_QUEUE_OUT_OF_ORDER)};
    falx_buffer *buffer = test_buffer(.bytes = 64);
    int *x = test_ints(FALX_MEMORY_HOST, 3);
    gate *g = gate_submit(fixture.queue);
    test_set(fixture.queue, buffer, 0, 1, 1, NULL);
    falx_record_begin(fixture.queue, &err);
    test_store(fixture.queue, x, 0, NULL);
    falx_plan_release(falx_record_end(fixture.queue, &err));

    falx_graph_begin(graph, queues, 2, &err);
    falx_event *first = test_store(queues[0], &x[0], 1, NULL);
    test_set(queues[0], buffer, 0, 1, 2, NULL);
    test_store(queues[1], &x[1], 1, first);
    test_get(queues[1], buffer, 0, &x[2], NULL);
    falx_graph_end(graph, NULL, 0, &err);
    falx_graph_begin(graph, queues, 1, &err);
    test_store(queues[0], &x[0], 3, NULL);
    falx_graph_end(graph, NULL, 0, &err);
    assert_edges(graph, "0>1 0>2 1>3 1>4");
    gate_open(g);
    test_replay(test_plan(graph, 0), 1);
    assert_memory_equal(x, ((int[]){3, 1, 2}), 3 * sizeof *x);
}

TEST(graph_19_a_barrier_concerns_its_own_queue) {
    falx_graph *graph = test_graph(0);
    falx_queue *queues[] = {test_queue(FALX_QUEUE_OUT_OF_ORDER),
                            test_queue(FALX_QUEUE_OUT_OF_ORDER)};
    int *x = test_ints(FALX_MEMORY_HOST, 1);
    falx_graph_begin(graph, queues, 2, &err);
    falx_event *first = barrier(queues[0], NULL);
    falx_event *one = test_store(queues[0], x, 1, NULL);
    test_store(queues[0], x, 2, NULL);
    falx_event *three = test_store(queues[1], x, 3, one);
    barrier(queues[0], NULL);
    test_store(queues[1], x, 5, NULL);
    test_store(queues[0], x, 6, NULL);
    barrier(queues[0], three);
    test_store(queues[0], x, 8, NULL);
    barrier(queues[0], NULL);
    assert_edges(graph, "0>1 0>2 1>3 1>4 2>4 3>7 4>6 4>7 6>9 7>8 8>9");
    assert_int_equal(falx_node_get_type(falx_event_node(first, &err), &err), FALX_NODE_BARRIER);
}

TEST(graph_20_recording_spreads_through_events) {
    falx_graph *graph = test_graph(0);
    falx_queue *other = test_queue(0);
    int *x = test_ints(FALX_MEMORY_HOST, 1);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    falx_event *first = test_store(fixture.queue, x, 1, NULL);
    assert_refused(falx_copy(other, NULL, x, 1, FALX_SYNC(FALX_AFTER(first)), &err), FALX_INVALID,
                   "null");
    assert_false(falx_queue_is_recording(other, &err));
    test_store(other, x, 2, first);
    falx_graph_end(graph, &fixture.queue, 1, &err);
    test_store(other, x, 3, NULL);
    assert_ptr_equal(falx_queue_graph(other, &err), graph);
    falx_graph_end(graph, &other, 1, &err);
    assert_edges(graph, "0>1 1>2");
    assert_int_equal(*x, 0);
}

TEST(graph_21_recorded_events_and_ordinary_ones_do_not_mix) {
    falx_graph *graph = test_graph(0);
    falx_queue *plain = test_queue(0);
    falx_event *finished = barrier(plain, NULL);
    assert_finishes(finished);
    gate *g = gate_submit(plain);
    falx_event *foreign =
        test_store(test_builder(test_graph(0)), test_ints(FALX_MEMORY_HOST, 1), 1, NULL);

    falx_graph_begin(graph, &fixture.queue, 1, &err);
    falx_event *recorded = barrier(fixture.queue, finished);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_INVALID, "recording");
    assert_refused(falx_event_wait(recorded, &err), FALX_INVALID, "was recorded");
    assert_refused(falx_event_get_state(recorded, &err), FALX_INVALID, "was recorded");
    assert_refused(falx_event_time(recorded, FALX_TIME_END, &err), FALX_INVALID, "was recorded");
    assert_refused(barrier(fixture.queue, g->event), FALX_INVALID, "has not finished");
    assert_refused(barrier(fixture.queue, foreign), FALX_INVALID, "another graph");
    falx_graph_end(graph, NULL, 0, &err);
    assert_refused(barrier(plain, recorded), FALX_INVALID, "has ended");
    assert_int_equal(falx_graph_nodes(graph, NULL, 0, &err), 1);
    test_replay(test_plan(graph, 0), 1);
}

TEST(graph_22_native_recording_needs_a_native_handle) {
    if (fixture.info->features & FALX_FEATURE_NATIVE_RECORDING)
        assert_true(falx_graph_is_empty(test_graph(FALX_GRAPH_NATIVE), &err));
    else
        assert_refused(
            falx_graph_create(fixture.device,
                              FALX_DESC(falx_graph_desc, .flags = FALX_GRAPH_NATIVE), &err),
            FALX_UNSUPPORTED, fixture.info->id);
}
