/* A range of bytes cut into spans, each with a state. */
#pragma once

#include "base/array.h"
#include "core/event.h"

/* Holds no references by itself. */
typedef ARRAY_OF(falx_event *) event_list;

typedef struct span {
    size_t end;
    uint64_t current;   /* a bit for each copy that has these bytes; none if they are unspecified */
    falx_event *writer; /* references, like the readers */
    event_list readers;
} span;

typedef struct span_map {
    span *spans; /* in order, and without gaps */
    size_t count;
    size_t room;
    span only; /* most maps never need more */
} span_map;

void spans_init(span_map *map, size_t bytes, uint64_t current);
void spans_free(span_map *map);

/* The span that holds `offset`, or the end of the array. */
span *spans_find(const span_map *map, size_t offset);

static inline size_t span_begin(const span_map *map, const span *s) {
    return s == map->spans ? 0 : s[-1].end;
}

/* The spans that overlap [from, to). */
#define EACH_SPAN(s, map, from, to)          \
    for (span * (s) = spans_find(map, from); \
         (from) < (to) && (s) < (map)->spans + (map)->count && span_begin(map, s) < (to); (s)++)

/* Makes spans begin at `from` and at `to`. Changes no state. */
bool spans_cut(span_map *map, size_t from, size_t to, falx_error **err);

/* Makes one span without readers of those that overlap [from, to). */
void spans_assign(span_map *map, size_t from, size_t to, uint64_t current, falx_event *writer);

/* Joins the spans around [from, to] that have the same copies and nothing on its way to them. */
void spans_join(span_map *map, size_t from, size_t to);

/* Makes room for one more reader, first by dropping those that are over. */
bool span_expect_reader(span *s, falx_error **err);
void span_add_reader(span *s, falx_event *reader);
