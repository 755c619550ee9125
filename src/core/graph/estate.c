/* Memory that a graph owns. An address is needed as soon as its node is added, so memory is taken
 * then, and reused for an allocation that follows its free node. */
#include <search.h>
#include <stdlib.h>

#include "core/graph/graph.h"
#include "core/heap.h"

/* How many ancestors an allocation looks through for a free node, which keeps building linear. */
enum { REUSE_SEARCH = 256 };

static int by_start(const void *left, const void *right) {
    return compare_pointers(((const lot *)left)->start, ((const lot *)right)->start);
}

static bool fits(const lot *l, const falx_alloc_desc *desc) {
    return l->bytes >= desc->bytes &&
           (uintptr_t)l->start % MAX(desc->alignment, LOCAL_ALIGNMENT) == 0;
}

/* The smallest that fits. Zeroed lots keep their contents between runs, so they are not shared. */
static lot *reusable(falx_graph *graph, const falx_alloc_desc *desc, const index_list *before) {
    if ((desc->flags & FALX_ALLOC_ZEROED) || (desc->alignment && !is_power_of_two(desc->alignment)))
        return NULL;
    index_list ancestors = {0};
    lot *best = NULL;
    for (size_t i = 0; i < MIN(before->count, REUSE_SEARCH); i++)
        (void)array_append(&ancestors, NULL, before->at[i]);
    dag_add_ancestors(&graph->dag, &ancestors, REUSE_SEARCH, NULL);
    for (size_t i = 0; i < ancestors.count; i++) {
        lot *l = graph->nodes.at[ancestors.at[i]]->lot;
        bool freed_there = l && !l->taken && l->last_node == ancestors.at[i];
        if (freed_there && !l->zeroed && fits(l, desc) && (!best || l->bytes < best->bytes))
            best = l;
    }
    free(ancestors.at);
    return best;
}

static lot *new_lot(falx_graph *graph, const falx_alloc_desc *desc, falx_error **err) {
    if (!graph->estate && (graph->estate = calloc(1, sizeof(estate))))
        graph->estate->references = 1;
    estate *e = graph->estate;
    lot *l = e && array_reserve(&e->lots, 1, err) ? malloc(sizeof *l) : NULL;
    if (!l) return fail_memory(err), NULL;
    *l = (lot){
        .bytes = desc->bytes, .zeroed = desc->flags & FALX_ALLOC_ZEROED, .last_node = UINT32_MAX};
    l->start =
        usm_alloc(graph->place, FALX_MEMORY_DEVICE, desc->bytes, desc->alignment, TENURE_FALX, err);
    if (l->start && tsearch(l, &e->by_address, by_start)) {
        array_push(&e->lots, l);
        e->bytes += l->bytes;
        return l;
    }
    if (l->start) heap_free(l->start, TENURE_FALX, false, NULL);
    free(l);
    return fail_memory(err), NULL;
}

lot *estate_find_lot(falx_graph *graph, const submission *s, const index_list *before,
                     falx_error **err) {
    if (s->type == FALX_NODE_FREE) {
        lot **found = graph->estate
                          ? tfind(&(lot){*s->lot_address}, &graph->estate->by_address, by_start)
                          : NULL;
        if (found && (*found)->taken) return *found;
        return fail(err, FALX_INVALID, "%p is not a live allocation of this graph",
                    *s->lot_address),
               NULL;
    }
    const falx_alloc_desc *desc = s->alloc;
    if (desc->kind != FALX_MEMORY_DEVICE || !desc->bytes)
        return fail(err, FALX_INVALID,
                    "a graph can allocate only device memory, of at least one byte"),
               NULL;
    if (desc->context && desc->context != graph->place->context)
        return fail(err, FALX_INVALID, "the allocation is for another context than the graph"),
               NULL;
    if (!flags_check(desc->flags, FALX_ALLOC_ZEROED, err)) return NULL;
    lot *l = reusable(graph, desc, before);
    return l ? l : new_lot(graph, desc, err);
}

bool lots_clear(const lot *lots, size_t count, place *p, falx_error **err) {
    falx_queue *queue = queue_new(p, &(falx_queue_desc){0}, NULL, err);
    bool ok = queue != NULL;
    if (ok) queue->on_error = NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = falx_fill(queue, lots[i].start, "", 1, lots[i].bytes, NULL, err);
    ok = ok && falx_queue_wait(queue, err);
    queue_drop(queue);
    return ok;
}

static void free_lot(void *entry) {
    heap_free(((lot *)entry)->start, TENURE_FALX, true, NULL);
    free(entry);
}

void estate_drop(estate *e) {
    if (!e || --e->references) return;
    tdestroy(e->by_address, free_lot);
    event_drop(e->last_run);
    free(e->lots.at);
    free(e);
}
