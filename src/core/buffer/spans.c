#include "core/buffer/spans.h"

#include <search.h>
#include <stdlib.h>

/* How far back a new reader looks for one that it stands for. */
enum { RECENT_READERS = 4 };

static void drop_events(span *s) {
    event_drop(s->writer);
    for (size_t i = 0; i < s->readers.count; i++) event_drop(s->readers.at[i]);
    s->readers.count = 0;
}

/* Spans that overlap are equal. */
static int by_range(const void *left, const void *right) {
    const span *a = left, *b = right;
    return (a->begin >= b->end) - (b->begin >= a->end);
}

static void span_free(void *thing) {
    span *s = thing;
    drop_events(s);
    free(s->readers.at);
    free(s);
}

/* Gives a span the bytes of the next, and forgets the state of that. */
static void absorb_next(span_map *map, span *s) {
    span *next = s->next;
    tdelete(next, &map->others, by_range);
    s->end = next->end;
    s->next = next->next;
    span_free(next);
}

void spans_init(span_map *map, size_t bytes, uint64_t current) {
    *map = (span_map){{.end = bytes, .current = current}};
}

void spans_free(span_map *map) {
    drop_events(&map->first);
    free(map->first.readers.at);
    if (map->others) tdestroy(map->others, span_free);
}

span *spans_search(const span_map *map, size_t offset) {
    span **found = (span **)tfind(&(span){offset, offset + 1}, &map->others, by_range);
    return found ? *found : NULL;
}

static bool cut(span_map *map, size_t at, falx_error **err) {
    span *s = spans_find(map, at);
    if (!s || s->begin == at) return true;
    span *rest = malloc(sizeof *rest);
    if (!rest) return fail_memory(err);
    *rest = (span){at, s->end, s->next, s->current};
    s->end = at;
    if (!array_reserve(&rest->readers, s->readers.room, err) ||
        !tsearch(rest, &map->others, by_range)) {
        s->end = rest->end;
        span_free(rest);
        return fail_memory(err);
    }
    s->next = rest;
    rest->writer = event_hold(s->writer);
    for (size_t i = 0; rest->readers.at && i < s->readers.count; i++)
        array_push(&rest->readers, event_hold(s->readers.at[i]));
    return true;
}

bool spans_cut(span_map *map, size_t from, size_t to, falx_error **err) {
    return (!from && to == map->first.end) || (cut(map, from, err) && cut(map, to, err));
}

void spans_assign(span_map *map, size_t from, size_t to, uint64_t current, falx_event *writer) {
    span *s = spans_find(map, from);
    while (s->end < to) absorb_next(map, s);
    event_hold(writer);
    if (s->writer || s->readers.count) drop_events(s);
    s->current = current;
    s->writer = writer;
}

static bool is_settled(const span *s) {
    return !s->writer || (event_is_over(s->writer, false) && !s->writer->error);
}

static bool are_alike(const span *a, const span *b) {
    if (a->current != b->current || a->readers.count != b->readers.count) return false;
    for (size_t i = 0; i < a->readers.count; i++)
        if (a->readers.at[i] != b->readers.at[i]) return false;
    return is_settled(a) && is_settled(b);
}

void spans_join(span_map *map, size_t from, size_t to) {
    if (!map->others) return;
    for (span *s = spans_find(map, from ? from - 1 : 0); s && s->next && s->end <= to;)
        if (are_alike(s, s->next)) absorb_next(map, s);
        else s = s->next;
}

bool span_expect_reader(span *s, falx_error **err) {
    event_list *list = &s->readers;
    if (list->count < list->room) return true;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        /* Asking a driver about the oldest is enough to keep the list as short as the backlog. */
        if (event_is_over(list->at[i], !kept && list->room > RECENT_READERS))
            event_drop(list->at[i]);
        else list->at[kept++] = list->at[i];
    }
    list->count = kept;
    return array_reserve(list, kept / 2 + 1, err);
}

void span_add_reader(span *s, falx_event *reader) {
    event_list *list = &s->readers;
    event_hold(reader);
    for (size_t i = list->count; i-- > 0 && list->count - i <= RECENT_READERS;) {
        falx_event *earlier = list->at[i];
        if (earlier != reader && (earlier->queue != reader->queue || !reader->queue->in_order))
            continue;
        list->at[i] = reader;
        event_drop(earlier);
        return;
    }
    list->at[list->count++] = reader;
}
