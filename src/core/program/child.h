/* The compiler, as the library sees it: a child process behind a cache. */
#pragma once

#include "compiler/protocol.h"

/* A failure's message ends with the log. */
bool child_ask(const request *asked, arena *memory, answer *reply, falx_error **err);

/* Only what the cache has. */
bool child_recall(const request *asked, arena *memory, answer *reply);

/* Differs between any two builds of falx that could compile differently. */
bool child_identity(digest *identity, falx_error **err);

/* Builds one program's units, and replaces each with its self-contained form. */
bool child_build(unit *units, uint32_t count, target goal, uint32_t request_flags, arena *memory,
                 answer *reply, falx_error **err);

static inline uint32_t request_flags_of(falx_build_flags flags) {
    return (flags & FALX_BUILD_OPEN_SYMBOLS ? REQUEST_OPEN_SYMBOLS : 0) |
           (flags & FALX_BUILD_KERNELS_APART ? REQUEST_KERNELS_APART : 0);
}
