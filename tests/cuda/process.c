/* What happens once in a process, each case in a child of its own. */
#include "common.h"

static void assert_child_succeeds(bool (*body)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        exit(body() ? 0 : 1);
    }
    assert_int_equal(status_of(child), 0);
}

static bool is_absent_because(const char *reason) {
    unsetenv("ONEAPI_DEVICE_SELECTOR");
    bool said = !falx_backend_probe(FALX_BACKEND_CUDA, &err) &&
                strstr(falx_error_message(err), reason) != NULL;
    if (!said) print_error("the reason given was \"%s\"\n", falx_error_message(err));
    return said && falx_device_list("cuda:*", NULL, 0, NULL) == 0 &&
           falx_device_list("*:cpu", NULL, 0, NULL) == 1;
}

static bool with_old_driver(void) {
    setenv("STAND_IN_VERSION", "11080", true);
    return is_absent_because("is for CUDA 11.8; falx needs CUDA 12.2");
}

static bool with_no_device(void) {
    setenv("STAND_IN_DEVICES", "0", true);
    return is_absent_because("CUDA_ERROR_NO_DEVICE (100)");
}

/* GEN-3 */
TEST_ONCE(an_old_driver_only_removes_its_back_end) { assert_child_succeeds(with_old_driver); }
TEST_ONCE(a_driver_without_devices_says_so) { assert_child_succeeds(with_no_device); }

static falx_queue *queue;
static falx_event *event;
static void *memory;

static void release_all(void) {
    falx_event_release(event);
    falx_queue_release(queue);
    falx_free(memory, NULL);
}

static bool with_work_pending(void) {
    atexit(release_all); /* Runs after the driver has shut down. */
    falx_device *device = falx_device_open("cuda:0", &err);
    queue = falx_queue_create(device, NULL, &err);
    memory = falx_alloc(device, FALX_MEMORY_DEVICE, 1 << 26, 1, &err);
    stand_in_hold(true);
    return falx_fill(queue, memory, "x", 1, 1 << 26, FALX_SYNC(.event = &event), &err);
}

/* GEN-4 */
TEST_ONCE(exit_with_work_pending_is_clean) { assert_child_succeeds(with_work_pending); }

static bool with_context_of_its_own(void) {
    falx_device *device = falx_device_open("cuda:1", &err);
    falx_context *context =
        falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(device)), &err);
    queue = falx_queue_create(
        device, FALX_DESC(falx_queue_desc, .context = context, .flags = FALX_QUEUE_PROFILING),
        &err);
    memory = falx_alloc_with(
        device,
        FALX_DESC(falx_alloc_desc, .context = context, .kind = FALX_MEMORY_DEVICE, .bytes = 1),
        &err);
    falx_fill(queue, memory, "x", 1, 1, FALX_SYNC(.event = &event), &err);
    falx_event_time(event, FALX_TIME_END, &err);
    falx_queue_wait(queue, &err);
    release_all();
    falx_context_release(context);
    while (stand_in_is_in_use(1)) usleep(1000);
    return !err;
}

/* GEN-2. The stand-in ends the process if anything is left in the driver's context. */
TEST_ONCE(a_released_context_gives_back_the_device) {
    assert_child_succeeds(with_context_of_its_own);
}
