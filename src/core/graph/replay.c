/* Running a plan step by step. A step runs when its count of predecessors reaches zero, which also
 * resets the count, so a run allocates nothing and needs no set-up. As with tasks, whichever thread
 * finishes a step goes on with what that makes ready. */
#include "core/graph/entry.h"
#include "core/optimise/entry.h"
#include "core/transfer.h"

/* A strand of this weight repays being given to another thread. */
#define SHARED_WEIGHT (BRIEF_WEIGHT / 4)
/* How much of a run a submitting thread does itself: some tens of microseconds. */
#define CALLER_WEIGHT (UINT64_C(24) * BRIEF_WEIGHT)

static const step *step_of(const runner *r) {
    const layout *l = r->plan->running;
    return &l->schedule.steps.at[r - l->runners];
}

/* For a step that has only one. */
static const command *command_of(const runner *r) {
    const layout *l = r->plan->running;
    return l->listing->items.at[l->schedule.members[step_of(r)->first_member]].command;
}

static void note_error(runner *r, falx_error *error) {
    falx_error *none = NULL;
    if (!error) return;
    r->doomed = true;
    if (!atomic_compare_exchange_strong(&r->plan->error, &none, error)) falx_error_free(error);
}

/* Puts what the step makes ready on the stack. True if the run is over; otherwise, unless something
 * is on the stack, the plan may be gone at any moment. */
static bool finish_step(runner *r, runner **ready) {
    falx_plan *plan = r->plan;
    const step *st = step_of(r);
    const uint32_t *successors = plan->running->schedule.successors + st->first_successor;
    bool doomed = r->doomed && atomic_exchange(&r->doomed, false);
    if (!st->successor_count) return --plan->leaves_left == 0;
    for (uint32_t i = st->successor_count; i-- > 0;) {
        runner *next = &plan->running->runners[successors[i]];
        uint32_t count = step_of(next)->predecessor_count;
        if (doomed) next->doomed = true;
        if (count > 1 && --next->waiting) continue;
        atomic_store_explicit(&next->waiting, count, memory_order_relaxed);
        next->next = *ready;
        *ready = next;
    }
    return false;
}

static bool drive(runner *ready, const crew *on);

static void go_on_from(runner *r, const crew *on) {
    falx_plan *plan = r->plan;
    runner *ready = NULL;
    if (!finish_step(r, &ready) && !drive(ready, on)) return;
    optimiser_end_run(plan, NULL);
    plan->task->work.finish(&plan->task->work, atomic_exchange(&plan->error, NULL));
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static void run_strand(void *user) {
    runner *r = user;
    const layout *l = r->plan->running;
    const step *st = step_of(r);
    const uint32_t *members = l->schedule.members + st->first_member;
    const executor_ops *executor = r->plan->place->backend->executor;
    falx_error *error = NULL;
    for (uint32_t i = 0; i < st->member_count; i++)
        if (!executor->run(l->listing->items.at[members[i]].command, &error)) break;
    note_error(r, error);
}

static void finish_work(work *w, falx_error *error) {
    runner *r = (runner *)w;
    print_finish(&w->command);
    note_error(r, error);
    go_on_from(r, NULL);
}

static bool start_on_executor(runner *r, falx_error **err) {
    place *p = r->plan->place;
    r->work.command = step_of(r)->kind == STEP_STRAND
                          ? (command){COMMAND_CALL, .call = {run_strand, r}}
                          : *command_of(r);
    r->work.owner = r->plan->task;
    r->work.finish = finish_work;
    if (print_prepare(p, &r->work.command, err) &&
        p->backend->executor->start(p->native, &r->work, err))
        return true;
    print_finish(&r->work.command);
    return false;
}

static void run_on_stream(runner *r, falx_error **err) {
    const falx_queue *queue = r->plan->task->queue;
    native_stream *stream = queue->streams[queue->stream_count - 1];
    native_graph *native = step_of(r)->native;
    command c = native ? (command){COMMAND_GRAPH, .graph = native} : *command_of(r);
    if (c.kind != COMMAND_EMPTY && print_prepare(r->plan->place, &c, err) &&
        queue->stream_ops->issue(stream, &c, err))
        queue->stream_ops->drain(stream, err);
    print_finish(&c);
}

static void run_on_host(runner *r, falx_error **err) {
    place *p = r->plan->place;
    const action *a = action_of(command_of(r));
    const staging *end = a->stagings + a->staging_count;
    for (const staging *st = a->stagings; st < end; st++)
        if (!place_copy(p, st->host, st->device, st->bytes, err)) return;
    host_task_call(r->plan->task, &a->command.host, err);
    for (const staging *st = a->stagings; st < end; st++)
        if (st->written) place_copy(p, st->device, st->host, st->bytes, *err ? NULL : err);
}

static void run_blocking(runner *r) {
    falx_error *error = NULL;
    if (step_of(r)->kind == STEP_HOST) run_on_host(r, &error);
    else run_on_stream(r, &error);
    note_error(r, error);
}

static void resume(job *j, crew *on) {
    runner *r = CONTAINER_OF(j, runner, job);
    run_blocking(r);
    go_on_from(r, on);
}

/* Runs the step here, or hands it over and returns false. `alone` if this thread has no other. */
static bool take_step(runner *r, bool alone, uint64_t *budget, const crew *on) {
    const step *st = step_of(r);
    falx_error *error = NULL;
    if (r->doomed) return true;
    if (st->kind == STEP_STRAND && st->weight <= *budget && (alone || st->weight < SHARED_WEIGHT)) {
        *budget -= st->weight;
        run_strand(r);
    } else if (st->kind != STEP_HOST && r->plan->place->backend->executor) {
        if (start_on_executor(r, &error)) return false;
    } else if (alone && (on == &host_crew || (on && st->kind != STEP_HOST))) {
        run_blocking(r);
    } else {
        r->job.run = resume;
        if (crew_post(st->kind == STEP_HOST ? &host_crew : &service_crew, &r->job, &error))
            return false;
    }
    note_error(r, error);
    return true;
}

/* True if the run is over. */
static bool drive(runner *ready, const crew *on) {
    uint64_t budget = thread_is_ours() ? UINT64_MAX : CALLER_WEIGHT;
    while (ready) {
        runner *r = ready;
        ready = r->next;
        if (take_step(r, !ready, &budget, on) && finish_step(r, &ready)) return true;
    }
    return false;
}

bool plan_start(task *t, const crew *on, falx_error **err) {
    falx_plan *plan = t->work.command.plan;
    const layout *l = plan->running = optimiser_begin_run(plan, NULL);
    plan->task = t;
    atomic_store_explicit(&plan->leaves_left, l->leaf_count, memory_order_relaxed);
    runner *ready = NULL;
    for (size_t i = l->roots.count; i-- > 0;) {
        l->runners[l->roots.at[i]].next = ready;
        ready = &l->runners[l->roots.at[i]];
    }
    if (!drive(ready, on)) return false;
    optimiser_end_run(plan, NULL);
    if (plan->error) error_move(err, atomic_exchange(&plan->error, NULL));
    return true;
}
