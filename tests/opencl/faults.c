/* What falx asks of a driver, and what it does when the driver is missing or fails. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "icd/control.h"
#include "support/buffers.h"
#include "support/child.h"

static void assert_cpu_works(void) {
    int x = 0;
    falx_queue *queue = falx_queue_create(falx_device_open("native_cpu:0", &err), NULL, &err);
    falx_fill(queue, &x, &(int){3}, sizeof x, 1, NULL, &err);
    assert_drains(queue);
    assert_int_equal(x, 3);
    falx_queue_release(queue);
}

/* ---- Finding drivers ------------------------------------------------------------------------- */

static void assert_absent(falx_code code, const char *text) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    assert_refused(falx_backend_probe(FALX_BACKEND_OPENCL, &err), code, text);
    assert_refused(falx_device_open("opencl:*", &err), FALX_NOT_FOUND, text);
    assert_cpu_works();
}

SCENARIO(no_loader) { assert_absent(FALX_NOT_FOUND, "no OpenCL loader is installed"); }
SCENARIO(no_driver) { assert_absent(FALX_NOT_FOUND, "CL_PLATFORM_NOT_FOUND_KHR (-1001)"); }
SCENARIO(old_driver) {
    assert_absent(FALX_UNSUPPORTED, "\"OpenCL 1.1 old\"; falx needs OpenCL 1.2");
}

SCENARIO(unavailable) { assert_absent(FALX_UNSUPPORTED, "is not available"); }

SCENARIO(cpu_alone) {
    assert_cpu_works();
    assert_null(dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD));
}

SCENARIO(default_device) {
    unsetenv("OCL_ICD_VENDORS");
    unsetenv("OCL_ICD_FILENAMES");
    falx_device_open(NULL, &err);
    assert_null(dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD));
    assert_true(falx_backend_probe(FALX_BACKEND_OPENCL, &err));
}

SCENARIO(default_device_of_a_named_driver) {
    assert_string_equal(falx_device_describe(falx_device_open(NULL, &err), &err)->id, "opencl:0");
}

TEST_ONCE(sel_6_drivers_stay_closed_unless_there_may_be_a_gpu) {
    if (!host_shows_gpu()) assert_scenario(default_device, "ONEAPI_DEVICE_SELECTOR=*:*");
    assert_scenario(default_device_of_a_named_driver,
                    "ONEAPI_DEVICE_SELECTOR=native_cpu:*;opencl:*");
}

TEST_ONCE(gen_3_an_absent_driver_says_why_and_leaves_the_rest) {
    assert_scenario(no_loader, "LD_LIBRARY_PATH=" BROKEN_LOADER_FOLDER);
    assert_scenario(no_driver, "OCL_ICD_VENDORS=" BROKEN_LOADER_FOLDER);
    assert_scenario(old_driver, "TEST_ICD=old");
    assert_scenario(unavailable, "TEST_ICD=absent");
    assert_scenario(cpu_alone, "ONEAPI_DEVICE_SELECTOR=*:*");
}

SCENARIO(two_platforms) {
    falx_device *devices[3];
    assert_int_equal(falx_device_list("opencl:*", devices, 3, &err), 2);
    assert_int_equal(falx_platform_list(NULL, 0, &err), 2);
    assert_string_equal(falx_device_describe(devices[1], &err)->id, "opencl:1");

    falx_buffer *buffer = test_buffer(.bytes = 8);
    for (int i = 0; i < 2; i++) {
        fixture.device = devices[i];
        test_set(test_queue(0), buffer, i, 2 - i, 5 + i, NULL);
    }
    assert_int_equal(test_peek(buffer, 0) * 10 + test_peek(buffer, 1), 56);
}

TEST_ONCE(sel_2_indices_run_across_platforms) {
    assert_scenario(two_platforms, "TEST_ICD=twice,gpu");
}

SCENARIO(listed_widths) {
    const falx_device_info *info = falx_device_describe(falx_device_open("opencl:0", &err), &err);
    assert_int_equal(info->sub_group_size, 32);
    assert_int_equal(info->other_sub_group_sizes, 8 | 16);
}

TEST_ONCE(a_device_may_list_its_sub_group_sizes) {
    assert_scenario(listed_widths, "TEST_ICD=widths");
}

#define assert_atomics(actual, order, scope, fence_order, fence_scope)                         \
    assert_memory_equal(&(actual),                                                             \
                        (&(falx_atomics){FALX_ORDER_##order, FALX_SCOPE_##scope,               \
                                         FALX_ORDER_##fence_order, FALX_SCOPE_##fence_scope}), \
                        sizeof(falx_atomics))

static const falx_device_info *described(const char *id) {
    return falx_device_describe(falx_device_open(id, &err), &err);
}

SCENARIO(odd_devices) {
    setenv("POCL_DEVICES", "pthread pthread", true);
    const falx_device_info *info = described("opencl:0");
    falx_arithmetic expected[] = {
        [FALX_TYPE_I8] = {0x06, 0x36},
        [FALX_TYPE_I16] = {0x07, 0x37},
        [FALX_TYPE_I32] = {0x08, 0x38},
        [FALX_TYPE_I64] = {0x09, 0x39},
        [FALX_TYPE_F32] = {0x0a, 0x3a,
                           FALX_FLOAT_SUBNORMALS | FALX_FLOAT_ROUND_TO_ZERO | FALX_FLOAT_INF_NAN |
                               FALX_FLOAT_EXACT_DIVIDE_SQRT},
        [FALX_TYPE_F64] = {0x0b, 0x3b,
                           FALX_FLOAT_ROUND_TO_NEAREST | FALX_FLOAT_ROUND_TO_INF | FALX_FLOAT_FMA |
                               FALX_FLOAT_SOFTWARE},
    };
    if (info->features & FALX_FEATURE_FP16) {
        expected[FALX_TYPE_F16] = info->arithmetic[FALX_TYPE_F16];
        expected[FALX_TYPE_F16].native_width = 0x3c;
    }
    assert_memory_equal(info->arithmetic, expected, sizeof expected);

    assert_atomics(info->atomics, SEQ_CST, DEVICE, ACQ_REL, SYSTEM);
    assert_atomics(described("opencl:1")->atomics, RELAXED, SYSTEM, SEQ_CST, WORK_GROUP);
    falx_context *both = falx_device_context(falx_device_open("opencl:0", &err), &err);
    assert_atomics(falx_context_describe(both, &err)->atomics, RELAXED, DEVICE, ACQ_REL,
                   WORK_GROUP);
}

SCENARIO(atomics_of_1_2) {
    assert_atomics(described("opencl:0")->atomics, RELAXED, WORK_GROUP, ACQ_REL, WORK_GROUP);
}

SCENARIO(atomics_of_2_0) {
    assert_atomics(described("opencl:0")->atomics, SEQ_CST, SYSTEM, SEQ_CST, SYSTEM);
}

TEST_ONCE(arithmetic_and_atomics_are_as_the_driver_or_its_version_says) {
    assert_scenario(odd_devices, "TEST_ICD=odd,mixed");
    assert_scenario(atomics_of_1_2, "TEST_ICD=odd,1.2");
    assert_scenario(atomics_of_2_0, "TEST_ICD=odd,2.0");
}

/* Each attempt has a process of its own, and ends with 0 if it met its fault. */
SCENARIO(discovery_fails) {
    enum { NO_FAULT = 3 };
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    assert_non_null(dlopen("libpocl.so.2", RTLD_NOW));
    for (long call = 1;; call++) {
        pid_t child = fork();
        if (!child) {
            icd.countdown = call;
            if (!falx_backend_probe(FALX_BACKEND_OPENCL, &err)) assert_error(FALX_RUNTIME, "(-5)");
            assert_cpu_works();
            _exit(icd.failed ? 0 : NO_FAULT);
        }
        int status = child_finish(child);
        if (status == NO_FAULT && call > 20) return;
        assert_int_equal(status, 0);
    }
}

TEST_ONCE(gen_3_each_call_of_discovery_may_fail) { assert_scenario(discovery_fails, NULL); }

/* The driver's answer to a query that it could not serve is not "no". */
SCENARIO(discovery_runs_short) {
    enum { OUT_OF_HOST_MEMORY = -6 };
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    icd.status = OUT_OF_HOST_MEMORY;
    long refusals = 0;
    for (icd.countdown = 10; !falx_backend_probe(FALX_BACKEND_OPENCL, &err);
         icd.countdown = 10 + ++refusals)
        assert_error(FALX_NO_MEMORY, "");
    assert_true(icd.countdown > 0 && refusals > 10);
}

TEST_ONCE(gen_3_a_driver_that_was_short_of_memory_is_asked_again) {
    assert_scenario(discovery_runs_short, NULL);
}

/* ---- Failing calls --------------------------------------------------------------------------- */

static const char source[] = "kernel void add(global int *x, int a) { x[get_global_id(0)] += a; }";

/* Uses a little of everything in a context of its own, and gives it all back. */
static void work(falx_error **error) {
    enum { COUNT = 300 };
    int seen[COUNT] = {0};
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), error);
    falx_queue *first = falx_queue_create(
        fixture.device, FALX_DESC(falx_queue_desc, context, FALX_QUEUE_PROFILING), error);
    falx_queue *second =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, context), error);
    falx_program *program =
        falx_build(fixture.device, FALX_DESC(falx_program_desc, context, source), error);
    falx_buffer *buffer =
        falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = sizeof seen), error);
    falx_event *filled = NULL;
    falx_buffer_fill(first, buffer, (int[]){1, 2, 3}, 12, FALX_SYNC(.event = &filled), error);
    falx_record_begin(second, error);
    falx_launch(
        second,
        FALX_DESC(falx_launch_desc, falx_program_kernel(program, "add", error), {64},
                  FALX_ARGS(falx_use_range(buffer, FALX_READ_WRITE, 512, 256), falx_i32(10))),
        NULL, error);
    falx_plan *plan = falx_record_end(second, error);
    for (int i = 0; i < 2; i++) falx_replay(second, plan, NULL, error);
    falx_buffer_read(first, seen, buffer, 0, sizeof seen, NULL, error);
    falx_event_time(filled, FALX_TIME_END, error);
    falx_queue_wait(second, error);
    if (falx_queue_wait(first, error))
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(seen[i], i % 3 + 1 + (i / 64 == 2 ? 20 : 0));

    falx_queue_wait(first, NULL);
    falx_queue_wait(second, NULL);
    falx_plan_release(plan);
    falx_event_release(filled);
    falx_buffer_release(buffer, NULL);
    falx_program_release(program);
    falx_queue_release(first);
    falx_queue_release(second);
    falx_context_release(context);
}

/* Some of the giving back is on falx's own threads, or waits for the next wait. */
static void assert_references(long expected) {
    for (int i = 0; i < 1000 && icd.references != expected; i++) {
        falx_queue_wait(fixture.queue, NULL);
        test_pause();
    }
    if (icd.references != expected) print_error("after %s failed\n", icd.failed);
    assert_int_equal(icd.references, expected);
}

TEST(gen_1_each_call_may_fail_and_nothing_leaks) {
    long before = icd.references, errors = 0;
    icd.synchronous = true;
    for (long call = 1; icd.countdown == 0; call++) {
        icd.countdown = call;
        work(&err);
        if (err && !strstr(icd.failed, "SVMAlloc"))
            assert_non_null(strstr(falx_error_message(err), "CL_OUT_OF_RESOURCES (-5)"));
        errors += err != NULL;
        falx_error_free(err);
        err = NULL;
        long left = atomic_exchange(&icd.countdown, 0);
        assert_references(before);
        icd.countdown = left;
    }
    icd.countdown = 0;
    icd.synchronous = false;
    assert_true(errors >= 20);
}

/* Were the wait refused, the buffer's next user would take the command to be over. */
SCENARIO(no_marker) {
    scenario_open();
    falx_buffer *x = test_buffer(.bytes = 4, .device = fixture.device);
    long markers = 0;
    for (int call = 1; call < 8; call++) {
        falx_buffer_fill(fixture.queue, x, &call, 4, NULL, &err);
        icd.failed = "";
        icd.countdown = call;
        int *seen = falx_buffer_open(&(falx_access){x, FALX_READ_WRITE, 0, 4}, NULL);
        icd.countdown = 0;
        if (strcmp(icd.failed, "clEnqueueMarkerWithWaitList") == 0) {
            assert_true(seen && *seen == call);
            markers++;
        }
        falx_buffer_close(x, seen, NULL);
        falx_queue_wait(fixture.queue, NULL);
    }
    assert_true(markers > 0);
}

TEST(gen_1_a_wait_that_gets_no_marker_still_waits) { assert_scenario(no_marker, "TEST_ICD=cpu"); }

SCENARIO(lost_device) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    scenario_open();
    int x = 0;
    falx_event *event = test_store(fixture.queue, &x, 1, NULL);
    icd.lost = true;
    assert_refused(falx_event_wait(event, &err), FALX_RUNTIME, "(-5)");
    falx_fill(fixture.queue, &x, "", 1, 1, NULL, &err);
    assert_false(falx_queue_wait(fixture.queue, &err));
    assert_error(FALX_RUNTIME, "(-5)");
    assert_refused(falx_queue_create(fixture.device, NULL, &err), FALX_RUNTIME,
                   "clCreateCommandQueue");
    assert_cpu_works();
}

TEST(a_lost_device_leaves_the_rest) { assert_scenario(lost_device, NULL); }

SCENARIO(aborted_command) {
    scenario_open();
    falx_kernel *add = test_kernel(source, "add");
    int *x = test_ints(FALX_MEMORY_DEVICE, 1);
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, add, {1}, FALX_ARGS(falx_ptr(x), falx_i32(1))), NULL,
                &err);
    icd.aborting = true;
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME,
                   "a command gave CL_OUT_OF_RESOURCES");
    icd.aborting = false;
}

TEST(a_command_that_ends_abnormally_is_reported_although_clfinish_succeeds) {
    assert_scenario(aborted_command, "TEST_ICD=cpu");
}

/* ---- Exit ------------------------------------------------------------------------------------ */

static void idle(void *user, falx_error **error) { (void)user, (void)error; }

/* Behind a host task, commands are issued by a thread of falx's. */
SCENARIO(exit_during_a_call) {
    static int x;
    scenario_open();
    falx_buffer *buffer = test_buffer(.bytes = sizeof x, .device = fixture.device);
    gate *start = gate_submit(fixture.queue);
    for (int i = 0; i < 1000; i++) {
        test_call(fixture.queue, idle, NULL, NULL);
        falx_buffer_read(fixture.queue, &x, buffer, 0, sizeof x, NULL, &err);
    }
    icd.slow = true;
    gate_open(start);
    for (long before = icd.waits; icd.waits < before + 3;) test_pause();
    exit(EXIT_SUCCESS);
}

TEST(gen_4_falxs_threads_leave_a_driver_before_it_shuts_down) {
    assert_scenario(exit_during_a_call, NULL);
}

/* ---- What is asked of the driver ------------------------------------------------------------- */

SCENARIO(add_on_an_old_device) {
    scenario_open();
    falx_buffer *x = test_buffer(.bytes = 4);
    test_set(fixture.queue, x, 0, 1, 2, NULL);
    test_run(.kernel = test_kernel(source, "add"), .global = {1},
             FALX_ARGS(falx_use_range(x, FALX_READ_WRITE, 0, 4), falx_i32(3)));
    assert_int_equal(test_peek(x, 0), 5);
}

TEST(a_device_gets_no_call_of_a_later_version) {
    assert_scenario(add_on_an_old_device, "TEST_ICD=1.2");
}

TEST(que_3_commands_and_replays_are_flushed_and_never_waited_for) {
    falx_buffer *x = test_buffer(.bytes = 256, .device = fixture.device);
    const falx_launch_desc *launch =
        FALX_DESC(falx_launch_desc, test_kernel(source, "add"), {64},
                  FALX_ARGS(falx_use_range(x, FALX_READ_WRITE, 0, 256), falx_i32(1)));
    falx_record_begin(fixture.queue, &err);
    falx_buffer_fill(fixture.queue, x, "", 1, NULL, &err);
    for (int i = 0; i < 10; i++) falx_launch(fixture.queue, launch, NULL, &err);
    falx_plan *plan = falx_record_end(fixture.queue, &err);

    long waits = icd.waits;
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_int_equal(icd.unflushed, 0);
    falx_launch(fixture.queue, launch, NULL, &err);
    assert_int_equal(icd.unflushed, 0);
    assert_int_equal(icd.waits, waits);
    assert_int_equal(test_peek(x, 63), 11);
    falx_plan_release(plan);
}

TEST(an_event_that_is_seen_to_be_complete_has_been_waited_for) {
    falx_event *event = NULL;
    falx_buffer *x = test_buffer(.bytes = 4, .device = fixture.device);
    falx_buffer_fill(fixture.queue, x, "", 1, FALX_SYNC(.event = &event), &err);
    long before = icd.syncs + icd.waits;
    while (!err && falx_event_get_state(event, &err) != FALX_EVENT_COMPLETE) test_pause();
    assert_true(icd.syncs + icd.waits > before);
    falx_event_release(event);
}

TEST(only_kernels_that_may_follow_pointers_are_told_of_all_memory) {
    if (fixture.info->type != FALX_DEVICE_GPU || !test_has_memory(FALX_MEMORY_DEVICE)) skip();
    falx_program *program = test_program(
        "kernel void direct(global ulong *x) { x[1] = (ulong)(x + get_global_id(0)); }\n"
        "kernel void cast(global ulong *x) { *(global int *)x[1] = 1; }\n"
        "typedef struct { global int *p; } box;\n"
        "kernel void boxed(global box *x) { *x[1].p = 2; }\n",
        NULL);
    void *x = test_alloc(FALX_MEMORY_DEVICE, 2, 8);
    const char *names[] = {"direct", "cast", "boxed"};
    long before = icd.declarations;
    for (int i = 0; i < 6; i++) {
        test_run(.kernel = falx_program_kernel(program, names[i / 2], &err), .global = {1},
                 FALX_ARGS(falx_ptr(x)));
        assert_int_equal(icd.declarations - before, i / 2);
    }
}
