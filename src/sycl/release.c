/* The entry points whose parameters differ from release to release. */
#include "command.h"

#define DEVICES uint32_t device_count, ur_device_handle_t *devices
#define INFO(name) UR_DEVICE_INFO_##name

#if ONEAPI < 20260

#define PROGRAM_FLAGS
#define CHECK_PROGRAM_FLAGS()

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t queue, ur_kernel_handle_t kernel, RANGE,
                                  uint32_t property_count,
                                  const ur_kernel_launch_property_t *properties, EVENTS) {
    POINTERS(properties || !property_count);
    for (const ur_kernel_launch_property_t *p = properties; property_count--; p++)
        REQUIRE(p->id != UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION &&
                    !(p->id == UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE && p->value.cooperative),
                UNSUPPORTED_FEATURE);
    return launch(ENQUEUE(KERNEL_LAUNCH, queue, false), kernel, &GIVEN_RANGE, NULL);
}

ur_result_t answer_newer_device_info(ur_device_handle_t device, ur_device_info_t name, QUERY) {
    (void)device, (void)room, (void)out, (void)needed;
    return UNANSWERED(name, LAST_DEVICE_INFO);
}

void look_for_exporters(void) {}

ur_usm_pool_handle_t pool_for_export(ur_device_handle_t device) {
    (void)device;
    return NULL;
}

#else /* ONEAPI >= 20260 */

#define PROGRAM_FLAGS ur_exp_program_flags_t flags,
#define CHECK_PROGRAM_FLAGS()                                           \
    REQUIRE(!(flags & UR_EXP_PROGRAM_FLAGS_MASK), INVALID_ENUMERATION); \
    REQUIRE(!flags, UNSUPPORTED_FEATURE)

ur_result_t answer_newer_device_info(ur_device_handle_t device, ur_device_info_t name, QUERY) {
    falx_features features = device->info->features;
    switch (name) {
    case INFO(IPC_MEMORY_SUPPORT_EXP): return FLAG(features & FALX_FEATURE_IPC_MEMORY);
    case INFO(IS_INTEGRATED_GPU):
        return FLAG(device->info->type == FALX_DEVICE_GPU && features & FALX_FEATURE_INTEGRATED);
    case INFO(GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP):
    case INFO(ENQUEUE_HOST_TASK_SUPPORT_EXP): return FLAG(true);
#if ONEAPI >= 20262
    case INFO(PREFERRED_VECTOR_WIDTH_LONG_LONG):
    case INFO(NATIVE_VECTOR_WIDTH_LONG_LONG): return U32(1);
    case INFO(MAX_WORK_GROUPS): return U64(INT32_MAX);
    case INFO(IPC_PHYSICAL_MEMORY_SUPPORT_EXP):
    case INFO(IPC_EVENT_SUPPORT_EXP):
    case INFO(REUSABLE_EVENTS_SUPPORT_EXP):
    case INFO(PER_EVENT_PROFILING_SUPPORT_EXP):
    case INFO(USM_HOST_ALLOC_REGISTER_SUPPORT_EXP):
#endif
    case INFO(CLOCK_SUB_GROUP_SUPPORT_EXP):
    case INFO(CLOCK_WORK_GROUP_SUPPORT_EXP):
    case INFO(CLOCK_DEVICE_SUPPORT_EXP):
    case INFO(DEVICE_WAIT_SUPPORT_EXP):
    case INFO(DYNAMIC_LINK_SUPPORT_EXP): return FLAG(false);
    default: return UNANSWERED(name, LAST_DEVICE_INFO);
    }
}

#if ONEAPI < 20262

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t queue, ur_kernel_handle_t kernel, RANGE,
                                  const ur_kernel_launch_ext_properties_t *properties, EVENTS) {
    return urEnqueueKernelLaunchWithArgsExp(queue, kernel, dimensions, offset, global, local, 0,
                                            NULL, properties, event_count, events, event);
}

#else

ur_result_t urCommandBufferAppendKernelLaunchWithArgsExp(ur_exp_command_buffer_handle_t buffer,
                                                         ur_kernel_handle_t kernel, RANGE,
                                                         uint32_t arg_count,
                                                         const ur_exp_kernel_arg_properties_t *args,
                                                         uint32_t alternative_count,
                                                         ur_kernel_handle_t *alternatives, POINTS) {
    return launch_with(APPEND_WITH(buffer, alternative_count, alternatives), kernel, &GIVEN_RANGE,
                       arg_count, args);
}

/* No argument bears on falx's choice. */
ur_result_t urKernelGetSuggestedLocalWorkSizeWithArgs(ur_kernel_handle_t kernel,
                                                      ur_queue_handle_t queue, uint32_t dimensions,
                                                      const size_t *offset, const size_t *global,
                                                      uint32_t arg_count,
                                                      const ur_exp_kernel_arg_properties_t *args,
                                                      size_t *local) {
    POINTERS(args || !arg_count);
    return urKernelGetSuggestedLocalWorkSize(kernel, queue, dimensions, offset, global, local);
}

#endif
#endif /* ONEAPI >= 20260 */

ur_result_t urProgramBuildExp(ur_program_handle_t program, DEVICES,
                              PROGRAM_FLAGS const char *options) {
    CHECK_PROGRAM_FLAGS();
    return program_build(program, device_count, devices, options);
}

ur_result_t urProgramCompileExp(ur_program_handle_t program, DEVICES,
                                PROGRAM_FLAGS const char *options) {
    CHECK_PROGRAM_FLAGS();
    return program_compile(program, device_count, devices, options);
}

ur_result_t urProgramLinkExp(ur_context_handle_t context, DEVICES, PROGRAM_FLAGS uint32_t count,
                             const ur_program_handle_t *inputs, const char *options,
                             ur_program_handle_t *handle) {
    if (handle) *handle = NULL;
    CHECK_PROGRAM_FLAGS();
    return program_link(context, device_count, devices, count, inputs, options, handle);
}
