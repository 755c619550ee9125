/* Queues: their state, and the parts of it that tasks use. */
#pragma once

#include <sys/queue.h>

#include "core/backlog.h"
#include "core/context.h"
#include "core/crew.h"
#include "core/timeline.h"

/* An out-of-order queue has one for barriers, and spreads other commands over the rest. */
enum { MAX_STREAMS = 5 };

typedef struct task task;
typedef struct queue_log queue_log;
typedef struct log_entry log_entry;

/* A place in the line of an in-order queue. */
typedef struct turn {
    _Atomic(struct turn *) behind;
} turn;

/* A command that failed and has not been reported. */
typedef struct failure {
    struct failure *next;
    falx_error *error;
    uint64_t number;
} failure;

struct falx_queue {
    object header;
    _Atomic(turn *) last_turn;      /* in order: null when no command is waiting or running */
    _Atomic(falx_event *) unfenced; /* see event_fence_newest; it holds no reference */
    lock fencing;                   /* keeps that event alive, and is needed to take it away */
    turn caller_turn;               /* of a command that runs within its own submission */
    _Atomic(task *) returned_tasks;
    atomic_uint returned_count;
    task *spare_tasks;
    lock taking_spare; /* guards the backlog too */
    backlog backlog;

    _Alignas(CACHE_LINE) falx_queue_info info;
    place *place;
    timeline *timeline;
    queue_log *log; /* null unless there is a trace */
    bool in_order;
    bool profiling;
    bool internal;       /* the application never sees it */
    atomic_bool exposed; /* the application has its stream */
    _Atomic(struct recording *) recording;
    atomic_bool capturing; /* its stream is in a native recording; set under the timeline's lock */
    const executor_ops *executor; /* one of these two is null */
    const stream_ops *stream_ops;
    native_stream *streams[MAX_STREAMS];
    uint32_t stream_count;
    falx_error_handler on_error;
    void *user;

    _Atomic uint64_t wake_at; /* the lowest count of passed commands that a sleeper wants */
    atomic_uint wakeups;

    lock guard;                    /* of the fields from here to the checkpoint */
    TAILQ_HEAD(, task) unpassed;   /* out of order: by number */
    _Atomic(falx_event *) barrier; /* out of order: what new commands must wait for */
    atomic_uint next_stream;
    atomic_bool troubled; /* there are failures, or a poison */
    failure *failures;
    falx_error *poison;    /* why commands that follow a failed one are skipped, */
    uint64_t poison_until; /* up to which number, */
    uint64_t poison_from;  /* and, out of order, from which barrier on; zero for none */

    /* Fences that tell, when reached, that this many commands are complete. The timeline's lock
     * guards them. */
    native_fence *checkpoint[MAX_STREAMS];
    uint64_t checkpoint_number;
    job teardown;
};

/* The queue of events that belong to no command. It has no place, and takes no commands. */
extern falx_queue no_queue;

/* `stream`, if given, is the queue's from now on, also on failure. */
falx_queue *queue_new(place *p, const falx_queue_desc *desc, native_stream *stream,
                      falx_error **err);

/* A reference to the out-of-order queue on which falx makes its own copies for a place. */
falx_queue *queue_mover(place *p, falx_error **err);

/* These two are for falx's own references. */
static inline falx_queue *queue_hold(falx_queue *queue) {
    return object_retain(queue, OBJECT_QUEUE);
}
void queue_drop(falx_queue *queue);

bool queue_await_passed(falx_queue *queue, falx_error **err);
/* Waits for every command, and leaves failures on the queue. */
bool queue_finish(falx_queue *queue, falx_error **err);

/* Brings the timeline up to date with the device, without waiting. Needs the timeline's lock. */
void queue_poll(falx_queue *queue);

/* Waits until the device has finished all that has passed. */
bool queue_drain(falx_queue *queue, falx_error **err);

/* Waits, helping the device if it can be helped. Fails if this thread runs an awaited host task. */
bool queue_await(falx_queue *queue, const waiter *w, falx_error **err);

/* Wakes the threads that wait for no more than the commands that have passed. */
void queue_wake(falx_queue *queue);

/* ---- Failures -------------------------------------------------------------------------------- */

/* Records a copy of the error. One that is only a `consequence` adds nothing to an earlier one. */
void failure_record(falx_queue *queue, uint64_t number, const falx_error *error, bool consequence);

/* The barrier of this number was skipped, and so must be what follows it. */
void failure_block(falx_queue *queue, uint64_t number);

/* False, with the reason, if an earlier failure rules out the command of this number. */
bool failure_spares(falx_queue *queue, uint64_t number, bool after_all, falx_error **err);

bool failure_is_unreported(falx_queue *queue);

/* Reports all failures, or just that of an event which failed with `error`. */
bool failure_report(falx_queue *queue, falx_error **err);
bool failure_report_one(falx_queue *queue, uint64_t number, const falx_error *error,
                        falx_error **err);

void failures_free(failure *list);
