/* Checking accesses, and submitting the commands that have some. */
#include <stdlib.h>

#include "core/buffer/buffer.h"
#include "core/task.h"

static bool check_access(const falx_access *access, const place *user, falx_error **err) {
    if (!access) return fail(err, FALX_INVALID, "the access is null");
    const falx_buffer *buffer = access->buffer;
    if (!object_check(buffer, OBJECT_BUFFER, err)) return false;
    falx_access_mode mode = access->mode;
    if ((mode & FALX_NO_INIT) && !(mode & FALX_WRITE))
        return fail(err, FALX_INVALID, "FALX_NO_INIT needs FALX_WRITE");
    if (!mode || mode > (FALX_READ_WRITE | FALX_NO_INIT))
        return fail(err, FALX_INVALID, "there is no access mode %u", mode);
    if (access->offset > buffer->bytes)
        return fail(err, FALX_INVALID,
                    "offset %zu is past the end of the buffer, which has %zu bytes", access->offset,
                    buffer->bytes);
    if (access->bytes != FALX_TO_END && access->bytes > buffer->bytes - access->offset)
        return fail(err, FALX_INVALID,
                    "%zu bytes at offset %zu reach past the end of the buffer, which has %zu",
                    access->bytes, access->offset, buffer->bytes);
    if (user && (buffer->offset & (user->device->info.base_alignment - 1)))
        return fail(err, FALX_INVALID,
                    "the sub-buffer's offset %zu is not a multiple of %s's %u bytes",
                    buffer->offset, user->device->id, user->device->info.base_alignment);
    return true;
}

static view *find_or_open(body *b, place *p, bool by_host, falx_error **err) {
    view *v = by_host ? NULL : view_find(b, p);
    if (v) return v;
    lock_acquire(&b->guard);
    /* The device first, so that an integrated one can choose memory that serves both. */
    if (!by_host) v = view_open(b, p, err);
    else if (p && works_in_host_memory(b, p) && !b->home.base) view_open(b, p, NULL);
    if (by_host) v = home_open(b, err) ? &b->home : NULL;
    lock_release(&b->guard);
    return v;
}

bool use_resolve(use *u, const falx_access *access, place *p, bool by_host, void **pointer,
                 falx_error **err) {
    if (!check_access(access, by_host ? NULL : p, err)) return false;
    const falx_buffer *buffer = access->buffer;
    view *v = find_or_open(buffer->body, p, by_host, err);
    if (!v) return false;
    size_t from = buffer->offset + access->offset;
    size_t to =
        access->bytes == FALX_TO_END ? buffer->offset + buffer->bytes : from + access->bytes;
    /* The maps go one byte beyond the buffer, so that even an empty one has something to conflict
     * over. */
    size_t order_bytes = buffer == &buffer->body->whole ? buffer->bytes + 1 : MAX(buffer->bytes, 1);
    *u = (use){
        buffer->body, v, access->mode, from, to, buffer->offset, buffer->offset + order_bytes};
    *pointer = v->base ? v->base + from : NULL;
    return true;
}

bool use_on_device(use *u, place *p, char **host, char **device, falx_error **err) {
    view *v = find_or_open(u->body, p, false, err);
    if (!v) return false;
    *host = *device = NULL;
    if (v->copy != COPY_HOME && u->from < u->to) {
        *host = u->view->base + u->from;
        *device = v->base + u->from;
    }
    u->view = v;
    return true;
}

static int by_body(const void *left, const void *right) {
    return compare_pointers(((const use *)left)->body, ((const use *)right)->body);
}

static void each_lock(const use *uses, size_t count, void (*act)(lock *)) {
    for (size_t i = 0; i < count; i++)
        if (!i || uses[i].body != uses[i - 1].body) act(&uses[i].body->guard);
}

static task *make_task(const submission *s, precedents *p, falx_event **last, falx_error **err) {
    falx_queue *queue = s->queue;
    if (last && !precedent_add(&p->list, *last, queue, err)) return NULL;
    falx_event *event =
        last && !p->list.count ? event_succeed(last, queue, err) : event_create(queue, err);
    task *t = event ? task_create(queue, s, &(task_order){p->list.at, p->list.count, p->needed},
                                  event, err)
                    : NULL;
    if (!t) return NULL;
    atomic_init(&event->lazy, !s->event && queue->in_order);
    event->untimed = s->untimed;
    if (s->event) *s->event = event_publish(event_hold(event));
    if (last) {
        event_drop(*last);
        *last = event_hold(event);
    }
    return t;
}

/* The command takes its place in the queue under the buffers' locks. Otherwise two threads could
 * take their places in one order there and in the other here. A brief command that follows nothing
 * even runs under them, since then the maps need no event for it; but a trace needs that. */
bool uses_enlist(const submission *s, const use *uses, size_t count, falx_event **last,
                 agenda *ready, falx_error **err) {
    falx_queue *queue = s->queue;
    precedents p = {0};
    if (!array_reserve(&p.list, s->after_count, err)) return false;
    for (size_t i = 0; i < s->after_count; i++) array_push(&p.list, s->after[i]);

    each_lock(uses, count, lock_acquire);
    bool ok = uses_plan(uses, count, queue, &p, ready, err);
    if (ok && !last && queue->executor && !queue->log && p.list.count == s->after_count &&
        queue_clear_way(queue, s)) {
        ok = queue_run_at_once(queue, s, ready, err);
        if (ok) uses_commit(uses, count, NULL);
    } else if (ok) {
        task *t = make_task(s, &p, last, err);
        ok = t != NULL;
        if (ok) {
            uses_commit(uses, count, t->event);
            task_enlist(t, ready);
        }
    }
    each_lock(uses, count, lock_release);
    free(p.list.at);
    return ok;
}

bool uses_submit(const submission *s, falx_error **err) {
    if (s->use_count > 1) qsort(s->uses, s->use_count, sizeof *s->uses, by_body);
    agenda ready = {0};
    bool ok = uses_enlist(s, s->uses, s->use_count, NULL, &ready, err);
    tasks_advance(&ready, NULL);
    return ok;
}
