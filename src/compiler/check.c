/* What valid OpenCL C or SPIR-V may hold and falx cannot run. */
#include "compiler/build.h"

enum {
    MAX_INLINED_SIZE = 10 * 1000 * 1000, /* instructions; a few lines can ask for billions */
    MAX_CALL_DEPTH = 1000,               /* inlining copies a function once for each level */
};

/* A function that calls this one, or else itself. */
static LLVMValueRef first_caller(LLVMValueRef function) {
    LLVMUseRef use = LLVMGetFirstUse(function);
    LLVMValueRef call = use ? LLVMIsAInstruction(LLVMGetUser(use)) : NULL;
    return call ? LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)) : function;
}

static const char *unsupported_feature(LLVMTypeRef type) {
    static const struct {
        const char *type, *feature;
    } features[] = {
        {"spirv.Image", "images"},
        {"spirv.SampledImage", "images"},
        {"spirv.Sampler", "samplers"},
        {"spirv.Pipe", "pipes"},
        {"spirv.ReserveId", "pipes"},
        {"spirv.Queue", "device-side queues"},
        {"spirv.DeviceEvent", "device-side queues"},
    };
    if (LLVMGetTypeKind(type) != LLVMTargetExtTypeKind) return NULL;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strcmp(LLVMGetTargetExtTypeName(type), features[i].type) == 0)
            return features[i].feature;
    return NULL;
}

/* Such a value can only come from a parameter or a built-in's result. */
static const char *feature_of(LLVMValueRef function) {
    const char *feature = unsupported_feature(LLVMGetReturnType(LLVMGlobalGetValueType(function)));
    for (unsigned i = 0; !feature && i < LLVMCountParams(function); i++)
        feature = unsupported_feature(LLVMTypeOf(LLVMGetParam(function, i)));
    return feature;
}

bool check_types(LLVMModuleRef module, falx_error **err) {
    /* A helper that no kernel calls does no harm. */
    bool has_helpers = false;
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMIsDeclaration(function) || is_kernel(function) || !feature_of(function)) continue;
        LLVMSetLinkage(function, LLVMInternalLinkage);
        has_helpers = true;
    }
    if (has_helpers && !run_passes(module, "globaldce", NULL, err)) return false;

    FOR_EACH_FUNCTION(function, module) {
        const char *feature = feature_of(function);
        if (!feature) continue;
        LLVMValueRef user = LLVMIsDeclaration(function) ? first_caller(function) : function;
        return fail(err, FALX_UNSUPPORTED, "\"%s\" uses %s, which falx does not support",
                    shown_name(user), feature);
    }
    return true;
}

/* Where a producer has no instruction for one of its built-ins, it leaves a call to this name. */
#define PRODUCERS_BUILTIN "__spirv_"

static LLVMValueRef find_lacking(LLVMModuleRef module) {
    FOR_EACH_FUNCTION(function, module) {
        const char *name = value_name(function);
        if (LLVMIsDeclaration(function) &&
            (starts_with(name, LACKING_PREFIX) || strstr(name, PRODUCERS_BUILTIN)))
            return function;
    }
    return NULL;
}

bool check_features(LLVMModuleRef module, falx_error **err) {
    if (find_lacking(module) && !run_passes(module, "globaldce", NULL, err)) return false;
    LLVMValueRef lacking = find_lacking(module);
    if (!lacking) return true;
    const char *name = value_name(lacking), *user = shown_name(first_caller(lacking));
    return starts_with(name, LACKING_PREFIX)
               ? fail(err, FALX_UNSUPPORTED, "in \"%s\": %s", user, name + strlen(LACKING_PREFIX))
               : fail(err, FALX_UNSUPPORTED, "\"%s\" uses %s, which falx does not support", user,
                      name);
}

/* Of a function with its calls inlined. The size is zero while they are being followed. */
typedef struct extent {
    LLVMValueRef key;
    uint64_t size;
    uint32_t depth;
} extent;

static bool check_call(LLVMValueRef call, LLVMValueRef caller, falx_error **err) {
    LLVMValueRef callee = called_function(call);
    if (!callee)
        return fail(
            err, FALX_UNSUPPORTED, "\"%s\" uses %s, which falx does not support",
            shown_name(caller),
            LLVMIsAInlineAsm(LLVMGetCalledValue(call)) ? "inline assembly" : "function pointers");
    LLVMTypeRef used = LLVMGetCalledFunctionType(call);
    LLVMTypeRef defined = LLVMGlobalGetValueType(callee);
    return used == defined ||
           fail(err, FALX_BUILD, "\"%s\" is defined as %s, but \"%s\" calls it as %s",
                shown_name(callee), LLVMPrintTypeToString(defined), shown_name(caller),
                LLVMPrintTypeToString(used));
}

static bool measure(LLVMValueRef function, uint32_t level, extent **known, falx_error **err) {
    const extent *earlier = hmgetp_null(*known, function);
    if (earlier && !earlier->size)
        return fail(err, FALX_BUILD, "\"%s\" is recursive, which kernels may not be",
                    shown_name(function));
    if (level + (earlier ? earlier->depth : 0) > MAX_CALL_DEPTH)
        return fail(err, FALX_BUILD, "calls through \"%s\" nest more than %d deep",
                    shown_name(function), MAX_CALL_DEPTH);
    if (earlier) return true;

    extent whole = {function, 0, 0};
    hmputs(*known, whole);
    FOR_EACH_INSTRUCTION(instruction, function) {
        whole.size++;
        if (!LLVMIsACallInst(instruction)) continue;
        LLVMValueRef callee = called_function(instruction);
        if (!check_call(instruction, function, err) || !measure(callee, level + 1, known, err))
            return false;
        extent inner = hmgets(*known, callee);
        whole.size += inner.size;
        whole.depth = MAX(whole.depth, inner.depth + 1);
    }
    whole.size++;
    hmputs(*known, whole);
    return whole.size <= MAX_INLINED_SIZE ||
           fail(err, FALX_BUILD, "\"%s\" has over %d instructions with its calls inlined",
                shown_name(function), MAX_INLINED_SIZE);
}

bool check_calls(LLVMModuleRef module, falx_error **err) {
    extent *known = NULL;
    FOR_EACH_FUNCTION(function, module) {
        if (!measure(function, 0, &known, err)) return false;
    }
    return true;
}
