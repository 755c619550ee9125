/* Streams, which are in-order command queues, and fences, which are events. OpenCL may hold
 * commands back until a flush, so issuing and marking end with that.
 *
 * A driver for CPUs makes an event for every command anyway, while a marker, or the one within
 * clFinish, costs it as much as a launch. So there a stream keeps the event of its last command,
 * for the next fence or wait. Whatever else is enqueued clears that afterwards.
 */
#include "backends/opencl/internal.h"

static native_stream *create_with(native_context *native, cl_command_queue_properties properties,
                                  falx_error **err) {
    opencl_context *context = (opencl_context *)native;
    opencl_stream *stream = malloc(sizeof *stream);
    if (!stream) return fail_memory(err), NULL;
    *stream = (opencl_stream){.context = context};
    if (!CL_MAKE(err, stream->handle, clCreateCommandQueue, context->realm->handle,
                 context->device->handle, properties))
        return free(stream), NULL;
    streams_add(stream);
    return (native_stream *)stream;
}

static native_stream *create(native_context *native, falx_error **err) {
    return create_with(native, 0, err);
}

static native_stream *create_timed(native_context *native, falx_error **err) {
    return create_with(native, CL_QUEUE_PROFILING_ENABLE, err);
}

/* With the lock. Takes over the reference. */
static void set_last(opencl_stream *stream, cl_event event) {
    if (stream->last) CL(NULL, clReleaseEvent, stream->last);
    stream->last = event;
}

static void clear_last(opencl_stream *stream) {
    lock_acquire(&stream->guard);
    set_last(stream, NULL);
    lock_release(&stream->guard);
}

/* The reference, or null. The application may have enqueued more on a queue that it knows. */
static cl_event take_last(opencl_stream *stream) {
    if (stream->context->realm->has_outside_work) return NULL;
    lock_acquire(&stream->guard);
    cl_event last = stream->last;
    stream->last = NULL;
    lock_release(&stream->guard);
    return last;
}

static void destroy(native_stream *native) {
    streams_remove((opencl_stream *)native);
    clear_last((opencl_stream *)native);
    CL(NULL, clReleaseCommandQueue, ((opencl_stream *)native)->handle);
    free(native);
}

/* ---- Commands -------------------------------------------------------------------------------- */

static bool prefetch(const opencl_stream *stream, const range_command *range, falx_error **err) {
    const opencl_platform *platform = platform_of(stream->context);
    const opencl_device *device = stream->context->device;
    if (range->kind != FALX_MEMORY_SHARED || platform->model != MODEL_USM ||
        !device->shares_concurrently || device->is_cpu)
        return true;
    return CL_IN(platform->calls, err, clEnqueueMigrateMemINTEL, stream->handle, range->start,
                 range->bytes, 0, 0, NULL, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): a graph holds no graph. */
bool opencl_enqueue(const opencl_stream *stream, const command *c, falx_error **err) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return opencl_launch(stream, c, NULL, err);
    case COMMAND_COPY: return opencl_copy(stream, &c->copy, err);
    case COMMAND_FILL: return opencl_fill(stream, c, err);
    case COMMAND_PREFETCH: return prefetch(stream, &c->range, err);
    case COMMAND_GRAPH: return opencl_replay(stream, c->graph, err);
    case COMMAND_CALL:
        return CL(err, clFinish, stream->handle) && (c->call.run(c->call.user), true);
    default: return true; /* OpenCL defines no advice. */
    }
}

static bool gives_event(const opencl_stream *stream, const command *c) {
    const opencl_context *context = stream->context;
    return context->device->is_cpu &&
           (c->kind == COMMAND_LAUNCH ||
            (c->kind == COMMAND_COPY && c->copy.extent[1] * c->copy.extent[2] == 1 &&
             platform_of(context)->model != MODEL_BUFFERS && !context->realm->stand_ins));
}

static bool enqueue_last(opencl_stream *stream, const command *c, falx_error **err) {
    if (!gives_event(stream, c)) {
        bool ok = opencl_enqueue(stream, c, err);
        clear_last(stream);
        return ok;
    }
    cl_event done = NULL;
    lock_acquire(&stream->guard);
    bool ok = c->kind == COMMAND_LAUNCH ? opencl_launch(stream, c, &done, err)
                                        : opencl_copy_pointers(stream, c->copy.to, c->copy.from,
                                                               c->copy.extent[0], &done, err);
    set_last(stream, ok ? done : NULL);
    lock_release(&stream->guard);
    return ok;
}

static bool issue(native_stream *native, const command *c, falx_error **err) {
    opencl_stream *stream = (opencl_stream *)native;
    if (enqueue_last(stream, c, err) && CL(err, clFlush, stream->handle)) return true;
    /* The core forgets a refused command, so no part of it may still be touching memory. */
    CL(NULL, clFinish, stream->handle);
    return false;
}

/* ---- Waiting --------------------------------------------------------------------------------- */

static bool await_event(cl_event event, falx_error **err) {
    cl_int status = CL_STATUS(opencl, clWaitForEvents, 1, &event), cause = CL_COMPLETE;
    if (status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST &&
        CL_GET(NULL, &cause, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) &&
        cause < CL_COMPLETE)
        return opencl_check(err, "a command", cause);
    return opencl_check(err, "clWaitForEvents", status);
}

/* clFinish need not tell of a command that ended abnormally. A wait that fails need not have
 * waited. */
static bool drain(native_stream *native, falx_error **err) {
    opencl_stream *stream = (opencl_stream *)native;
    cl_event last = take_last(stream);
    if (!last) return CL(err, clFinish, stream->handle);
    bool reached = await_event(last, err);
    CL(NULL, clReleaseEvent, last);
    if (!reached) CL(NULL, clFinish, stream->handle);
    return reached;
}

/* ---- Fences ---------------------------------------------------------------------------------- */

static void release(native_fence *native) {
    opencl_fence *fence = (opencl_fence *)native;
    if (fence->event) CL(NULL, clReleaseEvent, fence->event);
    free(fence);
}

static bool enqueue_marker(opencl_stream *stream, cl_event *event, falx_error **err) {
    bool ok = CL(err, clEnqueueMarkerWithWaitList, stream->handle, 0, NULL, event);
    clear_last(stream);
    return ok;
}

static native_fence *mark(native_stream *native, bool timed, falx_error **err) {
    opencl_stream *stream = (opencl_stream *)native;
    opencl_fence *fence = malloc(sizeof *fence);
    if (!fence) return fail_memory(err), NULL;
    *fence = (opencl_fence){NULL, stream->context, {timed ? clock_now() : 0}};
    bool ok = ((!timed && (fence->event = take_last(stream))) ||
               enqueue_marker(stream, &fence->event, err)) &&
              CL(err, clFlush, stream->handle);
    if (timed) fence->marked_ns[1] = clock_now();
    return ok ? (native_fence *)fence : (release((native_fence *)fence), NULL);
}

static bool can_follow(native_context *context, native_context *source, native_fence *fence) {
    (void)fence;
    return ((opencl_context *)context)->realm->handle == ((opencl_context *)source)->realm->handle;
}

static bool follow(native_stream *native, native_fence *fence, falx_error **err) {
    opencl_stream *stream = (opencl_stream *)native;
    bool ok = CL(err, clEnqueueBarrierWithWaitList, stream->handle, 1,
                 &((opencl_fence *)fence)->event, NULL);
    clear_last(stream);
    return ok;
}

static bool await(native_fence *native, falx_error **err) {
    return await_event(((opencl_fence *)native)->event, err);
}

/* Asking for an event's status is no synchronisation point: only a wait makes the command's writes
 * visible. */
static progress poll_fence(native_fence *native, falx_error **err) {
    cl_int status = CL_COMPLETE;
    if (!CL_GET(err, &status, clGetEventInfo, ((opencl_fence *)native)->event,
                CL_EVENT_COMMAND_EXECUTION_STATUS))
        return PROGRESS_FAILED;
    if (status > CL_COMPLETE) return PROGRESS_PENDING;
    return opencl_check(err, "a command", status) && await(native, err) ? PROGRESS_DONE
                                                                        : PROGRESS_FAILED;
}

/* The device stamps a marker as it is queued, between two readings of the host's clock. That bounds
 * the offset between the clocks, which moves only as far as it must, so that times stay in order.
 * Intel's CPU runtime leaves that stamp zero, and the later ones give looser bounds. */
static bool time_of(native_fence *native, uint64_t *ns, falx_error **err) {
    opencl_fence *fence = (opencl_fence *)native;
    cl_ulong queued = 0, sent = 0, reached = 0;
    if ((*ns = fence->reached_ns)) return true;
    if (!CL_GET(err, &queued, clGetEventProfilingInfo, fence->event, CL_PROFILING_COMMAND_QUEUED) ||
        !CL_GET(err, &sent, clGetEventProfilingInfo, fence->event, CL_PROFILING_COMMAND_SUBMIT) ||
        !CL_GET(err, &reached, clGetEventProfilingInfo, fence->event, CL_PROFILING_COMMAND_END))
        return false;
    int64_t least = (int64_t)(fence->marked_ns[0] - (queued ? queued : sent));
    int64_t most = (int64_t)(queued ? fence->marked_ns[1] - queued : clock_now() - reached);
    int64_t offset = fence->context->clock_offset;
    if (offset > most) offset = queued ? most : least;
    fence->context->clock_offset = offset = MAX(offset, least);
    fence->reached_ns = *ns = reached + (uint64_t)offset;
    return true;
}

const stream_ops opencl_stream_ops = {
    .create = create,
    .create_timed = create_timed,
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
