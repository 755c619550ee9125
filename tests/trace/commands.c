/* What a trace shows of each kind of work, on every device. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/reader.h"

enum { BYTES = 4 << 20 };

static atomic_int calls;

static void *device_memory(size_t bytes) {
    return falx_alloc(fixture.device, FALX_MEMORY_DEVICE, bytes, 1, &err);
}

static void clear(falx_queue *queue, void *memory, size_t bytes, const falx_sync *sync) {
    falx_fill(queue, memory, &(int){0}, sizeof(int), bytes / sizeof(int), sync, &err);
}

SCENARIO(two_queues) {
    scenario_open();
    falx_queue *second = test_queue(FALX_QUEUE_PROFILING);
    char *x = device_memory(2 * (size_t)BYTES);
    falx_event **filled = test_event(), **copied = test_event();
    clear(fixture.queue, x, BYTES, FALX_SYNC(.event = filled));
    falx_copy(second, x + BYTES, x, 4096, FALX_SYNC(FALX_AFTER(*filled), .event = copied), &err);
    falx_copy(fixture.queue, x + BYTES, x, BYTES, FALX_SYNC(FALX_AFTER(*copied)), &err);
    test_call(fixture.queue, count_call, &calls, NULL);
    assert_drains(fixture.queue);
    falx_free(x, &err);
}

TEST(commands_lie_on_their_queues_with_arrows_between) {
    const trace *t = trace_of(two_queues);
    const slice *fill = find_slice(t, "queue 1 on ", "fill", 0);
    const slice *other = find_slice(t, "queue 2 on ", "copy", 0);
    const slice *copy = find_slice(t, "queue 1 on ", "copy", 0);
    const slice *task = find_slice(t, "queue 1 on ", "host task", 0);
    assert_non_null(strstr(fill->track, fixture.info->id));
    assert_int_equal(number_of(fill, "bytes"), BYTES);
    assert_int_equal(number_of(other, "bytes"), 4096);
    assert_int_equal(number_of(copy, "command"), 2);
    assert_true(copy->end <= task->start);
    assert_int_equal(count_slices(t, "falx-host", "host task"), 1);

    assert_true(has_arrow(t, fill, other) && has_arrow(t, other, copy));
    const slice *in_order[] = {fill, other, copy, task};
    for (size_t i = 0; i < 4; i++) {
        const slice *submit = find_slice(t, MAIN, "submit", i);
        assert_string_equal(text_of(submit, "detail"), in_order[i]->name);
        assert_true(has_arrow(t, submit, in_order[i]));
        /* Otherwise it says that these are not the device's times. */
        assert_string_equal(text_of(in_order[i], "detail"), "");
    }
    assert_int_equal(t->arrow_count, 6);
    assert_int_equal(t->loose_ends, 0);
}

static void meet(void *barrier, falx_error **error) {
    (void)error;
    pthread_barrier_wait(barrier);
}

SCENARIO(three_at_once) {
    scenario_open();
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    pthread_barrier_t all;
    pthread_barrier_init(&all, NULL, 3);
    for (int i = 0; i < 3; i++) test_call(queue, meet, &all, NULL);
    falx_barrier(queue, NULL, &err);
    assert_drains(queue);
}

TEST(commands_that_overlap_get_lanes) {
    const trace *t = trace_of(three_at_once);
    assert_int_equal(count_slices(t, "queue 2", "host task"), 3);
    assert_non_null(strstr(find_slice(t, "queue 2", "host task", 1)->track, ", lane 2"));
    assert_non_null(strstr(find_slice(t, "queue 2", "host task", 2)->track, ", lane 3"));
    assert_null(strstr(find_slice(t, "queue 2", "barrier", 0)->track, "lane"));
}

SCENARIO(graph_runs) {
    scenario_open();
    char *x = device_memory(256);
    falx_record_begin(fixture.queue, &err);
    clear(fixture.queue, x, 128, NULL);
    falx_copy(fixture.queue, x + 128, x, 128, NULL, &err);
    falx_plan *plan = falx_record_end(fixture.queue, &err);
    for (int i = 0; i < 3; i++) falx_replay(fixture.queue, plan, NULL, &err);
    assert_drains(fixture.queue);
    falx_plan_release(plan);
    falx_free(x, &err);
}

TEST(a_graph_shows_once_for_each_run) {
    const trace *t = trace_of(graph_runs);
    assert_int_equal(count_slices(t, "queue", "graph"), 3);
    assert_int_equal(count_slices(t, "queue", "fill"), 0);
    assert_int_equal(t->loose_ends, 0);
}

SCENARIO(one_buffer_on_two_queues) {
    scenario_open();
    falx_buffer *buffer = falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = 64), &err);
    falx_queue *queues[] = {fixture.queue, test_queue(0)};
    for (int i = 0; i < 2; i++) {
        void *pointer = NULL;
        falx_access all = {buffer, FALX_READ_WRITE, 0, FALX_TO_END};
        falx_host_task(queues[i],
                       FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls,
                                 .accesses = &all, .pointers = &pointer, .access_count = 1),
                       NULL, &err);
        assert_drains(queues[i]);
    }
    falx_buffer_release(buffer, &err);
}

TEST(a_buffer_gives_an_arrow_even_from_a_finished_command) {
    const trace *t = trace_of(one_buffer_on_two_queues);
    assert_true(has_arrow(t, find_slice(t, "queue 1", "host task", 0),
                          find_slice(t, "queue 2", "host task", 0)));
}

static void refuse(void *unused, falx_error **error) {
    (void)unused;
    falx_error_set(error, FALX_RUNTIME, "no \"luck\"\n");
}

SCENARIO(a_failure) {
    scenario_open();
    test_call(fixture.queue, refuse, NULL, NULL);
    falx_barrier(fixture.queue, NULL, &err);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME, "luck");
}

TEST(failed_and_skipped_commands_say_why) {
    const trace *t = trace_of(a_failure);
    assert_string_equal(text_of(find_slice(t, "queue", "host task", 0), "error"),
                        "host task: no \"luck\"\n");
    assert_non_null(strstr(text_of(find_slice(t, "queue", "barrier", 0), "error"), "skipped"));
}

/* Neither scenario releases anything. */
SCENARIO(exit_after_a_wait) {
    scenario_open();
    clear(fixture.queue, device_memory(64), 64, NULL);
    assert_drains(fixture.queue);
    exit(0);
}

SCENARIO(exit_in_flight) {
    scenario_open();
    void *x = device_memory(64);
    gate_reach(gate_submit(fixture.queue));
    clear(fixture.queue, x, 64, NULL);
    exit(0);
}

TEST(exit_writes_what_has_started) {
    const trace *t = trace_of(exit_after_a_wait);
    assert_string_equal(text_of(find_slice(t, "queue", "fill", 0), "detail"), "");

    t = trace_of(exit_in_flight);
    assert_string_equal(text_of(find_slice(t, "queue", "host task", 0), "detail"),
                        "unfinished at exit");
    assert_int_equal(count_slices(t, "queue", "fill"), 0);
    assert_int_equal(count_slices(t, MAIN, "submit"), 2);
}

enum { THREADS = 4, ROUNDS = 200 };

static void submit_many(size_t index, void *memory) {
    falx_queue *queue = falx_queue_create(
        fixture.device,
        FALX_DESC(falx_queue_desc, .flags = index % 2 ? FALX_QUEUE_OUT_OF_ORDER : 0), NULL);
    falx_event *last = NULL;
    for (int i = 0; i < ROUNDS; i++) {
        falx_event *next = NULL;
        falx_fill(i % 2 ? queue : fixture.queue, (char *)memory + 64 * index, &i, sizeof i, 16,
                  FALX_SYNC(.after = &last, .after_count = i > 0, .event = &next), NULL);
        falx_event_release(last);
        last = next;
    }
    falx_queue_release(queue);
    falx_event_wait(last, NULL);
    falx_event_release(last);
}

SCENARIO(many_threads) {
    scenario_open();
    void *x = device_memory((size_t)64 * THREADS);
    test_in_parallel(THREADS, submit_many, x);
    assert_drains(fixture.queue);
    falx_free(x, &err);
}

TEST(threads_lose_nothing) {
    const trace *t = trace_of(many_threads);
    assert_int_equal(count_slices(t, "queue", "fill"), THREADS * ROUNDS);
    assert_int_equal(t->arrow_count, THREADS * (2 * ROUNDS - 1));
    assert_int_equal(t->loose_ends, 0);
}
