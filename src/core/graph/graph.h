/* Graphs while they can change. One lock guards them all, and which queue records into which. */
#pragma once

#include "core/graph/action.h"
#include "core/reclaim.h"
#include "graph/schedule.h"

extern lock graphs_lock;

typedef ARRAY_OF(use) use_list;

/* An allocation of a graph's. It is taken from its allocate node until its free node. */
typedef struct lot {
    char *start;
    size_t bytes;
    uint32_t last_node; /* that allocated or freed it */
    bool taken;
    bool zeroed;
} lot;

/* The allocations of a graph, which its plan shares. */
typedef struct estate {
    atomic_size_t references;
    ARRAY_OF(lot *) lots;
    void *by_address; /* a tree for tsearch */
    size_t bytes;
    bool has_plan;        /* one that the application has not released */
    falx_event *last_run; /* of the one that it has */
} estate;

struct falx_node {
    object header;
    falx_graph *graph;
    uint32_t index;
    falx_node_type type;
    action *action;
    ARRAY_OF(action *) alternatives; /* empty, or all of them with `action` among them */
    listing *subgraph;
    lot *lot;
    falx_event *event;
    const struct recording *recorder;
    bool followed; /* by a node from the same queue */
};

/* What one queue has put into one graph. It stays with the graph, to go on if the queue records
 * again. */
typedef struct recording {
    struct recording *next;
    falx_graph *graph;
    falx_queue *queue;
    bool is_builder;
    bool active;
    bool owns_graph;   /* for falx_record_begin */
    falx_node *anchor; /* what new nodes follow: the last one, or out of order the last barrier */
    index_list loose;  /* out of order: the nodes since the last full barrier */
} recording;

struct falx_graph {
    object header;
    place *place;
    uint64_t id;
    falx_graph_flags flags;
    dag dag;
    ARRAY_OF(falx_node *) nodes;
    ARRAY_OF(falx_input *) inputs;
    void *buffers; /* a tree for tsearch, of the accesses that new ones may conflict with */
    estate *estate;
    recording *recordings;
    void *by_queue; /* the same, as a tree for tsearch */
    size_t active_recordings;
    recording builder;

    /* In a native recording. */
    falx_queue *origin;
    falx_graph *next_capture;
    struct captured *captured;
};

/* Unless they say otherwise, these need the lock. */

/* ---- graph.c --------------------------------------------------------------------------------- */

/* These two check a handle and take the lock. `explicit_only` names what a native graph refuses. */
bool graph_enter(falx_graph *graph, const char *explicit_only, falx_error **err);
bool node_enter(falx_node *node, falx_error **err);
bool graph_leave(bool ok);

bool graph_check_node(const falx_graph *graph, const falx_node *node, falx_error **err);

/* ---- node.c ---------------------------------------------------------------------------------- */

bool node_add(recording *r, const submission *s, falx_error **err);
void node_free(falx_node *node);

/* ---- conflicts.c ----------------------------------------------------------------------------- */

/* Appends the nodes that the uses conflict with, and makes room for conflicts_note. */
bool conflicts_find(falx_graph *graph, const use_list *uses, index_list *before, falx_error **err);
void conflicts_note(falx_graph *graph, const use_list *uses, uint32_t node, bool recorded);
void conflicts_end_recording(falx_graph *graph);
void conflicts_free(falx_graph *graph);

/* ---- estate.c -------------------------------------------------------------------------------- */

/* The lot for an allocate or free node that follows these nodes. Neither takes nor returns it. */
lot *estate_find_lot(falx_graph *graph, const submission *s, const index_list *before,
                     falx_error **err);
/* These need no lock. */
bool lots_clear(const lot *lots, size_t count, place *p, falx_error **err);
void estate_drop(estate *e);

/* ---- record.c -------------------------------------------------------------------------------- */

/* Ends every recording into the graph. */
bool recordings_end(falx_graph *graph, falx_error **err);
/* For a graph that nothing else can reach, so without the lock. */
void recordings_free(falx_graph *graph);

/* ---- capture.c ------------------------------------------------------------------------------- */

/* What a driver has captured, with the actions that it uses. */
typedef struct captured {
    atomic_size_t references;
    deferred disposal;
    place *place;
    native_capture *native;
    ARRAY_OF(action *) kept;
} captured;

bool capture_begin(falx_graph *graph, falx_queue *queue, falx_error **err);
bool capture_add(falx_graph *graph, const submission *s, falx_error **err);
bool capture_end(falx_graph *graph, falx_error **err);
/* The ongoing capture that an event belongs to. */
falx_graph *capture_of(const falx_event *event);
/* An action that runs what was captured. */
action *capture_instantiate(const falx_graph *graph, falx_error **err);
void captured_drop(captured *c);

/* ---- listing.c: a listing's commands are those of actions, which it holds -------------------- */

/* `item_of` has room for every node, and gets the item of each; for a sub-graph, its last. */
bool listing_from_graph(listing *l, const falx_graph *graph, uint32_t *item_of, falx_error **err);
/* These two need no lock. */
bool listing_copy(listing *to, const listing *from, falx_error **err);
void listing_free(listing *l);
