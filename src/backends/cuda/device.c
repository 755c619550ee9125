/* Finding and opening NVIDIA GPUs, and allocating their memory. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/cuda/internal.h"

enum {
    NVIDIA_VENDOR_ID = 0x10de,
    /* Divides the threads that an SM holds on every architecture, so none stay idle. */
    DEFAULT_GROUP_SIZE = 256,
};

static size_t host_memory_bytes(void) {
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

/* Zero if the driver does not know it. */
static uint32_t attribute(const cuda_device *device, unsigned name) {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, name, device->handle);
    return (uint32_t)value;
}

static falx_features features_of(const cuda_device *device) {
    falx_features features = FALX_FEATURE_FP16 | FALX_FEATURE_FP64 | FALX_FEATURE_ATOMIC64 |
                             FALX_FEATURE_DEVICE_MEMORY | FALX_FEATURE_HOST_MEMORY;
    /* Without this the host faults on any managed memory while any kernel runs, which a pool of
     * shared memory cannot prevent. */
    if (attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
        features |= FALX_FEATURE_SHARED_MEMORY;
    if (attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)) features |= FALX_FEATURE_INTEGRATED;
    if (attribute(device, CU_DEVICE_ATTRIBUTE_ECC_ENABLED))
        features |= FALX_FEATURE_ERROR_CORRECTION;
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
    };
    for (unsigned d = 0; d < 3; d++) {
        device->max_grid[d] = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + d);
        found->info.max_group_extent[d] =
            attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + d);
    }
    return true;
}

static const found_platform *discover(falx_error **err) {
    static found_platform platform;
    static cuda_device *devices;
    int count = 0;
    if (!driver_open(err) || !CU(err, cuDeviceGetCount, &count)) return NULL;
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

static native_context *open_context(native_device *native, falx_error **err) {
    cuda_context *context = calloc(1, sizeof *context);
    if (!context) return fail_memory(err), NULL;
    context->device = (cuda_device *)native;
    if (CU(err, cuDevicePrimaryCtxRetain, &context->handle, context->device->handle)) {
        if (context_enter(context, err) && context_leave(fill_open(context, err)))
            return (native_context *)context;
        driver.cuDevicePrimaryCtxRelease_v2(context->device->handle);
    }
    free(context);
    return NULL;
}

static void close_context(native_context *native) {
    cuda_context *context = (cuda_context *)native;
    fences_close(context);
    if (context_enter(context, NULL)) context_leave(CU(NULL, cuModuleUnload, context->fill_module));
    driver.cuDevicePrimaryCtxRelease_v2(context->device->handle);
    free(context);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* The driver grants any amount of managed memory, and pins host memory until the system kills the
 * process, so both are counted here. */
static atomic_size_t pinned_bytes;

static bool reserve(atomic_size_t *used, size_t bytes, size_t limit, falx_error **err) {
    size_t before = atomic_load(used);
    while (bytes <= limit - before)
        if (atomic_compare_exchange_weak(used, &before, before + bytes)) return true;
    return fail(err, FALX_NO_MEMORY, "%zu bytes are more than the %zu that are left", bytes,
                limit - before);
}

static bool allocate_host(size_t bytes, CUdeviceptr *address, falx_error **err) {
    if (!reserve(&pinned_bytes, bytes, host_memory_bytes(), err)) return false;
    void *memory = NULL;
    unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    bool ok = CU(err, cuMemHostAlloc, &memory, bytes, flags);
    if (!ok) atomic_fetch_sub(&pinned_bytes, bytes);
    *address = device_address(memory);
    return ok;
}

static bool allocate_shared(cuda_device *device, size_t bytes, CUdeviceptr *address,
                            falx_error **err) {
    size_t available = 0, total = 0;
    if (!CU(err, cuMemGetInfo_v2, &available, &total)) return false;
    if (bytes > available)
        return fail(err, FALX_NO_MEMORY, "%zu bytes are more than the %zu that %s has free", bytes,
                    available, device->name);
    if (!reserve(&device->shared_bytes, bytes, device->shared_limit, err)) return false;
    if (CU(err, cuMemAllocManaged, address, bytes, CU_MEM_ATTACH_GLOBAL)) return true;
    atomic_fetch_sub(&device->shared_bytes, bytes);
    return false;
}

static void *allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err) {
    (void)alignment; /* The driver takes none. */
    cuda_context *context = (cuda_context *)native;
    if (!context_enter(context, err)) return NULL;
    CUdeviceptr address = 0;
    bool ok = kind == FALX_MEMORY_HOST     ? allocate_host(bytes, &address, err)
              : kind == FALX_MEMORY_SHARED ? allocate_shared(context->device, bytes, &address, err)
                                           : CU(err, cuMemAlloc_v2, &address, bytes);
    return context_leave(ok) ? (void *)(uintptr_t)address : NULL;
}

static void deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes) {
    cuda_context *context = (cuda_context *)native;
    if (!context_enter(context, NULL)) return;
    if (kind == FALX_MEMORY_HOST) driver.cuMemFreeHost(memory);
    else driver.cuMemFree_v2(device_address(memory));
    context_leave(true);
    if (kind == FALX_MEMORY_HOST) atomic_fetch_sub(&pinned_bytes, bytes);
    if (kind == FALX_MEMORY_SHARED) atomic_fetch_sub(&context->device->shared_bytes, bytes);
}

static const device_ops cuda_device_ops = {
    .discover = discover,
    .open = open_context,
    .close = close_context,
    .allocate = allocate,
    .deallocate = deallocate,
    .default_group_size = DEFAULT_GROUP_SIZE,
};

const backend cuda_backend = {
    .devices = &cuda_device_ops,
    .modules = &cuda_module_ops,
    .streams = &cuda_stream_ops,
};
