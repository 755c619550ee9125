/* Brings kernels into the normal form of source.h. */
#include <llvm-c/DebugInfo.h>

#include "compiler/cpu/half.h"
#include "compiler/cpu/source.h"

#define NORMALISE                                                                               \
    "function(speculative-execution,simplifycfg,expand-reductions,scalarizer<load-store>,sroa," \
    "loop-mssa(licm),early-cse<memssa>,adce,"                                                   \
    "lower-switch,unreachableblockelim,fix-irreducible,loop-simplify,lcssa)"

enum { MAX_MERGED_EDGES = 8, MAX_MERGED_DEPTH = 3 };

/* Hints to the optimiser and the processor, whose work is done or would cost a call per lane. */
static bool is_hint(LLVMValueRef instruction) {
    static const char *const hints[] = {
        "llvm.lifetime.start", "llvm.lifetime.end", "llvm.assume",
        "llvm.prefetch",       "llvm.sideeffect",   "llvm.experimental.noalias.scope.decl",
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (calls_intrinsic(instruction, hints[i])) return true;
    return false;
}

static bool stays_in_group(LLVMValueRef atomic) {
    static const char *const scopes[] = {SCOPE_ITEM, SCOPE_SUB_GROUP, SCOPE_GROUP};
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (LLVMGetAtomicSyncScopeID(atomic) ==
            LLVMGetSyncScopeID(LLVMGetValueContext(atomic), scopes[i], strlen(scopes[i])))
            return true;
    return !LLVMIsAFenceInst(atomic) && access_space(atomic) == SPACE_LOCAL;
}

/* One thread runs a whole group, so only two scopes remain: that thread, and the system. */
static void settle_scope(source *s, LLVMValueRef atomic) {
    LLVMAtomicOrdering order = LLVMIsAAtomicCmpXchgInst(atomic)
                                   ? LLVMGetCmpXchgSuccessOrdering(atomic)
                                   : LLVMGetOrdering(atomic);
    s->synchronises |= order > LLVMAtomicOrderingMonotonic;
    s->has_atomics |= !LLVMIsAFenceInst(atomic) && access_space(atomic) != SPACE_LOCAL;
    LLVMSetAtomicSingleThread(atomic, stays_in_group(atomic));
    if (LLVMIsAFenceInst(atomic) && LLVMIsAtomicSingleThread(atomic))
        LLVMInstructionEraseFromParent(atomic);
}

/* With one call for each id, LLVM can remove the phis that choose between several. */
static void hoist_query(const source *s, LLVMBuilderRef builder, LLVMValueRef call) {
    LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(s->function));
    if (call == first) return;
    LLVMPositionBuilderBefore(builder, first);
    move_to_builder(builder, call);
}

/* The 32-bit number that `value` has in its top half, if its bottom half is plainly zero. */
static LLVMValueRef top_half(LLVMBuilderRef builder, LLVMValueRef value) {
    LLVMTypeRef i32 = LLVMInt32TypeInContext(LLVMGetValueContext(value));
    int64_t constant = 0;
    if (!LLVMIsABinaryOperator(value) || !integer_constant(LLVMGetOperand(value, 1), &constant))
        return NULL;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    LLVMValueRef operand = LLVMGetOperand(value, 0);
    if (opcode == LLVMShl && constant >= 32 && constant < 64) {
        LLVMValueRef low = LLVMBuildTrunc(builder, operand, i32, "");
        return constant == 32 ? low
                              : LLVMBuildShl(builder, low,
                                             LLVMConstInt(i32, (uint64_t)constant - 32, false), "");
    }
    if ((uint32_t)constant || (opcode != LLVMMul && opcode != LLVMAdd && opcode != LLVMOr))
        return NULL;
    operand =
        opcode == LLVMMul ? LLVMBuildTrunc(builder, operand, i32, "") : top_half(builder, operand);
    if (opcode == LLVMOr && LLVMGetIsDisjoint(value)) opcode = LLVMAdd;
    return operand ? LLVMBuildBinOp(builder, opcode, operand,
                                    LLVMConstInt(i32, (uint64_t)constant >> 32, false), "")
                   : NULL;
}

/* LLVM spells the way from size_t to int and back with shifts or a mask. As casts it takes half the
 * vector registers, suits gathers, and shows shape.c what may wrap. */
static void restore_casts(LLVMBuilderRef builder, LLVMValueRef instruction) {
    int64_t constant = 0;
    if (!LLVMIsABinaryOperator(instruction) || integer_bits(instruction) != 64 ||
        !integer_constant(LLVMGetOperand(instruction, 1), &constant))
        return;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef operand = LLVMGetOperand(instruction, 0), result = NULL;
    LLVMTypeRef type = LLVMTypeOf(instruction),
                i32 = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
    LLVMPositionBuilderBefore(builder, instruction);
    if (opcode == LLVMAnd && constant == UINT32_MAX) {
        result = LLVMBuildZExt(builder, LLVMBuildTrunc(builder, operand, i32, ""), type, "");
    } else if (opcode == LLVMAShr && constant >= 0 && constant <= 32 &&
               (operand = top_half(builder, operand))) {
        result = LLVMBuildShl(builder, LLVMBuildSExt(builder, operand, type, ""),
                              LLVMConstInt(type, (uint64_t)(32 - constant), false), "");
    }
    if (result) LLVMReplaceAllUsesWith(instruction, result);
}

/* Builds once, at the builder, an integer that each of `values` computes in the same way. */
static LLVMValueRef common_form(LLVMBuilderRef builder, const LLVMValueRef *values, unsigned count,
                                int depth) {
    LLVMValueRef first = values[0], operands[2] = {0};
    LLVMOpcode opcode = LLVMGetInstructionOpcode(first);
    bool same = true, alike = depth && integer_bits(first) &&
                              (LLVMIsACastInst(first) || LLVMIsABinaryOperator(first));
    bool is_exact =
        opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl;
    for (unsigned i = 0; i < count; i++) {
        same &= values[i] == first;
        alike &= LLVMGetInstructionOpcode(values[i]) == opcode &&
                 LLVMTypeOf(values[i]) == LLVMTypeOf(first);
        is_exact = is_exact && alike && LLVMGetNSW(values[i]);
    }
    if (same || !alike) return same ? first : NULL;
    for (unsigned k = 0; k < operand_count(first); k++) {
        LLVMValueRef parts[MAX_MERGED_EDGES] = {0};
        for (unsigned i = 0; i < count; i++) parts[i] = LLVMGetOperand(values[i], k);
        if (!(operands[k] = common_form(builder, parts, count, depth - 1))) return NULL;
    }
    if (!operands[1]) return LLVMBuildCast(builder, opcode, operands[0], LLVMTypeOf(first), "");
    LLVMValueRef result = LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    if (is_exact && LLVMIsAInstruction(result)) LLVMSetNSW(result, true);
    return result;
}

/* Optimisers copy an expression into each way that leads to its use. Where lanes take different
 * ways, that would hide that it is uniform or linear. */
static void merge_copies(LLVMBuilderRef builder, LLVMValueRef phi) {
    LLVMValueRef values[MAX_MERGED_EDGES] = {0};
    unsigned count = LLVMCountIncoming(phi);
    if (count < 2 || count > MAX_MERGED_EDGES || !integer_bits(phi)) return;
    for (unsigned i = 0; i < count; i++) values[i] = LLVMGetIncomingValue(phi, i);
    LLVMPositionBuilderBefore(builder, first_after_phis(LLVMGetInstructionParent(phi)));
    LLVMValueRef merged = common_form(builder, values, count, MAX_MERGED_DEPTH);
    if (merged) LLVMReplaceAllUsesWith(phi, merged);
}

static LLVMMetadataRef text_node(LLVMContextRef context, const char *text, LLVMMetadataRef second) {
    LLVMMetadataRef members[] = {LLVMMDStringInContext2(context, text, strlen(text)), second};
    return LLVMMDNodeInContext2(context, members, second ? 2 : 1);
}

/* Tells LLVM that local memory is apart from global memory, which for x86 it does not assume. That
 * replaces the scopes of `restrict`, which speak of one item and would be spread over all. */
static void set_alias_scopes(LLVMValueRef instruction) {
    LLVMContextRef context = LLVMGetValueContext(instruction);
    address_space space = is_plain_access(instruction) ? access_space(instruction) : SPACE_GENERIC;
    LLVMMetadataRef local = text_node(context, "local", text_node(context, "spaces", NULL));
    LLVMMetadataRef list = LLVMMDNodeInContext2(context, &local, 1);
    metadata_set(instruction, "alias.scope", space == SPACE_LOCAL ? list : NULL);
    metadata_set(instruction, "noalias",
                 space == SPACE_GLOBAL || space == SPACE_CONSTANT ? list : NULL);
}

/* What is read through `restrict` and never written can be read once for all items. */
static void mark_invariant_loads(LLVMValueRef pointer) {
    FOR_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAGetElementPtrInst(user)) mark_invariant_loads(user);
        else if (is_plain_access(user)) mark_invariant(user);
    }
}

static void use_restrict(const source *s) {
    for (LLVMValueRef p = LLVMGetFirstParam(s->function); p; p = LLVMGetNextParam(p))
        if (has_pointer_type(p) && LLVMGetPointerAddressSpace(LLVMTypeOf(p)) != SPACE_PRIVATE &&
            is_restricted(p) && is_only_read(p))
            mark_invariant_loads(p);
}

static void tidy(source *s, LLVMBuilderRef builder) {
    FOR_EACH_INSTRUCTION(instruction, s->function) {
        if (is_hint(instruction)) {
            LLVMInstructionEraseFromParent(instruction);
            continue;
        }
        if (LLVMIsAPHINode(instruction)) merge_copies(builder, instruction);
        restore_casts(builder, instruction);
        /* Pure code may run for no lane, on values that nothing has set. */
        for (unsigned i = 0; LLVMIsACallInst(instruction) && i <= operand_count(instruction); i++)
            attribute_remove(instruction, i, "noundef");
        primitive_kind kind = primitive_of(instruction).kind;
        if (kind == PRIMITIVE_GLOBAL_ID || kind == PRIMITIVE_LOCAL_ID)
            hoist_query(s, builder, instruction);
        if (!touches_memory(instruction)) continue;
        set_alias_scopes(instruction);
        /* Buffers may be in memory from malloc, whatever a wider type claims. */
        if (is_plain_access(instruction))
            LLVMSetAlignment(instruction, MIN(LLVMGetAlignment(instruction), 16));
        if (LLVMIsAtomic(instruction)) settle_scope(s, instruction);
        else if (!LLVMIsACallInst(instruction)) s->synchronises |= LLVMGetVolatile(instruction);
    }
}

/* Moves what precedes `instruction` to a new block that takes the old one's place. Splitting this
 * way round leaves the phis of successors as they are. */
static void split_before(LLVMBuilderRef builder, LLVMValueRef instruction) {
    LLVMBasicBlockRef tail = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef head =
        LLVMInsertBasicBlockInContext(LLVMGetValueContext(instruction), tail, "");
    FOR_EACH_USE(use, LLVMBasicBlockAsValue(tail)) {
        LLVMValueRef branch = LLVMGetUser(use);
        for (unsigned i = 0; i < operand_count(branch); i++)
            if (LLVMGetOperandUse(branch, i) == use)
                LLVMSetOperand(branch, i, LLVMBasicBlockAsValue(head));
    }
    LLVMPositionBuilderAtEnd(builder, head);
    for (LLVMValueRef moved; (moved = LLVMGetFirstInstruction(tail)) != instruction;) {
        move_to_builder(builder, moved);
    }
    LLVMBuildBr(builder, tail);
}

/* A barrier may pass what does not touch memory, which saves a segment. */
static void lead_with_barrier(LLVMBuilderRef builder, LLVMValueRef barrier) {
    LLVMValueRef first = barrier;
    for (LLVMValueRef before;
         (before = LLVMGetPreviousInstruction(first)) && !LLVMIsAPHINode(before); first = before) {
        if (!touches_memory(before)) continue;
        split_before(builder, barrier);
        return;
    }
    if (first == barrier) return;
    LLVMPositionBuilderBefore(builder, first);
    move_to_builder(builder, barrier);
}

static bool survey(source *s, LLVMBuilderRef builder, falx_error **err) {
    FOR_EACH_INSTRUCTION(instruction, s->function) {
        primitive p = primitive_of(instruction);
        if (p.kind == PRIMITIVE_GLOBAL_ID || p.kind == PRIMITIVE_LOCAL_ID)
            s->uses_id[p.axis] = true;
        s->has_sub_groups |= p.kind >= PRIMITIVE_SUB_GROUP_ID && p.kind <= PRIMITIVE_BALLOT;
        if (p.kind == PRIMITIVE_BARRIER) {
            s->has_barrier = true;
            lead_with_barrier(builder, instruction);
        }
        LLVMValueRef callee = called_function(instruction);
        if (LLVMIsACallInst(instruction) && !p.kind && !(callee && LLVMGetIntrinsicID(callee)))
            return fail(err, FALX_UNSUPPORTED, "kernel \"%s\" makes a call that cannot be inlined",
                        s->facts->name);
    }
    return true;
}

bool sources_normalise(LLVMModuleRef module, LLVMTargetMachineRef machine, source *sources,
                       size_t count, falx_error **err) {
    LLVMStripModuleDebugInfo(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    for (size_t i = 0; i < count; i++) {
        tidy(&sources[i], builder);
        use_restrict(&sources[i]);
        expand_copies(&sources[i], builder);
    }
    bool ok = run_passes(module, NORMALISE, machine, err);
    for (size_t i = 0; ok && i < count; i++) {
        expand_half(builder, sources[i].function);
        ok = survey(&sources[i], builder, err) && place_memory(&sources[i], builder, err);
    }
    LLVMDisposeBuilder(builder);
    return ok;
}

bool source_transform(source *s, const char *passes, falx_error **err) {
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetValueContext(s->function));
    bool ok = run_function_passes(s->function, text_format("%s,loop-simplify,lcssa", passes), NULL,
                                  err) &&
              survey(s, builder, err);
    LLVMDisposeBuilder(builder);
    return ok;
}
