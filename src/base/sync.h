/* Futexes, a one-word lock, the clock, and threads. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define FOREVER UINT64_MAX

/* Nanoseconds on CLOCK_MONOTONIC. */
uint64_t clock_now(void);

/* Sleeps while *word is `expected`. May return early; false only if the time ran out. */
bool futex_wait(atomic_uint *word, unsigned expected, uint64_t timeout_ns);
void futex_wake(atomic_uint *word, int count);

/* One turn of a spinning loop. */
static inline void spin_pause(void) { __builtin_ia32_pause(); }

/* A mutex whose zero is unlocked, and which needs no destruction. */
typedef struct lock {
    atomic_uint state;
} lock;
enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };

void lock_acquire_contended(lock *l);

static inline bool lock_try(lock *l) {
    unsigned expected = LOCK_FREE;
    return atomic_compare_exchange_strong(&l->state, &expected, LOCK_HELD);
}

static inline void lock_acquire(lock *l) {
    if (!lock_try(l)) lock_acquire_contended(l);
}

/* A plain store costs a fraction of an exchange. It can miss a thread that begins to wait between
 * the two steps, so waiters look again by themselves now and then. */
static inline void lock_release(lock *l) {
    bool contended = atomic_load_explicit(&l->state, memory_order_relaxed) == LOCK_CONTENDED;
    atomic_store_explicit(&l->state, LOCK_FREE, memory_order_release);
    if (contended) futex_wake(&l->state, 1);
}

/* Starts a detached thread that receives none of the application's signals. A stack size of zero
 * is the system's default. */
bool thread_start(const char *name, size_t stack_bytes, void *(*run)(void *), void *argument,
                  falx_error **err);

/* True on a thread that thread_start made. */
bool thread_is_ours(void);

void thread_sleep(uint64_t ns);
