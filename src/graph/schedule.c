/* Items are taken in order. Each joins the step of one of its predecessors, or starts a step.
 *
 * On an executor a strand takes a brief item that is the only successor of its last one, so that
 * nothing waits longer than it must. On streams a step is a whole native graph, and should be as
 * large as it can: it takes every item that waits for no host task which the step does not wait for
 * anyway. A graph without host tasks is then one step.
 */
#include "graph/schedule.h"

#include <stdlib.h>

#define NO_STEP UINT32_MAX

/* More than for a command alone: in a strand it finds its neighbours' data in this core's cache. */
#define STRAND_WEIGHT (UINT64_C(4) * BRIEF_WEIGHT)

typedef struct builder {
    schedule *schedule;
    const listing *listing;
    uint32_t *successor_counts; /* of each item */
    uint32_t free_step;         /* the native step that waits for nothing */
    /* Of each step: the native step that was started for items that wait for it alone. */
    uint32_t *sequels;
} builder;

static step_kind kind_for(const schedule *s, const command *c) {
    if (c->kind == COMMAND_HOST_TASK) return STEP_HOST;
    if (command_prints(c) || c->kind == COMMAND_GRAPH) return STEP_SINGLE;
    if (s->backend->executor)
        return s->backend->executor->weigh(c) <= STRAND_WEIGHT ? STEP_STRAND : STEP_SINGLE;
    return s->backend->graphs && s->backend->graphs->holds(s->context, c) ? STEP_NATIVE
                                                                          : STEP_SINGLE;
}

static uint64_t weight_of(const schedule *s, const command *c) {
    enum { DISPATCH_WEIGHT = 256 };
    return s->backend->executor->weigh(c) + DISPATCH_WEIGHT;
}

static const uint32_t *edges_of(const listing *l, const item *it) {
    return l->edges.at + it->first_edge;
}

static uint32_t strand_to_join(const builder *b, const item *it) {
    if (it->edge_count != 1) return NO_STEP;
    uint32_t before = *edges_of(b->listing, it);
    uint32_t index = b->schedule->placements[before].step;
    return b->successor_counts[before] == 1 && b->schedule->steps.at[index].kind == STEP_STRAND
               ? index
               : NO_STEP;
}

/* Where the step to join is noted, or null if the item needs one of its own. */
static uint32_t *native_to_join(builder *b, const item *it, uint32_t *scratch) {
    uint32_t gate = NO_STEP; /* the one step other than the free one that the item follows */
    for (uint32_t i = 0; i < it->edge_count; i++) {
        uint32_t index = b->schedule->placements[edges_of(b->listing, it)[i]].step;
        if (index == b->free_step || index == gate) continue;
        if (gate != NO_STEP) return NULL;
        gate = index;
    }
    if (gate == NO_STEP) return &b->free_step;
    if (b->schedule->steps.at[gate].kind != STEP_NATIVE) return &b->sequels[gate];
    *scratch = gate;
    return scratch;
}

static bool place_item(builder *b, uint32_t index, falx_error **err) {
    schedule *s = b->schedule;
    const item *it = &b->listing->items.at[index];
    if (!array_reserve(&s->steps, 1, err)) return false;
    step_kind kind = kind_for(s, it->command);
    uint32_t own = kind == STEP_STRAND ? strand_to_join(b, it) : NO_STEP;
    uint32_t *joined = kind == STEP_NATIVE ? native_to_join(b, it, &own) : NULL;
    if (!joined) joined = &own;
    if (*joined >= s->steps.count) {
        *joined = (uint32_t)s->steps.count;
        array_push(&s->steps, (step){kind});
        b->sequels[s->steps.count - 1] = NO_STEP;
    }
    step *st = &s->steps.at[*joined];
    s->placements[index] = (placement){*joined, st->member_count++};
    if (kind == STEP_STRAND) st->weight += weight_of(s, it->command);
    return true;
}

/* Goes over the distinct edges between steps, to count them or to write them down. */
static void trace_edges(const builder *b, uint32_t *seen_by, bool write) {
    const schedule *s = b->schedule;
    memset(seen_by, 0xff, s->steps.count * sizeof *seen_by);
    for (uint32_t to = 0; to < s->steps.count; to++) {
        step *st = &s->steps.at[to];
        for (uint32_t m = 0; m < st->member_count; m++) {
            const item *it = &b->listing->items.at[s->members[st->first_member + m]];
            for (uint32_t i = 0; i < it->edge_count; i++) {
                uint32_t from = s->placements[edges_of(b->listing, it)[i]].step;
                if (from == to || seen_by[from] == to) continue;
                seen_by[from] = to;
                step *before = &s->steps.at[from];
                if (write) s->successors[before->first_successor + before->successor_count] = to;
                else st->predecessor_count++;
                before->successor_count++;
            }
        }
    }
}

static void link_steps(builder *b) {
    schedule *s = b->schedule;
    uint32_t total = 0;
    for (size_t i = 0; i < s->steps.count; total += s->steps.at[i++].member_count)
        s->steps.at[i].first_member = total;
    for (uint32_t i = 0; i < b->listing->items.count; i++)
        s->members[s->steps.at[s->placements[i].step].first_member + s->placements[i].position] = i;

    trace_edges(b, b->successor_counts, false);
    total = 0;
    for (size_t i = 0; i < s->steps.count; i++) {
        s->steps.at[i].first_successor = total;
        total += s->steps.at[i].successor_count;
        s->steps.at[i].successor_count = 0;
    }
    trace_edges(b, b->successor_counts, true);
}

/* `items` and `edges` have room for the whole listing. */
static bool build_native(const builder *b, uint32_t index, graph_item *items, uint32_t *edges,
                         falx_error **err) {
    const schedule *s = b->schedule;
    step *st = &s->steps.at[index];
    for (uint32_t m = 0; m < st->member_count; m++) {
        const item *it = &b->listing->items.at[s->members[st->first_member + m]];
        items[m] = (graph_item){it->command, edges, 0};
        for (uint32_t i = 0; i < it->edge_count; i++) {
            placement before = s->placements[edges_of(b->listing, it)[i]];
            if (before.step == index) edges[items[m].after_count++] = before.position;
        }
        edges += items[m].after_count;
    }
    return (st->native = s->backend->graphs->build(s->context, items, st->member_count, err));
}

static bool build_natives(const builder *b, falx_error **err) {
    graph_item *items = calloc(b->listing->items.count + 1, sizeof *items);
    uint32_t *edges = calloc(b->listing->edges.count + 1, sizeof *edges);
    bool ok = (items && edges) || fail_memory(err);
    for (uint32_t i = 0; ok && i < b->schedule->steps.count; i++)
        if (b->schedule->steps.at[i].kind == STEP_NATIVE)
            ok = build_native(b, i, items, edges, err);
    free(items);
    free(edges);
    return ok;
}

bool schedule_build(schedule *s, const listing *l, falx_error **err) {
    size_t count = l->items.count;
    if (!count) return true;
    builder b = {s, l, calloc(count, sizeof(uint32_t)), NO_STEP, calloc(count, sizeof(uint32_t))};
    s->members = calloc(count, sizeof *s->members);
    s->placements = calloc(count, sizeof *s->placements);
    s->successors = calloc(l->edges.count + 1, sizeof *s->successors);
    bool ok = (b.successor_counts && b.sequels && s->members && s->placements && s->successors) ||
              fail_memory(err);
    for (size_t i = 0; ok && i < l->edges.count; i++) b.successor_counts[l->edges.at[i]]++;
    for (uint32_t i = 0; ok && i < count; i++) ok = place_item(&b, i, err);
    if (ok) link_steps(&b);
    ok = ok && (!s->backend->graphs || build_natives(&b, err));
    free(b.successor_counts);
    free(b.sequels);
    return ok;
}

void schedule_free(schedule *s) {
    for (size_t i = 0; i < s->steps.count; i++)
        if (s->steps.at[i].native) s->backend->graphs->destroy(s->steps.at[i].native);
    free(s->steps.at);
    free(s->members);
    free(s->successors);
    free(s->placements);
}

bool schedule_update(schedule *s, uint32_t index, const command *from, const command *to) {
    placement at = s->placements[index];
    step *st = &s->steps.at[at.step];
    if (kind_for(s, to) != st->kind) return false;
    if (st->kind == STEP_STRAND) st->weight += weight_of(s, to) - weight_of(s, from);
    return st->kind != STEP_NATIVE || s->backend->graphs->update(st->native, at.position, to);
}
