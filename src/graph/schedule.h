/* How a finalized graph runs: its items gathered into steps, and the order among those. */
#pragma once

#include "backends/backend.h"
#include "graph/dag.h"

/* A graph with its sub-graphs spelled out, in an order in which it could run. This is the form for
 * an optimiser to rewrite. */
typedef struct item {
    const command *command;
    uint32_t first_edge; /* its predecessors are edges[first_edge] and on */
    uint32_t edge_count;
} item;

typedef struct listing {
    ARRAY_OF(item) items;
    index_list edges;
} listing;

typedef enum step_kind {
    STEP_STRAND, /* brief commands, for one thread to run in turn */
    STEP_NATIVE, /* a back end's graph */
    STEP_SINGLE, /* one command that is given to the device by itself */
    STEP_HOST,   /* one host task */
} step_kind;

typedef struct step {
    step_kind kind;
    uint32_t first_member; /* its items are members[first_member] and on */
    uint32_t member_count;
    uint32_t first_successor;
    uint32_t successor_count;
    uint32_t predecessor_count;
    uint64_t weight; /* of a strand */
    native_graph *native;
} step;

typedef struct placement {
    uint32_t step;
    uint32_t position;
} placement;

typedef struct schedule {
    const backend *backend;
    native_context *context;
    ARRAY_OF(step) steps;
    uint32_t *members;
    uint32_t *successors;
    placement *placements; /* of each item */
} schedule;

/* `s` names the back end and context, and is otherwise empty. Free it also after a failure. */
bool schedule_build(schedule *s, const listing *l, falx_error **err);
void schedule_free(schedule *s);

/* Follows an item's change of command. False if the schedule must be built again instead. */
bool schedule_update(schedule *s, uint32_t index, const command *from, const command *to);
