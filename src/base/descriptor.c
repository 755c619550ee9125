#include "base/descriptor.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "base/sync.h"

static lock guard; /* of all below, and held across a fork */
static ARRAY_OF(bool) is_ours;
static int plugs[STDERR_FILENO + 1];
static size_t plug_count;
static bool watching_forks;

static void before_fork(void) { lock_acquire(&guard); }
static void after_fork(void) { lock_release(&guard); }

static void after_fork_in_child(void) {
    for (size_t fd = 0; fd < is_ours.count; fd++)
        if (is_ours.at[fd]) close((int)fd);
    is_ours.count = 0;
    after_fork();
}

/* At load, since a fork could otherwise come between the first use of the lock and this. */
__attribute__((constructor)) static void watch_forks(void) {
    watching_forks = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

/* Closed streams are plugged meanwhile, with something that fails as a closed descriptor does.
 * Otherwise another thread could print into the new file before it has been lifted. */
void descriptors_begin(void) {
    lock_acquire(&guard);
    int fd = -1;
    while (plug_count <= STDERR_FILENO && (fd = open("/", O_PATH | O_CLOEXEC)) >= 0 &&
           fd <= STDERR_FILENO)
        plugs[plug_count++] = fd;
    if (fd > STDERR_FILENO) close(fd);
}

/* A stream's number comes free again when a file that had it for a moment is closed. What gets it
 * then may have been printed to already, so it is kept as a plug, and another is made. */
static bool is_spoiled(int fd) {
    bool spoiled = fd >= 0 && fd <= STDERR_FILENO && plug_count <= STDERR_FILENO;
    if (spoiled) plugs[plug_count++] = fd;
    return spoiled;
}

int descriptor_memory(const char *name, unsigned flags) {
    int fd = -1;
    while (is_spoiled(fd = memfd_create(name, MFD_CLOEXEC | flags))) continue;
    return fd;
}

void descriptor_pair(int ends[2]) {
    for (bool again = true; again;) {
        ends[0] = ends[1] = -1;
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
        bool first = is_spoiled(ends[0]), second = is_spoiled(ends[1]);
        again = first || second;
        if (first && !second) close(ends[1]);
        if (second && !first) close(ends[0]);
    }
}

int descriptors_end(int result) {
    int cause = errno;
    while (plug_count) close(plugs[--plug_count]);
    lock_release(&guard);
    errno = cause;
    return result;
}

int descriptor_lift(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return lifted;
}

int descriptor_claim(int fd) {
    if ((fd = descriptor_lift(fd)) < 0) return fd;
    bool ok = watching_forks;
    while (ok && is_ours.count <= (size_t)fd) ok = array_append(&is_ours, NULL, false);
    if (ok) return is_ours.at[fd] = true, fd;
    close(fd);
    errno = ENOMEM;
    return -1;
}

void descriptor_close(int fd) {
    if (fd < 0) return;
    int cause = errno;
    lock_acquire(&guard);
    is_ours.at[fd] = false;
    close(fd);
    lock_release(&guard);
    errno = cause;
}
