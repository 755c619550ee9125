/* Graphs. One that falx builds is a regular command list, with a barrier only where an item follows
 * another since the last barrier. One that the driver has captured is its own executable graph.
 *
 * A driver may rewrite a list as it submits it, so a run waits on the host for the one before. A
 * driver that cannot append a list to a stream runs it from a queue of the graph's own, and the
 * stream waits for an event at the list's end.
 */
#include <stdlib.h>

#include "backends/level_zero/internal.h"

typedef struct zero_capture {
    held held; /* the driver needs it for as long as any graph made from it */
    const newer_calls *newer;
    recorded_handle handle;
} zero_capture;

typedef struct graph_slot {
    const function *function; /* null unless the item is a launch that can be changed */
    uint64_t id;
} graph_slot;

typedef struct zero_graph {
    held held;
    zero_list list; /* its context is valid only until the core has destroyed the graph */
    graph_slot *slots;
    bool open;    /* changed since it was last closed */
    bool running; /* appended to a stream, and not yet seen to have signaled `end` */
    ze_command_queue_handle_t queue;
    zero_fence *end;
    zero_capture *capture;
    executable_handle executable;
} zero_graph;

static void graph_free(held *thing) {
    zero_graph *graph = (zero_graph *)thing;
    if (graph->queue) {
        ZE_RESULT(zeCommandQueueSynchronize, graph->queue, UINT64_MAX);
        ZE_RESULT(zeCommandQueueDestroy, graph->queue);
    }
    if (graph->list.handle) ZE_RESULT(zeCommandListDestroy, graph->list.handle);
    if (graph->end) held_drop(&graph->end->held);
    if (graph->executable)
        RESULT_OF(*graph->capture->newer, zeExecutableGraphDestroyExt, graph->executable);
    if (graph->capture) held_drop(&graph->capture->held);
    free(graph->slots);
    free(graph);
}

static zero_graph *graph_new(native_context *context, falx_error **err) {
    zero_graph *graph = malloc(sizeof *graph);
    if (!graph) return fail_memory(err), NULL;
    *graph = (zero_graph){{1, graph_free}, {NULL, (zero_context *)context}};
    return graph;
}

static void destroy(native_graph *graph) { held_drop(&((zero_graph *)graph)->held); }

/* ---- Building -------------------------------------------------------------------------------- */

static bool holds(native_context *native, const command *c) {
    detour way;
    return c->kind != COMMAND_GRAPH && detour_find((zero_context *)native, c, &way, NULL) &&
           !way.reader && !way.writer;
}

static bool open_list(zero_graph *graph, size_t count, falx_error **err) {
    const zero_context *context = graph->list.context;
    const zero_device *device = context->device;
    ze_context_handle_t handle = context->session->handle;
    flags_desc changeable = {{STYPE_MUTABLE_LIST}};
    if (!(graph->slots = calloc(count + 1, sizeof *graph->slots))) return fail_memory(err);
    if (!ZE(err, zeCommandListCreate, handle, device->handle,
            ZE_DESC(command_list, COMMAND_LIST, device->mutable_lists ? &changeable : NULL,
                    .commandQueueGroupOrdinal = device->ordinal),
            &graph->list.handle))
        return false;
    return (graph->end = fence_obtain(context->session, FENCE_PLAIN, err)) &&
           (newer_of(context)->zeCommandListImmediateAppendCommandListsExp ||
            ZE(err, zeCommandQueueCreate, handle, device->handle,
               ZE_DESC(command_queue, COMMAND_QUEUE, NULL, .ordinal = device->ordinal,
                       .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS),
               &graph->queue));
}

static bool add_item(zero_graph *graph, graph_slot *slot, const command *c, falx_error **err) {
    const zero_list *list = &graph->list;
    if (c->kind == COMMAND_LAUNCH && list->context->device->mutable_lists) {
        const flags_desc all = {{STYPE_MUTABLE_ID}, MUTABLE_LAUNCH_FLAGS};
        if (!NEWER(err, newer_of(list->context), zeCommandListGetNextCommandIdExp, list->handle,
                   &all, &slot->id))
            return false;
        slot->function = c->launch.function;
    }
    return list_append(list, c, err);
}

static bool add_items(zero_graph *graph, const graph_item *items, size_t count, falx_error **err) {
    size_t settled = 0; /* the items before the last barrier */
    for (size_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < items[i].after_count; j++) {
            if (items[i].after[j] < settled) continue;
            if (!list_order(&graph->list, err)) return false;
            settled = i;
        }
        if (!add_item(graph, &graph->slots[i], items[i].command, err)) return false;
    }
    return ZE(err, zeCommandListAppendBarrier, graph->list.handle,
              graph->queue ? graph->end->event : NULL, 0, NULL) &&
           ZE(err, zeCommandListClose, graph->list.handle);
}

static native_graph *build(native_context *context, const graph_item *items, size_t count,
                           falx_error **err) {
    zero_graph *graph = graph_new(context, err);
    if (!graph) return NULL;
    if (open_list(graph, count, err) && add_items(graph, items, count, err))
        return (native_graph *)graph;
    graph_free(&graph->held);
    return NULL;
}

/* The driver changes only a list that is at rest. One that a stream still holds is built again,
 * which is quicker than waiting for it. */
static bool update(native_graph *native, size_t item, const command *c) {
    zero_graph *graph = (zero_graph *)native;
    const graph_slot *slot = &graph->slots[item];
    if (c->kind != COMMAND_LAUNCH || c->launch.function != slot->function ||
        graph->held.references > 1 || !mutate_launch(&graph->list, slot->id, c))
        return false;
    graph->open = true;
    return true;
}

/* ---- Running --------------------------------------------------------------------------------- */

/* The stream has drained, and so has the previous run, which it follows. */
static bool run_from_queue(zero_graph *graph, const zero_list *stream, falx_error **err) {
    ze_event_handle_t *end = &graph->end->event;
    if (!ZE(err, zeCommandQueueSynchronize, graph->queue, UINT64_MAX) ||
        !ZE(err, zeEventHostReset, *end) ||
        !ZE(err, zeCommandQueueExecuteCommandLists, graph->queue, 1, &graph->list.handle, NULL))
        return false;
    if (ZE(err, zeCommandListAppendWaitOnEvents, stream->handle, 1, end)) return true;
    ZE_RESULT(zeCommandQueueSynchronize, graph->queue, UINT64_MAX);
    return false;
}

static bool append_run(zero_stream *stream, zero_graph *graph, falx_error **err) {
    const zero_list *list = &stream->list;
    const newer_calls *newer = newer_of(list->context);
    if (graph->queue) return run_from_queue(graph, list, err);
    if (stream->exposed && !list_order(list, err)) return false;
    if (graph->executable)
        return NEWER(err, newer, zeCommandListAppendGraphExt, list->handle, graph->executable, NULL,
                     NULL, 0, NULL);
    return graph->running = NEWER(err, newer, zeCommandListImmediateAppendCommandListsExp,
                                  list->handle, 1, &graph->list.handle, graph->end->event, 0, NULL);
}

static bool await_last_run(zero_graph *graph, falx_error **err) {
    if (graph->running && (!ZE(err, zeEventHostSynchronize, graph->end->event, UINT64_MAX) ||
                           !ZE(err, zeEventHostReset, graph->end->event)))
        return false;
    graph->running = false;
    return true;
}

bool graph_issue(zero_stream *stream, native_graph *native, falx_error **err) {
    zero_graph *graph = (zero_graph *)native;
    if (!await_last_run(graph, err)) return false;
    if (graph->open && !ZE(err, zeCommandListClose, graph->list.handle)) return false;
    graph->open = false;
    if (graph->queue && !zero_stream_ops.drain((native_stream *)stream, err)) return false;
    lock_acquire(&stream->lock);
    bool ok = stream_make_room(stream, err) && append_run(stream, graph, err);
    if (ok) stream_note(stream, &graph->held);
    ok = ok && (graph->queue || list_order(&stream->list, err));
    lock_release(&stream->lock);
    return ok;
}

/* ---- Capturing ------------------------------------------------------------------------------- */

static bool begin_capture(native_stream *native, falx_error **err) {
    zero_stream *stream = (zero_stream *)native;
    const zero_context *context = stream->list.context;
    if (stream->origin == HANDLE_OWN && !stream->list.in_order)
        return fail(err, FALX_UNSUPPORTED,
                    "capturing needs in-order lists, which the loader refuses");
    lock_acquire(&stream->lock);
    bool ok =
        NEWER(err, newer_of(context), zeCommandListBeginGraphCaptureExt, stream->list.handle, NULL);
    context->session->captures += ok;
    lock_release(&stream->lock);
    return ok;
}

static void capture_free(held *thing) {
    zero_capture *capture = (zero_capture *)thing;
    RESULT_OF(*capture->newer, zeGraphDestroyExt, capture->handle);
    free(capture);
}

static native_capture *end_capture(native_stream *native, falx_error **err) {
    zero_stream *stream = (zero_stream *)native;
    const zero_context *context = stream->list.context;
    const newer_calls *newer = newer_of(context);
    recorded_handle handle = NULL;
    lock_acquire(&stream->lock);
    bool ok =
        NEWER(err, newer, zeCommandListEndGraphCaptureExt, stream->list.handle, NULL, &handle);
    context->session->captures--;
    lock_release(&stream->lock);
    zero_capture *capture = ok ? malloc(sizeof *capture) : NULL;
    if (capture) *capture = (zero_capture){{1, capture_free}, newer, handle};
    else if (handle) RESULT_OF(*newer, zeGraphDestroyExt, handle);
    if (ok && !capture) (void)fail_memory(err);
    return (native_capture *)capture;
}

/* The driver tells only whether there is anything. */
static size_t capture_size(native_capture *native) {
    const zero_capture *capture = (zero_capture *)native;
    return (uint32_t)RESULT_OF(*capture->newer, zeGraphIsEmptyExt, capture->handle) !=
           RESULT_QUERY_TRUE;
}

static bool capture_dot(native_capture *native, const char *path, bool verbose, falx_error **err) {
    const zero_capture *capture = (zero_capture *)native;
    const flags_desc mode = {{STYPE_DUMP}, verbose ? DUMP_DETAILED : DUMP_SIMPLE};
    ze_result_t result =
        RESULT_OF(*capture->newer, zeGraphDumpContentsExt, capture->handle, path, &mode);
    return result == ZE_RESULT_SUCCESS ||
           fail(err, FALX_INVALID, "the driver could not write \"%s\" (%#x)", path, result);
}

static native_graph *instantiate(native_context *context, native_capture *native,
                                 falx_error **err) {
    zero_graph *graph = graph_new(context, err);
    if (!graph) return NULL;
    graph->capture = (zero_capture *)native;
    graph->capture->held.references++;
    if (NEWER(err, graph->capture->newer, zeGraphInstantiateExt, graph->capture->handle, NULL,
              &graph->executable))
        return (native_graph *)graph;
    graph_free(&graph->held);
    return NULL;
}

static void release_capture(native_capture *capture) {
    held_drop(&((zero_capture *)capture)->held);
}

const graph_ops zero_graph_ops = {
    .holds = holds,
    .build = build,
    .update = update,
    .destroy = destroy,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .capture_size = capture_size,
    .capture_dot = capture_dot,
    .instantiate = instantiate,
    .release_capture = release_capture,
};
