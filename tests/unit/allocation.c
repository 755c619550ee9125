/* The library's own allocations, seen through the linker's --wrap: where there are none, and what
 * happens when one fails. The leak checker does the rest. */
#include "support/graphs.h"

static atomic_long allocations;
static _Thread_local long until_failure; /* zero for never */

static bool may_allocate(void) {
    allocations++;
    return !until_failure || --until_failure;
}

#define WRAP(call, parameters, arguments) \
    void *__real_##call parameters;       \
    void *__wrap_##call parameters;       \
    void *__wrap_##call parameters { return may_allocate() ? __real_##call arguments : NULL; }

WRAP(malloc, (size_t bytes), (bytes))
WRAP(calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(realloc, (void *old, size_t bytes), (old, bytes))
WRAP(reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes))
WRAP(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))

enum { LARGE = 1 << 18 };

static void open_cpu(void) {
    fixture.device = falx_device_open("native_cpu:0", &err);
    fixture.queue = test_queue(0);
}

TEST_ONCE(steady_submissions_and_replays_allocate_nothing) {
    open_cpu();
    int *x = test_alloc(FALX_MEMORY_SHARED, LARGE, sizeof *x);
    falx_graph *graph = test_graph(0);
    falx_node *root = node_store(graph, x, 1, NULL);
    falx_fill(test_builder(graph), x + 4, "a", 1, LARGE, AS_NODE(NULL, root), &err);
    node_copy(graph, x + 2, x + 1, node_copy(graph, x + 1, x, root));
    falx_plan *plan = test_plan(graph, 0);

    /* A wait may return a moment before its task is free again, so the first rounds make a few. */
    enum { ROUNDS = 1000 };
    long before = allocations;
    for (int round = 0; round < ROUNDS; round++) {
        falx_fill(fixture.queue, x, &round, sizeof round, 1, NULL, &err);
        falx_fill(fixture.queue, x, &round, sizeof round, LARGE, NULL, &err);
        falx_copy(fixture.queue, x, x + 1, sizeof *x, NULL, &err);
        assert_drains(fixture.queue);
        test_replay(plan, 1);
        falx_free(falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 4096, 1, &err), &err);
    }
    assert_int_equal(x[2], 1);
    assert_in_range(allocations - before, 0, ROUNDS / 10);
}

static void add_one(void *pointer, falx_error **error) {
    (void)error;
    ++**(int **)pointer;
}

static void use_buffers(falx_queue *queue, falx_queue *loose, int *host, falx_error **e) {
    void *pointer = NULL;
    falx_event *event = NULL;
    falx_buffer *buffer = falx_buffer_create(
        FALX_DESC(falx_buffer_desc, 4096, .host = host, .flags = FALX_BUFFER_NO_IMPORT), e);
    falx_buffer *sub = falx_buffer_create_sub(buffer, 1024, 1024, e);
    falx_buffer_fill(loose, sub, &(int){5}, sizeof(int), FALX_SYNC(.event = &event), e);
    falx_barrier(loose, NULL, e);
    falx_host_task(
        queue,
        FALX_DESC(falx_host_task_desc, add_one, &pointer,
                  FALX_ACCESSES(ints_of(sub, FALX_READ_WRITE, 0, 1)), .pointers = &pointer),
        FALX_SYNC(FALX_AFTER(event)), e);
    falx_access first = ints_of(buffer, FALX_READ_WRITE, 256, 1);
    int *opened = falx_buffer_open(&first, e);
    if (opened) ++*opened;
    falx_buffer_close(buffer, opened, e);
    falx_unmap(loose, buffer, falx_map(loose, &first, NULL, e), NULL, e);
    falx_event_release(event);
    falx_buffer_release(sub, e);
    falx_buffer_release(buffer, e);
}

static void use_graphs(falx_queue *queue, falx_queue *loose, falx_context *context, int *result,
                       falx_error **e) {
    falx_graph *graph = falx_graph_create(fixture.device, FALX_DESC(falx_graph_desc, context), e);
    falx_buffer *buffer = falx_buffer_create(FALX_DESC(falx_buffer_desc, sizeof(int)), e);
    falx_record_begin(queue, e);
    falx_buffer_fill(queue, buffer, &(int){9}, sizeof(int), NULL, e);
    falx_plan *inner = falx_record_end(queue, e);

    falx_event *event = NULL;
    falx_node *nodes[2] = {0};
    falx_graph_begin(graph, &loose, 1, e);
    falx_replay(loose, inner, FALX_SYNC(.node = &nodes[0]), e);
    falx_barrier(loose, FALX_SYNC(.event = &event), e);
    int *owned = falx_graph_alloc(
        queue, FALX_DESC(falx_alloc_desc, NULL, FALX_MEMORY_DEVICE, 4, .flags = FALX_ALLOC_ZEROED),
        FALX_SYNC(FALX_AFTER(event)), e);
    falx_buffer_read(queue, owned, buffer, 0, sizeof(int), NULL, e);
    falx_graph_end(graph, NULL, 0, graph ? e : NULL);
    falx_copy(falx_graph_builder(graph, e), result, owned, sizeof(int),
              FALX_SYNC(.after_leaves = true, .node = &nodes[1]), e);
    falx_graph_add_edge(graph, nodes[0], nodes[1], e);
    falx_plan *plan = falx_graph_finalize(graph, FALX_PLAN_UPDATABLE, e);
    falx_plan_update(plan, nodes, 2, e);
    falx_replay(queue, plan, NULL, e);
    falx_buffer_release(buffer, e);
    falx_event_release(event);
    falx_plan_release(inner);
    falx_plan_release(plan);
    falx_graph_release(graph);
}

TEST_ONCE(gen_1_each_allocation_can_fail_without_harm) {
    open_cpu();
    int *host = test_ordinary_ints(1024);
    long tried = 0;
    for (bool failed = true; failed;) {
        int result = 0;
        host[256] = 0;
        until_failure = ++tried;
        falx_context *context =
            falx_context_create(FALX_DESC(falx_context_desc, FALX_DEVICES(fixture.device)), &err);
        falx_queue *queue =
            falx_queue_create(fixture.device, FALX_DESC(falx_queue_desc, context), &err);
        falx_queue *loose = falx_queue_create(
            fixture.device, FALX_DESC(falx_queue_desc, context, FALX_QUEUE_OUT_OF_ORDER), &err);
        use_buffers(queue, loose, host, &err);
        use_graphs(queue, loose, context, &result, &err);
        failed = until_failure == 0;
        until_failure = 0;

        falx_queue_wait(queue, err ? NULL : &err);
        falx_queue_wait(loose, err ? NULL : &err);
        falx_queue_release(queue);
        falx_queue_release(loose);
        falx_context_release(context);
        if (err && failed) assert_error(FALX_NO_MEMORY, "");
        else assert_int_equal(host[256] * 10 + result, 79);
    }
    assert_true(tried > 50);
}
