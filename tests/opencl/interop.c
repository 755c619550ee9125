/* An application that uses OpenCL itself, beside falx. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <falx/opencl.h>

#include "support/buffers.h"

static const char *source =
    "kernel void add(global int *x, long a, local int *l) { *l = a; *x += *l; }";

#define EACH_DESTROYER(who) \
    for (falx_destroyer who = FALX_APPLICATION_DESTROYS; (who) <= FALX_LIBRARY_DESTROYS; (who)++)

/* Drivers and falx both drop some references a little later. */
#define assert_count(query, handle, name, expected)                                       \
    do {                                                                                  \
        cl_uint count_ = 0;                                                               \
        for (int try_ = 0; try_ < 500 && count_ != (expected); try_++) {                  \
            assert_int_equal(query(handle, name, sizeof count_, &count_, NULL), 0);       \
            if (count_ != (expected)) falx_queue_wait(fixture.queue, NULL), test_pause(); \
        }                                                                                 \
        assert_int_equal(count_, expected);                                               \
    } while (0)

static cl_device_id device(void) { return falx_opencl_device(fixture.device, &err); }
static cl_context default_context(void) { return falx_opencl_context(NULL, fixture.device, &err); }

static cl_context new_context(void) {
    cl_device_id id = device();
    return clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
}

static cl_program new_program(const char *options) {
    cl_program program = clCreateProgramWithSource(default_context(), 1, &source, NULL, NULL);
    cl_device_id id = device();
    if (options) assert_int_equal(clBuildProgram(program, 1, &id, options, NULL, NULL), 0);
    return program;
}

static void add(falx_kernel *kernel, falx_buffer *x, int64_t a) {
    test_run(.kernel = kernel, .global = {1},
             FALX_ARGS(falx_use_range(x, FALX_READ_WRITE, 0, 4), falx_i64(a), falx_local(4)));
}

TEST(nat_1_yielded_handles_lead_back) {
    cl_platform_id platform = NULL;
    clGetDeviceInfo(device(), CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    assert_ptr_equal(falx_opencl_platform(fixture.info->platform, &err), platform);
    assert_ptr_equal(falx_opencl_find_platform(platform, &err), fixture.info->platform);
    assert_ptr_equal(falx_opencl_find_device(device(), &err), fixture.device);

    falx_program *program = test_program(source, NULL);
    falx_kernel *kernel = falx_program_kernel(program, "add", &err);
    cl_program owner = NULL;
    clGetKernelInfo(falx_opencl_kernel(kernel, &err), CL_KERNEL_PROGRAM, sizeof(cl_program), &owner,
                    NULL);
    assert_ptr_equal(falx_opencl_program(program, &err), owner);
    assert_ptr_equal(falx_opencl_find_kernel(program, falx_opencl_kernel(kernel, &err), &err),
                     kernel);

    int value = 0;
    cl_event event = falx_opencl_event(test_store(fixture.queue, &value, 6, NULL), &err);
    assert_int_equal(clWaitForEvents(1, &event), 0);
    assert_int_equal(value, 6);
    assert_refused(falx_native_queue(FALX_BACKEND_CUDA, fixture.queue, &err), FALX_INVALID, "cuda");
}

TEST(nat_3_contexts_and_queues) {
    EACH_DESTROYER(who) {
        cl_context context = new_context();
        cl_command_queue queue = clCreateCommandQueue(context, device(), 0, NULL);
        if (who == FALX_LIBRARY_DESTROYS) clRetainContext(context), clRetainCommandQueue(queue);
        falx_context *c = falx_opencl_wrap_context(fixture.device, context, who, &err);
        falx_queue *q = falx_opencl_wrap_queue(fixture.device, c, queue, who, &err);
        assert_ptr_equal(falx_opencl_queue(q, &err), queue);

        /* No cl_event can cross from one context to the other. */
        int x = 0, y = 0;
        falx_event *first = NULL;
        falx_fill(q, &x, &(int){3}, sizeof x, 1, FALX_SYNC(.event = &first), &err);
        falx_copy(fixture.queue, &y, &x, sizeof y, FALX_SYNC(FALX_AFTER(first)), &err);
        assert_drains(fixture.queue);
        assert_int_equal(y, 3);

        falx_event_release(first);
        falx_queue_release(q);
        falx_context_release(c);
        clFinish(queue);
        assert_count(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT, 1);
        clReleaseCommandQueue(queue);
        assert_count(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT, 1);
        clReleaseContext(context);
    }
}

TEST(nat_3_programs) {
    EACH_DESTROYER(who) {
        cl_program program =
            new_program(who == FALX_LIBRARY_DESTROYS ? "-cl-kernel-arg-info" : "-w");
        if (who == FALX_LIBRARY_DESTROYS) clRetainProgram(program);
        falx_program *p = falx_opencl_wrap_program(fixture.device, NULL, program, who, &err);
        falx_buffer *x = test_buffer(.bytes = 4, .data = &(int){1});
        add(falx_program_kernel(p, "add", &err), x, 20);
        assert_int_equal(test_peek(x, 0), 21);
        falx_program_release(p);
        assert_drains(fixture.queue);
        assert_count(clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT, 1);
        clReleaseProgram(program);
    }
}

/* A wait or an event may go by the last command that falx enqueued, but only if nothing follows. */
TEST(que_2_waits_and_events_cover_all_that_is_on_the_queue) {
    falx_kernel *kernel = test_kernel(source, "add");
    falx_buffer *x = test_buffer(.bytes = 4);
    test_set(fixture.queue, x, 0, 1, 0, NULL);
    falx_launch(
        fixture.queue,
        FALX_DESC(falx_launch_desc, kernel, {1},
                  FALX_ARGS(falx_use_range(x, FALX_READ_WRITE, 0, 4), falx_i64(1), falx_local(4))),
        NULL, &err);
    cl_event gate_event = clCreateUserEvent(default_context(), NULL);
    clEnqueueBarrierWithWaitList(falx_opencl_queue(fixture.queue, &err), 1, &gate_event, NULL);
    falx_event **behind = test_event();
    falx_barrier(fixture.queue, FALX_SYNC(.event = behind), &err);
    assert_held(*behind);
    clSetUserEventStatus(gate_event, CL_COMPLETE);
    assert_finishes(*behind);
    clReleaseEvent(gate_event);
}

TEST(buffers_do_not_share_a_cl_mem) {
    if (test_has_memory(FALX_MEMORY_DEVICE)) skip();
    uintptr_t handles[2];
    for (int i = 0; i < 2; i++) {
        falx_access all = {test_buffer(.bytes = 64), FALX_READ, 0, FALX_TO_END};
        handles[i] = falx_native_buffer(FALX_BACKEND_OPENCL, fixture.queue, &all, &err);
        cl_mem parent = NULL;
        assert_int_equal(clGetMemObjectInfo((cl_mem)handles[i], CL_MEM_ASSOCIATED_MEMOBJECT,
                                            sizeof(cl_mem), &parent, NULL),
                         0);
        assert_null(parent);
    }
    assert_int_not_equal(handles[0], handles[1]);
}

TEST(nat_3_a_kernel_takes_a_range_of_a_wrapped_sub_buffer) {
    size_t step = fixture.info->base_alignment;
    int value = 30;
    cl_command_queue queue = falx_opencl_queue(fixture.queue, &err);
    cl_mem whole = clCreateBuffer(default_context(), CL_MEM_READ_WRITE, 4 * step, NULL, NULL);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){step, 2 * step}, NULL);
    clEnqueueWriteBuffer(queue, whole, CL_TRUE, 2 * step, sizeof value, &value, 0, NULL, NULL);
    falx_buffer *x =
        falx_opencl_wrap_memory(fixture.device, NULL, part, NULL, FALX_LIBRARY_DESTROYS, &err);
    test_run(.kernel = test_kernel(source, "add"), .global = {1},
             FALX_ARGS(falx_use_range(x, FALX_READ_WRITE, step, 4), falx_i64(4), falx_local(4)));
    clEnqueueReadBuffer(queue, whole, CL_TRUE, 2 * step, sizeof value, &value, 0, NULL, NULL);
    assert_int_equal(value, 34);
    falx_buffer_release(x, &err);
    clReleaseMemObject(whole);
}

TEST(nat_3_and_rel_4_memory_behind_an_event) {
    falx_kernel *kernel = test_kernel(source, "add");
    cl_command_queue queue = clCreateCommandQueue(default_context(), device(), 0, NULL);
    EACH_DESTROYER(who) {
        int seen = 0, start = 30;
        cl_mem memory = clCreateBuffer(default_context(), CL_MEM_READ_WRITE, 4096, NULL, NULL);
        cl_event gate_event = clCreateUserEvent(default_context(), NULL), written = NULL;
        clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, 4, &start, 1, &gate_event, &written);
        if (who == FALX_LIBRARY_DESTROYS) clRetainMemObject(memory), clRetainEvent(written);
        falx_event *ready = falx_opencl_wrap_event(fixture.device, NULL, written, who, &err);
        falx_buffer *x = falx_opencl_wrap_memory(fixture.device, NULL, memory, ready, who, &err);
        assert_int_equal(falx_buffer_size(x, &err), 4096);
        assert_held(ready);
        clSetUserEventStatus(gate_event, CL_COMPLETE);

        add(kernel, x, 4);
        falx_buffer *copy = test_buffer(.bytes = 4);
        falx_copy_strided(
            fixture.queue,
            FALX_DESC(falx_strided_desc, .to_buffer = copy, .from_buffer = x, .extent = {4, 1, 1}),
            NULL, &err);
        assert_int_equal(test_peek(copy, 0), 34);
        assert_ptr_equal(
            falx_opencl_memory(fixture.queue, &(falx_access){x, FALX_READ, 0, 4}, &err), memory);
        assert_drains(fixture.queue);
        falx_buffer_release(x, &err);
        falx_event_release(ready);
        assert_drains(fixture.queue);

        clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, 4, &seen, 0, NULL, NULL);
        assert_int_equal(seen, 34);
        assert_count(clGetMemObjectInfo, memory, CL_MEM_REFERENCE_COUNT, 1);
        assert_count(clGetEventInfo, written, CL_EVENT_REFERENCE_COUNT, 1);
        clReleaseMemObject(memory);
        clReleaseEvent(written);
        clReleaseEvent(gate_event);
    }
    clReleaseCommandQueue(queue);
}

TEST(nat_4_a_failed_wrap_leaves_the_handle_alone) {
    const falx_destroyer who = FALX_LIBRARY_DESTROYS;
    cl_context other = new_context();
    cl_command_queue queue = clCreateCommandQueue(other, device(), 0, NULL);
    cl_mem memory = clCreateBuffer(other, CL_MEM_READ_WRITE, 4, NULL, NULL);
    cl_program unbuilt = new_program(NULL);
    assert_refused(falx_opencl_wrap_queue(fixture.device, NULL, queue, who, &err), FALX_INVALID,
                   "another cl_context");
    assert_refused(falx_opencl_wrap_memory(fixture.device, NULL, memory, NULL, who, &err),
                   FALX_INVALID, "another cl_context");
    assert_refused(falx_opencl_wrap_program(fixture.device, NULL, unbuilt, who, &err), FALX_INVALID,
                   "not built");
    assert_refused(falx_opencl_wrap_event(fixture.device, NULL, NULL, who, &err), FALX_INVALID,
                   "null");
    assert_count(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT, 1);
    assert_count(clGetMemObjectInfo, memory, CL_MEM_REFERENCE_COUNT, 1);
    assert_count(clGetProgramInfo, unbuilt, CL_PROGRAM_REFERENCE_COUNT, 1);
    clReleaseProgram(unbuilt);
    clReleaseMemObject(memory);
    clReleaseCommandQueue(queue);
    clReleaseContext(other);
}
