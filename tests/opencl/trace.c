/* A trace of commands that the device does not time, or has not reached. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <falx/opencl.h>
#include <string.h>

#include "trace/support/reader.h"

enum { COMMANDS = 17000, MOST_HELD = 16384 };

static bool is_untimed(const slice *s) { return strstr(text_of(s, "detail"), "no times"); }

SCENARIO(wrapped_without_profiling) {
    scenario_open();
    cl_command_queue handle =
        clCreateCommandQueue(falx_opencl_context(NULL, fixture.device, &err),
                             falx_opencl_device(fixture.device, &err), 0, NULL);
    falx_queue *queue =
        falx_opencl_wrap_queue(fixture.device, NULL, handle, FALX_APPLICATION_DESTROYS, &err);
    falx_barrier(queue, NULL, &err);
    falx_queue_release(queue);
    clReleaseCommandQueue(handle);
}

TEST(a_queue_without_profiling_shows_when_commands_were_issued) {
    assert_true(
        is_untimed(find_slice(trace_of(wrapped_without_profiling), "queue 2", "barrier", 0)));
}

SCENARIO(far_behind) {
    scenario_open();
    cl_event held = clCreateUserEvent(falx_opencl_context(NULL, fixture.device, &err), NULL);
    clEnqueueBarrierWithWaitList(falx_opencl_queue(fixture.queue, &err), 1, &held, NULL);
    for (int i = 0; i < COMMANDS; i++) falx_barrier(fixture.queue, NULL, &err);
    clSetUserEventStatus(held, CL_COMPLETE);
    assert_drains(fixture.queue);
    clReleaseEvent(held);
}

TEST(a_device_that_falls_far_behind_holds_up_nothing_and_loses_only_times) {
    const trace *t = trace_of(far_behind);
    assert_int_equal(count_slices(t, "queue", "barrier"), COMMANDS);
    assert_true(is_untimed(find_slice(t, "queue", "barrier", COMMANDS - MOST_HELD)));
    assert_false(is_untimed(find_slice(t, "queue", "barrier", COMMANDS - 1)));
}
