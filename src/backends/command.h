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
    COMMAND_CALL,      /* a function that is quick, cannot fail, and calls no driver */
    COMMAND_GRAPH,     /* a back end's own graph */
    COMMAND_PLAN,      /* a graph that the core runs step by step; never reaches a back end */
} command_kind;

/* A kernel as its back end loaded it. */
typedef struct function {
    kernel_facts facts;
    void *native; /* a cpu_entry, a CUfunction, or the like */
    uint32_t max_group_size;
    void *wide;         /* CUDA: its wide entry point, or null */
    const void *module; /* CUDA: null for one that the application loaded, and may unload */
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

/* For fills, prefetches and advice. The range may have any alignment. Only a fill has more than one
 * row or slice; its pattern starts afresh in each row, and its pitches are as for a copy. */
typedef struct range_command {
    char *start;
    size_t bytes; /* in a row */
    size_t rows;
    size_t slices;
    size_t pitch[2];
    falx_memory_kind kind; /* FALX_MEMORY_UNKNOWN for memory that falx did not allocate */
    falx_advice advice;
} range_command;

typedef struct call_command {
    void (*run)(void *user);
    void *user;
} call_command;

typedef struct host_command {
    void (*run)(void *user, falx_error **err);
    void *user;
} host_command;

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
        host_command host;
        call_command call;
        struct native_graph *graph;
        falx_plan *plan;
    };
} command;

/* A copy of one row, or an empty command for no bytes. */
static inline void copy_plain(command *c, void *to, const void *from, size_t bytes) {
    c->kind = bytes ? COMMAND_COPY : COMMAND_EMPTY;
    c->payload_bytes = 0;
    c->copy = (copy_command){to, from, {bytes, 1, 1}, {bytes, bytes}, {bytes, bytes}};
}

static inline bool command_prints(const command *c) {
    return c->kind == COMMAND_LAUNCH && (c->launch.function->facts.flags & KERNEL_PRINTS);
}
