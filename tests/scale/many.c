/* Results with so many commands, queues or ranges that the core changes how it keeps them. */
#include <stdlib.h>

#include "support/graphs.h"

/* QUE-2. The patterns differ in size, and the second round finds a page partly used. */
TEST(a_long_backlog_runs_in_order) {
    enum { COMMANDS = 20000, CELLS = 64 };
    int *x = test_alloc(FALX_MEMORY_DEVICE, CELLS, sizeof *x), expected[CELLS] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 2; round++) {
        gate *g = gate_submit(fixture.queue);
        for (int i = 0; i < COMMANDS; i++) {
            size_t count = (size_t)1 << test_random(&seed) % 4;
            size_t at = test_random(&seed) % (CELLS / count) * count;
            for (size_t j = 0; j < count; j++) expected[at + j] = i + (int)j;
            falx_fill(fixture.queue, x + at, expected + at, count * sizeof *x, 1, NULL, &err);
        }
        gate_open(g);
        assert_memory_equal(test_download(x, sizeof expected), expected, sizeof expected);
    }
}

enum { QUEUES = 24 };

static atomic_int calls;

/* USM-4. Frees pass over queues that have been idle, which must not hide their next command. */
TEST(a_free_waits_for_a_queue_that_was_long_idle) {
    falx_queue *queues[QUEUES];
    for (int i = 0; i < QUEUES; i++) queues[i] = test_queue(i % 2 ? FALX_QUEUE_OUT_OF_ORDER : 0);
    for (int i = 0; i < 2 * QUEUES; i++) {
        for (int j = 0; j < QUEUES; j++) test_call(queues[j], count_call, &calls, NULL);
        for (int j = 0; j < QUEUES; j++) assert_drains(queues[j]);
        for (int j = 0; j < 20; j++)
            falx_free(falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1, 3000, &err), &err);

        void *first = falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1, 3000, &err);
        gate *g = gate_submit(queues[i % QUEUES]);
        falx_free(first, &err);
        void *second = falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1, 3000, &err);
        assert_ptr_not_equal(second, first);
        falx_free(second, &err);
        gate_open(g);
    }
}

static void *alloc_block(void) {
    return falx_alloc(fixture.device, FALX_MEMORY_DEVICE, 1, 5000, &err);
}

static void assert_unavailable(void *const *blocks, size_t count) {
    for (int i = 0; i < 50; i++) {
        void *fresh = test_alloc(FALX_MEMORY_DEVICE, 5000, 1);
        for (size_t j = 0; j < count; j++) assert_ptr_not_equal(fresh, blocks[j]);
    }
}

/* USM-4. The first free stands for the busy queues in those that follow. */
TEST(frees_behind_many_busy_queues_wait_for_each) {
    falx_queue *queues[QUEUES];
    void *blocks[] = {alloc_block(), alloc_block(), alloc_block()};
    gate *held = gate_submit(test_queue(0));
    for (int i = 0; i < QUEUES; i++)
        test_call(queues[i] = test_queue(0), count_call, &calls, held->event);
    falx_free(blocks[0], &err);
    falx_free(blocks[1], &err);
    assert_unavailable(blocks, 2);

    gate *later = gate_submit(queues[3]);
    falx_free(blocks[2], &err);
    gate_open(held);
    for (int i = 0; i < QUEUES; i++)
        if (i != 3) assert_drains(queues[i]);
    assert_unavailable(blocks + 2, 1);

    gate_open(later);
    assert_drains(queues[3]);
    void *again = alloc_block();
    assert_ptr_equal(again, blocks[2]);
    falx_free(again, &err);
}

/* BUF-7. Each pointer is open many times over, and a writer waits for the last to close. */
TEST(hundreds_of_host_accesses_close_in_any_order) {
    enum { PLACES = 40, OPENS = 400, STEP = 173 /* coprime */ };
    falx_buffer *buffer = test_buffer(.bytes = PLACES * sizeof(int));
    test_set(fixture.queue, buffer, 0, PLACES, 1, NULL);
    int *opened[OPENS], *mapped[OPENS];
    for (int i = 0; i < OPENS; i++) {
        falx_access access = ints_of(buffer, FALX_READ, i % PLACES, 1);
        opened[i] = falx_buffer_open(&access, &err);
        mapped[i] = falx_map(fixture.queue, &access, NULL, &err);
    }
    for (int i = 0; i < OPENS; i++)
        assert_true(falx_unmap(fixture.queue, buffer, mapped[i * STEP % OPENS], NULL, &err));
    assert_refused(falx_unmap(fixture.queue, buffer, mapped[0], NULL, &err), FALX_INVALID,
                   "not mapped");

    falx_event *writer = test_set(fixture.queue, buffer, 0, PLACES, 2, NULL);
    for (int i = 0; i < OPENS; i++) {
        if (i == OPENS - 1) assert_held(writer);
        assert_int_equal(*opened[i * STEP % OPENS], 1);
        assert_true(falx_buffer_close(buffer, opened[i * STEP % OPENS], &err));
    }
    assert_refused(falx_buffer_close(buffer, opened[0], &err), FALX_INVALID, "not open");
    assert_int_equal(test_peek(buffer, PLACES - 1), 2);
}

/* BUF-3, BUF-6. The readers of the whole join what the sub-buffers have cut, but not what is
 * pending. */
TEST(thousands_of_sub_buffers_keep_their_order) {
    enum { PARTS = 2000, STEP = 769 /* coprime */ };
    size_t ints = fixture.info->base_alignment / sizeof(int);
    falx_buffer *whole = test_buffer(.bytes = PARTS * ints * sizeof(int));
    falx_queue *other = test_queue(0);
    int *seen = test_keep(calloc(PARTS * ints, sizeof *seen), free);
    for (int round = 0; round < 3; round++) {
        gate *g = round == 1 ? gate_submit(other) : NULL;
        for (int i = 0, at = round; i < PARTS; i++, at = (at + STEP) % PARTS) {
            falx_buffer *part =
                falx_buffer_create_sub(whole, at * ints * sizeof(int), ints * sizeof(int), &err);
            falx_buffer_fill(i % 7 ? fixture.queue : other, part, &(int){round * PARTS + at},
                             sizeof(int), NULL, &err);
            falx_buffer_release(part, &err);
        }
        for (int i = 0; i < 2; i++)
            falx_buffer_read(fixture.queue, seen, whole, 0, PARTS * ints * sizeof(int), NULL, &err);
        if (g) gate_open(g);
        assert_drains(fixture.queue);
        for (size_t i = 0; i < PARTS * ints; i++)
            assert_int_equal(seen[i], round * PARTS + (int)(i / ints));
    }
}

/* GRAPH-16. A queue that records again goes on from its last node. */
TEST(many_queues_record_into_one_graph) {
    int *x = test_ints(FALX_MEMORY_DEVICE, QUEUES);
    falx_graph *graph = test_graph(0);
    falx_queue *queues[QUEUES];
    for (int i = 0; i < QUEUES; i++) queues[i] = test_queue(0);
    for (int round = 0; round < 2; round++) {
        falx_graph_begin(graph, queues, QUEUES, &err);
        for (int i = 0; i < QUEUES; i++) test_store(queues[i], x + i, round * i, NULL);
        falx_graph_end(graph, queues, QUEUES, &err);
    }
    char *edges = "0>24";
    for (int i = 1; i < QUEUES; i++) edges = test_format("%s %d>%d", edges, i, QUEUES + i);
    assert_edges(graph, edges);
}
