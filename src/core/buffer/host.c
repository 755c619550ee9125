/* The host's ways into a buffer: host access, which holds commands back, and mapping, which does
 * not. */
#include <search.h>
#include <stdlib.h>

#include "core/buffer/buffer.h"
#include "core/task.h"

/* A mapping, or with `hold` an open host access. */
typedef struct window {
    struct window *next;
    struct frame *frame;
    use use;
    falx_event *hold;
} window;

/* The windows that the application cannot tell apart. A window has its frame from the start, so
 * adding it cannot fail. */
typedef struct frame {
    falx_buffer *buffer;
    void *pointer;
    bool holds;
    size_t windows;
    window *added;
} frame;

static int by_name(const void *left, const void *right) {
    const frame *a = left, *b = right;
    if (a->pointer != b->pointer) return compare_pointers(a->pointer, b->pointer);
    return a->buffer != b->buffer ? compare_pointers(a->buffer, b->buffer) : a->holds - b->holds;
}

/* These two need the lock. */
static frame *frame_find(body *b, const frame *name) {
    frame *const *found = (frame *const *)tfind(name, &b->windows, by_name);
    return found ? *found : NULL;
}

static frame *frame_new(body *b, const frame *name) {
    frame *f = malloc(sizeof *f);
    if (f) *f = *name;
    if (f && tsearch(f, &b->windows, by_name)) return f;
    return free(f), NULL;
}

/* A host access has no place. */
static window *window_new(const falx_access *access, place *p, falx_error **err) {
    frame name = {access ? access->buffer : NULL, .holds = !p};
    window *w = malloc(sizeof *w);
    if (!w) return fail_memory(err), NULL;
    *w = (window){0};
    if (!use_resolve(&w->use, access, p, true, &name.pointer, err)) return free(w), NULL;
    body *b = w->use.body;
    /* An empty buffer has no memory, but null would mean failure. */
    if (!name.pointer) name.pointer = b;

    lock_acquire(&b->guard);
    if ((w->frame = frame_find(b, &name)) || (w->frame = frame_new(b, &name))) w->frame->windows++;
    lock_release(&b->guard);
    return w->frame ? w : (free(w), fail_memory(err), NULL);
}

/* For one that is not added. Accepts null. */
static void window_free(window *w) {
    if (!w) return;
    body *b = w->use.body;
    lock_acquire(&b->guard);
    if (--w->frame->windows == 0) {
        tdelete(w->frame, &b->windows, by_name);
        free(w->frame);
    }
    lock_release(&b->guard);
    free(w);
}

/* Returns its pointer: from here on another thread may close it. */
static void *window_add(window *w) {
    body *b = w->use.body;
    void *pointer = w->frame->pointer;
    lock_acquire(&b->guard);
    w->next = w->frame->added;
    w->frame->added = w;
    lock_release(&b->guard);
    return pointer;
}

static window *window_take(falx_buffer *buffer, void *pointer, bool holds, falx_error **err) {
    body *b = buffer->body;
    lock_acquire(&b->guard);
    frame *f = frame_find(b, &(frame){buffer, pointer, holds});
    window *w = f ? f->added : NULL;
    if (w) f->added = w->next;
    lock_release(&b->guard);
    if (!w)
        error_format(err, FALX_INVALID, "%p is not %s", pointer,
                     holds ? "open in this buffer" : "mapped from this buffer");
    return w;
}

static void frame_free(void *item) {
    frame *f = item;
    for (window *w = f->added, *next; w; w = next) {
        next = w->next;
        free(w);
    }
    free(f);
}

void windows_free(body *b) { tdestroy(b->windows, frame_free); }

/* ---- Host access ----------------------------------------------------------------------------- */

static bool await_precedents(const precedents *p, falx_error **err) {
    falx_error *error = NULL;
    for (size_t i = 0; i < p->list.count; i++) {
        falx_event *event = p->list.at[i];
        if (event_finish(event, error ? NULL : &error) && i < p->needed && event->error)
            (void)fail_like(&error, event->error);
        event_drop(event);
    }
    return error_move(err, error);
}

static bool window_close(window *w, falx_error **err) {
    falx_buffer *buffer = w->frame->buffer;
    host_holds--;
    event_signal(w->hold, NULL);
    event_drop(w->hold);
    window_free(w);
    return falx_buffer_release(buffer, err);
}

void *falx_buffer_open(const falx_access *access, falx_error **err) {
    window *w = call_allowed(err) ? window_new(access, NULL, err) : NULL;
    if (!w) return NULL;
    body *b = w->use.body;
    precedents p = {0};
    agenda ready = {0};

    lock_acquire(&b->guard);
    if (b->recordings)
        error_format(err, FALX_INVALID, "it is used in a graph that is being recorded");
    else if (uses_plan(&w->use, 1, &no_queue, &p, &ready, err) &&
             (w->hold = event_create(&no_queue, err))) {
        for (size_t i = 0; i < p.list.count; i++) event_hold(p.list.at[i]);
        uses_commit(&w->use, 1, w->hold);
    }
    lock_release(&b->guard);
    tasks_advance(&ready, NULL);

    bool ok = w->hold != NULL;
    if (ok) {
        host_holds++;
        falx_buffer_retain(w->frame->buffer);
        ok = await_precedents(&p, err);
        if (!ok) window_close(w, NULL);
    } else {
        window_free(w);
    }
    free(p.list.at);
    if (!ok) return fail_while(err, "host access to a buffer"), NULL;
    return window_add(w);
}

bool falx_buffer_close(falx_buffer *buffer, void *pointer, falx_error **err) {
    if (!pointer || process_forked) return true;
    if (!object_is(buffer, OBJECT_BUFFER)) return refuse_handle(buffer, OBJECT_BUFFER, err), false;
    window *w = window_take(buffer, pointer, true, err);
    return w && window_close(w, err);
}

/* ---- Mapping --------------------------------------------------------------------------------- */

static bool begin_marker(submission *s, falx_queue *queue, const falx_sync *sync,
                         falx_error **err) {
    if (!submission_begin(s, queue, FALX_NODE_EMPTY, sync, err)) return false;
    return (!queue->recording && !s->follows_recording) ||
           fail(err, FALX_UNSUPPORTED, "a mapping cannot be part of a graph");
}

static bool submit_marker(submission *s, use u, falx_error **err) {
    s->uses = &u;
    s->use_count = 1;
    bool ok = uses_submit(s, err);
    s->uses = NULL;
    return ok;
}

void *falx_map(falx_queue *queue, const falx_access *access, const falx_sync *sync,
               falx_error **err) {
    submission s;
    if (!begin_marker(&s, queue, sync, err)) return NULL;
    window *w = window_new(access, queue->place, err);
    if (!w || !submit_marker(&s, w->use, err)) return window_free(w), fail_while(err, "map"), NULL;
    return window_add(w);
}

/* What the host wrote goes back to the device's copy at once, if the device has one. */
static bool submit_unmap(falx_queue *queue, submission *s, use u, falx_error **err) {
    if (!(u.mode & FALX_WRITE))
        return submit_marker(s, (use){u.body, u.view, FALX_READ, 0, 0, u.order_from, u.order_to},
                             err);
    u.mode = FALX_OVERWRITE;
    view *device = view_find(u.body, queue->place);
    if (!device || device->copy == COPY_HOME) return submit_marker(s, u, err);

    falx_event **event = s->event;
    s->event = NULL;
    if (!submit_marker(s, u, err)) return false;
    s->event = event;
    u.view = device;
    u.mode = FALX_READ;
    return submit_marker(s, u, err);
}

bool falx_unmap(falx_queue *queue, falx_buffer *buffer, void *pointer, const falx_sync *sync,
                falx_error **err) {
    /* It acts after an earlier error, which may have left the pointer null. */
    if (!pointer && failed(err)) return false;
    falx_error *error = NULL;
    submission s;
    window *w = NULL;
    if (begin_marker(&s, queue, sync, &error) && object_check(buffer, OBJECT_BUFFER, &error) &&
        (w = window_take(buffer, pointer, false, &error)) &&
        !submit_unmap(queue, &s, w->use, &error))
        window_add(w);
    else window_free(w);
    error_prefix(&error, "unmap");
    return error_move(err, error);
}
