/* When a plan is optimised, and which form each run takes.
 *
 * The job does not keep the plan alive, so a release never waits for the compiler. It looks at the
 * plan twice, to sketch it and to install the result, and gives up if that has gone or changed, or
 * if another thread has done the work. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/setting.h"
#include "base/trace.h"
#include "core/optimise/entry.h"
#include "core/optimise/optimise.h"

enum {
    /* A plan that runs only once cannot repay the compiler. */
    FIRST_PATIENCE = 2,
    /* Each update that spoils the work doubles the runs to wait before trying again. */
    MOST_PATIENCE = 1 << 16,
    NICENESS = 5, /* a quarter of a core that the application wants too */
};

/* The job may be behind others, or held up by the dynamic linker for as long as the caller waits.
 */
#define SETTLE_PATIENCE SECOND

/* On Linux niceness is a thread's own, and its children inherit it. */
void optimiser_step_back(void) {
    static _Thread_local bool done;
    if (!done) (void)!nice(NICENESS);
    done = true;
}

bool optimiser_create(falx_plan *plan, falx_error **err) {
    bool wanted = false;
    if (!setting_optimizes(&wanted, err)) return false;
    if (plan->native || plan->place->device->target.kind == TARGET_DRIVER)
        plan->obstacle = OBSTACLE_DRIVER;
    if (!wanted || (plan->flags & FALX_PLAN_PLAIN)) plan->obstacle = OBSTACLE_OFF;
    if (plan->obstacle) return true;
    if (!(plan->optimiser = malloc(sizeof(optimiser)))) return fail_memory(err);
    *plan->optimiser = (optimiser){.references = 1, .plan = plan, .patience = FIRST_PATIENCE};
    return true;
}

static void optimiser_drop(optimiser *o) {
    if (--o->references) return;
    free(o->failure);
    free(o);
}

static void start_over(optimiser *o, const place *where) {
    tuned_discard(atomic_exchange(&o->tuned, NULL));
    trial_reset(&o->trial, where);
}

void optimiser_release(falx_plan *plan) {
    optimiser *o = plan->optimiser;
    if (!o) return;
    lock_acquire(&o->tie);
    o->plan = NULL;
    lock_release(&o->tie);
    start_over(o, plan->place);
    optimiser_drop(o);
}

/* ---- The job --------------------------------------------------------------------------------- */

static void leave_plan(optimiser *o) {
    if (o->plan) lock_release(&o->plan->guard);
    lock_release(&o->tie);
}

/* Null if the plan has gone, or no longer waits for the work. */
static falx_plan *enter_plan(optimiser *o) {
    lock_acquire(&o->tie);
    if (o->plan) lock_acquire(&o->plan->guard);
    if (o->plan && o->state == OPTIMISER_BUSY) return o->plan;
    leave_plan(o);
    return NULL;
}

/* Takes over the form and the error, of which there is one. */
static tuned *conclude(optimiser *o, const survey *s, tuned *t, falx_error **error) {
    if (t && tuned_lay_out(t, s, o->plan, error)) {
        o->tuned = t;
        t = NULL;
    } else if (!o->failure &&
               asprintf(&o->failure, "the optimiser failed: %s", falx_error_message(*error)) < 0) {
        o->failure = NULL;
    }
    o->state = OPTIMISER_DONE;
    report_to_folder(o->plan);
    return t;
}

static void optimise(optimiser *o) {
    TRACE_SPAN("optimise a graph");
    falx_plan *plan = enter_plan(o);
    if (!plan) return;
    survey s = {0};
    falx_error *error = NULL;
    place *where = plan->place;
    uint64_t generation = o->generation;
    object_retain(where->context, OBJECT_CONTEXT);
    bool surveyed = survey_take(&s, &plan->listing, where, &error);
    leave_plan(o);

    tuned *unused = surveyed ? tuned_load(&s, where, true, &error) : NULL;
    if (enter_plan(o)) {
        if (generation == o->generation) unused = conclude(o, &s, unused, &error);
        else o->state = OPTIMISER_IDLE;
        leave_plan(o);
    }
    tuned_discard(unused);
    survey_free(&s);
    falx_error_free(error);
    context_drop(where->context);
    futex_wake(&o->state, INT32_MAX);
}

static void run_job(job *j, crew *on) {
    (void)on;
    optimiser *o = CONTAINER_OF(j, optimiser, job);
    optimiser_step_back();
    optimise(o);
    optimiser_drop(o);
}

void optimiser_note_submission(falx_plan *plan) {
    optimiser *o = plan->optimiser;
    if (!o || o->state != OPTIMISER_IDLE || ++o->runs < o->patience) return;
    if (o->references > 1) return; /* the last job is still with the crew */
    o->runs = 0;
    o->job.run = run_job;
    o->references++;
    o->state = OPTIMISER_BUSY;
    if (crew_post(&optimiser_crew, &o->job, NULL)) return;
    o->references--;
    o->state = OPTIMISER_IDLE;
    o->patience = MIN(2 * o->patience, MOST_PATIENCE);
}

bool falx_plan_settle(falx_plan *plan, falx_error **err) {
    if (!object_check(plan, OBJECT_PLAN, err)) return false;
    for (optimiser *o = plan->optimiser; o;) {
        lock_acquire(&plan->guard);
        unsigned state = o->state;
        if (state == OPTIMISER_IDLE) o->state = OPTIMISER_BUSY;
        lock_release(&plan->guard);
        if (state == OPTIMISER_DONE) break;
        if (state == OPTIMISER_IDLE || !futex_wait(&o->state, OPTIMISER_BUSY, SETTLE_PATIENCE))
            optimise(o);
    }
    return true;
}

/* ---- Runs ------------------------------------------------------------------------------------ */

const layout *optimiser_begin_run(falx_plan *plan, native_stream *stream) {
    optimiser *o = plan->optimiser;
    const tuned *t = o ? atomic_load_explicit(&o->tuned, memory_order_acquire) : NULL;
    bool is_better = t && t->listing.items.count &&
                     (!t->is_gamble || trial_begin_run(&o->trial, plan->place, stream));
    return is_better ? &t->layout : &plan->layout;
}

void optimiser_end_run(falx_plan *plan, native_stream *stream) {
    if (plan->optimiser) trial_end_run(&plan->optimiser->trial, plan->place, stream);
}

/* ---- Updates --------------------------------------------------------------------------------- */

void optimiser_follow(falx_plan *plan, const change *changes, size_t count) {
    optimiser *o = plan->optimiser;
    if (!o) return;
    tuned *t = o->tuned;
    bool holds = true;
    for (const change *c = changes; holds && c < changes + count; c++) {
        const command *before = &c->action->command;
        holds = t ? tuned_follow(t, plan, c->item, before)
                  : differs_only_in_data(before, plan->listing.items.at[c->item].command);
    }
    for (size_t i = 0; holds && t && i < count; i++) holds = tuned_catch_up(t, changes[i].item);
    if (holds) return;

    o->generation++;
    o->runs = 0;
    if (o->state != OPTIMISER_IDLE) o->patience = MIN(2 * o->patience, MOST_PATIENCE);
    if (o->state == OPTIMISER_DONE) o->state = OPTIMISER_IDLE;
    start_over(o, plan->place);
}
