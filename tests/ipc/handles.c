/* Bad handles, and clients of the exporter's socket that misbehave. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/digest.h"
#include "core/ipc/handle.h"
#include "ipc/support/peer.h"

/* Where version 1 has its fields. */
enum { VERSION = 4, BACKEND = 7, DESK = 8, OFFER = 24, CHECKSUM = 40, NOBODY = 65534 };

static void free_block(void *x) { falx_free(x, &err); }

static void export_block(void) {
    falx_ipc_export(test_keep(shareable_block(), free_block), &handle, &err);
    assert_ok();
}

static void assert_opens(void) {
    int *x = open_block();
    assert_ok();
    assert_int_equal(read_int(x + 11), 11);
    falx_ipc_close(x, &err);
}

/* Changes a byte, and mends the checksum. Doing it twice restores the handle. */
static void alter(size_t index) {
    handle.bytes[index] ^= 1;
    uint64_t checksum = digest_of(&handle, CHECKSUM).low;
    memcpy(handle.bytes + CHECKSUM, &checksum, sizeof checksum);
}

/* Connects to this process's own socket, which the handle names. */
static int connect_to_desk(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *end = stpcpy(address.sun_path + 1, "falx-");
    for (int i = DESK; i < OFFER; i++) end += sprintf(end, "%02x", handle.bytes[i]);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, (socklen_t)(end - (char *)&address)),
                     0);
    return fd;
}

/* Zero if the exporter hangs up without an answer. */
static uint32_t verdict_on(int connection) {
    terms answer = {0};
    while (recv(connection, &answer, sizeof answer, 0) < 0 && errno == ECONNRESET) continue;
    close(connection);
    return answer.verdict;
}

TEST(ipc_2_cut_and_damaged_handles_are_refused) {
    export_block();
    char longer[2 * sizeof handle] = {0};
    memcpy(longer, &handle, sizeof handle);
    for (size_t bytes = 0; bytes <= sizeof longer; bytes++)
        if (bytes != sizeof handle)
            assert_refused(falx_ipc_open(fixture.device, NULL, longer, bytes, &err), FALX_INVALID,
                           "it should have 48");
    assert_refused(falx_ipc_open(fixture.device, NULL, NULL, sizeof handle, &err), FALX_INVALID,
                   "null");
    assert_refused(falx_ipc_withdraw(NULL, &err), FALX_INVALID, "null");
    for (size_t bit = 0; bit < 8 * sizeof handle; bit++) {
        handle.bytes[bit / 8] ^= 1 << bit % 8;
        assert_refused(open_block(), FALX_INVALID, "damaged");
        assert_refused(falx_ipc_withdraw(&handle, &err), FALX_INVALID, "damaged");
        handle.bytes[bit / 8] ^= 1 << bit % 8;
    }

    /* The bytes need no alignment. */
    memcpy(longer + 1, &handle, sizeof handle);
    assert_true(
        falx_ipc_close(falx_ipc_open(fixture.device, NULL, longer + 1, sizeof handle, &err), &err));
}

TEST(ipc_2_11_a_handle_is_for_one_version_back_end_kind_and_token) {
    static const struct {
        size_t index;
        const char *text;
    } changes[] = {{VERSION, "version 0"},
                   {BACKEND, "another back end"},
                   {DESK, "stale"},
                   {OFFER, "stale"},
                   {CHECKSUM - 1, "stale"}};
    export_block();
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        alter(changes[i].index);
        assert_refused(open_block(), FALX_INVALID, changes[i].text);
        alter(changes[i].index);
    }
    assert_opens();
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_INVALID,
                   "not one of a signal");
    falx_signal_export(test_signal(), &handle, &err);
    assert_refused(open_block(), FALX_INVALID, "not one of memory");
    alter(BACKEND);
    assert_refused(falx_signal_open(fixture.device, &handle, sizeof handle, &err), FALX_INVALID,
                   "another back end");
}

/* Leaves out the check that falx_ipc_open makes for itself. */
uint64_t peer_callback(uint64_t value) {
    (void)value;
    int connection = connect_to_desk();
    (void)send(connection, handle.bytes + OFFER, sizeof(token), MSG_NOSIGNAL);
    return verdict_on(connection);
}

TEST(ipc_11_another_user_is_refused_even_with_the_token) {
    if (geteuid() != 0) skip(); /* only root can become another user */
    export_block();
    peer *stranger = peer_start();
    assert_int_equal(peer_do(stranger, CALL, 0), VERDICT_GRANTED);
    assert_true(peer_do(stranger, CHANGE_USER, NOBODY));
    assert_refused(peer_try(stranger, OPEN_MEMORY, 0), FALX_PERMISSION, "another user");
    assert_int_equal(peer_do(stranger, CALL, 0), VERDICT_STRANGER);
    assert_true(peer_do(stranger, CHANGE_USER, 0));
}

TEST(silent_and_garbled_clients_hold_nobody_up) {
    enum { CROWD = 200 };
    export_block();
    size_t before = traces_count();
    int silent[CROWD];
    for (int i = 0; i < CROWD; i++) silent[i] = connect_to_desk();
    assert_opens();
    assert_in_range(traces_settle(before + CROWD + 64), 0, before + CROWD + 64);

    for (size_t bytes = 1; bytes < 3 * sizeof(token); bytes++) {
        unsigned char request[3 * sizeof(token)] = {0};
        memcpy(request, handle.bytes + OFFER, sizeof(token));
        int connection = connect_to_desk();
        assert_int_equal(send(connection, request, bytes, 0), bytes);
        assert_int_equal(verdict_on(connection), bytes == sizeof(token) ? VERDICT_GRANTED : 0);
    }
    int deaf = connect_to_desk();
    (void)send(deaf, handle.bytes + OFFER, sizeof(token), 0);
    assert_opens();

    close(deaf);
    for (int i = 0; i < CROWD; i++) close(silent[i]);
    assert_in_range(traces_settle(before), 0, before);
}

TEST(an_exporter_that_is_stopped_fails_the_open) {
    peer *owner = peer_start();
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, EXPORT_MEMORY, 0);
    kill(owner->process, SIGSTOP);
    waitpid(owner->process, NULL, WUNTRACED);
    open_block();
    kill(owner->process, SIGCONT);
    assert_error(FALX_RUNTIME, "has not answered");
    assert_opens();
}

/* Each step fails in turn for want of a descriptor. */
SCENARIO(short_of_descriptors) {
    scenario_open();
    peer *owner = peer_start();
    peer_do(owner, CREATE_SIGNAL, 0);
    peer_do(owner, EXPORT_SIGNAL, 0);
    size_t before = traces_count();
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int refusals = 0;
    for (bool enough = false; !enough; refusals += !enough) {
        int lowest = dup(0);
        close(lowest);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)(lowest + refusals), usual.rlim_max});
        falx_signal *opened = falx_signal_open(fixture.device, &handle, sizeof handle, &err);
        falx_signal *own = falx_signal_create(fixture.device, &err);
        enough = falx_signal_export(own, &(falx_ipc_handle){{0}}, &err);
        setrlimit(RLIMIT_NOFILE, &usual);
        if (!enough) assert_error(FALX_RUNTIME, "open files");
        falx_signal_release(opened);
        falx_signal_release(own);
        assert_int_equal(traces_settle(before), before);
    }
    assert_true(refusals >= 6);
}

TEST(gen_1_running_out_of_descriptors_leaks_none) { assert_scenario(short_of_descriptors, NULL); }

SCENARIO(short_of_file_size) {
    scenario_open();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max});
    falx_signal_create(fixture.device, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_error(FALX_NO_MEMORY, "files may have 4096 bytes");
}

TEST(gen_1_a_limit_on_file_size_is_an_error) { assert_scenario(short_of_file_size, NULL); }

static uint64_t context_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_nvcsw;
}

/* A thread that polls fails every try, and one that is slow to start only the first few. */
static bool other_threads_fall_asleep(void) {
    for (int tries = 0; tries < 20; tries++) {
        uint64_t before = context_switches();
        usleep(300000);
        if (context_switches() - before <= 2) return true;
    }
    return false;
}

SCENARIO(quiet) {
    falx_device *cpu = falx_device_open("native_cpu:0", &err);
    fixture.info = falx_device_describe(cpu, &err);
    closefrom(STDERR_FILENO + 1);
    size_t threads = count_entries("/proc/self/task");
    void *x = falx_alloc_with(cpu,
                              FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE, .bytes = 1,
                                        .flags = FALX_ALLOC_SHAREABLE),
                              &err);
    falx_signal *signal = falx_signal_create(cpu, &err);
    assert_int_equal(count_entries("/proc/self/task"), threads);
    assert_int_equal(traces_find_file("socket:"), -1);

    size_t before = traces_count();
    falx_ipc_export(x, &handle, &err);
    assert_true(traces_find_file("socket:") >= 0);
    /* The thread sanitizer has a thread that wakes by itself. */
    if (!TEST_SANITIZED) assert_true(other_threads_fall_asleep());

    threads = count_entries("/proc/self/task");
    falx_ipc_withdraw(&handle, &err);
    assert_int_equal(traces_settle(before), before);
    while (count_entries("/proc/self/task") >= threads) test_pause();
    falx_signal_release(signal);
    falx_free(x, &err);
}

TEST_ONCE(gen_3_a_socket_and_a_sleeping_thread_exist_only_while_something_is_exported) {
    assert_scenario(quiet, "ONEAPI_DEVICE_SELECTOR=native_cpu:0");
}
