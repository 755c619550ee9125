/* Giving out the driver's handles, and wrapping those of others. */
#include "backends/level_zero/internal.h"

static uintptr_t handle_of(native_kind kind, void *native) {
    switch (kind) {
    case NATIVE_PLATFORM: return (uintptr_t)((zero_device *)native)->platform->handle;
    case NATIVE_DEVICE: return (uintptr_t)((zero_device *)native)->handle;
    case NATIVE_CONTEXT:
        ((zero_context *)native)->session->exposed = true;
        return (uintptr_t)((zero_context *)native)->session->handle;
    case NATIVE_STREAM:
        /* A newer driver tells a list's context. */
        ((zero_stream *)native)->list.context->session->exposed = true;
        ((zero_stream *)native)->exposed = true;
        return (uintptr_t)((zero_stream *)native)->list.handle;
    case NATIVE_FENCE: return (uintptr_t)((zero_fence *)native)->event;
    case NATIVE_KERNEL:
        ((zero_kernel *)native)->exposed = true;
        return (uintptr_t)((zero_kernel *)native)->handle;
    default: return (uintptr_t)((zero_module *)native)->handles[0];
    }
}

static zero_module *module_around(const zero_context *context, ze_module_handle_t handle,
                                  falx_error **err) {
    zero_module *module = module_new(context, 1, err);
    if (!module) return NULL;
    module->origin = HANDLE_KEPT;
    module->handles[module->count++] = handle;
    return module;
}

/* The driver does not say to which context or device a list, an event or a module belongs. */
static void *wrap(native_kind kind, void *within, uintptr_t handle, falx_error **err) {
    if (!handle) return fail(err, FALX_INVALID, "the native handle is null"), NULL;
    if (kind == NATIVE_CONTEXT)
        return ZE(err, zeContextGetStatus, (ze_context_handle_t)handle)
                   ? zero_context_around(within, (ze_context_handle_t)handle, err)
                   : NULL;
    const zero_context *context = within;
    if (kind == NATIVE_STREAM) return stream_around(context, (ze_command_list_handle_t)handle, err);
    if (kind == NATIVE_FENCE) return fence_around(context->session, (ze_event_handle_t)handle, err);
    return module_around(context, (ze_module_handle_t)handle, err);
}

static void adopt(native_kind kind, void *native) {
    if (kind == NATIVE_CONTEXT) ((zero_context *)native)->session->origin = HANDLE_ADOPTED;
    if (kind == NATIVE_STREAM) ((zero_stream *)native)->origin = HANDLE_ADOPTED;
    if (kind == NATIVE_FENCE) ((zero_fence *)native)->origin = HANDLE_ADOPTED;
    if (kind == NATIVE_MODULE) ((zero_module *)native)->origin = HANDLE_ADOPTED;
}

static native_context *extend(native_context *wrapped, native_device *device, falx_error **err) {
    return (native_context *)zero_context_in(((zero_context *)wrapped)->session,
                                             (zero_device *)device, err);
}

static bool measure(native_context *native, void *memory, size_t *bytes, falx_error **err) {
    const zero_context *context = (zero_context *)native;
    ze_memory_type_t type;
    zero_device *owner = NULL;
    void *base = NULL;
    if (!memory) return fail(err, FALX_INVALID, "the native handle is null");
    if (!memory_describe(context, memory, &type, &owner, err)) return false;
    if (type == ZE_MEMORY_TYPE_UNKNOWN)
        return fail(err, FALX_INVALID, "%p is no allocation of this context", memory);
    if (type == ZE_MEMORY_TYPE_DEVICE && owner != context->device->root)
        return fail(err, FALX_INVALID, "%p is memory of another device", memory);
    if (!ZE(err, zeMemGetAddressRange, context->session->handle, memory, &base, bytes))
        return false;
    return base == memory ||
           fail(err, FALX_INVALID, "%p is %td bytes past the start of an allocation", memory,
                (char *)memory - (char *)base);
}

const interop_ops zero_interop_ops = {
    .handle_of = handle_of,
    .wrap = wrap,
    .adopt = adopt,
    .extend = extend,
    .measure = measure,
};
