/* What the files of the CUDA back end share.
 *
 * All work happens in each device's primary context, which falx shares with the CUDA runtime and
 * the libraries built on it. Every slot of the back end makes that context current on entry and
 * puts the caller's own back on leaving. The functions declared here expect it to be current.
 */
#pragma once

#include "backends/backend.h"
#include "backends/cuda/driver.h"
#include "base/sync.h"
#include "base/util.h"

typedef struct cuda_device {
    CUdevice handle;
    uint32_t max_grid[3];
    size_t max_pitch;
    size_t local_bytes;
    size_t shared_limit;        /* on the total of shared memory */
    atomic_size_t shared_bytes; /* allocated now */
    char name[128];
    char architecture[16];
} cuda_device;

typedef struct cuda_fence {
    CUevent event;
    struct cuda_context *context;
    struct cuda_fence *next; /* while idle */
    atomic_uint references;
    bool timed;
    uint64_t marked_ns; /* if timed */
} cuda_fence;

/* A fence whose time is settled, and against which those near it are measured. */
typedef struct anchor {
    cuda_fence *fence;
    uint64_t ns;
    double rate; /* of the host's clock to the device's */
} anchor;

typedef struct timeline {
    lock lock;
    CUstream stream; /* always idle, so that an event on it reads the device's clock */
    anchor anchors[16];
    size_t newest;
} timeline;

typedef struct cuda_context {
    CUcontext handle;
    cuda_device *device;
    CUmodule fill_module;
    CUfunction fill_kernel;
    lock idle_lock;
    cuda_fence *idle[2]; /* untimed and timed */
    size_t idle_count;
    timeline timeline;
} cuda_context;

typedef struct cuda_stream {
    CUstream handle;
    cuda_context *context;
} cuda_stream;

static inline bool context_enter(const cuda_context *context, falx_error **err) {
    return CU(err, cuCtxPushCurrent_v2, context->handle);
}

/* Returns `result`, so that `context_enter(...) && context_leave(work(...))` is a whole slot. */
static inline bool context_leave(bool result) {
    CUcontext left;
    driver.cuCtxPopCurrent_v2(&left);
    return result;
}

static inline CUdeviceptr device_address(const void *pointer) { return (uintptr_t)pointer; }

extern const module_ops cuda_module_ops;
extern const stream_ops cuda_stream_ops;

static inline bool launch_packed(const cuda_stream *stream, CUfunction kernel,
                                 const uint32_t groups[3], const uint32_t size[3],
                                 uint64_t local_bytes, code_span parameters, falx_error **err) {
    void *extra[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)parameters.data,
                     (void *)CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &parameters.bytes, NULL};
    return CU(err, cuLaunchKernel, kernel, groups[0], groups[1], groups[2], size[0], size[1],
              size[2], (unsigned)local_bytes, stream->handle, NULL,
              parameters.bytes ? extra : NULL);
}

/* Loading a kernel can wait for those that are running, so it must not be left to a launch. */
static inline bool kernel_load(CUmodule module, const char *symbol, CUfunction *kernel,
                               falx_error **err) {
    return CU(err, cuModuleGetFunction, kernel, module, symbol) &&
           (!driver.cuFuncLoad || CU(err, cuFuncLoad, *kernel));
}

/* ---- fill.c ---------------------------------------------------------------------------------- */

/* Loads the context's fill_module. */
bool fill_open(cuda_context *context, falx_error **err);
bool fill_on_device(const cuda_stream *stream, const command *cmd, falx_error **err);

/* ---- transfer.c ------------------------------------------------------------------------------ */

bool issue_copy(const cuda_stream *stream, const command *cmd, falx_error **err);
bool issue_fill(const cuda_stream *stream, const command *cmd, falx_error **err);
/* A prefetch or advice. */
bool issue_hint(const cuda_stream *stream, const command *cmd, falx_error **err);

/* ---- fence.c --------------------------------------------------------------------------------- */

cuda_fence *fence_mark(cuda_context *context, CUstream stream, bool timed, falx_error **err);
bool fence_time(cuda_fence *fence, uint64_t *ns, falx_error **err);
/* Needs no current context. */
void fence_release(cuda_fence *fence);
/* Destroys the context's idle fences and its timeline. */
void fences_close(cuda_context *context);

/* ---- reflect.c ------------------------------------------------------------------------------- */

bool reflect_module(CUmodule module, kernel_facts **kernels, size_t *count, falx_error **err);
void reflection_free(kernel_facts *kernels, size_t count);
