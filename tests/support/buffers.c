#include "support/buffers.h"

#include <stdlib.h>

enum { PAGE = 4096 };

static void release_buffer(void *buffer) { falx_buffer_release(buffer, &err); }

falx_buffer *test_keep_buffer(falx_buffer *buffer) { return test_keep(buffer, release_buffer); }

int *test_ordinary_ints(size_t count) {
    int *x = test_keep(aligned_alloc(PAGE, (count * sizeof *x / PAGE + 1) * PAGE), free);
    for (size_t i = 0; i < count; i++) x[i] = (int)i;
    return x;
}

falx_access ints_of(falx_buffer *buffer, falx_access_mode mode, size_t first, size_t count) {
    return (falx_access){buffer, mode, first * sizeof(int), count * sizeof(int)};
}

falx_event *test_set(falx_queue *queue, falx_buffer *buffer, size_t first, size_t count, int value,
                     falx_event *after) {
    falx_event **event = test_event();
    falx_fill_strided(queue,
                      FALX_DESC(falx_fill_desc, .buffer = buffer, .offset = first * sizeof value,
                                .pattern = &value, .pattern_bytes = sizeof value,
                                .extent = {count * sizeof value, 1, 1}),
                      FALX_SYNC(.after = &after, .after_count = after != NULL, .event = event),
                      &err);
    assert_ok();
    return *event;
}

falx_event *test_get(falx_queue *queue, falx_buffer *buffer, size_t index, int *to,
                     falx_event *after) {
    falx_event **event = test_event();
    falx_buffer_read(queue, to, buffer, index * sizeof *to, sizeof *to,
                     FALX_SYNC(.after = &after, .after_count = after != NULL, .event = event),
                     &err);
    assert_ok();
    return *event;
}

int test_peek(falx_buffer *buffer, size_t index) {
    falx_access access = ints_of(buffer, FALX_READ, index, 1);
    int *x = falx_buffer_open(&access, &err);
    int value = x ? *x : 0;
    falx_buffer_close(buffer, x, &err);
    assert_ok();
    return value;
}
