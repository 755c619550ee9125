/* The pool behind unified memory. */
#pragma once

#include "core/context.h"

typedef struct heap heap;

heap *heaps_create(place *p, falx_error **err);
/* Nothing is allocated from them. Accepts null. */
void heaps_destroy(heap *heaps);

/* Whose memory is to free. */
typedef enum tenure { TENURE_APPLICATION, TENURE_FALX } tenure;

/* `bytes` is not zero, and `alignment` is zero or a power of two. The block holds its context. */
void *heap_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment, tenure holder,
                 falx_error **err);

/* The largest block to be had from a driver whose allocations have this limit. */
uint64_t heap_largest(uint64_t limit);

/* As heap_alloc, after checking the request (usm.c). A null place has already failed. */
void *usm_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment, tenure holder,
                falx_error **err);

/* Memory that came from elsewhere. `release` may call drivers, and is called on another thread. */
typedef struct loan {
    void (*release)(struct loan *loan);
    /* Optional. Called by the free itself, under the heap's lock. Null, or why it is refused. */
    const char *(*surrender)(struct loan *loan);
} loan;

/* Makes it a device allocation like any other, except that it never enters the pool. It starts at a
 * multiple of GRANULE, and nothing else of falx's lies before the next one after its end. */
bool heap_borrow(place *p, void *start, size_t bytes, tenure holder, loan *terms, falx_error **err);

/* Gives all that has been freed back to the drivers, waiting for commands if need be. */
void heap_squeeze(void);

/* With `in_use`, commands submitted so far may still touch the memory. */
bool heap_free(void *pointer, tenure holder, bool in_use, falx_error **err);

/* Adds to the bytes that only wait for commands to finish. When there are many, they are looked
 * after without any call from the application. */
void heap_note_waiting(ptrdiff_t bytes);

typedef struct allocation {
    char *start;
    size_t bytes; /* zero for pooled memory that is not allocated */
    falx_memory_kind kind;
    place *place;
    loan *loan;
} allocation;

/* False for an address that is not the pool's. Takes no lock, so the memory, if it is the pool's,
 * must not be on its way back to the driver: heap_find is for any address at all. */
bool heap_peek(const void *address, allocation *found);
bool heap_find(const void *address, allocation *found);
