/* Level Zero's own handles: falx/native.h with Level Zero's types, for C and C++.
 *
 * The driver counts no references, so each wrap says who destroys the handle. Nor does it say where
 * a list, an event or a module belongs: they must be of the device and context given. A null
 * context is the device's default one.
 */
#ifndef FALX_LEVEL_ZERO_H
#define FALX_LEVEL_ZERO_H

#include <falx/native.h>
#include <level_zero/ze_api.h>
#include <stdlib.h>

/* ---- Yielding -------------------------------------------------------------------------------- */

static inline ze_driver_handle_t falx_ze_driver(falx_platform *platform, falx_error **err) {
    return (ze_driver_handle_t)falx_native_platform(FALX_BACKEND_LEVEL_ZERO, platform, err);
}
static inline ze_device_handle_t falx_ze_device(falx_device *device, falx_error **err) {
    return (ze_device_handle_t)falx_native_device(FALX_BACKEND_LEVEL_ZERO, device, err);
}
static inline ze_context_handle_t falx_ze_context(falx_context *context, falx_device *device,
                                                  falx_error **err) {
    return (ze_context_handle_t)falx_native_context(FALX_BACKEND_LEVEL_ZERO, context, device, err);
}
/* An immediate list. Do not append to it while another thread submits to the queue. */
static inline ze_command_list_handle_t falx_ze_list(falx_queue *queue, falx_error **err) {
    return (ze_command_list_handle_t)falx_native_queue(FALX_BACKEND_LEVEL_ZERO, queue, err);
}
/* falx resets and reuses it after the event's release, so keep that until your waits are over. */
static inline ze_event_handle_t falx_ze_event(falx_event *event, falx_error **err) {
    return (ze_event_handle_t)falx_native_event(FALX_BACKEND_LEVEL_ZERO, event, err);
}
static inline ze_module_handle_t falx_ze_module(falx_program *program, falx_error **err) {
    return (ze_module_handle_t)falx_native_program(FALX_BACKEND_LEVEL_ZERO, program, err);
}
static inline ze_kernel_handle_t falx_ze_kernel(falx_kernel *kernel, falx_error **err) {
    return (ze_kernel_handle_t)falx_native_kernel(FALX_BACKEND_LEVEL_ZERO, kernel, err);
}
static inline void *falx_ze_memory(falx_queue *queue, const falx_access *access, falx_error **err) {
    return (void *)falx_native_buffer(FALX_BACKEND_LEVEL_ZERO, queue, access, err);
}

/* ---- Finding and wrapping -------------------------------------------------------------------- */

static inline falx_platform *falx_ze_find_platform(ze_driver_handle_t handle, falx_error **err) {
    return falx_native_find_platform(FALX_BACKEND_LEVEL_ZERO, (uintptr_t)handle, err);
}
static inline falx_device *falx_ze_find_device(ze_device_handle_t handle, falx_error **err) {
    return falx_native_find_device(FALX_BACKEND_LEVEL_ZERO, (uintptr_t)handle, err);
}

static inline falx_wrap_desc falx_ze_wrapping(falx_device *device, falx_context *context,
                                              const void *handle, falx_destroyer destroyer) {
    falx_wrap_desc desc = {sizeof desc, FALX_BACKEND_LEVEL_ZERO,
                           destroyer,   (uintptr_t)handle,
                           device,      context,
                           0,           NULL,
                           NULL,        0};
    return desc;
}

static inline falx_context *falx_ze_wrap_context(falx_device *const *devices, size_t count,
                                                 ze_context_handle_t handle,
                                                 falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc =
        falx_ze_wrapping(devices && count ? devices[0] : NULL, NULL, handle, destroyer);
    if (desc.device) {
        desc.others = devices + 1;
        desc.other_count = count - 1;
    }
    return falx_native_wrap_context(&desc, err);
}
/* An asynchronous immediate list of a compute engine, in order or not. */
static inline falx_queue *falx_ze_wrap_list(falx_device *device, falx_context *context,
                                            ze_command_list_handle_t handle,
                                            falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_ze_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_queue(&desc, err);
}
/* Its pool is visible to the host, and stays the application's. */
static inline falx_event *falx_ze_wrap_event(falx_device *device, falx_context *context,
                                             ze_event_handle_t handle, falx_destroyer destroyer,
                                             falx_error **err) {
    falx_wrap_desc desc = falx_ze_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_event(&desc, err);
}
static inline falx_program *falx_ze_wrap_module(falx_device *device, falx_context *context,
                                                ze_module_handle_t handle, falx_destroyer destroyer,
                                                falx_error **err) {
    falx_wrap_desc desc = falx_ze_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_program(&desc, err);
}
/* `ready`, which may be null, gates the buffer's first use. */
static inline falx_buffer *falx_ze_wrap_memory(falx_device *device, falx_context *context,
                                               void *memory, falx_event *ready,
                                               falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_ze_wrapping(device, context, memory, destroyer);
    desc.ready = ready;
    return falx_native_wrap_buffer(&desc, err);
}

/* Lends the program's kernel of the same name as `handle`, which the application made from the
 * program's module. falx launches through a handle of its own, so one that it is to destroy goes at
 * once. This calls the loader directly. */
static inline falx_kernel *falx_ze_wrap_kernel(falx_program *program, ze_kernel_handle_t handle,
                                               falx_destroyer destroyer, falx_error **err) {
    size_t bytes = 0;
    char *name = handle && zeKernelGetName(handle, &bytes, NULL) == ZE_RESULT_SUCCESS
                     ? (char *)calloc(bytes + 1, 1)
                     : NULL;
    bool named = name && zeKernelGetName(handle, &bytes, name) == ZE_RESULT_SUCCESS;
    falx_kernel *kernel = falx_ze_module(program, err)
                              ? falx_program_kernel(program, named ? name : NULL, err)
                              : NULL;
    free(name);
    if (kernel && destroyer == FALX_LIBRARY_DESTROYS && falx_ze_kernel(kernel, NULL) != handle)
        zeKernelDestroy(handle);
    return kernel;
}

#endif
