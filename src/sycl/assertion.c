/* `assert` in kernels. icpx links in code that notes the first failure in a variable and carries
 * on. Programs that have the variable are watched, and the waits for their kernels look at it. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "door.h"

/* sycl::detail::AssertHappened */
typedef struct report {
    int32_t stage;
    char condition[257], file[257], function[129];
    int32_t line;
    uint64_t global[3], local[3];
} report;

enum { STAGE_WRITTEN = 2 };

typedef struct watch {
    falx_program *program;
    falx_queue *queue; /* its own, so that looking waits for nothing else */
    const report *variable;
    int32_t *stage; /* a copy of the variable's, in host memory */
    struct watch *next;
} watch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(watch *) watches;

/* All programs are asked before any is waited for, so their round trips overlap. */
static void ask(const watch *w) {
    *w->stage = 0;
    falx_copy(w->queue, w->stage, w->variable, sizeof *w->stage, NULL, NULL);
}

/* As the host's assert does, a failure ends the process. */
static void look(const watch *w) {
    report r;
    if (!falx_queue_wait(w->queue, NULL) || *w->stage != STAGE_WRITTEN ||
        !falx_copy(w->queue, &r, w->variable, sizeof r, NULL, NULL) ||
        !falx_queue_wait(w->queue, NULL))
        return;
#define IDS "[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]"
    fprintf(stderr,
            "%.256s:%d: %.128s: global id: " IDS ", local id: " IDS " Assertion `%.256s` failed.\n",
            r.file, r.line, r.function, r.global[0], r.global[1], r.global[2], r.local[0],
            r.local[1], r.local[2], r.condition);
    abort();
}

void assertions_check(void) {
    if (!watches) return;
    pthread_mutex_lock(&lock);
    for (const watch *w = watches; w; w = w->next) ask(w);
    for (const watch *w = watches; w; w = w->next) look(w);
    pthread_mutex_unlock(&lock);
}

static bool is_watched(const falx_program *program) {
    pthread_mutex_lock(&lock);
    const watch *w = watches;
    while (w && w->program != program) w = w->next;
    pthread_mutex_unlock(&lock);
    return w != NULL;
}

void assertions_watch(ur_program_handle_t owner, int index, falx_error **err) {
    ur_context_handle_t context = owner->context;
    falx_program *program = owner->programs[index];
    if (*err || is_watched(program)) return;
    size_t bytes = 0;
    falx_error *refusal = NULL;
    const report *variable =
        falx_program_variable(program, "SPIR_AssertHappenedMem", &bytes, &refusal);
    keep_shortage(err, refusal);
    if (!variable || bytes != sizeof(report)) return;
    watch *w = malloc(sizeof *w);
    if (!w) falx_error_set(err, FALX_NO_MEMORY, "out of memory");
    falx_queue *queue =
        falx_queue_create(context->devices[index]->device,
                          FALX_DESC(falx_queue_desc, .context = context->context), err);
    int32_t *stage = falx_alloc_with(context->devices[index]->device,
                                     FALX_DESC(falx_alloc_desc, .context = context->context,
                                               .kind = FALX_MEMORY_HOST, .bytes = sizeof *stage),
                                     err);
    if (!w || !stage) {
        falx_queue_release(queue);
        free(w);
        return;
    }
    pthread_mutex_lock(&lock);
    *w = (watch){program, queue, variable, stage, watches};
    watches = w;
    owner->asserts = true;
    pthread_mutex_unlock(&lock);
}

void assertions_forget(falx_program *program) {
    pthread_mutex_lock(&lock);
    watch *w = watches, *before = NULL;
    for (; w && w->program != program; w = w->next) before = w;
    if (w && before) before->next = w->next;
    else if (w) watches = w->next;
    pthread_mutex_unlock(&lock);
    if (!w) return;
    ask(w);
    look(w);
    falx_free(w->stage, NULL);
    falx_queue_release(w->queue);
    free(w);
}
