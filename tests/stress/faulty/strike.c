/* Deciding which call fails. */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/digest.h"
#include "stress/faulty/fault.h"

/* The linker's names for the bounds of this file's library or program. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

void *__real_mmap(void *at, size_t bytes, int protection, int flags, int fd, off_t offset);
int __real_open(const char *path, int flags, ...);
int __real_close(int fd);
int __real_pthread_atfork(void (*)(void), void (*)(void), void (*)(void));

journal *fault_journal;
_Thread_local bool fault_struck;
atomic_bool fault_armed;
atomic_int fault_cause;
atomic_long mapped_bytes, loaded_modules;

void fault_complain(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(fault_journal->run.complaint, JOURNAL_TEXT, format, args);
    va_end(args);
    _exit(EXIT_FAILURE);
}

/* The first four are in this folder's code. */
__attribute__((noinline)) static uint32_t find_frames(uintptr_t *frames, uint32_t most) {
    enum { OWN = 4 };
    void *stack[2 * JOURNAL_FRAMES];
    int found = backtrace(stack, (int)(OWN + 1 + most));
    uint32_t count = 0, own = 0;
    for (int i = 0; i < found && count < most; i++)
        if ((char *)stack[i] >= __ehdr_start && (char *)stack[i] < __etext && ++own > OWN)
            frames[count++] = (uintptr_t)((char *)stack[i] - __ehdr_start) - 1;
    return count;
}

__attribute__((noinline)) static bool strike_if_new(journal *j, const char *call, int cause,
                                                    uint32_t depth) {
    uintptr_t frames[JOURNAL_FRAMES];
    uint64_t site = digest_of(frames, find_frames(frames, depth) * sizeof *frames).low | 1;
    _Atomic uint64_t *slot = NULL;
    for (uint64_t i = site >> 1; !slot || (*slot && *slot != site); i++)
        slot = &j->sites[i % JOURNAL_SITES];
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    if (*slot || atomic_flag_test_and_set(&claimed)) return false;
    *slot = site;
    prctl(PR_GET_NAME, j->run.thread);
    j->run.cause = cause;
    j->run.frame_count = find_frames(j->run.frames, JOURNAL_FRAMES);
    snprintf(j->run.call, sizeof j->run.call, "%s", call);
    /* Last, as another thread may meet it and end the process. */
    fault_cause = cause;
    return true;
}

bool fault_strikes(const char *call, int cause) {
    journal *j = fault_journal;
    if (!j || !fault_armed) return false;
    /* The compiler has one answer to all allocations that fail: see compiler.c. */
    bool in_compiler = j->subject == SUBJECT_COMPILER, starves = in_compiler && cause == ENOMEM;
    bool strikes = j->lasting && cause == fault_cause;
    if (!fault_cause && (!j->lasting || cause == ENOMEM || cause == EAGAIN))
        strikes =
            strike_if_new(j, call, cause, in_compiler && !starves ? JOURNAL_FRAMES : j->depth);
    if (!strikes || starves) return false;
    errno = cause;
    return fault_struck = true;
}

static void forget_journal(void) { fault_journal = NULL; }

__attribute__((constructor(101))) static void open_journal(void) {
    const char *path = getenv(JOURNAL_VARIABLE);
    if (!path) return;
    int fd = __real_open(path, O_RDWR);
    unsetenv(JOURNAL_VARIABLE);
    journal *j = __real_mmap(NULL, sizeof *j, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (j == MAP_FAILED || __real_close(fd) || __real_pthread_atfork(NULL, NULL, forget_journal))
        abort();
    /* The first call loads the unwinder, which takes memory. */
    backtrace((void *[1]){0}, 1);
    /* What fails while the library loads cannot be done again. */
    fault_armed = !j->repeat;
    fault_journal = j;
}
