/* Events. */
#include "door.h"

ur_event_handle_t event_new(ur_queue_handle_t queue, ur_command_t type) {
    ur_event_handle_t event = malloc(sizeof *event);
    if (event) *event = (struct ur_event_handle_t_){1, type, NULL, queue, queue->context};
    return event;
}

ur_result_t urEventRetain(ur_event_handle_t event) {
    HANDLES(event);
    atomic_fetch_add_explicit(&event->references, 1, memory_order_relaxed);
    return UR_RESULT_SUCCESS;
}

/* Most events have one owner, who is spared the atomic step. */
ur_result_t urEventRelease(ur_event_handle_t event) {
    HANDLES(event);
    if (event->references > 1 && --event->references) return UR_RESULT_SUCCESS;
    falx_event_release(event->event);
    if (event->holds_queue) urQueueRelease(event->queue);
    free(event);
    return UR_RESULT_SUCCESS;
}

/* For an event that is over. If its whole queue is too, the coming check serves for both. */
static bool needs_check(ur_event_handle_t event) {
    if (!event->may_assert || !atomic_exchange(&event->may_assert, false)) return false;
    ur_queue_handle_t queue = event->queue;
    if (atomic_exchange(&queue->may_assert, false) && !falx_queue_is_idle(queue->queue, NULL))
        queue->may_assert = true;
    return true;
}

/* Waits for all, whichever fail. */
ur_result_t urEventWait(uint32_t count, const ur_event_handle_t *events) {
    POINTERS(events);
    REQUIRE(count, INVALID_VALUE);
    for (uint32_t i = 0; i < count; i++) REQUIRE(events[i], INVALID_EVENT);
    falx_error *err = NULL;
    bool may_assert = false;
    for (uint32_t i = 0; i < count; i++) {
        falx_event_wait(events[i]->event, err ? NULL : &err);
        may_assert |= needs_check(events[i]);
    }
    if (may_assert) assertions_check();
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urEventGetInfo(ur_event_handle_t event, ur_event_info_t name, QUERY) {
    static const ur_event_status_t states[] = {[FALX_EVENT_SUBMITTED] = UR_EVENT_STATUS_SUBMITTED,
                                               [FALX_EVENT_RUNNING] = UR_EVENT_STATUS_RUNNING,
                                               [FALX_EVENT_COMPLETE] = UR_EVENT_STATUS_COMPLETE,
                                               [FALX_EVENT_FAILED] = UR_EVENT_STATUS_ERROR};
    HANDLES(event);
    switch (name) {
    case UR_EVENT_INFO_COMMAND_QUEUE: return HANDLE(event->queue);
    case UR_EVENT_INFO_CONTEXT: return HANDLE(event->context);
    case UR_EVENT_INFO_COMMAND_TYPE: return U32(event->type);
    case UR_EVENT_INFO_REFERENCE_COUNT: return U32(event->references);
    case UR_EVENT_INFO_COMMAND_EXECUTION_STATUS: break;
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
    falx_error *err = NULL;
    falx_event_state state = falx_event_get_state(event->event, &err);
    TRY(RESULT(err, ADAPTER_SPECIFIC));
    return U32(states[state]);
}

ur_result_t urEventGetProfilingInfo(ur_event_handle_t event, ur_profiling_info_t name, QUERY) {
    HANDLES(event);
    REQUIRE(name <= UR_PROFILING_INFO_COMMAND_COMPLETE, INVALID_ENUMERATION);
    REQUIRE(room || !out, INVALID_VALUE);
    falx_moment moment = name < UR_PROFILING_INFO_COMMAND_START    ? FALX_TIME_SUBMIT
                         : name == UR_PROFILING_INFO_COMMAND_START ? FALX_TIME_START
                                                                   : FALX_TIME_END;
    if (event->type == UR_COMMAND_TIMESTAMP_RECORDING_EXP && moment == FALX_TIME_START)
        moment = FALX_TIME_END; /* a timestamp takes no time */
    falx_error *err = NULL;
    uint64_t time = falx_event_time(event->event, moment, &err);
    TRY(RESULT(err, PROFILING_INFO_NOT_AVAILABLE));
    return U64(time);
}

/* ---- Callbacks ------------------------------------------------------------------------------- */

typedef struct callback {
    ur_event_handle_t event;
    ur_execution_info_t status;
    ur_event_callback_t call;
    void *user;
} callback;

static void call_back(void *kept) {
    callback *c = kept;
    c->call(c->event, c->status, c->user);
    urEventRelease(c->event);
    free(c);
}

static void do_nothing(void *user, falx_error **err) { (void)user, (void)err; }

/* A host task is skipped if the event fails, but disposed of either way. It has a queue to itself,
 * so it holds nothing back. */
static ur_result_t call_when_over(callback c) {
    callback *kept = malloc(sizeof *kept);
    ALLOCATED(kept);
    *kept = c;
    urEventRetain(c.event);
    falx_error *err = NULL;
    const falx_queue_info *own = falx_queue_describe(falx_event_queue(c.event->event, &err), &err);
    falx_queue *queue =
        own ? falx_queue_create(own->device, FALX_DESC(falx_queue_desc, .context = own->context),
                                &err)
            : NULL;
    if (!falx_host_task(
            queue,
            FALX_DESC(falx_host_task_desc, .run = do_nothing, .user = kept, .dispose = call_back),
            FALX_SYNC(FALX_AFTER(c.event->event)), &err)) {
        urEventRelease(c.event);
        free(kept);
    }
    falx_queue_release(queue);
    return RESULT(err, INVALID_EVENT);
}

/* falx does not announce a start, so a callback for one that has not happened comes at the end. */
ur_result_t urEventSetCallback(ur_event_handle_t event, ur_execution_info_t status,
                               ur_event_callback_t call, void *user) {
    static const falx_event_state goals[] = {[UR_EXECUTION_INFO_COMPLETE] = FALX_EVENT_COMPLETE,
                                             [UR_EXECUTION_INFO_RUNNING] = FALX_EVENT_RUNNING,
                                             [UR_EXECUTION_INFO_SUBMITTED] = FALX_EVENT_SUBMITTED};
    HANDLES(event);
    POINTERS(call);
    if (status > UR_EXECUTION_INFO_SUBMITTED) return UNANSWERED(status, UR_EXECUTION_INFO_QUEUED);
    falx_event_state state = falx_event_get_state(event->event, NULL);
    REQUIRE(state, INVALID_EVENT);
    if (state < goals[status]) return call_when_over((callback){event, status, call, user});
    call(event, status, user);
    return UR_RESULT_SUCCESS;
}
