/* Copies, fills and hints. */
#include "backends/cuda/fill.h"
#include "internal.h"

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

static _Atomic size_t ordinary_bytes;

size_t stand_in_ordinary_bytes(void) { return ordinary_bytes; }

/* Ordinary memory is read at once and written late. Host to host ignores the stream. */
static CUresult submit_copy(const copy_task *copy, CUstream stream) {
    bool direct = !stream_records(stream);
    if (direct && is_on_host(copy->to) && is_on_host(copy->from)) {
        move(copy, copy->to, copy->from);
        return CUDA_SUCCESS;
    }
    size_t slice = copy->width * copy->rows;
    if (kind_at(copy->to.start) == ORDINARY || kind_at(copy->from.start) == ORDINARY)
        ordinary_bytes += slice * copy->slices;
    bool stages = direct && kind_at(copy->from.start) == ORDINARY;
    copy_task *later = zeroed(sizeof *later + (stages ? slice * copy->slices : 0));
    *later = *copy;
    later->header.bytes = sizeof *later;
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
    bool strided = box->Height > 1 || box->Depth > 1;
    if (box->srcPitch < box->WidthInBytes || box->dstPitch < box->WidthInBytes ||
        (strided && (box->srcPitch > STAND_IN_MAX_PITCH || box->dstPitch > STAND_IN_MAX_PITCH)) ||
        box->srcHeight < box->Height || box->dstHeight < box->Height)
        return CUDA_ERROR_INVALID_VALUE;
    side to = {box->dstDevice, box->dstPitch, box->dstPitch * box->dstHeight};
    side from = {box->srcDevice, box->srcPitch, box->srcPitch * box->srcHeight};
    return submit_copy(
        &(copy_task){{run_copy}, to, from, box->WidthInBytes, box->Height, box->Depth}, stream);
}

/* ---- Fills and hints ------------------------------------------------------------------------- */

static void repeat(CUdeviceptr address, size_t bytes, const void *pattern, size_t period) {
    REQUIRE(kind_at(address) != ORDINARY, "the device cannot reach this memory");
    char *to = memcpy(reach(address, bytes), pattern, period);
    for (size_t done = period; done < bytes; done *= 2)
        memcpy(to + done, to, done < bytes - done ? done : bytes - done);
}

typedef struct set_task {
    task header;
    CUDA_MEMSET_NODE_PARAMS set;
} set_task;

static void run_set(task *work) {
    const CUDA_MEMSET_NODE_PARAMS *set = &((set_task *)work)->set;
    repeat(set->dst, set->width * set->elementSize, &set->value, set->elementSize);
}

#define DEFINE_MEMSET(name, type)                                                      \
    CUresult name(CUdeviceptr to, type value, size_t count, CUstream stream) {         \
        ENTER();                                                                       \
        if (to % sizeof value || !count || kind_at(to) == ORDINARY)                    \
            return CUDA_ERROR_INVALID_VALUE;                                           \
        set_task work = {{run_set, sizeof work}, {to, 0, value, sizeof value, count}}; \
        stream_push(__func__, stream, task_copy(&work.header));                        \
        return CUDA_SUCCESS;                                                           \
    }
DEFINE_MEMSET(cuMemsetD8Async, unsigned char)
DEFINE_MEMSET(cuMemsetD16Async, unsigned short)
DEFINE_MEMSET(cuMemsetD32Async, unsigned)

void imitate_fill_kernel(const stand_in_launch *launch) {
    const fill_job *job = launch->parameters;
    size_t step = (size_t)launch->grid[0] * launch->block[0] * FILL_CHUNK;
    REQUIRE(launch->block[0] >= FILL_CHUNK && launch->grid[1] * launch->block[1] >= job->rows,
            "too few threads");
    REQUIRE(job->row_bytes <= step || step % job->period == 0, "threads would lose their phase");
    REQUIRE(!memcmp(job->pattern, job->pattern + job->period, sizeof job->pattern - job->period),
            "the pattern is not repeated");
    for (size_t z = 0; z < launch->grid[2]; z++)
        for (size_t y = 0; y < job->rows; y++)
            repeat(job->start + z * job->pitch[1] + y * job->pitch[0], job->row_bytes, job->pattern,
                   job->period);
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
    if (stream_records(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return flags ? CUDA_ERROR_INVALID_VALUE : hint(start, bytes, place);
}

CUresult cuMemAdvise_v2(CUdeviceptr start, size_t bytes, unsigned advice, CUmemLocation place) {
    ENTER();
    return advice ? hint(start, bytes, place) : CUDA_ERROR_INVALID_VALUE;
}
