/* Builds the base of each linear value, and the check of each checked one, by the rules that
 * shape.c chose. A checked value also gets its true vector, which is dead code unless something
 * needs it. */
#include "compiler/cpu/emit.h"

LLVMValueRef linear_vector(emitter *e, LLVMValueRef base, int64_t stride, LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMPointerTypeKind)
        return add_bytes(e, base, lane_numbers(e, e->i64, stride));
    return binary(e, LLVMAdd, splat(e, int_cast(e, base, type, true)),
                  lane_numbers(e, type, stride));
}

LLVMValueRef base_of(emitter *e, LLVMValueRef value) {
    LLVMValueRef scalar = fetch(e, value).scalar;
    return has_pointer_type(value) ? scalar : int_cast(e, scalar, e->i64, true);
}

LLVMValueRef valid_of(emitter *e, LLVMValueRef value) {
    LLVMValueRef valid = fetch(e, value).valid;
    return valid ? valid : LLVMConstAllOnes(e->i1);
}

static void require(emitter *e, parts *result, LLVMValueRef condition) {
    result->valid = both(e, result->valid, condition);
}

/* From the first lane to the last. */
static int64_t reach(emitter *e, LLVMValueRef value) {
    return shape_of(e->plan, value).stride * (e->lanes - 1);
}

static LLVMValueRef last_lane(emitter *e, LLVMValueRef value, LLVMValueRef base) {
    return binary(e, LLVMAdd, base, int64(e, reach(e, value)));
}

static void require_no_wrap(emitter *e, LLVMValueRef value, bool is_signed, parts *result) {
    LLVMValueRef first = single_of(e, value);
    int64_t distance = reach(e, value);
    uint64_t lowest = is_signed ? (uint64_t)1 << (integer_bits(value) - 1) : 0;
    uint64_t bound = (distance > 0 ? lowest - 1 : lowest) - (uint64_t)distance;
    LLVMIntPredicate inside = distance > 0 ? (is_signed ? LLVMIntSLE : LLVMIntULE)
                                           : (is_signed ? LLVMIntSGE : LLVMIntUGE);
    require(
        e, result,
        compare(e, inside, first, int_cast(e, int64(e, (int64_t)bound), LLVMTypeOf(first), true)));
}

/* A base from which the lanes follow without wrapping, when read as signed or unsigned numbers. */
static LLVMValueRef exact_base(emitter *e, LLVMValueRef value, bool is_signed, parts *result) {
    shape s = shape_of(e->plan, value);
    if ((is_signed && s.wide) || s.local_x) return base_of(e, value);
    if (s.stride && !s.unbroken) require_no_wrap(e, value, is_signed, result);
    return int_cast(e, single_of(e, value), e->i64, is_signed);
}

static LLVMValueRef same_base(emitter *e, const node *n) {
    LLVMValueRef base = base_of(e, LLVMGetOperand(n->instruction, 0));
    LLVMOpcode opcode = LLVMGetInstructionOpcode(n->instruction);
    LLVMTypeRef type = LLVMTypeOf(n->instruction);
    if (opcode == LLVMFreeze) return LLVMBuildFreeze(e->builder, base, "");
    if (opcode != LLVMTrunc) return LLVMBuildCast(e->builder, opcode, base, type, "");
    if (!n->shape.unbroken || n->shape.local_x) return base;
    /* In this form the base counts up with the loop, and so do the addresses made from it. */
    if (primitive_of(LLVMGetOperand(n->instruction, 0)).kind == PRIMITIVE_GLOBAL_ID &&
        type == e->i32)
        return binary(e, LLVMAdd, e->vector.narrow_origin, e->vector.local_id[0]);
    return int_cast(e, int_cast(e, base, type, true), e->i64, true);
}

static LLVMValueRef sum_base(emitter *e, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef a = base_of(e, LLVMGetOperand(instruction, 0));
    return binary(e, opcode == LLVMOr ? LLVMAdd : opcode, a,
                  base_of(e, LLVMGetOperand(instruction, 1)));
}

/* Without `inbounds`: the first lane may be inactive, and far outside any object. */
static LLVMValueRef address_base(emitter *e, LLVMValueRef gep, parts *result) {
    LLVMValueRef address = base_of(e, LLVMGetOperand(gep, 0));
    int64_t fields = 0;
    for (unsigned i = 1; i < operand_count(gep); i++) {
        LLVMValueRef index = LLVMGetOperand(gep, i);
        index = integer_bits(index) < 64 ? exact_base(e, index, true, result) : base_of(e, index);
        int64_t scale = index_scale(e->layout, gep, i, &fields);
        address = LLVMBuildGEP2(e->builder, LLVMArrayType2(e->i8, (uint64_t)scale), address, &index,
                                1, "");
    }
    return fields ? add_bytes(e, address, int64(e, fields)) : address;
}

static LLVMValueRef shift_base(emitter *e, LLVMValueRef instruction, parts *result) {
    LLVMValueRef base =
        exact_base(e, LLVMGetOperand(instruction, 0), reads_signed(instruction), result);
    return binary(e, LLVMGetInstructionOpcode(instruction), base,
                  base_of(e, LLVMGetOperand(instruction, 1)));
}

/* Requires that the first and last lanes agree in all bits from `unit`, a power of two, up. */
static void require_within(emitter *e, LLVMValueRef value, uint64_t unit, parts *result) {
    LLVMValueRef first = base_of(e, value);
    require(e, result,
            compare(e, LLVMIntULT, binary(e, LLVMXor, first, last_lane(e, value, first)),
                    int64(e, (int64_t)unit)));
}

static LLVMValueRef masked_base(emitter *e, const node *n, parts *result) {
    LLVMValueRef value = LLVMGetOperand(n->instruction, 0);
    uint64_t mask = (uint64_t)LLVMConstIntGetSExtValue(LLVMGetOperand(n->instruction, 1));
    if (!n->shape.unbroken) require_within(e, value, mask + (mask & -mask), result);
    return binary(e, LLVMAnd, base_of(e, value), int64(e, (int64_t)mask));
}

static LLVMValueRef step_base(emitter *e, LLVMValueRef instruction, parts *result) {
    LLVMValueRef value = LLVMGetOperand(instruction, 0), by = LLVMGetOperand(instruction, 1);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    uint64_t constant = (uint64_t)LLVMConstIntGetSExtValue(by);
    require_within(e, value, opcode == LLVMAnd ? constant & -constant : (uint64_t)1 << constant,
                   result);
    return int_cast(e, binary(e, opcode, single_of(e, value), by), e->i64, true);
}

/* Holds when the lanes lie between two multiples of a positive divisor. */
static LLVMValueRef division_base(emitter *e, const node *n, parts *result) {
    LLVMValueRef value = LLVMGetOperand(n->instruction, 0);
    bool is_signed = reads_signed(n->instruction);
    LLVMValueRef first = LLVMBuildFreeze(e->builder, exact_base(e, value, is_signed, result), "");
    LLVMValueRef divisor =
        LLVMBuildFreeze(e->builder, base_of(e, LLVMGetOperand(n->instruction, 1)), "");
    if (is_signed) require(e, result, compare(e, LLVMIntSGE, first, int64(e, 0)));
    require(e, result, compare(e, LLVMIntSGT, divisor, int64(e, 0)));
    divisor = intrinsic(e, "llvm.umax", divisor, int64(e, 1));
    LLVMValueRef rest = binary(e, LLVMURem, first, divisor);
    require(e, result, compare(e, LLVMIntULT, last_lane(e, value, rest), divisor));
    if (n->rule == RULE_REMAINDER) return rest;
    LLVMValueRef quotient = binary(e, LLVMUDiv, first, divisor);
    return int_cast(e, int_cast(e, quotient, LLVMTypeOf(value), true), e->i64, true);
}

static LLVMValueRef clamp_base(emitter *e, LLVMValueRef call, parts *result) {
    unsigned followed = followed_operand(e->plan, call);
    LLVMValueRef value = LLVMGetOperand(call, followed);
    bool is_signed = reads_signed(call);
    bool is_minimum = calls_intrinsic(call, is_signed ? "llvm.smin" : "llvm.umin");
    LLVMValueRef first = exact_base(e, value, is_signed, result);
    LLVMValueRef bound = exact_base(e, LLVMGetOperand(call, !followed), is_signed, result);
    LLVMValueRef nearest = is_minimum == (reach(e, value) > 0) ? last_lane(e, value, first) : first;
    LLVMValueRef low = is_minimum ? nearest : bound, high = is_minimum ? bound : nearest;
    require(e, result, compare(e, is_signed ? LLVMIntSLE : LLVMIntULE, low, high));
    return first;
}

static LLVMValueRef select_base(emitter *e, LLVMValueRef select, parts *result) {
    LLVMValueRef condition = LLVMGetOperand(select, 0), chosen[3] = {0};
    if (is_uniform(e->plan, condition)) {
        chosen[1] = single_of(e, condition);
        chosen[2] = LLVMBuildNot(e->builder, chosen[1], "");
    } else {
        LLVMValueRef lanes = LLVMBuildFreeze(e->builder, vector_of(e, condition), "");
        LLVMValueRef taken = mask_bits(e, both(e, e->mask, lanes));
        chosen[1] = compare(e, LLVMIntEQ, taken, mask_bits(e, e->mask));
        chosen[2] = LLVMBuildIsNull(e->builder, taken, "");
    }
    unsigned followed = followed_operand(e->plan, select);
    LLVMValueRef valid[3] = {0}, base[3] = {0};
    for (unsigned i = 1; i <= 2; i++) {
        if (followed && i != followed) continue;
        valid[i] = both(e, chosen[i], valid_of(e, LLVMGetOperand(select, i)));
        base[i] = base_of(e, LLVMGetOperand(select, i));
    }
    unsigned only = followed == 1 ? 1 : 2;
    result->valid = followed ? valid[only] : pick(e, chosen[1], valid[1], valid[2]);
    return followed ? base[only] : pick(e, chosen[1], base[1], base[2]);
}

static LLVMValueRef emit_base(emitter *e, const node *n, parts *result) {
    LLVMValueRef instruction = n->instruction;
    switch (n->rule) {
    case RULE_SAME: return same_base(e, n);
    case RULE_SUM: return sum_base(e, instruction);
    case RULE_ADDRESS: return address_base(e, instruction, result);
    case RULE_EXTEND:
        return exact_base(e, LLVMGetOperand(instruction, 0), reads_signed(instruction), result);
    case RULE_SHIFT: return shift_base(e, instruction, result);
    case RULE_MASK: return masked_base(e, n, result);
    case RULE_STEP: return step_base(e, instruction, result);
    case RULE_QUOTIENT:
    case RULE_REMAINDER: return division_base(e, n, result);
    case RULE_CLAMP: return clamp_base(e, instruction, result);
    case RULE_SELECT: return select_base(e, instruction, result);
    default: {
        LLVMValueRef level = LLVMBuildFreeze(e->builder, emit_scalar(e, instruction), "");
        return has_pointer_type(level) ? level : int_cast(e, level, e->i64, true);
    }
    }
}

LLVMValueRef count_within(emitter *e, LLVMValueRef value, LLVMValueRef bound, bound_test t,
                          LLVMValueRef most) {
    /* An inactive first lane of a wide value may be beyond its type's range. */
    shape s = shape_of(e->plan, value);
    LLVMValueRef (*form)(emitter *, LLVMValueRef) =
        s.wide && t.is_signed && !s.unbroken ? base_of : single_of;
    LLVMValueRef first = LLVMBuildFreeze(e->builder, form(e, value), "");
    LLVMValueRef end = LLVMBuildFreeze(e->builder, form(e, bound), "");
    LLVMValueRef room = int_cast(e, binary(e, LLVMSub, end, first), e->i64, false);
    LLVMValueRef extra = int64(e, t.is_included);
    LLVMValueRef count =
        binary(e, LLVMAdd, intrinsic(e, "llvm.umin", room, binary(e, LLVMSub, most, extra)), extra);
    return pick(e, compare(e, bound_predicate(t), first, end), count, int64(e, 0));
}

LLVMValueRef emit_bound_test(emitter *e, LLVMValueRef comparison) {
    bool swapped = is_uniform(e->plan, LLVMGetOperand(comparison, 0));
    LLVMValueRef value = LLVMGetOperand(comparison, swapped),
                 bound = LLVMGetOperand(comparison, !swapped);
    shape s = shape_of(e->plan, value);
    unsigned bits = integer_bits(value);
    bool is_shorter = e->level == CPU_AVX512 ? bits * e->lanes > 512 : bits == 64;
    if (s.stride != 1 || s.checked || !is_uniform(e->plan, bound) || !is_shorter) return NULL;
    for (int negated = 0; negated < 2; negated++) {
        bound_test t;
        if (!read_bound_test(comparison, swapped, negated, &t)) continue;
        bool is_sure = is_in_order(s, value, t);
        if (!is_sure && bits * e->lanes <= 8 * 2 * register_bytes(e->level)) return NULL;
        parts check = {.valid = LLVMConstAllOnes(e->i1)};
        if (!is_sure) require_no_wrap(e, value, t.is_signed, &check);
        choice c =
            is_sure ? (choice){0} : choice_begin(e, LLVMBuildFreeze(e->builder, check.valid, ""));
        LLVMValueRef mask = first_lanes(e, count_within(e, value, bound, t, int64(e, e->lanes)));
        if (negated) mask = LLVMBuildNot(e->builder, mask, "");
        if (is_sure) return mask;
        choice_otherwise(e, &c, mask);
        return choice_end(e, &c,
                          compare(e, LLVMGetICmpPredicate(comparison),
                                  vector_of(e, LLVMGetOperand(comparison, 0)),
                                  vector_of(e, LLVMGetOperand(comparison, 1))));
    }
    return NULL;
}

parts emit_guess(emitter *e, const node *n, LLVMValueRef values) {
    parts result = {.vector = LLVMBuildFreeze(e->builder, values, "")};
    bool is_pointer = has_pointer_type(n->instruction);
    LLVMTypeRef type = is_pointer ? e->i64 : LLVMTypeOf(n->instruction);
    LLVMValueRef numbers = is_pointer
                               ? LLVMBuildPtrToInt(e->builder, result.vector, widen(e, type), "")
                               : result.vector;
    LLVMValueRef bases = binary(e, LLVMSub, numbers, lane_numbers(e, type, n->shape.stride));
    LLVMValueRef some =
        binary(e, LLVMOr, mask_bits(e, e->mask), int64(e, (int64_t)(1ULL << (e->lanes - 1))));
    LLVMValueRef base = LLVMBuildExtractElement(
        e->builder, bases, intrinsic(e, "llvm.cttz", some, LLVMConstAllOnes(e->i1)), "");
    LLVMValueRef differs = both(e, e->mask, compare(e, LLVMIntNE, bases, splat(e, base)));
    result.valid = LLVMBuildNot(e->builder, any_lane(e, differs), "");
    result.scalar = is_pointer ? LLVMBuildIntToPtr(e->builder, base, LLVMTypeOf(n->instruction), "")
                               : int_cast(e, base, e->i64, true);
    return result;
}

parts emit_linear(emitter *e, const node *n) {
    if (n->rule == RULE_GUESS) return emit_guess(e, n, emit_vector(e, n->instruction));
    parts result = {.valid = LLVMConstAllOnes(e->i1)};
    for (unsigned i = 0; i < operand_count(n->instruction); i++)
        require(e, &result, valid_of(e, LLVMGetOperand(n->instruction, i)));
    result.scalar = emit_base(e, n, &result);
    if (!n->shape.checked) return (parts){.scalar = result.scalar};

    bool divides = n->rule == RULE_QUOTIENT || n->rule == RULE_REMAINDER;
    if (!divides || LLVMIsAConstant(LLVMGetOperand(n->instruction, 1))) {
        result.vector = emit_vector(e, n->instruction);
        return result;
    }
    choice c = choice_begin(e, LLVMBuildFreeze(e->builder, result.valid, ""));
    choice_otherwise(e, &c,
                     linear_vector(e, result.scalar, n->shape.stride, LLVMTypeOf(n->instruction)));
    result.vector = choice_end(e, &c, emit_vector(e, n->instruction));
    return result;
}
