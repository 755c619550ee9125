/* A range of bytes cut into spans, each with a state. */
#pragma once

#include "base/array.h"
#include "core/event.h"

/* Holds no references by itself. */
typedef ARRAY_OF(falx_event *) event_list;

typedef struct span {
    size_t begin;
    size_t end;
    struct span *next;  /* in order, and without gaps */
    uint64_t current;   /* a bit for each copy that has these bytes; none if they are unspecified */
    falx_event *writer; /* references, like the readers */
    event_list readers;
} span;

typedef struct span_map {
    span first;   /* most maps never need more */
    void *others; /* a tree of tsearch's */
} span_map;

void spans_init(span_map *map, size_t bytes, uint64_t current);
void spans_free(span_map *map);

span *spans_search(const span_map *map, size_t offset);

/* The span that holds `offset`, or null. */
static inline span *spans_find(span_map *map, size_t offset) {
    return offset < map->first.end ? &map->first : spans_search(map, offset);
}

/* The spans that overlap [from, to). */
#define EACH_SPAN(s, map, from, to)                                                           \
    for (span * (s) = (from) < (to) ? spans_find(map, from) : NULL; (s) && (s)->begin < (to); \
         (s) = (s)->next)

/* Makes spans begin at `from` and at `to`. Changes no state. */
bool spans_cut(span_map *map, size_t from, size_t to, falx_error **err);

/* Makes one span without readers of those that overlap [from, to). */
void spans_assign(span_map *map, size_t from, size_t to, uint64_t current, falx_event *writer);

/* Joins the spans that meet within [from, to], if they have the same copies and readers and nothing
 * is on its way to them. */
void spans_join(span_map *map, size_t from, size_t to);

/* Makes room for one more reader, first by dropping those that are over. */
bool span_expect_reader(span *s, falx_error **err);
void span_add_reader(span *s, falx_event *reader);
