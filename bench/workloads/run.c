/* Runs, times and checks a workload. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

/* For one dimension, and for more. */
static const size_t shapes[SHAPES][2][2] = {
    {{0, 0}, {0, 0}},      {{64, 1}, {16, 16}}, {{256, 1}, {64, 4}},
    {{1024, 1}, {128, 8}}, {{128, 1}, {32, 4}},
};

static size_t round_up(size_t x, size_t unit) { return (x + unit - 1) / unit * unit; }

side_range launch_range(const launch *one, int shape) {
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

runner runner_create(side_program *program, const workload *work, int shape, size_t parts) {
    runner run = {work, (side_call **)side_calloc(work->launch_count * sizeof(side_call *))};
    for (size_t i = 0; i < work->launch_count; i++) {
        launch one = work->launches[i];
        size_t *outermost = &one.items[one.items[2] ? 2 : one.items[1] != 0];
        *outermost = round_up(*outermost, parts) / parts;
        side_call_desc desc = {one.kernel, launch_range(&one, shape)};
        for (int a = 0; one.args[a].type != SIDE_END; a++) {
            side_arg arg = one.args[a];
            desc.args[a] =
                arg.type == SIDE_MEMORY ? MEMORY(((array *)arg.value.memory)->memory) : arg;
        }
        run.calls[i] = side_prepare(program, &desc);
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
    double least_us = job->trial ? 5e3 : 50e3, give_up = start + 30e6;
    unsigned due = run->graph || !job->trial ? side_trial_replays() : 0, taken = 0;
    bool level = step_us > LONG_STEP_US && !job->trial;
    while ((!level || taken < due) && now_us() < give_up) {
        double before_us = step_us;
        step_us = take_steps(run, batch_steps(run->work, step_us));
        taken++;
        level = now_us() - start > least_us && (step_us > 0.9 * before_us || step_us > least_us);
        for (; has_child() && now_us() < give_up; level = false, taken = 0) usleep(2000);
    }
    return step_us;
}

/* The least, since whatever else the machine does can only add to a batch's time. */
static double least_time(const runner *run, const bench_job *job) {
    double least_us = warm_up(run, job), end = now_us() + (job->trial ? 10e3 : 100e3) - least_us;
    unsigned steps = batch_steps(run->work, least_us);
    int fewest = job->trial || least_us > LONG_STEP_US ? 1 : 3;
    for (int batches = 1; batches < fewest || now_us() < end; batches++)
        least_us = fmin(least_us, take_steps(run, steps));
    return least_us;
}

double runner_time(const runner *run, const bench_job *job) {
    double step_us = least_time(run, job);
    return has_child() ? least_time(run, job) : step_us; /* A compiler started late. */
}

double runner_check(const runner *run) {
    if (!run->work->lifetime) arrays_restore(run->work);
    double step_us = take_steps(run, run->work->checked_steps ? run->work->checked_steps : 1);
    arrays_check(run->work);
    return step_us;
}
