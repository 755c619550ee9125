/* GRAPH-37 and GRAPH-39: what is fused, what is left apart, and the reason given. Every graph works
 * within one array, which is then compared with the plain form's. */
#include <stdlib.h>
#include <string.h>

#include "fusion/support/steps.h"
#include "ipc/support/peer.h"

static const char source[] =
    "#define KERNEL(name) kernel void name(global float *out, global const float *in, int n)\n"
    "#define ID int i = get_global_id(0)\n"
    "KERNEL(scale) { ID; if (i < n) out[i] = in[i] * 1.1f; }\n"
    "KERNEL(shift) { ID; if (i < n) out[i] = in[i] + 0.3f; }\n"
    "KERNEL(stride) { for (ID; i < n; i += get_global_size(0)) out[i] = in[i] + 1; }\n"
    "KERNEL(smooth) { ID; out[i] = (in[max(i - 1, 0)] + in[i] + in[min(i + 1, n - 1)]) / 3; }\n"
    "KERNEL(inner) { ID; if (i > 0 && i < n - 1) out[i] = in[i - 1] - in[i + 1]; }\n"
    "KERNEL(diffuse) {\n"
    "  ID, x = i % 512;\n"
    "  float sum = in[i];\n"
    "  if (x > 0) sum += in[i - 1];\n"
    "  if (x < 511) sum += in[i + 1];\n"
    "  if (i >= 512) sum += in[i - 512];\n"
    "  if (i < n - 512) sum += in[i + 512];\n"
    "  out[i] = sum / 5;\n"
    "}\n"
    "KERNEL(window) {\n"
    "  ID; if (i >= n) return; float sum = 0;\n"
    "  for (int j = -(n >> 4); j != n >> 4; j++) sum += in[clamp(i + j, 0, n - 1)];\n"
    "  out[i] = sum;\n"
    "}\n"
    "KERNEL(plane) { int i = get_global_id(1) * 32 + get_global_id(0); out[i] = in[i] - 2; }\n"
    "KERNEL(gather) { ID; out[i] = in[(int)in[i] - 1]; }\n"
    "KERNEL(mirror) { ID; out[i] = in[i + get_local_size(0) - 1 - 2 * get_local_id(0)]; }\n"
    "KERNEL(sum) {\n"
    "  float total = work_group_reduce_add(in[get_global_id(0)]);\n"
    "  if (get_local_id(0) == 0) out[get_group_id(0)] = total;\n"
    "}\n"
    "KERNEL(ragged) {\n"
    "  local float t[64];\n"
    "  ID; if (i >= n) return;\n"
    "  t[get_local_id(0)] = in[i]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = t[0];\n"
    "}\n"
    "KERNEL(tree) {\n"
    "  local float t[128];\n"
    "  int own = get_local_id(0);\n"
    "  t[own] = in[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  for (int width = get_local_size(0) / 2; width; width /= 2) {\n"
    "    if (own < width) t[own] += t[own + width];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  }\n"
    "  if (own < n) out[get_global_id(0)] = t[0];\n"
    "}\n"
    "KERNEL(probe) { *out += *in; }\n"
    "global uchar bias[4] = {2};\n"
    "KERNEL(biased) { ID; out[i] = in[i] + bias[0]; }\n"
    "KERNEL(signals) { ID; ((volatile global float *)out)[i] = in[i] + 1; }\n"
    "KERNEL(prints) { ID; out[i] = in[i] + 1; if (n < 0) printf(\"%d\", n); }\n"
    "KERNEL(heavy) { ID; float x = in[i]; while (x > 1) x *= 0.5f; out[i] = x; }\n"
    "kernel void back(global float *out, global const float *end, int n) {\n"
    "  out[get_global_id(0)] = end[-1 - (int)get_global_id(0)];\n"
    "}\n"
    "kernel void bits(global uint *out, constant uint *in, int n) {\n"
    "  out[get_global_id(0)] = in[get_global_id(0)] ^ 1;\n"
    "}\n"
    "KERNEL(constants) {\n"
    "  ID; out[i] = 1e20f; out[i + n] = 3.3f; out[i + 2 * n] = -0.0f; out[i + 3 * n] = 0.0f;\n"
    "}\n"
    "KERNEL(inexact) {\n"
    "  ID; float huge = in[i], x = in[i + n], minus = in[i + 2 * n], plus = in[i + 3 * n];\n"
    "  out[i] = as_float((int)huge >> 1);\n"
    "  out[i + n] = native_rsqrt(x) + native_exp(x) + native_divide(x, n - 1);\n"
    "  out[i + 2 * n] = fmax(minus, plus);\n"
    "  out[i + 3 * n] = fmin(plus, minus);\n"
    "}\n"
    "typedef struct { global float *out; float factor; global float *in; } job;\n"
    "kernel void packed(job j) { ID; j.out[i] = j.in[i] * j.factor; }\n";

enum { N = 1024, PARTS = 4 };

static falx_program *program;
static float *a, *b, *c, *d;
static size_t part_items;

static falx_graph *begin(size_t items) {
    program = test_program(source, NULL);
    part_items = items;
    a = counting_floats(PARTS * items);
    b = a + items, c = b + items, d = c + items;
    return graph_begin();
}

static void add_sized(const char *name, void *out, const void *in, size_t items, size_t group) {
    add_launch(program, name, .global = {items}, .local = {group},
               FALX_ARGS(falx_ptr(out), falx_ptr(in), falx_i32((int)part_items)));
}

static void add(const char *name, void *out, const void *in) {
    add_sized(name, out, in, part_items, 0);
}

static falx_plan *finish(falx_graph *graph, const char *expected) {
    graph_end(graph);
    falx_plan *plan = test_plan(graph, 0);
    assert_fusion(plan, expected);
    assert_as_plain(graph, plan, a, PARTS * part_items * sizeof *a);
    return plan;
}

#define OPTIMISED_TEST(name)       \
    static void name##_body(void); \
    TEST_BOTH_ROUTES(name) {       \
        need_optimiser();          \
        name##_body();             \
    }                              \
    static void name##_body(void)

/* Contracted into one rounding, the product and the sum would give other bits. */
OPTIMISED_TEST(graph_38_kernels_fills_and_copies_become_one_launch) {
    falx_graph *graph = begin(N);
    falx_fill(fixture.queue, d, &(float){2}, sizeof *d, N, NULL, &err);
    add("scale", b, a);
    add("shift", b, b);
    falx_copy(fixture.queue, c, b, N * sizeof *c, NULL, &err);
    add_sized("scale", a, c, N + 100, 0);
    finish(graph, "siiii");
}

OPTIMISED_TEST(graph_38_constants_from_an_earlier_node_are_not_folded_to_other_bits) {
    falx_graph *graph = begin(N);
    add("constants", a, a);
    add("inexact", a, a);
    finish(graph, "si");
}

OPTIMISED_TEST(graph_37_ranges_of_one_and_two_dimensions_fuse) {
    falx_graph *graph = begin(N);
    add("scale", b, a);
    add_launch(program, "plane", .global = {32, N / 32},
               FALX_ARGS(falx_ptr(c), falx_ptr(b), falx_i32(N)));
    add("shift", a, c);
    finish(graph, "sii");
}

OPTIMISED_TEST(graph_37_loops_over_the_range_fuse_if_their_strides_agree) {
    falx_graph *graph = begin(N);
    add_sized("stride", b, a, 128, 0);
    add_sized("stride", c, b, 128, 0);
    add_sized("stride", d, c, 96, 0);
    finish(graph, "si.");
}

OPTIMISED_TEST(graph_37_a_read_of_a_neighbour_ends_the_kernel) {
    falx_graph *graph = begin(N);
    add("scale", b, a);
    add("smooth", c, b);
    add("shift", d, c);
    add("shift", b, d); /* overwrites what neighbours read */
    add_sized("shift", a, b + 1, N - 1, 0);
    falx_plan *plan = finish(graph, "s.i..");
    assert_reason(plan, 1, "other items");
    assert_reason(plan, 3, "other items");
}

OPTIMISED_TEST(graph_37_a_loop_stays_within_its_array) {
    falx_graph *graph = begin(N);
    add("scale", b, a);
    add_sized("window", d, a, N + 24, 0);
    add("shift", d, d);
    finish(graph, "sii");
}

OPTIMISED_TEST(graph_37_a_map_fuses_into_its_reduction) {
    falx_graph *graph = begin(N);
    add("scale", b, a);
    add_sized("sum", c, b, N, 64);
    add_sized("mirror", d, b, N, 64);
    add_sized("sum", a, d, N, 128);
    assert_reason(finish(graph, "sig."), 3, "work-groups differ");
}

OPTIMISED_TEST(graph_37_memory_may_change_its_type_or_become_constant) {
    falx_graph *graph = begin(N);
    add("scale", b, a);
    add("bits", c, b);
    add("shift", b, c);
    add("bits", a, b);
    finish(graph, "siii");
}

OPTIMISED_TEST(graph_37_pointers_in_a_struct_are_followed) {
    falx_graph *graph = begin(N);
    for (int i = 0; i < 2; i++) {
        struct {
            float *out, factor, *in;
        } job = {i ? c : b, (float)i + 2, i ? b : a};
        add_launch(program, "packed", .global = {N}, FALX_ARGS(falx_bytes(&job, sizeof job)));
    }
    finish(graph, "si");
}

OPTIMISED_TEST(graph_39_what_is_unknown_stays_apart) {
    falx_graph *graph = begin(N);
    add("shift", b, a);
    add("biased", c, b);
    add("signals", d, c);
    add("prints", c, d);
    add("shift", c, d);
    add("gather", b, a);
    falx_plan *plan = finish(graph, "s---s.");
    assert_reason(plan, 1, "program-scope variable");
    assert_reason(plan, 2, "signals");
    assert_reason(plan, 3, "prints");
    assert_reason(plan, 5, "outside its array");
}

OPTIMISED_TEST(graph_37_a_barrier_that_some_items_skip_stays_apart) {
    falx_graph *graph = begin(N - 8);
    add_sized("ragged", b, a, N, 64);
    add_sized("sum", c, b, N - 64, 64);
    assert_reason(finish(graph, "-s"), 0, "skip a barrier");
}

/* The pool puts blocks of one size end to end, so one's end is the next one's start. */
OPTIMISED_TEST(graph_37_a_pointer_past_the_end_of_an_array_is_not_taken_for_the_next) {
    program = test_program(source, NULL);
    part_items = N;
    float *before = counting_floats(N), *after = counting_floats(N);
    for (int tries = 0; after != before + N; tries++) {
        assert_true(tries < 100);
        before = after;
        after = counting_floats(N);
    }
    float *out = counting_floats(N);
    falx_graph *graph = graph_begin();
    add("shift", before, after);
    add("back", out, before + N);
    graph_end(graph);
    falx_plan *plan = test_plan(graph, 0);
    assert_fusion(plan, "s.");
    assert_as_plain(graph, plan, out, N * sizeof *out);
}

TEST(graph_37_two_mappings_of_shared_memory_stay_apart) {
    need_optimiser();
    falx_graph *graph = begin(N);
    graph_end(graph);
    peer *owner = peer_start();
    peer_do(owner, ALLOCATE, 0);
    peer_do(owner, EXPORT_MEMORY, 0);
    int *first = open_block(), *other = shareable_block();
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    add("shift", first, a);
    add("shift", b, first);
    add("shift", c, other + 1);
    assert_reason(finish(graph, "si."), 2, "shared memory");
    falx_ipc_close(first, &err);
    falx_free(other, &err);
}

TEST(graph_39_ordinary_memory_stays_apart) {
    if (!device_is_cpu()) skip();
    float *ordinary = test_keep(calloc(N, sizeof(float)), free);
    falx_graph *graph = begin(N);
    add("shift", ordinary, a);
    add("shift", b, ordinary);
    assert_reason(finish(graph, "ss"), 1, "not falx's");
}

TEST(graph_39_a_large_node_that_cannot_gain_stays_apart) {
    need_optimiser();
    falx_graph *graph = begin(1 << 19);
    add("shift", b, a);
    add("heavy", c, b);
    assert_reason(finish(graph, "s."), 1, "too much work");
}

TEST(graph_37_a_ragged_range_writes_nothing_beyond_its_end) {
    need_optimiser();
    falx_graph *graph = begin(1 << 17);
    add_sized("shift", b, a, 100003, 0);
    add_sized("smooth", c, b, 100003, 0);
    finish(graph, "s.");
}

static bool is_hopper_or_later(void) {
    return !device_is_cpu() && strtol(fixture.info->architecture + strlen("sm_"), NULL, 10) >= 90;
}

OPTIMISED_TEST(graph_37_a_node_of_one_item_runs_on_the_item_that_it_meets) {
    enum { ITEMS = 256 };
    falx_graph *graph = begin(ITEMS);
    add_launch(program, "plane", .global = {32, ITEMS / 32},
               FALX_ARGS(falx_ptr(b), falx_ptr(a), falx_i32(ITEMS)));
    add_sized("probe", b + 77, d, 1, 0);
    add_sized("probe", b + 200, d, 1, 0);
    add("scale", c, b);
    add_sized("probe", b + 5, b + 6, 1, 0); /* meets two items */
    finish(graph, "siii.");
}

/* The first tree's sum is read by its first item alone, and the second's by all. */
TEST(graph_37_reductions_and_their_uses_run_in_one_block_or_cluster) {
    need_optimiser();
    if (device_is_cpu() || getenv("STAND_IN_CRAMPED")) skip();
    for (size_t items = 1024; items <= (is_hopper_or_later() ? 8192 : 1024); items *= 2) {
        falx_graph *graph = begin(items);
        add_launch(program, "tree", .global = {items}, .local = {128},
                   FALX_ARGS(falx_ptr(b), falx_ptr(a), falx_i32(1)));
        add("smooth", c, b);
        add_sized("probe", d + 9, c + 130, 1, 0);
        add("smooth", a, d);
        add_sized("tree", b, a + 64, items - 128, 128);
        finish(graph, "slill");
    }
}

TEST(graph_39_nodes_run_as_given_where_their_cluster_has_no_room) {
    if (!getenv("STAND_IN_CRAMPED")) skip();
    falx_graph *graph = begin(8192);
    add("smooth", b, a);
    add("smooth", c, b);
    assert_reason(finish(graph, "--"), 1, "too large for the device");
}

TEST(graph_37_stencil_steps_run_in_waves_or_in_one_group_or_overlap) {
    need_optimiser();
    bool cpu = device_is_cpu();
    for (int large = 0; large < 2; large++) {
        falx_graph *graph = begin(!large ? N : cpu ? 1 << 20 : 1 << 16);
        /* An array's first and last items must be seen to stay inside it. */
        float *ends[] = {a, d};
        for (int i = 0; i < 4; i++)
            add((const char *[]){"smooth", "inner", "diffuse", "inner"}[i], ends[i % 2],
                ends[!(i % 2)]);
        finish(graph, cpu     ? (large ? "swww" : "ssss")
                      : large ? (is_hopper_or_later() ? "sooo" : "ssss")
                              : "slll");
    }
}
