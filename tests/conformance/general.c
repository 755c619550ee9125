/* The rules that hold for every call, and for the process as a whole. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/child.h"
#include "support/gate.h"

enum { N = 1 << 20 };

static const char source[] = "kernel void add(global int *x) { x[get_global_id(0)] += 1; }";

TEST(gen_1_handles_are_checked) {
    static const uint64_t junk[16] = {42};
    assert_refused(falx_queue_wait(NULL, &err), FALX_INVALID, "the queue is null");
    assert_refused(falx_queue_wait((falx_queue *)fixture.device, &err), FALX_INVALID,
                   "is in fact a falx_device");
    assert_refused(falx_event_wait((falx_event *)junk, &err), FALX_INVALID, "not a handle");
    assert_refused(falx_queue_create(NULL, NULL, &err), FALX_INVALID, "the device is null");
    assert_refused(falx_alloc(NULL, FALX_MEMORY_HOST, 1, 1, &err), FALX_INVALID,
                   "the device is null");
    assert_refused(falx_launch(fixture.queue, NULL, NULL, &err), FALX_INVALID,
                   "the kernel is null");
    assert_refused(falx_host_task(fixture.queue, NULL, NULL, &err), FALX_INVALID,
                   "function is null");
    assert_refused(falx_barrier(fixture.queue, FALX_SYNC(FALX_AFTER(NULL)), &err), FALX_INVALID,
                   "dependency 0: the event is null");
    assert_refused(falx_barrier(fixture.queue, FALX_SYNC(.after_count = 2), &err), FALX_INVALID,
                   "list of 2 events");
    assert_false(falx_queue_wait(NULL, NULL));
    falx_queue_release(NULL);
    falx_event_release((falx_event *)fixture.queue);
    assert_drains(fixture.queue);
}

TEST(gen_1_the_first_error_stays_and_stops_later_calls) {
    int *x = test_alloc(FALX_MEMORY_HOST, 1, sizeof *x);
    void *spare = falx_alloc(fixture.device, FALX_MEMORY_HOST, 1, 1, &err);
    falx_queue_wait(NULL, &err);
    assert_false(falx_fill(fixture.queue, x, &(int){7}, sizeof *x, 1, NULL, &err));
    assert_null(falx_queue_create(fixture.device, NULL, &err));
    assert_true(falx_free(spare, &err));
    assert_error(FALX_INVALID, "the queue is null");

    assert_drains(fixture.queue);
    assert_int_equal(*x, 0);
    assert_int_equal(falx_pointer_kind(NULL, spare, &err), FALX_MEMORY_UNKNOWN);
    assert_string_equal(falx_code_name(FALX_NO_MEMORY), "no-memory");
}

TEST(descriptors_may_be_older_or_newer_than_the_library) {
    struct {
        falx_queue_desc known;
        uint64_t later;
    } newer = {{sizeof newer, .flags = FALX_QUEUE_PROFILING}, 0};
    falx_queue *queue = falx_queue_create(fixture.device, &newer.known, &err);
    assert_int_equal(falx_queue_describe(queue, &err)->flags, FALX_QUEUE_PROFILING);
    falx_queue_release(queue);

    newer.later = 1;
    assert_refused(falx_queue_create(fixture.device, &newer.known, &err), FALX_INVALID,
                   "unknown to falx");
    newer.known.struct_size = offsetof(falx_queue_desc, flags);
    queue = falx_queue_create(fixture.device, &newer.known, &err);
    assert_int_equal(falx_queue_describe(queue, &err)->flags, 0);
    falx_queue_release(queue);

    newer.known.struct_size = 0;
    assert_refused(falx_queue_create(fixture.device, &newer.known, &err), FALX_INVALID,
                   "struct_size is 0");
    assert_refused(falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .flags = 64), &err),
                   FALX_INVALID, "0x40");
}

TEST(gen_2_pending_commands_keep_their_objects) {
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
    falx_queue *queue =
        falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = context), &err);
    falx_program *program = falx_build(
        fixture.device, FALX_DESC(falx_program_desc, .context = context, .opencl_c = source), &err);
    int *x = falx_alloc_with(fixture.device,
                             FALX_DESC(falx_alloc_desc, .context = context,
                                       .kind = FALX_MEMORY_DEVICE, .bytes = N * sizeof *x),
                             &err);
    int result = 0;
    falx_event **done = test_event();

    gate *g = gate_submit(fixture.queue);
    falx_fill(queue, x, &(int){41}, sizeof *x, N, FALX_SYNC(FALX_AFTER(g->event)), &err);
    falx_launch(queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "add", &err),
                          .global = {N}, FALX_ARGS(falx_ptr(x))),
                NULL, &err);
    falx_copy(queue, &result, x + N - 1, sizeof result, FALX_SYNC(.event = done), &err);
    falx_free(x, &err);
    falx_program_release(program);
    falx_queue_release(queue);
    falx_context_release(context);
    gate_open(g);
    assert_finishes(*done);
    assert_int_equal(result, 42);
}

static bool is_mapped(const char *library) {
    FILE *maps = fopen("/proc/self/maps", "re");
    bool found = false;
    for (char line[1024]; maps && fgets(line, sizeof line, maps);)
        found |= strstr(line, library) != NULL;
    if (maps) fclose(maps);
    return found;
}

SCENARIO(untouched) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    assert_true(is_mapped("libfalx"));
    assert_int_equal(count_entries("/proc/self/task"), 1);
    assert_non_null(falx_device_open("native_cpu:0", &err));
    assert_int_equal(count_entries("/proc/self/task"), 1);
    assert_false(is_mapped("libcuda") || is_mapped("libLLVM"));

    bool present = falx_backend_probe(FALX_BACKEND_CUDA, &err);
    assert_int_equal(present, falx_device_list("cuda:*", NULL, 0, NULL) > 0);
    if (!present) assert_error(FALX_NOT_FOUND, "");
}

TEST_ONCE(gen_3_nothing_starts_before_it_is_needed) { assert_scenario(untouched, NULL); }

/* ---- Exit and fork --------------------------------------------------------------------------- */

static falx_kernel *add;
static int *numbers;

static void prepare(void) {
    scenario_open();
    add = test_kernel(source, "add");
    numbers = test_alloc(FALX_MEMORY_SHARED, N, sizeof *numbers);
}

static bool submit_add(falx_error **error) {
    return falx_launch(
        fixture.queue,
        FALX_DESC(falx_launch_desc, .kernel = add, .global = {N}, FALX_ARGS(falx_ptr(numbers))),
        NULL, error);
}

SCENARIO(exit_while_busy) {
    static atomic_int calls;
    prepare();
    gate_submit(test_queue(0));
    for (int i = 0; i < 2000; i++) {
        submit_add(&err);
        if (i % 8 == 0) test_call(fixture.queue, count_call, &calls, NULL);
    }
    assert_ok();
    exit(0);
}

static void release_everything(void) {
    submit_add(NULL);
    falx_queue_wait(fixture.queue, NULL);
    falx_free(numbers, NULL);
    falx_program_release(falx_kernel_describe(add, NULL)->program);
    falx_queue_release(fixture.queue);
    falx_device_release(fixture.device);
}

/* Registered first, so that it runs after any handler of a driver's. */
SCENARIO(release_at_exit) {
    assert_int_equal(atexit(release_everything), 0);
    prepare();
    for (int i = 0; i < 50; i++) submit_add(&err);
    assert_ok();
    exit(0);
}

TEST(gen_4_exit_is_safe_at_any_time) {
    assert_scenario(exit_while_busy, NULL);
    assert_scenario(release_at_exit, NULL);
}

static void compute(void) {
    prepare();
    submit_add(&err);
    assert_drains(fixture.queue);
    assert_int_equal(numbers[N - 1], 1);
}

SCENARIO(fork_first) {
    pid_t child = fork();
    compute();
    if (child) assert_int_equal(child_finish(child), 0);
}

SCENARIO(fork_later) {
    compute();
    for (int round = 1; round <= 8; round++) {
        for (int i = 0; i < 10; i++) submit_add(&err);
        pid_t child = fork();
        if (!child) {
            assert_refused(submit_add(&err), FALX_RUNTIME, "forked");
            assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME, "forked");
            assert_refused(falx_device_open(NULL, &err), FALX_RUNTIME, "forked");
            assert_refused(falx_alloc(fixture.device, FALX_MEMORY_HOST, 1, 1, &err), FALX_RUNTIME,
                           "forked");
            falx_free(numbers, &err);
            falx_queue_release(fixture.queue);
            /* The leak checker cannot follow threads that did not come along. */
            (TEST_SANITIZED ? _exit : exit)(err != NULL);
        }
        assert_int_equal(child_finish(child), 0);
        assert_drains(fixture.queue);
        assert_int_equal(numbers[round], 1 + 10 * round);
    }
}

TEST(gen_5_fork_is_safe_before_and_after_first_use) {
    assert_scenario(fork_first, NULL);
    assert_scenario(fork_later, NULL);
}

static long context_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static bool all_others_sleep(void) {
    glob_t threads;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &threads), 0);
    int running = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char line[512] = "";
        FILE *file = fopen(threads.gl_pathv[i], "re");
        if (!file) continue;
        running += fgets(line, sizeof line, file) && strstr(line, ") R ");
        fclose(file);
    }
    globfree(&threads);
    return running == 1;
}

/* Threads that spin never pass this, and threads that poll switch context too often. */
SCENARIO(falls_asleep) {
    compute();
    long switches = 0;
    do {
        switches = context_switches();
        usleep(150000);
    } while (context_switches() - switches > 4 || !all_others_sleep());
}

TEST(an_idle_pool_sleeps) {
    if (fixture.info->backend == FALX_BACKEND_CPU) assert_scenario(falls_asleep, NULL);
}
