#include "base/shared_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sync.h"

enum { SIZE_SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

static lock guard; /* of the table, and held across a fork */
static bool *is_ours;
static size_t table_size;

static void before_fork(void) { lock_acquire(&guard); }
static void after_fork(void) { lock_release(&guard); }

static void after_fork_in_child(void) {
    for (size_t fd = 0; fd < table_size; fd++) {
        if (is_ours[fd]) close((int)fd);
        is_ours[fd] = false;
    }
    after_fork();
}

static void watch_forks(void) { pthread_atfork(before_fork, after_fork, after_fork_in_child); }

static void hold_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_acquire(&guard);
}

static void allow_forks(void) {
    int cause = errno;
    lock_release(&guard);
    errno = cause;
}

static bool make_room(size_t fd) {
    if (fd < table_size) return true;
    size_t size = 2 * (fd + 1);
    bool *grown = realloc(is_ours, size * sizeof *grown);
    if (!grown) return false;
    memset(grown + table_size, 0, (size - table_size) * sizeof *grown);
    is_ours = grown;
    table_size = size;
    return true;
}

void descriptor_begin(void) { hold_forks(); }

int descriptor_end(int fd) {
    if (fd >= 0 && !make_room((size_t)fd)) {
        close(fd);
        fd = -1;
    }
    if (fd >= 0) is_ours[fd] = true;
    allow_forks();
    return fd;
}

void descriptor_close(int fd) {
    if (fd < 0) return;
    int cause = errno;
    hold_forks();
    is_ours[fd] = false;
    close(fd);
    allow_forks();
    errno = cause;
}

int shared_file_create(const char *name, size_t bytes, falx_error **err) {
    /* Going past this limit would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        error_format(err, FALX_NO_MEMORY, "shared memory is a file, and files may have %zu bytes",
                     (size_t)limit.rlim_cur);
        return -1;
    }
    int fd = UNINHERITED(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 && fcntl(fd, F_ADD_SEALS, SIZE_SEALS) == 0)
        return fd;
    (void)fail_errno(err, FALX_RUNTIME, "cannot make a file to share");
    descriptor_close(fd);
    return -1;
}

void *shared_file_map(int fd, void *at, size_t bytes, falx_error **err) {
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || (seals & SIZE_SEALS) != SIZE_SEALS || fstat(fd, &status) != 0 ||
        (size_t)status.st_size != bytes)
        return fail(err, FALX_INVALID, "the shared file is not sealed at %zu bytes", bytes), NULL;

    hold_forks();
    void *memory =
        mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);
    if (memory != MAP_FAILED) madvise(memory, bytes, MADV_DONTFORK);
    allow_forks();
    if (memory != MAP_FAILED) return memory;
    return fail_errno(err, FALX_NO_MEMORY, "cannot map %zu shared bytes", bytes), NULL;
}
