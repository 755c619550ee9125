/* The trace that FALX_TRACE asks for. Any thread may call all of this at any time. Nothing here
 * fails, changes errno, or keeps a pointer that it is given. Text may hold any bytes. */
#pragma once

#include "base/sync.h"

/* Cleared once it is known that there is no trace, which leaves one test of it as the cost. */
extern atomic_bool trace_possible;
__attribute__((cold)) bool trace_start(void);

/* The first call reads the environment and opens the file. */
static inline bool trace_is_on(void) {
    return __builtin_expect(atomic_load_explicit(&trace_possible, memory_order_relaxed), 0) &&
           trace_start();
}

/* Fails if a trace was asked for and its file could not be opened. */
bool trace_check(falx_error **err);

/* ---- Spans of a thread ----------------------------------------------------------------------- */

/* Shows the rest of the enclosing block on this thread's track:
 *
 *     TRACE_SPAN("fuse");    or    TRACE_SPAN("compile", path);
 *
 * The arguments are evaluated only if there is a trace, and must last to the end of the block. */
#define TRACE_SPAN(...)                                                                 \
    __attribute__((cleanup(trace_span_end), unused)) trace_span TRACE_LOCAL(__LINE__) = \
        trace_is_on() ? trace_span_begin((trace_span){__VA_ARGS__}) : (trace_span){0}
#define TRACE_LOCAL(line) TRACE_PASTE(span_, line)
#define TRACE_PASTE(a, b) a##b

typedef struct trace_span {
    const char *name;
    const char *detail; /* may be null */
    uint64_t start;
} trace_span;

__attribute__((cold)) trace_span trace_span_begin(trace_span span);
__attribute__((cold)) void trace_span_write(trace_span span);

static inline void trace_span_end(const trace_span *span) {
    if (span->start) trace_span_write(*span);
}

/* ---- Other tracks, and arrows ---------------------------------------------------------------- */

/* Times are clock_now's. No track is zero. */
typedef struct trace_point {
    uint32_t track;
    uint64_t ns;
} trace_point;

/* This moment on this thread's track. The track is zero outside any span. */
trace_point trace_here(void);

uint32_t trace_track_new(const char *name);

typedef struct trace_number {
    const char *key; /* null for none */
    uint64_t value;
} trace_number;

/* Slices of one track must nest. */
typedef struct trace_slice {
    const char *category;
    const char *name;
    trace_point start;
    uint64_t end;
    const char *detail; /* these two may be null */
    const char *error;
    trace_number numbers[3];
} trace_slice;

void trace_write_slice(const trace_slice *slice);

/* An arrow joins the slices that its two ends lie in. They have the same number, which no other
 * arrow of the process has, and may be written in either order. */
typedef enum arrow_end { ARROW_TAIL, ARROW_HEAD } arrow_end;
void trace_write_arrow(uint64_t number, arrow_end end, trace_point at);

/* Moves what has been written to the file. That also happens every 64 KiB, and at exit. */
void trace_flush(void);

/* For exit handlers, which may have interrupted the lock's holder: false after a second. */
bool trace_lock_at_exit(lock *l);
