/* When large copies take the pinned rings, as the stand-in sees it. staging.c checks the data. */
#include <sched.h>

#include "common.h"
#include "support/gate.h"

enum { MIB = 1 << 20, BYTES = 8 * MIB, RING = 16 * MIB, PRICE = 64 * MIB };
enum { OUT_OF_MEMORY = 2, LAUNCH_FAILED = 719 };

static char ordinary[BYTES], back[BYTES];
static falx_context *context;
static char *device;

static void release_memory(void *made) { falx_free(made, NULL); }

static falx_queue *new_queue(void) {
    return test_keep_queue(
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = context), &err));
}

/* Whether the driver never saw the ordinary memory. */
static bool is_staged(falx_queue *queue, void *to, const void *from, size_t bytes) {
    size_t before = stand_in_ordinary_bytes();
    falx_copy(queue, to, from, bytes, NULL, &err);
    return stand_in_ordinary_bytes() == before;
}

/* In a new context, one copy short of paying for a ring. One thread would stage nothing. */
static falx_queue *start(void) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < 2) skip();
    context = test_keep_context(
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err));
    const falx_alloc_desc *desc = FALX_DESC(falx_alloc_desc, .context = context,
                                            .kind = FALX_MEMORY_DEVICE, .bytes = sizeof back * 2);
    device = test_keep(falx_alloc_with(fixture.device, desc, &err), release_memory);
    falx_queue *queue = new_queue();
    for (int i = 1; i < PRICE / BYTES; i++) assert_false(is_staged(queue, device, ordinary, BYTES));
    assert_drains(queue);
    return queue;
}

TEST(one_ring_is_pinned_once_it_has_been_paid_for) {
    falx_queue *queue = start();
    size_t pinned = stand_in_pinned_bytes();
    for (int i = 0; i < 3; i++) {
        assert_true(is_staged(queue, device, ordinary, BYTES));
        assert_true(is_staged(queue, back, device, BYTES));
    }
    assert_false(is_staged(queue, device, ordinary, MIB - 1));
    assert_in_range(stand_in_pinned_bytes(), RING, pinned + RING);
    assert_drains(queue);
}

/* GEN-1 */
TEST(without_pinned_memory_the_driver_copies) {
    falx_queue *queue = start();
    stand_in_fail_once("cuMemHostAlloc", OUT_OF_MEMORY);
    assert_false(is_staged(queue, device, ordinary, BYTES));
    assert_drains(queue);
}

/* QUE-8 */
TEST(a_failed_piece_fails_its_copy_and_no_other) {
    falx_queue *queue = start();
    static const char *const calls[] = {"cuMemcpyAsync", "cuEventRecord", "cuEventSynchronize"};
    for (int i = 0; i < 6; i++) {
        assert_true(is_staged(queue, device, ordinary, BYTES)); /* leaves a fence in each slot */
        stand_in_fail_once(calls[i / 2], LAUNCH_FAILED);
        falx_copy(queue, i % 2 ? back : device, i % 2 ? device : ordinary, BYTES, NULL, &err);
        falx_queue_wait(queue, &err);
        assert_error(FALX_RUNTIME, calls[i / 2]);

        memset(ordinary, 1 + i, BYTES);
        assert_true(is_staged(queue, device, ordinary, BYTES));
        assert_true(is_staged(queue, back, device, BYTES));
        assert_drains(queue);
        assert_int_equal(memcmp(back, ordinary, BYTES), 0);
    }
}

/* QUE-3 */
TEST(a_queue_does_not_wait_for_the_pieces_of_another) {
    falx_queue *first = start(), *second = new_queue();
    stand_in_hold(true);
    bool first_staged = is_staged(first, device, ordinary, BYTES);
    bool second_staged = is_staged(second, device + BYTES, ordinary, BYTES);
    stand_in_hold(false);
    assert_true(first_staged);
    assert_false(second_staged);
    assert_drains(first);
    assert_true(is_staged(second, back, device + BYTES, BYTES));
    assert_drains(second);
}
