/* Finalized graphs. */
#pragma once

#include "core/graph/graph.h"

/* The state of one step in the one run that there can be. */
typedef struct runner {
    work work;
    job job;
    falx_plan *plan;
    struct runner *next; /* among those that are ready */
    atomic_uint waiting; /* for so many predecessors */
    atomic_bool doomed;
} runner;

/* What is worked out from a listing. */
typedef struct layout {
    const listing *listing;
    schedule schedule;
    runner *runners;
    index_list roots;
    uint32_t leaf_count;
} layout;

typedef struct optimiser optimiser;

struct falx_plan {
    object header; /* its leases are always counted */
    place *place;
    uint64_t graph_id;
    falx_plan_flags flags;
    bool native;
    estate *estate;
    size_t memory_bytes;
    uint32_t *item_of;
    size_t node_count;
    optimiser *optimiser; /* null if there is this obstacle: */
    obstacle obstacle;

    /* These change only under the lock, and when the last run has passed. */
    lock guard;
    listing listing;
    layout layout;
    use_list uses;
    falx_event *last_run;

    task *task; /* of the run in progress */
    const layout *running;
    atomic_uint leaves_left;
    _Atomic(falx_error *) error;
};

/* Free the layout also after a failure. */
bool layout_build(layout *l, falx_plan *plan, const listing *items, falx_error **err);
void layout_free(layout *l);

/* A new action for an item. Once it is applied, it holds the old one. */
typedef struct change {
    uint32_t item;
    action *action;
} change;

/* What the listing does to buffers, seen from outside. */
bool plan_gather_uses(const listing *l, use_list *uses, falx_error **err);

/* A copy of the listing, for a sub-graph node. */
listing *plan_snapshot(falx_plan *plan, falx_error **err);
