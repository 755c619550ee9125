/* How the back end treats the driver, as the stand-in sees it. */
#include "common.h"

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700 };

TEST(the_device_is_as_the_driver_says) {
    assert_string_equal(fixture.info->name, STAND_IN_NAME);
    assert_string_equal(fixture.info->architecture, "sm_80");
    assert_string_equal(fixture.info->driver_version, "CUDA 12.4");
    assert_int_equal(fixture.info->global_memory_bytes, STAND_IN_MEMORY_BYTES);
    assert_int_equal(fixture.info->max_group_extent[2], 64);
}

TEST(the_callers_context_is_left_as_it_was) {
    char *memory = test_alloc(FALX_MEMORY_DEVICE, 64, 1), back[64];
    falx_copy(fixture.queue, back, memory, sizeof back, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_null(stand_in_current_context());

    stand_in_fail_once("cuStreamCreate", OUT_OF_MEMORY);
    assert_refused(falx_queue_create(fixture.device, NULL, &err), FALX_NO_MEMORY,
                   "cuStreamCreate gave CUDA_ERROR_OUT_OF_MEMORY (2): the stand-in says no");
    assert_null(stand_in_current_context());
}

/* QUE-3, QUE-4 */
TEST(submitting_does_not_wait_for_the_device) {
    char *device = test_alloc(FALX_MEMORY_DEVICE, 300, 1);
    char *host = test_alloc(FALX_MEMORY_HOST, 300, 1);
    falx_event *copied = NULL;
    stand_in_hold(true);
    falx_fill(fixture.queue, device, "abc", 3, 100, NULL, &err);
    falx_copy(fixture.queue, host, device, 300, FALX_SYNC(.event = &copied), &err);
    falx_event_state state = falx_event_get_state(copied, &err);
    char before = host[299];
    stand_in_hold(false);
    falx_event_wait(copied, &err);
    falx_event_release(copied);
    assert_int_equal(state, FALX_EVENT_SUBMITTED);
    assert_int_equal(before, 0);
    assert_int_equal(host[299], 'c');
}

/* QUE-9 */
TEST(events_are_reused) {
    char *memory = test_alloc(FALX_MEMORY_DEVICE, 1, 1);
    size_t before = stand_in_event_count();
    for (int i = 0; i < 1000; i++) {
        falx_event *event = NULL;
        falx_fill(fixture.queue, memory, "x", 1, 1, FALX_SYNC(.event = &event), &err);
        falx_event_release(event);
    }
    assert_in_range(stand_in_event_count() - before, 0, 8);
}

/* USM-2 */
TEST(shared_memory_stops_at_what_the_card_holds) {
    size_t most = STAND_IN_MEMORY_BYTES / 8 * 5;
    void *first = falx_alloc(fixture.device, FALX_MEMORY_SHARED, most, 1, NULL);
    assert_refused(falx_alloc(fixture.device, FALX_MEMORY_SHARED, most, 1, &err), FALX_NO_MEMORY,
                   "are more than");
    falx_free(first, &err);
}

/* QUE-8 */
TEST(a_fault_surfaces_at_the_wait) {
    int ordinal = fixture.info->id[strlen("cuda:")] - '0';
    char *memory = test_alloc(FALX_MEMORY_DEVICE, 1, 1);
    falx_fill(fixture.queue, memory, "x", 1, 1, NULL, &err);
    stand_in_fault(ordinal, ILLEGAL_ADDRESS);
    bool waited = falx_queue_wait(fixture.queue, &err);
    stand_in_fault(ordinal, 0);
    assert_false(waited);
    assert_error(FALX_RUNTIME, "(700)");
}
