/* What the rows share. A row sets up its work, times it, checks the result, gives back what it
 * took, and returns its cost in the row's unit. */
#pragma once

#include "rows.h"
#include "side.h"
#include "timing.h"

typedef struct bench_job {
    const char *source;
    side_program *program; /* from `source`, unless the row builds for itself */
    unsigned threads;
    bool on_gpu;
    double scale;    /* how many times its usual size a workload is */
    double start_us; /* when the driver started this process */
    bool trial;      /* the cost only serves to choose a setting, so be brief */
} bench_job;

#define DECLARE_ROW(name, ...) double measure_##name(const bench_job *job);
ROWS(DECLARE_ROW)
OPTIMISER_ROWS(DECLARE_ROW)

/* The most memory that this process has had resident. */
double peak_mib(void);

typedef struct bench_answer {
    double cost;
    int setting;
    char setting_name[96];
} bench_answer;

struct workload;

typedef struct workload_row {
    void (*describe)(struct workload *work);
    double size;
    unsigned traits;
} workload_row;

/* At this setting, or at the best for ANY_SETTING. */
bench_answer measure_workload(const bench_job *job, const workload_row *row, int setting);

/* Runs `batch` over and over, and returns the median of its microseconds. */
double time_batches(const bench_job *job, void (*batch)(void *state), void *state);

/* A counter on the device, and a kernel of one work-item that adds one to it. */
typedef struct counter {
    side_memory *memory;
    side_call *call;
    uint32_t launches;
} counter;

counter counter_create(const bench_job *job);
/* With another kernel that counts, and that has this second argument. */
counter counter_create_with(const bench_job *job, const char *kernel, side_arg second);
void counter_launch(counter *count, unsigned times);
/* Waits, and fails unless every launch ran once. */
void counter_finish(counter *count);

/* Work-groups of one work-item, each of which works through a chain of `steps` steps. */
typedef struct churn {
    side_memory *results;
    side_call *call;
    unsigned items, steps;
} churn;

churn churn_create(const bench_job *job, unsigned items, unsigned steps);
/* Waits, and fails unless the results are right. */
void churn_finish(churn *work);
/* The microseconds that a step takes in this side's code, alone on the device. */
double churn_step_us(const bench_job *job);
