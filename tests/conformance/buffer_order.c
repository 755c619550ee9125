/* What accesses to buffers wait for, and what they keep. */
#include "support/buffers.h"

enum { COUNT = 4096, BYTES = COUNT * sizeof(int) };

static falx_queue *loose_queue(void) { return test_queue(FALX_QUEUE_OUT_OF_ORDER); }
static falx_buffer *counting_buffer(void) {
    return test_buffer(.bytes = BYTES, .data = test_ordinary_ints(COUNT));
}

static falx_buffer *sub_buffer(falx_buffer *parent, size_t first, size_t count) {
    return test_keep_buffer(
        falx_buffer_create_sub(parent, first * sizeof(int), count * sizeof(int), &err));
}

TEST(buf_1_a_buffer_starts_from_a_size_a_copy_or_attached_memory) {
    int *data = test_ordinary_ints(COUNT);
    falx_buffer *copied = test_buffer(.bytes = BYTES, .data = data);
    data[5] = -1;
    falx_buffer *attached = test_buffer(.bytes = BYTES, .host = data);
    falx_buffer *sized = test_buffer(.bytes = BYTES);
    int seen[3] = {0};
    test_set(fixture.queue, sized, 5, 1, 9, NULL);
    test_get(fixture.queue, copied, 5, &seen[0], NULL);
    test_get(fixture.queue, attached, 5, &seen[1], NULL);
    test_get(fixture.queue, sized, 5, &seen[2], NULL);
    assert_drains(fixture.queue);
    assert_memory_equal(seen, ((int[]){5, -1, 9}), sizeof seen);
    assert_int_equal(falx_buffer_size(sized, &err), BYTES);
}

TEST(buf_1_an_empty_buffer_still_orders_its_commands) {
    falx_buffer *empty = test_buffer(.bytes = 0);
    falx_queue *queue = loose_queue();
    gate *g = gate_submit(queue);
    test_set(queue, empty, 0, 0, 1, g->event);
    falx_event *second = test_set(queue, empty, 0, 0, 1, NULL);
    assert_held(second);
    gate_open(g);
    void *opened = falx_buffer_open(&(falx_access){empty, FALX_READ}, &err);
    assert_true(opened && falx_buffer_close(empty, opened, &err));
}

TEST(buf_2_a_write_keeps_what_it_does_not_touch) {
    falx_buffer *buffer = counting_buffer();
    falx_fill_strided(fixture.queue,
                      FALX_DESC(falx_fill_desc, .buffer = buffer, .offset = 40, .pattern = "\0\0\0",
                                .pattern_bytes = 4, .extent = {8, 3, 1}, .pitch = {400}),
                      NULL, &err);
    test_set(fixture.queue, buffer, 1000, 10, -1, NULL);
    const int *x = falx_buffer_open(&(falx_access){buffer, FALX_READ, 0, FALX_TO_END}, &err);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(x[i], i / 10 == 100 ? -1 : i < 300 && i % 100 / 2 == 5 ? 0 : i);
    falx_buffer_close(buffer, (void *)x, &err);
}

TEST(buf_3_readers_wait_for_the_writer_and_not_for_each_other) {
    falx_buffer *buffer = counting_buffer();
    int *seen = test_alloc(FALX_MEMORY_HOST, 3, sizeof *seen);
    gate *before_write = gate_submit(loose_queue());
    gate *before_read = gate_submit(loose_queue());
    test_set(test_queue(0), buffer, 0, 1, 10, before_write->event);
    falx_event *slow_reader = test_get(test_queue(0), buffer, 0, &seen[0], before_read->event);
    falx_event *reader = test_get(loose_queue(), buffer, 0, &seen[1], NULL);
    falx_event *writer = test_set(loose_queue(), buffer, 0, 1, 20, NULL);
    falx_event *last = test_get(fixture.queue, buffer, 0, &seen[2], NULL);

    assert_held(reader);
    gate_open(before_write);
    assert_finishes(reader);
    assert_held(slow_reader);
    assert_held(writer);
    gate_open(before_read);
    assert_finishes(last);
    assert_memory_equal(seen, ((int[]){10, 10, 20}), 3 * sizeof *seen);
}

static void copy_first_to_second(void *pointers, falx_error **error) {
    (void)error;
    int *const *p = pointers;
    *p[1] = *p[0];
}

TEST(buf_4_one_commands_accesses_merge) {
    falx_buffer *buffer = counting_buffer();
    test_set(fixture.queue, buffer, 0, COUNT, 7, NULL);
    gate *g = gate_submit(loose_queue());
    void *pointers[2];
    falx_host_task(
        loose_queue(),
        FALX_DESC(falx_host_task_desc, copy_first_to_second, pointers, .pointers = pointers,
                  FALX_ACCESSES(ints_of(buffer, FALX_READ, 0, 1),
                                ints_of(buffer, FALX_OVERWRITE, 100, 50))),
        FALX_SYNC(FALX_AFTER(g->event)), &err);
    int seen = 0;
    falx_event *reader = test_get(loose_queue(), buffer, 149, &seen, NULL);
    assert_held(reader);
    gate_open(g);
    assert_finishes(reader);
    assert_int_equal(seen, 7);
    assert_int_equal(test_peek(buffer, 100), 7);
}

TEST(buf_5_ranges_conflict_but_separate_sub_buffers_do_not) {
    falx_buffer *buffer = counting_buffer();
    falx_buffer *low = sub_buffer(buffer, 0, 2048);
    falx_buffer *high = sub_buffer(buffer, 2048, 2048);
    falx_buffer *middle = sub_buffer(buffer, 1024, 2048);
    falx_queue *queue = loose_queue();
    gate *g = gate_submit(queue);
    int seen = 0;
    test_set(queue, low, 0, 1, -1, g->event);
    falx_event *apart = test_set(queue, high, 0, 1, -2, NULL);
    assert_finishes(apart);
    assert_int_equal(test_peek(high, 1), 2049);

    falx_event *held[] = {test_get(queue, buffer, 4000, &seen, NULL),
                          test_set(queue, low, 5, 0, 0, NULL),
                          test_set(queue, middle, 2047, 1, -3, NULL)};
    for (int i = 0; i < 3; i++) assert_held(held[i]);
    gate_open(g);
    assert_drains(queue);
    assert_int_equal(seen, 4000);
    assert_int_equal(test_peek(buffer, 0) + test_peek(buffer, 2048) + test_peek(buffer, 3071), -6);
}

TEST(buf_6_sub_buffers_are_checked) {
    falx_buffer *buffer = counting_buffer();
    falx_buffer *odd = sub_buffer(buffer, 1, 10);
    assert_refused(falx_buffer_create_sub(odd, 0, 4, &err), FALX_INVALID, "from a sub-buffer");
    assert_refused(falx_buffer_create_sub(buffer, BYTES - 4, 8, &err), FALX_INVALID,
                   "past the end of its parent, which has 16384");
    assert_refused(falx_buffer_create_sub(buffer, 8, SIZE_MAX, &err), FALX_INVALID, "past the end");
    assert_refused(falx_buffer_fill(fixture.queue, odd, "a", 1, NULL, &err), FALX_INVALID,
                   fixture.info->id);
    assert_int_equal(test_peek(odd, 2), 3);
}

static void peek_in_background(void *buffer) {
    int *x = falx_buffer_open(&(falx_access){buffer, FALX_READ_WRITE, 0, FALX_TO_END}, NULL);
    x[1] = x[0];
    falx_buffer_close(buffer, x, NULL);
}

TEST(buf_7_host_access_waits_for_commands) {
    falx_buffer *buffer = counting_buffer();
    gate *g = gate_submit(fixture.queue);
    test_set(fixture.queue, buffer, 0, 1, 33, NULL);
    background *b = test_in_background(peek_in_background, buffer);
    assert_false(test_has_returned(b));
    gate_open(g);
    test_join(b);
    assert_int_equal(test_peek(buffer, 1), 33);
}

TEST(buf_7_an_open_host_access_holds_only_what_conflicts) {
    falx_buffer *buffer = counting_buffer();
    falx_queue *queue = loose_queue();
    int seen = 0;
    falx_access access = ints_of(buffer, FALX_READ, 8, 1);
    int *x = falx_buffer_open(&access, &err);
    falx_event *reader = test_get(queue, buffer, 8, &seen, NULL);
    falx_event *writer = test_set(queue, buffer, 8, 1, 0, NULL);
    assert_finishes(reader);
    assert_held(writer);
    assert_int_equal(*x + seen, 16);
    falx_buffer_close(buffer, x, &err);

    access.mode = FALX_WRITE;
    x = falx_buffer_open(&access, &err);
    reader = test_get(queue, buffer, 8, &seen, NULL);
    assert_held(reader);
    *x += 44;
    assert_refused(falx_buffer_close(buffer, x + 1, &err), FALX_INVALID, "not open");
    assert_refused(falx_unmap(queue, buffer, x, NULL, &err), FALX_INVALID, "not mapped");
    falx_queue_wait(NULL, &err);
    assert_true(falx_buffer_close(buffer, x, &err));
    assert_error(FALX_INVALID, "null");
    assert_finishes(reader);
    assert_int_equal(seen, 44);
}

TEST(que_8_a_failed_writer_stops_readers_until_it_is_reported) {
    falx_buffer *buffer = counting_buffer();
    falx_queue *other = test_queue(0);
    int seen = -1;
    gate *g = gate_submit(fixture.queue);
    g->fails = true;
    test_set(fixture.queue, buffer, 0, 1, 9, NULL);
    test_get(other, buffer, 1, &seen, NULL);
    gate_open(g);
    assert_refused(falx_queue_wait(other, &err), FALX_PERMISSION, "skipped");
    assert_refused(falx_buffer_open(&(falx_access){buffer, FALX_READ}, &err), FALX_PERMISSION,
                   "stays shut");
    assert_int_equal(seen, -1);

    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_PERMISSION, "stays shut");
    test_get(other, buffer, 1, &seen, NULL);
    assert_drains(other);
    assert_int_equal(seen, 1);
}

TEST(rectangles_are_copied_between_buffers_and_memory) {
    falx_buffer *from = counting_buffer();
    falx_buffer *to = test_buffer(.bytes = BYTES);
    int packed[6] = {0};
    falx_buffer_fill(fixture.queue, to, "", 1, NULL, &err);
    falx_copy_strided(fixture.queue,
                      FALX_DESC(falx_strided_desc, .to_buffer = to, .from_buffer = from,
                                .to_offset = 4, .from_offset = 4 * 65, .extent = {8, 2, 1},
                                .to_pitch = {12}, .from_pitch = {4 * 64}),
                      NULL, &err);
    falx_buffer_read(fixture.queue, packed, to, 0, sizeof packed, NULL, &err);
    assert_drains(fixture.queue);
    assert_memory_equal(packed, ((int[]){0, 65, 66, 0, 129, 130}), sizeof packed);
}

TEST(kernels_take_buffers_as_pointers) {
    if (!test_runs_kernels(fixture.device)) return;
    falx_kernel *kernel = test_kernel(
        "kernel void k(global int *to, constant int *from) { to[get_global_id(0)] += *from; }",
        "k");
    falx_buffer *a = counting_buffer();
    falx_buffer *b = counting_buffer();
    test_run(.kernel = kernel, .global = {10},
             FALX_ARGS(falx_use_range(a, FALX_READ_WRITE, 400, 40),
                       falx_use_range(b, FALX_READ, 28, 4)));
    assert_int_equal(test_peek(a, 99) + test_peek(a, 110), 209);
    assert_int_equal(test_peek(a, 109), 116);
    assert_refused(
        falx_launch(fixture.queue,
                    FALX_DESC(falx_launch_desc, .kernel = kernel,
                              FALX_ARGS(falx_use(a, FALX_WRITE), falx_use(NULL, FALX_READ))),
                    NULL, &err),
        FALX_INVALID, "argument 1: the buffer is null");
}

TEST(bad_accesses_are_refused) {
    falx_buffer *b = counting_buffer();
    int host[4];
#define REFUSED(text, ...) \
    assert_refused(falx_buffer_open(&(falx_access){b, __VA_ARGS__}, &err), FALX_INVALID, text)
    REFUSED("FALX_NO_INIT needs FALX_WRITE", FALX_READ | FALX_NO_INIT);
    REFUSED("no access mode 0", 0);
    REFUSED("offset 16385 is past the end", FALX_READ, BYTES + 1, FALX_TO_END);
    REFUSED("8 bytes at offset 16380 reach past the end of the buffer, which has 16384", FALX_READ,
            BYTES - 4, 8);
    assert_refused(falx_buffer_open(NULL, &err), FALX_INVALID, "null");
    assert_refused(falx_buffer_read(fixture.queue, host, b, BYTES, 1, NULL, &err), FALX_INVALID,
                   "the source: 1 bytes at offset");
    assert_refused(falx_buffer_write(fixture.queue, b, 0, NULL, 1, NULL, &err), FALX_INVALID,
                   "source is null");
    assert_refused(falx_buffer_fill(fixture.queue, b, "abc", 3, NULL, &err), FALX_INVALID,
                   "whole number of patterns");
    assert_refused(falx_copy_strided(fixture.queue,
                                     FALX_DESC(falx_strided_desc, .to_buffer = b, .from_buffer = b,
                                               .to_offset = 4, .extent = {8, 1, 1}),
                                     NULL, &err),
                   FALX_INVALID, "overlap");
    assert_refused(falx_buffer_create(
                       FALX_DESC(falx_buffer_desc, .bytes = 4, .data = host, .host = host), &err),
                   FALX_INVALID, "not both");
    assert_refused(falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = SIZE_MAX), &err),
                   FALX_NO_MEMORY, "beyond");
    assert_refused(falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = 8,
                                                .host = test_alloc(FALX_MEMORY_HOST, 1, 4)),
                                      &err),
                   FALX_INVALID, "past the end");
    assert_int_equal(test_peek(b, 1), 1);
}

TEST(many_pending_readers_all_precede_the_next_writer) {
    enum { READERS = 3000 };
    falx_buffer *buffer = counting_buffer();
    falx_queue *queue = loose_queue();
    int *seen = test_alloc(FALX_MEMORY_HOST, READERS, sizeof *seen);
    gate *g = gate_submit(queue);
    for (size_t i = 0; i < READERS; i++)
        falx_buffer_read(queue, &seen[i], buffer, i * sizeof(int), sizeof(int),
                         i % 3 ? FALX_SYNC(FALX_AFTER(g->event)) : NULL, &err);
    falx_event *writer = test_set(fixture.queue, buffer, 0, COUNT, -1, NULL);
    gate_open(g);
    assert_finishes(writer);
    for (int i = 0; i < READERS; i++) assert_int_equal(seen[i], i);
}
