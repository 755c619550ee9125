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
    LLVMTypeRef type = LLVMTypeOf(args[1]);
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(atomic)));
    unsigned bits = (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), type);
    const char *operation = operation_of(atomic, bits);
    if (!operation || LLVMGetTypeKind(type) == LLVMVectorTypeKind) return;

    LLVMPositionBuilderBefore(builder, atomic);
    if (LLVMGetOrdering(atomic) == LLVMAtomicOrderingSequentiallyConsistent)
        LLVMBuildFenceSyncScope(builder, LLVMAtomicOrderingSequentiallyConsistent,
                                scope_id(atomic, reach->nvptx), "");
    if (LLVMGetAtomicRMWBinOp(atomic) == LLVMAtomicRMWBinOpSub)
        args[1] = LLVMBuildNeg(builder, args[1], "");

    const char *text = text_format("atom.%s.%s%s.%s%u $0, [$1], $2;", order_of(atomic), reach->ptx,
                                   ptx_space_suffix(args[0]), operation, bits);
    const char *constraints = bits == 16 ? "=h,l,h" : bits == 32 ? "=r,l,r" : "=l,l,l";
    LLVMReplaceAllUsesWith(atomic, ptx_build_assembly(builder, type, text, constraints, args, 2));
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
