/* Allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/blob.h"

typedef struct arena {
    struct arena_item *items;
} arena;

/* Zeroed, and not null even for a count of zero. */
void *arena_alloc(arena *a, size_t count, size_t size, falx_error **err);
/* A copy with a zero byte after it. */
void *arena_copy(arena *a, const void *data, size_t bytes, falx_error **err);
char *arena_format(arena *a, falx_error **err, const char *format, ...) PRINTF_LIKE(3);
/* Takes over memory from malloc, and frees it at once on failure. Null is a failed allocation. */
void *arena_adopt(arena *a, void *memory, falx_error **err);
void arena_free(arena *a);
