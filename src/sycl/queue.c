/* Queues. */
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
    look_for_exporters();
    return urContextRetain(context);
}

static ur_result_t destroy_queue(ur_queue_handle_t queue) {
    falx_queue_release(queue->queue);
    falx_queue_release(queue->clock);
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
    bool may_assert = queue->may_assert && atomic_exchange(&queue->may_assert, false);
    falx_queue_wait(queue->queue, &err);
    if (may_assert) assertions_check();
    return RESULT(err, ADAPTER_SPECIFIC);
}

/* falx's work proceeds without a flush. */
ur_result_t urQueueFlush(ur_queue_handle_t queue) {
    HANDLES(queue);
    return UR_RESULT_SUCCESS;
}
