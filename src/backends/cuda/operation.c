#include "backends/cuda/operation.h"

/* ---- Launches -------------------------------------------------------------------------------- */

bool emit_kernel(sink *to, CUfunction kernel, const uint32_t groups[3], const uint32_t size[3],
                 uint64_t local_bytes, code_span parameters, falx_error **err) {
    void *extra[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)parameters.data,
                     (void *)CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &parameters.bytes, NULL};
    operation op; /* An initializer would clear the whole union. */
    op.kind = OPERATION_KERNEL;
    op.kernel = (CUDA_KERNEL_NODE_PARAMS){kernel,
                                          groups[0],
                                          groups[1],
                                          groups[2],
                                          size[0],
                                          size[1],
                                          size[2],
                                          (unsigned)local_bytes,
                                          .extra = parameters.bytes ? extra : NULL};
    return to->take(to, &op, err);
}

static bool launch_grid(sink *to, const launch_command *launch, const uint32_t groups[3],
                        const void *parameters, size_t bytes, falx_error **err) {
    return emit_kernel(to, launch->function->native, groups, launch->grid.local_size,
                       launch->local_bytes, (code_span){parameters, bytes}, err);
}

/* A vendor's kernel reads CUDA's own indices, so its range cannot be split. */
static bool launch_foreign(sink *to, const command *cmd, falx_error **err) {
    const launch_command *launch = &cmd->launch;
    const uint32_t *limit = to->context->device->max_grid;
    uint32_t groups[3];
    for (int d = 0; d < 3; d++) {
        if (launch->grid.group_count[d] > limit[d])
            return fail(err, FALX_UNSUPPORTED,
                        "a kernel from PTX or a cubin has at most %u work-groups in dimension %d",
                        limit[d], d);
        groups[d] = (uint32_t)launch->grid.group_count[d];
    }
    return launch_grid(to, launch, groups, cmd->payload, cmd->payload_bytes, err);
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

static bool launch_in_pieces(sink *to, const command *cmd, falx_error **err) {
    /* The arguments lie just before the piece, and are padded to its alignment. */
    struct {
        char arguments[MAX_ARGUMENT_BYTES];
        ptx_grid piece;
    } buffer;
    size_t padded = align_up(cmd->payload_bytes, _Alignof(ptx_grid));
    char *start = (char *)&buffer + sizeof buffer.arguments - padded;
    if (padded) memcpy(start, cmd->payload, cmd->payload_bytes);
    buffer.piece.grid = cmd->launch.grid;

    const cuda_device *device = to->context->device;
    const uint64_t *count = cmd->launch.grid.group_count;
    uint32_t groups[3];
    for (uint64_t z = 0; z < count[2]; z += groups[2]) {
        groups[2] = cut_piece(device, &buffer.piece, 2, z);
        for (uint64_t y = 0; y < count[1]; y += groups[1]) {
            groups[1] = cut_piece(device, &buffer.piece, 1, y);
            for (uint64_t x = 0; x < count[0]; x += groups[0]) {
                groups[0] = cut_piece(device, &buffer.piece, 0, x);
                if (!launch_grid(to, &cmd->launch, groups, start,
                                 padded + ptx_grid_bytes(&cmd->launch.function->facts), err))
                    return false;
            }
        }
    }
    return true;
}

/* ---- Any command ----------------------------------------------------------------------------- */

bool translate(sink *to, const command *cmd, falx_error **err) {
    switch (cmd->kind) {
    case COMMAND_LAUNCH:
        return cmd->launch.function->facts.flags & KERNEL_FOREIGN ? launch_foreign(to, cmd, err)
                                                                  : launch_in_pieces(to, cmd, err);
    case COMMAND_COPY: return translate_copy(to, &cmd->copy, err);
    case COMMAND_FILL: return translate_fill(to, cmd, err);
    case COMMAND_CALL:
        expect_late_host_writes();
        return to->take(to, &(operation){OPERATION_CALL, .call = {cmd->call.run, cmd->call.user}},
                        err);
    case COMMAND_GRAPH:
        return to->take(to, &(operation){OPERATION_GRAPH, .graph = (cuda_graph *)cmd->graph}, err);
    default: return true;
    }
}

static bool is_on_host(falx_memory_kind kind) {
    return kind == FALX_MEMORY_UNKNOWN || kind == FALX_MEMORY_HOST;
}

host_part host_part_in(const command *cmd) {
    if (cmd->kind == COMMAND_FILL)
        return cmd->range.kind || memory_kind_of(cmd->range.start) ? HOST_NO_PART : HOST_ALONE;
    if (cmd->kind != COMMAND_COPY) return HOST_NO_PART;
    falx_memory_kind to = memory_kind_of(cmd->copy.to), from = memory_kind_of(cmd->copy.from);
    if (is_on_host(to) && is_on_host(from)) return HOST_ALONE;
    if (to == FALX_MEMORY_UNKNOWN) return HOST_WRITTEN;
    return from == FALX_MEMORY_UNKNOWN ? HOST_READ : HOST_NO_PART;
}
