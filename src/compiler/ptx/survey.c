/* Whether a draft can be widened, and how far. See widen.h. */
#include "compiler/ptx/widen.h"

enum {
    /* Instructions in step, for all the slots together. A heavier kernel hides its own latency. */
    MAX_STEPS = 640,
    UNLIKELY_ODDS = 1000,
    EITHER_WAY = 2,
};

/* ---- What varies ----------------------------------------------------------------------------- */

LLVMValueRef local_variable_of(LLVMValueRef value) {
    while (LLVMIsAConstantExpr(value) && (LLVMGetConstOpcode(value) == LLVMGetElementPtr ||
                                          LLVMGetConstOpcode(value) == LLVMAddrSpaceCast))
        value = LLVMGetOperand(value, 0);
    bool is_local = LLVMIsAGlobalVariable(value) && space_of(value) == SPACE_LOCAL;
    return is_local && !LLVMIsDeclaration(value) ? value : NULL;
}

/* Other constants that are made of addresses are rare, and are not looked into. */
static bool is_understood(LLVMValueRef value) {
    if (!LLVMIsAConstant(value) || LLVMIsAGlobalValue(value)) return true;
    bool is_address = LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind;
    if (LLVMIsAConstantExpr(value) && !is_address) return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        LLVMValueRef operand = LLVMGetOperand(value, i);
        if (!is_understood(operand) || (local_variable_of(operand) && !local_variable_of(value)))
            return false;
    }
    return true;
}

/* False if the slots cannot be told apart. */
static bool find_varying(survey *s) {
    hmfree(s->varying);
    FOR_EACH_INSTRUCTION(instruction, s->entry) {
        if (LLVMIsAAllocaInst(instruction)) return false;
        bool varies = ptx_calls(instruction, DRAFT_SLOT) ||
                      (ptx_has_effect(instruction) && !ptx_is_convergent(instruction));
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, i);
            if (!is_understood(operand)) return false;
            if (!local_variable_of(operand)) continue;
            value_set_add(&s->locals, local_variable_of(operand));
            varies = true;
        }
        if (varies) ptx_spread(&s->varying, instruction);
    }
    return true;
}

/* ---- Forks ----------------------------------------------------------------------------------- */

static uint64_t weight_of(LLVMValueRef weights, int way) {
    return LLVMConstIntGetZExtValue(LLVMGetOperand(weights, LLVMGetNumOperands(weights) - 2 + way));
}

/* The only successor that items in step go to, or EITHER_WAY. */
static unsigned likely_way(const survey *s, LLVMValueRef end) {
    LLVMValueRef weights = metadata_get(end, "prof");
    if (!weights || !LLVMIsABranchInst(end) || !LLVMIsConditional(end) ||
        !value_set_has(s->varying, end))
        return EITHER_WAY;
    for (int way = 0; way < 2; way++)
        if (weight_of(weights, way) > UNLIKELY_ODDS * weight_of(weights, !way))
            return (unsigned)way;
    return EITHER_WAY;
}

bool survey_takes(const survey *s, LLVMValueRef terminator, unsigned way) {
    unsigned likely = likely_way(s, terminator);
    return likely == EITHER_WAY || likely == way;
}

/* Adds the blocks that items in step may come to after this one. */
static void add_blocks_after(const survey *s, LLVMValueRef block, value_set **found) {
    for (ptrdiff_t next = hmlen(*found);; block = (*found)[next++].key) {
        LLVMValueRef end = end_of(block);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++)
            if (survey_takes(s, end, way))
                value_set_add(found, LLVMBasicBlockAsValue(LLVMGetSuccessor(end, way)));
        if (next == hmlen(*found)) return;
    }
}

/* Whether the block ends in a fork, or lies within one that cannot be flattened before it is. */
static bool is_in_fork(const survey *s, LLVMBasicBlockRef block) {
    if (value_set_has(s->varying, LLVMGetBasicBlockTerminator(block))) return true;
    for (LLVMUseRef use;
         (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block))) && !LLVMGetNextUse(use);) {
        block = LLVMGetInstructionParent(LLVMGetUser(use));
        if (value_set_has(s->varying, LLVMGetUser(use)))
            return block != LLVMGetEntryBasicBlock(s->entry);
    }
    return false;
}

static bool flatten_some(survey *s, bool with_stores) {
    bool any = false;
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(s->entry));
    FOR_EACH_BLOCK(block, s->entry) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        if (is_in_fork(s, block) && likely_way(s, end) == EITHER_WAY)
            any |= ptx_flatten(builder, end, with_stores);
    }
    LLVMDisposeBuilder(builder);
    return any;
}

static bool is_in_loop(const survey *s, LLVMValueRef block) {
    value_set *later = NULL;
    add_blocks_after(s, block, &later);
    bool returns = value_set_has(later, block);
    hmfree(later);
    return returns;
}

static bool is_erratic(const survey *s, LLVMValueRef instruction, bool grouped) {
    if (grouped && (ptx_names_thread(instruction) || ptx_is_convergent(instruction) ||
                    ptx_calls(instruction, PRIMITIVE_PREFIX "sub_group_id")))
        return true;
    return value_set_has(s->varying, instruction) &&
           (LLVMIsALoadInst(instruction) || ptx_calls(instruction, "llvm.masked.load") ||
            ptx_has_effect(instruction));
}

static bool has_good_forks(const survey *s, bool grouped) {
    value_set *too_late = NULL, *erratic = NULL;
    for (ptrdiff_t i = 0; i < hmlen(s->blocks); i++) {
        LLVMValueRef block = s->blocks[i].key;
        FOR_EACH_IN_BLOCK(instruction, LLVMValueAsBasicBlock(block)) {
            if (is_erratic(s, instruction, grouped)) ptx_spread(&erratic, instruction);
            if (ptx_has_effect(instruction) && value_set_add(&too_late, block))
                add_blocks_after(s, block, &too_late);
        }
    }
    bool good = true;
    for (ptrdiff_t i = 0; good && i < hmlen(s->blocks); i++) {
        LLVMValueRef block = s->blocks[i].key, end = end_of(block);
        if (!value_set_has(s->varying, end)) continue;
        bool steady = !value_set_has(erratic, end) && !is_in_loop(s, block);
        good = LLVMIsABranchInst(end) && !value_set_has(too_late, block) &&
               (grouped ? steady && i == 0 : steady || likely_way(s, end) != EITHER_WAY);
    }
    hmfree(too_late);
    hmfree(erratic);
    return good;
}

/* ---- The width ------------------------------------------------------------------------------- */

/* Whether a loop reads, for each slot, what may well have been read before: at addresses that do
 * not move with this loop, which is around it or before it. Such a kernel counts on the first
 * cache, where more slots would leave no room. */
static bool rereads_after(const survey *s, LLVMValueRef loop) {
    value_set *moving = NULL, *later = NULL;
    FOR_EACH_PHI(phi, LLVMValueAsBasicBlock(loop)) ptx_spread(&moving, phi);
    add_blocks_after(s, loop, &later);
    bool found = false;
    for (ptrdiff_t i = 0; value_set_has(later, loop) && i < hmlen(later); i++) {
        bool stands = false;
        FOR_EACH_IN_BLOCK(load, LLVMValueAsBasicBlock(later[i].key)) {
            stands |= ptx_loads_global(load) && value_set_has(s->varying, load) &&
                      !value_set_has(moving, LLVMGetOperand(load, 0));
        }
        found |= stands && is_in_loop(s, later[i].key);
    }
    hmfree(moving);
    hmfree(later);
    return found;
}

static bool rereads(survey *s) {
    for (ptrdiff_t i = 0; i < hmlen(s->blocks); i++) {
        LLVMValueRef end = end_of(s->blocks[i].key);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++) {
            LLVMValueRef next = LLVMBasicBlockAsValue(LLVMGetSuccessor(end, way));
            ptrdiff_t place = hmgeti(s->blocks, next);
            if (place >= 0 && place <= i && rereads_after(s, next)) return true;
        }
    }
    return false;
}

/* Whether it multiplies by what may be the length of a row. */
static bool takes_long_steps(LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode != LLVMMul && opcode != LLVMShl) return false;
    LLVMValueRef by = LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
    return !by || LLVMConstIntGetZExtValue(by) >= (opcode == LLVMShl ? 5 : 32);
}

/* Whether neighbouring threads use global memory far apart, as when they walk down a column. That
 * takes the memory's time whatever a thread does, and wider blocks share less of what they touch.
 */
static bool scatters(const survey *s) {
    value_set *along = NULL, *across = NULL;
    FOR_EACH_INSTRUCTION(instruction, s->entry) {
        if (ptx_calls(instruction, "llvm.nvvm.read.ptx.sreg.tid.x"))
            value_set_add(&along, instruction);
    }
    for (ptrdiff_t next = 0; next < hmlen(along); next++) {
        LLVMValueRef value = along[next].key;
        FOR_EACH_USE(use, value) {
            LLVMValueRef user = LLVMGetUser(use);
            LLVMOpcode opcode = LLVMGetInstructionOpcode(user);
            if (takes_long_steps(user)) ptx_spread(&across, user);
            else if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMOr ||
                     LLVMIsACastInst(user))
                value_set_add(&along, user);
        }
    }
    bool found = false;
    for (ptrdiff_t i = 0; i < hmlen(across); i++) {
        LLVMValueRef address = LLVMIsAGetElementPtrInst(across[i].key);
        found |= address && space_of(pointer_base(address)) != SPACE_LOCAL;
    }
    hmfree(along);
    hmfree(across);
    return found;
}

/* At most this, in whatever order they are laid out. */
static uint64_t local_bytes(const survey *s) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(s->entry));
    uint64_t bytes = 0;
    for (ptrdiff_t i = 0; i < hmlen(s->locals); i++)
        bytes += LLVMABISizeOfType(layout, LLVMGlobalGetValueType(s->locals[i].key)) +
                 MAX(LLVMGetAlignment(s->locals[i].key), LOCAL_ALIGNMENT);
    return bytes;
}

static unsigned count_steps(const survey *s) {
    unsigned steps = 0;
    for (ptrdiff_t i = 0; i < hmlen(s->blocks); i++) {
        FOR_EACH_IN_BLOCK(instruction, LLVMValueAsBasicBlock(s->blocks[i].key)) {
            steps += value_set_has(s->varying, instruction);
        }
    }
    return steps;
}

static unsigned find_width(survey *s, bool grouped, bool with_stores,
                           LLVMTargetMachineRef machine) {
    do {
        ptx_run_passes(s->entry, "simplifycfg", machine);
        if (!find_varying(s)) return 0;
    } while (flatten_some(s, with_stores));

    LLVMValueRef start = LLVMBasicBlockAsValue(LLVMGetEntryBasicBlock(s->entry));
    hmfree(s->blocks);
    value_set_add(&s->blocks, start);
    add_blocks_after(s, start, &s->blocks);
    unsigned width = MAX_WIDTH, steps = count_steps(s);
    while (width * steps > MAX_STEPS || width * local_bytes(s) > PTX_DECLARED_LOCAL_BYTES)
        width /= 2;
    /* OpenCL forbids returning ahead of a barrier, but a GPU lets it pass, so kernels do. Such a
     * thread must not go on to another group. */
    bool is_safe = has_good_forks(s, grouped) && !(grouped && ptx_may_skip_barrier(s->entry));
    return width > 1 && is_safe && !rereads(s) && !scatters(s) ? width : 0;
}

/* A branch around a store is mostly the guard of the whole kernel. One test of that for all the
 * slots is cheaper than masks on everything, so it is flattened only if need be. */
survey survey_draft(LLVMValueRef entry, const kernel_facts *facts, LLVMTargetMachineRef machine) {
    survey s = {entry};
    bool grouped = facts->flags & KERNEL_SEES_GROUPS;
    ptx_run_passes(entry, "sroa,early-cse,instcombine<no-verify-fixpoint>,jump-threading", machine);
    s.width = find_width(&s, grouped, false, machine);
    if (!s.width) s.width = find_width(&s, grouped, true, machine);
    return s;
}

void survey_free(survey *s) {
    hmfree(s->varying);
    hmfree(s->blocks);
    hmfree(s->locals);
}
