/* Drivers that are missing, old, lost or failing. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "level_zero/common.h"

static void assert_cpu_works(void) {
    fixture.device = falx_device_open("native_cpu:0", &err);
    fixture.queue = test_queue(0);
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    test_store(fixture.queue, x, 5, NULL);
    assert_int_equal(read_cell(x), 5);
}

/* ---- Absence (GEN-3) ------------------------------------------------------------------------- */

SCENARIO(no_driver) {
    assert_refused(falx_device_open("level_zero:0", &err), FALX_NOT_FOUND, "(0x78000001)");
    assert_cpu_works();
}

SCENARIO(no_spirv) {
    assert_refused(falx_backend_probe(FALX_BACKEND_LEVEL_ZERO, &err), FALX_UNSUPPORTED,
                   "does not take SPIR-V");
}

SCENARIO(too_old) {
    assert_refused(falx_backend_probe(FALX_BACKEND_LEVEL_ZERO, &err), FALX_UNSUPPORTED,
                   "for Level Zero 1.1; falx needs");
    assert_cpu_works();
}

SCENARIO(no_loader) {
    assert_refused(falx_backend_probe(FALX_BACKEND_LEVEL_ZERO, &err), FALX_NOT_FOUND,
                   "libze_loader.so.1");
    assert_cpu_works();
}

SCENARIO(only_the_cpu) {
    assert_cpu_works();
    assert_non_null(falx_device_open("*:cpu", &err));
    assert_int_equal(DRIVER(calls)(NULL), 0);
    assert_int_equal(count_mappings("*libze_loader*") + count_mappings("*libcuda*") +
                         count_mappings("*libOpenCL*"),
                     0);
}

TEST_ONCE(an_absent_driver_says_why_and_leaves_the_cpu_working) {
    assert_scenario(no_driver, "ZE_ENABLE_ALT_DRIVERS=/no/such/driver.so");
    assert_scenario(no_driver, "TEST_DRIVER_GPUS=0");
    assert_scenario(no_spirv, "TEST_DRIVER_NO_SPIRV=1");
    assert_scenario(too_old, "TEST_DRIVER_VERSION=1.1");
}

TEST_ONCE(so_does_an_absent_loader) {
    assert_scenario(no_loader, "LD_LIBRARY_PATH=" BROKEN_LOADER_FOLDER);
}

TEST_ONCE(selecting_the_cpu_opens_no_driver) {
    assert_scenario(only_the_cpu, "ONEAPI_DEVICE_SELECTOR=native_cpu:*");
    assert_scenario(only_the_cpu, "ONEAPI_DEVICE_SELECTOR=!opencl:*");
}

SCENARIO(lost) {
    fixture.device = falx_device_open("level_zero:0", &err);
    fixture.queue = test_queue(0);
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    DRIVER(lose_device)();
    falx_fill(fixture.queue, x, "a", 1, 1, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_error(FALX_RUNTIME, "ZE_RESULT_ERROR_DEVICE_LOST (0x70000001)");
    assert_cpu_works();
}

TEST_ONCE(a_lost_device_is_reported_and_leaves_the_cpu_working) { assert_scenario(lost, NULL); }

static void nap(void *user, falx_error **error) {
    (void)user, (void)error;
    usleep(200);
}

static ssize_t write_slowly(void *cookie, const char *text, size_t bytes) {
    (void)cookie, (void)text;
    usleep(100000);
    return (ssize_t)bytes;
}

/* Streams are flushed after all destructors, so the slow one keeps falx's threads going. */
SCENARIO(lingers) {
    fixture.device = falx_device_open("level_zero:0", &err);
    fixture.queue = test_queue(0);
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof *x);
    for (int i = 0; i < 3000; i++) {
        falx_host_task(fixture.queue, FALX_DESC(falx_host_task_desc, .run = nap), NULL, &err);
        falx_fill(fixture.queue, x, "a", 1, 1, NULL, &err);
    }
    assert_ok();
    fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
    exit(0);
}

/* GEN-4 */
TEST_ONCE(work_at_exit_stops_before_the_loader_is_gone) {
    assert_scenario(lingers, "MALLOC_PERTURB_=165");
}

static atomic_int *released;

static void *await_queue(void *queue) {
    falx_queue_wait(queue, NULL);
    return NULL;
}

static uint64_t host_waits(void) {
    return DRIVER(calls)("zeEventHostSynchronize") + DRIVER(calls)("zeCommandListHostSynchronize");
}

static void *release_later(void *unused) {
    usleep(200000);
    *released = 1;
    return unused;
}

static void insist_on_release(void) {
    if (!*released) _exit(EXIT_FAILURE);
}

SCENARIO(exits_during_a_wait) {
    fixture.device = falx_device_open("level_zero:0", &err);
    fixture.queue = test_queue(0);
    released = test_alloc(FALX_MEMORY_HOST, 1, sizeof *released);
    falx_kernel *spin =
        test_kernel("kernel void k(volatile global int *x) { while (!*x) {} }", "k");
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, spin, {1}, FALX_ARGS(falx_ptr(released))), NULL, &err);
    assert_ok();
    pthread_t waiter, releaser;
    uint64_t before = host_waits();
    assert_int_equal(pthread_create(&waiter, NULL, await_queue, fixture.queue), 0);
    pthread_detach(waiter);
    while (host_waits() == before) usleep(1000);
    assert_int_equal(pthread_create(&releaser, NULL, release_later, NULL), 0);
    pthread_detach(releaser);
    assert_int_equal(atexit(insist_on_release), 0);
    exit(0);
}

/* GEN-4 */
TEST_ONCE(an_exit_waits_for_a_thread_that_is_in_the_driver) {
    assert_scenario(exits_during_a_wait, NULL);
}

/* ---- Failing each call in turn --------------------------------------------------------------- */

SCENARIO(failing_discovery) {
    const char *call = getenv("FAILING_CALL");
    DRIVER(fail)(strtoul(call ? call : "0", NULL, 10), ZE_RESULT_ERROR_UNKNOWN);
    if (!falx_backend_probe(FALX_BACKEND_LEVEL_ZERO, &err)) {
        assert_non_null(strstr(falx_error_message(err), "0x7"));
        assert_error(falx_error_code(err), "ze");
    }
    assert_int_equal(DRIVER(live)(), 0);
    if (!DRIVER(failed)()) _exit(3);
}

TEST_ONCE(each_call_of_discovery_may_fail) {
    test_setenv("TEST_DRIVER_GPUS", "1");
    int status = 0, call = 0;
    while (status == 0)
        status = child_finish(
            child_start("failing_discovery", test_format("FAILING_CALL=%d", ++call), -1));
    assert_int_equal(status, 3);
    assert_true(call > 50);
}

static void use_graphs(falx_queue *queue, falx_kernel *add, int *x, falx_graph_flags flags) {
    const falx_queue_info *info = falx_queue_describe(queue, &err);
    if (!info) return;
    falx_graph *graph = falx_graph_create(
        info->device, FALX_DESC(falx_graph_desc, .context = info->context, .flags = flags), &err);
    falx_event *recorded = NULL;
    falx_graph_begin(graph, &queue, 1, &err);
    falx_launch(queue, ADDING(add, falx_ptr(x), 10, 4), FALX_SYNC(.event = &recorded), &err);
    if (graph) falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = falx_graph_finalize(graph, flags ? 0 : FALX_PLAN_UPDATABLE, &err);
    falx_replay(queue, plan, NULL, &err);
    if (!flags) {
        falx_node *node = falx_event_node(recorded, &err);
        falx_queue_wait(queue, &err);
        falx_node_set_range(node, FALX_DESC(falx_launch_desc, .global = {2}), &err);
        falx_plan_update(plan, &node, 1, &err);
        falx_replay(queue, plan, NULL, &err);
    }
    falx_event_release(recorded);
    falx_plan_release(plan);
    falx_graph_release(graph);
}

/* Uses every part of the back end in a context of its own, and gives what it computed. */
static int work(falx_device *device, int *ordinary) {
    static const char source[] = "global int unused = 1; " ADD_SOURCE;
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(device)), &err);
    falx_queue *queue =
        falx_queue_create(device, FALX_DESC(falx_queue_desc, .context = context), &err);
    falx_queue *timed = falx_queue_create(
        device, FALX_DESC(falx_queue_desc, .context = context, .flags = FALX_QUEUE_PROFILING),
        &err);
    falx_program *program = falx_build(device,
                                       FALX_DESC(falx_program_desc, .context = context,
                                                 .opencl_c = source, .options = "-cl-std=CL2.0"),
                                       &err);
    falx_kernel *add = falx_program_kernel(program, "add", &err);
#define ALLOCATE(...) \
    falx_alloc_with(  \
        device, FALX_DESC(falx_alloc_desc, .context = context, .bytes = 48, __VA_ARGS__), &err)
    int *x = ALLOCATE(.kind = FALX_MEMORY_DEVICE, .flags = FALX_ALLOC_SHAREABLE);
    int *y = ALLOCATE(.kind = FALX_MEMORY_SHARED), *z = ALLOCATE(.kind = FALX_MEMORY_DEVICE);
    falx_buffer *buffer =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = 4096, .host = ordinary), &err);

    falx_event *filled = NULL;
    falx_fill(timed, x, (int[]){1, 2, 3}, 12, 4, FALX_SYNC(.event = &filled), &err);
    falx_launch(queue, ADDING(add, falx_ptr(x), 100, 4), FALX_SYNC(FALX_AFTER(filled)), &err);
    falx_launch(queue, ADDING(add, falx_use(buffer, FALX_READ_WRITE), 0, 4), NULL, &err);
    falx_event_time(filled, FALX_TIME_END, &err);
    use_graphs(queue, add, x, 0);
    if (driver_is_new()) use_graphs(queue, add, x, FALX_GRAPH_NATIVE);
    falx_prefetch(queue, y, 48, NULL, &err);
    falx_advise(queue, y, 48, FALX_ADVICE_NONE, NULL, &err);
    falx_copy_strided(
        queue,
        FALX_DESC(falx_strided_desc, .to = y, .from = x, .extent = {4, 2, 1}, .from_pitch = {8}),
        NULL, &err);
    int result = falx_queue_wait(queue, &err) ? y[0] + y[1] : 0;

    falx_buffer_release(buffer, &err);
    falx_event_release(filled);
    falx_free(x, &err);
    falx_free(y, &err);
    falx_free(z, &err);
    falx_program_release(program);
    if (timed) falx_queue_wait(timed, NULL);
    if (queue) falx_queue_wait(queue, NULL);
    falx_queue_release(timed);
    falx_queue_release(queue);
    falx_context_release(context);
    return result;
}

/* Some releases happen in the background. */
static size_t settled_objects(void) {
    for (int i = 0; i < 20000 && DRIVER(live)(); i++) usleep(500);
    return DRIVER(live)();
}

SCENARIO(failing_work) {
    falx_device *device = falx_device_open(getenv("FAILING_DEVICE"), &err);
    int *ordinary = test_ordinary_ints(1024);
    int expected = work(device, ordinary);
    assert_int_equal(expected, 121 + 113 + (driver_is_new() ? 20 : 0));
    uint64_t call = 0;
    for (const char *failed = ""; failed;) {
        DRIVER(fail)(++call, ZE_RESULT_ERROR_UNKNOWN);
        int result = work(device, ordinary);
        size_t left = settled_objects();
        failed = DRIVER(failed)();
        bool told =
            err ? strstr(falx_error_message(err), "(0x7ffffffe)") != NULL : result == expected;
        if (left || !told)
            fail_msg("call %d, %s: %zu objects left, result %d, error \"%s\"", (int)call, failed,
                     left, result, falx_error_message(err));
        falx_error_free(err);
        err = NULL;
    }
    assert_true(call > 80);
}

/* GEN-1 */
TEST_ONCE(each_call_of_a_program_may_fail_and_nothing_leaks) {
    assert_scenario(failing_work, "FAILING_DEVICE=level_zero:0");
    assert_scenario(failing_work, "FAILING_DEVICE=level_zero:1");
}

/* ---- The right to trace (IPC-9, IPC-11) ------------------------------------------------------ */

SCENARIO(importer) {
    deny_system_call(SYS_pidfd_getfd);
    falx_ipc_handle handle;
    assert_int_equal(read(CHILD_SOCKET, &handle, sizeof handle), sizeof handle);
    fixture.device = falx_device_open("level_zero:0", &err);
    fixture.queue = test_queue(0);
    int *x = falx_ipc_open(fixture.device, NULL, &handle, sizeof handle, &err);
    if (driver_is_new()) assert_int_equal(read_cell(x), 77);
    else assert_error(FALX_PERMISSION, "PR_SET_PTRACER); in Docker, add the capability SYS_PTRACE");
    falx_ipc_close(x, &err);
}

TEST_ONCE(a_dma_buf_needs_no_right_and_a_refused_handle_names_the_remedies) {
    falx_device *device = falx_device_open("level_zero:0", &err);
    falx_queue *queue = falx_queue_create(device, NULL, &err);
    int *x = falx_alloc_with(device,
                             FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE, .bytes = 4,
                                       .flags = FALX_ALLOC_SHAREABLE),
                             &err);
    test_store(queue, x, 77, NULL);
    falx_ipc_handle handle;
    falx_ipc_export(x, &handle, &err);
    assert_drains(queue);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_int_equal(write(ends[0], &handle, sizeof handle), sizeof handle);
    assert_int_equal(child_finish(child_start("importer", NULL, ends[1])), 0);
    close(ends[0]);
    close(ends[1]);
    falx_free(x, &err);
    falx_queue_release(queue);
}
