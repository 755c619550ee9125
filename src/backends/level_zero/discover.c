/* Finding drivers, their GPUs and the parts of those. All that is found lasts for the process. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/level_zero/internal.h"

enum { INTEL_VENDOR_ID = 0x8086, MAX_LISTED = 16 };

static arena lasting;

/* Asks twice, as the driver's lists need: for the count, then for the handles. */
#define FETCH(err, array, count, ...)                                 \
    (ZE(err, __VA_ARGS__, &(count), NULL) &&                          \
     ((array) = arena_alloc(&lasting, count, sizeof(void *), err)) && \
     (!(count) || ZE(err, __VA_ARGS__, &(count), array)))

static bool describe_identity(zero_device *d, falx_error **err) {
    const newer_calls *newer = &d->platform->newer;
    bool mutates =
        newer->zeCommandListGetNextCommandIdExp && newer->zeCommandListUpdateMutableCommandsExp;
    flags_desc capture = {{STYPE_CAPTURE_PROPERTIES}};
    mutable_properties mutation = {{STYPE_MUTABLE_PROPERTIES, newer->captures ? &capture : NULL}};
    ze_device_properties_t p = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
                                mutates ? &mutation : (void *)mutation.head.next,
                                ZE_DEVICE_TYPE_GPU};
    if (!ZE(err, zeDeviceGetProperties, d->handle, &p)) return false;
    snprintf(d->name, sizeof d->name, "%s", p.name);
    if (p.type != ZE_DEVICE_TYPE_GPU) return fail(err, FALX_NOT_FOUND, "%s is no GPU", d->name);

    snprintf(d->architecture, sizeof d->architecture, "%#06x", p.deviceId);
    d->mutable_lists = (mutation.command_flags & MUTABLE_LAUNCH_FLAGS) == MUTABLE_LAUNCH_FLAGS;
    d->tick_ns = 1e9 / (double)MAX(p.timerResolution, 1);
    d->tick_mask = UINT64_MAX >> (64 - MIN(MAX(p.timestampValidBits, 1), 64));
    d->info = (falx_device_info){
        .name = d->name,
        .vendor = p.vendorId == INTEL_VENDOR_ID ? "Intel" : "unknown",
        .driver_version = d->platform->driver_version,
        .architecture = d->architecture,
        .type = FALX_DEVICE_GPU,
        .features = FALX_FEATURE_IPC_SIGNALS | (capture.flags ? FALX_FEATURE_NATIVE_RECORDING : 0),
        .vendor_id = p.vendorId,
        .device_id = p.deviceId,
        .compute_units = MAX(p.numSlices * p.numSubslicesPerSlice * p.numEUsPerSubslice, 1),
        .clock_mhz = p.coreClockRate,
        .base_alignment = 128,
        .cache_line_bytes = 64,
        .timer_resolution_ns = (uint32_t)ceil(d->tick_ns),
        .max_allocation_bytes = p.maxMemAllocSize,
    };
    if (p.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) d->info.features |= FALX_FEATURE_INTEGRATED;
    if (p.flags & ZE_DEVICE_PROPERTY_FLAG_ECC) d->info.features |= FALX_FEATURE_ERROR_CORRECTION;
    return true;
}

static falx_float_flags float_flags(ze_device_fp_flags_t given) {
#define FLAG(theirs, ours) (given & ZE_DEVICE_FP_FLAG_##theirs ? FALX_FLOAT_##ours : 0)
    return FLAG(DENORM, SUBNORMALS) | FLAG(INF_NAN, INF_NAN) | FLAG(FMA, FMA) |
           FLAG(ROUND_TO_NEAREST, ROUND_TO_NEAREST) | FLAG(ROUND_TO_ZERO, ROUND_TO_ZERO) |
           FLAG(ROUND_TO_INF, ROUND_TO_INF) | FLAG(ROUNDED_DIVIDE_SQRT, EXACT_DIVIDE_SQRT) |
           FLAG(SOFT_FLOAT, SOFTWARE);
}

/* A driver may give a set for each SIMD width. The widest goes with `sub_group_size`. */
static void describe_vectors(zero_device *d) {
    static const falx_type types[] = {FALX_TYPE_I8,  FALX_TYPE_I16, FALX_TYPE_I32, FALX_TYPE_I64,
                                      FALX_TYPE_F32, FALX_TYPE_F64, FALX_TYPE_F16};
    const newer_calls *newer = &d->platform->newer;
    vector_widths sets[MAX_LISTED], *widest = sets;
    uint32_t count = MAX_LISTED;
    for (size_t i = 0; i < MAX_LISTED; i++) sets[i] = (vector_widths){{STYPE_VECTOR_WIDTHS}};
    if (!newer->zeDeviceGetVectorWidthPropertiesExt ||
        !NEWER(NULL, newer, zeDeviceGetVectorWidthPropertiesExt, d->handle, &count, sets))
        return;
    for (size_t i = 1; i < MAX_LISTED; i++)
        if (sets[i].simd_width > widest->simd_width) widest = &sets[i];
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        d->info.arithmetic[types[i]].preferred_width = widest->preferred[i];
        d->info.arithmetic[types[i]].native_width = widest->native[i];
    }
}

static bool describe_kernels(zero_device *d, falx_error **err) {
    ze_device_compute_properties_t c = {ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    ze_device_module_properties_t m = {ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
    if (!ZE(err, zeDeviceGetComputeProperties, d->handle, &c) ||
        !ZE(err, zeDeviceGetModuleProperties, d->handle, &m))
        return false;
    if (m.spirvVersionSupported < ZE_MAKE_VERSION(1, 2))
        return fail(err, FALX_UNSUPPORTED, "%s does not take SPIR-V 1.2", d->name);
    const uint32_t extent[] = {c.maxGroupSizeX, c.maxGroupSizeY, c.maxGroupSizeZ};
    const uint32_t groups[] = {c.maxGroupCountX, c.maxGroupCountY, c.maxGroupCountZ};
    falx_device_info *info = &d->info;
    for (int i = 0; i < 3; i++) info->max_group_extent[i] = MIN(extent[i], MAX_GROUP_SIZE);
    memcpy(d->max_groups, groups, sizeof groups);
    info->max_group_size = MIN(c.maxTotalGroupSize, MAX_GROUP_SIZE);
    info->local_memory_bytes = c.maxSharedLocalMemory;
    info->max_argument_bytes = MIN(m.maxArgumentsSize, MAX_ARGUMENT_BYTES);
    info->sub_group_size = 1;
    for (uint32_t i = 0; i < MIN(c.numSubGroupSizes, ZE_SUBGROUPSIZE_COUNT); i++) {
        info->sub_group_size = MAX(info->sub_group_size, c.subGroupSizes[i]);
        if (is_power_of_two(c.subGroupSizes[i])) info->other_sub_group_sizes |= c.subGroupSizes[i];
    }
    info->other_sub_group_sizes &= ~info->sub_group_size;
    if (m.flags & ZE_DEVICE_MODULE_FLAG_FP16) info->features |= FALX_FEATURE_FP16;
    if (m.flags & ZE_DEVICE_MODULE_FLAG_FP64) info->features |= FALX_FEATURE_FP64;
    if (m.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS) info->features |= FALX_FEATURE_ATOMIC64;
    info->arithmetic[FALX_TYPE_F16].flags = float_flags(m.fp16flags);
    info->arithmetic[FALX_TYPE_F32].flags = float_flags(m.fp32flags);
    info->arithmetic[FALX_TYPE_F64].flags = float_flags(m.fp64flags);
    info->atomics = FULL_ATOMICS; /* there is no query: Level Zero's SPIR-V may use them all */
    describe_vectors(d);
    return true;
}

static bool describe_memory(zero_device *d, falx_error **err) {
    ze_device_memory_access_properties_t access = {
        ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
    ze_device_external_memory_properties_t external = {
        ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES};
    ze_device_memory_properties_t banks[MAX_LISTED];
    ze_device_cache_properties_t caches[MAX_LISTED];
    uint32_t bank_count = MAX_LISTED, cache_count = MAX_LISTED;
    for (size_t i = 0; i < MAX_LISTED; i++) {
        banks[i] = (ze_device_memory_properties_t){ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
        caches[i] = (ze_device_cache_properties_t){ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES};
    }
    if (!ZE(err, zeDeviceGetMemoryAccessProperties, d->handle, &access) ||
        !ZE(err, zeDeviceGetExternalMemoryProperties, d->handle, &external) ||
        !ZE(err, zeDeviceGetMemoryProperties, d->handle, &bank_count, banks) ||
        !ZE(err, zeDeviceGetCacheProperties, d->handle, &cache_count, caches))
        return false;

    falx_device_info *info = &d->info;
    for (size_t i = 0; i < MAX_LISTED; i++) {
        info->global_memory_bytes += banks[i].totalSize;
        info->cache_bytes = MAX(info->cache_bytes, caches[i].cacheSize);
    }
    if (access.deviceAllocCapabilities) info->features |= FALX_FEATURE_DEVICE_MEMORY;
    if (access.hostAllocCapabilities) info->features |= FALX_FEATURE_HOST_MEMORY;
    if (access.sharedSingleDeviceAllocCapabilities) info->features |= FALX_FEATURE_SHARED_MEMORY;
    if (access.sharedSystemAllocCapabilities) info->features |= FALX_FEATURE_ORDINARY_MEMORY;
    if (access.hostAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC)
        info->features |= FALX_FEATURE_HOST_ATOMICS;
    d->shares_concurrently =
        access.sharedSingleDeviceAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT;
    d->passes_descriptors = external.memoryAllocationExportTypes &
                            external.memoryAllocationImportTypes &
                            ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
    if (d->passes_descriptors || d->platform->opens_handles)
        info->features |= FALX_FEATURE_IPC_MEMORY;
    return true;
}

static bool find_engines(zero_device *d, falx_error **err) {
    ze_command_queue_group_properties_t groups[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    for (size_t i = 0; i < MAX_LISTED; i++)
        groups[i] =
            (ze_command_queue_group_properties_t){ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    if (!ZE(err, zeDeviceGetCommandQueueGroupProperties, d->handle, &count, groups)) return false;
    for (d->ordinal = 0; d->ordinal < count; d->ordinal++) {
        d->max_pattern = groups[d->ordinal].maxMemoryFillPatternSize;
        if (groups[d->ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) return true;
    }
    return fail(err, FALX_UNSUPPORTED, "%s runs no kernels", d->name);
}

static bool describe(zero_device *d, falx_error **err) {
    ze_device_handle_t *handles = NULL;
    if (!describe_identity(d, err) || !describe_kernels(d, err) || !describe_memory(d, err) ||
        !find_engines(d, err) ||
        !FETCH(err, handles, d->part_count, zeDeviceGetSubDevices, d->handle) ||
        !(d->parts = arena_alloc(&lasting, d->part_count, sizeof *d->parts, err)))
        return false;
    uint64_t units = 0;
    for (uint32_t i = 0; i < d->part_count; i++) {
        d->parts[i] = (zero_device){handles[i], d->platform, d->root};
        if (!describe(&d->parts[i], err)) return false;
        units += d->parts[i].info.compute_units;
    }
    d->info.compute_units = (uint32_t)MAX(d->info.compute_units, units);
    return true;
}

static zero_device *root_at(const zero_platform *platform, size_t index) {
    return (zero_device *)platform->found.devices[index].native;
}

bool device_contains(const zero_device *d, ze_device_handle_t handle) {
    for (uint32_t i = 0; i < d->part_count; i++)
        if (device_contains(&d->parts[i], handle)) return true;
    return d->handle == handle;
}

zero_device *root_with(const zero_platform *platform, ze_device_handle_t handle) {
    for (size_t i = 0; i < platform->found.device_count; i++)
        if (device_contains(root_at(platform, i), handle)) return root_at(platform, i);
    return NULL;
}

bool device_reaches(const zero_device *device, const zero_device *owner) {
    ze_bool_t able = false;
    return device->root == owner->root ||
           (device->platform == owner->platform &&
            ZE(NULL, zeDeviceCanAccessPeer, device->handle, owner->handle, &able) && able);
}

static bool describe_driver(zero_platform *p, falx_error **err) {
    ze_driver_properties_t driver = {ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ze_driver_ipc_properties_t ipc = {ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES};
    if (!newer_resolve(p->handle, &p->newer, err) ||
        !ZE(err, zeDriverGetProperties, p->handle, &driver) ||
        !ZE(err, zeDriverGetIpcProperties, p->handle, &ipc))
        return false;
    p->opens_handles = ipc.flags & ZE_IPC_PROPERTY_FLAG_MEMORY;
    snprintf(p->version, sizeof p->version, "Level Zero %u.%u", ZE_MAJOR_VERSION(p->newer.version),
             ZE_MINOR_VERSION(p->newer.version));
    snprintf(p->driver_version, sizeof p->driver_version, "%u.%u.%u", driver.driverVersion >> 24,
             driver.driverVersion >> 16 & 0xff, driver.driverVersion & 0xffff);
    return true;
}

/* False if the driver has no usable GPU. */
static bool find_devices(zero_platform *p, falx_error **refusal) {
    ze_device_handle_t *handles = NULL;
    uint32_t count = 0;
    if (!describe_driver(p, refusal) || !FETCH(refusal, handles, count, zeDeviceGet, p->handle))
        return false;
    zero_device *devices = arena_alloc(&lasting, count, sizeof *devices, refusal);
    found_device *found = arena_alloc(&lasting, count, sizeof *found, refusal);
    size_t usable = 0;
    for (uint32_t i = 0; devices && found && i < count; i++) {
        devices[i] = (zero_device){handles[i], p, &devices[i]};
        if (describe(&devices[i], refusal))
            found[usable++] =
                (found_device){(native_device *)&devices[i], devices[i].info, {TARGET_DRIVER, 0}};
    }
    if (!usable) return false;
    p->found = (found_platform){
        {FALX_BACKEND_LEVEL_ZERO, "Level Zero", found->info.vendor, p->version}, found, usable};
    for (size_t i = 0; i < usable; i++)
        for (size_t j = 0; j < usable; j++)
            root_at(p, i)->has_strangers |= !device_reaches(root_at(p, i), root_at(p, j));
    return true;
}

const found_platform *zero_discover(falx_error **err) {
    ze_driver_handle_t *handles = NULL;
    uint32_t count = 0;
    zero_platform *platforms = NULL;
    if (!loader_open(err) || !FETCH(err, handles, count, zeDriverGet) ||
        !(platforms = arena_alloc(&lasting, count, sizeof *platforms, err)))
        return NULL;
    const found_platform *first = NULL, **end = &first;
    falx_error *refusal = NULL;
    for (uint32_t i = 0; i < count; i++) {
        platforms[i].handle = handles[i];
        if (!find_devices(&platforms[i], &refusal)) continue;
        *end = &platforms[i].found;
        end = &platforms[i].found.next;
    }
    /* A driver or GPU that cannot be used is reported only if there is no other. */
    error_move(first ? NULL : err, refusal);
    if (!first) error_format(err, FALX_NOT_FOUND, "Level Zero's drivers find no GPU");
    return first;
}
