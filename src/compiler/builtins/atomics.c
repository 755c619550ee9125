/* Atomics, fences and barriers, as LLVM's own instructions. An order or scope that is not a
 * constant is taken to be the strongest. */
#include <string.h>

#include "base/util.h"
#include "compiler/builtins/call.h"

/* The values of OpenCL C's memory_order, memory_scope and cl_mem_fence_flags. */
enum { RELAXED, ACQUIRE = 2, RELEASE, ACQUIRE_RELEASE, SEQUENTIAL };
enum { ITEM, GROUP, DEVICE, SYSTEM, SUB_GROUP };
enum { LOCAL_FENCE = 1 };

typedef struct ordering {
    uint64_t order;
    uint64_t scope;
} ordering;

/* The value of an argument, if there is one at `index` and it is a constant. */
static uint64_t constant_or(const call *c, unsigned index, uint64_t otherwise) {
    if (index >= MAX_PARAMETERS || index >= c->signature.count) return otherwise;
    LLVMValueRef value = c->arguments[index];
    return LLVMIsAConstantInt(value) ? LLVMConstIntGetZExtValue(value) : otherwise;
}

static LLVMAtomicOrdering llvm_order(uint64_t order, bool reads, bool writes) {
    bool acquires = reads && (order == ACQUIRE || order == ACQUIRE_RELEASE);
    bool releases = writes && (order == RELEASE || order == ACQUIRE_RELEASE);
    if (order >= SEQUENTIAL) return LLVMAtomicOrderingSequentiallyConsistent;
    if (acquires) return releases ? LLVMAtomicOrderingAcquireRelease : LLVMAtomicOrderingAcquire;
    return releases ? LLVMAtomicOrderingRelease : LLVMAtomicOrderingMonotonic;
}

static unsigned llvm_scope(const call *c, uint64_t scope) {
    static const char *const names[] = {SCOPE_ITEM, SCOPE_GROUP, SCOPE_DEVICE, "", SCOPE_SUB_GROUP};
    const char *name = names[scope < COUNT_OF(names) ? scope : SYSTEM];
    return LLVMGetSyncScopeID(c->context, name, strlen(name));
}

/* ---- Fences and barriers --------------------------------------------------------------------- */

static LLVMValueRef build_fence(call *c, ordering how) {
    if (how.order < ACQUIRE) return int32(c, 0);
    if (constant_or(c, 0, 0) == LOCAL_FENCE) how.scope = GROUP;
    return LLVMBuildFenceSyncScope(c->builder, llvm_order(how.order, true, true),
                                   llvm_scope(c, how.scope), "");
}

static LLVMValueRef expand_barrier(call *c, const char *helper, uint64_t own_scope) {
    uint64_t scope = c->signature.count > 1 ? constant_or(c, 1, SYSTEM) : own_scope;
    bool wider = scope != own_scope && scope != ITEM && scope != SUB_GROUP;
    if (wider) build_fence(c, (ordering){RELEASE, scope});
    LLVMValueRef barrier = build_call(c, library_function(c->library, helper), NULL, 0);
    if (wider) build_fence(c, (ordering){ACQUIRE, scope});
    return barrier;
}

static LLVMValueRef expand_fence(call *c) {
    const char *name = c->signature.name;
    if (strcmp(name, "barrier") == 0 || strcmp(name, "work_group_barrier") == 0)
        return expand_barrier(c, "wait_for_group", GROUP);
    if (strcmp(name, "sub_group_barrier") == 0)
        return expand_barrier(c, "wait_for_sub_group", SUB_GROUP);
    /* The standard asks only for the group, but kernels use these to publish to other groups. */
    if (strcmp(name, "mem_fence") == 0) return build_fence(c, (ordering){ACQUIRE_RELEASE, DEVICE});
    if (strcmp(name, "read_mem_fence") == 0) return build_fence(c, (ordering){ACQUIRE, DEVICE});
    if (strcmp(name, "write_mem_fence") == 0) return build_fence(c, (ordering){RELEASE, DEVICE});
    if (strcmp(name, "atomic_work_item_fence") != 0 || c->signature.count != 3) return NULL;
    return build_fence(c, (ordering){constant_or(c, 1, SEQUENTIAL), constant_or(c, 2, SYSTEM)});
}

/* ---- Atomics --------------------------------------------------------------------------------- */

typedef struct atomic {
    LLVMValueRef place;
    LLVMTypeRef type;
    element element;
    ordering how;
    uint64_t order_on_failure;
} atomic;

static const char *const update_names[] = {"add", "sub", "min", "max", "and", "or", "xor", "xchg"};
enum { ADD, SUBTRACT, MINIMUM, MAXIMUM, AND, OR, XOR, EXCHANGE };

static LLVMValueRef build_update(call *c, const atomic *a, int update, LLVMValueRef value) {
    static const LLVMAtomicRMWBinOp for_unsigned[] = {
        LLVMAtomicRMWBinOpAdd,  LLVMAtomicRMWBinOpSub, LLVMAtomicRMWBinOpUMin,
        LLVMAtomicRMWBinOpUMax, LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpOr,
        LLVMAtomicRMWBinOpXor,  LLVMAtomicRMWBinOpXchg};
    static const LLVMAtomicRMWBinOp for_float[] = {LLVMAtomicRMWBinOpFAdd, LLVMAtomicRMWBinOpFSub,
                                                   LLVMAtomicRMWBinOpFMin, LLVMAtomicRMWBinOpFMax};
    if (update < 0 || LLVMTypeOf(value) != a->type) return NULL;
    LLVMAtomicRMWBinOp operation = for_unsigned[update];
    if (element_is_float(a->element) && update != EXCHANGE) {
        if (update > MAXIMUM) return NULL;
        operation = for_float[update];
    } else if (element_is_signed(a->element) && (update == MINIMUM || update == MAXIMUM)) {
        operation = update == MINIMUM ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpMax;
    }
    return LLVMBuildAtomicRMWSyncScope(c->builder, operation, a->place, value,
                                       llvm_order(a->how.order, true, true),
                                       llvm_scope(c, a->how.scope));
}

/* Gives the bits that were there, and whether they were replaced. */
static LLVMValueRef build_compare(call *c, const atomic *a, LLVMValueRef expected,
                                  LLVMValueRef desired) {
    return LLVMBuildAtomicCmpXchgSyncScope(
        c->builder, a->place, build_bits(c, expected), build_bits(c, desired),
        llvm_order(a->how.order, true, true), llvm_order(a->order_on_failure, true, false),
        llvm_scope(c, a->how.scope));
}

static LLVMValueRef make_atomic(call *c, const atomic *a, LLVMValueRef access) {
    bool reads = LLVMIsALoadInst(access);
    LLVMSetOrdering(access, llvm_order(a->how.order, reads, !reads));
    LLVMSetAtomicSyncScopeID(access, llvm_scope(c, a->how.scope));
    return access;
}

static LLVMValueRef expand_compare_exchange(call *c, const atomic *a) {
    LLVMValueRef expected = c->arguments[1];
    if (!is_pointer(LLVMTypeOf(expected)) || LLVMTypeOf(c->arguments[2]) != a->type) return NULL;
    LLVMValueRef pair =
        build_compare(c, a, LLVMBuildLoad2(c->builder, a->type, expected, ""), c->arguments[2]);
    LLVMValueRef found = LLVMBuildExtractValue(c->builder, pair, 0, "");
    LLVMValueRef replaced = LLVMBuildExtractValue(c->builder, pair, 1, "");
    /* After a success `*expected` may be another item's, as in a push on a linked stack. */
    build_helper(c, bits_of(a->type) == 64 ? "store_ulong_unless" : "store_uint_unless", replaced,
                 build_generic(c, expected), found);
    return bits_of(a->type) >= 32 ? replaced : NULL;
}

/* The functions of OpenCL C 1.2, which are relaxed. */
static LLVMValueRef expand_legacy(call *c, const atomic *a, const char *name) {
    unsigned count = c->signature.count;
    if (count == 1 && is_integer(a->type) && (!strcmp(name, "inc") || !strcmp(name, "dec")))
        return build_update(c, a, *name == 'i' ? ADD : SUBTRACT, LLVMConstInt(a->type, 1, false));
    if (count == 3 && strcmp(name, "cmpxchg") == 0 && LLVMTypeOf(c->arguments[1]) == a->type &&
        LLVMTypeOf(c->arguments[2]) == a->type)
        return LLVMBuildExtractValue(c->builder,
                                     build_compare(c, a, c->arguments[1], c->arguments[2]), 0, "");
    int update = skip_one_of(&name, update_names, COUNT_OF(update_names));
    return count == 2 && !*name ? build_update(c, a, update, c->arguments[1]) : NULL;
}

/* Reads the orders and the scope, which follow the operands of an _explicit function. */
static bool read_ordering(const call *c, atomic *a, const char *suffix, unsigned operands,
                          unsigned orders) {
    if (!skip(&suffix, "_explicit")) orders = 0;
    unsigned scope_at = operands + orders, count = c->signature.count;
    if (*suffix || count < scope_at || count > scope_at + (orders != 0)) return false;
    a->how.order = constant_or(c, operands, SEQUENTIAL);
    a->order_on_failure = constant_or(c, operands + 1, SEQUENTIAL);
    if (count > scope_at && a->how.scope != GROUP) a->how.scope = constant_or(c, scope_at, SYSTEM);
    return true;
}

/* The functions of OpenCL C 2.0, which are C11's. */
static LLVMValueRef expand_ordered(call *c, atomic *a, const char *name) {
    enum { INIT, LOAD, STORE, SWAP, FETCH, STRONG, WEAK, SET, CLEAR };
    static const char *const verbs[] = {"init",
                                        "load",
                                        "store",
                                        "exchange",
                                        "fetch_",
                                        "compare_exchange_strong",
                                        "compare_exchange_weak",
                                        "flag_test_and_set",
                                        "flag_clear"};
    static const unsigned operands[] = {2, 1, 2, 2, 2, 3, 3, 1, 1};
    int verb = skip_one_of(&name, verbs, COUNT_OF(verbs));
    int update = verb == FETCH ? skip_one_of(&name, update_names, EXCHANGE) : EXCHANGE;
    if (verb < 0 || !read_ordering(c, a, name, operands[verb], operands[verb] == 3 ? 2 : 1))
        return NULL;

    LLVMBuilderRef builder = c->builder;
    LLVMValueRef zero = LLVMConstNull(a->type), value = c->arguments[1];
    switch (verb) {
    case INIT: return LLVMBuildStore(builder, value, a->place);
    case LOAD: return make_atomic(c, a, LLVMBuildLoad2(builder, a->type, a->place, ""));
    case STORE: return make_atomic(c, a, LLVMBuildStore(builder, value, a->place));
    case CLEAR: return make_atomic(c, a, LLVMBuildStore(builder, zero, a->place));
    case SET:
        value = build_update(c, a, EXCHANGE, int32(c, 1));
        return value ? LLVMBuildICmp(builder, LLVMIntNE, value, zero, "") : NULL;
    case STRONG:
    case WEAK: return expand_compare_exchange(c, a);
    default: return build_update(c, a, update, value);
    }
}

LLVMValueRef expand_atomic(call *c) {
    if (!c->signature.count) return NULL;
    parameter first = c->signature.parameters[0];
    if (!first.pointer) return expand_fence(c);

    const char *name = c->signature.name;
    if (!(skip(&name, "atomic_") || skip(&name, "atom_")) || !element_bits(first.element))
        return NULL;
    bool local = LLVMGetPointerAddressSpace(LLVMTypeOf(c->arguments[0])) == SPACE_LOCAL;
    atomic a = {.place = c->arguments[0],
                .type = element_type(c, first.element),
                .element = first.element,
                .how = {RELAXED, local ? GROUP : DEVICE},
                .order_on_failure = RELAXED};
    LLVMValueRef value = expand_legacy(c, &a, name);
    return value ? value : expand_ordered(c, &a, name);
}
