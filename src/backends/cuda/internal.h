/* What the files of the CUDA back end share.
 *
 * Unless a context is wrapped, work happens in the device's primary context, which falx shares with
 * the CUDA runtime and the libraries built on it. Every slot of the back end makes that context
 * current on entry and puts the caller's own back on leaving. The functions declared here expect it
 * to be current.
 */
#pragma once

#include "backends/backend.h"
#include "backends/cuda/driver.h"
#include "backends/exit.h"
#include "base/digest.h"
#include "base/sync.h"
#include "base/util.h"

/* Divides the threads that an SM holds on every architecture, so none stay idle. */
enum { LIGHT_GROUP_SIZE = 256 };

typedef struct cuda_device {
    CUdevice handle;
    uint32_t max_grid[3];
    uint32_t resident_threads; /* as many as it can hold at once */
    bool reaches_ordinary;     /* its kernels can use any of the host's memory */
    size_t max_pitch;
    size_t local_bytes;
    size_t shared_limit;        /* on the total of shared memory */
    atomic_size_t shared_bytes; /* allocated now */
    _Atomic uint64_t peers;     /* a bit for each device whose memory it has been given access to */
    char name[128];
    char architecture[16];
} cuda_device;

/* Where an object's handle came from, and so who destroys it. */
typedef enum origin { ORIGIN_OWN, ORIGIN_KEPT, ORIGIN_ADOPTED } origin;

typedef struct cuda_fence {
    CUevent event;
    struct cuda_context *context;
    struct cuda_fence *next; /* while idle */
    atomic_uint references;
    origin origin;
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

enum { RING_SLOTS = 8 };

/* Pinned memory for staging.c. */
typedef struct ring {
    lock lock; /* held for a whole copy */
    struct cuda_context *context;
    char *memory;                   /* null until it is worth having */
    size_t missed_bytes;            /* copied without it */
    CUstream stream;                /* its last user */
    size_t turn;                    /* how many pieces it has taken */
    cuda_fence *fences[RING_SLOTS]; /* for the slots that the device may be using */
} ring;

enum { LAUNCHER_COUNT = 64 };

/* A graph of one kernel, for launcher.c. It changes under its lock. */
typedef struct launcher {
    lock lock;
    uint32_t heat;
    _Atomic uint64_t tag; /* half of `shape`, or zero while the place is empty */
    digest shape, arguments;
    bool is_set; /* to those two */
    _Atomic(CUgraphExec) executable;
    _Atomic(const struct cuda_module *) module; /* whose kernel it has */
    _Atomic(const struct cuda_stream *) user;   /* on which it may be running */
} launcher;

typedef struct launcher_table {
    bool enabled;
    atomic_bool opened;
    atomic_uint misses;
    CUgraph source; /* of them all */
    CUgraphNode node;
    launcher all[LAUNCHER_COUNT];
} launcher_table;

typedef struct cuda_context {
    CUcontext handle;
    origin origin;
    cuda_device *device;
    CUmodule fill_module;
    CUfunction fill_kernel;
    lock idle_lock;
    cuda_fence *idle[2]; /* untimed and timed */
    size_t idle_count;
    timeline timeline;
    ring rings[2]; /* for an upload and a download at once */
    launcher_table launchers;
} cuda_context;

typedef struct cuda_stream {
    CUstream handle;
    origin origin;
    cuda_context *context;
} cuda_stream;

typedef struct cuda_module {
    CUmodule handle;
    origin origin;
    cuda_context *context;
    lock reflecting;
    kernel_facts *kernels; /* null until reflected */
    size_t kernel_count;
} cuda_module;

/* While any thread captures a stream in CUDA's default mode, a wait or an allocation on another
 * thread fails and ruins the capture, unless that thread has opted out. The application cannot keep
 * falx's own threads from such calls, so they do. */
static inline bool context_enter(const cuda_context *context, falx_error **err) {
    exit_enter();
    if (thread_is_ours())
        driver.cuThreadExchangeStreamCaptureMode(&(unsigned){CU_STREAM_CAPTURE_MODE_RELAXED});
    if (CU(err, cuCtxPushCurrent_v2, context->handle)) return true;
    exit_leave();
    return false;
}

/* Returns `result`, so that `context_enter(...) && context_leave(work(...))` is a whole slot. */
static inline bool context_leave(bool result) {
    CUcontext left;
    driver.cuCtxPopCurrent_v2(&left);
    exit_leave();
    return result;
}

static inline bool is_capturing(CUstream stream) {
    unsigned status = 0;
    driver.cuStreamIsCapturing(stream, &status);
    return status != 0;
}

static inline uint64_t peer_bit(CUdevice device) { return UINT64_C(1) << (unsigned)device % 64; }

static inline CUdeviceptr device_address(const void *pointer) { return (uintptr_t)pointer; }

extern const module_ops cuda_module_ops;
extern const struct share_ops cuda_share_ops;
extern const stream_ops cuda_stream_ops;
extern const graph_ops cuda_graph_ops;
extern const interop_ops cuda_interop_ops;

/* Loading a kernel can wait for those that are running, so it must not be left to a launch. */
static inline bool kernel_load(CUmodule module, const char *symbol, CUfunction *kernel,
                               falx_error **err) {
    return CU(err, cuModuleGetFunction, kernel, module, symbol) &&
           (!driver.cuFuncLoad || CU(err, cuFuncLoad, *kernel));
}

/* ---- device.c -------------------------------------------------------------------------------- */

/* Takes a context that already exists, which is kept until it is adopted. Needs none current. */
cuda_context *context_around(cuda_device *device, CUcontext handle, falx_error **err);

/* ---- memory.c -------------------------------------------------------------------------------- */

/* Asks the driver, which also knows the memory that other libraries allocated. */
falx_memory_kind memory_kind_of(const void *pointer);

/* The device that has this device memory. */
CUdevice memory_owner_of(const void *pointer);

/* Slots of device_ops. */
void *memory_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err);
void memory_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes);
void *memory_import(native_context *native, void *memory, size_t bytes);
void memory_unimport(native_context *native, void *memory);

/* ---- stream.c -------------------------------------------------------------------------------- */

/* Says that, from now on, work on a stream may write ordinary memory after it has been issued. */
void expect_late_host_writes(void);

/* ---- launcher.c ------------------------------------------------------------------------------ */

/* May wait for running kernels. If it fails, there are fewer launchers or none. */
void launchers_open(cuda_context *context);
void launchers_close(cuda_context *context);

/* For one that is about to go, and whose work is over. */
void launchers_forget_stream(const cuda_stream *stream);
void launchers_forget_module(const cuda_module *module);

/* ---- staging.c ------------------------------------------------------------------------------- */

/* Gives back the context's pinned rings. Comes before fences_close. */
void rings_close(cuda_context *context);

/* ---- fill.c ---------------------------------------------------------------------------------- */

/* Loads the context's fill_module. */
bool fill_open(cuda_context *context, falx_error **err);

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
