/* Allocating, querying and freeing unified memory. No test here needs a kernel. */
#include <sched.h>
#include <sys/mman.h>

#include "support/child.h"
#include "support/gate.h"

/* A device that lacks a kind lacks those after it. */
#define EACH_KIND(kind) \
    for (falx_memory_kind kind = FALX_MEMORY_DEVICE; test_has_memory(kind); (kind)++)

static char *alloc_aligned(falx_memory_kind kind, size_t bytes, size_t alignment) {
    return falx_alloc_with(
        fixture.device,
        FALX_DESC(falx_alloc_desc, .kind = kind, .bytes = bytes, .alignment = alignment), &err);
}

TEST(usm_1_each_kind_holds_data) {
    EACH_KIND(kind) {
        int *x = test_alloc(kind, 100, sizeof *x);
        int seen = 0;
        test_store(fixture.queue, x + 99, 7, NULL);
        falx_copy(fixture.queue, &seen, x + 99, sizeof seen, NULL, &err);
        assert_drains(fixture.queue);
        assert_int_equal(seen, 7);
        if (kind != FALX_MEMORY_DEVICE) assert_int_equal(x[99], 7);
    }
    assert_refused(alloc_aligned(FALX_MEMORY_UNKNOWN, 1, 0), FALX_INVALID, "no kind of memory 0");
}

TEST(usm_1_a_kind_that_the_device_lacks_is_unsupported) {
    for (falx_memory_kind kind = FALX_MEMORY_DEVICE; kind <= FALX_MEMORY_SHARED; kind++) {
        if (test_has_memory(kind)) assert_non_null(test_alloc(kind, 1, 1));
        else assert_refused(alloc_aligned(kind, 1, 0), FALX_UNSUPPORTED, "has none");
    }
}

TEST(usm_2_results_are_aligned) {
    static const size_t sizes[] = {1, 64, 65, 128, 300, 640, 5000, 70000, 300000};
    EACH_KIND(kind) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            for (size_t alignment = 0; alignment <= 1 << 23;
                 alignment = alignment ? alignment * 8 : 4) {
                char *pair[] = {alloc_aligned(kind, sizes[i], alignment),
                                alloc_aligned(kind, sizes[i], alignment)};
                assert_ok();
                for (int j = 0; j < 2; j++) {
                    assert_int_equal((uintptr_t)pair[j] % (sizes[i] >= 128 ? 128 : 64), 0);
                    assert_int_equal(alignment ? (uintptr_t)pair[j] % alignment : 0, 0);
                    falx_free(pair[j], &err);
                }
            }
        }
    }
}

TEST(usm_2_odd_requests) {
    EACH_KIND(kind) {
        assert_null(falx_alloc(fixture.device, kind, 0, 4, &err));
        assert_refused(alloc_aligned(kind, 64, 24), FALX_INVALID, "alignment 24");
        assert_refused(alloc_aligned(kind, 64, (size_t)1 << 40), FALX_INVALID, "alignment");
        assert_refused(alloc_aligned(kind, (size_t)1 << 46, 0), FALX_NO_MEMORY,
                       "70368744177664 bytes");
        assert_refused(alloc_aligned(kind, SIZE_MAX, 0), FALX_NO_MEMORY, fixture.info->id);
        assert_refused(falx_alloc(fixture.device, kind, SIZE_MAX, 2, &err), FALX_NO_MEMORY,
                       "overflows");
    }
}

TEST(usm_3_queries_take_interior_pointers) {
    falx_context *context = falx_device_context(fixture.device, &err);
    falx_context *other =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_device *first = NULL;
    falx_context_devices(context, &first, 1, &err);
    EACH_KIND(kind) {
        for (size_t size = 1000; size < 10000000; size *= 70) {
            char *x = test_alloc(kind, size, 1);
            size_t bytes = 0;
            assert_int_equal(falx_pointer_kind(context, x + size - 1, &err), kind);
            assert_ptr_equal(falx_pointer_base(NULL, x + size / 2, &bytes, &err), x);
            assert_int_equal(bytes, size);
            assert_ptr_equal(falx_pointer_device(context, x + 5, &err),
                             kind == FALX_MEMORY_HOST ? first : fixture.device);
            assert_int_equal(falx_pointer_kind(context, x + size, &err), FALX_MEMORY_UNKNOWN);
            assert_int_equal(falx_pointer_kind(other, x, &err), FALX_MEMORY_UNKNOWN);
            assert_refused(falx_pointer_device(other, x, &err), FALX_INVALID,
                           "not in an allocation");
        }
    }
    assert_int_equal(falx_pointer_kind(NULL, &first, &err), FALX_MEMORY_UNKNOWN);
    assert_int_equal(falx_pointer_kind(NULL, NULL, &err), FALX_MEMORY_UNKNOWN);
    falx_context_release(other);
}

TEST(usm_4_only_what_was_allocated_can_be_freed) {
    assert_true(falx_free(NULL, &err));
    assert_refused(falx_free(&fixture, &err), FALX_INVALID, "not an allocation");
    EACH_KIND(kind) {
        char *x = alloc_aligned(kind, 256, 0);
        assert_refused(falx_free(x + 1, &err), FALX_INVALID, "points into");
        assert_true(falx_free(x, &err));
        assert_refused(falx_free(x, &err), FALX_INVALID, "already free");
    }
}

TEST(usm_4_freed_memory_outlasts_earlier_commands) {
    enum { TRIES = 300 };
    for (size_t bytes = 4096; bytes <= 1 << 20; bytes <<= 8) {
        char *x = alloc_aligned(FALX_MEMORY_DEVICE, bytes, 0);
        char result[4] = "";
        falx_queue *other = test_queue(FALX_QUEUE_OUT_OF_ORDER);
        falx_fill(fixture.queue, x, "abc", 4, bytes / 4, NULL, &err);
        assert_drains(fixture.queue);
        gate *g = gate_submit(other);
        falx_copy(other, result, x + bytes - 4, 4, FALX_SYNC(FALX_AFTER(g->event)), &err);
        assert_true(falx_free(x, &err));
        assert_refused(falx_free(x, &err), FALX_INVALID, "already free");

        for (int i = 0; i < TRIES * 4096 / (int)bytes + 2; i++)
            assert_ptr_not_equal(test_alloc(FALX_MEMORY_DEVICE, bytes, 1), x);
        gate_open(g);
        assert_drains(other);
        assert_string_equal(result, "abc");

        char *again = alloc_aligned(FALX_MEMORY_DEVICE, bytes, 0);
        assert_ptr_equal(again, x);
        falx_free(again, &err);
    }
}

static void open_soon(void *g, falx_error **error) {
    (void)error;
    test_pause();
    gate_open(g);
}

TEST(usm_4_allocation_reclaims_pending_frees_before_it_gives_up) {
    size_t bytes = fixture.info->max_allocation_bytes / 10 * 6;
    char *x = alloc_aligned(FALX_MEMORY_DEVICE, bytes, 0);
    assert_refused(alloc_aligned(FALX_MEMORY_DEVICE, bytes, 0), FALX_NO_MEMORY, "allocation of");
    gate *g = gate_submit(fixture.queue);
    falx_fill(fixture.queue, x, "a", 1, 4096, NULL, &err);
    falx_free(x, &err);
    test_call(test_queue(0), open_soon, g, NULL);
    /* Of another size, so that the pool must first give the old block back. */
    x = alloc_aligned(FALX_MEMORY_DEVICE, bytes / 6 * 8, 0);
    assert_non_null(x);
    falx_free(x, &err);
}

TEST(usm_4_a_loop_that_never_waits_reuses_its_memory) {
    enum { ROUNDS = 3000, BYTES = 1 << 14 };
    char *seen[ROUNDS];
    size_t distinct = 0;
    for (int i = 0; i < ROUNDS; i++) {
        falx_event *event = NULL;
        char *x = alloc_aligned(FALX_MEMORY_DEVICE, BYTES, 0);
        falx_fill(fixture.queue, x, "a", 1, BYTES, FALX_SYNC(.event = &event), &err);
        falx_free(x, &err);
        while (i % 100 == 0 && falx_event_get_state(event, &err) == FALX_EVENT_SUBMITTED)
            sched_yield();
        falx_event_release(event);
        size_t j = 0;
        while (j < distinct && seen[j] != x) j++;
        if (j == distinct) seen[distinct++] = x;
    }
    assert_in_range(distinct, 1, ROUNDS / 3);
}

SCENARIO(gives_memory_back) {
    enum { BYTES = 200 << 20 };
    scenario_open();
    char *x = alloc_aligned(FALX_MEMORY_SHARED, BYTES, 0);
    falx_fill(fixture.queue, x, "a", 1, BYTES, NULL, &err);
    assert_int_equal(msync(x, 1, MS_ASYNC), 0);
    falx_free(x, &err);
    while (msync(x, 1, MS_ASYNC) == 0) test_pause();
}

TEST(freed_memory_goes_back_to_the_system_unasked) {
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_scenario(gives_memory_back, NULL);
}

static void churn(size_t index, void *faults) {
    enum { LIVE = 32 };
    struct {
        unsigned char *memory;
        size_t bytes;
    } live[LIVE] = {0};
    uint64_t seed = index;
    for (int step = 0; step < 4000 + LIVE; step++) {
        size_t slot = step < 4000 ? test_random(&seed) % LIVE : (size_t)step - 4000;
        unsigned char mark = (unsigned char)(index * LIVE + slot);
        unsigned char *x = live[slot].memory;
        if (x)
            *(atomic_int *)faults +=
                x[0] != mark || x[live[slot].bytes - 1] != mark || !falx_free(x, NULL);
        if (step >= 4000) continue;
        size_t bytes = 1 + test_random(&seed) % ((size_t)1 << test_random(&seed) % 20);
        x = falx_alloc(fixture.device, FALX_MEMORY_HOST, bytes, 1, NULL);
        x[0] = x[bytes - 1] = mark;
        live[slot].memory = x;
        live[slot].bytes = bytes;
    }
}

TEST(live_allocations_never_overlap) {
    atomic_int faults = 0;
    test_in_parallel(4, churn, &faults);
    assert_int_equal(faults, 0);
}
