/* Graphs. A node's level is one more than that of all it follows. Nodes run level by level, and
 * the newest first within one, so that a missing edge shows. */
#include <stdatomic.h>
#include <stdio.h>

#include "internal.h"

struct CUgraphNode_st {
    CUgraph graph;
    size_t index, level;
    task *tasks;
};

/* An executable graph is a copy of one. */
struct CUgraph_st {
    object header;
    CUgraphNode *nodes;
    size_t count;
    CUgraph source;
    CUevent last_run;
};

static void free_tasks(task *list) {
    for (task *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

/* Copies a list to `end`, and returns the new end. */
static task **copy_tasks(task **end, const task *list) {
    for (; list; list = list->next) end = &(*end = task_copy(list))->next;
    return end;
}

size_t graph_append(CUgraph graph, task *tasks, size_t level) {
    if (!(graph->count & (graph->count - 1))) {
        CUgraphNode *grown = (CUgraphNode *)reallocarray((void *)graph->nodes, 2 * graph->count + 1,
                                                         sizeof(CUgraphNode));
        REQUIRE(grown, "no memory");
        graph->nodes = grown;
    }
    CUgraphNode node = graph->nodes[graph->count] = zeroed(sizeof *node);
    *node = (struct CUgraphNode_st){graph, graph->count++, level + 1, tasks};
    return node->level;
}

static CUgraph duplicate(CUgraph original, object_kind kind) {
    CUgraph copy = object_new(kind, sizeof *copy);
    copy->source = original;
    for (size_t i = 0; i < original->count; i++) {
        task *tasks = NULL;
        copy_tasks(&tasks, original->nodes[i]->tasks);
        graph_append(copy, tasks, original->nodes[i]->level - 1);
    }
    return copy;
}

static void destroy(CUgraph graph) {
    for (size_t i = 0; i < graph->count; i++) {
        free_tasks(graph->nodes[i]->tasks);
        free(graph->nodes[i]);
    }
    free((void *)graph->nodes);
    object_destroy(&graph->header);
}

static int by_turn(const void *left, const void *right) {
    const struct CUgraphNode_st *a = left, *b = right;
    if (a->level != b->level) return a->level < b->level ? -1 : 1;
    return a->index > b->index ? -1 : 1;
}

/* Copies of all its tasks, in an order in which they can run. */
static task *flatten(CUgraph graph) {
    struct CUgraphNode_st *order = zeroed((graph->count + 1) * sizeof *order);
    for (size_t i = 0; i < graph->count; i++) order[i] = *graph->nodes[i];
    qsort(order, graph->count, sizeof *order, by_turn);
    task *list = NULL, **end = &list;
    for (size_t i = 0; i < graph->count; i++) end = copy_tasks(end, order[i].tasks);
    free(order);
    return list;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    REQUIRE(!flags, "the flags must be zero");
    *graph = object_new(GRAPH, sizeof **graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *copy, CUgraph graph) {
    ENTER();
    CHECK(graph, GRAPH);
    *copy = duplicate(graph, GRAPH);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER();
    CHECK(graph, GRAPH);
    destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER();
    CHECK(graph, GRAPH);
    REQUIRE(!nodes, "only counting is modelled");
    *count = graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphDebugDotPrint(CUgraph graph, const char *path, unsigned flags) {
    ENTER();
    CHECK(graph, GRAPH);
    FILE *file = fopen(path, "w");
    if (!file) return CUDA_ERROR_INVALID_VALUE;
    fprintf(file, "digraph dot { label = \"%zu nodes, flags %u\" }\n", graph->count, flags);
    return fclose(file) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    ENTER();
    CHECK(graph, GRAPH);
    CUgraph made = duplicate(graph, EXECUTABLE);
    *executable = (CUgraphExec)made;
    return flags ? CUDA_ERROR_INVALID_VALUE
                 : cuEventCreate(&made->last_run, CU_EVENT_DISABLE_TIMING);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    ENTER();
    CHECK(executable, EXECUTABLE);
    destroy((CUgraph)executable);
    return cuEventDestroy_v2(((CUgraph)executable)->last_run);
}

static atomic_size_t launches;

size_t stand_in_graph_launches(void) { return launches; }

/* Each run follows the one before it. */
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    ENTER();
    CHECK(executable, EXECUTABLE);
    CUgraph graph = (CUgraph)executable;
    if (stream_records(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    launches++;
    cuStreamWaitEvent(stream, graph->last_run, 0);
    for (task *work = flatten(graph), *next; work; work = next) {
        next = work->next;
        work->next = NULL;
        stream_push(__func__, stream, work);
    }
    return cuEventRecord(graph->last_run, stream);
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

/* These submit a node's work to the catching stream. */

static CUresult catch_kernel(const CUDA_KERNEL_NODE_PARAMS *k) {
    return cuLaunchKernel(k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
                          k->blockDimY, k->blockDimZ, k->sharedMemBytes, catching_stream(),
                          k->kernelParams, k->extra);
}

static CUresult catch_copy(const CUDA_MEMCPY3D *box, CUcontext context) {
    return context ? cuMemcpy3DAsync_v2(box, catching_stream()) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult catch_set(const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context) {
    REQUIRE(context && set->height == 1, "only one row is modelled");
    CUstream stream = catching_stream();
    if (set->elementSize == 4) return cuMemsetD32Async(set->dst, set->value, set->width, stream);
    return set->elementSize == 2
               ? cuMemsetD16Async(set->dst, (uint16_t)set->value, set->width, stream)
               : cuMemsetD8Async(set->dst, (uint8_t)set->value, set->width, stream);
}

static CUresult catch_call(const CUDA_HOST_NODE_PARAMS *call) {
    return cuLaunchHostFunc(catching_stream(), call->fn, call->userData);
}

#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count

static CUresult add(PLACE, task *tasks) {
    CHECK(graph, GRAPH);
    size_t level = 0;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(after[i]->graph == graph && (!i || after[i] != after[i - 1]), "a bad edge");
        if (after[i]->level > level) level = after[i]->level;
    }
    graph_append(graph, tasks, level);
    *node = graph->nodes[graph->count - 1];
    return CUDA_SUCCESS;
}

static CUresult add_caught(PLACE, CUresult caught) {
    return caught ? caught : add(node, graph, after, count, stream_caught());
}

static CUresult set_caught(CUgraphExec executable, CUgraphNode node, CUresult caught) {
    CUgraph graph = (CUgraph)executable;
    CHECK(graph, EXECUTABLE);
    CHECK(graph->source, GRAPH);
    if (caught) return caught;
    task **tasks = &graph->nodes[node->index]->tasks;
    REQUIRE(node->graph == graph->source && *tasks && (*tasks)->run == stream_caught()->run,
            "another graph's node, or one of another kind");
    free_tasks(*tasks);
    *tasks = stream_caught();
    return CUDA_SUCCESS;
}

CUresult cuGraphAddEmptyNode(PLACE) {
    ENTER();
    return add(node, graph, after, count, NULL);
}

CUresult cuGraphAddChildGraphNode(PLACE, CUgraph child) {
    ENTER();
    CHECK(child, GRAPH);
    return add(node, graph, after, count, flatten(child));
}

#define DEFINE_NODE(adder, setter, submit, ...)                              \
    CUresult adder(PLACE, __VA_ARGS__) {                                     \
        ENTER();                                                             \
        return add_caught(node, graph, after, count, submit);                \
    }                                                                        \
    CUresult setter(CUgraphExec executable, CUgraphNode node, __VA_ARGS__) { \
        ENTER();                                                             \
        return set_caught(executable, node, submit);                         \
    }
DEFINE_NODE(cuGraphAddKernelNode_v2, cuGraphExecKernelNodeSetParams_v2, catch_kernel(kernel),
            const CUDA_KERNEL_NODE_PARAMS *kernel)
DEFINE_NODE(cuGraphAddMemcpyNode, cuGraphExecMemcpyNodeSetParams, catch_copy(box, context),
            const CUDA_MEMCPY3D *box, CUcontext context)
DEFINE_NODE(cuGraphAddMemsetNode, cuGraphExecMemsetNodeSetParams, catch_set(set, context),
            const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context)
DEFINE_NODE(cuGraphAddHostNode, cuGraphExecHostNodeSetParams, catch_call(call),
            const CUDA_HOST_NODE_PARAMS *call)
