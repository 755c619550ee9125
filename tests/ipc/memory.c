/* Exporting, opening and closing memory. */
#include <unistd.h>

#include "core/device.h"
#include "ipc/support/peer.h"

static void *allocate(falx_memory_kind kind, size_t bytes, size_t alignment) {
    return falx_alloc_with(fixture.device,
                           FALX_DESC(falx_alloc_desc, .kind = kind, .bytes = bytes,
                                     .alignment = alignment, .flags = FALX_ALLOC_SHAREABLE),
                           &err);
}

/* Starts a peer that owns a block, and leaves a handle to it. */
static peer *start_owner(void) {
    peer *owner = peer_start();
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, EXPORT_MEMORY, 0);
    return owner;
}

TEST(ipc_1_only_shareable_device_memory_is_exported) {
    int ordinary = 0;
    const void *others[] = {NULL, &ordinary, test_alloc(FALX_MEMORY_DEVICE, 1, 1),
                            test_alloc(FALX_MEMORY_HOST, 1, 1)};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_refused(falx_ipc_export(others[i], &handle, &err), FALX_INVALID,
                       "FALX_ALLOC_SHAREABLE");
    assert_refused(allocate(FALX_MEMORY_HOST, 1, 0), FALX_INVALID, "only device memory");
    assert_refused(allocate(FALX_MEMORY_DEVICE, SIZE_MAX, 0), FALX_NO_MEMORY, "the most");
    assert_null(allocate(FALX_MEMORY_DEVICE, 0, 0));

    int *x = shareable_block();
    assert_refused(falx_ipc_export(x, NULL, &err), FALX_INVALID, "null");
    assert_refused(falx_ipc_export(x + COUNT, &handle, &err), FALX_INVALID, "FALX_ALLOC_SHAREABLE");
    falx_free(x, &err);
    assert_refused(falx_ipc_export(x, &handle, &err), FALX_INVALID, "FALX_ALLOC_SHAREABLE");
}

/* Every device has both, so this takes them away. */
SCENARIO(without_the_features) {
    scenario_open();
    falx_features *features = &fixture.device->info.features;
    void *ordinary = test_alloc(FALX_MEMORY_DEVICE, 1, 1);
    *features &= ~(falx_features)FALX_FEATURE_IPC_MEMORY;
    assert_refused(allocate(FALX_MEMORY_DEVICE, 1, 0), FALX_UNSUPPORTED, "cannot share memory");
    assert_refused(falx_ipc_export(ordinary, &handle, &err), FALX_UNSUPPORTED,
                   "cannot share memory");
    assert_refused(open_block(), FALX_UNSUPPORTED, "cannot share memory");
    assert_non_null(test_signal());

    *features ^= FALX_FEATURE_IPC_MEMORY | FALX_FEATURE_IPC_SIGNALS;
    assert_refused(falx_signal_create(fixture.device, &err), FALX_UNSUPPORTED, "signals");
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_UNSUPPORTED,
                   "signals");
    falx_free(shareable_block(), &err);
}

TEST(ipc_1_memory_and_signals_are_separate_features) {
    assert_scenario(without_the_features, NULL);
}

TEST(ipc_2_a_handle_opens_in_its_own_process) {
    int *x = shareable_block();
    falx_ipc_export(x, &handle, &err);
    int *opened = open_block();
    assert_int_equal(read_int(opened + 7), 7);
    test_store(fixture.queue, opened + 7, 42, NULL);
    assert_int_equal(read_int(x + 7), 42);
    assert_refused(falx_free(opened, &err), FALX_INVALID, "must be closed");
    assert_true(falx_ipc_close(opened, &err));
    assert_refused(falx_ipc_close(opened, &err), FALX_INVALID, "not open");
    assert_int_equal(read_int(x + 7), 42);
    falx_free(x, &err);
}

TEST(ipc_3_10_11_two_processes_without_ptrace_rights_see_one_memory) {
    peer *opener = peer_start();
    peer *owner = start_owner();
    peer_do(opener, OPEN_MEMORY, 0);
    assert_int_equal(peer_do(opener, READ, COUNT - 1), COUNT - 1);
    peer_do(opener, STORE, 5);
    peer_do(opener, FINISH, 0);
    assert_int_equal(peer_do(owner, READ, COUNT - 1), 5);
    peer_do(owner, STORE, 6);
    peer_do(owner, FINISH, 0);
    assert_int_equal(peer_do(opener, READ, 0), 6);
}

TEST(ipc_3_6_opened_memory_is_device_memory_and_each_open_is_closed) {
    peer *owner = start_owner();
    int *first = open_block();
    int *second = open_block();
    size_t bytes = 0;
    assert_int_equal(falx_pointer_kind(NULL, first + 1, &err), FALX_MEMORY_DEVICE);
    assert_ptr_equal(falx_pointer_device(NULL, first, &err), fixture.device);
    assert_ptr_equal(falx_pointer_base(NULL, first + 9, &bytes, &err), first);
    assert_int_equal(bytes, BYTES);
    assert_refused(falx_fill(fixture.queue, first, "", 1, BYTES + 1, NULL, &err), FALX_INVALID,
                   "past the end");
    assert_refused(falx_ipc_export(first, &handle, &err), FALX_INVALID, "opened from a handle");
    assert_refused(falx_ipc_withdraw(&handle, &err), FALX_INVALID, "another process");
    assert_refused(falx_free(first, &err), FALX_INVALID, "must be closed");
    assert_refused(falx_ipc_close(first + 1, &err), FALX_INVALID, "not open");

    assert_true(falx_ipc_close(first, &err));
    assert_int_equal(read_int(second + 3), 3);
    assert_true(falx_ipc_close(second, &err));
    assert_refused(falx_ipc_close(second, &err), FALX_INVALID, "not open");
    assert_int_equal(falx_pointer_kind(NULL, second, &err), FALX_MEMORY_UNKNOWN);
    assert_int_equal(peer_do(owner, READ, 3), 3);
}

TEST(ipc_6_only_what_was_opened_is_closed) {
    int *x = shareable_block();
    assert_refused(falx_ipc_close(x, &err), FALX_INVALID, "not open");
    assert_refused(falx_ipc_close(test_alloc(FALX_MEMORY_DEVICE, 1, 1), &err), FALX_INVALID,
                   "not open");
    assert_refused(falx_ipc_close(&x, &err), FALX_INVALID, "not open");
    assert_true(falx_ipc_close(NULL, &err));

    /* GEN-1: these give something back, so they act after an error. */
    falx_ipc_export(x, &handle, &err);
    int *opened = open_block();
    falx_queue_wait(NULL, &err);
    assert_true(falx_ipc_close(opened, &err) && falx_ipc_withdraw(&handle, &err));
    assert_error(FALX_INVALID, "the queue is null");
    assert_refused(open_block(), FALX_INVALID, "stale");
    falx_free(x, &err);
}

TEST(ipc_3_a_close_spares_pending_commands_and_a_later_open) {
    peer *owner = start_owner();
    size_t before = traces_count();
    int *x = open_block();
    gate *g = gate_submit(fixture.queue);
    falx_fill(fixture.queue, x, &(int){8}, sizeof *x, COUNT, NULL, &err);
    assert_true(falx_ipc_close(x, &err));
    int *again = open_block();
    gate_open(g);
    assert_drains(fixture.queue);
    assert_int_equal(peer_do(owner, READ, COUNT - 1), 8);
    test_pause();
    assert_int_equal(falx_pointer_kind(NULL, again, &err), FALX_MEMORY_DEVICE);
    assert_int_equal(read_int(again), 8);
    falx_ipc_close(again, &err);
    assert_in_range(traces_settle(before), 0, before);
}

TEST(ipc_3_memory_opens_in_the_context_that_is_named) {
    start_owner();
    falx_context *context = test_keep_context(
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err));
    int *x = falx_ipc_open(fixture.device, context, &handle, sizeof handle, &err);
    assert_int_equal(falx_pointer_kind(context, x, &err), FALX_MEMORY_DEVICE);
    if (fixture.info->backend == FALX_BACKEND_CUDA) {
        assert_refused(open_block(), FALX_UNSUPPORTED, "just one address");
    } else {
        int *other = open_block();
        assert_int_equal(read_int(other + 2), 2);
        assert_int_equal(falx_pointer_kind(context, other, &err), FALX_MEMORY_UNKNOWN);
        falx_ipc_close(other, &err);
    }
    falx_ipc_close(x, &err);
}

TEST(ipc_4_an_interior_pointer_keeps_its_offset) {
    peer *owner = peer_start();
    peer_do(owner, ALLOCATE, 0);
    static const int indices[] = {1, 70001, COUNT - 1};
    int *opened[3];
    for (int i = 0; i < 3; i++) {
        peer_do(owner, EXPORT_MEMORY, (uint64_t)indices[i]);
        opened[i] = open_block();
        assert_int_equal(read_int(opened[i]), indices[i]);
    }
    for (int i = 0; i < 3; i++) assert_true(falx_ipc_close(opened[i], &err));
}

TEST(ipc_4_shareable_memory_has_its_allocation_to_itself) {
    bool cpu = fixture.info->backend == FALX_BACKEND_CPU;
    size_t granule = fixture.info->backend == FALX_BACKEND_CUDA ? 1 << 21 : 1 << 16;
    char *x = allocate(FALX_MEMORY_DEVICE, 4, 0);
    char *others[] = {allocate(FALX_MEMORY_DEVICE, 4, 0), test_alloc(FALX_MEMORY_DEVICE, 4, 1)};
    assert_int_equal((uintptr_t)x % granule, 0);
    for (int i = 0; i < 2; i++) assert_true((uintptr_t)others[i] - (uintptr_t)x >= granule);
    if (cpu) {
        int file = traces_find_file("memfd:falx-memory");
        assert_true(file >= 0);
        assert_int_equal(ftruncate(file, 0), -1);
        assert_int_equal(ftruncate(file, 1 << 30), -1);
    }
    falx_free(x, &err);
    falx_free(others[0], &err);
}

TEST(ipc_4_large_alignments_are_met) {
    enum { ALIGNMENT = 16 << 20 };
    peer *opener = peer_start();
    int *x = allocate(FALX_MEMORY_DEVICE, BYTES, ALIGNMENT);
    assert_int_equal((uintptr_t)x % ALIGNMENT, 0);
    test_store(fixture.queue, x + COUNT - 1, 17, NULL);
    assert_drains(fixture.queue);
    falx_ipc_export(x, &handle, &err);
    peer_do(opener, OPEN_MEMORY, 0);
    assert_int_equal(peer_do(opener, READ, COUNT - 1), 17);
    peer_do(opener, CLOSE, 0);
    falx_free(x, &err);
}

TEST(ipc_5_a_withdrawn_handle_is_stale_and_open_pointers_survive) {
    peer *owner = start_owner();
    falx_ipc_handle other = handle;
    peer_do(owner, EXPORT_MEMORY, 0);
    int *x = open_block();
    peer_do(owner, WITHDRAW, 0);
    assert_refused(open_block(), FALX_INVALID, "stale");
    assert_refused(peer_try(owner, WITHDRAW, 0), FALX_INVALID, "withdrawn already");
    assert_int_equal(read_int(x + 4), 4);
    falx_ipc_close(x, &err);

    handle = other;
    x = open_block();
    assert_int_equal(read_int(x + 5), 5);
    falx_ipc_close(x, &err);
}

TEST(ipc_5_a_free_withdraws_at_once_and_waits_for_openers_to_close) {
    peer *owner = peer_start();
    size_t before = peer_do(owner, SETTLE, SIZE_MAX);
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, EXPORT_MEMORY, 0);
    int *x = open_block();
    peer_do(owner, HOLD, 0);
    peer_do(owner, FREE, 0);
    assert_refused(open_block(), FALX_INVALID, "stale");
    peer_do(owner, RESUME, 0);
    peer_do(owner, FINISH, 0);

    /* New memory takes the place of none that is still open. */
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, STORE, 0);
    peer_do(owner, FINISH, 0);
    peer_do(owner, FREE, 0);
    assert_int_equal(read_int(x + 6), 6);
    test_pause();
    if (fixture.info->backend == FALX_BACKEND_CUDA)
        assert_true(peer_do(owner, SETTLE, SIZE_MAX) > before);
    falx_ipc_close(x, &err);
    assert_int_equal(peer_do(owner, SETTLE, before), before);
}

TEST(usm_4_freed_shareable_memory_is_reclaimed_before_giving_up) {
    /* A GPU may have other users, and the stand-in would fill this memory. */
    if (fixture.info->backend != FALX_BACKEND_CPU) skip();
    size_t most = fixture.info->global_memory_bytes / 4 * 3;
    for (int i = 0; i < 20; i++) {
        void *x = i % 3 ? allocate(FALX_MEMORY_DEVICE, most, 0)
                        : falx_alloc(fixture.device, FALX_MEMORY_DEVICE, most, 1, &err);
        assert_ok();
        assert_refused(allocate(FALX_MEMORY_DEVICE, most, 0), FALX_NO_MEMORY, "in use");
        falx_free(x, &err);
    }
}

static void open_and_close(size_t thread, void *failures) {
    falx_error *error = NULL;
    falx_queue *queue = falx_queue_create(fixture.device, NULL, &error);
    for (size_t round = 0; round < 25; round++) {
        int value = -1;
        int *x = falx_ipc_open(fixture.device, NULL, &handle, sizeof handle, &error);
        if (x) falx_copy(queue, &value, x + thread, sizeof value, NULL, &error);
        falx_ipc_close(x, &error);
        *(atomic_int *)failures += !falx_queue_wait(queue, &error) || value != (int)thread;
    }
    if (error) print_error("%s\n", falx_error_message(error));
    falx_error_free(error);
    falx_queue_release(queue);
}

TEST(gen_2_threads_open_and_close_at_once) {
    start_owner();
    size_t before = traces_count();
    atomic_int failures = 0;
    test_in_parallel(6, open_and_close, &failures);
    assert_int_equal(failures, 0);
    assert_drains(fixture.queue);
    assert_in_range(traces_settle(before), 0, before);
}
