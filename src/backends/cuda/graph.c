/* CUDA graphs, built from commands or captured from a stream. */
#include <stdlib.h>

#include "backends/cuda/operation.h"

/* An item is a chain of nodes, one for each of its operations. */
typedef struct graph_slot {
    CUgraphNode last;
    operation_kind only; /* none unless it is exactly one operation */
} graph_slot;

typedef struct cuda_capture {
    CUgraph handle;
    cuda_context *context;
} cuda_capture;

static bool holds(native_context *native, const command *cmd) {
    return cmd->kind == COMMAND_LAUNCH || (context_enter((cuda_context *)native, NULL) &&
                                           context_leave(host_part_in(cmd) == HOST_NO_PART));
}

static void destroy(native_graph *native) {
    cuda_graph *graph = (cuda_graph *)native;
    if (context_enter(graph->context, NULL)) {
        if (graph->executable) driver.cuGraphExecDestroy(graph->executable);
        if (graph->source) driver.cuGraphDestroy(graph->source);
        context_leave(true);
    }
    free(graph->slots);
    free(graph);
}

static cuda_graph *graph_new(native_context *context, falx_error **err) {
    cuda_graph *graph = calloc(1, sizeof *graph);
    if (!graph) return fail_memory(err), NULL;
    graph->context = (cuda_context *)context;
    return graph;
}

/* Instantiates the graph's source if there is a whole one. Otherwise destroys the graph. */
static native_graph *graph_finish(cuda_graph *graph, bool whole, falx_error **err) {
    if (whole && context_enter(graph->context, err) &&
        context_leave(CU(err, cuGraphInstantiateWithFlags, &graph->executable, graph->source, 0)))
        return (native_graph *)graph;
    destroy((native_graph *)graph);
    return NULL;
}

/* ---- Building -------------------------------------------------------------------------------- */

typedef struct builder {
    sink base;
    CUgraph graph;
    CUgraphNode *after; /* for the next node */
    size_t after_count;
    graph_slot *slot;
    CUgraphNode first;
} builder;

static bool add_node(const builder *b, const operation *op, CUgraphNode *node, falx_error **err) {
    CUcontext context = b->base.context->handle;
#define ADD(name, ...) CU(err, name, node, b->graph, b->after, b->after_count, __VA_ARGS__)
    switch (op->kind) {
    case OPERATION_KERNEL: return ADD(cuGraphAddKernelNode_v2, &op->kernel);
    case OPERATION_COPY: return ADD(cuGraphAddMemcpyNode, &op->copy, context);
    case OPERATION_SET: return ADD(cuGraphAddMemsetNode, &op->set, context);
    case OPERATION_CALL: return ADD(cuGraphAddHostNode, &op->call);
    default: return ADD(cuGraphAddChildGraphNode, op->graph->source);
    }
}

static bool add_to_chain(sink *to, const operation *op, falx_error **err) {
    builder *b = (builder *)to;
    CUgraphNode node;
    if (!add_node(b, op, &node, err)) return false;
    if (!b->first) b->first = node;
    *b->slot = (graph_slot){node, b->slot->last ? OPERATION_NONE : op->kind};
    b->after = &b->slot->last;
    b->after_count = 1;
    return true;
}

/* A kernel that waits for the one before by itself may be launched while that runs. */
static bool can_overlap(const cuda_graph *graph, const graph_item *it) {
    return driver.cuGraphAddDependencies_v2 && it->command->kind == COMMAND_LAUNCH &&
           (it->command->launch.function->facts.flags & KERNEL_AWAITS) && it->after_count == 1 &&
           graph->slots[*it->after].only == OPERATION_KERNEL;
}

static bool add_items(cuda_graph *graph, const graph_item *items, size_t count, CUgraphNode *after,
                      falx_error **err) {
    static const CUgraphEdgeData early = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    if (!CU(err, cuGraphCreate, &graph->source, 0)) return false;
    for (size_t i = 0; i < count; i++) {
        bool overlaps = can_overlap(graph, &items[i]);
        size_t edges = overlaps ? 0 : items[i].after_count;
        for (size_t j = 0; j < items[i].after_count; j++)
            after[j] = graph->slots[items[i].after[j]].last;
        builder b = {{graph->context, add_to_chain}, graph->source, after, edges, &graph->slots[i]};
        if (!translate(&b.base, items[i].command, err) ||
            (!b.slot->last &&
             !CU(err, cuGraphAddEmptyNode, &b.slot->last, b.graph, after, edges)) ||
            (overlaps && !CU(err, cuGraphAddDependencies_v2, b.graph, after, &b.first, &early, 1)))
            return false;
    }
    return true;
}

static native_graph *build(native_context *context, const graph_item *items, size_t count,
                           falx_error **err) {
    cuda_graph *graph = graph_new(context, err);
    if (!graph) return NULL;
    graph->slots = calloc(count + 1, sizeof *graph->slots);
    CUgraphNode *after = (CUgraphNode *)calloc(count + 1, sizeof(CUgraphNode));
    bool ok = ((graph->slots && after) || fail_memory(err)) && context_enter(graph->context, err) &&
              context_leave(add_items(graph, items, count, after, err));
    free((void *)after);
    return graph_finish(graph, ok, err);
}

/* ---- Updating -------------------------------------------------------------------------------- */

typedef struct updater {
    sink base;
    CUgraphExec executable;
    const graph_slot *slot;
    size_t operations;
} updater;

static bool check_fit(sink *to, const operation *op, falx_error **err) {
    (void)err;
    updater *u = (updater *)to;
    return op->kind == u->slot->only && ++u->operations == 1;
}

static bool set_node(sink *to, const operation *op, falx_error **err) {
    const updater *u = (updater *)to;
    CUcontext context = to->context->handle;
#define SET(name, ...) CU(err, name, u->executable, u->slot->last, __VA_ARGS__)
    switch (op->kind) {
    case OPERATION_KERNEL: return SET(cuGraphExecKernelNodeSetParams_v2, &op->kernel);
    case OPERATION_COPY: return SET(cuGraphExecMemcpyNodeSetParams, &op->copy, context);
    case OPERATION_SET: return SET(cuGraphExecMemsetNodeSetParams, &op->set, context);
    case OPERATION_CALL: return SET(cuGraphExecHostNodeSetParams, &op->call);
    default: return false;
    }
}

/* Only one node for another of its kind is done in place, so that a refusal changes nothing. */
static bool update_node(const cuda_graph *graph, size_t item, const command *cmd) {
    updater u = {{graph->context, check_fit}, graph->executable, &graph->slots[item]};
    if (host_part_in(cmd) != HOST_NO_PART || !translate(&u.base, cmd, NULL) || !u.operations)
        return false;
    u.base.take = set_node;
    return translate(&u.base, cmd, NULL);
}

/* The driver needs a current context even for a kernel, although its manual names none. */
static bool update(native_graph *native, size_t item, const command *cmd) {
    const cuda_graph *graph = (cuda_graph *)native;
    return context_enter(graph->context, NULL) && context_leave(update_node(graph, item, cmd));
}

/* ---- Capturing ------------------------------------------------------------------------------- */

/* The other modes tie a capture to its thread, and forbid allocation while it lasts. */
static bool begin_capture(native_stream *native, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    expect_late_host_writes();
    return context_enter(stream->context, err) &&
           context_leave(
               CU(err, cuStreamBeginCapture_v2, stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED));
}

static void capture_discard(const cuda_capture *capture) {
    if (context_enter(capture->context, NULL))
        context_leave(CU(NULL, cuGraphDestroy, capture->handle));
}

static native_capture *end_capture(native_stream *native, falx_error **err) {
    const cuda_stream *stream = (cuda_stream *)native;
    cuda_capture ended = {.context = stream->context};
    if (!context_enter(stream->context, err) ||
        !context_leave(CU(err, cuStreamEndCapture, stream->handle, &ended.handle)))
        return NULL;
    cuda_capture *capture = malloc(sizeof *capture);
    if (capture) return memcpy(capture, &ended, sizeof ended);
    capture_discard(&ended);
    return fail_memory(err), NULL;
}

static size_t capture_size(native_capture *native) {
    const cuda_capture *capture = (cuda_capture *)native;
    size_t count = 0;
    if (context_enter(capture->context, NULL))
        context_leave(CU(NULL, cuGraphGetNodes, capture->handle, NULL, &count));
    return count;
}

static bool capture_dot(native_capture *native, const char *path, bool verbose, falx_error **err) {
    const cuda_capture *capture = (cuda_capture *)native;
    unsigned flags = verbose ? CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE : 0;
    if (!context_enter(capture->context, err)) return false;
    return context_leave(CU(NULL, cuGraphDebugDotPrint, capture->handle, path, flags)) ||
           fail(err, FALX_INVALID, "the driver could not write \"%s\"", path);
}

static native_graph *instantiate(native_context *context, native_capture *native,
                                 falx_error **err) {
    cuda_graph *graph = graph_new(context, err);
    if (!graph) return NULL;
    bool ok =
        context_enter(graph->context, err) &&
        context_leave(CU(err, cuGraphClone, &graph->source, ((cuda_capture *)native)->handle));
    return graph_finish(graph, ok, err);
}

static void release_capture(native_capture *native) {
    capture_discard((cuda_capture *)native);
    free(native);
}

const graph_ops cuda_graph_ops = {
    .holds = holds,
    .build = build,
    .update = update,
    .destroy = destroy,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .capture_size = capture_size,
    .capture_dot = capture_dot,
    .instantiate = instantiate,
    .release_capture = release_capture,
};
