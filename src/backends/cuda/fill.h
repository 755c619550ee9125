/* The parameter of the kernel that fills memory with a pattern. */
#pragma once

#include "backends/command.h"

#define FILL_KERNEL "falx_fill"

enum { FILL_CHUNK = 16 };

/* The range is `head` bytes from `start`, aligned chunks up to `end`, and `tail` more bytes. */
typedef struct fill_job {
    uint64_t start, end;
    uint32_t period, head, tail;
    uint32_t tail_phase; /* where in the pattern the tail starts */
    /* Repeated, so that a chunk can be read from any phase. */
    char pattern[MAX_PATTERN_BYTES + FILL_CHUNK + 8];
} fill_job;
