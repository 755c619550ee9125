/* A command's entry joins its queue's log when the command passes. A thread of the tracer's takes
 * entries from there, asks the driver for the times of those on streams, and writes them, so that
 * neither delays the application. It never waits for a device.
 *
 * Each end of an arrow is written with the slice that it lies in. So a command keeps the numbers of
 * the arrows that leave it until it has been written, and then where it lies, for later ones.
 * Streams match their clocks to the host's one by one. Lest an arrow point back in time, a command
 * is written after those that it waited for, and starts no earlier than they do.
 */
#include "core/tracer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "core/task.h"

/* The writer comes by this often, and at once for a batch of entries. A log that is full all the
 * same is written by its submitter, without the device's times if those are still unknown. */
#define WRITING_PERIOD (50 * MILLISECOND)
enum { BATCH_ENTRIES = 1024, MAX_ENTRIES = 16384 };

typedef struct tail {
    uint64_t number;
    log_entry *head; /* holds a reference */
} tail;

struct log_entry {
    TAILQ_ENTRY(log_entry) link;
    queue_log *log;
    atomic_uint references;
    trace_slice slice;
    trace_point written_at;
    bool on_stream;
    native_fence *fences[2];
    uint64_t first_head; /* of the arrows that arrive, which are numbered in a row */
    size_t head_count;
    size_t unwritten_sources;
    uint64_t not_before;
    ARRAY_OF(tail) tails;
    char name[];
};

/* Commands that overlap go on different tracks. */
typedef struct lane {
    uint32_t track;
    uint64_t free_from;
} lane;

struct queue_log {
    LIST_ENTRY(queue_log) link;
    const falx_queue *queue;
    uint64_t number;
    uint64_t commands;
    TAILQ_HEAD(, log_entry) running;
    TAILQ_HEAD(, log_entry) passed;
    atomic_size_t passed_count;
    ARRAY_OF(lane) lanes; /* never without room for one */
};

/* Held while taking entries from a log, and guards lanes and the list of logs. Comes first. */
static lock writing;
static LIST_HEAD(, queue_log) logs;
static uint64_t written_count;
static atomic_bool exiting;
static bool ended; /* all has been written for the last time */
static atomic_uint batches;

/* Guards the lists of entries, and arrows. Never held while calling a driver. */
static lock guard;
static uint64_t arrow_count;

/* ---- Writing: these need the lock of that name ----------------------------------------------- */

static lane *add_lane(queue_log *log) {
    if (!array_reserve(&log->lanes, 1, NULL)) return log->lanes.at;
    char name[128];
    int end =
        snprintf(name, sizeof name, "%s %llu on %.64s", log->queue->internal ? "mover" : "queue",
                 (unsigned long long)log->number, log->queue->info.device->id);
    if (log->lanes.count)
        snprintf(name + end, sizeof name - (size_t)end, ", lane %zu", log->lanes.count + 1);
    array_push(&log->lanes, (lane){trace_track_new(name)});
    return &log->lanes.at[log->lanes.count - 1];
}

/* In order, commands only seem to overlap, as the device's clock is matched to the host's. */
static lane *choose_lane(queue_log *log, uint64_t start) {
    for (size_t i = 0; i < log->lanes.count; i++)
        if (log->queue->in_order || log->lanes.at[i].free_from <= start) return &log->lanes.at[i];
    return add_lane(log);
}

static trace_point write_slice(const log_entry *e, trace_slice slice) {
    slice.start.ns = MAX(slice.start.ns, e->not_before);
    lane *l = choose_lane(e->log, slice.start.ns);
    slice.start = (trace_point){l->track, MAX(slice.start.ns, l->free_from)};
    slice.end = MAX(slice.end, slice.start.ns + 1);
    l->free_from = slice.end + 1;
    trace_write_slice(&slice);
    for (size_t i = 0; i < e->head_count; i++)
        trace_write_arrow(e->first_head + i, ARROW_HEAD, slice.start);
    return slice.start;
}

/* With the guard too. */
static void write_tails(log_entry *e, trace_point at) {
    for (size_t i = 0; i < e->tails.count; i++) {
        log_entry *head = e->tails.at[i].head;
        trace_write_arrow(e->tails.at[i].number, ARROW_TAIL, at);
        head->not_before = MAX(head->not_before, at.ns);
        head->unwritten_sources--;
        tracer_drop(head);
    }
    e->written_at = at;
}

/* Until now the slice spans the calls that issued the command. */
static void read_device_times(log_entry *e, const stream_ops *ops) {
    uint64_t start = 0, end = 0;
    if (!ops->time(e->fences[0], &start, NULL) || !ops->time(e->fences[1], &end, NULL)) return;
    e->slice.start.ns = MAX(start, e->slice.start.ns);
    e->slice.end = e->slice.start.ns + (MAX(start, end) - start);
    e->slice.detail = NULL;
}

/* Writes up to the first entry that the device has not finished, or on until `most` are left.
 * False if it was `patient`, and stopped at an entry whose sources are still to be written. */
static bool write_log(queue_log *log, size_t most, bool patient) {
    const stream_ops *ops = log->queue->stream_ops;
    for (size_t left = ended ? 0 : log->passed_count; left; left--) {
        lock_acquire(&guard);
        log_entry *e = TAILQ_FIRST(&log->passed);
        lock_release(&guard);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that the last entry has left. */
        progress state = e->fences[1] ? ops->poll(e->fences[1], NULL) : PROGRESS_FAILED;
        if (state == PROGRESS_PENDING && left <= most) return true;
        if (patient && e->unwritten_sources) return false;
        if (state == PROGRESS_DONE) read_device_times(e, ops);
        for (size_t i = 0; i < COUNT_OF(e->fences); i++)
            if (e->fences[i]) ops->release(e->fences[i]);

        trace_point at = write_slice(e, e->slice);
        lock_acquire(&guard);
        write_tails(e, at);
        TAILQ_REMOVE(&log->passed, e, link);
        log->passed_count--;
        lock_release(&guard);
        tracer_drop(e);
        written_count++;
    }
    return true;
}

/* Goes round again while that can release an entry, but not for as long as new ones come. */
static void write_logs(void) {
    for (int round = 0; round < MAX_ENTRIES; round++) {
        uint64_t before = written_count;
        bool whole = true;
        for (queue_log *log = LIST_FIRST(&logs); log && !exiting; log = LIST_NEXT(log, link))
            whole &= write_log(log, SIZE_MAX, true);
        if (whole || written_count == before) return;
    }
}

static void write_now(queue_log *log, size_t most) {
    if (write_log(log, most, true)) return;
    write_logs();
    write_log(log, most, false);
}

static void *be_writer(void *unused) {
    for (unsigned seen = batches; !exiting; seen = batches) {
        lock_acquire(&writing);
        write_logs();
        lock_release(&writing);
        trace_flush();
        futex_wait(&batches, seen, WRITING_PERIOD);
    }
    return unused;
}

/* ---- Exit ------------------------------------------------------------------------------------ */

/* Runs before the drivers' own exit handlers. From then on they are called only on behalf of an
 * application that is calling them anyway. */
static void leave_drivers(void) {
    if (process_forked || !trace_lock_at_exit(&writing)) return;
    write_logs();
    exiting = true;
    lock_release(&writing);
}

static void write_as_it_stands(log_entry *e, uint64_t now) {
    trace_slice slice = e->slice;
    if (!slice.end) slice.end = now, slice.detail = "unfinished at exit";
    write_tails(e, write_slice(e, slice));
}

__attribute__((destructor)) static void write_the_rest(void) {
    if (process_forked || !trace_lock_at_exit(&writing)) return;
    exiting = ended = true;
    if (trace_lock_at_exit(&guard)) {
        uint64_t now = clock_now();
        queue_log *log;
        log_entry *e;
        LIST_FOREACH(log, &logs, link) {
            TAILQ_FOREACH(e, &log->passed, link) write_as_it_stands(e, now);
            TAILQ_FOREACH(e, &log->running, link) write_as_it_stands(e, now);
        }
        lock_release(&guard);
    }
    lock_release(&writing);
}

/* ---- Queues ---------------------------------------------------------------------------------- */

/* With the lock. An exit handler runs before those of the drivers that were opened earlier. */
static bool prepare_for(falx_backend id, falx_error **err) {
    static uint32_t prepared;
    if (prepared & 1U << id) return true;
    /* After the last one, atexit refuses. */
    if (!ended && atexit(leave_drivers)) return fail_memory(err);
    if (!prepared && !thread_start("falx-trace", 0, be_writer, NULL, err)) return false;
    prepared |= 1U << id;
    return true;
}

bool tracer_open(falx_queue *queue, falx_error **err) {
    static uint64_t log_count;
    if (!trace_is_on()) return trace_check(err);
    queue_log *log = calloc(1, sizeof *log);
    if (!log) return fail_memory(err);
    log->queue = queue;
    TAILQ_INIT(&log->running);
    TAILQ_INIT(&log->passed);
    lock_acquire(&writing);
    if (prepare_for(queue->info.device->info.backend, err) && array_reserve(&log->lanes, 1, err)) {
        log->number = ++log_count;
        LIST_INSERT_HEAD(&logs, log, link);
        queue->log = log;
    }
    lock_release(&writing);
    if (!queue->log) free(log);
    return queue->log != NULL;
}

void tracer_close(falx_queue *queue) {
    lock_acquire(&writing);
    write_now(queue->log, 0);
    LIST_REMOVE(queue->log, link);
    lock_release(&writing);
    free(queue->log->lanes.at);
    free(queue->log);
}

static void write_here(queue_log *log, size_t most) {
    TRACE_SPAN("write trace");
    lock_acquire(&writing);
    write_now(log, most);
    lock_release(&writing);
}

void tracer_settle(falx_queue *queue) {
    if (exiting || queue->header.kept) write_here(queue->log, SIZE_MAX);
}

/* ---- Commands -------------------------------------------------------------------------------- */

static void describe(trace_slice *slice, const command *c) {
    trace_number *n = &slice->numbers[1];
    if (c->kind == COMMAND_LAUNCH) {
        const grid *g = &c->launch.grid;
        slice->category = "kernel";
        n[0] = (trace_number){"items", g->global_size[0] * g->global_size[1] * g->global_size[2]};
        n[1] = (trace_number){"group size",
                              (uint64_t)g->local_size[0] * g->local_size[1] * g->local_size[2]};
    } else if (c->kind == COMMAND_COPY) {
        n[0] = (trace_number){"bytes", c->copy.extent[0] * c->copy.extent[1] * c->copy.extent[2]};
    } else if (c->kind == COMMAND_FILL) {
        n[0] = (trace_number){"bytes", c->range.bytes * c->range.rows * c->range.slices};
    }
}

/* With the guard. `source` has the tail if it is given, and otherwise `at` has. */
static void add_arrow(log_entry *to, log_entry *source, trace_point at) {
    uint64_t number = to->first_head + to->head_count;
    if (at.track) {
        trace_write_arrow(number, ARROW_TAIL, at);
        to->not_before = MAX(to->not_before, at.ns);
    } else {
        if (!source || !array_append(&source->tails, NULL, (tail){number, to})) return;
        to->references++;
        to->unwritten_sources++;
    }
    to->head_count++;
}

log_entry *tracer_submit(falx_queue *queue, const submission *s, falx_event *const *after,
                         size_t after_count, falx_event *event) {
    const char *name = submission_name(s);
    size_t bytes = strlen(name) + 1;
    log_entry *e = malloc(sizeof *e + bytes);
    if (!e) return NULL;
    *e = (log_entry){.log = queue->log, .references = event ? 2 : 1, .slice = {"command", e->name}};
    memcpy(e->name, name, bytes);
    describe(&e->slice, &s->command);
    if (event) event->entry = e;

    lock_acquire(&guard);
    e->slice.numbers[0] = (trace_number){"command", ++e->log->commands};
    e->first_head = arrow_count;
    add_arrow(e, NULL, trace_here());
    for (size_t i = 0; i < after_count; i++)
        if (after[i]->entry) add_arrow(e, after[i]->entry, after[i]->entry->written_at);
    arrow_count += e->head_count;
    lock_release(&guard);
    return e;
}

void tracer_begin(log_entry *e) {
    lock_acquire(&guard);
    TAILQ_INSERT_TAIL(&e->log->running, e, link);
    e->slice.start.ns = clock_now();
    lock_release(&guard);
}

void tracer_mark(log_entry *e, native_stream *stream) {
    bool first = !e->slice.start.ns;
    if (first) tracer_begin(e);
    e->on_stream = true;
    if (first || e->fences[0])
        e->fences[!first] = e->log->queue->stream_ops->mark(stream, true, NULL);
}

void tracer_end(log_entry *e, const falx_error *error) {
    queue_log *log = e->log;
    uint64_t now = clock_now();
    if (!e->slice.start.ns) tracer_begin(e);
    char *message = error ? strdup(falx_error_message(error)) : NULL;
    lock_acquire(&guard);
    e->slice.end = now;
    e->slice.error = message;
    if (e->on_stream) e->slice.detail = "as issued: the device gave no times";
    TAILQ_REMOVE(&log->running, e, link);
    TAILQ_INSERT_TAIL(&log->passed, e, link);
    size_t count = ++log->passed_count;
    lock_release(&guard);

    if (count >= MAX_ENTRIES) {
        write_here(log, MAX_ENTRIES - BATCH_ENTRIES);
    } else if (count % BATCH_ENTRIES == 0) {
        batches++;
        futex_wake(&batches, 1);
    }
}

void tracer_drop(log_entry *e) {
    if (--e->references) return;
    free((char *)e->slice.error);
    free(e->tails.at);
    free(e);
}
