/* Launches that keep coming go through graphs, which nothing but their speed may show. */
#include "common.h"

enum { MANY = 200, COLD = 7 /* launches that are made plainly */ };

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

static size_t counted;
static int launched;

static falx_program *begin(void) {
    memset(&order, 0, sizeof order);
    launched = 0;
    stand_in_watch(watch);
    counted = stand_in_graph_launches();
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

/* Returns how many graphs have been launched since the last call. */
static size_t finish(falx_queue *queue) {
    falx_queue_wait(queue, &err);
    assert_ok();
    assert_false(order.wrong);
    assert_int_equal(order.next, launched);
    size_t before = counted;
    counted = stand_in_graph_launches();
    return counted - before;
}

TEST(each_launch_keeps_its_arguments_in_a_backlog) {
    falx_program *program = begin();
    launch(fixture.queue, program, 1, COLD);
    assert_int_equal(finish(fixture.queue), 0);
    stand_in_hold(true);
    launch(fixture.queue, program, 1, MANY);
    stand_in_hold(false);
    assert_int_equal(finish(fixture.queue), MANY);
    falx_program_release(program);
}

/* One graph for both would make each queue wait for the other. */
TEST(queues_and_ranges_have_graphs_of_their_own) {
    falx_program *program = begin();
    falx_queue *other = test_queue(0);
    launch(fixture.queue, program, 1, MANY);
    launch(fixture.queue, program, 2, MANY);
    assert_int_equal(finish(fixture.queue), 2 * (MANY - COLD));
    launch(other, program, 1, MANY);
    assert_int_equal(finish(other), MANY - COLD);
    falx_program_release(program);
}

/* Making one can wait for a kernel that runs. */
TEST(no_launch_makes_a_graph_however_many_ranges_come) {
    falx_program *program = begin();
    size_t made = stand_in_graph_count();
    for (size_t groups = 1; groups <= MANY; groups++) launch(fixture.queue, program, groups, 1);
    assert_int_equal(finish(fixture.queue), 0);
    for (size_t groups = 1; groups <= MANY; groups++) launch(fixture.queue, program, groups, 200);
    assert_in_range(finish(fixture.queue), MANY * 50, MANY * 200);
    assert_int_equal(stand_in_graph_count(), made);
    falx_program_release(program);
}

TEST(a_queue_takes_no_graph_that_another_has_run_until_that_one_goes) {
    falx_program *program = begin();
    falx_queue *first = falx_queue_create(fixture.device, NULL, &err);
    for (size_t groups = 1; groups <= 2000; groups++) launch(first, program, groups, 2 * COLD);
    finish(first);
    launch(fixture.queue, program, 1, MANY);
    assert_int_equal(finish(fixture.queue), 0);
    falx_queue_release(first);
    launch(fixture.queue, program, 1, MANY);
    assert_int_equal(finish(fixture.queue), MANY - COLD);
    falx_program_release(program);
}

TEST(a_launch_is_made_plainly_if_its_graph_cannot_be_set) {
    falx_program *program = begin();
    stand_in_fail_once("cuGraphExecKernelNodeSetParams_v2", 2);
    launch(fixture.queue, program, 1, MANY);
    assert_int_equal(finish(fixture.queue), MANY - 2 * COLD - 1);
    falx_program_release(program);
}

TEST(so_it_is_if_there_are_no_graphs) {
    static const char *const calls[] = {"cuGraphCreate", "cuGraphAddKernelNode_v2",
                                        "cuGraphInstantiateWithFlags"};
    falx_program_release(begin());
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        falx_context *context = falx_context_create(
            FALX_DESC(falx_context_desc, .devices = &fixture.device, .device_count = 1), &err);
        falx_queue *queue =
            falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, .context = context), &err);
        stand_in_fail_once(calls[i], 2);
        falx_program *program = falx_build(
            fixture.device,
            FALX_DESC(falx_program_desc, .opencl_c = "kernel void k(int n) {}", .context = context),
            &err);
        launch(queue, program, 1, MANY);
        assert_int_equal(finish(queue), 0);
        falx_program_release(program);
        falx_queue_release(queue);
        falx_context_release(context);
    }
}

TEST(a_native_recording_takes_a_launch_that_has_a_graph) {
    falx_program *program = begin();
    launch(fixture.queue, program, 1, MANY);
    assert_int_equal(finish(fixture.queue), MANY - COLD);
    falx_graph *graph = falx_graph_create(
        fixture.device, FALX_DESC(falx_graph_desc, .flags = FALX_GRAPH_NATIVE), &err);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    launch(fixture.queue, program, 1, 2);
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_int_equal(finish(fixture.queue), 1);
    falx_plan_release(plan);
    falx_graph_release(graph);
    falx_program_release(program);
}
