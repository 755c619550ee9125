/* Finalizing graphs, and submitting the result. */
#include "core/graph/plan.h"

#include <stdlib.h>

#include "core/graph/entry.h"
#include "core/lease.h"
#include "core/optimise/entry.h"

bool layout_build(layout *l, falx_plan *plan, const listing *items, falx_error **err) {
    *l = (layout){items, {plan->place->backend, plan->place->native}};
    if (!schedule_build(&l->schedule, items, err)) return false;
    if (!(l->runners = calloc(l->schedule.steps.count + 1, sizeof(runner))))
        return fail_memory(err);
    for (uint32_t i = 0; i < l->schedule.steps.count; i++) {
        const step *st = &l->schedule.steps.at[i];
        l->runners[i].plan = plan;
        l->runners[i].waiting = st->predecessor_count;
        l->leaf_count += !st->successor_count;
        if (!st->predecessor_count && !array_append(&l->roots, err, i)) return false;
    }
    return true;
}

void layout_free(layout *l) {
    schedule_free(&l->schedule);
    free(l->runners);
    free(l->roots.at);
}

static int by_place_in_buffer(const void *left, const void *right) {
    const use *a = left;
    const use *b = right;
    if (a->body != b->body) return (uintptr_t)a->body < (uintptr_t)b->body ? -1 : 1;
    if (a->order_from != b->order_from) return a->order_from < b->order_from ? -1 : 1;
    return (a->order_to > b->order_to) - (a->order_to < b->order_to);
}

static void merge_use(use *into, const use *u) {
    bool drops =
        (into->mode & u->mode & FALX_NO_INIT) && into->from == u->from && into->to == u->to;
    into->mode = ((into->mode | u->mode) & FALX_READ_WRITE) | (drops ? FALX_NO_INIT : 0);
    if (u->from == u->to) return;
    into->from = into->from == into->to ? u->from : MIN(into->from, u->from);
    into->to = MAX(into->to, u->to);
}

bool plan_gather_uses(const listing *l, use_list *uses, falx_error **err) {
    for (size_t i = 0; i < l->items.count; i++) {
        const action *a = action_of(l->items.at[i].command);
        if (!array_reserve(uses, a->use_count, err)) return false;
        for (size_t j = 0; j < a->use_count; j++) {
            use u = a->uses[j];
            /* Staging overwrites the host's copy, which nothing outside may then count on. */
            if (a->staging_count) u.mode = FALX_READ_WRITE;
            array_push(uses, u);
        }
    }
    if (!uses->count) return true;
    qsort(uses->at, uses->count, sizeof(use), by_place_in_buffer);
    size_t last = 0;
    for (size_t i = 1; i < uses->count; i++)
        if (by_place_in_buffer(&uses->at[last], &uses->at[i]) == 0)
            merge_use(&uses->at[last], &uses->at[i]);
        else uses->at[++last] = uses->at[i];
    uses->count = last + 1;
    return true;
}

static void plan_drop(void *thing) {
    falx_plan *plan = thing;
    if (!object_release(plan, OBJECT_PLAN)) return;
    optimiser_release(plan);
    layout_free(&plan->layout);
    listing_free(&plan->listing);
    free(plan->uses.at);
    free(plan->item_of);
    event_drop(plan->last_run);
    estate_drop(plan->estate);
    falx_context_release(plan->place->context);
    free(plan);
}

/* With the graphs' lock held. */
static bool read_graph(falx_plan *plan, falx_graph *graph, falx_error **err) {
    estate *e = graph->estate;
    if (plan->native && (plan->flags & FALX_PLAN_UPDATABLE))
        return fail(err, FALX_UNSUPPORTED, "a natively recorded graph cannot be updatable");
    if (e && e->has_plan)
        return fail(err, FALX_INVALID,
                    "the graph owns memory, so its earlier plan must be released first");
    plan->node_count = graph->nodes.count;
    if (!(plan->item_of = calloc(plan->node_count + 1, sizeof *plan->item_of)))
        return fail_memory(err);
    if (!listing_from_graph(&plan->listing, graph, plan->item_of, err)) return false;
    if (!e || !e->lots.count) return true;
    e->references++;
    e->has_plan = true;
    plan->estate = e;
    plan->memory_bytes = e->bytes;
    plan->last_run = e->last_run;
    e->last_run = NULL;
    return true;
}

/* The last plan's runs may still be using the memory. */
static bool clear_memory(falx_plan *plan, falx_error **err) {
    ARRAY_OF(lot) zeroed = {0};
    lock_acquire(&graphs_lock);
    bool ok = true;
    for (size_t i = 0; ok && i < plan->estate->lots.count; i++)
        if (plan->estate->lots.at[i]->zeroed)
            ok = array_append(&zeroed, err, *plan->estate->lots.at[i]);
    lock_release(&graphs_lock);
    ok = ok && (!zeroed.count || ((!plan->last_run || event_finish(plan->last_run, err)) &&
                                  lots_clear(zeroed.at, zeroed.count, plan->place, err)));
    free(zeroed.at);
    return ok;
}

/* Then its last release must be on the application's thread, to end the leases that it has. */
static bool has_kept_handle(const falx_plan *plan) {
    bool kept = plan->place->context->header.kept || plan->native;
    for (size_t i = 0; !kept && i < plan->listing.items.count; i++) {
        const falx_kernel *kernel = action_of(plan->listing.items.at[i].command)->kernel;
        kept = kernel && ((const object *)kernel->info.program)->kept;
    }
    return kept;
}

falx_plan *falx_graph_finalize(falx_graph *graph, falx_plan_flags flags, falx_error **err) {
    if (!object_check(graph, OBJECT_GRAPH, err) ||
        !flags_check(flags, FALX_PLAN_UPDATABLE | FALX_PLAN_PROFILING | FALX_PLAN_PLAIN, err))
        return NULL;
    falx_plan *plan = malloc(sizeof *plan);
    if (!plan) return fail_memory(err), NULL;
    *plan = (falx_plan){.place = graph->place,
                        .graph_id = graph->id,
                        .flags = flags,
                        .native = graph->flags & FALX_GRAPH_NATIVE};
    object_init(&plan->header, OBJECT_PLAN);
    plan->header.leases = 1;
    falx_context_retain(plan->place->context);

    lock_acquire(&graphs_lock);
    if (graph_leave(read_graph(plan, graph, err)) &&
        plan_gather_uses(&plan->listing, &plan->uses, err) &&
        layout_build(&plan->layout, plan, &plan->listing, err) && optimiser_create(plan, err) &&
        (!plan->estate || clear_memory(plan, err)))
        return plan;
    falx_plan_release(plan);
    return fail_while(err, "finalize"), NULL;
}

falx_plan *falx_plan_retain(falx_plan *plan) {
    if (!object_retain(plan, OBJECT_PLAN)) return NULL;
    plan->header.leases++;
    return plan;
}

void falx_plan_release(falx_plan *plan) {
    if (!object_is(plan, OBJECT_PLAN) || process_forked) return;
    if (--plan->header.leases == 0) {
        if (plan->header.references > 1 && has_kept_handle(plan)) lease_outlast(&plan->header);
        if (plan->estate) {
            lock_acquire(&graphs_lock);
            plan->estate->has_plan = false;
            plan->estate->last_run = event_hold(plan->last_run);
            lock_release(&graphs_lock);
        }
    }
    plan_drop(plan);
}

size_t falx_plan_memory(falx_plan *plan, falx_error **err) {
    return object_check(plan, OBJECT_PLAN, err) ? plan->memory_bytes : 0;
}

/* ---- Submitting ------------------------------------------------------------------------------ */

listing *plan_snapshot(falx_plan *plan, falx_error **err) {
    listing *l = calloc(1, sizeof *l);
    if (!l) return fail_memory(err), NULL;
    lock_acquire(&plan->guard);
    bool ok = listing_copy(l, &plan->listing, err);
    lock_release(&plan->guard);
    if (ok) return l;
    listing_free(l);
    free(l);
    return NULL;
}

/* A plan that is one graph of the back end's is submitted as just that. */
static command run_command(falx_plan *plan) {
    const schedule *s = &plan->layout.schedule;
    if (s->steps.count > 1) return (command){COMMAND_PLAN, .plan = plan};
    if (!s->steps.count) return (command){COMMAND_EMPTY};
    if (s->steps.at[0].native) return (command){COMMAND_GRAPH, .graph = s->steps.at[0].native};
    const command *only = plan->listing.items.at[0].command;
    return only->kind == COMMAND_GRAPH ? *only : (command){COMMAND_PLAN, .plan = plan};
}

void plan_begin_issue(task *t, native_stream *stream) {
    falx_plan *plan = t->keeps.thing;
    const layout *l = optimiser_begin_run(plan, stream);
    /* Even for one kernel: the driver launches a graph in half the time. */
    if (l != &plan->layout) t->work.command.graph = l->schedule.steps.at->native;
}

void plan_end_issue(const task *t, native_stream *stream) {
    optimiser_end_run(t->keeps.thing, stream);
}

bool plan_submit(submission *s, falx_error **err) {
    falx_plan *plan = s->plan;
    agenda ready = {0};
    lock_acquire(&plan->guard);
    optimiser_note_submission(plan);
    s->command = run_command(plan);
    s->keeps = (keepsake){plan, plan_drop, true};
    s->untimed = !(plan->flags & FALX_PLAN_PROFILING);
    bool ok = uses_enlist(s, plan->uses.at, plan->uses.count, &plan->last_run, &ready, err);
    lock_release(&plan->guard);
    tasks_advance(&ready, NULL);
    return ok;
}

static bool check_replay(const falx_queue *queue, const falx_plan *plan, bool into_graph,
                         falx_error **err) {
    if (queue->place != plan->place)
        return fail(err, FALX_INVALID, "the queue is for another %s than the plan",
                    queue->info.context != plan->place->context ? "context" : "device");
    return !into_graph || !plan->estate ||
           fail(err, FALX_INVALID, "a plan that owns memory cannot be a sub-graph");
}

bool falx_replay(falx_queue *queue, falx_plan *plan, const falx_sync *sync, falx_error **err) {
    submission s;
    if (!submission_begin(&s, queue, FALX_NODE_SUBGRAPH, sync, err) ||
        !object_check(plan, OBJECT_PLAN, err))
        return false;
    s.plan = plan;
    return submission_end(
               &s, check_replay(queue, plan, queue->recording || s.follows_recording, err), err) ||
           fail_while(err, "replay");
}
