/* Native handles. Only the stand-in can say whether a handle is alive; it also ends the process if
 * one is destroyed twice or touched afterwards. */
#include "application.h"

static const char ptx[] = PTX_PRELUDE
    ".visible .entry put(.param .u64 to, .param .u32 value) { .reg .u64 %p; .reg .u32 %v;\n"
    "  ld.param.u64 %p, [to]; ld.param.u32 %v, [value]; st.u32 [%p], %v; ret; }\n";

static const falx_destroyer both[] = {FALX_APPLICATION_DESTROYS, FALX_LIBRARY_DESTROYS};

/* Destroying may be left to falx's own thread. */
static void assert_dies(const void *handle) {
    if (!on_stand_in()) return;
    for (int i = 0; i < 10000 && STAND_IN(is_alive)(handle); i++) usleep(1000);
    assert_false(STAND_IN(is_alive)(handle));
}

static CUcontext context_of_its_own(void) {
    CUresult (*create)(CUcontext *, unsigned, CUdevice);
    LOOK_UP(create, "cuCtxCreate_v2");
    CUcontext made = NULL, popped = NULL;
    assert_int_equal(create(&made, 0, falx_cuda_device(fixture.device, &err)), 0);
    APP(cuCtxPopCurrent_v2, &popped);
    return made;
}

static void release_queue(void *queue) { falx_queue_release(queue); }
static void release_buffer(void *buffer) { falx_buffer_release(buffer, NULL); }

/* Releases from another thread while the gate holds work back, and then opens it. */
static void assert_release(bool waits, void (*release)(void *), void *object, gate *g) {
    enum { PATIENCE = 1000 /* pauses */ };
    background *releasing = test_in_background(release, object);
    bool returned = false;
    for (int i = 0; i < (waits ? 2 : PATIENCE) && !returned; i++)
        returned = test_has_returned(releasing);
    gate_open(g);
    test_join(releasing);
    assert_int_equal(returned, !waits);
}

/* NAT-1 */
TEST(native_work_on_a_yielded_stream_runs_in_order) {
    application_start();
    int *device = test_alloc(FALX_MEMORY_DEVICE, 2, sizeof(int)), result[2];
    falx_event *stored = test_store(fixture.queue, device, 1, NULL);
    CUstream stream = falx_cuda_stream(fixture.queue, &err);
    APP(cuMemcpyAsync, (uintptr_t)(device + 1), (uintptr_t)device, sizeof(int), stream);
    test_store(fixture.queue, device, 2, NULL);
    falx_copy(fixture.queue, result, device, sizeof result, NULL, &err);
    assert_drains(fixture.queue);
    assert_memory_equal(result, ((int[]){2, 1}), sizeof result);
    assert_int_equal(falx_native_platform(FALX_BACKEND_CUDA, fixture.info->platform, &err), 0);
    APP(cuEventQuery, falx_cuda_event(stored, &err));
    assert_ptr_equal(falx_cuda_find_device(falx_cuda_device(fixture.device, &err), &err),
                     fixture.device);
}

static void write_late(void *cell) {
    test_pause();
    *(int *)cell = 7;
}

/* QUE-2. Left alone, the driver would read ordinary memory during the call. */
TEST(an_upload_follows_native_work_that_writes_its_source) {
    application_start();
    int *device = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int)), cell = 0;
    APP(cuLaunchHostFunc, falx_cuda_stream(fixture.queue, &err), write_late, &cell);
    falx_copy(fixture.queue, device, &cell, sizeof cell, NULL, &err);
    assert_drains(fixture.queue);
    assert_int_equal(application_read(device), 7);
}

/* NAT-2, NAT-4, QUE-6 */
TEST(a_wrapped_stream_is_destroyed_by_whoever_was_named) {
    application_start();
    int *cell = test_alloc(FALX_MEMORY_HOST, 2, sizeof(int));
    for (int i = 0; i < 2; i++) {
        CUstream stream = NULL;
        APP(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
        falx_queue *queue = falx_cuda_wrap_stream(fixture.device, NULL, stream, both[i], &err);
        assert_ptr_equal(falx_cuda_stream(queue, &err), stream);
        gate *g = gate_submit(fixture.queue);
        falx_fill(queue, &cell[i], &(int){5}, sizeof(int), 1, FALX_SYNC(FALX_AFTER(g->event)),
                  &err);
        assert_ok();
        bool kept = both[i] == FALX_APPLICATION_DESTROYS;
        assert_release(kept, release_queue, queue, g);
        if (kept) {
            assert_int_equal(cell[i], 5);
            APP(cuStreamDestroy_v2, stream);
        }
        assert_dies(stream);
    }
    assert_drains(fixture.queue);
}

/* NAT-1, NAT-2 */
TEST(a_wrapped_event_orders_commands) {
    application_start();
    for (int i = 0; i < 2; i++) {
        int *cells = test_alloc(FALX_MEMORY_HOST, 1, sizeof(int));
        int *device = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int));
        CUstream stream = falx_cuda_stream(test_queue(0), &err);
        CUevent handle = NULL;
        APP(cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING);
        APP(cuLaunchHostFunc, stream, write_late, cells);
        APP(cuEventRecord, handle, stream);
        falx_event *event = falx_cuda_wrap_event(fixture.device, NULL, handle, both[i], &err);
        falx_copy(fixture.queue, device, cells, sizeof(int), FALX_SYNC(FALX_AFTER(event)), &err);
        falx_event_release(event);
        if (both[i] == FALX_APPLICATION_DESTROYS) APP(cuEventDestroy_v2, handle);
        assert_drains(fixture.queue);
        assert_int_equal(application_read(device), 7);
        assert_dies(handle);
    }
}

/* NAT-2, NAT-5 */
TEST(a_wrapped_module_is_an_executable_program) {
    application_start();
    int *cell = test_alloc(FALX_MEMORY_HOST, 1, sizeof(int));
    for (int i = 0; i < 2; i++) {
        CUmodule module = NULL;
        CUfunction handle = NULL;
        APP(cuModuleLoadDataEx, &module, ptx, 0, NULL, NULL);
        APP(cuModuleGetFunction, &handle, module, "put");
        falx_program *program = falx_cuda_wrap_module(fixture.device, NULL, module, both[i], &err);
        assert_int_equal(falx_program_get_state(program, &err), FALX_PROGRAM_EXECUTABLE);
        assert_ptr_equal(falx_cuda_module(program, &err), module);
        falx_kernel *kernel = falx_cuda_find_kernel(program, handle, &err);
        assert_ptr_equal(kernel, falx_program_kernel(program, "put", &err));
        assert_ptr_equal(falx_cuda_function(kernel, &err), handle);
        if (!on_stand_in()) {
            test_run(.kernel = kernel, .global = {1}, FALX_ARGS(falx_ptr(cell), falx_i32(i + 3)));
            assert_int_equal(*cell, i + 3);
        }
        falx_program_release(program);
        if (both[i] == FALX_APPLICATION_DESTROYS) APP(cuModuleUnload, module);
        assert_drains(fixture.queue);
        assert_dies(module);
    }
}

/* NAT-5, REL-4, REL-6 */
TEST(releasing_kept_memory_waits_and_leaves_the_final_contents) {
    application_start();
    for (int i = 0; i < 2; i++) {
        int *memory = application_ints(1024, 3);
        falx_buffer *buffer =
            falx_cuda_wrap_memory(fixture.device, NULL, memory, NULL, both[i], &err);
        assert_int_equal(falx_buffer_size(buffer, &err), 1024 * sizeof(int));
        assert_int_equal(test_peek(buffer, 1023), 3);
        gate *g = gate_submit(fixture.queue);
        test_set(fixture.queue, buffer, 5, 1, 9, NULL);
        bool kept = both[i] == FALX_APPLICATION_DESTROYS;
        assert_release(kept, release_buffer, buffer, g);
        if (kept) {
            assert_int_equal(application_read(memory + 5), 9);
            APP(cuMemFree_v2, (uintptr_t)memory);
        }
        assert_drains(fixture.queue);
    }
}

/* REL-4 */
TEST(kept_memory_gets_what_the_host_wrote_last) {
    application_start();
    int *memory = application_ints(16, 3);
    falx_buffer *buffer =
        falx_cuda_wrap_memory(fixture.device, NULL, memory, NULL, FALX_APPLICATION_DESTROYS, &err);
    falx_access access = ints_of(buffer, FALX_WRITE, 2, 1);
    int *opened = falx_buffer_open(&access, &err);
    assert_ok();
    *opened = 8;
    falx_buffer_close(buffer, opened, &err);
    falx_buffer_release(buffer, &err);
    assert_int_equal(application_read(memory + 2), 8);
    assert_int_equal(application_read(memory + 3), 3);
    APP(cuMemFree_v2, (uintptr_t)memory);
}

/* NAT-5 */
TEST(wrapped_memory_waits_for_its_event) {
    application_start();
    gate *g = gate_submit(test_queue(0));
    falx_buffer *buffer = test_keep_buffer(falx_cuda_wrap_memory(
        fixture.device, NULL, application_ints(16, 3), g->event, FALX_LIBRARY_DESTROYS, &err));
    int *value = test_alloc(FALX_MEMORY_HOST, 1, sizeof(int));
    falx_event *read = test_get(fixture.queue, buffer, 0, value, NULL);
    assert_held(read);
    gate_open(g);
    assert_finishes(read);
    assert_int_equal(*value, 3);
}

/* NAT-4, REL-5. The stand-in refuses to destroy a context in which falx has left anything. */
TEST(a_kept_context_can_be_destroyed_after_the_last_release) {
    application_start();
    CUcontext handle = context_of_its_own();
    falx_context *context =
        falx_cuda_wrap_context(fixture.device, handle, FALX_APPLICATION_DESTROYS, &err);
    assert_ptr_equal(falx_cuda_context(context, fixture.device, &err), handle);
    falx_queue *queue =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = context), &err);
    falx_buffer *buffer = falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = 64), &err);
    gate *g = gate_submit(fixture.queue);
    falx_buffer_fill(queue, buffer, "x", 1, FALX_SYNC(FALX_AFTER(g->event)), &err);
    assert_ok();
    assert_release(true, release_buffer, buffer, g);
    falx_context_release(context);
    falx_queue_release(queue);
    APP(cuCtxDestroy_v2, handle);
    test_store(fixture.queue, test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int)), 1, NULL);
    assert_drains(fixture.queue);
}

/* NAT-2. For the primary context, what is handed over is one retain. */
TEST(an_adopted_context_is_destroyed_or_released) {
    application_start();
    CUcontext handles[2] = {context_of_its_own()};
    APP(cuDevicePrimaryCtxRetain, &handles[1], falx_cuda_device(fixture.device, &err));
    for (int i = 0; i < 2; i++)
        falx_context_release(
            falx_cuda_wrap_context(fixture.device, handles[i], FALX_LIBRARY_DESTROYS, &err));
    assert_int_equal(application_read(test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int))), 0);
}

/* NAT-1, NAT-4, NAT-5 */
TEST(a_failed_wrap_leaves_the_handle_with_the_application) {
    application_start();
    falx_device *device = fixture.device;
    int *memory = application_ints(16, 0), ordinary = 0;
    assert_refused(
        falx_cuda_wrap_memory(device, NULL, memory + 1, NULL, FALX_LIBRARY_DESTROYS, &err),
        FALX_INVALID, "4 bytes past the start");
    assert_refused(
        falx_cuda_wrap_memory(device, NULL, &ordinary, NULL, FALX_LIBRARY_DESTROYS, &err),
        FALX_INVALID, "not device memory");
    APP(cuMemFree_v2, (uintptr_t)memory);
    assert_refused(falx_cuda_wrap_event(device, NULL, NULL, FALX_LIBRARY_DESTROYS, &err),
                   FALX_INVALID, "null");
    assert_refused(falx_cuda_find_device(99, &err), FALX_INVALID, "handle");

    CUcontext other = context_of_its_own();
    CUstream stream = NULL;
    make_current(other);
    APP(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    assert_refused(falx_cuda_wrap_stream(device, NULL, stream, FALX_LIBRARY_DESTROYS, &err),
                   FALX_INVALID, "not a stream of this context");
    APP(cuStreamDestroy_v2, stream);
    application_start();
    APP(cuCtxDestroy_v2, other);
}

/* NAT-1 */
TEST(another_back_ends_objects_have_no_cuda_handles) {
    if (fixture.info->backend == FALX_BACKEND_CUDA) skip();
    assert_refused(falx_cuda_stream(fixture.queue, &err), FALX_INVALID, fixture.info->id);
}
