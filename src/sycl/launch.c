/* Kernel launches, but for the entry points that differ between releases.
 *
 * Scratch memory needs nothing here, as libsycl passes it as an argument too. */
#include "command.h"

static bool groups_fit(const falx_launch_desc *launch, const falx_device_info *device) {
    const falx_kernel_info *kernel = falx_kernel_describe(launch->kernel, NULL);
    size_t items = 1;
    for (uint32_t d = 0; d < launch->dimensions; d++) {
        size_t required = kernel->required_group_size[d];
        size_t size = launch->local[0] ? launch->local[d] : required ? required : 1;
        if (!size || size > device->max_group_extent[d] || launch->global[d] % size ||
            (required && size != required))
            return false;
        items *= size;
    }
    return items <= kernel->max_group_size;
}

/* libsycl explains a bad work-group size itself. For all else, falx's message says more. */
ur_result_t issue_launch(falx_queue *queue, ur_device_handle_t device, const command *c,
                         const falx_sync *sync) {
    falx_launch_desc launch = c->launch;
    REQUIRE(launch.kernel = kernel_on(c->kernel, device), INVALID_KERNEL);
    falx_error *err = NULL;
    if (falx_launch(queue, &launch, sync, &err)) return UR_RESULT_SUCCESS;
    return groups_fit(&launch, device->info) ? RESULT(err, ADAPTER_SPECIFIC)
                                             : RESULT(err, INVALID_WORK_GROUP_SIZE);
}

static ur_result_t check_alternatives(const placement *where, ur_kernel_handle_t kernel) {
    REQUIRE(!where->alternatives == !where->alternative_count, INVALID_VALUE);
    for (uint32_t i = 0; i < where->alternative_count; i++)
        REQUIRE(where->alternatives[i] && where->alternatives[i] != kernel, INVALID_VALUE);
    return UR_RESULT_SUCCESS;
}

static ur_result_t read_range(const range *r, falx_launch_desc *launch) {
    POINTERS(r->global);
    REQUIRE(r->dimensions >= 1 && r->dimensions <= 3, INVALID_WORK_DIMENSION);
    launch->dimensions = r->dimensions;
    for (uint32_t d = 0; d < r->dimensions; d++) {
        launch->global[d] = r->global[d];
        if (r->local) launch->local[d] = r->local[d];
        if (r->offset) launch->offset[d] = r->offset[d];
    }
    return UR_RESULT_SUCCESS;
}

ur_result_t launch(const route *to, ur_kernel_handle_t kernel, const range *r,
                   const falx_arg *args) {
    HANDLES(kernel);
    if (to->placement) TRY(check_alternatives(to->placement, kernel));
    command c = {LAUNCH, kernel->program->asserts, .kernel = kernel,
                 .launch = {sizeof c.launch, .args = args ? args : kernel->args,
                            .arg_count = kernel->info->parameter_count}};
    TRY(read_range(r, &c.launch));
    return submit(to, &c);
}

ur_result_t urCommandBufferAppendKernelLaunchExp(ur_exp_command_buffer_handle_t buffer,
                                                 ur_kernel_handle_t kernel, RANGE,
                                                 uint32_t alternative_count,
                                                 ur_kernel_handle_t *alternatives, POINTS) {
    return launch(APPEND_WITH(buffer, alternative_count, alternatives), kernel, &GIVEN_RANGE, NULL);
}

ur_result_t urKernelGetSuggestedLocalWorkSize(ur_kernel_handle_t kernel, ur_queue_handle_t queue,
                                              uint32_t dimensions, const size_t *offset,
                                              const size_t *global, size_t *local) {
    HANDLES(kernel && queue);
    POINTERS(offset && local);
    falx_launch_desc launch = {sizeof launch, kernel_on(kernel, queue->device)};
    REQUIRE(launch.kernel, INVALID_KERNEL);
    TRY(read_range(&(range){dimensions, offset, global}, &launch));
    size_t sizes[3];
    falx_error *err = NULL;
    if (falx_suggest_group_size(queue->queue, &launch, sizes, &err))
        memcpy(local, sizes, dimensions * sizeof *sizes);
    return RESULT(err, INVALID_VALUE);
}
