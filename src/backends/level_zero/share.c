/* Shareable memory. Where the device exports a dma-buf, the core passes its descriptor over a
 * socket, which takes no special right. Otherwise the driver's IPC handle is used, and the
 * importer's driver copies a descriptor out of the exporter, which takes the right to trace it.
 * falx never grants that right. */
#include "backends/share.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "backends/level_zero/internal.h"
#include "base/shared_file.h"

_Static_assert(sizeof(ze_ipc_mem_handle_t) == sizeof((share_key){0}.bytes), "a key holds a handle");

/* Drivers pack smaller allocations together, and a handle would expose the neighbours. */
#define UNPOOLED_BYTES (2 * MIB)

static bool export_descriptor(const session *s, void *memory, share_key *key, falx_error **err) {
    ze_external_memory_export_fd_t out = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, NULL,
                                          ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, -1};
    ze_memory_allocation_properties_t p = {ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, &out};
    if (!ZE(err, zeMemGetAllocProperties, s->handle, memory, &p, NULL)) return false;
    fcntl(out.fd, F_SETFD, FD_CLOEXEC);
    key->descriptor = UNINHERITED(out.fd);
    return key->descriptor >= 0 || fail_errno(err, FALX_RUNTIME, "cannot keep a dma-buf");
}

static void *create(native_context *native, size_t bytes, share_key *key, falx_error **err) {
    const zero_context *context = (zero_context *)native;
    const session *s = context->session;
    bool as_file = context->device->passes_descriptors;
    ze_external_memory_export_desc_t exportable = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
                                                   NULL, ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    tract e = {as_file ? TRACT_ALLOCATED : TRACT_EXPORTED, NULL, bytes};
    e.start = as_file ? device_allocate(context, bytes, &exportable, err)
                      : device_allocate(context, align_up(bytes, UNPOOLED_BYTES), NULL, err);
    if (!e.start) return NULL;
    if (as_file ? !export_descriptor(s, e.start, key, err)
                : !ZE(err, zeMemGetIpcHandle, s->handle, e.start, &e.handle))
        return ZE_RESULT(zeMemFree, s->handle, e.start), NULL;
    key->process = getpid();
    memcpy(key->bytes, &e.handle, sizeof e.handle);
    return tract_admit(context, e, err);
}

/* Drivers report a refused copy as a bad argument. The kernel checks the right before it looks for
 * the descriptor, so asking for one that cannot exist tells the two apart. */
static bool may_not_trace(pid_t process) {
    int exporter = pidfd_open(process, 0);
    bool refused =
        (exporter < 0 || pidfd_getfd(exporter, -1, 0) < 0) && (errno == EPERM || errno == ENOSYS);
    if (exporter >= 0) close(exporter);
    return refused;
}

static void *open_handle(const zero_context *context, const share_key *key, falx_error **err) {
    ze_ipc_mem_handle_t handle;
    memcpy(&handle, key->bytes, sizeof handle);
    void *memory = NULL;
    ze_result_t result = ZE_RESULT(zeMemOpenIpcHandle, context->session->handle,
                                   context->device->handle, handle, 0, &memory);
    if (result == ZE_RESULT_SUCCESS) return memory;
    if (may_not_trace(key->process))
        error_format(err, FALX_PERMISSION,
                     "zeMemOpenIpcHandle gave %#x, as pidfd_getfd may not reach process %d: it "
                     "needs Linux 5.6 and the right to trace the exporter, which can grant that "
                     "with prctl(PR_SET_PTRACER); in Docker, add the capability SYS_PTRACE",
                     result, key->process);
    else result_error(err, "zeMemOpenIpcHandle", result);
    return NULL;
}

static void *map(native_context *native, const share_key *key, size_t bytes, falx_error **err) {
    const zero_context *context = (zero_context *)native;
    ze_external_memory_import_fd_t file = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, NULL,
                                           ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, key->descriptor};
    tract e = {file.fd < 0 ? TRACT_OPENED : TRACT_ALLOCATED, NULL, bytes};
    e.start =
        file.fd < 0 ? open_handle(context, key, err) : device_allocate(context, bytes, &file, err);
    return e.start ? tract_admit(context, e, err) : NULL;
}

static void release(native_context *context, void *memory, size_t bytes) {
    zero_deallocate(context, FALX_MEMORY_DEVICE, memory, bytes);
}

const share_ops zero_share_ops = {
    .granularity = ZERO_ALIGNMENT,
    .create = create,
    .destroy = release,
    .map = map,
    .unmap = release,
};
