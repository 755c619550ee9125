/* Native recording. */
#include "application.h"

static falx_graph *graph;
static int *cells;

static void begin(void) {
    application_start();
    cells = test_alloc(FALX_MEMORY_DEVICE, 4, sizeof(int));
    falx_graph_release(graph);
    graph = falx_graph_create(fixture.device,
                              FALX_DESC(falx_graph_desc, .flags = FALX_GRAPH_NATIVE), &err);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    assert_ok();
}

static void end_and_replay(int times) {
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = falx_graph_finalize(graph, 0, &err);
    assert_ok();
    for (int i = 0; i < times; i++) falx_replay(fixture.queue, plan, NULL, &err);
    falx_plan_release(plan);
    assert_drains(fixture.queue);
}

static void move_cell(falx_queue *queue, int to, int from, const falx_sync *sync) {
    falx_copy(queue, cells + to, cells + from, sizeof(int), sync, &err);
}

static void assert_queue_works(falx_queue *queue) {
    test_store(queue, cells, 42, NULL);
    assert_drains(queue);
    assert_int_equal(application_read(cells), 42);
}

/* GRAPH-22, GRAPH-24 */
TEST(all_that_the_stream_is_given_is_captured_in_order) {
    begin();
    atomic_int calls = 0;
    int back[2] = {0}, again[2] = {0};
    falx_fill(fixture.queue, cells, (int[]){5, 6}, 2 * sizeof(int), 1, NULL, &err);
    APP(cuMemcpyAsync, (uintptr_t)(cells + 2), (uintptr_t)(cells + 1), sizeof(int),
        falx_cuda_stream(fixture.queue, &err));
    falx_copy(fixture.queue, back, cells + 1, sizeof back, NULL, &err);
    falx_copy(fixture.queue, again, back, sizeof back, NULL, &err);
    falx_host_task(fixture.queue,
                   FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls, .plain = true),
                   NULL, &err);
    test_pause();
    assert_int_equal(calls + back[0], 0);
    end_and_replay(3);
    assert_int_equal(calls, 3);
    assert_memory_equal(again, ((int[]){6, 6}), sizeof again);
}

/* GRAPH-22 */
TEST(a_raw_launch_is_captured_between_kernels) {
    need_gpu();
    static const char ptx[] = PTX_PRELUDE
        ".visible .entry triple(.param .u64 at) { .reg .u64 %p; .reg .u32 %v; ld.param.u64 %p, "
        "[at];"
        "  ld.u32 %v, [%p]; mul.lo.u32 %v, %v, 3; st.u32 [%p], %v; ret; }\n";
    falx_program *raw = build_code(ptx, strlen(ptx));
    CUfunction triple = falx_cuda_function(falx_program_kernel(raw, "triple", &err), &err);
    falx_kernel *add = test_kernel("kernel void add(global int *x) { *x += 1; }", "add");
    begin();
    const falx_launch_desc *adding =
        FALX_DESC(falx_launch_desc, .kernel = add, .global = {1}, FALX_ARGS(falx_ptr(cells)));
    falx_launch(fixture.queue, adding, NULL, &err);
    APP(cuLaunchKernel, triple, 1, 1, 1, 1, 1, 1, 0, falx_cuda_stream(fixture.queue, &err),
        (void *[]){(void *)&cells}, NULL);
    falx_launch(fixture.queue, adding, NULL, &err);
    end_and_replay(2);
    assert_int_equal(application_read(cells), ((0 + 1) * 3 + 1 + 1) * 3 + 1);
    falx_program_release(raw);
}

/* GRAPH-22 */
TEST(other_queues_and_allocation_go_on_meanwhile) {
    falx_queue *other = test_queue(0);
    begin();
    falx_free(falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1 << 28, 1, &err), &err);
    move_cell(fixture.queue, 1, 0, NULL);
    assert_queue_works(other);
    end_and_replay(1);
    assert_int_equal(application_read(cells + 1), 42);
}

/* GRAPH-23, GRAPH-24, GRAPH-26 */
TEST(what_cannot_be_captured_is_refused_and_the_recording_goes_on) {
    falx_queue *second = test_queue(0);
    falx_event *earlier = test_store(second, test_alloc(FALX_MEMORY_DEVICE, 1, 4), 1, NULL);
    begin();
    falx_queue *queue = fixture.queue;
    falx_buffer *buffer = test_buffer(.bytes = 4);
    atomic_int calls = 0;
    assert_refused(falx_graph_begin(graph, &second, 1, &err), FALX_UNSUPPORTED, "");
    assert_refused(falx_buffer_fill(queue, buffer, "x", 1, NULL, &err), FALX_UNSUPPORTED, "buffer");
    assert_refused(falx_fill(queue, &calls, "x", 1, 1, NULL, &err), FALX_UNSUPPORTED, "ordinary");
    assert_refused(
        falx_host_task(queue, FALX_DESC(falx_host_task_desc, .run = count_call, .user = &calls),
                       NULL, &err),
        FALX_INVALID, "");
    assert_refused(falx_graph_nodes(graph, NULL, 0, &err), FALX_INVALID, "");
    assert_refused(falx_queue_wait(queue, &err), FALX_INVALID, "");
    assert_refused(falx_barrier(queue, FALX_SYNC(FALX_AFTER(earlier)), &err), FALX_RUNTIME, "");

    falx_event *captured = test_store(queue, cells, 3, NULL);
    end_and_replay(1);
    assert_int_equal(application_read(cells), 3);
    assert_refused(falx_event_wait(captured, &err), FALX_RUNTIME, "");
    assert_refused(falx_graph_finalize(graph, FALX_PLAN_UPDATABLE, &err), FALX_UNSUPPORTED, "");
}

/* GRAPH-25 */
TEST(a_capture_forks_and_joins_through_events) {
    falx_queue *second = test_queue(0);
    begin();
    falx_event **joined = test_event();
    move_cell(second, 1, 0,
              FALX_SYNC(FALX_AFTER(test_store(fixture.queue, cells, 4, NULL)), .event = joined));
    move_cell(fixture.queue, 2, 1, FALX_SYNC(FALX_AFTER(*joined)));
    assert_refused(falx_graph_end(graph, &second, 1, &err), FALX_UNSUPPORTED, "");
    end_and_replay(1);
    assert_int_equal(application_read(cells + 2), 4);
    assert_queue_works(second);
}

/* GRAPH-25 */
TEST(a_branch_that_has_not_joined_fails_the_end_and_frees_both_queues) {
    falx_queue *second = test_queue(0);
    begin();
    move_cell(second, 1, 0, FALX_SYNC(FALX_AFTER(test_store(fixture.queue, cells, 4, NULL))));
    assert_refused(falx_graph_end(graph, NULL, 0, &err), FALX_RUNTIME, "(904)");
    assert_queue_works(second);
    assert_queue_works(fixture.queue);
}

/* The gate's thread goes on to wait for the queue's stream, while the application captures. */
TEST(falxs_own_threads_leave_the_applications_capture_alone) {
    application_start();
    if (on_stand_in()) skip();
    int *cell = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int)), back = 0;
    gate *g = gate_submit(fixture.queue);
    test_store(fixture.queue, cell, 7, NULL);
    falx_copy(fixture.queue, &back, cell, sizeof back, NULL, &err);
    gate *last = gate_submit(fixture.queue);

    enum { GLOBAL_MODE = 0 };
    CUstream own;
    CUgraph captured;
    APP(cuStreamCreate, &own, CU_STREAM_NON_BLOCKING);
    gate_reach(g);
    APP(cuStreamBeginCapture_v2, own, GLOBAL_MODE);
    gate_open(g);
    gate_reach(last);
    APP(cuStreamEndCapture, own, &captured);
    APP(cuGraphDestroy, captured);
    APP(cuStreamDestroy_v2, own);
    gate_open(last);
    assert_drains(fixture.queue);
    assert_int_equal(back, 7);
}
