/* What commands cost in driver calls, and what they need of the driver to be right. */
#include <time.h>

#include "level_zero/common.h"

enum { ROUNDS = 3000 };

/* An older driver has no in-order lists, so a barrier follows each command. */
SCENARIO(repeated_launches) {
    scenario_open();
    int *x = test_alloc(FALX_MEMORY_DEVICE, 64, sizeof *x);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 1, 64), NULL, &err);
    assert_calls(driver_is_new() ? ROUNDS : 2 * ROUNDS, NULL,
                 for (int i = 0; i < ROUNDS; i++)
                     falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 1, 64), NULL, &err));
    assert_calls(1, "zeKernelSetArgumentValue",
                 falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 5, 64), NULL, &err));
    assert_int_equal(read_cell(x + 63), 1 + ROUNDS + 5);
}

/* In a new process, as a late free of another test's memory would have the arguments set again. */
TEST(a_launch_with_unchanged_arguments_is_one_call) { assert_scenario(repeated_launches, NULL); }

/* Where the driver imports the memory, each buffer is a new allocation at the same address. */
TEST(an_argument_is_set_again_after_its_memory_was_given_back) {
    static _Alignas(4096) int x[1024];
    x[0] = 0;
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    for (int i = 0; i < 2; i++) {
        falx_buffer *buffer = falx_buffer_create(
            FALX_DESC(falx_buffer_desc, sizeof x, .host = x, .flags = FALX_BUFFER_IN_HOST_MEMORY),
            &err);
        falx_launch(fixture.queue, ADDING(add, falx_use(buffer, FALX_READ_WRITE), 3, 64), NULL,
                    &err);
        falx_buffer_release(buffer, &err);
    }
    assert_int_equal(x[0], 6);
}

TEST(all_of_the_drivers_sub_group_sizes_are_listed) {
    assert_int_equal(fixture.info->sub_group_size, 16);
    assert_int_equal(fixture.info->other_sub_group_sizes, 8);
}

TEST(arithmetic_is_as_the_driver_says) {
    const falx_float_flags floats = FALX_FLOAT_INF_NAN | FALX_FLOAT_ROUND_TO_NEAREST;
    falx_arithmetic expected[] = {
        [FALX_TYPE_I8] = {16, 64},
        [FALX_TYPE_I16] = {8, 32},
        [FALX_TYPE_I32] = {4, 16},
        [FALX_TYPE_I64] = {1, 4},
        [FALX_TYPE_F16] = {8, 1, floats | FALX_FLOAT_SOFTWARE},
        [FALX_TYPE_F32] = {3, 8,
                           floats | FALX_FLOAT_SUBNORMALS | FALX_FLOAT_EXACT_DIVIDE_SQRT |
                               FALX_FLOAT_ROUND_TO_ZERO},
        [FALX_TYPE_F64] = {2, 2, floats | FALX_FLOAT_FMA | FALX_FLOAT_ROUND_TO_INF},
    };
    for (falx_type type = FALX_TYPE_I8; !driver_is_new() && type <= FALX_TYPE_F64; type++)
        expected[type].preferred_width = expected[type].native_width = 1;
    assert_memory_equal(fixture.info->arithmetic, expected, sizeof expected);
    falx_atomics all = {FALX_ORDER_SEQ_CST, FALX_SCOPE_SYSTEM, FALX_ORDER_SEQ_CST,
                        FALX_SCOPE_SYSTEM};
    assert_memory_equal(&fixture.info->atomics, &all, sizeof all);
}

/* A list must not be submitted while it runs, so each replay waits for the one before. */
TEST(a_replay_is_three_calls) {
    int *x = test_alloc(FALX_MEMORY_DEVICE, 64, sizeof *x);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    falx_graph *graph = test_graph(0);
    falx_graph_begin(graph, &fixture.queue, 1, &err);
    for (int i = 1; i <= 4; i++)
        falx_launch(fixture.queue, ADDING(add, falx_ptr(x), i, 64), NULL, &err);
    falx_graph_end(graph, NULL, 0, &err);
    falx_plan *plan = test_plan(graph, 0);
    falx_replay(fixture.queue, plan, NULL, &err);
    assert_calls(driver_is_new() ? 3 * ROUNDS : ROUNDS,
                 driver_is_new() ? NULL : "zeCommandQueueExecuteCommandLists",
                 for (int i = 0; i < ROUNDS; i++) falx_replay(fixture.queue, plan, NULL, &err));
    assert_int_equal(read_cell(x), 10 * (1 + ROUNDS));
}

/* GRAPH-27 */
TEST(an_update_is_in_place_where_the_driver_can) {
    int *x = test_alloc(FALX_MEMORY_DEVICE, 64, sizeof *x);
    falx_graph *graph = test_graph(0);
    falx_arg one = falx_i32(1), ten = falx_i32(10);
    falx_input *amount = falx_graph_input(graph, &one, &err);
    falx_node *node = NULL;
    falx_launch(test_builder(graph),
                FALX_DESC(falx_launch_desc, .kernel = test_kernel(ADD_SOURCE, "add"), .global = {8},
                          FALX_ARGS(falx_ptr(x), falx_bind(amount))),
                FALX_SYNC(.node = &node), &err);
    falx_plan *plan = test_plan(graph, FALX_PLAN_UPDATABLE);
    test_replay(plan, 1);
    falx_input_set(amount, &ten, &err);
    falx_node_set_range(node, FALX_DESC(falx_launch_desc, .global = {32}, .offset = {4}), &err);
    assert_calls(!driver_is_new(), "zeCommandListCreate", falx_plan_update(plan, &node, 1, &err));
    test_replay(plan, 1);
    assert_int_equal(read_cell(x + 3), 1);
    assert_int_equal(read_cell(x + 4), 11);
    assert_int_equal(read_cell(x + 35), 10);
    assert_int_equal(read_cell(x + 36), 0);
}

/* QUE-9 */
TEST(events_are_used_again) {
    falx_queue *other = test_queue(0);
    uint64_t before = DRIVER(calls)("zeEventCreate");
    for (int i = 0; i < ROUNDS; i++) {
        falx_event *first = NULL, *second = NULL;
        falx_barrier(fixture.queue, FALX_SYNC(.event = &first), &err);
        falx_barrier(other, FALX_SYNC(FALX_AFTER(first), .event = &second), &err);
        if (i % 10 == 0) falx_event_wait(second, &err);
        falx_event_release(first);
        falx_event_release(second);
    }
    assert_in_range(DRIVER(calls)("zeEventCreate") - before, 0, 100);
}

/* QUE-7. The driver's clock wraps around early in the process's life. */
TEST_ONCE(times_are_on_the_hosts_clock) {
    fixture.device = falx_device_open(NULL, &err);
    falx_queue *queue = test_queue(FALX_QUEUE_PROFILING);
    fixture.device = NULL;
    struct timespec now;
    for (uint64_t last = 0, round = 0; round < 20; round++) {
        falx_event **event = test_event();
        falx_barrier(queue, FALX_SYNC(.event = event), &err);
        uint64_t start = falx_event_time(*event, FALX_TIME_START, &err);
        uint64_t end = falx_event_time(*event, FALX_TIME_END, &err);
        clock_gettime(CLOCK_MONOTONIC, &now);
        assert_in_range(start, last, end);
        assert_true(end <= (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec + 1000);
        last = end;
        test_pause();
    }
}

/* The test driver, like most of Intel's, keeps the host out of a shared allocation meanwhile. */
TEST(shared_blocks_do_not_share_an_allocation) {
    assert_calls(3, "zeMemAllocShared",
                 for (int i = 0; i < 3; i++) test_alloc(FALX_MEMORY_SHARED, 1, 130000));
}

TEST(the_largest_allocation_can_be_had) {
    falx_free(
        falx_alloc(fixture.device, FALX_MEMORY_DEVICE, fixture.info->max_allocation_bytes, 1, &err),
        &err);
}

/* ---- Several devices ------------------------------------------------------------------------- */

static void use_device(const char *selector) {
    fixture.device = falx_device_open(selector, &err);
    fixture.queue = test_queue(0);
}

/* Adds one to `cell` through a pointer in memory, which the driver cannot see. */
static void increment_indirectly(int *cell) {
    int **pointer = test_alloc(FALX_MEMORY_HOST, 1, sizeof *pointer);
    *pointer = cell;
    test_run(.kernel = test_kernel("kernel void k(global ulong *p) { ++*(global int *)*p; }", "k"),
             .global = {1}, FALX_ARGS(falx_ptr(pointer)));
}

SCENARIO(peers) {
    use_device("level_zero:2");
    falx_device *owner = fixture.device;
    falx_queue *owners = fixture.queue;
    int *early = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int));
    increment_indirectly(early);
    use_device("level_zero:0");
    assert_false(falx_peer_can(fixture.device, owner, FALX_PEER_ATOMICS, &err));
    if (getenv("TEST_DRIVER_NO_PEERS")) {
        assert_refused(falx_peer_enable(fixture.device, owner, &err), FALX_UNSUPPORTED, "cannot");
        return;
    }
    falx_peer_enable(fixture.device, owner, &err);
    int *late = falx_alloc(owner, FALX_MEMORY_DEVICE, 1 << 22, sizeof(int), &err);
    test_store(fixture.queue, late, 7, NULL);
    increment_indirectly(early);
    increment_indirectly(late);
    assert_int_equal(read_on(owners, early) + read_on(owners, late), 2 + 8);
    falx_peer_disable(fixture.device, owner, &err);
    falx_free(late, &err);
}

/* PEER-1, PEER-3, PEER-4 */
TEST_ONCE(a_peers_memory_is_resident_once_access_is_enabled) {
    assert_scenario(peers, "ONEAPI_DEVICE_SELECTOR=level_zero:*");
}

SCENARIO(siblings) {
    use_device("level_zero:0.0");
    falx_device *owner = fixture.device;
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int));
    use_device("level_zero:0.1");
    assert_calls(1, "zeContextMakeMemoryResident", falx_peer_enable(fixture.device, owner, &err));
    increment_indirectly(x);
    assert_int_equal(read_cell(x), 1);
}

TEST_ONCE(so_is_that_of_another_part_of_the_same_gpu) {
    assert_scenario(siblings, "ONEAPI_DEVICE_SELECTOR=level_zero:0.*");
}

TEST(only_kernels_that_may_follow_pointers_reach_all_memory) {
    assert_calls(0, "zeKernelSetIndirectAccess", test_kernel(ADD_SOURCE, "add"));
    int *x = test_alloc(FALX_MEMORY_DEVICE, 1, sizeof(int));
    assert_calls(1, "zeKernelSetIndirectAccess", increment_indirectly(x));
}

/* PEER-6. The discrete and the integrated GPU are no peers. */
TEST(copies_and_fills_reach_memory_that_the_device_cannot) {
    test_fixture own = fixture;
    int *near = test_alloc(FALX_MEMORY_DEVICE, 16, sizeof(int));
    use_device(own.info->features & FALX_FEATURE_INTEGRATED ? "level_zero:0" : "level_zero:1");
    int *far = test_alloc(FALX_MEMORY_DEVICE, 16, sizeof(int));
    fixture = own;
    assert_false(
        falx_peer_can(own.device, falx_pointer_device(NULL, far, &err), FALX_PEER_ACCESS, &err));
    falx_fill(own.queue, far, (int[]){1, 2, 3}, 3 * sizeof(int), 5, NULL, &err);
    falx_copy_strided(own.queue,
                      FALX_DESC(falx_strided_desc, .to = near, .from = far, .extent = {4, 4, 1},
                                .to_pitch = {8}, .from_pitch = {16}),
                      NULL, &err);
    falx_copy(own.queue, far + 8, near, 8 * sizeof(int), NULL, &err);
    int seen[8];
    falx_copy(own.queue, seen, far + 8, sizeof seen, NULL, &err);
    assert_drains(own.queue);
    assert_memory_equal(seen, ((int[]){1, 0, 2, 0, 3, 0, 1, 0}), sizeof seen);
}

/* SEL-4 */
TEST_ONCE(a_sub_device_runs_its_parents_kernels_on_its_parents_memory) {
    use_device("level_zero:0");
    int *x = test_alloc(FALX_MEMORY_DEVICE, 8, sizeof *x);
    falx_kernel *add = test_kernel(ADD_SOURCE, "add");
    falx_device *halves[2];
    assert_int_equal(
        falx_device_partition(fixture.device, FALX_DESC(falx_partition_desc, .equally = 4), halves,
                              2, &err),
        2);
    use_device("level_zero:0.1.0");
    assert_ptr_equal(falx_device_describe(fixture.device, &err)->parent, halves[1]);
    assert_ptr_not_equal(falx_ze_device(fixture.device, &err), falx_ze_device(halves[1], &err));
    falx_launch(fixture.queue, ADDING(add, falx_ptr(x), 3, 8), NULL, &err);
    assert_int_equal(read_cell(x + 7), 3);
    fixture.device = NULL;
}
