/* Changing nodes, and passing the changes on to plans. */
#include <stdlib.h>

#include "core/optimise/entry.h"

/* ---- In the graph ---------------------------------------------------------------------------- */

static bool assign(falx_input *input, const falx_arg *arg, falx_error **err) {
    const void *from = arg->type == FALX_TYPE_BYTES ? arg->value.pointer : &arg->value;
    void *pointer = NULL;
    use u = {0};
    if (arg->type == FALX_TYPE_BUFFER) {
        falx_access access = {(falx_buffer *)arg->value.pointer, arg->mode, arg->offset,
                              arg->bytes};
        if (!use_resolve(&u, &access, input->graph->place, false, &pointer, err)) return false;
        body_hold(u.body);
        from = &pointer;
    }
    lock_acquire(&graphs_lock);
    if (input->use.body) body_drop(input->use.body);
    input->use = u;
    memcpy(input->value, from, input->head.bytes);
    return graph_leave(true);
}

static size_t input_bytes(const falx_arg *value, falx_error **err) {
    if (!value) return fail(err, FALX_INVALID, "the input's value is null");
    size_t bytes = argument_bytes(value, err);
    if (!bytes) return fail_while(err, "the input's value");
    if (value->type == FALX_TYPE_LOCAL || bytes > MAX_FOREIGN_ARGUMENT_BYTES)
        return fail(err, FALX_INVALID,
                    "an input is a scalar, a pointer, a buffer or up to %d bytes",
                    MAX_FOREIGN_ARGUMENT_BYTES);
    return bytes;
}

falx_input *falx_graph_input(falx_graph *graph, const falx_arg *value, falx_error **err) {
    size_t bytes = object_check(graph, OBJECT_GRAPH, err) ? input_bytes(value, err) : 0;
    if (!bytes) return NULL;
    falx_input *input = malloc(sizeof *input + bytes);
    if (!input) return fail_memory(err), NULL;
    *input = (falx_input){{{OBJECT_INPUT, .permanent = true}, value->type, bytes}, graph};
    if (assign(input, value, err) && graph_enter(graph, "inputs", err) &&
        graph_leave(array_append(&graph->inputs, err, input)))
        return input;
    if (input->use.body) body_drop(input->use.body);
    free(input);
    return NULL;
}

bool falx_input_set(falx_input *input, const falx_arg *value, falx_error **err) {
    size_t bytes = object_check(input, OBJECT_INPUT, err) ? input_bytes(value, err) : 0;
    if (!bytes) return false;
    if (value->type != input->head.type || bytes != input->head.bytes)
        return fail(err, FALX_INVALID, "an input keeps the type and size of its first value");
    return assign(input, value, err);
}

/* Takes over `a`. The one that it replaces is a kernel's, whose release runs none of the
 * application's code. */
static void replace_action(falx_node *node, action *a) {
    for (size_t i = 0; i < node->alternatives.count; i++) {
        if (node->alternatives.at[i] != node->action) continue;
        action_drop(node->action);
        node->alternatives.at[i] = action_hold(a);
    }
    action_drop(node->action);
    node->action = a;
}

static bool set_range(falx_node *node, const falx_launch_desc *range, falx_error **err) {
    if (node->type != FALX_NODE_KERNEL)
        return fail(err, FALX_INVALID, "node %u is not a kernel", node->index);
    launch_command launch = node->action->command.launch;
    uint32_t dimensions = launch.grid.dimensions;
    if (!launch_set_range(node->graph->place, range, &launch, err)) return false;
    if (launch.grid.dimensions != dimensions)
        return fail(err, FALX_INVALID, "the range has %u dimensions, and node %u has %u",
                    launch.grid.dimensions, node->index, dimensions);
    action *a = action_copy(node->action, err);
    if (!a) return false;
    a->command.launch = launch;
    a->command.kind = launch_is_empty(&launch) ? COMMAND_EMPTY : COMMAND_LAUNCH;
    replace_action(node, a);
    return true;
}

bool falx_node_set_range(falx_node *node, const falx_launch_desc *range, falx_error **err) {
    falx_launch_desc storage;
    return (range = desc_read(range, &storage, sizeof storage, err)) && node_enter(node, err) &&
           graph_leave(set_range(node, range, err));
}

bool falx_node_select(falx_node *node, size_t alternative, falx_error **err) {
    if (!node_enter(node, err)) return false;
    size_t count = MAX(node->alternatives.count, 1);
    if (alternative >= count)
        return graph_leave(fail(err, FALX_INVALID,
                                "node %u has %zu alternatives, so none numbered %zu", node->index,
                                count, alternative));
    if (count > 1) {
        action_drop(node->action);
        node->action = action_hold(node->alternatives.at[alternative]);
    }
    return graph_leave(true);
}

/* ---- In a plan ------------------------------------------------------------------------------- */

typedef ARRAY_OF(change) change_list;

/* True if the schedule could follow. Doing it twice undoes it. */
static bool swap(falx_plan *plan, change *c, bool in_schedule) {
    const command **slot = &plan->listing.items.at[c->item].command;
    const command *old = *slot;
    *slot = &c->action->command;
    c->action = action_of(old);
    return in_schedule &&
           (old == *slot || schedule_update(&plan->layout.schedule, c->item, old, *slot));
}

/* With the plan's lock held, and no run in the core. */
static bool apply(falx_plan *plan, change_list *changes, falx_error **err) {
    size_t followed = 0; /* the changes that the schedule has taken in place */
    bool uses_buffers = false;
    for (size_t i = 0; i < changes->count; i++) {
        change *c = &changes->at[i];
        const action *arriving = c->action;
        followed += swap(plan, c, followed == i);
        uses_buffers |= arriving->use_count || c->action->use_count;
    }

    bool rebuilds = followed < changes->count;
    use_list uses = {0};
    layout fresh = {0};
    bool ok = (!uses_buffers || plan_gather_uses(&plan->listing, &uses, err)) &&
              (!rebuilds || layout_build(&fresh, plan, &plan->listing, err));
    if (!ok) {
        for (size_t i = changes->count; i-- > 0;) swap(plan, &changes->at[i], i < followed);
        free(uses.at);
        layout_free(&fresh);
        return false;
    }
    if (uses_buffers) {
        free(plan->uses.at);
        plan->uses = uses;
    }
    if (rebuilds) {
        layout_free(&plan->layout);
        plan->layout = fresh;
    }
    optimiser_follow(plan, changes->at, changes->count);
    return true;
}

/* Takes the plan's lock at a moment when its runs have passed. It is not held while waiting, so
 * that submitting a run never waits for the host. */
static bool enter_between_runs(falx_plan *plan, falx_error **err) {
    for (;;) {
        lock_acquire(&plan->guard);
        if (!plan->last_run || event_has_passed(plan->last_run)) return true;
        falx_event *run = event_hold(plan->last_run);
        lock_release(&plan->guard);
        bool passed = event_await_passed(run, err);
        event_drop(run);
        if (!passed) return false;
    }
}

static void changes_free(change_list *changes) {
    for (size_t i = 0; i < changes->count; i++) action_drop(changes->at[i].action);
    free(changes->at);
}

static bool check_updatable(const falx_plan *plan, falx_error **err) {
    if (!object_check(plan, OBJECT_PLAN, err)) return false;
    if (plan->native)
        return fail(err, FALX_UNSUPPORTED, "a natively recorded plan cannot be updated");
    return (plan->flags & FALX_PLAN_UPDATABLE) ||
           fail(err, FALX_INVALID, "the plan was not finalized with FALX_PLAN_UPDATABLE");
}

static bool note_change(const falx_plan *plan, const falx_node *node, change_list *changes,
                        falx_error **err) {
    if (!object_check(node, OBJECT_NODE, err)) return false;
    if (node->graph->id != plan->graph_id || node->index >= plan->node_count)
        return fail(err, FALX_INVALID, "node %u is not one that the plan was made from",
                    node->index);
    if (node->lot)
        return fail(err, FALX_INVALID, "node %u allocates or frees, and cannot be updated",
                    node->index);
    if (node->subgraph) return true;
    action *a = array_reserve(changes, 1, err) ? action_settle(node->action, err) : NULL;
    if (a) array_push(changes, (change){plan->item_of[node->index], a});
    return a != NULL;
}

bool falx_plan_update(falx_plan *plan, falx_node *const *nodes, size_t count, falx_error **err) {
    if (!check_updatable(plan, err) || !list_check(nodes, count, "nodes", err)) return false;
    change_list changes = {0};
    bool ok = true;
    lock_acquire(&graphs_lock);
    for (size_t i = 0; ok && i < count; i++) ok = note_change(plan, nodes[i], &changes, err);
    if ((ok = graph_leave(ok) && enter_between_runs(plan, err))) {
        ok = apply(plan, &changes, err);
        lock_release(&plan->guard);
    }
    changes_free(&changes);
    return ok || fail_while(err, "update");
}

/* With the plan's lock held. Equal graphs give equal listings, so it is enough to compare those. */
static bool compare_twin(const falx_plan *plan, const listing *twin, const uint32_t *item_of,
                         change_list *changes, falx_error **err) {
    const listing *own = &plan->listing;
    if (twin->items.count != own->items.count || twin->edges.count != own->edges.count ||
        memcmp(item_of, plan->item_of, plan->node_count * sizeof *item_of) != 0 ||
        (own->edges.count &&
         memcmp(twin->edges.at, own->edges.at, own->edges.count * sizeof(uint32_t)) != 0))
        return fail(err, FALX_INVALID, "the graph is no twin: its edges differ");
    for (uint32_t i = 0; i < own->items.count; i++) {
        const action *a = action_of(own->items.at[i].command);
        action *b = action_of(twin->items.at[i].command);
        if (twin->items.at[i].edge_count != own->items.at[i].edge_count)
            return fail(err, FALX_INVALID, "the graph is no twin: its edges differ");
        if (a->type != b->type || a->kernel != b->kernel)
            return fail(err, FALX_INVALID, "the graph is no twin: its %s differ",
                        a->type != b->type ? "node types" : "kernels");
        if (!array_append(changes, err, (change){i, b})) return false;
        action_hold(b);
    }
    return true;
}

static bool read_twin(const falx_plan *plan, const falx_graph *twin, listing *l, uint32_t *item_of,
                      falx_error **err) {
    if (twin->place != plan->place)
        return fail(err, FALX_INVALID, "the graph is for another context or device");
    if (twin->flags & FALX_GRAPH_NATIVE)
        return fail(err, FALX_UNSUPPORTED, "the graph is natively recorded");
    if (plan->estate || twin->estate)
        return fail(err, FALX_INVALID, "a graph that owns memory cannot be updated as a whole");
    if (twin->nodes.count != plan->node_count)
        return fail(err, FALX_INVALID, "the graph is no twin: it has %zu nodes, not %zu",
                    twin->nodes.count, plan->node_count);
    return listing_from_graph(l, twin, item_of, err);
}

bool falx_plan_update_from(falx_plan *plan, falx_graph *twin, falx_error **err) {
    if (!check_updatable(plan, err)) return false;
    listing l = {0};
    change_list changes = {0};
    uint32_t *item_of = calloc(plan->node_count + 1, sizeof *item_of);
    bool ok = (item_of || fail_memory(err)) && graph_enter(twin, NULL, err) &&
              graph_leave(read_twin(plan, twin, &l, item_of, err)) && enter_between_runs(plan, err);
    if (ok) {
        ok = compare_twin(plan, &l, item_of, &changes, err) && apply(plan, &changes, err);
        lock_release(&plan->guard);
    }
    changes_free(&changes);
    listing_free(&l);
    free(item_of);
    return ok || fail_while(err, "update");
}
