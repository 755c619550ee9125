#include "core/buffer/spans.h"

#include <stdlib.h>

/* How far back a new reader looks for one that it stands for. */
enum { RECENT_READERS = 4 };

static void drop_events(span *s) {
    event_drop(s->writer);
    for (size_t i = 0; i < s->readers.count; i++) event_drop(s->readers.at[i]);
    s->readers.count = 0;
}

/* Removes the spans [first, end), whose bytes go to the one after them. */
static void remove_spans(span_map *map, span *first, span *end) {
    if (first == end) return;
    for (span *s = first; s < end; s++) {
        drop_events(s);
        free(s->readers.at);
    }
    memmove(first, end, (size_t)(map->spans + map->count - end) * sizeof *end);
    map->count -= (size_t)(end - first);
}

void spans_init(span_map *map, size_t bytes, uint64_t current) {
    *map = (span_map){&map->only, 1, 1, {bytes, current}};
}

void spans_free(span_map *map) {
    remove_spans(map, map->spans, map->spans + map->count);
    if (map->spans != &map->only) free(map->spans);
}

span *spans_find(const span_map *map, size_t offset) {
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->spans[middle].end <= offset) low = middle + 1;
        else high = middle;
    }
    return map->spans + low;
}

static bool cut(span_map *map, size_t at, falx_error **err) {
    size_t index = (size_t)(spans_find(map, at) - map->spans);
    if (index == map->count || span_begin(map, &map->spans[index]) == at) return true;
    if (map->count == map->room) {
        bool first_growth = map->spans == &map->only;
        span *spans =
            reallocarray(first_growth ? NULL : map->spans, 2 * map->room + 2, sizeof *spans);
        if (!spans) return fail_memory(err);
        if (first_growth) *spans = map->only;
        map->spans = spans;
        map->room = 2 * map->room + 2;
    }

    span *s = &map->spans[index];
    event_list readers = {0};
    if (!array_reserve(&readers, s->readers.room, err)) return false;
    for (size_t i = 0; readers.at && i < s->readers.count; i++)
        array_push(&readers, event_hold(s->readers.at[i]));
    memmove(s + 1, s, (map->count++ - index) * sizeof *s);
    *s = (span){at, s->current, event_hold(s->writer), readers};
    return true;
}

bool spans_cut(span_map *map, size_t from, size_t to, falx_error **err) {
    return cut(map, from, err) && cut(map, to, err);
}

void spans_assign(span_map *map, size_t from, size_t to, uint64_t current, falx_event *writer) {
    span *s = spans_find(map, from);
    if (s->end < to) remove_spans(map, s, spans_find(map, to - 1));
    event_hold(writer);
    drop_events(s);
    s->current = current;
    s->writer = writer;
}

static bool is_settled(const span *s) {
    return !s->writer || (event_is_over(s->writer, false) && !s->writer->error);
}

void spans_join(span_map *map, size_t from, size_t to) {
    if (map->count == 1) return;
    span *kept = spans_find(map, from ? from - 1 : 0);
    span *last = MIN(spans_find(map, to), map->spans + map->count - 1);
    for (span *s = kept + 1; s <= last; s++) {
        if (s->current != kept->current || !is_settled(s) || !is_settled(kept)) kept++;
        span displaced = *kept;
        *kept = *s;
        *s = displaced;
    }
    if (kept < last) remove_spans(map, kept + 1, last + 1);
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
