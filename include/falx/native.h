/* A driver's own handles, as integers. C programs use the typed forms in falx/cuda.h,
 * falx/level_zero.h and falx/opencl.h; bindings can call these.
 *
 * Yielding a handle changes no ownership. Wrapping one says who destroys it. A failed wrap leaves
 * it with the application. Each call names the back end that it expects, and any other is
 * FALX_INVALID.
 */
#ifndef FALX_NATIVE_H
#define FALX_NATIVE_H

#include <falx/falx.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef uint32_t falx_destroyer;
enum {
    /* Once the application has released the object and all that it made from it, falx never touches
     * the handle again. The last of those releases waits if it must. */
    FALX_APPLICATION_DESTROYS = 1,
    FALX_LIBRARY_DESTROYS, /* exactly once, after its last use */
};

typedef struct falx_wrap_desc {
    size_t struct_size;
    falx_backend backend;
    falx_destroyer destroyer; /* has no default */
    uintptr_t handle;
    falx_device *device;
    falx_context *context;
    falx_queue_flags queue_flags; /* for a queue, which is in order */
    falx_event *ready;            /* for memory: its first use waits for this */
    /* For a context that spans devices: those that it has besides `device`. */
    falx_device *const *others;
    size_t other_count;
} falx_wrap_desc;

falx_platform *falx_native_find_platform(falx_backend id, uintptr_t handle, falx_error **err);
falx_device *falx_native_find_device(falx_backend id, uintptr_t handle, falx_error **err);
/* A kernel's handle belongs to its program's. */
falx_kernel *falx_native_find_kernel(falx_backend id, falx_program *program, uintptr_t handle,
                                     falx_error **err);

falx_context *falx_native_wrap_context(const falx_wrap_desc *desc, falx_error **err);
falx_queue *falx_native_wrap_queue(const falx_wrap_desc *desc, falx_error **err);
falx_event *falx_native_wrap_event(const falx_wrap_desc *desc, falx_error **err);
/* The module is fully linked, and becomes an executable program. */
falx_program *falx_native_wrap_program(const falx_wrap_desc *desc, falx_error **err);
/* The handle is the start of a device allocation, which gives the buffer its size and contents. If
 * the application destroys it, it has the final contents after the release. */
falx_buffer *falx_native_wrap_buffer(const falx_wrap_desc *desc, falx_error **err);

/* Zero where the driver has no such object. */
uintptr_t falx_native_platform(falx_backend id, falx_platform *platform, falx_error **err);
uintptr_t falx_native_device(falx_backend id, falx_device *device, falx_error **err);
uintptr_t falx_native_context(falx_backend id, falx_context *context, falx_device *device,
                              falx_error **err);
uintptr_t falx_native_program(falx_backend id, falx_program *program, falx_error **err);
uintptr_t falx_native_kernel(falx_backend id, falx_kernel *kernel, falx_error **err);

/* These wait until what falx holds back, such as a command behind a host task, is with the driver.
 * So work issued on an in-order queue's handle next follows all commands submitted so far. */
uintptr_t falx_native_queue(falx_backend id, falx_queue *queue, falx_error **err);
uintptr_t falx_native_event(falx_backend id, falx_event *event, falx_error **err);
/* Submits an empty command with this access, and gives the address of its range on the device. Call
 * it again after the native work, so that later users of the buffer wait for that too. */
uintptr_t falx_native_buffer(falx_backend id, falx_queue *queue, const falx_access *access,
                             falx_error **err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
