/* Copies, fills and hints, on unified memory, ordinary memory and buffers. */
#include "core/transfer.h"

#include "core/heap.h"
#include "core/task.h"

/* As much as a process can address. */
#define MAX_REACH ((size_t)1 << 47)

/* Checks the bytes that a command will touch, `skip` bytes on from a pointer, as far as falx knows
 * the memory, and gives its kind. */
static bool check_range(const place *p, const char *role, const void *start, size_t skip,
                        size_t bytes, falx_memory_kind *kind, falx_error **err) {
    *kind = FALX_MEMORY_UNKNOWN;
    if (!start) return fail(err, FALX_INVALID, "the %s is null", role);
    if (bytes > UINTPTR_MAX - (uintptr_t)start)
        return fail(err, FALX_INVALID, "%zu bytes at the %s %p wrap around", bytes, role, start);
    if (skip > MAX_REACH || bytes > MAX_REACH)
        return fail(err, FALX_INVALID, "%zu bytes at offset %zu reach past the end of any %s",
                    bytes, skip, role);
    allocation a;
    if (!heap_peek(start, &a)) return true;

    size_t offset = (size_t)((const char *)start - a.start) + skip;
    if (!a.bytes) return fail(err, FALX_INVALID, "the %s %p has been freed", role, start);
    if (offset + bytes > a.bytes)
        return fail(err, FALX_INVALID,
                    "%zu bytes at offset %zu reach past the end of the %s, which has %zu", bytes,
                    offset, role, a.bytes);
    if (a.place->context == p->context) *kind = a.kind;
    else if (a.kind == FALX_MEMORY_DEVICE && !a.place->backend->executor)
        return fail(err, FALX_INVALID, "the %s is memory of %s, in another context", role,
                    a.place->device->id);
    return true;
}

/* ---- Regions --------------------------------------------------------------------------------- */

/* One side of a strided copy or fill. */
typedef struct region {
    const char *role;
    void *start;
    falx_buffer *buffer;
    size_t offset;
    size_t pitch[2];
    size_t span; /* from the first byte to just past the last */
    falx_memory_kind kind;
} region;

static bool is_empty(const size_t extent[3]) { return !extent[0] || !extent[1] || !extent[2]; }

/* Fills in default pitches, and the span. */
static bool measure(region *r, const size_t extent[3], falx_error **err) {
    r->span = is_empty(extent) ? 0 : extent[0];
    for (int d = 0; r->span && d < 2; d++) {
        size_t steps = 0;
        size_t *pitch = &r->pitch[d];
        bool overflow = !*pitch && __builtin_mul_overflow(d ? r->pitch[0] : 1, extent[d], pitch);
        if (!overflow && *pitch < r->span)
            return fail(err, FALX_INVALID,
                        "the %s's %s pitch is %zu, less than the %zu bytes in one", r->role,
                        d ? "slice" : "row", *pitch, r->span);
        if (overflow || __builtin_mul_overflow(*pitch, extent[d + 1] - 1, &steps) ||
            __builtin_add_overflow(r->span, steps, &r->span) || r->span == FALX_TO_END)
            return fail(err, FALX_INVALID, "the %s's size overflows", r->role);
    }
    return true;
}

static bool is_dense(const region *r, const size_t extent[3]) {
    return r->span == extent[0] * extent[1] * extent[2];
}

/* Checks the region, and leaves its address in `start`. */
static bool locate(submission *s, region *r, const size_t extent[3], bool written,
                   falx_error **err) {
    if (!measure(r, extent, err)) return false;
    if (r->buffer && r->start)
        return fail(err, FALX_INVALID, "the %s is both a pointer and a buffer", r->role);
    if (r->buffer) {
        falx_access_mode mode = !written              ? FALX_READ
                                : is_dense(r, extent) ? FALX_OVERWRITE
                                                      : FALX_WRITE;
        if (!submission_use(s, &(falx_access){r->buffer, mode, r->offset, r->span}, false,
                            &r->start, err))
            return fail_while(err, "the %s", r->role);
    }
    size_t skip = r->buffer ? 0 : r->offset;
    if (!r->span) return true;
    if (!check_range(s->queue->place, r->role, r->start, skip, r->span, &r->kind, err))
        return false;
    r->start = (char *)r->start + skip;
    return true;
}

/* ---- Copies ---------------------------------------------------------------------------------- */

static size_t row_offset(const size_t extent[3], const size_t pitch[2], size_t row) {
    return row % extent[1] * pitch[0] + row / extent[1] * pitch[1];
}

/* Both sides' rows are in rising order, so one pass over them finds a clash. */
static bool check_apart(const copy_command *copy, size_t to_span, size_t from_span,
                        falx_error **err) {
    uintptr_t to = (uintptr_t)copy->to;
    uintptr_t from = (uintptr_t)copy->from;
    if (to + to_span <= from || from + from_span <= to) return true;
    size_t rows = copy->extent[1] * copy->extent[2];
    for (size_t i = 0, j = 0; i < rows && j < rows;) {
        uintptr_t to_row = to + row_offset(copy->extent, copy->to_pitch, i);
        uintptr_t from_row = from + row_offset(copy->extent, copy->from_pitch, j);
        if (to_row + copy->extent[0] <= from_row) i++;
        else if (from_row + copy->extent[0] <= to_row) j++;
        else return fail(err, FALX_INVALID, "the source and the destination overlap");
    }
    return true;
}

bool falx_copy(falx_queue *queue, void *to, const void *from, size_t bytes, const falx_sync *sync,
               falx_error **err) {
    submission s;
    if (!submission_begin(&s, queue, FALX_NODE_COPY, sync, err)) return false;
    copy_plain(&s.command, to, from, bytes);
    falx_memory_kind kind;
    bool ok = !bytes || (check_range(queue->place, "destination", to, 0, bytes, &kind, err) &&
                         check_range(queue->place, "source", from, 0, bytes, &kind, err) &&
                         check_apart(&s.command.copy, bytes, bytes, err));
    return submission_end(&s, ok, err) || fail_while(err, "copy");
}

static bool prepare_copy(submission *s, const falx_strided_desc *d, falx_error **err) {
    region to = {
        "destination", d->to, d->to_buffer, d->to_offset, {d->to_pitch[0], d->to_pitch[1]}};
    region from = {"source",
                   (void *)d->from,
                   d->from_buffer,
                   d->from_offset,
                   {d->from_pitch[0], d->from_pitch[1]}};
    if (!locate(s, &to, d->extent, true, err) || !locate(s, &from, d->extent, false, err))
        return false;
    copy_plain(&s->command, to.start, from.start, to.span);
    copy_command *copy = &s->command.copy;
    /* Between a buffer and the memory attached to it, where that is also what the device uses. */
    if (!d->to_buffer != !d->from_buffer && to.start == from.start &&
        memcmp(to.pitch, from.pitch, sizeof to.pitch) == 0) {
        copy_plain(&s->command, to.start, from.start, 0);
        return true;
    }
    if (!is_dense(&to, d->extent) || !is_dense(&from, d->extent)) {
        memcpy(copy->extent, d->extent, sizeof copy->extent);
        memcpy(copy->to_pitch, to.pitch, sizeof to.pitch);
        memcpy(copy->from_pitch, from.pitch, sizeof from.pitch);
    }
    return check_apart(copy, to.span, from.span, err);
}

bool falx_copy_strided(falx_queue *queue, const falx_strided_desc *desc, const falx_sync *sync,
                       falx_error **err) {
    submission s;
    falx_strided_desc storage;
    if (!submission_begin(&s, queue, FALX_NODE_COPY, sync, err)) return false;
    desc = desc_read(desc, &storage, sizeof storage, err);
    return submission_end(&s, desc && prepare_copy(&s, desc, err), err) || fail_while(err, "copy");
}

bool falx_buffer_read(falx_queue *queue, void *to, falx_buffer *from, size_t offset, size_t bytes,
                      const falx_sync *sync, falx_error **err) {
    return object_check(from, OBJECT_BUFFER, err) &&
           falx_copy_strided(queue,
                             FALX_DESC(falx_strided_desc, .to = to, .from_buffer = from,
                                       .from_offset = offset, .extent = {bytes, 1, 1}),
                             sync, err);
}

bool falx_buffer_write(falx_queue *queue, falx_buffer *to, size_t offset, const void *from,
                       size_t bytes, const falx_sync *sync, falx_error **err) {
    return object_check(to, OBJECT_BUFFER, err) &&
           falx_copy_strided(queue,
                             FALX_DESC(falx_strided_desc, .to_buffer = to, .to_offset = offset,
                                       .from = from, .extent = {bytes, 1, 1}),
                             sync, err);
}

bool place_copy(place *p, void *to, const void *from, size_t bytes, falx_error **err) {
    falx_queue *queue = queue_mover(p, err);
    falx_event *event = NULL;
    bool ok = queue && falx_copy(queue, to, from, bytes, FALX_SYNC(.event = &event), err) &&
              falx_event_wait(event, err);
    falx_event_release(event);
    queue_drop(queue);
    return ok;
}

/* ---- Fills and hints ------------------------------------------------------------------------- */

static void set_range(command *c, command_kind kind, const region *r, const size_t extent[3]) {
    c->kind = r->span ? kind : COMMAND_EMPTY;
    if (is_dense(r, extent))
        c->range = (range_command){r->start, r->span, 1, 1, {r->span, r->span}, r->kind};
    else
        c->range = (range_command){
            r->start, extent[0], extent[1], extent[2], {r->pitch[0], r->pitch[1]}, r->kind};
}

static uint32_t shortest_period(const char *pattern, uint32_t bytes) {
    uint32_t period = 1;
    while (bytes % period || memcmp(pattern, pattern + period, bytes - period) != 0) period++;
    return period;
}

static bool prepare_fill(submission *s, const falx_fill_desc *d, falx_error **err) {
    if (!d->pattern) return fail(err, FALX_INVALID, "the pattern is null");
    if (!d->pattern_bytes || d->pattern_bytes > MAX_PATTERN_BYTES)
        return fail(err, FALX_INVALID, "the pattern has %zu bytes; it may have 1 to %d",
                    d->pattern_bytes, MAX_PATTERN_BYTES);
    if (d->extent[0] % d->pattern_bytes)
        return fail(err, FALX_INVALID, "%zu bytes are not a whole number of patterns of %zu",
                    d->extent[0], d->pattern_bytes);
    region r = {"memory", d->to, d->buffer, d->offset, {d->pitch[0], d->pitch[1]}};
    if (!locate(s, &r, d->extent, true, err)) return false;
    set_range(&s->command, COMMAND_FILL, &r, d->extent);
    s->command.payload = d->pattern;
    s->command.payload_bytes = shortest_period(d->pattern, (uint32_t)d->pattern_bytes);
    if (d->pattern_bytes == 1) s->type = FALX_NODE_SET;
    return true;
}

bool falx_fill_strided(falx_queue *queue, const falx_fill_desc *desc, const falx_sync *sync,
                       falx_error **err) {
    submission s;
    falx_fill_desc storage;
    if (!submission_begin(&s, queue, FALX_NODE_FILL, sync, err)) return false;
    desc = desc_read(desc, &storage, sizeof storage, err);
    return submission_end(&s, desc && prepare_fill(&s, desc, err), err) || fail_while(err, "fill");
}

bool falx_fill(falx_queue *queue, void *to, const void *pattern, size_t pattern_bytes, size_t count,
               const falx_sync *sync, falx_error **err) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(pattern_bytes, count, &bytes))
        return fail(err, FALX_INVALID, "fill: %zu times %zu bytes overflows", count, pattern_bytes);
    return falx_fill_strided(
        queue, FALX_DESC(falx_fill_desc, to, pattern, pattern_bytes, {bytes, 1, 1}), sync, err);
}

bool falx_buffer_fill(falx_queue *queue, falx_buffer *to, const void *pattern, size_t pattern_bytes,
                      const falx_sync *sync, falx_error **err) {
    return object_check(to, OBJECT_BUFFER, err) &&
           falx_fill_strided(queue,
                             FALX_DESC(falx_fill_desc, NULL, pattern, pattern_bytes,
                                       {falx_buffer_size(to, err), 1, 1}, .buffer = to),
                             sync, err);
}

static bool submit_hint(falx_queue *queue, falx_node_type type, const void *pointer, size_t bytes,
                        falx_advice advice, const falx_sync *sync, falx_error **err) {
    submission s;
    if (!submission_begin(&s, queue, type, sync, err)) return false;
    region r = {"memory", (void *)pointer};
    const size_t extent[3] = {bytes, 1, 1};
    bool ok = locate(&s, &r, extent, false, err);
    if (ok)
        set_range(&s.command, type == FALX_NODE_PREFETCH ? COMMAND_PREFETCH : COMMAND_ADVISE, &r,
                  extent);
    s.command.range.advice = advice;
    return submission_end(&s, ok, err) || fail_while(err, "hint");
}

bool falx_prefetch(falx_queue *queue, const void *pointer, size_t bytes, const falx_sync *sync,
                   falx_error **err) {
    return submit_hint(queue, FALX_NODE_PREFETCH, pointer, bytes, FALX_ADVICE_NONE, sync, err);
}

bool falx_advise(falx_queue *queue, const void *pointer, size_t bytes, falx_advice advice,
                 const falx_sync *sync, falx_error **err) {
    if (advice > FALX_ADVICE_PREFER_HOST)
        return fail(err, FALX_INVALID, "there is no advice %u", advice);
    return submit_hint(queue, FALX_NODE_ADVICE, pointer, bytes, advice, sync, err);
}
