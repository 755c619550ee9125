/* Which queue records into which graph. */
#include <search.h>
#include <stdlib.h>

#include "core/graph/entry.h"
#include "core/graph/graph.h"

static bool is_native(const falx_graph *graph) { return graph->flags & FALX_GRAPH_NATIVE; }

static bool check_queue(const falx_graph *graph, const falx_queue *queue, falx_error **err) {
    if (queue->place != graph->place)
        return fail(err, FALX_INVALID, "the queue is for another %s than the graph",
                    queue->info.context != graph->place->context ? "context" : "device");
    return queue->in_order || !is_native(graph) ||
           fail(err, FALX_UNSUPPORTED, "only an in-order queue can be recorded natively");
}

static int by_queue(const void *left, const void *right) {
    return compare_pointers(((const recording *)left)->queue, ((const recording *)right)->queue);
}

/* The queue's record in the graph, which is not active until `activate`. */
static recording *recording_for(falx_graph *graph, falx_queue *queue, falx_error **err) {
    if (!check_queue(graph, queue, err)) return NULL;
    recording wanted = {graph->recordings, graph, queue};
    recording *const *found = (recording *const *)tfind(&wanted, &graph->by_queue, by_queue);
    if (found) return *found;
    recording *r = malloc(sizeof *r);
    if (r) *r = wanted;
    if (!r || !tsearch(r, &graph->by_queue, by_queue)) return free(r), fail_memory(err), NULL;
    queue_hold(queue);
    return graph->recordings = r;
}

static void activate(recording *r) {
    r->graph->active_recordings += !r->active;
    r->active = true;
    r->queue->recording = r;
}

static void deactivate(recording *r) {
    if (!r->active) return;
    r->active = false;
    r->queue->recording = NULL;
    if (--r->graph->active_recordings == 0) conflicts_end_recording(r->graph);
}

bool recordings_end(falx_graph *graph, falx_error **err) {
    bool ok = !graph->origin || capture_end(graph, err);
    for (recording *r = graph->recordings; r; r = r->next) deactivate(r);
    return ok;
}

static void recording_free(void *entry) {
    recording *r = entry;
    queue_drop(r->queue);
    free(r->loose.at);
    free(r);
}

void recordings_free(falx_graph *graph) { tdestroy(graph->by_queue, recording_free); }

/* ---- Commands -------------------------------------------------------------------------------- */

/* The graph whose recording spreads to a queue through one of the command's events. */
static falx_graph *graph_followed(const submission *s, falx_error **err) {
    for (size_t i = 0; i < s->after_count; i++) {
        const falx_event *event = s->after[i];
        const falx_node *node = event->node;
        if (!node && !event->capture) continue;
        falx_graph *graph = node ? node->graph : capture_of(event);
        if (graph && graph->active_recordings) return graph;
        error_format(err, node ? FALX_INVALID : FALX_RUNTIME,
                     "dependency %zu is of a recording that has ended", i);
        break;
    }
    return NULL;
}

static bool joins_capture(const submission *s) {
    for (size_t i = 0; i < s->after_count; i++)
        if (s->after[i]->capture) return !s->queue->recording;
    return false;
}

bool graph_submit(const submission *s, bool *taken, falx_error **err) {
    *taken = true;
    /* A stream in a capture cannot be asked how far it is, so all on it must be over first. */
    if (joins_capture(s) && s->queue->in_order && !queue_finish(s->queue, err)) return false;

    lock_acquire(&graphs_lock);
    recording *r = s->queue->recording;
    if (!r && !s->follows_recording) return graph_leave(*taken = false);
    falx_graph *graph = r ? r->graph : graph_followed(s, err);
    if (r && !graph)
        return graph_leave(fail(err, FALX_INVALID, "the builder's graph has been released"));
    if (!graph || (!r && !(r = recording_for(graph, s->queue, err)))) return graph_leave(false);

    bool ok = is_native(graph) ? capture_add(graph, s, err) : node_add(r, s, err);
    if (!r->is_builder && (ok || s->queue->capturing)) activate(r);
    return graph_leave(ok);
}

/* ---- Beginning and ending -------------------------------------------------------------------- */

static bool check_queues(falx_queue *const *queues, size_t count, falx_error **err) {
    if (!list_check(queues, count, "queues", err)) return false;
    for (size_t i = 0; i < count; i++)
        if (!object_check(queues[i], OBJECT_QUEUE, err)) return false;
    return true;
}

static bool begin(falx_graph *graph, falx_queue *const *queues, size_t count, falx_error **err) {
    if (is_native(graph) && (graph->captured || count > 1))
        return fail(err, FALX_UNSUPPORTED, "a native recording begins once, on one queue");
    for (size_t i = 0; i < count; i++) {
        if (queues[i]->recording) return fail(err, FALX_INVALID, "the queue is already recording");
        if (!recording_for(graph, queues[i], err)) return false;
    }
    if (is_native(graph) && !capture_begin(graph, queues[0], err)) return false;
    for (size_t i = 0; i < count; i++) activate(recording_for(graph, queues[i], err));
    return true;
}

bool falx_graph_begin(falx_graph *graph, falx_queue *const *queues, size_t count,
                      falx_error **err) {
    if (!object_check(graph, OBJECT_GRAPH, err) || !check_queues(queues, count, err)) return false;
    if (!count) return fail(err, FALX_INVALID, "a recording needs a queue");
    if (is_native(graph) && !queues[0]->recording && queues[0]->in_order &&
        !queue_finish(queues[0], err))
        return false;
    return graph_enter(graph, NULL, err) && graph_leave(begin(graph, queues, count, err));
}

static bool end(falx_graph *graph, falx_queue *const *queues, size_t count, falx_error **err) {
    bool ends_capture = false;
    for (size_t i = 0; i < count; i++) {
        const recording *r = queues[i]->recording;
        if (r && (r->graph != graph || r->is_builder))
            return fail(err, FALX_INVALID, "the queue is not recording into this graph");
        if (r && is_native(graph) && queues[i] != graph->origin)
            return fail(err, FALX_UNSUPPORTED,
                        "a native recording must end on the queue where it began");
        ends_capture |= queues[i] == graph->origin;
    }
    if (!count || ends_capture) return recordings_end(graph, err);
    for (size_t i = 0; i < count; i++)
        if (queues[i]->recording) deactivate(queues[i]->recording);
    return true;
}

bool falx_graph_end(falx_graph *graph, falx_queue *const *queues, size_t count, falx_error **err) {
    falx_error *error = NULL;
    if (check_queues(queues, count, &error) && graph_enter(graph, NULL, &error))
        graph_leave(end(graph, queues, count, &error));
    return error_move(err, error);
}

bool falx_record_begin(falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return false;
    falx_graph *graph =
        falx_graph_create(queue->info.device, FALX_DESC(falx_graph_desc, queue->info.context), err);
    if (!graph) return false;
    lock_acquire(&graphs_lock);
    bool ok = begin(graph, &queue, 1, err);
    if (ok) graph->recordings->owns_graph = true;
    if (!graph_leave(ok)) falx_graph_release(graph);
    return ok;
}

falx_plan *falx_record_end(falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, failed(err) ? NULL : err)) return NULL;
    lock_acquire(&graphs_lock);
    recording *r = queue->recording;
    falx_graph *graph = r && r->owns_graph ? r->graph : NULL;
    if (graph) {
        r->owns_graph = false;
        recordings_end(graph, NULL);
    }
    if (!graph_leave(graph))
        return fail(err, FALX_INVALID, "the queue is not in a falx_record_begin"), NULL;
    falx_plan *plan = falx_graph_finalize(graph, queue->profiling ? FALX_PLAN_PROFILING : 0, err);
    falx_graph_release(graph);
    return plan;
}

bool falx_queue_is_recording(falx_queue *queue, falx_error **err) {
    return object_check(queue, OBJECT_QUEUE, err) && queue->recording;
}

falx_graph *falx_queue_graph(falx_queue *queue, falx_error **err) {
    if (!object_check(queue, OBJECT_QUEUE, err)) return NULL;
    lock_acquire(&graphs_lock);
    const recording *r = queue->recording;
    falx_graph *graph = r ? r->graph : NULL;
    return graph_leave(graph) ? graph
                              : (fail(err, FALX_INVALID, "the queue is not recording"), NULL);
}
