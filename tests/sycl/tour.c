/* A tour of the entry points that objects.c leaves out, with no libsycl in front. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include "opened.h"
#include "sycl/door.h"

static void release_program(void *program) { urProgramRelease(program); }
static void release_kernel(void *kernel) { urKernelRelease(kernel); }
static void release_buffer(void *buffer) { urMemRelease(buffer); }
static void release_event(void *event) { urEventRelease(event); }

/* ---- Devices --------------------------------------------------------------------------------- */

TEST_ONCE(a_device_answers_its_queries_and_can_be_divided) {
    open_door();
    ur_loader_config_handle_t config = NULL;
    assert_done(urLoaderConfigCreate(&config));
    assert_done(urLoaderConfigRelease(config));

    static const ur_device_info_t names[] = {UR_DEVICE_INFO_NAME, UR_DEVICE_INFO_EXTENSIONS,
                                             UR_DEVICE_INFO_SUPPORTED_PARTITIONS};
    for (size_t i = 0, bytes = 0; i < sizeof names / sizeof *names; i++)
        assert_done(urDeviceGetInfo(device, names[i], 0, NULL, &bytes));

    ur_device_partition_property_t equally = {UR_DEVICE_PARTITION_EQUALLY, {.equally = 1}};
    ur_device_partition_properties_t how = {.pProperties = &equally, .PropCount = 1};
    ur_device_handle_t part = NULL;
    uint32_t count = 0;
    assert_done(urDevicePartition(device, &how, 1, &part, &count));
    assert_int_equal(count,
                     QUERIED(urDeviceGetInfo, uint32_t, device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS));
    assert_ptr_equal(QUERIED(urDeviceGetInfo, void *, part, UR_DEVICE_INFO_PARENT_DEVICE), device);
}

TEST_ONCE(a_device_with_domains_offers_to_be_divided_by_them) {
    open_door();
    ur_device_partition_t ways[3];
    size_t bytes = 0;
    assert_done(
        urDeviceGetInfo(device, UR_DEVICE_INFO_SUPPORTED_PARTITIONS, sizeof ways, ways, &bytes));
    bool offered =
        bytes && ways[bytes / sizeof *ways - 1] == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;
    assert_int_equal(offered, QUERIED(urDeviceGetInfo, uint32_t, device,
                                      UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN) != 0);
    assert_int_equal(bytes > 0, QUERIED(urDeviceGetInfo, uint32_t, device,
                                        UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES) > 1);
}

/* ---- Programs -------------------------------------------------------------------------------- */

static ur_program_handle_t program_of(const char *source) {
    falx_translation *module = spirv_of(source);
    ur_program_handle_t program = NULL;
    assert_done(urProgramCreateWithIL(context, module->code, module->code_bytes, NULL, &program));
    falx_translation_free(module);
    return test_keep(program, release_program);
}

/* Runs the kernel "k" on one int. */
static int outcome_of(ur_program_handle_t program) {
    int *x = zeros(1);
    ur_kernel_handle_t kernel = NULL;
    assert_done(urKernelCreate(program, "k", &kernel));
    test_keep(kernel, release_kernel);
    assert_done(urKernelSetArgPointer(kernel, 0, NULL, x));
    const size_t *one = &(size_t){1};
#if ONEAPI < 20260
    assert_done(urEnqueueKernelLaunch(queue, kernel, 1, NULL, one, NULL, 0, NULL, 0, NULL, NULL));
#else
    assert_done(urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, one, NULL, 0, NULL, NULL,
                                                 0, NULL, NULL));
#endif
    assert_done(urQueueFinish(queue));
    return *x;
}

/* A link that fails gives a program too. */
static ur_result_t link_two(const ur_program_handle_t *objects, ur_program_handle_t *linked) {
    ur_result_t result = urProgramLink(context, 2, objects, NULL, linked);
    if (result) urProgramRelease(*linked);
    return result;
}

TEST_ONCE(programs_are_linked_saved_and_loaded) {
    open_door();
    ur_program_handle_t objects[] = {
        program_of("global int base = 40; int two(void); kernel void other(void) {}\n"
                   "kernel void k(global int *x) { *x += base + two(); }"),
        program_of("int two(void) { return 2; }")};
    ur_program_handle_t linked = NULL, loaded = NULL;
    for (int i = 0; i < 2; i++) assert_done(urProgramCompile(context, objects[i], NULL));
    assert_done(link_two(objects, &linked));
    test_keep(linked, release_program);
    char names[16];
    assert_done(urProgramGetInfo(linked, UR_PROGRAM_INFO_KERNEL_NAMES, sizeof names, names, NULL));
    assert_true(strcmp(names, "other;k") == 0 || strcmp(names, "k;other") == 0);

    size_t bytes = QUERIED(urProgramGetInfo, size_t, linked, UR_PROGRAM_INFO_BINARY_SIZES);
    const uint8_t *binary = test_keep(malloc(bytes), free);
    assert_done(
        urProgramGetInfo(linked, UR_PROGRAM_INFO_BINARIES, sizeof binary, (void *)&binary, NULL));
    assert_done(urProgramCreateWithBinary(context, 1, &device, &bytes, &binary, NULL, &loaded));
    test_keep(loaded, release_program);
    assert_done(urProgramBuild(context, loaded, NULL));
    assert_done(urEnqueueDeviceGlobalVariableWrite(queue, loaded, "base", true, sizeof(int), 0,
                                                   &(int){50}, 0, NULL, NULL));
    assert_int_equal(outcome_of(linked), 42);
    assert_int_equal(outcome_of(loaded), 52);
}

/* Each look at a kernel's assertions has a queue of its own, which holds the context. */
TEST_ONCE(a_program_that_can_assert_is_watched_until_it_goes) {
    open_door();
    ur_program_handle_t program = program_of(
        "global ulong SPIR_AssertHappenedMem[88];\n"
        "kernel void k(global int *x) { *x = 7 + SPIR_AssertHappenedMem[*x]; }");
    assert_done(urProgramBuild(context, program, NULL));
    assert_true(program->asserts);
    assert_int_equal(outcome_of(program), 7);
}

static ur_result_t result_from(cl_int code) {
    return code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES
               ? UR_RESULT_ERROR_OUT_OF_HOST_MEMORY
               : (ur_result_t)code;
}

TEST_ONCE(a_native_context_builds_opencl_c) {
    open_door();
    ur_native_handle_t native = 0;
    assert_done(urContextGetNativeHandle(context, &native));
    const cl_icd_dispatch *cl = *(const cl_icd_dispatch **)native;
    const char *parts[] = {"kernel void k(global int *x) ", "{ *x = 5; } and no more"};
    const size_t lengths[] = {0, strlen("{ *x = 5; }")};
    cl_program program = NULL;
    cl_int code = 0;
    assert_done(
        (program = cl->clCreateProgramWithSource((cl_context)native, 2, parts, lengths, &code),
         result_from(code)));
    test_keep(program, release_program);
    assert_done(result_from(cl->clBuildProgram(program, 0, NULL, NULL, NULL, NULL)));
    assert_int_equal(outcome_of((ur_program_handle_t)program), 5);
}

/* ---- Commands -------------------------------------------------------------------------------- */

TEST_ONCE(buffers_are_filled_divided_mapped_and_read) {
    enum { COUNT = 256, SIZE = COUNT * sizeof(int) };
    open_door();
    int pattern[COUNT / 2], seen[COUNT], *mapped = NULL;
    for (int i = 0; i < COUNT / 2; i++) pattern[i] = i;
    ur_mem_handle_t whole = NULL, half = NULL;
    assert_done(urMemBufferCreate(context, 0, SIZE, NULL, &whole));
    test_keep(whole, release_buffer);
    ur_buffer_region_t region = {.origin = SIZE / 2, .size = SIZE / 2};
    assert_done(urMemBufferPartition(whole, 0, UR_BUFFER_CREATE_TYPE_REGION, &region, &half));
    test_keep(half, release_buffer);

    assert_done(urEnqueueMemBufferFill(queue, whole, pattern, SIZE / 2, 0, SIZE, 0, NULL, NULL));
    assert_done(urEnqueueMemBufferMap(queue, half, true, UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE, 0,
                                      sizeof(int), 0, NULL, NULL, (void **)&mapped));
    *mapped += 1000;
    assert_done(urEnqueueMemUnmap(queue, half, mapped, 0, NULL, NULL));
    assert_done(urEnqueueMemBufferRead(queue, whole, true, 0, SIZE, seen, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(seen[i], i % (COUNT / 2) + (i == COUNT / 2 ? 1000 : 0));
}

TEST_ONCE(memory_is_allocated_and_timed_in_a_queues_order) {
    open_door();
    void *memory = NULL;
    int *back = zeros(1);
    ur_event_handle_t stamps[2];
    assert_done(urEnqueueTimestampRecordingExp(queue, false, 0, NULL, &stamps[0]));
    assert_done(urEnqueueUSMDeviceAllocExp(queue, NULL, sizeof(int), NULL, 0, NULL, &memory, NULL));
    assert_done(
        urEnqueueUSMFill(queue, memory, sizeof(int), &(int){9}, sizeof(int), 0, NULL, NULL));
    assert_done(urEnqueueUSMMemcpy(queue, false, back, memory, sizeof(int), 0, NULL, NULL));
    assert_done(urEnqueueUSMFreeExp(queue, NULL, memory, 0, NULL, NULL));
    assert_done(urEnqueueTimestampRecordingExp(queue, true, 0, NULL, &stamps[1]));
    assert_int_equal(*back, 9);
    uint64_t times[2];
    for (int i = 0; i < 2; i++)
        times[i] = QUERIED(urEventGetProfilingInfo, uint64_t, test_keep(stamps[i], release_event),
                           UR_PROFILING_INFO_COMMAND_END);
    assert_in_range(times[0], 1, times[1]);
}

/* A pattern this long takes several of falx's nodes. An append that is made again goes elsewhere.
 */
TEST_ONCE(a_command_buffer_has_only_the_commands_that_it_took) {
    enum { COUNT = 128 };
    open_door();
    int pattern[COUNT], *x = zeros(3 * (size_t)COUNT), *to = x;
    for (int i = 0; i < COUNT; i++) pattern[i] = i + 1;
    ur_exp_command_buffer_handle_t buffer = NULL;
    ur_exp_command_buffer_sync_point_t filled = 0;
    assert_done(
        urCommandBufferCreateExp(context, device, &(ur_exp_command_buffer_desc_t){0}, &buffer));
    assert_done(urCommandBufferAppendUSMFillExp(buffer, to += COUNT, pattern, sizeof pattern,
                                                sizeof pattern, 0, NULL, 0, NULL, &filled, NULL,
                                                NULL));
    assert_done(urCommandBufferAppendUSMMemcpyExp(buffer, x, to, sizeof pattern, 1, &filled, 0,
                                                  NULL, NULL, NULL, NULL));
    assert_done(urCommandBufferFinalizeExp(buffer));
    assert_done(urEnqueueCommandBufferExp(queue, buffer, 0, NULL, NULL));
    assert_done(urQueueFinish(queue));
    assert_done(urCommandBufferReleaseExp(buffer));
    assert_memory_equal(x, pattern, sizeof pattern);
    assert_int_equal(x[COUNT] + x[2 * (size_t)COUNT], 1);
}

#if ONEAPI >= 20261
TEST_ONCE(a_queue_records_a_graph) {
    open_door();
    int calls = 0;
    ur_exp_graph_handle_t graph = NULL;
    ur_exp_executable_graph_handle_t executable = NULL;
    assert_done(urQueueBeginGraphCaptureExp(queue));
    assert_done(urEnqueueHostTaskExp(queue, count_call, &calls, NULL, 0, NULL, NULL));
    assert_done(urQueueEndGraphCaptureExp(queue, &graph));
    assert_done(urGraphSetDestructionCallbackExp(graph, count_call, &calls));
    assert_done(urGraphInstantiateGraphExp(graph, &executable));
    for (int i = 0; i < 2; i++) assert_done(urEnqueueGraphExp(queue, executable, 0, NULL, NULL));
    assert_done(urQueueFinish(queue));
    assert_done(urGraphExecutableGraphDestroyExp(executable));
    assert_done(urGraphDestroyExp(graph));
    assert_int_equal(calls, 3);
}
#endif
