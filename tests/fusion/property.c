/* GRAPH-37 and GRAPH-38: random graphs of random kernels leave the same bits in memory, whether
 * they are optimised or plain. FALX_TEST_SEEDS="FIRST COUNT" runs other seeds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fusion/support/kernels.h"
#include "fusion/support/steps.h"
#include "ipc/support/peer.h"

enum { DEFAULT_SEEDS = 2, GRAPHS_PER_SEED = 9, MAX_NODES = 14, PROGRAMS = 2 };
enum { ARRAYS = 6, HOST_ARRAY = 0, FIRST_MAPPING = 4 };

/* The last two arrays may be mappings of another process's block. */
typedef struct world {
    uint64_t seed;
    falx_program *programs[PROGRAMS];
    random_kernel kernels[PROGRAMS][RANDOM_KERNELS];
    char *mappings[2];

    int items;
    size_t bytes;
    bool is_mapped;
    bool is_regular; /* the nodes have one range and group size, and few kernels and arrays */
    int first_kernel;
    char *arrays[ARRAYS];
} world;

typedef struct piece {
    int array;
    size_t offset;
} piece;

typedef struct node {
    enum { KERNEL, COPY, FILL, HOST_TASK } kind;
    int program, kernel;
    int n, k;
    float s;
    size_t launched, group;
    piece pieces[3];
    size_t bytes, period;
} node;

static size_t seen[FALX_FUSION_OVERLAP + 1];

static size_t below(world *w, size_t end) { return test_below(&w->seed, end); }

/* ---- Drawing a graph ------------------------------------------------------------------------- */

static int memory_of(const world *w, int array) {
    return w->is_mapped && array > FIRST_MAPPING ? FIRST_MAPPING : array;
}

static size_t extent_of(const node *n, const operand *o) {
    return (size_t)(o->is_own || o->from_end ? n->n : 2 * n->n + SLACK) * o->element_bytes;
}

/* Most start at the same place, so that many nodes can be fused. */
static piece draw_piece(world *w, const node *n, const operand *o) {
    piece p = {(int)below(w, w->is_regular ? 3 : ARRAYS), (size_t)8 * SLACK};
    size_t last = w->bytes - extent_of(n, o);
    switch (below(w, 12)) {
    case 0: p.offset += below(w, 3) * o->element_bytes; break;
    case 1: p.offset = last; break;
    case 2: p.offset = o->is_own || o->from_end ? 0 : last; break;
    default: break;
    }
    if (o->from_end && below(w, 2)) p.offset = last;
    return p;
}

static bool races(const world *w, const node *n, const operand operands[3]) {
    for (int i = 1; i < 3; i++) {
        piece out = n->pieces[0], in = n->pieces[i];
        size_t margin = (size_t)8 * SLACK;
        /* Some kernels take `b`'s index from the item's own element of `a`. */
        size_t extent = extent_of(n, &operands[i]) + margin;
        bool same = operands[0].is_own && operands[i].is_own && !operands[i].is_constant &&
                    out.array == in.array && out.offset == in.offset &&
                    operands[0].element_bytes == operands[i].element_bytes;
        if (!same && memory_of(w, out.array) == memory_of(w, in.array) &&
            out.offset < in.offset + extent &&
            in.offset < out.offset + extent_of(n, operands) + margin)
            return true;
    }
    return false;
}

static void draw_arguments(world *w, node *n) {
    const operand *operands = w->kernels[n->program][n->kernel].operands;
    do {
        for (int i = 0; i < 3; i++) n->pieces[i] = draw_piece(w, n, &operands[i]);
        if (below(w, 3) == 0 && operands[1].is_own && operands[0].is_own &&
            operands[1].element_bytes == operands[0].element_bytes)
            n->pieces[1] = n->pieces[0];
    } while (races(w, n, operands));
}

static void draw_kernel(world *w, node *n) {
    n->program = (int)below(w, PROGRAMS);
    n->kernel = (int)below(w, RANDOM_KERNELS);
    if (w->is_regular) n->kernel = (w->first_kernel + n->kernel % 4) % RANDOM_KERNELS;
    const random_kernel *k = &w->kernels[n->program][n->kernel];
    n->n = w->is_regular || below(w, 6) ? w->items : 1 + (int)below(w, (size_t)w->items);
    n->k = (int)below(w, MAX_K);
    n->s = (float)below(w, 100) / 7;
    n->group = k->layout == PLANE
                   ? ROW
                   : (size_t[]){64, 64, 64, 32, 256, 8}[w->is_regular ? 0 : below(w, 6)];
    if (k->layout == PLANE || k->layout == GROUPS) n->n -= n->n % (int)n->group;
    if (k->layout == SINGLE) n->n = 1;
    n->launched = (size_t)n->n;
    if (k->has_guard) n->launched += below(w, 2) * below(w, 100);
    if (k->layout == STRIDES) n->launched = below(w, 2) ? (size_t)w->items : 1 + below(w, 300);
    if (n->n) draw_arguments(w, n);
    else draw_kernel(w, n);
}

static node draw_node(world *w) {
    size_t choice = below(w, w->is_regular ? 64 : 24);
    node n = {choice < 2 ? COPY : choice < 4 ? FILL : choice == 4 ? HOST_TASK : KERNEL};
    if (n.kind == KERNEL) {
        draw_kernel(w, &n);
        return n;
    }
    n.period = (size_t[]){1, 4, 4, 8, 16, 3}[below(w, 6)];
    n.bytes = below(w, 3) ? (size_t)w->items * 4 : 1 + below(w, (size_t)w->items * 8);
    n.bytes += n.kind == FILL ? (n.period - n.bytes % n.period) % n.period : 0;
    n.s = (float)below(w, 100);
    do
        for (int i = 0; i < 2; i++)
            n.pieces[i] =
                (piece){(int)below(w, ARRAYS), (size_t)8 * SLACK + !below(w, 4) * below(w, 9)};
    while (memory_of(w, n.pieces[0].array) == memory_of(w, n.pieces[1].array));
    return n;
}

/* ---- Running it ------------------------------------------------------------------------------ */

static void stir(void *user, falx_error **task_err) {
    (void)task_err;
    const world *w = user;
    for (size_t i = 0; i < w->bytes; i += 61) ((unsigned char *)w->arrays[HOST_ARRAY])[i] ^= i;
}

static void submit_kernel(const world *w, const node *n) {
    const random_kernel *k = &w->kernels[n->program][n->kernel];
    char name[16], *pointers[3];
    snprintf(name, sizeof name, "k%d", n->kernel);
    for (int i = 0; i < 3; i++)
        pointers[i] = w->arrays[n->pieces[i].array] + n->pieces[i].offset +
                      (k->operands[i].from_end ? extent_of(n, &k->operands[i]) : 0);
    bool plane = k->layout == PLANE;
    falx_launch(
        fixture.queue,
        FALX_DESC(falx_launch_desc,
                  .kernel = falx_program_kernel(w->programs[n->program], name, &err),
                  .global = {plane ? ROW : n->launched, plane ? n->launched / ROW : 0},
                  .local = {k->layout == GROUPS ? n->group : 0},
                  FALX_ARGS(falx_ptr(pointers[0]), falx_ptr(pointers[1]), falx_ptr(pointers[2]),
                            falx_f32(n->s), falx_i32(n->n), falx_i32(n->k))),
        NULL, &err);
}

static falx_graph *record(world *w, const node *nodes, size_t count) {
    falx_graph *graph = falx_graph_create(fixture.device, NULL, &err);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    for (const node *n = nodes; n < nodes + count; n++) {
        char *to = w->arrays[n->pieces[0].array] + n->pieces[0].offset, pattern[16];
        for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)((size_t)n->s + i);
        if (n->kind == KERNEL) submit_kernel(w, n);
        if (n->kind == COPY)
            falx_copy(fixture.queue, to, w->arrays[n->pieces[1].array] + n->pieces[1].offset,
                      n->bytes, NULL, &err);
        if (n->kind == FILL)
            falx_fill(fixture.queue, to, pattern, n->period, n->bytes / n->period, NULL, &err);
        if (n->kind == HOST_TASK)
            falx_host_task(fixture.queue, FALX_DESC(falx_host_task_desc, .run = stir, .user = w),
                           NULL, &err);
    }
    falx_graph_end(graph, NULL, 0, &err);
    assert_ok();
    return graph;
}

/* All the arrays after one run from the same start, for the caller to free. */
static char *outcome(const world *w, falx_plan *plan) {
    char *all = malloc(ARRAYS * w->bytes);
    assert_non_null(all);
    uint64_t state = 1;
    for (size_t i = 0; i < ARRAYS * w->bytes; i += sizeof state)
        memcpy(all + i, &(uint64_t){test_random(&state)}, sizeof state);
    for (int i = 0; i < PROGRAMS; i++)
        test_run(.kernel = falx_program_kernel(w->programs[i], "forget", &err), .global = {1});
    for (size_t i = 0; i < ARRAYS; i++)
        falx_copy(fixture.queue, w->arrays[i], all + i * w->bytes, w->bytes, NULL, &err);
    falx_replay(fixture.queue, plan, NULL, &err);
    for (size_t i = 0; i < ARRAYS; i++)
        falx_copy(fixture.queue, all + i * w->bytes, w->arrays[i], w->bytes, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_ok();
    return all;
}

static void print_graph(falx_plan *plan, const node *nodes, size_t count) {
    falx_node_report reports[MAX_NODES];
    falx_plan_report(plan, reports, count, &err);
    for (size_t i = 0; i < count; i++) {
        const node *n = &nodes[i];
        print_message(
            "kind %d, %d.k%d, n %d of %zu by %zu, k %d, %zu bytes; %d+%zu %d+%zu %d+%zu: "
            "launch %u, fusion %u, %s\n",
            n->kind, n->program, n->kernel, n->n, n->launched, n->group, n->k, n->bytes,
            n->pieces[0].array, n->pieces[0].offset, n->pieces[1].array, n->pieces[1].offset,
            n->pieces[2].array, n->pieces[2].offset, reports[i].launch, reports[i].fusion,
            reports[i].reason);
    }
}

static void compare(const world *w, falx_graph *graph, falx_plan *plan, const node *nodes,
                    size_t count) {
    falx_plan *plain = falx_graph_finalize(graph, FALX_PLAN_PLAIN, &err);
    char *expected = outcome(w, plain), *got = outcome(w, plan);
    size_t at = 0;
    while (at < ARRAYS * w->bytes && expected[at] == got[at]) at++;
    free(expected);
    free(got);
    falx_plan_release(plain);
    if (at == ARRAYS * w->bytes) return;
    print_graph(plan, nodes, count);
    fail_msg("array %zu differs at byte %zu", at / w->bytes, at % w->bytes);
}

static void settle(falx_plan *plan, size_t count) {
    falx_node_report reports[MAX_NODES];
    falx_plan_settle(plan, &err);
    assert_int_equal(falx_plan_report(plan, reports, count, &err), count);
    for (size_t i = 0; i < count; i++) {
        if (strstr(reports[i].reason, "failed")) fail_msg("%s", reports[i].reason);
        seen[reports[i].fusion]++;
    }
}

/* New data, which the optimised form takes in its stride, or else new addresses. */
static void check_update(world *w, falx_plan *plan, node *nodes, size_t count, bool moves) {
    for (node *n = nodes; n < nodes + count; n++) {
        n->s += (float)below(w, 2);
        if (moves && n->kind == KERNEL && below(w, 3) == 0) draw_arguments(w, n);
    }
    falx_graph *twin = record(w, nodes, count);
    falx_plan_update_from(plan, twin, &err);
    compare(w, twin, plan, nodes, count);
    if (moves) {
        settle(plan, count);
        compare(w, twin, plan, nodes, count);
    }
    falx_graph_release(twin);
}

static void check_graph(world *w, int items) {
    /* Of such a size, the pool's blocks lie end to end. */
    w->items = items;
    for (w->bytes = 1024; w->bytes < (size_t)(2 * items + 4 * SLACK) * 8;) w->bytes *= 2;
    w->is_mapped = w->bytes <= BYTES && below(w, 3) == 0;
    w->is_regular = items >= 256 && below(w, 2);
    w->first_kernel = (int)below(w, RANDOM_KERNELS);
    int own = w->is_mapped ? FIRST_MAPPING : ARRAYS;
    for (int i = 0; i < ARRAYS; i++)
        w->arrays[i] = i >= own
                           ? w->mappings[i - own]
                           : falx_alloc(fixture.device,
                                        i == HOST_ARRAY ? FALX_MEMORY_HOST : FALX_MEMORY_DEVICE,
                                        w->bytes, 1, &err);
    node nodes[MAX_NODES];
    size_t count = 2 + below(w, MAX_NODES - 1);
    for (size_t i = 0; i < count; i++) nodes[i] = draw_node(w);

    falx_graph *graph = record(w, nodes, count);
    size_t updates = below(w, 4);
    falx_plan *plan = falx_graph_finalize(graph, updates < 2 ? FALX_PLAN_UPDATABLE : 0, &err);
    settle(plan, count);
    if (updates == 0) check_update(w, plan, nodes, count, false);
    else compare(w, graph, plan, nodes, count);
    if (updates == 1) check_update(w, plan, nodes, count, true);
    falx_plan_release(plan);
    falx_graph_release(graph);
    for (int i = 0; i < own; i++) falx_free(w->arrays[i], &err);
}

static void check_seed(world *w, uint64_t seed) {
    static const int sizes[GRAPHS_PER_SEED] = {1, 40, 256, 1000, 1024, 2048, 6144, 20480, 1 << 18};
    print_message("seed %llu\n", (unsigned long long)seed);
    w->seed = seed;
    for (int i = 0; i < PROGRAMS; i++) {
        char *source = kernels_generate(&w->seed, w->kernels[i]);
        if (getenv("FALX_TEST_PRINT")) print_message("program %d\n", i), fputs(source, stdout);
        w->programs[i] = falx_build(fixture.device,
                                    FALX_DESC(falx_program_desc, .opencl_c = source,
                                              .options = i ? "-w -cl-fast-relaxed-math" : "-w"),
                                    &err);
        free(source);
        assert_ok();
    }
    for (int i = 0; i < GRAPHS_PER_SEED; i++) check_graph(w, sizes[i]);
    for (int i = 0; i < PROGRAMS; i++) falx_program_release(w->programs[i]);
}

TEST(graph_37_random_graphs_give_the_same_bits_when_optimised) {
    need_optimiser();
    uint64_t first = 1, count = DEFAULT_SEEDS;
    char *seeds = getenv("FALX_TEST_SEEDS");
    if (seeds) {
        first = strtoull(seeds, &seeds, 10);
        count = strtoull(seeds, NULL, 10);
    }
    peer *owner = peer_start();
    peer_do(owner, ALLOCATE, 0);
    world w = {0};
    for (int i = 0; i < 2; i++) {
        peer_do(owner, EXPORT_MEMORY, 0);
        w.mappings[i] = (char *)open_block();
    }
    memset(seen, 0, sizeof seen);
    for (uint64_t seed = first; seed < first + count; seed++) check_seed(&w, seed);
    for (int i = 0; i < 2; i++) falx_ipc_close(w.mappings[i], &err);

    for (size_t i = 0; i < sizeof seen / sizeof *seen; i++)
        print_message("fusion %zu: %zu nodes\n", i, seen[i]);
    assert_true(seen[FALX_FUSION_SPECIALISED] && seen[FALX_FUSION_ITEM]);
}
