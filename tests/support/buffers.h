/* Buffers of ints. */
#pragma once

#include "support/gate.h"

/* Released when the test ends. Takes the fields of a falx_buffer_desc. */
#define test_buffer(...) \
    test_keep_buffer(falx_buffer_create(FALX_DESC(falx_buffer_desc, __VA_ARGS__), &err))
falx_buffer *test_keep_buffer(falx_buffer *buffer);

/* Page-aligned ordinary memory in which each int is its index. */
int *test_ordinary_ints(size_t count);

/* An access to ints [first, first + count). */
falx_access ints_of(falx_buffer *buffer, falx_access_mode mode, size_t first, size_t count);

/* Submits a fill of ints, or a copy of one into `to`, and returns its event. */
falx_event *test_set(falx_queue *queue, falx_buffer *buffer, size_t first, size_t count, int value,
                     falx_event *after);
falx_event *test_get(falx_queue *queue, falx_buffer *buffer, size_t index, int *to,
                     falx_event *after);

/* One int, through a host access. */
int test_peek(falx_buffer *buffer, size_t index);
