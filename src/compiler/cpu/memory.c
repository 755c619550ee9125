/* Loads and stores whose addresses differ between lanes.
 *
 * Lanes whose addresses are a few elements apart cover one run of memory, which is accessed as one
 * long vector under a mask that leaves out the gaps and the inactive lanes. Neighbouring accesses
 * to the same run, such as the members of a float4, form a bundle and share that vector. Everything
 * else, and a run whose check fails, is gathered or scattered. */
#include <stdlib.h>

#include "compiler/cpu/emit.h"

enum {
    MAX_SPAN = 16,      /* elements from one lane to the next */
    MAX_SPARSENESS = 4, /* a gather beats a run that is used more thinly than one in this many */
    MAX_LOOKAHEAD = 96, /* instructions searched for the rest of a bundle */
};

typedef struct member {
    LLVMValueRef instruction;
    int64_t offset; /* in bytes, from the address of the leading member */
    LLVMValueRef value;
} member;

typedef struct bundle {
    bool stores;
    int64_t size; /* of an element */
    shape address;
    LLVMValueRef pointer; /* of the leading member */
    int64_t lowest, highest;
    member members[MAX_SPAN];
    unsigned count;
} bundle;

static LLVMValueRef unaligned(LLVMValueRef access) {
    LLVMSetAlignment(access, 1);
    return access;
}

static bool is_full(LLVMValueRef mask) { return mask == LLVMConstAllOnes(LLVMTypeOf(mask)); }

/* ---- Gathers and scatters -------------------------------------------------------------------- */

/* `value` is null for a load of `type`. */
static LLVMValueRef masked_access(emitter *e, const char *name, LLVMTypeRef type,
                                  LLVMValueRef address, LLVMValueRef mask, LLVMValueRef value) {
    LLVMTypeRef types[] = {type, LLVMTypeOf(address)};
    LLVMValueRef storing[] = {value, address, mask},
                 loading[] = {address, mask, LLVMConstNull(type)};
    LLVMValueRef call = build_intrinsic(e->builder, name, types, 2, value ? storing : loading, 3);
    return value ? NULL : call;
}

static LLVMValueRef access_lane_by_lane(emitter *e, LLVMTypeRef type, LLVMValueRef pointers,
                                        LLVMValueRef value) {
    LLVMValueRef operands[] = {pointers, value};
    LLVMTypeRef types[] = {LLVMGetElementType(LLVMTypeOf(pointers)), type};
    lane_loop loop = lane_loop_begin(e, operands, types, value ? 2 : 1);
    if (!value)
        return lane_loop_end(e, &loop,
                             unaligned(LLVMBuildLoad2(e->builder, type, operands[0], "")));
    unaligned(LLVMBuildStore(e->builder, operands[1], operands[0]));
    return lane_loop_end(e, &loop, NULL);
}

static LLVMValueRef access_scattered(emitter *e, const bundle *b, const member *m) {
    LLVMTypeRef type = access_type(m->instruction);
    LLVMValueRef pointers = vector_of(e, b->pointer), mask = e->mask;
    if (m->offset) pointers = add_bytes(e, pointers, int64(e, m->offset));
    LLVMValueRef value = b->stores ? m->value : NULL;
    if (b->size < 4 || e->level < (b->stores ? CPU_AVX512 : CPU_AVX2)) {
        /* A loop is the least code for a path that seldom runs. On a busy one, inactive lanes go to
         * the stack instead, and LLVM spells the access out without a branch. */
        if (b->address.kind == SHAPE_LINEAR &&
            llabs(b->address.stride) <= b->size * MAX_SPARSENESS * b->count)
            return access_lane_by_lane(e, type, pointers, value);
        LLVMValueRef elsewhere = LLVMBuildPointerCast(e->builder, scratch_memory(e, e->i64, 0),
                                                      LLVMTypeOf(b->pointer), "");
        pointers = pick(e, mask, pointers, splat(e, elsewhere));
        mask = LLVMConstAllOnes(e->mask_type);
    }
    return masked_access(e, b->stores ? "llvm.masked.scatter" : "llvm.masked.gather",
                         widen(e, type), pointers, mask, value);
}

/* ---- Runs ------------------------------------------------------------------------------------ */

static LLVMValueRef load_masked(emitter *e, LLVMTypeRef type, LLVMValueRef start,
                                LLVMValueRef mask) {
    return is_full(mask) ? unaligned(LLVMBuildLoad2(e->builder, type, start, ""))
                         : masked_access(e, "llvm.masked.load", type, start, mask, NULL);
}

static void store_masked(emitter *e, LLVMValueRef run, LLVMValueRef start, LLVMValueRef mask) {
    if (is_full(mask)) unaligned(LLVMBuildStore(e->builder, run, start));
    else masked_access(e, "llvm.masked.store", LLVMTypeOf(run), start, mask, run);
}

static unsigned span_of(const bundle *b) { return (unsigned)(llabs(b->address.stride) / b->size); }

static bool covers_run(const bundle *b) {
    return b->address.kind == SHAPE_LINEAR && b->address.stride % b->size == 0 &&
           llabs(b->address.stride) <= b->size * MIN(MAX_SPAN, MAX_SPARSENESS * b->count);
}

/* Where a lane's element of a member lies in the run. */
static int run_index(emitter *e, const bundle *b, unsigned index, unsigned lane) {
    unsigned step = b->address.stride < 0 ? e->lanes - 1 - lane : lane;
    return (int)(step * span_of(b) + (b->members[index].offset - b->lowest) / b->size);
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
    store_masked(e, run, start, mask);
}

static void load_run(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMTypeRef type =
        LLVMVectorType(access_type(b->members[0].instruction), e->lanes * span_of(b));
    LLVMValueRef run = load_masked(e, type, start, mask);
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

/* The members of a uchar4, say, are best taken from one integer, as x86 is poor at moving bytes. */
static bool fills_integer(const bundle *b) {
    return b->size < 4 && b->count > 1 && b->count == span_of(b) &&
           (b->address.stride == 2 || b->address.stride == 4 || b->address.stride == 8);
}

static void access_integers(emitter *e, bundle *b, LLVMValueRef start, LLVMValueRef mask) {
    LLVMTypeRef whole = widen(e, LLVMIntTypeInContext(e->context, 8 * (unsigned)b->address.stride));
    LLVMTypeRef piece = widen(e, LLVMIntTypeInContext(e->context, 8 * (unsigned)b->size));
    LLVMValueRef packed = b->stores ? LLVMConstNull(whole) : load_masked(e, whole, start, mask);
    for (member *m = b->members; m < b->members + b->count; m++) {
        LLVMValueRef shift = constant_like(packed, 8 * (m->offset - b->lowest));
        if (b->stores) {
            LLVMValueRef bits =
                LLVMBuildBitCast(e->builder, LLVMBuildFreeze(e->builder, m->value, ""), piece, "");
            packed = binary(e, LLVMOr, packed,
                            binary(e, LLVMShl, int_cast(e, bits, whole, false), shift));
        } else {
            LLVMValueRef bits = int_cast(e, binary(e, LLVMLShr, packed, shift), piece, false);
            m->value =
                LLVMBuildBitCast(e->builder, bits, widen(e, access_type(m->instruction)), "");
        }
    }
    if (b->stores) store_masked(e, packed, start, mask);
}

static void access_run(emitter *e, bundle *b, LLVMValueRef mask) {
    LLVMValueRef start = base_of(e, b->pointer);
    member *only = &b->members[0];
    if (b->address.stride == 0) {
        if (b->stores)
            unaligned(LLVMBuildStore(e->builder, last_active_value(e, only->value), start));
        else
            only->value = splat(e, unaligned(LLVMBuildLoad2(
                                       e->builder, access_type(only->instruction), start, "")));
        return;
    }
    start = add_bytes(e, start, int64(e, b->lowest + MIN(b->address.stride, 0) * (e->lanes - 1)));
    if (fills_integer(b)) access_integers(e, b, start, mask);
    else if (b->stores) store_run(e, b, start, spread(e, b, mask, 0));
    else load_run(e, b, start, spread(e, b, mask, 0));
}

/* AVX2's masked stores exist, but some processors take tens of cycles over them. */
static bool has_masked_access(emitter *e, const bundle *b) {
    return e->level == CPU_AVX512 ||
           (e->level == CPU_AVX2 && b->size >= 4 && (!b->stores || b->count < span_of(b)));
}

static void access_each_member(emitter *e, bundle *b) {
    for (unsigned i = 0; i < b->count; i++) {
        LLVMValueRef loaded = access_scattered(e, b, &b->members[i]);
        if (!b->stores) b->members[i].value = loaded;
    }
}

static void access_bundle(emitter *e, bundle *b) {
    bool needs_all = b->address.stride && !has_masked_access(e, b);
    if ((b->address.kind != SHAPE_UNIFORM && !covers_run(b)) ||
        (needs_all && b->count < span_of(b))) {
        access_each_member(e, b);
        return;
    }
    LLVMValueRef possible = valid_of(e, b->pointer);
    if (needs_all) possible = both(e, all_lanes(e, e->mask), possible);
    LLVMValueRef mask = needs_all ? LLVMConstAllOnes(e->mask_type) : e->mask;
    if (is_full(possible)) {
        access_run(e, b, mask);
        return;
    }
    choice c = choice_begin(e, possible);
    bundle fast = *b;
    access_run(e, &fast, mask);
    choice_otherwise(e, &c, NULL);
    access_each_member(e, b);
    LLVMBasicBlockRef ends[] = {c.first_end, LLVMGetInsertBlock(e->builder)};
    choice_end(e, &c, NULL);
    for (unsigned i = 0; !b->stores && i < b->count; i++) {
        LLVMValueRef values[] = {fast.members[i].value, b->members[i].value};
        b->members[i].value = LLVMBuildPhi(e->builder, LLVMTypeOf(values[0]), "");
        LLVMAddIncoming(b->members[i].value, values, ends, 2);
    }
}

/* ---- Bundles --------------------------------------------------------------------------------- */

static bool is_vector_element(emitter *e, LLVMTypeRef type) {
    uint64_t bits = is_scalar_type(type) ? LLVMSizeOfTypeInBits(e->layout, type) : 0;
    return bits >= 8 && bits <= 64 && is_power_of_two(bits);
}

static bool join_bundle(emitter *e, bundle *b, LLVMValueRef other) {
    if (!is_plain_access(other) || !LLVMIsAStoreInst(other) != !b->stores) return false;
    LLVMTypeRef type = access_type(other), own = access_type(b->members[0].instruction);
    bool converts =
        LLVMGetTypeKind(type) != LLVMPointerTypeKind && LLVMGetTypeKind(own) != LLVMPointerTypeKind;
    if (!is_vector_element(e, type) || LLVMABISizeOfType(e->layout, type) != (uint64_t)b->size ||
        (type != own && !converts))
        return false;
    int64_t from = 0, to = 0, offset = 0;
    if (pointer_root(e->layout, b->pointer, &from) !=
            pointer_root(e->layout, access_pointer(other), &to) ||
        __builtin_sub_overflow(to, from, &offset))
        return false;
    int64_t stride = llabs(b->address.stride);
    if (offset % b->size || offset >= b->lowest + stride || offset <= b->highest - stride)
        return false;
    for (unsigned i = 0; i < b->count; i++)
        if (b->members[i].offset == offset) return false;
    b->lowest = MIN(b->lowest, offset);
    b->highest = MAX(b->highest, offset);
    b->members[b->count++] = (member){.instruction = other, .offset = offset};
    return true;
}

/* Later loads may move up past other loads. Stores may move down past what touches no memory. */
static void find_members(emitter *e, const node *first, bundle *b) {
    int64_t stride = llabs(b->address.stride);
    if (b->address.kind != SHAPE_LINEAR || stride <= b->size || stride > b->size * MAX_SPAN) return;
    const node *end = e->plan->nodes + e->plan->blocks[first->block].end_node;
    for (const node *n = first + 1; n < end && n - first < MAX_LOOKAHEAD; n++) {
        if (!touches_memory(n->instruction) || code_of(e, n->instruction)->done ||
            join_bundle(e, b, n->instruction))
            continue;
        if (b->stores || writes_memory(n->instruction)) return;
    }
}

LLVMValueRef emit_access(emitter *e, const node *n) {
    LLVMValueRef instruction = n->instruction;
    if (!is_plain_access(instruction) || !is_vector_element(e, access_type(instruction)))
        return emit_per_lane(e, instruction);
    /* A bundle of stores is built at its last member, when all their values are known. */
    const node *first = code_of(e, instruction)->leader ? code_of(e, instruction)->leader : n;
    bundle b = {.stores = LLVMIsAStoreInst(instruction),
                .size = (int64_t)LLVMABISizeOfType(e->layout, access_type(instruction)),
                .pointer = access_pointer(first->instruction),
                .members = {{.instruction = first->instruction}},
                .count = 1};
    b.address = shape_of(e->plan, b.pointer);
    find_members(e, first, &b);
    if (b.stores && b.members[b.count - 1].instruction != instruction) {
        for (unsigned i = 1; i < b.count; i++) code_of(e, b.members[i].instruction)->leader = first;
        return NULL;
    }
    for (unsigned i = 0; b.stores && i < b.count; i++)
        b.members[i].value = vector_of(e, LLVMGetOperand(b.members[i].instruction, 0));
    access_bundle(e, &b);
    if (b.stores) return NULL;
    for (unsigned i = 1; i < b.count; i++) {
        node_code *code = code_of(e, b.members[i].instruction);
        code->value.vector = b.members[i].value;
        code->done = true;
    }
    return b.members[0].value;
}
