/* What several of the writer's steps need of LLVM. */
#include <llvm-c/Transforms/PassBuilder.h>

#include "compiler/ptx/internal.h"

void ptx_run_passes(LLVMValueRef entry, const char *pipeline, LLVMTargetMachineRef machine) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMCantFail(LLVMRunPassesOnFunction(entry, pipeline, machine, options));
    LLVMDisposePassBuilderOptions(options);
}

void ptx_forbid_unrolling(LLVMValueRef latch) {
    metadata_set(latch, "llvm.loop",
                 loop_hint(LLVMGetValueContext(latch), "llvm.loop.unroll.disable", 0));
}

bool ptx_calls(LLVMValueRef instruction, const char *name_prefix) {
    LLVMValueRef callee = called_function(instruction);
    return callee && starts_with(value_name(callee), name_prefix);
}

bool ptx_is_convergent(LLVMValueRef instruction) {
    LLVMValueRef callee = called_function(instruction);
    return callee && (ptx_is_warp_primitive(primitive_name(callee)) ||
                      ptx_calls(instruction, "llvm.nvvm.bar"));
}

bool ptx_is_index_arithmetic(LLVMValueRef instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMAShr:
    case LLVMLShr:
    case LLVMAnd:
    case LLVMICmp:
    case LLVMOr:
    case LLVMXor:
    case LLVMSelect:
    case LLVMGetElementPtr: return true;
    default: return LLVMIsACastInst(instruction);
    }
}

bool ptx_has_effect(LLVMValueRef instruction) {
    if (LLVMIsAStoreInst(instruction) || LLVMIsAtomic(instruction)) return true;
    if (LLVMIsALoadInst(instruction)) return LLVMGetVolatile(instruction);
    if (!LLVMIsACallInst(instruction)) return false;
    bool is_hint = ptx_calls(instruction, "llvm.assume") ||
                   ptx_calls(instruction, "llvm.experimental.noalias");
    return !called_function(instruction) ||
           (LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMVoidTypeKind && !is_hint);
}

LLVMValueRef ptx_build_barrier(LLVMBuilderRef builder) {
    LLVMValueRef first = LLVMConstNull(LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)));
    return build_intrinsic(builder, "llvm.nvvm.barrier.cta.sync.aligned.all", NULL, 0, &first, 1);
}

void ptx_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from) {
    LLVMAddIncoming(phi, &value, &from, 1);
}

bool ptx_loads_global(LLVMValueRef instruction) {
    if (!LLVMIsALoadInst(instruction) && !ptx_calls(instruction, "llvm.masked.load")) return false;
    LLVMValueRef base = pointer_base(LLVMGetOperand(instruction, 0));
    return space_of(base) != SPACE_LOCAL && !LLVMIsAArgument(base) && !LLVMIsAAllocaInst(base);
}

void ptx_spread(value_set **set, LLVMValueRef seed) {
    ptrdiff_t next = hmlen(*set);
    for (value_set_add(set, seed); next < hmlen(*set); next++) {
        LLVMValueRef value = (*set)[next].key;
        FOR_EACH_USE(use, value) value_set_add(set, LLVMGetUser(use));
    }
}

bool ptx_names_thread(LLVMValueRef instruction) {
    return ptx_calls(instruction, "llvm.nvvm.read.ptx.sreg.tid") ||
           ptx_calls(instruction, "llvm.nvvm.read.ptx.sreg.laneid");
}

bool ptx_loads_parameter(LLVMValueRef instruction) {
    return LLVMIsALoadInst(instruction) &&
           LLVMIsAArgument(pointer_base(LLVMGetOperand(instruction, 0)));
}

const char *ptx_space_suffix(LLVMValueRef pointer) {
    unsigned space = space_of(pointer);
    return space == NVPTX_GLOBAL ? ".global" : space == NVPTX_SHARED ? ".shared" : "";
}

LLVMValueRef ptx_build_assembly(LLVMBuilderRef builder, LLVMTypeRef result, const char *text,
                                const char *constraints, LLVMValueRef *args, unsigned count) {
    LLVMTypeRef *types = NULL;
    for (unsigned i = 0; i < count; i++) arrput(types, LLVMTypeOf(args[i]));
    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
    arrfree(types);
    constraints = text_format("%s%s~{memory}", constraints, *constraints ? "," : "");
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                         true, false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(builder, type, code, args, count, "");
}
