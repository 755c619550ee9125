/* The driver of `falx bench`: it finds the sides, starts their workers and reports. See rows.h. */
#pragma once

#include <falx/falx.h>
#include <limits.h>

#include "rows.h"

typedef struct bench_row {
    const char *name, *unit, *source;
    unsigned traits;
    const char *summary;
} bench_row;

#define NUMBER_ROW(name, ...) ROW_INDEX_##name,
enum { ROWS(NUMBER_ROW) SHARING_ROWS(NUMBER_ROW) SYCL_ROWS(NUMBER_ROW) ROW_COUNT };

enum { MAX_SIDES = 16, NAME_BYTES = 96 };

typedef struct bench_side {
    char name[NAME_BYTES];
    const char *worker;
    char *vendors;     /* for OpenCL, a folder that holds this peer's ICD alone */
    bool through_door; /* it is started with `falx exec` */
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
    unsigned family; /* ROW_SHARING or ROW_SYCL for those rows alone, or zero for the others */
    bench_side sides[MAX_SIDES];
    size_t side_count;
    bench_result results[ROW_COUNT][MAX_SIDES];
} bench_sheet;

extern const bench_row rows[ROW_COUNT];

/* ---- workers.c ---- */

/* Makes the scratch folder, which goes when the process ends. Call it before any thread starts. */
void workers_prepare(void);

/* Where the workers and their kernels are. Workers run there. */
const char *workers_folder(void);

/* A new folder within the scratch folder. The caller frees its name. */
char *scratch_folder(void);

typedef struct answer {
    outcome outcome;
    char text[512]; /* the worker's line, or why there is none */
} answer;

/* Runs a side's worker to its end, or to a time limit. `arguments` ends with null. */
answer worker_run(const bench_side *side, const char *const *arguments, bool cold);

/* ---- peers.c ---- */

void sheet_find_sides(bench_sheet *sheet);

/* ---- report.c ---- */

/* Shows on a terminal what is being timed. A null `what` clears the line. */
void report_progress(const char *device, const char *what, const char *who);
void report_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Ends the process, giving errno's text. */
_Noreturn void report_fatal(const char *what);

void report_table(const bench_sheet *sheet);
void report_json(const bench_sheet *sheets, size_t count);
