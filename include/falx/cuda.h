/* CUDA's own handles: falx/native.h with CUDA's types, for C and C++. It needs no header of the
 * toolkit. A struct CUstream_st * is both a CUstream and a cudaStream_t, and so on.
 *
 * In the wrapping calls a null context is the device's default one, which uses CUDA's primary
 * context and so shares all with the CUDA runtime and the libraries built on it.
 */
#ifndef FALX_CUDA_H
#define FALX_CUDA_H

#include <falx/native.h>

struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;

/* ---- Yielding -------------------------------------------------------------------------------- */

static inline int falx_cuda_device(falx_device *device, falx_error **err) {
    return (int)falx_native_device(FALX_BACKEND_CUDA, device, err);
}
static inline struct CUctx_st *falx_cuda_context(falx_context *context, falx_device *device,
                                                 falx_error **err) {
    return (struct CUctx_st *)falx_native_context(FALX_BACKEND_CUDA, context, device, err);
}
static inline struct CUstream_st *falx_cuda_stream(falx_queue *queue, falx_error **err) {
    return (struct CUstream_st *)falx_native_queue(FALX_BACKEND_CUDA, queue, err);
}
static inline struct CUevent_st *falx_cuda_event(falx_event *event, falx_error **err) {
    return (struct CUevent_st *)falx_native_event(FALX_BACKEND_CUDA, event, err);
}
static inline struct CUmod_st *falx_cuda_module(falx_program *program, falx_error **err) {
    return (struct CUmod_st *)falx_native_program(FALX_BACKEND_CUDA, program, err);
}
static inline struct CUfunc_st *falx_cuda_function(falx_kernel *kernel, falx_error **err) {
    return (struct CUfunc_st *)falx_native_kernel(FALX_BACKEND_CUDA, kernel, err);
}
static inline void *falx_cuda_memory(falx_queue *queue, const falx_access *access,
                                     falx_error **err) {
    return (void *)falx_native_buffer(FALX_BACKEND_CUDA, queue, access, err);
}

/* ---- Finding and wrapping -------------------------------------------------------------------- */

static inline falx_device *falx_cuda_find_device(int device, falx_error **err) {
    return falx_native_find_device(FALX_BACKEND_CUDA, (uintptr_t)device, err);
}
static inline falx_kernel *falx_cuda_find_kernel(falx_program *program, struct CUfunc_st *handle,
                                                 falx_error **err) {
    return falx_native_find_kernel(FALX_BACKEND_CUDA, program, (uintptr_t)handle, err);
}

static inline falx_wrap_desc falx_cuda_wrapping(falx_device *device, falx_context *context,
                                                const void *handle, falx_destroyer destroyer) {
    falx_wrap_desc desc = {sizeof desc, FALX_BACKEND_CUDA,
                           destroyer,   (uintptr_t)handle,
                           device,      context,
                           0,           NULL,
                           NULL,        0};
    return desc;
}

static inline falx_context *falx_cuda_wrap_context(falx_device *device, struct CUctx_st *handle,
                                                   falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_cuda_wrapping(device, NULL, handle, destroyer);
    return falx_native_wrap_context(&desc, err);
}
static inline falx_queue *falx_cuda_wrap_stream(falx_device *device, falx_context *context,
                                                struct CUstream_st *handle,
                                                falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_cuda_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_queue(&desc, err);
}
static inline falx_event *falx_cuda_wrap_event(falx_device *device, falx_context *context,
                                               struct CUevent_st *handle, falx_destroyer destroyer,
                                               falx_error **err) {
    falx_wrap_desc desc = falx_cuda_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_event(&desc, err);
}
static inline falx_program *falx_cuda_wrap_module(falx_device *device, falx_context *context,
                                                  struct CUmod_st *handle, falx_destroyer destroyer,
                                                  falx_error **err) {
    falx_wrap_desc desc = falx_cuda_wrapping(device, context, handle, destroyer);
    return falx_native_wrap_program(&desc, err);
}
/* `ready`, which may be null, gates the buffer's first use. */
static inline falx_buffer *falx_cuda_wrap_memory(falx_device *device, falx_context *context,
                                                 void *memory, falx_event *ready,
                                                 falx_destroyer destroyer, falx_error **err) {
    falx_wrap_desc desc = falx_cuda_wrapping(device, context, memory, destroyer);
    desc.ready = ready;
    return falx_native_wrap_buffer(&desc, err);
}

#endif
