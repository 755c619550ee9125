#include "base/sync.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_SPINS = 64, THREAD_TRIES = 7 };

uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

bool futex_wait(atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    struct timespec timeout = {(time_t)(timeout_ns / SECOND), (long)(timeout_ns % SECOND)};
    const struct timespec *limit = timeout_ns == FOREVER ? NULL : &timeout;
    return syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, limit) == 0 || errno != ETIMEDOUT;
}

void futex_wake(atomic_uint *word, int count) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

void lock_acquire_contended(lock *l) {
    for (int i = 0; i < LOCK_SPINS; i++) {
        spin_pause();
        if (atomic_load_explicit(&l->state, memory_order_relaxed) == LOCK_FREE && lock_try(l))
            return;
    }
    while (atomic_exchange(&l->state, LOCK_CONTENDED) != LOCK_FREE)
        futex_wait(&l->state, LOCK_CONTENDED, MILLISECOND);
}

typedef struct thread_plan {
    const char *name;
    void *(*run)(void *);
    void *argument;
} thread_plan;

static _Thread_local bool ours;

bool thread_is_ours(void) { return ours; }

void thread_sleep(uint64_t ns) {
    atomic_uint never = 0;
    futex_wait(&never, 0, ns);
}

static void *thread_main(void *given) {
    thread_plan plan = *(thread_plan *)given;
    free(given);
    ours = true;
    prctl(PR_SET_NAME, plan.name);
    return plan.run(plan.argument);
}

/* Returns an error number. */
static int try_thread(thread_plan wanted, size_t stack_bytes) {
    thread_plan *plan = malloc(sizeof *plan);
    if (!plan) return ENOMEM;
    *plan = wanted;

    /* Faults stay unblocked, so that a kernel's wild access reaches the application's handler. */
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int status = pthread_create(&thread, &attributes, thread_main, plan);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (status) free(plan);
    return status;
}

/* A shortage often passes, as other threads end, and a job that gets no thread may wait for one
 * that waits for it. So the first failure of a shortage is tried again, for 63 ms in all. */
bool thread_start(const char *name, size_t stack_bytes, void *(*run)(void *), void *argument,
                  falx_error **err) {
    static atomic_bool starved;
    int status = 0;
    for (int tries = 1; (status = try_thread((thread_plan){name, run, argument}, stack_bytes)) &&
                        !starved && tries < THREAD_TRIES;
         tries++)
        thread_sleep(MILLISECOND << (tries - 1));
    starved = status != 0;
    errno = status;
    return !status || fail_errno(err, FALX_RUNTIME, "cannot start a thread");
}
