/* OpenCL's own handles: falx/native.h with OpenCL's types, for C and C++. It needs no header of
 * OpenCL's. A struct _cl_context * is a cl_context, and so on.
 *
 * A yielded handle is lent, and its count is unchanged. Wrapping one with FALX_APPLICATION_DESTROYS
 * leaves its count as it was once falx's object is gone; FALX_LIBRARY_DESTROYS consumes one
 * reference. In the wrapping calls a null context is the device's default one.
 */
#ifndef FALX_OPENCL_H
#define FALX_OPENCL_H

#include <falx/native.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): OpenCL's names */
struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_event;
struct _cl_program;
struct _cl_kernel;
struct _cl_mem;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* ---- Yielding -------------------------------------------------------------------------------- */

static inline struct _cl_platform_id *falx_opencl_platform(falx_platform *platform,
                                                           falx_error **err) {
    return (struct _cl_platform_id *)falx_native_platform(FALX_BACKEND_OPENCL, platform, err);
}
static inline struct _cl_device_id *falx_opencl_device(falx_device *device, falx_error **err) {
    return (struct _cl_device_id *)falx_native_device(FALX_BACKEND_OPENCL, device, err);
}
static inline struct _cl_context *falx_opencl_context(falx_context *context, falx_device *device,
                                                      falx_error **err) {
    return (struct _cl_context *)falx_native_context(FALX_BACKEND_OPENCL, context, device, err);
}
static inline struct _cl_command_queue *falx_opencl_queue(falx_queue *queue, falx_error **err) {
    return (struct _cl_command_queue *)falx_native_queue(FALX_BACKEND_OPENCL, queue, err);
}
static inline struct _cl_event *falx_opencl_event(falx_event *event, falx_error **err) {
    return (struct _cl_event *)falx_native_event(FALX_BACKEND_OPENCL, event, err);
}
static inline struct _cl_program *falx_opencl_program(falx_program *program, falx_error **err) {
    return (struct _cl_program *)falx_native_program(FALX_BACKEND_OPENCL, program, err);
}
/* Each launch sets all its arguments, so do not use it while another thread may launch it. */
static inline struct _cl_kernel *falx_opencl_kernel(falx_kernel *kernel, falx_error **err) {
    return (struct _cl_kernel *)falx_native_kernel(FALX_BACKEND_OPENCL, kernel, err);
}
/* A cl_mem that starts at the range, if the buffer wraps one or the device lacks
 * FALX_FEATURE_DEVICE_MEMORY. Otherwise a USM or SVM pointer. */
static inline void *falx_opencl_memory(falx_queue *queue, const falx_access *access,
                                       falx_error **err) {
    return (void *)falx_native_buffer(FALX_BACKEND_OPENCL, queue, access, err);
}

/* ---- Finding and wrapping -------------------------------------------------------------------- */

static inline falx_platform *falx_opencl_find_platform(struct _cl_platform_id *handle,
                                                       falx_error **err) {
    return falx_native_find_platform(FALX_BACKEND_OPENCL, (uintptr_t)handle, err);
}
static inline falx_device *falx_opencl_find_device(struct _cl_device_id *handle, falx_error **err) {
    return falx_native_find_device(FALX_BACKEND_OPENCL, (uintptr_t)handle, err);
}
/* Finds a handle that falx_opencl_kernel gave. */
static inline falx_kernel *falx_opencl_find_kernel(falx_program *program, struct _cl_kernel *handle,
                                                   falx_error **err) {
    return falx_native_find_kernel(FALX_BACKEND_OPENCL, program, (uintptr_t)handle, err);
}

static inline falx_wrap_desc falx_opencl_wrapping(falx_device *device, falx_context *context,
                                                  const void *handle, falx_destroyer destroyer) {
    falx_wrap_desc desc = {sizeof desc, FALX_BACKEND_OPENCL,
                           destroyer,   (uintptr_t)handle,
                           device,      context,
                           0,           NULL,
                           NULL,        0};
    return desc;
}

/* For a context with further devices, set `others` and call falx_native_wrap_context. */
static inline falx_context *falx_opencl_wrap_context(falx_device *device,
                                                     struct _cl_context *handle,
                                                     falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_opencl_wrapping(device, NULL, handle, destroyer);
    return falx_native_wrap_context(&desc, err);
}
/* A wrapped queue must be in order. */
static inline falx_queue *falx_opencl_wrap_queue(falx_device *device, falx_context *context,
                                                 struct _cl_command_queue *handle,
                                                 falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_opencl_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_queue(&desc, err);
}
static inline falx_event *falx_opencl_wrap_event(falx_device *device, falx_context *context,
                                                 struct _cl_event *handle, falx_destroyer destroyer,
                                                 falx_error **err) {
    falx_wrap_desc desc = falx_opencl_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_event(&desc, err);
}
static inline falx_program *falx_opencl_wrap_program(falx_device *device, falx_context *context,
                                                     struct _cl_program *handle,
                                                     falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_opencl_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_program(&desc, err);
}
/* `ready`, which may be null, gates the buffer's first use. */
static inline falx_buffer *falx_opencl_wrap_memory(falx_device *device, falx_context *context,
                                                   struct _cl_mem *handle, falx_event *ready,
                                                   falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_opencl_wrapping(device, context, handle, destroyer);
    desc.ready = ready;
    return falx_native_wrap_buffer(&desc, err);
}

#endif
