/* Taking tasks from their turn to their end.
 *
 * No thread schedules. Whichever thread makes a task ready takes it as far as it can: to an event
 * that has not passed, where it subscribes; to the device; or to a crew, if the next step blocks.
 * A task waits for one thing at a time, so waiting takes no memory. What becomes ready meanwhile
 * goes on an agenda, so that a long chain is a loop and not a recursion.
 */
#include <limits.h>
#include <stdio.h>

#include "core/graph/entry.h"
#include "core/heap.h"
#include "core/print.h"
#include "core/reclaim.h"
#include "core/task.h"
#include "core/tracer.h"

/* How many tasks an application's thread takes on before it leaves the rest to falx's own. */
enum { CALLER_BUDGET = 1024 };

static _Thread_local const work *running_here;

const work *task_running_here(void) { return running_here; }

/* ---- Streams --------------------------------------------------------------------------------- */

static bool follow_event(falx_queue *queue, native_stream *stream, falx_event *event,
                         falx_error **err) {
    if (event->stream == stream || !event_is_in_flight(event)) return true;
    native_fence *fence = event_fence(event, err);
    return fence && queue->stream_ops->follow(stream, fence, err);
}

static bool follow_stream(falx_queue *queue, native_stream *stream, native_stream *leader,
                          falx_error **err) {
    native_fence *fence = queue->stream_ops->mark(leader, false, err);
    bool ok = fence && queue->stream_ops->follow(stream, fence, err);
    if (fence) queue->stream_ops->release(fence);
    return ok;
}

bool stream_issue(falx_queue *queue, native_stream *stream, const command *c,
                  falx_event *const *after, size_t after_count, falx_event *event, log_entry *entry,
                  falx_error **err) {
    const stream_ops *ops = queue->stream_ops;
    event_fence_newest(queue);
    for (size_t i = 0; i < after_count; i++)
        if (!follow_event(queue, stream, after[i], err)) return false;
    if (event && queue->profiling && !(event->start_fence = ops->mark(stream, true, err)))
        return false;
    if (entry) tracer_mark(entry, stream);
    if (c->kind != COMMAND_EMPTY && !ops->issue(stream, c, err)) return false;
    if (entry) tracer_mark(entry, stream);
    if (!event) return true;
    bool may_wait = queue->in_order && !queue->profiling && !queue->exposed;
    if (!event->lazy && !may_wait && !(event->fence = ops->mark(stream, queue->profiling, err))) {
        /* The command will count as over, so it must not still be running. */
        ops->drain(stream, NULL);
        return false;
    }
    event->stream = stream;
    if (!event->lazy && may_wait) queue->unfenced = event;
    return true;
}

/* Out of order, the first stream is for barriers alone. A chain of commands stays on one of the
 * others, and independent commands take turns. */
static native_stream *choose_stream(const task *t) {
    falx_queue *queue = t->queue;
    if (queue->in_order || t->is_barrier) return queue->streams[0];
    for (uint32_t i = 0; i < t->after_count; i++) {
        const falx_event *e = t->after[i];
        /* A wrapped event has the queue, and none of its streams. */
        for (uint32_t s = 1; e->queue == queue && s < queue->stream_count; s++)
            if (e->stream == queue->streams[s]) return e->stream;
    }
    return queue->streams[1 + queue->next_stream++ % (queue->stream_count - 1)];
}

/* A barrier may join the other streams before it, and holds them after it. */
static bool run_on_stream(task *t, falx_error **err) {
    falx_queue *queue = t->queue;
    native_stream *stream = choose_stream(t);
    for (uint32_t i = 1; t->after_all && i < queue->stream_count; i++)
        if (!follow_stream(queue, stream, queue->streams[i], err)) return false;
    bool replays = t->work.command.kind == COMMAND_GRAPH;
    if (replays) plan_begin_issue(t, stream);
    bool issued = stream_issue(queue, stream, &t->work.command, t->after, t->after_count, t->event,
                               t->entry, err);
    if (replays) plan_end_issue(t, stream);
    if (!issued) return false;
    for (uint32_t i = 1; t->is_barrier && t->event && i < queue->stream_count; i++)
        if (!follow_event(queue, queue->streams[i], t->event, err)) return false;
    return !command_prints(&t->work.command) || queue->stream_ops->drain(stream, err);
}

/* ---- Printing -------------------------------------------------------------------------------- */

bool print_prepare(place *p, command *c, falx_error **err) {
    /* A driver that compiles kernels also prints for them, once the stream has drained. */
    if (!command_prints(c) || p->device->target.kind == TARGET_DRIVER) return true;
    void *buffer = heap_alloc(p, FALX_MEMORY_HOST, PRINT_BUFFER_BYTES, 0, TENURE_FALX, err);
    if (buffer) print_buffer_reset(buffer);
    c->launch.grid.print_buffer = buffer;
    return buffer != NULL;
}

void print_finish(command *c) {
    if (!command_prints(c) || !c->launch.grid.print_buffer) return;
    print_buffer_flush(c->launch.grid.print_buffer, stdout);
    heap_free(c->launch.grid.print_buffer, TENURE_FALX, false, NULL);
    c->launch.grid.print_buffer = NULL;
}

/* ---- The steps of a task --------------------------------------------------------------------- */

/* What follows a task takes its end for the end of all before it, which no stream vouches for when
 * the task has failed. */
static void retire_failed(task *t, falx_error *error, agenda *ready) {
    falx_queue *queue = t->queue;
    for (uint32_t i = 0; i < t->after_count; i++) event_land(t->after[i], NULL);
    if (queue->stream_ops && (queue->in_order || t->after_all)) queue_drain(queue, NULL);
    task_retire(t, error, ready);
}

static void conclude(task *t, falx_error *error, agenda *ready) {
    print_finish(&t->work.command);
    if (!error) {
        task_retire(t, NULL, ready);
        return;
    }
    failure_record(t->queue, t->number, error, false);
    if (t->is_barrier) failure_block(t->queue, t->number);
    retire_failed(t, error, ready);
}

static void begin_work(work *w) {
    const task *t = (task *)w;
    if (t->event) event_begin(t->event);
    if (t->entry) tracer_begin(t->entry);
}

static void finish_work(work *w, falx_error *error) {
    agenda ready = {0};
    conclude((task *)w, error, &ready);
    tasks_advance(&ready, NULL);
}

void host_task_call(const task *t, const host_command *host, falx_error **err) {
    TRACE_SPAN(t->is_barrier ? "barrier" : "host task");
    running_here = &t->work;
    host_holds++;
    host->run(host->user, err);
    host_holds--;
    running_here = NULL;
    if (!t->is_barrier) error_prefix(err, "host task");
}

/* True if the host runs the task, or at least parts of it, even though the queue has streams. */
static bool is_hosted(const task *t) {
    return t->work.command.kind == COMMAND_HOST_TASK || t->work.command.kind == COMMAND_PLAN;
}

/* Waits for what the device cannot wait for. The first stream has all earlier work, or, out of
 * order, the barriers. */
static bool land_earlier_work(const task *t, falx_error **err) {
    falx_queue *queue = t->queue;
    for (uint32_t i = 0; i < t->after_count; i++)
        if ((is_hosted(t) || host_must_await(queue, t->after[i])) && !event_land(t->after[i], err))
            return false;
    if (!is_hosted(t) || !queue->stream_ops) return true;
    event_fence_newest(queue);
    return t->after_all ? queue_drain(queue, err)
                        : queue->stream_ops->drain(queue->streams[0], err);
}

/* Returns false if the task is still running when this returns. */
static bool run(task *t, const crew *on, falx_error **err) {
    falx_queue *queue = t->queue;
    command *c = &t->work.command;
    if (!land_earlier_work(t, err) || !print_prepare(queue->place, c, err)) return true;
    if (queue->stream_ops && !is_hosted(t)) {
        run_on_stream(t, err);
        return true;
    }

    t->work.finish = finish_work;
    if (!is_hosted(t) && queue->executor->weigh(c) > BRIEF_WEIGHT) {
        t->work.begin = t->event || t->entry ? begin_work : NULL;
        return !queue->executor->start(queue->place->native, &t->work, err);
    }
    begin_work(&t->work);
    if (c->kind == COMMAND_PLAN) return plan_start(t, on, err);
    if (c->kind == COMMAND_HOST_TASK) host_task_call(t, &c->host, err);
    else queue->executor->run(c, err);
    return true;
}

/* Skips the task if something before it has failed. */
static bool skip_if_doomed(task *t, agenda *ready) {
    falx_error *cause = NULL;
    bool poisoned = !failure_spares(t->queue, t->number, t->after_all, &cause);
    for (uint32_t i = 0; !cause && i < t->needed_count; i++)
        if (t->after[i]->error) (void)fail_like(&cause, t->after[i]->error);
    if (!cause) return false;

    /* A long chain of skips names the first cause once. */
    static const char skipped[] = "skipped after a failed command";
    if (strncmp(falx_error_message(cause), skipped, sizeof skipped - 1) != 0)
        error_prefix(&cause, "%s", skipped);
    if (!poisoned) failure_record(t->queue, t->number, cause, true);
    if (t->is_barrier) failure_block(t->queue, t->number);
    retire_failed(t, cause, ready);
    return true;
}

/* False if the task has been left with something that will put it on an agenda again. */
static bool is_unblocked(task *t) {
    if (t->barrier && event_subscribe(t->barrier, t)) return false;
    for (; t->after_passed < t->after_count; t->after_passed++)
        if (event_subscribe(t->after[t->after_passed], t)) return false;
    return !t->after_all || t->queue->in_order || order_is_first(t);
}

/* The crew that the task needs because running it blocks, or null. */
static crew *crew_needed(const task *t) {
    const command *c = &t->work.command;
    if (c->kind == COMMAND_HOST_TASK) return &host_crew;
    if (t->queue->stream_ops && (is_hosted(t) || command_prints(c))) return &service_crew;
    for (uint32_t i = 0; i < t->after_count; i++)
        if (host_must_await(t->queue, t->after[i])) return &service_crew;
    return NULL;
}

static void resume(job *j, crew *on) {
    agenda ready = {0};
    agenda_add(&ready, CONTAINER_OF(j, task, job));
    tasks_advance(&ready, on);
}

static bool hand_over(task *t, crew *to, falx_error **err) {
    t->job.run = resume;
    return crew_post(to, &t->job, err);
}

static void take_on(task *t, agenda *ready, const crew *on) {
    if (!is_unblocked(t)) return;
    if (t->event) t->event->number = t->number;
    falx_error *error = NULL;
    crew *needed = crew_needed(t);
    if (needed && (needed != on || ready->first)) {
        if (!hand_over(t, needed, &error)) conclude(t, error, ready);
    } else if (!skip_if_doomed(t, ready) && run(t, ready->first ? NULL : on, &error)) {
        conclude(t, error, ready);
    }
}

void tasks_advance(agenda *ready, crew *on) {
    for (size_t done = 0; ready->first; done++) {
        task *t = ready->first;
        ready->first = t->next;
        if (done < CALLER_BUDGET || thread_is_ours() || !hand_over(t, &service_crew, NULL))
            take_on(t, ready, on);
    }
}
