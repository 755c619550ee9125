/* Modules: the compiler's SPIR-V, or native binaries, which the driver links dynamically. */
#include <elf.h>
#include <stdlib.h>

#include "backends/arguments.h"
#include "backends/level_zero/internal.h"

zero_module *module_new(const zero_context *context, size_t count, falx_error **err) {
    zero_module *module = calloc(1, sizeof *module + count * sizeof(ze_module_handle_t));
    if (!module) return fail_memory(err), NULL;
    module->context = context;
    return module;
}

static void unload(native_module *native) {
    zero_module *module = (zero_module *)native;
    for (zero_kernel *kernel = module->kernels; kernel; kernel = kernel->next)
        ZE_RESULT(zeKernelDestroy, kernel->handle);
    for (size_t i = 0; module->origin != HANDLE_KEPT && i < module->count; i++)
        ZE_RESULT(zeModuleDestroy, module->handles[i]);
    arena_free(&module->memory);
    free(module);
}

/* Destroys the log, which may be null, and adds its text to the error. */
static bool check_logged(const char *call, ze_result_t result, ze_module_build_log_handle_t log,
                         falx_error **err) {
    size_t bytes = 0;
    char *text = NULL;
    falx_error *error = NULL;
    bool ok = result_check(&error, call, result);
    if (!ok && log && ZE(NULL, zeModuleBuildLogGetString, log, &bytes, NULL) &&
        (text = calloc(bytes + 1, 1)) && ZE(NULL, zeModuleBuildLogGetString, log, &bytes, text))
        error_format(err, falx_error_code(error), "%s\n%s", falx_error_message(error), text);
    if (log) ZE_RESULT(zeModuleBuildLogDestroy, log);
    free(text);
    return error_move(err, error);
}

static bool add_piece(zero_module *module, code_span piece, falx_error **err) {
    const zero_context *context = module->context;
    bool is_native = piece.bytes >= SELFMAG && memcmp(piece.data, ELFMAG, SELFMAG) == 0;
    /* Without these the host cannot find variables, and kernels use 32-bit offsets. */
    const char *flags = context->device->info.max_allocation_bytes > UINT32_MAX
                            ? "-ze-take-global-address -ze-opt-greater-than-4GB-buffer-required"
                            : "-ze-take-global-address";
    ze_module_build_log_handle_t log = NULL;
    ze_module_handle_t *handle = &module->handles[module->count];
    ze_result_t result = ZE_RESULT(
        zeModuleCreate, context->session->handle, context->device->handle,
        ZE_DESC(module, MODULE, NULL,
                .format = is_native ? ZE_MODULE_FORMAT_NATIVE : ZE_MODULE_FORMAT_IL_SPIRV,
                .inputSize = piece.bytes, .pInputModule = piece.data, .pBuildFlags = flags),
        handle, &log);
    module->count += result == ZE_RESULT_SUCCESS;
    return check_logged("zeModuleCreate", result, log, err);
}

/* The driver builds a module with unresolved symbols without a word. Only linking names them. */
static bool resolve_imports(zero_module *module, falx_error **err) {
    ze_module_properties_t p = {ZE_STRUCTURE_TYPE_MODULE_PROPERTIES};
    for (size_t i = 0; i < module->count && !(p.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS); i++)
        if (!ZE(err, zeModuleGetProperties, module->handles[i], &p)) return false;
    if (!(p.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS)) return true;
    ze_module_build_log_handle_t log = NULL;
    ze_result_t result =
        ZE_RESULT(zeModuleDynamicLink, (uint32_t)module->count, module->handles, &log);
    return check_logged("zeModuleDynamicLink", result, log, err);
}

static native_module *load(native_context *context, const code_span *pieces, size_t count,
                           falx_error **err) {
    zero_module *module = module_new((zero_context *)context, count, err);
    if (!module) return NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) ok = add_piece(module, pieces[i], err);
    if (ok && resolve_imports(module, err)) return (native_module *)module;
    unload((native_module *)module);
    return NULL;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

static ze_kernel_handle_t kernel_open(const zero_module *module, const char *name,
                                      ze_kernel_properties_t *p, falx_error **err) {
    ze_kernel_handle_t handle = NULL;
    ze_result_t result = ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    for (size_t i = 0; i < module->count && result == ZE_RESULT_ERROR_INVALID_KERNEL_NAME; i++)
        result = ZE_RESULT(zeKernelCreate, module->handles[i],
                           ZE_DESC(kernel, KERNEL, NULL, .pKernelName = name), &handle);
    if (!result_check(err, "zeKernelCreate", result)) return NULL;
    *p = (ze_kernel_properties_t){ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    if (ZE(err, zeKernelGetProperties, handle, p)) return handle;
    ZE_RESULT(zeKernelDestroy, handle);
    return NULL;
}

static bool bind(native_module *native, function *f, falx_error **err) {
    zero_module *module = (zero_module *)native;
    ze_kernel_properties_t p;
    zero_kernel *kernel =
        arena_alloc(&module->memory, 1, sizeof *kernel + f->facts.argument_bytes, err);
    if (!kernel || !(kernel->handle = kernel_open(module, f->facts.symbol, &p, err))) return false;
    kernel->next = module->kernels;
    module->kernels = kernel;

    uint32_t limit = module->context->device->info.max_group_size;
    uint32_t own = p.maxNumSubgroups * p.maxSubgroupSize;
    f->native = kernel;
    f->max_group_size = own ? MIN(own, limit) : limit;
    f->facts.sub_group_size = p.maxSubgroupSize;
    f->facts.local_bytes = p.localMemSize;
    f->facts.private_bytes = p.privateMemSize;
    /* Each launch then makes all memory resident, and moves all shared memory to the device. */
    return (f->facts.flags & KERNEL_DIRECT) ||
           ZE(err, zeKernelSetIndirectAccess, kernel->handle,
              ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}

static void *variable(native_module *native, const char *symbol, size_t *bytes, falx_error **err) {
    const zero_module *module = (zero_module *)native;
    void *address = NULL;
    ze_result_t result = ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
    /* Intel's driver calls an unknown name a bad argument. */
    for (size_t i = 0; i < module->count && result == ZE_RESULT_ERROR_INVALID_GLOBAL_NAME; i++) {
        result = ZE_RESULT(zeModuleGetGlobalPointer, module->handles[i], symbol, bytes, &address);
        if (result == ZE_RESULT_ERROR_INVALID_ARGUMENT)
            result = ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
    }
    if (result_check(err, "zeModuleGetGlobalPointer", result)) return address;
    return fail_while(err, "the variable \"%s\"", symbol), NULL;
}

/* ---- A vendor's code: the driver tells how many parameters a kernel has, and no more --------- */

static bool reflect_kernel(zero_module *module, const char *name, kernel_facts *facts,
                           falx_error **err) {
    ze_kernel_properties_t p;
    ze_kernel_handle_t handle = kernel_open(module, name, &p, err);
    if (!handle) return fail_while(err, "kernel \"%s\"", name);
    ZE_RESULT(zeKernelDestroy, handle);
    name = arena_format(&module->memory, err, "%s", name);
    *facts = (kernel_facts){
        name,
        name,
        arena_alloc(&module->memory, p.numKernelArgs, sizeof(falx_parameter), err),
        p.numKernelArgs,
        p.numKernelArgs * OPEN_STRIDE,
        KERNEL_FOREIGN | KERNEL_SEES_GROUPS,
        {p.requiredGroupSizeX, p.requiredGroupSizeY, p.requiredGroupSizeZ},
        .cost = COST_UNBOUNDED,
    };
    if (!name || !facts->parameters) return false;
    for (uint32_t i = 0; i < p.numKernelArgs; i++) facts->parameters[i] = open_parameter(i);
    return true;
}

typedef ARRAY_OF(const char *) name_list;

static bool list_kernels(const zero_module *module, name_list *names, falx_error **err) {
    for (size_t i = 0; i < module->count; i++) {
        uint32_t count = 0;
        size_t earlier = names->count;
        if (!ZE(err, zeModuleGetKernelNames, module->handles[i], &count, NULL) ||
            !array_reserve(names, (size_t)count + 1, err) || !names->at ||
            !ZE(err, zeModuleGetKernelNames, module->handles[i], &count, names->at + earlier))
            return false;
        for (; count--; names->count++)
            for (size_t j = 0; j < earlier; j++)
                if (strcmp(names->at[j], names->at[names->count]) == 0)
                    return fail(err, FALX_BUILD, "\"%s\" is defined twice", names->at[j]);
    }
    return true;
}

static bool reflect(native_module *native, const kernel_facts **kernels, size_t *count,
                    falx_error **err) {
    zero_module *module = (zero_module *)native;
    name_list names = {0};
    kernel_facts *facts = list_kernels(module, &names, err)
                              ? arena_alloc(&module->memory, names.count, sizeof *facts, err)
                              : NULL;
    bool ok = facts != NULL;
    for (size_t i = 0; ok && i < names.count; i++)
        ok = reflect_kernel(module, names.at[i], &facts[i], err);
    free((void *)names.at);
    *kernels = facts;
    *count = names.count;
    return ok;
}

const module_ops zero_module_ops = {
    .load = load,
    .unload = unload,
    .bind = bind,
    .variable = variable,
    .reflect = reflect,
};
