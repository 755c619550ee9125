/* When the events of an in-order queue become the driver's. */
#include <falx/native.h>

#include "common.h"
#include "support/gate.h"

static int *cell;
static size_t records_at_start;

static falx_queue *begin(void) {
    falx_queue *queue = test_queue(0);
    cell = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *cell);
    records_at_start = stand_in_record_count();
    return queue;
}

static falx_event *store(falx_queue *queue) {
    falx_event *event = NULL;
    falx_fill(queue, cell, &(int){1}, sizeof *cell, 1, FALX_SYNC(.event = &event), &err);
    assert_ok();
    return event;
}

static size_t records(void) { return stand_in_record_count() - records_at_start; }

TEST(events_that_are_released_at_once_cost_nothing) {
    falx_queue *queue = begin();
    for (int i = 0; i < 10; i++) falx_event_release(store(queue));
    assert_drains(queue);
    assert_int_equal(records(), 0);
}

TEST(nor_do_those_of_replays) {
    falx_queue *queue = begin();
    falx_graph *graph = falx_graph_create(fixture.device, NULL, &err);
    falx_fill(falx_graph_builder(graph, &err), cell, &(int){1}, sizeof *cell, 1, NULL, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    falx_replay(queue, plan, NULL, &err);
    size_t stand_ins_own = records();
    for (int i = 0; i < 10; i++) {
        falx_event *event = NULL;
        falx_replay(queue, plan, FALX_SYNC(.event = &event), &err);
        falx_event_release(event);
    }
    assert_drains(queue);
    assert_int_equal(records(), 11 * stand_ins_own);
    falx_plan_release(plan);
    falx_graph_release(graph);
}

/* A fence that came later would make the event wait for later commands. */
TEST(one_that_is_kept_is_recorded_before_the_next_command) {
    falx_queue *queue = begin();
    falx_event *kept = store(queue);
    falx_event_release(falx_event_retain(kept));
    falx_event_release(store(queue));
    assert_int_equal(records(), 1);
    assert_finishes(kept);
    assert_int_equal(records(), 1);
    falx_event_release(kept);
}

TEST(so_is_one_that_another_queue_has_yet_to_follow) {
    falx_queue *queue = begin(), *other = test_queue(0);
    gate *g = gate_submit(other);
    gate_reach(g);
    falx_event *event = store(queue);
    falx_barrier(other, FALX_SYNC(FALX_AFTER(event)), &err);
    falx_event_release(event);
    falx_event_release(store(queue));
    assert_int_equal(records(), 1);
    gate_open(g);
    assert_drains(other);
}

TEST(all_are_recorded_once_the_application_has_the_stream) {
    falx_queue *queue = begin();
    falx_event *event = store(queue);
    falx_native_queue(FALX_BACKEND_CUDA, queue, &err);
    assert_int_equal(records(), 1);
    falx_event_release(store(queue));
    assert_int_equal(records(), 2);
    falx_event_release(event);
}
