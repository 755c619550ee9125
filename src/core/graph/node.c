/* Turning a submission into a node, whether it is recorded or explicit. */
#include <stdlib.h>

#include "core/graph/graph.h"
#include "core/graph/plan.h"

/* ---- Edges ----------------------------------------------------------------------------------- */

static bool follow_events(const falx_graph *graph, const submission *s, index_list *before,
                          falx_error **err) {
    for (size_t i = 0; i < s->after_count; i++) {
        falx_event *event = s->after[i];
        const falx_node *node = event->node;
        if (node && node->graph == graph) {
            if (!array_append(before, err, node->index)) return false;
        } else if (node || event->capture) {
            return fail(err, FALX_INVALID, "dependency %zu was recorded into another graph", i);
        } else if (!event_is_over(event, true)) {
            return fail(err, FALX_INVALID,
                        "dependency %zu is outside the graph, and has not finished", i);
        }
    }
    return true;
}

static bool follow_nodes(falx_graph *graph, const falx_sync *sync, index_list *before,
                         falx_error **err) {
    const index_list *leaves = sync->after_leaves ? dag_leaves(&graph->dag) : &(index_list){0};
    if (!list_check(sync->after_nodes, sync->after_node_count, "nodes", err)) return false;
    for (size_t i = 0; i < sync->after_node_count; i++)
        if (!graph_check_node(graph, sync->after_nodes[i], err) ||
            !array_append(before, err, sync->after_nodes[i]->index))
            return false;
    for (size_t i = 0; i < leaves->count; i++)
        if (!array_append(before, err, leaves->at[i])) return false;
    return true;
}

static bool joins_queue(const submission *s) { return s->type == FALX_NODE_BARRIER && !s->after; }

static bool follow_queue(const recording *r, const submission *s, index_list *before,
                         falx_error **err) {
    bool joins = joins_queue(s) && r->loose.count;
    for (size_t i = 0; joins && i < r->loose.count; i++)
        if (!r->graph->nodes.at[r->loose.at[i]]->followed &&
            !array_append(before, err, r->loose.at[i]))
            return false;
    return joins || !r->anchor || array_append(before, err, r->anchor->index);
}

static void note_in_queue(recording *r, const submission *s, falx_node *node) {
    const index_list *before = &r->graph->dag.vertices.at[node->index].before;
    for (size_t i = 0; i < before->count; i++)
        if (r->graph->nodes.at[before->at[i]]->recorder == r)
            r->graph->nodes.at[before->at[i]]->followed = true;
    if (r->queue->in_order || s->type == FALX_NODE_BARRIER) r->anchor = node;
    if (joins_queue(s)) r->loose.count = 0;
    if (!r->queue->in_order) array_push(&r->loose, node->index);
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

static bool check_submission(const recording *r, const submission *s, falx_error **err) {
    const falx_sync *sync = s->sync;
    if (!r->is_builder) {
        if (s->binds_inputs)
            return fail(err, FALX_INVALID, "an input can be bound only in an explicit node");
        return !sync || !(sync->after_node_count || sync->after_leaves || sync->alternative_to) ||
               fail(err, FALX_INVALID, "a recorded command is ordered by events, not by nodes");
    }
    if (r->graph->active_recordings)
        return fail(err, FALX_INVALID,
                    "a node cannot be added explicitly while a queue records into the graph");
    return s->type != FALX_NODE_BARRIER ||
           fail(err, FALX_INVALID, "a barrier can only be recorded; an empty node does the same");
}

static bool check_inputs(const falx_graph *graph, const action *a, falx_error **err) {
    for (size_t i = 0; i < a->binding_count; i++)
        if (a->bindings[i].input->graph != graph)
            return fail(err, FALX_INVALID, "an input is of another graph");
    return true;
}

static bool same_uses(const action *a, const action *b) {
    bool same = a->use_count == b->use_count;
    for (size_t i = 0; same && i < a->use_count; i++)
        same = a->uses[i].body == b->uses[i].body &&
               a->uses[i].order_from == b->uses[i].order_from &&
               a->uses[i].order_to == b->uses[i].order_to &&
               !((a->uses[i].mode ^ b->uses[i].mode) & FALX_WRITE);
    return same;
}

/* An alternative may repeat the node's dependencies or leave them out, but cannot add any. */
static bool add_alternative(falx_graph *graph, const submission *s, action *a, index_list *before,
                            falx_error **err) {
    falx_node *node = s->sync->alternative_to;
    if (!graph_check_node(graph, node, err)) return false;
    if (a->type != node->type || (a->type != FALX_NODE_KERNEL && a->type != FALX_NODE_HOST_TASK))
        return fail(err, FALX_INVALID, "alternatives must be all kernels or all host tasks");
    if (s->event) return fail(err, FALX_INVALID, "an alternative has no event of its own");
    const index_list *own = &graph->dag.vertices.at[node->index].before;
    for (size_t i = 0; i < own->count; i++)
        if (!array_append(before, err, own->at[i])) return false;
    dag_make_distinct(&graph->dag, before);
    if (before->count != own->count || !same_uses(a, node->action))
        return fail(err, FALX_INVALID,
                    "the alternative's dependencies differ from those of node %u", node->index);

    if (!array_reserve(&node->alternatives, 2, err)) return false;
    if (!node->alternatives.count) array_push(&node->alternatives, action_hold(node->action));
    array_push(&node->alternatives, action_hold(a));
    action_adopt(a, s);
    if (s->sync->node) *s->sync->node = node;
    return true;
}

/* What the node does to buffers: by itself, through inputs, or by a sub-graph that it gets here. */
static bool gather_uses(falx_node *node, const submission *s, use_list *uses, falx_error **err) {
    if (s->plan)
        return (node->subgraph = plan_snapshot(s->plan, err)) &&
               plan_gather_uses(node->subgraph, uses, err);
    const action *a = node->action;
    for (size_t i = 0; i < a->use_count; i++)
        if (!array_append(uses, err, a->uses[i])) return false;
    for (size_t i = 0; i < a->binding_count; i++)
        if (a->bindings[i].input->use.body && !array_append(uses, err, a->bindings[i].input->use))
            return false;
    return true;
}

/* All that can fail about a node but adding its vertex. */
static bool equip(falx_node *node, recording *r, const submission *s, const index_list *before,
                  falx_error **err) {
    falx_graph *graph = r->graph;
    if (!array_reserve(&graph->nodes, 1, err) ||
        (!r->queue->in_order && !array_reserve(&r->loose, 1, err)) ||
        (s->event && !(node->event = event_create(r->queue, err))))
        return false;
    if (s->type == FALX_NODE_ALLOC || s->type == FALX_NODE_FREE)
        return (node->lot = estate_find_lot(graph, s, before, err));
    return true;
}

static void announce(falx_node *node, recording *r, const submission *s) {
    array_push(&r->graph->nodes, node);
    action_adopt(node->action, s);
    if (!r->is_builder) note_in_queue(r, s, node);
    if (node->lot) {
        node->lot->taken = s->type == FALX_NODE_ALLOC;
        node->lot->last_node = node->index;
        *s->lot_address = node->lot->start;
    }
    if (s->sync && s->sync->node) *s->sync->node = node;
    if (s->event) {
        node->event->node = node;
        *s->event = event_publish(event_hold(node->event));
    }
}

static bool add_new(recording *r, const submission *s, action *a, index_list *before,
                    falx_error **err) {
    falx_graph *graph = r->graph;
    falx_node *node = malloc(sizeof *node);
    if (!node) return fail_memory(err);
    *node = (falx_node){{OBJECT_NODE, .permanent = true},
                        graph,
                        (uint32_t)graph->nodes.count,
                        s->type,
                        action_hold(a),
                        .recorder = r};

    use_list uses = {0};
    bool ok = gather_uses(node, s, &uses, err) && follow_queue(r, s, before, err) &&
              conflicts_find(graph, &uses, before, err);
    if (ok) dag_make_distinct(&graph->dag, before);
    ok = ok && equip(node, r, s, before, err) && dag_add_vertex(&graph->dag, before, err);
    if (ok) {
        conflicts_note(graph, &uses, node->index, !r->is_builder);
        announce(node, r, s);
    } else {
        node_free(node);
    }
    free(uses.at);
    return ok;
}

bool node_add(recording *r, const submission *s, falx_error **err) {
    action *a = check_submission(r, s, err) ? action_new(s, err) : NULL;
    index_list before = {0};
    bool ok = a && check_inputs(r->graph, a, err) && follow_events(r->graph, s, &before, err) &&
              (!s->sync || follow_nodes(r->graph, s->sync, &before, err)) &&
              (s->sync && s->sync->alternative_to ? add_alternative(r->graph, s, a, &before, err)
                                                  : add_new(r, s, a, &before, err));
    action_drop(a);
    free(before.at);
    return ok;
}

void node_free(falx_node *node) {
    action_drop(node->action);
    for (size_t i = 0; i < node->alternatives.count; i++) action_drop(node->alternatives.at[i]);
    free(node->alternatives.at);
    if (node->subgraph) listing_free(node->subgraph);
    free(node->subgraph);
    event_drop(node->event);
    free(node);
}

/* ---- Nodes that only graphs have ------------------------------------------------------------- */

static bool begin_in_graph(submission *s, falx_queue *queue, falx_node_type type,
                           const falx_sync *sync, falx_error **err) {
    if (!submission_begin(s, queue, type, sync, err)) return false;
    s->graph_only = true;
    return true;
}

bool falx_graph_add_empty(falx_queue *queue, const falx_sync *sync, falx_error **err) {
    submission s;
    return begin_in_graph(&s, queue, FALX_NODE_EMPTY, sync, err) && submission_end(&s, true, err);
}

void *falx_graph_alloc(falx_queue *queue, const falx_alloc_desc *desc, const falx_sync *sync,
                       falx_error **err) {
    submission s;
    falx_alloc_desc storage;
    void *address = NULL;
    if (!begin_in_graph(&s, queue, FALX_NODE_ALLOC, sync, err)) return NULL;
    s.lot_address = &address;
    s.alloc = desc_read(desc, &storage, sizeof storage, err);
    return submission_end(&s, s.alloc, err) ? address : NULL;
}

bool falx_graph_free(falx_queue *queue, void *pointer, const falx_sync *sync, falx_error **err) {
    submission s;
    if (!begin_in_graph(&s, queue, FALX_NODE_FREE, sync, err)) return false;
    s.lot_address = &pointer;
    return submission_end(&s, true, err);
}
