/* What Unified Runtime's objects do beyond what libsycl asks of them. */
#include <semaphore.h>
#include <stdlib.h>

#include "opened.h"

static const char source[] =
    "kernel void add(global int *x, int a) { x[get_global_id(0)] += a; }\n"
    "kernel void put(global int *x, int a) { x[get_global_id(0)] = a; }\n"
    "kernel void spin(volatile global int *flag, int a) { while (!*flag) {} }\n";

static void release_kernel(void *kernel) { urKernelRelease(kernel); }
static void release_buffer(void *buffer) { urCommandBufferReleaseExp(buffer); }

static ur_kernel_handle_t kernel_with(const char *name, const int *x, int amount) {
    falx_translation *module = spirv_of(source);
    ur_program_handle_t program = NULL;
    ur_kernel_handle_t kernel = NULL;
    assert_done(urProgramCreateWithIL(context, module->code, module->code_bytes, NULL, &program));
    assert_done(urProgramBuild(context, program, NULL));
    assert_done(urKernelCreate(program, name, &kernel));
    assert_done(urKernelSetArgPointer(kernel, 0, NULL, x));
    assert_done(urKernelSetArgValue(kernel, 1, sizeof amount, NULL, &amount));
    assert_done(urProgramRelease(program));
    falx_translation_free(module);
    return test_keep(kernel, release_kernel);
}

static ur_exp_command_buffer_handle_t updatable_buffer(void) {
    ur_exp_command_buffer_handle_t buffer = NULL;
    ur_exp_command_buffer_desc_t desc = {.isUpdatable = true, .isInOrder = true};
    assert_done(urCommandBufferCreateExp(context, device, &desc, &buffer));
    return test_keep(buffer, release_buffer);
}

static ur_exp_command_buffer_command_handle_t append(ur_exp_command_buffer_handle_t buffer,
                                                     ur_kernel_handle_t kernel,
                                                     ur_kernel_handle_t alternative) {
    ur_exp_command_buffer_command_handle_t command = NULL;
    assert_done(urCommandBufferAppendKernelLaunchExp(
        buffer, kernel, 1, NULL, &(size_t){1}, NULL, alternative != NULL,
        alternative ? &alternative : NULL, 0, NULL, 0, NULL, NULL, NULL, &command));
    return command;
}

static void run(ur_exp_command_buffer_handle_t buffer) {
    assert_done(urEnqueueCommandBufferExp(queue, buffer, 0, NULL, NULL));
    assert_done(urQueueFinish(queue));
}

/* ---- Events ---------------------------------------------------------------------------------- */

TEST_ONCE(an_event_tells_where_it_came_from) {
    open_door();
    ur_event_handle_t events[40], last = NULL;
    int *x = zeros(40);
    for (int i = 0; i < 40; i++)
        assert_done(urEnqueueUSMFill(queue, x + i, sizeof i, &i, sizeof i, 0, NULL, &events[i]));
    assert_done(urEnqueueEventsWait(queue, 40, events, &last));
    assert_done(urEventWait(1, &last));
    assert_int_equal(x[39], 39);

    assert_ptr_equal(QUERIED(urEventGetInfo, void *, last, UR_EVENT_INFO_COMMAND_QUEUE), queue);
    assert_ptr_equal(QUERIED(urEventGetInfo, void *, last, UR_EVENT_INFO_CONTEXT), context);
    assert_int_equal(QUERIED(urEventGetInfo, uint32_t, *events, UR_EVENT_INFO_COMMAND_TYPE),
                     UR_COMMAND_USM_FILL);
    assert_done(urEventRetain(last));
    assert_int_equal(QUERIED(urEventGetInfo, uint32_t, last, UR_EVENT_INFO_REFERENCE_COUNT), 2);
    for (int i = 0; i < 42; i++) assert_done(urEventRelease(i < 40 ? events[i] : last));
}

static void post(ur_event_handle_t event, ur_execution_info_t status, void *semaphore) {
    uint32_t state = UR_EVENT_STATUS_ERROR;
    urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (status == UR_EXECUTION_INFO_SUBMITTED || state == UR_EVENT_STATUS_COMPLETE)
        sem_post(semaphore);
}

TEST_ONCE(a_callback_comes_once_its_state_is_reached) {
    open_door();
    static sem_t called;
    sem_init(&called, 0, 0);
    int *flag = zeros(1);
    ur_exp_command_buffer_handle_t buffer = updatable_buffer();
    append(buffer, kernel_with("spin", flag, 0), NULL);
    assert_done(urCommandBufferFinalizeExp(buffer));
    ur_event_handle_t event = NULL;
    assert_done(urEnqueueCommandBufferExp(queue, buffer, 0, NULL, &event));

    assert_done(urEventSetCallback(event, UR_EXECUTION_INFO_SUBMITTED, post, &called));
    assert_done(urEventSetCallback(event, UR_EXECUTION_INFO_COMPLETE, post, &called));
    assert_code(urEventSetCallback(event, UR_EXECUTION_INFO_QUEUED, post, &called),
                UNSUPPORTED_ENUMERATION);
    assert_done(urEventRelease(event));
    int before = 0;
    sem_getvalue(&called, &before);
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    assert_int_equal(before, 1);
    for (int i = 0; i < 2; i++) sem_wait(&called);
}

/* ---- Contexts, devices and programs ---------------------------------------------------------- */

TEST_ONCE(deleters_run_when_the_last_user_of_a_context_goes) {
    open_door();
    int calls = 0;
    ur_context_handle_t own = NULL;
    ur_queue_handle_t user = NULL;
    assert_done(urContextCreate(1, &device, NULL, &own));
    assert_done(urQueueCreate(own, device, NULL, &user));
    for (int i = 0; i < 2; i++) assert_done(urContextSetExtendedDeleter(own, count_call, &calls));
    assert_done(urContextRelease(own));
    assert_int_equal(calls, 0);
    assert_done(urQueueRelease(user));
    assert_int_equal(calls, 2);
}

TEST_ONCE(the_selector_knows_devices_by_the_back_end_that_they_pass_for) {
    static const struct {
        const char *selector;
        uint32_t count;
    } cases[] = {{"OpenCL:0", 1},
                 {"*:cpu;!cuda:*", 1},
                 {"native_cpu:*", 0},
                 {"*:*;!opencl:cpu", 0},
                 {"opencl:0.0.99", 0}};
    open_door();
    uint32_t count = 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("ONEAPI_DEVICE_SELECTOR", cases[i].selector, true);
        assert_done(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &count));
        assert_int_equal(count, cases[i].count);
    }
    setenv("ONEAPI_DEVICE_SELECTOR", "opencl:0,,1", true);
    assert_code(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &count), INVALID_VALUE);
    unsetenv("ONEAPI_DEVICE_SELECTOR");
}

TEST_ONCE(a_program_gives_back_its_il_and_a_kernel_suggests_a_group_size) {
    open_door();
    ur_kernel_handle_t kernel = kernel_with("add", NULL, 0);
    ur_program_handle_t program = QUERIED(urKernelGetInfo, void *, kernel, UR_KERNEL_INFO_PROGRAM);
    falx_translation *module = spirv_of(source);
    void *il = test_keep(malloc(module->code_bytes), free);
    assert_done(urProgramGetInfo(program, UR_PROGRAM_INFO_IL, module->code_bytes, il, NULL));
    assert_memory_equal(il, module->code, module->code_bytes);
    falx_translation_free(module);

    size_t local[2] = {0, 77};
    assert_done(
        urKernelGetSuggestedLocalWorkSize(kernel, queue, 1, &(size_t){0}, &(size_t){9999}, local));
    assert_true(local[0] > 1 && 9999 % local[0] == 0 && local[1] == 77);
}

TEST_ONCE(a_pool_knows_its_allocations_and_outlives_them) {
    open_door();
    ur_usm_pool_handle_t pool = NULL;
    ur_usm_pool_desc_t desc = {.flags = UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK};
    assert_done(urUSMPoolCreate(context, &desc, &pool));
    char *bytes = NULL;
    for (int i = 0; i < 3; i++) {
        if (i) assert_done(urUSMFree(context, memset(bytes, 1, 100)));
        assert_done(urUSMHostAlloc(context, NULL, pool, 100, (void **)&bytes));
        assert_memory_equal(bytes, (char[100]){0}, 100);
    }
    assert_int_equal(QUERIED(urUSMPoolGetInfo, size_t, pool, UR_USM_POOL_INFO_USED_HIGH_EXP), 100);
    assert_done(urUSMPoolRelease(pool));
    assert_ptr_equal(
        QUERIED(urUSMGetMemAllocInfo, void *, context, bytes + 9, UR_USM_ALLOC_INFO_POOL), pool);
    assert_null(QUERIED(urUSMGetMemAllocInfo, void *, context, zeros(1), UR_USM_ALLOC_INFO_POOL));
    assert_code(urEnqueueUSMFreeExp(queue, NULL, bytes + 9, 0, NULL, NULL), INVALID_MEM_OBJECT);
    assert_done(urEnqueueUSMFreeExp(queue, NULL, bytes, 0, NULL, NULL));
}

/* ---- Updates --------------------------------------------------------------------------------- */

typedef ur_exp_command_buffer_update_kernel_launch_desc_t update;
typedef ur_exp_command_buffer_update_value_arg_desc_t new_value;

static update to_amount(ur_exp_command_buffer_command_handle_t command, const new_value *value) {
    return (update){
        .hCommand = command, .newWorkDim = 1, .numNewValueArgs = 1, .pNewValueArgList = value};
}

/* There are enough updates for the plan to be made anew on the way. */
TEST_ONCE(each_run_has_the_updates_before_it) {
    enum { NODES = 4, ROUNDS = 9000 };
    open_door();
    int *x = zeros(NODES), amounts[NODES] = {0}, sums[NODES] = {0};
    ur_kernel_handle_t kernel = kernel_with("add", x, 0);
    ur_exp_command_buffer_handle_t buffer = updatable_buffer();
    ur_exp_command_buffer_command_handle_t commands[NODES];
    for (int i = 0; i < NODES; i++) {
        assert_done(urKernelSetArgPointer(kernel, 0, NULL, x + i));
        commands[i] = append(buffer, kernel, NULL);
    }
    assert_done(urCommandBufferFinalizeExp(buffer));

    uint64_t seed = 7;
    for (int round = 0; round < ROUNDS; round++) {
        size_t node = test_random(&seed) % NODES;
        amounts[node] = round;
        new_value value = {.argIndex = 1, .argSize = sizeof round, .pNewValueArg = &round};
        update u = to_amount(commands[node], &value);
        assert_done(urCommandBufferUpdateKernelLaunchExp(buffer, 1, &u));
        assert_done(urEnqueueCommandBufferExp(queue, buffer, 0, NULL, NULL));
        for (int i = 0; i < NODES; i++) sums[i] += amounts[i];
    }
    assert_done(urQueueFinish(queue));
    assert_memory_equal(x, sums, sizeof sums);
}

TEST_ONCE(an_update_that_fails_changes_nothing) {
    open_door();
    int *x = zeros(2), amount = 100;
    ur_kernel_handle_t put = kernel_with("put", x + 1, 5);
    ur_exp_command_buffer_handle_t buffer = updatable_buffer();
    ur_exp_command_buffer_command_handle_t first = append(buffer, kernel_with("add", x, 1), put);
    assert_done(urCommandBufferFinalizeExp(buffer));

    new_value value = {.argIndex = 1, .argSize = sizeof amount, .pNewValueArg = &amount};
    new_value too_short = {.argIndex = 1, .argSize = 1, .pNewValueArg = &amount};
    update both[] = {to_amount(first, &value), to_amount(first, &too_short)};
    assert_code(urCommandBufferUpdateKernelLaunchExp(buffer, 2, both),
                INVALID_KERNEL_ARGUMENT_SIZE);
    both[1] = (update){.hCommand = first, .newWorkDim = 1, .pNewLocalWorkSize = &(size_t){2}};
    assert_code(urCommandBufferUpdateKernelLaunchExp(buffer, 2, both), INVALID_WORK_GROUP_SIZE);
    run(buffer);
    for (int i = 0; i < 2; i++) {
        update same_or_put = {.hCommand = first, .hNewKernel = i ? put : NULL, .newWorkDim = 1};
        assert_done(urCommandBufferUpdateKernelLaunchExp(buffer, 1, &same_or_put));
        run(buffer);
    }
    assert_memory_equal(x, ((int[]){2, 5}), 2 * sizeof *x);
}

TEST_ONCE(an_update_can_move_a_command_to_another_buffer) {
    open_door();
    ur_mem_handle_t memories[2];
    for (int i = 0; i < 2; i++)
        assert_done(urMemBufferCreate(context, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, sizeof i,
                                      &(ur_buffer_properties_t){.pHost = &i}, &memories[i]));
    ur_kernel_handle_t kernel = kernel_with("add", NULL, 10);
    assert_done(urKernelSetArgMemObj(kernel, 0, NULL, memories[0]));
    ur_exp_command_buffer_handle_t buffer = updatable_buffer();
    ur_exp_command_buffer_update_memobj_arg_desc_t other = {.hNewMemObjArg = memories[1]};
    update u = {.hCommand = append(buffer, kernel, NULL),
                .newWorkDim = 1,
                .numNewMemObjArgs = 1,
                .pNewMemObjArgList = &other};
    assert_done(urCommandBufferFinalizeExp(buffer));
    run(buffer);
    assert_done(urCommandBufferUpdateKernelLaunchExp(buffer, 1, &u));
    run(buffer);
    for (int i = 0, sum = 0; i < 2; i++) {
        assert_done(
            urEnqueueMemBufferRead(queue, memories[i], true, 0, sizeof sum, &sum, 0, NULL, NULL));
        assert_int_equal(sum, 10 + i);
        assert_done(urMemRelease(memories[i]));
    }
}
