/* Cutting a strided copy into boxes that the driver accepts. */
#include "backends/cuda/operation.h"

/* Whether one call of the driver can step through one side of the copy. */
static bool fits_driver(const sink *to, const copy_command *copy, const size_t pitch[2]) {
    return pitch[0] <= to->context->device->max_pitch &&
           (copy->extent[2] == 1 || (pitch[1] % pitch[0] == 0 && pitch[1] / pitch[0] <= INT32_MAX &&
                                     pitch[1] / pitch[0] >= copy->extent[1]));
}

static bool is_packed(const copy_command *copy, const size_t pitch[2]) {
    return (copy->extent[1] == 1 || pitch[0] == copy->extent[0]) &&
           (copy->extent[2] == 1 || pitch[1] == copy->extent[0] * copy->extent[1]);
}

static bool copy_box(sink *to, const copy_command *copy, falx_error **err) {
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
    return to->take(to, &(operation){OPERATION_COPY, .copy = box}, err);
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
bool translate_copy(sink *to, const copy_command *copy, falx_error **err) {
    size_t rows = copy->extent[1], slices = copy->extent[2];
    if (is_packed(copy, copy->to_pitch) && is_packed(copy, copy->from_pitch)) {
        size_t bytes = copy->extent[0] * rows * slices;
        copy_command row = {copy->to, copy->from, {bytes, 1, 1}, {bytes}, {bytes}};
        return copy_box(to, &row, err);
    }
    if (fits_driver(to, copy, copy->to_pitch) && fits_driver(to, copy, copy->from_pitch))
        return copy_box(to, copy, err);

    /* Loop over the shorter dimension, for the fewest calls. */
    int looped = slices > 1 && slices <= rows;
    copy_command layer = layer_of(copy, looped);
    for (size_t i = 0; i < copy->extent[1 + looped]; i++) {
        layer.to = copy->to + i * copy->to_pitch[looped];
        layer.from = copy->from + i * copy->from_pitch[looped];
        if (!translate_copy(to, &layer, err)) return false;
    }
    return true;
}
