/* The calls of the C library that can fail. The build wraps each one that is defined here. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <regex.h>
#include <sched.h>
#include <search.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stress/faulty/fault.h"

/* With the error number `cause`, it returns `failure` and does nothing. */
#define FAIL(type, call, cause, failure, parameters, ...)                            \
    WRAP(type, call, parameters) {                                                   \
        return fault_strikes(#call, cause) ? (failure) : __real_##call(__VA_ARGS__); \
    }

typedef const char *text;
typedef int comparison(const void *, const void *);
typedef posix_spawn_file_actions_t actions;
typedef void handler(void);

/* clang-format off */

/* ---- Memory and threads ---------------------------------------------------------------------- */

FAIL(void *, malloc, ENOMEM, NULL, (size_t a), a)
FAIL(void *, calloc, ENOMEM, NULL, (size_t a, size_t b), a, b)
FAIL(void *, realloc, ENOMEM, NULL, (void *a, size_t b), a, b)
FAIL(void *, reallocarray, ENOMEM, NULL, (void *a, size_t b, size_t c), a, b, c)
FAIL(void *, aligned_alloc, ENOMEM, NULL, (size_t a, size_t b), a, b)
FAIL(char *, strdup, ENOMEM, NULL, (text a), a)
FAIL(int, vasprintf, ENOMEM, -1, (char **a, text b, va_list c), a, b, c)
FAIL(void *, tsearch, ENOMEM, NULL, (const void *a, void **b, comparison *c), a, b, c)
FAIL(FILE *, open_memstream, ENOMEM, NULL, (char **a, size_t *b), a, b)
FAIL(int, regcomp, ENOMEM, REG_ESPACE, (regex_t *a, text b, int c), a, b, c)
FAIL(int, setrlimit, EPERM, -1, (int a, const void *b), a, b)
FAIL(int, madvise, EINVAL, -1, (void *a, size_t b, int c), a, b, c)
FAIL(int, pthread_create, EAGAIN, EAGAIN, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), a, b, c, d)
FAIL(int, pthread_atfork, ENOMEM, ENOMEM, (handler *a, handler *b, handler *c), a, b, c)
FAIL(int, pthread_key_create, EAGAIN, EAGAIN, (pthread_key_t *a, void (*b)(void *)), a, b)
FAIL(int, pthread_setspecific, ENOMEM, ENOMEM, (pthread_key_t a, const void *b), a, b)
FAIL(int, sched_getaffinity, ENOMEM, -1, (pid_t a, size_t b, cpu_set_t *c), a, b, c)
FAIL(int, sched_setaffinity, EPERM, -1, (pid_t a, size_t b, const cpu_set_t *c), a, b, c)

/* ---- Files ----------------------------------------------------------------------------------- */

FAIL(int, memfd_create, EMFILE, -1, (text a, unsigned b), a, b)
FAIL(FILE *, fopen, EMFILE, NULL, (text a, text b), a, b)
FAIL(FILE *, fdopen, ENOMEM, NULL, (int a, text b), a, b)
FAIL(int, pipe, EMFILE, -1, (int *a), a)
FAIL(ssize_t, read, EIO, -1, (int a, void *b, size_t c), a, b, c)
FAIL(ssize_t, pread, EIO, -1, (int a, void *b, size_t c, off_t d), a, b, c, d)
FAIL(ssize_t, write, ENOSPC, -1, (int a, const void *b, size_t c), a, b, c)
FAIL(off_t, lseek, EIO, -1, (int a, off_t b, int c), a, b, c)
FAIL(int, stat, EIO, -1, (text a, struct stat *b), a, b)
FAIL(int, fstat, EIO, -1, (int a, struct stat *b), a, b)
FAIL(int, fstatat, EIO, -1, (int a, text b, struct stat *c, int d), a, b, c, d)
FAIL(int, ftruncate, ENOSPC, -1, (int a, off_t b), a, b)
FAIL(int, futimens, EROFS, -1, (int a, const struct timespec *b), a, b)
FAIL(int, mkdir, ENOSPC, -1, (text a, mode_t b), a, b)
FAIL(int, renameat, ENOSPC, -1, (int a, text b, int c, text d), a, b, c, d)
FAIL(int, unlinkat, EIO, -1, (int a, text b, int c), a, b, c)
FAIL(int, unlink, EIO, -1, (text a), a)
FAIL(int, mkostemps, EMFILE, -1, (char *a, int b, int c), a, b, c)
FAIL(int, fstatvfs, EIO, -1, (int a, void *b), a, b)
FAIL(char *, getcwd, ENOMEM, NULL, (char *a, size_t b), a, b)
FAIL(char *, realpath, ENOMEM, NULL, (text a, char *b), a, b)
FAIL(ssize_t, readlink, ENOMEM, -1, (text a, char *b, size_t c), a, b, c)
FAIL(int, glob, ENOMEM, GLOB_NOSPACE, (text a, int b, void *c, glob_t *d), a, b, c, d)
FAIL(int, scandirat, ENOMEM, -1, (int a, text b, struct dirent ***c, void *d, void *e), a, b, c, d, e)
FAIL(ssize_t, getrandom, ENOSYS, -1, (void *a, size_t b, unsigned c), a, b, c)

/* ---- Sockets and processes ------------------------------------------------------------------- */

FAIL(int, socket, EMFILE, -1, (int a, int b, int c), a, b, c)
FAIL(int, socketpair, EMFILE, -1, (int a, int b, int c, int *d), a, b, c, d)
FAIL(int, bind, ENOMEM, -1, (int a, const void *b, socklen_t c), a, b, c)
FAIL(int, listen, ENOMEM, -1, (int a, int b), a, b)
FAIL(int, connect, ENOMEM, -1, (int a, const void *b, socklen_t c), a, b, c)
FAIL(int, accept4, EMFILE, -1, (int a, void *b, socklen_t *c, int d), a, b, c, d)
FAIL(int, getsockopt, ENOBUFS, -1, (int a, int b, int c, void *d, socklen_t *e), a, b, c, d, e)
FAIL(int, setsockopt, ENOBUFS, -1, (int a, int b, int c, const void *d, socklen_t e), a, b, c, d, e)
FAIL(ssize_t, send, ENOBUFS, -1, (int a, const void *b, size_t c, int d), a, b, c, d)
FAIL(ssize_t, sendmsg, ENOBUFS, -1, (int a, const struct msghdr *b, int c), a, b, c)
FAIL(ssize_t, recv, ENOBUFS, -1, (int a, void *b, size_t c, int d), a, b, c, d)
FAIL(ssize_t, recvmsg, ENOBUFS, -1, (int a, struct msghdr *b, int c), a, b, c)
FAIL(int, poll, EINTR, -1, (struct pollfd *a, nfds_t b, int c), a, b, c)
FAIL(int, eventfd, EMFILE, -1, (unsigned a, int b), a, b)
FAIL(int, epoll_create1, EMFILE, -1, (int a), a)
FAIL(int, epoll_wait, EINTR, -1, (int a, struct epoll_event *b, int c, int d), a, b, c, d)
FAIL(int, pidfd_open, EMFILE, -1, (pid_t a, unsigned b), a, b)
FAIL(int, pidfd_getfd, EMFILE, -1, (int a, int b, unsigned c), a, b, c)
FAIL(pid_t, waitpid, EINTR, -1, (pid_t a, int *b, int c), a, b, c)
FAIL(int, waitid, EINTR, -1, (int a, id_t b, void *c, int d), a, b, c, d)
FAIL(int, posix_spawn, EAGAIN, EAGAIN, (pid_t *a, text b, const actions *c, const void *d, char **e, char **f), a, b, c, d, e, f)
FAIL(int, posix_spawnp, EAGAIN, EAGAIN, (pid_t *a, text b, const actions *c, const void *d, char **e, char **f), a, b, c, d, e, f)
FAIL(int, posix_spawn_file_actions_adddup2, ENOMEM, ENOMEM, (actions *a, int b, int c), a, b, c)
FAIL(int, posix_spawn_file_actions_addclosefrom_np, ENOMEM, ENOMEM, (actions *a, int b), a, b)

/* clang-format on */

WRAP(int, epoll_ctl, (int poller, int operation, int fd, struct epoll_event *event)) {
    if (operation == EPOLL_CTL_ADD && fault_strikes("epoll_ctl", ENOMEM)) return -1;
    return __real_epoll_ctl(poller, operation, fd, event);
}

/* ---- Those that close although they fail ----------------------------------------------------- */

WRAP(int, close, (int fd)) { return __real_close(fd) || fault_strikes("close", EIO) ? -1 : 0; }

WRAP(int, fclose, (FILE * file)) {
    return __real_fclose(file) || fault_strikes("fclose", ENOSPC) ? EOF : 0;
}

/* ---- Those with further arguments, all of which travel in registers -------------------------- */

FAIL(int, open, EMFILE, -1, (text a, int b, mode_t c), a, b, c)
FAIL(int, openat, EMFILE, -1, (int a, text b, int c, mode_t d), a, b, c, d)
FAIL(int, fcntl, ENOLCK, -1, (int a, int b, long c), a, b, c)

WRAP(long, syscall, (long number, long a, long b, long c, long d, long e)) {
    bool waits = number == SYS_futex && (b & FUTEX_CMD_MASK) == FUTEX_WAIT;
    return waits && fault_strikes("futex", EINTR) ? -1 : __real_syscall(number, a, b, c, d, e);
}

WRAP(int, asprintf, (char **result, text format, ...)) {
    va_list args;
    va_start(args, format);
    int length = __wrap_vasprintf(result, format, args);
    va_end(args);
    return length;
}

/* ---- Those that are counted ------------------------------------------------------------------ */

static long in_pages(size_t bytes) { return (long)(bytes + 4095) / 4096 * 4096; }

WRAP(void *, mmap, (void *at, size_t bytes, int protection, int flags, int fd, off_t offset)) {
    if (fault_strikes("mmap", ENOMEM)) return MAP_FAILED;
    void *memory = __real_mmap(at, bytes, protection, flags, fd, offset);
    if (memory != MAP_FAILED && !(flags & MAP_FIXED)) mapped_bytes += in_pages(bytes);
    return memory;
}

WRAP(int, munmap, (void *memory, size_t bytes)) {
    mapped_bytes -= in_pages(bytes);
    return __real_munmap(memory, bytes);
}

static _Thread_local bool refused_to_load;

/* Only kernels: a driver that does not load is an absent one, and stays loaded if it does. */
WRAP(void *, dlopen, (text path, int flags)) {
    bool kernels = strncmp(path, "/proc/", strlen("/proc/")) == 0;
    if ((refused_to_load = kernels && fault_strikes("dlopen", ENOMEM))) return NULL;
    void *library = __real_dlopen(path, flags);
    loaded_modules += kernels && library;
    return library;
}

WRAP(char *, dlerror, (void)) { return refused_to_load ? strerror(ENOMEM) : __real_dlerror(); }

WRAP(int, dlclose, (void *library)) {
    loaded_modules--;
    return __real_dlclose(library);
}
