/* Allocating and importing memory. */
#include <unistd.h>

#include "backends/cuda/internal.h"
#include "base/host.h"

falx_memory_kind memory_kind_of(const void *pointer) {
    unsigned names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, managed = 0;
    driver.cuPointerGetAttributes(2, names, (void *[]){&type, &managed}, device_address(pointer));
    if (managed) return FALX_MEMORY_SHARED;
    if (type == CU_MEMORYTYPE_DEVICE) return FALX_MEMORY_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? FALX_MEMORY_HOST : FALX_MEMORY_UNKNOWN;
}

CUdevice memory_owner_of(const void *pointer) {
    unsigned name = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    int owner = -1;
    driver.cuPointerGetAttributes(1, &name, (void *[]){&owner}, device_address(pointer));
    return owner;
}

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

void *memory_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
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

void memory_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes) {
    cuda_context *context = (cuda_context *)native;
    if (!context_enter(context, NULL)) return;
    if (kind == FALX_MEMORY_HOST) driver.cuMemFreeHost(memory);
    else driver.cuMemFree_v2(device_address(memory));
    context_leave(true);
    if (kind == FALX_MEMORY_HOST) atomic_fetch_sub(&pinned_bytes, bytes);
    if (kind == FALX_MEMORY_SHARED) atomic_fetch_sub(&context->device->shared_bytes, bytes);
}

/* The driver pins whole pages, so memory that starts within one could clash with its neighbour. */
void *memory_import(native_context *native, void *memory, size_t bytes) {
    if ((uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE) ||
        !context_enter((cuda_context *)native, NULL))
        return NULL;
    CUdeviceptr address = 0;
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    if (CU(NULL, cuMemHostRegister_v2, memory, bytes, flags) &&
        !CU(NULL, cuMemHostGetDevicePointer_v2, &address, memory, 0))
        driver.cuMemHostUnregister(memory);
    context_leave(true);
    return (void *)(uintptr_t)address;
}

void memory_unimport(native_context *native, void *memory) {
    if (context_enter((cuda_context *)native, NULL))
        context_leave(CU(NULL, cuMemHostUnregister, memory));
}
