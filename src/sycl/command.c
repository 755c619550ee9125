/* Submitting commands, and the entry points of barriers, hints and maps. */
#include "command.h"

enum { MAX_PATTERN_BYTES = 128, FEW_EVENTS = 16 };

/* A pattern beyond falx's limit is written in columns, one after another. */
static void fill_in_columns(falx_queue *queue, const falx_fill_desc *whole, const falx_sync *sync,
                            falx_error **err) {
    falx_fill_desc column = *whole;
    size_t period = whole->pattern_bytes;
    column.extent[1] = whole->extent[0] / period;
    column.pitch[0] = period;
    column.pitch[1] = 0;

    falx_event *before = NULL;
    falx_node *node = NULL;
    for (size_t at = 0; at < period && !*err; at += MAX_PATTERN_BYTES) {
        bool last = period - at <= MAX_PATTERN_BYTES;
        column.extent[0] = column.pattern_bytes = last ? period - at : MAX_PATTERN_BYTES;
        column.pattern = (const char *)whole->pattern + at;
        column.offset = whole->offset + at;

        falx_event *done = NULL;
        falx_sync step = *sync;
        if (before) step.after = &before, step.after_count = 1;
        if (node) step.after_nodes = &node, step.after_node_count = 1;
        if (!last && !sync->node) step.event = &done;
        falx_fill_strided(queue, &column, &step, err);
        falx_event_release(before);
        before = done;
        if (sync->node) node = *sync->node;
    }
}

static void run_task(void *task, falx_error **err) {
    (void)err;
    ((host_task *)task)->function(((host_task *)task)->user);
}

static ur_result_t issue_task(falx_queue *queue, host_task task, const falx_sync *sync) {
    host_task *kept = malloc(sizeof *kept);
    ALLOCATED(kept);
    *kept = task;
    falx_error *err = NULL;
    if (!falx_host_task(
            queue, FALX_DESC(falx_host_task_desc, .run = run_task, .user = kept, .dispose = free),
            sync, &err))
        free(kept);
    return RESULT(err, ADAPTER_SPECIFIC);
}

static void mark(falx_queue *queue, falx_sync sync, falx_error **err) {
    falx_event *none = NULL;
    if (!sync.after) sync.after = &none;
    falx_barrier(queue, &sync, err);
}

ur_result_t issue(falx_queue *queue, ur_device_handle_t device, const command *c,
                  const falx_sync *sync) {
    falx_error *err = NULL;
    switch (c->kind) {
    case LAUNCH: return issue_launch(queue, device, c, sync);
    case COPY: falx_copy_strided(queue, &c->copy, sync, &err); break;
    case FILL:
        if (c->fill.pattern_bytes > MAX_PATTERN_BYTES) fill_in_columns(queue, &c->fill, sync, &err);
        else falx_fill_strided(queue, &c->fill, sync, &err);
        break;
    case PREFETCH: falx_prefetch(queue, c->pointer, c->bytes, sync, &err); break;
    case ADVISE: falx_advise(queue, c->pointer, c->bytes, c->advice, sync, &err); break;
    case TIMESTAMP:
    case BARRIER: falx_barrier(queue, sync, &err); return RESULT(err, INVALID_EVENT_WAIT_LIST);
    case MARKER: mark(queue, *sync, &err); return RESULT(err, INVALID_EVENT_WAIT_LIST);
    case HOST_TASK: return issue_task(queue, c->task, sync);
    case MAP: *c->mapping = falx_map(queue, &c->access, sync, &err); break;
    case UNMAP:
        falx_unmap(queue, c->access.buffer, *c->mapping, sync, &err);
        return RESULT(err, INVALID_VALUE);
    case REPLAY: falx_replay(queue, c->plan, sync, &err); return RESULT(err, ADAPTER_SPECIFIC);
    }
    return RESULT(err, INVALID_SIZE);
}

/* Only a profiling queue's events have times, so one beside the queue takes them, between two
 * barriers. */
static ur_result_t issue_timestamp(ur_queue_handle_t queue, const falx_sync *sync) {
    falx_error *err = NULL;
    if (!queue->clock) {
        falx_queue *none = NULL;
        falx_queue *made =
            falx_queue_create(queue->device->device,
                              FALX_DESC(falx_queue_desc, .context = queue->context->context,
                                        .flags = FALX_QUEUE_PROFILING),
                              &err);
        if (!atomic_compare_exchange_strong(&queue->clock, &none, made)) falx_queue_release(made);
    }
    falx_queue_check(queue->clock, NULL); /* an earlier failure is the main queue's to report */
    falx_event *reached = NULL;
    falx_sync first = *sync;
    first.event = &reached;
    falx_barrier(queue->queue, &first, &err);
    falx_barrier(queue->clock, FALX_SYNC(FALX_AFTER(reached), .event = sync->event), &err);
    falx_barrier(queue->queue, FALX_SYNC(.after = sync->event, .after_count = 1), &err);
    falx_event_release(reached);
    return RESULT(err, ADAPTER_SPECIFIC);
}

/* The queue is marked after the submission, so that no wait on another thread can clear the mark
 * and yet miss the command. */
static void note_assertions(const route *to, const command *c, bool inherited,
                            ur_event_handle_t made) {
    ur_queue_handle_t queue = to->queue;
    bool own = c->may_assert || inherited;
    if (own) queue->may_assert = true;
    if (!made || !(own || queue->may_assert)) return;
    made->may_assert = made->holds_queue = true;
    urQueueRetain(queue);
}

/* `after` has room for the route's events. `made` is null if no event is needed. */
static ur_result_t enqueue(const route *to, const command *c, falx_event **after,
                           ur_event_handle_t made) {
    ur_queue_handle_t queue = to->queue;
    bool may_assert = false;
    for (uint32_t i = 0; i < to->event_count; i++) {
        REQUIRE(to->events[i], INVALID_EVENT_WAIT_LIST);
        after[i] = to->events[i]->event;
        may_assert |= to->events[i]->may_assert;
    }
    falx_sync sync = {sizeof sync, to->events ? after : NULL, to->event_count,
                      made ? &made->event : NULL};
    bool untimed = c->kind == TIMESTAMP && !(queue->flags & UR_QUEUE_FLAG_PROFILING_ENABLE);
    TRY(untimed ? issue_timestamp(queue, &sync) : issue(queue->queue, queue->device, c, &sync));
    note_assertions(to, c, may_assert, made);
    return to->blocking ? urEventWait(1, &made) : UR_RESULT_SUCCESS;
}

ur_result_t submit(const route *to, const command *c) {
    HANDLES(to->queue || (to->placement && to->placement->buffer));
    REQUIRE(!to->events == !to->event_count, INVALID_EVENT_WAIT_LIST);
    if (!to->queue) {
        for (uint32_t i = 0; i < to->event_count; i++)
            REQUIRE(to->events[i], INVALID_EVENT_WAIT_LIST);
        REQUIRE(!to->events && !to->event, UNSUPPORTED_FEATURE);
        return record(to->placement, c);
    }
    ur_event_handle_t made = NULL;
    if (to->event || to->blocking) ALLOCATED(made = event_new(to->queue, to->type));
    falx_event *few[FEW_EVENTS];
    falx_event **after =
        to->event_count <= FEW_EVENTS ? few : calloc(to->event_count, sizeof(falx_event *));
    ur_result_t result = after ? enqueue(to, c, after, made) : UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (after != few) free(after);
    if (to->event && !result) *to->event = made;
    else if (made) urEventRelease(made);
    return result;
}

/* ---- Barriers and timestamps ----------------------------------------------------------------- */

ur_result_t urEnqueueEventsWaitWithBarrier(ur_queue_handle_t queue, EVENTS) {
    return submit(ENQUEUE(EVENTS_WAIT_WITH_BARRIER, queue, false), &(command){BARRIER});
}

ur_result_t urEnqueueEventsWaitWithBarrierExt(ur_queue_handle_t queue,
                                              const ur_exp_enqueue_ext_properties_t *hints,
                                              EVENTS) {
    REQUIRE(!hints || !(hints->flags & UR_EXP_ENQUEUE_EXT_FLAGS_MASK), INVALID_ENUMERATION);
    return urEnqueueEventsWaitWithBarrier(queue, event_count, events, event);
}

/* This need not hold later commands back. That it does cannot deadlock, as no event here waits for
 * the host. */
ur_result_t urEnqueueEventsWait(ur_queue_handle_t queue, EVENTS) {
    return submit(ENQUEUE(EVENTS_WAIT, queue, false), &(command){BARRIER});
}

ur_result_t urEnqueueTimestampRecordingExp(ur_queue_handle_t queue, bool blocking, EVENTS) {
    HANDLES(queue);
    POINTERS(event);
    return submit(ENQUEUE(TIMESTAMP_RECORDING_EXP, queue, blocking), &(command){TIMESTAMP});
}

/* ---- Hints ----------------------------------------------------------------------------------- */

static ur_result_t hint(const route *to, const command *c) {
    POINTERS(c->pointer);
    REQUIRE(c->bytes, INVALID_SIZE);
    /* About ordinary memory there is nothing to tell falx, but the command still orders others. */
    bool unified = falx_pointer_kind(NULL, c->pointer, NULL) != FALX_MEMORY_UNKNOWN;
    return submit(to, unified ? c : &(command){BARRIER});
}

static ur_result_t prefetch(const route *to, const void *pointer, size_t bytes,
                            ur_usm_migration_flags_t flags) {
    REQUIRE(!(flags & UR_USM_MIGRATION_FLAGS_MASK), INVALID_ENUMERATION);
    return hint(to, &(command){PREFETCH, .pointer = pointer, .bytes = bytes});
}

static ur_result_t advise(const route *to, const void *pointer, size_t bytes,
                          ur_usm_advice_flags_t flags) {
    REQUIRE(!(flags & UR_USM_ADVICE_FLAGS_MASK), INVALID_ENUMERATION);
    falx_advice advice = FALX_ADVICE_NONE;
    if (flags & UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST) advice = FALX_ADVICE_PREFER_HOST;
    if (flags & UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION) advice = FALX_ADVICE_PREFER_DEVICE;
    if (flags & UR_USM_ADVICE_FLAG_SET_READ_MOSTLY) advice = FALX_ADVICE_READ_MOSTLY;
    return hint(to, &(command){ADVISE, .pointer = pointer, .bytes = bytes, .advice = advice});
}

ur_result_t urEnqueueUSMPrefetch(ur_queue_handle_t queue, const void *pointer, size_t bytes,
                                 ur_usm_migration_flags_t flags, EVENTS) {
    return prefetch(ENQUEUE(USM_PREFETCH, queue, false), pointer, bytes, flags);
}

ur_result_t urCommandBufferAppendUSMPrefetchExp(ur_exp_command_buffer_handle_t buffer,
                                                const void *pointer, size_t bytes,
                                                ur_usm_migration_flags_t flags, POINTS) {
    return prefetch(APPEND(buffer), pointer, bytes, flags);
}

ur_result_t urEnqueueUSMAdvise(ur_queue_handle_t queue, const void *pointer, size_t bytes,
                               ur_usm_advice_flags_t flags, ur_event_handle_t *event) {
    return advise(&(route){queue, UR_COMMAND_USM_ADVISE, .event = event}, pointer, bytes, flags);
}

ur_result_t urCommandBufferAppendUSMAdviseExp(ur_exp_command_buffer_handle_t buffer,
                                              const void *pointer, size_t bytes,
                                              ur_usm_advice_flags_t flags, POINTS) {
    return advise(APPEND(buffer), pointer, bytes, flags);
}

/* ---- Maps ------------------------------------------------------------------------------------ */

ur_result_t urEnqueueMemBufferMap(ur_queue_handle_t queue, ur_mem_handle_t memory, bool blocking,
                                  ur_map_flags_t flags, size_t offset, size_t bytes, EVENTS,
                                  void **pointer) {
    HANDLES(queue && memory);
    POINTERS(pointer);
    REQUIRE(!(flags & UR_MAP_FLAGS_MASK), INVALID_ENUMERATION);
    falx_access access = {memory->buffer, FALX_READ_WRITE, offset, bytes};
    if (flags == UR_MAP_FLAG_READ) access.mode = FALX_READ;
    if (flags == UR_MAP_FLAG_WRITE_INVALIDATE_REGION) access.mode = FALX_OVERWRITE;
    return submit(ENQUEUE(MEM_BUFFER_MAP, queue, blocking),
                  &(command){MAP, .access = access, .mapping = pointer});
}

ur_result_t urEnqueueMemUnmap(ur_queue_handle_t queue, ur_mem_handle_t memory, void *pointer,
                              EVENTS) {
    HANDLES(queue && memory);
    POINTERS(pointer);
    return submit(ENQUEUE(MEM_UNMAP, queue, false),
                  &(command){UNMAP, .access = {memory->buffer}, .mapping = &pointer});
}
