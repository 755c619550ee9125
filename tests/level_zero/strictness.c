/* The test driver ends a process that breaks the rules, or the other tests would prove little. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "level_zero/common.h"

enum { SURVIVED = 0, TOO_EARLY = 9 };

static ze_context_handle_t context;
static ze_command_list_handle_t list;
static int *memory;

static void end_early(int number) {
    (void)number;
    _exit(TOO_EARLY);
}

/* Leaves device memory that nothing has made resident. Until then, a signal fails the test. */
static void prepare(void) {
    signal(SIGABRT, end_early);
    scenario_open();
    test_alloc(FALX_MEMORY_DEVICE, 1, 1);
    context = falx_ze_context(NULL, fixture.device, &err);
    list = falx_ze_list(fixture.queue, &err);
    APP(zeMemAllocDevice, context,
        &(ze_device_mem_alloc_desc_t){ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC}, 4, 0,
        falx_ze_device(fixture.device, &err), (void **)&memory);
}

static void expect_the_end(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    close(STDERR_FILENO);
    signal(SIGABRT, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
}

SCENARIO(leak) {
    prepare();
    expect_the_end();
    zeContextDestroy(context);
    _exit(SURVIVED);
}

SCENARIO(double_free) {
    prepare();
    APP(zeMemFree, context, memory);
    expect_the_end();
    zeMemFree(context, memory);
    _exit(SURVIVED);
}

SCENARIO(use_after_destroy) {
    prepare();
    APP(zeCommandListDestroy, list);
    expect_the_end();
    zeCommandListAppendBarrier(list, NULL, 0, NULL);
    _exit(SURVIVED);
}

SCENARIO(host_read) {
    prepare();
    assert_int_equal(read_cell(memory), 0);
    expect_the_end();
    _exit(*(volatile int *)memory);
}

SCENARIO(not_resident) {
    prepare();
    falx_kernel *k = test_kernel("kernel void k(ulong p) { ++*(global int *)p; }", "k");
    test_run(.kernel = k, .global = {1}, FALX_ARGS(falx_u64((uintptr_t)memory)));
    APP(zeKernelSetIndirectAccess, falx_ze_kernel(k, &err), 0);
    expect_the_end();
    test_run(.kernel = k, .global = {1}, FALX_ARGS(falx_u64((uintptr_t)memory)));
    _exit(SURVIVED);
}

/* A newer loader would catch some of these first. */
static int end_of(const char *scenario) {
    return child_finish(child_start(scenario, "ZE_ENABLE_VALIDATION_LAYER=0", -1)) - 128;
}

TEST(the_driver_catches_each_kind_of_fault) {
    assert_int_equal(end_of("leak"), SIGABRT);
    assert_int_equal(end_of("double_free"), SIGABRT);
    assert_int_equal(end_of("use_after_destroy"), SIGABRT);
    assert_int_equal(end_of("host_read"), SIGSEGV);
    assert_int_equal(end_of("not_resident"), SIGSEGV);
}
