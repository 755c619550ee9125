/* Loads and stores at addresses that follow no pattern from lane to lane.
 *
 * A gather costs about a cycle for each lane, whatever it fetches. So members that lie side by side
 * go together: up to 8 bytes as one integer, and 16 as a short vector, which is then transposed. */
#include "compiler/cpu/bundle.h"

enum {
    LISTED = 3,      /* a use of scratch memory that a loop over lanes does not have */
    SLOT_BYTES = 16, /* x86 shuffles cheaply within such a part of a register */
};

LLVMValueRef masked_access(emitter *e, const char *name, LLVMTypeRef type, LLVMValueRef address,
                           LLVMValueRef mask, LLVMValueRef value) {
    LLVMTypeRef types[] = {type, LLVMTypeOf(address)};
    LLVMValueRef storing[] = {value, address, mask},
                 loading[] = {address, mask, LLVMConstNull(type)};
    LLVMValueRef call = build_intrinsic(e->builder, name, types, 2, value ? storing : loading, 3);
    return value ? NULL : call;
}

/* ---- Single elements ------------------------------------------------------------------------- */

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

static LLVMValueRef lowest_addresses(emitter *e, const bundle *b) {
    LLVMValueRef pointers = vector_of(e, b->pointer);
    return b->lowest ? add_bytes(e, pointers, int64(e, b->lowest)) : pointers;
}

/* Accesses one `type` at each lane's lowest member. */
static LLVMValueRef access_elements(emitter *e, const bundle *b, LLVMTypeRef type,
                                    LLVMValueRef value, bool rare) {
    LLVMValueRef pointers = lowest_addresses(e, b), mask = e->mask;
    if (LLVMABISizeOfType(e->layout, type) < 4 || e->level < (b->stores ? CPU_AVX512 : CPU_AVX2)) {
        if (rare || ++e->spelled_out > MAX_SPELLED_OUT)
            return access_lane_by_lane(e, type, pointers, value);
        pointers = divert_inactive(e, pointers);
        mask = LLVMConstAllOnes(e->mask_type);
    }
    return masked_access(e, b->stores ? "llvm.masked.scatter" : "llvm.masked.gather",
                         widen(e, type), pointers, mask, value);
}

/* ---- Integers of several members ------------------------------------------------------------- */

static LLVMTypeRef member_bits(emitter *e, const bundle *b) {
    return widen(e, LLVMIntTypeInContext(e->context, 8 * (unsigned)b->size));
}

LLVMValueRef pack_members(emitter *e, const bundle *b, LLVMTypeRef type) {
    LLVMValueRef packed = LLVMConstNull(type);
    for (const member *m = b->members; m < b->members + b->count; m++) {
        LLVMValueRef bits = LLVMBuildBitCast(e->builder, LLVMBuildFreeze(e->builder, m->value, ""),
                                             member_bits(e, b), "");
        LLVMValueRef shift = constant_like(packed, 8 * (m->offset - b->lowest));
        packed =
            binary(e, LLVMOr, packed, binary(e, LLVMShl, int_cast(e, bits, type, false), shift));
    }
    return packed;
}

void unpack_members(emitter *e, bundle *b, LLVMValueRef packed) {
    for (member *m = b->members; m < b->members + b->count; m++) {
        LLVMValueRef shift = constant_like(packed, 8 * (m->offset - b->lowest));
        LLVMValueRef bits =
            int_cast(e, binary(e, LLVMLShr, packed, shift), member_bits(e, b), false);
        m->value = LLVMBuildBitCast(e->builder, bits, widen(e, access_type(m->instruction)), "");
    }
}

static void access_packed(emitter *e, bundle *piece, unsigned bytes, bool rare) {
    LLVMTypeRef type = LLVMIntTypeInContext(e->context, 8 * bytes);
    LLVMValueRef value = piece->stores ? pack_members(e, piece, widen(e, type)) : NULL;
    value = access_elements(e, piece, type, value, rare);
    if (!piece->stores) unpack_members(e, piece, value);
}

/* ---- Slots ----------------------------------------------------------------------------------- */

/* Transposes each square that `count` vectors have in the same slot. */
static void transpose_slots(emitter *e, LLVMValueRef *rows, unsigned count) {
    for (unsigned round = 1; round < count; round *= 2) {
        LLVMValueRef zipped[SLOT_BYTES / 4];
        for (unsigned i = 0; i < count; i++) {
            int indices[CPU_STATE_LANES];
            for (unsigned k = 0; k < e->lanes; k++)
                indices[k] =
                    (int)(k % 2 * e->lanes + k - k % count + (i % 2 * count + k % count) / 2);
            zipped[i] = permute(e, rows[i / 2], rows[(count + i) / 2], indices, e->lanes);
        }
        memcpy(rows, zipped, count * sizeof(LLVMValueRef));
    }
}

/* Row r has in its slot s the members of lane s * count + r. */
static void access_slots(emitter *e, bundle *piece, variable addresses, int64_t offset) {
    unsigned count = SLOT_BYTES / (unsigned)piece->size, slots = e->lanes / count;
    LLVMTypeRef element = access_type(piece->members[0].instruction);
    LLVMValueRef rows[SLOT_BYTES / 4] = {0};
    for (member *m = piece->members; piece->stores && m < piece->members + piece->count; m++)
        rows[position_of(piece, m)] = LLVMBuildBitCast(e->builder, m->value, widen(e, element), "");
    if (piece->stores) transpose_slots(e, rows, count);
    for (unsigned r = 0; r < count; r++) {
        LLVMValueRef loaded[CPU_STATE_LANES];
        for (unsigned s = 0; s < slots; s++) {
            LLVMValueRef address =
                add_bytes(e, listed_lane(e, addresses, s * count + r), int64(e, offset));
            loaded[s] = unaligned(
                piece->stores
                    ? LLVMBuildStore(e->builder, resize(e, rows[r], s * count, count), address)
                    : LLVMBuildLoad2(e->builder, LLVMVectorType(element, count), address, ""));
        }
        if (!piece->stores) rows[r] = concatenate(e, loaded, slots);
    }
    if (piece->stores) return;
    transpose_slots(e, rows, count);
    for (member *m = piece->members; m < piece->members + piece->count; m++)
        m->value = LLVMBuildBitCast(e->builder, rows[position_of(piece, m)],
                                    widen(e, access_type(m->instruction)), "");
}

/* ---- Bundles --------------------------------------------------------------------------------- */

/* The members in so many bytes from `first` on. They fill them, or else are loads from an aligned
 * piece, which is all in one page; if neither, there are none. */
static bundle cut_piece(const bundle *b, const member *first, int64_t bytes) {
    bundle piece = *b;
    piece.lowest = first->offset;
    piece.count = 0;
    for (const member *m = b->members; m < b->members + b->count; m++)
        if (m->offset >= first->offset && m->offset < first->offset + bytes)
            piece.members[piece.count++] = *m;
    bool may_have_gaps = !b->stores && LLVMGetAlignment(first->instruction) >= bytes &&
                         2 * piece.count * b->size > bytes;
    if (piece.count * b->size < bytes && !may_have_gaps) piece.count = 0;
    return piece;
}

static member *member_at(bundle *b, int64_t offset) {
    for (member *m = b->members; m < b->members + b->count; m++)
        if (m->offset == offset) return m;
    return NULL;
}

static int64_t widest_piece(emitter *e, const bundle *b, bool rare) {
    if (LLVMGetTypeKind(access_type(b->members[0].instruction)) == LLVMPointerTypeKind)
        return b->size;
    bool transposes = b->size >= 4 && b->size * e->lanes >= SLOT_BYTES && !rare &&
                      e->spelled_out < MAX_SPELLED_OUT;
    return transposes ? SLOT_BYTES : 8;
}

void access_scattered(emitter *e, bundle *b, bool rare) {
    variable addresses = {0};
    for (int64_t at = b->lowest, bytes; at <= b->highest; at += bytes) {
        const member *first = member_at(b, at);
        bytes = b->size;
        if (!first) continue;
        bundle piece;
        for (bytes = widest_piece(e, b, rare); !(piece = cut_piece(b, first, bytes)).count;)
            bytes /= 2;
        if (bytes == SLOT_BYTES) {
            if (!addresses.type)
                addresses = list_lanes(e, divert_inactive(e, lowest_addresses(e, b)), LISTED);
            e->spelled_out++;
            access_slots(e, &piece, addresses, at - b->lowest);
        } else if (piece.count > 1) {
            access_packed(e, &piece, (unsigned)bytes, rare);
        } else {
            piece.members[0].value = access_elements(e, &piece, access_type(first->instruction),
                                                     b->stores ? first->value : NULL, rare);
        }
        for (const member *m = piece.members; m < piece.members + piece.count; m++)
            member_at(b, m->offset)->value = m->value;
    }
}
