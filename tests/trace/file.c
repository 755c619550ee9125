/* The trace's file and its text, with the CPU device. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/reader.h"

static void open_cpu(void) {
    fixture.device = falx_device_open("native_cpu:0", &err);
    fixture.queue = test_queue(0);
}

static void run_barriers(size_t count) {
    while (count--) falx_barrier(fixture.queue, NULL, &err);
    assert_drains(fixture.queue);
}

static const char *trace_path(void) {
    const char *path = getenv("FALX_TRACE");
    assert_non_null(path);
    return path;
}

SCENARIO(one_barrier) {
    open_cpu();
    run_barriers(1);
}

/* ---- Text ------------------------------------------------------------------------------------ */

static void fail_at_length(void *unused, falx_error **error) {
    static char message[1 << 20];
    (void)unused;
    falx_error_set(error, FALX_RUNTIME, memset(message, 1, sizeof message - 1));
}

SCENARIO(long_message) {
    open_cpu();
    test_call(fixture.queue, fail_at_length, NULL, NULL);
    assert_refused(falx_queue_wait(fixture.queue, &err), FALX_RUNTIME, "");
}

TEST_ONCE(long_text_is_cut_off) {
    const slice *task = find_slice(trace_of(long_message), "queue", "host task", 0);
    assert_int_equal(strlen(text_of(task, "error")), 16384);
}

/* ---- Processes ------------------------------------------------------------------------------- */

SCENARIO(barrier_and_linger) {
    char byte = 0;
    open_cpu();
    run_barriers(1);
    assert_int_equal(write(CHILD_SOCKET, &byte, 1), 1);
    assert_int_equal(read(CHILD_SOCKET, &byte, 1), 0);
    run_barriers(2000);
}

/* Returns once it has run its first barrier. Closing *socket lets it go on. */
static pid_t start_lingering(const char *setting, int *socket) {
    int ends[2];
    char byte = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    int high = fcntl(ends[1], F_DUPFD_CLOEXEC, CHILD_SOCKET + 1);
    pid_t child = child_start("barrier_and_linger", setting, high);
    close(high);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    *socket = ends[0];
    return child;
}

TEST_ONCE(processes_that_overlap_share_the_file_and_a_later_one_starts_afresh) {
    const char *setting = trace_setting(test_folder(), "shared.json");
    pid_t children[3];
    int sockets[3];
    for (int i = 0; i < 3; i++) children[i] = start_lingering(setting, &sockets[i]);
    for (int i = 0; i < 3; i++) close(sockets[i]);
    for (int i = 0; i < 3; i++) assert_int_equal(child_finish(children[i]), 0);
    const trace *t = trace_read(PATH_OF(setting));
    assert_int_equal(count_slices(t, "queue", "barrier"), 3 * 2001);
    assert_int_equal(t->arrow_count, 3 * 2001);
    for (size_t i = 0; i < t->arrow_count; i++)
        assert_int_equal(t->arrows[i].from->process, t->arrows[i].to->process);

    assert_scenario(one_barrier, setting);
    assert_int_equal(count_slices(trace_read(PATH_OF(setting)), "queue", "barrier"), 1);
}

TEST_ONCE(the_name_can_hold_the_process_id) {
    const char *folder = test_folder();
    pid_t child = child_start("one_barrier", trace_setting(folder, "%d%s-%p.json"), -1);
    assert_int_equal(child_finish(child), 0);
    const char *name = test_format("%%d%%s-%d.json", child);
    const trace *t = trace_read(PATH_OF(trace_setting(folder, name)));
    assert_int_equal(find_slice(t, "queue", "barrier", 0)->process, child);
}

SCENARIO(killed_once_written) {
    open_cpu();
    run_barriers(1);
    while (!file_has(trace_path(), "\"command\":1")) test_pause();
    test_pause();
    raise(SIGKILL);
}

TEST_ONCE(a_killed_process_leaves_a_whole_file) {
    const char *setting = trace_setting(test_folder(), "killed.json");
    assert_int_equal(child_finish(child_start("killed_once_written", setting, -1)), 128 + SIGKILL);
    assert_int_equal(count_slices(trace_read(PATH_OF(setting)), "queue", "barrier"), 1);
}

SCENARIO(fork_after_use) {
    open_cpu();
    run_barriers(1);
    pid_t child = fork();
    if (child == 0) exit(0);
    assert_int_equal(child_finish(child), 0);
    run_barriers(1);
}

/* Translating is not a use that rules out a fork. */
SCENARIO(fork_after_translating) {
    test_translate(FALX_DESC(falx_program_desc, .opencl_c = ""), NULL);
    pid_t child = fork();
    if (child) assert_int_equal(child_finish(child), 0);
    open_cpu();
    run_barriers(1);
}

TEST_ONCE(a_forked_child_repeats_nothing_of_its_parents) {
    const trace *t = trace_of(fork_after_use);
    assert_int_equal(count_slices(t, "queue", "barrier"), 2);
    assert_int_equal(count_slices(t, "", "submit"), 2);

    t = trace_of(fork_after_translating);
    assert_int_equal(count_slices(t, "", "build"), 1);
    assert_int_not_equal(find_slice(t, "queue", "barrier", 0)->process,
                         find_slice(t, "queue", "barrier", 1)->process);
}

/* ---- Files that cannot be written ------------------------------------------------------------ */

SCENARIO(refused) {
    falx_device *device = falx_device_open("native_cpu:0", &err);
    assert_null(falx_queue_create(device, NULL, &err));
    assert_non_null(strstr(falx_error_message(err), trace_path()));
    assert_error(falx_error_code(err), "FALX_TRACE: ");
}

TEST_ONCE(an_unwritable_file_is_an_error) {
    const char *folder = test_folder();
    const char *pipe = trace_setting(folder, "pipe");
    assert_int_equal(mkfifo(PATH_OF(pipe), 0600), 0);
    assert_scenario(refused, pipe);
    assert_scenario(refused, trace_setting(folder, "absent/trace.json"));
    assert_scenario(refused, trace_setting(folder, "."));
    assert_scenario(one_barrier, "FALX_TRACE=");
}

SCENARIO(out_of_room) {
    open_cpu();
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000}), 0);
    run_barriers(5000);
    fixture.queue = test_queue(0);
    run_barriers(1);
}

TEST_ONCE(a_file_that_cannot_grow_ends_the_trace_and_nothing_else) {
    const trace *t = trace_of(out_of_room);
    assert_in_range(count_slices(t, "", "submit"), 1, 4999);
    assert_string_equal(t->notice, "trace cut short: File too large");
}

SCENARIO(descriptors_reused) {
    open_cpu();
    const char *path = test_format("%s.other", trace_path());
    int own = open(path, O_RDWR | O_CREAT, 0600);
    assert_int_equal(dprintf(own, "%4095s", "mine"), 4095);
    for (int fd = STDERR_FILENO + 1; fd < own; fd++) dup2(own, fd);
    run_barriers(5000);
    assert_true(file_has(path, "mine"));
}

SCENARIO(output_closed) {
    close(STDOUT_FILENO);
    open_cpu();
    assert_int_equal(write(STDOUT_FILENO, "noise", 5), -1);
    run_barriers(1);
}

TEST_ONCE(the_applications_descriptors_and_the_traces_stay_apart) {
    assert_int_equal(count_slices(trace_of(descriptors_reused), "queue", "barrier"), 0);
    assert_int_equal(count_slices(trace_of(output_closed), "queue", "barrier"), 1);
}

/* ---- Long runs ------------------------------------------------------------------------------- */

/* An entry takes over 200 bytes, so keeping all of them would take over 16 MiB. */
SCENARIO(long_run) {
    open_cpu();
    size_t before = mallinfo2().uordblks;
    falx_event *last = NULL;
    for (int i = 0; i < 80000; i++) {
        falx_event *next = NULL;
        falx_barrier(fixture.queue, FALX_SYNC(.after = &last, .after_count = i > 0, .event = &next),
                     &err);
        falx_event_release(last);
        last = next;
    }
    falx_event_release(last);
    assert_true(mallinfo2().uordblks < before + (8 << 20));
}

TEST_ONCE(memory_stays_bounded) {
    if (TEST_SANITIZED) skip(); /* mallinfo2 does not see a sanitizer's heap */
    assert_scenario(long_run, trace_setting(test_folder(), "long.json"));
}
