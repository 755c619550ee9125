/* Commands that fail while running.
 *
 * A failure waits on its queue until it is reported. It also poisons the queue: commands that
 * follow it by order alone are skipped. The report limits the poison to the commands submitted by
 * then, so the queue is usable again at once.
 */
#include <stdlib.h>

#include "core/queue.h"

/* Later ones are dropped, so that a program which never asks does not grow. */
enum { MAX_FAILURES = 64 };

void failures_free(failure *list) {
    for (failure *next; list; list = next) {
        next = list->next;
        falx_error_free(list->error);
        free(list);
    }
}

void failure_record(falx_queue *queue, uint64_t number, const falx_error *error, bool consequence) {
    lock_acquire(&queue->guard);
    size_t count = 0;
    failure **end = &queue->failures;
    for (; *end; end = &(*end)->next) count++;
    if (count < (consequence ? 1 : MAX_FAILURES) && (*end = calloc(1, sizeof **end))) {
        (*end)->number = number;
        (void)fail_like(&(*end)->error, error);
    }
    if (queue->poison_until != UINT64_MAX) {
        falx_error_free(queue->poison);
        queue->poison = NULL;
        (void)fail_like(&queue->poison, error);
        queue->poison_until = UINT64_MAX;
    }
    queue->troubled = true;
    lock_release(&queue->guard);
}

bool failure_is_unreported(falx_queue *queue) {
    lock_acquire(&queue->guard);
    bool unreported = queue->poison_until == UINT64_MAX;
    lock_release(&queue->guard);
    return unreported;
}

void failure_block(falx_queue *queue, uint64_t number) {
    lock_acquire(&queue->guard);
    if (!queue->poison_from) queue->poison_from = number;
    lock_release(&queue->guard);
}

/* With the lock held: forgets a poison that no command is left for. */
static void expire_poison(falx_queue *queue) {
    if (queue->timeline->passed < queue->poison_until) return;
    falx_error_free(queue->poison);
    queue->poison = NULL;
    queue->poison_from = 0;
    queue->troubled = false;
}

bool failure_spares(falx_queue *queue, uint64_t number, bool after_all, falx_error **err) {
    if (!queue->troubled) return true;
    lock_acquire(&queue->guard);
    expire_poison(queue);
    bool follows =
        queue->in_order || after_all || (queue->poison_from && number > queue->poison_from);
    bool spared =
        !queue->poison || !follows || number > queue->poison_until || fail_like(err, queue->poison);
    lock_release(&queue->guard);
    return spared;
}

/* Takes the failures numbered from `least` to `most` off the queue. With no memory for a record,
 * the poison alone remembers a failure, and then goes to *orphan. */
static failure *take(falx_queue *queue, uint64_t least, uint64_t most, falx_error **orphan) {
    failure *taken = NULL;
    failure **end = &taken;
    lock_acquire(&queue->guard);
    bool unreported = queue->poison_until == UINT64_MAX;
    if (unreported && !queue->failures) (void)fail_like(orphan, queue->poison);
    for (failure **link = &queue->failures, *f; (f = *link);) {
        if (f->number < least || f->number > most) {
            link = &f->next;
            continue;
        }
        *link = f->next;
        f->next = NULL;
        *end = f;
        end = &f->next;
    }
    if (unreported && !queue->failures) queue->poison_until = queue->timeline->submitted;
    expire_poison(queue);
    lock_release(&queue->guard);
    return taken;
}

static bool deliver(const falx_queue *queue, const falx_error *error, falx_error **err) {
    if (!queue->on_error) return fail_like(err, error);
    queue->on_error(error, queue->user);
    return true;
}

bool failure_report(falx_queue *queue, falx_error **err) {
    if (!queue->troubled) return true;
    falx_error *orphan = NULL;
    failure *list = take(queue, 0, UINT64_MAX, &orphan);
    bool ok = !orphan || deliver(queue, orphan, err);
    for (const failure *f = list; f; f = f->next) ok &= deliver(queue, f->error, err);
    failures_free(list);
    falx_error_free(orphan);
    return ok;
}

bool failure_report_one(falx_queue *queue, uint64_t number, const falx_error *error,
                        falx_error **err) {
    if (queue->on_error) return failure_report(queue, err);
    failures_free(take(queue, queue->in_order ? 0 : number, number, NULL));
    return fail_like(err, error);
}
