/* The door: Unified Runtime's entry points, which libsycl calls, over falx's public API.
 *
 * No loader or validation layer stands in front, so each entry point checks its own arguments.
 * A platform's and an event's handles are falx's own. The other handles wrap falx's, with what
 * Unified Runtime keeps and falx does not: counts that can be read, kernel arguments, and one
 * program for each device. */
#pragma once

#include <falx/falx.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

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

/* Lives as long as the process, as falx's devices do. */
struct ur_device_handle_t_ {
    atomic_uint references;
    falx_device *device;
    const falx_device_info *info;
    ur_device_handle_t parent;
    ur_device_partition_property_t partition; /* how it was cut from its parent */
    ur_device_handle_t next;
};

struct ur_context_handle_t_ {
    atomic_uint references;
    falx_context *context;
    uint32_t device_count;
    ur_device_handle_t devices[];
};

struct ur_queue_handle_t_ {
    atomic_uint references;
    falx_queue *queue;
    ur_context_handle_t context;
    ur_device_handle_t device;
    ur_queue_flags_t flags;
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
    atomic_uint references;
    ur_context_handle_t context;
    char *options;
    falx_program *programs[]; /* for each device of the context; null where it has no code */
};

struct ur_kernel_handle_t_ {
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

/* The handle of a device that has one, from the context if that lists it. */
ur_device_handle_t device_handle(ur_context_handle_t context, const falx_device *device);

/* Unified Runtime's flag for each falx_domain, and whether a domain divides the device. */
extern const ur_device_affinity_domain_flags_t domain_flags[FALX_DOMAIN_L1_CACHE + 1];
bool device_splits(ur_device_handle_t device, falx_domain domain);

/* The index of the device in the context, or of its nearest ancestor there; -1 if there is none. */
int context_index(ur_context_handle_t context, ur_device_handle_t device);

/* The index of the executable that the device runs, its own or an ancestor's; -1 likewise. */
int executable_index(ur_program_handle_t program, ur_device_handle_t device);

/* Null if the kernel was not built for the device. */
falx_kernel *kernel_on(ur_kernel_handle_t kernel, ur_device_handle_t device);

/* A new kernel that starts with this one's arguments. */
ur_result_t kernel_clone(ur_kernel_handle_t kernel, ur_kernel_handle_t *clone);

/* Every new executable is watched for failed assertions, and forgotten before its release. `index`
 * is its device's in the context. A check reports a failure and aborts; it follows every wait. */
void assertions_watch(falx_program *program, ur_context_handle_t context, int index,
                      falx_error **err);
void assertions_forget(falx_program *program);
void assertions_check(void);
