/* GRAPH-39: when a plan is optimised, how that is switched off, and updates of fused nodes. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fusion/support/steps.h"
#include "support/child.h"

static const char source[] =
    "kernel void advance(global float *out, global const float *in, float a, int shift) {\n"
    "  out[get_global_id(0)] = in[get_global_id(0) + shift] + a;\n"
    "}\n";

enum { N = 512 };

/* y = x + a, then z = y[+shift] + a, in one array. */
typedef struct chain {
    float *x;
    falx_graph *graph;
    falx_input *a, *shift;
    falx_node *nodes[2];
} chain;

static chain chain_create(void) {
    chain c = {counting_floats((size_t)4 * N), test_graph(0)};
    falx_arg a = falx_f32(1), none = falx_i32(0);
    c.a = falx_graph_input(c.graph, &a, &err);
    c.shift = falx_graph_input(c.graph, &none, &err);
    falx_kernel *kernel = test_kernel(source, "advance");
    for (size_t i = 0; i < 2; i++)
        falx_launch(test_builder(c.graph),
                    FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {N},
                              FALX_ARGS(falx_ptr(c.x + (1 + 2 * i) * N), falx_ptr(c.x + i * N),
                                        falx_bind(c.a), i ? falx_bind(c.shift) : none)),
                    AS_NODE(&c.nodes[i], i ? c.nodes[0] : NULL), &err);
    return c;
}

static falx_fusion last_fusion(falx_plan *plan) {
    falx_node_report reports[2];
    assert_int_equal(falx_plan_report(plan, reports, 2, &err), 2);
    return reports[1].fusion;
}

static float first_result(const chain *c) {
    return *(float *)test_download(c->x + (size_t)3 * N, sizeof(float));
}

TEST(graph_39_a_plan_that_runs_again_is_optimised_without_being_asked) {
    need_optimiser();
    chain c = chain_create();
    falx_plan *plan = test_plan(c.graph, 0);
    test_replay(plan, 1);
    assert_reason(plan, 1, "has not finished");
    while (last_fusion(plan) != FALX_FUSION_ITEM) {
        test_replay(plan, 1);
        assert_true(first_result(&c) == 3);
        usleep(1000);
    }
    assert_fusion(plan, "si");
}

TEST(graph_39_optimisation_can_be_switched_off) {
    chain c = chain_create();
    falx_plan *by_flag = test_plan(c.graph, FALX_PLAN_PLAIN);
    test_setenv("FALX_OPTIMIZE", "0");
    falx_plan *by_setting = test_plan(c.graph, 0);
    test_setenv("FALX_OPTIMIZE", "off");
    assert_refused(falx_graph_finalize(c.graph, 0, &err), FALX_INVALID, "FALX_OPTIMIZE");
    assert_fusion(by_flag, "--");
    assert_fusion(by_setting, "--");
    assert_reason(by_flag, 0, "switched off");
    assert_reason(by_setting, 1, "switched off");
}

TEST(graph_39_new_data_reaches_a_fused_node_at_once) {
    need_optimiser();
    chain c = chain_create();
    falx_plan *plan = test_plan(c.graph, FALX_PLAN_UPDATABLE);
    assert_fusion(plan, "si");
    for (int i = 2; i < 5; i++) {
        falx_arg a = falx_f32((float)i);
        falx_input_set(c.a, &a, &err);
        falx_plan_update(plan, &c.nodes[1], 1, &err);
        test_replay(plan, 1);
        assert_int_equal(last_fusion(plan), FALX_FUSION_ITEM);
        assert_true(first_result(&c) == (float)(2 + i));
    }
}

TEST(graph_39_an_update_that_makes_fusing_wrong_undoes_it) {
    need_optimiser();
    chain c = chain_create();
    falx_plan *plan = test_plan(c.graph, FALX_PLAN_UPDATABLE);
    assert_fusion(plan, "si");
    falx_arg far = falx_i32(N - 1);
    falx_input_set(c.shift, &far, &err);
    falx_plan_update(plan, c.nodes, 2, &err);
    test_replay(plan, 1);
    assert_true(first_result(&c) == N + 2);
    assert_fusion(plan, "s.");

    falx_node_set_range(c.nodes[1], FALX_DESC(falx_launch_desc, .dimensions = 1), &err);
    falx_plan_update(plan, c.nodes, 2, &err);
    assert_fusion(plan, "s-");
    falx_node_set_range(c.nodes[1], FALX_DESC(falx_launch_desc, .global = {1}), &err);
    falx_plan_update(plan, c.nodes, 2, &err);
    falx_fill(fixture.queue, c.x + (size_t)3 * N, &(float){0}, sizeof(float), 1, NULL, &err);
    test_replay(plan, 1);
    assert_true(first_result(&c) == N + 2);
}

TEST(graph_39_a_plan_can_be_released_while_it_is_optimised) {
    for (int i = 0; i < 20; i++) {
        chain c = chain_create();
        falx_plan *plan = falx_graph_finalize(c.graph, 0, &err);
        test_replay(plan, 2);
        usleep((useconds_t)i * 100);
        falx_plan_release(plan);
        assert_true(first_result(&c) == 3);
    }
}

SCENARIO(exits_while_optimising) {
    scenario_open();
    test_replay(test_plan(chain_create().graph, 0), 2);
    const char *delay = getenv("DELAY");
    usleep(delay ? (useconds_t)strtoul(delay, NULL, 10) : 0);
    exit(0);
}

TEST(graph_39_a_process_can_exit_while_a_plan_is_optimised) {
    assert_scenario(exits_while_optimising, "DELAY=0");
    assert_scenario(exits_while_optimising, "DELAY=300");
    assert_scenario(exits_while_optimising, "DELAY=1500");
}

static void await_store(void *user, falx_error **task_err) {
    (void)task_err;
    while (!__atomic_load_n((int *)user, __ATOMIC_ACQUIRE)) usleep(100);
}

static void raise_flag(void *user, falx_error **task_err) {
    (void)task_err;
    __atomic_store_n((int *)user, 1, __ATOMIC_RELEASE);
}

/* The first host task waits for the second, which follows only the second kernel. */
TEST(graph_37_fusing_makes_no_node_wait_for_a_host_task) {
    need_optimiser();
    float *x = counting_floats((size_t)4 * N);
    falx_graph *graph = test_graph(0);
    int flag = 0;
    falx_node *waiting = node_call(graph, await_store, &flag, NULL), *node = NULL;
    for (size_t i = 0; i < 2; i++)
        falx_launch(
            test_builder(graph),
            FALX_DESC(falx_launch_desc, .kernel = test_kernel(source, "advance"), .global = {N},
                      FALX_ARGS(falx_ptr(x + (i + 1) * N), falx_ptr(x), falx_f32(1), falx_i32(0))),
            AS_NODE(&node, i ? NULL : waiting), &err);
    node_call(graph, raise_flag, &flag, node);
    falx_plan *plan = test_plan(graph, 0);
    assert_fusion(plan, "-ss-");
    test_replay(plan, 1);
}

TEST(graph_37_buffers_and_sub_graphs_fuse) {
    need_optimiser();
    static float host[2][N];
    memset(host, 0, sizeof host);
    falx_buffer *buffers[2];
    for (int i = 0; i < 2; i++)
        buffers[i] = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, .bytes = sizeof *host, .host = host[i]), &err);
    falx_program *program = test_program(source, NULL);
    falx_graph *inner = graph_begin();
    for (int i = 0; i < 2; i++)
        add_launch(program, "advance", .global = {N},
                   FALX_ARGS(falx_use(buffers[!i], FALX_WRITE), falx_use(buffers[i], FALX_READ),
                             falx_f32(1), falx_i32(0)));
    graph_end(inner);
    falx_plan *twice = test_plan(inner, 0);
    assert_fusion(twice, "si");

    falx_graph *outer = graph_begin();
    for (int i = 0; i < 3; i++) falx_replay(fixture.queue, twice, NULL, &err);
    graph_end(outer);
    falx_plan *plan = test_plan(outer, 0);
    falx_plan_settle(plan, &err);
    falx_node_report reports[3];
    falx_plan_report(plan, reports, 3, &err);
    assert_int_equal(reports[0].launch, reports[1].launch);
    test_replay(plan, 1);
    float result = 0;
    falx_buffer_read(fixture.queue, &result, buffers[0], 0, sizeof result, NULL, &err);
    falx_queue_wait(fixture.queue, &err);
    assert_true(result == 6);
    for (int i = 0; i < 2; i++) falx_buffer_release(buffers[i], &err);
}

/* The compiler then cannot start, so only the cache can give an optimised form. */
static void hide_clang(void) { setenv("PATH", "/nonexistent", true); }

SCENARIO(cached_without_addresses) {
    scenario_open();
    assert_fusion(test_plan(chain_create().graph, 0), "si");
    chain elsewhere = chain_create();
    falx_arg other = falx_f32(5);
    falx_input_set(elsewhere.a, &other, &err);
    hide_clang();
    falx_plan *plan = test_plan(elsewhere.graph, 0);
    assert_fusion(plan, "si");
    test_replay(plan, 1);
    assert_true(first_result(&elsewhere) == 11);
}

SCENARIO(optimiser_fails) {
    scenario_open();
    chain c = chain_create();
    falx_arg unseen = falx_i32(7);
    falx_input_set(c.shift, &unseen, &err);
    hide_clang();
    falx_plan *plan = test_plan(c.graph, 0);
    assert_fusion(plan, "--");
    assert_reason(plan, 0, "the optimiser failed: ");
    test_replay(plan, 3);
    assert_true(first_result(&c) == 10);
}

TEST(graph_39_the_result_is_cached_whatever_the_addresses_and_data) {
    need_optimiser();
    assert_scenario(cached_without_addresses, NULL);
}

TEST(graph_39_a_failure_leaves_the_plain_form_running) {
    need_optimiser();
    assert_scenario(optimiser_fails, NULL);
}

TEST(graph_39_the_report_is_drawn) {
    need_optimiser();
    const char *folder = test_folder();
    chain c = chain_create();
    falx_plan *plan = test_plan(c.graph, 0);
    assert_refused(falx_plan_write_dot(plan, "plan.txt", &err), FALX_INVALID, ".dot");
    const char *path = test_format("%s/falx-%d-graph-%llu.dot", folder, getpid(),
                                   (unsigned long long)falx_graph_id(c.graph, &err));
    falx_plan_write_dot(plan, path, &err);
    assert_true(file_has(path, "as given:\\nthe optimiser has not finished"));

    test_setenv("FALX_GRAPH_REPORTS", folder);
    falx_plan_settle(plan, &err);
    assert_true(
        file_has(path, "label=\"launch 0\"; n1 [label=\"1: kernel advance\\nfused by item\"]"));
}

TEST(graph_39_a_long_graph_is_fused_in_pieces) {
    need_optimiser();
    enum { NODES = 10000 };
    falx_program *program = test_program(source, NULL);
    float *x = counting_floats(N);
    falx_graph *graph = graph_begin();
    for (int i = 0; i < NODES; i++)
        add_launch(program, "advance", .global = {N},
                   FALX_ARGS(falx_ptr(x), falx_ptr(x), falx_f32((float)(i % 3)), falx_i32(0)));
    graph_end(graph);
    falx_plan *plan = test_plan(graph, 0);
    falx_plan_settle(plan, &err);
    falx_node_report *reports = test_keep(calloc(NODES, sizeof *reports), free);
    falx_plan_report(plan, reports, NODES, &err);
    assert_in_range(reports[NODES - 1].launch, 1, NODES / 100);
    assert_as_plain(graph, plan, x, N * sizeof *x);
}
