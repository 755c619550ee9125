/* One thread answers all openers, and never blocks on any: each request and each answer is a single
 * packet. A visitor who has not been granted anything can be dropped to make room. One who has may
 * stay for as long as it uses the asset, and its end, however it comes, is a hang-up. */
#include "core/ipc/desk.h"

#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/shared_file.h"
#include "base/util.h"
#include "core/object.h"

enum { MAX_WAITING = 64 };

/* Between attempts to accept while the process has no descriptor to spare. */
#define ACCEPT_PAUSE (10 * MILLISECOND)

typedef struct offer {
    token token; /* first, as the key of the tree */
    asset *asset;
    uint64_t offset;
    LIST_ENTRY(offer) in_asset;
} offer;

typedef struct visitor {
    int connection;
    asset *held;
    TAILQ_ENTRY(visitor) in_lobby;
} visitor;

/* The thread's own. */
typedef struct lobby {
    TAILQ_HEAD(, visitor) line; /* of those who hold nothing, oldest first */
    TAILQ_HEAD(, visitor) holders;
    size_t waiting; /* the length of the line */
} lobby;

static lock guard; /* of these two, and of the offers of all assets */
static void *offers;
static struct {
    bool open; /* the rest is constant while it is */
    token name;
    int listener;
    int bell; /* rung when the last offer is withdrawn */
    int poller;
} desk;

static int compare_tokens(const void *a, const void *b) { return memcmp(a, b, sizeof(token)); }

static offer *find_offer(const token *t) {
    offer *const *found = tfind(t, &offers, compare_tokens);
    return found ? *found : NULL;
}

static bool watch(int fd, void *tag) {
    return epoll_ctl(desk.poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {tag}}) == 0;
}

/* ---- Visitors -------------------------------------------------------------------------------- */

static bool answer(int connection, const terms *t) {
    enclosure room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)t, sizeof *t}, .msg_iovlen = 1};
    if (t->verdict == VERDICT_GRANTED && t->key.descriptor >= 0) {
        message.msg_control = &room;
        message.msg_controllen = sizeof room.bytes;
        struct cmsghdr *enclosed = CMSG_FIRSTHDR(&message);
        enclosed->cmsg_len = CMSG_LEN(sizeof(int));
        enclosed->cmsg_level = SOL_SOCKET;
        enclosed->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(enclosed), &t->key.descriptor, sizeof(int));
    }
    return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *t;
}

static void refuse(int connection, verdict why) {
    static const terms refusals[] = {[VERDICT_UNKNOWN] = {VERDICT_UNKNOWN},
                                     [VERDICT_STRANGER] = {VERDICT_STRANGER}};
    answer(connection, &refusals[why]);
}

static void leave_line(lobby *l, visitor *v) {
    TAILQ_REMOVE(&l->line, v, in_lobby);
    l->waiting--;
}

static void dismiss(lobby *l, visitor *v) {
    asset *held = v->held;
    if (held) TAILQ_REMOVE(&l->holders, v, in_lobby);
    else leave_line(l, v);
    /* Closing would not do this while a child that is being spawned has a copy. */
    epoll_ctl(desk.poller, EPOLL_CTL_DEL, v->connection, NULL);
    descriptor_close(v->connection);
    free(v);
    /* A driver's free can wait for its device, which would hold up the other visitors. */
    if (held && --held->holders == 0 && !crew_post(&service_crew, &held->disposal, NULL))
        held->disposal.run(&held->disposal, NULL);
}

static bool dismiss_oldest(lobby *l) {
    visitor *v = TAILQ_FIRST(&l->line);
    if (!v) return false;
    dismiss(l, v);
    return true;
}

/* Returns the asset if the visitor now holds it. */
static asset *grant(int connection, const token *presented) {
    lock_acquire(&guard);
    const offer *o = find_offer(presented);
    asset *held = NULL;
    if (o) {
        terms t = o->asset->terms;
        t.verdict = VERDICT_GRANTED;
        t.offset = o->offset;
        if (answer(connection, &t) && o->asset->disposal.run) (held = o->asset)->holders++;
    } else {
        refuse(connection, VERDICT_UNKNOWN);
    }
    lock_release(&guard);
    return held;
}

static void attend(lobby *l, visitor *v) {
    token presented;
    ssize_t got = recv(v->connection, &presented, sizeof presented, MSG_DONTWAIT | MSG_TRUNC);
    if (got < 0 && errno == EAGAIN) return;
    if (v->held || got != sizeof presented || !(v->held = grant(v->connection, &presented))) {
        dismiss(l, v);
        return;
    }
    leave_line(l, v);
    TAILQ_INSERT_TAIL(&l->holders, v, in_lobby);
}

static void admit(lobby *l) {
    int connection = UNINHERITED(accept4(desk.listener, NULL, NULL, SOCK_CLOEXEC));
    if (connection < 0) {
        if (errno != EAGAIN && !dismiss_oldest(l)) thread_sleep(ACCEPT_PAUSE);
        return;
    }
    visitor *v = NULL;
    verdict peer = peer_verdict(connection);
    if (peer == VERDICT_STRANGER) refuse(connection, peer);
    if (peer == VERDICT_GRANTED) v = calloc(1, sizeof *v);
    if (!v || !watch(connection, v)) {
        free(v);
        descriptor_close(connection);
        return;
    }
    if (l->waiting == MAX_WAITING) dismiss_oldest(l);
    v->connection = connection;
    TAILQ_INSERT_TAIL(&l->line, v, in_lobby);
    l->waiting++;
    attend(l, v);
}

/* ---- The desk -------------------------------------------------------------------------------- */

static void close_descriptors(void) {
    descriptor_close(desk.listener);
    descriptor_close(desk.bell);
    descriptor_close(desk.poller);
}

static bool close_if_unneeded(lobby *l) {
    lock_acquire(&guard);
    bool unneeded = !offers && TAILQ_EMPTY(&l->holders);
    if (unneeded) {
        while (dismiss_oldest(l)) continue;
        close_descriptors();
        desk.open = false;
    }
    lock_release(&guard);
    return unneeded;
}

static void *serve(void *unused) {
    lobby l = {TAILQ_HEAD_INITIALIZER(l.line), TAILQ_HEAD_INITIALIZER(l.holders)};
    while (!close_if_unneeded(&l)) {
        /* One at a time, since dealing with one visitor may dismiss another. */
        struct epoll_event event;
        if (epoll_wait(desk.poller, &event, 1, -1) != 1) continue;
        if (event.data.ptr == &desk.listener) admit(&l);
        else if (event.data.ptr == &desk.bell) eventfd_read(desk.bell, &(eventfd_t){0});
        else attend(&l, event.data.ptr);
    }
    return unused;
}

static bool listen_for_visitors(falx_error **err) {
    struct sockaddr_un address;
    socklen_t length = desk_address(&desk.name, &address);
    return (bind(desk.listener, (struct sockaddr *)&address, length) == 0 &&
            listen(desk.listener, SOMAXCONN) == 0 &&
            (desk.bell = UNINHERITED(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) >= 0 &&
            (desk.poller = UNINHERITED(epoll_create1(EPOLL_CLOEXEC))) >= 0 &&
            watch(desk.listener, &desk.listener) && watch(desk.bell, &desk.bell)) ||
           fail_errno(err, FALX_RUNTIME, "cannot listen for other processes");
}

/* The functions from here to the next heading need the lock. */

static bool open_desk(falx_error **err) {
    if (desk.open) return true;
    desk.listener = desk.bell = desk.poller = -1;
    desk.open = token_make(&desk.name, err) &&
                (desk.listener = socket_create(SOCK_NONBLOCK, err)) >= 0 &&
                listen_for_visitors(err) && thread_start("falx-share", 0, serve, NULL, err);
    if (!desk.open) close_descriptors();
    return desk.open;
}

static void withdraw(offer *o) {
    tdelete(o, &offers, compare_tokens);
    LIST_REMOVE(o, in_asset);
    free(o);
    if (!offers) eventfd_write(desk.bell, 1);
}

/* ---- Offers ---------------------------------------------------------------------------------- */

bool desk_offer(asset *a, uint64_t offset, falx_ipc_handle *handle, falx_error **err) {
    if (!handle) return fail(err, FALX_INVALID, "the place for the handle is null");
    offer *o = malloc(sizeof *o);
    if (!o) return fail_memory(err);
    *o = (offer){.asset = a, .offset = offset};
    if (!token_make(&o->token, err)) return free(o), false;

    lock_acquire(&guard);
    bool ok = open_desk(err) && (tsearch(o, &offers, compare_tokens) || fail_memory(err));
    if (ok) {
        LIST_INSERT_HEAD(&a->offers, o, in_asset);
        handle_write(&(ticket){a->kind, a->backend, desk.name, o->token}, handle);
    }
    lock_release(&guard);
    if (!ok) free(o);
    return ok;
}

void desk_withdraw_all(asset *a) {
    lock_acquire(&guard);
    for (offer *o = LIST_FIRST(&a->offers), *next; o; o = next) {
        next = LIST_NEXT(o, in_asset);
        withdraw(o);
    }
    lock_release(&guard);
}

bool falx_ipc_withdraw(const falx_ipc_handle *handle, falx_error **err) {
    ticket t;
    if (process_forked) return true;
    if (!handle_read(handle, sizeof *handle, &t, err)) return false;
    lock_acquire(&guard);
    offer *o = find_offer(&t.offer);
    bool found = o != NULL;
    if (found) withdraw(o);
    lock_release(&guard);
    return found || fail(err, FALX_INVALID,
                         "the handle is withdrawn already, or another process exported it");
}
