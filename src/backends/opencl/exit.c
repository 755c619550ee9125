/* The process's exit. Drivers tear themselves down in exit handlers, and crash if they are in use
 * then: by a thread of falx's or the application's that is in a call, or by one of their own.
 * PoCL's compile a kernel when they come to it. A driver's compiler registers more handlers as it
 * runs, so none of falx's can be sure to come first. An exit therefore has two steps here.
 *
 * The main thread's thread-local destructors run before all handlers. There other threads are held
 * back from the drivers, and what is under way gets time to end. The application's own handlers may
 * need those threads, so they are let go again if the exit takes long.
 *
 * A handler that runs before those which the drivers registered at their start then refuses all
 * calls. An exit from another thread has only this step. */
#include <unistd.h>

#include "backends/opencl/internal.h"

/* A kernel may never end, nor a wait for it. */
#define PATIENCE (2 * SECOND)
#define HOLD (200 * MILLISECOND)
/* Short, as the second step may find PoCL compiling with half of its LLVM gone. */
#define LAST_PATIENCE (10 * MILLISECOND)

atomic_bool opencl_exiting;
atomic_uint opencl_callers;

static _Atomic pid_t owner; /* a forked child has none of the threads */
static _Atomic uint64_t held_until;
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

static bool dally(uint64_t deadline) {
    if (clock_now() >= deadline) return false;
    thread_sleep(100 * MICROSECOND);
    return true;
}

bool opencl_enter_late(void) {
    if (gettid() != owner) {
        opencl_leave();
        while (!closed && dally(held_until)) continue;
        opencl_callers++;
    }
    if (!closed) return true;
    opencl_leave();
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
    while (is_pending(end) && dally(deadline)) continue;
    opencl.clReleaseEvent(end);
}

static void await_streams(uint64_t deadline) {
    while (!lock_try(&guard))
        if (!dally(deadline)) return;
    opencl_stream *stream;
    LIST_FOREACH(stream, &streams, link) {
        if (stream->context->device->is_cpu) await_commands(stream->handle, deadline);
    }
    lock_release(&guard);
}

static void hold_back(void *unused) {
    (void)unused;
    held_until = FOREVER;
    opencl_exiting = true;
    if (owner && getpid() == owner) {
        uint64_t deadline = clock_now() + PATIENCE;
        while (opencl_callers && dally(deadline)) continue;
        await_streams(deadline);
    }
    held_until = clock_now() + HOLD;
}

static void refuse_calls(void) {
    closed = true;
    opencl_exiting = true;
    uint64_t deadline = clock_now() + LAST_PATIENCE;
    while (opencl_callers && dally(deadline)) continue;
}

/* What C++ compilers call for a thread_local object. C11 has no destructors that run at exit. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *within_library);

__attribute__((constructor)) static void watch_main_thread(void) {
    if (gettid() == getpid()) __cxa_thread_atexit_impl(hold_back, NULL, &streams);
}

void opencl_claim_process(void) { owner = getpid(); }

bool opencl_watch_exit(falx_error **err) { return atexit(refuse_calls) == 0 || fail_memory(err); }
