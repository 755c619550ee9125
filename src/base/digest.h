/* 128-bit XXH3, for cache keys and checksums. It catches accidents, not forgery. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct digest {
    uint64_t low, high;
} digest;

digest digest_of(const void *data, size_t bytes);
/* Depends on both, and on their order. */
digest digest_join(digest first, digest second);

static inline bool digest_equal(digest a, digest b) { return a.low == b.low && a.high == b.high; }
