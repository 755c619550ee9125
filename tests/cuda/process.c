/* What happens once in a process, on the stand-in. */
#include <pthread.h>

#include "common.h"

static void assert_absent(falx_code code, const char *reason) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    assert_refused(falx_backend_probe(FALX_BACKEND_CUDA, &err), code, reason);
    assert_int_equal(falx_device_list("cuda:*", NULL, 0, &err), 0);
    assert_int_equal(falx_device_list("native_cpu:*", NULL, 0, &err), 1);
}

SCENARIO(old_driver) { assert_absent(FALX_UNSUPPORTED, "is for CUDA 11.8; falx needs CUDA 12.2"); }
SCENARIO(no_device) { assert_absent(FALX_NOT_FOUND, "CUDA_ERROR_NO_DEVICE (100)"); }

/* GEN-3 */
TEST_ONCE(an_unusable_driver_only_removes_its_back_end) {
    assert_scenario(old_driver, "STAND_IN_VERSION=11080");
    assert_scenario(no_device, "STAND_IN_DEVICES=0");
}

static falx_context *context;
static falx_queue *queue;
static falx_event *event;
static void *memory;

static void start_work(void) {
    falx_device *device = falx_device_open("cuda:1", &err);
    context = falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(device)), &err);
    queue = falx_queue_create(
        device, FALX_DESC(falx_queue_desc, .context = context, .flags = FALX_QUEUE_PROFILING),
        &err);
    memory = falx_alloc_with(
        device,
        FALX_DESC(falx_alloc_desc, .context = context, .kind = FALX_MEMORY_DEVICE, .bytes = 1),
        &err);
    falx_fill(queue, memory, "x", 1, 1, FALX_SYNC(.event = &event), &err);
}

static void release_all(void) {
    falx_event_release(event);
    falx_queue_release(queue);
    falx_free(memory, NULL);
    falx_context_release(context);
}

SCENARIO(work_pending) {
    atexit(release_all); /* Runs after the driver has shut down. */
    stand_in_hold(true);
    start_work();
}

/* GEN-4 */
TEST_ONCE(exit_with_work_pending_is_clean) { assert_scenario(work_pending, NULL); }

static void ignore(const stand_in_launch *launch) { (void)launch; }

static void *exit_while_loading(void *unused) {
    (void)unused;
    while (!stand_in_has_begun_compiling()) usleep(100);
    exit(EXIT_SUCCESS);
}

static void start_optimiser(void) {
    scenario_open();
    stand_in_watch(ignore);
    falx_launch_desc launch = {
        sizeof launch, test_kernel("kernel void k(global int *x) { x[get_global_id(0)]++; }", "k"),
        .global = {64}, FALX_ARGS(falx_ptr(test_ints(FALX_MEMORY_DEVICE, 64)))};
    falx_record_begin(fixture.queue, &err);
    for (int i = 0; i < 2; i++) falx_launch(fixture.queue, &launch, NULL, &err);
    falx_plan *plan = test_keep_plan(falx_record_end(fixture.queue, &err));
    for (int i = 0; i < 2; i++) falx_replay(fixture.queue, plan, NULL, &err);
    assert_ok();
}

SCENARIO(main_thread_exits) {
    start_optimiser();
    exit_while_loading(NULL);
}

SCENARIO(other_thread_exits) {
    start_optimiser();
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, exit_while_loading, NULL), 0);
    pthread_join(other, NULL);
}

/* GEN-4 */
TEST(exit_waits_for_the_optimiser_to_leave_the_driver) {
    assert_scenario(main_thread_exits, "STAND_IN_SLOW=1");
    assert_scenario(other_thread_exits, "STAND_IN_SLOW=1");
}

SCENARIO(context_of_its_own) {
    start_work();
    falx_event_time(event, FALX_TIME_END, &err);
    falx_queue_wait(queue, &err);
    release_all();
    while (stand_in_is_in_use(1)) usleep(1000);
}

/* GEN-2. The stand-in ends the process if anything is left in the driver's context. */
TEST_ONCE(a_released_context_gives_back_the_device) { assert_scenario(context_of_its_own, NULL); }

static char ordinary;

static void write_late(const stand_in_launch *launch) {
    (void)launch;
    ordinary = 'k';
}

static void *let_go(void *unused) {
    usleep(50000);
    stand_in_hold(false);
    return unused;
}

SCENARIO(kernel_writes_the_source) {
    scenario_open();
    falx_kernel *kernel = test_kernel("kernel void k(global char *x) { *x = 'k'; }", "k");
    char *device = test_alloc(FALX_MEMORY_DEVICE, 1, 1), back = 0;
    pthread_t later;
    stand_in_watch(write_late);
    stand_in_hold(true);
    falx_launch(fixture.queue,
                FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {1},
                          FALX_ARGS(falx_ptr(&ordinary))),
                NULL, &err);
    assert_int_equal(pthread_create(&later, NULL, let_go, NULL), 0);
    falx_copy(fixture.queue, device, &ordinary, 1, NULL, &err);
    falx_copy(fixture.queue, &back, device, 1, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    pthread_join(later, NULL);
    assert_int_equal(back, 'k');
}

/* QUE-2 */
TEST(an_upload_waits_for_a_kernel_that_can_write_its_source) {
    assert_scenario(kernel_writes_the_source, "STAND_IN_PAGEABLE=1");
}
