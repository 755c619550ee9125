/* Functions, blocks and control flow.
 *
 * Three things may be used before they are defined. Functions are all declared when the first is
 * met. A block is made when it is first named, and is complete once it has a terminator. The
 * operands of phis are read at the end of their function.
 */

#include "compiler/spirv/read/reader.h"

/* ---- Functions ------------------------------------------------------------------------------- */

static void declare_function(reader *r) {
    next_word(r); /* hints about inlining */
    LLVMTypeRef type = next_entry(r, ID_TYPE)->type;
    SpvLinkageType linkage = SpvLinkageTypeExport;
    const char *name = linkage_name(r, r->result, &linkage);
    if (!require_types(r, LLVMGetTypeKind(type) == LLVMFunctionTypeKind)) return;
    entry *result = define(r, ID_FUNCTION);
    if (!ok(r)) return;

    LLVMValueRef function = function_declare(r->module, name ? name : "", type);
    if (name &&
        !require(
            r, strcmp(value_name(function), name) == 0 && LLVMGlobalGetValueType(function) == type,
            "\"%s\" is declared twice, in different ways", name))
        return;
    if (linkage == SpvLinkageTypeLinkOnceODR) LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
    if (!name) LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    attribute_add(function, LLVMAttributeFunctionIndex, "convergent", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    result->type = type;
    result->value = function;
    arrput(r->symbols, result);
}

void declare_functions(reader *r) {
    if (r->kernel_count) find_wanted(r);
    for (uint32_t at = r->at; ok(r) && at < r->word_count;
         at += r->words[at] >> SpvWordCountShift) {
        if ((r->words[at] & SpvOpCodeMask) != SpvOpFunction) continue;
        seek(r, at);
        if (ok(r) && r->kernel_count && !r->result->is_wanted) define(r, ID_IGNORED);
        else declare_function(r);
        confine_refusal(r);
    }
    r->functions_declared = true;
}

static void leave_function(reader *r) {
    arrfree(r->phis);
    arrfree(r->edges);
    r->function = r->block = NULL;
}

void skip_function(reader *r) {
    for (bool ended = (r->words[r->at] & SpvOpCodeMask) == SpvOpFunctionEnd;
         !ended && require(r, r->end < r->word_count, "the function has no end");) {
        ended = (r->words[r->end] & SpvOpCodeMask) == SpvOpFunctionEnd;
        r->end += r->words[r->end] >> SpvWordCountShift;
    }
    leave_function(r);
}

static LLVMValueRef read_function(reader *r) {
    if (!require(r, !r->function, "the function before it has no end")) return NULL;
    if (r->result->kind == ID_IGNORED) return skip_function(r), NULL;
    r->function = r->result;
    r->parameter_count = 0;
    r->has_body = false;
    if (note(r, r->function, NOTE_TOWARDS_ZERO))
        return refuse(r, "kernels that round towards zero throughout are not supported");
    return NULL;
}

static void mark_pointer_parameter(reader *r, LLVMAttributeIndex index) {
    LLVMValueRef function = r->function->value;
    unsigned alignment = noted_alignment(r, r->result);
    if (alignment) attribute_add(function, index, "align", alignment);
    if (note(r, r->result, NOTE_NO_ALIAS)) attribute_add(function, index, "noalias", 0);
    if (!note(r, r->result, NOTE_BY_VALUE)) return;
    LLVMTypeRef pointee = pointee_of(r, r->result_type);
    unsigned kind = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMAddAttributeAtIndex(function, index, LLVMCreateTypeAttribute(r->context, kind, pointee));
}

static LLVMValueRef read_parameter(reader *r) {
    bool expected =
        r->function && !r->has_body && r->parameter_count < LLVMCountParams(r->function->value);
    if (!require(r, expected, "no parameter is due here")) return NULL;
    LLVMValueRef parameter = LLVMGetParam(r->function->value, r->parameter_count++);
    const char *name = (const char *)note(r, r->result, NOTE_NAME);
    if (name) value_rename(parameter, name);
    if (class_of(LLVMTypeOf(parameter)) == CLASS_POINTER)
        mark_pointer_parameter(r, r->parameter_count);
    return parameter;
}

static LLVMValueRef read_call(reader *r) {
    const entry *callee = next_entry(r, ID_FUNCTION);
    if (!require_block(r)) return NULL;
    unsigned count = LLVMCountParams(callee->value);
    LLVMValueRef *arguments = NULL, call = NULL;
    for (unsigned i = 0; ok(r) && i < count; i++)
        arrput(arguments, next_typed(r, LLVMTypeOf(LLVMGetParam(callee->value, i))));
    if (require(r, !has_more(r), "it has too many arguments")) {
        call = LLVMBuildCall2(r->builder, callee->type, callee->value, arguments, count, "");
        LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    }
    arrfree(arguments);
    return call;
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

static entry *label_of(reader *r, entry *id) {
    if (ok(r) && id->kind == ID_UNDEFINED) {
        id->kind = ID_LABEL;
        id->owner = r->function;
        id->value = LLVMBasicBlockAsValue(
            LLVMAppendBasicBlockInContext(r->context, r->function->value, ""));
    }
    return ok(r) ? entry_of(r, (uint32_t)(id - r->entries), ID_LABEL) : id;
}

/* The first block is the reader's own, for variables. */
static void start_body(reader *r) {
    LLVMValueRef function = r->function->value;
    require(r, r->parameter_count == LLVMCountParams(function), "a parameter is missing");
    require(r, LLVMIsDeclaration(function), "\"%s\" is defined twice", value_name(function));
    LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(r->context, function, ""));
    const entry *first = label_of(r, r->result);
    if (ok(r)) LLVMBuildBr(r->builder, LLVMValueAsBasicBlock(first->value));
    r->has_body = true;
}

static LLVMValueRef read_label(reader *r) {
    if (!require(r, r->function && !r->block, "no block can start here")) return NULL;
    if (!r->has_body) start_body(r);
    entry *label = label_of(r, r->result);
    if (!ok(r)) return NULL;
    LLVMBasicBlockRef block = LLVMValueAsBasicBlock(label->value);
    if (!require(r, !LLVMGetBasicBlockTerminator(block), "the label is defined twice")) return NULL;
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(r->builder));
    LLVMPositionBuilderAtEnd(r->builder, block);
    r->block = label;
    r->loop = NULL;
    return NULL;
}

/* LLVM wants the hints on the branch that goes back. That ends this block for Intel's instruction;
 * OpLoopMerge instead stands in the block that is gone back to. */
static LLVMValueRef read_loop_control(reader *r) {
    if (r->op == SpvOpLoopMerge) next_id(r), next_id(r);
    uint32_t control = next_word(r), count = 0;
    /* Each bit from DependencyLength on has one operand. */
    for (uint32_t bit = SpvLoopControlDependencyLengthMask; bit <= SpvLoopControlPartialCountMask;
         bit *= 2)
        count = control & bit ? next_word(r) : 0;
    if (!require_block(r)) return NULL;
    LLVMMetadataRef *loop = r->op == SpvOpLoopMerge ? &r->block->label.loop : &r->loop;
    if (control & SpvLoopControlDontUnrollMask)
        *loop = loop_hint(r->context, "llvm.loop.unroll.disable", 0);
    else if (count) *loop = loop_hint(r->context, "llvm.loop.unroll.count", count);
    else if (control & SpvLoopControlUnrollMask)
        *loop = loop_hint(r->context, "llvm.loop.unroll.enable", 0);
    return NULL;
}

static LLVMBasicBlockRef next_target(reader *r) {
    entry *label = label_of(r, next_id(r));
    if (!ok(r)) return NULL;
    arrput(r->edges, ((edge){r->block, label->label.last_edge}));
    label->label.last_edge = (uint32_t)arrlenu(r->edges);
    if (label->label.loop) r->loop = label->label.loop;
    return LLVMValueAsBasicBlock(label->value);
}

static LLVMValueRef build_switch(reader *r) {
    LLVMValueRef selector = next_scalar(r, CLASS_INT);
    LLVMBasicBlockRef otherwise = next_target(r);
    if (!ok(r)) return NULL;
    LLVMValueRef instruction = LLVMBuildSwitch(r->builder, selector, otherwise, 0);
    while (has_more(r)) {
        LLVMValueRef match =
            number_of(r, LLVMTypeOf(selector), next_literal(r, LLVMTypeOf(selector)));
        LLVMBasicBlockRef block = next_target(r);
        if (ok(r)) LLVMAddCase(instruction, match, block);
    }
    return instruction;
}

static LLVMValueRef build_terminator(reader *r) {
    LLVMTypeRef returned = LLVMGetReturnType(r->function->type);
    switch (r->op) {
    case SpvOpBranch: {
        LLVMBasicBlockRef block = next_target(r);
        return ok(r) ? LLVMBuildBr(r->builder, block) : NULL;
    }
    case SpvOpBranchConditional: {
        LLVMValueRef condition = next_typed(r, r->i1);
        LLVMBasicBlockRef then = next_target(r), otherwise = next_target(r);
        return ok(r) ? LLVMBuildCondBr(r->builder, condition, then, otherwise) : NULL;
    }
    case SpvOpSwitch: return build_switch(r);
    case SpvOpReturn:
        return require_types(r, returned == r->void_type) ? LLVMBuildRetVoid(r->builder) : NULL;
    case SpvOpReturnValue: {
        LLVMValueRef value = next_typed(r, returned);
        return ok(r) ? LLVMBuildRet(r->builder, value) : NULL;
    }
    default: return LLVMBuildUnreachable(r->builder);
    }
}

static LLVMValueRef read_terminator(reader *r) {
    if (!require_block(r)) return NULL;
    LLVMValueRef terminator = build_terminator(r);
    if (terminator && r->loop) metadata_set(terminator, "llvm.loop", r->loop);
    r->block = NULL;
    return NULL;
}

static LLVMValueRef read_phi(reader *r) {
    require_block(r);
    if (!require_types(r, LLVMTypeIsSized(r->type))) return NULL;
    arrput(r->phis, ((pending_phi){r->at, r->block}));
    return LLVMBuildPhi(r->builder, r->type, "");
}

/* SPIR-V has a value for each predecessor, and LLVM one for each edge. */
static void finish_phi(reader *r, pending_phi phi) {
    seek(r, phi.at);
    while (has_more(r)) {
        LLVMValueRef value = next_typed(r, r->type);
        entry *from = next_entry(r, ID_LABEL);
        from->label.incoming = value;
        from->label.phi = phi.at;
    }
    for (uint32_t i = phi.block->label.last_edge; ok(r) && i; i = r->edges[i - 1].previous) {
        entry *from = r->edges[i - 1].from;
        LLVMBasicBlockRef block = LLVMValueAsBasicBlock(from->value);
        require(r, ++r->phi_edges <= MAX_PHI_EDGES,
                "the module's phis have more than the limit of %d edges", MAX_PHI_EDGES);
        if (require(r, from->label.phi == phi.at, "it has no value for block %td",
                    from - r->entries))
            LLVMAddIncoming(r->result->value, &from->label.incoming, &block, 1);
    }
}

static LLVMValueRef read_function_end(reader *r) {
    if (!require(r, r->function && !r->block, "no function can end here")) return NULL;
    SpvLinkageType linkage = SpvLinkageTypeExport;
    linkage_name(r, r->function, &linkage);
    require(r, r->has_body || linkage == SpvLinkageTypeImport,
            "the function has no body and is not imported");
    if (r->has_body) {
        FOR_EACH_BLOCK(block, r->function->value)
            require(r, LLVMGetBasicBlockTerminator(block),
                    "a branch goes to a block that is missing");
    }
    uint32_t at = r->at;
    for (ptrdiff_t i = 0; ok(r) && i < arrlen(r->phis); i++) finish_phi(r, r->phis[i]);
    seek(r, at);
    if (ok(r)) leave_function(r);
    return NULL;
}

handler *flow_handler(SpvOp op) {
    switch (op) {
    case SpvOpFunction: return read_function;
    case SpvOpFunctionParameter: return read_parameter;
    case SpvOpFunctionEnd: return read_function_end;
    case SpvOpFunctionCall: return read_call;
    case SpvOpLabel: return read_label;
    case SpvOpPhi: return read_phi;
    case SpvOpLoopMerge:
    case SpvOpLoopControlINTEL: return read_loop_control;
    case SpvOpBranch:
    case SpvOpBranchConditional:
    case SpvOpSwitch:
    case SpvOpReturn:
    case SpvOpReturnValue:
    case SpvOpUnreachable: return read_terminator;
    default: return NULL;
    }
}
