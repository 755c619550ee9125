/* Making a wide entry point of a draft. See widen.h.
 *
 * The code in step is a copy. The draft's own blocks become the body of a loop over the slots.
 */
#include "compiler/ptx/widen.h"

typedef struct copies {
    LLVMValueRef of[MAX_WIDTH];
} copies;

typedef struct widening {
    survey draft;
    LLVMBuilderRef builder;
    LLVMBasicBlockRef apart; /* where a thread starts over */
    /* For a block: where its copy starts, and where it ends. */
    struct {
        LLVMValueRef key;
        copies value;
    } *made;
} widening;

static LLVMValueRef number(const widening *w, unsigned x) {
    return LLVMConstInt(LLVMInt32TypeInContext(LLVMGetValueContext(w->draft.entry)), x, false);
}

static LLVMBasicBlockRef block_new(const widening *w) {
    return LLVMAppendBasicBlockInContext(LLVMGetValueContext(w->draft.entry), w->draft.entry, "");
}

static void replace_calls(const widening *w, const char *name, LLVMValueRef value) {
    FOR_EACH_INSTRUCTION(call, w->draft.entry) {
        if (!ptx_calls(call, name)) continue;
        LLVMReplaceAllUsesWith(call, value);
        LLVMInstructionEraseFromParent(call);
    }
}

/* ---- Local memory ---------------------------------------------------------------------------- */

static void copy_variable(widening *w, LLVMValueRef variable) {
    LLVMTypeRef type = LLVMGlobalGetValueType(variable);
    copies made = {{variable}};
    for (LLVMValueRef *copy = made.of + 1; copy < made.of + w->draft.width; copy++) {
        *copy = LLVMAddGlobalInAddressSpace(LLVMGetGlobalParent(variable), type, "slot_local",
                                            NVPTX_SHARED);
        LLVMSetInitializer(*copy, LLVMGetUndef(type));
        LLVMSetLinkage(*copy, LLVMInternalLinkage);
        LLVMSetAlignment(*copy, LLVMGetAlignment(variable));
    }
    hmput(w->made, variable, made);
}

/* The same address in another variable. NOLINTNEXTLINE(misc-no-recursion) */
static LLVMValueRef rebase(LLVMValueRef address, LLVMValueRef variable) {
    if (!LLVMIsAConstantExpr(address)) return variable;
    LLVMValueRef base = rebase(LLVMGetOperand(address, 0), variable), *indices = NULL;
    if (LLVMGetConstOpcode(address) == LLVMAddrSpaceCast)
        return LLVMConstAddrSpaceCast(base, LLVMTypeOf(address));
    for (int i = 1; i < LLVMGetNumOperands(address); i++)
        arrput(indices, LLVMGetOperand(address, i));
    base = LLVMConstGEP2(LLVMGetGEPSourceElementType(address), base, indices,
                         (unsigned)arrlenu(indices));
    arrfree(indices);
    return base;
}

/* ---- In step --------------------------------------------------------------------------------- */

static unsigned count_of(const widening *w, LLVMValueRef instruction) {
    return value_set_has(w->draft.varying, instruction) ? w->draft.width : 1;
}

static LLVMValueRef copy_of(widening *w, LLVMValueRef value, unsigned slot) {
    LLVMValueRef variable = local_variable_of(value);
    if (variable) return rebase(value, hmget(w->made, variable).of[slot]);
    ptrdiff_t at = hmgeti(w->made, value);
    return at < 0 ? value : w->made[at].value.of[slot < count_of(w, value) ? slot : 0];
}

static LLVMBasicBlockRef start_of_copy(widening *w, LLVMBasicBlockRef block) {
    return LLVMValueAsBasicBlock(copy_of(w, LLVMBasicBlockAsValue(block), 0));
}

static LLVMValueRef copy_instruction(widening *w, LLVMValueRef original, unsigned slot) {
    if (ptx_calls(original, DRAFT_SLOT)) return number(w, slot);
    if (LLVMIsAPHINode(original)) return LLVMBuildPhi(w->builder, LLVMTypeOf(original), "");
    LLVMValueRef copy = LLVMInstructionClone(original);
    for (int i = 0; i < LLVMGetNumOperands(copy); i++)
        LLVMSetOperand(copy, i, copy_of(w, LLVMGetOperand(copy, i), slot));
    LLVMInsertIntoBuilder(w->builder, copy);
    return copy;
}

static void copy_fork(widening *w, LLVMValueRef fork) {
    LLVMValueRef all = copy_of(w, LLVMGetCondition(fork), 0), any = all;
    for (unsigned slot = 1; slot < w->draft.width; slot++) {
        LLVMValueRef own = copy_of(w, LLVMGetCondition(fork), slot);
        all = LLVMBuildAnd(w->builder, all, own, "");
        any = LLVMBuildOr(w->builder, any, own, "");
    }
    LLVMBasicBlockRef ways[2], rest = block_new(w);
    for (unsigned way = 0; way < 2; way++)
        ways[way] = survey_takes(&w->draft, fork, way)
                        ? start_of_copy(w, LLVMGetSuccessor(fork, way))
                        : w->apart;
    LLVMBuildCondBr(w->builder, LLVMBuildXor(w->builder, all, any, ""), w->apart, rest);
    LLVMPositionBuilderAtEnd(w->builder, rest);
    LLVMBuildCondBr(w->builder, all, ways[0], ways[1]);
}

static void copy_block(widening *w, LLVMValueRef block) {
    LLVMPositionBuilderAtEnd(w->builder, start_of_copy(w, LLVMValueAsBasicBlock(block)));
    FOR_EACH_IN_BLOCK(instruction, LLVMValueAsBasicBlock(block)) {
        if (instruction == end_of(block) && count_of(w, instruction) > 1) {
            copy_fork(w, instruction);
            continue;
        }
        copies made = {0};
        for (unsigned slot = 0; slot < count_of(w, instruction); slot++)
            made.of[slot] = copy_instruction(w, instruction, slot);
        hmput(w->made, instruction, made);
    }
    hmgetp(w->made, block)->value.of[1] = LLVMBasicBlockAsValue(LLVMGetInsertBlock(w->builder));
}

static bool leads_to(LLVMBasicBlockRef from, LLVMBasicBlockRef to) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(from);
    for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++)
        if (LLVMGetSuccessor(end, way) == to) return true;
    return false;
}

static void complete_phi(widening *w, LLVMValueRef phi, unsigned slot) {
    LLVMValueRef copy = copy_of(w, phi, slot);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef from = LLVMBasicBlockAsValue(LLVMGetIncomingBlock(phi, i));
        if (!value_set_has(w->draft.blocks, from)) continue;
        LLVMBasicBlockRef end = LLVMValueAsBasicBlock(hmget(w->made, from).of[1]);
        if (leads_to(end, LLVMGetInstructionParent(copy)))
            ptx_add_incoming(copy, copy_of(w, LLVMGetIncomingValue(phi, i), slot), end);
    }
}

static void copy_blocks(widening *w) {
    const value_set *blocks = w->draft.blocks;
    for (ptrdiff_t i = 0; i < hmlen(w->draft.locals); i++) copy_variable(w, w->draft.locals[i].key);
    for (ptrdiff_t i = 0; i < hmlen(blocks); i++) {
        copies made = {{LLVMBasicBlockAsValue(block_new(w))}};
        hmput(w->made, blocks[i].key, made);
    }
    for (ptrdiff_t i = 0; i < hmlen(blocks); i++) copy_block(w, blocks[i].key);
    for (ptrdiff_t i = 0; i < hmlen(blocks); i++) {
        FOR_EACH_PHI(phi, LLVMValueAsBasicBlock(blocks[i].key)) {
            for (unsigned slot = 0; slot < count_of(w, phi); slot++) complete_phi(w, phi, slot);
        }
    }
}

/* ---- One by one ------------------------------------------------------------------------------ */

/* The draft's blocks are those from `body` up to `apart`. */
static void loop_over_slots(widening *w, LLVMBasicBlockRef body) {
    LLVMBasicBlockRef head = block_new(w), latch = block_new(w), done = block_new(w);
    for (LLVMBasicBlockRef block = body; block != w->apart; block = LLVMGetNextBasicBlock(block)) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        if (!LLVMIsAReturnInst(end)) continue;
        LLVMInstructionEraseFromParent(end);
        LLVMPositionBuilderAtEnd(w->builder, block);
        LLVMBuildBr(w->builder, latch);
    }
    LLVMPositionBuilderAtEnd(w->builder, w->apart);
    LLVMBuildBr(w->builder, head);
    LLVMPositionBuilderAtEnd(w->builder, head);
    LLVMValueRef slot = LLVMBuildPhi(w->builder, LLVMTypeOf(number(w, 0)), "");
    LLVMBuildBr(w->builder, body);

    LLVMPositionBuilderAtEnd(w->builder, latch);
    if (w->draft.locals) ptx_build_barrier(w->builder); /* The next group has the same variables. */
    LLVMValueRef next = LLVMBuildNUWAdd(w->builder, slot, number(w, 1), "");
    LLVMValueRef more = LLVMBuildICmp(w->builder, LLVMIntULT, next, number(w, w->draft.width), "");
    ptx_forbid_unrolling(LLVMBuildCondBr(w->builder, more, head, done));
    LLVMPositionBuilderAtEnd(w->builder, done);
    LLVMBuildRetVoid(w->builder);

    ptx_add_incoming(slot, number(w, 0), w->apart);
    ptx_add_incoming(slot, next, latch);
    replace_calls(w, DRAFT_SLOT, slot);
}

bool ptx_widen(LLVMValueRef entry, kernel_facts *facts, LLVMTargetMachineRef machine) {
    widening w = {survey_draft(entry, facts, machine)};
    if (w.draft.width) {
        LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(entry);
        w.builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
        w.apart = block_new(&w);
        copy_blocks(&w);
        loop_over_slots(&w, body);
        LLVMMoveBasicBlockBefore(start_of_copy(&w, body), body);
        replace_calls(&w, DRAFT_WIDTH, number(&w, w.draft.width));
        LLVMDisposeBuilder(w.builder);
        facts->flags |= w.draft.width == 2 ? KERNEL_TAKES_TWO : KERNEL_TAKES_FOUR;
    } else {
        LLVMDeleteFunction(entry);
    }
    survey_free(&w.draft);
    hmfree(w.made);
    return w.draft.width != 0;
}
