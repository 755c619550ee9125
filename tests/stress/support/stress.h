/* What the tests of faults share. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "programs/support/support.h"
#include "support/child.h"

/* From the environment, which is how a test tells its scenarios things. */
static inline const char *stress_text(const char *name) {
    const char *text = getenv(name);
    return text ? text : "";
}

static inline uint64_t stress_number(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

static inline uint64_t stress_seed(void) { return stress_number("FALX_TEST_SEED", 1); }

/* A setting that gives a scenario an empty cache, so that it runs the compiler. */
static inline const char *stress_cold_cache(void) {
    assert_int_equal(shell("rm -rf cold", NULL), 0);
    return formatted("FALX_CACHE_DIR=%s", scratch_path("cold"));
}

/* `make stress` asks for the long forms. */
static inline bool stress_is_long(void) { return getenv("FALX_TEST_LONG") != NULL; }
