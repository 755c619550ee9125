/* A workload is a function that describes some work: it makes arrays, lists the launches of one
 * step, and works out in plain C what the arrays must hold afterwards. run.c times and checks
 * that on any side, and tune.c finds the side's best way to run it. */
#pragma once

#include "worker/worker.h"

typedef enum element { FLOATS, DOUBLES, INTEGERS } element;

typedef union elements {
    void *bytes;
    float *floats;
    double *doubles;
    uint32_t *integers;
} elements;

typedef struct array {
    element type;
    size_t count;
    elements initial;
    elements expected; /* null if the array is not checked */
    /* An element may be off by this share of the larger of its value and `floor`. */
    double tolerance, floor;
    size_t stride;   /* only every so manieth element is checked */
    double outliers; /* the share of those that may be wrong */
    side_memory *memory;
} array;

/* Where the group size is not given, each side takes the one that it runs fastest. */
typedef struct launch {
    const char *kernel;
    size_t items[3]; /* rounded up to whole groups */
    size_t groups;   /* or else this many groups */
    size_t group[3];
    side_arg args[SIDE_MAX_ARGS + 1];
} launch;

/* An argument of a launch. It becomes the array's device memory when that exists. */
#define ARRAY(x) MEMORY((side_memory *)(x))

enum { MAX_ARRAYS = 20 };

typedef struct workload {
    size_t size; /* what the row asks for; each workload says what it counts */
    bool on_gpu;

    bool needs_groups; /* a kernel's code depends on its group, so no side may choose the size */
    unsigned lifetime; /* if not zero, the arrays are restored after so many steps */
    unsigned checked_steps; /* that lead from `initial` to `expected`; one by default */

    array arrays[MAX_ARRAYS];
    size_t array_count;
    launch *launches;
    size_t launch_count;
} workload;

#define DECLARE_WORKLOAD(name, described, ...) void describe_##described(workload *work);
WORK_ROWS(DECLARE_WORKLOAD)
/* With any number of nodes. */
void describe_chain(workload *work, unsigned nodes);

/* ---- arrays.c ---- */

array *zeros(workload *work, element type, size_t count);
/* Spread evenly from `low` up to `high`, and the same in every run. */
array *randoms(workload *work, element type, size_t count, double low, double high);
uint32_t scramble(uint32_t x);

/* Has the array checked, and returns where to put its values. They start as zeros. */
elements expect(array *result, double tolerance);
/* The same, where plain C would take too long for all. The array's `stride` says which count. */
elements expect_some(array *result, double tolerance, size_t how_many);
/* The same as `expect`, but the values start as the initial ones. */
elements expect_changed(array *result, double tolerance);

void add_launch(workload *work, launch one);

void arrays_allocate(workload *work);
void arrays_restore(const workload *work);
/* From now on expects, exactly and in full, what the checked arrays now hold on the device. */
void arrays_adopt(workload *work);
void arrays_check(const workload *work);
void arrays_free(workload *work);

/* ---- run.c ---- */

/* A workload on the device, ready to take steps. */
typedef struct runner {
    const workload *work;
    side_call **calls;
    side_graph *graph; /* of all the calls, or null */
} runner;

/* A step this long needs no warm-up after its trial, and two of them give a steady figure. */
enum { LONG_STEP_US = 500000 };

/* Shape 0 leaves the group size to the side. The last is for GPUs. */
enum { SHAPES = 5 };

side_range launch_range(const launch *one, int shape);
/* With `parts` above one, launches cover only the first of so many parts of their items. */
runner runner_create(side_program *program, const workload *work, int shape, size_t parts);
/* Warms up, and returns the microseconds of a step. */
double runner_time(const runner *run, const bench_job *job);
/* Starts again from the initial arrays, and fails unless the results are right. Returns a step's
 * time. */
double runner_check(const runner *run);
void runner_destroy(runner *run);
