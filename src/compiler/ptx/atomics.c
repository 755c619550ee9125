/* Scopes and orders of atomics.
 *
 * LLVM 22 honours both for loads, stores, fences and compare-exchanges, and for the operations that
 * it builds from the last. But where PTX has an `atom` instruction it writes a bare one, which is
 * relaxed and reaches only the device. Those are written here as inline assembly.
 */
#include "base/util.h"
#include "compiler/ptx/internal.h"

typedef struct scope {
    const char *dialect, *nvptx, *ptx;
} scope;

/* PTX has nothing narrower than the block. */
static const scope scopes[] = {
    {SCOPE_ITEM, "block", "cta"},
    {SCOPE_SUB_GROUP, "block", "cta"},
    {SCOPE_GROUP, "block", "cta"},
    {SCOPE_DEVICE, "device", "gpu"},
    {"", "", "sys"},
};

static unsigned scope_id(LLVMValueRef within, const char *name) {
    return LLVMGetSyncScopeID(LLVMGetValueContext(within), name, strlen(name));
}

static const scope *scope_of(LLVMValueRef atomic) {
    const scope *found = scopes;
    while (found->dialect[0] &&
           scope_id(atomic, found->dialect) != LLVMGetAtomicSyncScopeID(atomic))
        found++;
    return found;
}

/* The `atom` operation and the letter of its type, or null if PTX has none. */
static const char *operation_of(LLVMValueRef atomic, unsigned bits) {
    if (bits == 16)
        return LLVMGetAtomicRMWBinOp(atomic) == LLVMAtomicRMWBinOpFAdd ? "add.noftz.f" : NULL;
    if (bits != 32 && bits != 64) return NULL;
    switch (LLVMGetAtomicRMWBinOp(atomic)) {
    case LLVMAtomicRMWBinOpXchg: return "exch.b";
    case LLVMAtomicRMWBinOpAdd:
    case LLVMAtomicRMWBinOpSub: return "add.u";
    case LLVMAtomicRMWBinOpAnd: return "and.b";
    case LLVMAtomicRMWBinOpOr: return "or.b";
    case LLVMAtomicRMWBinOpXor: return "xor.b";
    case LLVMAtomicRMWBinOpMax: return "max.s";
    case LLVMAtomicRMWBinOpMin: return "min.s";
    case LLVMAtomicRMWBinOpUMax: return "max.u";
    case LLVMAtomicRMWBinOpUMin: return "min.u";
    case LLVMAtomicRMWBinOpFAdd: return "add.f";
    default: return NULL;
    }
}

static const char *order_of(LLVMValueRef atomic) {
    switch (LLVMGetOrdering(atomic)) {
    case LLVMAtomicOrderingMonotonic: return "relaxed";
    case LLVMAtomicOrderingAcquire: return "acquire";
    case LLVMAtomicOrderingRelease: return "release";
    default: return "acq_rel";
    }
}

static void write_atom(LLVMBuilderRef builder, LLVMValueRef atomic, const scope *reach) {
    LLVMValueRef args[] = {LLVMGetOperand(atomic, 0), LLVMGetOperand(atomic, 1)};
    LLVMTypeRef types[] = {LLVMTypeOf(args[0]), LLVMTypeOf(args[1])};
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(atomic)));
    unsigned bits = (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), types[1]);
    const char *operation = operation_of(atomic, bits);
    if (!operation || LLVMGetTypeKind(types[1]) == LLVMVectorTypeKind) return;

    LLVMPositionBuilderBefore(builder, atomic);
    if (LLVMGetOrdering(atomic) == LLVMAtomicOrderingSequentiallyConsistent)
        LLVMBuildFenceSyncScope(builder, LLVMAtomicOrderingSequentiallyConsistent,
                                scope_id(atomic, reach->nvptx), "");
    if (LLVMGetAtomicRMWBinOp(atomic) == LLVMAtomicRMWBinOpSub)
        args[1] = LLVMBuildNeg(builder, args[1], "");

    unsigned space = LLVMGetPointerAddressSpace(types[0]);
    const char *where = space == NVPTX_GLOBAL ? ".global" : space == NVPTX_SHARED ? ".shared" : "";
    int kind = bits == 16 ? 'h' : bits == 32 ? 'r' : 'l';
    char text[80], constraints[24];
    snprintf(text, sizeof text, "atom.%s.%s%s.%s%u $0, [$1], $2;", order_of(atomic), reach->ptx,
             where, operation, bits);
    snprintf(constraints, sizeof constraints, "=%c,l,%c,~{memory}", kind, kind);
    LLVMTypeRef type = LLVMFunctionType(types[1], types, 2, false);
    LLVMValueRef atom = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                         true, false, LLVMInlineAsmDialectATT, false);
    LLVMReplaceAllUsesWith(atomic, LLVMBuildCall2(builder, type, atom, args, 2, ""));
    LLVMInstructionEraseFromParent(atomic);
}

void ptx_lower_atomics(LLVMValueRef entry) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    FOR_EACH_INSTRUCTION(atomic, entry) {
        if (!LLVMIsAtomic(atomic)) continue;
        const scope *reach = scope_of(atomic);
        LLVMSetAtomicSyncScopeID(atomic, scope_id(atomic, reach->nvptx));
        if (LLVMIsAAtomicRMWInst(atomic)) write_atom(builder, atomic, reach);
    }
    LLVMDisposeBuilder(builder);
}
