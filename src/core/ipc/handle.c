/* Handles, and the opener's side of the conversation. */
#include "core/ipc/handle.h"

#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/shared_file.h"
#include "base/sync.h"
#include "base/util.h"

enum {
    HANDLE_VERSION = 1,
    PATIENCE_SECONDS = 5, /* with an exporter that is alive but stopped */
};

static const char magic[4] = {'f', 'a', 'l', 'x'};

/* Later versions keep the first two fields and the last. */
typedef struct layout {
    char magic[sizeof magic];
    uint16_t version;
    uint8_t kind;
    uint8_t backend;
    token desk;
    token offer;
    uint64_t checksum;
} layout;

_Static_assert(sizeof(layout) == sizeof(falx_ipc_handle), "a handle has no padding");

static uint64_t checksum_of(const layout *l) {
    return digest_of(l, offsetof(layout, checksum)).low;
}

bool token_make(token *t, falx_error **err) {
    return TEMP_FAILURE_RETRY(getrandom(t, sizeof *t, 0)) == sizeof *t ||
           fail_errno(err, FALX_RUNTIME, "cannot get random bytes");
}

void handle_write(const ticket *t, falx_ipc_handle *handle) {
    layout l = {{0}, HANDLE_VERSION, (uint8_t)t->kind, (uint8_t)t->backend, t->desk, t->offer};
    memcpy(l.magic, magic, sizeof magic);
    l.checksum = checksum_of(&l);
    memcpy(handle, &l, sizeof l);
}

bool handle_read(const void *handle, size_t bytes, ticket *t, falx_error **err) {
    layout l;
    if (!handle) return fail(err, FALX_INVALID, "the handle is null");
    if (bytes != sizeof l)
        return fail(err, FALX_INVALID, "the handle has %zu bytes; it should have %zu", bytes,
                    sizeof l);
    memcpy(&l, handle, sizeof l);
    if (memcmp(l.magic, magic, sizeof magic) != 0 || l.checksum != checksum_of(&l))
        return fail(err, FALX_INVALID, "the handle is damaged, or is not one of falx's");
    if (l.version != HANDLE_VERSION)
        return fail(err, FALX_INVALID, "the handle is of version %u; this falx knows version %d",
                    l.version, HANDLE_VERSION);
    *t = (ticket){l.kind, l.backend, l.desk, l.offer};
    return true;
}

/* ---- Sockets --------------------------------------------------------------------------------- */

socklen_t desk_address(const token *desk, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end = stpcpy(address->sun_path + 1, "falx-");
    for (size_t i = 0; i < sizeof desk->bytes; i++) end += sprintf(end, "%02x", desk->bytes[i]);
    return (socklen_t)(end - (char *)address);
}

int socket_create(int flags, falx_error **err) {
    int fd = UNINHERITED(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
    if (fd < 0) (void)fail_errno(err, FALX_RUNTIME, "cannot make a socket");
    return fd;
}

verdict peer_verdict(int connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return VERDICT_NONE;
    return peer.uid == geteuid() ? VERDICT_GRANTED : VERDICT_STRANGER;
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* Returns the descriptor that came with the terms, or -1. Leaves no verdict if none came whole. */
static int receive(int connection, terms *answer) {
    enclosure room;
    struct msghdr message = {.msg_iov = &(struct iovec){answer, sizeof *answer},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got != sizeof *answer) answer->verdict = VERDICT_NONE;
    const struct cmsghdr *enclosed = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    int fd = -1;
    errno = EMFILE; /* why the kernel would leave it out */
    if (enclosed && enclosed->cmsg_type == SCM_RIGHTS) memcpy(&fd, CMSG_DATA(enclosed), sizeof fd);
    return fd;
}

static bool await_answer(int connection, uint64_t deadline) {
    struct pollfd watch = {connection, POLLIN};
    for (uint64_t now; (now = clock_now()) < deadline;)
        if (poll(&watch, 1, (int)divide_up(deadline - now, MILLISECOND)) > 0) return true;
    return false;
}

/* True with no verdict if the attempt came to nothing, and another may do better: a crowded desk
 * drops its oldest visitor, and one that has just closed refuses the next. */
static bool ask(int connection, const ticket *t, uint64_t deadline, terms *answer,
                falx_error **err) {
    struct sockaddr_un address;
    socklen_t length = desk_address(&t->desk, &address);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    if (connect(connection, (struct sockaddr *)&address, length) != 0) {
        if (errno == ECONNREFUSED)
            return fail(err, FALX_INVALID,
                        "the handle is stale: its exporter has withdrawn it or ended, or is on "
                        "another machine or in another network namespace");
        return errno == EINTR || errno == EAGAIN ||
               fail_errno(err, FALX_RUNTIME, "cannot reach the exporter");
    }
    verdict peer = peer_verdict(connection);
    if (peer != VERDICT_GRANTED) return answer->verdict = peer, true;
    /* A desk that has hung up may have left its refusal. */
    if (send(connection, &t->offer, sizeof t->offer, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        shutdown(connection, SHUT_WR);
    if (!await_answer(connection, deadline)) return true;

    int fd = UNINHERITED(receive(connection, answer));
    bool granted = answer->verdict == VERDICT_GRANTED;
    if (granted && answer->key.descriptor >= 0 && fd < 0)
        return fail_errno(err, FALX_RUNTIME, "cannot receive a descriptor");
    if (granted) answer->key.descriptor = fd;
    else descriptor_close(fd);
    return true;
}

static bool check_ticket(const ticket *t, asset_kind kind, falx_backend of, falx_error **err) {
    if (t->kind != kind)
        return fail(err, FALX_INVALID, "the handle is not one of %s",
                    kind == ASSET_MEMORY ? "memory" : "a signal");
    const char *name = falx_backend_name(t->backend);
    return t->backend == of || fail(err, FALX_INVALID, "the handle is of another back end, %s",
                                    name ? name : "unknown to this falx");
}

int handle_redeem(const void *handle, size_t bytes, asset_kind kind, falx_backend of,
                  terms *granted, falx_error **err) {
    ticket t;
    if (!handle_read(handle, bytes, &t, err) || !check_ticket(&t, kind, of, err)) return -1;

    granted->verdict = VERDICT_NONE;
    uint64_t deadline = clock_now() + PATIENCE_SECONDS * SECOND;
    while (!granted->verdict && clock_now() < deadline) {
        int connection = socket_create(0, err);
        bool asked = connection >= 0 && ask(connection, &t, deadline, granted, err);
        if (asked && granted->verdict == VERDICT_GRANTED) return connection;
        descriptor_close(connection);
        if (!asked) return -1;
    }
    if (!granted->verdict)
        error_format(err, FALX_RUNTIME, "the exporter has not answered for %d seconds",
                     PATIENCE_SECONDS);
    else if (granted->verdict == VERDICT_STRANGER)
        error_format(err, FALX_PERMISSION, "the exporter runs as another user");
    else error_format(err, FALX_INVALID, "the handle is stale: its exporter has withdrawn it");
    return -1;
}
