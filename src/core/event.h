/* Events. One passes when its command does: then it has failed, or is complete, or is on a stream
 * and will be complete when its fence is reached. */
#pragma once

#include "core/queue.h"

typedef enum event_stage { STAGE_SUBMITTED, STAGE_RUNNING, STAGE_PASSED } event_stage;

struct falx_event {
    object header;
    falx_queue *queue;
    atomic_uint stage;          /* an event_stage, and a bit that says that a thread sleeps on it */
    _Atomic(progress) progress; /* of the fence, as far as is known */
    _Atomic(task *) waiting;
    atomic_bool lazy;   /* only falx knows it, on an in-order queue, so any later fence serves */
    atomic_bool shared; /* the application has retained it, or named it to another queue */
    bool untimed;       /* of a plan that was finalized without profiling */
    /* The event of a recorded command never passes. It has a node, or the id of a native graph. */
    _Atomic(falx_node *) node;
    uint64_t capture;
    /* These are set before the event passes. */
    uint64_t number;
    falx_error *error;
    native_stream *stream;
    _Atomic(native_fence *) fence; /* may be null until it is needed */
    native_fence *start_fence;
    uint64_t times[3];
    log_entry *entry; /* set before another thread knows of the event */
};

/* Tasks that can take their next step. */
typedef struct agenda {
    task *first;
    task *last;
} agenda;

falx_event *event_create(falx_queue *queue, falx_error **err);

/* Likewise, but takes the event out of `last` and uses it again if it is over and nothing else has
 * it. */
falx_event *event_succeed(falx_event **last, falx_queue *queue, falx_error **err);

/* These two are for falx's own references. */
static inline falx_event *event_hold(falx_event *event) {
    return object_retain(event, OBJECT_EVENT);
}
void event_drop(falx_event *event);

/* Gives the application a reference. */
falx_event *event_publish(falx_event *event);

/* Passes an event of `no_queue`, keeping `error`, and sets going what waited for it. */
void event_signal(falx_event *event, falx_error *error);

/* The command has started on the host. */
void event_begin(falx_event *event);

/* Keeps `error`, and puts the tasks that waited on the agenda. */
void event_pass(falx_event *event, falx_error *error, agenda *ready);

/* Likewise for a command that succeeded before any other thread could know of its event. */
void event_pass_unseen(falx_event *event);

/* Has the task put on an agenda when the event passes. False if it has passed. */
bool event_subscribe(falx_event *event, task *t);

bool event_has_passed(const falx_event *event);

/* For an event that has passed: true unless it is known that its stream has got beyond it. */
static inline bool event_is_in_flight(const falx_event *event) {
    return event->stream && event->progress != PROGRESS_DONE &&
           event->queue->timeline->completed < event->number;
}

/* For an event that has passed without error: waits for the device. */
bool event_land(falx_event *event, falx_error **err);

/* For an event that is in flight. */
native_fence *event_fence(falx_event *event, falx_error **err);

/* Many events are released unused, and a fence costs about as much as a launch. So the newest event
 * of an in-order queue goes without, until something else is to happen on the stream. This must be
 * called before that. */
void event_fence_newest(falx_queue *queue);

/* True if the event's command is over, one way or the other. With `ask`, may call its driver. */
bool event_is_over(falx_event *event, bool ask);

bool event_await_passed(falx_event *event, falx_error **err);

/* Waits until it is over. Fails only if the wait does: whether the command failed is in `error`. */
bool event_finish(falx_event *event, falx_error **err);
