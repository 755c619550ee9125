/* Spelling a graph out as a list of actions. A sub-graph's items come between two empty ones. */
#include <stdlib.h>

#include "core/graph/graph.h"

/* Takes over the reference to `a`, which may be null after a failure. Its edges are those added
 * since the last item. */
static bool add_item(listing *l, action *a, falx_error **err) {
    const item *last = l->items.count ? &l->items.at[l->items.count - 1] : NULL;
    uint32_t first_edge = last ? last->first_edge + last->edge_count : 0;
    if (!a) return false;
    if (l->edges.count > UINT32_MAX)
        error_format(err, FALX_INVALID, "a graph can have %u edges", UINT32_MAX);
    else if (array_append(&l->items, err,
                          (item){&a->command, first_edge, (uint32_t)l->edges.count - first_edge}))
        return true;
    action_drop(a);
    return false;
}

/* Its roots follow `entry` unless that is null. */
static bool add_all(listing *l, const listing *from, const uint32_t *entry, falx_error **err) {
    uint32_t base = (uint32_t)l->items.count;
    for (size_t i = 0; i < from->items.count; i++) {
        const item *it = &from->items.at[i];
        if (!array_reserve(&l->edges, it->edge_count + 1, err)) return false;
        for (uint32_t e = 0; e < it->edge_count; e++)
            array_push(&l->edges, base + from->edges.at[it->first_edge + e]);
        if (entry && !it->edge_count) array_push(&l->edges, *entry);
        if (!add_item(l, action_hold(action_of(it->command)), err)) return false;
    }
    return true;
}

static bool add_subgraph(listing *l, const listing *child, falx_error **err) {
    uint32_t entry = (uint32_t)l->items.count;
    bool *followed = calloc(child->items.count + 1, sizeof *followed);
    bool ok = (followed || fail_memory(err)) && add_item(l, action_hold(&empty_action), err) &&
              add_all(l, child, &entry, err);
    for (size_t e = 0; ok && e < child->edges.count; e++) followed[child->edges.at[e]] = true;
    for (uint32_t i = 0; ok && i < child->items.count; i++)
        ok = followed[i] || array_append(&l->edges, err, entry + 1 + i);
    free(followed);
    return ok && (!child->items.count || add_item(l, action_hold(&empty_action), err));
}

static bool check_size(const falx_graph *graph, falx_error **err) {
    size_t count = graph->nodes.count;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const listing *child = graph->nodes.at[i]->subgraph;
        if (child && child->items.count) count += child->items.count + 1;
    }
    return count <= MAX_VERTICES ||
           fail(err, FALX_INVALID, "with its sub-graphs, a graph can have %d nodes", MAX_VERTICES);
}

bool listing_from_graph(listing *l, const falx_graph *graph, uint32_t *item_of, falx_error **err) {
    if (graph->flags & FALX_GRAPH_NATIVE) return add_item(l, capture_instantiate(graph, err), err);
    uint32_t *order = check_size(graph, err) ? dag_sort(&graph->dag, err) : NULL;
    bool ok = order && array_reserve(&l->items, graph->nodes.count, err);
    for (size_t i = 0; ok && i < graph->nodes.count; i++) {
        const falx_node *node = graph->nodes.at[order[i]];
        const index_list *before = &graph->dag.vertices.at[node->index].before;
        ok = array_reserve(&l->edges, before->count, err);
        for (size_t e = 0; ok && e < before->count; e++)
            array_push(&l->edges, item_of[before->at[e]]);
        ok = ok && (node->subgraph ? add_subgraph(l, node->subgraph, err)
                                   : add_item(l, action_settle(node->action, err), err));
        item_of[node->index] = (uint32_t)l->items.count - 1;
    }
    free(order);
    return ok;
}

bool listing_copy(listing *to, const listing *from, falx_error **err) {
    return add_all(to, from, NULL, err);
}

void listing_free(listing *l) {
    for (size_t i = 0; i < l->items.count; i++) action_drop(action_of(l->items.at[i].command));
    free(l->items.at);
    free(l->edges.at);
}
