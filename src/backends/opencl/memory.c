/* Allocating memory, and finding the allocation behind an address. */
#include <sys/mman.h>

#include "backends/opencl/internal.h"
#include "base/host.h"

/* What the core's pool wants. It would start a block within a stand-in that had less. */
#define STAND_IN_ALIGNMENT (64 * KIB)

/* ---- Regions --------------------------------------------------------------------------------- */

/* The index of the first region that ends after the address. Needs the lock. */
static size_t region_index(const realm *r, const void *address) {
    size_t low = 0, high = r->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const region *at = &r->regions.at[middle];
        if ((uintptr_t)at->start + at->bytes <= (uintptr_t)address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static bool holds(const region *whole, const void *address) {
    return (uintptr_t)address - (uintptr_t)whole->start < whole->bytes;
}

region region_find(realm *r, const void *address) {
    lock_acquire(&r->guard);
    size_t i = region_index(r, address);
    region found =
        i < r->regions.count && holds(&r->regions.at[i], address) ? r->regions.at[i] : (region){0};
    lock_release(&r->guard);
    return found;
}

static bool region_add(realm *r, region added, falx_error **err) {
    lock_acquire(&r->guard);
    bool ok = array_reserve(&r->regions, 1, err);
    if (ok) {
        size_t i = region_index(r, added.start);
        memmove(r->regions.at + i + 1, r->regions.at + i, (r->regions.count++ - i) * sizeof added);
        r->regions.at[i] = added;
        r->stand_ins += added.buffer != NULL;
        r->changes++;
    }
    lock_release(&r->guard);
    return ok;
}

static region region_remove(realm *r, const void *start) {
    lock_acquire(&r->guard);
    size_t i = region_index(r, start);
    region removed = r->regions.at[i];
    memmove(r->regions.at + i, r->regions.at + i + 1, (--r->regions.count - i) * sizeof removed);
    r->stand_ins -= removed.buffer != NULL;
    r->changes++;
    for (i = r->lent.count; i-- > 0;) {
        if (!holds(&removed, r->lent.at[i].start)) continue;
        CL(NULL, clReleaseMemObject, r->lent.at[i].buffer);
        r->lent.at[i] = r->lent.at[--r->lent.count];
    }
    lock_release(&r->guard);
    return removed;
}

bool regions_declare(realm *r, opencl_kernel *kernel, falx_error **err) {
    if (kernel->declared_at == r->changes) return true;
    lock_acquire(&r->guard);
    void **starts = (void **)calloc(r->regions.count + 1, sizeof *starts);
    size_t count = 0;
    for (size_t i = 0; starts && i < r->regions.count; i++)
        if (!r->regions.at[i].buffer) starts[count++] = r->regions.at[i].start;
    bool ok = (starts || fail_memory(err)) &&
              (!count || CL(err, clSetKernelExecInfo, kernel->handle, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                            count * sizeof *starts, (const void *)starts));
    /* An empty set forgets memory that is gone. Older drivers refuse it. */
    if (ok && !count && kernel->declared_at)
        CL(NULL, clSetKernelExecInfo, kernel->handle, CL_KERNEL_EXEC_INFO_SVM_PTRS, 0, NULL);
    if (ok) kernel->declared_at = r->changes;
    lock_release(&r->guard);
    free((void *)starts);
    return ok;
}

/* ---- Stand-ins ------------------------------------------------------------------------------- */

void *region_stand_in(realm *r, cl_mem buffer, size_t bytes, falx_error **err) {
    size_t span = align_up(bytes, STAND_IN_ALIGNMENT);
    char *room = mmap(NULL, span + STAND_IN_ALIGNMENT, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) return fail_errno(err, FALX_NO_MEMORY, "reserving addresses"), NULL;
    char *start = (char *)align_up((uintptr_t)room, STAND_IN_ALIGNMENT);
    munmap(room, (size_t)(start - room));
    munmap(start + span, (size_t)(room + STAND_IN_ALIGNMENT - start));
    if (region_add(r, (region){start, bytes, FALX_MEMORY_DEVICE, buffer}, err)) return start;
    munmap(start, span);
    return NULL;
}

cl_mem region_part(const region *whole, const char *start, falx_error **err) {
    cl_mem part = whole->buffer;
    size_t offset = (size_t)(start - whole->start);
    if (!offset) return CL(err, clRetainMemObject, part) ? part : NULL;

    /* A wrapped cl_mem may be a sub-buffer, which can have none of its own. */
    cl_mem parent = NULL;
    cl_buffer_region range = {0, whole->bytes - offset};
    if (!CL_GET(err, &parent, clGetMemObjectInfo, part, CL_MEM_ASSOCIATED_MEMOBJECT) ||
        (parent && !CL_GET(err, &range.origin, clGetMemObjectInfo, part, CL_MEM_OFFSET)))
        return NULL;
    range.origin += offset;
    if (CL_MAKE(err, part, clCreateSubBuffer, parent ? parent : whole->buffer, 0,
                CL_BUFFER_CREATE_TYPE_REGION, &range))
        return part;
    return fail_while(err, "a range in a cl_mem must start at the device's base alignment"), NULL;
}

uintptr_t opencl_expose(native_context *native, void *memory, falx_error **err) {
    realm *r = ((opencl_context *)native)->realm;
    region whole = stand_in_find(r, memory);
    if (!whole.buffer) return (uintptr_t)memory;
    cl_mem part = NULL;
    lock_acquire(&r->guard);
    for (size_t i = 0; i < r->lent.count; i++)
        if (r->lent.at[i].start == memory) part = r->lent.at[i].buffer;
    if (!part && array_reserve(&r->lent, 1, err) && (part = region_part(&whole, memory, err)))
        array_push(&r->lent, (lent_part){memory, part});
    lock_release(&r->guard);
    return (uintptr_t)part;
}

/* ---- Allocating ------------------------------------------------------------------------------ */

static void *allocate_buffer(realm *r, size_t bytes, falx_error **err) {
    cl_mem buffer = NULL;
    if (!CL_MAKE(err, buffer, clCreateBuffer, r->handle, CL_MEM_READ_WRITE, bytes, NULL))
        return NULL;
    void *start = region_stand_in(r, buffer, bytes, err);
    if (!start) CL(NULL, clReleaseMemObject, buffer);
    return start;
}

static void *allocate_svm(const opencl_context *context, falx_memory_kind kind, size_t bytes,
                          falx_error **err) {
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
    if (kind != FALX_MEMORY_DEVICE) flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER;
    if (!opencl_enter()) return opencl_error(err, "clSVMAlloc", STATUS_EXITING), NULL;
    void *memory = opencl.clSVMAlloc(context->realm->handle, flags, bytes, 0);
    exit_leave();
    if (!memory) error_format(err, FALX_NO_MEMORY, "clSVMAlloc gave no memory");
    return memory;
}

/* The host uses a pool's shared memory while kernels use other parts of it. Where the driver does
 * not allow that, host memory has the same meaning. */
static void *allocate_usm(const opencl_context *context, falx_memory_kind kind, size_t bytes,
                          falx_error **err) {
    const opencl_extensions *calls = &platform_of(context)->calls;
    cl_context handle = context->realm->handle;
    cl_device_id device = context->device->handle;
    cl_int status = STATUS_EXITING;
    if (!opencl_enter()) return opencl_error(err, "allocating USM", status), NULL;
    void *memory = kind == FALX_MEMORY_DEVICE
                       ? calls->clDeviceMemAllocINTEL(handle, device, NULL, bytes, 0, &status)
                   : kind == FALX_MEMORY_SHARED && context->device->shares_concurrently
                       ? calls->clSharedMemAllocINTEL(handle, device, NULL, bytes, 0, &status)
                       : calls->clHostMemAllocINTEL(handle, NULL, bytes, 0, &status);
    exit_leave();
    /* Here this code means exhaustion, and elsewhere mostly a fault. */
    if (status == CL_OUT_OF_RESOURCES || (!memory && !status))
        error_format(err, FALX_NO_MEMORY, "allocating USM gave no memory (%d)", status);
    else opencl_check(err, "allocating USM", status);
    return memory;
}

static void *allocate_on_host(size_t bytes, size_t alignment, falx_error **err) {
    void *memory =
        bytes <= host_memory_bytes() ? aligned_alloc(alignment, align_up(bytes, alignment)) : NULL;
    return memory ? memory : (fail_memory(err), NULL);
}

/* At exit, waits fail while their commands may still run, so nothing is freed. */
static void free_pointer(const opencl_context *context, void *memory) {
    const opencl_platform *platform = platform_of(context);
    if (!opencl_enter()) return;
    if (platform->uses_host_memory) free(memory);
    else if (platform->model == MODEL_USM)
        platform->calls.clMemFreeINTEL(context->realm->handle, memory);
    else opencl.clSVMFree(context->realm->handle, memory);
    exit_leave();
}

void *opencl_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err) {
    const opencl_context *context = (opencl_context *)native;
    memory_model model = platform_of(context)->model;
    if (kind != FALX_MEMORY_DEVICE && model < MODEL_FINE_SVM)
        return fail(err, FALX_UNSUPPORTED, "the device cannot reach host memory"), NULL;
    if (model == MODEL_BUFFERS) return allocate_buffer(context->realm, bytes, err);

    /* Drivers take no alignment beyond that of the widest type. */
    void *memory =
        platform_of(context)->uses_host_memory
            ? allocate_on_host(bytes, alignment, err)
            : (model == MODEL_USM ? allocate_usm : allocate_svm)(context, kind, bytes, err);
    if (!memory || region_add(context->realm, (region){memory, bytes, kind}, err)) return memory;
    free_pointer(context, memory);
    return NULL;
}

void opencl_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes) {
    (void)kind, (void)bytes;
    const opencl_context *context = (opencl_context *)native;
    region removed = region_remove(context->realm, memory);
    if (removed.buffer) {
        CL(NULL, clReleaseMemObject, removed.buffer);
        munmap(memory, align_up(removed.bytes, STAND_IN_ALIGNMENT));
    } else {
        free_pointer(context, memory);
    }
}

/* CL_MEM_USE_HOST_PTR is no import: it lets the driver work on a copy until the next map. */
void *opencl_import(native_context *native, void *memory, size_t bytes) {
    (void)bytes;
    const opencl_device *device = ((opencl_context *)native)->device;
    bool usable = device->reaches_host && device->platform->model >= MODEL_FINE_SVM;
    return usable && (uintptr_t)memory % device->base_alignment == 0 ? memory : NULL;
}
