/* Reductions and scans. The library has one function for each kind of group, and takes the rest of
 * the name as constants, which fold once it is inlined. */
#include "base/util.h"
#include "compiler/builtins/call.h"
#include "compiler/builtins/library/options.h"

static void append_constant(call *c, unsigned value) {
    c->signature.parameters[c->signature.count] = (parameter){ELEMENT_UINT, 1, false};
    c->arguments[c->signature.count++] = int32(c, value);
}

LLVMValueRef expand_collective(call *c) {
    enum { WORK_GROUP, SUB_GROUP, NON_UNIFORM, CLUSTERED };
    static const char *const groups[] = {"work_group_", "sub_group_", "sub_group_non_uniform_",
                                         "sub_group_clustered_"};
    static const char *const functions[] = {"collect_group", "collect_sub_group", "collect_active",
                                            "collect_cluster"};
    /* In the order of options.h. */
    static const char *const shapes[] = {"reduce_", "scan_inclusive_", "scan_exclusive_"};
    static const char *const operations[] = {
        "add", "mul", "min", "max", "and", "or", "xor", "logical_and", "logical_or", "logical_xor"};

    const char *name = c->signature.name;
    int group = skip_one_of(&name, groups, COUNT_OF(groups));
    int shape = skip_one_of(&name, shapes, COUNT_OF(shapes));
    int operation = skip_one_of(&name, operations, COUNT_OF(operations));
    if (group < 0 || shape < 0 || operation < 0 || *name ||
        c->signature.count != 1U + (group == CLUSTERED) ||
        (operation >= COMBINE_AND && element_is_float(c->signature.parameters[0].element)))
        return NULL;

    call general = *c;
    snprintf(general.signature.name, MAX_NAME, "%s", functions[group]);
    append_constant(&general, shape);
    append_constant(&general, operation);
    return expand_from_library(&general);
}

static unsigned narrowest_sub_group(const call *c) {
    unsigned narrowest = MIN(CPU_SUB_GROUP_SIZE, PTX_SUB_GROUP_SIZE);
    FOR_EACH_FUNCTION(function, c->module) {
        uint32_t required = metadata_number(function, "intel_reqd_sub_group_size", 0);
        if (required) narrowest = MIN(narrowest, required);
    }
    return narrowest;
}

/* OpenCL C can declare local memory only within a kernel, so the library asks for it by a call. */
void define_group_scratch(call *c) {
    LLVMValueRef function = LLVMGetNamedFunction(c->module, PRIMITIVE_PREFIX "group_scratch");
    if (!function) return;
    uint64_t words = 2 * (uint64_t)MAX_GROUP_SIZE / narrowest_sub_group(c);
    LLVMTypeRef type = LLVMArrayType2(element_type(c, ELEMENT_ULONG), words);
    LLVMValueRef scratch = LLVMAddGlobalInAddressSpace(c->module, type, "scratch", SPACE_LOCAL);
    LLVMSetInitializer(scratch, LLVMGetUndef(type));
    LLVMSetLinkage(scratch, LLVMInternalLinkage);
    LLVMSetAlignment(scratch, sizeof(uint64_t));
    FOR_EACH_USE(use, function) {
        LLVMValueRef request = LLVMGetUser(use);
        LLVMReplaceAllUsesWith(request, scratch);
        LLVMInstructionEraseFromParent(request);
    }
    LLVMDeleteFunction(function);
}
