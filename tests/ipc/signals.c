/* Shareable events (IPC-8). */
#include "cuda/stand_in/control.h"
#include "ipc/support/peer.h"

enum { RING = 1 << 15 };

#define assert_state(signal, number, state) \
    assert_int_equal(falx_signal_get_state(signal, number, &err), state)

/* Starts a peer that has opened the signal. */
static peer *share(falx_signal *signal) {
    peer *other = peer_start();
    falx_signal_export(signal, &handle, &err);
    peer_do(other, OPEN_SIGNAL, 0);
    return other;
}

TEST(ipc_8_with_no_raise_a_wait_is_complete) {
    falx_signal *signal = test_signal();
    peer *other = share(signal);
    assert_true(falx_signal_wait(signal, FALX_LATEST, &err));
    assert_true(falx_signal_wait(signal, 0, &err));
    assert_true(peer_do(other, WAIT, FALX_LATEST));
    assert_int_equal(peer_do(other, GET_STATE, FALX_LATEST), FALX_EVENT_COMPLETE);
    peer_do(other, FOLLOW, FALX_LATEST);
    peer_do(other, FINISH, 0);
}

TEST(ipc_8_either_side_raises_and_the_other_sees_it) {
    falx_signal *signal = test_signal();
    peer *other = share(signal);
    falx_ipc_withdraw(&handle, &err);
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_INVALID,
                   "stale");

    gate *g = gate_submit(fixture.queue);
    assert_int_equal(falx_signal_raise(fixture.queue, signal, NULL, &err), 1);
    assert_int_equal(peer_do(other, GET_STATE, FALX_LATEST), FALX_EVENT_SUBMITTED);
    peer_send(other, WAIT, FALX_LATEST);
    test_pause();
    assert_false(peer_has_answered(other));
    gate_open(g);
    assert_true(peer_receive(other));
    assert_int_equal(peer_do(other, GET_STATE, FALX_LATEST), FALX_EVENT_COMPLETE);

    peer_do(other, HOLD, 0);
    assert_int_equal(peer_do(other, RAISE, 0), 2);
    assert_state(signal, FALX_LATEST, FALX_EVENT_SUBMITTED);
    assert_state(signal, 1, FALX_EVENT_COMPLETE);
    peer_do(other, RESUME, 0);
    assert_true(falx_signal_wait(signal, FALX_LATEST, &err));
    assert_state(signal, 2, FALX_EVENT_COMPLETE);
}

TEST(ipc_8_signals_order_the_use_of_shared_memory) {
    falx_signal *signal = test_signal();
    peer *writer = share(signal);
    peer_do(writer, ALLOCATE, 0);
    peer_do(writer, EXPORT_MEMORY, 0);
    int *x = open_block();
    int *seen = test_alloc(FALX_MEMORY_HOST, 1, sizeof *seen);
    falx_queue *queues[] = {fixture.queue, test_queue(FALX_QUEUE_OUT_OF_ORDER)};
    for (int i = 0; i < 2; i++) {
        peer_do(writer, HOLD, 0);
        peer_do(writer, STORE, (uint64_t)i + 70);
        peer_do(writer, RAISE, 0);
        falx_event **copied = test_event();
        falx_signal_follow(queues[i], signal, FALX_LATEST, NULL, &err);
        falx_copy(queues[i], seen, x + COUNT - 1, sizeof *seen, FALX_SYNC(.event = copied), &err);
        assert_held(*copied);
        peer_do(writer, RESUME, 0);
        assert_finishes(*copied);
        assert_int_equal(*seen, i + 70);
    }
    falx_ipc_close(x, &err);
}

TEST(ipc_8_a_raise_follows_all_that_is_before_it_out_of_order) {
    falx_signal *signal = test_signal();
    peer *reader = share(signal);
    int *x = shareable_block();
    falx_ipc_export(x, &handle, &err);
    peer_do(reader, OPEN_MEMORY, 0);
    falx_queue *queue = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    for (int round = 1; round <= 20; round++) {
        for (int part = 0; part < 4; part++)
            falx_fill(queue, x + part * (COUNT / 4), &round, sizeof round, COUNT / 4, NULL, &err);
        peer_do(reader, FOLLOW, falx_signal_raise(queue, signal, NULL, &err));
        assert_int_equal(peer_do(reader, READ, COUNT - 1), round);
    }
    peer_do(reader, CLOSE, 0);
    falx_free(x, &err);
}

TEST(ipc_8_a_raise_waits_for_every_stream) {
    if (test_runs_kernels(fixture.device)) skip(); /* only the stand-in can be held */
    falx_signal *signal = test_signal();
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    falx_queue *queues[] = {fixture.queue, test_queue(FALX_QUEUE_OUT_OF_ORDER)};
    for (int i = 0; i < 2; i++) {
        STAND_IN(hold)(true);
        test_store(queues[i], x, 1, NULL);
        uint64_t number = falx_signal_raise(queues[i], signal, NULL, &err);
        test_pause();
        falx_event_state state = falx_signal_get_state(signal, number, &err);
        STAND_IN(hold)(false);
        assert_int_equal(state, FALX_EVENT_SUBMITTED);
        assert_true(falx_signal_wait(signal, number, &err));
    }
}

TEST(ipc_8_a_wait_covers_the_latest_raise_before_it_and_no_other) {
    falx_signal *signal = test_signal();
    falx_queue *queues[] = {test_queue(0), test_queue(0), test_queue(0)};
    gate *gates[3];
    falx_event **followed[3];
    for (int i = 0; i < 3; i++) {
        gates[i] = gate_submit(queues[i]);
        falx_signal_raise(queues[i], signal, NULL, &err);
        followed[i] = test_event();
        falx_signal_follow(test_queue(0), signal, FALX_LATEST, FALX_SYNC(.event = followed[i]),
                           &err);
    }
    gate_open(gates[1]);
    assert_finishes(*followed[1]);
    test_pause();
    for (int i = 0; i < 3; i += 2) {
        assert_state(signal, (uint64_t)i + 1, FALX_EVENT_SUBMITTED);
        assert_int_not_equal(falx_event_get_state(*followed[i], &err), FALX_EVENT_COMPLETE);
        gate_open(gates[i]);
        assert_finishes(*followed[i]);
    }
}

TEST(ipc_8_a_wait_may_come_before_its_raise_while_the_other_side_is_there) {
    falx_signal *signal = test_signal();
    assert_refused(falx_signal_wait(signal, 1, &err), FALX_RUNTIME, "is not submitted");
    peer *other = share(signal);
    assert_state(signal, 1, FALX_EVENT_SUBMITTED);
    falx_signal_follow(fixture.queue, signal, 2, NULL, &err);
    peer_do(other, RAISE, 0);
    peer_do(other, RAISE, 0);
    assert_drains(fixture.queue);

    falx_signal_follow(fixture.queue, signal, 3, NULL, &err);
    peer_do(other, RELEASE_SIGNAL, 0);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME, "raise 3 of the signal");
    assert_state(signal, 2, FALX_EVENT_COMPLETE);
}

TEST(ipc_8_a_skipped_raise_fails_its_waits_and_what_follows_them) {
    falx_signal *signal = test_signal();
    peer *other = share(signal);
    peer_do(other, HOLD, 0);
    peer_do(other, RAISE, 0);
    atomic_int calls = 0;
    falx_queue *queues[] = {fixture.queue, test_queue(FALX_QUEUE_OUT_OF_ORDER)};
    for (int i = 0; i < 2; i++) {
        falx_signal_follow(queues[i], signal, FALX_LATEST, NULL, &err);
        test_call(queues[i], count_call, &calls, NULL);
    }
    peer_do(other, RESUME, 1);
    assert_refused(falx_signal_wait(signal, 1, &err), FALX_RUNTIME, "skipped");
    assert_state(signal, 1, FALX_EVENT_FAILED);
    for (int i = 0; i < 2; i++)
        assert_refused(falx_queue_wait(queues[i], &err), FALX_RUNTIME, "raise 1 of the signal");
    assert_int_equal(calls, 0);

    assert_refused(peer_try(other, FINISH, 0), FALX_PERMISSION, "the gate stays shut");
    peer_do(other, RAISE, 0);
    assert_true(falx_signal_wait(signal, FALX_LATEST, &err));
}

TEST(ipc_8_only_a_created_signal_is_exported) {
    falx_signal *signal = test_signal();
    falx_signal_export(signal, &handle, &err);
    falx_signal *opened = open_signal();
    assert_refused(falx_signal_export(opened, &handle, &err), FALX_INVALID, "was opened");
    falx_event **raised = test_event();
    falx_signal_raise(fixture.queue, opened, FALX_SYNC(.event = raised), &err);
    assert_refused(falx_signal_export((falx_signal *)*raised, &handle, &err), FALX_INVALID,
                   "in fact a falx_event");
    assert_refused(falx_event_time((falx_event *)signal, FALX_TIME_END, &err), FALX_INVALID,
                   "in fact a falx_signal");
    assert_refused(falx_signal_raise(fixture.queue, NULL, NULL, &err), FALX_INVALID, "null");
    assert_refused(falx_signal_raise(NULL, signal, NULL, &err), FALX_INVALID, "null");
    assert_finishes(*raised);
    assert_state(signal, 1, FALX_EVENT_COMPLETE);
    assert_int_equal(falx_signal_raise(fixture.queue, signal, NULL, &err), 2);
    assert_drains(fixture.queue);
}

TEST(gen_2_a_pending_raise_keeps_its_signal) {
    falx_signal *signal = falx_signal_create(fixture.device, &err);
    peer *other = share(signal);
    gate *g = gate_submit(fixture.queue);
    falx_signal_raise(fixture.queue, signal, NULL, &err);
    falx_signal_release(signal);
    assert_int_equal(peer_do(other, GET_STATE, 1), FALX_EVENT_SUBMITTED);
    gate_open(g);
    assert_true(peer_do(other, WAIT, 1));
    assert_drains(fixture.queue);
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_INVALID,
                   "stale");
}

static void raise_many(size_t thread, void *signal) {
    (void)thread;
    falx_queue *queue = falx_queue_create(fixture.device, NULL, NULL);
    for (int i = 0; i < RING / 4; i++) falx_signal_raise(queue, signal, NULL, NULL);
    falx_queue_wait(queue, NULL);
    falx_queue_release(queue);
}

TEST(ipc_8_numbers_go_on_past_the_limit_on_pending_raises) {
    falx_signal *signal = test_signal();
    gate *g = gate_submit(fixture.queue);
    g->fails = true;
    for (uint64_t n = 1; n <= RING; n++)
        assert_int_equal(falx_signal_raise(fixture.queue, signal, NULL, &err), n);
    assert_refused(falx_signal_raise(fixture.queue, signal, NULL, &err), FALX_NO_MEMORY,
                   "still pending");
    gate_open(g);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_PERMISSION, "the gate stays shut");

    test_in_parallel(4, raise_many, signal);
    assert_int_equal(falx_signal_raise(fixture.queue, signal, NULL, &err), 2 * RING + 1);
    assert_drains(fixture.queue);
    assert_state(signal, RING, FALX_EVENT_FAILED);
    for (uint64_t n = RING + 1; n <= 2 * RING + 1; n++)
        assert_state(signal, n, FALX_EVENT_COMPLETE);
}
