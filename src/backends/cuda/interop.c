/* Giving out the driver's handles, and wrapping those of others. */
#include <stdlib.h>

#include "backends/cuda/internal.h"

/* Null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD name default streams, which nobody destroys. */
enum { PER_THREAD_STREAM = 2 };

static uintptr_t handle_of(native_kind kind, void *native) {
    switch (kind) {
    case NATIVE_PLATFORM: return 0;
    case NATIVE_DEVICE: return (uintptr_t)((cuda_device *)native)->handle;
    case NATIVE_CONTEXT: return (uintptr_t)((cuda_context *)native)->handle;
    case NATIVE_STREAM:
        expect_late_host_writes();
        return (uintptr_t)((cuda_stream *)native)->handle;
    case NATIVE_FENCE: return (uintptr_t)((cuda_fence *)native)->event;
    case NATIVE_KERNEL: return (uintptr_t)native;
    default: return (uintptr_t)((cuda_module *)native)->handle;
    }
}

static void *copy_of(const void *object, size_t bytes, falx_error **err) {
    void *copy = malloc(bytes);
    return copy ? memcpy(copy, object, bytes) : (fail_memory(err), NULL);
}

static void *wrap_context(cuda_device *device, CUcontext handle, falx_error **err) {
    CUdevice owner = -1;
    if (context_enter(&(cuda_context){handle}, NULL))
        context_leave(CU(NULL, cuCtxGetDevice, &owner));
    if (owner == device->handle) return context_around(device, handle, err);
    return fail(err, FALX_INVALID, "%p is not a context of CUDA's device %d", (void *)handle,
                device->handle),
           NULL;
}

static void *wrap_stream(cuda_context *context, CUstream handle, falx_error **err) {
    if ((uintptr_t)handle == PER_THREAD_STREAM)
        return fail(err, FALX_INVALID, "the per-thread stream is another stream on each thread"),
               NULL;
    CUcontext owner = NULL;
    if (!context_enter(context, err)) return NULL;
    context_leave(CU(NULL, cuStreamGetCtx, handle, &owner));
    if (owner != context->handle)
        return fail(err, FALX_INVALID, "%p is not a stream of this context", (void *)handle), NULL;
    expect_late_host_writes();
    return copy_of(&(cuda_stream){handle, ORIGIN_KEPT, context}, sizeof(cuda_stream), err);
}

/* The driver does not say to which context an event or a module belongs. */
static void *wrap(native_kind kind, void *within, uintptr_t handle, falx_error **err) {
    if (kind == NATIVE_STREAM) return wrap_stream(within, (CUstream)handle, err);
    if (!handle) return fail(err, FALX_INVALID, "the native handle is null"), NULL;
    if (kind == NATIVE_CONTEXT) return wrap_context(within, (CUcontext)handle, err);
    if (kind == NATIVE_MODULE)
        return copy_of(&(cuda_module){(CUmodule)handle, ORIGIN_KEPT, within}, sizeof(cuda_module),
                       err);
    expect_late_host_writes();
    return copy_of(&(cuda_fence){(CUevent)handle, within, .origin = ORIGIN_KEPT},
                   sizeof(cuda_fence), err);
}

static void adopt(native_kind kind, void *native) {
    if (kind == NATIVE_CONTEXT) ((cuda_context *)native)->origin = ORIGIN_ADOPTED;
    if (kind == NATIVE_FENCE) ((cuda_fence *)native)->origin = ORIGIN_ADOPTED;
    if (kind == NATIVE_MODULE) ((cuda_module *)native)->origin = ORIGIN_ADOPTED;
    if (kind == NATIVE_STREAM && (uintptr_t)((cuda_stream *)native)->handle > PER_THREAD_STREAM)
        ((cuda_stream *)native)->origin = ORIGIN_ADOPTED;
}

static bool measure_here(const cuda_context *context, void *memory, size_t *bytes,
                         falx_error **err) {
    CUdeviceptr address = device_address(memory), base = 0;
    if (memory_kind_of(memory) != FALX_MEMORY_DEVICE)
        return fail(err, FALX_INVALID, "%p is not device memory", memory);
    CUdevice owner = memory_owner_of(memory);
    if (owner != context->device->handle)
        return fail(err, FALX_INVALID, "%p is memory of CUDA's device %d, not %d", memory, owner,
                    context->device->handle);
    if (!CU(err, cuMemGetAddressRange_v2, &base, bytes, address)) return false;
    return base == address ||
           fail(err, FALX_INVALID, "%p is %llu bytes past the start of an allocation", memory,
                address - base);
}

static bool measure(native_context *native, void *memory, size_t *bytes, falx_error **err) {
    const cuda_context *context = (cuda_context *)native;
    return context_enter(context, err) && context_leave(measure_here(context, memory, bytes, err));
}

const interop_ops cuda_interop_ops = {
    .handle_of = handle_of,
    .wrap = wrap,
    .adopt = adopt,
    .measure = measure,
};
