/* Order on queues, barriers, host tasks and failures. No test here needs a kernel. */
#include <malloc.h>
#include <pthread.h>
#include <string.h>

#include "support/gate.h"

static const falx_queue_flags orders[] = {0, FALX_QUEUE_OUT_OF_ORDER};

#define EACH_ORDER(queue)                                                                     \
    for (falx_queue * (queue) = test_queue(orders[0]), *last_ = test_queue(orders[1]); queue; \
         (queue) = (queue) == last_ ? NULL : last_)

static int *host_ints(size_t count) { return test_alloc(FALX_MEMORY_HOST, count, sizeof(int)); }

TEST(que_2_in_order_commands_and_host_tasks_take_turns) {
    int *x = host_ints(2);
    int *big = test_alloc(FALX_MEMORY_DEVICE, 1 << 20, sizeof *big);
    falx_fill(fixture.queue, big, &(int){3}, sizeof *big, 1 << 20, NULL, &err);
    for (int i = 0; i < 10; i++) {
        falx_copy(fixture.queue, x, big + (1 << 20) - 1, sizeof *x, NULL, &err);
        test_call(fixture.queue, double_int, x, NULL);
        falx_copy(fixture.queue, big + (1 << 20) - 1, x, sizeof *x, NULL, &err);
    }
    assert_drains(fixture.queue);
    assert_int_equal(*x, 3 << 10);
}

TEST(a_queue_is_idle_only_when_all_its_commands_have_finished) {
    int *x = host_ints(1);
    EACH_ORDER(queue) {
        assert_true(falx_queue_is_idle(queue, &err));
        gate *g = gate_submit(queue);
        falx_fill(queue, x, &(int){1}, sizeof(int), 1, NULL, &err);
        assert_false(falx_queue_is_idle(queue, &err));
        gate_open(g);
        assert_drains(queue);
        assert_true(falx_queue_is_idle(queue, &err));
    }
}

TEST(que_2_a_command_waits_for_all_its_events) {
    EACH_ORDER(queue) {
        int *x = host_ints(1);
        gate *first = gate_submit(test_queue(0));
        gate *second = gate_submit(test_queue(0));
        falx_event **stored = test_event();
        falx_fill(queue, x, &(int){1}, sizeof *x, 1,
                  FALX_SYNC(FALX_AFTER(first->event, second->event, first->event), .event = stored),
                  &err);
        gate_open(first);
        assert_held(*stored);
        assert_int_equal(*x, 0);
        gate_open(second);
        assert_finishes(*stored);
        assert_int_equal(*x, 1);
    }
}

TEST(que_2_out_of_order_commands_pass_one_that_is_held) {
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    int *x = host_ints(2);
    atomic_int calls = 0;
    gate *g = gate_submit(queue);
    falx_event *held = test_store(queue, &x[0], 1, g->event);
    falx_event *passing = test_call(queue, count_call, &calls, test_store(queue, &x[1], 2, NULL));
    assert_finishes(passing);
    assert_int_equal(x[1] + calls, 3);
    assert_held(held);
    gate_open(g);
    assert_drains(queue);
    assert_int_equal(x[0], 1);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void count_under_lock(void *counter, falx_error **error) {
    pthread_mutex_lock(&mutex);
    count_call(counter, error);
    pthread_mutex_unlock(&mutex);
}

TEST(que_3_a_host_task_may_take_a_lock_that_the_submitter_holds) {
    EACH_ORDER(queue) {
        int *x = host_ints(1);
        atomic_int calls = 0;
        falx_event *last = NULL;
        pthread_mutex_lock(&mutex);
        for (int i = 1; i <= 100; i++)
            last = test_store(queue, x, i, test_call(queue, count_under_lock, &calls, last));
        int early = calls;
        pthread_mutex_unlock(&mutex);
        assert_drains(queue);
        assert_int_equal(early, 0);
        assert_int_equal(calls + *x, 200);
    }
}

TEST(que_3_work_proceeds_without_a_wait) {
    char *big = test_alloc(FALX_MEMORY_DEVICE, 1 << 22, 1);
    sem_t done;
    sem_init(&done, 0, 0);
    falx_fill(fixture.queue, big, "ab", 2, 1 << 21, NULL, &err);
    falx_event *posted = test_call(fixture.queue, post_semaphore, &done, NULL);
    assert_int_equal(sem_wait(&done), 0);
    assert_finishes(posted);
}

TEST(que_3_dependencies_cross_queues_contexts_and_back_ends) {
    enum { MOST = 8, COUNT = 1 << 18, ROUNDS = 12 };
    int *x = host_ints((size_t)COUNT * (ROUNDS + 1));
    falx_device *devices[MOST];
    falx_queue *queues[MOST] = {0};
    size_t count = falx_device_list(NULL, devices, MOST, &err);
    assert_in_range(count, 1, MOST);
    for (size_t i = 0; i < count; i++) {
        falx_context *own =
            falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(devices[i])), &err);
        queues[i] = falx_queue_create(devices[i], FALX_DESC(falx_queue_desc, .context = own), &err);
        falx_context_release(own);
    }
    falx_event **last = test_event();
    falx_fill(fixture.queue, x, &(int){9}, sizeof *x, COUNT, FALX_SYNC(.event = last), &err);
    for (size_t i = 0, next_queue = 0; i < ROUNDS; i++) {
        if (i % 2 && ++next_queue >= count) next_queue = 0;
        falx_event **next = test_event();
        falx_copy(i % 2 ? fixture.queue : queues[next_queue], x + (i + 1) * COUNT, x + i * COUNT,
                  COUNT * sizeof *x, FALX_SYNC(FALX_AFTER(*last), .event = next), &err);
        last = next;
    }
    for (size_t i = 0; i < count; i++) falx_queue_release(queues[i]);
    assert_finishes(*last);
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(x[(size_t)ROUNDS * COUNT + i], 9);
}

static void meet(void *barrier, falx_error **error) {
    (void)error;
    pthread_barrier_wait(barrier);
}

TEST(independent_host_tasks_run_at_once) {
    enum { TASKS = 40 };
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, TASKS);
    for (int i = 0; i < TASKS; i++) test_call(queue, meet, &barrier, NULL);
    assert_drains(queue);
    assert_int_equal(pthread_barrier_destroy(&barrier), 0);
}

static void wait_for_own_queue(void *queue, falx_error **error) { falx_queue_wait(queue, error); }

TEST(a_host_task_that_waits_for_itself_fails_instead_of_hanging) {
    EACH_ORDER(queue) {
        test_call(queue, wait_for_own_queue, queue, NULL);
        assert_refused(falx_queue_wait(queue, &err), FALX_INVALID, "cannot wait for itself");
    }
}

/* ---- Barriers -------------------------------------------------------------------------------- */

TEST(que_5_a_barrier_without_a_list_waits_for_all_earlier_commands) {
    enum { COUNT = 1 << 20, PARTS = 8 };
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    int *device = test_alloc(FALX_MEMORY_DEVICE, COUNT, sizeof *device);
    int *host = host_ints(COUNT);
    gate *g = gate_submit(queue);
    for (size_t i = 0; i < PARTS; i++)
        falx_fill(queue, device + i * (COUNT / PARTS), &(int){5}, sizeof(int), COUNT / PARTS, NULL,
                  &err);
    falx_event **barrier = test_event();
    falx_barrier(queue, FALX_SYNC(.event = barrier), &err);
    falx_copy(queue, host, device, COUNT * sizeof *host, NULL, &err);
    falx_barrier(queue, NULL, &err);
    falx_event *later = test_call(queue, double_int, host + COUNT - 1, NULL);
    assert_held(*barrier);
    assert_held(later);
    gate_open(g);
    assert_finishes(later);
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(host[i], i == COUNT - 1 ? 10 : 5);
}

TEST(que_5_a_barrier_with_a_list_waits_for_that_alone) {
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    int *x = host_ints(2);
    gate *ignored = gate_submit(queue);
    falx_barrier(queue, FALX_SYNC(.after = &ignored->event, .after_count = 0), &err);
    falx_event *unhindered = test_store(queue, &x[0], 1, NULL);
    assert_finishes(unhindered);

    gate *listed = gate_submit(queue);
    falx_barrier(queue, FALX_SYNC(FALX_AFTER(listed->event)), &err);
    falx_barrier(queue, FALX_SYNC(FALX_AFTER(unhindered)), &err);
    falx_event *later = test_store(queue, &x[1], 1, NULL);
    assert_held(later);
    gate_open(listed);
    assert_finishes(later);
    assert_int_equal(x[0] + x[1], 2);
}

TEST(que_6_releasing_neither_blocks_nor_cancels) {
    int *x = host_ints(1);
    gate *g = gate_submit(fixture.queue);
    falx_queue *queue = falx_queue_create(fixture.device, NULL, &err);
    falx_event *dropped = NULL;
    falx_fill(queue, x, &(int){21}, sizeof *x, 1,
              FALX_SYNC(FALX_AFTER(g->event), .event = &dropped), &err);
    falx_event *last = test_call(queue, double_int, x, NULL);
    falx_event_release(dropped);
    falx_queue_release(queue);
    gate_open(g);
    assert_finishes(last);
    assert_int_equal(*x, 42);
}

/* ---- Failures -------------------------------------------------------------------------------- */

static gate *failing_gate(falx_queue *queue) {
    gate *g = gate_submit(queue);
    g->fails = true;
    return g;
}

static void count_disposal(void *counter) { atomic_fetch_add((atomic_int *)counter, 100); }

TEST(que_8_a_failure_skips_what_follows_and_surfaces_at_the_wait) {
    int *x = host_ints(2);
    atomic_int calls = 0;
    gate *g = failing_gate(fixture.queue);
    falx_event *skipped = test_store(fixture.queue, &x[0], 1, NULL);
    falx_host_task(fixture.queue,
                   FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls,
                             .dispose = count_disposal),
                   NULL, &err);
    gate_open(g);
    while (falx_event_get_state(skipped, &err) != FALX_EVENT_FAILED) test_pause();
    test_store(fixture.queue, &x[0], 2, NULL);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_PERMISSION,
                   "host task: the gate stays shut");
    assert_int_equal(x[0], 0);
    assert_int_equal(calls, 100);
    assert_refused(falx_event_wait(skipped, &err), FALX_PERMISSION,
                   "skipped after a failed command: host task");

    test_store(fixture.queue, &x[1], 3, NULL);
    assert_drains(fixture.queue);
    assert_int_equal(x[1], 3);
}

TEST(que_8_waiting_for_the_event_reports_the_failure_too) {
    EACH_ORDER(queue) {
        int *x = host_ints(1);
        gate *g = failing_gate(queue);
        gate_open(g);
        assert_refused(falx_event_wait(g->event, &err), FALX_PERMISSION, "stays shut");
        test_store(queue, x, 1, NULL);
        assert_drains(queue);
        assert_int_equal(*x, 1);
    }
}

TEST(que_8_out_of_order_only_dependants_are_skipped) {
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    int *x = host_ints(4);
    gate *g = failing_gate(queue);
    falx_event *dependant = test_store(queue, &x[0], 1, g->event);
    test_store(fixture.queue, &x[1], 1, dependant);
    test_store(queue, &x[2], 1, NULL);
    falx_barrier(queue, NULL, &err);
    gate_open(g);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_PERMISSION, "skipped");
    test_store(queue, &x[3], 1, NULL);
    assert_refused(falx_queue_wait(queue, &err), FALX_PERMISSION, "stays shut");
    assert_memory_equal(x, ((int[]){0, 0, 1, 0}), 4 * sizeof *x);

    test_store(queue, &x[3], 1, NULL);
    assert_drains(queue);
    assert_int_equal(x[3], 1);
}

static void count_error(const falx_error *error, void *counter) {
    *(int *)counter += strstr(falx_error_message(error), "stays shut") != NULL;
}

TEST(que_8_a_handler_gets_failures_when_they_are_asked_for) {
    int by_context = 0;
    int by_queue = 0;
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device),
                                      .on_error = count_error, .user = &by_context),
                            &err);
    falx_queue *plain =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = context), &err);
    falx_queue *own = falx_queue_create(
        fixture.device,
        FALX_DESC(falx_queue_desc, .context = context, .flags = FALX_QUEUE_OUT_OF_ORDER,
                  .on_error = count_error, .user = &by_queue),
        &err);
    gate *g = failing_gate(plain);
    gate_open(g);
    gate_open(failing_gate(own));
    gate_open(failing_gate(own));
    while (falx_event_get_state(g->event, &err) != FALX_EVENT_FAILED) test_pause();
    assert_int_equal(by_context + by_queue, 0);

    assert_true(falx_queue_check(plain, &err));
    assert_drains(own);
    assert_drains(plain);
    assert_int_equal(by_context, 1);
    assert_int_equal(by_queue, 2);
    falx_queue_release(plain);
    falx_queue_release(own);
    falx_context_release(context);
}

/* ---- Many commands, many threads ------------------------------------------------------------- */

TEST(que_9_finished_commands_leave_nothing_behind) {
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    EACH_ORDER(queue) {
        /* Out of order, one held command must not hold on to those that overtake it. */
        if (falx_queue_describe(queue, &err)->flags) gate_submit(queue);
        size_t before = mallinfo2().uordblks;
        for (int round = 0; round < 100; round++) {
            falx_event *last = NULL;
            for (int i = 0; i < 500; i++)
                falx_fill(queue, x, &i, sizeof i, 1, i == 499 ? FALX_SYNC(.event = &last) : NULL,
                          &err);
            while (falx_event_get_state(last, &err) == FALX_EVENT_SUBMITTED) sched_yield();
            falx_event_release(last);
        }
        assert_true(mallinfo2().uordblks < before + (1 << 20));
    }
}

TEST(a_long_backlog_drains_in_order) {
    enum { COMMANDS = 100000 };
    int *x = host_ints(2);
    gate *g = gate_submit(fixture.queue);
    for (int i = 1; i <= COMMANDS; i++)
        falx_fill(fixture.queue, &x[i % 2], &i, sizeof i, 1, NULL, &err);
    gate_open(g);
    assert_drains(fixture.queue);
    assert_int_equal(x[0], COMMANDS);
    assert_int_equal(x[1], COMMANDS - 1);
}

enum { THREADS = 8, STEPS = 400, CELL = 40000 };

typedef struct crowd {
    falx_queue *queue;
    int *cells;
    int unguarded; /* in order, host tasks exclude each other */
    atomic_int faults;
} crowd;

static void add_unguarded(void *user, falx_error **error) {
    (void)error;
    ((crowd *)user)->unguarded++;
}

/* Mixes commands that run at once, on the pool and on the host, and checks its own results. */
static void submit_mix(size_t index, void *user) {
    crowd *c = user;
    bool in_order = !falx_queue_describe(c->queue, NULL)->flags;
    int *cell = c->cells + index * 2 * CELL;
    falx_error *error = NULL;
    for (int step = 1; step <= STEPS; step++) {
        size_t count = step % 16 ? 1 : CELL;
        falx_event *filled = NULL;
        falx_event *copied = NULL;
        falx_fill(c->queue, cell, &step, sizeof step, count, FALX_SYNC(.event = &filled), &error);
        falx_copy(c->queue, cell + CELL, cell, count * sizeof step,
                  FALX_SYNC(.after = &filled, .after_count = !in_order, .event = &copied), &error);
        if (in_order && step % 8 == 0)
            falx_host_task(c->queue,
                           FALX_DESC(falx_host_task_desc, .run = add_unguarded, .user = c), NULL,
                           &error);
        if (step % 32 == 5) falx_barrier(c->queue, NULL, &error);
        if (step % 3) falx_event_wait(copied, &error);
        else falx_queue_wait(c->queue, &error);
        c->faults += cell[CELL + count - 1] != step;
        falx_event_release(filled);
        falx_event_release(copied);
    }
    c->faults += error != NULL;
    falx_error_free(error);
}

TEST(gen_2_many_threads_share_one_queue) {
    EACH_ORDER(queue) {
        crowd c = {queue, host_ints((size_t)THREADS * 2 * CELL)};
        test_in_parallel(THREADS, submit_mix, &c);
        assert_drains(queue);
        assert_int_equal(c.faults, 0);
        assert_int_equal(c.unguarded,
                         falx_queue_describe(queue, &err)->flags ? 0 : THREADS * STEPS / 8);
    }
}

TEST(more_commands_can_be_ready_than_the_device_runs_at_once) {
    enum { COMMANDS = 300, BYTES = 1 << 18 };
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    unsigned char *x = test_alloc(FALX_MEMORY_HOST, COMMANDS, BYTES);
    gate *g = gate_submit(queue);
    for (size_t i = 0; i < COMMANDS; i++)
        falx_fill(queue, x + i * BYTES, &i, 1, BYTES, FALX_SYNC(FALX_AFTER(g->event)), &err);
    gate_open(g);
    assert_drains(queue);
    for (size_t i = 0; i < COMMANDS; i++) assert_int_equal(x[i * BYTES + i * 7], i % 256);
}
