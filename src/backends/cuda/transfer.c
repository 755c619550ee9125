/* Copies, fills and hints.
 *
 * The driver promises stream order only where a device takes part, and may read ordinary memory as
 * soon as it is called. So work among host memory alone is done here, once the stream has drained,
 * and whatever writes ordinary memory has finished when it returns.
 */
#include "backends/cuda/internal.h"

/* Asks the driver, which also knows the memory that other libraries allocated. */
static falx_memory_kind kind_of(const void *pointer) {
    unsigned names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    unsigned type = 0, managed = 0;
    driver.cuPointerGetAttributes(2, names, (void *[]){&type, &managed}, device_address(pointer));
    if (managed) return FALX_MEMORY_SHARED;
    if (type == CU_MEMORYTYPE_DEVICE) return FALX_MEMORY_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? FALX_MEMORY_HOST : FALX_MEMORY_UNKNOWN;
}

static bool is_on_host(falx_memory_kind kind) {
    return kind == FALX_MEMORY_UNKNOWN || kind == FALX_MEMORY_HOST;
}

static bool run_on_host(const cuda_stream *stream, const command *cmd, falx_error **err) {
    return CU(err, cuStreamSynchronize, stream->handle) && cpu_backend.executor->run(cmd, err);
}

/* ---- Copies ---------------------------------------------------------------------------------- */

static bool copy_bytes(const cuda_stream *stream, void *to, const void *from, size_t bytes,
                       falx_error **err) {
    return CU(err, cuMemcpyAsync, device_address(to), device_address(from), bytes, stream->handle);
}

/* Whether one call of the driver can step through one side of the copy. */
static bool fits_driver(const cuda_stream *stream, const copy_command *copy,
                        const size_t pitch[2]) {
    return pitch[0] <= stream->context->device->max_pitch &&
           (copy->extent[2] == 1 || (pitch[1] % pitch[0] == 0 && pitch[1] / pitch[0] <= INT32_MAX &&
                                     pitch[1] / pitch[0] >= copy->extent[1]));
}

static bool copy_box(const cuda_stream *stream, const copy_command *copy, falx_error **err) {
    bool flat = copy->extent[2] == 1;
    CUDA_MEMCPY3D box = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = device_address(copy->from),
        .srcPitch = copy->from_pitch[0],
        .srcHeight = flat ? copy->extent[1] : copy->from_pitch[1] / copy->from_pitch[0],
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = device_address(copy->to),
        .dstPitch = copy->to_pitch[0],
        .dstHeight = flat ? copy->extent[1] : copy->to_pitch[1] / copy->to_pitch[0],
        .WidthInBytes = copy->extent[0],
        .Height = copy->extent[1],
        .Depth = copy->extent[2],
    };
    return CU(err, cuMemcpy3DAsync_v2, &box, stream->handle);
}

/* The copy with one of its two outer dimensions left out. */
static copy_command layer_of(const copy_command *copy, int dropped) {
    int kept = 1 - dropped;
    return (copy_command){.to = copy->to,
                          .from = copy->from,
                          .extent = {copy->extent[0], copy->extent[1 + kept], 1},
                          .to_pitch = {copy->to_pitch[kept]},
                          .from_pitch = {copy->from_pitch[kept]}};
}

/* NOLINTNEXTLINE(misc-no-recursion): each level drops one of two dimensions. */
static bool copy_any(const cuda_stream *stream, const copy_command *copy, falx_error **err) {
    size_t rows = copy->extent[1], slices = copy->extent[2];
    if (rows == 1 && slices == 1)
        return copy_bytes(stream, copy->to, copy->from, copy->extent[0], err);
    if (fits_driver(stream, copy, copy->to_pitch) && fits_driver(stream, copy, copy->from_pitch))
        return copy_box(stream, copy, err);

    /* Loop over the shorter dimension, for the fewest calls. */
    int looped = slices > 1 && slices <= rows;
    copy_command layer = layer_of(copy, looped);
    for (size_t i = 0; i < copy->extent[1 + looped]; i++) {
        layer.to = copy->to + i * copy->to_pitch[looped];
        layer.from = copy->from + i * copy->from_pitch[looped];
        if (!copy_any(stream, &layer, err)) return false;
    }
    return true;
}

bool issue_copy(const cuda_stream *stream, const command *cmd, falx_error **err) {
    falx_memory_kind to = kind_of(cmd->copy.to);
    if (is_on_host(to) && is_on_host(kind_of(cmd->copy.from))) return run_on_host(stream, cmd, err);
    return copy_any(stream, &cmd->copy, err) &&
           (to != FALX_MEMORY_UNKNOWN || CU(err, cuStreamSynchronize, stream->handle));
}

/* ---- Fills ----------------------------------------------------------------------------------- */

bool issue_fill(const cuda_stream *stream, const command *cmd, falx_error **err) {
    bool ordinary = !cmd->range.kind && kind_of(cmd->range.start) == FALX_MEMORY_UNKNOWN;
    return ordinary ? run_on_host(stream, cmd, err) : fill_on_device(stream, cmd, err);
}

/* ---- Hints ----------------------------------------------------------------------------------- */

bool issue_hint(const cuda_stream *stream, const command *cmd, falx_error **err) {
    const range_command *range = &cmd->range;
    if (range->kind != FALX_MEMORY_SHARED) return true;
    CUdeviceptr start = device_address(range->start);
    CUmemLocation place = {CU_MEM_LOCATION_TYPE_DEVICE, stream->context->device->handle};
    if (cmd->kind == COMMAND_PREFETCH)
        return CU(err, cuMemPrefetchAsync_v2, start, range->bytes, place, 0, stream->handle);

    /* Advice takes effect at once, which only speed can tell from stream order. */
    if (range->advice == FALX_ADVICE_NONE)
        return CU(err, cuMemAdvise_v2, start, range->bytes, CU_MEM_ADVISE_UNSET_READ_MOSTLY,
                  place) &&
               CU(err, cuMemAdvise_v2, start, range->bytes, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION,
                  place);
    if (range->advice == FALX_ADVICE_PREFER_HOST)
        place = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    unsigned advice = range->advice == FALX_ADVICE_READ_MOSTLY
                          ? CU_MEM_ADVISE_SET_READ_MOSTLY
                          : CU_MEM_ADVISE_SET_PREFERRED_LOCATION;
    return CU(err, cuMemAdvise_v2, start, range->bytes, advice, place);
}
