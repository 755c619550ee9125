/* Writes the function that a plan describes.
 *
 *     entry.c    the loop over groups; ids and sizes
 *     rows.c     the loops over a group's rows and vectors
 *     control.c  segments, blocks, masks and phis
 *     compute.c  arithmetic                    linear.c  the bases of linear values
 *     memory.c   runs of loads and stores      atomic.c  atomics
 *     gather.c   scattered ones                tally.c   additions that wait
 *     bundle.c   which accesses go together    calls.c   intrinsics, SLEEF and shuffles
 *     lanes.c    what those build with         cache.c   prefetches and streaming stores
 *
 * Inactive lanes may hold anything, poison included. They never reach memory or a mask. */
#pragma once

#include "compiler/cpu/plan.h"

/* LLVM's scheduler takes quadratic time over the accesses in a block. */
enum { MAX_SPELLED_OUT = 12 };

/* A value in the new function. Which parts it has follows from its shape. */
typedef struct parts {
    LLVMValueRef scalar; /* uniform: the value; linear: the base */
    LLVMValueRef vector; /* varying or checked: the value of each lane */
    LLVMValueRef valid;  /* checked: whether the base describes them */
} parts;

/* On the stack, where LLVM will promote it, or else in the vector's record in `state`. */
typedef struct variable {
    LLVMTypeRef type; /* null if there is no such variable */
    LLVMValueRef stack;
    uint64_t offset;
} variable;

typedef struct home {
    variable scalar, vector, valid;
} home;

typedef struct node_code {
    parts value;
    uint32_t fetched_in; /* outside its segment, the block in which `value` is usable */
    bool done;           /* built together with an earlier instruction */
    const node *leader;  /* the first of the stores that it is built with */
    home incoming;       /* for a phi */
    home kept;
} node_code;

typedef struct block_code {
    LLVMBasicBlockRef start;
    LLVMBasicBlockRef segment_start; /* ahead of the loop over vectors */
    LLVMValueRef mask;
    variable pending; /* the lanes that wait at it */
} block_code;

typedef struct group_values {
    LLVMValueRef id[3];
    LLVMValueRef origin[3]; /* the global id of its first item */
    LLVMValueRef before;    /* that in x, less the offset */
    LLVMValueRef size[3];   /* less any items that overhang the range */
} group_values;

typedef struct vector_values {
    LLVMValueRef local_id[3];   /* of lane 0 in ORDER_ROWS, and of every lane in ORDER_FLAT */
    LLVMValueRef narrow_origin; /* from the local id in x to the global one, as an int */
    LLVMValueRef number;        /* within the group */
    LLVMValueRef mask;
    LLVMValueRef record;
    LLVMValueRef limit; /* that of the segment, once its first block is built */
} vector_values;

typedef struct scratch {
    LLVMTypeRef type;
    unsigned use;
    LLVMValueRef address;
} scratch;

/* Where a prefetched access has been: in the last vector, and in its segment's run before. */
typedef struct trail {
    const node *key;
    variable latest, previous, distance;
} trail;

typedef struct emitter {
    plan *plan;
    cpu_level level;
    unsigned lanes;
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    LLVMBuilderRef builder;
    LLVMBuilderRef entry_builder; /* ahead of all loops */
    LLVMValueRef function;
    LLVMTypeRef i1, i8, i32, i64, pointer, mask_type;

    LLVMValueRef *arguments;
    LLVMValueRef private_stack, state;
    LLVMValueRef fits_cache, is_near; /* of the launch: in the last cache, and in nearer ones */
    LLVMValueRef rows_are_near;       /* likewise, even if its loops leap through several rows */
    LLVMValueRef ahead; /* how far to prefetch: in runs of a segment with trails, else in bytes */
    trail *trails;
    LLVMValueRef tally_lines, tally_sums;
    LLVMValueRef *record_steps; /* to be given the record's size when that is known */
    uint64_t record_bytes;
    scratch *scratches;
    node_code *nodes;
    block_code *blocks;

    group_values group;
    vector_values vector;
    uint32_t block;
    LLVMValueRef mask;
    bool is_bare;         /* this code only runs in launches that are near */
    bool never_full;      /* this code only runs when some lane is inactive */
    unsigned spelled_out; /* accesses in this block that are an instruction for each lane */
    variable next_segment;
    LLVMBasicBlockRef vector_done;
} emitter;

/* ---- entry.c --------------------------------------------------------------------------------- */

/* Gives `function`, a cpu_entry, its body. Returns the bytes of `state` that it needs per item. */
uint64_t emit_variant(plan *p, cpu_level level, LLVMValueRef function);
LLVMValueRef grid_local_size(LLVMBuilderRef builder, LLVMValueRef function, unsigned axis);
LLVMValueRef grid_row_offset(LLVMBuilderRef builder, LLVMValueRef function);
/* Ids, sizes and addresses: the primitives that have no effect and exchange nothing. */
parts emit_query(emitter *e, LLVMValueRef call, primitive asked);

/* ---- rows.c ---------------------------------------------------------------------------------- */

/* Runs what `body` builds, which ends by going to `vector_done`, for each vector of the group. */
void for_each_vector(emitter *e, void (*body)(emitter *, uint32_t), uint32_t segment);

/* ---- control.c ------------------------------------------------------------------------------- */

/* Runs the kernel for one group. */
void emit_group(emitter *e);
/* A value of the source. An instruction's operands can be fetched anywhere in its code. */
parts fetch(emitter *e, LLVMValueRef value);
/* The value itself, which is uniform or has stride zero. */
LLVMValueRef single_of(emitter *e, LLVMValueRef value);
LLVMValueRef vector_of(emitter *e, LLVMValueRef value);
/* A vector, or just the scalar if the value is uniform. */
LLVMValueRef narrowest_of(emitter *e, LLVMValueRef value);
node_code *code_of(emitter *e, LLVMValueRef instruction);
/* Makes ready for fetching a value that can be foreseen, in a vector that would be `e->vector`. */
void foresee(emitter *e, LLVMValueRef value);

/* ---- Instructions ---------------------------------------------------------------------------- */

parts emit_instruction(emitter *e, const node *n);
/* A copy of the instruction, on the scalars of its operands. */
LLVMValueRef emit_scalar(emitter *e, LLVMValueRef instruction);
/* The value in each lane, computed from the operands' vectors. */
LLVMValueRef emit_vector(emitter *e, LLVMValueRef instruction);
/* A copy of the instruction, run for each active lane in turn. */
LLVMValueRef emit_per_lane(emitter *e, LLVMValueRef instruction);
LLVMValueRef copy_instruction(emitter *e, LLVMValueRef instruction, LLVMValueRef *operands);

/* calls.c. Null if the call has no vector form. */
LLVMValueRef emit_vector_intrinsic(emitter *e, LLVMValueRef call);
LLVMValueRef emit_sleef(emitter *e, LLVMValueRef call);
LLVMValueRef emit_x86(emitter *e, LLVMValueRef call);
LLVMValueRef emit_shuffle(emitter *e, LLVMValueRef call);
LLVMValueRef emit_ballot(emitter *e, LLVMValueRef call);

/* linear.c */
parts emit_linear(emitter *e, const node *n);
/* The parts of a RULE_GUESS whose lanes have these values. */
parts emit_guess(emitter *e, const node *n, LLVMValueRef values);
/* For how many steps of one, up to `most`, a linear value stays within a uniform bound. */
LLVMValueRef count_within(emitter *e, LLVMValueRef value, LLVMValueRef bound, bound_test t,
                          LLVMValueRef most);
/* Compares a value of stride one in scalar code, where that is shorter. Otherwise null. */
LLVMValueRef emit_bound_test(emitter *e, LLVMValueRef comparison);
/* Of a uniform or linear value. */
LLVMValueRef base_of(emitter *e, LLVMValueRef value);
LLVMValueRef valid_of(emitter *e, LLVMValueRef value);
/* base + lane * stride, as a vector of `type`. */
LLVMValueRef linear_vector(emitter *e, LLVMValueRef base, int64_t stride, LLVMTypeRef type);

/* bundle.c: a load or store whose address or value is not uniform. */
LLVMValueRef emit_access(emitter *e, const node *n);
/* atomic.c: a read-modify-write or a compare-exchange. */
LLVMValueRef emit_atomic(emitter *e, LLVMValueRef instruction);

/* cache.c */
void cache_begin(emitter *e, LLVMValueRef range_items, LLVMValueRef group_items);
void cache_end_segment(emitter *e, uint32_t first);
void cache_end(emitter *e);
/* For what follows the access of a `type` at `start`. */
void prefetch_after(emitter *e, const node *n, LLVMValueRef start, LLVMTypeRef type);
/* Whether whole cache lines from `start` on are to go past the cache. */
LLVMValueRef can_stream(emitter *e, LLVMValueRef start);
void store_streaming(emitter *e, LLVMValueRef run, LLVMValueRef start);

/* tally.c: a table that starts empty, is added to, and is then added to memory. */
void tally_begin(emitter *e);
void tally_add(emitter *e, LLVMValueRef pointer, LLVMValueRef amount);
void tally_end(emitter *e);

/* ---- lanes.c --------------------------------------------------------------------------------- */

/* A scalar becomes a vector of the lanes; anything else, an aggregate of its members' forms. */
LLVMTypeRef widen(emitter *e, LLVMTypeRef type);
LLVMValueRef splat(emitter *e, LLVMValueRef value);
/* 0, step, 2 * step and so on. */
LLVMValueRef lane_numbers(emitter *e, LLVMTypeRef type, int64_t step);
/* A select that also takes widened aggregates. */
LLVMValueRef blend(emitter *e, LLVMValueRef mask, LLVMValueRef on, LLVMValueRef off);
/* Element i of the result is element indices[i] of the two vectors laid end to end; -1 for any. */
LLVMValueRef permute(emitter *e, LLVMValueRef a, LLVMValueRef b, const int *indices,
                     unsigned count);
LLVMValueRef resize(emitter *e, LLVMValueRef vector, unsigned first, unsigned count);
/* Joins a power of two of vectors of one type. Overwrites the array. */
LLVMValueRef concatenate(emitter *e, LLVMValueRef *pieces, unsigned count);

/* Whether a flag or a mask is known to be true throughout. */
static inline bool is_full(LLVMValueRef mask) { return mask == LLVMConstAllOnes(LLVMTypeOf(mask)); }
/* A logical and, which ignores `b` wherever `a` is false. For flags and for masks. */
LLVMValueRef both(emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef mask_bits(emitter *e, LLVMValueRef mask);    /* as an i64 */
LLVMValueRef first_lanes(emitter *e, LLVMValueRef count); /* an i64, up to the lanes */
LLVMValueRef any_lane(emitter *e, LLVMValueRef mask);
LLVMValueRef all_lanes(emitter *e, LLVMValueRef mask);

LLVMBasicBlockRef new_block(emitter *e);
void continue_in(emitter *e, LLVMBasicBlockRef next);

/* A loop that runs at least once. */
LLVMBasicBlockRef loop_begin(emitter *e);
void loop_end(emitter *e, LLVMBasicBlockRef top, LLVMValueRef again);

/* Two ways to one result, of which the first is the likely one. The results may be null. */
typedef struct choice {
    LLVMBasicBlockRef otherwise, done, ends[2];
    LLVMValueRef first;
} choice;

choice choice_begin(emitter *e, LLVMValueRef condition);
void choice_otherwise(emitter *e, choice *c, LLVMValueRef result);
LLVMValueRef choice_end(emitter *e, choice *c, LLVMValueRef result);
/* Straight after the end, gives further results. */
LLVMValueRef choice_merge(emitter *e, choice *c, LLVMValueRef first, LLVMValueRef second);

variable stack_variable(emitter *e, LLVMTypeRef type);
variable counter(emitter *e, LLVMValueRef start);                         /* on the stack */
LLVMValueRef count_up(emitter *e, LLVMValueRef value, LLVMValueRef step); /* cannot overflow */
/* Adds `carry` to a digit that wraps at `limit`, and returns the next carry. */
LLVMValueRef count_digit(emitter *e, variable digit, LLVMValueRef carry, LLVMValueRef limit);
variable state_variable(emitter *e, LLVMTypeRef type);
LLVMValueRef variable_load(emitter *e, variable v);
void variable_store(emitter *e, variable v, LLVMValueRef value);
/* Stack memory for use within one instruction's code. Different uses get different memory. */
LLVMValueRef scratch_memory(emitter *e, LLVMTypeRef type, unsigned use);

/* Points inactive lanes at the stack, so that all can be accessed without a branch. */
LLVMValueRef divert_inactive(emitter *e, LLVMValueRef pointers);
/* Puts a vector of numbers or pointers in scratch memory, from where its lanes are taken. */
variable list_lanes(emitter *e, LLVMValueRef vector, unsigned use);
LLVMValueRef listed_lane(emitter *e, variable list, unsigned lane);

/* A loop over the active lanes, lowest first. Each of `values` that is not of its type in `types`
 * is a widened one, and is replaced by that of the current lane. The end gathers `result`, if any.
 */
typedef struct lane_loop {
    LLVMBasicBlockRef done;
    LLVMValueRef bits, lane;
} lane_loop;

lane_loop lane_loop_begin(emitter *e, LLVMValueRef *values, const LLVMTypeRef *types,
                          unsigned count);
LLVMValueRef lane_loop_end(emitter *e, lane_loop *loop, LLVMValueRef result);

static inline unsigned register_bytes(cpu_level level) { return 16u << (level - CPU_SSE42); }

/* Short forms of LLVM's builders. */
static inline LLVMValueRef int64(emitter *e, int64_t value) {
    return LLVMConstInt(e->i64, (uint64_t)value, true);
}
static inline LLVMValueRef binary(emitter *e, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildBinOp(e->builder, opcode, a, b, "");
}
static inline LLVMValueRef compare(emitter *e, LLVMIntPredicate is, LLVMValueRef a,
                                   LLVMValueRef b) {
    return LLVMBuildICmp(e->builder, is, a, b, "");
}
static inline LLVMValueRef pick(emitter *e, LLVMValueRef condition, LLVMValueRef a,
                                LLVMValueRef b) {
    return LLVMBuildSelect(e->builder, condition, a, b, "");
}
static inline LLVMValueRef int_cast(emitter *e, LLVMValueRef value, LLVMTypeRef type,
                                    bool is_signed) {
    return LLVMBuildIntCast2(e->builder, value, type, is_signed, "");
}
static inline LLVMValueRef add_bytes(emitter *e, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMBuildGEP2(e->builder, e->i8, pointer, &bytes, 1, "");
}
/* An intrinsic of one or two operands that is overloaded on the first one's type. */
static inline LLVMValueRef intrinsic(emitter *e, const char *name, LLVMValueRef a, LLVMValueRef b) {
    return build_intrinsic(e->builder, name, (LLVMTypeRef[]){LLVMTypeOf(a)}, 1,
                           (LLVMValueRef[]){a, b}, b ? 2 : 1);
}
/* A scalar, or a vector with this in each element, of the same integer type as `like`. */
LLVMValueRef constant_like(LLVMValueRef like, int64_t value);
