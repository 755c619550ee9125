/* Results with so many commands, queues or ranges that the core changes how it keeps them. */
#include <stdlib.h>

#include "support/buffers.h"
#include "support/gate.h"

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
