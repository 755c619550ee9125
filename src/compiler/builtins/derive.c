/* Built-ins that the library defines, in the form that is called or in a simpler one. */
#include <string.h>

#include "base/util.h"
#include "compiler/builtins/call.h"

/* The steps from the form that is called to the one that is defined. */
typedef struct derivation {
    bool by_lane;
    bool through_float;
} derivation;

static signature simplify(signature called, derivation steps) {
    for (parameter *p = called.parameters; p < called.parameters + called.count; p++) {
        if (steps.by_lane) p->lanes = 1;
        if (steps.through_float && p->element == ELEMENT_HALF) p->element = ELEMENT_FLOAT;
    }
    return called;
}

/* Rounds what was computed in float, if the caller expects half. */
static LLVMValueRef narrow(call *c, LLVMValueRef value, LLVMTypeRef expected) {
    LLVMTypeRef half = element_type(c, ELEMENT_HALF);
    if (scalar_of(expected) != half || is_integer(LLVMTypeOf(value))) return value;
    return LLVMBuildFPCast(c->builder, value, with_lanes(half, lanes_of(LLVMTypeOf(value))), "");
}

/* Relational functions give an int that is 0 or 1, but their vector forms give 0 or -1 in lanes as
 * wide as the operand's. */
static LLVMValueRef widen_truth(call *c, LLVMValueRef value) {
    const char *name = c->signature.name;
    if (lanes_of(c->result_type) == 1 || !is_integer(c->result_type)) return value;
    if (!skip(&name, "is") && strcmp(name, "signbit") != 0) return value;
    value = LLVMBuildNeg(c->builder, value, "");
    return LLVMBuildIntCast2(c->builder, value, scalar_of(c->result_type), true, "");
}

/* A pointer is always to a second result, as in frexp, and the library takes a private one. */
static LLVMValueRef call_lane(call *c, LLVMValueRef function, derivation steps, unsigned lane) {
    signature defined = simplify(c->signature, steps);
    LLVMValueRef arguments[MAX_PARAMETERS];
    LLVMTypeRef types[MAX_PARAMETERS];
    for (unsigned i = 0; i < defined.count; i++) {
        parameter p = defined.parameters[i];
        types[i] = with_lanes(element_type(c, p.element), p.lanes);
        if (p.pointer) arguments[i] = build_temporary(c, types[i]);
        else arguments[i] = steps.by_lane ? get_lane(c, c->arguments[i], lane) : c->arguments[i];
        if (!p.pointer && p.element == ELEMENT_FLOAT)
            arguments[i] = LLVMBuildFPCast(c->builder, arguments[i], types[i], "");
    }
    LLVMValueRef result = build_call(c, function, arguments, defined.count);
    if (!result) return NULL;

    for (unsigned i = 0; i < defined.count; i++) {
        if (!defined.parameters[i].pointer) continue;
        LLVMTypeRef type = element_type(c, c->signature.parameters[i].element);
        LLVMValueRef second = LLVMBuildLoad2(c->builder, types[i], arguments[i], "");
        LLVMValueRef place =
            LLVMBuildGEP2(c->builder, type, c->arguments[i], VALUES(int32(c, lane)), "");
        LLVMBuildStore(c->builder, narrow(c, second, type), place);
    }
    return widen_truth(c, narrow(c, result, c->result_type));
}

static LLVMValueRef derive(call *c, LLVMValueRef function, derivation steps) {
    unsigned lanes = steps.by_lane ? lanes_of(c->result_type) : 1;
    if (lanes > MAX_LANES) return NULL;
    for (unsigned i = 0; steps.by_lane && i < c->signature.count; i++)
        if (c->signature.parameters[i].lanes != 1 && c->signature.parameters[i].lanes != lanes)
            return NULL;

    LLVMValueRef values[MAX_LANES] = {0};
    for (unsigned lane = 0; lane < lanes; lane++)
        if (!(values[lane] = call_lane(c, function, steps, lane))) return NULL;
    if (steps.by_lane && !(bits_of(LLVMTypeOf(values[0])) && lanes_of(LLVMTypeOf(values[0])) == 1))
        return NULL;
    return join_lanes(c, values, lanes);
}

/* A square root that need not be exact. A call to the library would lose that when inlined. */
static LLVMValueRef expand_loose_root(call *c) {
    LLVMValueRef accuracy = metadata_get(c->instruction, "fpmath"), roots[MAX_LANES];
    if (!accuracy || strcmp(c->signature.name, "sqrt") != 0 || c->signature.count != 1 ||
        LLVMTypeOf(c->arguments[0]) != c->result_type || lanes_of(c->result_type) > MAX_LANES)
        return NULL;
    LLVMTypeRef type = scalar_of(c->result_type);
    for (unsigned lane = 0; lane < lanes_of(c->result_type); lane++) {
        roots[lane] = build_intrinsic(c->builder, "llvm.sqrt", &type, 1,
                                      VALUES(get_lane(c, c->arguments[0], lane)));
        metadata_set(roots[lane], "fpmath", LLVMValueAsMetadata(accuracy));
    }
    return join_lanes(c, roots, lanes_of(c->result_type));
}

LLVMValueRef expand_from_library(call *c) {
    LLVMValueRef root = expand_loose_root(c);
    if (root) return root;

    /* In order of preference. The second serves a vector form of half whose lanes interact. */
    static const derivation choices[] = {
        {false, false}, {false, true}, {true, false}, {true, true}};
    for (const derivation *steps = choices; steps < choices + COUNT_OF(choices); steps++) {
        signature defined = simplify(c->signature, *steps);
        char symbol[MAX_SYMBOL];
        signature_mangle(&defined, symbol);
        LLVMValueRef function = library_function(c->library, symbol);
        if (function) return derive(c, function, *steps);
    }
    return NULL;
}
