/* The tables through which the loader finds the driver's functions. The library exports nothing
 * else under Level Zero's names: see exports.map. */
#include "level_zero/driver/internal.h"

/* A loader that is newer than the headers has longer tables, and more of them. */
typedef void (*slot)(void);
#define IN_SLOT(index, minor, function)                        \
    if (config.is_new && version >= ZE_MAKE_VERSION(1, minor)) \
    ((slot *)table)[index] = (slot)(function)

#define NEWER_TABLE(name)                                                            \
    EXPORTED ze_result_t name##ProcAddrTable(ze_api_version_t version, void *table); \
    ze_result_t name##ProcAddrTable(ze_api_version_t version, void *table)

#define SET(group, name) table->pfn##name = ze##group##name

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *table) {
    (void)version;
    SET(, Init);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t version, ze_driver_dditable_t *table) {
    (void)version;
    SET(Driver, Get);
    SET(Driver, GetApiVersion);
    SET(Driver, GetProperties);
    SET(Driver, GetIpcProperties);
    SET(Driver, GetExtensionProperties);
    SET(Driver, GetExtensionFunctionAddress);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *table) {
    SET(Device, Get);
    SET(Device, GetSubDevices);
    SET(Device, GetProperties);
    SET(Device, GetComputeProperties);
    SET(Device, GetModuleProperties);
    SET(Device, GetCommandQueueGroupProperties);
    SET(Device, GetMemoryProperties);
    SET(Device, GetMemoryAccessProperties);
    SET(Device, GetCacheProperties);
    SET(Device, GetExternalMemoryProperties);
    SET(Device, GetP2PProperties);
    SET(Device, CanAccessPeer);
    SET(Device, GetGlobalTimestamps);
    IN_SLOT(21, 13, zeDeviceGetVectorWidthPropertiesExt);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *table) {
    (void)version;
    SET(Context, Create);
    SET(Context, Destroy);
    SET(Context, GetStatus);
    SET(Context, MakeMemoryResident);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandQueueProcAddrTable(ze_api_version_t version,
                                           ze_command_queue_dditable_t *table) {
    (void)version;
    SET(CommandQueue, Create);
    SET(CommandQueue, Destroy);
    SET(CommandQueue, ExecuteCommandLists);
    SET(CommandQueue, Synchronize);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version,
                                          ze_command_list_dditable_t *table) {
    SET(CommandList, Create);
    SET(CommandList, CreateImmediate);
    SET(CommandList, Destroy);
    SET(CommandList, Close);
    SET(CommandList, AppendWriteGlobalTimestamp);
    SET(CommandList, AppendBarrier);
    SET(CommandList, AppendMemoryCopy);
    SET(CommandList, AppendMemoryFill);
    SET(CommandList, AppendMemoryCopyRegion);
    SET(CommandList, AppendMemoryPrefetch);
    SET(CommandList, AppendMemAdvise);
    SET(CommandList, AppendSignalEvent);
    SET(CommandList, AppendWaitOnEvents);
    SET(CommandList, AppendEventReset);
    SET(CommandList, AppendLaunchKernel);
    IN_SLOT(28, 6, zeCommandListHostSynchronize);
    IN_SLOT(45, 17, zeCommandListBeginGraphCaptureExt);
    IN_SLOT(47, 17, zeCommandListIsGraphCaptureEnabledExt);
    IN_SLOT(48, 17, zeCommandListEndGraphCaptureExt);
    IN_SLOT(50, 17, zeCommandListAppendGraphExt);
    IN_SLOT(51, 17, zeCommandListAppendHostFunction);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t version, ze_event_pool_dditable_t *table) {
    (void)version;
    SET(EventPool, Create);
    SET(EventPool, Destroy);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t version, ze_event_dditable_t *table) {
    (void)version;
    SET(Event, Create);
    SET(Event, Destroy);
    SET(Event, HostSignal);
    SET(Event, HostSynchronize);
    SET(Event, QueryStatus);
    SET(Event, HostReset);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t version, ze_module_dditable_t *table) {
    (void)version;
    SET(Module, Create);
    SET(Module, Destroy);
    SET(Module, DynamicLink);
    SET(Module, GetNativeBinary);
    SET(Module, GetGlobalPointer);
    SET(Module, GetKernelNames);
    SET(Module, GetProperties);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t version,
                                             ze_module_build_log_dditable_t *table) {
    (void)version;
    SET(ModuleBuildLog, Destroy);
    SET(ModuleBuildLog, GetString);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t version, ze_kernel_dditable_t *table) {
    (void)version;
    SET(Kernel, Create);
    SET(Kernel, Destroy);
    SET(Kernel, SetGroupSize);
    SET(Kernel, SetArgumentValue);
    SET(Kernel, SetIndirectAccess);
    SET(Kernel, GetProperties);
    SET(Kernel, GetName);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelExpProcAddrTable(ze_api_version_t version, ze_kernel_exp_dditable_t *table) {
    (void)version;
    SET(Kernel, SetGlobalOffsetExp);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t version, ze_mem_dditable_t *table) {
    SET(Mem, AllocShared);
    SET(Mem, AllocDevice);
    SET(Mem, AllocHost);
    SET(Mem, Free);
    SET(Mem, GetAllocProperties);
    SET(Mem, GetAddressRange);
    SET(Mem, GetIpcHandle);
    SET(Mem, OpenIpcHandle);
    SET(Mem, CloseIpcHandle);
    IN_SLOT(10, 6, zeMemPutIpcHandle);
    return ZE_RESULT_SUCCESS;
}

NEWER_TABLE(zeGetCommandListExp) {
    IN_SLOT(1, 9, zeCommandListImmediateAppendCommandListsExp);
    IN_SLOT(2, 9, zeCommandListGetNextCommandIdExp);
    IN_SLOT(3, 9, zeCommandListUpdateMutableCommandsExp);
    return ZE_RESULT_SUCCESS;
}

NEWER_TABLE(zeGetGraph) {
    IN_SLOT(3, 17, zeGraphInstantiateExt);
    IN_SLOT(4, 17, zeGraphIsEmptyExt);
    IN_SLOT(5, 17, zeGraphDumpContentsExt);
    IN_SLOT(6, 17, zeGraphDestroyExt);
    return ZE_RESULT_SUCCESS;
}

NEWER_TABLE(zeGetExecutableGraph) {
    IN_SLOT(1, 17, zeExecutableGraphDestroyExt);
    return ZE_RESULT_SUCCESS;
}
