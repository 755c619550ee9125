/* Private variables, loads and stores, atomics and fences. */
#include "compiler/spirv/write/writer.h"

static spirv_id write_variable(writer *w, LLVMValueRef variable) {
    LLVMTypeRef type = LLVMGetAllocatedType(variable);
    LLVMValueRef count = LLVMGetOperand(variable, 0);
    if (!LLVMIsAConstantInt(count) || LLVMConstIntGetZExtValue(count) != 1)
        return cannot_write(w, "alloca");
    w->code = SECTION_VARIABLES;
    spirv_id id = operation(w, SpvOpVariable, pointer_to(w, type, SPACE_PRIVATE),
                            WORDS(SpvStorageClassFunction));
    w->code = SECTION_BODY;
    decorate(w, id, SpvDecorationAlignment, LLVMGetAlignment(variable));
    return without_pointee(w, id, type, SPACE_PRIVATE);
}

static uint32_t access_mask(LLVMValueRef instruction) {
    return SpvMemoryAccessAlignedMask |
           (LLVMGetVolatile(instruction) ? SpvMemoryAccessVolatileMask : 0);
}

static spirv_id scope_id(writer *w, LLVMValueRef instruction) {
    for (SpvScope scope = 0; scope <= SpvScopeInvocation; scope++)
        if (LLVMGetAtomicSyncScopeID(instruction) == scope_number(w->context, scope))
            return uint_id(w, scope);
    return uint_id(w, SpvScopeCrossDevice);
}

static spirv_id semantics_id(writer *w, LLVMAtomicOrdering order) {
    static const uint32_t masks[] = {
        [LLVMAtomicOrderingAcquire] = SpvMemorySemanticsAcquireMask,
        [LLVMAtomicOrderingRelease] = SpvMemorySemanticsReleaseMask,
        [LLVMAtomicOrderingAcquireRelease] = SpvMemorySemanticsAcquireReleaseMask,
        [LLVMAtomicOrderingSequentiallyConsistent] = SpvMemorySemanticsSequentiallyConsistentMask,
    };
    uint32_t memory =
        SpvMemorySemanticsWorkgroupMemoryMask | SpvMemorySemanticsCrossWorkgroupMemoryMask;
    return uint_id(w, masks[order] ? masks[order] | memory : 0);
}

static spirv_id write_update(writer *w, LLVMValueRef instruction, uint32_t words[4]) {
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMAtomicRMWBinOp update = LLVMGetAtomicRMWBinOp(instruction);
    bool is_wide = bits_of(type) == 64;
    words[3] = operand_id(w, instruction, 1);
    if (update == LLVMAtomicRMWBinOpFSub) {
        update = LLVMAtomicRMWBinOpFAdd;
        words[3] = operation(w, SpvOpFNegate, type, WORDS(words[3]));
    }
    FOR_EACH_ROW(atomic_row, row, atomic_rows) {
        if (row->operation != update) continue;
        if (row->op == SpvOpAtomicFAddEXT)
            need(w, is_wide ? SpvCapabilityAtomicFloat64AddEXT : SpvCapabilityAtomicFloat32AddEXT);
        else if (row->operand_class == CLASS_FLOAT)
            need(w, is_wide ? SpvCapabilityAtomicFloat64MinMaxEXT
                            : SpvCapabilityAtomicFloat32MinMaxEXT);
        return operation(w, row->op, type, words, 4);
    }
    return cannot_write(w, "an atomic operation that OpenCL C lacks");
}

static spirv_id write_atomic(writer *w, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool stores = opcode == LLVMStore, compares = opcode == LLVMAtomicCmpXchg;
    LLVMTypeRef type =
        LLVMTypeOf(stores || compares ? LLVMGetOperand(instruction, compares) : instruction);
    if (bits_of(type) < 32) return cannot_write(w, "an atomic type that OpenCL C lacks");
    if (type == w->i64) need(w, SpvCapabilityInt64Atomics);

    uint32_t words[6] = {pointer_id(w, LLVMGetOperand(instruction, stores), type)};
    words[1] = scope_id(w, instruction);
    words[2] = semantics_id(
        w, compares ? LLVMGetCmpXchgSuccessOrdering(instruction) : LLVMGetOrdering(instruction));
    switch (opcode) {
    case LLVMLoad: return operation(w, SpvOpAtomicLoad, type, words, 3);
    case LLVMStore:
        words[3] = operand_id(w, instruction, 0);
        emit(w, SECTION_BODY, SpvOpAtomicStore, words, 4);
        return 0;
    case LLVMAtomicCmpXchg:
        words[3] = semantics_id(w, LLVMGetCmpXchgFailureOrdering(instruction));
        words[4] = operand_id(w, instruction, 2);
        words[5] = operand_id(w, instruction, 1);
        return operation(w, SpvOpAtomicCompareExchange, type, words, 6);
    default: return write_update(w, instruction, words);
    }
}

spirv_id write_memory_access(writer *w, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMAlloca) return write_variable(w, instruction);
    if (opcode == LLVMFence) {
        spirv_id scope = scope_id(w, instruction);
        emit(w, SECTION_BODY, SpvOpMemoryBarrier,
             WORDS(scope, semantics_id(w, LLVMGetOrdering(instruction))));
        return 0;
    }
    if (LLVMIsAtomic(instruction)) return write_atomic(w, instruction);

    LLVMValueRef first = LLVMGetOperand(instruction, 0);
    uint32_t mask = access_mask(instruction), alignment = LLVMGetAlignment(instruction);
    if (opcode == LLVMLoad)
        return operation(w, SpvOpLoad, LLVMTypeOf(instruction),
                         WORDS(pointer_id(w, first, LLVMTypeOf(instruction)), mask, alignment));
    spirv_id address = pointer_id(w, LLVMGetOperand(instruction, 1), LLVMTypeOf(first));
    emit(w, SECTION_BODY, SpvOpStore, WORDS(address, value_id(w, first), mask, alignment));
    return 0;
}

static uint32_t argument_alignment(LLVMValueRef call, unsigned index) {
    LLVMAttributeRef alignment = attribute_find(call, index + 1, "align");
    return alignment ? (uint32_t)LLVMGetEnumAttributeValue(alignment) : 1;
}

/* SPIR-V can only copy, so a fill copies from a constant. */
static LLVMValueRef filled_constant(writer *w, LLVMValueRef byte, LLVMValueRef count,
                                    uint32_t alignment) {
    if (!LLVMIsAConstantInt(byte) || !LLVMIsAConstantInt(count)) return NULL;
    uint64_t bytes = LLVMConstIntGetZExtValue(count);
    LLVMValueRef filled = LLVMConstNull(LLVMArrayType2(w->i8, bytes));
    if (!LLVMIsNull(byte)) {
        char *text = NULL;
        memset(arraddnptr(text, bytes), (int)LLVMConstIntGetZExtValue(byte), bytes);
        filled = LLVMConstStringInContext2(w->context, text, bytes, true);
        arrfree(text);
    }
    LLVMValueRef variable =
        LLVMAddGlobalInAddressSpace(w->module, LLVMTypeOf(filled), "", SPACE_CONSTANT);
    LLVMSetInitializer(variable, filled);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetAlignment(variable, alignment);
    return variable;
}

spirv_id write_copy_or_fill(writer *w, LLVMValueRef call, const builtin *called) {
    (void)called;
    LLVMValueRef from = LLVMGetOperand(call, 1), bytes = LLVMGetOperand(call, 2);
    uint32_t alignment = argument_alignment(call, 0);
    if (LLVMIsNull(bytes)) return 0;
    if (class_of(LLVMTypeOf(from)) == CLASS_POINTER)
        alignment = MIN(alignment, argument_alignment(call, 1));
    else if (!(from = filled_constant(w, from, bytes, alignment)))
        return cannot_write(w, "a memset whose value or size is not a constant");
    uint32_t mask = SpvMemoryAccessAlignedMask |
                    (LLVMIsNull(LLVMGetOperand(call, 3)) ? 0 : SpvMemoryAccessVolatileMask);
    spirv_id to = operand_id(w, call, 0), source = value_id(w, from);
    emit(w, SECTION_BODY, SpvOpCopyMemorySized,
         WORDS(to, source, value_id(w, bytes), mask, alignment));
    return 0;
}
