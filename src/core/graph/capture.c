/* Native recording. Commands go straight to the stream, where the driver captures them with
 * whatever else is issued there. falx keeps only what they need to stay alive. */
#include <stdlib.h>

#include "core/graph/graph.h"

static falx_graph *ongoing;

static const graph_ops *ops_of(const falx_graph *graph) { return graph->place->backend->graphs; }

static void set_capturing(falx_queue *queue, bool capturing) {
    event_fence_newest(queue);
    lock_acquire(&queue->timeline->guard);
    queue->capturing = capturing;
    lock_release(&queue->timeline->guard);
}

falx_graph *capture_of(const falx_event *event) {
    falx_graph *graph = ongoing;
    while (graph && graph->id != event->capture) graph = graph->next_capture;
    return graph;
}

bool capture_begin(falx_graph *graph, falx_queue *queue, falx_error **err) {
    captured *c = calloc(1, sizeof *c);
    if (!c) return fail_memory(err);
    set_capturing(queue, true);
    if (!ops_of(graph)->begin_capture(queue->streams[0], err)) {
        set_capturing(queue, false);
        free(c);
        return false;
    }
    c->references = 1;
    c->place = graph->place;
    graph->captured = c;
    graph->origin = queue;
    graph->next_capture = ongoing;
    ongoing = graph;
    return true;
}

bool capture_end(falx_graph *graph, falx_error **err) {
    graph->captured->native = ops_of(graph)->end_capture(graph->origin->streams[0], err);
    for (recording *r = graph->recordings; r; r = r->next)
        if (r->active) set_capturing(r->queue, false);
    falx_graph **link = &ongoing;
    while (*link != graph) link = &(*link)->next_capture;
    *link = graph->next_capture;
    graph->origin = NULL;
    return graph->captured->native != NULL;
}

static bool check_command(const falx_graph *graph, const submission *s, falx_error **err) {
    const falx_sync *sync = s->sync;
    if (s->graph_only || s->binds_inputs ||
        (sync &&
         (sync->node || sync->after_node_count || sync->after_leaves || sync->alternative_to)))
        return fail(err, FALX_INVALID,
                    "a native recording has no nodes, inputs or memory of its own");
    if (s->use_count) return fail(err, FALX_UNSUPPORTED, "a native recording cannot use buffers");
    if (s->command.kind == COMMAND_HOST_TASK && !s->plain)
        return fail(err, FALX_INVALID, "a native recording takes only a host task that is `plain`");
    if (s->type == FALX_NODE_SUBGRAPH || command_prints(&s->command))
        return fail(err, FALX_UNSUPPORTED, "the driver cannot capture this command");
    for (size_t i = 0; i < s->after_count; i++)
        if (s->after[i]->capture != graph->id)
            return fail(err, FALX_RUNTIME, "dependency %zu is from %s", i,
                        s->after[i]->capture ? "another capture" : "outside the capture");
    return true;
}

static void call_plain(void *user) {
    const host_command *host = &((const action *)user)->command.host;
    host->run(host->user, NULL);
}

static bool issue(const submission *s, action *a, falx_event *event, falx_error **err) {
    falx_queue *queue = s->queue;
    native_stream *stream = queue->streams[0];
    if (!queue->capturing) set_capturing(queue, true);
    for (size_t i = 0; i < s->after_count; i++)
        if (s->after[i]->queue != queue &&
            !queue->stream_ops->follow(stream, s->after[i]->fence, err))
            return false;
    command c = a->command.kind == COMMAND_HOST_TASK
                    ? (command){COMMAND_CALL, .call = {call_plain, a}}
                    : a->command;
    return (c.kind == COMMAND_EMPTY || queue->stream_ops->issue(stream, &c, err)) &&
           (!event || (event->fence = queue->stream_ops->mark(stream, false, err)));
}

bool capture_add(falx_graph *graph, const submission *s, falx_error **err) {
    if (!check_command(graph, s, err) || !array_reserve(&graph->captured->kept, 1, err))
        return false;
    action *a = action_new(s, err);
    falx_event *event = a && s->event ? event_create(s->queue, err) : NULL;
    if (!a || (s->event && !event) || !issue(s, a, event, err)) {
        action_drop(a);
        event_drop(event);
        return false;
    }
    action_adopt(a, s);
    array_push(&graph->captured->kept, a);
    if (event) {
        event->capture = graph->id;
        *s->event = event_publish(event);
    }
    return true;
}

static void destroy_captured(deferred *d) {
    captured *c = CONTAINER_OF(d, captured, disposal);
    for (size_t i = 0; i < c->kept.count; i++) action_drop(c->kept.at[i]);
    free(c->kept.at);
    free(c);
}

/* Runs may still be on a stream. Programs see to that themselves; plain host tasks wait here. */
void captured_drop(captured *c) {
    if (!c || --c->references) return;
    if (c->native) c->place->backend->graphs->release_capture(c->native);
    size_t calls = 0;
    for (size_t i = 0; i < c->kept.count; i++)
        if (c->kept.at[i]->kernel) action_drop(c->kept.at[i]);
        else c->kept.at[calls++] = c->kept.at[i];
    c->kept.count = calls;
    c->disposal.release = destroy_captured;
    reclaim_after_streams(c->place->context, &c->disposal);
}

typedef struct instance {
    captured *captured;
    native_graph *native;
} instance;

static void drop_instance(void *thing) {
    instance *i = thing;
    i->captured->place->backend->graphs->destroy(i->native);
    captured_drop(i->captured);
    free(i);
}

action *capture_instantiate(const falx_graph *graph, falx_error **err) {
    captured *c = graph->captured;
    if (!c) return action_hold(&empty_action);
    if (!c->native)
        return fail(err, FALX_INVALID, "the native recording has %s",
                    graph->origin ? "not ended" : "failed"),
               NULL;
    submission s = {.command = {COMMAND_GRAPH}, .type = FALX_NODE_SUBGRAPH};
    action *a = action_new(&s, err);
    instance *i = a ? malloc(sizeof *i) : NULL;
    if (!i || !(i->native = ops_of(graph)->instantiate(graph->place->native, c->native, err))) {
        action_drop(a);
        free(i);
        return fail_memory(err), NULL;
    }
    c->references++;
    i->captured = c;
    a->command.graph = i->native;
    a->keeps = (keepsake){i, drop_instance};
    return a;
}
