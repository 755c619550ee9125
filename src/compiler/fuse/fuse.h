/* The graph optimiser's half in the compiler.
 *
 * A node becomes a *member*: a function for one work-item, in which the range and the steering
 * arguments are constants. With those known, each of its accesses is a sum of ids, and two
 * accesses tell whether only one item can meet itself there, or only one group, or anything.
 * Consecutive members that never meet beyond a group form a *stage*. A pass runs one stage, or on a
 * GPU several small ones in a single block or cluster.
 *
 *     member.c -> survey.c -> conflict.c -> gather.c -> route.c -> weave.c
 */
#pragma once

#include "compiler/build.h"
#include "compiler/cpu/source.h"
#include "compiler/fuse/estimate.h"

/* A member's parameters. One for each slot that is not steering follows. */
enum {
    MEMBER_ITEM = 0, /* these three have three axes; an item's id is without the offset */
    MEMBER_LOCAL_ID = 3,
    MEMBER_GROUP_ID = 6,
    MEMBER_IDS = 9,
    MEMBER_TEAM = MEMBER_IDS, /* which of the groups that share a real one, or -1 */
    MEMBER_LOCAL_MEMORY,
    MEMBER_SLOTS,
};

/* ---- slots.c --------------------------------------------------------------------------------- */

/* Where a kernel reads a slot. */
typedef struct slot_site {
    argument_slot slot;
    unsigned parameter;
    LLVMTypeRef type;
    unsigned space; /* in which an address is used */
} slot_site;

/* An array in the order of the facts. Sets *complete unless a struct is used in other ways too. */
slot_site *slots_find(LLVMValueRef kernel, const kernel_facts *facts, bool *complete);

/* ---- member.c and survey.c ------------------------------------------------------------------- */

enum { ANYWHERE = -1 };

typedef struct memory_access {
    int slot; /* whose address it is relative to, or ANYWHERE */
    bool writes;
    int64_t bytes;
    estimate at;              /* with a parameter of the member as the symbol of each id */
    interval ids[MEMBER_IDS]; /* of the items that make it */
} memory_access;

typedef struct member {
    LLVMValueRef function;
    const char *name;
    struct node_shape shape; /* a transfer's has elements for items */
    int *parameters;         /* for each slot: its own, or -1 if it is built in */
    argument_slot *slots;
    uint64_t local_bytes;
    uint32_t sub_group_size; /* zero unless it can tell */

    /* From the survey. */
    bool has_barrier;
    bool orders; /* it has barriers of any kind, fences or atomics */
    memory_access *accesses;
    interval active[3]; /* the items that have any effect, or more; only those may run it */
    uint32_t cost;      /* for one item, as in the facts, but it may be a guess */
    uint32_t length;
    bool cost_is_guess;
    obstacle obstacle;
} member;

static inline bool is_grouped(const uint32_t local_size[3]) { return local_size[0]; }
static inline uint64_t item_count(const uint64_t size[3]) { return size[0] * size[1] * size[2]; }

/* Any item of a stage can stand in for its only one. */
static inline bool is_lone(const member *m) {
    return item_count(m->shape.size) == 1 && !is_grouped(m->shape.local_size);
}

static inline bool is_about_sub_groups(primitive_kind kind) {
    return kind >= PRIMITIVE_SUB_GROUP_WIDTH && kind <= PRIMITIVE_BALLOT;
}

/* One for a kernel that does not see groups. */
static inline uint32_t group_items(const uint32_t local_size[3]) {
    return MAX(local_size[0] * local_size[1] * local_size[2], 1);
}

static inline uint32_t rank_of(const uint64_t size[3]) {
    return size[2] > 1 ? 3 : 1 + (size[1] > 1);
}

/* The values of an id are below this. */
static inline uint64_t id_limit(const member *m, unsigned id) {
    uint64_t size = m->shape.size[id % 3], local = MAX(m->shape.local_size[id % 3], 1);
    if (id < MEMBER_LOCAL_ID) return size;
    return id < MEMBER_GROUP_ID ? local : size / local;
}

typedef struct fuser {
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    target goal;
    const sketch *graph;
    const kernel_facts *kernels;
    member **members; /* of each node; null beyond the budget */
    node_verdict *verdicts;
    uint32_t *last_users; /* of each region: the latest node in a stage, counted from one */
} fuser;

static inline bool on_gpu(const fuser *f) { return f->goal.kind == TARGET_PTX; }

bool members_create(fuser *f, falx_error **err);
/* Knows the member's ids. */
estimator member_estimator(const member *m);
void member_survey(member *m);

/* ---- barriers.c ------------------------------------------------------------------------------ */

/* For a GPU: where only the first warp has work on both sides of a barrier, no other waits. */
void barriers_narrow(const fuser *f, const member *m);

/* ---- ir.c: all is built at the fuser's builder ------------------------------------------------
 */

static inline LLVMValueRef wide(const fuser *f, uint64_t x) {
    return LLVMConstInt(LLVMInt64TypeInContext(f->context), x, false);
}

LLVMTypeRef pointer_type(const fuser *f, address_space space);
LLVMValueRef pointer_moved(const fuser *f, LLVMValueRef pointer, LLVMValueRef bytes);
/* For ids, which do not overflow. */
LLVMValueRef multiply_add(const fuser *f, LLVMValueRef x, uint64_t factor, LLVMValueRef y);
/* Promises that a 64-bit parameter or result is from `first` on, and below `end`. */
void limit_range(LLVMValueRef holder, LLVMAttributeIndex index, uint64_t first, uint64_t end);

/* These two take an array of types, and move the builder into the new function. A body has a
 * member's parameters before those. */
LLVMValueRef function_begin(const fuser *f, LLVMTypeRef *types);
LLVMValueRef body_declare(const fuser *f, LLVMTypeRef *slot_types);
void mark_inline(LLVMValueRef function);
uint32_t function_length(LLVMValueRef function);

/* With no arguments or two. */
LLVMValueRef call_primitive(const fuser *f, const char *name, LLVMTypeRef result,
                            LLVMValueRef *args, unsigned count);
/* One that takes and gives nothing. */
void call_effect(const fuser *f, const char *name);
LLVMValueRef team_barrier(const fuser *f, LLVMValueRef team, const uint32_t local_size[3]);
bool is_team_barrier(LLVMValueRef instruction);

/* ---- shield.c -------------------------------------------------------------------------------- */

/* Hides the operands of inexact operations, so that folding cannot give them other bits. */
void shields_raise(LLVMValueRef kernel, LLVMBuilderRef builder);
/* `zero` is a 32-bit value that the compiler cannot know. */
void shields_lower(LLVMValueRef function, LLVMValueRef zero, LLVMBuilderRef builder);

/* ---- conflict.c ------------------------------------------------------------------------------ */

/* The items of a stage. A member with fewer leaves some idle, and one of a single dimension numbers
 * them row by row. */
typedef struct frame {
    uint64_t size[3];
    uint32_t local_size[3]; /* zero unless a member sees groups */
    uint32_t dimensions;
} frame;

static inline bool is_flat_in(const member *m, const frame *in) {
    return rank_of(m->shape.size) == 1 && in->dimensions > 1 && !is_grouped(m->shape.local_size);
}

/* An item of a frame. */
typedef struct seat {
    uint64_t ids[3];
} seat;

/* An access of one node, by the groups and local ids of a frame. Without groups, each item is one.
 * It can be compared by its bytes. */
typedef struct touch {
    int64_t region; /* REGION_UNKNOWN unless it provably stays in one */
    int64_t doubt;  /* the obstacle that this is */
    int64_t writes, start, bytes;
    interval extent;
    struct axis {
        int64_t scale;
        interval range;
    } groups[3], lanes[3], others[MAX_TERMS];
} touch;

/* `at` runs the node, if that is lone. */
touch touch_place(const fuser *f, uint32_t node, const memory_access *a, const frame *in,
                  const seat *at);
/* Guesses an item of `many` that meets `one`. False if there is none to meet. */
bool touch_find_item(const sketch *graph, const touch *many, const touch *one, const frame *in,
                     seat *found);

/* The furthest that two items can be apart, if one writes what the other touches. */
typedef enum meeting { MEET_IN_ITEM, MEET_IN_GROUP, MEET_ANYWHERE } meeting;
meeting touches_meet(const sketch *graph, const touch *a, const touch *b, obstacle *why);
/* Whether they meet only in groups that are at most so far apart along the axis. */
bool touches_stay_within(const sketch *graph, const touch *a, const touch *b, unsigned along,
                         int64_t distance);

/* ---- gather.c -------------------------------------------------------------------------------- */

typedef struct stage {
    uint32_t first_node, node_count;
    frame frame;
    struct trace *traces;
    seat *seats; /* for each node: the item that runs it, if it is lone */
    uint64_t local_bytes;
    uint32_t sub_group_size;
    uint32_t fenced; /* the nodes before this one are behind a barrier */
    bool uses_local; /* since then */
    bool has_barrier;
    /* What the cost model adds up. */
    uint64_t work;
    uint32_t length, argument_bytes;
    bool is_heavy;
} stage;

/* A distinct touch of a stage, and the last node to make it. */
typedef struct trace {
    touch key;
    uint32_t node;
} trace;

static inline uint32_t end_of(const stage *s) { return s->first_node + s->node_count; }

static inline const seat *seat_of(const stage *s, uint32_t node) {
    return &s->seats[node - s->first_node];
}

/* An array, in order. Sets the verdicts. */
stage *stages_gather(fuser *f);
/* Whether that is too much for one kernel. */
bool is_overfull(uint32_t nodes, uint32_t length, uint32_t argument_bytes);

/* ---- route.c and weave.c --------------------------------------------------------------------- */

/* A pass to be. With more than one stage it is a *loop*: a single block, or a cluster of blocks,
 * that runs each in turn. */
typedef struct route {
    struct pass_shape shape;
    stage *stages;
} route;

static inline uint32_t block_count(const struct pass_shape *loop) {
    return (uint32_t)(loop->size[0] / loop->local_size[0]);
}

/* An array, in order. Amends the verdicts. */
route *routes_gather(fuser *f);

/* Adds a kernel for each distinct route, and an array of the passes. */
bool routes_weave(fuser *f, const route *routes, pass **passes, falx_error **err);

/* How many of a stage's groups a single one of `threads` can run side by side. */
uint32_t team_count(const stage *s, uint32_t threads);
/* Of its code, in which the rounds of a loop are spelled out. */
uint32_t route_length(const route *r);
