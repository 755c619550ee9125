/* Tunes, times and checks a workload. A setting here is one of the side's own with a shape of
 * work-group. The shape is chosen first, and then the rest. */
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum { SHAPES = 5 };

/* For one dimension, and for more. */
static const size_t shapes[SHAPES][2][2] = {
    {{0, 0}, {0, 0}},      {{64, 1}, {16, 16}}, {{256, 1}, {64, 4}},
    {{1024, 1}, {128, 8}}, {{128, 1}, {32, 4}}, /* the last for GPUs only */
};

/* A step that takes longer hides what a side's own settings change: the cost of launching. */
static const double LAUNCH_BOUND_US = 2000;

static size_t round_up(size_t x, size_t unit) { return (x + unit - 1) / unit * unit; }

static side_range range_of(const launch *one, int shape) {
    const size_t *chosen = shapes[shape][one->items[1] != 0];
    const size_t *group = one->group[0] ? one->group : (const size_t[3]){chosen[0], chosen[1], 1};
    if (one->groups) return GROUPS(one->groups, group[0]);

    side_range range = {0};
    for (int d = 0; d < 3 && one->items[d]; d++, range.dimensions++) {
        range.local[d] = group[0] ? group[d] : 0;
        /* A side that chooses needs a range with some factors to choose among. */
        range.global[d] = round_up(one->items[d], group[0] ? group[d] : d == 0 ? 64 : 1);
    }
    return range;
}

runner runner_create(const bench_job *job, const workload *work, int shape) {
    runner run = {work, (side_call **)side_calloc(work->launch_count * sizeof(side_call *))};
    for (size_t i = 0; i < work->launch_count; i++) {
        const launch *one = &work->launches[i];
        side_call_desc desc = {one->kernel, range_of(one, shape)};
        for (int a = 0; one->args[a].type != SIDE_END; a++) {
            side_arg arg = one->args[a];
            desc.args[a] =
                arg.type == SIDE_MEMORY ? MEMORY(((array *)arg.value.memory)->memory) : arg;
        }
        run.calls[i] = side_prepare(job->program, &desc);
    }
    return run;
}

void runner_destroy(runner *run) {
    if (run->graph) side_forget(run->graph);
    for (size_t i = 0; i < run->work->launch_count; i++) side_discard(run->calls[i]);
    free((void *)run->calls);
}

/* Returns the microseconds of each. */
static double take_steps(const runner *run, unsigned steps) {
    if (run->work->lifetime) arrays_restore(run->work);
    double start = now_us();
    for (unsigned step = 0; step < steps; step++) {
        if (run->graph) side_replay(run->graph);
        else
            for (size_t i = 0; i < run->work->launch_count; i++) side_launch(run->calls[i]);
    }
    side_wait();
    return (now_us() - start) / steps;
}

/* Long enough that the wait hardly counts, and with a backlog that no side minds. */
static unsigned batch_steps(const workload *work, double step_us) {
    double most = work->lifetime ? work->lifetime : 1000.0 / (double)work->launch_count;
    return (unsigned)fmax(1, fmin(2000 / step_us, fmin(most, 100)));
}

static bool has_child(void) {
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Runs until the time has stopped falling, and no compiler is at work in a child process: a side
 * may replace a kernel or a graph with a faster one in the background. Returns a step's time. */
static double warm_up(const runner *run, const bench_job *job) {
    double step_us = take_steps(run, 1), start = now_us();
    double least_us = job->trial ? 5e3 : 50e3, give_up = start + 10e6;
    for (bool level = false; !level && now_us() < give_up;) {
        double before_us = step_us;
        step_us = take_steps(run, batch_steps(run->work, step_us));
        level = now_us() - start > least_us && (step_us > 0.9 * before_us || step_us > least_us);
        for (; has_child() && now_us() < give_up; level = false) usleep(2000);
    }
    return step_us;
}

double runner_time(const runner *run, const bench_job *job) {
    enum { MAX_BATCHES = 1000 };
    double samples[MAX_BATCHES] = {warm_up(run, job)};
    unsigned steps = batch_steps(run->work, samples[0]);
    size_t count = 1, fewest = job->trial ? 1 : 3;
    double end = now_us() + (job->trial ? 10e3 : 100e3) - samples[0];
    while (count < fewest || (now_us() < end && count < MAX_BATCHES))
        samples[count++] = take_steps(run, steps);
    double middle = median(samples, count);
    return job->trial ? samples[0] : middle; /* The least is the safer guide from so few. */
}

void runner_check(const runner *run) {
    if (!run->work->lifetime) arrays_restore(run->work);
    take_steps(run, run->work->checked_steps ? run->work->checked_steps : 1);
    arrays_check(run->work);
}

/* ---- Tuning ---------------------------------------------------------------------------------- */

typedef struct tuner {
    bench_job job;
    workload work;
    unsigned traits;
    int setting; /* the side's own, which is in force and has the arrays */
    const char *setting_name;
} tuner;

static bool use_setting(tuner *tune, int setting) {
    if (tune->setting_name && setting == tune->setting) return true;
    if (tune->setting_name) arrays_free(&tune->work);
    tune->setting = setting;
    tune->setting_name = side_configure(setting, tune->traits);
    if (tune->setting_name) arrays_allocate(&tune->work);
    return tune->setting_name != NULL;
}

static double time_shape(const tuner *tune, int shape) {
    runner run = runner_create(&tune->job, &tune->work, shape);
    if (tune->traits & ROW_GRAPH) {
        run.graph = side_record(run.calls, tune->work.launch_count);
        side_settle(run.graph);
    }
    double cost = runner_time(&run, &tune->job);
    if (!tune->job.trial) runner_check(&run);
    runner_destroy(&run);
    return cost;
}

static bool shape_suits(const workload *work, int shape) {
    bool any_free = false;
    for (size_t i = 0; i < work->launch_count; i++) any_free |= !work->launches[i].group[0];
    if (!any_free) return shape == 0;
    if (shape == 0) return side_chooses_groups && !work->needs_groups;
    return shape < SHAPES - 1 || work->on_gpu;
}

static int choose_setting(tuner *tune) {
    int best = 0, best_shape = 0;
    while (!use_setting(tune, best))
        if (++best == side_setting_count) side_not_offered("it has no setting that suits the row");

    tune->job.trial = true;
    double least = INFINITY;
    for (int shape = 0; shape < SHAPES; shape++) {
        double cost = shape_suits(&tune->work, shape) ? time_shape(tune, shape) : INFINITY;
        if (cost >= least) continue;
        least = cost;
        best_shape = shape;
    }
    bool launch_bound = least < LAUNCH_BOUND_US && !tune->work.on_gpu;
    for (int setting = best + 1; launch_bound && setting < side_setting_count; setting++) {
        double cost = use_setting(tune, setting) ? time_shape(tune, best_shape) : INFINITY;
        if (cost >= least) continue;
        least = cost;
        best = setting;
    }
    tune->job.trial = false;
    return best * SHAPES + best_shape;
}

static void name_setting(const tuner *tune, int shape, bench_answer *answer) {
    const launch *one = tune->work.launches;
    while (one->group[0] && one + 1 < tune->work.launches + tune->work.launch_count) one++;
    side_range range = range_of(one, shape);
    char group[48] = "any";
    if (range.local[0])
        snprintf(group, sizeof group, range.dimensions > 1 ? "%zux%zu" : "%zu", range.local[0],
                 range.local[1]);
    snprintf(answer->setting_name, sizeof answer->setting_name, "%s, groups of %s",
             tune->setting_name, group);
}

bench_answer measure_workload(const bench_job *job, const workload_row *row, int setting) {
    /* A GPU needs more work than a CPU's cache holds, before its kernel outlasts the launch. */
    double growth = job->scale * (job->on_gpu && row->traits & ROW_SMALL ? 8 : 1);
    static tuner tune;
    tune = (tuner){
        *job, {.size = (size_t)ceil(row->size * growth), .on_gpu = job->on_gpu}, row->traits};
    row->describe(&tune.work);

    bench_answer answer = {.setting = setting == ANY_SETTING ? choose_setting(&tune) : setting};
    if (!use_setting(&tune, answer.setting / SHAPES) ||
        !shape_suits(&tune.work, answer.setting % SHAPES))
        side_fail("setting %d does not suit the row", answer.setting);
    answer.cost = time_shape(&tune, answer.setting % SHAPES) / job->scale;
    name_setting(&tune, answer.setting % SHAPES, &answer);
    return answer;
}
