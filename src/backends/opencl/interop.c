/* Giving out the driver's handles, and wrapping those of others. A wrap takes a reference of its
 * own, so adopting a handle is releasing the application's. */
#include "backends/opencl/internal.h"

static uintptr_t handle_of(native_kind kind, void *native) {
    switch (kind) {
    case NATIVE_PLATFORM: return (uintptr_t)((opencl_device *)native)->platform->handle;
    case NATIVE_DEVICE: return (uintptr_t)((opencl_device *)native)->handle;
    case NATIVE_CONTEXT: return (uintptr_t)((opencl_context *)native)->realm->handle;
    case NATIVE_STREAM:
        ((opencl_stream *)native)->context->realm->has_outside_work = true;
        return (uintptr_t)((opencl_stream *)native)->handle;
    case NATIVE_FENCE: return (uintptr_t)((opencl_fence *)native)->event;
    case NATIVE_MODULE: return (uintptr_t)((opencl_module *)native)->handle;
    default:
        ((opencl_kernel *)native)->yielded = true;
        return (uintptr_t)((opencl_kernel *)native)->handle;
    }
}

static bool check_member(cl_context context, const opencl_device *device, falx_error **err) {
    cl_device_id *members =
        (cl_device_id *)CL_GET_ALL(err, clGetContextInfo, context, CL_CONTEXT_DEVICES);
    if (!members) return false;
    bool found = false;
    for (cl_device_id id = device->handle; id;
         id = (cl_device_id)opencl_device_number(id, CL_DEVICE_PARENT_DEVICE))
        for (const cl_device_id *member = members; *member; member++) found |= *member == id;
    free((void *)members);
    return found ||
           fail(err, FALX_INVALID, "the device is not in the cl_context %p", (void *)context);
}

static bool check_owner(const opencl_context *context, cl_context owner, falx_error **err) {
    return owner == context->realm->handle ||
           fail(err, FALX_INVALID, "the handle belongs to another cl_context");
}

static bool retain_queue(const opencl_context *context, cl_command_queue queue, falx_error **err) {
    cl_context owner = NULL;
    cl_device_id device = NULL;
    cl_command_queue_properties properties = 0;
    if (!CL_GET(err, &owner, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) ||
        !CL_GET(err, &device, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) ||
        !CL_GET(err, &properties, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) ||
        !check_owner(context, owner, err))
        return false;
    if (device != context->device->handle)
        return fail(err, FALX_INVALID, "the queue is for another device");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return fail(err, FALX_UNSUPPORTED, "only an in-order command queue can be wrapped");
    return CL(err, clRetainCommandQueue, queue);
}

/* Nothing else would start the event's command. A user event has no queue. */
static bool retain_event(const opencl_context *context, cl_event event, falx_error **err) {
    cl_context owner = NULL;
    cl_command_queue queue = NULL;
    return CL_GET(err, &owner, clGetEventInfo, event, CL_EVENT_CONTEXT) &&
           check_owner(context, owner, err) &&
           CL_GET(err, &queue, clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) &&
           (!queue || CL(err, clFlush, queue)) && CL(err, clRetainEvent, event);
}

static bool retain_program(const opencl_context *context, cl_program program, falx_error **err) {
    cl_context owner = NULL;
    cl_program_binary_type type = 0;
    return CL_GET(err, &owner, clGetProgramInfo, program, CL_PROGRAM_CONTEXT) &&
           check_owner(context, owner, err) &&
           CL_GET(err, &type, clGetProgramBuildInfo, program, context->device->handle,
                  CL_PROGRAM_BINARY_TYPE) &&
           (type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE ||
            fail(err, FALX_INVALID, "the cl_program is not built for the device")) &&
           CL(err, clRetainProgram, program);
}

static void *wrap(native_kind kind, void *within, uintptr_t handle, falx_error **err) {
    if (!handle) return fail(err, FALX_INVALID, "the native handle is null"), NULL;
    if (kind == NATIVE_CONTEXT)
        return check_member((cl_context)handle, within, err)
                   ? opencl_context_around(within, (cl_context)handle, err)
                   : NULL;
    union {
        opencl_stream stream;
        opencl_fence fence;
        opencl_module module;
    } *made = malloc(sizeof *made);
    if (!made) return fail_memory(err), NULL;
    if (kind == NATIVE_STREAM && retain_queue(within, (cl_command_queue)handle, err))
        made->stream = (opencl_stream){(cl_command_queue)handle, within};
    else if (kind == NATIVE_FENCE && retain_event(within, (cl_event)handle, err))
        made->fence = (opencl_fence){(cl_event)handle, within};
    else if (kind == NATIVE_MODULE && retain_program(within, (cl_program)handle, err))
        made->module = (opencl_module){(cl_program)handle, within};
    else return free(made), NULL;
    if (kind == NATIVE_STREAM) streams_add(&made->stream);
    if (kind != NATIVE_MODULE) ((opencl_context *)within)->realm->has_outside_work = true;
    return made;
}

static void adopt(native_kind kind, void *native) {
    if (kind == NATIVE_CONTEXT)
        CL(NULL, clReleaseContext, ((opencl_context *)native)->realm->handle);
    if (kind == NATIVE_STREAM) CL(NULL, clReleaseCommandQueue, ((opencl_stream *)native)->handle);
    if (kind == NATIVE_FENCE) CL(NULL, clReleaseEvent, ((opencl_fence *)native)->event);
    if (kind == NATIVE_MODULE) CL(NULL, clReleaseProgram, ((opencl_module *)native)->handle);
    if (kind == NATIVE_MEMORY) CL(NULL, clReleaseMemObject, native);
}

static native_context *extend(native_context *wrapped, native_device *native, falx_error **err) {
    realm *r = ((opencl_context *)wrapped)->realm;
    opencl_device *device = (opencl_device *)native;
    return check_member(r->handle, device, err)
               ? (native_context *)opencl_context_join(device, r, err)
               : NULL;
}

static void *enclose(native_context *native, uintptr_t handle, size_t *bytes, falx_error **err) {
    const opencl_context *context = (opencl_context *)native;
    cl_mem buffer = (cl_mem)handle;
    cl_context owner = NULL;
    cl_mem_object_type type = 0;
    if (!buffer) return fail(err, FALX_INVALID, "the native handle is null"), NULL;
    if (!CL_GET(err, &owner, clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) ||
        !check_owner(context, owner, err) ||
        !CL_GET(err, &type, clGetMemObjectInfo, buffer, CL_MEM_TYPE) ||
        !(type == CL_MEM_OBJECT_BUFFER || fail(err, FALX_INVALID, "the cl_mem is no buffer")) ||
        !CL_GET(err, bytes, clGetMemObjectInfo, buffer, CL_MEM_SIZE) ||
        !CL(err, clRetainMemObject, buffer))
        return NULL;
    void *start = region_stand_in(context->realm, buffer, *bytes, err);
    if (!start) CL(NULL, clReleaseMemObject, buffer);
    return start;
}

const interop_ops opencl_interop_ops = {
    .handle_of = handle_of,
    .wrap = wrap,
    .adopt = adopt,
    .extend = extend,
    .enclose = enclose,
    .expose = opencl_expose,
};
