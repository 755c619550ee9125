/* What the files of the OpenCL back end share.
 *
 * Unless a context is wrapped, work happens in one cl_context that holds all of a platform's
 * devices, so that they share events and host memory.
 *
 * The core addresses all memory by pointer. A cl_mem has no address, so it gets a stand-in: a range
 * of addresses that is reserved and never mapped, and is turned back at each command.
 *
 * falx holds one reference to each handle that it uses, wrapped ones too.
 */
#pragma once

#include <stdlib.h>
#include <sys/queue.h>

#include "backends/backend.h"
#include "backends/opencl/driver.h"
#include "base/array.h"
#include "base/sync.h"
#include "base/util.h"

/* What falx's allocations are made of. */
typedef enum memory_model {
    MODEL_BUFFERS,
    MODEL_COARSE_SVM,
    MODEL_FINE_SVM,
    MODEL_USM
} memory_model;

typedef struct opencl_platform {
    cl_platform_id handle;
    opencl_extensions calls;
    memory_model model; /* the best that all its devices have */
    /* falx allocates for Intel's runtime for CPUs itself, which takes half a microsecond longer
     * over a command that uses memory of its own. PoCL 7 has system SVM too, but crashes in filling
     * it. */
    bool uses_host_memory;
    cl_device_id *devices;
    cl_uint device_count;
    lock guard; /* of `shared`, and of the count of users of each realm */
    struct realm *shared;
} opencl_platform;

typedef struct opencl_device {
    cl_device_id handle;
    opencl_platform *platform;
    unsigned version; /* 10 * major + minor */
    bool is_cpu;
    bool reaches_host;        /* kernels can use ordinary memory */
    bool shares_concurrently; /* the host can use shared USM while kernels run */
    bool reads_ahead;         /* see copy_in_order */
    bool has_sub_groups;
    size_t base_alignment;
} opencl_device;

typedef struct region {
    char *start;
    size_t bytes;
    falx_memory_kind kind;
    cl_mem buffer; /* if the addresses are a stand-in */
} region;

/* A part of a cl_mem that the application has been lent. */
typedef struct lent_part {
    const char *start;
    cl_mem buffer;
} lent_part;

/* A cl_context, and what falx has allocated in it. */
typedef struct realm {
    cl_context handle;
    size_t users;
    lock guard;
    ARRAY_OF(region) regions; /* in order of address */
    ARRAY_OF(lent_part) lent;
    atomic_bool has_outside_work; /* a queue has been yielded, or a queue or event wrapped */
    atomic_size_t stand_ins;
    _Atomic uint64_t changes; /* to the regions, counted from 1 */
} realm;

typedef struct opencl_context {
    opencl_device *device;
    realm *realm;
    _Atomic int64_t clock_offset; /* from the device's clock to the host's */
} opencl_context;

typedef struct opencl_stream {
    cl_command_queue handle;
    opencl_context *context;
    lock guard;
    cl_event last; /* null, or of the last command that was enqueued: see stream.c */
    LIST_ENTRY(opencl_stream) link; /* see exit.c */
} opencl_stream;

typedef struct opencl_fence {
    cl_event event;
    opencl_context *context;
    uint64_t marked_ns[2]; /* if timed: the host's clock just before and after it was queued */
    _Atomic uint64_t reached_ns; /* once it has been asked for */
} opencl_fence;

typedef struct opencl_kernel {
    cl_kernel handle;
    struct opencl_kernel *next;
    atomic_bool yielded;  /* so the application may set its arguments too */
    lock guard;           /* of the rest, and held until the driver has captured a launch */
    uint64_t declared_at; /* its realm's `changes` when it was last told of the regions */
    uint64_t set_at;      /* and when it was given the arguments below; 0 if it has others */
    uint64_t local_bytes;
    char arguments[];
} opencl_kernel;

typedef struct opencl_module {
    cl_program handle;
    opencl_context *context;
    lock guard;
    opencl_kernel *kernels;
    char *names; /* null until reflected */
    ARRAY_OF(kernel_facts) reflected;
} opencl_module;

static inline const opencl_platform *platform_of(const opencl_context *context) {
    return context->device->platform;
}

extern const module_ops opencl_module_ops;
extern const stream_ops opencl_stream_ops;
extern const graph_ops opencl_graph_ops;
extern const interop_ops opencl_interop_ops;

/* ---- discover.c ------------------------------------------------------------------------------ */

const found_platform *opencl_discover(falx_error **err);

/* A property that is a number or a set of flags. Zero if the driver does not know it. */
uint64_t opencl_device_number(cl_device_id device, cl_device_info name);

/* ---- device.c -------------------------------------------------------------------------------- */

/* Retains the handle. */
opencl_context *opencl_context_around(opencl_device *device, cl_context handle, falx_error **err);
/* Opens a device in a realm that is in use. */
opencl_context *opencl_context_join(opencl_device *device, realm *r, falx_error **err);

/* ---- exit.c ---------------------------------------------------------------------------------- */

/* Every stream is on the list from when it has a handle until it gives that up. */
void streams_add(opencl_stream *stream);
void streams_remove(opencl_stream *stream);

/* ---- memory.c -------------------------------------------------------------------------------- */

/* Slots of device_ops and interop_ops. */
void *opencl_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err);
void opencl_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes);
void *opencl_import(native_context *native, void *memory, size_t bytes);
uintptr_t opencl_expose(native_context *native, void *memory, falx_error **err);

/* Gives a cl_mem a stand-in. On success the reference is the region's. */
void *region_stand_in(realm *r, cl_mem buffer, size_t bytes, falx_error **err);
/* All zeros if the address is in none. */
region region_find(realm *r, const void *address);
/* A reference to a cl_mem that starts at an address within a stand-in. */
cl_mem region_part(const region *whole, const char *start, falx_error **err);
/* Tells a kernel of all the SVM that it might reach through pointers in memory. */
bool regions_declare(realm *r, opencl_kernel *kernel, falx_error **err);

/* Likewise all zeros unless the address is in a stand-in, and quick where there are none. */
static inline region stand_in_find(realm *r, const void *address) {
    region found = r->stand_ins ? region_find(r, address) : (region){0};
    return found.buffer ? found : (region){0};
}

/* ---- Commands. None of these flushes. -------------------------------------------------------- */

bool opencl_enqueue(const opencl_stream *stream, const command *c, falx_error **err);
/* These two give the command's event if `done` is not null. The second is for one row that is in no
 * stand-in, and does not wait unless the device has only buffers. */
bool opencl_launch(const opencl_stream *stream, const command *c, cl_event *done, falx_error **err);
bool opencl_copy_pointers(const opencl_stream *stream, char *to, const char *from, size_t bytes,
                          cl_event *done, falx_error **err);
bool opencl_copy(const opencl_stream *stream, const copy_command *copy, falx_error **err);
bool opencl_fill(const opencl_stream *stream, const command *c, falx_error **err);
bool opencl_replay(const opencl_stream *stream, native_graph *native, falx_error **err);
