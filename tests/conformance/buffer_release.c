/* When releasing a buffer waits, and where its contents end up. REL-4 and REL-5 need native
 * handles, and are tested with each back end that has some. */
#include "support/buffers.h"

enum { COUNT = 4096, BYTES = COUNT * sizeof(int) };

static void release(void *buffer) { falx_buffer_release(buffer, NULL); }

static falx_buffer *attached_to(int *host, falx_buffer_flags flags) {
    return falx_buffer_create(
        FALX_DESC(falx_buffer_desc, .bytes = BYTES, .host = host, .flags = flags), &err);
}

/* Releases from another thread while a command on the buffer is held behind a gate. */
static void assert_release_waits(falx_buffer *buffer, bool writes) {
    int seen = -1;
    gate *g = gate_submit(fixture.queue);
    if (writes) test_set(fixture.queue, buffer, 9, 1, -9, NULL);
    else test_get(fixture.queue, buffer, 9, &seen, NULL);
    background *b = test_in_background(release, buffer);
    bool early = test_has_returned(b);
    gate_open(g);
    test_join(b);
    assert_false(early);
    assert_int_equal(seen, writes ? -1 : 9);
}

TEST(rel_1_only_the_last_reference_releases) {
    int *host = test_ordinary_ints(COUNT);
    falx_buffer *buffer = attached_to(host, FALX_BUFFER_NO_IMPORT);
    falx_buffer *sub = falx_buffer_create_sub(falx_buffer_retain(buffer), 0, 64, &err);
    gate *g = gate_submit(fixture.queue);
    test_set(fixture.queue, buffer, 100, 1, -1, NULL);
    falx_buffer_release(buffer, &err);
    falx_buffer_release(buffer, &err);
    gate_open(g);

    void *opened = falx_buffer_open(&(falx_access){sub, FALX_READ, 0, FALX_TO_END}, &err);
    falx_buffer_release(sub, &err);
    assert_int_equal(host[100], 100);
    falx_buffer_close(sub, opened, &err);
    assert_int_equal(host[100], -1);
}

TEST(rel_2_attached_memory_makes_release_wait) {
    int *host = test_ordinary_ints(COUNT);
    assert_release_waits(attached_to(host, 0), false);
    assert_release_waits(attached_to(host, FALX_BUFFER_HOST_READ_ONLY), false);

    falx_buffer *discarded = attached_to(host, FALX_BUFFER_NO_IMPORT);
    falx_buffer_set_write_back(discarded, NULL, &err);
    assert_release_waits(discarded, true);
    assert_int_equal(host[9], 9);

    assert_release_waits(attached_to(host, 0), true);
    assert_int_equal(host[9], -9);
}

TEST(rel_3_a_later_destination_makes_release_wait) {
    int *destination = test_ordinary_ints(COUNT + 1) + 1;
    falx_buffer *buffer = falx_buffer_create(
        FALX_DESC(falx_buffer_desc, .bytes = BYTES, .data = test_ordinary_ints(COUNT)), &err);
    falx_buffer_set_write_back(buffer, destination, &err);
    assert_release_waits(buffer, true);
    for (int i = 0; i < COUNT; i++) assert_int_equal(destination[i], i == 9 ? -9 : i);
}

TEST(buf_8_nothing_is_written_back_if_nothing_had_write_access) {
    int *destination = test_ordinary_ints(COUNT + 1) + 1;
    falx_buffer *buffer = attached_to(test_ordinary_ints(COUNT), 0);
    falx_buffer_set_write_back(buffer, destination, &err);
    assert_release_waits(buffer, false);
    assert_int_equal(destination[0], 1);
}

TEST(rel_6_and_7_other_releases_are_deferred_until_a_wait_covers_them) {
    for (int by_event = 0; by_event < 2; by_event++) {
        int *seen = test_alloc(FALX_MEMORY_HOST, 2, sizeof *seen);
        falx_queue *queue = test_queue(by_event ? FALX_QUEUE_OUT_OF_ORDER : 0);
        falx_buffer *buffer = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, .bytes = BYTES, .data = test_ordinary_ints(COUNT),
                      .device = fixture.device, .flags = FALX_BUFFER_IN_HOST_MEMORY),
            &err);
        void *storage = falx_buffer_open(&(falx_access){buffer, FALX_READ}, &err);
        falx_buffer_close(buffer, storage, &err);

        gate_submit(test_queue(0)); /* unrelated, and held to the end */
        gate *g = gate_submit(queue);
        falx_buffer_read(fixture.queue, &seen[0], buffer, 4, 4, NULL, &err);
        falx_event *last = test_get(queue, buffer, 2, &seen[1], g->event);
        assert_true(falx_buffer_release(buffer, &err));
        assert_drains(fixture.queue);
        assert_int_equal(falx_pointer_kind(NULL, storage, &err), FALX_MEMORY_HOST);

        gate_open(g);
        if (by_event) assert_finishes(last);
        else assert_drains(queue);
        assert_int_equal(falx_pointer_kind(NULL, storage, &err), FALX_MEMORY_UNKNOWN);
        assert_int_equal(seen[0] + seen[1], 3);
    }
}
