/* Shareable memory through the driver's classic IPC. Its handles are plain bytes, so they need no
 * ptrace right, and programs that use those calls themselves can open falx's memory too. */
#include "backends/share.h"

#include "backends/cuda/internal.h"

_Static_assert(sizeof(CUipcMemHandle) == sizeof((share_key){0}.bytes), "a key holds a handle");

static bool allocate(size_t bytes, CUdeviceptr *address, share_key *key, falx_error **err) {
    CUipcMemHandle handle;
    if (!CU(err, cuMemAlloc_v2, address, bytes)) return false;
    if (!CU(err, cuIpcGetMemHandle, &handle, *address)) {
        driver.cuMemFree_v2(*address);
        return false;
    }
    memcpy(key->bytes, &handle, sizeof handle);
    return true;
}

static void *create(native_context *context, size_t bytes, share_key *key, falx_error **err) {
    CUdeviceptr address = 0;
    bool ok = context_enter((cuda_context *)context, err) &&
              context_leave(allocate(bytes, &address, key, err));
    return ok ? (void *)(uintptr_t)address : NULL;
}

static void destroy(native_context *context, void *memory, size_t bytes) {
    cuda_backend.devices->deallocate(context, FALX_MEMORY_DEVICE, memory, bytes);
}

static void *map(native_context *context, const share_key *key, size_t bytes, falx_error **err) {
    (void)bytes;
    CUipcMemHandle handle;
    memcpy(&handle, key->bytes, sizeof handle);
    CUdeviceptr address = 0;
    bool ok = context_enter((cuda_context *)context, err) &&
              context_leave(CU(err, cuIpcOpenMemHandle_v2, &address, handle,
                               CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return ok ? (void *)(uintptr_t)address : NULL;
}

static void unmap(native_context *context, void *memory, size_t bytes) {
    (void)bytes;
    if (context_enter((cuda_context *)context, NULL))
        context_leave(CU(NULL, cuIpcCloseMemHandle, device_address(memory)));
}

const share_ops cuda_share_ops = {
    .granularity = 2 * MIB, /* the driver packs smaller allocations together */
    .borrows = true,
    .create = create,
    .destroy = destroy,
    .map = map,
    .unmap = unmap,
};
