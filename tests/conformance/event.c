/* The states and times of events. No test here needs a kernel. */
#include <time.h>

#include "support/gate.h"

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

TEST(que_4_an_event_goes_submitted_running_complete) {
    gate *first = gate_submit(fixture.queue);
    gate *second = gate_submit(fixture.queue);
    assert_ptr_equal(falx_event_queue(second->event, &err), fixture.queue);
    assert_held(second->event);
    gate_open(first);
    gate_reach(second);
    assert_int_equal(falx_event_get_state(first->event, &err), FALX_EVENT_COMPLETE);
    assert_int_equal(falx_event_get_state(second->event, &err), FALX_EVENT_RUNNING);
    gate_open(second);
    assert_finishes(second->event);
}

TEST(que_4_polling_never_sees_a_step_back_and_then_sees_the_writes) {
    enum { COUNT = 1 << 20 };
    int *x = test_alloc(FALX_MEMORY_HOST, COUNT, sizeof *x);
    for (int round = 1; round <= 20; round++) {
        falx_event **event = test_event();
        falx_fill(fixture.queue, x, &round, sizeof round, COUNT, FALX_SYNC(.event = event), &err);
        for (falx_event_state last = FALX_EVENT_SUBMITTED; last != FALX_EVENT_COMPLETE;) {
            falx_event_state state = falx_event_get_state(*event, &err);
            assert_in_range(state, last, FALX_EVENT_COMPLETE);
            last = state;
        }
        assert_int_equal(x[0] + x[COUNT - 1], 2 * round);
    }
}

TEST(que_4_an_event_is_complete_once_something_later_is) {
    int *x = test_alloc(FALX_MEMORY_HOST, 1, sizeof *x);
    for (int round = 0; round < 60; round++) {
        falx_event *event = NULL, *later = NULL;
        falx_fill(fixture.queue, x, &round, sizeof round, 1, FALX_SYNC(.event = &event), &err);
        if (round % 3 == 0) {
            falx_queue_wait(fixture.queue, &err);
        } else if (round % 3 == 1) {
            while (!falx_queue_is_idle(fixture.queue, &err)) assert_ok();
        } else {
            falx_host_task(fixture.queue,
                           FALX_DESC(falx_host_task_desc, .run = double_int, .user = x),
                           FALX_SYNC(.event = &later), &err);
            falx_event_wait(later, &err);
        }
        assert_int_equal(falx_event_get_state(event, &err), FALX_EVENT_COMPLETE);
        falx_event_release(event);
        falx_event_release(later);
    }
}

TEST(an_event_can_replace_the_one_that_it_follows) {
    int *x = test_alloc(FALX_MEMORY_HOST, 1, sizeof *x);
    falx_event *first = test_store(fixture.queue, x, 1, NULL);
    falx_event *event = first;
    falx_fill(fixture.queue, x, &(int){2}, sizeof *x, 1,
              FALX_SYNC(.after = &event, .after_count = 1, .event = &event), &err);
    assert_ptr_not_equal(event, first);
    assert_finishes(event);
    assert_int_equal(*x, 2);
    falx_event_release(event);
}

TEST(que_7_times_need_a_profiling_queue) {
    falx_event **event = test_event();
    falx_barrier(fixture.queue, FALX_SYNC(.event = event), &err);
    assert_refused(falx_event_time(*event, FALX_TIME_END, &err), FALX_INVALID,
                   "FALX_QUEUE_PROFILING");
    assert_refused(falx_event_time(*event, 3, &err), FALX_INVALID, "moment 3");
}

TEST(que_7_times_are_ordered_and_on_the_host_clock) {
    enum { BYTES = 1 << 24 };
    /* A device's clock is matched to the host's by a round trip, which a busy host prolongs. */
    uint64_t slack = fixture.info->backend == FALX_BACKEND_CPU ? 0 : 50000000;
    falx_queue *queue = test_queue(FALX_QUEUE_PROFILING);
    char *x = test_alloc(FALX_MEMORY_DEVICE, BYTES, 1);
    atomic_int calls = 0;
    falx_event **events[] = {test_event(), test_event(), test_event(), test_event()};

    uint64_t before = now();
    falx_fill(queue, x, "a", 1, 1, FALX_SYNC(.event = events[0]), &err);
    falx_fill(queue, x, "abc", 3, BYTES / 3, FALX_SYNC(.event = events[1]), &err);
    falx_barrier(queue, FALX_SYNC(.event = events[2]), &err);
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls),
                   FALX_SYNC(.event = events[3]), &err);

    uint64_t previous_end = 0;
    for (size_t i = 0; i < 4; i++) {
        uint64_t end = falx_event_time(*events[i], FALX_TIME_END, &err);
        uint64_t start = falx_event_time(*events[i], FALX_TIME_START, &err);
        assert_int_equal(falx_event_get_state(*events[i], &err), FALX_EVENT_COMPLETE);
        assert_in_range(falx_event_time(*events[i], FALX_TIME_SUBMIT, &err), before, start);
        assert_in_range(end, start + (i == 1), now() + slack);
        assert_true(start + slack >= previous_end);
        assert_int_equal(falx_event_time(*events[i], FALX_TIME_END, &err), end);
        previous_end = end;
    }
    assert_int_equal(calls, 1);
}

TEST(que_7_a_time_is_given_as_soon_as_it_is_known) {
    falx_queue *queue = test_queue(FALX_QUEUE_PROFILING);
    gate *first = gate_submit(queue);
    gate *second = gate_submit(queue);
    uint64_t submitted = falx_event_time(second->event, FALX_TIME_SUBMIT, &err);
    uint64_t opened = now();
    gate_open(first);
    uint64_t started = falx_event_time(second->event, FALX_TIME_START, &err);
    assert_in_range(opened, submitted, started);
    assert_int_equal(falx_event_get_state(second->event, &err), FALX_EVENT_RUNNING);
}

TEST(que_8_awaiting_leaves_a_failure_to_be_reported) {
    gate *passing = gate_submit(fixture.queue), *failing = gate_submit(fixture.queue);
    failing->fails = true;
    gate_open(passing);
    assert_int_equal(falx_event_await(passing->event, &err), FALX_EVENT_COMPLETE);
    gate_open(failing);
    assert_int_equal(falx_event_await(failing->event, &err), FALX_EVENT_FAILED);
    assert_refused(falx_queue_check(fixture.queue, &err), FALX_PERMISSION, "the gate stays shut");
    assert_refused(falx_event_await(NULL, &err), FALX_INVALID, "event");
}
