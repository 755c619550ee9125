/* Rows for graphs. */
#include "worker.h"

enum { NODES = 100, ITEMS = 1024, GROUP_SIZE = 256 };

typedef struct chain {
    side_call *calls[NODES];
    side_graph *graph;
    bool updating;
    unsigned replays;
} chain;

static uint32_t argument(const chain *links, unsigned replay, unsigned node) {
    return links->updating && replay % 2 ? 3 * node + 1 : node;
}

static void replay_once(void *state) {
    chain *links = state;
    if (links->updating) {
        for (unsigned node = 0; node < NODES; node++)
            side_set_arg(links->calls[node], 1, U32(argument(links, links->replays, node)));
        side_update(links->graph);
    }
    side_replay(links->graph);
    side_wait();
    links->replays++;
}

/* An even number of reflections moves every item by the same amount. */
static void check(const chain *links, const float *x) {
    float shift = 0;
    for (unsigned replay = 0; replay < links->replays; replay++)
        for (unsigned node = 0; node < NODES; node++)
            shift = (float)argument(links, replay, node) - shift;
    for (int i = 0; i < ITEMS; i++)
        if (x[i] != (float)i + shift) side_fail("wrong result in item %d", i);
}

static double time_chain(const bench_job *job, bool updating) {
    float x[ITEMS];
    for (int i = 0; i < ITEMS; i++) x[i] = (float)i;
    side_memory *memory = side_alloc(sizeof x);
    side_write(memory, x, sizeof x);

    chain links = {.updating = updating};
    for (unsigned node = 0; node < NODES; node++) {
        side_arg centre = U32(argument(&links, 0, node));
        side_call_desc desc = {
            "reflect", GROUPS(ITEMS / GROUP_SIZE, GROUP_SIZE), {MEMORY(memory), centre}};
        links.calls[node] = side_prepare(job->program, &desc);
    }
    links.graph = side_record(links.calls, NODES);
    side_settle(links.graph);
    double cost = time_batches(job, replay_once, &links) / NODES;

    side_read(x, memory, sizeof x);
    check(&links, x);
    side_forget(links.graph);
    for (unsigned node = 0; node < NODES; node++) side_discard(links.calls[node]);
    side_free(memory);
    return cost;
}

double measure_graph_replay(const bench_job *job) { return time_chain(job, false); }

/* The replay is timed too: a runtime may leave part of an update until then. */
double measure_graph_update(const bench_job *job) { return time_chain(job, true); }

static double time_recording(const bench_job *job, unsigned nodes) {
    counter count = counter_create(job);
    side_call **calls = (side_call **)side_calloc(nodes * sizeof(side_call *));
    for (unsigned node = 0; node < nodes; node++) calls[node] = count.call;

    double start = now_us();
    side_graph *graph = side_record(calls, nodes);
    double cost = (now_us() - start) / nodes;

    side_replay(graph);
    side_wait();
    side_forget(graph);
    count.launches = nodes;
    counter_finish(&count);
    free((void *)calls);
    return cost;
}

double measure_graph_100k(const bench_job *job) { return time_recording(job, 100000); }
double measure_graph_1m(const bench_job *job) { return time_recording(job, 1000000); }
