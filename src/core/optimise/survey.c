/* From a listing to a sketch.
 *
 * Any consecutive items can become one without making a cycle. But then each waits for all that the
 * others wait for, and a host task may in turn be waiting for one of them. So a *run* takes only
 * items that wait, directly or not, for exactly what its first item does.
 */
#include <search.h>
#include <stdlib.h>

#include "core/buffer/buffer.h"
#include "core/heap.h"
#include "core/optimise/optimise.h"

enum { MAX_NODES = 1 << 17 };

/* Bytes of memory, or one byte for an object, and their number in the sketch. */
typedef struct numbered {
    uintptr_t start, end;
    uint32_t number;
} numbered;

typedef struct surveyor {
    survey *survey;
    const place *place;
    void *memories, *kernels, *programs; /* trees for tsearch */
    ARRAY_OF(sketch_region) regions;
    falx_error *error;
} surveyor;

static int by_range(const void *left, const void *right) {
    const numbered *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

/* What overlaps the range, or else the range itself with the next number. */
static const numbered *number(surveyor *s, void **tree, const void *start, size_t bytes,
                              uint32_t next) {
    numbered wanted = {(uintptr_t)start, (uintptr_t)start + bytes, next};
    numbered *const *found = (numbered *const *)tfind(&wanted, tree, by_range);
    if (found) return *found;
    numbered *added = arena_copy(&s->survey->memory, &wanted, sizeof wanted, &s->error);
    if (added && tsearch(added, tree, by_range)) return added;
    return fail_memory(&s->error), NULL;
}

/* ---- Addresses ------------------------------------------------------------------------------- */

static uint64_t offset_in(const allocation *a, const char *address) {
    return (uintptr_t)address - (uintptr_t)a->start;
}

static bool contains(const allocation *a, const char *address) {
    return offset_in(a, address) < a->bytes;
}

static bool find_memory(const action *a, const char *address, allocation *found) {
    if (heap_find(address, found) && contains(found, address)) return true;
    for (const use *u = a->uses; u < a->uses + a->use_count; u++) {
        lock_acquire(&u->body->guard);
        *found =
            u->body->released ? (allocation){0} : (allocation){u->view->base, u->body->whole.bytes};
        lock_release(&u->body->guard);
        if (contains(found, address)) return true;
    }
    return false;
}

static slot_value locate(surveyor *s, const action *a, const char *address) {
    allocation memory;
    const slot_value unknown = {address ? REGION_UNKNOWN : REGION_NULL};
    if (!address || !find_memory(a, address, &memory)) return unknown;
    const numbered *n =
        number(s, &s->memories, memory.start, memory.bytes, (uint32_t)s->regions.count);
    if (!n ||
        (n->number == s->regions.count &&
         !array_append(&s->regions, &s->error, (sketch_region){memory.bytes, memory.loan != NULL})))
        return unknown;
    /* Buffers over the application's memory can overlap. */
    if (n->start != (uintptr_t)memory.start) return unknown;
    return (slot_value){n->number, offset_in(&memory, address)};
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

const char *node_arguments(const command *c, transfer_arguments *storage) {
    if (c->kind == COMMAND_LAUNCH) return c->payload;
    *storage = (transfer_arguments){c->kind == COMMAND_COPY ? c->copy.to : c->range.start};
    if (c->kind == COMMAND_COPY) storage->from = c->copy.from;
    for (size_t i = 0; c->kind == COMMAND_FILL && i < sizeof storage->pattern; i++)
        storage->pattern[i] = ((const char *)c->payload)[i % c->payload_bytes];
    return (const char *)storage;
}

static size_t slots_of(const command *c, const argument_slot **slots) {
    enum { SECOND_SLOT = offsetof(transfer_arguments, from) };
    static const argument_slot copy[] = {{0, 8, SLOT_ADDRESS}, {SECOND_SLOT, 8, SLOT_ADDRESS}};
    static const argument_slot fill[] = {{0, 8, SLOT_ADDRESS}, {SECOND_SLOT, 0, SLOT_DATA}};
    if (c->kind != COMMAND_LAUNCH) {
        *slots = c->kind == COMMAND_COPY ? copy : fill;
        return COUNT_OF(copy);
    }
    *slots = c->launch.function->facts.slots;
    return c->launch.function->facts.slot_count;
}

/* All zeros for a command that cannot be a node. The index of a launch's kernel is left open. */
static struct node_shape shape_of(const command *c) {
    if (c->kind == COMMAND_LAUNCH) {
        const grid *g = &c->launch.grid;
        struct node_shape shape = {0, g->dimensions,
                                   .local_bytes = (uint32_t)c->launch.local_bytes};
        memcpy(shape.size, g->global_size, sizeof shape.size);
        memcpy(shape.offset, g->global_offset, sizeof shape.offset);
        if (c->launch.function->facts.flags & KERNEL_SEES_GROUPS)
            memcpy(shape.local_size, g->local_size, sizeof shape.local_size);
        return shape;
    }
    bool copies = c->kind == COMMAND_COPY && c->copy.extent[1] * c->copy.extent[2] == 1;
    bool fills = c->kind == COMMAND_FILL && c->range.rows * c->range.slices == 1;
    if (!copies && !fills) return (struct node_shape){0};
    uint64_t bytes = copies ? c->copy.extent[0] : c->range.bytes;
    uint64_t ends =
        bytes | MAX_ELEMENT_BYTES |
        (copies ? (uintptr_t)c->copy.to | (uintptr_t)c->copy.from : (uintptr_t)c->range.start);
    uint32_t least = copies ? 1 : c->payload_bytes, most = (uint32_t)(ends & -ends);
    if (most % least) return (struct node_shape){0};
    return (struct node_shape){copies ? NODE_COPY : NODE_FILL,
                               1,
                               {bytes, 1, 1},
                               .least_element = least,
                               .most_element = most};
}

bool differs_only_in_data(const command *a, const command *b) {
    struct node_shape shapes[] = {shape_of(a), shape_of(b)};
    if (a->kind != b->kind || memcmp(&shapes[0], &shapes[1], sizeof *shapes) != 0 ||
        (a->kind == COMMAND_LAUNCH && a->launch.function != b->launch.function))
        return false;
    if (!shapes->dimensions) return true;
    transfer_arguments storage[2];
    const char *first = node_arguments(a, &storage[0]), *second = node_arguments(b, &storage[1]);
    const argument_slot *slot = NULL;
    for (size_t left = slots_of(a, &slot); left; left--, slot++)
        if (slot->role != SLOT_DATA &&
            memcmp(first + slot->offset, second + slot->offset, slot->bytes) != 0)
            return false;
    return true;
}

digest launch_identity(const command *c) {
    enum { MAX_COMPARED = 32 };
    const kernel_facts *facts = &c->launch.function->facts;
    struct node_shape shape = shape_of(c);
    digest identity = digest_of(&shape, sizeof shape);
    identity.low ^= (uintptr_t)c->launch.function;

    /* Beyond so many addresses, they must be the very same. */
    struct placed {
        uint64_t offset, bytes, kinship;
    } places[MAX_COMPARED];
    const char *starts[MAX_COMPARED];
    uint32_t count = 0;
    for (const argument_slot *slot = facts->slots; slot < facts->slots + facts->slot_count;
         slot++) {
        uint64_t bits = 0;
        if (slot->role == SLOT_DATA) continue;
        memcpy(&bits, (const char *)c->payload + slot->offset, slot->bytes);
        if (slot->role == SLOT_STEERING || count == MAX_COMPARED) {
            identity = digest_join(identity, (digest){bits});
            continue;
        }
        const char *address = (const char *)(uintptr_t)bits;
        allocation a;
        if (!heap_find(address, &a) || !contains(&a, address)) a = (allocation){0};
        uint32_t first = 0;
        for (starts[count] = a.start; starts[first] != a.start;) first++;
        places[count++] = (struct placed){a.bytes ? offset_in(&a, address) : !address, a.bytes,
                                          2 * first + (a.loan != NULL)};
    }
    return digest_join(identity, digest_of(places, count * sizeof *places));
}

/* A GPU's copy engines are better at memory that is not its own, and may be all that reach it. */
static bool suits_kernel(const surveyor *s, const void *address) {
    allocation a;
    return s->place->backend->executor ||
           (heap_find(address, &a) && a.place == s->place && a.kind != FALX_MEMORY_HOST);
}

static obstacle find_obstacle(const surveyor *s, const action *a) {
    const command *c = &a->command;
    if (!shape_of(c).dimensions) return OBSTACLE_COMMAND;
    if (s->survey->asked.graph.node_count == MAX_NODES) return OBSTACLE_BUDGET;
    if (c->kind == COMMAND_FILL) return suits_kernel(s, c->range.start) ? 0 : OBSTACLE_COMMAND;
    if (c->kind == COMMAND_COPY)
        return suits_kernel(s, c->copy.to) && suits_kernel(s, c->copy.from) ? 0 : OBSTACLE_COMMAND;
    const form *original = a->kernel->info.program->image->original;
    if (original->is_vendors) return OBSTACLE_FOREIGN;
    if (original->made.import_count) return OBSTACLE_LINKED;
    return c->launch.function->facts.obstacle;
}

static int32_t add_kernel(surveyor *s, const falx_kernel *kernel) {
    request *asked = &s->survey->asked;
    image *i = kernel->info.program->image;
    const numbered *program = number(s, &s->programs, i, 1, asked->part_count);
    const numbered *own = number(s, &s->kernels, kernel, 1, asked->graph.kernel_count);
    if (!program || !own) return 0;
    if (program->number == asked->part_count) {
        i->references++;
        s->survey->images[asked->part_count] = i;
        asked->parts[asked->part_count++] = (part){i->units, i->unit_count};
    }
    if (own->number == asked->graph.kernel_count)
        asked->graph.kernels[asked->graph.kernel_count++] =
            (sketch_kernel){kernel->info.name, program->number};
    return (int32_t)own->number;
}

static void add_node(surveyor *s, const action *a, uint32_t index, bool starts_run) {
    sketch *graph = &s->survey->asked.graph;
    const argument_slot *slots = NULL;
    sketch_node node = {shape_of(&a->command), starts_run};
    node.value_count = (uint32_t)slots_of(&a->command, &slots);
    node.values = arena_alloc(&s->survey->memory, node.value_count, sizeof(slot_value), &s->error);
    if (a->kernel) node.shape.kernel = add_kernel(s, a->kernel);

    transfer_arguments storage;
    const char *arguments = node_arguments(&a->command, &storage);
    for (uint32_t i = 0; node.values && i < node.value_count; i++) {
        uint64_t bits = 0;
        if (slots[i].role != SLOT_DATA) memcpy(&bits, arguments + slots[i].offset, slots[i].bytes);
        node.values[i] = slots[i].role == SLOT_ADDRESS ? locate(s, a, (const char *)(uintptr_t)bits)
                                                       : (slot_value){REGION_UNKNOWN, bits};
    }
    s->survey->items[graph->node_count] = index;
    graph->nodes[graph->node_count++] = node;
}

/* ---- Runs ------------------------------------------------------------------------------------ */

static bool joins_run(const listing *l, uint32_t first, const item *it, const uint32_t *gate_of) {
    uint32_t inside = 0;
    for (uint32_t e = 0; e < it->edge_count; e++) {
        uint32_t before = l->edges.at[it->first_edge + e];
        if (before >= first) inside++;
        else if (gate_of[before] != first + 1) return false;
    }
    return inside || it->edge_count == l->items.at[first].edge_count;
}

static void add_items(surveyor *s, const listing *l, uint32_t *gate_of) {
    uint32_t first = NO_ITEM;
    bool has_node = false;
    obstacle gap = OBSTACLE_NONE; /* between the next node and the one before */
    for (uint32_t i = 0; !s->error && i < l->items.count; i++) {
        const item *it = &l->items.at[i];
        const action *a = action_of(it->command);
        bool is_empty = a->command.kind == COMMAND_EMPTY;
        obstacle *own = &s->survey->verdicts[i].obstacle;
        if (!is_empty && (*own = find_obstacle(s, a))) {
            first = NO_ITEM;
            gap = OBSTACLE_NEIGHBOUR;
            continue;
        }
        if (first == NO_ITEM || !joins_run(l, first, it, gate_of)) {
            for (uint32_t e = 0; e < it->edge_count; e++)
                gate_of[l->edges.at[it->first_edge + e]] = i + 1;
            first = i;
            has_node = false;
        }
        if (is_empty) continue;
        add_node(s, a, i, !has_node);
        *own = gap;
        gap = OBSTACLE_FIRST;
        has_node = true;
    }
}

static void keep_key(void *key) { (void)key; }

bool survey_take(survey *v, const listing *l, const place *where, falx_error **err) {
    size_t count = l->items.count, nodes = MIN(count, MAX_NODES);
    arena *memory = &v->memory;
    surveyor s = {v, where};
    v->asked = (request){where->device->target, REQUEST_KERNELS_APART,
                         arena_alloc(memory, nodes, sizeof(part), &s.error)};
    v->asked.graph.kernels = arena_alloc(memory, nodes, sizeof(sketch_kernel), &s.error);
    v->asked.graph.nodes = arena_alloc(memory, nodes, sizeof(sketch_node), &s.error);
    v->images = (image **)arena_alloc(memory, nodes, sizeof *v->images, &s.error);
    v->items = arena_alloc(memory, nodes, sizeof *v->items, &s.error);
    v->verdicts = arena_alloc(memory, count, sizeof *v->verdicts, &s.error);
    add_items(&s, l, arena_alloc(memory, count, sizeof(uint32_t), &s.error));
    tdestroy(s.memories, keep_key);
    tdestroy(s.kernels, keep_key);
    tdestroy(s.programs, keep_key);
    v->asked.graph.region_count = (uint32_t)s.regions.count;
    if (s.regions.at) v->asked.graph.regions = arena_adopt(memory, s.regions.at, &s.error);
    return error_move(err, s.error);
}

void survey_free(survey *s) {
    for (uint32_t i = 0; i < s->asked.part_count; i++) image_release(s->images[i]);
    arena_free(&s->memory);
}
