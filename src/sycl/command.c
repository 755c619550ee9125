/* Submitting commands, and the entry points of those that move no data. */
#include "command.h"

enum { MAX_PATTERN_BYTES = 128 };

static bool groups_fit(const falx_launch_desc *launch, const falx_device_info *device) {
    const falx_kernel_info *kernel = falx_kernel_describe(launch->kernel, NULL);
    size_t items = 1;
    for (uint32_t d = 0; d < launch->dimensions; d++) {
        size_t required = kernel->required_group_size[d];
        size_t size = launch->local[0] ? launch->local[d] : required ? required : 1;
        if (!size || size > device->max_group_extent[d] || launch->global[d] % size ||
            (required && size != required))
            return false;
        items *= size;
    }
    return items <= kernel->max_group_size;
}

/* libsycl explains a bad work-group size itself. For all else, falx's message says more. */
static ur_result_t issue_launch(falx_queue *queue, ur_device_handle_t device, const command *c,
                                const falx_sync *sync) {
    falx_launch_desc launch = c->launch;
    REQUIRE(launch.kernel = kernel_on(c->kernel, device), INVALID_KERNEL);
    launch.args = c->kernel->args;
    launch.arg_count = c->kernel->info->parameter_count;
    falx_error *err = NULL;
    if (falx_launch(queue, &launch, sync, &err)) return UR_RESULT_SUCCESS;
    return groups_fit(&launch, device->info) ? RESULT(err, ADAPTER_SPECIFIC)
                                             : RESULT(err, INVALID_WORK_GROUP_SIZE);
}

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
    case BARRIER: falx_barrier(queue, sync, &err); return RESULT(err, INVALID_EVENT_WAIT_LIST);
    case REPLAY: falx_replay(queue, c->plan, sync, &err); return RESULT(err, ADAPTER_SPECIFIC);
    }
    return RESULT(err, INVALID_SIZE);
}

static ur_result_t check_route(const route *to) {
    HANDLES(to->queue || (to->placement && to->placement->buffer));
    REQUIRE(!to->events == !to->event_count, INVALID_EVENT_WAIT_LIST);
    for (uint32_t i = 0; i < to->event_count; i++) REQUIRE(to->events[i], INVALID_EVENT_WAIT_LIST);
    return UR_RESULT_SUCCESS;
}

static falx_sync sync_of(const route *to, falx_event **done) {
    return (falx_sync){sizeof(falx_sync), (falx_event *const *)to->events, to->event_count,
                       to->event || to->blocking ? done : NULL};
}

static ur_result_t conclude(const route *to, falx_event *done) {
    falx_error *err = NULL;
    if (to->blocking && falx_event_wait(done, &err)) assertions_check();
    if (to->event && !err) *to->event = (ur_event_handle_t)done;
    else if (done) falx_event_release(done);
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t submit(const route *to, const command *c) {
    TRY(check_route(to));
    if (!to->queue) {
        REQUIRE(!to->events && !to->event, UNSUPPORTED_FEATURE);
        return record(to->placement, c);
    }
    falx_event *done = NULL;
    falx_sync sync = sync_of(to, &done);
    TRY(issue(to->queue->queue, to->queue->device, c, &sync));
    return conclude(to, done);
}

/* ---- Launches and barriers ------------------------------------------------------------------- */

static ur_result_t launch(const route *to, ur_kernel_handle_t kernel, uint32_t dimensions,
                          const size_t *offset, const size_t *global, const size_t *local) {
    HANDLES(kernel);
    POINTERS(global);
    REQUIRE(dimensions >= 1 && dimensions <= 3, INVALID_WORK_DIMENSION);
    command c = {LAUNCH, .kernel = kernel, .launch = {sizeof c.launch, .dimensions = dimensions}};
    for (uint32_t d = 0; d < dimensions; d++) {
        c.launch.global[d] = global[d];
        if (local) c.launch.local[d] = local[d];
        if (offset) c.launch.offset[d] = offset[d];
    }
    return submit(to, &c);
}

static bool can_be_ignored(const ur_kernel_launch_property_t *property) {
    return property->id == UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE ||
           property->id == UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE ||
           (property->id == UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE &&
            !property->value.cooperative);
}

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t queue, ur_kernel_handle_t kernel,
                                  uint32_t dimensions, const size_t *offset, const size_t *global,
                                  const size_t *local, uint32_t property_count,
                                  const ur_kernel_launch_property_t *properties, EVENTS) {
    POINTERS(properties || !property_count);
    for (uint32_t i = 0; i < property_count; i++)
        REQUIRE(can_be_ignored(&properties[i]), UNSUPPORTED_FEATURE);
    return launch(ENQUEUE(queue, false), kernel, dimensions, offset, global, local);
}

ur_result_t urCommandBufferAppendKernelLaunchExp(ur_exp_command_buffer_handle_t buffer,
                                                 ur_kernel_handle_t kernel, uint32_t dimensions,
                                                 const size_t *offset, const size_t *global,
                                                 const size_t *local, uint32_t alternative_count,
                                                 ur_kernel_handle_t *alternatives, POINTS) {
    REQUIRE(!alternatives == !alternative_count, INVALID_VALUE);
    for (uint32_t i = 0; i < alternative_count; i++)
        REQUIRE(alternatives[i] && alternatives[i] != kernel, INVALID_VALUE);
    return launch(APPEND_WITH(buffer, alternative_count, alternatives), kernel, dimensions, offset,
                  global, local);
}

ur_result_t urEnqueueEventsWaitWithBarrier(ur_queue_handle_t queue, EVENTS) {
    return submit(ENQUEUE(queue, false), &(command){BARRIER});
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
    return urEnqueueEventsWaitWithBarrier(queue, event_count, events, event);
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
    return prefetch(ENQUEUE(queue, false), pointer, bytes, flags);
}

ur_result_t urCommandBufferAppendUSMPrefetchExp(ur_exp_command_buffer_handle_t buffer,
                                                const void *pointer, size_t bytes,
                                                ur_usm_migration_flags_t flags, POINTS) {
    return prefetch(APPEND(buffer), pointer, bytes, flags);
}

ur_result_t urEnqueueUSMAdvise(ur_queue_handle_t queue, const void *pointer, size_t bytes,
                               ur_usm_advice_flags_t flags, ur_event_handle_t *event) {
    return advise(&(route){queue, .event = event}, pointer, bytes, flags);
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
    const route *to = ENQUEUE(queue, blocking);
    HANDLES(queue && memory);
    POINTERS(pointer);
    REQUIRE(!(flags & UR_MAP_FLAGS_MASK), INVALID_ENUMERATION);
    TRY(check_route(to));
    falx_access access = {memory->buffer, FALX_READ_WRITE, offset, bytes};
    if (flags == UR_MAP_FLAG_READ) access.mode = FALX_READ;
    if (flags == UR_MAP_FLAG_WRITE_INVALIDATE_REGION) access.mode = FALX_OVERWRITE;

    falx_error *err = NULL;
    falx_event *done = NULL;
    falx_sync sync = sync_of(to, &done);
    *pointer = falx_map(queue->queue, &access, &sync, &err);
    return err ? RESULT(err, INVALID_SIZE) : conclude(to, done);
}

ur_result_t urEnqueueMemUnmap(ur_queue_handle_t queue, ur_mem_handle_t memory, void *pointer,
                              EVENTS) {
    const route *to = ENQUEUE(queue, false);
    HANDLES(queue && memory);
    POINTERS(pointer);
    TRY(check_route(to));
    falx_error *err = NULL;
    falx_event *done = NULL;
    falx_sync sync = sync_of(to, &done);
    falx_unmap(queue->queue, memory->buffer, pointer, &sync, &err);
    return err ? RESULT(err, INVALID_VALUE) : conclude(to, done);
}
