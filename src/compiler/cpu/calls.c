/* The vector forms of intrinsics, of SLEEF's functions, and of exchanges within a sub-group. */
#include <stdio.h>

#include "compiler/cpu/emit.h"

/* ---- Intrinsics ------------------------------------------------------------------------------ */

typedef struct vector_intrinsics {
    const char *overloads; /* the types in the name: 'r' the result's, a digit an operand's */
    bool has_flag;         /* the second operand stays a scalar constant */
    const char *names[32];
} vector_intrinsics;

static const vector_intrinsics vector_forms[] = {
    {"0",
     false,
     {"llvm.fma", "llvm.fmuladd", "llvm.sqrt", "llvm.fabs", "llvm.copysign", "llvm.floor",
      "llvm.ceil", "llvm.trunc", "llvm.rint", "llvm.nearbyint", "llvm.round", "llvm.roundeven",
      "llvm.minnum", "llvm.maxnum", "llvm.minimum", "llvm.maximum", "llvm.minimumnum",
      "llvm.maximumnum", "llvm.canonicalize"}},
    {"0",
     false,
     {"llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "llvm.ctpop", "llvm.bswap",
      "llvm.bitreverse", "llvm.fshl", "llvm.fshr", "llvm.sadd.sat", "llvm.uadd.sat",
      "llvm.ssub.sat", "llvm.usub.sat", "llvm.sadd.with.overflow", "llvm.uadd.with.overflow",
      "llvm.ssub.with.overflow", "llvm.usub.with.overflow", "llvm.smul.with.overflow",
      "llvm.umul.with.overflow"}},
    {"0", true, {"llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.is.fpclass"}},
    {"r0", false, {"llvm.fptosi.sat", "llvm.fptoui.sat", "llvm.scmp", "llvm.ucmp"}},
};

static LLVMValueRef widen_intrinsic(emitter *e, LLVMValueRef call, const char *name,
                                    const vector_intrinsics *form) {
    LLVMValueRef operands[3];
    for (unsigned i = 0; i < operand_count(call); i++)
        operands[i] = form->has_flag && i == 1 ? LLVMGetOperand(call, i)
                                               : vector_of(e, LLVMGetOperand(call, i));
    LLVMTypeRef types[2];
    size_t count = strlen(form->overloads);
    for (size_t i = 0; i < count; i++)
        types[i] = widen(e, LLVMTypeOf(form->overloads[i] == 'r' ? call : LLVMGetOperand(call, 0)));
    return build_intrinsic(e->builder, name, types, count, operands, operand_count(call));
}

LLVMValueRef emit_vector_intrinsic(emitter *e, LLVMValueRef call) {
    for (size_t i = 0; i < COUNT_OF(vector_forms); i++)
        for (const char *const *name = vector_forms[i].names; *name; name++)
            if (calls_intrinsic(call, *name))
                return widen_intrinsic(e, call, *name, &vector_forms[i]);
    return NULL;
}

/* ---- Calls that take one register at a time -------------------------------------------------- */

typedef LLVMValueRef register_call(emitter *e, LLVMValueRef call, LLVMValueRef *operands,
                                   unsigned length);

static LLVMValueRef call_by_registers(emitter *e, LLVMValueRef call, LLVMValueRef *operands,
                                      register_call *one) {
    LLVMValueRef pieces[CPU_STATE_LANES];
    unsigned size = (unsigned)LLVMABISizeOfType(e->layout, LLVMTypeOf(call));
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(operands[0]));
    unsigned length = MAX(MIN(lanes, register_bytes(e->level) / size), 16 / size);
    unsigned piece_count = MAX(lanes / length, 1);
    for (unsigned piece = 0; piece < piece_count; piece++) {
        LLVMValueRef slices[3] = {0};
        for (unsigned i = 0; i < operand_count(call); i++)
            slices[i] = resize(e, operands[i], piece * length, length);
        pieces[piece] = one(e, call, slices, length);
    }
    return resize(e, concatenate(e, pieces, piece_count), 0, lanes);
}

static LLVMValueRef call_x86(emitter *e, LLVMValueRef call, LLVMValueRef *slices, unsigned length) {
    enum { TO_ONE_OR_NAN = 0xc, CURRENT_ROUNDING = 4 };
    const char *name = primitive_name(called_function(call)) + strlen("x86_");
    bool estimates = starts_with(name, "rsqrt14");
    unsigned bits = length * bits_of(LLVMTypeOf(call)), count = operand_count(call);
    LLVMValueRef operands[5] = {slices[0], slices[1]};
    if (starts_with(name, "getmant"))
        operands[count++] = LLVMConstInt(e->i32, TO_ONE_OR_NAN, false);
    operands[count++] = LLVMConstNull(LLVMTypeOf(slices[0]));
    operands[count++] = LLVMConstAllOnes(LLVMIntTypeInContext(e->context, MAX(length, 8)));
    if (bits == 512 && !estimates)
        operands[count++] = LLVMConstInt(e->i32, CURRENT_ROUNDING, false);
    char symbol[64];
    snprintf(symbol, sizeof symbol, "llvm.x86.avx512.%s%.*s.p%c.%u", estimates ? "" : "mask.",
             (int)strcspn(name, "_"), name, name[strlen(name) - 1], bits);
    return build_intrinsic(e->builder, symbol, NULL, 0, operands, count);
}

/* A scalar takes the same instruction, and so gets the same bits. */
LLVMValueRef emit_x86(emitter *e, LLVMValueRef call) {
    bool uniform = is_uniform(e->plan, call);
    LLVMValueRef operands[3] = {0};
    for (unsigned i = 0; i < operand_count(call); i++) {
        operands[i] = vector_of(e, LLVMGetOperand(call, i));
        if (uniform) operands[i] = resize(e, operands[i], 0, 1);
    }
    LLVMValueRef result = call_by_registers(e, call, operands, call_x86);
    return uniform ? LLVMBuildExtractElement(e->builder, result, int64(e, 0), "") : result;
}

/* ---- SLEEF ----------------------------------------------------------------------------------- */

/* SLEEF's usual vector functions pick their method by looking at all lanes. These forms do not, and
 * give the same bits at every length: "finz" with fused multiply-add, "cinz" without. */
static LLVMValueRef declare_sleef(emitter *e, LLVMValueRef call, LLVMTypeRef type,
                                  unsigned length) {
    const char *name = primitive_name(called_function(call)) + strlen("sleef_");
    const char *accuracy = strrchr(name, '_');
    if (accuracy && accuracy[1] != 'u') accuracy = NULL;
    bool single = LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMFloatTypeKind;
    int stem = (int)(accuracy ? (size_t)(accuracy - name) : strlen(name)) - single;
    bool fused = e->level >= CPU_AVX2;
    unsigned bytes = length * (single ? 4 : 8);
    const char *isa = length == 1   ? (fused ? "purecfma" : "purec")
                      : bytes == 16 ? (fused ? "avx2128" : "sse4")
                      : bytes == 32 ? "avx2"
                                    : "avx512f";
    char symbol[128];
    snprintf(symbol, sizeof symbol, "Sleef_%s_%.*s%c%u_%s%s", fused ? "finz" : "cinz", stem, name,
             single ? 'f' : 'd', length, accuracy ? accuracy + 1 : "", isa);
    LLVMValueRef function = function_declare(
        LLVMGetGlobalParent(e->function), symbol,
        LLVMFunctionType(type, (LLVMTypeRef[]){type, type, type}, operand_count(call), false));
    attribute_add(function, LLVMAttributeFunctionIndex, "memory", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "willreturn", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nonlazybind", 0);
    return function;
}

static LLVMValueRef call_sleef(emitter *e, LLVMValueRef call, LLVMValueRef *operands,
                               unsigned length) {
    LLVMValueRef function = declare_sleef(e, call, LLVMTypeOf(operands[0]), length);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, operands,
                          operand_count(call), "");
}

LLVMValueRef emit_sleef(emitter *e, LLVMValueRef call) {
    LLVMValueRef operands[3] = {0};
    unsigned count = operand_count(call);
    bool uniform = is_uniform(e->plan, call);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(call, i);
        /* What inactive lanes hold could send the whole vector down a slow path. */
        operands[i] = uniform ? single_of(e, operand)
                              : pick(e, e->mask, vector_of(e, operand),
                                     splat(e, LLVMConstReal(LLVMTypeOf(call), 1)));
        operands[i] = LLVMBuildFreeze(e->builder, operands[i], "");
    }
    return uniform ? call_sleef(e, call, operands, 1)
                   : call_by_registers(e, call, operands, call_sleef);
}

/* ---- Sub-groups, each of which is one vector ------------------------------------------------- */

/* Each register of the result chooses among permutations of all the registers. */
static LLVMValueRef permute_by_registers(emitter *e, LLVMValueRef values, LLVMValueRef from) {
    unsigned length = MIN(e->lanes, register_bytes(e->level) / 4), count = e->lanes / length;
    const char *name = length == 16 ? "llvm.x86.avx512.permvar.si.512" : "llvm.x86.avx2.permd";
    LLVMValueRef pieces[CPU_STATE_LANES] = {0};
    for (unsigned to = 0; to < count; to++) {
        LLVMValueRef indices = resize(e, from, to * length, length);
        for (unsigned i = 0; i < count; i++) {
            LLVMValueRef operands[] = {resize(e, values, i * length, length), indices};
            LLVMValueRef moved = build_intrinsic(e->builder, name, NULL, 0, operands, 2);
            pieces[to] =
                i ? pick(e, compare(e, LLVMIntSLT, indices, constant_like(indices, i * length)),
                         pieces[to], moved)
                  : moved;
        }
    }
    return concatenate(e, pieces, count);
}

LLVMValueRef emit_shuffle(emitter *e, LLVMValueRef call) {
    LLVMValueRef value = LLVMGetOperand(call, 0), lane = LLVMGetOperand(call, 1);
    if (is_uniform(e->plan, value)) return single_of(e, value);
    LLVMValueRef values = LLVMBuildFreeze(e->builder, vector_of(e, value), "");
    LLVMValueRef from = narrowest_of(e, lane);
    from = binary(e, LLVMAnd, LLVMBuildFreeze(e->builder, from, ""),
                  constant_like(from, e->lanes - 1));
    if (is_uniform(e->plan, lane)) return LLVMBuildExtractElement(e->builder, values, from, "");
    if (e->level >= CPU_AVX2 && e->lanes >= 8) return permute_by_registers(e, values, from);
    /* LLVM makes one shuffle of this if the lanes are constants, or the target has one. */
    LLVMValueRef result = values;
    for (unsigned i = 0; i < e->lanes; i++) {
        LLVMValueRef index = LLVMBuildExtractElement(e->builder, from, int64(e, i), "");
        result = LLVMBuildInsertElement(e->builder, result,
                                        LLVMBuildExtractElement(e->builder, values, index, ""),
                                        int64(e, i), "");
    }
    return result;
}

LLVMValueRef emit_ballot(emitter *e, LLVMValueRef call) {
    LLVMValueRef votes = LLVMBuildIsNotNull(e->builder, vector_of(e, LLVMGetOperand(call, 0)), "");
    return int_cast(e, mask_bits(e, both(e, e->mask, LLVMBuildFreeze(e->builder, votes, ""))),
                    e->i32, false);
}
