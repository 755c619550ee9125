/* Setting a kernel's arguments and launching it. A cl_kernel holds its arguments, so threads take
 * turns from the first argument until the driver has captured them all. */
#include "backends/arguments.h"
#include "backends/opencl/internal.h"

/* The sub-buffers of one launch. OpenCL does not keep them alive before it is enqueued. */
typedef ARRAY_OF(cl_mem) part_list;

static bool set_pointer(const opencl_context *context, cl_kernel kernel, cl_uint index,
                        const char *pointer, part_list *parts, falx_error **err) {
    const opencl_platform *platform = platform_of(context);
    if (!pointer) return CL(err, clSetKernelArg, kernel, index, sizeof(cl_mem), NULL);
    region whole = stand_in_find(context->realm, pointer);
    if (whole.buffer) {
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): an array of handles */
        cl_mem part = array_reserve(parts, 1, err) ? region_part(&whole, pointer, err) : NULL;
        if (part) array_push(parts, part);
        return part && CL(err, clSetKernelArg, kernel, index, sizeof(cl_mem), (const void *)&part);
    }
    if (platform->model == MODEL_USM)
        return CL_IN(platform->calls, err, clSetKernelArgMemPointerINTEL, kernel, index, pointer);
    if (platform->model == MODEL_BUFFERS)
        return fail(err, FALX_INVALID, "it is a pointer, and the device has only buffers");
    return CL(err, clSetKernelArgSVMPointer, kernel, index, pointer);
}

static bool set_argument(const opencl_context *context, cl_kernel kernel, const command *c,
                         cl_uint index, part_list *parts, falx_error **err) {
    const falx_parameter *parameter = &c->launch.function->facts.parameters[index];
    argument given = launch_argument(c, index);
    if (packed_is_pointer(c, parameter))
        return set_pointer(context, kernel, index, (char *)packed_word(c, parameter->offset), parts,
                           err);
    return CL(err, clSetKernelArg, kernel, index, given.bytes, given.value);
}

/* A CPU reaches all memory anyway, and PoCL would order the kernels that declare the same. */
static bool declare_memory(const opencl_context *context, opencl_kernel *kernel, falx_error **err) {
    memory_model model = platform_of(context)->model;
    if (context->device->is_cpu || model == MODEL_BUFFERS) return true;
    if (model != MODEL_USM) return regions_declare(context->realm, kernel, err);
    const cl_bool yes = CL_TRUE;
    for (cl_uint name = CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL;
         !kernel->declared_at && name <= CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL; name++)
        if (!CL(err, clSetKernelExecInfo, kernel->handle, name, sizeof yes, &yes)) return false;
    kernel->declared_at = UINT64_MAX;
    return true;
}

/* Drivers tie a pointer to its allocation when it is set, so only falx's own can be left in place,
 * and only until those change. */
static bool can_stay_set(realm *r, const command *c) {
    const kernel_facts *facts = &c->launch.function->facts;
    for (const falx_parameter *p = facts->parameters;
         p < facts->parameters + facts->parameter_count; p++) {
        const char *pointer = packed_is_pointer(c, p) ? (char *)packed_word(c, p->offset) : NULL;
        if (pointer && !region_find(r, pointer).bytes) return false;
    }
    return true;
}

static bool set_arguments(const opencl_context *context, opencl_kernel *kernel, const command *c,
                          part_list *parts, falx_error **err) {
    uint64_t changes = context->realm->changes;
    bool same = kernel->local_bytes == c->launch.local_bytes &&
                (!c->payload_bytes || memcmp(kernel->arguments, c->payload, c->payload_bytes) == 0);
    if (same && kernel->set_at == changes && !kernel->yielded) return true;
    kernel->set_at = 0;
    for (cl_uint i = 0; i < c->launch.function->facts.parameter_count; i++)
        if (!set_argument(context, kernel->handle, c, i, parts, err))
            return fail_while(err, "argument %u", i);

    /* The search is made only for arguments that have come twice. */
    if (same && !parts->count && can_stay_set(context->realm, c)) kernel->set_at = changes;
    kernel->local_bytes = c->launch.local_bytes;
    if (c->payload_bytes) memcpy(kernel->arguments, c->payload, c->payload_bytes);
    return true;
}

bool opencl_launch(const opencl_stream *stream, const command *c, cl_event *done,
                   falx_error **err) {
    opencl_kernel *kernel = c->launch.function->native;
    const grid *g = &c->launch.grid;
    const size_t local[3] = {g->local_size[0], g->local_size[1], g->local_size[2]};
    part_list parts = {0};
    lock_acquire(&kernel->guard);
    bool direct = c->launch.function->facts.flags & KERNEL_DIRECT;
    bool ok = (direct || declare_memory(stream->context, kernel, err)) &&
              set_arguments(stream->context, kernel, c, &parts, err) &&
              CL(err, clEnqueueNDRangeKernel, stream->handle, kernel->handle, g->dimensions,
                 g->global_offset, g->global_size, local, 0, NULL, done);
    lock_release(&kernel->guard);
    for (size_t i = 0; i < parts.count; i++) CL(NULL, clReleaseMemObject, parts.at[i]);
    free((void *)parts.at);
    return ok;
}
