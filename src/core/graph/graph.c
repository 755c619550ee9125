/* Making graphs, and asking about them. */
#include "core/graph/graph.h"

#include <stdlib.h>

lock graphs_lock;

/* Stands in for what a released graph leaves behind: its builder's recording. */
static recording closed = {.is_builder = true};

bool graph_enter(falx_graph *graph, const char *explicit_only, falx_error **err) {
    if (!object_check(graph, OBJECT_GRAPH, err)) return false;
    if (explicit_only && (graph->flags & FALX_GRAPH_NATIVE))
        return fail(err, FALX_INVALID, "a natively recorded graph has no %s", explicit_only);
    lock_acquire(&graphs_lock);
    return true;
}

bool node_enter(falx_node *node, falx_error **err) {
    return object_check(node, OBJECT_NODE, err) && graph_enter(node->graph, NULL, err);
}

bool graph_leave(bool ok) {
    lock_release(&graphs_lock);
    return ok;
}

bool graph_check_node(const falx_graph *graph, const falx_node *node, falx_error **err) {
    return object_check(node, OBJECT_NODE, err) &&
           (node->graph == graph ||
            fail(err, FALX_INVALID, "node %u is of another graph", node->index));
}

falx_graph *falx_graph_create(falx_device *device, const falx_graph_desc *desc, falx_error **err) {
    static _Atomic uint64_t graphs_made;
    falx_graph_desc storage;
    place *p = NULL;
    if (!(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !flags_check(desc->flags, FALX_GRAPH_NATIVE | FALX_GRAPH_NO_CYCLE_CHECK, err) ||
        !(p = place_open(desc->context, device, err)))
        return NULL;
    if ((desc->flags & FALX_GRAPH_NATIVE) &&
        !(device->info.features & FALX_FEATURE_NATIVE_RECORDING))
        return fail(err, FALX_UNSUPPORTED, "%s has no native handle to record from", device->id),
               NULL;

    falx_graph *graph = malloc(sizeof *graph);
    if (!graph) return fail_memory(err), NULL;
    *graph = (falx_graph){.place = p,
                          .id = ++graphs_made,
                          .flags = desc->flags,
                          .builder = {.graph = graph, .is_builder = true}};
    object_init(&graph->header, OBJECT_GRAPH);
    falx_context_retain(p->context);
    return graph;
}

falx_graph *falx_graph_retain(falx_graph *graph) { return object_retain(graph, OBJECT_GRAPH); }

void falx_graph_release(falx_graph *graph) {
    static falx_node orphan; /* the node of events that outlive their graph */
    if (!object_release(graph, OBJECT_GRAPH)) return;
    lock_acquire(&graphs_lock);
    recordings_end(graph, NULL);
    if (graph->builder.queue) graph->builder.queue->recording = &closed;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.at[i]->event) graph->nodes.at[i]->event->node = &orphan;
    lock_release(&graphs_lock);

    for (size_t i = 0; i < graph->nodes.count; i++) node_free(graph->nodes.at[i]);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (graph->inputs.at[i]->use.body) body_drop(graph->inputs.at[i]->use.body);
        free(graph->inputs.at[i]);
    }
    recordings_free(graph);
    queue_drop(graph->builder.queue);
    conflicts_free(graph);
    estate_drop(graph->estate);
    captured_drop(graph->captured);
    dag_free(&graph->dag);
    free(graph->nodes.at);
    free(graph->inputs.at);
    falx_context_release(graph->place->context);
    free(graph);
}

falx_queue *falx_graph_builder(falx_graph *graph, falx_error **err) {
    if (!graph_enter(graph, "explicit nodes", err)) return NULL;
    recording *b = &graph->builder;
    if (!b->queue && (b->queue = queue_new(graph->place, &(falx_queue_desc){0}, NULL, err)))
        b->queue->recording = b;
    graph_leave(true);
    return b->queue;
}

bool falx_graph_add_edge(falx_graph *graph, falx_node *from, falx_node *to, falx_error **err) {
    if (!graph_enter(graph, "explicit edges", err)) return false;
    if (graph->active_recordings)
        return graph_leave(fail(err, FALX_INVALID,
                                "an edge cannot be added while a queue records into the graph"));
    return graph_leave(graph_check_node(graph, from, err) && graph_check_node(graph, to, err) &&
                       dag_add_edge(&graph->dag, from->index, to->index,
                                    !(graph->flags & FALX_GRAPH_NO_CYCLE_CHECK), err));
}

/* ---- Queries --------------------------------------------------------------------------------- */

uint64_t falx_graph_id(falx_graph *graph, falx_error **err) {
    return object_check(graph, OBJECT_GRAPH, err) ? graph->id : 0;
}

bool falx_graph_is_empty(falx_graph *graph, falx_error **err) {
    if (!graph_enter(graph, NULL, err)) return false;
    native_capture *native = graph->captured ? graph->captured->native : NULL;
    return graph_leave(native ? !graph->place->backend->graphs->capture_size(native)
                              : !graph->nodes.count);
}

static size_t list_nodes(falx_graph *graph, bool roots_only, falx_node **nodes, size_t capacity,
                         falx_error **err) {
    if (!list_check(nodes, capacity, "nodes", err) || !graph_enter(graph, "nodes to list", err))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        if ((!roots_only || !graph->dag.vertices.at[i].before.count) && count++ < capacity)
            nodes[count - 1] = graph->nodes.at[i];
    graph_leave(true);
    return count;
}

size_t falx_graph_nodes(falx_graph *graph, falx_node **nodes, size_t capacity, falx_error **err) {
    return list_nodes(graph, false, nodes, capacity, err);
}

size_t falx_graph_roots(falx_graph *graph, falx_node **nodes, size_t capacity, falx_error **err) {
    return list_nodes(graph, true, nodes, capacity, err);
}

static size_t list_neighbours(falx_node *node, bool before, falx_node **nodes, size_t capacity,
                              falx_error **err) {
    if (!list_check(nodes, capacity, "nodes", err) || !node_enter(node, err)) return 0;
    const vertex *v = &node->graph->dag.vertices.at[node->index];
    index_list list = before ? v->before : v->after;
    for (size_t i = 0; i < list.count && i < capacity; i++)
        nodes[i] = node->graph->nodes.at[list.at[i]];
    graph_leave(true);
    return list.count;
}

size_t falx_node_predecessors(falx_node *node, falx_node **nodes, size_t capacity,
                              falx_error **err) {
    return list_neighbours(node, true, nodes, capacity, err);
}

size_t falx_node_successors(falx_node *node, falx_node **nodes, size_t capacity, falx_error **err) {
    return list_neighbours(node, false, nodes, capacity, err);
}

falx_node_type falx_node_get_type(falx_node *node, falx_error **err) {
    return object_check(node, OBJECT_NODE, err) ? node->type : 0;
}

falx_node *falx_event_node(falx_event *event, falx_error **err) {
    if (!object_check(event, OBJECT_EVENT, err)) return NULL;
    lock_acquire(&graphs_lock);
    falx_node *node = event->node;
    if (graph_leave(node && node->graph)) return node;
    return fail(err, FALX_INVALID, "the event is not that of a node in a graph"), NULL;
}
