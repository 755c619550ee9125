/* The driver and its GPUs. */
#include <stdio.h>

#include "base/sync.h"
#include "level_zero/driver/internal.h"

enum { TICKS_PER_SECOND = 19200000, TICK_BITS = 36 };

static gpu gpus[3][GPU_NODES];
static uint64_t started_ns;

void gpus_create(void) {
    started_ns = clock_now();
    for (size_t i = 0; i < COUNT_OF(gpus); i++)
        for (uint32_t node = 0; node < GPU_NODES; node++)
            gpus[i][node] = (gpu){{"gpu"}, gpus[i], node, i == 1};
}

bool gpu_within(const gpu *part, const gpu *whole) {
    uint32_t node = part->node;
    while (node > whole->node) node = (node - 1) / 2;
    return part->root == whole->root && node == whole->node;
}

/* The integrated GPU is nobody's peer. */
bool gpu_reaches(const gpu *g, const gpu *owner) {
    return g->root == owner->root || (config.peers && !g->integrated && !owner->integrated);
}

/* It wraps around a twentieth of a second after the start. */
uint64_t gpu_clock(void) {
    uint64_t ticks = (uint64_t)((double)(clock_now() - started_ns) * TICKS_PER_SECOND / 1e9);
    return (ticks - TICKS_PER_SECOND / 20) & ((UINT64_C(1) << TICK_BITS) - 1);
}

/* Settles a count as all list calls do, and gives the number of items to write. */
static uint32_t offer(uint32_t *count, uint32_t available, const void *items) {
    *count = *count ? MIN(*count, available) : available;
    return items ? *count : 0;
}

/* Checks the type, and overwrites all but the head. */
#define ANSWER(p, TYPE, ...)                                                 \
    REFUSE_UNLESS((p)->stype == ZE_STRUCTURE_TYPE_##TYPE, INVALID_ARGUMENT); \
    *(p) = (__typeof__(*(p))) { (p)->stype, (p)->pNext, __VA_ARGS__ }

/* ---- The driver ------------------------------------------------------------------------------ */

ze_result_t zeInit(ze_init_flags_t flags) {
    ENTER();
    (void)flags;
    return config.gpus ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers) {
    ENTER();
    static entity driver = {"driver"};
    if (offer(count, 1, drivers)) *drivers = (ze_driver_handle_t)&driver;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, ze_api_version_t *version) {
    ENTER();
    entity_check(driver, "driver");
    *version = config.version;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t *p) {
    ENTER();
    entity_check(driver, "driver");
    ANSWER(p, DRIVER_PROPERTIES, .driverVersion = 0x01030007);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetIpcProperties(ze_driver_handle_t driver, ze_driver_ipc_properties_t *p) {
    ENTER();
    entity_check(driver, "driver");
    ANSWER(p, DRIVER_IPC_PROPERTIES, ZE_IPC_PROPERTY_FLAG_MEMORY);
    return ZE_RESULT_SUCCESS;
}

static bool has_extension(const char *name) {
    if (strcmp(name, EXTENSION_MUTABLE_LISTS) == 0) return config.mutates;
    if (strcmp(name, EXTENSION_CAPTURE) == 0) return config.captures;
    if (strcmp(name, EXTENSION_MAP_HOST) == 0) return config.is_new && config.imports;
    return config.is_new || strcmp(name, ZE_GLOBAL_OFFSET_EXP_NAME) == 0;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t driver, uint32_t *count,
                                           ze_driver_extension_properties_t *p) {
    ENTER();
    entity_check(driver, "driver");
    const char *names[] = {ZE_GLOBAL_OFFSET_EXP_NAME, EXTENSION_APPEND_LISTS,
                           EXTENSION_COUNTER_EVENTS,  EXTENSION_MUTABLE_LISTS,
                           EXTENSION_MAP_HOST,        EXTENSION_CAPTURE,
                           EXTENSION_VECTOR_WIDTHS};
    uint32_t offered = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (has_extension(names[i])) names[offered++] = names[i];
    for (uint32_t i = 0; i < offer(count, offered, p); i++) {
        snprintf(p[i].name, sizeof p[i].name, "%s", names[i]);
        p[i].version = ZE_MAKE_VERSION(1, 0);
    }
    return ZE_RESULT_SUCCESS;
}

static bool has_function(const char *name, const char *extension) {
    if (strncmp(name, "zex", 3) == 0) return config.imports && !config.is_new;
    return extension ? has_extension(extension) : config.is_new;
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t driver, const char *wanted,
                                                void **address) {
    ENTER();
    entity_check(driver, "driver");
    static const struct {
        const char *name, *extension;
        void (*function)(void);
    } functions[] = {
#define ROW(name, minor, extension, ...) {#name, extension, (void (*)(void))(name)},
        NEWER_FUNCTIONS(ROW)};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(wanted, functions[i].name) != 0 || !has_function(wanted, functions[i].extension))
            continue;
        memcpy((void *)address, (const void *)&functions[i].function, sizeof *address);
        return ZE_RESULT_SUCCESS;
    }
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

/* ---- Devices --------------------------------------------------------------------------------- */

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) {
    ENTER();
    entity_check(driver, "driver");
    for (uint32_t i = 0; i < offer(count, config.gpus, devices); i++)
        devices[i] = (ze_device_handle_t)gpus[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t *count,
                                  ze_device_handle_t *parts) {
    ENTER();
    const gpu *g = CHECKED(gpu, device);
    uint32_t first = 2 * g->node + 1;
    for (uint32_t i = 0; i < offer(count, g->integrated || first >= GPU_NODES ? 0 : 2, parts); i++)
        parts[i] = (ze_device_handle_t)&g->root[first + i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *p) {
    ENTER();
    const gpu *g = CHECKED(gpu, device);
    bool in_hertz = p->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    REFUSE_UNLESS(in_hertz || p->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, INVALID_ARGUMENT);
    *p = (ze_device_properties_t){
        p->stype,
        p->pNext,
        ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086,
        .deviceId = g->integrated,
        .flags = (g->integrated ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0) |
                 (g->node ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0),
        .coreClockRate = 1000,
        .maxMemAllocSize = MAX_ALLOCATION,
        .numEUsPerSubslice = 2,
        .numSubslicesPerSlice = 1,
        .numSlices = 4U >> (31 - __builtin_clz(g->node + 1)),
        .timerResolution = in_hertz ? TICKS_PER_SECOND : SECOND / TICKS_PER_SECOND,
        .timestampValidBits = TICK_BITS,
    };
    snprintf(p->name, sizeof p->name, "%s test GPU", g->integrated ? "Integrated" : "Discrete");
    mutable_properties *mutation = find_chained(p->pNext, STYPE_MUTABLE_PROPERTIES);
    flags_desc *capture = find_chained(p->pNext, STYPE_CAPTURE_PROPERTIES);
    if (mutation && config.mutates) mutation->command_flags = MUTABLE_LAUNCH_FLAGS;
    if (capture && config.captures) capture->flags = 1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t device,
                                         ze_device_compute_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    ANSWER(p, DEVICE_COMPUTE_PROPERTIES, MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE,
           MAX_GROUP_SIZE, UINT32_MAX, UINT32_MAX, UINT32_MAX, 64 * KIB, 2, {8, 16});
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t device,
                                        ze_device_module_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    const ze_device_fp_flags_t floats =
        ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
    ANSWER(p, DEVICE_MODULE_PROPERTIES, getenv("TEST_DRIVER_NO_SPIRV") ? 0 : ZE_MAKE_VERSION(1, 4),
           ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 |
               ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
           .fp16flags = floats | ZE_DEVICE_FP_FLAG_SOFT_FLOAT,
           .fp32flags = floats | ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT |
                        ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO,
           .fp64flags = floats | ZE_DEVICE_FP_FLAG_FMA | ZE_DEVICE_FP_FLAG_ROUND_TO_INF,
           .maxArgumentsSize = MAX_ARGUMENT_BYTES);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetVectorWidthPropertiesExt(ze_device_handle_t device, uint32_t *count,
                                                vector_widths *p) {
    ENTER();
    CHECKED(gpu, device);
    static const vector_widths sets[] = {
        {{STYPE_VECTOR_WIDTHS}, 8, {2, 2, 2, 2, 2, 2, 2}, {2, 2, 2, 2, 2, 2, 2}},
        {{STYPE_VECTOR_WIDTHS}, 16, {16, 8, 4, 1, 3, 2, 8}, {64, 32, 16, 4, 8, 2, 1}}};
    for (uint32_t i = 0; i < offer(count, COUNT_OF(sets), p); i++) {
        REFUSE_UNLESS(p[i].head.stype == STYPE_VECTOR_WIDTHS && !p[i].head.next, INVALID_ARGUMENT);
        p[i] = sets[i];
    }
    return ZE_RESULT_SUCCESS;
}

/* The first group only copies. */
ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, uint32_t *count,
                                                   ze_command_queue_group_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    for (uint32_t i = 0; i < offer(count, 2, p); i++) {
        ANSWER(&p[i], COMMAND_QUEUE_GROUP_PROPERTIES,
               ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
                   (i ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0),
               i ? MAX_PATTERN : 1, 1);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t *count,
                                        ze_device_memory_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    for (uint32_t i = 0; i < offer(count, 2, p); i++) {
        ANSWER(&p[i], DEVICE_MEMORY_PROPERTIES, .totalSize = GPU_BYTES / 2);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t device,
                                              ze_device_memory_access_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    uint32_t all = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    ANSWER(p, DEVICE_MEMORY_ACCESS_PROPERTIES, all, all, all);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t device, uint32_t *count,
                                       ze_device_cache_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    if (!offer(count, 1, p)) return ZE_RESULT_SUCCESS;
    ANSWER(p, DEVICE_CACHE_PROPERTIES, .cacheSize = MIB);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetExternalMemoryProperties(ze_device_handle_t device,
                                                ze_device_external_memory_properties_t *p) {
    ENTER();
    CHECKED(gpu, device);
    uint32_t types = config.is_new ? ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF : 0;
    ANSWER(p, DEVICE_EXTERNAL_MEMORY_PROPERTIES, types, types);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t device, ze_device_handle_t peer,
                                  ze_bool_t *able) {
    ENTER();
    *able = gpu_reaches(CHECKED(gpu, device), CHECKED(gpu, peer));
    return ZE_RESULT_SUCCESS;
}

/* Atomics work only within one GPU. */
ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t device, ze_device_handle_t peer,
                                     ze_device_p2p_properties_t *p) {
    ENTER();
    const gpu *g = CHECKED(gpu, device), *other = CHECKED(gpu, peer);
    ANSWER(p, DEVICE_P2P_PROPERTIES,
           (gpu_reaches(g, other) ? ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS : 0) |
               (g->root == other->root ? ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS : 0));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetGlobalTimestamps(ze_device_handle_t device, uint64_t *host,
                                        uint64_t *ticks) {
    ENTER();
    CHECKED(gpu, device);
    *host = clock_now() - started_ns;
    *ticks = gpu_clock();
    return ZE_RESULT_SUCCESS;
}
