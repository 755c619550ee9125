/* Short conditional code without its branch.
 *
 * Both ways are taken: loads and stores under a mask, and the rest regardless, with a select for
 * each value that comes out. In the end the driver makes predicated instructions of the masked
 * ones, which it is free to overlap.
 */
#include "compiler/ptx/widen.h"

/* On each way. An item pays for so many even if it never goes there. */
enum { MAX_INSTRUCTIONS = 40 };
enum { MAX_CASES = 2 };

static bool is_access(LLVMValueRef instruction) {
    return LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction);
}

static bool can_run_regardless(LLVMValueRef instruction) {
    if (LLVMIsAtomic(instruction) || LLVMIsAPHINode(instruction)) return false;
    if (is_access(instruction)) {
        LLVMTypeRef type = scalar_of(access_type(instruction));
        return !LLVMGetVolatile(instruction) &&
               (bits_of(type) >= 8 || LLVMGetTypeKind(type) == LLVMPointerTypeKind);
    }
    if (!LLVMIsACallInst(instruction) || ptx_calls(instruction, "llvm.masked.") ||
        ptx_calls(instruction, "llvm.assume"))
        return true;
    return !ptx_has_effect(instruction) && !ptx_is_convergent(instruction);
}

/* Where a way goes on to, if it is a block that can be moved up. Otherwise the way itself. */
static LLVMBasicBlockRef beyond(LLVMBasicBlockRef way, bool with_stores) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(way);
    if (LLVMGetNextUse(LLVMGetFirstUse(LLVMBasicBlockAsValue(way))) || !LLVMIsABranchInst(end) ||
        LLVMIsConditional(end))
        return way;
    unsigned size = 0;
    FOR_EACH_IN_BLOCK(instruction, way) {
        if (++size > MAX_INSTRUCTIONS || !can_run_regardless(instruction) ||
            (!with_stores && ptx_has_effect(instruction)))
            return way;
    }
    return LLVMGetSuccessor(end, 0);
}

/* ---- Moving a way up ------------------------------------------------------------------------- */

static LLVMValueRef splat(LLVMBuilderRef builder, LLVMValueRef value, unsigned lanes) {
    LLVMTypeRef i32 = LLVMInt32TypeInContext(LLVMGetValueContext(value));
    LLVMValueRef none = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
    LLVMValueRef first = LLVMBuildInsertElement(builder, none, value, LLVMConstNull(i32), "");
    return LLVMBuildShuffleVector(builder, first, none, LLVMConstNull(LLVMVectorType(i32, lanes)),
                                  "");
}

LLVMValueRef ptx_mask_access(LLVMBuilderRef builder, LLVMValueRef access, LLVMValueRef taken) {
    bool loads = LLVMIsALoadInst(access);
    LLVMTypeRef type = access_type(access);
    LLVMValueRef pointer = access_pointer(access);
    LLVMValueRef mask = splat(builder, taken, lanes_of(type)), masked;
    LLVMTypeRef types[] = {LLVMVectorType(scalar_of(type), lanes_of(type)), LLVMTypeOf(pointer)};
    if (loads) {
        LLVMValueRef args[] = {pointer, mask, LLVMGetUndef(types[0])};
        masked = build_intrinsic(builder, "llvm.masked.load", types, 2, args, 3);
        LLVMReplaceAllUsesWith(access, LLVMBuildBitCast(builder, masked, type, ""));
    } else {
        LLVMValueRef args[] = {LLVMBuildBitCast(builder, LLVMGetOperand(access, 0), types[0], ""),
                               pointer, mask};
        masked = build_intrinsic(builder, "llvm.masked.store", types, 2, args, 3);
    }
    attribute_add(masked, loads ? 1 : 2, "align", LLVMGetAlignment(access));
    LLVMInstructionEraseFromParent(access);
    return masked;
}

/* The operand takes a harmless value where the way is not taken. */
static void guard_operand(LLVMBuilderRef builder, LLVMValueRef instruction, unsigned index,
                          LLVMValueRef taken, uint64_t harmless) {
    LLVMValueRef operand = LLVMGetOperand(instruction, index);
    LLVMTypeRef type = LLVMTypeOf(operand);
    LLVMValueRef other = LLVMConstInt(scalar_of(type), harmless, false);
    if (type != scalar_of(type)) other = splat(builder, other, lanes_of(type));
    LLVMSetOperand(instruction, index, LLVMBuildSelect(builder, taken, operand, other, ""));
}

static bool may_trap(LLVMValueRef instruction) {
    if (!is_division(instruction)) return false;
    LLVMValueRef divisor = LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
    return !divisor || LLVMConstIntGetSExtValue(divisor) <= 0;
}

static void move_up(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef taken) {
    if (is_access(instruction)) {
        ptx_mask_access(builder, instruction, taken);
        return;
    }
    if (ptx_calls(instruction, "llvm.masked.load"))
        guard_operand(builder, instruction, 1, taken, 0);
    if (ptx_calls(instruction, "llvm.masked.store"))
        guard_operand(builder, instruction, 2, taken, 0);
    if (ptx_calls(instruction, "llvm.assume")) guard_operand(builder, instruction, 0, taken, 1);
    if (may_trap(instruction)) guard_operand(builder, instruction, 1, taken, 1);
    /* Off its way, it may well be given poison. */
    for (int i = 0; LLVMIsACallInst(instruction) && i < LLVMGetNumOperands(instruction); i++)
        attribute_remove(instruction, (unsigned)i, "noundef");
    move_to_builder(builder, instruction);
}

static void move_way_up(LLVMBuilderRef builder, LLVMBasicBlockRef way, LLVMValueRef taken) {
    FOR_EACH_IN_BLOCK(instruction, way) {
        if (!LLVMIsATerminatorInst(instruction)) move_up(builder, instruction, taken);
    }
}

/* From either block, the join then gets the value of the one that would have been taken. */
static void merge_ways(LLVMBuilderRef builder, LLVMBasicBlockRef join, LLVMValueRef first_taken,
                       LLVMBasicBlockRef first, LLVMBasicBlockRef second) {
    FOR_EACH_PHI(phi, join) {
        unsigned one = incoming_index(phi, first), other = incoming_index(phi, second);
        LLVMValueRef merged = LLVMBuildSelect(builder, first_taken, LLVMGetOperand(phi, one),
                                              LLVMGetOperand(phi, other), "");
        LLVMSetOperand(phi, one, merged);
        LLVMSetOperand(phi, other, merged);
    }
}

bool ptx_flatten(LLVMBuilderRef builder, LLVMValueRef branch, bool with_stores) {
    if (!LLVMIsABranchInst(branch) || !LLVMIsConditional(branch)) return false;
    LLVMBasicBlockRef ways[] = {LLVMGetSuccessor(branch, 0), LLVMGetSuccessor(branch, 1)};
    LLVMBasicBlockRef next[] = {beyond(ways[0], with_stores), beyond(ways[1], with_stores)};
    LLVMBasicBlockRef join = next[0] == ways[1] ? ways[1] : next[1];
    if (ways[0] == ways[1] || (ways[0] != join && next[0] != join)) return false;

    LLVMValueRef condition = LLVMGetCondition(branch);
    LLVMPositionBuilderBefore(builder, branch);
    for (int way = 0; way < 2; way++) {
        if (ways[way] == join) ways[way] = LLVMGetInstructionParent(branch);
        else
            move_way_up(builder, ways[way], way ? LLVMBuildNot(builder, condition, "") : condition);
    }
    merge_ways(builder, join, condition, ways[0], ways[1]);
    LLVMSetCondition(branch, LLVMConstAllOnes(LLVMTypeOf(condition)));
    return true;
}

/* ---- Switches -------------------------------------------------------------------------------- */

static bool has_short_cases(LLVMValueRef choice) {
    unsigned ways = LLVMGetNumSuccessors(choice);
    LLVMBasicBlockRef join = LLVMGetSwitchDefaultDest(choice);
    for (unsigned way = 1; way < ways; way++) {
        LLVMBasicBlockRef block = LLVMGetSuccessor(choice, way);
        if (block == join || beyond(block, true) != join) return false;
    }
    return ways > 1 && ways <= 1 + MAX_CASES;
}

static void flatten_switch(LLVMBuilderRef builder, LLVMValueRef choice) {
    LLVMPositionBuilderBefore(builder, choice);
    LLVMBasicBlockRef here = LLVMGetInstructionParent(choice),
                      join = LLVMGetSwitchDefaultDest(choice);
    for (unsigned way = 1; way < LLVMGetNumSuccessors(choice); way++) {
        LLVMValueRef taken = LLVMBuildICmp(builder, LLVMIntEQ, LLVMGetOperand(choice, 0),
                                           LLVMGetSwitchCaseValue(choice, way), "");
        move_way_up(builder, LLVMGetSuccessor(choice, way), taken);
        merge_ways(builder, join, taken, LLVMGetSuccessor(choice, way), here);
    }
    /* The last way has the values of all. */
    LLVMSetOperand(choice, 0, LLVMGetSwitchCaseValue(choice, LLVMGetNumSuccessors(choice) - 1));
}

/* LLVM makes a switch of `if (x == 0) ...; if (x == 15) ...;`, as for the halo of a tile. The
 * driver would have predicated those, and overlapped their loads, but a switch it leaves as it is.
 */
void ptx_flatten_switches(LLVMValueRef entry) {
    value_set *own = NULL;
    FOR_EACH_INSTRUCTION(instruction, entry) {
        if (ptx_names_thread(instruction)) ptx_spread(&own, instruction);
    }
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    FOR_EACH_BLOCK(block, entry) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        if (LLVMIsASwitchInst(end) && value_set_has(own, end) && has_short_cases(end))
            flatten_switch(builder, end);
    }
    LLVMDisposeBuilder(builder);
    hmfree(own);
}

/* ---- Predicated loads ------------------------------------------------------------------------ */

static void predicate_load(LLVMBuilderRef builder, LLVMValueRef load) {
    LLVMTypeRef type = LLVMTypeOf(load);
    LLVMAttributeRef alignment = attribute_find(load, 1, "align");
    unsigned bits = bits_of(type);
    if (lanes_of(type) > 1 || bits < 32 || !alignment ||
        8 * LLVMGetEnumAttributeValue(alignment) < bits)
        return;

    LLVMContextRef context = LLVMGetValueContext(load);
    LLVMPositionBuilderBefore(builder, load);
    LLVMValueRef args[] = {
        LLVMGetOperand(load, 0),
        LLVMBuildBitCast(builder, LLVMGetOperand(load, 1), LLVMInt1TypeInContext(context), ""),
        LLVMBuildBitCast(builder, LLVMGetOperand(load, 2), LLVMIntTypeInContext(context, bits),
                         "")};
    const char *text = text_format("@$2 ld%s.b%u $0, [$1];", ptx_space_suffix(args[0]), bits);
    LLVMValueRef word = ptx_build_assembly(builder, LLVMTypeOf(args[2]), text,
                                           bits == 32 ? "=r,l,b,0" : "=l,l,b,0", args, 3);
    LLVMReplaceAllUsesWith(load, LLVMBuildBitCast(builder, word, type, ""));
    LLVMInstructionEraseFromParent(load);
}

/* LLVM would put a branch around each, and sink its address there. The driver often keeps that
 * branch, and the loads then wait for each other. */
void ptx_predicate_loads(LLVMValueRef entry) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(entry));
    FOR_EACH_INSTRUCTION(load, entry) {
        if (ptx_calls(load, "llvm.masked.load")) predicate_load(builder, load);
    }
    LLVMDisposeBuilder(builder);
}
