/* The ICD loader, opened at run time, and the extensions of the drivers behind it. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <stdatomic.h>

#include "backends/exit.h"

/* All of OpenCL 1.2. */
#define OPENCL_FUNCTIONS(X)                     \
    X(clGetPlatformIDs)                         \
    X(clGetPlatformInfo)                        \
    X(clGetExtensionFunctionAddressForPlatform) \
    X(clGetDeviceIDs)                           \
    X(clGetDeviceInfo)                          \
    X(clCreateSubDevices)                       \
    X(clReleaseDevice)                          \
    X(clCreateContext)                          \
    X(clGetContextInfo)                         \
    X(clRetainContext)                          \
    X(clReleaseContext)                         \
    X(clCreateCommandQueue)                     \
    X(clGetCommandQueueInfo)                    \
    X(clRetainCommandQueue)                     \
    X(clReleaseCommandQueue)                    \
    X(clFlush)                                  \
    X(clFinish)                                 \
    X(clCreateBuffer)                           \
    X(clCreateSubBuffer)                        \
    X(clGetMemObjectInfo)                       \
    X(clRetainMemObject)                        \
    X(clReleaseMemObject)                       \
    X(clCreateProgramWithSource)                \
    X(clCreateProgramWithBinary)                \
    X(clBuildProgram)                           \
    X(clCompileProgram)                         \
    X(clLinkProgram)                            \
    X(clGetProgramInfo)                         \
    X(clGetProgramBuildInfo)                    \
    X(clRetainProgram)                          \
    X(clReleaseProgram)                         \
    X(clCreateKernel)                           \
    X(clGetKernelInfo)                          \
    X(clGetKernelArgInfo)                       \
    X(clGetKernelWorkGroupInfo)                 \
    X(clSetKernelArg)                           \
    X(clReleaseKernel)                          \
    X(clEnqueueNDRangeKernel)                   \
    X(clEnqueueReadBuffer)                      \
    X(clEnqueueWriteBuffer)                     \
    X(clEnqueueCopyBuffer)                      \
    X(clEnqueueFillBuffer)                      \
    X(clEnqueueMarkerWithWaitList)              \
    X(clEnqueueBarrierWithWaitList)             \
    X(clWaitForEvents)                          \
    X(clGetEventInfo)                           \
    X(clGetEventProfilingInfo)                  \
    X(clSetEventCallback)                       \
    X(clRetainEvent)                            \
    X(clReleaseEvent)

/* Of OpenCL 2. A loader has them whether or not a driver does, so ask the device first. */
#define OPENCL_2_FUNCTIONS(X)   \
    X(clSVMAlloc)               \
    X(clSVMFree)                \
    X(clEnqueueSVMMemcpy)       \
    X(clEnqueueSVMMemFill)      \
    X(clSetKernelArgSVMPointer) \
    X(clSetKernelExecInfo)      \
    X(clGetKernelSubGroupInfo)  \
    X(clCreateProgramWithIL)

#define USM_FUNCTIONS(X)        \
    X(clHostMemAllocINTEL)      \
    X(clDeviceMemAllocINTEL)    \
    X(clSharedMemAllocINTEL)    \
    X(clMemFreeINTEL)           \
    X(clEnqueueMemcpyINTEL)     \
    X(clEnqueueMemFillINTEL)    \
    X(clEnqueueMigrateMemINTEL) \
    X(clSetKernelArgMemPointerINTEL)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define OPENCL_DECLARE_SLOT(name) __typeof__(name) *name;

typedef struct opencl_loader {
    OPENCL_FUNCTIONS(OPENCL_DECLARE_SLOT)
    OPENCL_2_FUNCTIONS(OPENCL_DECLARE_SLOT)
    bool is_modern; /* it has all of the second list */
} opencl_loader;

/* Each platform has its own. */
typedef struct opencl_extensions {
    USM_FUNCTIONS(OPENCL_DECLARE_SLOT)
    /* Null unless the driver has it. Khronos's headers do not declare it. */
    cl_int (*clGetDeviceGlobalVariablePointerINTEL)(cl_device_id, cl_program, const char *name,
                                                    size_t *bytes, void **address);
    bool has_usm;
} opencl_extensions;

/* Constant once opencl_open has succeeded. */
extern opencl_loader opencl;

bool opencl_open(falx_error **err);
opencl_extensions opencl_extensions_of(cl_platform_id platform);

/* Every call of a driver comes between opencl_enter and exit_leave. Late in
 * the process's exit the first gives false, and the call fails with a status that no driver uses.
 */
enum { STATUS_EXITING = 1 };

bool opencl_enter(void);
/* To call once the drivers are loaded. */
bool opencl_watch_exit(falx_error **err);

/* The value of `call`, or `refused` if it is too late for one. */
#define GUARDED(call, refused)                             \
    __extension__({                                        \
        __typeof__(call) value_ = (refused);               \
        if (opencl_enter()) value_ = (call), exit_leave(); \
        value_;                                            \
    })

/* Stores an error with the driver's own code. */
__attribute__((cold)) void opencl_error(falx_error **err, const char *call, cl_int status);

static inline bool opencl_check(falx_error **err, const char *call, cl_int status) {
    if (status == CL_SUCCESS) return true;
    opencl_error(err, call, status);
    return false;
}

#define CL_STATUS(table, name, ...) GUARDED((table).name(__VA_ARGS__), STATUS_EXITING)

/* These call a function of `table` or of the loader. False, with an error, unless it succeeds. */
#define CL_IN(table, err, name, ...) opencl_check(err, #name, CL_STATUS(table, name, __VA_ARGS__))
#define CL(err, name, ...) CL_IN(opencl, err, name, __VA_ARGS__)

/* Likewise for a function of the loader that returns an object, which goes to `result`. */
#define CL_MAKE(err, result, name, ...)                               \
    __extension__({                                                   \
        cl_int status_ = STATUS_EXITING;                              \
        (result) = GUARDED(opencl.name(__VA_ARGS__, &status_), NULL); \
        opencl_check(err, #name, status_);                            \
    })

/* Fills `*value` by one of the clGet...Info calls, whose leading arguments come last here. */
#define CL_GET(err, value, name, ...) \
    CL(err, name, __VA_ARGS__, sizeof(__typeof__(*(value))), (void *)(value), NULL)

/* The same for an answer of any length: a zero-ended copy to free, or null with an error. */
#define CL_GET_ALL(err, name, ...)                                                         \
    __extension__({                                                                        \
        size_t bytes_ = 0;                                                                 \
        void *all_ = NULL;                                                                 \
        if (CL(err, name, __VA_ARGS__, 0, NULL, &bytes_) &&                                \
            ((all_ = calloc(bytes_ + sizeof(void *), 1)) || fail_memory(err)) && bytes_ && \
            !CL(err, name, __VA_ARGS__, bytes_, all_, NULL)) {                             \
            free(all_);                                                                    \
            all_ = NULL;                                                                   \
        }                                                                                  \
        all_;                                                                              \
    })
