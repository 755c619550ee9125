#include "graph/dag.h"

#include <stdlib.h>

void dag_free(dag *d) {
    for (size_t i = 0; i < d->vertices.count; i++) {
        free(d->vertices.at[i].before.at);
        free(d->vertices.at[i].after.at);
    }
    free(d->vertices.at);
    free(d->leaves.at);
}

void dag_make_distinct(dag *d, index_list *list) {
    uint64_t visit = ++d->visits;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        vertex *v = &d->vertices.at[list->at[i]];
        if (v->visit != visit) list->at[kept++] = list->at[i];
        v->visit = visit;
    }
    list->count = kept;
}

bool dag_add_vertex(dag *d, index_list *before, falx_error **err) {
    if (d->vertices.count == MAX_VERTICES)
        return fail(err, FALX_INVALID, "a graph can have %d nodes", MAX_VERTICES);
    if (!array_reserve(&d->vertices, 1, err) || !array_reserve(&d->leaves, 1, err)) return false;
    for (size_t i = 0; i < before->count; i++)
        if (!array_reserve(&d->vertices.at[before->at[i]].after, 1, err)) return false;

    uint32_t added = (uint32_t)d->vertices.count;
    for (size_t i = 0; i < before->count; i++)
        array_push(&d->vertices.at[before->at[i]].after, added);
    array_push(&d->vertices, (vertex){*before});
    array_push(&d->leaves, added);
    *before = (index_list){0};
    return true;
}

/* A breadth-first search, along the edges or against them. */
typedef struct walk {
    index_list *found;
    size_t done;
    uint64_t visit;
    bool backwards;
} walk;

/* Visits the neighbours of one more vertex. Sets *met if one has been visited by `other`. */
static bool walk_on(dag *d, walk *w, uint64_t other, bool *met, falx_error **err) {
    const vertex *v = &d->vertices.at[w->found->at[w->done++]];
    const index_list *next = w->backwards ? &v->before : &v->after;
    if (!array_reserve(w->found, next->count, err)) return false;
    for (size_t i = 0; i < next->count; i++) {
        uint64_t *visit = &d->vertices.at[next->at[i]].visit;
        *met |= *visit == other;
        if (*visit != w->visit) array_push(w->found, next->at[i]);
        *visit = w->visit;
    }
    return true;
}

/* Searches from both ends in turn, so that it costs as much as the smaller side. */
static bool check_acyclic(dag *d, uint32_t from, uint32_t to, falx_error **err) {
    index_list found[2] = {0};
    walk walks[2] = {{&found[0], 0, d->visits + 1, true}, {&found[1], 0, d->visits + 2, false}};
    d->visits += 2;
    d->vertices.at[from].visit = walks[0].visit;
    d->vertices.at[to].visit = walks[1].visit;
    bool ok = array_append(&found[0], err, from) && array_append(&found[1], err, to);
    bool met = false;
    for (int side = 0; ok && !met && walks[side].done < found[side].count; side = !side)
        ok = walk_on(d, &walks[side], walks[!side].visit, &met, err);
    free(found[0].at);
    free(found[1].at);
    return ok && (!met || fail(err, FALX_INVALID,
                               "an edge from node %u to node %u would close a cycle", from, to));
}

static bool contains(const index_list *list, uint32_t index) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == index) return true;
    return false;
}

bool dag_add_edge(dag *d, uint32_t from, uint32_t to, bool check_cycle, falx_error **err) {
    if (from == to) return fail(err, FALX_INVALID, "node %u cannot follow itself", to);
    index_list *after = &d->vertices.at[from].after;
    index_list *before = &d->vertices.at[to].before;
    if (after->count < before->count ? contains(after, to) : contains(before, from)) return true;
    if ((check_cycle && (d->has_back_edge || from > to) && !check_acyclic(d, from, to, err)) ||
        !array_reserve(after, 1, err) || !array_reserve(before, 1, err))
        return false;
    array_push(after, to);
    array_push(before, from);
    d->has_back_edge |= from > to;
    return true;
}

const index_list *dag_leaves(dag *d) {
    size_t kept = 0;
    for (size_t i = 0; i < d->leaves.count; i++)
        if (!d->vertices.at[d->leaves.at[i]].after.count) d->leaves.at[kept++] = d->leaves.at[i];
    d->leaves.count = kept;
    return &d->leaves;
}

bool dag_add_ancestors(dag *d, index_list *list, size_t most, falx_error **err) {
    dag_make_distinct(d, list);
    walk w = {list, 0, d->visits, true};
    bool met = false;
    while (w.done < list->count && list->count < most &&
           d->vertices.at[list->at[w.done]].before.count <= most)
        if (!walk_on(d, &w, 0, &met, err)) return false;
    return true;
}

/* Depth first, which keeps a chain together, and so its data in the cache. The stack of vertices
 * that are ready grows down from the end of the result. */
uint32_t *dag_sort(const dag *d, falx_error **err) {
    size_t count = d->vertices.count;
    uint32_t *order = calloc(2 * count + 1, sizeof *order);
    if (!order) return fail_memory(err), NULL;
    uint32_t *met = order + count;
    size_t sorted = 0;
    size_t top = count;
    for (size_t i = count; i-- > 0;)
        if (!d->vertices.at[i].before.count) order[--top] = (uint32_t)i;
    while (top < count) {
        uint32_t next = order[sorted++] = order[top++];
        const index_list *after = &d->vertices.at[next].after;
        for (size_t i = after->count; i-- > 0;)
            if (++met[after->at[i]] == d->vertices.at[after->at[i]].before.count)
                order[--top] = after->at[i];
    }
    if (sorted == count) return order;
    free(order);
    return fail(err, FALX_INVALID, "the graph has a cycle"), NULL;
}
