#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <time.h>

/* A library's constructor may fork, and the call that the fork waits for may wait for that. */
enum { PATIENCE_SECONDS = 2 };

/* Calls share it, as one of them may come from a constructor that the others wait for. */
#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP
static pthread_rwlock_t gate = OPEN_GATE;
static _Thread_local bool has_shut_gate;
static bool watching_forks;

static void before_fork(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    has_shut_gate = pthread_rwlock_clockwrlock(&gate, CLOCK_MONOTONIC, &deadline) == 0;
}

static void after_fork(void) {
    if (has_shut_gate) pthread_rwlock_unlock(&gate);
}

static void after_fork_in_child(void) { gate = (pthread_rwlock_t)OPEN_GATE; }

__attribute__((constructor)) static void watch_forks(void) {
    watching_forks = pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0;
}

void *library_open(const char *path, falx_code code, const char *complaint, falx_error **err) {
    if (!watching_forks) return error_out_of_memory(err), NULL;
    pthread_rwlock_rdlock(&gate);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    pthread_rwlock_unlock(&gate);
    if (!library) error_format(err, code, "%s (%s)", complaint, dlerror());
    return library;
}

void library_close(void *library) {
    pthread_rwlock_rdlock(&gate);
    dlclose(library);
    pthread_rwlock_unlock(&gate);
}
