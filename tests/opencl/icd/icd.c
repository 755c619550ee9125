/* The loader reaches a driver through the dispatch table that each object points to. This ICD hands
 * out PoCL's own objects, and puts its hooks into PoCL's table.
 *
 * Every argument and result of a hooked call fits a register or stack word on x86-64, so one
 * function serves for all of them. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control.h"

#define EXPORT __attribute__((visibility("default")))

icd_control icd;

static cl_icd_dispatch real;
static cl_platform_id platform;
static cl_api_clGetEventInfo true_event_info;

static bool pretends(const char *what) {
    const char *list = getenv("TEST_ICD");
    return list && strstr(list, what);
}

/* ---- Counting and failing -------------------------------------------------------------------- */

typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i
typedef word any_call(WORDS);

typedef enum role {
    PLAIN,
    MAKES, /* returns an object, and a status through the argument that is named */
    ALLOCATES,
    RETAINS,
    RELEASES,
    ENQUEUES, /* gives an event through the argument that is named */
    DECLARES,
    FLUSHES,
    WAITS,
    SYNCS,
} role;

/* X(name, role, argument) */
#define HOOKS(X)                                 \
    X(clGetDeviceIDs, PLAIN, 0)                  \
    X(clGetDeviceInfo, PLAIN, 0)                 \
    X(clCreateContext, MAKES, 5)                 \
    X(clGetContextInfo, PLAIN, 0)                \
    X(clRetainContext, RETAINS, 0)               \
    X(clReleaseContext, RELEASES, 0)             \
    X(clCreateCommandQueue, MAKES, 3)            \
    X(clGetCommandQueueInfo, PLAIN, 0)           \
    X(clRetainCommandQueue, RETAINS, 0)          \
    X(clReleaseCommandQueue, RELEASES, 0)        \
    X(clFlush, FLUSHES, 0)                       \
    X(clFinish, WAITS, 0)                        \
    X(clCreateBuffer, MAKES, 4)                  \
    X(clCreateSubBuffer, MAKES, 4)               \
    X(clGetMemObjectInfo, PLAIN, 0)              \
    X(clRetainMemObject, RETAINS, 0)             \
    X(clReleaseMemObject, RELEASES, 0)           \
    X(clSVMAlloc, ALLOCATES, 0)                  \
    X(clSVMFree, RELEASES, 0)                    \
    X(clCreateProgramWithSource, MAKES, 4)       \
    X(clBuildProgram, PLAIN, 0)                  \
    X(clCompileProgram, PLAIN, 0)                \
    X(clLinkProgram, MAKES, 8)                   \
    X(clGetProgramInfo, PLAIN, 0)                \
    X(clGetProgramBuildInfo, PLAIN, 0)           \
    X(clRetainProgram, RETAINS, 0)               \
    X(clReleaseProgram, RELEASES, 0)             \
    X(clCreateKernel, MAKES, 2)                  \
    X(clGetKernelInfo, PLAIN, 0)                 \
    X(clGetKernelArgInfo, PLAIN, 0)              \
    X(clGetKernelWorkGroupInfo, PLAIN, 0)        \
    X(clSetKernelArg, PLAIN, 0)                  \
    X(clSetKernelArgSVMPointer, PLAIN, 0)        \
    X(clSetKernelExecInfo, DECLARES, 0)          \
    X(clReleaseKernel, RELEASES, 0)              \
    X(clEnqueueNDRangeKernel, ENQUEUES, 8)       \
    X(clEnqueueReadBuffer, ENQUEUES, 8)          \
    X(clEnqueueWriteBuffer, ENQUEUES, 8)         \
    X(clEnqueueCopyBuffer, ENQUEUES, 8)          \
    X(clEnqueueFillBuffer, ENQUEUES, 8)          \
    X(clEnqueueSVMMemcpy, ENQUEUES, 7)           \
    X(clEnqueueSVMMemFill, ENQUEUES, 7)          \
    X(clEnqueueMarkerWithWaitList, ENQUEUES, 3)  \
    X(clEnqueueBarrierWithWaitList, ENQUEUES, 3) \
    X(clCreateUserEvent, MAKES, 1)               \
    X(clWaitForEvents, WAITS, 0)                 \
    X(clGetEventInfo, PLAIN, 0)                  \
    X(clGetEventProfilingInfo, PLAIN, 0)         \
    X(clSetEventCallback, PLAIN, 0)              \
    X(clRetainEvent, RETAINS, 0)                 \
    X(clReleaseEvent, RELEASES, 0)

static bool is_complete(const cl_event *event) {
    cl_int status = CL_QUEUED;
    true_event_info(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status == CL_COMPLETE;
}

static word serve(const char *name, any_call *call, role kind, int named, const word *w) {
    word injected = (word)(icd.status ? icd.status : INJECTED_STATUS);
    if (strcmp(name, "clWaitForEvents") == 0 && is_complete((cl_event *)w[1])) kind = SYNCS;
    bool fails = kind != RELEASES && (icd.lost || (icd.countdown > 0 && --icd.countdown == 0));
    if (fails) icd.failed = name;
    if (fails && kind == MAKES && w[named]) *(cl_int *)w[named] = (cl_int)injected;
    if (fails && kind != WAITS) return kind == MAKES || kind == ALLOCATES ? 0 : injected;

    word result = call(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
    bool succeeded = (cl_int)result == CL_SUCCESS;
    switch (kind) {
    case MAKES:
    case ALLOCATES: icd.references += result != 0; break;
    case RETAINS: icd.references += succeeded; break;
    case RELEASES: icd.references--; break;
    case ENQUEUES:
        icd.references += succeeded && w[named];
        icd.unflushed += succeeded;
        break;
    case DECLARES: icd.declarations++; break;
    case WAITS: icd.waits++; break;
    case SYNCS: icd.syncs++; break;
    case FLUSHES: icd.unflushed = 0; break;
    default: break;
    }
    if (kind == FLUSHES && icd.synchronous) real.clFinish((cl_command_queue)w[0]);
    return fails ? injected : result;
}

static atomic_int callers;
static atomic_bool torn_down;

static void tear_down(void) {
    torn_down = true;
    if (icd.slow && callers) abort();
}

static word forward(const char *name, any_call *call, role kind, int named, const word *w) {
    callers++;
    if (icd.slow && torn_down) abort();
    if (icd.slow) usleep(1000);
    word result = serve(name, call, kind, named, w);
    callers--;
    return result;
}

#define DEFINE_HOOK(name, kind, named)                                            \
    static word hook_##name(WORDS) {                                              \
        return forward(#name, (any_call *)(void (*)(void))real.name, kind, named, \
                       (word[]){a, b, c, d, e, f, g, h, i});                      \
    }
HOOKS(DEFINE_HOOK)

/* ---- Pretending ------------------------------------------------------------------------------ */

static cl_api_clGetDeviceInfo true_device_info;

static bool is_gpu(cl_device_id device) {
    cl_device_id first = device;
    if (pretends("mixed")) real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &first, NULL);
    return pretends("gpu") || device != first;
}

/* A width is the low byte of its query. A GPU has other atomics than a CPU. */
static void answer_oddly(cl_device_id device, cl_device_info name, void *value) {
    const cl_bitfield ordered = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL;
    const cl_bitfield total = ordered | CL_DEVICE_ATOMIC_ORDER_SEQ_CST;
    const cl_bitfield group = CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    const cl_bitfield whole = group | CL_DEVICE_ATOMIC_SCOPE_DEVICE;
    const cl_bitfield all = whole | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
    cl_bitfield *bits = value;
    if ((name >= CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR &&
         name <= CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE) ||
        (name >= CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR && name <= CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF))
        *(cl_uint *)value = name & 0xff;
    if (name == CL_DEVICE_OPENCL_C_FEATURES)
        *(cl_name_version *)value =
            (cl_name_version){.name = "__opencl_c_atomic_scope_all_devices"};
    if (name == CL_DEVICE_SINGLE_FP_CONFIG)
        *bits = CL_FP_DENORM | CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN |
                CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    if (name == CL_DEVICE_DOUBLE_FP_CONFIG)
        *bits = CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_INF | CL_FP_FMA | CL_FP_SOFT_FLOAT;
    if (name == CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)
        *bits = is_gpu(device) ? CL_DEVICE_ATOMIC_ORDER_RELAXED | all : total | whole;
    if (name == CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)
        *bits = is_gpu(device) ? total | group : ordered | all;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                          size_t *bytes) {
    static const char language[] = "SPIR-V_1.2";
    if (name == CL_DEVICE_IL_VERSION && pretends("1.2")) {
        if (bytes) *bytes = sizeof language;
        if (value) strncpy(value, language, room);
        return CL_SUCCESS;
    }
    static const size_t widths[] = {8, 32, 16};
    if (name == CL_DEVICE_SUB_GROUP_SIZES_INTEL && pretends("widths"))
        return memcpy(value, widths, sizeof widths), CL_SUCCESS;
    cl_int status = true_device_info(device, name, room, value, bytes);
    if (status != CL_SUCCESS || !value) return status;
    if (name == CL_DEVICE_VERSION && pretends("old")) strncpy(value, "OpenCL 1.1 old", room);
    if (name == CL_DEVICE_VERSION && pretends("1.2")) strncpy(value, "OpenCL 1.2 old", room);
    if (name == CL_DEVICE_VERSION && pretends("2.0")) strncpy(value, "OpenCL 2.0 old", room);
    if (pretends("odd")) answer_oddly(device, name, value);
    if (name == CL_DEVICE_AVAILABLE && pretends("absent")) *(cl_bool *)value = CL_FALSE;
    if (name == CL_DEVICE_TYPE && is_gpu(device)) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (name == CL_DEVICE_VENDOR_ID && pretends("coarse")) *(cl_uint *)value = 0x10de;
    if (name == CL_DEVICE_HOST_UNIFIED_MEMORY && is_gpu(device)) *(cl_bool *)value = CL_FALSE;
    if (name == CL_DEVICE_SVM_CAPABILITIES && pretends("buffers")) return CL_INVALID_VALUE;
    if (name == CL_DEVICE_SVM_CAPABILITIES && pretends("coarse"))
        *(cl_device_svm_capabilities *)value = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
    return status;
}

static cl_api_clWaitForEvents true_wait;

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    cl_int status = true_wait(count, events);
    return icd.aborting ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

static cl_int event_info(cl_event event, cl_event_info name, size_t room, void *value,
                         size_t *bytes) {
    cl_int status = true_event_info(event, name, room, value, bytes);
    if (icd.aborting && name == CL_EVENT_COMMAND_EXECUTION_STATUS &&
        *(cl_int *)value == CL_COMPLETE)
        *(cl_int *)value = INJECTED_STATUS;
    return status;
}

/* ---- What the loader calls ------------------------------------------------------------------- */

static bool attach(void) {
    void *pocl = dlopen("libpocl.so.2", RTLD_NOW | RTLD_LOCAL);
    void *(*find)(const char *) = NULL;
    clIcdGetPlatformIDsKHR_fn list = NULL;
    if (pocl) *(void **)&find = dlsym(pocl, "clGetExtensionFunctionAddress");
    if (find) *(void **)&list = find("clIcdGetPlatformIDsKHR");
    if (!list || list(1, &platform, NULL) != CL_SUCCESS) return false;

    cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
    size_t skew = (uintptr_t)table % (size_t)getpagesize();
    if (mprotect((char *)table - skew, skew + sizeof *table, PROT_READ | PROT_WRITE)) abort();
    real = *table;
    true_device_info = real.clGetDeviceInfo;
    real.clGetDeviceInfo = device_info;
    true_event_info = real.clGetEventInfo;
    real.clGetEventInfo = event_info;
    true_wait = real.clWaitForEvents;
    real.clWaitForEvents = wait_for_events;
#define INSTALL_HOOK(name, ...) table->name = (cl_api_##name)(void (*)(void))hook_##name;
    HOOKS(INSTALL_HOOK)
    if (pretends("1.2")) table->clSVMAlloc = NULL, table->clCreateProgramWithIL = NULL;
    return atexit(tear_down) == 0;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (!platform && !attach()) return CL_PLATFORM_NOT_FOUND_KHR;
    cl_uint total = pretends("twice") ? 2 : 1;
    for (cl_uint i = 0; platforms && i < room && i < total; i++) platforms[i] = platform;
    if (count) *count = total;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info name, size_t room, void *value,
                            size_t *bytes) {
    return real.clGetPlatformInfo(id, name, room, value, bytes);
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return __extension__(void *) list_platforms;
    return strcmp(name, "clGetPlatformInfo") == 0 ? __extension__(void *) platform_info : NULL;
}
