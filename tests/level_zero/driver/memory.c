/* Allocations. A discrete GPU's are mapped without access, and are opened for the commands that
 * they are resident for. They close again when the host next waits, or a command starts alone. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "level_zero/driver/internal.h"

enum { PAGE = 4096, MAX_ALIGNMENT = 65536, IMPORTED_TYPE = 4, READ_WRITE = PROT_READ | PROT_WRITE };

static ARRAY_OF(allocation *) all;
static size_t running;

static allocation *overlapping(const char *start, size_t bytes) {
    for (size_t i = 0; i < all.count; i++)
        if (start < all.at[i]->start + all.at[i]->bytes && all.at[i]->start < start + bytes)
            return all.at[i];
    return NULL;
}

/* A kernel's argument may be any number. */
allocation *allocation_at(const void *pointer) {
    for (size_t i = 0; i < all.count; i++)
        if ((uintptr_t)pointer - (uintptr_t)all.at[i]->start < all.at[i]->bytes) return all.at[i];
    return NULL;
}

allocation *allocation_borrow(void *parent, void *start, size_t bytes, ze_memory_type_t type,
                              gpu *owner) {
    allocation *a = CREATE(allocation, parent);
    *a = (allocation){a->base, start, bytes, type, owner, BORROWED, .file = -1, .open = true};
    PUSH(&all, a);
    return a;
}

void allocation_destroy(allocation *a) {
    entity_destroy(a);
    size_t i = 0;
    while (all.at[i] != a) i++;
    all.at[i] = all.at[--all.count];
    if (a->source != BORROWED) munmap(a->start, a->bytes);
    if (a->source == MAPPED && a->owner) a->owner->root->used_bytes -= a->bytes;
    if (a->file >= 0) close(a->file);
    free((void *)a->resident.at);
}

static allocation *allocation_of(ze_context_handle_t handle, const void *pointer) {
    allocation *a = allocation_at(pointer);
    const entity *home = a ? context_of(a) : NULL;
    return home && home != &CHECKED(context, handle)->base ? NULL : a;
}

/* ---- Residency ------------------------------------------------------------------------------- */

static void set_open(allocation *a, bool open) {
    if (!a->hidden || a->open == open) return;
    REQUIRE(mprotect(a->start, a->bytes, open ? READ_WRITE : PROT_NONE) == 0, "mprotect failed");
    a->open = open;
}

/* What a command names is resident, and so is its GPU's own memory if the kernel says so. */
static bool is_resident(const allocation *a, const order *o, const gpu *g) {
    for (size_t i = 0; i < o->held.count; i++)
        if (o->held.at[i] == &a->base) return true;
    if (o->kind != LAUNCH) return false;
    for (size_t i = 0; i < a->resident.count; i++)
        if (gpu_within(g, a->resident.at[i])) return true;
    return o->launch.indirect && (gpu_within(g, a->owner) || gpu_within(a->owner, g));
}

void memory_reveal(const order *o, const gpu *g) {
    for (size_t i = 0; i < all.count; i++) {
        allocation *a = all.at[i];
        if (a->hidden && is_resident(a, o, g)) set_open(a, true);
        else if (!running && o->kind == LAUNCH) set_open(a, false);
    }
    running++;
}

void memory_done(void) { running--; }

void memory_conceal(void) {
    for (size_t i = 0; !running && i < all.count; i++) set_open(all.at[i], false);
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t handle, ze_device_handle_t device,
                                        void *pointer, size_t bytes) {
    ENTER();
    allocation *a = allocation_of(handle, pointer);
    const gpu *g = CHECKED(gpu, device);
    REFUSE_UNLESS(a && (char *)pointer + bytes <= a->start + a->bytes, INVALID_ARGUMENT);
    REFUSE_UNLESS(a->type != ZE_MEMORY_TYPE_DEVICE || gpu_reaches(g, a->owner), INVALID_ARGUMENT);
    PUSH(&a->resident, g);
    return ZE_RESULT_SUCCESS;
}

/* ---- Allocating ------------------------------------------------------------------------------ */

/* Maps `file` unless it is -1. Every address has the largest alignment. */
static allocation *map(ze_context_handle_t handle, size_t bytes, ze_memory_type_t type, gpu *owner,
                       int file) {
    size_t span = align_up(bytes, PAGE);
    char *room = mmap(NULL, span + MAX_ALIGNMENT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return NULL;
    char *start = (char *)align_up((uintptr_t)room, MAX_ALIGNMENT);
    munmap(room, (size_t)(start - room));
    munmap(start + span, (size_t)(room + MAX_ALIGNMENT - start));
    int sharing = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    if (mmap(start, span, READ_WRITE, sharing | MAP_FIXED, file, 0) == MAP_FAILED)
        return munmap(start, span), NULL;
    madvise(start, span, MADV_DONTFORK);
    allocation *a = allocation_borrow(CHECKED(context, handle), start, bytes, type, owner);
    a->source = MAPPED;
    a->hidden = type == ZE_MEMORY_TYPE_DEVICE && !owner->integrated;
    set_open(a, false);
    return a;
}

static ze_result_t allocate(ze_context_handle_t handle, size_t bytes, size_t alignment,
                            ze_memory_type_t type, gpu *owner, int file, void **memory) {
    REFUSE_UNLESS(bytes && bytes <= MAX_ALLOCATION, UNSUPPORTED_SIZE);
    REFUSE_UNLESS(alignment <= MAX_ALIGNMENT && !(alignment & (alignment - 1)),
                  UNSUPPORTED_ALIGNMENT);
    REFUSE_UNLESS(!owner || owner->root->used_bytes + bytes <= GPU_BYTES, OUT_OF_DEVICE_MEMORY);
    const allocation *a = map(handle, bytes, type, owner, file);
    REFUSE_UNLESS(a, OUT_OF_HOST_MEMORY);
    if (owner) owner->root->used_bytes += bytes;
    *memory = a->start;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocDevice(ze_context_handle_t handle, const ze_device_mem_alloc_desc_t *desc,
                             size_t bytes, size_t alignment, ze_device_handle_t device,
                             void **memory) {
    ENTER();
    const ze_external_memory_import_fd_t *in =
        find_chained(desc->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
    bool out = find_chained(desc->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC);
    REFUSE_UNLESS(config.is_new || !(in || out), UNSUPPORTED_ENUMERATION);
    REFUSE_UNLESS(!in || lseek(in->fd, 0, SEEK_END) >= (off_t)bytes, INVALID_ARGUMENT);
    ze_result_t result = allocate(handle, bytes, alignment, ZE_MEMORY_TYPE_DEVICE,
                                  CHECKED(gpu, device), in ? in->fd : -1, memory);
    if (!result) allocation_at(*memory)->exportable = out;
    return result;
}

ze_result_t zeMemAllocShared(ze_context_handle_t handle, const ze_device_mem_alloc_desc_t *near,
                             const ze_host_mem_alloc_desc_t *host, size_t bytes, size_t alignment,
                             ze_device_handle_t device, void **memory) {
    ENTER();
    REFUSE_UNLESS(near->stype == ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC &&
                      host->stype == ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                  INVALID_ARGUMENT);
    return allocate(handle, bytes, alignment, ZE_MEMORY_TYPE_SHARED,
                    device ? CHECKED(gpu, device) : NULL, -1, memory);
}

static ze_result_t import(void *parent, void *memory, size_t bytes, ze_memory_type_t type) {
    REFUSE_UNLESS(config.imports, UNSUPPORTED_FEATURE);
    REFUSE_UNLESS((uintptr_t)memory % PAGE == 0 && bytes % PAGE == 0, INVALID_ARGUMENT);
    const allocation *other = overlapping(memory, bytes);
    REQUIRE(!other || other->source != BORROWED, "two imports overlap");
    REFUSE_UNLESS(!other, INVALID_ARGUMENT);
    allocation_borrow(parent, memory, bytes, type, NULL);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocHost(ze_context_handle_t handle, const ze_host_mem_alloc_desc_t *desc,
                           size_t bytes, size_t alignment, void **memory) {
    ENTER();
    const map_host_desc *given = find_chained(desc->pNext, STYPE_MAP_HOST);
    if (!given) return allocate(handle, bytes, alignment, ZE_MEMORY_TYPE_HOST, NULL, -1, memory);
    REFUSE_UNLESS(config.is_new, UNSUPPORTED_FEATURE);
    *memory = given->memory;
    return import(CHECKED(context, handle), given->memory, given->bytes,
                  (ze_memory_type_t)IMPORTED_TYPE);
}

ze_result_t zexDriverImportExternalPointer(ze_driver_handle_t driver, void *memory, size_t bytes) {
    ENTER();
    entity_check(driver, "driver");
    return import(NULL, memory, bytes, ZE_MEMORY_TYPE_HOST);
}

ze_result_t zexDriverReleaseImportedPointer(ze_driver_handle_t driver, void *memory) {
    ENTER_SURELY();
    entity_check(driver, "driver");
    allocation *a = allocation_at(memory);
    REQUIRE(a && !a->base.parent, "%p is released, and was not imported", memory);
    allocation_destroy(a);
    return verdict;
}

ze_result_t zeMemFree(ze_context_handle_t handle, void *memory) {
    ENTER_SURELY();
    allocation *a = allocation_of(handle, memory);
    REQUIRE(a && a->start == memory && a->base.parent == (entity *)handle && a->source != OPENED,
            "%p is freed, and is no allocation of the context", memory);
    allocation_destroy(a);
    return verdict;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t handle, const void *pointer, void **start,
                                 size_t *bytes) {
    ENTER();
    const allocation *a = allocation_of(handle, pointer);
    REFUSE_UNLESS(a, UNKNOWN);
    if (start) *start = a->start;
    if (bytes) *bytes = a->bytes;
    return ZE_RESULT_SUCCESS;
}

/* ---- Sharing --------------------------------------------------------------------------------- */

/* Moves the memory into a file when it is first shared. */
static int file_of(allocation *a) {
    if (a->file >= 0) return a->file;
    REQUIRE(!a->base.uses, "this driver cannot start to share memory while it is in use");
    set_open(a, true);
    a->file = memfd_create("test-driver", MFD_CLOEXEC);
    REQUIRE(
        write(a->file, a->start, a->bytes) == (ssize_t)a->bytes &&
            mmap(a->start, a->bytes, READ_WRITE, MAP_SHARED | MAP_FIXED, a->file, 0) == a->start,
        "cannot share memory");
    madvise(a->start, a->bytes, MADV_DONTFORK);
    memory_conceal();
    return a->file;
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t handle, const void *pointer,
                                    ze_memory_allocation_properties_t *p,
                                    ze_device_handle_t *device) {
    ENTER();
    allocation *a = allocation_of(handle, pointer);
    p->type = a ? a->type : ZE_MEMORY_TYPE_UNKNOWN;
    if (device && a) *device = (ze_device_handle_t)a->owner;
    ze_external_memory_export_fd_t *out =
        find_chained(p->pNext, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD);
    REFUSE_UNLESS(!out || (a && a->exportable), INVALID_ARGUMENT);
    if (out) out->fd = dup(file_of(a));
    return ZE_RESULT_SUCCESS;
}

typedef struct ipc_handle {
    pid_t process;
    int file;
    size_t bytes;
} ipc_handle;

ze_result_t zeMemGetIpcHandle(ze_context_handle_t handle, const void *memory,
                              ze_ipc_mem_handle_t *made) {
    ENTER();
    allocation *a = allocation_of(handle, memory);
    REFUSE_UNLESS(a && a->start == memory && a->type == ZE_MEMORY_TYPE_DEVICE, INVALID_ARGUMENT);
    *made = (ze_ipc_mem_handle_t){0};
    memcpy(made, &(ipc_handle){getpid(), file_of(a), a->bytes}, sizeof(ipc_handle));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemPutIpcHandle(ze_context_handle_t handle, ze_ipc_mem_handle_t bytes) {
    ENTER_SURELY();
    CHECKED(context, handle);
    ipc_handle given;
    memcpy(&given, &bytes, sizeof given);
    REQUIRE(given.process == getpid() && fcntl(given.file, F_GETFD) >= 0, "a stale IPC handle");
    return verdict;
}

static int fetch_file(ipc_handle from) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", from.process, from.file);
    if (!config.pidfd) return open(path, O_RDWR | O_CLOEXEC);
    int process = pidfd_open(from.process, 0);
    int file = pidfd_getfd(process, from.file, 0);
    if (process >= 0) close(process);
    return file;
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t handle, ze_device_handle_t device,
                               ze_ipc_mem_handle_t bytes, ze_ipc_memory_flags_t flags,
                               void **memory) {
    ENTER();
    (void)flags;
    ipc_handle given;
    memcpy(&given, &bytes, sizeof given);
    int file = fetch_file(given);
    REFUSE_UNLESS(file >= 0, INVALID_ARGUMENT);
    allocation *a = map(handle, given.bytes, ZE_MEMORY_TYPE_DEVICE, CHECKED(gpu, device), file);
    close(file);
    REFUSE_UNLESS(a, INVALID_ARGUMENT);
    a->source = OPENED;
    *memory = a->start;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemCloseIpcHandle(ze_context_handle_t handle, const void *memory) {
    ENTER_SURELY();
    allocation *a = allocation_of(handle, memory);
    REQUIRE(a && a->source == OPENED, "%p is closed, and is not open", memory);
    allocation_destroy(a);
    return verdict;
}
