/* Which of a module's kernels a request is about. See REQUEST_KERNELS_APART. */
#include "compiler/build.h"

static const char **kernel_names(LLVMModuleRef module) {
    const char **names = NULL;
    FOR_EACH_FUNCTION(function, module) {
        if (is_kernel(function)) arrput(names, text_format("%s", value_name(function)));
    }
    return names;
}

/* A kernel that is not chosen may still be called by one that is. */
static void keep_only(LLVMModuleRef module, const char **names, size_t count) {
    value_set *chosen = NULL;
    for (size_t i = 0; i < count; i++)
        value_set_add(&chosen, LLVMGetNamedFunction(module, names[i]));
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMIsDeclaration(function) || value_set_has(chosen, function)) continue;
        LLVMSetLinkage(function, LLVMInternalLinkage);
        if (is_kernel(function)) LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    }
}

/* Not every driver tells where its variables are, and then two modules cannot share them. */
static bool can_defer(target goal, const product *made) {
    for (uint32_t i = 0; goal.kind == TARGET_DRIVER && i < made->variable_count; i++)
        if (*made->variables[i].storage) return false;
    return !target_takes_source(goal);
}

bool choose_kernels(LLVMModuleRef module, const request *asked, size_t most_together, product *made,
                    falx_error **err) {
    /* Or a variable that is described, and that nothing uses, would be dropped. */
    if (asked->goal.kind != TARGET_SPIRV) variables_export(module);
    if (!(asked->flags & REQUEST_KERNELS_APART)) return check_features(module, err);

    const char **names = asked->kernel_count ? asked->kernels : kernel_names(module);
    size_t count = asked->kernel_count ? asked->kernel_count : arrlenu(names);
    if (!asked->kernel_count && count > most_together && can_defer(asked->goal, made)) {
        made->deferred = names;
        made->deferred_count = (uint32_t)count;
        count = 0;
    }
    keep_only(module, names, count);
    return run_passes(module, "globaldce", NULL, err) && check_types(module, err) &&
           check_features(module, err);
}
