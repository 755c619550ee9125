/* clang-format off */
/* falx: the SYCL runtime model as one C library.
 *
 * Open a device, make a queue on it, build a program, allocate memory, and submit commands:
 *
 *     falx_error *err = NULL;
 *     falx_device *device = falx_device_open(NULL, &err);
 *     falx_queue *queue = falx_queue_create(device, NULL, &err);
 *     falx_program *program = falx_build(device,
 *         FALX_DESC(falx_program_desc, .opencl_c = source), &err);
 *     float *x = falx_alloc(device, FALX_MEMORY_SHARED, n, sizeof *x, &err);
 *     falx_launch(queue, FALX_DESC(falx_launch_desc,
 *         .kernel = falx_program_kernel(program, "scale", &err),
 *         .global = {n}, FALX_ARGS(falx_ptr(x), falx_f32(2))), NULL, &err);
 *     if (!falx_queue_wait(queue, &err)) puts(falx_error_message(err));
 *
 * These rules hold for every call:
 *
 * Errors       A call that can fail takes `err` last. On failure it returns false, null or zero,
 *              changes nothing, and stores an error there. While *err is set, calls do nothing, so
 *              a sequence needs one check. Calls that give something back (release, free, close,
 *              unmap, ending a recording) act even then. `err` itself may be null.
 * Ownership    Create, open, build, link and finalize return a reference, which the caller
 *              releases. All else is lent. Objects keep alive what they depend on, and so do
 *              submitted commands. Retain and release accept null.
 * Descriptors  Each starts with its own size. Zero means default, and so does a null descriptor
 *              where every field has one. They are copied during the call.
 * Threads      Every object may be used from any thread, and from several at once.
 * Fork         In a child forked after first use, calls fail with FALX_RUNTIME.
 *
 * The sections build on each other: errors, devices, contexts, unified memory, buffers, programs,
 * queues, events, commands, sharing between processes, graphs, and helpers for arguments. A first
 * program needs neither contexts, buffers, events, sharing nor graphs.
 */
/* clang-format on */
#ifndef FALX_FALX_H
#define FALX_FALX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The version of this header. */
#define FALX_VERSION "0.1.0"

/* The version of the library that is loaded. */
const char *falx_version(void);

/* Objects are opaque. Two pointers are equal only if they are the same object. */
typedef struct falx_error falx_error;
typedef struct falx_platform falx_platform;
typedef struct falx_device falx_device;
typedef struct falx_context falx_context;
typedef struct falx_queue falx_queue;
typedef struct falx_event falx_event;
typedef struct falx_program falx_program;
typedef struct falx_kernel falx_kernel;
typedef struct falx_buffer falx_buffer;
typedef struct falx_graph falx_graph;
typedef struct falx_node falx_node;
typedef struct falx_input falx_input;
typedef struct falx_plan falx_plan;
typedef struct falx_signal falx_signal;

/* A pointer to a descriptor that lives until the end of the enclosing block. This macro and those
 * built like it are for C; C++ fills the structs itself. */
#define FALX_DESC(type, ...) (&(const type){.struct_size = sizeof(type), __VA_ARGS__})

/* Two initializers: a pointer to the listed items, and their count in the field that follows. */
#define FALX_LIST(field, count_field, type, ...) \
    .field = (type const[]){__VA_ARGS__},        \
    .count_field = sizeof((type const[]){__VA_ARGS__}) / sizeof(type)

/* ---- Errors ---------------------------------------------------------------------------------- */

/* The class of an error. */
typedef uint32_t falx_code;
enum {
    FALX_OK,
    FALX_INVALID,     /* the call was wrong */
    FALX_UNSUPPORTED, /* the device or falx lacks the feature */
    FALX_RUNTIME,     /* a driver, the system or a running command failed */
    FALX_BUILD,       /* a program did not compile or link; the message has the log */
    FALX_NO_MEMORY,
    FALX_NOT_FOUND,
    FALX_PERMISSION,
};

/* "invalid", "no-memory" and so on. */
const char *falx_code_name(falx_code code);
/* FALX_OK and "" for a null error. */
falx_code falx_error_code(const falx_error *error);
const char *falx_error_message(const falx_error *error);
/* Stores a new error unless *err is set. This is how a host task fails. */
void falx_error_set(falx_error **err, falx_code code, const char *message);
/* Accepts null. Clear the slot before using it again. */
void falx_error_free(falx_error *error);

/* Receives the errors of commands that failed while running. The error is lent. */
typedef void (*falx_error_handler)(const falx_error *error, void *user);

/* ---- Platforms and devices ------------------------------------------------------------------- */

typedef uint32_t falx_backend;
enum {
    FALX_BACKEND_CPU,
    FALX_BACKEND_CUDA,
    FALX_BACKEND_LEVEL_ZERO,
    FALX_BACKEND_OPENCL,
    FALX_BACKEND_COUNT
};

/* The name that selectors use, such as "native_cpu"; null for an unknown back end. */
const char *falx_backend_name(falx_backend id);
/* True if the back end has a visible device. Otherwise the error says why it has none. */
bool falx_backend_probe(falx_backend id, falx_error **err);

typedef uint32_t falx_device_type;
enum { FALX_DEVICE_CPU = 1, FALX_DEVICE_GPU };

/* What a device can do, as bits. */
typedef uint64_t falx_features;
enum {
    FALX_FEATURE_FP16 = 1 << 0,
    FALX_FEATURE_FP64 = 1 << 1,
    FALX_FEATURE_ATOMIC64 = 1 << 2,
    FALX_FEATURE_DEVICE_MEMORY = 1 << 3,
    FALX_FEATURE_HOST_MEMORY = 1 << 4,
    FALX_FEATURE_SHARED_MEMORY = 1 << 5,
    FALX_FEATURE_INTEGRATED = 1 << 6, /* the device and the host share physical memory */
    FALX_FEATURE_ERROR_CORRECTION = 1 << 7,
    FALX_FEATURE_NATIVE_RECORDING = 1 << 8,
    FALX_FEATURE_IPC_MEMORY = 1 << 9,
    FALX_FEATURE_IPC_SIGNALS = 1 << 10,
    FALX_FEATURE_SPIRV = 1 << 11,        /* without it, programs come from OpenCL C alone */
    FALX_FEATURE_VARIABLES = 1 << 12,    /* program-scope variables have addresses for the host */
    FALX_FEATURE_HOST_ATOMICS = 1 << 13, /* atomics on host memory hold against the host's too */
    FALX_FEATURE_ORDINARY_MEMORY = 1 << 14, /* kernels can use any memory of the process */
};

/* What floating-point arithmetic offers, as bits. Conversions can name any rounding regardless. */
typedef uint32_t falx_float_flags;
enum {
    FALX_FLOAT_SUBNORMALS = 1 << 0,
    FALX_FLOAT_INF_NAN = 1 << 1,
    FALX_FLOAT_ROUND_TO_NEAREST = 1 << 2,
    FALX_FLOAT_ROUND_TO_ZERO = 1 << 3,
    FALX_FLOAT_ROUND_TO_INF = 1 << 4, /* up and down */
    FALX_FLOAT_FMA = 1 << 5,
    FALX_FLOAT_EXACT_DIVIDE_SQRT = 1 << 6, /* with -cl-fp32-correctly-rounded-divide-sqrt */
    FALX_FLOAT_SOFTWARE = 1 << 7,          /* even addition is emulated */
};

/* How a device computes with one scalar type. All zero if it lacks the type. */
typedef struct falx_arithmetic {
    uint32_t preferred_width; /* of the vectors to write in a kernel; 1 for scalars */
    uint32_t native_width;    /* of the hardware's vectors */
    falx_float_flags flags;
} falx_arithmetic;

/* A device that has one of these orders or scopes also has the weaker and narrower ones. */
typedef uint32_t falx_order;
enum { FALX_ORDER_RELAXED = 1, FALX_ORDER_ACQ_REL, FALX_ORDER_SEQ_CST };

typedef uint32_t falx_scope;
enum { FALX_SCOPE_WORK_GROUP = 1, FALX_SCOPE_DEVICE, FALX_SCOPE_SYSTEM };

/* The strongest order and the widest scope that atomic operations may name, and that fences may.
 * The system scope covers the host only with FALX_FEATURE_HOST_ATOMICS. */
typedef struct falx_atomics {
    falx_order order;
    falx_scope scope;
    falx_order fence_order;
    falx_scope fence_scope;
} falx_atomics;

/* What the compute units of a sub-device have in common. */
typedef uint32_t falx_domain;
enum {
    FALX_DOMAIN_NEXT = 1, /* the first of those below that splits the device */
    FALX_DOMAIN_NUMA,
    FALX_DOMAIN_L3_CACHE,
    FALX_DOMAIN_L2_CACHE,
    FALX_DOMAIN_L1_CACHE,
};

/* Info structs are lent for the life of their object, never change, and grow only at the end. */
typedef struct falx_platform_info {
    falx_backend backend;
    const char *name;
    const char *vendor;
    const char *version;
} falx_platform_info;

typedef struct falx_device_info {
    const char *id; /* such as "cuda:0": for a listed device, a selector for exactly it */
    const char *name;
    const char *vendor;
    const char *driver_version;
    const char *architecture; /* such as "sm_90" or "avx2" */
    falx_platform *platform;
    falx_device *parent; /* null for a root device */
    falx_backend backend;
    falx_device_type type;
    falx_features features;
    uint32_t vendor_id;
    uint32_t compute_units;
    uint32_t clock_mhz; /* 0 if unknown */
    uint32_t sub_group_size;
    uint32_t other_sub_group_sizes; /* that a kernel may require: powers of two, or-ed together */
    uint32_t max_group_size;        /* work-items in a work-group, in all and by dimension */
    uint32_t max_group_extent[3];
    uint32_t max_argument_bytes;
    uint32_t base_alignment; /* in bytes */
    uint32_t cache_line_bytes;
    uint32_t timer_resolution_ns;
    uint64_t cache_bytes;
    uint64_t local_memory_bytes;
    uint64_t global_memory_bytes;
    uint64_t max_allocation_bytes;
    uint32_t device_id;            /* on the PCI bus; 0 if unknown */
    falx_arithmetic arithmetic[8]; /* by falx_type, from FALX_TYPE_I8 to FALX_TYPE_F64 */
    falx_atomics atomics;
    uint32_t first_unit; /* of a sub-device: where its compute units start among its parent's */
    falx_domain domain;  /* the widest that splits its parent into it and others; 0 if none does */
} falx_device_info;

/* The list calls return how many there are, and lend the first `capacity` for the life of the
 * process. Only devices that ONEAPI_DEVICE_SELECTOR admits are visible; it is read once, at first
 * use. `filter` has the same syntax and narrows the list further; null admits all. A driver is
 * opened only if both can match it. */
size_t falx_platform_list(falx_platform **platforms, size_t capacity, falx_error **err);
size_t falx_device_list(const char *filter, falx_device **devices, size_t capacity,
                        falx_error **err);

/* Takes the place of ONEAPI_DEVICE_SELECTOR, for a runtime on top of falx that gives the variable
 * its own meaning. Only before any other call has looked for devices. */
bool falx_device_set_visible(const char *filter, falx_error **err);

/* Opens the first GPU that `filter` admits, else the first CPU, else fails with FALX_NOT_FOUND. */
falx_device *falx_device_open(const char *filter, falx_error **err);
falx_device *falx_device_retain(falx_device *device);
void falx_device_release(falx_device *device);

/* These lend the info structs above. */
const falx_platform_info *falx_platform_describe(falx_platform *platform, falx_error **err);
const falx_device_info *falx_device_describe(falx_device *device, falx_error **err);

/* ---- Sub-devices and peers ------------------------------------------------------------------- */

/* Exactly one of `equally`, `counts` and `domain` is given. */
typedef struct falx_partition_desc {
    size_t struct_size;
    uint32_t equally; /* as many parts of this many compute units as fit */
    falx_domain domain;
    const uint32_t *counts; /* the compute units of each part */
    size_t count;
} falx_partition_desc;

#define FALX_COUNTS(...) FALX_LIST(counts, count, uint32_t, __VA_ARGS__)

/* Lists sub-devices, each with cores of its own. They belong to every context that their parent is
 * in, and run its programs. The same compute units are the same device, however they were asked
 * for. With no capacity, this only asks whether it can be split so. */
size_t falx_device_partition(falx_device *device, const falx_partition_desc *desc,
                             falx_device **parts, size_t capacity, falx_error **err);

typedef uint32_t falx_peer_ability;
enum {
    FALX_PEER_ACCESS = 1,
    FALX_PEER_ATOMICS, /* at system scope, while the peer uses the memory too */
};

/* Whether `device` can be given this use of `peer`'s device memory. False, with no error, for the
 * same device or one of another back end. */
bool falx_peer_can(falx_device *device, falx_device *peer, falx_peer_ability ability,
                   falx_error **err);
/* Lets `device`'s kernels use `peer`'s memory of the same context. One-way, and for every context
 * that is not wrapped. Copies between the two work without it. */
bool falx_peer_enable(falx_device *device, falx_device *peer, falx_error **err);
bool falx_peer_disable(falx_device *device, falx_device *peer, falx_error **err);

/* ---- Contexts -------------------------------------------------------------------------------- */

/* A context is a set of devices of one platform that share memory and programs. Wherever a
 * descriptor leaves its context null, the device's default context serves. */
typedef struct falx_context_desc {
    size_t struct_size;
    falx_device *const *devices;
    size_t device_count;
    falx_error_handler on_error; /* for queues that have no handler */
    void *user;
} falx_context_desc;

#define FALX_DEVICES(...) FALX_LIST(devices, device_count, falx_device *, __VA_ARGS__)

typedef struct falx_context_info {
    falx_platform *platform;
    falx_atomics atomics; /* what all of its devices have */
} falx_context_info;

falx_context *falx_context_create(const falx_context_desc *desc, falx_error **err);
falx_context *falx_context_retain(falx_context *context);
void falx_context_release(falx_context *context);

/* The default context, which holds every visible device of the platform. */
falx_context *falx_device_context(falx_device *device, falx_error **err);
/* Lent for the life of the context. */
const falx_context_info *falx_context_describe(falx_context *context, falx_error **err);
/* Returns how many devices the context has, and lends the first `capacity`. */
size_t falx_context_devices(falx_context *context, falx_device **devices, size_t capacity,
                            falx_error **err);

/* ---- Unified memory -------------------------------------------------------------------------- */

typedef uint32_t falx_memory_kind;
enum {
    FALX_MEMORY_UNKNOWN,
    FALX_MEMORY_DEVICE, /* for its device alone */
    FALX_MEMORY_HOST,   /* for the host and every device of the context */
    FALX_MEMORY_SHARED, /* for the host and its device; it moves to where it is used */
};

typedef uint32_t falx_alloc_flags;
enum {
    FALX_ALLOC_ZEROED = 1 << 0,    /* for falx_graph_alloc */
    FALX_ALLOC_SHAREABLE = 1 << 1, /* device memory for falx_ipc_export; it is not pooled */
};

typedef struct falx_alloc_desc {
    size_t struct_size;
    falx_context *context;
    falx_memory_kind kind;
    size_t bytes;
    size_t alignment; /* a power of two up to 1 GiB; by default, that of any type that fits */
    falx_alloc_flags flags;
} falx_alloc_desc;

/* Uninitialized memory from a pool, for falx_free. A size of zero gives null and no error. */
void *falx_alloc(falx_device *device, falx_memory_kind kind, size_t count, size_t size,
                 falx_error **err);
void *falx_alloc_with(falx_device *device, const falx_alloc_desc *desc, falx_error **err);

/* Never waits, and is safe straight after a submission: the memory stays as it is until every
 * command submitted before this call has finished. */
bool falx_free(void *pointer, falx_error **err);

/* What `pointer` points into. Outside the allocations of `context` (null: of any context) the kind
 * is FALX_MEMORY_UNKNOWN, and the other two fail. Host memory has the context's first device. */
falx_memory_kind falx_pointer_kind(falx_context *context, const void *pointer, falx_error **err);
falx_device *falx_pointer_device(falx_context *context, const void *pointer, falx_error **err);
void *falx_pointer_base(falx_context *context, const void *pointer, size_t *bytes,
                        falx_error **err);

/* ---- Buffers --------------------------------------------------------------------------------- */

/* A buffer belongs to no context. Commands say how they access it, and falx orders them and moves
 * the bytes that are stale. Where a device can reach host memory, nothing moves at all. */
typedef uint32_t falx_buffer_flags;
enum {
    FALX_BUFFER_HOST_READ_ONLY = 1 << 0, /* the attached memory is never written */
    FALX_BUFFER_NO_IMPORT = 1 << 1,      /* devices work on a copy of ordinary attached memory */
    FALX_BUFFER_IN_HOST_MEMORY = 1 << 2, /* discrete devices act as integrated, if they can */
};

/* With neither `data` nor `host`, the contents start unspecified. */
typedef struct falx_buffer_desc {
    size_t struct_size;
    size_t bytes;
    const void *data; /* copied during the call */
    void *host;       /* attached: the buffer's until its release, and then has its contents */
    falx_buffer_flags flags;
    falx_device *device; /* optional: gets its storage, and the contents, at once */
    falx_context *context;
} falx_buffer_desc;

falx_buffer *falx_buffer_create(const falx_buffer_desc *desc, falx_error **err);
/* Shares a range of its parent's storage. Sub-buffers that do not overlap are independent. A device
 * can use one whose offset is a multiple of its base_alignment. */
falx_buffer *falx_buffer_create_sub(falx_buffer *parent, size_t offset, size_t bytes,
                                    falx_error **err);
falx_buffer *falx_buffer_retain(falx_buffer *buffer);
/* The last release waits for the buffer's commands if it has attached memory, a write-back
 * destination, or has met a native handle that the application keeps. Otherwise it never waits.
 * Sub-buffers and open host accesses count as references. Fails if the write-back does. */
bool falx_buffer_release(falx_buffer *buffer, falx_error **err);

/* Where the last release puts the contents, if anything had write access; null for nowhere. */
bool falx_buffer_set_write_back(falx_buffer *buffer, void *destination, falx_error **err);
/* In bytes. */
size_t falx_buffer_size(falx_buffer *buffer, falx_error **err);

/* What a device works on. Only with the last two are bytes ever copied. */
typedef uint32_t falx_storage;
enum {
    FALX_STORAGE_NONE,        /* the device has not used the buffer */
    FALX_STORAGE_HOST,        /* host memory that falx allocated */
    FALX_STORAGE_UNIFIED,     /* the attached memory, which is unified memory */
    FALX_STORAGE_IMPORTED,    /* the attached memory, which is ordinary */
    FALX_STORAGE_HOST_COPY,   /* host memory, because the attached memory could not be imported */
    FALX_STORAGE_DEVICE_COPY, /* device memory */
};

/* Where the buffer is for this device. */
falx_storage falx_buffer_storage(falx_buffer *buffer, falx_device *device, falx_error **err);
/* The bytes that have been, or are about to be, moved between the buffer's copies. */
uint64_t falx_buffer_bytes_moved(falx_buffer *buffer, falx_error **err);

typedef uint32_t falx_access_mode;
enum {
    FALX_READ = 1 << 0,
    FALX_WRITE = 1 << 1, /* what is not written stays */
    FALX_READ_WRITE = FALX_READ | FALX_WRITE,
    FALX_NO_INIT = 1 << 2, /* with FALX_WRITE: the range's old contents may be dropped */
    FALX_OVERWRITE = FALX_WRITE | FALX_NO_INIT,
};

#define FALX_TO_END SIZE_MAX

/* The range limits what moves. For ordering, an access counts as one of the whole buffer: a reader
 * waits for the last writer, and a writer for that and all readers since. */
typedef struct falx_access {
    falx_buffer *buffer;
    falx_access_mode mode;
    size_t offset;
    size_t bytes; /* or FALX_TO_END */
} falx_access;

/* Opening waits, and returns the start of the range with its current contents. Until that pointer
 * is closed, commands and host accesses that conflict with it are held. */
void *falx_buffer_open(const falx_access *access, falx_error **err);
bool falx_buffer_close(falx_buffer *buffer, void *pointer, falx_error **err);

/* ---- Programs -------------------------------------------------------------------------------- */

/* A program is code for one device of one context. Its state says what can be done with it. */
typedef uint32_t falx_program_state;
enum {
    FALX_PROGRAM_IL = 1,     /* OpenCL C, SPIR-V or PTX: compile it or build it */
    FALX_PROGRAM_NATIVE,     /* a saved or vendor's binary: build it, or link several */
    FALX_PROGRAM_OBJECT,     /* link it */
    FALX_PROGRAM_EXECUTABLE, /* has kernels, variables and a binary */
    FALX_PROGRAM_FAILED,     /* has only its log */
};

typedef uint32_t falx_build_flags;
enum {
    FALX_BUILD_OPEN_SYMBOLS = 1 << 0, /* leave imports for falx_program_link_dynamic */
    /* Lets falx leave the kernels to be built one by one, each when falx_program_kernel first asks
     * for it. It does so if they are many, or if one is unsupported. Not with the flag above. */
    FALX_BUILD_KERNELS_APART = 1 << 1,
};

/* A header in memory, which `#include` finds before any file of that name. */
typedef struct falx_header {
    const char *name; /* a relative path, such as "util.h" or "math/util.h" */
    const char *text;
} falx_header;

/* The code is given by exactly one of `opencl_c`, `code` and `path`. */
typedef struct falx_program_desc {
    size_t struct_size;
    falx_context *context;
    const char *opencl_c;
    const void *code; /* SPIR-V, PTX, a cubin or a saved binary, told apart by content */
    size_t code_bytes;
    const char *path;    /* a file that holds any of these */
    const char *name;    /* what messages call the code; by default the path */
    const char *options; /* as in OpenCL, such as "-DN=4 -I 'my headers' -cl-std=CL3.0" */
    falx_build_flags flags;
    const falx_header *headers; /* only OpenCL C uses them */
    size_t header_count;
} falx_program_desc;

#define FALX_HEADERS(...) FALX_LIST(headers, header_count, falx_header, __VA_ARGS__)

typedef struct falx_link_desc {
    size_t struct_size;
    falx_program *const *inputs;
    size_t input_count;
    falx_build_flags flags;
} falx_link_desc;

#define FALX_INPUTS(...) FALX_LIST(inputs, input_count, falx_program *, __VA_ARGS__)

/* Creates and builds in one step. A program that does not build gives null. */
falx_program *falx_build(falx_device *device, const falx_program_desc *desc, falx_error **err);

/* Creating only takes the code, and leaves the program in the IL or native state. */
falx_program *falx_program_create(falx_device *device, const falx_program_desc *desc,
                                  falx_error **err);
falx_program *falx_program_retain(falx_program *program);
void falx_program_release(falx_program *program);

/* Sets a SPIR-V specialization constant of a program in the IL state. */
bool falx_program_set_constant(falx_program *program, uint32_t id, const void *value, size_t bytes,
                               falx_error **err);
/* The size that such a constant's value must have. Zero, with no error, if there is none. */
size_t falx_program_constant_size(falx_program *program, uint32_t id, falx_error **err);
/* These move the program to the object or executable state. `options` follow the descriptor's. */
bool falx_program_compile(falx_program *program, const char *options, falx_error **err);
bool falx_program_build(falx_program *program, const char *options, falx_error **err);
/* Makes a new executable and leaves the inputs as they are. A link that fails with FALX_BUILD
 * still returns a program, in the failed state, to read the log from and to release. */
falx_program *falx_program_link(const falx_link_desc *desc, falx_error **err);
/* Resolves the open symbols of these executables among themselves. */
bool falx_program_link_dynamic(falx_program *const *programs, size_t count, falx_error **err);

falx_program_state falx_program_get_state(falx_program *program, falx_error **err);
/* The compiler's messages, warnings included. Works while *err is set. */
const char *falx_program_log(falx_program *program);
/* Bytes to store, which any later falx opens through falx_program_desc.code. */
const void *falx_program_binary(falx_program *program, size_t *bytes, falx_error **err);
/* The address of a program-scope variable on the device, to use with falx_copy. */
void *falx_program_variable(falx_program *program, const char *name, size_t *bytes,
                            falx_error **err);

/* Kernels live as long as their program. They hold no arguments, so threads can share them. An
 * unknown name is FALX_NOT_FOUND. */
falx_kernel *falx_program_kernel(falx_program *program, const char *name, falx_error **err);
/* Builds none: of one that is yet to be built apart, only the name and the program are known. */
size_t falx_program_kernels(falx_program *program, falx_kernel **kernels, size_t capacity,
                            falx_error **err);

/* Integers go by width alone: SPIR-V does not record their sign. */
typedef uint32_t falx_type;
enum {
    FALX_TYPE_UNKNOWN, /* a parameter of which only the size is known, as in PTX */
    FALX_TYPE_I8,
    FALX_TYPE_I16,
    FALX_TYPE_I32,
    FALX_TYPE_I64,
    FALX_TYPE_F16,
    FALX_TYPE_F32,
    FALX_TYPE_F64,
    FALX_TYPE_POINTER, /* to global or constant memory */
    FALX_TYPE_LOCAL,   /* a pointer to local memory, sized by the launch */
    FALX_TYPE_BYTES,   /* a struct or vector */
    FALX_TYPE_BUFFER,  /* an argument only: an access, for a pointer parameter */
    FALX_TYPE_INPUT,   /* an argument only: an input of a graph */
};

typedef struct falx_parameter {
    const char *name; /* "" if the code does not say */
    falx_type type;
    uint32_t bytes;
    uint32_t offset; /* in the kernel's packed arguments */
} falx_parameter;

/* What a built kernel takes, and its limits on its device. */
typedef struct falx_kernel_info {
    const char *name;
    falx_program *program;
    const falx_parameter *parameters;
    uint32_t parameter_count;
    uint32_t max_group_size;
    uint32_t required_group_size[3]; /* zeros if any will do */
    uint32_t preferred_group_multiple;
    uint32_t sub_group_size;
    uint32_t required_sub_group_size; /* zero if any will do */
    uint32_t max_sub_groups;
    uint64_t local_bytes;   /* declared in the kernel, for each work-group */
    uint64_t private_bytes; /* for each work-item */
} falx_kernel_info;

const falx_kernel_info *falx_kernel_describe(falx_kernel *kernel, falx_error **err);

/* ---- Compiling without a device, and the cache ----------------------------------------------- */

typedef struct falx_translate_desc {
    size_t struct_size;
    const falx_program_desc *const *inputs;
    size_t input_count;
    const char *target; /* "cpu" (the default) gives a saved binary, "spirv" SPIR-V, "sm_NN" PTX */
    falx_build_flags flags;
} falx_translate_desc;

typedef struct falx_translation {
    const void *code;
    size_t code_bytes;
    const char *log;
} falx_translation;

/* Compiles and links the inputs into code that falx_program_desc.code accepts. */
falx_translation *falx_translate(const falx_translate_desc *desc, falx_error **err);
void falx_translation_free(falx_translation *translation);

/* The cache of compiled programs on disk. Any output may be null. The folder's name is lent for the
 * life of the process. */
bool falx_cache_usage(const char **folder, uint64_t *entries, uint64_t *bytes, uint64_t *limit,
                      falx_error **err);
bool falx_cache_clear(falx_error **err);

/* ---- Queues ---------------------------------------------------------------------------------- */

typedef uint32_t falx_queue_flags;
enum {
    FALX_QUEUE_OUT_OF_ORDER = 1 << 0, /* only events and barriers order its commands */
    FALX_QUEUE_PROFILING = 1 << 1,    /* its events have times */
};

typedef struct falx_queue_desc {
    size_t struct_size;
    falx_context *context;
    falx_queue_flags flags;
    falx_error_handler on_error;
    void *user;
} falx_queue_desc;

typedef struct falx_queue_info {
    falx_device *device;
    falx_context *context;
    falx_queue_flags flags;
} falx_queue_info;

/* By default a queue is in order: each command starts when the one before it has finished. */
falx_queue *falx_queue_create(falx_device *device, const falx_queue_desc *desc, falx_error **err);
falx_queue *falx_queue_retain(falx_queue *queue);
/* Neither waits nor cancels: what was submitted still runs. */
void falx_queue_release(falx_queue *queue);
/* Lent for the life of the queue. */
const falx_queue_info *falx_queue_describe(falx_queue *queue, falx_error **err);

/* Waits for every command submitted so far, then does as falx_queue_check. */
bool falx_queue_wait(falx_queue *queue, falx_error **err);

/* Whether every command submitted so far has finished or failed. Never waits. */
bool falx_queue_is_idle(falx_queue *queue, falx_error **err);

/* Reports, once, the commands that have failed: to the queue's handler, else to the context's,
 * else by failing with the first. Commands that depend on a failed one are skipped, and fail too.
 * On an in-order queue that is every command submitted until the failure has been reported. */
bool falx_queue_check(falx_queue *queue, falx_error **err);

/* ---- Events ---------------------------------------------------------------------------------- */

typedef uint32_t falx_event_state;
enum { FALX_EVENT_SUBMITTED = 1, FALX_EVENT_RUNNING, FALX_EVENT_COMPLETE, FALX_EVENT_FAILED };

typedef uint32_t falx_moment;
enum { FALX_TIME_SUBMIT, FALX_TIME_START, FALX_TIME_END };

/* An event stands for one command, and comes from its falx_sync. Releasing it cancels nothing. */
falx_event *falx_event_retain(falx_event *event);
void falx_event_release(falx_event *event);

/* Waits for the event's command. If that failed, reports it as falx_queue_check would. */
bool falx_event_wait(falx_event *event, falx_error **err);
/* Waits, and says how the command ended. A failure is left for the queue to report. */
falx_event_state falx_event_await(falx_event *event, falx_error **err);
/* These two never wait. The queue is lent. */
falx_event_state falx_event_get_state(falx_event *event, falx_error **err);
falx_queue *falx_event_queue(falx_event *event, falx_error **err);
/* Nanoseconds on CLOCK_MONOTONIC. Needs a profiling queue, and waits until the time is known. */
uint64_t falx_event_time(falx_event *event, falx_moment moment, falx_error **err);

/* ---- Commands -------------------------------------------------------------------------------- */

/* Submitting never waits for the host, and work proceeds without a flush. A command too small to
 * repay waking a thread may be finished when its call returns.
 *
 * Each command takes one of these, or null for no waits and no event. */
typedef struct falx_sync {
    size_t struct_size;
    falx_event *const *after; /* from any queue, context or back end */
    size_t after_count;
    falx_event **event; /* receives a reference to the command's event; untouched on failure */

    /* The rest is for a graph's builder, but `node` also for a recording queue. */
    falx_node **node; /* receives the command's node */
    falx_node *const *after_nodes;
    size_t after_node_count;
    falx_node *alternative_to; /* adds no node, but another kernel or host task to this one */
    bool after_leaves;         /* follows every node that has no successor yet */
} falx_sync;

#define FALX_SYNC(...) FALX_DESC(falx_sync, __VA_ARGS__)
#define FALX_AFTER(...) FALX_LIST(after, after_count, falx_event *, __VA_ARGS__)
#define FALX_AFTER_NODES(...) FALX_LIST(after_nodes, after_node_count, falx_node *, __VA_ARGS__)

/* An argument of a kernel. The helpers at the end of this header fill one. */
typedef struct falx_arg {
    falx_type type;
    falx_access_mode mode; /* for a buffer, like the next two */
    size_t offset;
    size_t bytes; /* also for FALX_TYPE_LOCAL and FALX_TYPE_BYTES */
    union {
        uint64_t bits; /* integers and half, in the low bits */
        float f32;
        double f64;
        const void *pointer; /* also where the bytes are, and the buffer or input */
    } value;
} falx_arg;

typedef struct falx_launch_desc {
    size_t struct_size;
    falx_kernel *kernel;
    size_t global[3]; /* dimension 0 varies fastest, as in OpenCL */
    size_t local[3];  /* must divide `global`; zeros leave the choice to falx */
    size_t offset[3];
    /* By default, up to the last non-zero size in `global`. A zero within them runs no item, so
     * set this where a size beyond the first may be zero. */
    uint32_t dimensions;
    const falx_arg *args;
    size_t arg_count;
} falx_launch_desc;

#define FALX_ARGS(...) FALX_LIST(args, arg_count, falx_arg, __VA_ARGS__)

/* Arguments are checked against the kernel's signature. Raw bytes are checked by size alone. */
bool falx_launch(falx_queue *queue, const falx_launch_desc *desc, const falx_sync *sync,
                 falx_error **err);

/* A work-group size that suits the descriptor's kernel and range on the queue's device: the one
 * that the kernel requires, or else one that divides the range. */
bool falx_suggest_group_size(falx_queue *queue, const falx_launch_desc *desc, size_t local[3],
                             falx_error **err);

/* ---- Copies, fills and hints ----------------------------------------------------------------- */

/* Either side may be unified or ordinary memory. The two must not overlap. */
bool falx_copy(falx_queue *queue, void *to, const void *from, size_t bytes, const falx_sync *sync,
               falx_error **err);

typedef struct falx_strided_desc {
    size_t struct_size;
    void *to;
    const void *from;
    size_t extent[3];   /* bytes in a row, rows, slices; give 1 for those not used */
    size_t to_pitch[2]; /* bytes from row to row, and from slice to slice; by default no gap */
    size_t from_pitch[2];
    falx_buffer *to_buffer; /* in place of `to` */
    falx_buffer *from_buffer;
    size_t to_offset; /* within the buffer, or from the pointer */
    size_t from_offset;
} falx_strided_desc;

/* Copies a rectangle or a box, to and from pointers or buffers. */
bool falx_copy_strided(falx_queue *queue, const falx_strided_desc *desc, const falx_sync *sync,
                       falx_error **err);

/* Writes `count` copies of a pattern of 1 to 128 bytes. */
bool falx_fill(falx_queue *queue, void *to, const void *pattern, size_t pattern_bytes, size_t count,
               const falx_sync *sync, falx_error **err);

typedef struct falx_fill_desc {
    size_t struct_size;
    void *to;
    const void *pattern;
    size_t pattern_bytes;
    size_t extent[3]; /* as for a copy; a row is a whole number of patterns */
    size_t pitch[2];
    falx_buffer *buffer; /* in place of `to` */
    size_t offset;
} falx_fill_desc;

/* Fills a rectangle or a box, at a pointer or in a buffer. */
bool falx_fill_strided(falx_queue *queue, const falx_fill_desc *desc, const falx_sync *sync,
                       falx_error **err);

/* The common cases of those two for buffers. */
bool falx_buffer_read(falx_queue *queue, void *to, falx_buffer *from, size_t offset, size_t bytes,
                      const falx_sync *sync, falx_error **err);
bool falx_buffer_write(falx_queue *queue, falx_buffer *to, size_t offset, const void *from,
                       size_t bytes, const falx_sync *sync, falx_error **err);
bool falx_buffer_fill(falx_queue *queue, falx_buffer *to, const void *pattern, size_t pattern_bytes,
                      const falx_sync *sync, falx_error **err);

/* Returns the start of the range, which the host may use from the end of this command until the
 * unmap. A mapping holds nothing back, so no command in between may write the range, or read it if
 * it is mapped for writing. With attached memory, the pointer is into that. */
void *falx_map(falx_queue *queue, const falx_access *access, const falx_sync *sync,
               falx_error **err);
bool falx_unmap(falx_queue *queue, falx_buffer *buffer, void *pointer, const falx_sync *sync,
                falx_error **err);

typedef uint32_t falx_advice;
enum {
    FALX_ADVICE_NONE, /* withdraws earlier advice */
    FALX_ADVICE_READ_MOSTLY,
    FALX_ADVICE_PREFER_DEVICE,
    FALX_ADVICE_PREFER_HOST,
};

/* Hints about unified memory, for the queue's device. They never change data. */
bool falx_prefetch(falx_queue *queue, const void *pointer, size_t bytes, const falx_sync *sync,
                   falx_error **err);
bool falx_advise(falx_queue *queue, const void *pointer, size_t bytes, falx_advice advice,
                 const falx_sync *sync, falx_error **err);

/* ---- Barriers and host tasks ----------------------------------------------------------------- */

/* Later commands of the queue wait for the barrier. It waits for the events in `sync`, or, if
 * `after` is null, for all earlier commands of the queue. */
bool falx_barrier(falx_queue *queue, const falx_sync *sync, falx_error **err);

typedef struct falx_host_task_desc {
    size_t struct_size;
    /* Runs on a thread of falx's, and may block and submit commands. It fails by setting *err. */
    void (*run)(void *user, falx_error **err);
    void *user;
    /* Called once when an accepted task needs `user` no more, also if it was skipped. */
    void (*dispose)(void *user);
    const falx_access *accesses;
    size_t access_count;
    void **pointers; /* receives, during the call, where `run` will find each access's range */
    /* A promise that `run` is quick, does not fail, and calls neither falx nor a driver. A native
     * recording takes only such a task. */
    bool plain;
} falx_host_task_desc;

#define FALX_ACCESSES(...) FALX_LIST(accesses, access_count, falx_access, __VA_ARGS__)

/* Runs a function of the host's as a command, in order with the others. */
bool falx_host_task(falx_queue *queue, const falx_host_task_desc *desc, const falx_sync *sync,
                    falx_error **err);

/* ---- Sharing between processes --------------------------------------------------------------- */

/* Plain bytes, to carry by any means to a process of the same user on the same machine, or to use
 * in this one. Whoever opens them passes their length too, so that a short read is caught. */
typedef struct falx_ipc_handle {
    unsigned char bytes[48];
} falx_ipc_handle;

/* `pointer` is anywhere in memory allocated with FALX_ALLOC_SHAREABLE. The handle exposes that
 * whole allocation and nothing else. Each call makes a new one. */
bool falx_ipc_export(const void *pointer, falx_ipc_handle *handle, falx_error **err);
/* For the exporter of memory or a signal: the handle can be opened no more. What is open stays so.
 * Freeing the memory, or releasing the signal, withdraws all its handles. */
bool falx_ipc_withdraw(const falx_ipc_handle *handle, falx_error **err);

/* The exported address, as device memory of `context` (null: the default one). A handle that is
 * damaged, stale or another back end's is FALX_INVALID. */
void *falx_ipc_open(falx_device *device, falx_context *context, const void *handle,
                    size_t handle_bytes, falx_error **err);
/* Once for each open. As falx_free does, it spares the commands submitted so far. */
bool falx_ipc_close(void *pointer, falx_error **err);

/* A signal is the event that processes share. Any of them may raise it, again and again, and each
 * raise takes the next number, from 1 on. It has no times. */
falx_signal *falx_signal_create(falx_device *device, falx_error **err);
/* Not for a signal that was opened. */
bool falx_signal_export(falx_signal *signal, falx_ipc_handle *handle, falx_error **err);
/* Opens a signal that falx_signal_export gave a handle for. */
falx_signal *falx_signal_open(falx_device *device, const void *handle, size_t handle_bytes,
                              falx_error **err);
falx_signal *falx_signal_retain(falx_signal *signal);
void falx_signal_release(falx_signal *signal);

/* Submits a barrier whose completion other processes see, and returns its number. */
uint64_t falx_signal_raise(falx_queue *queue, falx_signal *signal, const falx_sync *sync,
                           falx_error **err);

/* In place of a number: the latest raise submitted so far. With none, the wait is complete. */
#define FALX_LATEST UINT64_MAX

/* These wait for one raise: with a barrier, on the host, or not at all. The wait fails if the raise
 * is skipped, or its process ends first. The raise need not have been submitted yet, as long as the
 * other side has the signal: the creator, or, for the creator, anyone who opened it. */
bool falx_signal_follow(falx_queue *queue, falx_signal *signal, uint64_t number,
                        const falx_sync *sync, falx_error **err);
bool falx_signal_wait(falx_signal *signal, uint64_t number, falx_error **err);
falx_event_state falx_signal_get_state(falx_signal *signal, uint64_t number, falx_error **err);

/* ---- Graphs ---------------------------------------------------------------------------------- */

/* A graph is a set of commands and the order among them, for one device of one context. Finalizing
 * it gives a plan, which can be replayed any number of times. The short way to one: */
bool falx_record_begin(falx_queue *queue, falx_error **err);
falx_plan *falx_record_end(falx_queue *queue, falx_error **err);

/* Runs the plan as one command. Runs of one plan never overlap. In a graph it is a sub-graph node,
 * which later updates of the plan do not reach. */
bool falx_replay(falx_queue *queue, falx_plan *plan, const falx_sync *sync, falx_error **err);

typedef uint32_t falx_graph_flags;
enum {
    /* The driver records, so work issued on the queue's native handle is captured too. */
    FALX_GRAPH_NATIVE = 1 << 0,
    FALX_GRAPH_NO_CYCLE_CHECK = 1 << 1, /* a cycle is then found at finalize */
};

typedef struct falx_graph_desc {
    size_t struct_size;
    falx_context *context;
    falx_graph_flags flags;
} falx_graph_desc;

falx_graph *falx_graph_create(falx_device *device, const falx_graph_desc *desc, falx_error **err);
falx_graph *falx_graph_retain(falx_graph *graph);
/* The last release ends the graph's recordings. Its plans stay usable. */
void falx_graph_release(falx_graph *graph);

/* Between these two, commands submitted to the queues become nodes and do not run. Their events
 * serve only to order other recorded commands; a queue that is given one starts to record too.
 * With no queues, falx_graph_end ends all of the graph's recordings. */
bool falx_graph_begin(falx_graph *graph, falx_queue *const *queues, size_t count, falx_error **err);
bool falx_graph_end(falx_graph *graph, falx_queue *const *queues, size_t count, falx_error **err);
bool falx_queue_is_recording(falx_queue *queue, falx_error **err);
/* Lends the graph that the queue records into. */
falx_graph *falx_queue_graph(falx_queue *queue, falx_error **err);

/* A queue, lent by the graph, for adding nodes explicitly: each command given to it becomes a node
 * that follows only what its falx_sync and its buffer accesses say. */
falx_queue *falx_graph_builder(falx_graph *graph, falx_error **err);
bool falx_graph_add_edge(falx_graph *graph, falx_node *from, falx_node *to, falx_error **err);

/* These add a node through a builder or a recording queue. The memory is for the nodes between its
 * allocation and its free, and may be that of an allocation which is freed before. It lives as long
 * as the graph or its plan. */
bool falx_graph_add_empty(falx_queue *queue, const falx_sync *sync, falx_error **err);
void *falx_graph_alloc(falx_queue *queue, const falx_alloc_desc *desc, const falx_sync *sync,
                       falx_error **err);
bool falx_graph_free(falx_queue *queue, void *pointer, const falx_sync *sync, falx_error **err);

/* ---- Asking about a graph -------------------------------------------------------------------- */

typedef uint32_t falx_node_type;
enum {
    FALX_NODE_EMPTY = 1,
    FALX_NODE_KERNEL,
    FALX_NODE_COPY,
    FALX_NODE_SET, /* a fill whose pattern is one byte */
    FALX_NODE_FILL,
    FALX_NODE_PREFETCH,
    FALX_NODE_ADVICE,
    FALX_NODE_BARRIER,
    FALX_NODE_HOST_TASK,
    FALX_NODE_SUBGRAPH,
    FALX_NODE_ALLOC,
    FALX_NODE_FREE,
};

/* Unique in the process, and larger for later graphs. */
uint64_t falx_graph_id(falx_graph *graph, falx_error **err);
bool falx_graph_is_empty(falx_graph *graph, falx_error **err);
/* Nodes live as long as their graph, and are listed in order of addition. */
size_t falx_graph_nodes(falx_graph *graph, falx_node **nodes, size_t capacity, falx_error **err);
size_t falx_graph_roots(falx_graph *graph, falx_node **nodes, size_t capacity, falx_error **err);
size_t falx_node_predecessors(falx_node *node, falx_node **nodes, size_t capacity,
                              falx_error **err);
size_t falx_node_successors(falx_node *node, falx_node **nodes, size_t capacity, falx_error **err);
falx_node_type falx_node_get_type(falx_node *node, falx_error **err);
/* For the event of a recorded command. */
falx_node *falx_event_node(falx_event *event, falx_error **err);
/* The name must end in ".dot". `verbose` adds arguments and addresses. A file that can be written
 * only in part is removed. */
bool falx_graph_write_dot(falx_graph *graph, const char *path, bool verbose, falx_error **err);

/* ---- Plans ----------------------------------------------------------------------------------- */

typedef uint32_t falx_plan_flags;
enum {
    FALX_PLAN_UPDATABLE = 1 << 0,
    FALX_PLAN_PROFILING = 1 << 1, /* its runs have times, on a profiling queue */
    FALX_PLAN_PLAIN = 1 << 2,     /* it is not optimised: each node runs as it was given */
};

/* The plan is independent of the graph, which may grow and be finalized again. */
falx_plan *falx_graph_finalize(falx_graph *graph, falx_plan_flags flags, falx_error **err);
falx_plan *falx_plan_retain(falx_plan *plan);
void falx_plan_release(falx_plan *plan);
/* The device memory that its allocate nodes take together. */
size_t falx_plan_memory(falx_plan *plan, falx_error **err);

/* From its second run on, a plan is optimised in the background, and changes to the faster form
 * when that is ready. Results stay the same. This starts the optimiser if need be, and waits for
 * it. If it fails, the plan goes on in its plain form, which is no error: the report tells. */
bool falx_plan_settle(falx_plan *plan, falx_error **err);

typedef uint32_t falx_fusion;
enum {
    FALX_FUSION_NONE,        /* the node runs as it was given */
    FALX_FUSION_SPECIALISED, /* it begins a kernel made for these ranges and arguments */
    FALX_FUSION_ITEM,        /* each work-item goes straight on from the node before to this one */
    FALX_FUSION_GROUP,       /* each work-group does, after a barrier */
    FALX_FUSION_LOOP,    /* a few work-groups run all of the node before, and then all of this */
    FALX_FUSION_WAVE,    /* it follows the node before through memory, tile by tile */
    FALX_FUSION_OVERLAP, /* it is launched while the node before still runs */
};

typedef struct falx_node_report {
    uint32_t launch; /* the same number for nodes that run as one command */
    falx_fusion fusion;
    const char *reason; /* why it is not fused more closely, or ""; lives as long as the plan */
} falx_node_report;

/* How the plan runs at present: a report for each node, in order of addition. */
size_t falx_plan_report(falx_plan *plan, falx_node_report *reports, size_t capacity,
                        falx_error **err);
/* Draws the same, with sub-graphs spelled out. The name must end in ".dot". */
bool falx_plan_write_dot(falx_plan *plan, const char *path, falx_error **err);

/* ---- Updating graphs and plans --------------------------------------------------------------- */

/* An input is an argument that can change: a scalar, pointer, buffer access or bytes. It lives as
 * long as the graph, and is bound to explicit kernel nodes with falx_bind. */
falx_input *falx_graph_input(falx_graph *graph, const falx_arg *value, falx_error **err);

/* These three change the graph at once, and a plan when falx_plan_update is given the nodes. */
bool falx_input_set(falx_input *input, const falx_arg *value, falx_error **err);
/* Takes the range, work-group size and offset of the descriptor, and ignores the rest. */
bool falx_node_set_range(falx_node *node, const falx_launch_desc *range, falx_error **err);
/* Alternatives are numbered in order of addition, and the node's own command is 0. */
bool falx_node_select(falx_node *node, size_t alternative, falx_error **err);

/* Runs that were submitted keep the old values, and the call may wait for them. Edges never change.
 * A twin is a graph with the same node types, kernels and edges, added in the same order. */
bool falx_plan_update(falx_plan *plan, falx_node *const *nodes, size_t count, falx_error **err);
bool falx_plan_update_from(falx_plan *plan, falx_graph *twin, falx_error **err);

/* ---- Helpers that fill a falx_arg ------------------------------------------------------------ */

static inline falx_arg falx_scalar(falx_type type, uint64_t bits) {
    falx_arg arg = {type, 0, 0, 0, {bits}};
    return arg;
}
/* Values. Signed and unsigned integers of one width are the same type to a kernel. */
static inline falx_arg falx_i8(int8_t x) { return falx_scalar(FALX_TYPE_I8, (uint8_t)x); }
static inline falx_arg falx_u8(uint8_t x) { return falx_scalar(FALX_TYPE_I8, x); }
static inline falx_arg falx_i16(int16_t x) { return falx_scalar(FALX_TYPE_I16, (uint16_t)x); }
static inline falx_arg falx_u16(uint16_t x) { return falx_scalar(FALX_TYPE_I16, x); }
static inline falx_arg falx_i32(int32_t x) { return falx_scalar(FALX_TYPE_I32, (uint32_t)x); }
static inline falx_arg falx_u32(uint32_t x) { return falx_scalar(FALX_TYPE_I32, x); }
static inline falx_arg falx_i64(int64_t x) { return falx_scalar(FALX_TYPE_I64, (uint64_t)x); }
static inline falx_arg falx_u64(uint64_t x) { return falx_scalar(FALX_TYPE_I64, x); }
static inline falx_arg falx_f16_bits(uint16_t x) { return falx_scalar(FALX_TYPE_F16, x); }
static inline falx_arg falx_f32(float x) {
    falx_arg arg = falx_scalar(FALX_TYPE_F32, 0);
    arg.value.f32 = x;
    return arg;
}
static inline falx_arg falx_f64(double x) {
    falx_arg arg = falx_scalar(FALX_TYPE_F64, 0);
    arg.value.f64 = x;
    return arg;
}
static inline falx_arg falx_ptr(const void *pointer) {
    return falx_scalar(FALX_TYPE_POINTER, (uintptr_t)pointer);
}
/* So much local memory for each work-group. */
static inline falx_arg falx_local(size_t bytes) {
    falx_arg arg = {FALX_TYPE_LOCAL, 0, 0, bytes, {0}};
    return arg;
}
/* A struct or vector, which is copied when the command is submitted. */
static inline falx_arg falx_bytes(const void *value, size_t bytes) {
    falx_arg arg = {FALX_TYPE_BYTES, 0, 0, bytes, {(uintptr_t)value}};
    return arg;
}
/* An access to a buffer. The kernel gets a pointer to the start of the range. */
static inline falx_arg falx_use_range(falx_buffer *buffer, falx_access_mode mode, size_t offset,
                                      size_t bytes) {
    falx_arg arg = {FALX_TYPE_BUFFER, mode, offset, bytes, {(uintptr_t)buffer}};
    return arg;
}
static inline falx_arg falx_use(falx_buffer *buffer, falx_access_mode mode) {
    return falx_use_range(buffer, mode, 0, FALX_TO_END);
}
/* An input of a graph, whose value can be changed later. */
static inline falx_arg falx_bind(falx_input *input) {
    return falx_scalar(FALX_TYPE_INPUT, (uintptr_t)input);
}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
