/* An application that uses Level Zero itself: its handles, its binaries, and native recording. */
#include "level_zero/common.h"

static ze_device_handle_t device_handle(void) { return falx_ze_device(fixture.device, &err); }
static ze_context_handle_t default_context(void) {
    return falx_ze_context(NULL, fixture.device, &err);
}

static ze_module_handle_t make_module(ze_context_handle_t context, const char *source) {
    const falx_translation *spirv =
        test_translate(FALX_DESC(falx_program_desc, .opencl_c = source, .options = "-cl-std=CL2.0",
                                 .flags = FALX_BUILD_OPEN_SYMBOLS),
                       "spirv");
    assert_ok();
    ze_module_handle_t module;
    APP(zeModuleCreate, context, device_handle(),
        &(ze_module_desc_t){ZE_STRUCTURE_TYPE_MODULE_DESC, NULL, ZE_MODULE_FORMAT_IL_SPIRV,
                            spirv->code_bytes, spirv->code},
        &module, NULL);
    return module;
}

/* ---- Handles --------------------------------------------------------------------------------- */

/* NAT-1 */
TEST(yielded_handles_work_between_falxs_commands) {
    assert_ptr_equal(falx_ze_find_device(device_handle(), &err), fixture.device);
    assert_ptr_equal(falx_ze_find_platform(falx_ze_driver(fixture.info->platform, &err), &err),
                     fixture.info->platform);
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 1, 1), NULL, &err);
    ze_kernel_handle_t kernel = falx_ze_kernel(add, &err);
    APP(zeKernelSetArgumentValue, kernel, 1, sizeof(int), &(int){100});
    APP(zeCommandListAppendLaunchKernel, falx_ze_list(fixture.queue, &err), kernel,
        &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL);
    falx_event **done = test_event();
    falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 1, 1), FALX_SYNC(.event = done), &err);
    APP(zeEventHostSynchronize, falx_ze_event(*done, &err), UINT64_MAX);
    assert_int_equal(read_cell(x), 102);
}

typedef struct handles {
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    void *memory;
} handles;

static handles make_handles(void) {
    handles h;
    APP(zeContextCreate, falx_ze_driver(fixture.info->platform, &err),
        &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &h.context);
    APP(zeCommandListCreateImmediate, h.context, device_handle(),
        &(ze_command_queue_desc_t){ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = 1}, &h.list);
    APP(zeEventPoolCreate, h.context,
        &(ze_event_pool_desc_t){ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL,
                                ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1},
        0, NULL, &h.pool);
    APP(zeEventCreate, h.pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC}, &h.event);
    h.module = make_module(h.context, ADD_SOURCE);
    APP(zeKernelCreate, h.module,
        &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, NULL, 0, "add"}, &h.kernel);
    APP(zeMemAllocDevice, h.context,
        &(ze_device_mem_alloc_desc_t){ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC}, 256, 0,
        device_handle(), &h.memory);
    APP(zeCommandListAppendMemoryFill, h.list, h.memory, &(int){40}, sizeof(int), 256, NULL, 0,
        NULL);
    return h;
}

/* falx would see neither its free, nor that the next allocation has the same address. */
TEST(an_argument_is_set_again_if_the_application_can_have_freed_it) {
    ze_context_handle_t context = falx_ze_context(NULL, fixture.device, &err);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    int *x = NULL;
    APP(zeMemAllocHost, context, &(ze_host_mem_alloc_desc_t){ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC},
        sizeof *x, 0, (void **)&x);
    *x = 0;
    for (int i = 0; i < 2; i++)
        assert_calls(2, "zeKernelSetArgumentValue",
                     falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 3, 1), NULL, &err));
    assert_drains(fixture.queue);
    assert_int_equal(*x, 6);
    APP(zeMemFree, context, x);
}

/* NAT-2, NAT-4, NAT-5, REL-4. The driver ends the test if a handle is destroyed twice, is touched
 * afterwards, or is left when its context goes. */
TEST(every_handle_can_be_kept_or_transferred) {
    for (falx_destroyer who = FALX_APPLICATION_DESTROYS; who <= FALX_LIBRARY_DESTROYS; who++) {
        handles h = make_handles();
        falx_device *device = fixture.device;
        falx_context *context =
            falx_ze_wrap_context(&device, 1, h.context, FALX_APPLICATION_DESTROYS, &err);
        falx_queue *queue = falx_ze_wrap_list(device, context, h.list, who, &err);
        falx_event *ready = falx_ze_wrap_event(device, context, h.event, who, &err);
        falx_program *program = falx_ze_wrap_module(device, context, h.module, who, &err);
        falx_kernel *add = falx_ze_wrap_kernel(program, h.kernel, who, &err);
        assert_refused(falx_ze_wrap_memory(device, context, (char *)h.memory + 4, NULL, who, &err),
                       FALX_INVALID, "4 bytes past");
        assert_refused(falx_ze_wrap_memory(device, NULL, h.memory, NULL, who, &err), FALX_INVALID,
                       "no allocation of this context");
        falx_buffer *buffer = falx_ze_wrap_memory(device, context, h.memory, ready, who, &err);
        falx_event *added = NULL;
        falx_launch(queue, ADDING(add, falx_use(buffer, FALX_READ_WRITE), 2, 64),
                    FALX_SYNC(.event = &added), &err);
        assert_held(added);
        APP(zeEventHostSignal, h.event);
        /* An event of the wrapped context orders a queue of the default one. */
        falx_barrier(fixture.queue, FALX_SYNC(FALX_AFTER(added)), &err);
        assert_drains(fixture.queue);
        assert_int_equal(test_peek(buffer, 63), 42);

        falx_event_release(added);
        falx_buffer_release(buffer, &err);
        falx_event_release(ready);
        falx_queue_release(queue);
        if (who == FALX_APPLICATION_DESTROYS) APP(zeKernelDestroy, h.kernel);
        falx_program_release(program);
        falx_context_release(context);
        if (who == FALX_APPLICATION_DESTROYS) {
            APP(zeMemFree, h.context, h.memory);
            APP(zeEventDestroy, h.event);
            APP(zeModuleDestroy, h.module);
            APP(zeCommandListDestroy, h.list);
        }
        APP(zeEventPoolDestroy, h.pool);
        APP(zeContextDestroy, h.context);
    }
}

/* NAT-2, NAT-5 */
TEST_ONCE(a_wrapped_context_has_all_its_devices_and_their_parts) {
    for (falx_destroyer who = FALX_APPLICATION_DESTROYS; who <= FALX_LIBRARY_DESTROYS; who++) {
        falx_device *devices[2], *part = falx_device_open("level_zero:0.1", &err);
        assert_int_equal(falx_device_list(NULL, devices, 2, &err), 2);
        ze_context_handle_t handle;
        APP(zeContextCreate, falx_ze_driver(falx_device_describe(part, &err)->platform, &err),
            &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &handle);
        falx_context *context = falx_ze_wrap_context(devices, 2, handle, who, &err);
        assert_ptr_equal(falx_ze_context(context, devices[1], &err), handle);
        assert_ptr_equal(falx_ze_context(context, part, &err), handle);
        assert_calls(who == FALX_LIBRARY_DESTROYS, "zeContextDestroy",
                     falx_context_release(context));
        if (who == FALX_APPLICATION_DESTROYS) APP(zeContextDestroy, handle);
    }
}

/* ---- Native binaries ------------------------------------------------------------------------- */

static falx_program *native_program(falx_device *device, const char *source) {
    static uint8_t binary[1 << 16];
    size_t bytes = 0;
    ze_module_handle_t module = make_module(default_context(), source);
    APP(zeModuleGetNativeBinary, module, &bytes, NULL);
    assert_true(bytes <= sizeof binary);
    APP(zeModuleGetNativeBinary, module, &bytes, binary);
    APP(zeModuleDestroy, module);
    return test_keep_program(falx_program_create(
        device, FALX_DESC(falx_program_desc, .code = binary, .code_bytes = bytes), &err));
}

#define IMPORTER "int twice(int); kernel void k(global int *x) { *x = twice(21); }"

/* PRG-1, PRG-2 */
TEST(a_native_binary_takes_arguments_of_any_kind) {
    static const char source[] =
        "global int bias = 5; typedef struct { int a[10]; } many;"
        "kernel void k(local int *s, global int *x, char c, local int *t, many m) {"
        "  s[0] = c; t[0] = m.a[9]; barrier(CLK_LOCAL_MEM_FENCE);"
        "  x[get_global_id(0)] = s[0] + t[0] + bias; }";
    falx_program *program = native_program(fixture.device, source);
    assert_int_equal(falx_program_get_state(program, &err), FALX_PROGRAM_NATIVE);
    falx_program_build(program, NULL, &err);
    falx_kernel *k = falx_program_kernel(program, "k", &err);
    int *x = test_alloc(FALX_MEMORY_DEVICE, 3, sizeof *x), many[40] = {[9] = 300};
    test_store(fixture.queue, falx_program_variable(program, "bias", NULL, &err), 1, NULL);
#define WITH(third, bytes)                                           \
    FALX_DESC(                                                       \
        falx_launch_desc, .kernel = k, .global = {1}, .offset = {2}, \
        FALX_ARGS(falx_local(4), falx_ptr(x), third, falx_local(4), falx_bytes(many, bytes)))
    falx_launch(fixture.queue, WITH(falx_i8(20), 40), NULL, &err);
    assert_int_equal(read_cell(x + 2), 321);
    assert_refused(falx_launch(fixture.queue, WITH(falx_i8(20), 160), NULL, &err), FALX_UNSUPPORTED,
                   "up to 120");
    falx_launch(fixture.queue, WITH(falx_i32(20), 40), NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_INVALID, "argument 2");
    assert_refused(falx_program_variable(program, "none", NULL, &err), FALX_NOT_FOUND, "none");

    bool integrated = fixture.info->features & FALX_FEATURE_INTEGRATED;
    program = native_program(falx_device_open(integrated ? "level_zero:0" : "level_zero:1", &err),
                             source);
    assert_refused(falx_program_build(program, NULL, &err), FALX_BUILD, "INVALID_NATIVE_BINARY");
}

/* PRG-3, PRG-6, PRG-8, NAT-5 */
TEST(native_binaries_link_and_an_unresolved_symbol_fails_the_build) {
    falx_program *user = native_program(fixture.device, IMPORTER);
    falx_program *library = native_program(fixture.device, "int twice(int n) { return 2 * n; }");
    falx_program *linked = test_keep_program(
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(library, user)), &err));
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    test_run(.kernel = falx_program_kernel(linked, "k", &err), .global = {1},
             FALX_ARGS(falx_ptr(x)));
    assert_int_equal(read_cell(x), 42);
    assert_refused(falx_program_build(user, NULL, &err), FALX_BUILD, "twice");

    falx_program *adder = native_program(fixture.device, ADD_SOURCE);
    falx_program_release(
        falx_program_link(FALX_DESC(falx_link_desc, FALX_INPUTS(adder, adder)), &err));
    assert_error(FALX_BUILD, "\"add\" is defined twice");

    ze_module_handle_t open = make_module(default_context(), IMPORTER);
    assert_refused(falx_ze_wrap_module(fixture.device, NULL, open, FALX_LIBRARY_DESTROYS, &err),
                   FALX_INVALID, "UNLINKED");
    APP(zeModuleDestroy, open);
}

/* ---- Native recording ------------------------------------------------------------------------ */

static falx_graph *begin_capture(void) {
    if (!driver_is_new()) skip(); /* graph_22 checks that it is refused */
    falx_graph *graph = test_graph(FALX_GRAPH_NATIVE);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    assert_ok();
    return graph;
}

/* GRAPH-13, GRAPH-22, GRAPH-24, GRAPH-25 */
TEST(a_capture_takes_raw_commands_calls_and_a_second_queue) {
    int *x = test_alloc(FALX_MEMORY_DEVICE, 3, sizeof *x);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    falx_queue *second = test_queue(0);
    falx_event **forked = test_event(), **joined = test_event();
    atomic_int calls = 0;
    falx_graph *graph = begin_capture();
    falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 7, 1), FALX_SYNC(.event = forked), &err);
    falx_copy(second, x + 1, x, sizeof *x, FALX_SYNC(FALX_AFTER(*forked), .event = joined), &err);
    falx_host_task(fixture.queue,
                   FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls, .plain = true),
                   FALX_SYNC(FALX_AFTER(*joined)), &err);
    APP(zeCommandListAppendMemoryCopy, falx_ze_list(fixture.queue, &err), x + 2, x + 1, sizeof *x,
        NULL, 0, NULL);
    falx_graph_end(graph, NULL, 0, &err);
    assert_int_equal(read_on(second, x) + calls, 0);
    assert_false(falx_graph_is_empty(graph, &err));
    assert_refused(falx_graph_write_dot(graph, "/no/such/folder.dot", true, &err), FALX_INVALID,
                   "could not write");

    falx_plan *plan = test_plan(graph, 0);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_calls(2, NULL, for (int i = 0; i < 2; i++) falx_replay(fixture.queue, plan, NULL, &err));
    assert_int_equal(read_cell(x + 2), 21);
    assert_int_equal(calls, 3);
}

/* GRAPH-25 */
TEST(a_branch_that_has_not_joined_fails_the_end) {
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    falx_queue *second = test_queue(0);
    falx_graph *graph = begin_capture();
    test_store(second, x, 2, test_store(fixture.queue, x, 1, NULL));
    assert_refused(falx_graph_end(graph, NULL, 0, &err), FALX_RUNTIME, "UNJOINED_FORKS");
    assert_int_equal(read_on(second, x), 0);
}
