#include "stress/faulty/fault.h"

#include <dirent.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/digest.h"
#include "core/heap.h"
#include "core/queue.h"

#define PATIENCE (40 * SECOND)

/* The linker's names for the bounds of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

void *__real_mmap(void *at, size_t bytes, int protection, int flags, int fd, off_t offset);
int __real_close(int fd);

journal *fault_journal;
_Thread_local bool fault_struck;
atomic_bool fault_called;
atomic_long mapped_bytes, loaded_modules;

static atomic_int struck_with; /* errno, once the fault has struck */
static atomic_bool struck_the_optimiser, ending;
static long descriptors_at_start;

void fault_complain(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(fault_journal->run.complaint, JOURNAL_TEXT, format, args);
    va_end(args);
    _exit(EXIT_FAILURE);
}

/* ---- Striking -------------------------------------------------------------------------------- */

/* The first three are in this folder's code. */
__attribute__((noinline)) static uint32_t find_frames(uintptr_t *frames, uint32_t most) {
    enum { OWN = 3 };
    void *stack[2 * JOURNAL_FRAMES];
    int found = backtrace(stack, (int)(OWN + 1 + most));
    uint32_t count = 0, own = 0;
    for (int i = 0; i < found && count < most; i++)
        if ((char *)stack[i] >= __ehdr_start && (char *)stack[i] < __etext && ++own > OWN)
            frames[count++] = (uintptr_t)((char *)stack[i] - __ehdr_start) - 1;
    return count;
}

static bool is_shortage(int cause) { return cause == ENOMEM || cause == EAGAIN; }

bool fault_strikes(const char *call, int cause) {
    journal *j = fault_journal;
    /* What fails while the library loads cannot be done again. */
    if (!j || ending || (j->repeat && !fault_called)) return false;
    bool strikes = j->lasting && cause == struck_with;
    if (!struck_with && (!j->lasting || is_shortage(cause))) {
        uintptr_t frames[JOURNAL_FRAMES];
        uint64_t site = digest_of(frames, find_frames(frames, j->depth) * sizeof *frames).low | 1;
        _Atomic uint64_t *slot = NULL;
        for (uint64_t i = site >> 1; !slot || (*slot && *slot != site); i++)
            slot = &j->sites[i % JOURNAL_SITES];
        strikes = !*slot && atomic_compare_exchange_strong(&struck_with, &(int){0}, cause);
        if (strikes) {
            *slot = site;
            char thread[16] = "";
            prctl(PR_GET_NAME, thread);
            struck_the_optimiser = !j->lasting && strcmp(thread, "falx-optimiser") == 0;
            j->run.frame_count = find_frames(j->run.frames, JOURNAL_FRAMES);
            snprintf(j->run.call, sizeof j->run.call, "%s", call);
        }
    }
    fault_struck |= strikes;
    if (strikes) errno = cause;
    return strikes;
}

/* ---- Judging --------------------------------------------------------------------------------- */

static bool names_the_fault(const falx_error *error) {
    return struck_with && (falx_error_code(error) == FALX_NO_MEMORY ||
                           strstr(falx_error_message(error), strerror(struck_with)));
}

/* The program was not written for this, and may now wait for something that will never come. */
static void note_reported(void) {
    fault_journal->run.verdict = VERDICT_REPORTED;
    if (fault_journal->repeat) _exit(EXIT_SUCCESS);
}

void __real_failure_record(falx_queue *, uint64_t, const falx_error *, bool);
void __wrap_failure_record(falx_queue *, uint64_t, const falx_error *, bool);
void __wrap_failure_record(falx_queue *queue, uint64_t number, const falx_error *error,
                           bool consequence) {
    __real_failure_record(queue, number, error, consequence);
    if (fault_journal && (fault_struck || names_the_fault(error))) note_reported();
}

/* These act although they fail: they give something back, or report a failure once. */
static bool is_repeatable(const char *name) {
    return !strstr(
        "falx_buffer_release falx_buffer_close falx_record_end falx_graph_end falx_queue_wait "
        "falx_queue_check falx_event_wait",
        name);
}

static void check_refusal(const char *name, bool has_result, const falx_error *error) {
    falx_code code = falx_error_code(error);
    bool fitting = code == FALX_NO_MEMORY || code == FALX_RUNTIME ||
                   (code == FALX_INVALID && strstr(name, "_write_dot"));
    /* The optimiser's failure only leaves the plain form. */
    if (has_result || !fitting || struck_the_optimiser || strcmp(name, "falx_plan_settle") == 0)
        fault_complain("%s gave %s%s \"%s\"", name, has_result ? "a result and " : "",
                       falx_code_name(code), falx_error_message(error));
}

static void check_for_leaks(void);

/* A test that has failed stopped short of its own releases. */
static void at_exit(int status, void *unused) {
    (void)unused;
    if (status) ending = true;
    check_for_leaks();
}

bool fault_judge(const char *name, bool has_result, falx_error **error) {
    /* Once a driver's exit handler has run, nothing can be given back to it. */
    static atomic_bool driver_is_open;
    if (!driver_is_open && strcmp(name, "falx_queue_create") == 0 &&
        !atomic_exchange(&driver_is_open, true))
        on_exit(at_exit, NULL);
    if (!*error || !fault_journal) return false;
    bool repeatable = is_repeatable(name);
    if (!fault_struck && (repeatable || !names_the_fault(*error))) return false;
    /* Otherwise the call was wrong anyway, and the fault has only cost words of its message. */
    if (names_the_fault(*error)) check_refusal(name, has_result, *error);
    if (!repeatable || falx_error_code(*error) == FALX_BUILD) return note_reported(), false;

    atomic_compare_exchange_strong(&fault_journal->run.verdict, &(verdict){VERDICT_ABSORBED},
                                   VERDICT_REFUSED);
    if (!fault_journal->repeat) return false;
    falx_error_free(*error);
    *error = NULL;
    return true;
}

/* ---- Leaks ----------------------------------------------------------------------------------- */

static long count_descriptors(void) {
    long count = 0;
    DIR *listing = opendir("/proc/self/fd");
    while (listing && readdir(listing)) count++;
    if (listing) closedir(listing);
    return count;
}

static long count_queues(void) {
    long count = 0;
    for (timeline *t = timeline_first(); t; t = t->next) {
        lock_acquire(&t->guard);
        count += t->queue && !t->queue->header.permanent;
        lock_release(&t->guard);
    }
    return count;
}

/* What a leak checker cannot see, because it is not from malloc or can still be reached. */
__attribute__((destructor)) static void check_for_leaks(void) {
    if (!fault_journal || ending) return;
    ending = true;
    for (uint64_t start = clock_now();; thread_sleep(MILLISECOND + (clock_now() - start) / 4)) {
        heap_squeeze();
        long queues = count_queues(), descriptors = count_descriptors() - descriptors_at_start;
        /* The trace's file stays open. */
        if (!queues && descriptors <= (getenv("FALX_TRACE") != NULL) && !mapped_bytes &&
            !loaded_modules)
            return;
        if (clock_now() - start > PATIENCE)
            fault_complain("leaked %ld queues, %ld descriptors, %ld mapped bytes and %ld modules",
                           queues, descriptors, mapped_bytes, loaded_modules);
    }
}

/* ---- The journal ----------------------------------------------------------------------------- */

static void forget_journal(void) { fault_journal = NULL; }

int __real_pthread_atfork(void (*)(void), void (*)(void), void (*)(void));

__attribute__((constructor(101))) static void open_journal(void) {
    const char *number = getenv(JOURNAL_VARIABLE);
    if (!number) return;
    int fd = (int)strtol(number, NULL, 10);
    unsetenv(JOURNAL_VARIABLE);
    journal *j = __real_mmap(NULL, sizeof *j, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (j == MAP_FAILED || __real_close(fd) || __real_pthread_atfork(NULL, NULL, forget_journal))
        abort();
    descriptors_at_start = count_descriptors();
    fault_journal = j;
}
