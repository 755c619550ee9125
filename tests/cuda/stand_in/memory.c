/* Memory, copies and fills. A device address lies in a mapping that the host cannot touch, and
 * the contents are kept just after it. */
#include <sys/mman.h>

#include "backends/cuda/fill.h"
#include "internal.h"

typedef enum memory_kind { ORDINARY, DEVICE, PINNED, MANAGED } memory_kind;

typedef struct allocation {
    object header;
    memory_kind kind;
    CUdeviceptr address;
    size_t bytes, span;
} allocation;

static char *pointer_to(CUdeviceptr address) { return (char *)(uintptr_t)address; }

static allocation *find(CUdeviceptr address) {
    for (object *it = newest[ALLOCATION]; it; it = it->older) {
        allocation *block = (allocation *)it;
        if (it->alive && address - block->address < block->bytes) return block;
    }
    return NULL;
}

static memory_kind kind_at(CUdeviceptr address) {
    const allocation *block = find(address);
    return block ? block->kind : ORDINARY;
}

/* Where the stand-in itself finds these bytes. */
static char *reach(CUdeviceptr address, size_t bytes) {
    const allocation *block = find(address);
    if (!block) return pointer_to(address);
    REQUIRE(bytes <= block->address + block->bytes - address, "past the end of an allocation");
    return pointer_to(address) + (block->kind == DEVICE ? block->span : 0);
}

static CUresult allocate(memory_kind kind, size_t bytes, CUdeviceptr *address) {
    CUcontext context = current_context();
    if (!bytes) return CUDA_ERROR_INVALID_VALUE;
    if (kind == DEVICE && bytes > STAND_IN_MEMORY_BYTES - context->device_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    REQUIRE(kind != MANAGED || bytes <= STAND_IN_MEMORY_BYTES, "this would hang a GPU");
    size_t span = (bytes + 4095) & ~(size_t)4095;
    char *memory =
        mmap(NULL, 2 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    REQUIRE(!mprotect(memory + (kind == DEVICE ? span : 0), span, PROT_READ | PROT_WRITE),
            "no memory");
    allocation *block = object_new(ALLOCATION, sizeof *block);
    *block = (allocation){block->header, kind, *address = (uintptr_t)memory, bytes, span};
    if (kind == DEVICE) context->device_bytes += bytes;
    return CUDA_SUCCESS;
}

static void deallocate(const char *caller, CUdeviceptr address, bool pinned) {
    allocation *block = find(address);
    if (!block || block->address != address || (block->kind == PINNED) != pinned)
        misuse(caller, "not an allocation of this kind, or freed already");
    context_drain(block->header.context);
    if (block->kind == DEVICE) block->header.context->device_bytes -= block->bytes;
    munmap(pointer_to(address), 2 * block->span);
    object_destroy(&block->header);
}

CUdeviceptr variable_new(const void *contents, size_t bytes) {
    CUdeviceptr address = 0;
    REQUIRE(allocate(DEVICE, bytes, &address) == CUDA_SUCCESS, "no memory");
    memcpy(reach(address, bytes), contents, bytes);
    return address;
}

void variable_free(CUdeviceptr address) { deallocate(__func__, address, false); }

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER();
    *total = STAND_IN_MEMORY_BYTES;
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
    deallocate(__func__, address, false);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *memory) {
    ENTER();
    deallocate(__func__, (uintptr_t)memory, true);
    return CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature. */
CUresult cuPointerGetAttributes(unsigned count, unsigned *names, void **values, CUdeviceptr at) {
    ENTER();
    static const unsigned types[] = {0, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST,
                                     CU_MEMORYTYPE_DEVICE};
    memory_kind kind = kind_at(at);
    for (unsigned i = 0; i < count; i++)
        *(unsigned *)values[i] =
            names[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED ? kind == MANAGED : types[kind];
    return CUDA_SUCCESS;
}

/* ---- Copies ---------------------------------------------------------------------------------- */

typedef struct side {
    CUdeviceptr start;
    size_t row_pitch, slice_pitch;
} side;

typedef struct copy_task {
    task header;
    side to, from;
    size_t width, rows, slices;
    char staged[];
} copy_task;

static char *reach_side(const copy_task *copy, side at) {
    return reach(at.start, (copy->slices - 1) * at.slice_pitch + (copy->rows - 1) * at.row_pitch +
                               copy->width);
}

static void move(const copy_task *copy, side to, side from) {
    char *place = reach_side(copy, to);
    const char *source = reach_side(copy, from);
    for (size_t z = 0; z < copy->slices; z++)
        for (size_t y = 0; y < copy->rows; y++)
            memcpy(place + z * to.slice_pitch + y * to.row_pitch,
                   source + z * from.slice_pitch + y * from.row_pitch, copy->width);
}

static void run_copy(task *work) {
    const copy_task *copy = (copy_task *)work;
    move(copy, copy->to, copy->from);
}

static bool is_on_host(side at) {
    return kind_at(at.start) == ORDINARY || kind_at(at.start) == PINNED;
}

/* Ordinary memory is read at once and written late. Host to host ignores the stream. */
static CUresult submit_copy(const copy_task *copy, CUstream stream) {
    if (is_on_host(copy->to) && is_on_host(copy->from)) {
        move(copy, copy->to, copy->from);
        return CUDA_SUCCESS;
    }
    size_t slice = copy->width * copy->rows;
    bool stages = kind_at(copy->from.start) == ORDINARY;
    copy_task *later = zeroed(sizeof *later + (stages ? slice * copy->slices : 0));
    *later = *copy;
    if (stages) {
        later->from = (side){(uintptr_t)later->staged, copy->width, slice};
        move(copy, later->from, copy->from);
    }
    stream_push(__func__, stream, &later->header);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
    ENTER();
    memcpy(to, reach(from, bytes), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER();
    return submit_copy(&(copy_task){{run_copy}, {to}, {from}, bytes, 1, 1}, stream);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *box, CUstream stream) {
    ENTER();
    REQUIRE(
        box->srcMemoryType == CU_MEMORYTYPE_UNIFIED && box->dstMemoryType == CU_MEMORYTYPE_UNIFIED,
        "only unified addresses are modelled");
    if (box->srcPitch > STAND_IN_MAX_PITCH || box->srcPitch < box->WidthInBytes ||
        box->dstPitch > STAND_IN_MAX_PITCH || box->dstPitch < box->WidthInBytes ||
        box->srcHeight < box->Height || box->dstHeight < box->Height)
        return CUDA_ERROR_INVALID_VALUE;
    side to = {box->dstDevice, box->dstPitch, box->dstPitch * box->dstHeight};
    side from = {box->srcDevice, box->srcPitch, box->srcPitch * box->srcHeight};
    return submit_copy(
        &(copy_task){{run_copy}, to, from, box->WidthInBytes, box->Height, box->Depth}, stream);
}

/* ---- Fills and hints ------------------------------------------------------------------------- */

typedef struct fill_task {
    task header;
    CUdeviceptr to;
    size_t bytes, period;
    char pattern[MAX_PATTERN_BYTES];
} fill_task;

static void run_fill(task *work) {
    const fill_task *fill = (fill_task *)work;
    char *to = reach(fill->to, fill->bytes);
    memcpy(to, fill->pattern, fill->period);
    for (size_t done = fill->period; done < fill->bytes; done *= 2)
        memcpy(to + done, to, done < fill->bytes - done ? done : fill->bytes - done);
}

static CUresult submit_fill(CUdeviceptr to, const void *pattern, size_t period, size_t bytes,
                            CUstream stream) {
    if (kind_at(to) == ORDINARY || !bytes) return CUDA_ERROR_INVALID_VALUE;
    fill_task *fill = zeroed(sizeof *fill);
    *fill = (fill_task){{run_fill}, to, bytes, period};
    memcpy(fill->pattern, pattern, period);
    stream_push(__func__, stream, &fill->header);
    return CUDA_SUCCESS;
}

#define DEFINE_MEMSET(name, type)                                                   \
    CUresult name(CUdeviceptr to, type value, size_t count, CUstream stream) {      \
        ENTER();                                                                    \
        if (to % sizeof value) return CUDA_ERROR_INVALID_VALUE;                     \
        return submit_fill(to, &value, sizeof value, count * sizeof value, stream); \
    }
DEFINE_MEMSET(cuMemsetD8Async, unsigned char)
DEFINE_MEMSET(cuMemsetD16Async, unsigned short)
DEFINE_MEMSET(cuMemsetD32Async, unsigned)

CUresult imitate_fill_kernel(const stand_in_launch *launch, CUstream stream) {
    const fill_job *job = launch->parameters;
    size_t body = job->end - job->start - job->head;
    size_t step = (size_t)launch->grid[0] * launch->block[0] * FILL_CHUNK;
    REQUIRE(!body || (body % FILL_CHUNK == 0 && job->end % FILL_CHUNK == 0), "unaligned chunks");
    REQUIRE(body <= step || step % job->period == 0, "threads would lose the pattern's phase");
    REQUIRE(job->tail_phase == (job->head + body) % job->period, "the tail is out of phase");
    REQUIRE(!memcmp(job->pattern, job->pattern + job->period, sizeof job->pattern - job->period),
            "the pattern is not repeated");
    return submit_fill(job->start, job->pattern, job->period, job->head + body + job->tail, stream);
}

static CUresult hint(CUdeviceptr start, size_t bytes, CUmemLocation place) {
    REQUIRE(place.id >= 0 && place.id < DEVICE_COUNT, "no such device");
    reach(start, bytes);
    return bytes && kind_at(start) == MANAGED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr start, size_t bytes, CUmemLocation place, unsigned flags,
                               CUstream stream) {
    ENTER();
    CHECK(stream, STREAM);
    return flags ? CUDA_ERROR_INVALID_VALUE : hint(start, bytes, place);
}

CUresult cuMemAdvise_v2(CUdeviceptr start, size_t bytes, unsigned advice, CUmemLocation place) {
    ENTER();
    return advice ? hint(start, bytes, place) : CUDA_ERROR_INVALID_VALUE;
}
