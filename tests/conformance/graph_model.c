/* Random graphs, updated at random, against the same commands submitted one after another.
 *
 * Each node reads one array and writes another, and follows just the nodes that it conflicts with,
 * plus a few more. So any order that the edges allow gives the same result. */
#include <stdlib.h>
#include <string.h>

#include "support/graphs.h"

enum { ARRAYS = 6, LENGTH = 1 << 15, NODES = 40, GRAPHS = 12, ROUNDS = 4 };

static const char source[] =
    "kernel void mix(global uint *to, global const uint *from, uint k) {\n"
    "    to[get_global_id(0)] = to[get_global_id(0)] * 3 + (from[get_global_id(0)] ^ k);\n"
    "}";

typedef enum kind { KERNEL, COPY, FILL, HOST, EMPTY, SUBGRAPH, KINDS } kind;

typedef struct job {
    kind kind;
    size_t to;
    size_t from;
    size_t count;
    uint32_t k;
    uint32_t *base;
} job;

typedef struct sample {
    job jobs[NODES];
    bool edges[NODES][NODES];
    falx_node *nodes[NODES];
    falx_input *inputs[NODES];
} sample;

static falx_kernel *mix;

static void on_host(void *user, falx_error **error) {
    (void)error;
    const job *j = user;
    j->base[j->to * LENGTH] += j->base[j->from * LENGTH + j->count - 1] + j->k;
}

static void submit(falx_queue *queue, job j, uint32_t *base, falx_input *input,
                   const falx_sync *sync) {
    uint32_t *to = base + j.to * LENGTH;
    const uint32_t *from = base + j.from * LENGTH;
    j.base = base;
    if (j.kind == KERNEL)
        falx_launch(queue,
                    FALX_DESC(falx_launch_desc, mix, {j.count},
                              FALX_ARGS(falx_ptr(to), falx_ptr(from),
                                        input ? falx_bind(input) : falx_u32(j.k))),
                    sync, &err);
    if (j.kind == COPY) falx_copy(queue, to, from, j.count * sizeof *to, sync, &err);
    if (j.kind == FILL) falx_fill(queue, to, &j.k, sizeof j.k, j.count, sync, &err);
    if (j.kind == EMPTY) falx_copy(queue, NULL, NULL, 0, sync, &err);
    if (j.kind == HOST)
        falx_host_task(
            queue,
            FALX_DESC(falx_host_task_desc, on_host, memcpy(malloc(sizeof j), &j, sizeof j), free),
            sync, &err);
    if (j.kind != SUBGRAPH) return;

    falx_queue *recorder = falx_queue_is_recording(queue, &err) ? test_queue(0) : queue;
    if (recorder != queue) falx_record_begin(recorder, &err);
    submit(recorder, (job){COPY, j.to, j.from, j.count}, base, NULL, NULL);
    submit(recorder, (job){mix ? KERNEL : HOST, j.to, j.from, (j.count + 1) / 2, j.k}, base, NULL,
           NULL);
    if (recorder == queue) return;
    falx_plan *child = falx_record_end(recorder, &err);
    falx_replay(queue, child, sync, &err);
    falx_plan_release(child);
}

static void vary(job *j, uint64_t *seed) {
    j->k = (uint32_t)test_random(seed);
    j->count = 1 + test_random(seed) % (test_random(seed) % 3 ? 300 : LENGTH);
}

static void invent(sample *s, bool with_host_tasks, uint64_t *seed) {
    for (size_t i = 0; i < NODES; i++) {
        job *j = &s->jobs[i];
        j->kind = test_random(seed) % 2 ? KERNEL : test_random(seed) % KINDS;
        if ((j->kind == KERNEL && !mix) || (j->kind == HOST && !with_host_tasks)) j->kind = COPY;
        j->to = test_random(seed) % ARRAYS;
        j->from = (j->to + 1 + test_random(seed) % (ARRAYS - 1)) % ARRAYS;
        vary(j, seed);
        for (const job *e = s->jobs; e < j; e++)
            s->edges[i][e - s->jobs] = e->to == j->to || e->to == j->from || e->from == j->to ||
                                       test_random(seed) % 30 == 0;
    }
}

/* Some edges are left for later, so that both ways of adding them are used. */
static falx_graph *build(sample *s, uint32_t *base) {
    falx_graph *graph = test_graph(0);
    for (size_t i = 0; i < NODES; i++) {
        falx_node *after[NODES];
        size_t count = 0;
        for (size_t e = 0; e < i; e += 2)
            if (s->edges[i][e]) after[count++] = s->nodes[e];
        falx_arg k = falx_u32(s->jobs[i].k);
        s->inputs[i] = falx_graph_input(graph, &k, &err);
        submit(test_builder(graph), s->jobs[i], base, s->inputs[i],
               FALX_SYNC(.node = &s->nodes[i], .after_nodes = after, .after_node_count = count));
    }
    for (size_t i = NODES; i-- > 0;)
        for (size_t e = 1; e < i; e += 2)
            if (s->edges[i][e]) falx_graph_add_edge(graph, s->nodes[e], s->nodes[i], &err);
    return graph;
}

static void update_some_nodes(sample *s, falx_plan *plan, uint64_t *seed) {
    falx_node *changed[NODES];
    size_t count = 0;
    for (size_t i = 0; i < NODES; i++) {
        if (s->jobs[i].kind != KERNEL || test_random(seed) % 2) continue;
        vary(&s->jobs[i], seed);
        falx_arg k = falx_u32(s->jobs[i].k);
        falx_input_set(s->inputs[i], &k, &err);
        falx_node_set_range(s->nodes[i], FALX_DESC(falx_launch_desc, .global = {s->jobs[i].count}),
                            &err);
        changed[count++] = s->nodes[i];
    }
    falx_plan_update(plan, changed, count, &err);
}

TEST(random_graphs_match_plain_submission) {
    const char *chosen = getenv("FALX_TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 10) : 0;
    mix = test_runs_kernels(fixture.device) ? test_kernel(source, "mix") : NULL;
    /* Host tasks need memory that the host can reach. */
    falx_memory_kind memory =
        test_has_memory(FALX_MEMORY_SHARED) ? FALX_MEMORY_SHARED : FALX_MEMORY_DEVICE;
    uint32_t *replayed = test_alloc(memory, ARRAYS, LENGTH * sizeof *replayed);
    uint32_t *plain = test_alloc(memory, ARRAYS, LENGTH * sizeof *plain);
    falx_queue *loose = test_queue(FALX_QUEUE_OUT_OF_ORDER);
    for (int g = 0; g < GRAPHS; g++) {
        sample s = {0};
        invent(&s, g % 2 && memory == FALX_MEMORY_SHARED, &seed);
        falx_plan *plan = test_plan(build(&s, replayed), FALX_PLAN_UPDATABLE);
        for (int round = 0; round < ROUNDS; round++) {
            for (int twice = 0; twice < 2; twice++) {
                falx_replay(loose, plan, NULL, &err);
                for (size_t i = 0; i < NODES; i++)
                    submit(fixture.queue, s.jobs[i], plain, NULL, NULL);
            }
            if (round < ROUNDS - 2) {
                update_some_nodes(&s, plan, &seed);
            } else {
                for (size_t i = 0; i < NODES; i++) vary(&s.jobs[i], &seed);
                falx_plan_update_from(plan, build(&s, replayed), &err);
            }
            assert_drains(loose);
            size_t bytes = sizeof *plain * ARRAYS * LENGTH;
            assert_true(
                memcmp(test_download(replayed, bytes), test_download(plain, bytes), bytes) == 0);
        }
    }
}
