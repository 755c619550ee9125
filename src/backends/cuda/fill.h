/* The parameter of the kernel that fills memory with a pattern. */
#pragma once

#include "backends/command.h"

#define FILL_KERNEL "falx_fill"

enum { FILL_CHUNK = 16 };

/* The grid's x runs along a row, its y over the rows and its z over the slices. */
typedef struct fill_job {
    uint64_t start, row_bytes, pitch[2];
    uint32_t period, rows;
    /* Repeated, so that a chunk can be read from any phase. */
    char pattern[MAX_PATTERN_BYTES + FILL_CHUNK + 8];
} fill_job;
