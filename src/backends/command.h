/* The one description of work. The core validates it; a queue runs it or holds it for later. */
#pragma once

#include "compiler/interface.h"

typedef enum command_kind {
    COMMAND_EMPTY, /* takes part in ordering and does nothing: a barrier, or work of size zero */
    COMMAND_LAUNCH,
    COMMAND_COPY,
    COMMAND_FILL,
    COMMAND_PREFETCH,
    COMMAND_ADVISE,
    COMMAND_HOST_TASK, /* never reaches a back end */
} command_kind;

/* A kernel as its back end loaded it. */
typedef struct function {
    kernel_facts facts;
    void *native; /* a cpu_entry or a CUfunction */
    uint32_t max_group_size;
} function;

typedef struct launch_command {
    const function *function;
    grid grid;
    uint64_t local_bytes; /* for local arguments, beyond what the kernel declares */
} launch_command;

/* A plain copy has one row and one slice. Pitches are at least the size of what they step over,
 * and a slice's need not be a multiple of a row's. */
typedef struct copy_command {
    char *to;
    const char *from;
    size_t extent[3]; /* bytes in a row, rows, slices */
    size_t to_pitch[2];
    size_t from_pitch[2];
} copy_command;

/* For fills, prefetches and advice. The range may have any alignment. */
typedef struct range_command {
    char *start;
    size_t bytes;
    falx_memory_kind kind; /* FALX_MEMORY_UNKNOWN for memory that falx did not allocate */
    falx_advice advice;
} range_command;

enum { MAX_PATTERN_BYTES = 128 };

typedef struct command {
    command_kind kind;
    /* A launch's packed arguments, or a fill's pattern reduced to its shortest period. Whoever
     * keeps a command copies these bytes too. */
    uint32_t payload_bytes;
    const void *payload;
    union {
        launch_command launch;
        copy_command copy;
        range_command range;
        falx_host_task_desc host_task;
    };
} command;
