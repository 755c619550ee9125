/* Finds the shape of each value from those of its operands. Phis start out unknown and only ever
 * lose precision, which ends the iteration. linear.c builds what the rules here promise.
 *
 * Indices are mostly 32-bit, and such a value is linear as an address only if it does not wrap
 * between lanes. Where no-wrap flags do not prove that, the shape is checked at run time. So are
 * guesses that usually hold: that a clamp has no effect, or that a vector lies within one row. */
#include <stdlib.h>

#include "compiler/cpu/plan.h"

static const shape varying = {.kind = SHAPE_VARYING};

/* Far from overflow when multiplied by the lanes. */
#define MAX_STRIDE ((int64_t)1 << 40)

shape shape_of(plan *p, LLVMValueRef value) {
    const node *n = plan_node(p, value);
    return n ? n->shape : (shape){.kind = SHAPE_UNIFORM, .shared = true};
}

static shape operand_shape(plan *p, LLVMValueRef instruction, unsigned index) {
    return shape_of(p, LLVMGetOperand(instruction, index));
}

static bool is_wide(shape s) { return s.kind == SHAPE_UNIFORM || s.wide; }

/* What describes both; for a phi, or a select on a uniform condition. */
static shape meet(shape a, shape b) {
    if (a.kind == SHAPE_UNKNOWN) return b;
    if (b.kind == SHAPE_UNKNOWN) return a;
    if (a.kind == SHAPE_VARYING || b.kind == SHAPE_VARYING || a.stride != b.stride) return varying;
    if (a.kind == SHAPE_UNIFORM && b.kind == SHAPE_UNIFORM)
        return (shape){.kind = SHAPE_UNIFORM, .shared = a.shared && b.shared};
    return (shape){.kind = SHAPE_LINEAR,
                   .checked = a.checked || b.checked,
                   .wide = is_wide(a) && is_wide(b),
                   .unbroken = a.unbroken && b.unbroken,
                   .stride = a.stride};
}

static bool may_be_index(LLVMValueRef value) {
    return has_pointer_type(value) || integer_bits(value) == 32 || integer_bits(value) == 64;
}

/* Lanes that meet again mostly came the same way, or left an index as it was. And an index that
 * starts out uniform is mostly not used before it is set. */
static shape guessed_shape(plan *p, node *n) {
    int64_t stride = n->shape.stride;
    if (n->shape.kind == SHAPE_VARYING || !may_be_index(n->instruction)) return varying;
    for (unsigned i = 0; i < LLVMCountIncoming(n->instruction); i++) {
        shape s = shape_of(p, LLVMGetIncomingValue(n->instruction, i));
        if (s.kind == SHAPE_VARYING || (stride && s.stride && s.stride != stride)) return varying;
        if (s.stride) stride = s.stride;
    }
    if (!stride) return varying;
    n->rule = RULE_GUESS;
    return (shape){.kind = SHAPE_LINEAR, .checked = true, .stride = stride};
}

static shape phi_shape(plan *p, node *n) {
    const block *b = &p->blocks[n->block];
    if (b->joins[IN_VECTOR] && p->variant.lanes > 1) return guessed_shape(p, n);
    shape s = n->shape;
    for (unsigned i = 0; i < LLVMCountIncoming(n->instruction); i++)
        s = meet(s, shape_of(p, LLVMGetIncomingValue(n->instruction, i)));
    if (s.kind == SHAPE_VARYING && p->variant.lanes > 1) return guessed_shape(p, n);
    s.local_x = false;
    s.shared &= !b->joins[IN_GROUP] && !b->joins[IN_VECTOR];
    return s;
}

static shape id_shape(const plan *p, primitive id) {
    shape s = {.kind = SHAPE_LINEAR, .wide = true, .unbroken = true, .stride = 1};
    if (id.kind == PRIMITIVE_LANE || id.kind == PRIMITIVE_SUB_GROUP_LANE) return s;
    if (p->variant.order == ORDER_FLAT) return varying;
    if (id.axis > 0) return (shape){.kind = SHAPE_UNIFORM};
    s.local_x = id.kind == PRIMITIVE_LOCAL_ID;
    s.wide = s.unbroken = s.local_x || cuts_rows(p) || p->variant.aligned;
    return s;
}

/* Unknown if the instruction's shape follows from its operands'. */
static shape intrinsic_shape(plan *p, LLVMValueRef instruction) {
    const shape own = {.kind = SHAPE_UNIFORM};
    bool scalar = p->variant.lanes == 1;
    if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
        return scalar ? own : varying;
    primitive called = primitive_of(instruction);
    switch (called.kind) {
    case PRIMITIVE_GLOBAL_ID:
    case PRIMITIVE_LOCAL_ID:
    case PRIMITIVE_SUB_GROUP_LANE:
    case PRIMITIVE_LANE: return scalar ? own : id_shape(p, called);
    case PRIMITIVE_SUB_GROUP_ID:
    case PRIMITIVE_PRIVATE_BASE:
    case PRIMITIVE_BALLOT: return own;
    case PRIMITIVE_SHUFFLE:
        return is_uniform(p, LLVMGetOperand(instruction, 0)) ||
                       is_uniform(p, LLVMGetOperand(instruction, 1))
                   ? own
                   : varying;
    default: return (shape){.kind = SHAPE_UNKNOWN};
    }
}

/* ---- Linear rules ---------------------------------------------------------------------------- */

unsigned followed_operand(plan *p, LLVMValueRef instruction) {
    if (!LLVMIsASelectInst(instruction)) return is_uniform(p, LLVMGetOperand(instruction, 0));
    shape a = operand_shape(p, instruction, 1), b = operand_shape(p, instruction, 2);
    if (meet(a, b).kind == SHAPE_LINEAR) return 0;
    return a.stride > 0 || (a.stride && b.stride <= 0) ? 1 : 2;
}

/* How far apart the first and last lanes are. */
static uint64_t span(const plan *p, shape s) {
    return (uint64_t)llabs(s.stride) * (p->variant.lanes - 1);
}

/* Reading `a` as a signed or unsigned number needs a check unless it is known not to wrap. */
static shape read_exactly(shape a, bool is_signed) {
    a.checked |= a.stride && !a.unbroken && !(is_signed && a.wide);
    return a;
}

/* The global id in x less the offset, around which rows are cut too. */
static bool is_place_in_range(LLVMValueRef value) {
    if (LLVMGetInstructionOpcode(value) != LLVMSub) return false;
    primitive id = primitive_of(LLVMGetOperand(value, 0)),
              offset = primitive_of(LLVMGetOperand(value, 1));
    return id.kind == PRIMITIVE_GLOBAL_ID && offset.kind == PRIMITIVE_GLOBAL_OFFSET && !id.axis &&
           !offset.axis;
}

static rule sum_rule(LLVMValueRef instruction, shape a, shape b, shape *s) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (a.kind == SHAPE_VARYING || b.kind == SHAPE_VARYING) return RULE_NONE;
    if (opcode == LLVMOr && !LLVMGetIsDisjoint(instruction)) return RULE_NONE;
    unsigned bits = integer_bits(instruction);
    int64_t factor = 0;
    if (opcode == LLVMAdd || opcode == LLVMOr) {
        s->stride = a.stride + b.stride;
    } else if (opcode == LLVMSub) {
        s->stride = a.stride - b.stride;
    } else {
        if (!integer_constant(LLVMGetOperand(instruction, 1), &factor)) return RULE_NONE;
        if (opcode == LLVMShl && (uint64_t)factor >= MIN(bits - 1, 41)) return RULE_NONE;
        if (__builtin_mul_overflow(a.stride, opcode == LLVMShl ? (int64_t)1 << factor : factor,
                                   &s->stride))
            return RULE_NONE;
    }
    s->checked = a.checked || b.checked;
    s->wide =
        bits < 64 && is_wide(a) && is_wide(b) && (opcode == LLVMOr || LLVMGetNSW(instruction));
    return RULE_SUM;
}

static rule address_rule(plan *p, LLVMValueRef gep, shape *s) {
    for (unsigned i = 0; i < operand_count(gep); i++) {
        shape part = operand_shape(p, gep, i);
        if (part.kind == SHAPE_VARYING) return RULE_NONE;
        int64_t fields = 0, step = 0;
        int64_t scale = i ? index_scale(p->source->layout, gep, i, &fields) : 1;
        if (i && integer_bits(LLVMGetOperand(gep, i)) > 64) return RULE_NONE;
        if (i && integer_bits(LLVMGetOperand(gep, i)) < 64) part = read_exactly(part, true);
        if (__builtin_mul_overflow(part.stride, scale, &step) ||
            __builtin_add_overflow(s->stride, step, &s->stride))
            return RULE_NONE;
        s->checked |= part.checked;
    }
    return RULE_ADDRESS;
}

static rule shift_rule(plan *p, LLVMValueRef instruction, shape a, shape *s) {
    int64_t count = 0;
    if (!integer_constant(LLVMGetOperand(instruction, 1), &count) || count < 1 ||
        count >= MIN(integer_bits(instruction), 63))
        return RULE_NONE;
    int64_t unit = (int64_t)1 << count;
    s->wide = true;
    if (a.stride % unit == 0) {
        s->stride = a.stride / unit;
        s->checked = read_exactly(a, reads_signed(instruction)).checked;
        return RULE_SHIFT;
    }
    s->checked = true;
    return span(p, a) < (uint64_t)unit ? RULE_STEP : RULE_NONE;
}

static rule mask_rule(plan *p, LLVMValueRef instruction, shape a, shape *s) {
    int64_t mask = 0;
    if (!integer_constant(LLVMGetOperand(instruction, 1), &mask) || !mask) return RULE_NONE;
    uint64_t unit = (uint64_t)mask & -(uint64_t)mask;
    s->checked = true;
    if (span(p, a) < unit) return RULE_STEP;
    uint64_t window = (uint64_t)mask + unit;
    if (mask < 0 || !is_power_of_two(window) || (uint64_t)a.stride % unit || span(p, a) >= window)
        return RULE_NONE;
    s->stride = a.stride;
    s->wide = true;
    s->unbroken = a.unbroken && window >= (uint64_t)1 << 31;
    s->checked = a.checked || !s->unbroken;
    return RULE_MASK;
}

static rule division_rule(plan *p, LLVMValueRef instruction, shape a, shape b, shape *s) {
    int64_t divisor = 0;
    if (b.kind != SHAPE_UNIFORM || a.stride < 0 ||
        (integer_constant(LLVMGetOperand(instruction, 1), &divisor) &&
         divisor <= (int64_t)span(p, a)))
        return RULE_NONE;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    s->checked = s->wide = true;
    if (opcode == LLVMUDiv || opcode == LLVMSDiv) return RULE_QUOTIENT;
    s->stride = a.stride;
    return RULE_REMAINDER;
}

static rule select_rule(plan *p, LLVMValueRef select, shape *s) {
    unsigned followed = followed_operand(p, select);
    *s = followed ? operand_shape(p, select, followed)
                  : meet(operand_shape(p, select, 1), operand_shape(p, select, 2));
    if (followed && !s->stride) return RULE_NONE;
    s->local_x = false;
    s->checked |= followed || !is_uniform(p, LLVMGetOperand(select, 0));
    return RULE_SELECT;
}

static rule clamp_rule(plan *p, LLVMValueRef call, shape *s) {
    if (!reads_signed(call) && !calls_intrinsic(call, "llvm.umin") &&
        !calls_intrinsic(call, "llvm.umax"))
        return RULE_NONE;
    unsigned followed = followed_operand(p, call);
    shape a = operand_shape(p, call, followed);
    if (a.kind != SHAPE_LINEAR || !is_uniform(p, LLVMGetOperand(call, !followed))) return RULE_NONE;
    s->stride = a.stride;
    s->checked = true;
    s->wide = reads_signed(call);
    return RULE_CLAMP;
}

static rule cast_rule(LLVMValueRef cast, shape a, shape *s) {
    unsigned from = integer_bits(LLVMGetOperand(cast, 0)), to = integer_bits(cast);
    *s = a;
    switch (LLVMGetInstructionOpcode(cast)) {
    case LLVMTrunc:
        s->unbroken &= to >= 32;
        s->local_x &= to >= 32;
        s->wide = s->unbroken || (LLVMGetNSW(cast) && (from == 64 || a.wide));
        return RULE_SAME;
    case LLVMSExt:
    case LLVMZExt:
        *s = read_exactly(a, reads_signed(cast));
        /* An inactive first lane may be far out of range, but 64 bits do not wrap from there. */
        s->wide = true;
        return RULE_EXTEND;
    case LLVMPtrToInt:
    case LLVMIntToPtr:
        s->wide = s->unbroken = s->local_x = false;
        return from + to == 64 ? RULE_SAME : RULE_NONE;
    case LLVMAddrSpaceCast:
    case LLVMFreeze: return RULE_SAME;
    default: return RULE_NONE;
    }
}

/* Whether it is likely to have ones at the top and zeros at the bottom, as -n and ~(n - 1) have. */
static bool seems_negative(LLVMValueRef value) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    int64_t constant = 0;
    return (opcode == LLVMSub && LLVMIsNull(LLVMGetOperand(value, 0))) ||
           (opcode == LLVMXor && integer_constant(LLVMGetOperand(value, 1), &constant) &&
            constant == -1) ||
           (opcode == LLVMShl && integer_constant(LLVMGetOperand(value, 0), &constant) &&
            constant < 0);
}

/* For the bits of an id that a run-time value picks out, as in sorting networks and transforms, and
 * for what only the items at an edge do differently. */
static rule guess_rule(plan *p, LLVMValueRef instruction, shape *s) {
    *s = (shape){.kind = SHAPE_LINEAR, .checked = true};
    if (!may_be_index(instruction)) return RULE_NONE;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef value = LLVMGetOperand(instruction, 0);
    if (opcode == LLVMZExt || opcode == LLVMSExt) {
        bool tests_id = LLVMIsAICmpInst(value) &&
                        operand_shape(p, value, 0).kind != SHAPE_VARYING &&
                        operand_shape(p, value, 1).kind != SHAPE_VARYING;
        return tests_id ? RULE_GUESS : RULE_NONE;
    }
    bool shifts = opcode == LLVMLShr || opcode == LLVMAShr;
    bool is_logical = opcode == LLVMAnd || opcode == LLVMOr || opcode == LLVMXor;
    if (!shifts && !is_logical && !calls_intrinsic(instruction, "llvm.abs")) return RULE_NONE;
    bool swapped = is_logical && !shape_of(p, value).stride;
    LLVMValueRef other = LLVMGetOperand(instruction, !swapped);
    if (operand_shape(p, instruction, swapped).stride != 1 ||
        shape_of(p, other).kind == SHAPE_VARYING || shape_of(p, other).stride ||
        (opcode != LLVMCall && LLVMIsAConstant(other)))
        return RULE_NONE;
    s->stride = !shifts && !(opcode == LLVMAnd && seems_negative(other));
    return RULE_GUESS;
}

static rule linear_rule(plan *p, LLVMValueRef instruction, shape *s) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    shape a = operand_shape(p, instruction, 0);
    shape b = operand_count(instruction) > 1 ? operand_shape(p, instruction, 1) : varying;
    if (is_place_in_range(instruction) && a.stride) {
        *s = (shape){SHAPE_LINEAR, .stride = 1};
        s->wide = s->unbroken = cuts_rows(p) || p->variant.whole;
        return RULE_SUM;
    }
    switch (opcode) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMOr:
    case LLVMMul:
    case LLVMShl: return sum_rule(instruction, a, b, s);
    case LLVMGetElementPtr: return address_rule(p, instruction, s);
    case LLVMSelect: return select_rule(p, instruction, s);
    case LLVMCall: return clamp_rule(p, instruction, s);
    default: break;
    }
    if (a.kind != SHAPE_LINEAR) return RULE_NONE;
    switch (opcode) {
    case LLVMLShr:
    case LLVMAShr: return shift_rule(p, instruction, a, s);
    case LLVMAnd: return mask_rule(p, instruction, a, s);
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem: return division_rule(p, instruction, a, b, s);
    default:
        return LLVMIsACastInst(instruction) || opcode == LLVMFreeze ? cast_rule(instruction, a, s)
                                                                    : RULE_NONE;
    }
}

/* ---- All together ---------------------------------------------------------------------------- */

static bool can_be_linear(LLVMValueRef instruction) {
    unsigned bits = integer_bits(instruction);
    return !touches_memory(instruction) &&
           (has_pointer_type(instruction) || (bits >= 8 && bits <= 64));
}

static shape derived_shape(plan *p, node *n) {
    LLVMValueRef instruction = n->instruction;
    shape s = {.kind = SHAPE_UNIFORM, .shared = true};
    bool level = true;
    for (unsigned i = 0; i < operand_count(instruction); i++) {
        shape operand = operand_shape(p, instruction, i);
        if (operand.kind != SHAPE_UNIFORM) s.kind = SHAPE_LINEAR;
        s.shared &= operand.shared;
        s.checked |= operand.checked;
        level &= operand.kind != SHAPE_VARYING && !operand.stride;
    }
    /* Without a barrier between, only such accesses let one vector see another's store. */
    if (LLVMIsALoadInst(instruction))
        s.shared &= is_plain_access(instruction) && !p->source->synchronises;
    if (s.kind == SHAPE_UNIFORM) return s;
    if (!can_be_linear(instruction)) return varying;
    if (level) {
        n->rule = RULE_LEVEL;
        s.wide = true;
        return s;
    }
    s = (shape){.kind = SHAPE_LINEAR};
    n->rule = linear_rule(p, instruction, &s);
    if (!n->rule) n->rule = guess_rule(p, instruction, &s);
    unsigned bits = has_pointer_type(instruction) ? 64 : integer_bits(instruction);
    bool fits = s.stride > -MAX_STRIDE && s.stride < MAX_STRIDE && span(p, s) >> (bits - 1) == 0;
    return n->rule && fits ? s : varying;
}

static bool same_shape(shape a, shape b) {
    return a.kind == b.kind && a.shared == b.shared && a.checked == b.checked && a.wide == b.wide &&
           a.unbroken == b.unbroken && a.local_x == b.local_x && a.stride == b.stride;
}

bool update_shapes(plan *p) {
    bool changed = false;
    for (size_t i = 0; i < arrlenu(p->nodes); i++) {
        node *n = &p->nodes[i];
        n->rule = RULE_SOURCE;
        shape s =
            LLVMIsAPHINode(n->instruction) ? phi_shape(p, n) : intrinsic_shape(p, n->instruction);
        if (s.kind == SHAPE_UNKNOWN) s = derived_shape(p, n);
        changed |= !same_shape(s, n->shape);
        n->shape = s;
    }
    return changed;
}
