/* The Level Zero loader, opened at run time, and what each of its drivers adds to it. */
#pragma once

#include <stdatomic.h>

#include "backends/exit.h"
#include "backends/level_zero/newer.h"
#include "base/error.h"

/* clang-format off */
#define LOADER_FUNCTIONS(X) \
    X(zeInit) X(zeDriverGet) X(zeDriverGetApiVersion) X(zeDriverGetProperties) \
    X(zeDriverGetIpcProperties) X(zeDriverGetExtensionProperties) \
    X(zeDriverGetExtensionFunctionAddress) \
    X(zeDeviceGet) X(zeDeviceGetSubDevices) X(zeDeviceGetProperties) \
    X(zeDeviceGetComputeProperties) X(zeDeviceGetModuleProperties) \
    X(zeDeviceGetCommandQueueGroupProperties) X(zeDeviceGetMemoryProperties) \
    X(zeDeviceGetMemoryAccessProperties) X(zeDeviceGetCacheProperties) \
    X(zeDeviceGetExternalMemoryProperties) X(zeDeviceGetP2PProperties) X(zeDeviceCanAccessPeer) \
    X(zeDeviceGetGlobalTimestamps) \
    X(zeContextCreate) X(zeContextDestroy) X(zeContextGetStatus) X(zeContextMakeMemoryResident) \
    X(zeMemAllocDevice) X(zeMemAllocHost) X(zeMemAllocShared) X(zeMemFree) \
    X(zeMemGetAllocProperties) X(zeMemGetAddressRange) X(zeMemGetIpcHandle) \
    X(zeMemOpenIpcHandle) X(zeMemCloseIpcHandle) \
    X(zeCommandQueueCreate) X(zeCommandQueueDestroy) X(zeCommandQueueExecuteCommandLists) \
    X(zeCommandQueueSynchronize) \
    X(zeCommandListCreate) X(zeCommandListCreateImmediate) X(zeCommandListDestroy) \
    X(zeCommandListClose) X(zeCommandListAppendBarrier) X(zeCommandListAppendWaitOnEvents) \
    X(zeCommandListAppendWriteGlobalTimestamp) X(zeCommandListAppendLaunchKernel) \
    X(zeCommandListAppendMemoryCopy) X(zeCommandListAppendMemoryCopyRegion) \
    X(zeCommandListAppendMemoryFill) X(zeCommandListAppendMemoryPrefetch) \
    X(zeCommandListAppendMemAdvise) \
    X(zeEventPoolCreate) X(zeEventPoolDestroy) X(zeEventCreate) X(zeEventDestroy) \
    X(zeEventQueryStatus) X(zeEventHostSynchronize) X(zeEventHostReset) \
    X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleDynamicLink) X(zeModuleGetProperties) \
    X(zeModuleGetKernelNames) X(zeModuleGetGlobalPointer) X(zeModuleBuildLogGetString) \
    X(zeModuleBuildLogDestroy) \
    X(zeKernelCreate) X(zeKernelDestroy) X(zeKernelGetProperties) X(zeKernelSetArgumentValue) \
    X(zeKernelSetGroupSize) X(zeKernelSetGlobalOffsetExp) X(zeKernelSetIndirectAccess)
/* clang-format on */

typedef struct loader_calls {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LOADER_FUNCTIONS(DECLARE)
#undef DECLARE
} loader_calls;

/* Constant once loader_open has succeeded. */
extern loader_calls loader_table;

/* The loader frees its own tables as the process ends, while falx's threads may still have work. */
extern atomic_bool loader_is_ending;
void loader_await_exit(void);

static inline const loader_calls *loader_enter(void) {
    if (atomic_load_explicit(&loader_is_ending, memory_order_relaxed)) loader_await_exit();
    return &loader_table;
}

#define ze (*loader_enter())

/* Each function is null unless both the driver and the way to it are there. */
typedef struct newer_calls {
#define DECLARE(name, minor, extension, ...) ze_result_t (*name)(__VA_ARGS__);
    NEWER_FUNCTIONS(DECLARE)
#undef DECLARE
    uint32_t version;
    bool in_order;
    bool offsets;
    bool maps_host;
    bool captures; /* with all that EXTENSION_CAPTURE brings */
} newer_calls;

bool loader_open(falx_error **err);

/* Refuses a driver that is too old. */
bool newer_resolve(ze_driver_handle_t driver, newer_calls *calls, falx_error **err);

/* Stores an error with the driver's own code. */
__attribute__((cold)) void result_error(falx_error **err, const char *call, ze_result_t result);

static inline bool result_check(falx_error **err, const char *call, ze_result_t result) {
    if (result == ZE_RESULT_SUCCESS) return true;
    result_error(err, call, result);
    return false;
}

static inline ze_result_t result_leaving(ze_result_t result) {
    exit_leave();
    return result;
}

/* Every call goes through this, so that an exit can wait for it. */
#define RESULT_OF(table, name, ...) (exit_enter(), result_leaving((table).name(__VA_ARGS__)))
#define ZE_RESULT(name, ...) RESULT_OF(ze, name, __VA_ARGS__)

/* Call a function of the loader, or of a newer_calls. False, with an error, unless it succeeds. */
#define ZE(err, name, ...) result_check(err, #name, ZE_RESULT(name, __VA_ARGS__))
#define NEWER(err, calls, name, ...) \
    result_check(err, #name, RESULT_OF(*(calls), name, __VA_ARGS__))

/* A pointer to a descriptor, as in ZE_DESC(context, CONTEXT, NULL) for a ze_context_desc_t. */
#define ZE_DESC(type, TYPE, ...) \
    (&(ze_##type##_desc_t){.stype = ZE_STRUCTURE_TYPE_##TYPE##_DESC, .pNext = __VA_ARGS__})
