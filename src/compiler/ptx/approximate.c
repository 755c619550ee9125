/* The hardware's approximate instructions, and keeping their results the same in every form of a
 * kernel.
 *
 * Two things can tell a general kernel from one in which some operands have become constants.
 * LLVM works out a division or a square root of constants exactly, so the approximate ones become
 * NVIDIA's intrinsics, which it leaves alone, before any such form is made. The driver's compiler
 * works out those too, by arithmetic of its own. So an operand that it might come to know is mixed
 * with a zero that it cannot.
 */
#include "compiler/inspect.h"
#include "compiler/ptx/internal.h"

/* ---- Division and square roots --------------------------------------------------------------- */

#define SQUARE_ROOT "llvm.nvvm.sqrt.approx.f"

/* OpenCL C allows 2.5 and 3 ULP unless the build asks for more. The instructions stay within 2. */
static bool is_loose(LLVMValueRef instruction) {
    return metadata_get(instruction, "fpmath") ||
           (LLVMGetFastMathFlags(instruction) & LLVMFastMathApproxFunc);
}

/* The steps of PTX's `div.full`, or if `relaxed` of `div.approx`. They are spelled out because the
 * driver's compiler (13.0) merges those instructions' last product with an integer one of its bits.
 * It leaves alone a product that names its rounding, as all of LLVM's do. */
static LLVMValueRef times_reciprocal(LLVMBuilderRef builder, LLVMValueRef x, LLVMValueRef y,
                                     bool relaxed) {
    LLVMTypeRef type = LLVMTypeOf(y);
    LLVMValueRef size = build_intrinsic(builder, "llvm.fabs", &type, 1, &y, 1);
    LLVMValueRef tiny =
        LLVMBuildFCmp(builder, LLVMRealOLT, size, LLVMConstReal(type, 0x1p-126), "");
    LLVMValueRef scale =
        LLVMBuildSelect(builder, tiny, LLVMConstReal(type, 0x1p24), LLVMConstReal(type, 1), "");
    if (!relaxed) {
        LLVMValueRef huge =
            LLVMBuildFCmp(builder, LLVMRealOGT, size, LLVMConstReal(type, 0x1p126), "");
        scale = LLVMBuildSelect(builder, huge, LLVMConstReal(type, 0.25), scale, "");
    }
    y = LLVMBuildFMul(builder, y, scale, "");
    LLVMValueRef inverse = build_intrinsic(builder, "llvm.nvvm.rcp.approx.ftz.f", NULL, 0, &y, 1);
    return LLVMBuildFMul(builder, LLVMBuildFMul(builder, x, scale, ""), inverse, "");
}

static LLVMValueRef divide(LLVMBuilderRef builder, LLVMValueRef operands[2], bool relaxed) {
    LLVMBool inexact = false;
    double divisor =
        LLVMIsAConstantFP(operands[1]) ? LLVMConstRealGetDouble(operands[1], &inexact) : 0;
    if (__builtin_isnormal((float)(1 / divisor)))
        return LLVMBuildFMul(builder, operands[0],
                             LLVMConstReal(LLVMTypeOf(operands[1]), 1 / divisor), "");
    LLVMValueRef root = called_function(operands[1]);
    if (root && !strcmp(value_name(root), SQUARE_ROOT)) {
        LLVMValueRef square = LLVMGetOperand(operands[1], 0);
        return LLVMBuildFMul(
            builder, operands[0],
            build_intrinsic(builder, "llvm.nvvm.rsqrt.approx.f", NULL, 0, &square, 1), "");
    }
    return times_reciprocal(builder, operands[0], operands[1], relaxed);
}

LLVMValueRef ptx_approximate(LLVMBuilderRef builder, LLVMValueRef instruction) {
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMValueRef callee = called_function(instruction);
    bool divides = LLVMGetInstructionOpcode(instruction) == LLVMFDiv;
    if (!(divides || (callee && starts_with(value_name(callee), "llvm.sqrt."))) ||
        bits_of(type) != 32 || !is_loose(instruction))
        return NULL;

    bool is_vector = type != scalar_of(type);
    bool relaxed = LLVMGetFastMathFlags(instruction) & LLVMFastMathApproxFunc;
    LLVMValueRef whole = LLVMGetPoison(type);
    for (unsigned lane = 0; lane < lanes_of(type); lane++) {
        LLVMValueRef index =
            LLVMConstInt(LLVMInt32TypeInContext(LLVMGetTypeContext(type)), lane, 0);
        LLVMValueRef operands[] = {LLVMGetOperand(instruction, 0), LLVMGetOperand(instruction, 1)};
        for (int i = 0; is_vector && i < 1 + divides; i++)
            operands[i] = LLVMBuildExtractElement(builder, operands[i], index, "");
        LLVMValueRef value = divides ? divide(builder, operands, relaxed)
                                     : build_intrinsic(builder, SQUARE_ROOT, NULL, 0, operands, 1);
        whole = is_vector ? LLVMBuildInsertElement(builder, whole, value, index, "") : value;
    }
    return whole;
}

/* ---- Hiding constants ------------------------------------------------------------------------ */

static bool is_in(value_set *set, LLVMValueRef value) {
    return LLVMIsAConstant(value) || value_set_has(set, value);
}

/* Whether unrolling, peeling or promoting private memory could make it a constant somewhere. */
static bool is_knowable(value_set *knowable, LLVMValueRef instruction) {
    if (LLVMIsALoadInst(instruction))
        return LLVMIsAAllocaInst(pointer_base(LLVMGetOperand(instruction, 0)));
    unsigned count = operand_count(instruction), known = 0;
    for (unsigned i = 0; i < count; i++) known += is_in(knowable, LLVMGetOperand(instruction, i));
    if (LLVMIsASelectInst(instruction))
        return known > 1 && is_in(knowable, LLVMGetOperand(instruction, 0));
    bool takes_any = LLVMIsAPHINode(instruction) || LLVMIsAInsertElementInst(instruction) ||
                     LLVMIsAShuffleVectorInst(instruction) || LLVMIsAInsertValueInst(instruction);
    return takes_any ? known > 0 : count && known == count;
}

static value_set *find_knowable(LLVMValueRef entry) {
    value_set *knowable = NULL;
    LLVMValueRef *pending = NULL;
    FOR_EACH_INSTRUCTION(instruction, entry) arrput(pending, instruction);
    while (arrlen(pending)) {
        LLVMValueRef next = arrpop(pending);
        if (is_in(knowable, next) || !is_knowable(knowable, next)) continue;
        value_set_add(&knowable, next);
        FOR_EACH_USE(use, next) arrput(pending, LLVMGetUser(use));
    }
    arrfree(pending);
    return knowable;
}

static bool is_approximate(LLVMValueRef value) {
    LLVMValueRef callee = called_function(value);
    const char *name = callee ? value_name(callee) : "";
    return starts_with(name, "llvm.nvvm.") && bits_of(LLVMTypeOf(value)) == 32 &&
           (strstr(name, ".approx") || strstr(name, ".full"));
}

/* LLVM would turn an exact 1 / x into an approximate rsqrt if x is an approximate square root. */
static bool is_at_risk(LLVMValueRef instruction) {
    return is_approximate(instruction) || (LLVMGetInstructionOpcode(instruction) == LLVMFDiv &&
                                           is_approximate(LLVMGetOperand(instruction, 1)));
}

void ptx_hide_constants(LLVMValueRef entry, const kernel_facts *facts) {
    LLVMValueRef *uses = NULL, zero = NULL;
    FOR_EACH_INSTRUCTION(instruction, entry) {
        if (is_at_risk(instruction)) arrput(uses, instruction);
    }
    if (!uses) return;
    value_set *knowable = find_knowable(entry);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    for (size_t u = 0; u < arrlenu(uses); u++) {
        for (unsigned i = 0; i < operand_count(uses[u]); i++) {
            LLVMValueRef operand = LLVMGetOperand(uses[u], i);
            if (!is_in(knowable, operand)) continue;
            if (!zero) zero = ptx_unknown_zero(entry, facts);
            LLVMPositionBuilderBefore(builder, uses[u]);
            LLVMSetOperand(uses[u], i, build_disguise(builder, operand, zero));
        }
    }
    LLVMDisposeBuilder(builder);
    hmfree(knowable);
    arrfree(uses);
}
