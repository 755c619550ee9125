/* What can be proved about addresses: where they point, and how far apart they are. */
#include "compiler/inspect.h"

enum { MAX_TERMS = 16, MAX_STEPS = 48 };

int64_t index_scale(LLVMTargetDataRef layout, LLVMValueRef gep, unsigned operand, int64_t *offset) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(gep);
    for (unsigned i = 2; i <= operand; i++) {
        if (LLVMGetTypeKind(type) != LLVMStructTypeKind) {
            type = LLVMGetElementType(type);
            continue;
        }
        unsigned field = (unsigned)LLVMConstIntGetZExtValue(LLVMGetOperand(gep, i));
        if (i == operand) {
            *offset += (int64_t)LLVMOffsetOfElement(layout, type, field);
            return 0;
        }
        type = LLVMStructGetTypeAtIndex(type, field);
    }
    return (int64_t)LLVMABISizeOfType(layout, type);
}

LLVMValueRef pointer_root(LLVMTargetDataRef layout, LLVMValueRef pointer, int64_t *offset) {
    for (; LLVMIsAGetElementPtrInst(pointer); pointer = LLVMGetOperand(pointer, 0)) {
        int64_t fields = 0;
        uint64_t steps = 0;
        for (unsigned i = 1; i < operand_count(pointer); i++) {
            int64_t index = 0;
            if (!integer_constant(LLVMGetOperand(pointer, i), &index)) return pointer;
            steps += (uint64_t)index * (uint64_t)index_scale(layout, pointer, i, &fields);
        }
        *offset = (int64_t)((uint64_t)*offset + steps + (uint64_t)fields);
    }
    return pointer;
}

/* ---- Origins --------------------------------------------------------------------------------- */

LLVMValueRef pointer_base(LLVMValueRef pointer) {
    while (LLVMIsAGetElementPtrInst(pointer) || LLVMIsAAddrSpaceCastInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return pointer;
}

/* Sees through a choice between pointers of one origin, or a pointer that a loop advances. */
LLVMValueRef pointer_origin(LLVMValueRef pointer) {
    LLVMValueRef choice = pointer_base(pointer), origin = NULL;
    if (!LLVMIsAPHINode(choice) && !LLVMIsASelectInst(choice)) return choice;
    for (unsigned i = LLVMIsASelectInst(choice) != NULL; i < operand_count(choice); i++) {
        LLVMValueRef one = pointer_base(LLVMGetOperand(choice, i));
        if (one == choice) continue;
        if (origin && one != origin) return choice;
        origin = one;
    }
    return origin ? origin : choice;
}

bool is_restricted(LLVMValueRef origin) {
    return LLVMIsAArgument(origin) && parameter_has(origin, "noalias");
}

bool are_apart(LLVMValueRef access, LLVMValueRef other) {
    if (LLVMIsACallInst(other) || LLVMIsAFenceInst(other)) return false;
    address_space first = access_space(access), second = access_space(other);
    if (first != second && first != SPACE_GENERIC && second != SPACE_GENERIC) return true;
    LLVMValueRef a = pointer_origin(access_pointer(access)),
                 b = pointer_origin(access_pointer(other));
    return a != b && LLVMIsAArgument(a) && LLVMIsAArgument(b) &&
           (is_restricted(a) || is_restricted(b));
}

/* ---- Distances ------------------------------------------------------------------------------- */

/* How a value gets to 64 bits, where all arithmetic may wrap. */
typedef enum extension { EXTEND_NOT, EXTEND_SIGNED, EXTEND_UNSIGNED } extension;

typedef struct sum {
    LLVMTargetDataRef layout;
    struct term {
        LLVMValueRef value;
        extension how;
        uint64_t scale;
    } terms[MAX_TERMS];
    unsigned count;
    uint64_t constant;
    int steps_left;
} sum;

static bool add_term(sum *s, LLVMValueRef value, extension how, uint64_t scale) {
    unsigned i = 0;
    while (i < s->count && (s->terms[i].value != value || s->terms[i].how != how)) i++;
    if (i == MAX_TERMS) return false;
    if (i == s->count) s->terms[s->count++] = (struct term){value, how, 0};
    s->terms[i].scale += scale;
    return true;
}

/* Whether extending the result is the same as extending the operands. */
static bool distributes(LLVMValueRef operation, extension how) {
    if (LLVMGetInstructionOpcode(operation) == LLVMOr) return LLVMGetIsDisjoint(operation);
    return how == EXTEND_NOT ||
           (how == EXTEND_SIGNED ? LLVMGetNSW(operation) : LLVMGetNUW(operation));
}

static uint64_t extended(LLVMValueRef constant, extension how) {
    return how == EXTEND_UNSIGNED ? LLVMConstIntGetZExtValue(constant)
                                  : (uint64_t)LLVMConstIntGetSExtValue(constant);
}

static bool add_value(sum *s, LLVMValueRef value, extension how, uint64_t scale);

static bool add_address(sum *s, LLVMValueRef gep, uint64_t scale) {
    int64_t fields = 0;
    for (unsigned i = 1; i < operand_count(gep); i++) {
        LLVMValueRef index = LLVMGetOperand(gep, i);
        uint64_t step = (uint64_t)index_scale(s->layout, gep, i, &fields);
        if (!add_value(s, index, integer_bits(index) < 64 ? EXTEND_SIGNED : EXTEND_NOT,
                       scale * step))
            return false;
    }
    s->constant += scale * (uint64_t)fields;
    return add_value(s, LLVMGetOperand(gep, 0), EXTEND_NOT, scale);
}

static bool add_value(sum *s, LLVMValueRef value, extension how, uint64_t scale) {
    if (integer_bits(value) > 64 || !is_scalar_type(LLVMTypeOf(value)) || --s->steps_left < 0)
        return false;
    if (LLVMIsAConstantInt(value)) {
        s->constant += scale * extended(value, how);
        return true;
    }
    if (LLVMIsAGetElementPtrInst(value)) return add_address(s, value, scale);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMZExt || (opcode == LLVMSExt && how != EXTEND_UNSIGNED))
        return add_value(s, LLVMGetOperand(value, 0),
                         reads_signed(value) ? EXTEND_SIGNED : EXTEND_UNSIGNED, scale);
    if (!LLVMIsABinaryOperator(value)) return add_term(s, value, how, scale);

    LLVMValueRef a = LLVMGetOperand(value, 0), b = LLVMGetOperand(value, 1);
    if ((opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMOr) && distributes(value, how))
        return add_value(s, a, how, scale) &&
               add_value(s, b, how, opcode == LLVMSub ? -scale : scale);
    if ((opcode == LLVMMul || opcode == LLVMShl) && LLVMIsAConstantInt(b) &&
        distributes(value, how))
        return add_value(
            s, a, how,
            opcode == LLVMMul ? scale * extended(b, how) : scale << extended(b, how) % 64);
    return add_term(s, value, how, scale);
}

static bool subtract(sum *s, LLVMValueRef to, LLVMValueRef from) {
    int64_t start = 0, end = 0;
    from = pointer_root(s->layout, from, &start);
    to = pointer_root(s->layout, to, &end);
    s->constant = (uint64_t)end - (uint64_t)start;
    s->steps_left = MAX_STEPS;
    return from == to ||
           (pointer_base(from) == pointer_base(to) && add_value(s, to, EXTEND_NOT, 1) &&
            add_value(s, from, EXTEND_NOT, UINT64_MAX));
}

bool pointer_distance(LLVMTargetDataRef layout, LLVMValueRef from, LLVMValueRef to,
                      int64_t *bytes) {
    sum s = {.layout = layout};
    if (!subtract(&s, to, from)) return false;
    for (unsigned i = 0; i < s.count; i++)
        if (s.terms[i].scale) return false;
    *bytes = (int64_t)s.constant;
    return true;
}

bool pointer_seems_below(LLVMTargetDataRef layout, LLVMValueRef low, LLVMValueRef high) {
    sum s = {.layout = layout};
    if (!subtract(&s, high, low)) return false;
    bool varies = false;
    for (unsigned i = 0; i < s.count; i++) {
        if ((int64_t)s.terms[i].scale < 0) return false;
        varies |= s.terms[i].scale != 0;
    }
    return varies || (int64_t)s.constant > 0;
}
