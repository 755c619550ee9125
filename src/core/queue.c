/* Making, waiting for and destroying queues. task.c moves commands through them. */
#include "core/queue.h"

#include <limits.h>
#include <stdlib.h>

#include "core/event.h"
#include "core/lease.h"
#include "core/reclaim.h"
#include "core/task.h"
#include "core/tracer.h"

static timeline no_timeline;
falx_queue no_queue = {
    {OBJECT_QUEUE, .permanent = true}, .timeline = &no_timeline, .internal = true};

static void drop_checkpoint(falx_queue *queue) {
    for (uint32_t i = 0; i < queue->stream_count; i++) {
        if (queue->checkpoint[i]) queue->stream_ops->release(queue->checkpoint[i]);
        queue->checkpoint[i] = NULL;
    }
    queue->checkpoint_number = 0;
}

static void destroy(job *teardown, crew *on) {
    (void)on;
    falx_queue *queue = CONTAINER_OF(teardown, falx_queue, teardown);
    if (queue->internal) {
        lock_acquire(&queue->info.context->opening);
        if (queue->place->mover == queue) queue->place->mover = NULL;
        lock_release(&queue->info.context->opening);
    }
    if (queue->timeline) {
        if (queue->timeline->completed < queue->timeline->passed) queue_drain(queue, NULL);
        timeline_release(queue->timeline);
    }
    if (queue->log) tracer_close(queue);
    drop_checkpoint(queue);
    for (uint32_t i = 0; i < queue->stream_count; i++)
        queue->stream_ops->destroy(queue->streams[i]);
    backlog_close(&queue->backlog);
    tasks_free(queue->spare_tasks);
    tasks_free(queue->returned_tasks);
    failures_free(queue->failures);
    falx_error_free(queue->poison);
    context_drop(queue->info.context);
    free(queue);
    reclaim_collect();
}

static bool open_streams(falx_queue *queue, falx_error **err) {
    uint32_t wanted = !queue->stream_ops ? 0 : queue->in_order ? 1 : MAX_STREAMS;
    for (const stream_ops *ops = queue->stream_ops; queue->stream_count < wanted;
         queue->stream_count++) {
        bool timed = (queue->profiling || queue->log) && ops->create_timed;
        queue->streams[queue->stream_count] =
            (timed ? ops->create_timed : ops->create)(queue->place->native, err);
        if (!queue->streams[queue->stream_count]) return false;
    }
    return true;
}

falx_queue *queue_new(place *p, const falx_queue_desc *desc, native_stream *stream,
                      falx_error **err) {
    falx_queue *queue = aligned_alloc(_Alignof(falx_queue), sizeof *queue);
    if (!queue && stream) p->backend->streams->destroy(stream);
    if (!queue) return fail_memory(err), NULL;
    *queue = (falx_queue){
        .info = {p->device, object_retain(p->context, OBJECT_CONTEXT), desc->flags},
        .place = p,
        .in_order = !(desc->flags & FALX_QUEUE_OUT_OF_ORDER),
        .profiling = desc->flags & FALX_QUEUE_PROFILING,
        .executor = p->backend->executor,
        .stream_ops = p->backend->streams,
        .on_error = desc->on_error ? desc->on_error : p->context->on_error,
        .user = desc->on_error ? desc->user : p->context->user,
        .exposed = stream != NULL,
        .streams = {stream},
        .stream_count = stream != NULL,
        .wake_at = UINT64_MAX,
        .teardown = {.run = destroy},
    };
    object_init(&queue->header, OBJECT_QUEUE);
    TAILQ_INIT(&queue->unpassed);
    if (tracer_open(queue, err) && open_streams(queue, err) &&
        (queue->timeline = timeline_acquire(queue, err)))
        return queue;
    destroy(&queue->teardown, NULL);
    return NULL;
}

falx_queue *falx_queue_create(falx_device *device, const falx_queue_desc *desc, falx_error **err) {
    falx_queue_desc storage;
    place *p = NULL;
    if (!(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !flags_check(desc->flags, FALX_QUEUE_OUT_OF_ORDER | FALX_QUEUE_PROFILING, err) ||
        !(p = place_open(desc->context, device, err)))
        return NULL;
    falx_queue *queue = queue_new(p, desc, NULL, err);
    if (queue) lease_extend(NULL, p->context);
    return queue;
}

/* A place does not keep its mover alive, which would keep its context alive, unless that is for
 * good anyway. */
falx_queue *queue_mover(place *p, falx_error **err) {
    lock_acquire(&p->context->opening);
    falx_queue *queue = p->mover;
    size_t references = queue ? queue->header.references : 0;
    while (references &&
           !atomic_compare_exchange_weak(&queue->header.references, &references, references + 1))
        continue;
    lock_release(&p->context->opening);
    if (references) return queue;

    queue = queue_new(p, FALX_DESC(falx_queue_desc, .flags = FALX_QUEUE_OUT_OF_ORDER), NULL, err);
    if (!queue) return NULL;
    queue->on_error = NULL;
    queue->internal = true;
    lock_acquire(&p->context->opening);
    if (!p->mover && p->context->header.permanent) queue->header.permanent = true;
    if (!p->mover || !p->mover->header.references) p->mover = queue;
    lock_release(&p->context->opening);
    return queue;
}

falx_queue *falx_queue_retain(falx_queue *queue) {
    if (!object_retain(queue, OBJECT_QUEUE)) return NULL;
    lease_extend(&queue->header, queue->info.context);
    return queue;
}

void falx_queue_release(falx_queue *queue) {
    if (!object_is(queue, OBJECT_QUEUE) || process_forked) return;
    lease l = lease_end(&queue->header, queue->info.context);
    if (l.last) queue_finish(queue, NULL);
    queue_drop(queue);
    falx_context_release(l.context);
}

void queue_drop(falx_queue *queue) {
    if (!object_release(queue, OBJECT_QUEUE)) return;
    bool running = queue->timeline->completed < queue->timeline->passed;
    if (!running || !crew_post(&service_crew, &queue->teardown, NULL))
        destroy(&queue->teardown, NULL);
}

const falx_queue_info *falx_queue_describe(falx_queue *queue, falx_error **err) {
    return object_check(queue, OBJECT_QUEUE, err) ? &queue->info : NULL;
}

/* ---- Progress -------------------------------------------------------------------------------- */

/* A stream that has failed runs nothing more, so its commands count as complete. */
static bool checkpoint_reached(falx_queue *queue) {
    for (uint32_t i = 0; i < queue->stream_count; i++)
        if (queue->checkpoint[i] &&
            queue->stream_ops->poll(queue->checkpoint[i], NULL) == PROGRESS_PENDING)
            return false;
    timeline_complete(queue->timeline, queue->checkpoint_number);
    drop_checkpoint(queue);
    return true;
}

void queue_poll(falx_queue *queue) {
    if (!queue->stream_ops || queue->capturing || !checkpoint_reached(queue)) return;
    uint64_t passed = queue->timeline->passed;
    if (queue->timeline->completed >= passed) return;
    for (uint32_t i = 0; i < queue->stream_count; i++) {
        queue->checkpoint[i] = queue->stream_ops->mark(queue->streams[i], false, NULL);
        if (!queue->checkpoint[i]) queue->stream_ops->drain(queue->streams[i], NULL);
    }
    queue->checkpoint_number = passed;
    checkpoint_reached(queue);
}

bool queue_drain(falx_queue *queue, falx_error **err) {
    TRACE_SPAN("wait");
    uint64_t passed = queue->timeline->passed;
    bool ok = true;
    for (uint32_t i = 0; i < queue->stream_count; i++)
        ok &= queue->stream_ops->drain(queue->streams[i], ok ? err : NULL);
    timeline_complete(queue->timeline, passed);
    if (queue->log) tracer_settle(queue);
    return ok;
}

/* ---- Waiting --------------------------------------------------------------------------------- */

typedef struct queue_waiter {
    waiter base;
    falx_queue *queue;
    uint64_t number;
} queue_waiter;

static bool has_passed(const waiter *base) {
    const queue_waiter *w = (const queue_waiter *)base;
    const timeline *t = w->queue->timeline;
    return timeline_reached(t, &t->passed, w->number);
}

static bool is_earlier(const waiter *base, const work *other) {
    const queue_waiter *w = (const queue_waiter *)base;
    const task *t = other->owner;
    return t->queue == w->queue && t->number <= w->number;
}

static void sleep_until_passed(const waiter *base) {
    const queue_waiter *w = (const queue_waiter *)base;
    falx_queue *queue = w->queue;
    for (;;) {
        unsigned seen = queue->wakeups;
        uint64_t submitted = queue->timeline->submitted;
        uint64_t goal = MIN(w->number, submitted);
        uint64_t lowest = queue->wake_at;
        while (goal < lowest && !atomic_compare_exchange_weak(&queue->wake_at, &lowest, goal))
            continue;
        if (has_passed(base)) return;
        futex_wait(&queue->wakeups, seen, FOREVER);
    }
}

void queue_wake(falx_queue *queue) {
    queue->wake_at = UINT64_MAX;
    queue->wakeups++;
    futex_wake(&queue->wakeups, INT_MAX);
}

bool queue_await(falx_queue *queue, const waiter *w, falx_error **err) {
    const work *own = task_running_here();
    if (own && w->awaits(w, own))
        return fail(err, FALX_INVALID,
                    "a host task cannot wait for itself, or for what follows it");
    TRACE_SPAN("wait");
    if (queue->executor) queue->executor->assist(queue->place->native, w);
    else w->sleep(w);
    return true;
}

bool queue_await_passed(falx_queue *queue, falx_error **err) {
    queue_waiter w = {
        {has_passed, is_earlier, sleep_until_passed}, queue, queue->timeline->submitted};
    return has_passed(&w.base) || queue_await(queue, &w.base, err);
}

bool queue_finish(falx_queue *queue, falx_error **err) {
    if (!queue_await_passed(queue, err)) return false;
    falx_error *fault = NULL;
    if (queue->stream_ops && !queue_drain(queue, &fault)) {
        failure_record(queue, queue->timeline->passed, fault, true);
        falx_error_free(fault);
    }
    return true;
}

bool falx_queue_wait(falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    if (queue->recording)
        return fail(err, FALX_INVALID, "a queue that is recording cannot be waited for");
    if (!queue_finish(queue, err)) return false;
    reclaim_collect();
    return failure_report(queue, err);
}

bool falx_queue_is_idle(falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    timeline *t = queue->timeline;
    uint64_t submitted = t->submitted;
    if (!timeline_reached(t, &t->passed, submitted)) return false;
    if (!queue->stream_ops) return true;
    /* The first poll may only retire an older checkpoint. */
    lock_acquire(&t->guard);
    for (int i = 0; i < 2 && t->completed < submitted; i++) queue_poll(queue);
    lock_release(&t->guard);
    return timeline_reached(t, &t->completed, submitted);
}

bool falx_queue_check(falx_queue *queue, falx_error **err) {
    return object_check(queue, OBJECT_QUEUE, err) && failure_report(queue, err);
}
