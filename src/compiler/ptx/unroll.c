/* Unrolling loops that stride through memory.
 *
 * In `for (i = id; i < n; i += size)` each round waits for its loads before the next can start its
 * own. Neither LLVM nor the driver unrolls such a loop, since they cannot count its rounds. But no
 * count is needed if the test does not depend on memory, as it can then be made ahead of time:
 *
 *     ahead:   if the next ROUNDS rounds will all run, go to `several`, else to the loop as it was
 *     several: so many rounds in one block, then to `ahead` or the exit
 */
#include "compiler/ptx/internal.h"

enum { ROUNDS = 4, MAX_INSTRUCTIONS = 48 };

typedef struct loop {
    LLVMBuilderRef builder;
    LLVMBasicBlockRef body;
    LLVMValueRef latch;
    unsigned way_back;
    value_set *control; /* what its test is computed from */
    value_map *round;   /* its values in the round that is being built */
} loop;

/* ---- Which loops ----------------------------------------------------------------------------- */

static bool is_within(const loop *l, LLVMValueRef value) {
    return LLVMIsAInstruction(value) && LLVMGetInstructionParent(value) == l->body;
}

static bool find_control(loop *l) {
    if (is_within(l, LLVMGetCondition(l->latch)))
        value_set_add(&l->control, LLVMGetCondition(l->latch));
    for (ptrdiff_t next = 0; next < hmlen(l->control); next++) {
        LLVMValueRef instruction = l->control[next].key;
        if (!LLVMIsAPHINode(instruction) && !ptx_is_index_arithmetic(instruction)) return false;
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
            if (is_within(l, LLVMGetOperand(instruction, i)))
                value_set_add(&l->control, LLVMGetOperand(instruction, i));
    }
    return l->control != NULL;
}

/* A loop that LLVM has unrolled, or that must not be, says so in a hint. */
static bool has_unroll_hint(LLVMValueRef latch) {
    LLVMValueRef hints = metadata_get(latch, "llvm.loop");
    for (int i = 1; hints && i < LLVMGetNumOperands(hints); i++) {
        LLVMValueRef hint = LLVMGetOperand(hints, i);
        unsigned length = 0;
        const char *name =
            LLVMGetNumOperands(hint) ? LLVMGetMDString(LLVMGetOperand(hint, 0), &length) : NULL;
        if (name && memmem(name, length, ".unroll.", strlen(".unroll."))) return true;
    }
    return false;
}

static bool is_worth_it(const loop *l) {
    unsigned size = 0;
    bool loads = false;
    FOR_EACH_IN_BLOCK(instruction, l->body) {
        size++;
        if (ptx_is_convergent(instruction)) return false;
        loads |= ptx_loads_global(instruction);
    }
    return loads && size <= MAX_INSTRUCTIONS && !has_unroll_hint(l->latch);
}

/* ---- Building -------------------------------------------------------------------------------- */

static LLVMValueRef in_round(loop *l, LLVMValueRef value) {
    return is_within(l, value) ? hmget(l->round, value) : value;
}

/* Gives the phis their values: from `first`, or else from the round just built. */
static void start_round(loop *l, LLVMBasicBlockRef first) {
    value_map *next = NULL;
    LLVMValueRef given = first ? LLVMGetFirstInstruction(first) : NULL;
    FOR_EACH_PHI(phi, l->body) {
        LLVMValueRef value = given ? given : in_round(l, incoming_value(phi, l->body));
        hmput(next, phi, value);
        if (given) given = LLVMGetNextInstruction(given);
    }
    hmfree(l->round);
    l->round = next;
}

/* Returns whether another round follows. */
static LLVMValueRef build_round(loop *l, bool control_only) {
    FOR_EACH_IN_BLOCK(instruction, l->body) {
        if (LLVMIsAPHINode(instruction) || instruction == l->latch ||
            (control_only && !value_set_has(l->control, instruction)))
            continue;
        LLVMValueRef copy = LLVMInstructionClone(instruction);
        for (int i = 0; i < LLVMGetNumOperands(copy); i++)
            LLVMSetOperand(copy, i, in_round(l, LLVMGetOperand(copy, i)));
        LLVMInsertIntoBuilder(l->builder, copy);
        hmput(l->round, instruction, copy);
    }
    LLVMValueRef test = in_round(l, LLVMGetCondition(l->latch));
    return l->way_back ? LLVMBuildNot(l->builder, test, "") : test;
}

/* The loop's only way in becomes `ahead`, and a new block leads there. */
static void unroll(loop *l, LLVMBasicBlockRef before) {
    LLVMContextRef context = LLVMGetValueContext(l->latch);
    LLVMBasicBlockRef ahead = LLVMInsertBasicBlockInContext(context, l->body, "");
    LLVMBasicBlockRef several = LLVMInsertBasicBlockInContext(context, l->body, "");
    LLVMBasicBlockRef exit = LLVMGetSuccessor(l->latch, !l->way_back);
    LLVMSetSuccessor(LLVMGetBasicBlockTerminator(before), 0, ahead);

    LLVMPositionBuilderAtEnd(l->builder, ahead);
    FOR_EACH_PHI(phi, l->body)
        ptx_add_incoming(LLVMBuildPhi(l->builder, LLVMTypeOf(phi), ""), incoming_value(phi, before),
                         before);
    LLVMValueRef all_run = NULL, no = LLVMConstNull(LLVMInt1TypeInContext(context));
    for (int round = 0; round < ROUNDS - 1; round++) {
        start_round(l, round ? NULL : ahead);
        /* Not an `and`: past the last round, a test may be poison. */
        LLVMValueRef more = build_round(l, true);
        all_run = round ? LLVMBuildSelect(l->builder, all_run, more, no, "") : more;
    }
    LLVMBuildCondBr(l->builder, all_run, several, l->body);

    LLVMPositionBuilderAtEnd(l->builder, several);
    LLVMValueRef more = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        start_round(l, round ? NULL : ahead);
        more = build_round(l, false);
    }
    LLVMBuildCondBr(l->builder, more, ahead, exit);
    FOR_EACH_PHI(phi, exit)
        ptx_add_incoming(phi, in_round(l, incoming_value(phi, l->body)), several);

    /* The C API cannot change where a phi's value comes from, so each is made anew. */
    LLVMValueRef early = LLVMGetFirstInstruction(ahead);
    FOR_EACH_PHI(phi, l->body) {
        ptx_add_incoming(early, in_round(l, incoming_value(phi, l->body)), several);
        early = LLVMGetNextInstruction(early);
    }
    early = LLVMGetFirstInstruction(ahead);
    FOR_EACH_IN_BLOCK(phi, l->body) {
        if (!LLVMIsAPHINode(phi)) break;
        LLVMPositionBuilderBefore(l->builder, phi);
        LLVMValueRef late = LLVMBuildPhi(l->builder, LLVMTypeOf(phi), "");
        ptx_add_incoming(late, early, ahead);
        ptx_add_incoming(late, incoming_value(phi, l->body), l->body);
        LLVMReplaceAllUsesWith(phi, late);
        LLVMInstructionEraseFromParent(phi);
        early = LLVMGetNextInstruction(early);
    }
    ptx_forbid_unrolling(l->latch);
}

static bool is_candidate(loop *l) {
    l->latch = LLVMGetBasicBlockTerminator(l->body);
    if (!LLVMIsABranchInst(l->latch) || !LLVMIsConditional(l->latch)) return false;
    l->way_back = LLVMGetSuccessor(l->latch, 1) == l->body;
    return LLVMGetSuccessor(l->latch, l->way_back) == l->body &&
           LLVMIsAPHINode(LLVMGetFirstInstruction(l->body)) && is_worth_it(l) && find_control(l);
}

void ptx_unroll_strides(LLVMValueRef entry, LLVMTargetMachineRef machine) {
    /* Now a loop has one way in, and its values leave only through the phis of its exit. */
    ptx_run_passes(entry, "loop-simplify,lcssa", machine);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    FOR_EACH_BLOCK(block, entry) {
        loop l = {builder, block};
        if (is_candidate(&l)) {
            LLVMValueRef phi = LLVMGetFirstInstruction(block);
            unroll(&l, LLVMGetIncomingBlock(phi, LLVMGetIncomingBlock(phi, 0) == block));
        }
        hmfree(l.control);
        hmfree(l.round);
    }
    LLVMDisposeBuilder(builder);
    ptx_run_passes(entry, "early-cse,instsimplify", machine);
}
