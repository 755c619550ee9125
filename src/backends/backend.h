/* The contract between the core and a back end.
 *
 * Back ends are thin: they find devices, allocate, load code and run commands. The core has
 * validated all that they receive, and owns ordering, pooling and reference counts. Every slot may
 * be called from any thread, from several at once, and while the process exits. Slots that take
 * `err` receive it unset.
 */
#pragma once

#include "backends/command.h"

/* Each back end has its own meaning for these, and casts them to its own types. */
typedef struct native_device native_device;
typedef struct native_context native_context; /* one device within one context */
typedef struct native_module native_module;
typedef struct native_stream native_stream;
typedef struct native_fence native_fence;

/* ---- Devices and memory ---------------------------------------------------------------------- */

#define FULL_ATOMICS \
    ((falx_atomics){FALX_ORDER_SEQ_CST, FALX_SCOPE_SYSTEM, FALX_ORDER_SEQ_CST, FALX_SCOPE_SYSTEM})

/* The core fills in the id, platform, parent and back end. It takes a vector width of zero for 1,
 * and knows the floating-point flags and atomics of every target but TARGET_DRIVER. */
typedef struct found_device {
    native_device *native;
    falx_device_info info;
    target target;
    bool hides_variables; /* module_ops.variable does not work */
} found_device;

/* Lives as long as the process, with all that it points to. */
typedef struct found_platform {
    falx_platform_info info;
    const found_device *devices;
    size_t device_count; /* at least one */
    const struct found_platform *next;
} found_platform;

typedef struct device_ops {
    /* Called once. Opens the driver, or says why the back end is absent and what would help. */
    const found_platform *(*discover)(falx_error **err);
    /* Optional. Says, without opening a driver, whether one might find a GPU. */
    bool (*may_have_gpu)(void);
    native_context *(*open)(native_device *device, falx_error **err);
    void (*close)(native_context *context);

    /* Whole driver allocations, for the core's pool: `bytes` is a multiple of 64 KiB. The core pads
     * and asks again if `alignment` was not met. Exhaustion is FALX_NO_MEMORY. */
    void *(*allocate)(native_context *context, falx_memory_kind kind, size_t bytes,
                      size_t alignment, falx_error **err);
    void (*deallocate)(native_context *context, falx_memory_kind kind, void *memory, size_t bytes);
    /* Optional. True if an allocation of this kind moves between host and devices as a whole, so
     * that blocks must not share one. */
    bool (*keeps_apart)(native_context *context, falx_memory_kind kind);

    /* Optional, both or neither. `domains` says how many compute units each group of a domain has,
     * in the order of the units, and returns the number of groups. `carve` makes a device of a run
     * of units, which lives as long as the process; `part` starts as a copy of the parent. */
    size_t (*domains)(native_device *device, falx_domain domain, uint32_t *counts);
    bool (*carve)(found_device *part, uint32_t first, uint32_t count, falx_error **err);
    bool carves_any_run; /* so `carve` fails only for want of resources */

    /* Optional. Makes ordinary host memory reachable by the device, and returns its address there.
     * Null, which is no error, if it cannot. `unimport` is optional too. */
    void *(*import)(native_context *context, void *memory, size_t bytes);
    void (*unimport)(native_context *context, void *memory);

    /* Optional, both or neither. For two different devices; the core tracks what is enabled. */
    bool (*peer_can)(native_device *device, native_device *peer, falx_peer_ability ability);
    bool (*peer_set)(native_context *context, native_context *peer, bool enabled, falx_error **err);

    /* How many work-items to put in a group when the launch leaves it open. */
    uint32_t default_group_size;
} device_ops;

/* ---- Code ------------------------------------------------------------------------------------ */

typedef struct code_span {
    const void *data;
    size_t bytes;
} code_span;

typedef struct module_ops {
    /* Loads the compiler's output for the device's target, or links and loads a vendor's code. Each
     * load has variables of its own. Bad code is FALX_BUILD, with the driver's log. */
    native_module *(*load)(native_context *context, const code_span *pieces, size_t count,
                           falx_error **err);
    /* Called only when none of the module's kernels is running. */
    void (*unload)(native_module *module);
    /* Fills in `native` and `max_group_size` for facts.symbol, and corrects the memory sizes. */
    bool (*bind)(native_module *module, function *function, falx_error **err);
    /* A variable's address on the device, and its size if the driver knows that, else 0.
     * FALX_NOT_FOUND if there is none. */
    void *(*variable)(native_module *module, const char *symbol, size_t *bytes, falx_error **err);
    /* Optional. The kernels of a vendor's code as the driver sees them, lent by the module. */
    bool (*reflect)(native_module *module, const kernel_facts **kernels, size_t *count,
                    falx_error **err);
} module_ops;

/* ---- Running commands: a back end has one of these two --------------------------------------- */

/* A command that an executor has been given. It belongs to the core and outlives the run. */
typedef struct work {
    command command;
    const void *owner; /* the core's to use */
    struct work *next; /* the executor's to use */
    /* Optional. Called once, by the thread that takes the first piece. */
    void (*begin)(struct work *work);
    /* Called once, by the thread that did the last piece, with an error to keep or null. */
    void (*finish)(struct work *work, falx_error *error);
} work;

/* A thread that waits, and can work meanwhile. */
typedef struct waiter {
    bool (*is_over)(const struct waiter *waiter);
    /* Asked only about work that has not finished. */
    bool (*awaits)(const struct waiter *waiter, const work *work);
    void (*sleep)(const struct waiter *waiter); /* until the wait is over */
} waiter;

/* Up to this weight a command takes a few microseconds, and is not worth sharing among threads. */
enum { BRIEF_WEIGHT = 200000 };

/* For devices that run on the host's cores. The core hands over commands when they are ready. */
typedef struct executor_ops {
    /* An upper bound on the command's work, in the compiler's unit of cost. UINT64_MAX if there is
     * none, or if the command must not run on a thread that the executor did not make. */
    uint64_t (*weigh)(const command *c);
    /* Runs the command on this thread. */
    bool (*run)(const command *command, falx_error **err);
    bool (*start)(native_context *context, work *work, falx_error **err);
    /* Works on what the waiter awaits. Returns when the wait is over. */
    void (*assist)(native_context *context, const waiter *waiter);
} executor_ops;

typedef enum progress { PROGRESS_PENDING, PROGRESS_DONE, PROGRESS_FAILED } progress;

/* For devices that keep order themselves. A stream runs commands one after another, without a
 * flush; a fence marks a point in one. */
typedef struct stream_ops {
    native_stream *(*create)(native_context *context, falx_error **err);
    /* Optional, for a driver that must know in advance that fences will be timed. */
    native_stream *(*create_timed)(native_context *context, falx_error **err);
    /* Called when the stream has drained and its fences are released. */
    void (*destroy)(native_stream *stream);
    /* Never called with an empty command. May wait for the stream's earlier work. */
    bool (*issue)(native_stream *stream, const command *command, falx_error **err);
    bool (*drain)(native_stream *stream, falx_error **err);

    native_fence *(*mark)(native_stream *stream, bool timed, falx_error **err);
    /* Optional. False if streams of `context` cannot wait for this fence of `source`, which is null
     * if it has yet to be marked. The core then waits on the host. */
    bool (*can_follow)(native_context *context, native_context *source, native_fence *fence);
    /* Makes later commands wait for a fence of any stream of this back end. */
    bool (*follow)(native_stream *stream, native_fence *fence, falx_error **err);
    progress (*poll)(native_fence *fence, falx_error **err);
    bool (*await)(native_fence *fence, falx_error **err);
    /* When a timed fence was reached, on clock_now's scale. Called once it has been. */
    bool (*time)(native_fence *fence, uint64_t *ns, falx_error **err);
    /* The fence need not have been reached. */
    void (*release)(native_fence *fence);
} stream_ops;

/* ---- Graphs, for a back end with streams ----------------------------------------------------- */

/* A graph that is ready to run, as a COMMAND_GRAPH, on any stream of its context. */
typedef struct native_graph native_graph;
/* What a driver has captured. */
typedef struct native_capture native_capture;

/* Its command may be empty, a call, or a graph made by `instantiate`. */
typedef struct graph_item {
    const command *command;
    const uint32_t *after; /* distinct earlier items */
    uint32_t after_count;
} graph_item;

typedef struct graph_ops {
    /* False for a command that must be issued by itself, as one that takes work on the host. */
    bool (*holds)(native_context *context, const command *c);
    /* Takes linear time. Keeps no pointer to the items or their commands. */
    native_graph *(*build)(native_context *context, const graph_item *items, size_t count,
                           falx_error **err);
    /* Gives an item a new command, for the runs issued from now on. False if the graph must be
     * built again instead, and is as it was. Never called during an `issue` of the graph. */
    bool (*update)(native_graph *graph, size_t item, const command *c);
    /* Runs that were issued still finish. Does not wait. */
    void (*destroy)(native_graph *graph);

    /* The rest is optional, for FALX_FEATURE_NATIVE_RECORDING. Between begin and end, which may be
     * on different threads, `issue`, `mark` and `follow` are captured, and other threads and
     * streams work as usual. A stream that follows a captured fence joins the capture. Ending ends
     * it for all of them, even if it fails; a branch that has not joined is FALX_RUNTIME. */
    bool (*begin_capture)(native_stream *stream, falx_error **err);
    native_capture *(*end_capture)(native_stream *stream, falx_error **err);
    size_t (*capture_size)(native_capture *capture); /* in nodes */
    bool (*capture_dot)(native_capture *capture, const char *path, bool verbose, falx_error **err);
    native_graph *(*instantiate)(native_context *context, native_capture *capture,
                                 falx_error **err);
    /* Graphs made from it stay usable. */
    void (*release_capture)(native_capture *capture);
} graph_ops;

/* ---- The driver's own handles ---------------------------------------------------------------- */

typedef enum native_kind {
    NATIVE_PLATFORM, /* of a native_device; zero if the driver has none */
    NATIVE_DEVICE,
    NATIVE_CONTEXT,
    NATIVE_STREAM,
    NATIVE_FENCE,
    NATIVE_MODULE,
    NATIVE_KERNEL, /* a function's `native`; never wrapped */
    NATIVE_MEMORY, /* only for `adopt`, which gets the handle that was enclosed */
} native_kind;

typedef struct interop_ops {
    /* `native` is a native_device, native_context and so on. */
    uintptr_t (*handle_of)(native_kind kind, void *native);
    /* A context on a native_device, or a stream, fence or module in a native_context. A handle that
     * belongs elsewhere, as far as the driver can tell, is FALX_INVALID. The result is destroyed
     * through the usual slot, which neither touches nor destroys the handle unless it is adopted.
     */
    void *(*wrap)(native_kind kind, void *within, uintptr_t handle, falx_error **err);
    void (*adopt)(native_kind kind, void *native);
    /* Optional, for drivers whose contexts span devices. Opens another device, or a sub-device, in
     * a wrapped context. The two may be closed in either order. */
    native_context *(*extend)(native_context *wrapped, native_device *device, falx_error **err);
    /* The size of the device allocation that starts at `memory`, else FALX_INVALID. */
    bool (*measure)(native_context *context, void *memory, size_t *bytes, falx_error **err);
    /* Both instead of `measure`, for a driver whose memory handles are not addresses. `enclose`
     * gives a handle an address, which `deallocate` takes back; `expose` turns one into a handle.
     */
    void *(*enclose)(native_context *context, uintptr_t handle, size_t *bytes, falx_error **err);
    uintptr_t (*expose)(native_context *context, void *memory, falx_error **err);
} interop_ops;

typedef struct backend {
    const device_ops *devices;
    const module_ops *modules;
    const executor_ops *executor;
    const stream_ops *streams;
    const graph_ops *graphs;       /* optional */
    const interop_ops *interop;    /* optional */
    const struct share_ops *share; /* for FALX_FEATURE_IPC_MEMORY: see share.h */
} backend;

extern const backend cpu_backend;
extern const backend cuda_backend;
extern const backend level_zero_backend;
extern const backend opencl_backend;

/* The instruction set of this host, for compiling without a device. */
target cpu_host_target(void);
