/* Keeps what falx lacks from harming the code that does not use it. See reader.h. */
#include "compiler/spirv/read/reader.h"

/* ---- Naming it ------------------------------------------------------------------------------- */

static const struct {
    uint32_t first, last;
    const char *name;
} features[] = {
    {SpvOpTypeImage, SpvOpTypeSampledImage, "images and samplers"},
    {SpvOpConstantSampler, SpvOpConstantSampler, "images and samplers"},
    {SpvOpSampledImage, SpvOpImageQuerySamples, "images and samplers"},
    {6529, 6531, "images and samplers"}, /* from Intel's bindless handles */
    {SpvOpTypeDeviceEvent, SpvOpTypeDeviceEvent, "device-side queues"},
    {SpvOpTypeQueue, SpvOpTypeQueue, "device-side queues"},
    {SpvOpTypeReserveId, SpvOpTypePipe, "pipes"},
    {SpvOpTypePipeStorage, SpvOpCreatePipeFromPipeStorage, "pipes"},
    {SpvOpReadPipe, SpvOpGroupCommitWritePipe, "pipes"},
    {SpvOpReadPipeBlockingINTEL, SpvOpWritePipeBlockingINTEL, "pipes"},
    {SpvOpSDot, SpvOpSUDotAccSat, "integer dot products"},
    {4456, 4460, "cooperative matrices"},
    {6119, 6119, "cooperative matrices"}, /* Intel's earlier forms */
    {6184, 6184, "cooperative matrices"},
    {SpvOpReadClockKHR, SpvOpReadClockKHR, "clocks"},
    {SpvOpConstantFunctionPointerINTEL, SpvOpFunctionPointerCallINTEL, "function pointers"},
    {SpvOpAsmTargetINTEL, SpvOpAsmCallINTEL, "blocks of inline assembly"},
    {SpvOpVariableLengthArrayINTEL, SpvOpRestoreMemoryINTEL, "arrays of variable size"},
};

void refuse_instruction(reader *r) {
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (r->op >= features[i].first && r->op <= features[i].last)
            report(r, FALX_UNSUPPORTED, "%s are not supported", features[i].name);
    report(r, FALX_UNSUPPORTED, "instruction %u is not supported", r->op);
}

/* ---- Confining it ---------------------------------------------------------------------------- */

/* The result comes first, or after its type. That holds for instructions that are not known too.
 * A pointer type may have been announced. */
static entry *declared_id(reader *r) {
    if (annotation_handler(r->op) && r->op != SpvOpExtInstImport) return NULL;
    entry *id = id_at(r, r->at, 1);
    if (r->op == SpvOpTypePointer) return id;
    if (id && (id->kind == ID_TYPE || id->kind == ID_REFUSED)) id = id_at(r, r->at, 2);
    return id && (id->kind == ID_UNDEFINED || id->kind == ID_REFUSED) ? id : NULL;
}

void confine_refusal(reader *r) {
    if (falx_error_code(r->error) != FALX_UNSUPPORTED) return;
    entry *id = r->function ? r->function : declared_id(r);
    if (!id) return;
    if (id->refusal) falx_error_free(r->error);
    else id->refusal = r->error, arrput(r->refused, id);
    r->error = NULL;
    if (!r->function) id->kind = ID_REFUSED;
    if (r->function || r->op == SpvOpFunction) skip_function(r);
}

void build_refusal(reader *r, LLVMValueRef function, const falx_error *refusal) {
    char name[1024];
    snprintf(name, sizeof name, LACKING_PREFIX "%s", falx_error_message(refusal));
    LLVMTypeRef type = LLVMFunctionType(r->void_type, NULL, 0, false);
    LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(r->context, function, ""));
    LLVMBuildCall2(r->builder, type, function_declare(r->module, name, type), NULL, 0, "");
    LLVMBuildUnreachable(r->builder);
}

void erase_code(LLVMValueRef function) {
    FOR_EACH_INSTRUCTION(instruction, function) {
        if (LLVMGetFirstUse(instruction))
            LLVMReplaceAllUsesWith(instruction, LLVMGetPoison(LLVMTypeOf(instruction)));
        LLVMInstructionEraseFromParent(instruction);
    }
    FOR_EACH_BLOCK(block, function) LLVMDeleteBasicBlock(block);
}

void replace_refused(reader *r) {
    for (size_t i = 0; i < arrlenu(r->refused); i++) {
        const entry *id = r->refused[i];
        if (id->kind != ID_FUNCTION) continue;
        erase_code(id->value);
        build_refusal(r, id->value, id->refusal);
    }
}
