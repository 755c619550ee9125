/* What valid OpenCL C or SPIR-V may hold and falx cannot run. */
#include "compiler/build.h"

/* Instructions in a kernel once all its calls are inlined. A few lines can ask for billions. */
enum { MAX_INLINED_SIZE = 10 * 1000 * 1000 };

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
        LLVMUseRef use = LLVMIsDeclaration(function) ? LLVMGetFirstUse(function) : NULL;
        LLVMValueRef call = use ? LLVMIsAInstruction(LLVMGetUser(use)) : NULL;
        LLVMValueRef user =
            call ? LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)) : function;
        return fail(err, FALX_UNSUPPORTED, "\"%s\" uses %s, which falx does not support",
                    shown_name(user), feature);
    }
    return true;
}

/* By function; zero while its calls are being followed. */
typedef struct size_map {
    LLVMValueRef key;
    uint64_t value;
} size_map;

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

/* Zero on failure. */
static uint64_t inlined_size(LLVMValueRef function, size_map **sizes, falx_error **err) {
    ptrdiff_t known = hmgeti(*sizes, function);
    if (known >= 0 && !(*sizes)[known].value)
        error_format(err, FALX_BUILD, "\"%s\" is recursive, which kernels may not be",
                     shown_name(function));
    if (known >= 0) return (*sizes)[known].value;

    hmput(*sizes, function, 0);
    uint64_t size = 1;
    FOR_EACH_INSTRUCTION(instruction, function) {
        uint64_t more = 1;
        if (LLVMIsACallInst(instruction))
            more = check_call(instruction, function, err)
                       ? inlined_size(called_function(instruction), sizes, err)
                       : 0;
        if (!more) return 0;
        size += more;
    }
    if (size > MAX_INLINED_SIZE) {
        error_format(err, FALX_BUILD, "\"%s\" has over %d instructions with its calls inlined",
                     shown_name(function), MAX_INLINED_SIZE);
        return 0;
    }
    hmput(*sizes, function, size);
    return size;
}

bool check_calls(LLVMModuleRef module, falx_error **err) {
    size_map *sizes = NULL;
    FOR_EACH_FUNCTION(function, module) {
        if (!inlined_size(function, &sizes, err)) return false;
    }
    return true;
}
