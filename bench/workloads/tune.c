/* Finds a side's best way to run a workload. A way is a shape of work-group, a width of index and
 * one of the side's own settings, which are tried in that order and each with the best so far. */
#include <math.h>
#include <stdio.h>

#include "workload.h"

/* A step that takes longer hides what a side's own settings change: the cost of launching. */
static const double LAUNCH_BOUND_US = 2000;

/* Past this the arithmetic decides, which a part of the range shows as well as the whole. */
static const double SLOW_US = 100e3;
enum { TRIAL_PARTS = 16 };

typedef struct way {
    int shape;
    bool wide;
    int setting;
} way;

typedef struct tuner {
    bench_job job;
    unsigned traits;
    workload work;
    side_program *programs[2]; /* by `wide` */
    int setting;               /* which is in force and holds the arrays, if it has a name */
    const char *setting_name;
    size_t parts; /* a slow workload is tried on one of so many */
    way best;
    double least_us;
} tuner;

static bool use_setting(tuner *tune, int setting) {
    if (tune->setting_name && setting == tune->setting) return true;
    if (tune->setting_name) arrays_free(&tune->work);
    tune->setting = setting;
    tune->setting_name = side_configure(setting, tune->traits);
    if (tune->setting_name) arrays_allocate(&tune->work);
    return tune->setting_name != NULL;
}

/* On a GPU, falx builds the very code that nvcc does. */
static bool has_widths(const tuner *tune) {
    return side_freedoms & SIDE_BUILD_OPTIONS && !tune->job.on_gpu;
}

/* The first whose group size is open, or null. */
static const launch *first_open(const workload *work) {
    for (size_t i = 0; i < work->launch_count; i++)
        if (!work->launches[i].group[0]) return &work->launches[i];
    return NULL;
}

static bool shape_suits(const workload *work, int shape) {
    if (!first_open(work)) return shape == 0;
    if (shape == 0) return side_freedoms & SIDE_ANY_GROUPS && !work->needs_groups;
    return side_freedoms & SIDE_GIVEN_GROUPS && (shape < SHAPES - 1 || work->on_gpu);
}

/* Infinite if the side cannot run it that way. */
static double time_way(tuner *tune, way how) {
    if (!shape_suits(&tune->work, how.shape) || (how.wide && !has_widths(tune)) ||
        !use_setting(tune, how.setting))
        return INFINITY;
    side_program **program = &tune->programs[how.wide];
    if (!*program) *program = side_load(tune->job.source, how.wide ? "-DWIDE_INDICES" : "");

    runner run = runner_create(*program, &tune->work, how.shape, tune->parts);
    if (tune->traits & ROW_GRAPH) {
        run.graph = side_record(run.calls, tune->work.launch_count);
        side_settle(run.graph);
    }
    double cost = runner_time(&run, &tune->job);
    if (!tune->job.trial) {
        double checked_us = runner_check(&run);
        if (cost > LONG_STEP_US) cost = fmin(cost, checked_us);
    }
    runner_destroy(&run);
    return cost;
}

static void try_way(tuner *tune, way how) {
    double cost = time_way(tune, how);
    if (cost >= tune->least_us) return;
    tune->least_us = cost;
    tune->best = how;
}

static way choose_way(tuner *tune) {
    int setting = 0;
    while (!use_setting(tune, setting))
        if (++setting == side_setting_count) side_not_offered("no setting suits the row");

    tune->job.trial = true;
    tune->least_us = INFINITY;
    if (tune->traits & ROW_LARGE && !tune->job.on_gpu) {
        tune->parts = TRIAL_PARTS;
        way probe = {first_open(&tune->work) ? 2 : 0, has_widths(tune), setting};
        if (time_way(tune, probe) * TRIAL_PARTS < SLOW_US) tune->parts = 1;
    }
    /* One interruption can spoil a short trial, so short ones get a second chance. */
    for (int pass = 0; pass < (tune->least_us < LAUNCH_BOUND_US ? 2 : 1); pass++) {
        bool wide = pass ? tune->best.wide : has_widths(tune);
        for (int shape = 0; shape < SHAPES; shape++) try_way(tune, (way){shape, wide, setting});
        if (has_widths(tune)) try_way(tune, (way){tune->best.shape, !wide, setting});
    }
    bool matters =
        (tune->least_us < LAUNCH_BOUND_US && !tune->job.on_gpu) || tune->traits & ROW_STREAM;
    while (matters && ++setting < side_setting_count)
        try_way(tune, (way){tune->best.shape, tune->best.wide, setting});
    tune->job.trial = false;
    tune->parts = 1;
    return tune->best;
}

static void name_way(const tuner *tune, way how, bench_answer *answer) {
    char group[48] = "";
    if (how.shape) {
        side_range range = launch_range(first_open(&tune->work), how.shape);
        snprintf(group, sizeof group,
                 range.dimensions > 1 ? ", groups of %zux%zu" : ", groups of %zu", range.local[0],
                 range.local[1]);
    }
    snprintf(answer->setting_name, sizeof answer->setting_name, "%s%s%s", tune->setting_name, group,
             !has_widths(tune) ? ""
             : how.wide        ? ", long"
                               : ", int");
}

bench_answer measure_workload(const bench_job *job, const workload_row *row, int setting) {
    /* A GPU needs more work than a CPU's cache holds, before its kernel outlasts the launch. */
    double growth = job->scale * (job->on_gpu && row->traits & ROW_SMALL ? 8 : 1);
    static tuner tune;
    tune = (tuner){
        *job, row->traits, {.size = (size_t)ceil(row->size * growth), .on_gpu = job->on_gpu}};
    tune.parts = 1;
    row->describe(&tune.work);

    way how = setting == ANY_SETTING
                  ? choose_way(&tune)
                  : (way){setting % SHAPES, setting / SHAPES % 2, setting / SHAPES / 2};
    bench_answer answer = {time_way(&tune, how) / job->scale,
                           (2 * how.setting + how.wide) * SHAPES + how.shape};
    if (isinf(answer.cost)) side_fail("setting %d does not suit the row", answer.setting);
    name_way(&tune, how, &answer);
    return answer;
}
