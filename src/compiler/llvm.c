#include "compiler/llvm.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>

#include "base/util.h"
#include "compiler/dialect.h"

const char *value_name(LLVMValueRef value) {
    size_t length = 0;
    const char *name = LLVMGetValueName2(value, &length);
    return length ? name : "";
}

void value_rename(LLVMValueRef value, const char *name) {
    LLVMSetValueName2(value, name, strlen(name));
}

LLVMValueRef called_function(LLVMValueRef instruction) {
    return LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
}

const char *primitive_name(LLVMValueRef function) {
    const char *name = function ? value_name(function) : "";
    size_t length = strlen(PRIMITIVE_PREFIX);
    return strncmp(name, PRIMITIVE_PREFIX, length) == 0 ? name + length : NULL;
}

LLVMValueRef function_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    return function ? function : LLVMAddFunction(module, name, type);
}

LLVMValueRef build_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *types,
                             size_t type_count, LLVMValueRef *args, unsigned arg_count) {
    LLVMModuleRef module =
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)));
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(
        module, LLVMLookupIntrinsicID(name, strlen(name)), types, type_count);
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, args, arg_count, "");
}

LLVMValueRef build_disguise(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef zero) {
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeRef bits =
        LLVMIntTypeInContext(LLVMGetTypeContext(type), lanes_of(type) * bits_of(type));
    LLVMValueRef same = LLVMBuildXor(builder, LLVMBuildBitCast(builder, value, bits, ""),
                                     LLVMBuildIntCast2(builder, zero, bits, true, ""), "");
    return LLVMBuildBitCast(builder, same, type, "");
}

void position_at_start(LLVMBuilderRef builder, LLVMValueRef function) {
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
}

void move_to_builder(LLVMBuilderRef builder, LLVMValueRef instruction) {
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(builder, instruction);
}

/* ---- Attributes ------------------------------------------------------------------------------ */

static unsigned attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

void attribute_add(LLVMValueRef holder, LLVMAttributeIndex index, const char *name,
                   uint64_t value) {
    LLVMAttributeRef attribute =
        LLVMCreateEnumAttribute(LLVMGetValueContext(holder), attribute_kind(name), value);
    if (LLVMIsAFunction(holder)) LLVMAddAttributeAtIndex(holder, index, attribute);
    else LLVMAddCallSiteAttribute(holder, index, attribute);
}

void attribute_remove(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
    if (LLVMIsAFunction(holder))
        LLVMRemoveEnumAttributeAtIndex(holder, index, attribute_kind(name));
    else LLVMRemoveCallSiteEnumAttribute(holder, index, attribute_kind(name));
}

LLVMAttributeRef attribute_find(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
    return LLVMIsAFunction(holder)
               ? LLVMGetEnumAttributeAtIndex(holder, index, attribute_kind(name))
               : LLVMGetCallSiteEnumAttribute(holder, index, attribute_kind(name));
}

bool parameter_has(LLVMValueRef parameter, const char *attribute) {
    LLVMValueRef function = LLVMGetParamParent(parameter);
    unsigned index = 0;
    while (LLVMGetParam(function, index) != parameter) index++;
    return attribute_find(function, index + 1, attribute) != NULL;
}

void mark_pure(LLVMValueRef function) {
    static const char *const pure[] = {"memory", "nounwind", "willreturn", "speculatable"};
    for (size_t i = 0; i < COUNT_OF(pure); i++)
        attribute_add(function, LLVMAttributeFunctionIndex, pure[i], 0);
}

/* ---- Metadata -------------------------------------------------------------------------------- */

unsigned metadata_kind(LLVMContextRef context, const char *name) {
    return LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name));
}

LLVMValueRef metadata_get(LLVMValueRef instruction, const char *kind) {
    return LLVMGetMetadata(instruction, metadata_kind(LLVMGetValueContext(instruction), kind));
}

void metadata_set(LLVMValueRef instruction, const char *kind, LLVMMetadataRef node) {
    LLVMContextRef context = LLVMGetValueContext(instruction);
    LLVMSetMetadata(instruction, metadata_kind(context, kind),
                    node ? LLVMMetadataAsValue(context, node) : NULL);
}

void mark_invariant(LLVMValueRef load) {
    metadata_set(load, "invariant.load", LLVMMDNodeInContext2(LLVMGetValueContext(load), NULL, 0));
}

/* A loop's node has itself as its first operand. */
LLVMMetadataRef loop_hint(LLVMContextRef context, const char *name, uint32_t number) {
    LLVMMetadataRef hint[] = {
        LLVMMDStringInContext2(context, name, strlen(name)),
        LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context), number, false))};
    LLVMMetadataRef itself = LLVMTemporaryMDNode(context, NULL, 0);
    LLVMMetadataRef operands[] = {itself, LLVMMDNodeInContext2(context, hint, number ? 2 : 1)};
    LLVMMetadataRef loop = LLVMMDNodeInContext2(context, operands, COUNT_OF(operands));
    LLVMMetadataReplaceAllUsesWith(itself, loop);
    return loop;
}

LLVMValueRef global_metadata(LLVMValueRef global, const char *kind) {
    LLVMContextRef context = LLVMGetValueContext(global);
    unsigned wanted = metadata_kind(context, kind);
    size_t count = 0;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
    LLVMValueRef node = NULL;
    for (unsigned i = 0; i < count; i++)
        if (LLVMValueMetadataEntriesGetKind(entries, i) == wanted)
            node = LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, i));
    LLVMDisposeValueMetadataEntries(entries);
    return node;
}

uint32_t metadata_number(LLVMValueRef global, const char *kind, unsigned index) {
    LLVMValueRef node = global_metadata(global, kind);
    return node ? (uint32_t)LLVMConstIntGetZExtValue(LLVMGetOperand(node, index)) : 0;
}

/* ---- Replacing variables --------------------------------------------------------------------- */

typedef struct replacer {
    LLVMBuilderRef builder;
    LLVMValueRef (*replace)(void *user, LLVMValueRef variable);
    void *user;
    struct {
        LLVMValueRef key, value;
    } *done;
} replacer;

/* Instructions that compute what the constant would be with these operands. */
static LLVMValueRef rebuild(LLVMBuilderRef builder, LLVMValueRef constant, LLVMValueRef *operands) {
    LLVMTypeRef type = LLVMTypeOf(constant);
    unsigned count = (unsigned)arrlenu(operands);
    if (LLVMIsAConstantExpr(constant)) {
        LLVMOpcode opcode = LLVMGetConstOpcode(constant);
        if (opcode == LLVMGetElementPtr)
            return LLVMBuildGEP2(builder, LLVMGetGEPSourceElementType(constant), operands[0],
                                 operands + 1, count - 1, "");
        return count == 1 ? LLVMBuildCast(builder, opcode, operands[0], type, "")
                          : LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    }
    LLVMValueRef whole = LLVMGetPoison(type);
    LLVMTypeRef index = LLVMInt32TypeInContext(LLVMGetTypeContext(type));
    for (unsigned i = 0; i < count; i++)
        whole = LLVMIsAConstantVector(constant)
                    ? LLVMBuildInsertElement(builder, whole, operands[i],
                                             LLVMConstInt(index, i, false), "")
                    : LLVMBuildInsertValue(builder, whole, operands[i], i, "");
    return whole;
}

static LLVMValueRef replace_within(replacer *r, LLVMValueRef value) {
    if (!LLVMIsAGlobalVariable(value) && !has_constant_parts(value)) return value;
    LLVMValueRef result = hmget(r->done, value);
    if (result) return result;

    if (LLVMIsAGlobalVariable(value)) {
        result = r->replace(r->user, value);
    } else {
        LLVMValueRef *operands = NULL;
        bool changed = false;
        for (int i = 0; i < LLVMGetNumOperands(value); i++) {
            LLVMValueRef operand = replace_within(r, LLVMGetOperand(value, i));
            changed |= operand != LLVMGetOperand(value, i);
            arrput(operands, operand);
        }
        result = changed ? rebuild(r->builder, value, operands) : value;
        arrfree(operands);
    }
    hmput(r->done, value, result);
    return result;
}

void replace_variables(LLVMValueRef function, LLVMBuilderRef builder,
                       LLVMValueRef (*replace)(void *user, LLVMValueRef variable), void *user) {
    replacer r = {builder, replace, user, NULL};
    FOR_EACH_INSTRUCTION(instruction, function) {
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, i);
            LLVMValueRef replaced = replace_within(&r, operand);
            if (replaced != operand) LLVMSetOperand(instruction, i, replaced);
        }
    }
    hmfree(r.done);
}

/* ---- Passes and machines --------------------------------------------------------------------- */

/* Turns a message of LLVM's into an error, and disposes of it. */
static bool fail_llvm(falx_error **err, const char *what, char *message) {
    error_format(err, FALX_BUILD, "internal compiler error: %s: %s", what, message);
    LLVMDisposeMessage(message);
    return false;
}

bool module_verify(LLVMModuleRef module, falx_error **err) {
    char *message = NULL;
    if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
        return fail_llvm(err, "invalid IR", message);
    LLVMDisposeMessage(message);
    return true;
}

static bool passes_succeeded(LLVMErrorRef error, LLVMPassBuilderOptionsRef options,
                             falx_error **err) {
    LLVMDisposePassBuilderOptions(options);
    if (!error) return true;
    char *message = LLVMGetErrorMessage(error);
    fail_llvm(err, "running passes", LLVMCreateMessage(message));
    LLVMDisposeErrorMessage(message);
    return false;
}

bool run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine,
                falx_error **err) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    return passes_succeeded(LLVMRunPasses(module, pipeline, machine, options), options, err);
}

bool run_function_passes(LLVMValueRef function, const char *pipeline, LLVMTargetMachineRef machine,
                         falx_error **err) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    return passes_succeeded(LLVMRunPassesOnFunction(function, pipeline, machine, options), options,
                            err);
}

#define INITIALIZE(name)                                                 \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter())

LLVMTargetMachineRef machine_create(target goal, falx_error **err) {
    const char *triple = "spirv64-unknown-unknown";
    char processor[32] = "";
    const char *features = "";
    if (goal.kind == TARGET_CPU) {
        INITIALIZE(X86);
        triple = "x86_64-unknown-linux-gnu";
        snprintf(processor, sizeof processor, "x86-64-v%u", goal.level);
    } else if (goal.kind == TARGET_PTX) {
        INITIALIZE(NVPTX);
        triple = "nvptx64-nvidia-cuda";
        snprintf(processor, sizeof processor, "sm_%u", goal.level);
        features = "+ptx78"; /* the oldest that knows sm_90 */
    } else {
        INITIALIZE(SPIRV);
    }
    LLVMTargetRef found = NULL;
    char *message = NULL;
    if (LLVMGetTargetFromTriple(triple, &found, &message)) {
        fail_llvm(err, triple, message);
        return NULL;
    }
    return LLVMCreateTargetMachine(found, triple, processor, features, LLVMCodeGenLevelDefault,
                                   LLVMRelocPIC, LLVMCodeModelDefault);
}

void machine_adopt(LLVMTargetMachineRef machine, LLVMModuleRef module) {
    char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMSetTarget(module, triple);
    LLVMDisposeMessage(triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
}

LLVMMemoryBufferRef machine_emit(LLVMTargetMachineRef machine, LLVMModuleRef module,
                                 LLVMCodeGenFileType type, falx_error **err) {
    LLVMMemoryBufferRef buffer = NULL;
    char *message = NULL;
    if (!LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &buffer))
        return buffer;
    fail_llvm(err, "generating code", message);
    return NULL;
}
