/* What several of the writer's steps need of LLVM. */
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "compiler/ptx/internal.h"

void ptx_run_passes(LLVMValueRef entry, const char *pipeline, LLVMTargetMachineRef machine) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMCantFail(LLVMRunPassesOnFunction(entry, pipeline, machine, options));
    LLVMDisposePassBuilderOptions(options);
}

static unsigned kind_of(LLVMValueRef within, const char *kind) {
    return LLVMGetMDKindIDInContext(LLVMGetValueContext(within), kind, (unsigned)strlen(kind));
}

LLVMValueRef ptx_metadata(LLVMValueRef instruction, const char *kind) {
    return LLVMGetMetadata(instruction, kind_of(instruction, kind));
}

void ptx_set_metadata(LLVMValueRef instruction, const char *kind, LLVMMetadataRef node) {
    LLVMSetMetadata(instruction, kind_of(instruction, kind),
                    LLVMMetadataAsValue(LLVMGetValueContext(instruction), node));
}

void ptx_forbid_unrolling(LLVMValueRef latch) {
    static const char name[] = "llvm.loop.unroll.disable";
    LLVMContextRef context = LLVMGetValueContext(latch);
    LLVMMetadataRef text = LLVMMDStringInContext2(context, name, sizeof name - 1);
    LLVMMetadataRef parts[] = {LLVMTemporaryMDNode(context, NULL, 0),
                               LLVMMDNodeInContext2(context, &text, 1)};
    LLVMMetadataRef loop = LLVMMDNodeInContext2(context, parts, 2);
    LLVMMetadataReplaceAllUsesWith(parts[0], loop);
    ptx_set_metadata(latch, "llvm.loop", loop);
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

unsigned ptx_incoming_index(LLVMValueRef phi, LLVMBasicBlockRef from) {
    unsigned i = 0;
    while (LLVMGetIncomingBlock(phi, i) != from) i++;
    return i;
}

void ptx_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from) {
    LLVMAddIncoming(phi, &value, &from, 1);
}

LLVMValueRef ptx_base_of(LLVMValueRef pointer) {
    while (LLVMIsAGetElementPtrInst(pointer) || LLVMIsAAddrSpaceCastInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return pointer;
}

bool ptx_loads_global(LLVMValueRef instruction) {
    if (!LLVMIsALoadInst(instruction) && !ptx_calls(instruction, "llvm.masked.load")) return false;
    LLVMValueRef base = ptx_base_of(LLVMGetOperand(instruction, 0));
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
           LLVMIsAArgument(ptx_base_of(LLVMGetOperand(instruction, 0)));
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
