#include "core/event.h"

#include <limits.h>
#include <stdlib.h>

#include "core/lease.h"
#include "core/reclaim.h"
#include "core/task.h"
#include "core/tracer.h"

enum { SLEEPER = 1 << 8 };

/* In `waiting`, once the event has passed. */
#define CLOSED ((task *)1)

static event_stage stage_of(const falx_event *event) { return event->stage & ~(unsigned)SLEEPER; }

bool event_has_passed(const falx_event *event) { return stage_of(event) == STAGE_PASSED; }

static void set_stage(falx_event *event, event_stage stage) {
    if (atomic_exchange(&event->stage, stage) & SLEEPER) futex_wake(&event->stage, INT_MAX);
}

static void stamp(falx_event *event, falx_moment moment) {
    if (event->queue->profiling) event->times[moment] = clock_now();
}

/* Takes over a reference to the queue. */
static falx_event *event_init(falx_event *event, falx_queue *queue) {
    *event = (falx_event){.queue = queue};
    object_init(&event->header, OBJECT_EVENT);
    stamp(event, FALX_TIME_SUBMIT);
    return event;
}

falx_event *event_create(falx_queue *queue, falx_error **err) {
    falx_event *event = malloc(sizeof *event);
    return event ? event_init(event, queue_hold(queue)) : (fail_memory(err), NULL);
}

falx_event *event_succeed(falx_event **last, falx_queue *queue, falx_error **err) {
    falx_event *event = *last;
    if (!event || event->queue != queue || event->header.references > 1 ||
        !event_is_over(event, false) || queue->unfenced == event || event->fence || event->error ||
        event->entry)
        return event_create(queue, err);
    *last = NULL;
    return event_init(event, queue);
}

void event_begin(falx_event *event) {
    stamp(event, FALX_TIME_START);
    set_stage(event, STAGE_RUNNING);
}

void event_pass_unseen(falx_event *event) {
    event->times[FALX_TIME_START] = event->times[FALX_TIME_SUBMIT];
    stamp(event, FALX_TIME_END);
    atomic_store_explicit(&event->waiting, CLOSED, memory_order_relaxed);
    atomic_store_explicit(&event->stage, STAGE_PASSED, memory_order_relaxed);
}

void event_pass(falx_event *event, falx_error *error, agenda *ready) {
    event->error = error;
    if (stage_of(event) == STAGE_SUBMITTED) stamp(event, FALX_TIME_START);
    stamp(event, FALX_TIME_END);
    set_stage(event, STAGE_PASSED);

    /* The newest subscriber is first; they should go on in the order in which they came. */
    task *in_order = NULL;
    for (task *t = atomic_exchange(&event->waiting, CLOSED), *next; t; t = next) {
        next = t->next;
        t->next = in_order;
        in_order = t;
    }
    for (task *t = in_order, *next; t; t = next) {
        next = t->next;
        agenda_add(ready, t);
    }
}

bool event_subscribe(falx_event *event, task *t) {
    t->next = event->waiting;
    while (t->next != CLOSED)
        if (atomic_compare_exchange_weak(&event->waiting, &t->next, t)) return true;
    return false;
}

static progress note_progress(falx_event *event, progress now) {
    progress known = PROGRESS_PENDING;
    if (now == PROGRESS_DONE && event->queue->in_order)
        timeline_complete(event->queue->timeline, event->number);
    return atomic_compare_exchange_strong(&event->progress, &known, now) ? now : known;
}

native_fence *event_fence(falx_event *event, falx_error **err) {
    const stream_ops *ops = event->queue->stream_ops;
    native_fence *none = NULL;
    native_fence *fence = event->fence ? NULL : ops->mark(event->stream, false, err);
    if (fence && !atomic_compare_exchange_strong(&event->fence, &none, fence)) ops->release(fence);
    return event->fence;
}

bool event_land(falx_event *event, falx_error **err) {
    if (!event->stream || event->progress == PROGRESS_DONE) return true;
    if (event->lazy && !event_is_in_flight(event)) return true;
    TRACE_SPAN("wait");
    /* Without a fence the command is still running, and whoever waits takes it to be over. */
    const stream_ops *ops = event->queue->stream_ops;
    native_fence *fence = event_fence(event, NULL);
    bool landed = fence ? ops->await(fence, err) : ops->drain(event->stream, err);
    note_progress(event, landed ? PROGRESS_DONE : PROGRESS_FAILED);
    return landed;
}

void event_fence_newest(falx_queue *queue) {
    if (!queue->unfenced) return;
    lock_acquire(&queue->fencing);
    falx_event *event = queue->unfenced;
    if (event) {
        if (!event_fence(event, NULL)) event_land(event, NULL);
        queue->unfenced = NULL;
    }
    lock_release(&queue->fencing);
}

static void forgo_fence(falx_event *event) {
    falx_queue *queue = event->queue;
    if (queue->unfenced != event) return;
    lock_acquire(&queue->fencing);
    if (queue->unfenced == event) {
        event->lazy = true;
        queue->unfenced = NULL;
    }
    lock_release(&queue->fencing);
}

static progress poll_fence(falx_event *event) {
    progress known = event->progress;
    native_fence *fence = known == PROGRESS_PENDING ? event_fence(event, NULL) : NULL;
    return fence ? note_progress(event, event->queue->stream_ops->poll(fence, NULL)) : known;
}

bool event_is_over(falx_event *event, bool ask) {
    return event_has_passed(event) &&
           (!event_is_in_flight(event) || (ask && poll_fence(event) != PROGRESS_PENDING));
}

void event_signal(falx_event *event, falx_error *error) {
    agenda ready = {0};
    event_pass(event, error, &ready);
    tasks_advance(&ready, NULL);
}

void event_drop(falx_event *event) {
    if (!object_release(event, OBJECT_EVENT)) return;
    falx_queue *queue = event->queue;
    forgo_fence(event);
    if (event->fence) queue->stream_ops->release(event->fence);
    if (event->start_fence) queue->stream_ops->release(event->start_fence);
    if (event->error) falx_error_free(event->error);
    if (event->entry) tracer_drop(event->entry);
    free(event);
    queue_drop(queue);
}

falx_event *event_publish(falx_event *event) {
    lease_extend(&event->header, event->queue->info.context);
    return event;
}

falx_event *falx_event_retain(falx_event *event) {
    if (!event_hold(event)) return NULL;
    event->shared = true;
    return event_publish(event);
}

void falx_event_release(falx_event *event) {
    if (!object_is(event, OBJECT_EVENT) || process_forked) return;
    lease l = lease_end(&event->header, event->queue->info.context);
    if (l.last) lease_outlast(&event->header);
    if (!event->shared) forgo_fence(event);
    event_drop(event);
    if (l.context) falx_context_release(l.context);
}

/* ---- Waiting --------------------------------------------------------------------------------- */

typedef struct event_waiter {
    waiter base;
    falx_event *event;
    event_stage goal;
} event_waiter;

static bool has_reached(const waiter *base) {
    const event_waiter *w = (const event_waiter *)base;
    return stage_of(w->event) >= w->goal;
}

/* What runs on an in-order queue while the event has not passed cannot be later than it. */
static bool leads_to_event(const waiter *base, const work *other) {
    const event_waiter *w = (const event_waiter *)base;
    const task *t = other->owner;
    if (t->event == w->event) return w->goal == STAGE_PASSED;
    return t->queue == w->event->queue && t->queue->in_order && !has_reached(base);
}

static void sleep_until_reached(const waiter *base) {
    falx_event *event = ((const event_waiter *)base)->event;
    for (;;) {
        unsigned seen = atomic_fetch_or(&event->stage, SLEEPER) | SLEEPER;
        if (has_reached(base)) return;
        futex_wait(&event->stage, seen, FOREVER);
    }
}

static bool await_stage(falx_event *event, event_stage goal, falx_error **err) {
    event_waiter w = {{has_reached, leads_to_event, sleep_until_reached}, event, goal};
    return has_reached(&w.base) || queue_await(event->queue, &w.base, err);
}

bool event_await_passed(falx_event *event, falx_error **err) {
    return await_stage(event, STAGE_PASSED, err);
}

bool event_finish(falx_event *event, falx_error **err) {
    return await_stage(event, STAGE_PASSED, err) && (event->error || event_land(event, err));
}

/* Checks the handle, and that the event is of a command which runs. */
static bool check_real(const falx_event *event, falx_error **err) {
    if (!object_check(event, OBJECT_EVENT, err)) return false;
    if (!event->node && !event->capture) return true;
    return fail(err, event->node ? FALX_INVALID : FALX_RUNTIME,
                "the event was recorded, so it has no state or times, and cannot be waited for");
}

/* Waits for the command's end. A failure that only the driver knew of goes to *fault. */
static bool await_end(falx_event *event, falx_error **fault, falx_error **err) {
    if (!check_real(event, err) || !await_stage(event, STAGE_PASSED, err)) return false;
    if (!event->error && !event_land(event, fault))
        failure_record(event->queue, event->number, *fault, true);
    reclaim_collect();
    return true;
}

falx_event_state falx_event_await(falx_event *event, falx_error **err) {
    falx_error *fault = NULL;
    if (!await_end(event, &fault, err)) return 0;
    bool failed = event->error || fault;
    falx_error_free(fault);
    return failed ? FALX_EVENT_FAILED : FALX_EVENT_COMPLETE;
}

bool falx_event_wait(falx_event *event, falx_error **err) {
    falx_error *fault = NULL;
    if (!await_end(event, &fault, err)) return false;
    const falx_error *error = event->error ? event->error : fault;
    bool ok = !error || failure_report_one(event->queue, event->number, error, err);
    falx_error_free(fault);
    return ok;
}

falx_event_state falx_event_get_state(falx_event *event, falx_error **err) {
    if (!check_real(event, err)) return 0;
    event_stage stage = stage_of(event);
    if (stage == STAGE_SUBMITTED) return FALX_EVENT_SUBMITTED;
    if (stage == STAGE_RUNNING) return FALX_EVENT_RUNNING;
    if (event->error) return FALX_EVENT_FAILED;
    if (!event->stream) return FALX_EVENT_COMPLETE;

    /* A fence that was made after the queue's wait may take a moment yet. */
    if (!event_is_in_flight(event)) event_land(event, NULL);
    /* A driver does not say when a command on a stream has started. */
    progress known = poll_fence(event);
    if (known == PROGRESS_PENDING) return FALX_EVENT_SUBMITTED;
    return known == PROGRESS_DONE ? FALX_EVENT_COMPLETE : FALX_EVENT_FAILED;
}

falx_queue *falx_event_queue(falx_event *event, falx_error **err) {
    if (!object_check(event, OBJECT_EVENT, err)) return NULL;
    if (!event->queue->internal) return event->queue;
    return fail(err, FALX_INVALID, "the event did not come from a queue"), NULL;
}

/* The device's clock is matched to the host's only roughly, which must not put a start before its
 * submission. So both of the command's times move together. */
static uint64_t time_on_stream(falx_event *event, falx_moment moment, falx_error **err) {
    const stream_ops *ops = event->queue->stream_ops;
    uint64_t start = 0;
    uint64_t end = 0;
    if (!ops->await(event->start_fence, err) || !ops->time(event->start_fence, &start, err))
        return 0;
    uint64_t early = event->times[FALX_TIME_SUBMIT] - MIN(start, event->times[FALX_TIME_SUBMIT]);
    if (moment == FALX_TIME_START) return start + early;
    if (!event_land(event, err) || !ops->time(event->fence, &end, err)) return 0;
    return MAX(start, end) + early;
}

uint64_t falx_event_time(falx_event *event, falx_moment moment, falx_error **err) {
    if (!check_real(event, err)) return 0;
    if (moment > FALX_TIME_END) return fail(err, FALX_INVALID, "there is no moment %u", moment);
    if (!event->queue->profiling)
        return fail(err, FALX_INVALID, "event times need a queue made with FALX_QUEUE_PROFILING");
    if (event->untimed)
        return fail(err, FALX_INVALID,
                    "the times of a run need a plan finalized with FALX_PLAN_PROFILING");
    if (moment == FALX_TIME_SUBMIT) return event->times[moment];

    if (!await_stage(event, moment == FALX_TIME_START ? STAGE_RUNNING : STAGE_PASSED, err))
        return 0;
    if (event_has_passed(event) && event->stream) return time_on_stream(event, moment, err);
    return event->times[moment];
}
