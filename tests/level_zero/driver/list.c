/* Command lists and queues, and what can be appended. */
#include "level_zero/driver/internal.h"

enum { COMPUTE_ORDINAL = 1, LIST_FLAG_IN_ORDER = 1 << 3 };

static list *list_create(ze_context_handle_t handle, ze_device_handle_t device, uint32_t ordinal) {
    REQUIRE(ordinal <= COMPUTE_ORDINAL, "there is no queue group %u", ordinal);
    list *l = CREATE(list, CHECKED(context, handle));
    l->engine = (engine){CHECKED(gpu, device), l->base.parent};
    l->ordinal = ordinal;
    return l;
}

ze_result_t zeCommandListCreate(ze_context_handle_t handle, ze_device_handle_t device,
                                const ze_command_list_desc_t *desc,
                                ze_command_list_handle_t *made) {
    ENTER();
    bool is_mutable = find_chained(desc->pNext, STYPE_MUTABLE_LIST);
    REFUSE_UNLESS(config.mutates || !is_mutable, UNSUPPORTED_FEATURE);
    list *l = list_create(handle, device, desc->commandQueueGroupOrdinal);
    l->is_mutable = is_mutable;
    l->in_order = config.is_new && (desc->flags & LIST_FLAG_IN_ORDER);
    *made = (ze_command_list_handle_t)l;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t handle, ze_device_handle_t device,
                                         const ze_command_queue_desc_t *desc,
                                         ze_command_list_handle_t *made) {
    ENTER();
    list *l = list_create(handle, device, desc->ordinal);
    l->immediate = true;
    l->synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    /* An old driver ignores the flag. */
    l->in_order = config.is_new && (desc->flags & QUEUE_FLAG_IN_ORDER);
    *made = (ze_command_list_handle_t)l;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t handle) {
    ENTER_SURELY();
    list *l = CHECKED(list, handle);
    REQUIRE(!l->recording, "a list is destroyed while it records");
    engine_stop(&l->engine);
    entity_destroy(l);
    orders_free(&l->orders);
    return verdict;
}

ze_result_t zeCommandListClose(ze_command_list_handle_t handle) {
    ENTER();
    CHECKED(list, handle)->closed = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t handle, uint64_t timeout) {
    ENTER_SURELY();
    list *l = CHECKED(list, handle);
    REFUSE_UNLESS(l->immediate, INVALID_ARGUMENT);
    if (l->recording) return (ze_result_t)RESULT_CAPTURE_UNSUPPORTED;
    return engine_await(&l->engine, timeout) ? verdict : ZE_RESULT_NOT_READY;
}

/* ---- Appending ------------------------------------------------------------------------------- */

static void deliver(list *l, order o) {
    if (l->recording) record_order(l, o);
    else if (l->immediate) engine_submit(&l->engine, o);
    else PUSH(&l->orders, o);
    if (l->synchronous) engine_await(&l->engine, UINT64_MAX);
}

ze_result_t list_add(list *l, order o, syncs s) {
    REQUIRE(l->immediate || !l->closed, "a closed list is appended to");
    for (uint32_t i = 0; i < s.wait_count; i++) {
        event *e = CHECKED(event, s.waits[i]);
        ze_result_t result = e->recording ? record_wait(l, e) : ZE_RESULT_SUCCESS;
        if (result) return free(o.launch.packed), result;
        if (!e->recording || !e->counted) deliver(l, (order){WAIT, .event = e});
    }
    o.signal = s.signal ? CHECKED(event, s.signal) : NULL;
    REQUIRE(!o.signal || !o.signal->counted || l->in_order,
            "a counter-based event is signaled by a list that is not in order");
    o.unordered = !l->in_order && o.kind != BARRIER;
    deliver(l, o);
    return ZE_RESULT_SUCCESS;
}

ze_result_t list_replay(list *l, const order_list *orders, entity *holder, syncs s) {
    REFUSE_UNLESS(l->immediate, INVALID_ARGUMENT);
    if (l->recording) return (ze_result_t)RESULT_CAPTURE_UNSUPPORTED;
    ze_result_t result = list_add(l, (order){NOTHING}, (syncs){NULL, s.wait_count, s.waits});
    if (result) return result;
    engine_replay(&l->engine, orders, holder);
    return list_add(l, (order){NOTHING}, (syncs){s.signal});
}

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t handle, SYNC_PARAMETERS) {
    ENTER();
    return list_add(CHECKED(list, handle), (order){wait_count ? NOTHING : BARRIER}, SYNCS);
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t handle, uint32_t count,
                                            ze_event_handle_t *events) {
    ENTER();
    return list_add(CHECKED(list, handle), (order){NOTHING}, (syncs){NULL, count, events});
}

ze_result_t zeCommandListAppendSignalEvent(ze_command_list_handle_t handle, ze_event_handle_t e) {
    ENTER();
    return list_add(CHECKED(list, handle), (order){NOTHING}, (syncs){e});
}

ze_result_t zeCommandListAppendEventReset(ze_command_list_handle_t handle, ze_event_handle_t e) {
    ENTER();
    return list_add(CHECKED(list, handle), (order){RESET, .event = CHECKED(event, e)}, (syncs){0});
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t handle, uint64_t *to,
                                                    SYNC_PARAMETERS) {
    ENTER();
    REFUSE_UNLESS(allocation_at(to) && !allocation_at(to)->hidden, INVALID_ARGUMENT);
    return list_add(CHECKED(list, handle), (order){STAMP, .stamp = to}, SYNCS);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t handle, void *to,
                                          const void *from, size_t bytes, SYNC_PARAMETERS) {
    ENTER();
    order o = {TRANSFER};
    copy_plain(&o.plain, to, from, bytes);
    return list_add(CHECKED(list, handle), o, SYNCS);
}

static size_t origin_of(const ze_copy_region_t *r, size_t pitch, size_t slice_pitch) {
    return r->originX + r->originY * pitch + (r->depth ? r->originZ * slice_pitch : 0);
}

ze_result_t zeCommandListAppendMemoryCopyRegion(ze_command_list_handle_t handle, void *to,
                                                const ze_copy_region_t *to_box, uint32_t to_pitch,
                                                uint32_t to_slice, const void *from,
                                                const ze_copy_region_t *box, uint32_t pitch,
                                                uint32_t slice, SYNC_PARAMETERS) {
    ENTER();
    REFUSE_UNLESS(box->width && box->height && box->width == to_box->width &&
                      box->height == to_box->height && box->depth == to_box->depth,
                  INVALID_ARGUMENT);
    order o = {TRANSFER, .plain = {COMMAND_COPY}};
    o.plain.copy = (copy_command){(char *)to + origin_of(to_box, to_pitch, to_slice),
                                  (const char *)from + origin_of(box, pitch, slice),
                                  {box->width, box->height, MAX(box->depth, 1)},
                                  {to_pitch, to_slice},
                                  {pitch, slice}};
    return list_add(CHECKED(list, handle), o, SYNCS);
}

/* Unlike a copy, a fill cannot reach ordinary memory. */
ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t handle, void *to,
                                          const void *pattern, size_t period, size_t bytes,
                                          SYNC_PARAMETERS) {
    ENTER();
    list *l = CHECKED(list, handle);
    const allocation *a = allocation_at(to);
    REFUSE_UNLESS(a && (!context_of(a) || context_of(a) == l->base.parent), INVALID_ARGUMENT);
    REFUSE_UNLESS(is_power_of_two(period) && bytes % period == 0 &&
                      period <= (l->ordinal == COMPUTE_ORDINAL ? MAX_PATTERN : 1),
                  INVALID_SIZE);
    REFUSE_UNLESS((uintptr_t)to % period == 0, UNSUPPORTED_ALIGNMENT);
    order o = {TRANSFER, .plain = {COMMAND_FILL, (uint32_t)period, .range = {to, bytes, 1, 1}}};
    memcpy(o.pattern, pattern, period);
    return list_add(l, o, SYNCS);
}

static ze_result_t add_hint(ze_command_list_handle_t handle, const void *pointer) {
    const allocation *a = allocation_at(pointer);
    REFUSE_UNLESS(a && a->type == ZE_MEMORY_TYPE_SHARED, INVALID_ARGUMENT);
    return list_add(CHECKED(list, handle), (order){NOTHING}, (syncs){0});
}

ze_result_t zeCommandListAppendMemoryPrefetch(ze_command_list_handle_t handle, const void *pointer,
                                              size_t bytes) {
    ENTER();
    return add_hint(handle, (const char *)pointer + bytes - 1);
}

ze_result_t zeCommandListAppendMemAdvise(ze_command_list_handle_t handle, ze_device_handle_t device,
                                         const void *pointer, size_t bytes,
                                         ze_memory_advice_t advice) {
    ENTER();
    CHECKED(gpu, device);
    REFUSE_UNLESS(advice <= ZE_MEMORY_ADVICE_BIAS_UNCACHED, INVALID_ENUMERATION);
    return add_hint(handle, (const char *)pointer + bytes - 1);
}

ze_result_t zeCommandListAppendHostFunction(ze_command_list_handle_t handle, void (*run)(void *),
                                            void *user, const void *next, SYNC_PARAMETERS) {
    ENTER();
    REFUSE_UNLESS(!next, INVALID_ARGUMENT);
    order o = {TRANSFER, .plain = {COMMAND_CALL, .call = {run, user}}};
    return list_add(CHECKED(list, handle), o, SYNCS);
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t handle,
                                            ze_kernel_handle_t launched,
                                            const ze_group_count_t *groups, SYNC_PARAMETERS) {
    ENTER();
    list *l = CHECKED(list, handle);
    kernel *k = CHECKED(kernel, launched);
    REQUIRE(l->ordinal == COMPUTE_ORDINAL, "a kernel is given to a copy engine");
    REQUIRE(gpu_within(l->engine.gpu, k->gpu), "a kernel is launched on another device");
    REQUIRE(k->state.size[0] && !memchr(k->is_set, false, k->code.facts.parameter_count),
            "a kernel is launched without its group size or an argument");
    for (uint32_t i = 0; i < k->code.facts.parameter_count; i++)
        REQUIRE(!k->named[i] || !k->named[i]->base.dead, "argument %u was set before a free", i);
    order o = order_copy(&(order){LAUNCH, .kernel = k, .launch = k->state});
    o.launch.groups = *groups;
    o.is_mutable = l->next_is_mutable;
    l->next_is_mutable = false;
    return list_add(l, o, SYNCS);
}

/* ---- Running regular lists ------------------------------------------------------------------- */

static list *runnable(ze_command_list_handle_t handle, const list *on) {
    list *l = CHECKED(list, handle);
    REQUIRE(!l->immediate && l->closed, "a list is run that is immediate or open");
    REQUIRE(!l->base.uses, "a list is submitted while the device still runs it");
    REQUIRE(l->ordinal == on->ordinal && l->engine.gpu == on->engine.gpu,
            "a list is run on another engine than its own");
    return l;
}

ze_result_t zeCommandListImmediateAppendCommandListsExp(ze_command_list_handle_t handle,
                                                        uint32_t count,
                                                        ze_command_list_handle_t *lists,
                                                        SYNC_PARAMETERS) {
    ENTER();
    list *on = CHECKED(list, handle);
    ze_result_t result = ZE_RESULT_SUCCESS;
    for (uint32_t i = 0; i < count && !result; i++) {
        list *l = runnable(lists[i], on);
        result = list_replay(on, &l->orders, &l->base,
                             (syncs){i + 1 == count ? signal : NULL, wait_count, waits});
    }
    return result;
}

/* A queue is a list with another name. */
ze_result_t zeCommandQueueCreate(ze_context_handle_t handle, ze_device_handle_t device,
                                 const ze_command_queue_desc_t *desc,
                                 ze_command_queue_handle_t *made) {
    ENTER();
    list *queue = list_create(handle, device, desc->ordinal);
    queue->base.kind = "queue";
    *made = (ze_command_queue_handle_t)queue;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueDestroy(ze_command_queue_handle_t handle) {
    ENTER_SURELY();
    list *queue = entity_check(handle, "queue");
    engine_stop(&queue->engine);
    entity_destroy(queue);
    return verdict;
}

ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t handle, uint32_t count,
                                              ze_command_list_handle_t *lists,
                                              ze_fence_handle_t fence) {
    ENTER();
    REFUSE_UNLESS(!fence, UNSUPPORTED_FEATURE);
    list *queue = entity_check(handle, "queue");
    for (uint32_t i = 0; i < count; i++) {
        list *l = runnable(lists[i], queue);
        engine_replay(&queue->engine, &l->orders, &l->base);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t handle, uint64_t timeout) {
    ENTER_SURELY();
    list *queue = entity_check(handle, "queue");
    return engine_await(&queue->engine, timeout) ? verdict : ZE_RESULT_NOT_READY;
}
