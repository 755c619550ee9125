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
 * A branch with no warp instruction before its join is left alone, so most kernels keep a constant
 * mask. Otherwise the control flow is made structured first, since paths that meet short of their
 * join would stay apart.
 */
#include <llvm-c/Transforms/PassBuilder.h>

#include "compiler/ptx/internal.h"

#define STRUCTURE "mergereturn,lower-switch,fix-irreducible,unify-loop-exits,structurizecfg"

enum { NOWHERE = -1, EXIT = 0 };

typedef struct node {
    LLVMBasicBlockRef block;
    int *successors, *predecessors;
    int order;    /* in a postorder from the exit, against the edges */
    int join;     /* the immediate post-dominator */
    int searched; /* the last branch whose search came here */
    bool uses_warp, votes;
    LLVMValueRef saved; /* for a join: the mask to restore, or zero */
} node;

bool ptx_is_warp_primitive(const char *name) {
    return name && (!strcmp(name, "shuffle") || !strcmp(name, "ballot") ||
                    !strcmp(name, "sub_group_barrier"));
}

static bool uses_warp(LLVMValueRef instruction) {
    return ptx_is_warp_primitive(primitive_name(called_function(instruction)));
}

/* ---- Finding the branches that vote ---------------------------------------------------------- */

/* Node 0 stands for leaving the kernel. */
static node *graph_of(LLVMValueRef entry) {
    struct {
        LLVMBasicBlockRef key;
        int value;
    } *index = NULL;
    node *nodes = NULL;
    arrput(nodes, ((node){.order = NOWHERE, .join = EXIT}));
    FOR_EACH_BLOCK(block, entry) {
        hmput(index, block, (int)arrlen(nodes));
        arrput(nodes, ((node){.block = block, .order = NOWHERE, .join = NOWHERE}));
        FOR_EACH_IN_BLOCK(it, block) arrlast(nodes).uses_warp |= uses_warp(it);
    }
    for (int i = 1; i < arrlen(nodes); i++) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(nodes[i].block);
        unsigned count = LLVMGetNumSuccessors(end);
        for (unsigned s = 0; s < count || s == 0; s++) {
            int next = count ? hmget(index, LLVMGetSuccessor(end, s)) : EXIT;
            arrput(nodes[i].successors, next);
            arrput(nodes[next].predecessors, i);
        }
    }
    hmfree(index);
    return nodes;
}

static void graph_free(node *nodes) {
    for (int i = 0; i < arrlen(nodes); i++) {
        arrfree(nodes[i].successors);
        arrfree(nodes[i].predecessors);
    }
    arrfree(nodes);
}

/* Uses up the lists of predecessors. */
static int *postorder_from_exit(node *nodes) {
    int *order = NULL, *path = NULL;
    arrput(path, EXIT);
    while (arrlen(path)) {
        node *top = &nodes[arrlast(path)];
        if (!arrlen(top->predecessors)) {
            top->order = (int)arrlen(order);
            arrput(order, arrpop(path));
            continue;
        }
        int earlier = arrpop(top->predecessors);
        if (nodes[earlier].order != NOWHERE) continue;
        nodes[earlier].order = 0;
        arrput(path, earlier);
    }
    arrfree(path);
    return order;
}

static int common_join(const node *nodes, int a, int b) {
    while (a != b)
        if (nodes[a].order < nodes[b].order) a = nodes[a].join;
        else b = nodes[b].join;
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. Blocks that never reach the exit get no join. */
static void find_joins(node *nodes) {
    int *order = postorder_from_exit(nodes);
    for (bool changed = true; changed;) {
        changed = false;
        for (ptrdiff_t i = arrlen(order) - 2; i >= 0; i--) {
            node *at = &nodes[order[i]];
            int join = NOWHERE;
            for (int s = 0; s < arrlen(at->successors); s++) {
                int next = at->successors[s];
                if (nodes[next].join == NOWHERE) continue;
                join = join == NOWHERE ? next : common_join(nodes, join, next);
            }
            changed |= join != at->join;
            at->join = join;
        }
    }
    arrfree(order);
}

static bool uses_warp_before_join(node *nodes, int branch) {
    int *pending = NULL;
    bool found = false;
    arrput(pending, branch);
    while (!found && arrlen(pending)) {
        const node *at = &nodes[arrpop(pending)];
        for (int s = 0; s < arrlen(at->successors); s++) {
            int next = at->successors[s];
            if (next == nodes[branch].join || nodes[next].searched == branch) continue;
            nodes[next].searched = branch;
            found |= nodes[next].uses_warp;
            arrput(pending, next);
        }
    }
    arrfree(pending);
    return found;
}

/* True if there are any. */
static bool find_votes(node *nodes) {
    bool any = false;
    find_joins(nodes);
    for (int i = 1; i < arrlen(nodes); i++)
        any |= nodes[i].votes = arrlen(nodes[i].successors) > 1 && uses_warp_before_join(nodes, i);
    return any;
}

/* ---- Keeping the mask ------------------------------------------------------------------------ */

typedef struct masks {
    LLVMBuilderRef builder;
    LLVMValueRef entry;
    LLVMTypeRef i32;
    LLVMValueRef current; /* a variable */
} masks;

static LLVMValueRef variable_new(const masks *m, LLVMValueRef initial) {
    LLVMPositionBuilderBefore(m->builder,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(m->entry)));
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

static void restore_at(const masks *m, node *join) {
    join->saved = variable_new(m, LLVMConstNull(m->i32));
    LLVMValueRef first = LLVMGetFirstInstruction(join->block);
    while (LLVMIsAPHINode(first)) first = LLVMGetNextInstruction(first);
    LLVMPositionBuilderBefore(m->builder, first);
    add_to(m, m->current, value_of(m, join->saved));
    LLVMBuildStore(m->builder, LLVMConstNull(m->i32), join->saved);
}

/* A loop's branch is passed many times before its join, so what it saves is a union. */
static void vote_at(const masks *m, const node *branch, node *join) {
    if (join && !join->saved) restore_at(m, join);
    LLVMValueRef end = LLVMGetBasicBlockTerminator(branch->block);
    LLVMPositionBuilderBefore(m->builder, end);
    LLVMValueRef before = value_of(m, m->current), condition = LLVMGetCondition(end);
    if (join) add_to(m, join->saved, before);
    LLVMValueRef taken = ballot(m, condition), others = LLVMBuildXor(m->builder, before, taken, "");
    LLVMBuildStore(m->builder, LLVMBuildSelect(m->builder, condition, taken, others, ""),
                   m->current);
}

static void run_on(LLVMValueRef entry, const char *pipeline, LLVMTargetMachineRef machine) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMCantFail(LLVMRunPassesOnFunction(entry, pipeline, machine, options));
    LLVMDisposePassBuilderOptions(options);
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
    run_on(m->entry, STRUCTURE, machine);
}

void ptx_lower_warps(LLVMValueRef entry, LLVMTargetMachineRef machine) {
    bool needed = false;
    FOR_EACH_INSTRUCTION(it, entry) needed |= uses_warp(it);
    if (!needed) return;

    LLVMContextRef context = LLVMGetValueContext(entry);
    masks m = {LLVMCreateBuilderInContext(context), entry, LLVMInt32TypeInContext(context)};
    node *nodes = graph_of(entry);
    if (find_votes(nodes)) {
        graph_free(nodes);
        make_structured(&m, machine);
        nodes = graph_of(entry);
        find_votes(nodes);
    }
    m.current = variable_new(&m, LLVMConstAllOnes(m.i32));
    FOR_EACH_INSTRUCTION(it, entry) {
        if (uses_warp(it)) lower_use(&m, it);
    }
    for (node *at = nodes; at < nodes + arrlen(nodes); at++)
        if (at->votes) vote_at(&m, at, at->join > EXIT ? &nodes[at->join] : NULL);
    graph_free(nodes);
    LLVMDisposeBuilder(m.builder);
    run_on(entry, "sroa,sccp,instcombine<no-verify-fixpoint>,adce", machine);
}
