/* Functions, blocks and control flow. */
#include "compiler/spirv/write/writer.h"

/* ---- Signatures ------------------------------------------------------------------------------ */

/* The type of the struct that a parameter passes by value, or null. */
static LLVMTypeRef copied_type(LLVMValueRef function, unsigned index) {
    LLVMAttributeRef by_value = attribute_find(function, index + 1, "byval");
    return by_value ? LLVMGetTypeAttributeValue(by_value) : NULL;
}

static LLVMTypeRef parameter_type(writer *w, LLVMValueRef function, unsigned index) {
    LLVMValueRef parameter = LLVMGetParam(function, index);
    LLVMTypeRef copied = copied_type(function, index);
    return copied ? pointer_to(w, copied, space_of(parameter)) : LLVMTypeOf(parameter);
}

static spirv_id write_parameter(writer *w, section to, LLVMValueRef function, unsigned index) {
    spirv_id id = new_id(w);
    emit(w, to, SpvOpFunctionParameter, WORDS(type_id(w, parameter_type(w, function, index)), id));
    write_name(w, id, LLVMGetParam(function, index));
    if (copied_type(function, index))
        decorate(w, id, SpvDecorationFuncParamAttr, SpvFunctionParameterAttributeByVal);
    if (attribute_find(function, index + 1, "noalias"))
        decorate(w, id, SpvDecorationFuncParamAttr, SpvFunctionParameterAttributeNoAlias);
    LLVMAttributeRef alignment = attribute_find(function, index + 1, "align");
    if (alignment)
        decorate(w, id, SpvDecorationAlignment, (uint32_t)LLVMGetEnumAttributeValue(alignment));
    return id;
}

static void write_function_start(writer *w, section to, spirv_id id, LLVMValueRef function) {
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function)), *parameters = NULL;
    if (LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)))
        cannot_write(w, "a variadic function");
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        arrput(parameters, parameter_type(w, function, i));
    LLVMTypeRef type = LLVMFunctionType(result, parameters, LLVMCountParams(function), false);
    arrfree(parameters);
    emit(w, to, SpvOpFunction, WORDS(type_id(w, result), id, 0, type_id(w, type)));
    write_symbol(w, id, function);
}

spirv_id function_id(writer *w, LLVMValueRef function) {
    spirv_id id = hmget(w->globals, (void *)function);
    if (id) return id;
    id = new_id(w);
    hmput(w->globals, (void *)function, id);
    if (!LLVMIsDeclaration(function)) return id;
    write_function_start(w, SECTION_IMPORTS, id, function);
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        write_parameter(w, SECTION_IMPORTS, function, i);
    emit(w, SECTION_IMPORTS, SpvOpFunctionEnd, NULL, 0);
    return id;
}

spirv_id write_call(writer *w, LLVMValueRef call) {
    LLVMValueRef callee = called_function(call);
    if (!callee || LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(callee))
        return cannot_write(w, "a function pointer");
    const builtin *found = find_builtin(w, callee);
    if (found) return found->write(w, call, found);
    if (LLVMGetIntrinsicID(callee) || primitive_name(callee))
        return cannot_write(w, value_name(callee));

    uint32_t *words = NULL;
    arrput(words, function_id(w, callee));
    for (unsigned i = 0; i < LLVMCountParams(callee); i++) {
        LLVMTypeRef copied = copied_type(callee, i);
        arrput(words,
               copied ? pointer_id(w, LLVMGetOperand(call, i), copied) : operand_id(w, call, i));
    }
    spirv_id id = operation(w, SpvOpFunctionCall, LLVMTypeOf(call), words, arrlenu(words));
    arrfree(words);
    return id;
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

/* Zero for a block that nothing reaches. */
static spirv_id label_id(writer *w, LLVMBasicBlockRef block) {
    return hmget(w->locals, (void *)block);
}

/* False if the block has one already. */
static bool add_label(writer *w, LLVMBasicBlockRef block) {
    if (label_id(w, block)) return false;
    spirv_id label = new_id(w);
    hmput(w->locals, (void *)block, label);
    return true;
}

/* Labels the blocks that can be reached, and lists them with each before its dominators. */
static LLVMBasicBlockRef *post_order(writer *w, LLVMValueRef function) {
    struct visit {
        LLVMBasicBlockRef block;
        unsigned seen;
    } *path = NULL;
    LLVMBasicBlockRef *order = NULL, first = LLVMGetEntryBasicBlock(function);
    add_label(w, first);
    arrput(path, ((struct visit){first, 0}));
    while (arrlen(path)) {
        struct visit *top = &arrlast(path);
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(top->block);
        unsigned count = LLVMGetNumSuccessors(terminator);
        LLVMBasicBlockRef next =
            top->seen < count ? LLVMGetSuccessor(terminator, count - ++top->seen) : NULL;
        if (!next) arrput(order, arrpop(path).block);
        else if (add_label(w, next)) arrput(path, ((struct visit){next, 0}));
    }
    arrfree(path);
    return order;
}

static void write_unroll_hint(writer *w, LLVMValueRef branch) {
    LLVMValueRef loop = metadata_get(branch, "llvm.loop");
    for (int i = 1; loop && i < LLVMGetNumOperands(loop); i++) {
        LLVMValueRef hint = LLVMGetOperand(loop, i);
        unsigned length = 0;
        const char *name =
            LLVMGetNumOperands(hint) ? LLVMGetMDString(LLVMGetOperand(hint, 0), &length) : NULL;
        /* A hint with a count would need SPIR-V 1.4. */
        if (!name || !starts_with(name, "llvm.loop.unroll.") || LLVMGetNumOperands(hint) > 1)
            continue;
        need(w, SpvCapabilityUnstructuredLoopControlsINTEL);
        emit(w, SECTION_BODY, SpvOpLoopControlINTEL,
             WORDS(strstr(name, "disable") ? SpvLoopControlDontUnrollMask
                                           : SpvLoopControlUnrollMask));
        return;
    }
}

static void write_switch(writer *w, LLVMValueRef instruction) {
    LLVMValueRef selector = LLVMGetOperand(instruction, 0);
    size_t start = section_end(w, SECTION_BODY);
    emit(w, SECTION_BODY, SpvOpSwitch,
         WORDS(value_id(w, selector), label_id(w, LLVMGetSuccessor(instruction, 0))));
    for (unsigned i = 1; !w->error && i < LLVMGetNumSuccessors(instruction); i++) {
        uint64_t match = LLVMConstIntGetZExtValue(LLVMGetSwitchCaseValue(instruction, i));
        append_word(w, SECTION_BODY, start, (uint32_t)match);
        if (bits_of(LLVMTypeOf(selector)) == 64)
            append_word(w, SECTION_BODY, start, (uint32_t)(match >> 32));
        append_word(w, SECTION_BODY, start, label_id(w, LLVMGetSuccessor(instruction, i)));
    }
}

static void write_terminator(writer *w, LLVMValueRef instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMRet:
        if (!LLVMGetNumOperands(instruction)) emit(w, SECTION_BODY, SpvOpReturn, NULL, 0);
        else emit(w, SECTION_BODY, SpvOpReturnValue, WORDS(operand_id(w, instruction, 0)));
        break;
    case LLVMBr: {
        spirv_id first = label_id(w, LLVMGetSuccessor(instruction, 0));
        write_unroll_hint(w, instruction);
        if (!LLVMIsConditional(instruction)) emit(w, SECTION_BODY, SpvOpBranch, WORDS(first));
        else
            emit(w, SECTION_BODY, SpvOpBranchConditional,
                 WORDS(value_id(w, LLVMGetCondition(instruction)), first,
                       label_id(w, LLVMGetSuccessor(instruction, 1))));
        break;
    }
    case LLVMSwitch: write_switch(w, instruction); break;
    case LLVMUnreachable: emit(w, SECTION_BODY, SpvOpUnreachable, NULL, 0); break;
    default: cannot_write(w, "a computed jump");
    }
}

/* A word of the body that is to hold the id of a value which may not have one yet. */
typedef struct gap {
    size_t at;
    LLVMValueRef value;
} gap;

/* LLVM has a value for each edge, and SPIR-V one for each predecessor. */
static spirv_id write_phi(writer *w, LLVMValueRef phi, gap **gaps) {
    size_t start = section_end(w, SECTION_BODY);
    spirv_id id = operation(w, SpvOpPhi, LLVMTypeOf(phi), NULL, 0);
    id_map *seen = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
        spirv_id label = label_id(w, from);
        if (!label || hmget(seen, (void *)from)) continue;
        hmput(seen, (void *)from, label);
        arrput(*gaps, ((gap){section_end(w, SECTION_BODY), LLVMGetIncomingValue(phi, i)}));
        append_word(w, SECTION_BODY, start, 0);
        append_word(w, SECTION_BODY, start, label);
    }
    hmfree(seen);
    return id;
}

/* The first block's label comes before the variables, and is written with them. */
static void write_blocks(writer *w, LLVMValueRef function) {
    LLVMBasicBlockRef *order = post_order(w, function);
    gap *gaps = NULL;
    for (section to = SECTION_VARIABLES; arrlen(order); to = SECTION_BODY) {
        LLVMBasicBlockRef block = arrpop(order);
        emit(w, to, SpvOpLabel, WORDS(label_id(w, block)));
        FOR_EACH_IN_BLOCK(instruction, block) {
            spirv_id id = 0;
            if (LLVMIsATerminatorInst(instruction)) write_terminator(w, instruction);
            else if (LLVMIsAPHINode(instruction)) id = write_phi(w, instruction, &gaps);
            else id = write_operation(w, instruction);
            if (id) hmput(w->locals, (void *)instruction, id);
        }
    }
    for (ptrdiff_t i = 0; i < arrlen(gaps); i++) {
        spirv_id id = value_id(w, gaps[i].value);
        w->sections[SECTION_BODY][gaps[i].at] = id;
    }
    arrfree(gaps);
    arrfree(order);
}

void write_function(writer *w, LLVMValueRef function) {
    w->function = function;
    w->code = SECTION_PROLOGUE;
    write_function_start(w, SECTION_FUNCTIONS, function_id(w, function), function);
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);
        LLVMTypeRef copied = copied_type(function, i);
        spirv_id id = write_parameter(w, SECTION_FUNCTIONS, function, i);
        if (copied) id = without_pointee(w, id, copied, space_of(parameter));
        hmput(w->locals, (void *)parameter, id);
    }
    w->code = SECTION_BODY;
    write_blocks(w, function);
    emit(w, SECTION_BODY, SpvOpFunctionEnd, NULL, 0);

    for (section piece = SECTION_VARIABLES; piece < SECTION_COUNT; piece++) {
        for (size_t i = 0; i < section_end(w, piece); i++)
            arrput(w->sections[SECTION_FUNCTIONS], w->sections[piece][i]);
        arrfree(w->sections[piece]);
    }
    hmfree(w->locals);
}
