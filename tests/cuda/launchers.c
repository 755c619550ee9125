/* Launches that keep coming go through graphs, which nothing but their speed may show. */
#include "common.h"

enum { MANY = 200, TABLE = 128 };

static struct {
    int next;
    bool wrong;
} order;

/* Each launch has its number as its argument. */
static void watch(const stand_in_launch *launch) {
    int number = 0;
    memcpy(&number, launch->parameters, sizeof number);
    order.wrong |= number != order.next++;
}

static size_t graphs_at_start;
static int launched;

static falx_program *begin(void) {
    memset(&order, 0, sizeof order);
    launched = 0;
    stand_in_watch(watch);
    graphs_at_start = stand_in_graph_count();
    return falx_build(fixture.device,
                      FALX_DESC(falx_program_desc, .opencl_c = "kernel void k(int n) {}"), &err);
}

static void launch(falx_queue *queue, falx_program *program, size_t groups, int times) {
    for (int i = 0; i < times; i++)
        falx_launch(queue,
                    FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(program, "k", &err),
                              .global = {groups}, .local = {1}, FALX_ARGS(falx_i32(launched++))),
                    NULL, &err);
}

/* Returns how many graphs the launches have left. */
static size_t finish(falx_queue *queue) {
    falx_queue_wait(queue, &err);
    assert_ok();
    assert_false(order.wrong);
    assert_int_equal(order.next, launched);
    return stand_in_graph_count() - graphs_at_start;
}

static void end(falx_program *program) {
    falx_program_release(program);
    for (int tries = 0; stand_in_graph_count() != graphs_at_start; tries++) {
        assert_true(tries < 10000);
        falx_queue_wait(fixture.queue, &err);
        usleep(1000);
    }
}

TEST(each_launch_keeps_its_arguments_in_a_backlog) {
    falx_program *program = begin();
    launch(fixture.queue, program, 1, 8);
    assert_int_equal(finish(fixture.queue), 0);
    stand_in_hold(true);
    launch(fixture.queue, program, 1, MANY);
    stand_in_hold(false);
    assert_int_equal(finish(fixture.queue), 1);
    end(program);
}

/* One graph for both would make each queue wait for the other. */
TEST(queues_and_ranges_have_graphs_of_their_own) {
    falx_program *program = begin();
    falx_queue *other = test_queue(0);
    launch(fixture.queue, program, 1, MANY);
    launch(fixture.queue, program, 2, MANY);
    assert_int_equal(finish(fixture.queue), 2);
    launch(other, program, 1, MANY);
    assert_int_equal(finish(other), 3);
    end(program);
}

TEST(graphs_are_few_however_many_ranges_come) {
    falx_program *program = begin();
    for (size_t groups = 1; groups <= MANY; groups++) launch(fixture.queue, program, groups, 1);
    assert_int_equal(finish(fixture.queue), 0);
    for (size_t groups = 1; groups <= MANY; groups++) launch(fixture.queue, program, groups, 40);
    assert_in_range(finish(fixture.queue), TABLE / 2, TABLE);
    end(program);
}

TEST(a_launch_is_made_plainly_if_its_graph_fails) {
    static const char *const calls[] = {"cuGraphCreate", "cuGraphAddKernelNode_v2",
                                        "cuGraphInstantiateWithFlags",
                                        "cuGraphExecKernelNodeSetParams_v2"};
    falx_program *program = begin();
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        stand_in_fail_once(calls[i], 2);
        launch(fixture.queue, program, i + 1, MANY);
        assert_int_equal(finish(fixture.queue), i + 1);
    }
    end(program);
}

TEST(a_native_recording_takes_a_launch_that_has_a_graph) {
    falx_program *program = begin();
    launch(fixture.queue, program, 1, MANY);
    assert_int_equal(finish(fixture.queue), 1);
    falx_graph *graph = falx_graph_create(
        fixture.device, FALX_DESC(falx_graph_desc, .flags = FALX_GRAPH_NATIVE), &err);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    launch(fixture.queue, program, 1, 2);
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_int_equal(finish(fixture.queue), 2);
    falx_plan_release(plan);
    falx_graph_release(graph);
    end(program);
}
