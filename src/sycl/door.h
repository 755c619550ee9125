/* The door: Unified Runtime's entry points, which libsycl calls, over falx's public API.
 *
 * No loader or validation layer stands in front, so each entry point checks its own arguments.
 * A platform's handle is falx's own. The other handles wrap falx's, with what Unified Runtime keeps
 * and falx does not: counts that can be read, kernel arguments, and one program for each device.
 *
 * There is one door for each release of oneAPI. release.h has their differences. */
#pragma once

#include <falx/falx.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "release.h"

_Static_assert(UR_RESULT_ERROR_UNSUPPORTED_FEATURE == 44, "CMakeLists.txt has this number");

/* ---- Errors ---------------------------------------------------------------------------------- */

#define REQUIRE(condition, code)                         \
    do {                                                 \
        if (!(condition)) return UR_RESULT_ERROR_##code; \
    } while (0)
#define HANDLES(all) REQUIRE(all, INVALID_NULL_HANDLE)
#define POINTERS(all) REQUIRE(all, INVALID_NULL_POINTER)
#define ALLOCATED(pointer) REQUIRE(pointer, OUT_OF_HOST_MEMORY)
#define TRY(call)                   \
    do {                            \
        ur_result_t tried = (call); \
        if (tried) return tried;    \
    } while (0)

/* Frees the error, keeps its message for urAdapterGetLastError, and returns its code, which for a
 * wrong call is `invalid`. */
__attribute__((cold)) ur_result_t translate_error(falx_error *error, ur_result_t invalid);

static inline ur_result_t result_of(falx_error *error, ur_result_t invalid) {
    return error ? translate_error(error, invalid) : UR_RESULT_SUCCESS;
}
#define RESULT(error, invalid) result_of(error, UR_RESULT_ERROR_##invalid)

/* For a call whose refusal is an answer. Frees `refusal`, unless it tells that the host or the
 * system could not answer just now: then it goes to `err`. */
void keep_shortage(falx_error **err, falx_error *refusal);

/* A failure that libsycl reports with this message. */
ur_result_t explain(const char *message);

/* ---- Queries --------------------------------------------------------------------------------- */

/* The last three parameters of every query, which the macros below use by name. */
#define QUERY size_t room, void *out, size_t *needed

ur_result_t answer(const void *value, size_t bytes, QUERY);

#define BYTES(value, bytes) answer(value, bytes, room, out, needed)
#define VALUE(type, ...) BYTES(((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))
#define TEXT(text) BYTES(text, strlen(text) + 1)
#define FLAG(value) VALUE(ur_bool_t, (value) != 0)
#define U32(value) VALUE(uint32_t, (uint32_t)(value))
#define U64(...) VALUE(uint64_t, __VA_ARGS__)
#define HANDLE(value) VALUE(const void *, value)
/* For a name that has no answer. `last` is the highest that there is. */
#define UNANSWERED(name, last)                             \
    ((name) > (last) ? UR_RESULT_ERROR_INVALID_ENUMERATION \
                     : UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION)

/* The structure of this type in the chain that starts at `first`, or null. */
static inline const void *find_in_chain(const void *first, ur_structure_type_t type) {
    const ur_base_desc_t *link = first;
    while (link && link->stype != type) link = link->pNext;
    return link;
}

/* ---- Handles --------------------------------------------------------------------------------- */

/* Defines a handle's retain and release. */
#define COUNTED(retain, release, type, destroy)                                  \
    ur_result_t retain(type handle) {                                            \
        HANDLES(handle);                                                         \
        atomic_fetch_add_explicit(&handle->references, 1, memory_order_relaxed); \
        return UR_RESULT_SUCCESS;                                                \
    }                                                                            \
    ur_result_t release(type handle) {                                           \
        HANDLES(handle);                                                         \
        return --handle->references ? UR_RESULT_SUCCESS : destroy(handle);       \
    }

/* The first member of a handle that can also be OpenCL's: null until it is given out as one. */
typedef _Atomic(const void *) opencl_dispatch;

/* Functions to call when their owner goes, the newest first. */
typedef _Atomic(struct deleter *) deleters;
ur_result_t add_deleter(deleters *list, void (*call)(void *), void *user);
void run_deleters(deleters *list);

/* Lives as long as the process, as falx's devices do. */
struct ur_device_handle_t_ {
    opencl_dispatch opencl;
    atomic_uint references;
    falx_device *device;
    const falx_device_info *info;
    ur_device_handle_t parent;
    ur_device_partition_property_t partition; /* how it was cut from its parent */
    ur_device_handle_t next;
};

struct ur_context_handle_t_ {
    opencl_dispatch opencl;
    atomic_uint references;
    falx_context *context;
    deleters deleters;
    ur_usm_pool_handle_t default_pools; /* a list, one for each device that has needed it */
    uint32_t device_count;
    ur_device_handle_t devices[];
};

struct ur_queue_handle_t_ {
    atomic_uint references;
    falx_queue *queue;
    ur_context_handle_t context;
    ur_device_handle_t device;
    ur_queue_flags_t flags;
    atomic_bool may_assert;      /* of a command that has not been waited for, or its dependency */
    _Atomic(falx_queue *) clock; /* a profiling queue beside it, made for the first timestamp */
};

struct ur_event_handle_t_ {
    atomic_uint references;
    ur_command_t type;
    falx_event *event;
    ur_queue_handle_t queue;
    ur_context_handle_t context;
    bool holds_queue;       /* which it does only if it was made with the next one set */
    atomic_bool may_assert; /* its command or one before it, until it has been waited for */
};

struct ur_mem_handle_t_ {
    atomic_uint references;
    falx_buffer *buffer;
    ur_context_handle_t context;
    ur_mem_flags_t flags;
    size_t bytes;
    bool is_part;
};

struct ur_program_handle_t_ {
    opencl_dispatch opencl;
    atomic_uint references;
    ur_context_handle_t context;
    char *options;
    void *il; /* a copy of its SPIR-V, if it was made from that */
    size_t il_bytes;
    atomic_bool asserts;
    falx_program *programs[]; /* for each device of the context; null where it has no code */
};

struct ur_kernel_handle_t_ {
    opencl_dispatch opencl;
    atomic_uint references;
    ur_program_handle_t program;
    const falx_kernel_info *info; /* on one of the devices: for the name and the parameters */
    falx_arg *args;               /* of type FALX_TYPE_UNKNOWN until they are set */
    char *values;                 /* of structs and vectors, at their parameters' offsets */
    falx_kernel *kernels[];       /* as for the program */
};

extern struct ur_adapter_handle_t_ {
    atomic_uint references;
} the_adapter;

/* libsycl gives SPIR-V to no back ends but OpenCL and Level Zero, so every platform passes for the
 * one that this variable names. Zero if it names neither. */
#define BACKEND_VARIABLE "FALX_SYCL_BACKEND"
ur_backend_t claimed_backend(void);

/* Loads OpenCL's loader, if there is one: libsycl and dpctl only look whether it is there. */
void open_opencl(void);

/* An event that has none of falx's yet. Null without memory. */
ur_event_handle_t event_new(ur_queue_handle_t queue, ur_command_t type);

/* The caller frees the list. */
size_t list_devices(const char *selector, falx_device ***list, falx_error **err);

/* What urDeviceGet does, among the devices of this list. */
ur_result_t answer_devices(falx_device *const *list, size_t listed, ur_platform_handle_t platform,
                           ur_device_type_t type, uint32_t capacity, ur_device_handle_t *handles,
                           uint32_t *count);

/* The handle of a device that has one, from the context if that lists it. */
ur_device_handle_t device_handle(ur_context_handle_t context, const falx_device *device);

/* Zero if the device cannot be split so. */
ur_result_t count_parts(ur_device_handle_t device, const falx_partition_desc *desc, size_t *count);
/* The affinity domains that divide the device. */
ur_result_t splitting_domains(ur_device_handle_t device, ur_device_affinity_domain_flags_t *flags);

/* The index of the device in the context, or of its nearest ancestor there; -1 if there is none. */
int context_index(ur_context_handle_t context, ur_device_handle_t device);

/* The index of the executable that the device runs, its own or an ancestor's; -1 likewise. */
int executable_index(ur_program_handle_t program, ur_device_handle_t device);

/* A program for every device of the context. The descriptor gives only the code. */
ur_result_t program_create(ur_context_handle_t context, falx_program_desc desc,
                           ur_program_handle_t *handle);

/* The entry points that build for chosen devices, without the parameter that 2026 added. */
ur_result_t program_build(ur_program_handle_t program, uint32_t count, ur_device_handle_t *devices,
                          const char *options);
ur_result_t program_compile(ur_program_handle_t program, uint32_t count,
                            ur_device_handle_t *devices, const char *options);
ur_result_t program_link(ur_context_handle_t context, uint32_t device_count,
                         ur_device_handle_t *devices, uint32_t count,
                         const ur_program_handle_t *inputs, const char *options,
                         ur_program_handle_t *handle);

/* Null if the kernel was not built for the device. */
falx_kernel *kernel_on(ur_kernel_handle_t kernel, ur_device_handle_t device);

/* The argument for a buffer, which may be null. */
static inline falx_arg buffer_argument(ur_mem_handle_t memory, ur_mem_flags_t access) {
    falx_access_mode mode = access == UR_MEM_FLAG_READ_ONLY ? FALX_READ : FALX_READ_WRITE;
    return memory ? falx_use(memory->buffer, mode) : falx_ptr(NULL);
}

/* Every new executable is watched for failed assertions, and forgotten before its release. `index`
 * is its device's in the context. A check reports a failure and aborts. It follows the waits for
 * commands that may assert. */
void assertions_watch(ur_program_handle_t program, int index, falx_error **err);
void assertions_forget(falx_program *program);
void assertions_check(void);
