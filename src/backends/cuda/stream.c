/* Streams, and launches on them. */
#include <stdlib.h>

#include "backends/cuda/internal.h"

static native_stream *create(native_context *native, falx_error **err) {
    cuda_stream *stream = malloc(sizeof *stream);
    if (!stream) return fail_memory(err), NULL;
    stream->context = (cuda_context *)native;
    if (context_enter(stream->context, err) &&
        context_leave(CU(err, cuStreamCreate, &stream->handle, CU_STREAM_NON_BLOCKING)))
        return (native_stream *)stream;
    free(stream);
    return NULL;
}

static void destroy(native_stream *native) {
    cuda_stream *stream = (cuda_stream *)native;
    if (context_enter(stream->context, NULL))
        context_leave(CU(NULL, cuStreamDestroy_v2, stream->handle));
    free(stream);
}

/* ---- Launches -------------------------------------------------------------------------------- */

static bool launch_grid(const cuda_stream *stream, const launch_command *launch,
                        const uint32_t groups[3], const void *parameters, size_t bytes,
                        falx_error **err) {
    return launch_packed(stream, launch->function->native, groups, launch->grid.local_size,
                         launch->local_bytes, (code_span){parameters, bytes}, err);
}

/* A vendor's kernel reads CUDA's own indices, so its range cannot be split. */
static bool launch_foreign(const cuda_stream *stream, const command *cmd, falx_error **err) {
    const launch_command *launch = &cmd->launch;
    const uint32_t *limit = stream->context->device->max_grid;
    uint32_t groups[3];
    for (int d = 0; d < 3; d++) {
        if (launch->grid.group_count[d] > limit[d])
            return fail(err, FALX_UNSUPPORTED,
                        "a kernel from PTX or a cubin has at most %u work-groups in dimension %d",
                        limit[d], d);
        groups[d] = (uint32_t)launch->grid.group_count[d];
    }
    return launch_grid(stream, launch, groups, cmd->payload, cmd->payload_bytes, err);
}

/* Describes one dimension of the piece that starts at group `first`, and returns its groups. */
static uint32_t cut_piece(const cuda_device *device, ptx_grid *piece, int d, uint64_t first) {
    const grid *range = &piece->grid;
    uint32_t size = range->local_size[d];
    uint64_t groups = MIN(range->group_count[d] - first, device->max_grid[d]);
    if (groups * size > INT32_MAX) groups = INT32_MAX / size;
    piece->first_group[d] = first;
    piece->first_id[d] = range->global_offset[d] + first * size;
    piece->items[d] = (uint32_t)MIN(range->global_size[d] - first * size, groups * size);
    return (uint32_t)groups;
}

static bool launch_in_pieces(const cuda_stream *stream, const command *cmd, falx_error **err) {
    /* The arguments lie just before the piece, and are padded to its alignment. */
    struct {
        char arguments[MAX_ARGUMENT_BYTES];
        ptx_grid piece;
    } buffer;
    size_t padded = align_up(cmd->payload_bytes, _Alignof(ptx_grid));
    char *start = (char *)&buffer + sizeof buffer.arguments - padded;
    if (padded) memcpy(start, cmd->payload, cmd->payload_bytes);
    buffer.piece.grid = cmd->launch.grid;

    const cuda_device *device = stream->context->device;
    const uint64_t *count = cmd->launch.grid.group_count;
    uint32_t groups[3];
    for (uint64_t z = 0; z < count[2]; z += groups[2]) {
        groups[2] = cut_piece(device, &buffer.piece, 2, z);
        for (uint64_t y = 0; y < count[1]; y += groups[1]) {
            groups[1] = cut_piece(device, &buffer.piece, 1, y);
            for (uint64_t x = 0; x < count[0]; x += groups[0]) {
                groups[0] = cut_piece(device, &buffer.piece, 0, x);
                if (!launch_grid(stream, &cmd->launch, groups, start, padded + sizeof buffer.piece,
                                 err))
                    return false;
            }
        }
    }
    return true;
}

/* ---- The slots ------------------------------------------------------------------------------- */

static bool dispatch(const cuda_stream *stream, const command *cmd, falx_error **err) {
    switch (cmd->kind) {
    case COMMAND_LAUNCH:
        return cmd->launch.function->facts.flags & KERNEL_FOREIGN
                   ? launch_foreign(stream, cmd, err)
                   : launch_in_pieces(stream, cmd, err);
    case COMMAND_COPY: return issue_copy(stream, cmd, err);
    case COMMAND_FILL: return issue_fill(stream, cmd, err);
    default: return issue_hint(stream, cmd, err);
    }
}

static bool issue(native_stream *native, const command *cmd, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) && context_leave(dispatch(stream, cmd, err));
}

static bool drain(native_stream *native, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) &&
           context_leave(CU(err, cuStreamSynchronize, stream->handle));
}

static native_fence *mark(native_stream *native, bool timed, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    if (!context_enter(stream->context, err)) return NULL;
    cuda_fence *fence = fence_mark(stream->context, stream->handle, timed, err);
    context_leave(true);
    return (native_fence *)fence;
}

static bool follow(native_stream *native, native_fence *fence, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    return context_enter(stream->context, err) &&
           context_leave(
               CU(err, cuStreamWaitEvent, stream->handle, ((cuda_fence *)fence)->event, 0));
}

static progress poll_fence(native_fence *native, falx_error **err) {
    const cuda_fence *fence = (cuda_fence *)native;
    if (!context_enter(fence->context, err)) return PROGRESS_FAILED;
    CUresult result = driver.cuEventQuery(fence->event);
    context_leave(true);
    if (result == CUDA_ERROR_NOT_READY) return PROGRESS_PENDING;
    return driver_check(err, "cuEventQuery", result) ? PROGRESS_DONE : PROGRESS_FAILED;
}

static bool await(native_fence *native, falx_error **err) {
    const cuda_fence *fence = (cuda_fence *)native;
    return context_enter(fence->context, err) &&
           context_leave(CU(err, cuEventSynchronize, fence->event));
}

static bool time_of(native_fence *native, uint64_t *ns, falx_error **err) {
    cuda_fence *fence = (cuda_fence *)native;
    return context_enter(fence->context, err) && context_leave(fence_time(fence, ns, err));
}

static void release(native_fence *fence) { fence_release((cuda_fence *)fence); }

const stream_ops cuda_stream_ops = {
    .create = create,
    .destroy = destroy,
    .issue = issue,
    .drain = drain,
    .mark = mark,
    .follow = follow,
    .poll = poll_fence,
    .await = await,
    .time = time_of,
    .release = release,
};
