/* Making vectors and aggregates, and taking them apart. */
#include "compiler/spirv/read/reader.h"

LLVMValueRef as_vector(reader *r, LLVMValueRef value, LLVMTypeRef shape) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (!is_vector(shape) || is_vector(type) || !(class_of(type) & CLASS_NUMBER)) return value;
    LLVMValueRef none = LLVMGetPoison(shaped_like(shape, type));
    LLVMValueRef first = LLVMBuildInsertElement(r->builder, none, value, uint_of(r, 0), "");
    return LLVMBuildShuffleVector(r->builder, first, none,
                                  LLVMConstNull(shaped_like(shape, r->i32)), "");
}

static uint32_t next_member(reader *r, LLVMValueRef composite) {
    uint32_t index = next_word(r);
    require(r, index < member_count(LLVMTypeOf(composite)), "there is no member %u", index);
    return index;
}

static LLVMValueRef extract(reader *r, LLVMValueRef composite, uint32_t index) {
    return is_vector(LLVMTypeOf(composite))
               ? LLVMBuildExtractElement(r->builder, composite, uint_of(r, index), "")
               : LLVMBuildExtractValue(r->builder, composite, index, "");
}

static LLVMValueRef insert(reader *r, LLVMValueRef composite, uint32_t index, LLVMValueRef member) {
    LLVMTypeRef type = LLVMTypeOf(composite);
    if (!require_types(
            r, index < member_count(type) && member_type(type, index) == LLVMTypeOf(member)))
        return composite;
    return is_vector(type)
               ? LLVMBuildInsertElement(r->builder, composite, member, uint_of(r, index), "")
               : LLVMBuildInsertValue(r->builder, composite, member, index, "");
}

static LLVMValueRef read_extract(reader *r) {
    LLVMValueRef value = next_value(r);
    while (has_more(r)) {
        uint32_t index = next_member(r, value);
        if (ok(r)) value = extract(r, value, index);
    }
    return value;
}

/* Recurses no deeper than types are nested. */
static LLVMValueRef insert_deep(reader *r, LLVMValueRef composite, LLVMValueRef member) {
    uint32_t index = next_member(r, composite);
    if (has_more(r)) member = insert_deep(r, extract(r, composite, index), member);
    return insert(r, composite, index, member);
}

static LLVMValueRef read_insert(reader *r) {
    LLVMValueRef member = next_value(r);
    return insert_deep(r, next_value(r), member);
}

static LLVMValueRef read_construct(reader *r) {
    if (!require_types(
            r, LLVMTypeIsSized(r->type) && r->result_type->extent.scalars <= MAX_VALUE_SCALARS))
        return NULL;
    LLVMValueRef value = LLVMGetPoison(r->type);
    /* Or each constant member would be folded into a new copy of the whole. */
    if (member_count(r->type) > MAX_COMPONENTS) value = LLVMBuildFreeze(r->builder, value, "");
    uint32_t count = 0;
    while (has_more(r)) {
        LLVMValueRef piece = next_value(r);
        if (is_vector(r->type) && is_vector(LLVMTypeOf(piece))) {
            for (unsigned i = 0; i < lanes_of(LLVMTypeOf(piece)); i++)
                value = insert(r, value, count++, extract(r, piece, i));
        } else {
            value = insert(r, value, count++, piece);
        }
    }
    require(r, count == member_count(r->type), "the number of members is wrong");
    return value;
}

static LLVMValueRef read_dynamic_component(reader *r) {
    LLVMValueRef vector = next_value(r);
    LLVMTypeRef type = LLVMTypeOf(vector);
    LLVMValueRef member = r->op == SpvOpVectorInsertDynamic ? next_typed(r, scalar_of(type)) : NULL;
    LLVMValueRef index = next_scalar(r, CLASS_INT);
    if (!require_types(r, is_vector(type))) return NULL;
    return member ? LLVMBuildInsertElement(r->builder, vector, member, index, "")
                  : LLVMBuildExtractElement(r->builder, vector, index, "");
}

static LLVMValueRef shuffle(reader *r, LLVMValueRef a, LLVMValueRef b, const uint32_t *picks,
                            unsigned count) {
    LLVMValueRef mask[MAX_COMPONENTS];
    for (unsigned i = 0; i < count; i++)
        mask[i] = picks[i] == UINT32_MAX ? LLVMGetPoison(r->i32) : uint_of(r, picks[i]);
    return LLVMBuildShuffleVector(r->builder, a, b, LLVMConstVector(mask, count), "");
}

static LLVMValueRef widen(reader *r, LLVMValueRef vector, unsigned lanes) {
    uint32_t picks[MAX_COMPONENTS] = {0}, had = lanes_of(LLVMTypeOf(vector));
    for (unsigned i = 0; i < lanes; i++) picks[i] = i < had ? i : UINT32_MAX;
    return had == lanes ? vector : shuffle(r, vector, vector, picks, lanes);
}

/* LLVM shuffles only vectors of one length. */
static LLVMValueRef read_shuffle(reader *r) {
    LLVMValueRef a = next_value(r), b = next_value(r);
    LLVMTypeRef first = LLVMTypeOf(a), second = LLVMTypeOf(b);
    unsigned lanes = MAX(lanes_of(first), lanes_of(second));
    uint32_t picks[MAX_COMPONENTS] = {0};
    for (unsigned i = 0; i < lanes_of(r->type); i++) {
        picks[i] = next_word(r);
        if (picks[i] == UINT32_MAX || picks[i] < lanes_of(first)) continue;
        require(r, picks[i] < lanes_of(first) + lanes_of(second), "there is no component %u",
                picks[i]);
        picks[i] += lanes - lanes_of(first);
    }
    if (!require_types(
            r, is_vector(first) && is_vector(second) && scalar_of(first) == scalar_of(second)))
        return NULL;
    a = widen(r, a, lanes);
    return shuffle(r, a, widen(r, b, lanes), picks, lanes_of(r->type));
}

handler *composite_handler(SpvOp op) {
    switch (op) {
    case SpvOpCompositeExtract: return read_extract;
    case SpvOpCompositeInsert: return read_insert;
    case SpvOpCompositeConstruct: return read_construct;
    case SpvOpVectorExtractDynamic:
    case SpvOpVectorInsertDynamic: return read_dynamic_component;
    case SpvOpVectorShuffle: return read_shuffle;
    default: return NULL;
    }
}
