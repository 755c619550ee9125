#include "backends/cuda/operation.h"

/* ---- Launches -------------------------------------------------------------------------------- */

bool emit_kernel(sink *to, CUfunction kernel, const uint32_t groups[3], const uint32_t size[3],
                 uint64_t local_bytes, code_span parameters, falx_error **err) {
    void *extra[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)parameters.data,
                     (void *)CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &parameters.bytes, NULL};
    operation op; /* An initializer would clear the whole union. */
    op.kind = OPERATION_KERNEL;
    op.parameters = parameters;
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
    return emit_kernel(to, launch->function->native, groups, launch->grid.local_size,
                       launch->local_bytes, (code_span){cmd->payload, cmd->payload_bytes}, err);
}

enum {
    TILE_ROWS = 4,
    /* The blocks at the ends of a row often have to take their groups one by one. */
    LEAST_WIDE_BLOCKS_IN_ROW = 4,
};

static void set_group_size(grid *range, int d, uint32_t size) {
    range->local_size[d] = size;
    range->group_count[d] = divide_up(range->global_size[d], size);
}

/* A kernel that cannot see its groups may have any. Rows that are neighbours tend to read the same
 * data, which they share through the block's cache if a group is a tile. */
static void reshape(const kernel_facts *facts, grid *range) {
    if (facts->flags & KERNEL_SEES_GROUPS || facts->required_group_size[0]) return;
    const uint32_t *size = range->local_size;
    if (range->global_size[1] / TILE_ROWS >= 4 && size[0] == LIGHT_GROUP_SIZE &&
        size[1] * size[2] == 1 && !ptx_ignores(facts, 1)) {
        set_group_size(range, 0, LIGHT_GROUP_SIZE / TILE_ROWS);
        set_group_size(range, 1, TILE_ROWS);
    }
    for (int d = 1; d < 3; d++)
        if (range->local_size[d] > 1 && ptx_ignores(facts, d)) set_group_size(range, d, 1);
}

/* How many groups each block takes. Several, if their threads still fill half of the device. */
static uint32_t choose_width(const cuda_device *device, const function *f, const ptx_grid *piece) {
    if (!f->wide) return 1;
    uint32_t width = f->facts.flags & KERNEL_TAKES_FOUR ? 4 : 2;
    const grid *range = &piece->grid;
    const uint64_t *size = range->global_size;
    if (size[0] * size[1] * size[2] < (uint64_t)width * device->resident_threads / 2 ||
        range->group_count[0] / width < LEAST_WIDE_BLOCKS_IN_ROW ||
        width * (f->facts.local_bytes + piece->local_bytes) > PTX_DECLARED_LOCAL_BYTES)
        return 1;
    for (int d = 0; d < 3; d++)
        if (range->global_offset[d] + size[d] > INT32_MAX - width * MAX_GROUP_SIZE) return 1;
    return width;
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

    const cuda_device *device = to->context->device;
    const function *f = cmd->launch.function;
    grid *range = &buffer.piece.grid;
    *range = cmd->launch.grid;
    reshape(&f->facts, range);
    buffer.piece.local_bytes = (uint32_t)align_up(cmd->launch.local_bytes, LOCAL_ALIGNMENT);
    uint32_t width = choose_width(device, f, &buffer.piece);
    CUfunction entry = width > 1 ? f->wide : f->native;
    uint64_t local_bytes = (width - 1) * buffer.piece.local_bytes + cmd->launch.local_bytes;
    code_span parameters = {start, padded + ptx_grid_bytes(&f->facts)};

    const uint64_t *count = range->group_count;
    uint32_t groups[3];
    for (uint64_t z = 0; z < count[2]; z += groups[2]) {
        groups[2] = cut_piece(device, &buffer.piece, 2, z);
        for (uint64_t y = 0; y < count[1]; y += groups[1]) {
            groups[1] = cut_piece(device, &buffer.piece, 1, y);
            for (uint64_t x = 0; x < count[0]; x += groups[0]) {
                groups[0] = cut_piece(device, &buffer.piece, 0, x);
                uint32_t blocks[] = {(groups[0] + width - 1) / width, groups[1], groups[2]};
                if (!emit_kernel(to, entry, blocks, range->local_size, local_bytes, parameters,
                                 err))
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
