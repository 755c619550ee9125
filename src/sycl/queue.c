/* Queues and events. */
#include "door.h"

ur_result_t urQueueCreate(ur_context_handle_t context, ur_device_handle_t device,
                          const ur_queue_properties_t *properties, ur_queue_handle_t *handle) {
    const ur_queue_flags_t priorities = UR_QUEUE_FLAG_PRIORITY_LOW | UR_QUEUE_FLAG_PRIORITY_HIGH;
    const ur_queue_flags_t modes =
        UR_QUEUE_FLAG_SUBMISSION_BATCHED | UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE;
    HANDLES(context && device);
    POINTERS(handle);
    ur_queue_flags_t flags = properties ? properties->flags : 0;
    REQUIRE(!(flags & UR_QUEUE_FLAGS_MASK), INVALID_ENUMERATION);
    REQUIRE((flags & priorities) != priorities && (flags & modes) != modes,
            INVALID_QUEUE_PROPERTIES);
    REQUIRE(!(flags & (UR_QUEUE_FLAG_ON_DEVICE | UR_QUEUE_FLAG_ON_DEVICE_DEFAULT)),
            UNSUPPORTED_FEATURE);

    falx_queue_desc desc = {sizeof desc, context->context};
    if (flags & UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE) desc.flags |= FALX_QUEUE_OUT_OF_ORDER;
    if (flags & UR_QUEUE_FLAG_PROFILING_ENABLE) desc.flags |= FALX_QUEUE_PROFILING;
    falx_error *err = NULL;
    falx_queue *own = falx_queue_create(device->device, &desc, &err);
    TRY(RESULT(err, INVALID_DEVICE));
    ur_queue_handle_t queue = malloc(sizeof *queue);
    if (!queue) falx_queue_release(own);
    ALLOCATED(queue);
    *queue = (struct ur_queue_handle_t_){1, own, context, device, flags};
    *handle = queue;
    return urContextRetain(context);
}

static ur_result_t destroy_queue(ur_queue_handle_t queue) {
    falx_queue_release(queue->queue);
    urContextRelease(queue->context);
    free(queue);
    return UR_RESULT_SUCCESS;
}

COUNTED(urQueueRetain, urQueueRelease, ur_queue_handle_t, destroy_queue)

ur_result_t urQueueGetInfo(ur_queue_handle_t queue, ur_queue_info_t name, QUERY) {
    HANDLES(queue);
    switch (name) {
    case UR_QUEUE_INFO_CONTEXT: return HANDLE(queue->context);
    case UR_QUEUE_INFO_DEVICE: return HANDLE(queue->device);
    case UR_QUEUE_INFO_FLAGS: return U32(queue->flags);
    case UR_QUEUE_INFO_REFERENCE_COUNT: return U32(queue->references);
    case UR_QUEUE_INFO_EMPTY: return FLAG(falx_queue_is_idle(queue->queue, NULL));
    default: return UNANSWERED(name, UR_QUEUE_INFO_EMPTY);
    }
}

ur_result_t urQueueFinish(ur_queue_handle_t queue) {
    HANDLES(queue);
    falx_error *err = NULL;
    falx_queue_wait(queue->queue, &err);
    assertions_check();
    return RESULT(err, ADAPTER_SPECIFIC);
}

/* falx's work proceeds without a flush. */
ur_result_t urQueueFlush(ur_queue_handle_t queue) {
    HANDLES(queue);
    return UR_RESULT_SUCCESS;
}

/* ---- Events ---------------------------------------------------------------------------------- */

ur_result_t urEventRetain(ur_event_handle_t event) {
    HANDLES(event);
    falx_event_retain((falx_event *)event);
    return UR_RESULT_SUCCESS;
}

ur_result_t urEventRelease(ur_event_handle_t event) {
    HANDLES(event);
    falx_event_release((falx_event *)event);
    return UR_RESULT_SUCCESS;
}

/* Waits for all, whichever fail. */
ur_result_t urEventWait(uint32_t count, const ur_event_handle_t *events) {
    POINTERS(events);
    REQUIRE(count, INVALID_VALUE);
    for (uint32_t i = 0; i < count; i++) REQUIRE(events[i], INVALID_EVENT);
    falx_error *err = NULL;
    for (uint32_t i = 0; i < count; i++)
        falx_event_wait((falx_event *)events[i], err ? NULL : &err);
    assertions_check();
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urEventGetInfo(ur_event_handle_t event, ur_event_info_t name, QUERY) {
    static const ur_event_status_t states[] = {[FALX_EVENT_SUBMITTED] = UR_EVENT_STATUS_SUBMITTED,
                                               [FALX_EVENT_RUNNING] = UR_EVENT_STATUS_RUNNING,
                                               [FALX_EVENT_COMPLETE] = UR_EVENT_STATUS_COMPLETE,
                                               [FALX_EVENT_FAILED] = UR_EVENT_STATUS_ERROR};
    HANDLES(event);
    if (name != UR_EVENT_INFO_COMMAND_EXECUTION_STATUS)
        return UNANSWERED(name, UR_EVENT_INFO_REFERENCE_COUNT);
    falx_event_state state = falx_event_get_state((falx_event *)event, NULL);
    REQUIRE(state, INVALID_EVENT);
    return U32(states[state]);
}

ur_result_t urEventGetProfilingInfo(ur_event_handle_t event, ur_profiling_info_t name, QUERY) {
    HANDLES(event);
    REQUIRE(name <= UR_PROFILING_INFO_COMMAND_COMPLETE, INVALID_ENUMERATION);
    REQUIRE(room || !out, INVALID_VALUE);
    falx_moment moment = name < UR_PROFILING_INFO_COMMAND_START    ? FALX_TIME_SUBMIT
                         : name == UR_PROFILING_INFO_COMMAND_START ? FALX_TIME_START
                                                                   : FALX_TIME_END;
    falx_error *err = NULL;
    uint64_t time = falx_event_time((falx_event *)event, moment, &err);
    TRY(RESULT(err, PROFILING_INFO_NOT_AVAILABLE));
    return U64(time);
}
