/* Addresses, loads and stores, atomics and barriers. */
#include "compiler/spirv/read/reader.h"

/* ---- Addresses ------------------------------------------------------------------------------- */

/* Takes the index of a member of *type, and steps into that member. */
static LLVMValueRef next_index(reader *r, LLVMTypeRef *type) {
    LLVMTypeKind kind = LLVMGetTypeKind(*type);
    if (kind == LLVMArrayTypeKind || kind == LLVMVectorTypeKind) {
        *type = LLVMGetElementType(*type);
        return next_scalar(r, CLASS_INT);
    }
    uint64_t member = constant_of(r, next_word(r));
    if (!require(r, member < member_count(*type), "it selects a member that does not exist"))
        return NULL;
    *type = member_type(*type, member);
    return uint_of(r, member);
}

static LLVMValueRef read_access_chain(reader *r) {
    if (peek_builtin(r)) return read_builtin_pointer(r);
    bool steps = r->op == SpvOpPtrAccessChain || r->op == SpvOpInBoundsPtrAccessChain;
    bool in_bounds = r->op == SpvOpInBoundsAccessChain || r->op == SpvOpInBoundsPtrAccessChain;
    LLVMTypeRef pointee = peek_pointee(r), type = pointee;
    LLVMValueRef base = next_value(r), *indices = NULL, address = NULL;
    arrput(indices, steps ? next_scalar(r, CLASS_INT) : LLVMConstNull(r->i32));
    while (has_more(r)) arrput(indices, next_index(r, &type));
    if (ok(r))
        address = LLVMBuildGEPWithNoWrapFlags(r->builder, pointee, base, indices,
                                              (unsigned)arrlenu(indices), "",
                                              in_bounds ? LLVMGEPFlagInBounds : 0);
    arrfree(indices);
    return address;
}

static LLVMValueRef size_of(reader *r, LLVMTypeRef type) {
    return LLVMConstInt(r->i64, LLVMABISizeOfType(LLVMGetModuleDataLayout(r->module), type), false);
}

/* The size of a pointer's pointee, or the number of those between two pointers. */
static LLVMValueRef read_measure(reader *r) {
    LLVMValueRef value = size_of(r, peek_pointee(r)), a = next_value(r);
    LLVMValueRef b = r->op == SpvOpPtrDiff ? next_typed(r, LLVMTypeOf(a)) : NULL;
    if (!require_types(r, class_of(r->type) == CLASS_INT && !is_vector(r->type))) return NULL;
    if (b) {
        a = LLVMBuildPtrToInt(r->builder, a, r->i64, "");
        b = LLVMBuildPtrToInt(r->builder, b, r->i64, "");
        value = LLVMBuildSDiv(r->builder, LLVMBuildSub(r->builder, a, b, ""), value, "");
    }
    return LLVMBuildIntCast2(r->builder, value, r->type, true, "");
}

/* ---- Loads and stores ------------------------------------------------------------------------ */

typedef struct access_mode {
    bool is_volatile;
    unsigned alignment; /* zero for the type's own */
} access_mode;

static access_mode next_access(reader *r) {
    uint32_t mask = has_more(r) ? next_word(r) : 0;
    access_mode mode = {mask & SpvMemoryAccessVolatileMask,
                        mask & SpvMemoryAccessAlignedMask ? alignment_of(r, next_word(r)) : 0};
    uint32_t hints = SpvMemoryAccessAliasScopeINTELMaskMask | SpvMemoryAccessNoAliasINTELMaskMask;
    for (int i = __builtin_popcount(mask & hints); i > 0; i--) next_id(r);
    return mode;
}

static LLVMValueRef with_access(LLVMValueRef instruction, access_mode mode) {
    LLVMSetVolatile(instruction, mode.is_volatile);
    if (mode.alignment) LLVMSetAlignment(instruction, mode.alignment);
    return instruction;
}

static LLVMValueRef read_load(reader *r) {
    if (peek_builtin(r)) return read_builtin_pointer(r);
    LLVMValueRef address = next_scalar(r, CLASS_POINTER);
    access_mode mode = next_access(r);
    if (!require_types(r, LLVMTypeIsSized(r->type))) return NULL;
    return with_access(LLVMBuildLoad2(r->builder, r->type, address, ""), mode);
}

static LLVMValueRef read_store(reader *r) {
    LLVMValueRef address = next_scalar(r, CLASS_POINTER), value = next_value(r);
    access_mode mode = next_access(r);
    return ok(r) ? with_access(LLVMBuildStore(r->builder, value, address), mode) : NULL;
}

static bool holds_only_zeros(LLVMValueRef pointer) {
    return LLVMIsAGlobalVariable(pointer) && LLVMIsGlobalConstant(pointer) &&
           is_private_symbol(pointer) && LLVMIsNull(LLVMGetInitializer(pointer));
}

static LLVMValueRef read_copy_memory(reader *r) {
    LLVMValueRef bytes = r->op == SpvOpCopyMemory ? size_of(r, peek_pointee(r)) : NULL;
    LLVMValueRef to = next_scalar(r, CLASS_POINTER), from = next_scalar(r, CLASS_POINTER);
    if (!bytes) bytes = next_resized(r, r->i64);
    access_mode to_mode = next_access(r), from_mode = has_more(r) ? next_access(r) : to_mode;
    if (!ok(r)) return NULL;
    /* SPIR-V has no memset, so producers copy from a constant that is as large. One of unknown size
     * stays a copy, since the writer could not say it otherwise. */
    LLVMValueRef zero = LLVMConstNull(LLVMInt8TypeInContext(r->context));
    LLVMValueRef copy =
        LLVMIsAConstantInt(bytes) && holds_only_zeros(from)
            ? LLVMBuildMemSet(r->builder, to, zero, bytes, to_mode.alignment)
            : LLVMBuildMemCpy(r->builder, to, to_mode.alignment, from, from_mode.alignment, bytes);
    LLVMSetOperand(copy, 3,
                   LLVMConstInt(r->i1, to_mode.is_volatile | from_mode.is_volatile, false));
    return NULL;
}

/* ---- Atomics --------------------------------------------------------------------------------- */

/* Unoptimised code works out scopes and orders at run time. The strongest will do for any. */
static uint64_t next_constant_or(reader *r, uint64_t strongest) {
    LLVMValueRef value = next_scalar(r, CLASS_INT);
    return LLVMIsAConstantInt(value) ? LLVMConstIntGetZExtValue(value) : strongest;
}

static SpvScope next_scope(reader *r) {
    uint64_t scope = next_constant_or(r, SpvScopeCrossDevice);
    return require(r, scope <= SpvScopeInvocation, "the scope is unknown") ? (SpvScope)scope : 0;
}

/* An order keeps only the parts that apply to what the instruction does. */
static LLVMAtomicOrdering next_order(reader *r, bool reads, bool writes) {
    uint64_t semantics = next_constant_or(r, SpvMemorySemanticsSequentiallyConsistentMask);
    if (semantics & SpvMemorySemanticsSequentiallyConsistentMask)
        return LLVMAtomicOrderingSequentiallyConsistent;
    bool both = semantics & SpvMemorySemanticsAcquireReleaseMask;
    bool acquires = reads && (both || semantics & SpvMemorySemanticsAcquireMask);
    bool releases = writes && (both || semantics & SpvMemorySemanticsReleaseMask);
    if (acquires) return releases ? LLVMAtomicOrderingAcquireRelease : LLVMAtomicOrderingAcquire;
    return releases ? LLVMAtomicOrderingRelease : LLVMAtomicOrderingMonotonic;
}

typedef struct atomic_access {
    LLVMValueRef address;
    unsigned scope;
    LLVMAtomicOrdering order;
} atomic_access;

static atomic_access next_atomic(reader *r, bool reads, bool writes) {
    LLVMValueRef address = next_scalar(r, CLASS_POINTER);
    SpvScope scope = next_scope(r);
    LLVMAtomicOrdering order = next_order(r, reads, writes);
    /* Producers give OpenCL 1.2's atomics the work-group's scope, even on global memory. */
    if (ok(r) && scope == SpvScopeWorkgroup && space_of(address) == SPACE_GLOBAL)
        scope = SpvScopeDevice;
    return (atomic_access){address, scope_number(r->context, scope), order};
}

static LLVMValueRef make_atomic(LLVMValueRef instruction, atomic_access access) {
    LLVMSetOrdering(instruction, access.order);
    LLVMSetAtomicSyncScopeID(instruction, access.scope);
    return instruction;
}

static bool check_atomic_type(reader *r, LLVMTypeRef type, unsigned classes) {
    return require_types(r, class_of(type) & classes && !is_vector(type));
}

static LLVMValueRef read_atomic_load(reader *r) {
    atomic_access access = next_atomic(r, true, false);
    if (!check_atomic_type(r, r->type, CLASS_NUMBER | CLASS_POINTER)) return NULL;
    return make_atomic(LLVMBuildLoad2(r->builder, r->type, access.address, ""), access);
}

static LLVMValueRef read_atomic_store(reader *r) {
    atomic_access access = next_atomic(r, false, true);
    LLVMValueRef value = r->op == SpvOpAtomicFlagClear
                             ? LLVMConstNull(r->i32)
                             : next_scalar(r, CLASS_NUMBER | CLASS_POINTER);
    return ok(r) ? make_atomic(LLVMBuildStore(r->builder, value, access.address), access) : NULL;
}

static LLVMValueRef read_compare_exchange(reader *r) {
    atomic_access access = next_atomic(r, true, true);
    LLVMAtomicOrdering failure = next_order(r, true, false);
    LLVMValueRef value = next_typed(r, r->type), expected = next_typed(r, r->type);
    if (!check_atomic_type(r, r->type, CLASS_NUMBER)) return NULL;
    /* LLVM compares only integers. */
    LLVMTypeRef integer = LLVMIntTypeInContext(r->context, bits_of(r->type));
    expected = LLVMBuildBitCast(r->builder, expected, integer, "");
    value = LLVMBuildBitCast(r->builder, value, integer, "");
    LLVMValueRef pair = LLVMBuildAtomicCmpXchgSyncScope(r->builder, access.address, expected, value,
                                                        access.order, failure, access.scope);
    return LLVMBuildBitCast(r->builder, LLVMBuildExtractValue(r->builder, pair, 0, ""), r->type,
                            "");
}

static LLVMValueRef update(reader *r, LLVMAtomicRMWBinOp operation, atomic_access access,
                           LLVMValueRef value) {
    return LLVMBuildAtomicRMWSyncScope(r->builder, operation, access.address, value, access.order,
                                       access.scope);
}

static LLVMValueRef read_test_and_set(reader *r) {
    atomic_access access = next_atomic(r, true, true);
    if (!ok(r)) return NULL;
    LLVMValueRef old = update(r, LLVMAtomicRMWBinOpXchg, access, LLVMConstInt(r->i32, 1, false));
    return LLVMBuildIsNotNull(r->builder, old, "");
}

static const atomic_row *find_atomic(SpvOp op) {
    FOR_EACH_ROW(atomic_row, row, atomic_rows) {
        if (row->op == op) return row;
    }
    return NULL;
}

static LLVMValueRef read_atomic_update(reader *r) {
    const atomic_row *row = find_atomic(r->op);
    atomic_access access = next_atomic(r, true, true);
    if (!check_atomic_type(r, r->type, row->operand_class)) return NULL;
    bool by_one = r->op == SpvOpAtomicIIncrement || r->op == SpvOpAtomicIDecrement;
    LLVMValueRef value = by_one ? LLVMConstInt(r->type, 1, false) : next_typed(r, r->type);
    return ok(r) ? update(r, row->operation, access, value) : NULL;
}

/* ---- Barriers -------------------------------------------------------------------------------- */

/* Producers leave the order out of OpenCL 1.2's fences and barriers. */
static LLVMAtomicOrdering next_fence_order(reader *r) {
    LLVMAtomicOrdering order = next_order(r, true, true);
    return order == LLVMAtomicOrderingMonotonic ? LLVMAtomicOrderingAcquireRelease : order;
}

static LLVMValueRef read_fence(reader *r) {
    unsigned scope = scope_number(r->context, next_scope(r));
    return LLVMBuildFenceSyncScope(r->builder, next_fence_order(r), scope, "");
}

static LLVMValueRef read_barrier(reader *r) {
    uint64_t among = constant_of(r, next_word(r));
    SpvScope scope = next_scope(r);
    LLVMAtomicOrdering order = next_fence_order(r);
    if (among != SpvScopeWorkgroup && among != SpvScopeSubgroup)
        return refuse(r, "a barrier must be of a work-group or a sub-group");
    /* The built-in orders memory only among those that meet at it. Wider scopes come first. */
    bool fences = scope < among;
    if (fences) LLVMBuildFenceSyncScope(r->builder, order, scope_number(r->context, scope), "");
    builtin_argument flags = {uint_of(r, LOCAL_AND_GLOBAL_FENCE), true};
    call_builtin(r, among == SpvScopeWorkgroup ? "barrier" : "sub_group_barrier", r->void_type,
                 &flags, 1);
    if (fences) LLVMBuildFenceSyncScope(r->builder, order, scope_number(r->context, scope), "");
    return NULL;
}

handler *memory_handler(SpvOp op) {
    switch (op) {
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain: return read_access_chain;
    case SpvOpSizeOf:
    case SpvOpPtrDiff: return read_measure;
    case SpvOpLoad: return read_load;
    case SpvOpStore: return read_store;
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized: return read_copy_memory;
    case SpvOpAtomicLoad: return read_atomic_load;
    case SpvOpAtomicStore:
    case SpvOpAtomicFlagClear: return read_atomic_store;
    case SpvOpAtomicCompareExchange:
    case SpvOpAtomicCompareExchangeWeak: return read_compare_exchange;
    case SpvOpAtomicFlagTestAndSet: return read_test_and_set;
    case SpvOpMemoryBarrier: return read_fence;
    case SpvOpControlBarrier: return read_barrier;
    default: return find_atomic(op) ? read_atomic_update : NULL;
    }
}
