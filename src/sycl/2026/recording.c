/* Native recording, in which libsycl submits as usual and the queue itself records, and the host
 * tasks that go with it. No program can reach a driver's stream through the door, so falx's own
 * recording misses nothing, and serves on every device. */
#include <pthread.h>

#include "command.h"

struct ur_exp_graph_handle_t_ {
    ur_context_handle_t context;
    falx_graph *graph; /* for the context's first device, until a queue says which it is */
    bool has_device;
    bool may_assert;
    uint64_t id;
    deleters deleters;
    ur_exp_graph_handle_t next;
};

struct ur_exp_executable_graph_handle_t_ {
    falx_plan *plan;
    bool may_assert;
};

/* A queue can join a recording through an event, and then only falx knows of it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ur_exp_graph_handle_t graphs;

static ur_result_t start_on(ur_exp_graph_handle_t graph, ur_device_handle_t device) {
    falx_error *err = NULL;
    falx_graph *fresh = falx_graph_create(
        device->device, FALX_DESC(falx_graph_desc, .context = graph->context->context), &err);
    TRY(RESULT(err, INVALID_DEVICE));
    pthread_mutex_lock(&lock);
    falx_graph *old = graph->graph;
    graph->graph = fresh;
    pthread_mutex_unlock(&lock);
    falx_graph_release(old);
    return UR_RESULT_SUCCESS;
}

ur_result_t urGraphCreateExp(ur_context_handle_t context, ur_exp_graph_handle_t *handle) {
    HANDLES(context);
    POINTERS(handle);
    ur_exp_graph_handle_t graph = calloc(1, sizeof *graph);
    ALLOCATED(graph);
    graph->context = context;
    ur_result_t result = start_on(graph, context->devices[0]);
    if (result) {
        free(graph);
        return result;
    }
    graph->id = falx_graph_id(graph->graph, NULL);
    pthread_mutex_lock(&lock);
    graph->next = graphs;
    *handle = graphs = graph;
    pthread_mutex_unlock(&lock);
    return urContextRetain(context);
}

ur_result_t urGraphDestroyExp(ur_exp_graph_handle_t graph) {
    HANDLES(graph);
    pthread_mutex_lock(&lock);
    ur_exp_graph_handle_t *link = &graphs;
    while (*link != graph) link = &(*link)->next;
    *link = graph->next;
    pthread_mutex_unlock(&lock);
    falx_graph_release(graph->graph);
    run_deleters(&graph->deleters);
    urContextRelease(graph->context);
    free(graph);
    return UR_RESULT_SUCCESS;
}

ur_result_t urGraphSetDestructionCallbackExp(ur_exp_graph_handle_t graph, void (*call)(void *),
                                             void *user) {
    HANDLES(graph);
    return add_deleter(&graph->deleters, call, user);
}

ur_result_t urGraphGetIdExp(ur_exp_graph_handle_t graph, uint64_t *id) {
    HANDLES(graph);
    POINTERS(id);
    *id = graph->id;
    return UR_RESULT_SUCCESS;
}

ur_result_t urGraphIsEmptyExp(ur_exp_graph_handle_t graph, bool *empty) {
    HANDLES(graph);
    POINTERS(empty);
    falx_error *err = NULL;
    *empty = falx_graph_is_empty(graph->graph, &err);
    return RESULT(err, INVALID_GRAPH);
}

ur_result_t urGraphDumpContentsExp(ur_exp_graph_handle_t graph, const char *path) {
    HANDLES(graph);
    POINTERS(path);
    falx_error *err = NULL;
    falx_graph_write_dot(graph->graph, path, false, &err);
    return RESULT(err, ADAPTER_SPECIFIC);
}

/* ---- Recording ------------------------------------------------------------------------------- */

ur_result_t urQueueBeginCaptureIntoGraphExp(ur_queue_handle_t queue, ur_exp_graph_handle_t graph) {
    HANDLES(queue && graph);
    if (!graph->has_device) TRY(start_on(graph, queue->device));
    falx_error *err = NULL;
    graph->has_device |= falx_graph_begin(graph->graph, &queue->queue, 1, &err);
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urQueueBeginGraphCaptureExp(ur_queue_handle_t queue) {
    HANDLES(queue);
    ur_exp_graph_handle_t graph = NULL;
    TRY(urGraphCreateExp(queue->context, &graph));
    ur_result_t result = urQueueBeginCaptureIntoGraphExp(queue, graph);
    if (result) urGraphDestroyExp(graph);
    return result;
}

ur_result_t urQueueIsGraphCaptureEnabledExp(ur_queue_handle_t queue, bool *recording) {
    HANDLES(queue);
    POINTERS(recording);
    *recording = falx_queue_is_recording(queue->queue, NULL);
    return UR_RESULT_SUCCESS;
}

ur_result_t urQueueGetGraphExp(ur_queue_handle_t queue, ur_exp_graph_handle_t *handle) {
    HANDLES(queue);
    POINTERS(handle);
    const falx_graph *own = falx_queue_graph(queue->queue, NULL);
    pthread_mutex_lock(&lock);
    ur_exp_graph_handle_t graph = graphs;
    while (graph && graph->graph != own) graph = graph->next;
    pthread_mutex_unlock(&lock);
    REQUIRE(*handle = graph, INVALID_OPERATION);
    return UR_RESULT_SUCCESS;
}

/* As with a driver's recording, this ends that of the queues that joined too. */
ur_result_t urQueueEndGraphCaptureExp(ur_queue_handle_t queue, ur_exp_graph_handle_t *handle) {
    TRY(urQueueGetGraphExp(queue, handle));
    (*handle)->may_assert |= queue->may_assert;
    falx_error *err = NULL;
    falx_graph_end((*handle)->graph, NULL, 0, &err);
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urEnqueueHostTaskExp(ur_queue_handle_t queue, ur_exp_host_task_function_t function,
                                 void *user, const ur_exp_host_task_properties_t *properties,
                                 EVENTS) {
    POINTERS(function);
    REQUIRE(!properties || !(properties->flags & UR_EXP_HOST_TASK_FLAGS_MASK), INVALID_ENUMERATION);
    return submit(ENQUEUE(HOST_TASK_EXP, queue, false),
                  &(command){HOST_TASK, .task = {function, user}});
}

/* ---- Replaying ------------------------------------------------------------------------------- */

ur_result_t urGraphInstantiateGraphExp(ur_exp_graph_handle_t graph,
                                       ur_exp_executable_graph_handle_t *handle) {
    HANDLES(graph);
    POINTERS(handle);
    ur_exp_executable_graph_handle_t executable = malloc(sizeof *executable);
    ALLOCATED(executable);
    falx_error *err = NULL;
    executable->plan = falx_graph_finalize(graph->graph, 0, &err);
    executable->may_assert = graph->may_assert;
    if (err) free(executable);
    else *handle = executable;
    return RESULT(err, ADAPTER_SPECIFIC);
}

ur_result_t urGraphExecutableGraphDestroyExp(ur_exp_executable_graph_handle_t executable) {
    HANDLES(executable);
    falx_plan_release(executable->plan);
    free(executable);
    return UR_RESULT_SUCCESS;
}

ur_result_t urEnqueueGraphExp(ur_queue_handle_t queue, ur_exp_executable_graph_handle_t executable,
                              EVENTS) {
    HANDLES(executable);
    return submit(ENQUEUE(ENQUEUE_GRAPH_EXP, queue, false),
                  &(command){REPLAY, executable->may_assert, .plan = executable->plan});
}
