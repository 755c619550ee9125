/* What OpenCL needs at exit, beyond backends/exit.h. The threads of a CPU's driver must have
 * finished too, as PoCL's compile a kernel when they come to it. And a driver that has shut down
 * does not refuse calls, so a handler that runs before those which it registered at its start does.
 */
#include <stdlib.h>

#include "backends/opencl/internal.h"

/* Short, as the handler may find PoCL compiling with half of its LLVM gone. */
#define LAST_PATIENCE (10 * MILLISECOND)

static atomic_bool closed;
static lock guard;
static LIST_HEAD(, opencl_stream) streams;

void streams_add(opencl_stream *stream) {
    lock_acquire(&guard);
    LIST_INSERT_HEAD(&streams, stream, link);
    lock_release(&guard);
}

void streams_remove(opencl_stream *stream) {
    lock_acquire(&guard);
    LIST_REMOVE(stream, link);
    lock_release(&guard);
}

bool opencl_enter(void) {
    exit_enter();
    if (!closed) return true;
    exit_leave();
    return false;
}

static bool is_pending(cl_event event) {
    cl_int status = CL_COMPLETE;
    opencl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status > CL_COMPLETE;
}

static void await_commands(cl_command_queue queue, uint64_t deadline) {
    cl_event end = NULL;
    if (opencl.clEnqueueMarkerWithWaitList(queue, 0, NULL, &end) != CL_SUCCESS) return;
    opencl.clFlush(queue);
    while (is_pending(end) && exit_dally(deadline)) continue;
    opencl.clReleaseEvent(end);
}

static void await_streams(uint64_t deadline) {
    while (!lock_try(&guard))
        if (!exit_dally(deadline)) return;
    opencl_stream *stream;
    LIST_FOREACH(stream, &streams, link) {
        if (stream->context->device->is_cpu) await_commands(stream->handle, deadline);
    }
    lock_release(&guard);
}

static void refuse_calls(void) {
    closed = true;
    exit_await_callers(clock_now() + LAST_PATIENCE);
}

bool opencl_watch_exit(falx_error **err) {
    exit_also_await(await_streams);
    return atexit(refuse_calls) == 0 || fail_memory(err);
}
