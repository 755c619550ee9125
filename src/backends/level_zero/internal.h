/* What the files of the Level Zero back end share.
 *
 * A session is one context of the driver. Unless a context is wrapped, all devices and contexts of
 * a platform share one session, so that events pass among them.
 *
 * Level Zero counts no references, and forbids destroying or reusing what the device may still
 * touch. So events and graphs are `held`: each stream keeps a reference for every use that it was
 * given, until it is known to have got past it.
 */
#pragma once

#include <sys/queue.h>

#include "backends/backend.h"
#include "backends/level_zero/loader.h"
#include "base/arena.h"
#include "base/array.h"
#include "base/sync.h"
#include "base/util.h"

/* The most alignment that every driver grants. */
enum { ZERO_ALIGNMENT = 64 * 1024 };

typedef struct zero_platform {
    found_platform found;
    ze_driver_handle_t handle;
    newer_calls newer;
    bool opens_handles;
    lock lock; /* of `shared` and its count */
    struct session *shared;
    char version[24];
    char driver_version[24];
} zero_platform;

typedef struct zero_device {
    ze_device_handle_t handle;
    zero_platform *platform;
    struct zero_device *root;
    struct zero_device *parts;
    uint32_t part_count;
    falx_device_info info;
    uint32_t ordinal; /* of its compute engines */
    uint32_t max_groups[3];
    size_t max_pattern;
    double tick_ns;
    uint64_t tick_mask;
    bool mutable_lists;
    bool shares_concurrently; /* the host can use a shared allocation while kernels do */
    bool passes_descriptors;  /* exports and imports memory as a dma-buf */
    bool has_strangers;       /* of a root: other devices whose memory it cannot reach */
    char name[ZE_MAX_DEVICE_NAME];
    char architecture[16];
} zero_device;

/* Where an object's handle came from, and so who destroys it. */
typedef enum handle_origin { HANDLE_OWN, HANDLE_KEPT, HANDLE_ADOPTED } handle_origin;

typedef enum fence_kind { FENCE_PLAIN, FENCE_TIMED, FENCE_CAPTURED, FENCE_KINDS } fence_kind;

typedef struct peering {
    const zero_device *device;
    const zero_device *owner; /* of the memory that `device` may use */
} peering;

typedef struct session {
    ze_context_handle_t handle;
    handle_origin origin;
    zero_platform *platform;
    size_t users;
    atomic_uint captures;   /* that are going on */
    atomic_bool exposed;    /* the application may allocate and free in it too */
    _Atomic uint64_t frees; /* by falx, each counted before it is made */
    lock fence_lock;
    struct fence_pool *pools;
    struct zero_fence *idle[FENCE_KINDS];
    struct zero_fence *orphans; /* adopted, released, and not yet reached */
    lock memory_lock;
    LIST_HEAD(, tract) tracts;
    ARRAY_OF(peering) peerings;
} session;

typedef struct zero_context {
    session *session;
    zero_device *device;
} zero_context;

static inline const newer_calls *newer_of(const zero_context *context) {
    return &context->device->platform->newer;
}

typedef struct held {
    atomic_uint references;
    void (*destroy)(struct held *thing);
} held;

static inline void held_drop(held *thing) {
    if (atomic_fetch_sub(&thing->references, 1) == 1) thing->destroy(thing);
}

/* One moment on both clocks. */
typedef struct clock_pair {
    uint64_t ns;
    uint64_t ticks;
} clock_pair;

typedef struct zero_fence {
    held held;
    ze_event_handle_t event;
    session *session;
    struct zero_stream *stream; /* null if it is wrapped or captured */
    struct zero_fence *next;    /* while it is idle or an orphan */
    handle_origin origin;
    fence_kind kind;
    bool used; /* since the event was last reset */
    atomic_bool reached;
    /* If timed: where the device writes its clock, and what to measure that against. */
    uint64_t *ticks;
    clock_pair base;
    uint64_t marked_ns;
} zero_fence;

/* A command list that commands are being appended to. */
typedef struct zero_list {
    ze_command_list_handle_t handle;
    const zero_context *context;
    bool in_order; /* by the driver's own doing */
} zero_list;

typedef struct stream_use {
    held *thing;
    zero_fence *signal; /* set if the use is to signal `thing` */
} stream_use;

typedef struct zero_stream {
    zero_list list;
    handle_origin origin;
    atomic_bool exposed; /* the application may append to it too */
    lock lock;           /* of the list and all below */
    /* Oldest first, from at[first] on. Counting from the stream's start, at[0] is use `base`. */
    ARRAY_OF(stream_use) uses;
    size_t first;
    uint64_t base;
    uint64_t sealed;   /* uses before this one are covered by a drain that has begun */
    size_t unsignaled; /* uses since the last signal */
    uint64_t timed_marks;
    clock_pair clocks;
} zero_stream;

typedef struct zero_module {
    const zero_context *context;
    handle_origin origin;
    struct zero_kernel *kernels;
    arena memory;
    size_t count;
    ze_module_handle_t handles[];
} zero_module;

/* The driver keeps a launch's settings in the kernel, so only those that changed are sent. With a
 * pointer, Intel's driver keeps its allocation too, so after a free all are sent again. */
typedef struct zero_kernel {
    ze_kernel_handle_t handle;
    struct zero_kernel *next;
    atomic_bool exposed; /* the application may change them too */
    lock lock;
    bool known;     /* the driver has all that is below */
    uint64_t frees; /* the session's, at the last launch */
    uint32_t group_size[3];
    uint32_t offset[3];
    uint64_t local_bytes;
    char arguments[]; /* packed */
} zero_kernel;

extern const module_ops zero_module_ops;
extern const stream_ops zero_stream_ops;
extern const graph_ops zero_graph_ops;
extern const interop_ops zero_interop_ops;
extern const struct share_ops zero_share_ops;

/* ---- discover.c ------------------------------------------------------------------------------ */

const found_platform *zero_discover(falx_error **err);
/* True if the handle is of this device, or of a part of it. */
bool device_contains(const zero_device *d, ze_device_handle_t handle);
/* The root device that this handle is, or is a part of. Null if falx does not use it. */
zero_device *root_with(const zero_platform *platform, ze_device_handle_t handle);
/* True if `device` can work on the device memory of `owner`. */
bool device_reaches(const zero_device *device, const zero_device *owner);

/* ---- context.c ------------------------------------------------------------------------------- */

/* Takes a context that already exists, which is kept until it is adopted. */
zero_context *zero_context_around(zero_device *device, ze_context_handle_t handle,
                                  falx_error **err);
zero_context *zero_context_in(session *s, zero_device *device, falx_error **err);

/* ---- memory.c -------------------------------------------------------------------------------- */

typedef enum tract_kind {
    TRACT_ALLOCATED, /* device memory that zeMemFree gives back */
    TRACT_EXPORTED,  /* likewise, with an IPC handle */
    TRACT_OPENED,
    TRACT_IMPORTED,
} tract_kind;

/* Memory that the session must know again. */
typedef struct tract {
    tract_kind kind;
    char *start;
    size_t bytes;
    const zero_device *device;
    ze_ipc_mem_handle_t handle;
    LIST_ENTRY(tract) in_session;
} tract;

/* Notes device memory and makes it resident wherever it may be used. Frees it on failure. */
void *tract_admit(const zero_context *context, tract e, falx_error **err);
/* `extension` is chained to the descriptor. The memory is not admitted yet. */
void *device_allocate(const zero_context *context, size_t bytes, const void *extension,
                      falx_error **err);

/* Asks the driver, which also knows the memory that other libraries allocated. `owner` gets the
 * root of device memory, or null. */
bool memory_describe(const zero_context *context, const void *pointer, ze_memory_type_t *type,
                     zero_device **owner, falx_error **err);

/* Slots of device_ops. */
void *zero_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                    falx_error **err);
void zero_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes);
void *zero_import(native_context *native, void *memory, size_t bytes);
void zero_unimport(native_context *native, void *memory);
bool zero_peer_set(native_context *native, native_context *peer, bool enabled, falx_error **err);

/* ---- fence.c --------------------------------------------------------------------------------- */

/* Not signaled, and with one reference. */
zero_fence *fence_obtain(session *s, fence_kind kind, falx_error **err);
zero_fence *fence_around(session *s, ze_event_handle_t event, falx_error **err);
progress fence_poll(zero_fence *fence, falx_error **err);
bool fence_await(zero_fence *fence, falx_error **err);
void fence_pools_close(session *s);

/* ---- stream.c -------------------------------------------------------------------------------- */

/* Takes an immediate list that already exists, which is kept until it is adopted. */
zero_stream *stream_around(const zero_context *context, ze_command_list_handle_t handle,
                           falx_error **err);
/* These three need the stream's lock. A use is noted after it is appended, in room made before. */
bool stream_make_room(zero_stream *stream, falx_error **err);
void stream_note(zero_stream *stream, held *thing);
bool stream_is_capturing(const zero_stream *stream);

/* ---- append.c and launch.c ------------------------------------------------------------------- */

/* Makes what is appended next follow all before it. */
static inline bool list_order(const zero_list *list, falx_error **err) {
    return list->in_order || ZE(err, zeCommandListAppendBarrier, list->handle, NULL, 0, NULL);
}

/* Any command but a graph. The caller orders it against the commands around it. */
bool list_append(const zero_list *list, const command *c, falx_error **err);
bool append_launch(const zero_list *list, const command *c, falx_error **err);
/* Gives the launch with this id in a mutable list the arguments and range of `c`. */
bool mutate_launch(const zero_list *list, uint64_t id, const command *c);

/* ---- detour.c -------------------------------------------------------------------------------- */

/* The devices that must read and write for a copy or fill, where the context's own cannot. */
typedef struct detour {
    zero_device *reader;
    zero_device *writer;
} detour;

bool detour_find(const zero_context *context, const command *c, detour *way, falx_error **err);
/* Returns when the command is done. */
bool detour_run(const zero_context *context, const command *c, detour way, falx_error **err);

/* ---- graph.c --------------------------------------------------------------------------------- */

bool graph_issue(zero_stream *stream, native_graph *native, falx_error **err);

/* ---- module.c -------------------------------------------------------------------------------- */

/* With room for `count` handles. */
zero_module *module_new(const zero_context *context, size_t count, falx_error **err);
