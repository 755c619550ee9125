/* Keeping a buffer's two maps: what must move, and what must wait for what. */
#include <stdlib.h>

#include "core/buffer/buffer.h"
#include "core/task.h"

/* ---- Precedents ------------------------------------------------------------------------------ */

bool precedent_add(event_list *list, falx_event *event, const falx_queue *queue, falx_error **err) {
    if (!event || (event->queue == queue && queue->in_order)) return true;
    if (list->count && list->at[list->count - 1] == event) return true;
    /* A failure that the application has heard of does not spoil the buffer for good. A trace shows
     * what a command follows even when that is over. */
    if (event_is_over(event, false) &&
        !(event->error ? failure_is_unreported(event->queue) : queue && queue->log))
        return true;
    if (!array_reserve(list, 1, err)) return false;
    list->at[list->count++] = event;
    return true;
}

static bool follow_writers(event_list *list, span_map *map, size_t from, size_t to,
                           const falx_queue *queue, falx_error **err) {
    EACH_SPAN(s, map, from, to) {
        if (!precedent_add(list, s->writer, queue, err)) return false;
    }
    return true;
}

static bool follow_readers(event_list *list, const use *u, const falx_queue *queue,
                           falx_error **err) {
    EACH_SPAN(s, &u->body->hazards, u->order_from, u->order_to) {
        for (size_t i = 0; i < s->readers.count; i++)
            if (!precedent_add(list, s->readers.at[i], queue, err)) return false;
    }
    return true;
}

/* ---- Moves ----------------------------------------------------------------------------------- */

static bool on_device(const view *v) { return v->storage == FALX_STORAGE_DEVICE_COPY; }

/* A current copy that can be moved straight to `to`, the host's if possible. Null for none. */
static view *choose_source(body *b, const view *to, uint64_t current) {
    if (current & COPY_HOME) return &b->home;
    if (current & COPY_ORIGINAL) return &b->original;
    for (view *v = b->views; v; v = v->next)
        if ((current & v->copy) &&
            (!on_device(v) || !on_device(to) || v->place->context == to->place->context))
            return v;
    return NULL;
}

/* A move runs even if the writer before it fails, since the maps already count on it. */
static bool submit_move(body *b, view *to, view *from, span *s, agenda *ready, falx_error **err) {
    size_t begin = s->begin;
    view *runner = on_device(from) || !to->place ? from : to;
    if (!runner->place) {
        /* Between the host's own copies: the original never changes, and the rest is at release. */
        memcpy(to->base + begin, from->base + begin, s->end - begin);
        return true;
    }
    if (!runner->mover && !(runner->mover = queue_mover(runner->place, err))) return false;

    event_list after = {0};
    task *t = NULL;
    if (follow_writers(&after, &b->hazards, begin, s->end, runner->mover, err) &&
        precedent_add(&after, s->writer, runner->mover, err)) {
        submission move = {.type = FALX_NODE_COPY};
        copy_plain(&move.command, to->base + begin, from->base + begin, s->end - begin);
        falx_event *event = event_create(runner->mover, err);
        if (event)
            t = task_create(runner->mover, &move, &(task_order){after.at, after.count, 0}, event,
                            err);
    }
    free(after.at);
    if (!t) return false;
    event_drop(s->writer);
    s->writer = event_hold(t->event);
    task_enlist(t, ready);
    return true;
}

static bool move_span(body *b, view *to, span *s, agenda *ready, falx_error **err) {
    view *from = choose_source(b, to, s->current);
    if (!from) {
        from = &b->home;
        if (!home_open(b, err) || !move_span(b, from, s, ready, err)) return false;
    }
    if (!submit_move(b, to, from, s, ready, err)) return false;
    s->current |= to->copy;
    b->bytes_moved += s->end - s->begin;
    return true;
}

static bool is_stale(const span *s, const view *v) { return s->current && !(s->current & v->copy); }

bool contents_fetch(body *b, view *to, size_t from, size_t end, agenda *ready, falx_error **err) {
    bool stale = false;
    EACH_SPAN(s, &b->contents, from, end) stale |= is_stale(s, to);
    if (!stale) return true;

    spans_join(&b->contents, from, end);
    if (!spans_cut(&b->contents, from, end, err)) return false;
    if (to->copy == COPY_HOME) to = &b->home;
    EACH_SPAN(s, &b->contents, from, end) {
        if (is_stale(s, to) && !move_span(b, to, s, ready, err)) return false;
    }
    return true;
}

/* ---- Uses ------------------------------------------------------------------------------------ */

/* Old contents may go only if every overlapping access of the command allows it. */
static bool drops_contents(const use *u, const use *uses, size_t count) {
    if (!(u->mode & FALX_NO_INIT)) return false;
    const use *other = u;
    while (other > uses && other[-1].body == u->body) other--;
    for (; other < uses + count && other->body == u->body; other++)
        if (!(other->mode & FALX_NO_INIT) && other->order_from < u->order_to &&
            u->order_from < other->order_to)
            return false;
    return true;
}

static bool changes_contents(const use *u) {
    if (u->from == u->to) return false;
    const span *s = spans_find(&u->body->contents, u->from);
    return s->end < u->to || s->current != u->view->copy || s->writer;
}

static bool make_room(const use *u, falx_error **err) {
    body *b = u->body;
    if (!spans_cut(&b->hazards, u->order_from, u->order_to, err)) return false;
    if (u->mode & FALX_WRITE)
        return u->from == u->to || spans_cut(&b->contents, u->from, u->to, err);
    EACH_SPAN(s, &b->hazards, u->order_from, u->order_to) {
        if (!span_expect_reader(s, err)) return false;
    }
    return true;
}

bool uses_plan(const use *uses, size_t count, const falx_queue *queue, precedents *p, agenda *ready,
               falx_error **err) {
    const use *end = uses + count;
    bool all_drop = true;
    for (const use *u = uses; u < end; u++) all_drop &= (u->mode & FALX_NO_INIT) != 0;
    for (const use *u = uses; u < end; u++) {
        if (u->body->released)
            return fail(err, FALX_INVALID, "one of its buffers has been released");
        /* Sub-buffers leave cuts behind, which a reader of the whole would go over each time. */
        if (!(u->mode & FALX_WRITE) && !queue->log)
            spans_join(&u->body->hazards, u->order_from + 1, u->order_to - 1);
        if (!all_drop && !drops_contents(u, uses, count) &&
            !contents_fetch(u->body, u->view, u->from, u->to, ready, err))
            return false;
    }
    for (const use *u = uses; u < end; u++)
        if (!make_room(u, err)) return false;
    return uses_follow(uses, count, queue, p, err);
}

bool uses_follow(const use *uses, size_t count, const falx_queue *queue, precedents *p,
                 falx_error **err) {
    const use *end = uses + count;
    for (const use *u = uses; u < end; u++)
        if (!follow_writers(&p->list, &u->body->hazards, u->order_from, u->order_to, queue, err) ||
            !follow_writers(&p->list, &u->body->contents, u->from, u->to, queue, err))
            return false;
    p->needed = p->list.count;
    for (const use *u = uses; u < end; u++)
        if ((u->mode & FALX_WRITE) && !follow_readers(&p->list, u, queue, err)) return false;
    return true;
}

/* Nothing here may fail. A write may remove a cut that a later one of the command was given, but
 * only within its own range, and that is then the later one's as well. */
void uses_commit(const use *uses, size_t count, falx_event *event) {
    const use *end = uses + count;
    for (const use *u = uses; event && u < end; u++) {
        if (u->mode & FALX_WRITE) continue;
        EACH_SPAN(s, &u->body->hazards, u->order_from, u->order_to) span_add_reader(s, event);
    }
    for (const use *u = uses; u < end; u++) {
        body *b = u->body;
        b->release_waits |= event && event->queue->header.kept;
        if (!(u->mode & FALX_WRITE)) continue;
        b->written = true;
        spans_assign(&b->hazards, u->order_from, u->order_to, 0, event);
        if (changes_contents(u)) spans_assign(&b->contents, u->from, u->to, u->view->copy, NULL);
    }
    for (const use *u = uses; u < end; u++)
        if (u->mode & FALX_WRITE) spans_join(&u->body->contents, u->from, u->to);
}
