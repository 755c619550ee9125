/* A two-level table over 48 bits. Only the pages of it that are written take memory. */
#include "core/address_map.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { FANOUT = 1 << 16 };

typedef _Atomic(struct slab *) entry;

static _Atomic(entry *) leaves[FANOUT];

static _Atomic(entry *) *leaf_of(uintptr_t granule) { return &leaves[granule / FANOUT % FANOUT]; }

bool address_map_set(const void *start, size_t bytes, struct slab *slab, falx_error **err) {
    uintptr_t first = (uintptr_t)start / GRANULE;
    uintptr_t end = first + bytes / GRANULE;
    for (uintptr_t granule = first; granule < end; granule = (granule | (FANOUT - 1)) + 1) {
        if (*leaf_of(granule)) continue;
        entry *none = NULL;
        entry *leaf = calloc(FANOUT, sizeof *leaf);
        if (!leaf) return fail_memory(err);
        if (!atomic_compare_exchange_strong(leaf_of(granule), &none, leaf)) free(leaf);
    }
    for (uintptr_t granule = first; granule < end; granule++)
        atomic_store_explicit(*leaf_of(granule) + granule % FANOUT, slab, memory_order_release);
    return true;
}

struct slab *address_map_get(const void *address) {
    uintptr_t granule = (uintptr_t)address / GRANULE;
    entry *leaf = *leaf_of(granule);
    return leaf ? atomic_load_explicit(leaf + granule % FANOUT, memory_order_acquire) : NULL;
}
