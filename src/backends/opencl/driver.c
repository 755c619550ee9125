#include "backends/opencl/driver.h"

#include <dlfcn.h>

#include "base/library.h"
#include "base/util.h"

opencl_loader opencl;

static const char *name_of(cl_int status) {
#define NAMED(code) \
    {               \
        code, #code \
    }
    static const struct {
        cl_int status;
        const char *name;
    } names[] = {
        NAMED(CL_DEVICE_NOT_FOUND),
        NAMED(CL_DEVICE_NOT_AVAILABLE),
        NAMED(CL_COMPILER_NOT_AVAILABLE),
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
        NAMED(CL_MEM_COPY_OVERLAP),
        NAMED(CL_BUILD_PROGRAM_FAILURE),
        NAMED(CL_MAP_FAILURE),
        NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(CL_COMPILE_PROGRAM_FAILURE),
        NAMED(CL_LINKER_NOT_AVAILABLE),
        NAMED(CL_LINK_PROGRAM_FAILURE),
        NAMED(CL_DEVICE_PARTITION_FAILED),
        NAMED(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE_TYPE),
        NAMED(CL_INVALID_PLATFORM),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_QUEUE_PROPERTIES),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_HOST_PTR),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_BINARY),
        NAMED(CL_INVALID_BUILD_OPTIONS),
        NAMED(CL_INVALID_PROGRAM),
        NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
        NAMED(CL_INVALID_KERNEL_NAME),
        NAMED(CL_INVALID_KERNEL_DEFINITION),
        NAMED(CL_INVALID_KERNEL),
        NAMED(CL_INVALID_ARG_INDEX),
        NAMED(CL_INVALID_ARG_VALUE),
        NAMED(CL_INVALID_ARG_SIZE),
        NAMED(CL_INVALID_KERNEL_ARGS),
        NAMED(CL_INVALID_WORK_DIMENSION),
        NAMED(CL_INVALID_WORK_GROUP_SIZE),
        NAMED(CL_INVALID_WORK_ITEM_SIZE),
        NAMED(CL_INVALID_GLOBAL_OFFSET),
        NAMED(CL_INVALID_EVENT_WAIT_LIST),
        NAMED(CL_INVALID_EVENT),
        NAMED(CL_INVALID_OPERATION),
        NAMED(CL_INVALID_BUFFER_SIZE),
        NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
        NAMED(CL_INVALID_PROPERTY),
        NAMED(CL_INVALID_COMPILER_OPTIONS),
        NAMED(CL_INVALID_LINKER_OPTIONS),
        NAMED(CL_INVALID_DEVICE_PARTITION_COUNT),
        NAMED(CL_PLATFORM_NOT_FOUND_KHR),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].status == status) return names[i].name;
    return "an error";
}

static falx_code classify(cl_int status) {
    switch (status) {
    case CL_OUT_OF_HOST_MEMORY:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE: return FALX_NO_MEMORY;
    case CL_PLATFORM_NOT_FOUND_KHR:
    case CL_DEVICE_NOT_FOUND:
    case CL_INVALID_KERNEL_NAME: return FALX_NOT_FOUND;
    case CL_COMPILER_NOT_AVAILABLE:
    case CL_LINKER_NOT_AVAILABLE:
    case CL_DEVICE_PARTITION_FAILED:
    case CL_MISALIGNED_SUB_BUFFER_OFFSET: return FALX_UNSUPPORTED;
    case CL_BUILD_PROGRAM_FAILURE:
    case CL_COMPILE_PROGRAM_FAILURE:
    case CL_LINK_PROGRAM_FAILURE:
    case CL_INVALID_BUILD_OPTIONS:
    case CL_INVALID_COMPILER_OPTIONS:
    case CL_INVALID_LINKER_OPTIONS:
    case CL_INVALID_BINARY: return FALX_BUILD;
    default: return FALX_RUNTIME;
    }
}

void opencl_error(falx_error **err, const char *call, cl_int status) {
    /* Counted even if nobody keeps the error, so that a discovery that met it is made again. */
    if (status == CL_OUT_OF_HOST_MEMORY) error_out_of_memory(NULL);
    if (status == STATUS_EXITING)
        error_format(err, FALX_RUNTIME, "OpenCL cannot be used this late in the process's exit");
    else error_format(err, classify(status), "%s gave %s (%d)", call, name_of(status), status);
}

/* Stores a function's address, or notes its name if it has none. */
static void keep(void *slot, void *address, const char *name, const char **missing) {
    memcpy(slot, (const void *)&address, sizeof address);
    if (!address) *missing = name;
}

bool opencl_open(falx_error **err) {
    exit_claim_process();
    /* Never closed: the drivers' threads and exit handlers outlive any use of them. */
    exit_enter();
    void *library =
        library_open("libOpenCL.so.1", FALX_NOT_FOUND, "no OpenCL loader is installed", err);
    exit_leave();
    if (!library) return false;

    const char *missing = NULL;
#define RESOLVE(name) keep((void *)&opencl.name, dlsym(library, #name), #name, &missing);
    OPENCL_FUNCTIONS(RESOLVE)
    if (missing)
        return fail(err, FALX_UNSUPPORTED, "the OpenCL loader lacks %s; falx needs OpenCL 1.2",
                    missing);
    OPENCL_2_FUNCTIONS(RESOLVE)
    opencl.is_modern = !missing;
    return true;
}

static void *find_extension(cl_platform_id platform, const char *name) {
    return GUARDED(opencl.clGetExtensionFunctionAddressForPlatform(platform, name), NULL);
}

opencl_extensions opencl_extensions_of(cl_platform_id platform) {
    opencl_extensions found = {0};
    const char *missing = NULL;
#define FIND(name) keep((void *)&found.name, find_extension(platform, #name), #name, &missing);
    USM_FUNCTIONS(FIND)
    found.has_usm = !missing;
    FIND(clGetDeviceGlobalVariablePointerINTEL)
    return found;
}
