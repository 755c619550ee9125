#include "support/buffers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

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

bool test_runs_kernels(falx_device *device) {
    return !strstr(falx_device_describe(device, NULL)->name, "stand-in");
}

struct background {
    pthread_t thread;
    void (*run)(void *);
    void *user;
    atomic_bool returned;
};

static void *run_in_background(void *argument) {
    background *b = argument;
    b->run(b->user);
    b->returned = true;
    return NULL;
}

background *test_in_background(void (*run)(void *user), void *user) {
    background *b = test_keep(calloc(1, sizeof *b), free);
    b->run = run;
    b->user = user;
    assert_int_equal(pthread_create(&b->thread, NULL, run_in_background, b), 0);
    return b;
}

bool test_has_returned(background *b) {
    test_pause();
    return b->returned;
}

void test_join(background *b) { assert_int_equal(pthread_join(b->thread, NULL), 0); }
