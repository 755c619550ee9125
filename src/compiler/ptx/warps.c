/* Shuffles, ballots and sub-group barriers.
 *
 * Since Volta the threads of a warp need not meet again after a branch, so those that happen to be
 * running together may be fewer than the work-items that the program has at that point. PTX's warp
 * instructions therefore take a mask of the threads to wait for, and the kernel keeps it:
 *
 * - It starts with the whole warp.
 * - A branch narrows it, by a vote, to the threads that go the same way.
 * - At the branch's join, the first block that all its paths reach, it is restored.
 *
 * A branch is left alone if it has no warp instruction before its join, or if the whole warp goes
 * the same way. So most kernels keep a constant mask, which is much the fastest. Otherwise the
 * control flow is made structured first, since paths that meet short of their join would stay
 * apart.
 */
#include "compiler/flow.h"
#include "compiler/ptx/internal.h"

#define STRUCTURE "mergereturn,lower-switch,fix-irreducible,unify-loop-exits,structurizecfg"

bool ptx_is_warp_primitive(const char *name) {
    return name && (!strcmp(name, "shuffle") || !strcmp(name, "ballot") ||
                    !strcmp(name, "sub_group_barrier"));
}

static bool uses_warp(LLVMValueRef instruction) {
    return ptx_is_warp_primitive(primitive_name(called_function(instruction)));
}

/* ---- Finding the branches that vote ---------------------------------------------------------- */

typedef struct vote {
    LLVMBasicBlockRef branch;
    LLVMBasicBlockRef join; /* null if its paths never meet */
} vote;

static bool differs_in_warp(LLVMValueRef instruction) {
    return ptx_names_thread(instruction) || ptx_has_effect(instruction) ||
           ptx_calls(instruction, PRIMITIVE_PREFIX "shuffle") ||
           ptx_calls(instruction, "llvm.masked.load") || LLVMIsAAllocaInst(instruction) ||
           (LLVMIsALoadInst(instruction) && !ptx_loads_parameter(instruction));
}

static bool differs_in_block(LLVMValueRef instruction) {
    return differs_in_warp(instruction) || uses_warp(instruction) ||
           ptx_calls(instruction, PRIMITIVE_PREFIX "sub_group_id");
}

typedef bool test(LLVMValueRef instruction);

/* What may differ among threads. Once they have parted, so may all that depends on the way
 * that they took or on who is with them. */
static value_set *find_divergent(LLVMValueRef entry, flow_block *blocks, test *differs) {
    value_set *divergent = NULL;
    FOR_EACH_INSTRUCTION(it, entry) {
        if (differs(it)) ptx_spread(&divergent, it);
    }
    for (ptrdiff_t next = 0; next < hmlen(divergent); next++) {
        LLVMValueRef end = divergent[next].key;
        int at = LLVMIsATerminatorInst(end) ? flow_find(blocks, LLVMGetInstructionParent(end))
                                            : NO_BLOCK;
        if (at == NO_BLOCK) continue;
        int *parted = flow_between(blocks, at, blocks[at].join);
        for (ptrdiff_t i = 0; i < arrlen(parted); i++) {
            FOR_EACH_IN_BLOCK(it, blocks[parted[i]].key) {
                if (LLVMIsAPHINode(it) || uses_warp(it)) ptx_spread(&divergent, it);
            }
        }
        if (blocks[at].join != NO_BLOCK)
            FOR_EACH_PHI(phi, blocks[blocks[at].join].key) ptx_spread(&divergent, phi);
        arrfree(parted);
    }
    return divergent;
}

/* The branches at which threads may part, with such an instruction before they meet again. */
static vote *find_partings(LLVMValueRef entry, test *differs, test *is_use) {
    flow_block *blocks = flow_create(entry);
    bool *has_use = NULL;
    for (int i = 0; i < hmlen(blocks); i++) {
        arrput(has_use, false);
        FOR_EACH_IN_BLOCK(it, blocks[i].key) has_use[i] |= is_use(it);
    }
    value_set *divergent = find_divergent(entry, blocks, differs);
    vote *votes = NULL;
    for (int i = 0; i < hmlen(blocks); i++) {
        if (arrlen(blocks[i].successors) < 2 ||
            !value_set_has(divergent, LLVMGetBasicBlockTerminator(blocks[i].key)))
            continue;
        int join = blocks[i].join, *between = flow_between(blocks, i, join);
        bool needed = false;
        while (!needed && arrlen(between)) needed = has_use[arrpop(between)];
        if (needed)
            arrput(votes, ((vote){blocks[i].key, join == NO_BLOCK ? NULL : blocks[join].key}));
        arrfree(between);
    }
    hmfree(divergent);
    arrfree(has_use);
    flow_free(blocks);
    return votes;
}

static bool is_barrier(LLVMValueRef instruction) {
    return ptx_calls(instruction, "llvm.nvvm.barrier");
}

bool ptx_may_skip_barrier(LLVMValueRef entry) {
    vote *partings = find_partings(entry, differs_in_block, is_barrier);
    bool any = partings != NULL;
    arrfree(partings);
    return any;
}

/* ---- Keeping the mask ------------------------------------------------------------------------ */

typedef struct masks {
    LLVMBuilderRef builder;
    LLVMValueRef entry;
    LLVMTypeRef i32;
    LLVMValueRef current; /* a variable */
    struct {
        LLVMBasicBlockRef key;
        LLVMValueRef value;
    } *saved; /* for each join, a variable: the mask to restore, or zero */
} masks;

static LLVMValueRef variable_new(const masks *m, LLVMValueRef initial) {
    position_at_start(m->builder, m->entry);
    LLVMValueRef variable = LLVMBuildAlloca(m->builder, m->i32, "");
    LLVMBuildStore(m->builder, initial, variable);
    return variable;
}

static LLVMValueRef value_of(const masks *m, LLVMValueRef variable) {
    return LLVMBuildLoad2(m->builder, m->i32, variable, "");
}

static void add_to(const masks *m, LLVMValueRef variable, LLVMValueRef lanes) {
    LLVMBuildStore(m->builder, LLVMBuildOr(m->builder, value_of(m, variable), lanes, ""), variable);
}

static LLVMValueRef ballot(const masks *m, LLVMValueRef condition) {
    LLVMValueRef args[] = {value_of(m, m->current), condition};
    return build_intrinsic(m->builder, "llvm.nvvm.vote.ballot.sync", NULL, 0, args, 2);
}

static void lower_use(const masks *m, LLVMValueRef use) {
    const char *name = primitive_name(called_function(use));
    LLVMPositionBuilderBefore(m->builder, use);
    LLVMValueRef args[] = {value_of(m, m->current), LLVMGetOperand(use, 0), NULL,
                           LLVMConstInt(m->i32, PTX_SUB_GROUP_SIZE - 1, false)};
    if (!strcmp(name, "ballot")) {
        LLVMReplaceAllUsesWith(use, ballot(m, LLVMBuildIsNotNull(m->builder, args[1], "")));
    } else if (!strcmp(name, "shuffle")) {
        args[2] = LLVMGetOperand(use, 1);
        LLVMReplaceAllUsesWith(
            use, build_intrinsic(m->builder, "llvm.nvvm.shfl.sync.idx.i32", NULL, 0, args, 4));
    } else {
        build_intrinsic(m->builder, "llvm.nvvm.bar.warp.sync", NULL, 0, args, 1);
    }
    LLVMInstructionEraseFromParent(use);
}

static LLVMValueRef saved_for(masks *m, LLVMBasicBlockRef join) {
    if (hmgeti(m->saved, join) >= 0) return hmget(m->saved, join);
    LLVMValueRef saved = variable_new(m, LLVMConstNull(m->i32));
    hmput(m->saved, join, saved);
    LLVMPositionBuilderBefore(m->builder, first_after_phis(join));
    add_to(m, m->current, value_of(m, saved));
    LLVMBuildStore(m->builder, LLVMConstNull(m->i32), saved);
    return saved;
}

/* A loop's branch is passed many times before its join, so what it saves is a union. */
static void vote_at(masks *m, vote at) {
    LLVMValueRef saved = at.join ? saved_for(m, at.join) : NULL;
    LLVMValueRef end = LLVMGetBasicBlockTerminator(at.branch);
    LLVMPositionBuilderBefore(m->builder, end);
    LLVMValueRef before = value_of(m, m->current), condition = LLVMGetCondition(end);
    if (saved) add_to(m, saved, before);
    LLVMValueRef taken = ballot(m, condition), others = LLVMBuildXor(m->builder, before, taken, "");
    LLVMBuildStore(m->builder, LLVMBuildSelect(m->builder, condition, taken, others, ""),
                   m->current);
}

/* Only a region with one exit can be structured. */
static void make_structured(const masks *m, LLVMTargetMachineRef machine) {
    FOR_EACH_BLOCK(block, m->entry) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        if (!LLVMIsAUnreachableInst(end)) continue;
        LLVMInstructionEraseFromParent(end);
        LLVMPositionBuilderAtEnd(m->builder, block);
        LLVMBuildRetVoid(m->builder);
    }
    ptx_run_passes(m->entry, STRUCTURE, machine);
}

void ptx_lower_warps(LLVMValueRef entry, LLVMTargetMachineRef machine) {
    bool needed = false;
    FOR_EACH_INSTRUCTION(it, entry) needed |= uses_warp(it);
    if (!needed) return;

    LLVMContextRef context = LLVMGetValueContext(entry);
    masks m = {LLVMCreateBuilderInContext(context), entry, LLVMInt32TypeInContext(context)};
    vote *votes = find_partings(entry, differs_in_warp, uses_warp);
    if (votes) {
        arrfree(votes);
        make_structured(&m, machine);
        votes = find_partings(entry, differs_in_warp, uses_warp);
    }
    m.current = variable_new(&m, LLVMConstAllOnes(m.i32));
    FOR_EACH_INSTRUCTION(it, entry) {
        if (uses_warp(it)) lower_use(&m, it);
    }
    for (size_t i = 0; i < arrlenu(votes); i++) vote_at(&m, votes[i]);
    arrfree(votes);
    hmfree(m.saved);
    LLVMDisposeBuilder(m.builder);
    ptx_run_passes(entry, "sroa,sccp,instcombine<no-verify-fixpoint>,adce", machine);
}
