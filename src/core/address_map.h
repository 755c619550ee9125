/* Which slab an address lies in, across all contexts and back ends. Lookups take no lock. */
#pragma once

#include "base/error.h"

/* Slabs start at, and are as long as, a multiple of this. */
#define GRANULE ((size_t)1 << 16)

struct slab;

/* Maps a range to a slab, or to null, which cannot fail for a range that is mapped. */
bool address_map_set(const void *start, size_t bytes, struct slab *slab, falx_error **err);
struct slab *address_map_get(const void *address);
