/* Graphs. A stream is in order, and items come after what they depend on, so a run enqueues them
 * one after another and flushes once. cl_khr_command_buffer is slower than that or wrong on every
 * driver that was tried: see docs/opencl.md. */
#include "backends/opencl/internal.h"

typedef struct opencl_graph {
    size_t count;
    command commands[]; /* each owns its payload */
} opencl_graph;

static bool holds(native_context *context, const command *c) {
    (void)context, (void)c;
    return true;
}

static bool keep_command(command *slot, const command *c) {
    void *payload = c->payload_bytes ? malloc(c->payload_bytes) : NULL;
    if (c->payload_bytes && !payload) return false;
    free((void *)slot->payload);
    *slot = *c;
    slot->payload = payload ? memcpy(payload, c->payload, c->payload_bytes) : NULL;
    return true;
}

static void destroy(native_graph *native) {
    opencl_graph *graph = (opencl_graph *)native;
    for (size_t i = 0; i < graph->count; i++) free((void *)graph->commands[i].payload);
    free(graph);
}

static native_graph *build(native_context *native, const graph_item *items, size_t count,
                           falx_error **err) {
    (void)native;
    opencl_graph *graph = calloc(1, sizeof *graph + count * sizeof(command));
    if (!graph) return fail_memory(err), NULL;
    graph->count = count;
    for (size_t i = 0; i < count; i++)
        if (!keep_command(&graph->commands[i], items[i].command))
            return destroy((native_graph *)graph), fail_memory(err), NULL;
    return (native_graph *)graph;
}

static bool update(native_graph *native, size_t item, const command *c) {
    opencl_graph *graph = (opencl_graph *)native;
    return keep_command(&graph->commands[item], c);
}

/* NOLINTNEXTLINE(misc-no-recursion): a graph holds no graph. */
bool opencl_replay(const opencl_stream *stream, native_graph *native, falx_error **err) {
    const opencl_graph *graph = (opencl_graph *)native;
    for (size_t i = 0; i < graph->count; i++)
        if (!opencl_enqueue(stream, &graph->commands[i], err)) return false;
    return true;
}

const graph_ops opencl_graph_ops = {
    .holds = holds,
    .build = build,
    .update = update,
    .destroy = destroy,
};
