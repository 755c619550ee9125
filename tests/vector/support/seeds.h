/* What the property tests share. */
#pragma once

#include <stdlib.h>

#include "support/harness.h"

typedef struct seeds {
    uint64_t first, count;
} seeds;

/* From FALX_TEST_SEEDS="FIRST COUNT". */
static inline seeds seeds_asked(uint64_t usual_count) {
    char *text = getenv("FALX_TEST_SEEDS");
    if (!text) return (seeds){1, usual_count};
    uint64_t first = strtoull(text, &text, 10);
    return (seeds){first, strtoull(text, NULL, 10)};
}

#define PICK(state, ...) \
    ((const size_t[]){   \
        __VA_ARGS__}[test_random(state) % (sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t))])
