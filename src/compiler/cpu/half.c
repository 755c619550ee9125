#include "compiler/cpu/half.h"

#include <float.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

#include "compiler/cpu/source.h"

/* Scaling by 2^112 moves the exponent's bias, for subnormals too. On the way down, adding 0.5
 * rounds to a subnormal half's last place. */
static const char conversions[] =
    "define hidden float @__extendhfsf2(half %h) nounwind {\n"
    "  %short = bitcast half %h to i16\n"
    "  %bits = sext i16 %short to i32\n"
    "  %sign = and i32 %bits, u0x80000000\n"
    "  %size = and i32 %bits, u0x7fff\n"
    "  %moved = shl i32 %size, 13\n"
    "  %small = bitcast i32 %moved to float\n"
    "  %scaled = fmul float %small, 0x46F0000000000000\n"
    "  %finite = bitcast float %scaled to i32\n"
    "  %other = or i32 %moved, u0x7f800000\n"
    "  %is_finite = icmp ult i32 %size, u0x7c00\n"
    "  %magnitude = select i1 %is_finite, i32 %finite, i32 %other\n"
    "  %all = or i32 %magnitude, %sign\n"
    "  %result = bitcast i32 %all to float\n"
    "  ret float %result\n"
    "}\n"
    "define hidden half @__truncsfhf2(float %f) nounwind {\n"
    "  %bits = bitcast float %f to i32\n"
    "  %size = and i32 %bits, u0x7fffffff\n"
    "  %top = lshr i32 %size, 13\n"
    "  %odd = and i32 %top, 1\n"
    "  %biased = sub i32 %size, u0x37fff001\n"
    "  %rounded = add i32 %biased, %odd\n"
    "  %unlimited = lshr i32 %rounded, 13\n"
    "  %normal = call i32 @llvm.umin.i32(i32 %unlimited, i32 u0x7c00)\n"
    "  %positive = bitcast i32 %size to float\n"
    "  %sum = fadd float %positive, 0.5\n"
    "  %subnormal = bitcast float %sum to i32\n"
    "  %is_small = icmp ult i32 %size, u0x38800000\n"
    "  %number = select i1 %is_small, i32 %subnormal, i32 %normal\n"
    "  %nan = or i32 %top, u0x7e00\n"
    "  %is_nan = icmp ugt i32 %size, u0x7f800000\n"
    "  %any = select i1 %is_nan, i32 %nan, i32 %number\n"
    "  %magnitude = and i32 %any, u0x7fff\n"
    "  %high = lshr i32 %bits, 16\n"
    "  %sign = and i32 %high, u0x8000\n"
    "  %all = or i32 %magnitude, %sign\n"
    "  %short = trunc i32 %all to i16\n"
    "  %result = bitcast i16 %short to half\n"
    "  ret half %result\n"
    "}\n";

static bool is_half(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMHalfTypeKind;
}

/* Rounding to odd on the way keeps the second rounding from going the wrong way at a tie. */
static LLVMValueRef narrow_double(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef half) {
    LLVMContextRef context = LLVMGetTypeContext(half);
    LLVMTypeRef i64 = LLVMInt64TypeInContext(context);
    LLVMValueRef dropped = LLVMConstInt(i64, (1 << (DBL_MANT_DIG - FLT_MANT_DIG)) - 1, false);
    LLVMValueRef bits = LLVMBuildBitCast(builder, value, i64, "");
    LLVMValueRef sticky =
        LLVMBuildAdd(builder, LLVMBuildAnd(builder, bits, dropped, ""), dropped, "");
    LLVMValueRef odd =
        LLVMBuildAnd(builder, LLVMBuildOr(builder, bits, sticky, ""), LLVMConstNot(dropped), "");
    odd = LLVMBuildBitCast(builder, odd, LLVMTypeOf(value), "");
    return LLVMBuildFPTrunc(
        builder, LLVMBuildFPTrunc(builder, odd, LLVMFloatTypeInContext(context), ""), half, "");
}

void expand_half(LLVMBuilderRef builder, LLVMValueRef function) {
    LLVMTypeRef real = LLVMDoubleTypeInContext(LLVMGetValueContext(function));
    FOR_EACH_INSTRUCTION(instruction, function) {
        if (LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMHalfTypeKind) continue;
        LLVMPositionBuilderBefore(builder, instruction);
        LLVMValueRef precise =
            LLVMIsAFPTruncInst(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
        if (calls_intrinsic(instruction, "llvm.fma")) {
            LLVMValueRef x[3];
            for (unsigned i = 0; i < 3; i++)
                x[i] = LLVMBuildFPExt(builder, LLVMGetOperand(instruction, i), real, "");
            precise = LLVMBuildFAdd(builder, LLVMBuildFMul(builder, x[0], x[1], ""), x[2], "");
        }
        if (!precise || LLVMTypeOf(precise) != real) continue;
        LLVMReplaceAllUsesWith(instruction,
                               narrow_double(builder, precise, LLVMTypeOf(instruction)));
        LLVMInstructionEraseFromParent(instruction);
    }
}

static bool uses_half(LLVMModuleRef module) {
    FOR_EACH_FUNCTION(function, module) {
        FOR_EACH_INSTRUCTION(instruction, function)
            if (is_half(instruction)) return true;
    }
    return false;
}

bool define_half_conversions(LLVMModuleRef module, falx_error **err) {
    if (!uses_half(module)) return true;
    LLVMMemoryBufferRef text =
        LLVMCreateMemoryBufferWithMemoryRange(conversions, strlen(conversions), "half", true);
    LLVMModuleRef parsed = NULL;
    bool broken = LLVMParseIRInContext2(LLVMGetModuleContext(module), text, &parsed, NULL);
    LLVMDisposeMemoryBuffer(text);
    if (!broken) LLVMSetDataLayout(parsed, LLVMGetDataLayoutStr(module));
    return (!broken && !LLVMLinkModules2(module, parsed)) ||
           fail(err, FALX_BUILD, "internal compiler error: the conversions of half do not link");
}
