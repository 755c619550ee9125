/* Giving commands to a queue.
 *
 * The common case needs no task. If nothing is ahead of a command, it goes from the caller's stack
 * straight to the stream, or runs there and then if it is brief. Any other command is copied into a
 * task, which each queue recycles.
 */
#include "core/task.h"

#include <stdlib.h>

enum { MAX_SPARES = 256 };

/* ---- Tasks ----------------------------------------------------------------------------------- */

/* One thread at a time takes from the stack, which makes it safe. Others do not wait for that. */
static task *take_spare(falx_queue *queue) {
    if (!queue->spare_tasks || !lock_try(&queue->taking_spare)) return NULL;
    task *t = queue->spare_tasks;
    while (t && !atomic_compare_exchange_weak(&queue->spare_tasks, &t, t->next)) continue;
    lock_release(&queue->taking_spare);
    if (t) queue->spare_count--;
    return t;
}

static void recycle(falx_queue *queue, task *t) {
    free(t->spill);
    if (queue->spare_count >= MAX_SPARES) {
        free(t);
        return;
    }
    queue->spare_count++;
    t->next = queue->spare_tasks;
    while (!atomic_compare_exchange_weak(&queue->spare_tasks, &t->next, t)) continue;
}

void tasks_free(task *spares) {
    for (task *next; spares; spares = next) {
        next = spares->next;
        free(spares);
    }
}

task *task_create(falx_queue *queue, const submission *s, const task_order *order, bool with_event,
                  falx_error **err) {
    task *t = take_spare(queue);
    if (!t && !(t = malloc(sizeof *t))) return fail_memory(err), NULL;
    memset(&t->queue, 0, offsetof(task, room) - offsetof(task, queue));

    size_t payload_bytes = align_up(s->command.payload_bytes, sizeof(void *));
    size_t bytes = payload_bytes + order->count * sizeof(falx_event *);
    char *room = bytes <= sizeof t->room ? t->room : (t->spill = malloc(bytes));
    if (!room || (with_event && !(t->event = event_create(queue, err)))) {
        recycle(queue, t);
        return fail_memory(err), NULL;
    }

    t->work.command = s->command;
    t->work.command.payload = room;
    if (payload_bytes) memcpy(room, s->command.payload, s->command.payload_bytes);
    t->after = (falx_event **)(void *)(room + payload_bytes);
    t->after_count = (uint32_t)order->count;
    for (size_t i = 0; i < order->count; i++) t->after[i] = event_hold(order->after[i]);
    t->needed_count = (uint32_t)order->needed;
    t->is_barrier = s->type == FALX_NODE_BARRIER;
    t->after_all = t->is_barrier && !s->after;
    t->keeps = s->keeps;
    if (t->keeps.counted) ((object *)t->keeps.thing)->references++;
    t->work.owner = t;
    t->queue = queue_hold(queue);
    return t;
}

void task_retire(task *t, falx_error *error, agenda *ready) {
    falx_queue *queue = t->queue;
    falx_event *event = t->event;
    if (t->keeps.drop) t->keeps.drop(t->keeps.thing);
    for (uint32_t i = 0; i < t->after_count; i++) event_drop(t->after[i]);
    event_drop(t->barrier);

    if (event) event_pass(event, error, ready);
    else falx_error_free(error);
    order_leave(t, ready);
    recycle(queue, t);
    event_drop(event);
    queue_drop(queue);
}

/* ---- The short way --------------------------------------------------------------------------- */

static bool needs_task(const falx_queue *queue, const submission *s) {
    const command *c = &s->command;
    if (c->kind == COMMAND_HOST_TASK || c->kind == COMMAND_PLAN || command_prints(c)) return true;
    if (s->keeps.drop && !s->keeps.counted) return true;
    if (!queue->in_order &&
        (queue->stream_ops || s->type == FALX_NODE_BARRIER || queue->barrier || queue->troubled))
        return true;
    for (size_t i = 0; i < s->after_count; i++) {
        const falx_event *e = s->after[i];
        if (!event_has_passed(e) || e->error || host_must_await(queue, e)) return true;
    }
    return queue->executor && queue->executor->weigh(c) > BRIEF_WEIGHT;
}

/* Takes the turn to issue one command. The timeline counts it, since it outlasts its call. */
static bool take_stream_turn(falx_queue *queue) {
    if (queue->last_turn) return false;
    queue->timeline->submitted++;
    if (order_take_idle_turn(queue)) return true;
    queue->timeline->submitted--;
    queue_wake(queue);
    return false;
}

static bool submit_at_once(falx_queue *queue, const submission *s, falx_error **err) {
    falx_event *event = s->event ? event_create(queue, err) : NULL;
    bool ok = event || !s->event;
    if (queue->executor) {
        ok = ok && queue->executor->run(&s->command, err);
    } else {
        uint64_t number = queue->timeline->passed + 1;
        if (event) event->number = number;
        ok = ok && stream_issue(queue, queue->streams[0], &s->command, s->after, s->after_count,
                                event, err);
        order_count_passed(queue, number);
    }
    if (ok && event) {
        event_pass_unseen(event);
        *s->event = event_publish(event);
    } else if (event) {
        event_drop(event);
    }

    agenda ready = {0};
    if (queue->in_order) order_pass_turn(queue, &queue->caller_turn, &ready);
    if (ready.first) tasks_advance(&ready, NULL);
    return ok;
}

bool queue_run(falx_queue *queue, const submission *s, falx_error **err) {
    if (!needs_task(queue, s) &&
        (queue->stream_ops ? take_stream_turn(queue)
                           : !queue->in_order || order_take_idle_turn(queue)))
        return submit_at_once(queue, s, err);

    task_order order = {s->after, s->after_count, s->after_count};
    task *t = task_create(queue, s, &order,
                          s->event || (s->type == FALX_NODE_BARRIER && !queue->in_order), err);
    if (!t) return false;
    if (s->event) *s->event = event_publish(event_hold(t->event));
    agenda ready = {0};
    task_enlist(t, &ready);
    if (ready.first) tasks_advance(&ready, NULL);
    return true;
}
