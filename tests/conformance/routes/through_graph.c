/* Stands between the suite and the library, by way of the linker's --wrap. When asked to, it makes
 * each command the one node of a graph, and replays that in the command's place. */
#include <falx/falx.h>
#include <stdlib.h>

static falx_graph *graph_for(falx_queue *queue) {
    const falx_queue_info *info = falx_queue_describe(queue, NULL);
    if (!info || !getenv("FALX_TEST_THROUGH_GRAPH")) return NULL;
    return falx_graph_create(info->device, FALX_DESC(falx_graph_desc, info->context), NULL);
}

static bool replay(falx_queue *queue, falx_graph *graph, bool added, const falx_sync *sync,
                   falx_error **err) {
    falx_plan *plan = added ? falx_graph_finalize(graph, FALX_PLAN_PROFILING, err) : NULL;
    falx_graph_release(graph);
    bool ok = plan && falx_replay(queue, plan, sync, err);
    falx_plan_release(plan);
    return ok;
}

#define LIST(...) __VA_ARGS__
#define SIGNATURE(name, parameters) \
    bool name(falx_queue *queue, LIST parameters, const falx_sync *sync, falx_error **err)
#define WRAP(call, parameters, ...)                                                               \
    SIGNATURE(__real_falx_##call, parameters);                                                    \
    SIGNATURE(__wrap_falx_##call, parameters);                                                    \
    SIGNATURE(__wrap_falx_##call, parameters) {                                                   \
        falx_graph *graph = graph_for(queue);                                                     \
        if (!graph) return __real_falx_##call(queue, __VA_ARGS__, sync, err);                     \
        bool added = __real_falx_##call(falx_graph_builder(graph, NULL), __VA_ARGS__, NULL, err); \
        return replay(queue, graph, added, sync, err);                                            \
    }

WRAP(launch, (const falx_launch_desc *desc), desc)
WRAP(copy, (void *to, const void *from, size_t bytes), to, from, bytes)
WRAP(copy_strided, (const falx_strided_desc *desc), desc)
WRAP(fill, (void *to, const void *pattern, size_t bytes, size_t count), to, pattern, bytes, count)
WRAP(fill_strided, (const falx_fill_desc *desc), desc)
WRAP(buffer_read, (void *to, falx_buffer *from, size_t at, size_t bytes), to, from, at, bytes)
WRAP(buffer_write, (falx_buffer * to, size_t at, const void *from, size_t bytes), to, at, from,
     bytes)
WRAP(buffer_fill, (falx_buffer * to, const void *pattern, size_t bytes), to, pattern, bytes)
WRAP(prefetch, (const void *pointer, size_t bytes), pointer, bytes)
WRAP(advise, (const void *pointer, size_t bytes, falx_advice advice), pointer, bytes, advice)
WRAP(host_task, (const falx_host_task_desc *desc), desc)
