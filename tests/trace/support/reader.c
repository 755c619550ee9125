#include "reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *trace_setting(const char *folder, const char *name) {
    return test_format("FALX_TRACE=%s/%s", folder, name);
}

static const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t number_in(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

const char *text_of(const slice *s, const char *key) { return text_in(s->args, key); }
json_int_t number_of(const slice *s, const char *key) { return number_in(s->args, key); }

static slice slice_of(const json_t *event) {
    int64_t start = llround(1000 * json_number_value(json_object_get(event, "ts")));
    return (slice){text_in(event, "name"),
                   .process = number_in(event, "pid"),
                   .thread = number_in(event, "tid"),
                   .start = start,
                   .end = start + llround(1000 * json_number_value(json_object_get(event, "dur"))),
                   .args = json_object_get(event, "args")};
}

static bool share_track(const slice *a, const slice *b) {
    return a->process == b->process && a->thread == b->thread;
}

static int by_place(const void *left, const void *right) {
    const slice *a = left, *b = right;
    if (a->process != b->process) return a->process < b->process ? -1 : 1;
    if (a->thread != b->thread) return a->thread < b->thread ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

/* The innermost slice that a moment lies in, or null. */
static const slice *enclosing(const trace *t, slice moment) {
    size_t low = 0;
    for (size_t high = t->slice_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (by_place(&t->slices[middle], &moment) <= 0) low = middle + 1;
        else high = middle;
    }
    while (low-- && share_track(&t->slices[low], &moment))
        if (t->slices[low].end >= moment.start) return &t->slices[low];
    return NULL;
}

static void check_nesting(const trace *t) {
    const slice *open[16];
    size_t depth = 0;
    for (const slice *s = t->slices; s < t->slices + t->slice_count; s++) {
        while (depth && (!share_track(open[depth - 1], s) || open[depth - 1]->end <= s->start))
            depth--;
        assert_true(s->start <= s->end);
        assert_true(!depth || s->end <= open[depth - 1]->end);
        assert_true(depth < sizeof open / sizeof open[0]);
        open[depth++] = s;
    }
}

static void read_slices(trace *t, const json_t *events) {
    json_t *names = json_object();
    size_t i;
    json_t *event;
    json_array_foreach(events, i, event) {
        slice s = slice_of(event);
        char key[64];
        snprintf(key, sizeof key, "%lld %lld", s.process, s.thread);
        char phase = *text_in(event, "ph");
        if (phase == 'M' && strcmp(s.name, "thread_name") == 0)
            json_object_set(names, key, json_object_get(s.args, "name"));
        if (phase == 'i') t->notice = s.name;
        if (phase != 'X') continue;
        s.track = json_string_value(json_object_get(names, key));
        assert_non_null(s.track);
        t->slices[t->slice_count++] = s;
    }
    json_decref(names);
    qsort(t->slices, t->slice_count, sizeof(slice), by_place);
}

static void read_arrows(trace *t, const json_t *events) {
    json_t *first_ends = json_object();
    size_t i;
    json_t *event;
    json_array_foreach(events, i, event) {
        const char *id = text_in(event, "id");
        if (!*id) continue;
        json_t *other = json_object_get(first_ends, id);
        if (!other) {
            json_object_set(first_ends, id, event);
            t->loose_ends++;
            continue;
        }
        bool is_head = *text_in(event, "ph") == 'f';
        assert_string_equal(text_in(other, "ph"), is_head ? "s" : "f");
        slice tail = slice_of(is_head ? other : event), head = slice_of(is_head ? event : other);
        assert_true(tail.start <= head.start);
        arrow a = {enclosing(t, tail), enclosing(t, head)};
        if (!a.from || !a.to) continue;
        t->arrows[t->arrow_count++] = a;
        t->loose_ends--;
    }
    json_decref(first_ends);
}

static void trace_free(void *thing) {
    trace *t = thing;
    json_decref(t->root);
    free(t->slices);
    free(t->arrows);
    free(t);
}

const trace *trace_read(const char *path) {
    trace *t = test_keep(calloc(1, sizeof *t), trace_free);
    json_error_t error;
    t->root = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    if (!t->root) fail_msg("%s:%d: %s", path, error.line, error.text);
    const json_t *events = json_object_get(t->root, "traceEvents");
    t->slices = calloc(json_array_size(events), sizeof *t->slices);
    t->arrows = calloc(json_array_size(events), sizeof *t->arrows);
    assert_true(events && t->slices && t->arrows);
    read_slices(t, events);
    check_nesting(t);
    read_arrows(t, events);
    return t;
}

const trace *trace_of_scenario(const char *scenario) {
    const char *setting = trace_setting(test_folder(), "trace.json");
    assert_int_equal(child_finish(child_start(scenario, setting, -1)), 0);
    return trace_read(PATH_OF(setting));
}

static bool matches(const slice *s, const char *track, const char *name) {
    return strncmp(s->track, track, strlen(track)) == 0 && strcmp(s->name, name) == 0;
}

size_t count_slices(const trace *t, const char *track, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < t->slice_count; i++) count += matches(&t->slices[i], track, name);
    return count;
}

const slice *find_slice(const trace *t, const char *track, const char *name, size_t index) {
    for (size_t i = 0; i < t->slice_count; i++)
        if (matches(&t->slices[i], track, name) && index-- == 0) return &t->slices[i];
    fail_msg("the trace has too few slices \"%s\" on \"%s\"", name, track);
    return NULL;
}

bool has_arrow(const trace *t, const slice *from, const slice *to) {
    for (size_t i = 0; i < t->arrow_count; i++)
        if (t->arrows[i].from == from && t->arrows[i].to == to) return true;
    return false;
}
