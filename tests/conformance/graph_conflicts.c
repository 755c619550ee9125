/* The edges that accesses to sub-buffers of all sizes give, against a comparison of every pair. */
#include "support/graphs.h"

enum { NODES = 64, UNITS = 200, ROUNDS = 20 };

typedef struct span {
    size_t first, end;
    bool writes;
} span;

static bool conflict(span a, span b) {
    return (a.writes || b.writes) && a.first < b.end && b.first < a.end;
}

static void nothing(void *user, falx_error **task_err) { (void)user, (void)task_err; }

static void check_round(uint64_t *seed, falx_buffer *whole, size_t unit) {
    falx_graph *graph = test_graph(0);
    falx_node *nodes[NODES], *before[NODES];
    span spans[NODES];
    uint64_t ancestors[NODES] = {0};
    for (size_t i = 0; i < NODES; i++) {
        size_t length = 1 + test_random(seed) % (UNITS >> test_random(seed) % 8);
        size_t first = test_random(seed) % (UNITS - length + 1);
        spans[i] = (span){first, first + length, test_random(seed) % 2};
        falx_access access = {
            test_keep_buffer(falx_buffer_create_sub(whole, first * unit, length * unit, &err)),
            spans[i].writes ? FALX_READ_WRITE : FALX_READ, 0, FALX_TO_END};
        falx_host_task(test_builder(graph),
                       FALX_DESC(falx_host_task_desc, .run = nothing, .accesses = &access,
                                 .access_count = 1, .pointers = &(void *){NULL}),
                       FALX_SYNC(.node = &nodes[i]), &err);
        size_t count = falx_node_predecessors(nodes[i], before, NODES, &err);
        assert_ok();
        for (size_t j = 0; j < i; j++) {
            for (size_t k = 0; k < count; k++) {
                if (before[k] != nodes[j]) continue;
                assert_true(conflict(spans[i], spans[j]));
                ancestors[i] |= ancestors[j] | (uint64_t)1 << j;
            }
        }
        for (size_t j = 0; j < i; j++)
            assert_true(!conflict(spans[i], spans[j]) || (ancestors[i] >> j & 1));
    }
}

TEST(nodes_are_ordered_where_their_sub_buffers_conflict_and_nowhere_else) {
    size_t unit = fixture.info->base_alignment;
    falx_buffer *whole = test_keep_buffer(
        falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = UNITS * unit), &err));
    uint64_t seed = 1;
    for (int i = 0; i < ROUNDS; i++) check_round(&seed, whole, unit);
}
