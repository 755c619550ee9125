/* Native handles. Platforms pass for OpenCL's, so a native handle must be an object that OpenCL's
 * loader can dispatch on. Devices, contexts, programs and kernels are their own such objects, and
 * offer what it takes to build a program and hand its kernels to SYCL, as dpctl does. Every other
 * OpenCL call on them fails with CL_INVALID_OPERATION. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>

#include "door.h"

static cl_icd_dispatch table;

static cl_int code_of(ur_result_t result) {
    switch (result) {
    case UR_RESULT_SUCCESS: return CL_SUCCESS;
    case UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE: return CL_BUILD_PROGRAM_FAILURE;
    case UR_RESULT_ERROR_INVALID_DEVICE: return CL_INVALID_DEVICE;
    case UR_RESULT_ERROR_INVALID_KERNEL_NAME: return CL_INVALID_KERNEL_NAME;
    case UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE: return CL_INVALID_PROGRAM_EXECUTABLE;
    case UR_RESULT_ERROR_INVALID_SPEC_ID: return CL_INVALID_SPEC_ID;
    case UR_RESULT_ERROR_OUT_OF_HOST_MEMORY: return CL_OUT_OF_HOST_MEMORY;
    case UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
    case UR_RESULT_ERROR_ADAPTER_SPECIFIC: return CL_OUT_OF_RESOURCES;
    default: return CL_INVALID_VALUE;
    }
}

static void *deliver(ur_result_t result, void *handle, cl_int *code) {
    if (code) *code = code_of(result);
    if (result) return NULL;
    *(opencl_dispatch *)handle = &table;
    return handle;
}

/* ---- OpenCL's calls -------------------------------------------------------------------------- */

#define COUNTS(Kind, kind, type)                                                         \
    static cl_int retain_##kind(type h) { return code_of(ur##Kind##Retain((void *)h)); } \
    static cl_int release_##kind(type h) { return code_of(ur##Kind##Release((void *)h)); }
COUNTS(Device, device, cl_device_id)
COUNTS(Context, context, cl_context)
COUNTS(Program, program, cl_program)
COUNTS(Kernel, kernel, cl_kernel)

static size_t part_length(const char **parts, const size_t *lengths, cl_uint i) {
    return strnlen(parts[i], lengths && lengths[i] ? lengths[i] : SSIZE_MAX);
}

static ur_result_t join_source(cl_uint count, const char **parts, const size_t *lengths,
                               char **text) {
    REQUIRE(count && parts, INVALID_VALUE);
    size_t bytes = 1;
    for (cl_uint i = 0; i < count; i++) {
        REQUIRE(parts[i], INVALID_VALUE);
        bytes += part_length(parts, lengths, i);
    }
    char *end = *text = calloc(bytes, 1);
    ALLOCATED(end);
    for (cl_uint i = 0; i < count; i++)
        end = mempcpy(end, parts[i], part_length(parts, lengths, i));
    return UR_RESULT_SUCCESS;
}

static cl_program from_source(cl_context context, cl_uint count, const char **parts,
                              const size_t *lengths, cl_int *code) {
    char *text = NULL;
    ur_program_handle_t program = NULL;
    ur_result_t result = join_source(count, parts, lengths, &text);
    if (!result)
        result = program_create((void *)context, (falx_program_desc){.opencl_c = text}, &program);
    free(text);
    return deliver(result, program, code);
}

static cl_program from_il(cl_context context, const void *il, size_t bytes, cl_int *code) {
    ur_program_handle_t program = NULL;
    ur_result_t result = urProgramCreateWithIL((void *)context, il, bytes, NULL, &program);
    return deliver(result, program, code);
}

static cl_int set_constant(cl_program program, cl_uint id, size_t bytes, const void *value) {
    return code_of(urProgramSetSpecializationConstants(
        (void *)program, 1, &(ur_specialization_constant_info_t){id, bytes, value}));
}

static cl_int build(cl_program own, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*done)(cl_program, void *), void *user) {
    ur_program_handle_t program = (void *)own;
    ur_result_t result = count || devices ? program_build(program, count, (void *)devices, options)
                                          : urProgramBuild(program->context, program, options);
    if (done) done(own, user);
    return code_of(result);
}

static cl_int build_log(cl_program program, cl_device_id device, cl_program_build_info name,
                        QUERY) {
    if (name != CL_PROGRAM_BUILD_LOG) return CL_INVALID_OPERATION;
    return code_of(urProgramGetBuildInfo((void *)program, (void *)device, UR_PROGRAM_BUILD_INFO_LOG,
                                         out ? room : 0, out, needed));
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *code) {
    ur_kernel_handle_t kernel = NULL;
    ur_result_t result = urKernelCreate((void *)program, name, &kernel);
    return deliver(result, kernel, code);
}

/* ---- The calls that are refused -------------------------------------------------------------- */

typedef void (*slot)(void);

static cl_int refuse(void) { return CL_INVALID_OPERATION; }
static void *refuse_quietly(void) { return NULL; }

/* For a call that gives a handle, and whose code goes to the last of its `count` parameters. */
#define REFUSER(count)                                                   \
    static void *refuse_##count(void *first, ...) {                      \
        va_list rest;                                                    \
        va_start(rest, first);                                           \
        cl_int *code = NULL;                                             \
        for (int i = 1; i < (count); i++) code = va_arg(rest, cl_int *); \
        va_end(rest);                                                    \
        return deliver_nothing(code);                                    \
    }

static void *deliver_nothing(cl_int *code) {
    if (code) *code = CL_INVALID_OPERATION;
    return NULL;
}

/* clang-format off */
REFUSER(2) REFUSER(3) REFUSER(4) REFUSER(5) REFUSER(6) REFUSER(7) REFUSER(8) REFUSER(9) REFUSER(10)

#define AT(name, count) {offsetof(cl_icd_dispatch, cl##name), (slot)refuse_##count}
/* All that give a handle and can be called on these four kinds of object. */
static const struct { size_t offset; slot refuser; } creators[] = {
    AT(SVMAlloc, quietly), AT(CloneKernel, 2), AT(CreateUserEvent, 2),
    AT(CreateSamplerWithProperties, 3), AT(CreateEventFromGLsyncKHR, 3), AT(CreateCommandQueue, 4),
    AT(CreateCommandQueueWithProperties, 4), AT(CreateFromGLBuffer, 4),
    AT(CreateFromGLRenderbuffer, 4), AT(CreateEventFromEGLSyncKHR, 4), AT(CreateBuffer, 5),
    AT(CreateSampler, 5), AT(CreateProgramWithBuiltInKernels, 5), AT(CreateContext, 6),
    AT(CreateImage, 6), AT(CreatePipe, 6), AT(CreateBufferWithProperties, 6),
    AT(CreateFromGLTexture, 6), AT(CreateFromGLTexture2D, 6), AT(CreateFromGLTexture3D, 6),
    AT(CreateFromEGLImageKHR, 6), AT(CreateProgramWithBinary, 7), AT(CreateImageWithProperties, 7),
    AT(CreateImage2D, 8), AT(LinkProgram, 9), AT(CreateImage3D, 10),
};
/* clang-format on */

static void fill_table(void) {
    slot refuser = (slot)refuse;
    for (size_t at = 0; at < sizeof table; at += sizeof(slot))
        memcpy((char *)&table + at, &refuser, sizeof(slot));
    for (size_t i = 0; i < sizeof creators / sizeof *creators; i++)
        memcpy((char *)&table + creators[i].offset, &creators[i].refuser, sizeof(slot));
    table.clRetainDevice = retain_device, table.clReleaseDevice = release_device;
    table.clRetainContext = retain_context, table.clReleaseContext = release_context;
    table.clRetainProgram = retain_program, table.clReleaseProgram = release_program;
    table.clRetainKernel = retain_kernel, table.clReleaseKernel = release_kernel;
    table.clCreateProgramWithSource = from_source;
    table.clCreateProgramWithIL = from_il;
    table.clSetProgramSpecializationConstant = set_constant;
    table.clBuildProgram = build;
    table.clGetProgramBuildInfo = build_log;
    table.clCreateKernel = create_kernel;
    dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_LOCAL);
}

void open_opencl(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (claimed_backend() == UR_BACKEND_OPENCL) pthread_once(&once, fill_table);
}

/* ---- To and from native handles -------------------------------------------------------------- */

static ur_result_t give(void *handle, ur_native_handle_t *native) {
    HANDLES(handle);
    POINTERS(native);
    REQUIRE(table.clCreateKernel, UNSUPPORTED_FEATURE);
    *native = (ur_native_handle_t)deliver(UR_RESULT_SUCCESS, handle, NULL);
    return UR_RESULT_SUCCESS;
}

/* Another driver's object is refused. One that is not given away gets a reference of its own. */
#define NATIVE(Kind, kind, guard, ...)                                                          \
    ur_result_t ur##Kind##GetNativeHandle(ur_##kind##_handle_t handle,                          \
                                          ur_native_handle_t *native) {                         \
        return give(handle, native);                                                            \
    }                                                                                           \
    ur_result_t ur##Kind##CreateWithNativeHandle(ur_native_handle_t native, __VA_ARGS__,        \
                                                 const ur_##kind##_native_properties_t *how,    \
                                                 ur_##kind##_handle_t *handle) {                \
        HANDLES(guard);                                                                         \
        POINTERS(handle);                                                                       \
        REQUIRE(native && *(opencl_dispatch *)native == &table, UNSUPPORTED_FEATURE);           \
        *handle = (ur_##kind##_handle_t)native;                                                 \
        return how && how->isNativeHandleOwned ? UR_RESULT_SUCCESS : ur##Kind##Retain(*handle); \
    }
#define UNUSED __attribute__((unused))

NATIVE(Device, device, adapter, ur_adapter_handle_t adapter)
NATIVE(Context, context, adapter, ur_adapter_handle_t adapter, UNUSED uint32_t count,
       UNUSED const ur_device_handle_t *devices)
NATIVE(Program, program, context, ur_context_handle_t context)
NATIVE(Kernel, kernel, context, ur_context_handle_t context, UNUSED ur_program_handle_t program)

/* Nothing could be done with the other kinds. */
static ur_result_t withhold(const void *handle, const ur_native_handle_t *native) {
    HANDLES(handle);
    POINTERS(native);
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ur_result_t urPlatformGetNativeHandle(ur_platform_handle_t platform, ur_native_handle_t *native) {
    return withhold(platform, native);
}

ur_result_t urQueueGetNativeHandle(ur_queue_handle_t queue, UNUSED ur_queue_native_desc_t *desc,
                                   ur_native_handle_t *native) {
    return withhold(queue, native);
}

ur_result_t urEventGetNativeHandle(ur_event_handle_t event, ur_native_handle_t *native) {
    return withhold(event, native);
}

ur_result_t urMemGetNativeHandle(ur_mem_handle_t memory, UNUSED ur_device_handle_t device,
                                 ur_native_handle_t *native) {
    return withhold(memory, native);
}
