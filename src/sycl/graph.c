/* Command buffers, which are SYCL's graphs.
 *
 * A buffer keeps its commands beside the graph that they make. An update gives each changed
 * command's node one more alternative and selects it, so it takes time in proportion to the change.
 * The graph and the plan are made anew only if a command now uses other buffers, or to be rid of
 * many old alternatives. */
#include <pthread.h>

#include "command.h"

/* Enough that making a plan is a small part of the updates' cost. */
enum { MIN_SPARE_REVISIONS = 4096, REVISIONS_PER_NODE = 16 };

typedef struct ur_exp_command_buffer_command_handle_t_ {
    ur_exp_command_buffer_handle_t buffer;
    command command; /* owns its pattern, and its kernel, which is a clone */
    falx_node *node;
    size_t revisions; /* alternatives that the node has been given */
    uint32_t kernel_count;
    ur_kernel_handle_t *kernels; /* that it may run, as the application knows them */
    ur_kernel_handle_t current;
    uint32_t point_count;
    ur_exp_command_buffer_sync_point_t points[];
} entry;

/* A sync point is an index into `entries`. */
struct ur_exp_command_buffer_handle_t_ {
    atomic_uint references;
    ur_context_handle_t context;
    ur_device_handle_t device;
    ur_exp_command_buffer_desc_t desc;
    entry **entries;
    uint32_t count;
    falx_graph *graph;
    bool spoiled;         /* a fill that was refused may have left some of its nodes in the graph */
    pthread_mutex_t lock; /* of an updatable buffer: guards the rest, and its commands */
    falx_plan *plan;
    size_t spare_revisions; /* before the graph is made anew */
    bool may_assert;
    ur_event_handle_t last; /* its latest run, which the next follows even under a new plan */
};

static void free_entry(entry *e) {
    if (e->command.kind == LAUNCH) urKernelRelease(e->command.kernel);
    if (e->command.kind == FILL) free((void *)e->command.fill.pattern);
    for (uint32_t i = 0; i < e->kernel_count; i++) urKernelRelease(e->kernels[i]);
    free(e->kernels);
    free(e);
}

static ur_result_t destroy_buffer(ur_exp_command_buffer_handle_t buffer) {
    urEventRelease(buffer->last);
    falx_plan_release(buffer->plan);
    falx_graph_release(buffer->graph);
    for (uint32_t i = 0; i < buffer->count; i++) free_entry(buffer->entries[i]);
    free(buffer->entries);
    urContextRelease(buffer->context);
    free(buffer);
    return UR_RESULT_SUCCESS;
}

COUNTED(urCommandBufferRetainExp, urCommandBufferReleaseExp, ur_exp_command_buffer_handle_t,
        destroy_buffer)

static ur_result_t start_graph(ur_exp_command_buffer_handle_t buffer) {
    falx_error *err = NULL;
    falx_graph_release(buffer->graph);
    buffer->graph =
        falx_graph_create(buffer->device->device,
                          FALX_DESC(falx_graph_desc, .context = buffer->context->context), &err);
    return RESULT(err, INVALID_DEVICE);
}

ur_result_t urCommandBufferCreateExp(ur_context_handle_t context, ur_device_handle_t device,
                                     const ur_exp_command_buffer_desc_t *desc,
                                     ur_exp_command_buffer_handle_t *handle) {
    HANDLES(context && device);
    POINTERS(desc && handle);
    ur_exp_command_buffer_handle_t buffer = malloc(sizeof *buffer);
    ALLOCATED(buffer);
    *buffer = (struct ur_exp_command_buffer_handle_t_){1, context, device, *desc,
                                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    buffer->desc.pNext = NULL;
    urContextRetain(context);
    ur_result_t result = start_graph(buffer);
    if (result) destroy_buffer(buffer);
    else *handle = buffer;
    return result;
}

ur_result_t urCommandBufferGetInfoExp(ur_exp_command_buffer_handle_t buffer,
                                      ur_exp_command_buffer_info_t name, QUERY) {
    HANDLES(buffer);
    if (name == UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT) return U32(buffer->references);
    REQUIRE(name == UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR, INVALID_ENUMERATION);
    return BYTES(&buffer->desc, sizeof buffer->desc);
}

/* ---- Recording ------------------------------------------------------------------------------- */

static ur_result_t add_node(entry *e) {
    ur_exp_command_buffer_handle_t buffer = e->buffer;
    falx_error *err = NULL;
    falx_queue *builder = falx_graph_builder(buffer->graph, &err);
    TRY(RESULT(err, ADAPTER_SPECIFIC));
    falx_node **after = calloc(e->point_count + 1, sizeof(falx_node *));
    ALLOCATED(after);
    e->revisions = 0;
    for (uint32_t i = 0; i < e->point_count; i++) after[i] = buffer->entries[e->points[i]]->node;
    ur_result_t result = issue(
        builder, buffer->device, &e->command,
        FALX_SYNC(.node = &e->node, .after_nodes = after, .after_node_count = e->point_count));
    free(after);
    return result;
}

static ur_result_t remake_graph(ur_exp_command_buffer_handle_t buffer) {
    TRY(start_graph(buffer));
    for (uint32_t i = 0; i < buffer->count; i++) TRY(add_node(buffer->entries[i]));
    buffer->spoiled = false;
    return UR_RESULT_SUCCESS;
}

/* Gives the launch a kernel of its own, which holds a copy of the arguments. */
static ur_result_t clone_kernel(command *c, ur_kernel_handle_t kernel, const falx_arg *args) {
    c->kernel = NULL;
    TRY(urKernelCreate(kernel->program, kernel->info->name, &c->kernel));
    c->may_assert = kernel->program->asserts;
    c->launch.args = c->kernel->args;
    c->launch.arg_count = c->kernel->info->parameter_count;
    for (uint32_t i = 0; i < c->launch.arg_count; i++) {
        if (args[i].type != FALX_TYPE_BYTES) c->kernel->args[i] = args[i];
        else urKernelSetArgValue(c->kernel, i, args[i].bytes, NULL, args[i].value.pointer);
    }
    return UR_RESULT_SUCCESS;
}

/* Whatever the result, the entry can be freed. */
static ur_result_t keep_command(entry *e, const command *c, const placement *where) {
    e->command = *c;
    if (c->kind == FILL) {
        void *pattern = malloc(c->fill.pattern_bytes);
        ALLOCATED(e->command.fill.pattern = pattern);
        memcpy(pattern, c->fill.pattern, c->fill.pattern_bytes);
    }
    if (c->kind != LAUNCH) return UR_RESULT_SUCCESS;
    e->command.kernel = NULL;
    e->current = c->kernel;
    ALLOCATED(e->kernels = calloc(where->alternative_count + 1, sizeof(void *)));
    for (uint32_t i = 0; i <= where->alternative_count; i++)
        urKernelRetain(e->kernels[e->kernel_count++] = i ? where->alternatives[i - 1] : c->kernel);
    return clone_kernel(&e->command, c->kernel, c->launch.args);
}

ur_result_t record(const placement *where, const command *c) {
    ur_exp_command_buffer_handle_t buffer = where->buffer;
    uint32_t count = buffer->count;
    REQUIRE(!buffer->plan && (!where->handle || buffer->desc.isUpdatable), INVALID_OPERATION);
    REQUIRE(where->points || !where->point_count, INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP);
    bool chained = buffer->desc.isInOrder;
    uint32_t point_count = chained ? count > 0 : where->point_count;
    const uint32_t *points = chained ? &(uint32_t){count - 1} : where->points;
    for (uint32_t i = 0; i < point_count; i++)
        REQUIRE(points[i] < count, INVALID_COMMAND_BUFFER_SYNC_POINT_EXP);

    if (buffer->spoiled) TRY(remake_graph(buffer));
    if ((count & (count - 1)) == 0) { /* it is full at each power of two */
        entry **grown = reallocarray(buffer->entries, 2 * (size_t)count + 1, sizeof(entry *));
        ALLOCATED(grown);
        buffer->entries = grown;
    }
    entry *e = calloc(1, sizeof *e + point_count * sizeof *points);
    ALLOCATED(e);
    e->buffer = buffer;
    for (; e->point_count < point_count; e->point_count++)
        e->points[e->point_count] = points[e->point_count];
    ur_result_t result = keep_command(e, c, where);
    if (!result) result = add_node(e);
    if (result) {
        buffer->spoiled = c->kind == FILL;
        free_entry(e);
        return result;
    }
    buffer->entries[buffer->count++] = e;
    buffer->may_assert |= c->may_assert;
    if (where->point) *where->point = count;
    if (where->handle) *where->handle = e;
    return UR_RESULT_SUCCESS;
}

static ur_result_t make_plan(ur_exp_command_buffer_handle_t buffer) {
    falx_plan_flags flags = (buffer->desc.isUpdatable ? FALX_PLAN_UPDATABLE : 0) |
                            (buffer->desc.enableProfiling ? FALX_PLAN_PROFILING : 0);
    falx_error *err = NULL;
    falx_plan *plan = falx_graph_finalize(buffer->graph, flags, &err);
    TRY(RESULT(err, ADAPTER_SPECIFIC));
    falx_plan_release(buffer->plan);
    buffer->plan = plan;
    buffer->spare_revisions = MIN_SPARE_REVISIONS + REVISIONS_PER_NODE * (size_t)buffer->count;
    return UR_RESULT_SUCCESS;
}

ur_result_t urCommandBufferFinalizeExp(ur_exp_command_buffer_handle_t buffer) {
    HANDLES(buffer);
    REQUIRE(!buffer->plan, INVALID_OPERATION);
    if (buffer->spoiled) TRY(remake_graph(buffer));
    return make_plan(buffer);
}

static ur_result_t replay(ur_queue_handle_t queue, ur_exp_command_buffer_handle_t buffer, EVENTS) {
    HANDLES(queue);
    REQUIRE(buffer->plan, INVALID_OPERATION);
    return submit(ENQUEUE(ENQUEUE_COMMAND_BUFFER_EXP, queue, false),
                  &(command){REPLAY, buffer->may_assert, .plan = buffer->plan});
}

ur_result_t urEnqueueCommandBufferExp(ur_queue_handle_t queue,
                                      ur_exp_command_buffer_handle_t buffer, EVENTS) {
    HANDLES(buffer);
    if (!buffer->desc.isUpdatable) return replay(queue, buffer, event_count, events, event);

    ur_event_handle_t run = NULL;
    pthread_mutex_lock(&buffer->lock);
    ur_result_t result = replay(queue, buffer, event_count, events, &run);
    if (!result) {
        urEventRelease(buffer->last);
        buffer->last = run;
        if (event) urEventRetain(*event = run);
    }
    pthread_mutex_unlock(&buffer->lock);
    return result;
}

/* ---- Updating -------------------------------------------------------------------------------- */

typedef ur_exp_command_buffer_update_kernel_launch_desc_t update;

static ur_result_t check_update(ur_exp_command_buffer_handle_t buffer, const update *u) {
    const entry *e = u->hCommand;
    HANDLES(e);
    REQUIRE(e->buffer == buffer && e->command.kind == LAUNCH,
            INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP);
    REQUIRE(u->newWorkDim >= 1 && u->newWorkDim <= 3, INVALID_WORK_DIMENSION);
    REQUIRE(u->newWorkDim == e->command.launch.dimensions ||
                (u->pNewGlobalWorkSize && u->pNewGlobalWorkOffset),
            INVALID_VALUE);
    POINTERS((u->pNewMemObjArgList || !u->numNewMemObjArgs) &&
             (u->pNewPointerArgList || !u->numNewPointerArgs) &&
             (u->pNewValueArgList || !u->numNewValueArgs));
    bool known = !u->hNewKernel;
    for (uint32_t i = 0; i < e->kernel_count; i++) known |= e->kernels[i] == u->hNewKernel;
    REQUIRE(known, INVALID_VALUE);
    return UR_RESULT_SUCCESS;
}

static ur_result_t update_arguments(ur_kernel_handle_t kernel, const update *u) {
    for (uint32_t i = 0; i < u->numNewMemObjArgs; i++) {
        const ur_exp_command_buffer_update_memobj_arg_desc_t *a = &u->pNewMemObjArgList[i];
        TRY(urKernelSetArgMemObj(kernel, a->argIndex, a->pProperties, a->hNewMemObjArg));
    }
    for (uint32_t i = 0; i < u->numNewPointerArgs; i++) {
        const ur_exp_command_buffer_update_pointer_arg_desc_t *a = &u->pNewPointerArgList[i];
        void *const *address = a->pNewPointerArg;
        TRY(urKernelSetArgPointer(kernel, a->argIndex, NULL, address ? *address : NULL));
    }
    for (uint32_t i = 0; i < u->numNewValueArgs; i++) {
        const ur_exp_command_buffer_update_value_arg_desc_t *a = &u->pNewValueArgList[i];
        TRY(a->pNewValueArg
                ? urKernelSetArgValue(kernel, a->argIndex, a->argSize, NULL, a->pNewValueArg)
                : urKernelSetArgLocal(kernel, a->argIndex, a->argSize, NULL));
    }
    return UR_RESULT_SUCCESS;
}

/* A new range without a work-group size leaves that to falx. */
static void update_range(falx_launch_desc *launch, const update *u) {
    launch->dimensions = u->newWorkDim;
    for (uint32_t d = 0; d < 3; d++) {
        bool used = d < u->newWorkDim;
        if (u->pNewGlobalWorkOffset) launch->offset[d] = used ? u->pNewGlobalWorkOffset[d] : 0;
        if (u->pNewGlobalWorkSize) launch->global[d] = used ? u->pNewGlobalWorkSize[d] : 0;
        if (u->pNewGlobalWorkSize || u->pNewLocalWorkSize)
            launch->local[d] = used && u->pNewLocalWorkSize ? u->pNewLocalWorkSize[d] : 0;
    }
}

/* The other version of an entry's command: the new one before it is applied, the old one after. */
typedef struct revision {
    command command;
    ur_kernel_handle_t current;
} revision;

static void exchange(entry *e, revision *r) {
    revision held = {e->command, e->current};
    e->command = r->command;
    e->current = r->current;
    *r = held;
}

static ur_result_t revise(const update *u, revision *r) {
    entry *e = u->hCommand;
    *r = (revision){e->command, u->hNewKernel ? u->hNewKernel : e->current};
    const falx_arg *args = r->current == e->current ? e->command.launch.args : r->current->args;
    TRY(clone_kernel(&r->command, r->current, args));
    TRY(update_arguments(r->command.kernel, u));
    update_range(&r->command.launch, u);
    e->buffer->may_assert |= r->command.may_assert;
    exchange(e, r);
    return UR_RESULT_SUCCESS;
}

static bool amend_plan(ur_exp_command_buffer_handle_t buffer, uint32_t count, const update *list) {
    if (count > buffer->spare_revisions) return false;
    buffer->spare_revisions -= count;
    falx_node **nodes = calloc(count, sizeof(falx_node *));
    bool ok = nodes != NULL;
    for (uint32_t i = 0; ok && i < count; i++) {
        entry *e = list[i].hCommand;
        nodes[i] = e->node;
        ok = issue(falx_graph_builder(buffer->graph, NULL), buffer->device, &e->command,
                   FALX_SYNC(.alternative_to = e->node)) == UR_RESULT_SUCCESS &&
             falx_node_select(e->node, ++e->revisions, NULL);
    }
    ok = ok && falx_plan_update(buffer->plan, nodes, count, NULL);
    free(nodes);
    return ok;
}

/* If this fails the old plan stays, but its graph is gone, so the next update comes here too. */
static ur_result_t remake_plan(ur_exp_command_buffer_handle_t buffer) {
    buffer->spare_revisions = 0;
    TRY(remake_graph(buffer));
    if (buffer->last) TRY(urEventWait(1, &buffer->last));
    return make_plan(buffer);
}

/* An update that fails changes nothing. */
static ur_result_t apply(ur_exp_command_buffer_handle_t buffer, uint32_t count,
                         const update *list) {
    for (uint32_t i = 0; i < count; i++) TRY(check_update(buffer, &list[i]));
    REQUIRE(buffer->plan && buffer->desc.isUpdatable, INVALID_OPERATION);
    revision *others = calloc(count, sizeof *others);
    ALLOCATED(others);
    ur_result_t result = UR_RESULT_SUCCESS;
    uint32_t revised = 0;
    while (revised < count && !(result = revise(&list[revised], &others[revised]))) revised++;
    if (!result && !amend_plan(buffer, count, list)) result = remake_plan(buffer);
    while (result && revised-- > 0) exchange(list[revised].hCommand, &others[revised]);
    for (uint32_t i = 0; i < count; i++) urKernelRelease(others[i].command.kernel);
    free(others);
    return result;
}

ur_result_t urCommandBufferUpdateKernelLaunchExp(ur_exp_command_buffer_handle_t buffer,
                                                 uint32_t count, const update *list) {
    HANDLES(buffer);
    POINTERS(list);
    REQUIRE(count, INVALID_SIZE);
    pthread_mutex_lock(&buffer->lock);
    ur_result_t result = apply(buffer, count, list);
    pthread_mutex_unlock(&buffer->lock);
    return result;
}
