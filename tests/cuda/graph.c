/* The back end's graph_ops, called directly, for what the core's choices would hide. */
#include "core/context.h"
#undef fail /* cmocka has its own */

#include "common.h"

static const graph_ops *ops;
static native_context *context;

static void start(void) {
    need_cuda();
    ops = cuda_backend.graphs;
    context = place_open(NULL, fixture.device, &err)->native;
}

static void run(native_graph *graph) {
    assert_ok();
    const stream_ops *streams = cuda_backend.streams;
    native_stream *stream = streams->create(context, &err);
    assert_true(streams->issue(stream, &(command){COMMAND_GRAPH, .graph = graph}, &err));
    assert_true(streams->drain(stream, &err));
    streams->destroy(stream);
}

static command fill(char *to, const char *pattern, size_t bytes) {
    return (command){COMMAND_FILL, (uint32_t)strlen(pattern), pattern,
                     .range = {to, bytes, 1, 1, {bytes, bytes}, FALX_MEMORY_DEVICE}};
}

static command copy(char *to, const char *from, size_t bytes) {
    return (command){COMMAND_COPY,
                     .copy = {to, from, {bytes, 1, 1}, {bytes, bytes}, {bytes, bytes}}};
}

static void capitalise(void *text) { *(char *)text ^= 'a' ^ 'A'; }

/* GRAPH-2, GRAPH-27 */
TEST(every_kind_of_item_runs_in_order_and_updates_in_place) {
    start();
    char *device = test_alloc(FALX_MEMORY_DEVICE, 256, 1),
         *host = test_alloc(FALX_MEMORY_HOST, 16, 1);
    /* The slice pitch makes this one several copies. */
    command gather = {COMMAND_COPY, .copy = {device + 128, device, {2, 2, 2}, {2, 4}, {2, 7}}};
    command commands[] = {fill(device, "abc", 6),
                          fill(device + 6, "z", 6),
                          {COMMAND_EMPTY},
                          gather,
                          copy(host, device + 128, 8),
                          {COMMAND_CALL, .call = {capitalise, host}}};
    static const uint32_t numbers[] = {0, 1, 2, 3, 4};
    graph_item items[] = {{&commands[0]},
                          {&commands[1]},
                          {&commands[2], numbers, 2},
                          {&commands[3], numbers + 2, 1},
                          {&commands[4], numbers + 3, 1},
                          {&commands[5], numbers + 4, 1}};
    native_graph *graph = ops->build(context, items, 6, &err);
    run(graph);
    assert_string_equal(host, "Abcazzzz");

    command updates[] = {fill(device, "def", 6),
                         fill(device + 6, "y", 6),
                         copy(host, device + 130, 6),
                         {COMMAND_CALL, .call = {capitalise, host + 1}}};
    assert_false(ops->update(graph, 0, &updates[1])); /* a memset for a kernel */
    assert_false(ops->update(graph, 4, &gather));
    assert_false(ops->update(graph, 3, &updates[2]));
    run(graph);
    assert_string_equal(host, "Abcazzzz");

    for (size_t i = 0; i < 4; i++) assert_true(ops->update(graph, i < 2 ? i : i + 2, &updates[i]));
    run(graph);
    assert_string_equal(host, "fDyyyyzz");
    ops->destroy(graph);
}

TEST(what_needs_the_host_is_not_held) {
    start();
    char *device = test_alloc(FALX_MEMORY_DEVICE, 2, 1), *host = test_alloc(FALX_MEMORY_HOST, 2, 1);
    char ordinary = 0;
    command commands[] = {copy(host, device, 1), copy(&ordinary, device, 1),
                          copy(device, &ordinary, 1), copy(host, host + 1, 1)};
    for (size_t i = 0; i < 4; i++) assert_int_equal(ops->holds(context, &commands[i]), i == 0);
}

/* GRAPH-6, GRAPH-10 */
TEST(an_empty_graph_runs_and_a_capture_can_be_a_child) {
    start();
    native_graph *empty = ops->build(context, NULL, 0, &err);
    run(empty);
    ops->destroy(empty);

    char *host = test_alloc(FALX_MEMORY_HOST, 8, 1);
    command commands[] = {fill(host, "abc", 6), {COMMAND_CALL, .call = {capitalise, host}}};
    native_stream *stream = cuda_backend.streams->create(context, &err);
    assert_true(ops->begin_capture(stream, &err));
    assert_true(cuda_backend.streams->issue(stream, &commands[0], &err));
    native_capture *capture = ops->end_capture(stream, &err);
    assert_ok();
    assert_int_equal(ops->capture_size(capture), 1);
    assert_refused(ops->capture_dot(capture, "/nowhere/g.dot", true, &err), FALX_INVALID, "g.dot");
    commands[0] = (command){COMMAND_GRAPH, .graph = ops->instantiate(context, capture, &err)};
    ops->release_capture(capture);
    cuda_backend.streams->destroy(stream);
    assert_ok();

    graph_item items[] = {{&commands[0]}, {&commands[1], (uint32_t[]){0}, 1}};
    native_graph *parent = ops->build(context, items, 2, &err);
    ops->destroy(commands[0].graph);
    run(parent);
    ops->destroy(parent);
    assert_string_equal(host, "Abcabc");
}

/* A node has only the strided form of a copy, whose pitch this exceeds. */
TEST(a_copy_node_may_pass_2_gib) {
    need_gpu();
    start();
    size_t bytes = (size_t)3 << 30;
    char *device = test_alloc(FALX_MEMORY_DEVICE, 2, bytes),
         *host = test_alloc(FALX_MEMORY_HOST, 4, 1);
    command commands[] = {fill(device, "abc", bytes), copy(device + bytes, device, bytes),
                          copy(host, device + 2 * bytes - 3, 3)};
    graph_item items[] = {
        {&commands[0]}, {&commands[1], (uint32_t[]){0}, 1}, {&commands[2], (uint32_t[]){1}, 1}};
    native_graph *graph = ops->build(context, items, 3, &err);
    run(graph);
    ops->destroy(graph);
    assert_string_equal(host, "abc");
}
