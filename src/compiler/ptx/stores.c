/* Storing the low bits of a floating-point number.
 *
 * PTX lets a store take a register that is wider than what it writes, and LLVM uses that for a
 * truncation. But if a floating-point instruction wrote the register, NVIDIA's compiler (as of CUDA
 * 13.0) converts the number to an integer instead. A move in between prevents that, and is free.
 */
#include "compiler/ptx/internal.h"

static LLVMValueRef move(LLVMBuilderRef builder, LLVMValueRef value) {
    unsigned bits = bits_of(LLVMTypeOf(value));
    return ptx_build_assembly(builder, LLVMTypeOf(value),
                              bits == 32 ? "mov.b32 $0, $1;" : "mov.b16 $0, $1;",
                              bits == 32   ? "=r,r"
                              : bits == 16 ? "=h,h"
                                           : "=c,c",
                              &value, 1);
}

static void guard_store(LLVMBuilderRef builder, LLVMValueRef store) {
    LLVMValueRef value = LLVMGetOperand(store, 0);
    LLVMTypeRef type = LLVMTypeOf(value), i32 = LLVMInt32TypeInContext(LLVMGetValueContext(value));
    LLVMPositionBuilderBefore(builder, store);
    if (type == scalar_of(type)) value = move(builder, value);
    for (unsigned lane = 0; type != scalar_of(type) && lane < lanes_of(type); lane++) {
        LLVMValueRef index = LLVMConstInt(i32, lane, false);
        LLVMValueRef moved = move(builder, LLVMBuildExtractElement(builder, value, index, ""));
        value = LLVMBuildInsertElement(builder, value, moved, index, "");
    }
    LLVMSetOperand(store, 0, value);
}

static bool is_integral(LLVMValueRef value) {
    return LLVMGetTypeKind(scalar_of(LLVMTypeOf(value))) == LLVMIntegerTypeKind;
}

static bool stores_fewer_bits(LLVMValueRef instruction, unsigned than) {
    if (!LLVMIsAStoreInst(instruction) && !ptx_calls(instruction, "llvm.masked.store"))
        return false;
    LLVMValueRef value = LLVMGetOperand(instruction, 0);
    unsigned bits = bits_of(LLVMTypeOf(value));
    return (bits == 8 || bits == 16 || bits == 32) && bits < than &&
           (is_integral(value) || LLVMIsABitCastInst(value));
}

void ptx_guard_narrow_stores(LLVMValueRef entry) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    for (unsigned bits = 16; bits <= 64; bits *= 2) {
        value_set *from_number = NULL;
        FOR_EACH_INSTRUCTION(cast, entry) {
            LLVMValueRef number = LLVMIsABitCastInst(cast) ? LLVMGetOperand(cast, 0) : NULL;
            if (number && !is_integral(number) && bits_of(LLVMTypeOf(number)) == bits)
                ptx_spread(&from_number, cast);
        }
        for (ptrdiff_t i = 0; i < hmlen(from_number); i++)
            if (stores_fewer_bits(from_number[i].key, bits))
                guard_store(builder, from_number[i].key);
        hmfree(from_number);
    }
    LLVMDisposeBuilder(builder);
}
