/* Loads and stores whose addresses differ between lanes.
 *
 * Lanes whose addresses are a few elements apart cover one run of memory, which is accessed as one
 * long vector under a mask that leaves out the gaps and the inactive lanes. Everything else, and a
 * run whose check fails, is gathered or scattered. */
#include <stdlib.h>

#include "compiler/cpu/bundle.h"

/* A gather beats a run that is used more thinly than one element in this many. */
enum { MAX_SPARSENESS = 4 };

static unsigned span_of(const bundle *b) { return (unsigned)(llabs(b->address.stride) / b->size); }

/* A load may read its gaps if they share an aligned piece, and so a page, with its members. */
static bool has_gaps(const bundle *b) {
    for (const member *m = b->members; !b->stores && m < b->members + b->count; m++)
        if (m->offset == b->lowest &&
            LLVMGetAlignment(m->instruction) >= llabs(b->address.stride) &&
            is_power_of_two(span_of(b)))
            return false;
    return b->count < span_of(b);
}

static bool covers_run(const bundle *b) {
    return b->address.kind == SHAPE_LINEAR && b->address.stride % b->size == 0 &&
           llabs(b->address.stride) <= b->size * MIN(MAX_SPAN, MAX_SPARSENESS * b->count);
}

/* ---- Runs ------------------------------------------------------------------------------------ */

static const node *leader_of(emitter *e, const bundle *b) {
    return plan_node(e->plan, b->members[0].instruction);
}

/* Of a stencil's three neighbouring vectors at least two span cache lines, and load at half the
 * speed. So a side is made of the centre, whose load LLVM shares, and one more element. */
static LLVMValueRef load_beside(emitter *e, const bundle *b, LLVMTypeRef type, LLVMValueRef start,
                                int to_centre) {
    int indices[CPU_STATE_LANES], lanes = (int)e->lanes;
    for (int lane = 0; lane < lanes; lane++)
        indices[lane] = to_centre > 0 ? lanes - 1 + lane : lane + 1;
    LLVMValueRef centre = unaligned(
        LLVMBuildLoad2(e->builder, type, add_bytes(e, start, int64(e, to_centre * b->size)), ""));
    LLVMValueRef end = add_bytes(e, start, int64(e, to_centre > 0 ? 0 : (lanes - 1) * b->size));
    end = unaligned(LLVMBuildLoad2(e->builder, LLVMGetElementType(type), end, ""));
    LLVMSetVolatile(end, true); /* or LLVM makes one load of the two again */
    end = splat(e, end);
    return to_centre > 0 ? permute(e, end, centre, indices, e->lanes)
                         : permute(e, centre, end, indices, e->lanes);
}

static LLVMValueRef load_masked(emitter *e, const bundle *b, LLVMTypeRef type, LLVMValueRef start,
                                LLVMValueRef mask) {
    prefetch_after(e, leader_of(e, b), start, type);
    int to_centre = e->level == CPU_AVX512 ? leader_of(e, b)->to_centre : 0;
    if (is_full(mask))
        return to_centre ? load_beside(e, b, type, start, to_centre)
                         : unaligned(LLVMBuildLoad2(e->builder, type, start, ""));
    if (!to_centre || !e->is_bare)
        return masked_access(e, "llvm.masked.load", type, start, mask, NULL);
    /* There, LLVM mostly finds the mask to be full. */
    choice c = choice_begin(e, all_lanes(e, mask));
    choice_otherwise(e, &c, load_beside(e, b, type, start, to_centre));
    return choice_end(e, &c, masked_access(e, "llvm.masked.load", type, start, mask, NULL));
}

static void store_cached(emitter *e, const bundle *b, LLVMValueRef run, LLVMValueRef start,
                         LLVMValueRef mask) {
    prefetch_after(e, leader_of(e, b), start, LLVMTypeOf(run));
    if (is_full(mask)) unaligned(LLVMBuildStore(e->builder, run, start));
    else masked_access(e, "llvm.masked.store", LLVMTypeOf(run), start, mask, run);
}

static void store_masked(emitter *e, const bundle *b, LLVMValueRef run, LLVMValueRef start,
                         LLVMValueRef mask) {
    if (!leader_of(e, b)->streamed || has_gaps(b) || e->never_full || e->is_bare ||
        LLVMStoreSizeOfType(e->layout, LLVMTypeOf(run)) % CACHE_LINE) {
        store_cached(e, b, run, start, mask);
        return;
    }
    choice c = choice_begin(e, LLVMBuildNot(e->builder, can_stream(e, start), ""));
    store_cached(e, b, run, start, mask);
    choice_otherwise(e, &c, NULL);
    store_streaming(e, run, start);
    choice_end(e, &c, NULL);
}

/* Where a lane's element of a member lies in the run. */
static int run_index(emitter *e, const bundle *b, unsigned index, unsigned lane) {
    unsigned step = b->address.stride < 0 ? e->lanes - 1 - lane : lane;
    return (int)(step * span_of(b) + position_of(b, &b->members[index]));
}

/* Spreads over the run the members' vectors, which lie `apart` elements apart in `joined`. */
static LLVMValueRef spread(emitter *e, const bundle *b, LLVMValueRef joined, unsigned apart) {
    if (b->address.stride == b->size) return joined;
    int indices[CPU_STATE_LANES * MAX_SPAN];
    unsigned length = e->lanes * span_of(b);
    for (unsigned i = 0; i < length; i++) indices[i] = (int)LLVMGetVectorSize(LLVMTypeOf(joined));
    for (unsigned i = 0; i < b->count; i++)
        for (unsigned lane = 0; lane < e->lanes; lane++)
            indices[run_index(e, b, i, lane)] = (int)(i * apart + lane);
    return permute(e, joined, LLVMConstNull(LLVMTypeOf(joined)), indices, length);
}

static void store_run(emitter *e, const bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMValueRef pieces[MAX_SPAN];
    LLVMTypeRef type = LLVMTypeOf(b->members[0].value);
    unsigned count = 1;
    while (count < b->count) count *= 2;
    for (unsigned i = 0; i < count; i++)
        pieces[i] = i < b->count ? LLVMBuildBitCast(e->builder, b->members[i].value, type, "")
                                 : LLVMGetPoison(type);
    LLVMValueRef run = spread(e, b, concatenate(e, pieces, count), e->lanes);
    store_masked(e, b, run, start, mask);
}

static void load_run(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMTypeRef type =
        LLVMVectorType(access_type(b->members[0].instruction), e->lanes * span_of(b));
    LLVMValueRef run = load_masked(e, b, type, start, mask);
    for (unsigned i = 0; i < b->count; i++) {
        int indices[CPU_STATE_LANES];
        for (unsigned lane = 0; lane < e->lanes; lane++) indices[lane] = run_index(e, b, i, lane);
        LLVMValueRef value =
            b->address.stride == b->size ? run : permute(e, run, NULL, indices, e->lanes);
        b->members[i].value = LLVMBuildBitCast(
            e->builder, value, widen(e, access_type(b->members[i].instruction)), "");
    }
}

static LLVMValueRef last_active_value(emitter *e, LLVMValueRef values) {
    LLVMValueRef above = intrinsic(e, "llvm.ctlz", mask_bits(e, e->mask), LLVMConstAllOnes(e->i1));
    return LLVMBuildExtractElement(e->builder, values, binary(e, LLVMSub, int64(e, 63), above), "");
}

/* One round of a transposition. log2(count) of them turn members into a run, or with `back`, a run
 * into members, in far fewer steps than LLVM finds. */
static void zip_pieces(emitter *e, LLVMValueRef *pieces, unsigned count, bool back) {
    LLVMValueRef zipped[MAX_SPAN];
    for (unsigned i = 0; i < count; i++) {
        unsigned pair = i / 2, second = i % 2, half = count / 2;
        int indices[CPU_STATE_LANES];
        for (unsigned k = 0; k < e->lanes; k++)
            indices[k] =
                (int)(back ? 2 * k + second : k % 2 * e->lanes + (second * e->lanes + k) / 2);
        if (back)
            zipped[second * half + pair] =
                permute(e, pieces[2 * pair], pieces[2 * pair + 1], indices, e->lanes);
        else zipped[i] = permute(e, pieces[pair], pieces[half + pair], indices, e->lanes);
    }
    memcpy(pieces, zipped, count * sizeof(LLVMValueRef));
}

static void access_transposed(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMValueRef pieces[MAX_SPAN] = {0};
    LLVMTypeRef type = widen(e, access_type(b->members[0].instruction));
    unsigned count = span_of(b);
    for (member *m = b->members; b->stores && m < b->members + b->count; m++)
        pieces[position_of(b, m)] = LLVMBuildBitCast(e->builder, m->value, type, "");
    for (unsigned n = 1; b->stores && n < count; n *= 2) zip_pieces(e, pieces, count, false);
    for (unsigned i = 0; i < count; i++) {
        int owners[CPU_STATE_LANES];
        for (unsigned k = 0; k < e->lanes; k++) owners[k] = (int)((i * e->lanes + k) / count);
        LLVMValueRef active = permute(e, mask, NULL, owners, e->lanes);
        LLVMValueRef address = add_bytes(e, start, int64(e, b->size * e->lanes * i));
        if (b->stores) store_masked(e, b, pieces[i], address, active);
        else pieces[i] = load_masked(e, b, type, address, active);
    }
    for (unsigned n = 1; !b->stores && n < count; n *= 2) zip_pieces(e, pieces, count, true);
    for (member *m = b->members; !b->stores && m < b->members + b->count; m++)
        m->value = LLVMBuildBitCast(e->builder, pieces[position_of(b, m)],
                                    widen(e, access_type(m->instruction)), "");
}

/* The members of a uchar4, say, are best taken from one integer, as x86 is poor at moving bytes. */
static bool fills_integer(const bundle *b) {
    return b->size < 4 && span_of(b) > 1 && !has_gaps(b) &&
           (b->address.stride == 2 || b->address.stride == 4 || b->address.stride == 8);
}

static void access_integers(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMTypeRef type = widen(e, LLVMIntTypeInContext(e->context, 8 * (unsigned)b->address.stride));
    if (b->stores) store_masked(e, b, pack_members(e, b, type), start, mask);
    else unpack_members(e, b, load_masked(e, b, type, start, mask));
}

static void access_run(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    if (fills_integer(b)) access_integers(e, b, start, mask);
    else if (b->address.stride > b->size && is_power_of_two(span_of(b)) && !has_gaps(b))
        access_transposed(e, b, start, mask);
    else if (b->stores) store_run(e, b, start, spread(e, b, mask, 0));
    else load_run(e, b, start, spread(e, b, mask, 0));
}

/* From the first lane's lowest member to the start of the run. */
static int64_t run_offset(emitter *e, const bundle *b) {
    return MIN(b->address.stride, 0) * (e->lanes - 1);
}

static LLVMValueRef run_start(emitter *e, const bundle *b) {
    return add_bytes(e, base_of(e, b->pointer), int64(e, b->lowest + run_offset(e, b)));
}

/* AVX2's masked stores exist, but some processors take tens of cycles over them. */
static bool has_masked_access(emitter *e, const bundle *b) {
    return e->level == CPU_AVX512 ||
           (e->level == CPU_AVX2 && b->size >= 4 && (!b->stores || has_gaps(b) || e->never_full));
}

/* ---- Runs that may not be there -------------------------------------------------------------- */

static void access_single(emitter *e, bundle *b, LLVMValueRef mask) {
    member *only = &b->members[0];
    LLVMValueRef address = base_of(e, b->pointer);
    if (b->address.stride) access_run(e, b, run_start(e, b), mask);
    else if (b->stores)
        unaligned(LLVMBuildStore(e->builder, last_active_value(e, only->value), address));
    else
        only->value = splat(
            e, unaligned(LLVMBuildLoad2(e->builder, access_type(only->instruction), address, "")));
}

static void try_single(emitter *e, bundle *b, LLVMValueRef possible, LLVMValueRef mask) {
    choice c = choice_begin(e, possible);
    access_single(e, b, mask);
    choice_otherwise(e, &c, b->stores ? NULL : b->members[0].value);
    access_scattered(e, b, e->never_full || b->address.stride);
    b->members[0].value = choice_end(e, &c, b->stores ? NULL : b->members[0].value);
}

/* Copies the active lanes' members between their true places and a run on the stack. */
static void copy_stand_in(emitter *e, const bundle *b, LLVMValueRef possible,
                          LLVMValueRef stand_in) {
    choice c = choice_begin(e, possible);
    choice_otherwise(e, &c, NULL);
    LLVMValueRef pointer = vector_of(e, b->pointer);
    lane_loop loop = lane_loop_begin(e, &pointer, (LLVMTypeRef[]){LLVMTypeOf(b->pointer)}, 1);
    LLVMValueRef own =
        add_bytes(e, stand_in, binary(e, LLVMMul, loop.lane, int64(e, b->address.stride)));
    bool whole = b->count == span_of(b);
    for (unsigned i = 0; i < (whole ? 1 : b->count); i++) {
        int64_t offset = whole ? b->lowest : b->members[i].offset;
        LLVMValueRef real = add_bytes(e, pointer, int64(e, offset));
        LLVMValueRef copy = add_bytes(e, own, int64(e, offset - b->lowest - run_offset(e, b)));
        LLVMBuildMemCpy(e->builder, b->stores ? real : copy, 1, b->stores ? copy : real, 1,
                        int64(e, b->size * (whole ? b->count : 1)));
    }
    lane_loop_end(e, &loop, NULL);
    choice_end(e, &c, NULL);
}

/* A gather for each member would be a lot of code for a rare case. */
static void try_several(emitter *e, bundle *b, LLVMValueRef possible, LLVMValueRef mask) {
    LLVMTypeRef type = LLVMArrayType2(e->i8, (uint64_t)llabs(b->address.stride) * e->lanes);
    LLVMValueRef stand_in =
        LLVMBuildPointerCast(e->builder, scratch_memory(e, type, 0), LLVMTypeOf(b->pointer), "");
    if (!b->stores) copy_stand_in(e, b, possible, stand_in);
    access_run(e, b, pick(e, possible, run_start(e, b), stand_in), mask);
    if (b->stores) copy_stand_in(e, b, possible, stand_in);
}

void access_bundle(emitter *e, bundle *b) {
    bool needs_all = b->address.stride && !has_masked_access(e, b);
    if ((b->address.kind != SHAPE_UNIFORM && !covers_run(b)) ||
        (needs_all && (has_gaps(b) || e->never_full))) {
        access_scattered(e, b, e->never_full);
        return;
    }
    LLVMValueRef possible = valid_of(e, b->pointer);
    if (needs_all) possible = both(e, all_lanes(e, e->mask), possible);
    LLVMValueRef mask = needs_all ? LLVMConstAllOnes(e->mask_type) : e->mask;
    if (b->count > 1) {
        if (is_full(possible)) access_run(e, b, run_start(e, b), mask);
        else try_several(e, b, possible, mask);
    } else {
        if (is_full(possible)) access_single(e, b, mask);
        else try_single(e, b, possible, mask);
    }
}
