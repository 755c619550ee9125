/* The pool behind unified memory. */
#pragma once

#include "core/context.h"

typedef struct heap heap;

heap *heaps_create(place *p, falx_error **err);
/* Nothing is allocated from them. Accepts null. */
void heaps_destroy(heap *heaps);

/* `bytes` is not zero, and `alignment` is zero or a power of two. The block holds its context. */
void *heap_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment, falx_error **err);

/* With `in_use`, commands submitted so far may still touch the memory. */
bool heap_free(void *pointer, bool in_use, falx_error **err);

typedef struct allocation {
    char *start;
    size_t bytes; /* zero for pooled memory that is not allocated */
    falx_memory_kind kind;
    place *place;
} allocation;

/* False for an address that is not the pool's. Takes no lock, so the memory, if it is the pool's,
 * must not be on its way back to the driver: heap_find is for any address at all. */
bool heap_peek(const void *address, allocation *found);
bool heap_find(const void *address, allocation *found);
