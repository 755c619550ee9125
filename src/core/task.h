/* A task is a command that the core holds, from its submission until it passes. */
#pragma once

#include "core/buffer/use.h"
#include "core/event.h"

/* What a command needs for as long as it exists. */
typedef struct keepsake {
    void *thing;
    void (*drop)(void *thing);
    bool counted; /* `thing` is an object that each holder retains; otherwise it is handed over */
} keepsake;

struct task {
    work work;
    falx_queue *queue;
    falx_event *event; /* null unless someone needs one */
    uint64_t number;
    task *next; /* on an agenda, among an event's subscribers, or among the spares */
    turn turn;
    TAILQ_ENTRY(task) in_unpassed;
    job job;
    log_entry *entry;
    keepsake keeps;
    falx_event **after;
    uint32_t after_count;
    uint32_t after_passed;
    uint32_t needed_count;
    bool is_barrier;
    bool after_all;      /* a barrier without a list */
    bool parked;         /* such a barrier, waiting to be first among the unpassed */
    falx_event *barrier; /* the barrier that it follows on an out-of-order queue */
    size_t room_bytes;   /* zero if it is from the queue's backlog */
    char room[];         /* for the payload, and then the events */
};

/* ---- Submitting (submit.c) ------------------------------------------------------------------- */

/* A command on its way from a public call, and how it is ordered. */
struct submission {
    command command;
    falx_queue *queue;
    falx_node_type type;
    keepsake keeps;
    falx_event *const *after;
    size_t after_count;
    falx_event **event;
    use *uses; /* of buffers */
    size_t use_count;
    size_t use_room;
    /* For graphs. */
    const falx_sync *sync;
    const falx_launch_desc *launch;
    falx_plan *plan;
    const falx_alloc_desc *alloc;
    void **lot_address;
    bool graph_only;
    bool untimed;
    bool plain;
    bool binds_inputs;
    bool follows_recording;

    falx_sync sync_storage;
    use few_uses[8];
};

/* Checks the queue and `sync`, and leaves an empty command. */
bool submission_begin(submission *s, falx_queue *queue, falx_node_type type, const falx_sync *sync,
                      falx_error **err);

/* Adds a use as use_resolve makes it. */
bool submission_use(submission *s, const falx_access *access, bool by_host, void **pointer,
                    falx_error **err);

/* What the trace calls the command. */
const char *submission_name(const submission *s);

/* The one way by which commands reach a queue or a graph. Only cleans up unless `prepared`. */
bool submission_end(submission *s, bool prepared, falx_error **err);

/* ---- Tasks (task.c) -------------------------------------------------------------------------- */

/* Gives the queue a command that uses no buffer and is not being recorded. */
bool queue_run(falx_queue *queue, const submission *s, falx_error **err);

/* Its short way, in two steps. If the first finds that the command needs no task, the second must
 * follow. On an executor the command is then over. */
bool queue_clear_way(falx_queue *queue, const submission *s);
bool queue_run_at_once(falx_queue *queue, const submission *s, agenda *ready, falx_error **err);

/* The events that a task follows. The first `needed` must succeed; the rest need only be over. */
typedef struct task_order {
    falx_event *const *after;
    size_t count;
    size_t needed;
} task_order;

/* Copies the command, and retains what it uses. Takes over `event`, which may be null, also on
 * failure. */
task *task_create(falx_queue *queue, const submission *s, const task_order *order,
                  falx_event *event, falx_error **err);

/* Gives the task its place in its queue. From here on it may run and vanish at any moment. */
void task_enlist(task *t, agenda *ready);

/* Takes tasks as far as they can go without blocking. `on` is the crew of this thread, if any. */
void tasks_advance(agenda *ready, crew *on);

/* The task is over: lets go of what it holds, and puts what waited for it on the agenda. */
void task_retire(task *t, falx_error *error, agenda *ready);

void tasks_free(task *spares);

/* The host task that this thread is running, or null. */
const work *task_running_here(void);

static inline void agenda_add(agenda *ready, task *t) {
    t->next = NULL;
    *(ready->first ? &ready->last->next : &ready->first) = t;
    ready->last = t;
}

/* ---- Order within a queue (order.c) ---------------------------------------------------------- */

/* Takes the turn of an in-order queue if it is idle and nothing on it has failed. */
bool order_take_idle_turn(falx_queue *queue);
void order_pass_turn(falx_queue *queue, turn *own, agenda *ready);

/* Counts one more command of an in-order queue as passed. The caller has the turn. */
void order_count_passed(falx_queue *queue, uint64_t number);

/* For a barrier without a list on an out-of-order queue: false if it must wait to be first. */
bool order_is_first(task *t);

void order_leave(task *t, agenda *ready);

/* ---- Running (run.c) ------------------------------------------------------------------------- */

/* True if the queue's device cannot itself wait for the event, which has passed. */
static inline bool host_must_await(const falx_queue *queue, const falx_event *event) {
    const stream_ops *ops = queue->stream_ops;
    if (!event_is_in_flight(event)) return false;
    return !ops || event->queue->stream_ops != ops ||
           (ops->can_follow &&
            !ops->can_follow(queue->place->native, event->queue->place->native, event->fence));
}

/* Hands a command to a stream, behind the events, which have passed. */
bool stream_issue(falx_queue *queue, native_stream *stream, const command *c,
                  falx_event *const *after, size_t after_count, falx_event *event, log_entry *entry,
                  falx_error **err);

/* Give a launch that prints a buffer for its output, and write that out once it has finished. */
bool print_prepare(place *p, command *c, falx_error **err);
void print_finish(command *c);

/* Calls a host task's function for the task. */
void host_task_call(const task *t, const host_command *host, falx_error **err);
