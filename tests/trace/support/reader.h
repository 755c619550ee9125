/* Making traces and reading them. All of it fails the test on an error, and lasts until it ends. */
#pragma once

#include <jansson.h>

#include "support/child.h"
#include "support/gate.h"

typedef struct slice {
    const char *name;
    const char *track; /* its name */
    json_int_t process, thread;
    int64_t start, end; /* in nanoseconds */
    const json_t *args;
} slice;

typedef struct arrow {
    const slice *from, *to;
} arrow;

typedef struct trace {
    json_t *root;
    slice *slices; /* by process, track and start */
    size_t slice_count;
    arrow *arrows;
    size_t arrow_count;
    size_t loose_ends; /* of arrows */
    const char *notice;
} trace;

/* "FALX_TRACE=" with a path in the folder. */
const char *trace_setting(const char *folder, const char *name);
#define PATH_OF(setting) ((setting) + sizeof "FALX_TRACE")

/* Checks what viewers need: valid JSON, named tracks, slices that nest, and arrows that go forward
 * in time. */
const trace *trace_read(const char *path);

const trace *trace_of_scenario(const char *scenario);
#define trace_of(scenario) trace_of_scenario(#scenario)

/* The first thread of a scenario is named for /proc/self/exe. */
#define MAIN "exe"

/* These take the start of a track's name, or "" for any. */
size_t count_slices(const trace *t, const char *track, const char *name);
const slice *find_slice(const trace *t, const char *track, const char *name, size_t index);

bool has_arrow(const trace *t, const slice *from, const slice *to);
/* "" and 0 if it has none. */
const char *text_of(const slice *s, const char *key);
json_int_t number_of(const slice *s, const char *key);
