/* Finding and opening NVIDIA GPUs, and access among them. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/internal.h"
#include "base/host.h"
#include "base/setting.h"

enum { NVIDIA_VENDOR_ID = 0x10de };

/* Zero if the driver does not know it. */
static uint32_t attribute(const cuda_device *device, unsigned name) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, name, device->handle);
    return (uint32_t)value;
}

static falx_features features_of(const cuda_device *device) {
    falx_features features = FALX_FEATURE_FP16 | FALX_FEATURE_FP64 | FALX_FEATURE_ATOMIC64 |
                             FALX_FEATURE_DEVICE_MEMORY | FALX_FEATURE_HOST_MEMORY |
                             FALX_FEATURE_NATIVE_RECORDING | FALX_FEATURE_IPC_SIGNALS;
    /* Without this the host faults on any managed memory while any kernel runs, which a pool of
     * shared memory cannot prevent. */
    if (attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
        features |= FALX_FEATURE_SHARED_MEMORY;
    /* The manual gives this one as the test for memory handles too. */
    if (attribute(device, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED))
        features |= FALX_FEATURE_IPC_MEMORY;
    if (attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)) features |= FALX_FEATURE_INTEGRATED;
    if (attribute(device, CU_DEVICE_ATTRIBUTE_ECC_ENABLED))
        features |= FALX_FEATURE_ERROR_CORRECTION;
    if (attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED))
        features |= FALX_FEATURE_HOST_ATOMICS;
    if (device->reaches_ordinary) features |= FALX_FEATURE_ORDINARY_MEMORY;
    return features;
}

static bool describe(int ordinal, cuda_device *device, found_device *found, falx_error **err) {
    size_t memory_bytes = 0;
    if (!CU(err, cuDeviceGet, &device->handle, ordinal) ||
        !CU(err, cuDeviceGetName, device->name, sizeof device->name, device->handle) ||
        !CU(err, cuDeviceTotalMem_v2, &memory_bytes, device->handle))
        return false;

    uint32_t level = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                     attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    snprintf(device->architecture, sizeof device->architecture, "sm_%u", level);
    if (level < 70)
        return fail(err, FALX_UNSUPPORTED, "%s is %s; falx needs sm_70 (Volta) or newer",
                    device->name, device->architecture);
    device->resident_threads =
        attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
        attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    device->reaches_ordinary = attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    device->max_pitch = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    device->local_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    device->shared_limit = MIN(memory_bytes, host_memory_bytes());

    *found = (found_device){.native = (native_device *)device, .target = {TARGET_PTX, level}};
    found->info = (falx_device_info){
        .name = device->name,
        .vendor = "NVIDIA",
        .driver_version = driver.version,
        .architecture = device->architecture,
        .type = FALX_DEVICE_GPU,
        .features = features_of(device),
        .vendor_id = NVIDIA_VENDOR_ID,
        .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .clock_mhz = attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
        .sub_group_size = PTX_SUB_GROUP_SIZE,
        .max_group_size = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .max_argument_bytes = MAX_ARGUMENT_BYTES,
        .base_alignment = 128,
        .cache_line_bytes = 128,
        .timer_resolution_ns = 500, /* as documented for cuEventElapsedTime */
        .cache_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .local_memory_bytes = device->local_bytes,
        .global_memory_bytes = memory_bytes,
        .max_allocation_bytes = memory_bytes,
        .arithmetic[FALX_TYPE_F16].native_width = 2, /* PTX's f16x2 */
    };
    for (unsigned d = 0; d < 3; d++) {
        device->max_grid[d] = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + d);
        found->info.max_group_extent[d] =
            attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + d);
    }
    return true;
}

static bool start_driver(falx_error **err) {
    exit_claim_process();
    exit_enter();
    bool started = driver_open(err);
    exit_leave();
    return started && (atexit(exit_hold_back) == 0 || fail_memory(err));
}

static const found_platform *discover(falx_error **err) {
    static found_platform platform;
    static cuda_device *devices;
    int count = 0;
    if (!start_driver(err) || !CU(err, cuDeviceGetCount, &count)) return NULL;
    if (count <= 0) return fail(err, FALX_NOT_FOUND, "NVIDIA's driver finds no GPU"), NULL;

    devices = calloc((size_t)count, sizeof *devices);
    found_device *found = calloc((size_t)count, sizeof *found);
    falx_error *refusal = NULL;
    size_t usable = 0;
    if (!devices || !found) (void)fail_memory(&refusal);
    else
        for (int i = 0; i < count; i++)
            usable += describe(i, &devices[i], &found[usable], &refusal);

    /* A GPU that cannot be used is reported only if there is no other. */
    error_move(usable ? NULL : err, refusal);
    if (!usable) {
        free(devices);
        free(found);
        return NULL;
    }
    platform = (found_platform){
        .info = {FALX_BACKEND_CUDA, "NVIDIA CUDA", "NVIDIA", driver.version},
        .devices = found,
        .device_count = usable,
    };
    return &platform;
}

/* ---- Contexts -------------------------------------------------------------------------------- */

cuda_context *context_around(cuda_device *device, CUcontext handle, falx_error **err) {
    cuda_context *context = malloc(sizeof *context);
    if (!context) return fail_memory(err), NULL;
    *context = (cuda_context){.handle = handle, .origin = ORIGIN_KEPT, .device = device};
    setting_optimizes(&context->launchers.enabled, NULL);
    if (context_enter(context, err) && context_leave(fill_open(context, err))) return context;
    free(context);
    return NULL;
}

static native_context *open_context(native_device *native, falx_error **err) {
    cuda_device *device = (cuda_device *)native;
    CUcontext primary;
    exit_enter();
    bool retained = CU(err, cuDevicePrimaryCtxRetain, &primary, device->handle);
    exit_leave();
    if (!retained) return NULL;
    cuda_context *context = context_around(device, primary, err);
    if (context) context->origin = ORIGIN_OWN;
    else driver.cuDevicePrimaryCtxRelease_v2(device->handle);
    return (native_context *)context;
}

static bool is_primary(const cuda_context *context) {
    CUdevice device = context->device->handle;
    CUcontext primary = NULL;
    unsigned flags = 0;
    int active = 0;
    /* Retaining one that is not active would create it. */
    if (CU(NULL, cuDevicePrimaryCtxGetState, device, &flags, &active) && active &&
        CU(NULL, cuDevicePrimaryCtxRetain, &primary, device))
        driver.cuDevicePrimaryCtxRelease_v2(device);
    return primary == context->handle;
}

static void close_context(native_context *native) {
    cuda_context *context = (cuda_context *)native;
    exit_enter();
    rings_close(context);
    fences_close(context);
    if (context_enter(context, NULL)) {
        launchers_close(context);
        context_leave(CU(NULL, cuModuleUnload, context->fill_module));
    }
    if (context->origin == ORIGIN_ADOPTED && !is_primary(context))
        driver.cuCtxDestroy_v2(context->handle);
    else if (context->origin != ORIGIN_KEPT)
        driver.cuDevicePrimaryCtxRelease_v2(context->device->handle);
    exit_leave();
    free(context);
}

/* ---- Peers ----------------------------------------------------------------------------------- */

static bool peer_can(native_device *native, native_device *peer, falx_peer_ability ability) {
    CUdevice from = ((cuda_device *)native)->handle, to = ((cuda_device *)peer)->handle;
    int able = 0;
    driver.cuDeviceCanAccessPeer(&able, from, to);
    if (!able || ability == FALX_PEER_ACCESS) return able;
    unsigned atomics = CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    return CU(NULL, cuDeviceGetP2PAttribute, &able, atomics, from, to) && able;
}

static bool peer_set(native_context *native, native_context *peer, bool enabled, falx_error **err) {
    CUcontext other = ((cuda_context *)peer)->handle;
    if (!context_enter((cuda_context *)native, err)) return false;
    CUresult result =
        enabled ? driver.cuCtxEnablePeerAccess(other, 0) : driver.cuCtxDisablePeerAccess(other);
    context_leave(true);
    /* Another library shares the context, and may have been there first. */
    if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED &&
        result != CUDA_ERROR_PEER_ACCESS_NOT_ENABLED &&
        !driver_check(err, enabled ? "cuCtxEnablePeerAccess" : "cuCtxDisablePeerAccess", result))
        return false;
    cuda_device *device = ((cuda_context *)native)->device;
    uint64_t bit = peer_bit(((cuda_context *)peer)->device->handle);
    if (enabled) device->peers |= bit;
    else device->peers &= ~bit;
    return true;
}

static const device_ops cuda_device_ops = {
    .discover = discover,
    .open = open_context,
    .close = close_context,
    .allocate = memory_allocate,
    .deallocate = memory_deallocate,
    .import = memory_import,
    .unimport = memory_unimport,
    .peer_can = peer_can,
    .peer_set = peer_set,
    .default_group_size = LIGHT_GROUP_SIZE,
};

const backend cuda_backend = {
    .devices = &cuda_device_ops,
    .modules = &cuda_module_ops,
    .streams = &cuda_stream_ops,
    .graphs = &cuda_graph_ops,
    .interop = &cuda_interop_ops,
    .share = &cuda_share_ops,
};
