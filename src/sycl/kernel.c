/* Kernels. Unified Runtime's hold their arguments, and their user keeps threads apart. */
#include "door.h"

falx_kernel *kernel_on(ur_kernel_handle_t kernel, ur_device_handle_t device) {
    for (; device; device = device->parent) {
        int i = context_index(kernel->program->context, device);
        if (i >= 0 && kernel->kernels[i]) return kernel->kernels[i];
    }
    return NULL;
}

static ur_result_t destroy_kernel(ur_kernel_handle_t kernel) {
    urProgramRelease(kernel->program);
    free(kernel->args);
    free(kernel);
    return UR_RESULT_SUCCESS;
}

COUNTED(urKernelRetain, urKernelRelease, ur_kernel_handle_t, destroy_kernel)

/* The values follow the arguments in one allocation. */
static bool make_arguments(ur_kernel_handle_t kernel) {
    uint32_t count = kernel->info->parameter_count;
    const falx_parameter *last = count ? &kernel->info->parameters[count - 1] : NULL;
    kernel->args = calloc(1, count * sizeof(falx_arg) + (last ? last->offset + last->bytes : 1));
    if (kernel->args) kernel->values = (char *)(kernel->args + count);
    return kernel->args != NULL;
}

ur_result_t urKernelCreate(ur_program_handle_t program, const char *name,
                           ur_kernel_handle_t *handle) {
    HANDLES(program);
    POINTERS(name && handle);
    ur_context_handle_t context = program->context;
    ur_kernel_handle_t kernel = calloc(1, sizeof *kernel + context->device_count * sizeof(void *));
    ALLOCATED(kernel);
    kernel->references = 1;
    urProgramRetain(kernel->program = program);

    falx_error *err = NULL;
    for (int i = 0; i < (int)context->device_count; i++) {
        if (executable_index(program, context->devices[i]) != i) continue;
        kernel->kernels[i] = falx_program_kernel(program->programs[i], name, &err);
        kernel->info = falx_kernel_describe(kernel->kernels[i], &err);
    }
    /* The kernel may only now have been built. libsycl shows a message for just one code. */
    bool unbuilt = falx_error_code(err) == FALX_BUILD || falx_error_code(err) == FALX_UNSUPPORTED;
    ur_result_t result = RESULT(err, INVALID_KERNEL_NAME);
    if (unbuilt) result = UR_RESULT_ERROR_ADAPTER_SPECIFIC;
    if (!result && !kernel->info) result = UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE;
    if (!result && !make_arguments(kernel)) result = UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (result) destroy_kernel(kernel);
    else *handle = kernel;
    return result;
}

/* ---- Arguments ------------------------------------------------------------------------------- */

static ur_result_t set_argument(ur_kernel_handle_t kernel, uint32_t index, falx_arg arg) {
    HANDLES(kernel);
    REQUIRE(index < kernel->info->parameter_count, INVALID_KERNEL_ARGUMENT_INDEX);
    kernel->args[index] = arg;
    return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSetArgValue(ur_kernel_handle_t kernel, uint32_t index, size_t bytes,
                                const ur_kernel_arg_value_properties_t *properties,
                                const void *value) {
    (void)properties;
    HANDLES(kernel);
    POINTERS(value);
    REQUIRE(index < kernel->info->parameter_count, INVALID_KERNEL_ARGUMENT_INDEX);
    const falx_parameter *parameter = &kernel->info->parameters[index];
    REQUIRE(bytes == parameter->bytes, INVALID_KERNEL_ARGUMENT_SIZE);
    kernel->args[index] =
        falx_bytes(memcpy(kernel->values + parameter->offset, value, bytes), bytes);
    return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSetArgLocal(ur_kernel_handle_t kernel, uint32_t index, size_t bytes,
                                const ur_kernel_arg_local_properties_t *properties) {
    (void)properties;
    return set_argument(kernel, index, falx_local(bytes));
}

ur_result_t urKernelSetArgPointer(ur_kernel_handle_t kernel, uint32_t index,
                                  const ur_kernel_arg_pointer_properties_t *properties,
                                  const void *pointer) {
    (void)properties;
    return set_argument(kernel, index, falx_ptr(pointer));
}

ur_result_t urKernelSetArgMemObj(ur_kernel_handle_t kernel, uint32_t index,
                                 const ur_kernel_arg_mem_obj_properties_t *properties,
                                 ur_mem_handle_t memory) {
    ur_mem_flags_t access = properties ? properties->memoryAccess : 0;
    REQUIRE(!(access & UR_MEM_FLAGS_MASK), INVALID_ENUMERATION);
    return set_argument(kernel, index, buffer_argument(memory, access));
}

/* A kernel may always use any unified memory, and the cache's split is a hint. */
ur_result_t urKernelSetExecInfo(ur_kernel_handle_t kernel, ur_kernel_exec_info_t name, size_t bytes,
                                const ur_kernel_exec_info_properties_t *properties,
                                const void *value) {
    (void)bytes, (void)properties;
    HANDLES(kernel);
    POINTERS(value);
    REQUIRE(name <= UR_KERNEL_EXEC_INFO_CACHE_CONFIG, INVALID_ENUMERATION);
    return UR_RESULT_SUCCESS;
}

/* ---- Queries --------------------------------------------------------------------------------- */

ur_result_t urKernelGetInfo(ur_kernel_handle_t kernel, ur_kernel_info_t name, QUERY) {
    HANDLES(kernel);
    switch (name) {
    case UR_KERNEL_INFO_FUNCTION_NAME: return TEXT(kernel->info->name);
    case UR_KERNEL_INFO_NUM_ARGS: return U32(kernel->info->parameter_count);
    case UR_KERNEL_INFO_REFERENCE_COUNT: return U32(kernel->references);
    case UR_KERNEL_INFO_CONTEXT: return HANDLE(kernel->program->context);
    case UR_KERNEL_INFO_PROGRAM: return HANDLE(kernel->program);
    case UR_KERNEL_INFO_ATTRIBUTES: return TEXT(""); /* only OpenCL C source has any */
    default: return UNANSWERED(name, UR_KERNEL_INFO_SPILL_MEM_SIZE);
    }
}

ur_result_t urKernelGetGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
                                 ur_kernel_group_info_t name, QUERY) {
    HANDLES(kernel && device);
    const falx_kernel_info *k = falx_kernel_describe(kernel_on(kernel, device), NULL);
    REQUIRE(k, INVALID_DEVICE);
    const uint32_t *required = k->required_group_size;
    switch (name) {
    case UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE: return U64(k->max_group_size);
    case UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE:
        return U64(required[0], required[1], required[2]);
    case UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE: return U64(k->local_bytes);
    case UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return U64(k->preferred_group_multiple);
    case UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE: return U64(k->private_bytes);
    default: return UNANSWERED(name, UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE);
    }
}

ur_result_t urKernelGetSubGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
                                    ur_kernel_sub_group_info_t name, QUERY) {
    HANDLES(kernel && device);
    const falx_kernel_info *k = falx_kernel_describe(kernel_on(kernel, device), NULL);
    REQUIRE(k, INVALID_DEVICE);
    switch (name) {
    case UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE: return U32(k->sub_group_size);
    case UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL: return U32(k->required_sub_group_size);
    case UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS: return U32(k->max_sub_groups);
    case UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS: return U32(0);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}
