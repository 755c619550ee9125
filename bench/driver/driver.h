/* The driver of `falx bench`: it finds the sides, starts their workers and reports. See rows.h. */
#pragma once

#include <falx/falx.h>
#include <limits.h>

#include "rows.h"

typedef struct bench_row {
    const char *name, *unit, *source;
    unsigned traits;
    const char *summary;
    const char *worker_row; /* what its workers call it, if not `name` */
} bench_row;

/* The rows that have the same sides, and make one table. */
typedef struct bench_suite {
    const char *name;
    unsigned traits; /* those of SUITE_TRAITS that its rows have */
    const char *summary;
} bench_suite;

enum { SUITE_TRAITS = ROW_SHARING | ROW_SYCL | ROW_WORK | ROW_STEPS | ROW_STREAM | ROW_SETTLE };

#define NUMBER_ROW(name, ...) ROW_INDEX_##name,
#define NUMBER_SYCL_ROW(name, ...) ROW_INDEX_sycl_##name,
/* clang-format off */
enum {
    ROWS(NUMBER_ROW) SHARING_ROWS(NUMBER_ROW) SYCL_ROWS(NUMBER_ROW) WORK_ROWS(NUMBER_ROW)
    WORK_ROWS(NUMBER_SYCL_ROW) STREAM_ROWS(NUMBER_ROW) OPTIMISER_ROWS(NUMBER_ROW) ROW_COUNT
};
/* clang-format on */

enum { MAX_SIDES = 16, MAX_SAMPLES = 99, NAME_BYTES = 96 };

typedef struct bench_side {
    char name[NAME_BYTES];
    const char *worker;
    char vendors[PATH_MAX]; /* for OpenCL, a folder that holds this peer's ICD alone */
    bool through_door;      /* it is started with `falx exec` */
    bool plain;             /* it is no peer, but falx with its optimiser off */
    bool eager;             /* specialises launches without waiting */
} bench_side;

typedef enum outcome { NOT_RUN, MEASURED, NOT_OFFERED, FAILED } outcome;

typedef struct bench_result {
    outcome outcome;
    double cost;
    int setting;
    char setting_name[NAME_BYTES];
} bench_result;

/* One device's results. Side 0 is falx. */
typedef struct bench_sheet {
    const falx_device_info *device;
    const bench_suite *suite;
    bench_side sides[MAX_SIDES];
    size_t side_count;
    bench_result results[ROW_COUNT][MAX_SIDES];
} bench_sheet;

typedef struct bench_request {
    bool json;
    bool chosen[ROW_COUNT];
    const char *peers; /* what their names must hold, or null for none */
    int samples;       /* or zero for each row's own number */
    double scale;
    char **files; /* for the rows that time builds, as absolute paths */
    size_t file_count;
} bench_request;

extern const bench_row rows[ROW_COUNT];

/* ---- measure.c ---- */

/* Fills in a row of the sheet. False if falx failed it. */
bool measure_row(bench_sheet *sheet, size_t index, const bench_request *request);

/* ---- workers.c ---- */

/* Makes the scratch folder, which goes when the process ends. Call it before any thread starts. */
void workers_prepare(void);

/* Where the workers and their kernels are. Workers run there. */
const char *workers_folder(void);

/* Makes a new folder within the scratch folder. */
void scratch_folder(char path[PATH_MAX]);

typedef struct answer {
    outcome outcome;
    char text[512]; /* the worker's line, or why there is none */
} answer;

/* Runs a side's worker to its end, or to a time limit. `arguments` ends with null. */
answer worker_run(const bench_side *side, const char *const *arguments, unsigned traits);

/* ---- peers.c ---- */

/* `wanted` is the request's `peers`. */
void sheet_find_sides(bench_sheet *sheet, const char *wanted);

/* ---- report.c ---- */

/* Shows on a terminal what is being timed. A null `what` clears the line. */
void report_progress(const char *device, const char *what, const char *who);
/* For the progress line: how many rows are done, of how many. */
void report_count(size_t done, size_t total);
void report_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends the process, giving errno's text. */
_Noreturn void report_fatal(const char *what);

void report_table(const bench_sheet *sheet);
void report_json(const bench_sheet *sheets, size_t count, double scale);
