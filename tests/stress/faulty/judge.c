/* What the faulty library makes of the errors that a fault causes, and of what is left at exit. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/heap.h"
#include "core/queue.h"
#include "opencl/icd/control.h"
#include "stress/faulty/fault.h"

#define PATIENCE (40 * SECOND)

_Thread_local bool fault_in_door;

static atomic_bool called, ending;
static long descriptors_at_start;

/* ---- Judging --------------------------------------------------------------------------------- */

void fault_enter(void) {
    if (fault_journal && fault_journal->subject == SUBJECT_LIBRARY && !called &&
        !atomic_exchange(&called, true))
        fault_armed = true;
}

static bool names_the_fault(const falx_error *error) {
    return fault_cause && (falx_error_code(error) == FALX_NO_MEMORY ||
                           strstr(falx_error_message(error), strerror(fault_cause)));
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
    bool struck_the_optimiser =
        !fault_journal->lasting && strcmp(fault_journal->run.thread, "falx-optimiser") == 0;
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
    if (!fault_journal->repeat || fault_in_door) return false;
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

/* What is held of the test ICD's, if that is the driver. The default context stays open,
 * with a queue of falx's own if it has been used, so only the scenes are held to this. */
static long count_driver_objects(void) {
    void *driver =
        getenv("TEST_ICD") ? dlopen("libfalx_test_icd.so", RTLD_NOW | RTLD_NOLOAD) : NULL;
    const icd_control *control = driver ? dlsym(driver, "icd") : NULL;
    return control ? MAX(control->references - 1, 0) : 0;
}

/* What a leak checker cannot see, because it is not from malloc or can still be reached. */
__attribute__((destructor)) static void check_for_leaks(void) {
    fault_armed = false;
    if (!fault_journal || ending) return;
    ending = true;
    /* The trace's file stays open, also in the copy of falx that the Level Zero test driver has. */
    long traces = getenv("FALX_TRACE") ? 1 + (getenv("ZE_ENABLE_ALT_DRIVERS") != NULL) : 0;
    for (uint64_t start = clock_now();; thread_sleep(MILLISECOND + (clock_now() - start) / 4)) {
        heap_squeeze();
        long queues = count_queues(), descriptors = count_descriptors() - descriptors_at_start;
        long objects = fault_journal->repeat ? 0 : count_driver_objects();
        if (!queues && descriptors <= traces && !mapped_bytes && !loaded_modules && !objects)
            return;
        if (clock_now() - start > PATIENCE)
            fault_complain(
                "leaked %ld queues, %ld descriptors, %ld mapped bytes, %ld modules and %ld of the "
                "driver's objects",
                queues, descriptors, mapped_bytes, loaded_modules, objects);
    }
}

__attribute__((constructor(102))) static void note_descriptors(void) {
    descriptors_at_start = count_descriptors();
}
