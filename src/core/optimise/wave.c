/* Runs several passes over memory in one sweep, on a CPU.
 *
 * A layer is the groups with the same id in the last dimension. A pass needs of those before it
 * only the layers within some lag, so it can follow them that far behind, while the data is still
 * in the cache. Each thread sweeps a tile of layers. Near a tile's ends the neighbour's layers are
 * needed, so each pass stops one lag shorter, and a second launch fills in the wedges:
 *
 *     pass 2    11111111 2222 111111 2222 11111111
 *     pass 1    111111111 22 11111111 22 111111111
 *     pass 0    11111111111  1111111111  1111111111
 */
#include "core/optimise/optimise.h"

enum {
    /* The items between the first pass and the last that stay in a core's own cache, and in the one
     * that it shares, with three arrays of floats. */
    NEAR_ITEMS = 1 << 16,
    FAR_ITEMS = 1 << 20,
    FAR_PASSES = 8,
    /* Thin layers keep the passes close together, and each call takes several. */
    LAYER_ITEMS = 32,
    CALL_ITEMS = 2048,
    LAGS_PER_TILE = 3, /* for each pass; the wedges need more than two */
    TILES_PER_THREAD = 4,
    LAGS_PER_SPARE_TILE = 16,
};

typedef struct wave {
    const fused *passes;
    grid grid; /* of them all */
    int64_t count;
    int64_t layers, groups_per_layer, items_per_layer, lag;
    int64_t tiles;
} wave;

static void run_layers(const wave *w, int64_t index, int64_t first, int64_t end, void *local,
                       void *state) {
    const command *c = &w->passes[index].command;
    cpu_entry *entry;
    memcpy(&entry, &c->launch.function->native, sizeof entry);
    if (first >= end) return;
    if (w->grid.dimensions > 1 || w->passes->pass->shape.local_size[0]) {
        entry(&w->grid, c->payload, local, state, (uint64_t)(first * w->groups_per_layer),
              (uint64_t)(end * w->groups_per_layer));
        return;
    }
    /* A line's layers are too short to be groups, so these are run as a range of their own. */
    grid piece = w->grid;
    piece.global_offset[0] = (uint64_t)first * LAYER_ITEMS;
    piece.global_size[0] =
        MIN((uint64_t)end * LAYER_ITEMS, piece.global_size[0]) - piece.global_offset[0];
    piece.local_size[0] = CALL_ITEMS;
    piece.group_count[0] = divide_up(piece.global_size[0], CALL_ITEMS);
    entry(&piece, c->payload, local, state, 0, piece.group_count[0]);
}

static int64_t tile_start(const wave *w, uint64_t tile) {
    return (int64_t)tile * w->layers / w->tiles;
}

/* These two are kernels whose groups are tiles. */
static void sweep_tiles(const grid *g, const void *arguments, void *local, void *state,
                        uint64_t first, uint64_t end) {
    (void)g;
    const wave *w = arguments;
    int64_t pace = MAX(w->lag, (int64_t)divide_up(CALL_ITEMS, (uint64_t)w->items_per_layer));
    for (uint64_t tile = first; tile < end; tile++) {
        int64_t from = tile_start(w, tile), to = tile_start(w, tile + 1);
        for (int64_t front = from; front < to + w->count * w->lag; front += pace) {
            for (int64_t i = 0; i < w->count; i++) {
                int64_t behind = i * w->lag;
                run_layers(w, i, MAX(front - behind, from ? from + behind : 0),
                           MIN(front + pace - behind, to < w->layers ? to - behind : to), local,
                           state);
            }
        }
    }
}

static void fill_wedges(const grid *g, const void *arguments, void *local, void *state,
                        uint64_t first, uint64_t end) {
    (void)g;
    const wave *w = arguments;
    for (uint64_t tile = first; tile < end; tile++)
        for (int64_t i = 1, seam = tile_start(w, tile + 1); i < w->count; i++)
            run_layers(w, i, seam - i * w->lag, seam + i * w->lag, local, state);
}

/* Where the kernels cannot tell, a layer is a row or plane, or a short piece of a line. */
static grid grid_of(const fused *first) {
    grid g = first->command.launch.grid;
    if (first->pass->shape.local_size[0]) return g;
    uint64_t room = g.dimensions == 1 ? LAYER_ITEMS : MAX_GROUP_SIZE;
    uint32_t last = g.dimensions - 1;
    for (uint32_t d = 0; d < 3; d++) {
        if (d && d == last) room /= 4;
        g.local_size[d] = (uint32_t)MAX(MIN(g.global_size[d], room), 1);
        g.group_count[d] = divide_up(g.global_size[d], g.local_size[d]);
        room /= g.local_size[d];
    }
    return g;
}

static wave wave_of(const place *where, const fused *first, uint32_t count) {
    wave w = {first, grid_of(first), count};
    const grid *g = &w.grid;
    uint32_t last = MIN(g->dimensions - 1, 2);
    w.layers = (int64_t)g->group_count[last];
    w.groups_per_layer = 1;
    for (uint32_t d = 0; d < last; d++) w.groups_per_layer *= (int64_t)g->group_count[d];
    w.items_per_layer = w.groups_per_layer * g->local_size[0] * g->local_size[1] * g->local_size[2];
    w.lag = (int64_t)divide_up(first[count - 1].pass->shape.reach - 1, g->local_size[last]);
    /* More tiles even out the load, but each brings a wedge. */
    int64_t threads = where->device->info.compute_units;
    int64_t spare = w.layers / (threads * LAGS_PER_SPARE_TILE * w.count * MAX(w.lag, 1));
    w.tiles = threads == 1 ? 1 : threads * MAX(MIN(spare, TILES_PER_THREAD), 1);
    return w;
}

static bool suits_cache(const wave *w) {
    int64_t layers = w->count * MAX(w->lag, 1);
    return w->layers >= w->tiles * LAGS_PER_TILE * layers &&
           layers * w->items_per_layer <= (w->count <= FAR_PASSES ? FAR_ITEMS : NEAR_ITEMS);
}

uint32_t wave_length(const place *where, const fused *first, size_t count) {
    uint32_t length = 1;
    for (const fused *f = first + 1; f < first + count; f++, length++) {
        const struct pass_shape *before = &f[-1].pass->shape;
        if (f->command.kind != COMMAND_LAUNCH || !f->pass->shape.reach ||
            f->pass->shape.first_node != before->first_node + before->node_count)
            break;
        wave longer = wave_of(where, first, length + 1);
        if (!suits_cache(&longer)) break;
    }
    return length;
}

bool wave_create(const place *where, const fused *first, uint32_t count, arena *memory,
                 command phases[2], falx_error **err) {
    wave shape = wave_of(where, first, count);
    const wave *w = arena_copy(memory, &shape, sizeof shape, err);
    function *code = w ? arena_alloc(memory, 2, sizeof *code, err) : NULL;
    if (!code) return false;
    kernel_facts facts = {"wave", .flags = KERNEL_SEES_GROUPS, .cost = COST_UNBOUNDED};
    for (const fused *f = first; f < first + count; f++) {
        const kernel_facts *own = &f->command.launch.function->facts;
        facts.local_bytes = MAX(facts.local_bytes, own->local_bytes);
        facts.state_bytes = MAX(facts.state_bytes, own->state_bytes);
        facts.stack_bytes = MAX(facts.stack_bytes, own->stack_bytes);
    }
    cpu_entry *const entries[] = {sweep_tiles, fill_wedges};
    for (int i = 0; i < 2; i++) {
        uint64_t tiles = (uint64_t)(!i ? w->tiles : w->lag ? w->tiles - 1 : 0);
        code[i].facts = facts;
        memcpy(&code[i].native, &entries[i], sizeof entries[i]);
        phases[i] = (command){tiles ? COMMAND_LAUNCH : COMMAND_EMPTY, sizeof *w, w,
                              .launch = {&code[i], w->grid}};
        grid *g = &phases[i].launch.grid;
        for (int d = 0; d < 3; d++) {
            g->group_count[d] = d ? 1 : tiles;
            g->global_size[d] = g->group_count[d] * g->local_size[d];
        }
    }
    return true;
}
