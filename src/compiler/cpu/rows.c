/* The loops over a group's rows, and over the vectors of a row.
 *
 * Where the plan cuts rows, they are first cut into pieces whose ids are unbroken, and nearly
 * always that is one piece. In each row a piece is clipped to the items that pass the guards. Its
 * first vector is then made shorter, if that brings the others to the start of a cache line. */
#include "compiler/cpu/emit.h"

enum {
    MIN_ALIGNED_VECTORS = 8, /* aligning a row costs up to one vector more */
    MAX_BARE_INSTRUCTIONS = 48,
};

#define ID_WINDOW ((int64_t)1 << 31)

typedef struct vector_loop {
    void (*body)(emitter *, uint32_t);
    uint32_t segment;
} vector_loop;

/* The items [first, end) of a row, or of the flattened group. */
typedef struct stretch {
    LLVMValueRef first, end;
    LLVMValueRef first_step; /* the items in its first vector */
} stretch;

/* ---- Vectors --------------------------------------------------------------------------------- */

/* Exact for these ranges: the half keeps the product away from every integer. */
static LLVMValueRef divide_ids(emitter *e, LLVMValueRef ids, LLVMValueRef size) {
    LLVMTypeRef real = LLVMDoubleTypeInContext(e->context);
    LLVMValueRef inverse =
        binary(e, LLVMFDiv, LLVMConstReal(real, 1), LLVMBuildSIToFP(e->builder, size, real, ""));
    LLVMValueRef centres = binary(e, LLVMFAdd, LLVMBuildSIToFP(e->builder, ids, widen(e, real), ""),
                                  splat(e, LLVMConstReal(real, 0.5)));
    return LLVMBuildFPToSI(e->builder, binary(e, LLVMFMul, centres, splat(e, inverse)),
                           LLVMTypeOf(ids), "");
}

static void split_linear_ids(emitter *e, LLVMValueRef first) {
    LLVMValueRef rest = linear_vector(e, first, 1, e->i32);
    for (unsigned axis = 0; axis < 3; axis++) {
        LLVMValueRef id = rest;
        if (axis < 2) {
            LLVMValueRef size = int_cast(e, e->group.size[axis], e->i32, false);
            rest = divide_ids(e, id, size);
            id = binary(e, LLVMSub, id, binary(e, LLVMMul, rest, splat(e, size)));
        }
        e->vector.local_id[axis] = int_cast(e, id, widen(e, e->i64), false);
    }
}

/* Whether a row has work for a vector at `at`. */
static LLVMValueRef has_vector(emitter *e, const block *segment, LLVMValueRef at,
                               LLVMValueRef end) {
    LLVMValueRef inside = compare(e, LLVMIntULT, at, end);
    if (!segment->limit) return inside;
    LLVMValueRef id = int_cast(e, at, LLVMTypeOf(e->vector.limit), false);
    LLVMValueRef busy = compare(e, bound_predicate(segment->limit_test), id, e->vector.limit);
    return LLVMIsNull(busy) ? busy : binary(e, LLVMAnd, inside, busy);
}

static void start_at(emitter *e, LLVMValueRef first) {
    LLVMValueRef narrow = int_cast(e, binary(e, LLVMAdd, e->group.origin[0], first), e->i32, true);
    e->vector.narrow_origin = binary(e, LLVMSub, int_cast(e, narrow, e->i64, true), first);
    e->vector.local_id[0] = first;
}

static void run_vector(emitter *e, const vector_loop *loop, LLVMValueRef at, LLVMValueRef mask) {
    e->vector.local_id[0] = at;
    if (e->plan->variant.order == ORDER_FLAT) split_linear_ids(e, at);
    e->vector.mask = mask;
    e->vector_done = new_block(e);
    loop->body(e, loop->segment);
    continue_in(e, e->vector_done);
}

/* In the nearest caches, masks, prefetches and the test for streaming would be most of the work of
 * a tiny kernel. So it gets a second loop without them, for the whole vectors in mid-row. */
static bool deserves_bare_loop(const plan *p) {
    for (uint32_t i = 0; i < p->end; i++)
        if (p->blocks[i].latch != NO_BLOCK) return false;
    return cuts_rows(p) && p->has_prefetches && !p->blocks[0].limit &&
           arrlenu(p->nodes) <= MAX_BARE_INSTRUCTIONS;
}

static void run_bare(emitter *e, const vector_loop *loop, variable position, LLVMValueRef end) {
    LLVMValueRef lanes = int64(e, e->lanes);
    LLVMValueRef stop = pick(e, e->is_near, binary(e, LLVMSub, end, lanes), int64(e, -1));
    choice c = choice_begin(e, compare(e, LLVMIntSLE, variable_load(e, position), stop));
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef at = variable_load(e, position);
    e->is_bare = true;
    run_vector(e, loop, at, LLVMConstAllOnes(e->mask_type));
    e->is_bare = false;
    LLVMValueRef next = count_up(e, at, lanes);
    variable_store(e, position, next);
    loop_end(e, top, compare(e, LLVMIntSLE, next, stop));
    choice_otherwise(e, &c, NULL);
    choice_end(e, &c, NULL);
}

/* Numbers the vectors from `number` on. */
static void run_items(emitter *e, const vector_loop *loop, stretch items, LLVMValueRef number) {
    const block *segment = &e->plan->blocks[loop->segment];
    variable position = counter(e, items.first), numbers = counter(e, number),
             steps = counter(e, items.first_step);
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef at = variable_load(e, position), step = variable_load(e, steps);
    e->vector.number = variable_load(e, numbers);
    LLVMValueRef offset = binary(e, LLVMMul, e->vector.number, int64(e, 0));
    arrput(e->record_steps, offset);
    e->vector.record = add_bytes(e, e->state, offset);
    run_vector(
        e, loop, at,
        e->plan->variant.whole
            ? LLVMConstAllOnes(e->mask_type)
            : first_lanes(e, intrinsic(e, "llvm.umin", binary(e, LLVMSub, items.end, at), step)));

    variable_store(e, numbers, count_up(e, e->vector.number, int64(e, 1)));
    variable_store(e, position, count_up(e, at, step));
    variable_store(e, steps, int64(e, e->lanes));
    if (deserves_bare_loop(e->plan)) run_bare(e, loop, position, items.end);
    /* Where constants show that no second vector is needed, there is no loop. */
    bool is_last =
        segment->runs_once || (LLVMIsNull(items.first) && items.first_step == int64(e, e->lanes) &&
                               LLVMIsNull(has_vector(e, segment, items.first_step, items.end)));
    loop_end(e, top,
             is_last ? LLVMConstNull(e->i1)
                     : has_vector(e, segment, variable_load(e, position), items.end));
}

/* ---- Clipping -------------------------------------------------------------------------------- */

static stretch clip_to_guards(emitter *e, stretch items) {
    LLVMValueRef length = binary(e, LLVMSub, items.end, items.first);
    LLVMValueRef skipped = int64(e, 0), count = length;
    for (const guard *g = e->plan->guards; g < e->plan->guards + arrlenu(e->plan->guards); g++) {
        if (g->kind == GUARD_ROW) {
            foresee(e, g->condition);
            LLVMValueRef value = LLVMBuildFreeze(e->builder, single_of(e, g->condition), "");
            count =
                g->holds ? pick(e, value, count, int64(e, 0)) : pick(e, value, int64(e, 0), count);
            continue;
        }
        foresee(e, g->value);
        foresee(e, g->bound);
        LLVMValueRef within = count_within(e, g->value, g->bound, g->test, length);
        if (g->kind != GUARD_NOT_BELOW) count = intrinsic(e, "llvm.umin", count, within);
        if (g->kind == GUARD_RANGE)
            within = count_within(e, g->value, LLVMConstNull(LLVMTypeOf(g->bound)),
                                  (bound_test){.is_signed = true}, length);
        if (g->kind != GUARD_BELOW) skipped = intrinsic(e, "llvm.umax", skipped, within);
    }
    items.end = count_up(e, items.first, count);
    items.first = count_up(e, items.first, skipped);
    return items;
}

/* The items of a long stretch before the aligned store reaches a cache line, or else the lanes. */
static LLVMValueRef aligning_step(emitter *e, stretch items) {
    LLVMValueRef pointer = access_pointer(e->plan->aligned_store->instruction);
    LLVMValueRef length = binary(e, LLVMSub, items.end, items.first);
    choice c =
        choice_begin(e, compare(e, LLVMIntUGE, length, int64(e, MIN_ALIGNED_VECTORS * e->lanes)));
    e->vector.local_id[0] = items.first;
    foresee(e, pointer);
    LLVMValueRef address = LLVMBuildFreeze(
        e->builder, LLVMBuildPtrToInt(e->builder, base_of(e, pointer), e->i64, ""), "");
    LLVMValueRef past = binary(e, LLVMUDiv, binary(e, LLVMURem, address, int64(e, CACHE_LINE)),
                               int64(e, shape_of(e->plan, pointer).stride));
    choice_otherwise(e, &c, binary(e, LLVMSub, items.first_step, past));
    return choice_end(e, &c, items.first_step);
}

static void run_row(emitter *e, const vector_loop *loop, stretch items, LLVMValueRef number) {
    start_at(e, items.first);
    choice c = {0};
    if (e->plan->guards) {
        items = clip_to_guards(e, items);
        c = choice_begin(e, compare(e, LLVMIntULT, items.first, items.end));
    }
    if (e->plan->aligned_store) items.first_step = aligning_step(e, items);
    run_items(e, loop, items, number);
    if (!e->plan->guards) return;
    choice_otherwise(e, &c, NULL);
    choice_end(e, &c, NULL);
}

/* ---- Rows ------------------------------------------------------------------------------------ */

static void run_rows(emitter *e, const vector_loop *loop, stretch items) {
    const LLVMValueRef *size = e->group.size;
    LLVMValueRef zero = int64(e, 0), rows = binary(e, LLVMMul, size[1], size[2]);
    if (e->plan->blocks[loop->segment].runs_once || rows == int64(e, 1)) {
        e->vector.local_id[1] = e->vector.local_id[2] = zero;
        run_row(e, loop, items, zero);
        return;
    }
    LLVMValueRef per_row = binary(e, LLVMUDiv, binary(e, LLVMAdd, size[0], int64(e, e->lanes - 1)),
                                  int64(e, e->lanes));
    variable y = counter(e, zero), z = counter(e, zero), row = counter(e, zero);
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef current = variable_load(e, row);
    bool is_flat = size[2] == int64(e, 1);
    e->vector.local_id[1] = is_flat ? current : variable_load(e, y);
    e->vector.local_id[2] = is_flat ? zero : variable_load(e, z);
    run_row(e, loop, items, binary(e, LLVMMul, current, per_row));

    LLVMValueRef slice_done = count_digit(e, y, LLVMConstAllOnes(e->i1), size[1]);
    variable_store(e, z,
                   count_up(e, e->vector.local_id[2], int_cast(e, slice_done, e->i64, false)));
    LLVMValueRef next = count_up(e, current, int64(e, 1));
    variable_store(e, row, next);
    loop_end(e, top, compare(e, LLVMIntULT, next, rows));
}

/* Where a row that goes on from `first` ends, or its ids reach a multiple of 2^31, with the range's
 * offset or without. */
static LLVMValueRef unbroken_end(emitter *e, LLVMValueRef first) {
    LLVMValueRef origins[] = {e->group.origin[0], e->group.before}, end = e->group.size[0];
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        LLVMValueRef id = binary(e, LLVMAdd, origins[i], first);
        LLVMValueRef room = binary(e, LLVMSub, int64(e, ID_WINDOW),
                                   binary(e, LLVMAnd, id, int64(e, ID_WINDOW - 1)));
        end = intrinsic(e, "llvm.umin", end, binary(e, LLVMAdd, first, room));
    }
    return end;
}

void for_each_vector(emitter *e, void (*body)(emitter *, uint32_t), uint32_t segment) {
    const LLVMValueRef *size = e->group.size;
    vector_loop loop = {body, segment};
    stretch items = {int64(e, 0), size[0], int64(e, e->lanes)};
    if (e->plan->variant.order == ORDER_FLAT) {
        items.end = binary(e, LLVMMul, size[0], binary(e, LLVMMul, size[1], size[2]));
        run_row(e, &loop, items, items.first);
    } else if (!cuts_rows(e->plan)) {
        run_rows(e, &loop, items);
    } else {
        variable x = counter(e, items.first);
        LLVMBasicBlockRef top = loop_begin(e);
        items.first = variable_load(e, x);
        items.end = unbroken_end(e, items.first);
        run_rows(e, &loop, items);
        variable_store(e, x, items.end);
        loop_end(e, top, compare(e, LLVMIntULT, items.end, size[0]));
    }
}
