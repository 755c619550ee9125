/* Memory. A device address lies in a mapping that the host cannot touch, and the contents are kept
 * just after it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

#define LARGE_PAGE ((size_t)2 << 20)

/* What a CUipcMemHandle holds. */
typedef struct shared_file {
    long process, descriptor;
    size_t inode, bytes;
} shared_file;

typedef struct allocation {
    object header;
    memory_kind kind;
    CUdeviceptr address;
    size_t bytes, span;
    shared_file file; /* if it was exported or opened */
    int opens;
} allocation;

static char *pointer_to(CUdeviceptr address) { return (char *)(uintptr_t)address; }

static allocation *find(CUdeviceptr address) {
    for (object *it = newest[ALLOCATION]; it; it = it->older) {
        allocation *block = (allocation *)it;
        if (it->alive && address - block->address < block->bytes) return block;
    }
    return NULL;
}

memory_kind kind_at(CUdeviceptr address) {
    const allocation *block = find(address);
    if (!block) return ORDINARY;
    return block->kind == REGISTERED ? PINNED : block->kind == OPENED ? DEVICE : block->kind;
}

char *reach(CUdeviceptr address, size_t bytes) {
    const allocation *block = find(address);
    if (!block) return pointer_to(address);
    REQUIRE(bytes <= block->address + block->bytes - address, "past the end of an allocation");
    return pointer_to(address) + (block->kind == DEVICE || block->kind == OPENED ? block->span : 0);
}

static allocation *track(memory_kind kind, void *memory, size_t bytes, size_t span) {
    allocation *block = object_new(ALLOCATION, sizeof *block);
    *block = (allocation){block->header, kind, (uintptr_t)memory, bytes, span};
    return block;
}

static CUresult allocate(memory_kind kind, size_t bytes, CUdeviceptr *address) {
    CUcontext context = current_context();
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    if (kind == DEVICE && bytes > memory_bytes() - context->device_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    REQUIRE(kind != MANAGED || bytes <= memory_bytes(), "this would hang a GPU");
    size_t span = (bytes + 4095) & ~(size_t)4095, slack = bytes % LARGE_PAGE ? 0 : LARGE_PAGE;
    char *room =
        mmap(NULL, 2 * span + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t skipped = slack ? -(uintptr_t)room % slack : 0;
    if (skipped) munmap(room, skipped);
    if (slack) munmap(room + skipped + 2 * span, slack - skipped);
    *address = track(kind, room + skipped, bytes, span)->address;
    REQUIRE(!mprotect(reach(*address, bytes), span, PROT_READ | PROT_WRITE), "no memory");
    if (kind == DEVICE) context->device_bytes += bytes;
    return CUDA_SUCCESS;
}

/* As the driver does, waits for the whole context. */
static void deallocate(const char *caller, CUdeviceptr address, memory_kind kind) {
    allocation *block = find(address);
    if (!block || block->address != address ||
        (block->kind == MANAGED ? DEVICE : block->kind) != kind)
        misuse(caller, "not an allocation of this kind, or freed already");
    context_drain(block->header.context);
    if (block->kind == DEVICE) block->header.context->device_bytes -= block->bytes;
    if (block->kind == DEVICE && block->file.process) close((int)block->file.descriptor);
    if (block->kind != REGISTERED) munmap(pointer_to(address), 2 * block->span);
    object_destroy(&block->header);
}

CUdeviceptr variable_new(const void *contents, size_t bytes) {
    CUdeviceptr address = 0;
    REQUIRE(allocate(DEVICE, bytes, &address) == CUDA_SUCCESS, "no memory");
    memcpy(reach(address, bytes), contents, bytes);
    return address;
}

void variable_free(CUdeviceptr address) { deallocate(__func__, address, DEVICE); }

size_t stand_in_pinned_bytes(void) {
    size_t bytes = 0;
    pthread_mutex_lock(&mutex);
    for (object *it = newest[ALLOCATION]; it; it = it->older)
        if (it->alive && ((allocation *)it)->kind == PINNED) bytes += ((allocation *)it)->bytes;
    pthread_mutex_unlock(&mutex);
    return bytes;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER();
    *total = memory_bytes();
    *available = *total - current_context()->device_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    ENTER();
    return allocate(DEVICE, bytes, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    ENTER();
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL, "other streams could not use it");
    return allocate(MANAGED, bytes, address);
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    ENTER();
    REQUIRE(flags & CU_MEMHOSTALLOC_PORTABLE, "other devices could not use it");
    CUdeviceptr address = 0;
    CUresult result = allocate(PINNED, bytes, &address);
    *memory = pointer_to(address);
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER();
    deallocate(__func__, address, DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
    ENTER();
    deallocate(__func__, (uintptr_t)memory, PINNED);
    return CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature. */
CUresult cuPointerGetAttributes(unsigned count, unsigned *names, void **values, CUdeviceptr at) {
    ENTER();
    static const unsigned types[] = {0, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST,
                                     CU_MEMORYTYPE_DEVICE};
    memory_kind kind = kind_at(at);
    for (unsigned i = 0; i < count; i++)
        if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = kind ? find(at)->header.context->device : -2;
        else
            *(unsigned *)values[i] =
                names[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ? kind == MANAGED : types[kind];
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr at) {
    ENTER();
    const allocation *block = find(at);
    if (!block) return CUDA_ERROR_NOT_FOUND;
    *base = block->address;
    *bytes = block->bytes;
    return CUDA_SUCCESS;
}

/* ---- The application's own memory ------------------------------------------------------------ */

CUresult cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags) {
    ENTER();
    REQUIRE(flags & CU_MEMHOSTREGISTER_DEVICEMAP, "the device could not use it");
    if (setting("STAND_IN_NO_IMPORT", 0)) return CUDA_ERROR_NOT_SUPPORTED;
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    if (find((uintptr_t)memory) || find((uintptr_t)memory + bytes - 1))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    track(REGISTERED, memory, bytes, 0);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags) {
    ENTER();
    *address = (uintptr_t)memory;
    return !flags && kind_at(*address) == PINNED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostUnregister(void *memory) {
    ENTER();
    deallocate(__func__, (uintptr_t)memory, REGISTERED);
    return CUDA_SUCCESS;
}

/* ---- Other processes' memory ----------------------------------------------------------------- */

static void map_file(const allocation *block, int descriptor) {
    REQUIRE(mmap(reach(block->address, block->bytes), block->span, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_FIXED, descriptor, 0) != MAP_FAILED,
            "no memory");
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER();
    allocation *block = find(address);
    if (!block || block->kind != DEVICE) return CUDA_ERROR_INVALID_VALUE;
    if (!block->file.process) {
        struct stat status;
        int descriptor = memfd_create("stand-in", MFD_CLOEXEC);
        REQUIRE(
            descriptor >= 0 && !fstat(descriptor, &status) &&
                write(descriptor, reach(block->address, 0), block->span) == (ssize_t)block->span,
            "no memory");
        map_file(block, descriptor);
        block->file = (shared_file){getpid(), descriptor, status.st_ino, block->bytes};
    }
    *handle = (CUipcMemHandle){{0}};
    memcpy(handle, &block->file, sizeof block->file);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER();
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "the flag is required");
    shared_file file;
    memcpy(&file, &handle, sizeof file);
    if (file.process == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
    for (object *it = newest[ALLOCATION]; it; it = it->older) {
        allocation *block = (allocation *)it;
        if (!it->alive || it->context != current_context() ||
            memcmp(&block->file, &file, sizeof file) != 0)
            continue;
        block->opens++;
        *address = block->address;
        return CUDA_SUCCESS;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", file.process, file.descriptor);
    struct stat status;
    int descriptor =
        !stat(path, &status) && status.st_ino == file.inode ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (descriptor < 0) return CUDA_ERROR_INVALID_VALUE;
    CUresult result = allocate(OPENED, file.bytes, address);
    if (!result) {
        allocation *block = find(*address);
        block->file = file;
        block->opens = 1;
        map_file(block, descriptor);
    }
    close(descriptor);
    return result;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER();
    allocation *block = find(address);
    if (!block || --block->opens <= 0) deallocate(__func__, address, OPENED);
    return CUDA_SUCCESS;
}
