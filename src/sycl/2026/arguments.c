/* Launches that bring their arguments. They leave the kernel as it is, so threads can share it. */
#include "command.h"

enum { FEW_ARGUMENTS = 64 };

static ur_result_t read_argument(const falx_kernel_info *kernel,
                                 const ur_exp_kernel_arg_properties_t *from, falx_arg *args) {
    REQUIRE(from->index < kernel->parameter_count, INVALID_KERNEL_ARGUMENT_INDEX);
    falx_arg *to = &args[from->index];
    switch (from->type) {
    case UR_EXP_KERNEL_ARG_TYPE_VALUE:
        POINTERS(from->value.value);
        REQUIRE(from->size == kernel->parameters[from->index].bytes, INVALID_KERNEL_ARGUMENT_SIZE);
        *to = falx_bytes(from->value.value, from->size);
        break;
    case UR_EXP_KERNEL_ARG_TYPE_POINTER: *to = falx_ptr(from->value.pointer); break;
    case UR_EXP_KERNEL_ARG_TYPE_LOCAL: *to = falx_local(from->size); break;
    case UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ:
        *to = buffer_argument(from->value.memObjTuple.hMem, from->value.memObjTuple.flags);
        break;
    case UR_EXP_KERNEL_ARG_TYPE_SAMPLER: return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
    return UR_RESULT_SUCCESS;
}

ur_result_t launch_with(const route *to, ur_kernel_handle_t kernel, const range *r,
                        uint32_t arg_count, const ur_exp_kernel_arg_properties_t *given) {
    HANDLES(kernel);
    POINTERS(given || !arg_count);
    uint32_t count = kernel->info->parameter_count;
    falx_arg few[FEW_ARGUMENTS];
    falx_arg *args = count <= FEW_ARGUMENTS ? few : malloc(count * sizeof *args);
    ALLOCATED(args);
    memcpy(args, kernel->args, count * sizeof *args);
    ur_result_t result = UR_RESULT_SUCCESS;
    for (uint32_t i = 0; !result && i < arg_count; i++)
        result = read_argument(kernel->info, &given[i], args);
    if (!result) result = launch(to, kernel, r, args);
    if (args != few) free(args);
    return result;
}

ur_result_t urEnqueueKernelLaunchWithArgsExp(ur_queue_handle_t queue, ur_kernel_handle_t kernel,
                                             RANGE, uint32_t arg_count,
                                             const ur_exp_kernel_arg_properties_t *args,
                                             const ur_kernel_launch_ext_properties_t *properties,
                                             EVENTS) {
    ur_kernel_launch_flags_t flags = properties ? properties->flags : 0;
    REQUIRE(!(flags & UR_KERNEL_LAUNCH_FLAGS_MASK), INVALID_ENUMERATION);
    REQUIRE(!(flags & UR_KERNEL_LAUNCH_FLAG_COOPERATIVE) &&
                !find_in_chain(properties, UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY),
            INVALID_OPERATION);
    return launch_with(ENQUEUE(KERNEL_LAUNCH, queue, false), kernel, &GIVEN_RANGE, arg_count, args);
}
