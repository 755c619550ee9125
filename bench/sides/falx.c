/* falx, through its public API. It has no settings to choose among, except which kind of queue
 * carries a chain of events. */
#include <falx/falx.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "rows.h"
#include "side.h"

struct side_call {
    falx_launch_desc desc;
    falx_arg args[SIDE_MAX_ARGS];
};

struct side_graph {
    falx_graph *graph;
    falx_plan *plan;
    side_call *const *calls;
    size_t count;
    falx_node **nodes;
    falx_input **inputs; /* for each call's last argument, if updatable */
};

static falx_error *err;
static falx_device *device;
static falx_queue *queue;
static bool chained, in_buffers, updatable, plain;
static falx_event *last; /* of a chain */
static sem_t resumed;

static void check(void) {
    if (err) side_fail("%s", falx_error_message(err));
}

const char *side_open(const char *device_id) {
    device = falx_device_open(device_id, &err);
    check();
    sem_init(&resumed, 0, 0);
    return "falx";
}

const int side_setting_count = 2;
const unsigned side_freedoms = SIDE_GIVEN_GROUPS | SIDE_ANY_GROUPS | SIDE_BUILD_OPTIONS;

const char *side_configure(int setting, unsigned row_traits) {
    bool out_of_order = setting == 1;
    chained = row_traits & ROW_EVENTS;
    in_buffers = row_traits & ROW_BUFFERS;
    updatable = row_traits & ROW_UPDATES;
    plain = row_traits & ROW_PLAIN;
    if (out_of_order && !chained) return NULL;
    falx_queue_release(queue);
    queue = falx_queue_create(
        device, FALX_DESC(falx_queue_desc, .flags = out_of_order ? FALX_QUEUE_OUT_OF_ORDER : 0),
        &err);
    check();
    return out_of_order ? "out of order" : "in order";
}

side_program *side_load(const char *path, const char *options) {
    falx_program *program =
        falx_build(device, FALX_DESC(falx_program_desc, .path = path, .options = options), &err);
    check();
    return (side_program *)program;
}

void side_build(const char *path, bool cached) {
    (void)cached;
    side_load(path, "");
}

side_memory *side_alloc(size_t bytes) {
    void *memory = in_buffers
                       ? falx_buffer_create(FALX_DESC(falx_buffer_desc, .bytes = bytes), &err)
                       : falx_alloc(device, FALX_MEMORY_DEVICE, 1, bytes, &err);
    check();
    return memory;
}

void side_free(side_memory *memory) {
    if (in_buffers) falx_buffer_release((falx_buffer *)memory, &err);
    else falx_free(memory, &err);
    check();
}

void side_wait(void) {
    falx_queue_wait(queue, &err);
    check();
    if (last) falx_event_release(last);
    last = NULL;
}

void side_write(side_memory *to, const void *from, size_t bytes) {
    if (last) side_wait();
    if (in_buffers) falx_buffer_write(queue, (falx_buffer *)to, 0, from, bytes, NULL, &err);
    else falx_copy(queue, to, from, bytes, NULL, &err);
    side_wait();
}

void side_read(void *to, side_memory *from, size_t bytes) {
    if (last) side_wait();
    if (in_buffers) falx_buffer_read(queue, to, (falx_buffer *)from, 0, bytes, NULL, &err);
    else falx_copy(queue, to, from, bytes, NULL, &err);
    side_wait();
}

void *side_map(side_memory *memory, size_t bytes) {
    falx_access access = {(falx_buffer *)memory, FALX_READ_WRITE, 0, bytes};
    void *pointer = falx_map(queue, &access, NULL, &err);
    side_wait();
    return pointer;
}

void side_unmap(side_memory *memory, void *pointer) {
    falx_unmap(queue, (falx_buffer *)memory, pointer, NULL, &err);
    side_wait();
}

void side_set_arg(side_call *call, unsigned index, side_arg arg) {
    falx_access_mode mode = arg.type == SIDE_READ_ONLY ? FALX_READ : FALX_READ_WRITE;
    if (arg.type == SIDE_U32) call->args[index] = falx_u32(arg.value.u32);
    else if (arg.type == SIDE_I32) call->args[index] = falx_i32(arg.value.i32);
    else if (arg.type == SIDE_F32) call->args[index] = falx_f32(arg.value.f32);
    else if (in_buffers) call->args[index] = falx_use((falx_buffer *)arg.value.memory, mode);
    else call->args[index] = falx_ptr(arg.value.memory);
}

side_call *side_prepare(side_program *program, const side_call_desc *desc) {
    side_call *call = side_calloc(sizeof *call);
    unsigned count = 0;
    for (; desc->args[count].type != SIDE_END; count++)
        side_set_arg(call, count, desc->args[count]);
    falx_kernel *kernel = falx_program_kernel((falx_program *)program, desc->kernel, &err);
    check();
    call->desc =
        *FALX_DESC(falx_launch_desc, .kernel = kernel, .args = call->args, .arg_count = count);
    memcpy(call->desc.global, desc->range.global, sizeof call->desc.global);
    memcpy(call->desc.local, desc->range.local, sizeof call->desc.local);
    return call;
}

void side_discard(side_call *call) { free(call); }

/* An error stays in `err` until the wait. */
void side_launch(side_call *call) {
    if (!chained) {
        falx_launch(queue, &call->desc, NULL, &err);
        return;
    }
    falx_event *event = NULL;
    falx_launch(queue, &call->desc,
                FALX_SYNC(.after = &last, .after_count = last != NULL, .event = &event), &err);
    falx_event_release(last);
    last = event;
}

static falx_arg *last_arg(side_call *call) { return &call->args[call->desc.arg_count - 1]; }

side_graph *side_record(side_call *const *calls, size_t count) {
    side_graph *made = side_calloc(sizeof *made);
    *made = (side_graph){.graph = falx_graph_create(device, NULL, &err),
                         .calls = calls,
                         .count = count,
                         .nodes = (falx_node **)side_calloc(count * sizeof(falx_node *)),
                         .inputs = (falx_input **)side_calloc(count * sizeof(falx_input *))};
    falx_queue *builder = falx_graph_builder(made->graph, &err);
    for (size_t i = 0; i < count; i++) {
        falx_arg value = *last_arg(calls[i]);
        if (updatable) {
            made->inputs[i] = falx_graph_input(made->graph, &value, &err);
            *last_arg(calls[i]) = falx_bind(made->inputs[i]);
        }
        falx_launch(
            builder, &calls[i]->desc,
            FALX_SYNC(.node = &made->nodes[i], .after_nodes = i ? &made->nodes[i - 1] : NULL,
                      .after_node_count = i > 0),
            &err);
        *last_arg(calls[i]) = value;
    }
    falx_plan_flags flags = (updatable ? FALX_PLAN_UPDATABLE : 0) | (plain ? FALX_PLAN_PLAIN : 0);
    made->plan = falx_graph_finalize(made->graph, flags, &err);
    check();
    return made;
}

void side_update(side_graph *graph) {
    for (size_t i = 0; i < graph->count; i++)
        falx_input_set(graph->inputs[i], last_arg(graph->calls[i]), &err);
    falx_plan_update(graph->plan, graph->nodes, graph->count, &err);
}

void side_settle(side_graph *graph) {
    falx_plan_settle(graph->plan, &err);
    check();
}

unsigned side_trial_replays(void) { return getenv("FALX_OPTIMIZE") ? 0 : FALX_TRIAL_REPLAYS; }

void side_replay(side_graph *graph) { falx_replay(queue, graph->plan, NULL, &err); }

void side_forget(side_graph *graph) {
    falx_plan_release(graph->plan);
    falx_graph_release(graph->graph);
    free((void *)graph->nodes);
    free((void *)graph->inputs);
    free(graph);
}

static void await_resume(void *user, falx_error **task_err) {
    (void)user;
    if (sem_wait(&resumed) != 0) falx_error_set(task_err, FALX_RUNTIME, "the hold was cut short");
}

void side_hold(void) {
    falx_host_task(queue, FALX_DESC(falx_host_task_desc, .run = await_resume), NULL, &err);
    check();
}

void side_resume(void) { sem_post(&resumed); }
