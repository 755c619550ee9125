/* Commands as the driver's appends, for streams and graphs alike. */
#include "backends/level_zero/internal.h"

#define APPEND(err, what, list, ...) \
    ZE(err, zeCommandListAppend##what, (list)->handle, __VA_ARGS__, NULL, 0, NULL)

/* ---- Copies ---------------------------------------------------------------------------------- */

/* A region has 32-bit sizes, and a whole number of rows in a slice. */
static bool fits_region(const size_t extent[3], const size_t pitch[2], size_t slices) {
    if (slices == 1) return pitch[0] * extent[1] <= UINT32_MAX;
    return pitch[1] * slices <= UINT32_MAX && pitch[1] % pitch[0] == 0 &&
           pitch[1] / pitch[0] >= extent[1];
}

static bool both_fit(const copy_command *c, size_t slices) {
    return fits_region(c->extent, c->to_pitch, slices) &&
           fits_region(c->extent, c->from_pitch, slices);
}

static bool append_copy(const zero_list *list, const copy_command *c, falx_error **err) {
    size_t slices = both_fit(c, c->extent[2]) ? c->extent[2] : 1;
    size_t rows = both_fit(c, slices) ? c->extent[1] : 1;
    const ze_copy_region_t box = {
        0, 0, 0, (uint32_t)c->extent[0], (uint32_t)rows, slices > 1 ? (uint32_t)slices : 0};
    for (size_t z = 0; z < c->extent[2]; z += slices) {
        for (size_t y = 0; y < c->extent[1]; y += rows) {
            char *to = c->to + z * c->to_pitch[1] + y * c->to_pitch[0];
            const char *from = c->from + z * c->from_pitch[1] + y * c->from_pitch[0];
            if (rows * slices == 1
                    ? !APPEND(err, MemoryCopy, list, to, from, c->extent[0])
                    : !APPEND(err, MemoryCopyRegion, list, to, &box, (uint32_t)c->to_pitch[0],
                              (uint32_t)c->to_pitch[1], from, &box, (uint32_t)c->from_pitch[0],
                              (uint32_t)c->from_pitch[1]))
                return false;
        }
    }
    return true;
}

/* ---- Fills ----------------------------------------------------------------------------------- */

/* The driver fills only its own memory, in one row, with an aligned pattern whose size is a power
 * of two. Any other fill writes the pattern once, and then doubles what is there by copying. */

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
/* A source for any byte that outlives every command. A driver may pin it for writing. */
static unsigned char every_byte[256] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                        SIXTY_FOUR(192)};

/* Returns how many bytes of the first row it has written, or 0. */
static size_t seed_row(const zero_list *list, const command *c, falx_error **err) {
    const range_command *range = &c->range;
    const unsigned char *pattern = c->payload;
    size_t period = c->payload_bytes, most = list->context->device->max_pattern;
    ze_memory_type_t type = ZE_MEMORY_TYPE_DEVICE;
    zero_device *owner = NULL;
    if (range->kind == FALX_MEMORY_UNKNOWN &&
        !memory_describe(list->context, range->start, &type, &owner, err))
        return 0;
    bool ordinary = type == ZE_MEMORY_TYPE_UNKNOWN;
    if (!ordinary && is_power_of_two(period) && period <= most &&
        (uintptr_t)range->start % period == 0)
        return APPEND(err, MemoryFill, list, range->start, pattern, period, range->bytes)
                   ? range->bytes
                   : 0;

    for (size_t at = 0, piece; at < period; at += piece) {
        char *to = range->start + at;
        for (piece = 1;
             !ordinary && 2 * piece <= MIN(most, period - at) && (uintptr_t)to % (2 * piece) == 0;)
            piece *= 2;
        if (ordinary ? !APPEND(err, MemoryCopy, list, to, &every_byte[pattern[at]], 1)
                     : !APPEND(err, MemoryFill, list, to, pattern + at, piece, piece))
            return 0;
    }
    return period;
}

static bool append_fill(const zero_list *list, const command *c, falx_error **err) {
    const range_command *range = &c->range;
    const size_t extent[3] = {range->bytes, range->rows, range->slices};
    const size_t stride[3] = {1, range->pitch[0], range->pitch[1]};
    size_t done[3] = {seed_row(list, c, err), 1, 1};
    if (!done[0]) return false;
    for (int d = 0; d < 3; d++) {
        while (done[d] < extent[d]) {
            copy_command more = {range->start + done[d] * stride[d],
                                 range->start,
                                 {done[0], done[1], done[2]},
                                 {MAX(stride[1], 1), stride[2]},
                                 {MAX(stride[1], 1), stride[2]}};
            more.extent[d] = MIN(done[d], extent[d] - done[d]);
            if (!list_order(list, err) || !append_copy(list, &more, err)) return false;
            done[d] += more.extent[d];
        }
    }
    return true;
}

/* ---- Hints ----------------------------------------------------------------------------------- */

static bool advise(const zero_list *list, const range_command *range, ze_memory_advice_t advice,
                   falx_error **err) {
    return ZE(err, zeCommandListAppendMemAdvise, list->handle, list->context->device->handle,
              range->start, range->bytes, advice);
}

static bool append_hint(const zero_list *list, const command *c, falx_error **err) {
    const range_command *range = &c->range;
    if (range->kind != FALX_MEMORY_SHARED) return true;
    if (c->kind == COMMAND_PREFETCH)
        return ZE(err, zeCommandListAppendMemoryPrefetch, list->handle, range->start, range->bytes);
    if (range->advice == FALX_ADVICE_READ_MOSTLY)
        return advise(list, range, ZE_MEMORY_ADVICE_SET_READ_MOSTLY, err);
    if (range->advice == FALX_ADVICE_PREFER_DEVICE)
        return advise(list, range, ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION, err);
    return advise(list, range, ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION, err) &&
           (range->advice == FALX_ADVICE_PREFER_HOST ||
            advise(list, range, ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY, err));
}

bool list_append(const zero_list *list, const command *c, falx_error **err) {
    switch (c->kind) {
    case COMMAND_LAUNCH: return append_launch(list, c, err);
    case COMMAND_COPY: return append_copy(list, &c->copy, err);
    case COMMAND_FILL: return append_fill(list, c, err);
    case COMMAND_PREFETCH:
    case COMMAND_ADVISE: return append_hint(list, c, err);
    case COMMAND_CALL:
        return NEWER(err, newer_of(list->context), zeCommandListAppendHostFunction, list->handle,
                     c->call.run, c->call.user, NULL, NULL, 0, NULL);
    default: return true;
    }
}
