/* The commands that are not launches: copies, fills, hints, barriers and host tasks. */
#include "core/transfer.h"

#include "core/heap.h"
#include "core/task.h"

/* Checks a range that a command will touch, as far as falx knows the memory, and gives its kind. */
static bool check_range(const place *p, const char *role, const void *start, size_t bytes,
                        falx_memory_kind *kind, falx_error **err) {
    *kind = FALX_MEMORY_UNKNOWN;
    if (!start) return fail(err, FALX_INVALID, "the %s is null", role);
    if (bytes > UINTPTR_MAX - (uintptr_t)start)
        return fail(err, FALX_INVALID, "%zu bytes at the %s %p wrap around", bytes, role, start);
    allocation a;
    if (!heap_peek(start, &a)) return true;

    size_t offset = (size_t)((const char *)start - a.start);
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

/* ---- Copies ---------------------------------------------------------------------------------- */

/* Fills in default pitches, and gives the distance from the first byte to just past the last. */
static bool measure(const size_t extent[3], size_t pitch[2], const char *role, size_t *span,
                    falx_error **err) {
    *span = extent[0];
    for (int d = 0; d < 2; d++) {
        size_t steps = 0;
        bool overflow = !pitch[d] && __builtin_mul_overflow(d ? pitch[0] : 1, extent[d], &pitch[d]);
        if (!overflow && pitch[d] < *span)
            return fail(err, FALX_INVALID,
                        "the %s's %s pitch is %zu, less than the %zu bytes in one", role,
                        d ? "slice" : "row", pitch[d], *span);
        if (overflow || __builtin_mul_overflow(pitch[d], extent[d + 1] - 1, &steps) ||
            __builtin_add_overflow(*span, steps, span))
            return fail(err, FALX_INVALID, "the %s's size overflows", role);
    }
    return true;
}

static size_t row_offset(const size_t extent[3], const size_t pitch[2], size_t row) {
    return row % extent[1] * pitch[0] + row / extent[1] * pitch[1];
}

/* Both sides' rows are in rising order, so one pass over them finds a clash. */
static bool rows_overlap(const copy_command *copy) {
    size_t rows = copy->extent[1] * copy->extent[2];
    for (size_t i = 0, j = 0; i < rows && j < rows;) {
        uintptr_t to = (uintptr_t)copy->to + row_offset(copy->extent, copy->to_pitch, i);
        uintptr_t from = (uintptr_t)copy->from + row_offset(copy->extent, copy->from_pitch, j);
        if (to + copy->extent[0] <= from) i++;
        else if (from + copy->extent[0] <= to) j++;
        else return true;
    }
    return false;
}

static bool check_copy(const place *p, const copy_command *copy, size_t to_span, size_t from_span,
                       falx_error **err) {
    falx_memory_kind kind;
    if (!check_range(p, "destination", copy->to, to_span, &kind, err) ||
        !check_range(p, "source", copy->from, from_span, &kind, err))
        return false;
    uintptr_t to = (uintptr_t)copy->to;
    uintptr_t from = (uintptr_t)copy->from;
    return to + to_span <= from || from + from_span <= to || !rows_overlap(copy) ||
           fail(err, FALX_INVALID, "the source and the destination overlap");
}

void copy_plain(command *c, void *to, const void *from, size_t bytes) {
    c->kind = bytes ? COMMAND_COPY : COMMAND_EMPTY;
    c->payload_bytes = 0;
    c->copy = (copy_command){to, from, {bytes, 1, 1}, {bytes, bytes}, {bytes, bytes}};
}

bool falx_copy(falx_queue *queue, void *to, const void *from, size_t bytes, const falx_sync *sync,
               falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    submission s;
    if (!submission_begin(&s, queue, FALX_NODE_COPY, sync, err)) return false;
    copy_plain(&s.command, to, from, bytes);
    return ((!bytes || check_copy(queue->place, &s.command.copy, bytes, bytes, err)) &&
            queue_submit(queue, &s, err)) ||
           fail_while(err, "copy");
}

static bool prepare_strided(const place *p, const falx_strided_desc *desc, command *c,
                            falx_error **err) {
    copy_plain(c, desc->to, desc->from, desc->extent[1] && desc->extent[2] ? desc->extent[0] : 0);
    if (c->kind == COMMAND_EMPTY) return true;
    copy_command *copy = &c->copy;
    memcpy(copy->extent, desc->extent, sizeof copy->extent);
    memcpy(copy->to_pitch, desc->to_pitch, sizeof copy->to_pitch);
    memcpy(copy->from_pitch, desc->from_pitch, sizeof copy->from_pitch);
    size_t to_span = 0;
    size_t from_span = 0;
    if (!measure(copy->extent, copy->to_pitch, "destination", &to_span, err) ||
        !measure(copy->extent, copy->from_pitch, "source", &from_span, err))
        return false;
    size_t bytes = copy->extent[0] * copy->extent[1] * copy->extent[2];
    if (to_span == bytes && from_span == bytes) copy_plain(c, desc->to, desc->from, bytes);
    return check_copy(p, copy, to_span, from_span, err);
}

bool falx_copy_strided(falx_queue *queue, const falx_strided_desc *desc, const falx_sync *sync,
                       falx_error **err) {
    falx_strided_desc storage;
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    submission s;
    return ((desc = desc_read(desc, &storage, sizeof storage, err)) &&
            submission_begin(&s, queue, FALX_NODE_COPY, sync, err) &&
            prepare_strided(queue->place, desc, &s.command, err) && queue_submit(queue, &s, err)) ||
           fail_while(err, "strided copy");
}

bool place_copy(place *p, void *to, const void *from, size_t bytes, falx_error **err) {
    falx_queue *queue =
        falx_queue_create(p->device, FALX_DESC(falx_queue_desc, .context = p->context), err);
    if (!queue) return false;
    queue->on_error = NULL;
    bool ok = falx_copy(queue, to, from, bytes, NULL, err) && falx_queue_wait(queue, err);
    falx_queue_release(queue);
    return ok;
}

/* ---- Fills and hints ------------------------------------------------------------------------- */

static bool prepare_range(const place *p, command_kind kind, const void *start, size_t bytes,
                          command *c, falx_error **err) {
    c->kind = bytes ? kind : COMMAND_EMPTY;
    c->payload_bytes = 0;
    c->range = (range_command){(char *)start, bytes, 1, 1, {bytes, bytes}};
    return !bytes || check_range(p, "memory", start, bytes, &c->range.kind, err);
}

static uint32_t shortest_period(const char *pattern, uint32_t bytes) {
    uint32_t period = 1;
    while (bytes % period || memcmp(pattern, pattern + period, bytes - period) != 0) period++;
    return period;
}

static bool prepare_fill(const place *p, void *to, const void *pattern, size_t pattern_bytes,
                         size_t count, command *c, falx_error **err) {
    size_t bytes = 0;
    if (!pattern) return fail(err, FALX_INVALID, "the pattern is null");
    if (!pattern_bytes || pattern_bytes > MAX_PATTERN_BYTES)
        return fail(err, FALX_INVALID, "the pattern has %zu bytes; it may have 1 to %d",
                    pattern_bytes, MAX_PATTERN_BYTES);
    if (__builtin_mul_overflow(pattern_bytes, count, &bytes))
        return fail(err, FALX_INVALID, "%zu times %zu bytes overflows", count, pattern_bytes);
    if (!prepare_range(p, COMMAND_FILL, to, bytes, c, err)) return false;
    c->payload = pattern;
    c->payload_bytes = shortest_period(pattern, (uint32_t)pattern_bytes);
    return true;
}

bool falx_fill(falx_queue *queue, void *to, const void *pattern, size_t pattern_bytes, size_t count,
               const falx_sync *sync, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    submission s;
    return (submission_begin(&s, queue, FALX_NODE_COPY, sync, err) &&
            prepare_fill(queue->place, to, pattern, pattern_bytes, count, &s.command, err) &&
            queue_submit(queue, &s, err)) ||
           fail_while(err, "fill");
}

static bool submit_hint(falx_queue *queue, command_kind kind, const void *pointer, size_t bytes,
                        falx_advice advice, const falx_sync *sync, falx_error **err) {
    submission s;
    if (advice > FALX_ADVICE_PREFER_HOST)
        return fail(err, FALX_INVALID, "there is no advice %u", advice);
    if (!submission_begin(&s, queue, FALX_NODE_COPY, sync, err) ||
        !prepare_range(queue->place, kind, pointer, bytes, &s.command, err))
        return false;
    s.command.range.advice = advice;
    return queue_submit(queue, &s, err);
}

bool falx_prefetch(falx_queue *queue, const void *pointer, size_t bytes, const falx_sync *sync,
                   falx_error **err) {
    return object_check(queue, OBJECT_QUEUE, err) &&
           (submit_hint(queue, COMMAND_PREFETCH, pointer, bytes, FALX_ADVICE_NONE, sync, err) ||
            fail_while(err, "prefetch"));
}

bool falx_advise(falx_queue *queue, const void *pointer, size_t bytes, falx_advice advice,
                 const falx_sync *sync, falx_error **err) {
    return object_check(queue, OBJECT_QUEUE, err) &&
           (submit_hint(queue, COMMAND_ADVISE, pointer, bytes, advice, sync, err) ||
            fail_while(err, "advice"));
}

/* ---- Barriers and host tasks ----------------------------------------------------------------- */

bool falx_barrier(falx_queue *queue, const falx_sync *sync, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    submission s = {.command = {COMMAND_EMPTY}};
    if (!submission_begin(&s, queue, FALX_NODE_COPY, sync, err)) return fail_while(err, "barrier");
    s.type = FALX_NODE_BARRIER;
    return queue_submit(queue, &s, err) || fail_while(err, "barrier");
}

bool falx_host_task(falx_queue *queue, const falx_host_task_desc *desc, const falx_sync *sync,
                    falx_error **err) {
    falx_host_task_desc storage;
    if (!object_check(queue, OBJECT_QUEUE, err) ||
        !(desc = desc_read(desc, &storage, sizeof storage, err)))
        return false;
    if (!desc->run) return fail(err, FALX_INVALID, "the host task's function is null");
    submission s;
    if (!submission_begin(&s, queue, FALX_NODE_HOST_TASK, sync, err)) return false;
    s.command = (command){COMMAND_HOST_TASK, .host = {desc->run, desc->user}};
    s.keeps = (keepsake){desc->user, desc->dispose};
    return queue_submit(queue, &s, err) || fail_while(err, "host task");
}
