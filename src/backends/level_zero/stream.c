/* Streams are immediate command lists. Where the driver does not keep one in order, a barrier
 * follows each command.
 *
 * A stream learns how far it has got when it is drained, and when one of the fences that it signals
 * is seen to be reached. It then drops its references for all uses up to there.
 */
#include <math.h>
#include <stdlib.h>

#include "backends/level_zero/internal.h"

/* After so many uses a stream that nobody marks gets a fence of its own, to bound what it holds. */
enum { MAX_UNSIGNALED = 1024 };

/* How long a reading of the two clocks is used. They drift by some microseconds meanwhile. */
#define CLOCK_PAIR_LIFE SECOND

/* ---- Uses: these need the lock --------------------------------------------------------------- */

static uint64_t uses_end(const zero_stream *stream) { return stream->base + stream->uses.count; }

static void drop_uses(zero_stream *stream, uint64_t end) {
    while (stream->base + stream->first < end) held_drop(stream->uses.at[stream->first++].thing);
    size_t left = stream->uses.count - stream->first;
    stream->unsignaled = MIN(stream->unsignaled, left);
    if (stream->first <= left) return;
    memmove(stream->uses.at, stream->uses.at + stream->first, left * sizeof(stream_use));
    stream->base += stream->first;
    stream->uses.count = left;
    stream->first = 0;
}

/* Unless it may `ask` the driver, it goes by what is known. */
static void drop_passed_uses(zero_stream *stream, bool ask) {
    size_t passed = stream->first;
    for (size_t i = passed; i < stream->uses.count - stream->unsignaled; i++) {
        zero_fence *signal = stream->uses.at[i].signal;
        if (!signal) continue;
        if (ask ? fence_poll(signal, NULL) != PROGRESS_DONE : !signal->reached) break;
        passed = i + 1;
    }
    drop_uses(stream, stream->base + passed);
}

void stream_note(zero_stream *stream, held *thing) {
    /* A graph that is replayed again and again is held once. */
    if (stream->unsignaled && uses_end(stream) > stream->sealed &&
        stream->uses.at[stream->uses.count - 1].thing == thing)
        return;
    thing->references++;
    stream->unsignaled++;
    array_push(&stream->uses, (stream_use){thing, NULL});
}

bool stream_is_capturing(const zero_stream *stream) {
    const zero_context *context = stream->list.context;
    return context->session->captures &&
           (uint32_t)newer_of(context)->zeCommandListIsGraphCaptureEnabledExt(
               stream->list.handle) == RESULT_QUERY_TRUE;
}

/* falx's own commands each end with a barrier, and the application's may not. */
static bool order_after_application(const zero_stream *stream, falx_error **err) {
    return !stream->exposed || list_order(&stream->list, err);
}

/* Marks come in pairs around a command, and both of a pair go by one reading of the clocks. */
static bool append_timestamp(zero_stream *stream, zero_fence *fence, falx_error **err) {
    fence->marked_ns = clock_now();
    if (stream->timed_marks % 2 == 0 && fence->marked_ns - stream->clocks.ns > CLOCK_PAIR_LIFE) {
        uint64_t host = 0, ticks = 0;
        if (!ZE(err, zeDeviceGetGlobalTimestamps, stream->list.context->device->handle, &host,
                &ticks))
            return false;
        /* The driver's host clock is not falx's. The earlier end of the call keeps times from lying
         * ahead of the waits that follow them. */
        stream->clocks = (clock_pair){fence->marked_ns, ticks};
    }
    fence->base = stream->clocks;
    stream->timed_marks++;
    return order_after_application(stream, err) &&
           ZE(err, zeCommandListAppendWriteGlobalTimestamp, stream->list.handle, fence->ticks, NULL,
              0, NULL);
}

static zero_fence *mark_locked(zero_stream *stream, fence_kind kind, falx_error **err) {
    drop_passed_uses(stream, true);
    zero_fence *fence = array_reserve(&stream->uses, 1, err)
                            ? fence_obtain(stream->list.context->session, kind, err)
                            : NULL;
    if (!fence) return NULL;
    bool stamped = kind == FENCE_TIMED && append_timestamp(stream, fence, err);
    bool ok = (stamped || kind != FENCE_TIMED) &&
              ZE(err, zeCommandListAppendBarrier, stream->list.handle, fence->event, 0, NULL);
    if (kind != FENCE_CAPTURED && (ok || stamped)) stream_note(stream, &fence->held);
    if (!ok) return held_drop(&fence->held), NULL;
    if (kind == FENCE_CAPTURED) return fence;
    fence->stream = stream;
    stream->uses.at[stream->uses.count - 1].signal = fence;
    stream->unsignaled = 0;
    return fence;
}

bool stream_make_room(zero_stream *stream, falx_error **err) {
    if (stream->unsignaled >= MAX_UNSIGNALED) {
        zero_fence *fence = mark_locked(stream, FENCE_PLAIN, err);
        if (!fence) return false;
        held_drop(&fence->held);
    }
    return array_reserve(&stream->uses, 1, err);
}

/* ---- Streams --------------------------------------------------------------------------------- */

zero_stream *stream_around(const zero_context *context, ze_command_list_handle_t handle,
                           falx_error **err) {
    zero_stream *stream = malloc(sizeof *stream);
    if (!stream) return fail_memory(err), NULL;
    *stream = (zero_stream){{handle, context}, HANDLE_KEPT, true};
    return stream;
}

static ze_result_t create_list(zero_list *list) {
    const zero_context *context = list->context;
    return ZE_RESULT(
        zeCommandListCreateImmediate, context->session->handle, context->device->handle,
        ZE_DESC(command_queue, COMMAND_QUEUE, NULL, .ordinal = context->device->ordinal,
                .flags = list->in_order ? QUEUE_FLAG_IN_ORDER : 0,
                .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS),
        &list->handle);
}

static native_stream *create(native_context *native, falx_error **err) {
    const zero_context *context = (zero_context *)native;
    zero_stream *stream = malloc(sizeof *stream);
    if (!stream) return fail_memory(err), NULL;
    *stream = (zero_stream){{NULL, context, newer_of(context)->in_order}};
    ze_result_t result = create_list(&stream->list);
    /* The validation layer of an older loader refuses the flag. */
    if (result == ZE_RESULT_ERROR_INVALID_ENUMERATION && stream->list.in_order) {
        stream->list.in_order = false;
        result = create_list(&stream->list);
    }
    if (result_check(err, "zeCommandListCreateImmediate", result)) return (native_stream *)stream;
    free(stream);
    return NULL;
}

static bool drain_once(zero_stream *stream, falx_error **err) {
    const newer_calls *newer = newer_of(stream->list.context);
    lock_acquire(&stream->lock);
    zero_fence *fence =
        newer->zeCommandListHostSynchronize ? NULL : mark_locked(stream, FENCE_PLAIN, err);
    uint64_t end = stream->sealed = uses_end(stream);
    lock_release(&stream->lock);
    bool ok = newer->zeCommandListHostSynchronize
                  ? NEWER(err, newer, zeCommandListHostSynchronize, stream->list.handle, UINT64_MAX)
                  : fence && fence_await(fence, err);
    if (fence) held_drop(&fence->held);
    if (!ok) return false;
    lock_acquire(&stream->lock);
    drop_uses(stream, end);
    lock_release(&stream->lock);
    return true;
}

/* The core frees what the commands used even after a failure, so it is worth a second try. */
static bool drain(native_stream *native, falx_error **err) {
    if (drain_once((zero_stream *)native, err)) return true;
    drain_once((zero_stream *)native, NULL);
    return false;
}

static void destroy(native_stream *native) {
    zero_stream *stream = (zero_stream *)native;
    /* The core knows neither of waits and marks nor of the application's commands. */
    if (stream->first < stream->uses.count || (stream->exposed && stream->origin != HANDLE_KEPT))
        drain(native, NULL);
    if (stream->origin != HANDLE_KEPT) ZE_RESULT(zeCommandListDestroy, stream->list.handle);
    drop_uses(stream, uses_end(stream));
    free(stream->uses.at);
    free(stream);
}

static bool issue(native_stream *native, const command *c, falx_error **err) {
    zero_stream *stream = (zero_stream *)native;
    const zero_context *context = stream->list.context;
    if (c->kind == COMMAND_GRAPH) return graph_issue(stream, c->graph, err);
    detour way;
    if (!detour_find(context, c, &way, err)) return false;
    if (way.reader || way.writer) return drain(native, err) && detour_run(context, c, way, err);

    lock_acquire(&stream->lock);
    bool ok = order_after_application(stream, err) && list_append(&stream->list, c, err) &&
              list_order(&stream->list, err);
    bool capturing = !ok && stream_is_capturing(stream);
    lock_release(&stream->lock);
    /* A part of it may have been appended, and a command that fails counts as over. */
    if (!ok && !capturing) drain(native, NULL);
    return ok;
}

/* ---- Fences ---------------------------------------------------------------------------------- */

static native_fence *mark(native_stream *native, bool timed, falx_error **err) {
    zero_stream *stream = (zero_stream *)native;
    lock_acquire(&stream->lock);
    fence_kind kind = timed ? FENCE_TIMED : FENCE_PLAIN;
    zero_fence *fence =
        mark_locked(stream, stream_is_capturing(stream) ? FENCE_CAPTURED : kind, err);
    lock_release(&stream->lock);
    return (native_fence *)fence;
}

/* An event belongs to one context. That of an application is awaited on the host too, so that no
 * device still refers to it once it has been released. */
static bool can_follow(native_context *context, native_context *source, native_fence *fence) {
    return ((zero_context *)context)->session == ((zero_context *)source)->session &&
           (!fence || ((zero_fence *)fence)->origin == HANDLE_OWN);
}

static bool follow(native_stream *native, native_fence *awaited, falx_error **err) {
    zero_stream *stream = (zero_stream *)native;
    zero_fence *fence = (zero_fence *)awaited;
    if (fence->reached) return true;
    if (fence->session != stream->list.context->session || fence->origin != HANDLE_OWN)
        return fence_await(fence, err);
    bool captured = fence->kind == FENCE_CAPTURED;
    lock_acquire(&stream->lock);
    bool ok = (captured || stream_make_room(stream, err)) &&
              ZE(err, zeCommandListAppendWaitOnEvents, stream->list.handle, 1, &fence->event);
    if (ok && !captured) stream_note(stream, &fence->held);
    lock_release(&stream->lock);
    return ok;
}

static progress poll_fence(native_fence *fence, falx_error **err) {
    return fence_poll((zero_fence *)fence, err);
}

static bool await(native_fence *native, falx_error **err) {
    zero_fence *fence = (zero_fence *)native;
    if (!fence_await(fence, err)) return false;
    if (fence->stream && lock_try(&fence->stream->lock)) {
        drop_passed_uses(fence->stream, false);
        lock_release(&fence->stream->lock);
    }
    return true;
}

static bool time_of(native_fence *native, uint64_t *ns, falx_error **err) {
    (void)err;
    const zero_fence *fence = (zero_fence *)native;
    const zero_device *device = fence->stream->list.context->device;
    uint64_t ticks = (*fence->ticks - fence->base.ticks) & device->tick_mask;
    *ns =
        MAX(fence->base.ns + (uint64_t)llround((double)ticks * device->tick_ns), fence->marked_ns);
    return true;
}

static void release(native_fence *fence) { held_drop(&((zero_fence *)fence)->held); }

const stream_ops zero_stream_ops = {
    .create = create,
    .destroy = destroy,
    .issue = issue,
    .drain = drain,
    .mark = mark,
    .can_follow = can_follow,
    .follow = follow,
    .poll = poll_fence,
    .await = await,
    .time = time_of,
    .release = release,
};
