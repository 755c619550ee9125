#include "backends/exit.h"

#include <unistd.h>

/* A kernel may never end, nor a wait for it. */
#define PATIENCE (2 * SECOND)
#define HOLD (200 * MILLISECOND)

static atomic_uint callers;
static _Thread_local unsigned depth;
static _Thread_local bool is_exiting;
static _Atomic uint64_t held_until; /* zero until the exit begins */
static _Atomic pid_t owner;
static void (*_Atomic settler)(uint64_t deadline);

void exit_claim_process(void) { owner = getpid(); }
void exit_also_await(void (*settle)(uint64_t deadline)) { settler = settle; }
bool exit_has_begun(void) { return held_until; }

bool exit_dally(uint64_t deadline) {
    if (clock_now() >= deadline) return false;
    thread_sleep(100 * MICROSECOND);
    return true;
}

void exit_enter(void) {
    if (depth++) return;
    callers++;
    if (!held_until || is_exiting) return;
    callers--;
    while (exit_dally(held_until)) continue;
    callers++;
}

void exit_leave(void) {
    if (!--depth) callers--;
}

void exit_await_callers(uint64_t deadline) {
    while (callers > (depth > 0) && exit_dally(deadline)) continue;
}

void exit_hold_back(void) {
    if (held_until) return;
    is_exiting = true;
    held_until = FOREVER;
    if (owner == getpid()) {
        uint64_t deadline = clock_now() + PATIENCE;
        exit_await_callers(deadline);
        void (*settle)(uint64_t) = settler;
        if (settle) settle(deadline);
    }
    held_until = clock_now() + HOLD;
}

static void end_main_thread(void *unused) {
    (void)unused;
    exit_hold_back();
}

/* What C++ compilers call for a thread_local object. C11 has no destructors that run at exit. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *within_library);

__attribute__((constructor)) static void watch_main_thread(void) {
    if (gettid() == getpid()) __cxa_thread_atexit_impl(end_main_thread, NULL, (void *)&callers);
}
