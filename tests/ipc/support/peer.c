#include "ipc/support/peer.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both ways. */
typedef struct message {
    uint32_t what; /* an order, or a falx_code */
    uint64_t value;
    falx_ipc_handle handle;
    char text[512];
} message;

falx_ipc_handle handle;
int *block;

int *shareable_block(void) {
    static int indices[COUNT];
    for (int i = 0; i < COUNT; i++) indices[i] = i;
    int *x = falx_alloc_with(fixture.device,
                             FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE, .bytes = BYTES,
                                       .flags = FALX_ALLOC_SHAREABLE),
                             &err);
    falx_copy(fixture.queue, x, indices, BYTES, NULL, &err);
    assert_drains(fixture.queue);
    return x;
}

int *open_block(void) { return falx_ipc_open(fixture.device, NULL, &handle, sizeof handle, &err); }

int read_int(const int *pointer) {
    int value = -1;
    falx_copy(fixture.queue, &value, pointer, sizeof value, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    return value;
}

static void release_signal(void *signal) { falx_signal_release(signal); }

falx_signal *test_signal(void) {
    return test_keep(falx_signal_create(fixture.device, &err), release_signal);
}

falx_signal *open_signal(void) {
    return test_keep(falx_signal_open(fixture.device, &handle, sizeof handle, &err),
                     release_signal);
}

/* ---- In the peer ----------------------------------------------------------------------------- */

__attribute__((weak)) uint64_t peer_callback(uint64_t value) { return value; }

/* The thread sanitizer would otherwise linger for a second in each peer. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void) { return "atexit_sleep_ms=0"; }

static bool fork_and_linger(void) {
    pid_t child = fork();
    if (child) return child > 0;
    poll(&(struct pollfd){CHILD_SOCKET, POLLRDHUP}, 1, -1);
    _exit(0);
}

static uint64_t obey(order what, uint64_t value) {
    static falx_signal *signal;
    static gate *held;
    switch (what) {
    case ALLOCATE: return (block = shareable_block()) != NULL;
    case EXPORT_MEMORY: return falx_ipc_export(block + value, &handle, &err);
    case OPEN_MEMORY: return (block = open_block()) != NULL;
    case WITHDRAW: return falx_ipc_withdraw(&handle, &err);
    case FREE: return falx_free(block, &err);
    case CLOSE: return falx_ipc_close(block, &err);
    case READ: return (uint64_t)read_int(block + value);
    case STORE: return falx_fill(fixture.queue, block, &value, sizeof(int), COUNT, NULL, &err);
    case CREATE_SIGNAL: return (signal = falx_signal_create(fixture.device, &err)) != NULL;
    case EXPORT_SIGNAL: return falx_signal_export(signal, &handle, &err);
    case OPEN_SIGNAL:
        return (signal = falx_signal_open(fixture.device, &handle, sizeof handle, &err)) != NULL;
    case RELEASE_SIGNAL: falx_signal_release(signal); return 1;
    case RAISE: return falx_signal_raise(fixture.queue, signal, NULL, &err);
    case FOLLOW: return falx_signal_follow(fixture.queue, signal, value, NULL, &err);
    case WAIT: return falx_signal_wait(signal, value, &err);
    case GET_STATE: return falx_signal_get_state(signal, value, &err);
    case HOLD: return (held = gate_submit(fixture.queue)) != NULL;
    case RESUME:
        if (!held) abort();
        held->fails = value;
        gate_open(held);
        return 1;
    case FINISH: return falx_queue_wait(fixture.queue, &err);
    case SETTLE: return traces_settle(value);
    case CHANGE_USER: return seteuid((uid_t)value) == 0;
    case FORK: return fork_and_linger();
    case CALL: return peer_callback(value);
    }
    abort();
}

SCENARIO(be_peer) {
    deny_system_call(SYS_pidfd_getfd);
    deny_system_call(SYS_prctl);
    scenario_open();
    for (message m; recv(CHILD_SOCKET, &m, sizeof m, 0) == sizeof m;) {
        handle = m.handle;
        m.value = obey((order)m.what, m.value);
        m.what = falx_error_code(err);
        m.handle = handle;
        snprintf(m.text, sizeof m.text, "%s", falx_error_message(err));
        falx_error_free(err);
        err = NULL;
        assert_int_equal(send(CHILD_SOCKET, &m, sizeof m, 0), sizeof m);
    }
}

/* ---- In the test ----------------------------------------------------------------------------- */

static void peer_stop(void *thing) {
    peer *p = thing;
    close(p->socket);
    if (p->process && child_finish(p->process) != 0)
        falx_error_set(&err, FALX_RUNTIME, "a peer did not exit cleanly");
    free(p);
}

peer *peer_start(void) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    peer *p = test_keep(calloc(1, sizeof *p), peer_stop);
    *p = (peer){child_start("be_peer", NULL, ends[1]), ends[0]};
    close(ends[1]);
    return p;
}

void peer_kill(peer *p) {
    assert_int_equal(kill(p->process, SIGKILL), 0);
    assert_int_equal(child_finish(p->process), 128 + SIGKILL);
    p->process = 0;
}

void peer_send(peer *p, order what, uint64_t value) {
    message m = {what, value, handle};
    assert_int_equal(send(p->socket, &m, sizeof m, MSG_NOSIGNAL), sizeof m);
}

uint64_t peer_receive(peer *p) {
    message m;
    assert_int_equal(recv(p->socket, &m, sizeof m, 0), sizeof m);
    handle = m.handle;
    if (m.what) falx_error_set(&err, m.what, m.text);
    return m.value;
}

bool peer_has_answered(const peer *p) {
    return poll(&(struct pollfd){p->socket, POLLIN}, 1, 0) > 0;
}

uint64_t peer_try(peer *p, order what, uint64_t value) {
    peer_send(p, what, value);
    return peer_receive(p);
}

uint64_t peer_checked(uint64_t result, const char *file, int line) {
    test_expect_error(FALX_OK, "", file, line);
    return result;
}
