/* Giving commands to a queue.
 *
 * The common case needs no task. If nothing is ahead of a command, it goes from the caller's stack
 * straight to the stream, or runs there and then if it is brief. Any other command is copied into a
 * task, which each queue recycles.
 */
#include "core/task.h"

#include <stdlib.h>

#include "core/tracer.h"

enum { MAX_SPARES = 1024, LEAST_ROOM = 64, MAX_SPARE_ROOM = 4096, LONG_BACKLOG = 8192 };

/* ---- Tasks ----------------------------------------------------------------------------------- */

/* Any thread gives tasks back. One at a time takes them, all at once into a list of its own; others
 * do not wait for that. */
static task *take_spare(falx_queue *queue) {
    if (!lock_try(&queue->taking_spare)) return NULL;
    task *t = queue->spare_tasks;
    if (!t && queue->returned_tasks) {
        t = atomic_exchange(&queue->returned_tasks, NULL);
        atomic_store_explicit(&queue->returned_count, 0, memory_order_relaxed);
    }
    if (t) queue->spare_tasks = t->next;
    lock_release(&queue->taking_spare);
    return t;
}

static task *take_from_backlog(falx_queue *queue, size_t room_bytes) {
    const timeline *line = queue->timeline;
    if (room_bytes > MAX_SPARE_ROOM || line->submitted < line->passed + LONG_BACKLOG ||
        !lock_try(&queue->taking_spare))
        return NULL;
    task *t = backlog_take(&queue->backlog, sizeof *t + room_bytes);
    lock_release(&queue->taking_spare);
    if (t) t->room_bytes = 0;
    return t;
}

static task *obtain(falx_queue *queue, size_t room_bytes) {
    task *t = take_spare(queue);
    if (t && t->room_bytes >= room_bytes) return t;
    free(t);
    if ((t = take_from_backlog(queue, room_bytes))) return t;
    room_bytes = MAX(room_bytes, LEAST_ROOM);
    if ((t = malloc(sizeof *t + room_bytes))) t->room_bytes = room_bytes;
    return t;
}

static void recycle(falx_queue *queue, task *t) {
    /* The count need only be about right. */
    unsigned count = atomic_load_explicit(&queue->returned_count, memory_order_relaxed);
    t->next = queue->returned_tasks;
    if (t->next && count >= MAX_SPARES) {
        free(t);
        return;
    }
    atomic_store_explicit(&queue->returned_count, count + 1, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&queue->returned_tasks, &t->next, t)) continue;
}

void tasks_free(task *spares) {
    for (task *next; spares; spares = next) {
        next = spares->next;
        free(spares);
    }
}

task *task_create(falx_queue *queue, const submission *s, const task_order *order,
                  falx_event *event, falx_error **err) {
    size_t payload_bytes = align_up(s->command.payload_bytes, sizeof(void *));
    size_t bytes = payload_bytes + order->count * sizeof(falx_event *);
    task *t = obtain(queue, bytes);
    if (!t) return event_drop(event), fail_memory(err), NULL;

    memset(&t->queue, 0, offsetof(task, room_bytes) - offsetof(task, queue));
    t->work.command = s->command;
    t->work.command.payload = t->room;
    t->work.owner = t;
    if (payload_bytes) memcpy(t->room, s->command.payload, s->command.payload_bytes);
    t->after = (falx_event **)(void *)(t->room + payload_bytes);
    t->after_count = (uint32_t)order->count;
    t->needed_count = (uint32_t)order->needed;
    for (size_t i = 0; i < order->count; i++) t->after[i] = event_hold(order->after[i]);
    t->is_barrier = s->type == FALX_NODE_BARRIER;
    t->after_all = t->is_barrier && !s->after;
    t->keeps = s->keeps;
    if (t->keeps.counted) ((object *)t->keeps.thing)->references++;
    t->queue = queue_hold(queue);
    t->event = event;
    if (queue->log) t->entry = tracer_submit(queue, s, order->after, order->count, event);
    return t;
}

void task_retire(task *t, falx_error *error, agenda *ready) {
    falx_queue *queue = t->queue;
    falx_event *event = t->event;
    if (t->entry) tracer_end(t->entry, error);
    if (t->keeps.drop) t->keeps.drop(t->keeps.thing);
    for (uint32_t i = 0; i < t->after_count; i++) event_drop(t->after[i]);
    event_drop(t->barrier);

    if (event) event_pass(event, error, ready);
    else falx_error_free(error);
    order_leave(t, ready);
    if (!t->room_bytes) backlog_give_back(t);
    else if (t->room_bytes <= MAX_SPARE_ROOM) recycle(queue, t);
    else free(t);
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
    timeline_submit(queue->timeline);
    if (order_take_idle_turn(queue)) return true;
    queue->timeline->submitted--;
    queue_wake(queue);
    return false;
}

bool queue_clear_way(falx_queue *queue, const submission *s) {
    return !needs_task(queue, s) &&
           (queue->stream_ops ? take_stream_turn(queue)
                              : !queue->in_order || order_take_idle_turn(queue));
}

bool queue_run_at_once(falx_queue *queue, const submission *s, agenda *ready, falx_error **err) {
    falx_event *event = s->event ? event_create(queue, err) : NULL;
    bool ok = event || !s->event;
    log_entry *entry =
        queue->log && ok ? tracer_submit(queue, s, s->after, s->after_count, event) : NULL;
    if (queue->executor) {
        if (entry) tracer_begin(entry);
        ok = ok && queue->executor->run(&s->command, err);
    } else {
        uint64_t number = queue->timeline->passed + 1;
        if (event) event->number = number;
        ok = ok && stream_issue(queue, queue->streams[0], &s->command, s->after, s->after_count,
                                event, entry, err);
        order_count_passed(queue, number);
    }
    if (entry) tracer_end(entry, err ? *err : NULL);
    if (ok && event) {
        event_pass_unseen(event);
        *s->event = event_publish(event);
    } else if (event) {
        event_drop(event);
    }

    if (queue->in_order) order_pass_turn(queue, &queue->caller_turn, ready);
    return ok;
}

static bool enlist(falx_queue *queue, const submission *s, agenda *ready, falx_error **err) {
    task_order order = {s->after, s->after_count, s->after_count};
    bool needs_event = s->event || (s->type == FALX_NODE_BARRIER && !queue->in_order);
    falx_event *event = needs_event ? event_create(queue, err) : NULL;
    task *t = event || !needs_event ? task_create(queue, s, &order, event, err) : NULL;
    if (!t) return false;
    if (s->event) *s->event = event_publish(event_hold(t->event));
    task_enlist(t, ready);
    return true;
}

__attribute__((flatten)) bool queue_run(falx_queue *queue, const submission *s, falx_error **err) {
    agenda ready = {0};
    bool ok = queue_clear_way(queue, s) ? queue_run_at_once(queue, s, &ready, err)
                                        : enlist(queue, s, &ready, err);
    if (ready.first) tasks_advance(&ready, NULL);
    return ok;
}
