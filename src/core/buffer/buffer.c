/* Making and releasing buffers. */
#include "core/buffer/buffer.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/task.h"

/* Keeps sums of sizes from overflowing. */
#define MAX_BUFFER_BYTES ((size_t)1 << 47)

body *body_new(size_t bytes, uint64_t current, falx_error **err) {
    if (bytes > MAX_BUFFER_BYTES)
        return fail(err, FALX_NO_MEMORY, "a buffer of %zu bytes is beyond any memory", bytes), NULL;
    body *b = malloc(sizeof *b);
    if (!b) return fail_memory(err), NULL;
    *b = (body){
        .whole = {.body = b, .bytes = bytes},
        .holds = 1,
        .home = {.copy = COPY_HOME},
        .original = {.copy = COPY_ORIGINAL},
        .destination = {.copy = COPY_FINAL},
        .next_copy = FIRST_DEVICE_COPY,
    };
    object_init(&b->whole.header, OBJECT_BUFFER);
    spans_init(&b->contents, bytes, current);
    spans_init(&b->hazards, bytes + 1, 0);
    return b;
}

body *body_hold(body *b) {
    b->holds++;
    return b;
}

void body_drop(body *b) {
    if (b->holds == 1 || --b->holds == 0) free(b);
}

void body_note_recording(body *b, int change) { b->recordings += change; }

static bool check_host_memory(const void *memory, size_t bytes, const char *role,
                              falx_error **err) {
    allocation a;
    if (!memory || !heap_find(memory, &a)) return true;
    if (a.kind == FALX_MEMORY_DEVICE && !a.place->backend->executor)
        return fail(err, FALX_INVALID, "the %s is device memory of %s, which the host cannot reach",
                    role, a.place->device->id);
    return (size_t)((const char *)memory - a.start) + bytes <= a.bytes ||
           fail(err, FALX_INVALID, "%zu bytes reach past the end of the %s", bytes, role);
}

static bool check_desc(const falx_buffer_desc *desc, falx_error **err) {
    if (desc->data && desc->host) return fail(err, FALX_INVALID, "give `data` or `host`, not both");
    if ((desc->flags & FALX_BUFFER_HOST_READ_ONLY) && !desc->host)
        return fail(err, FALX_INVALID, "FALX_BUFFER_HOST_READ_ONLY needs `host`");
    return flags_check(
               desc->flags,
               FALX_BUFFER_HOST_READ_ONLY | FALX_BUFFER_NO_IMPORT | FALX_BUFFER_IN_HOST_MEMORY,
               err) &&
           check_host_memory(desc->data, desc->bytes, "data", err) &&
           check_host_memory(desc->host, desc->bytes, "attached memory", err);
}

static bool fill_new(body *b, const falx_buffer_desc *desc, place *p, falx_error **err) {
    view *v = p ? view_open(b, p, err) : NULL;
    if ((p && !v) || (desc->data && !home_open(b, err))) return false;
    if (desc->data && desc->bytes) memcpy(b->home.base, desc->data, desc->bytes);
    agenda ready = {0};
    bool ok = !v || contents_fetch(b, v, 0, desc->bytes, &ready, err);
    tasks_advance(&ready, NULL);
    return ok;
}

falx_buffer *falx_buffer_create(const falx_buffer_desc *desc, falx_error **err) {
    falx_buffer_desc storage;
    place *p = NULL;
    if (!call_allowed(err) || !(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !check_desc(desc, err) ||
        ((desc->device || desc->context) && !(p = place_open(desc->context, desc->device, err))))
        return NULL;
    if (!process_begin()) return fail_memory(err), NULL;

    bool read_only = desc->flags & FALX_BUFFER_HOST_READ_ONLY;
    body *b = body_new(desc->bytes,
                       read_only                  ? COPY_ORIGINAL
                       : desc->data || desc->host ? COPY_HOME
                                                  : 0,
                       err);
    if (!b) return NULL;
    b->flags = desc->flags;
    b->attached = b->release_waits = desc->host != NULL;
    (read_only ? &b->original : &b->home)->base = desc->host;
    if (desc->host && !read_only) b->final = &b->home;
    if (fill_new(b, desc, p, err)) return &b->whole;
    falx_buffer_release(&b->whole, NULL);
    return NULL;
}

falx_buffer *falx_buffer_create_sub(falx_buffer *parent, size_t offset, size_t bytes,
                                    falx_error **err) {
    if (!object_check(parent, OBJECT_BUFFER, err)) return NULL;
    if (parent != &parent->body->whole)
        return fail(err, FALX_INVALID, "a sub-buffer cannot be made from a sub-buffer"), NULL;
    if (offset > parent->bytes || bytes > parent->bytes - offset)
        return fail(err, FALX_INVALID,
                    "a sub-buffer of %zu bytes at offset %zu reaches past the end of its parent, "
                    "which has %zu",
                    bytes, offset, parent->bytes),
               NULL;
    falx_buffer *sub = malloc(sizeof *sub);
    if (!sub) return fail_memory(err), NULL;
    *sub =
        (falx_buffer){.body = falx_buffer_retain(parent)->body, .offset = offset, .bytes = bytes};
    object_init(&sub->header, OBJECT_BUFFER);
    return sub;
}

falx_buffer *falx_buffer_retain(falx_buffer *buffer) {
    return object_retain(buffer, OBJECT_BUFFER);
}

/* ---- Release --------------------------------------------------------------------------------- */

/* An event of the buffer's that is not known to be over, or null. Forgets those that are, so that
 * asking again does not go over them. Only for a buffer that takes no more commands. */
static falx_event *pending_in(span_map *map, bool ask) {
    for (span *s = &map->first; s; s = s->next) {
        for (event_list *r = &s->readers; r->count; event_drop(r->at[--r->count]))
            if (!event_is_over(r->at[r->count - 1], ask)) return r->at[r->count - 1];
        if (s->writer && !event_is_over(s->writer, ask)) return s->writer;
    }
    return NULL;
}

/* Needs no memory. The application may free what it attached, even if the release has failed. */
static void outlast_commands(span_map *map) {
    for (falx_event *event; (event = pending_in(map, true)) && event_finish(event, NULL);) continue;
}

static bool is_unused(watched *w) {
    body *b = CONTAINER_OF(w, body, disposal);
    return !pending_in(&b->hazards, true) && !pending_in(&b->contents, true);
}

static void dispose(body *b) {
    spans_free(&b->contents);
    spans_free(&b->hazards);
    windows_free(b);
    views_close(b);
    body_drop(b);
}

static void dispose_late(deferred *d) {
    body *b = CONTAINER_OF(d, body, disposal.deferred);
    heap_note_waiting(-(ptrdiff_t)b->whole.bytes);
    dispose(b);
}

bool body_finish(body *b, falx_error **err) {
    use all = {b, &b->home, FALX_OVERWRITE, 0, b->whole.bytes, 0, b->whole.bytes + 1};
    precedents p = {0};
    lock_acquire(&b->guard);
    bool ok = uses_follow(&all, 1, &no_queue, &p, err);
    for (size_t i = 0; i < p.list.count; i++) event_hold(p.list.at[i]);
    lock_release(&b->guard);
    for (size_t i = 0; i < p.list.count; i++) {
        ok = ok && event_finish(p.list.at[i], err);
        event_drop(p.list.at[i]);
    }
    free(p.list.at);
    return ok;
}

static bool write_back(body *b, falx_error **err) {
    if (!body_finish(b, err)) return false;
    if (!b->written) return true;
    agenda ready = {0};
    bool ok = (!b->final || contents_fetch(b, b->final, 0, b->whole.bytes, &ready, err)) &&
              (!b->kept || contents_fetch(b, b->kept, 0, b->whole.bytes, &ready, err));
    tasks_advance(&ready, NULL);
    ok = body_finish(b, ok ? err : NULL) && ok;
    EACH_SPAN(s, &b->contents, (size_t)0, b->whole.bytes) {
        if (ok && s->writer && s->writer->error) ok = fail_like(err, s->writer->error);
    }
    return ok;
}

bool falx_buffer_release(falx_buffer *buffer, falx_error **err) {
    if (!buffer) return true;
    if (!object_is(buffer, OBJECT_BUFFER)) return refuse_handle(buffer, OBJECT_BUFFER, err), false;
    if (!object_release(buffer, OBJECT_BUFFER)) return true;
    body *b = buffer->body;
    if (buffer != &b->whole) {
        free(buffer);
        return falx_buffer_release(&b->whole, err);
    }
    lock_acquire(&b->guard);
    b->released = true;
    lock_release(&b->guard);

    falx_error *error = NULL;
    if ((b->release_waits || b->final || b->kept) && !write_back(b, &error)) {
        error_prefix(&error, "release of a buffer");
        outlast_commands(&b->hazards);
        outlast_commands(&b->contents);
    }
    if (pending_in(&b->hazards, false) || pending_in(&b->contents, false)) {
        b->disposal = (watched){{dispose_late}, is_unused};
        heap_note_waiting((ptrdiff_t)b->whole.bytes);
        reclaim_when_due(&b->disposal);
    } else {
        dispose(b);
    }
    return error_move(err, error);
}

/* ---- Settings and queries -------------------------------------------------------------------- */

bool falx_buffer_set_write_back(falx_buffer *buffer, void *destination, falx_error **err) {
    if (!object_check(buffer, OBJECT_BUFFER, err) ||
        !check_host_memory(destination, buffer->bytes, "destination", err))
        return false;
    body *b = buffer->body;
    if (buffer != &b->whole)
        return fail(err, FALX_INVALID, "a sub-buffer is written back with its parent");
    if (destination && destination == b->original.base)
        return fail(err, FALX_INVALID, "the destination is attached as read-only");
    lock_acquire(&b->guard);
    b->destination.base = destination;
    if (!destination) b->final = NULL;
    else b->final = destination == b->home.base ? &b->home : &b->destination;
    lock_release(&b->guard);
    return true;
}

size_t falx_buffer_size(falx_buffer *buffer, falx_error **err) {
    return object_check(buffer, OBJECT_BUFFER, err) ? buffer->bytes : 0;
}

falx_storage falx_buffer_storage(falx_buffer *buffer, falx_device *device, falx_error **err) {
    if (!object_check(buffer, OBJECT_BUFFER, err) || !object_check(device, OBJECT_DEVICE, err))
        return FALX_STORAGE_NONE;
    for (const view *v = buffer->body->views; v; v = v->next)
        if (v->place->device == device) return v->storage;
    return FALX_STORAGE_NONE;
}

uint64_t falx_buffer_bytes_moved(falx_buffer *buffer, falx_error **err) {
    return object_check(buffer, OBJECT_BUFFER, err) ? buffer->body->bytes_moved : 0;
}
