/* How one kernel runs with its items in the lanes of a vector: which values differ between lanes,
 * and in which order blocks run. The two depend on each other, and are solved together.
 *
 * Blocks are numbered so that edges go forward, except from a latch to its header, and so that a
 * loop, or all that a block dominates within its loop, has consecutive numbers. Control always goes
 * to the lowest block at which some lane may wait. So lanes that part at a branch run one side and
 * then the other, and meet again as early as they can; where no lane can be waiting, a uniform
 * branch stays the branch that it was. Definitions still dominate their uses.
 *
 * Barriers cut the blocks into segments. A segment is run for every vector of the group before the
 * next one starts, and the group chooses among segments by the same rule. */
#pragma once

#include "compiler/cpu/source.h"

/* ---- Shapes ---------------------------------------------------------------------------------- */

typedef enum shape_kind { SHAPE_UNKNOWN, SHAPE_UNIFORM, SHAPE_LINEAR, SHAPE_VARYING } shape_kind;

/* What is known of a value in the lanes that are active where it is defined.
 *
 * A linear integer or pointer is base + lane * stride, modulo its width. The base of an integer is
 * kept in 64 bits. */
typedef struct shape {
    shape_kind kind;
    bool shared;   /* uniform, and the same in every vector of the group */
    bool checked;  /* linear only if a flag computed at run time says so */
    bool wide;     /* sign-extended, it is base + lane * stride without any wrapping */
    bool unbroken; /* wide, and no multiple of 2^31 falls between its lanes */
    bool local_x;  /* the local id in x, whatever its type */
    int64_t stride;
} shape;

/* Why an instruction is linear. */
typedef enum rule {
    RULE_NONE,
    RULE_SOURCE,    /* a phi or a primitive */
    RULE_SAME,      /* operand 0, with its base as it is */
    RULE_SUM,       /* of the two operands, or their difference or product */
    RULE_ADDRESS,   /* a getelementptr */
    RULE_EXTEND,    /* to more bits */
    RULE_SHIFT,     /* to the right, dropping only zeros of the stride */
    RULE_MASK,      /* keeping the low bits */
    RULE_STEP,      /* a monotonic function that is likely to be level across the lanes */
    RULE_QUOTIENT,  /* likewise, a division */
    RULE_REMAINDER, /* of a division */
    RULE_CLAMP,     /* a minimum or maximum that is likely to be its linear operand */
    RULE_SELECT,
    RULE_GUESS, /* anything that is likely to be linear; a look at its lanes tells */
    RULE_LEVEL, /* any operation on values of stride zero */
} rule;

typedef struct node {
    LLVMValueRef instruction;
    uint32_t block;
    shape shape;
    rule rule;
    bool kept;       /* a later segment loads it */
    bool recomputed; /* a later segment computes it again */
    bool streamed;   /* a store that bypasses the cache when the launch is too large for it */
    const struct guard *guard; /* if it is a condition with one value in all items that run */
    bool prefetched;           /* an access that asks for the lines which later vectors will need */
    bool leaps;                /* a prefetched one, in a loop that a vector runs by itself */
    bool tallied; /* an atomic addition that can wait until the thread has run its groups */
    /* Of three loads of neighbouring elements: the middle one, and the way to it from a side. */
    bool is_centre;
    int8_t to_centre;
} node;

/* ---- Blocks ---------------------------------------------------------------------------------- */

#define NO_BLOCK UINT32_MAX

/* Block numbers in ascending order, as an stb_ds array. */
typedef uint32_t *block_set;

/* Divergence is judged among the lanes of a vector, and among all items of a group. */
typedef enum extent { IN_VECTOR, IN_GROUP, EXTENT_COUNT } extent;

/* How a value is to be below a bound. */
typedef struct bound_test {
    bool is_signed, is_included;
} bound_test;

/* Whether a comparison, or its negation, says so of operand 0, or if `swapped` of operand 1. */
bool read_bound_test(LLVMValueRef comparison, bool swapped, bool negated, bound_test *t);

/* Whether a value of this shape cannot wrap from one lane to the next, as the test reads it. */
static inline bool is_in_order(shape s, LLVMValueRef value, bound_test t) {
    return s.unbroken || (s.wide && t.is_signed && integer_bits(value) < 64);
}

static inline LLVMIntPredicate bound_predicate(bound_test t) {
    if (t.is_signed) return t.is_included ? LLVMIntSLE : LLVMIntSLT;
    return t.is_included ? LLVMIntULE : LLVMIntULT;
}

typedef struct block {
    LLVMBasicBlockRef source;
    uint32_t first_node, end_node; /* all its instructions but the terminator */
    uint32_t successors[2];
    uint32_t successor_count;
    LLVMValueRef condition; /* if there are two */
    uint32_t dominator;     /* for a block outside its dominator's loop, that loop's header */
    uint32_t latch;         /* if it is a loop's header */
    uint32_t segment;       /* the first block of its segment */

    block_set waiting[EXTENT_COUNT]; /* where other items may be while it runs */
    bool joins[EXTENT_COUNT]; /* items may come to it by different edges or at different times */
    bool deferred;            /* lanes may wait at it */

    uint32_t mask_of; /* an earlier block that has the same lanes, or NO_BLOCK */
    bool may_be_empty;
    bool guarded; /* skipped when empty */

    /* For the first block of a segment: */
    block_set targets;  /* the segments that may come next */
    block_set leaving;  /* where lanes may be when they leave it */
    bool unanimous;     /* all vectors choose the same target */
    bool runs_once;     /* it does nothing for any item of its own, so one vector stands for all */
    LLVMValueRef limit; /* if set, only items whose local id in x is below this have work in it */
    bound_test limit_test;
} block;

/* ---- Plans ----------------------------------------------------------------------------------- */

typedef enum lane_order {
    ORDER_ROWS, /* a vector is a piece of a row in x */
    ORDER_FLAT, /* a vector is consecutive linear local ids, and may span rows */
} lane_order;

typedef struct variant {
    unsigned lanes; /* a power of two up to CPU_STATE_LANES; one gives scalar code */
    lane_order order;
    bool whole;       /* every vector starts with all its lanes active */
    bool aligned;     /* whole, and at a multiple of the lanes in the range's ids */
    uint32_t size[3]; /* of the groups that it serves, where that is not zero */
} variant;

/* A condition that an item must meet to do anything. Rows are clipped to the items that do. */
typedef struct guard {
    LLVMValueRef condition;
    bool holds; /* its value in those items */
    enum { GUARD_ROW, GUARD_BELOW, GUARD_NOT_BELOW, GUARD_RANGE } kind;
    /* But for the first kind: a value of stride one, and its bound. A range starts at zero. */
    LLVMValueRef value, bound;
    bound_test test;
} guard;

typedef struct plan {
    const source *source;
    variant variant;
    block *blocks;
    uint32_t end; /* the number of blocks; one more stands for having returned */
    node *nodes;
    struct {
        LLVMValueRef key;
        uint32_t value;
    } *node_index;

    guard *guards;
    uint64_t item_bytes; /* of global memory that only this item touches; an estimate from below */
    bool has_streamed_stores, has_prefetches;
    const node *aligned_store; /* if set, rows are cut so that this fills whole cache lines */
    LLVMTypeRef tally_type;    /* that of all tallied additions, if there are any */
} plan;

bool plan_create(plan *p, const source *s, variant v, falx_error **err);
void plan_free(plan *p);

/* Null for constants and arguments. */
node *plan_node(plan *p, LLVMValueRef value);
shape shape_of(plan *p, LLVMValueRef value);

static inline bool is_uniform(plan *p, LLVMValueRef value) {
    return shape_of(p, value).kind == SHAPE_UNIFORM;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_PHI(it, p, index)                              \
    for (node *it = (p)->nodes + (p)->blocks[index].first_node; \
         it < (p)->nodes + (p)->blocks[index].end_node && LLVMIsAPHINode(it->instruction); it++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Whether rows are cut so that global ids are unbroken. Barriers and sub-groups fix the vectors. */
static inline bool cuts_rows(const plan *p) {
    return !p->source->has_barrier && !p->source->has_sub_groups && !p->variant.whole &&
           p->source->uses_id[0];
}

/* ---- The steps of plan_create ---------------------------------------------------------------- */

/* order.c */
bool order_blocks(plan *p, falx_error **err);

/* shape.c. The update functions return whether anything changed. */
bool update_shapes(plan *p);
/* The operand that a RULE_CLAMP or RULE_SELECT follows; for a select, 0 if it follows both. */
unsigned followed_operand(plan *p, LLVMValueRef instruction);

/* guards.c */
void find_guards(plan *p);
/* Whether the value can be computed ahead of a row: it follows from ids and arguments alone. */
bool can_foresee(plan *p, LLVMValueRef value);

/* traffic.c: marks the accesses that are prefetched, streamed or tallied. */
void plan_traffic(plan *p);

/* frontier.c */
void cut_segments(plan *p);
bool update_frontiers(plan *p);
void choose_masks(plan *p);
bool set_contains(block_set set, uint32_t member);
bool block_diverges(plan *p, uint32_t index, extent among);
/* Where control goes from a block that sends lanes to `first` and `second`, or to NO_BLOCK. */
uint32_t next_block(const plan *p, uint32_t from, uint32_t first, uint32_t second);

static inline bool starts_segment(const plan *p, uint32_t index) {
    return p->blocks[index].segment == index;
}

/* Whether it is a phi whose edges write to the vector's record. */
static inline bool arrives_in_record(const plan *p, const node *n) {
    return LLVMIsAPHINode(n->instruction) && !n->shape.shared && starts_segment(p, n->block);
}

/* Whether later segments read it there. */
static inline bool is_kept_in_place(const plan *p, const node *n) {
    return arrives_in_record(p, n) && n->rule != RULE_GUESS;
}
