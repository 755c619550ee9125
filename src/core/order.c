/* Order within a queue.
 *
 * In order, commands form a line as in an MCS lock, and the first has the turn. Joining is one
 * exchange and never waits. The turn is passed when the command has finished, or, where the device
 * keeps order itself, when it is on the stream.
 *
 * Out of order, commands start at once, behind the last barrier. A list of those that have not
 * passed gives the count for the timeline, and tells a barrier when it is first.
 */
#include <sched.h>

#include "core/task.h"

enum { LINK_SPINS = 256 };

bool order_take_idle_turn(falx_queue *queue) {
    /* A failure is recorded before its turn is passed, so look at the line first. */
    turn *none = NULL;
    return !queue->last_turn && !queue->troubled &&
           atomic_compare_exchange_strong(&queue->last_turn, &none, &queue->caller_turn);
}

void order_pass_turn(falx_queue *queue, turn *own, agenda *ready) {
    turn *behind = atomic_load_explicit(&own->behind, memory_order_acquire);
    turn *last = own;
    if (!behind && atomic_compare_exchange_strong(&queue->last_turn, &last, NULL)) return;

    /* Someone has joined the line, and is about to say so. */
    for (int spins = 0; !behind; behind = atomic_load_explicit(&own->behind, memory_order_acquire))
        if (spins++ < LINK_SPINS) spin_pause();
        else sched_yield();
    atomic_store_explicit(&own->behind, NULL, memory_order_relaxed);
    task *t = CONTAINER_OF(behind, task, turn);
    t->number = queue->timeline->passed + 1;
    agenda_add(ready, t);
}

void order_count_passed(falx_queue *queue, uint64_t number) {
    timeline *t = queue->timeline;
    if (queue->executor) atomic_store_explicit(&t->completed, number, memory_order_release);
    t->passed = number;
    if (number >= queue->wake_at) queue_wake(queue);
}

void task_enlist(task *t, agenda *ready) {
    falx_queue *queue = t->queue;
    if (queue->in_order) {
        /* Counted first, so that whoever reads the count covers every command ahead of theirs. */
        timeline_submit(queue->timeline);
        turn *ahead = atomic_exchange(&queue->last_turn, &t->turn);
        if (ahead) {
            atomic_store_explicit(&ahead->behind, &t->turn, memory_order_release);
            return;
        }
        t->number = queue->timeline->passed + 1;
    } else {
        lock_acquire(&queue->guard);
        t->number = timeline_submit(queue->timeline);
        TAILQ_INSERT_TAIL(&queue->unpassed, t, in_unpassed);
        t->barrier = event_hold(queue->barrier);
        if (t->is_barrier) queue->barrier = t->event;
        lock_release(&queue->guard);
    }
    agenda_add(ready, t);
}

bool order_is_first(task *t) {
    lock_acquire(&t->queue->guard);
    bool first = TAILQ_FIRST(&t->queue->unpassed) == t;
    t->parked = !first;
    lock_release(&t->queue->guard);
    return first;
}

void order_leave(task *t, agenda *ready) {
    falx_queue *queue = t->queue;
    if (queue->in_order) {
        order_count_passed(queue, t->number);
        order_pass_turn(queue, &t->turn, ready);
        return;
    }
    lock_acquire(&queue->guard);
    if (queue->barrier == t->event) queue->barrier = NULL;
    bool was_first = TAILQ_FIRST(&queue->unpassed) == t;
    TAILQ_REMOVE(&queue->unpassed, t, in_unpassed);
    task *first = TAILQ_FIRST(&queue->unpassed);
    if (was_first)
        order_count_passed(queue, first ? first->number - 1 : queue->timeline->submitted);
    if (first && first->parked) {
        first->parked = false;
        agenda_add(ready, first);
    }
    lock_release(&queue->guard);
}
