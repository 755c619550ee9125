/* How samples become a row's results. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "driver.h"
#include "timing.h"

enum { ROUNDS = 3 };

/* Replaces `result` with one more sample, taken at the setting that it holds. */
static void take_sample(const bench_sheet *sheet, const bench_side *side, const bench_row *row,
                        const char *source, double factor, bench_result *result) {
    report_progress(sheet->device->id, row->name, side->name);
    char setting[16], threads[16], start[32], scale[32];
    snprintf(setting, sizeof setting, "%d", result->setting);
    snprintf(threads, sizeof threads, "%u", sheet->device->compute_units);
    snprintf(scale, sizeof scale, "%.9g", factor);
    snprintf(start, sizeof start, "%.1f", now_us());
    const char *arguments[] = {sheet->device->id,
                               row->worker_row ? row->worker_row : row->name,
                               setting,
                               threads,
                               start,
                               source,
                               scale,
                               NULL};
    answer reply = worker_run(side, arguments, row->traits);

    char *rest;
    result->outcome = reply.outcome;
    result->cost = strtod(reply.text, &rest);
    if (reply.outcome == MEASURED && rest == reply.text) result->outcome = FAILED;
    if (result->outcome != MEASURED) {
        report_note("%s on %s: no figure for %s: %s", row->name, sheet->device->id, side->name,
                    *reply.text ? reply.text : "it ended without a word");
        return;
    }
    result->setting = (int)strtol(rest, &rest, 10);
    snprintf(result->setting_name, sizeof result->setting_name, "%s", rest + (*rest == ' '));
}

/* falx specialises a kernel for only a few kinds of launch, and the trial of group sizes would use
 * those up. A program has one size, so the figure comes from a process that has only the best. */
static bool drops_first_sample(const bench_sheet *sheet, const bench_row *row, size_t side) {
    bool specialised = side == 0 && sheet->device->backend == FALX_BACKEND_CPU &&
                       (row->traits & (ROW_WORK | ROW_GRAPH)) == ROW_WORK;
    return specialised || row->traits & ROW_WARM;
}

/* The sides take turns, so that a change in the machine's speed falls on all of them. */
static void measure(const bench_sheet *sheet, const bench_row *row, const bench_request *request,
                    const char *source, int rounds, bench_result *results) {
    double samples[MAX_SIDES][MAX_SAMPLES];
    if (request->samples) rounds = request->samples;
    for (size_t i = 0; i < (row->traits & ROW_OWN ? 1 : sheet->side_count); i++)
        results[i] = (bench_result){.outcome = MEASURED, .setting = ANY_SETTING};

    for (int round = -1; round < rounds; round++)
        for (size_t i = 0; i < sheet->side_count; i++) {
            if (results[i].outcome != MEASURED) continue;
            if (round < 0 && !drops_first_sample(sheet, row, i)) continue;
            take_sample(sheet, &sheet->sides[i], row, source, request->scale, &results[i]);
            if (round >= 0) samples[i][round] = results[i].cost;
        }

    for (size_t i = 0; i < sheet->side_count; i++)
        if (results[i].outcome == MEASURED) results[i].cost = median(samples[i], (size_t)rounds);
}

/* A geometric mean over the files that no side fails to build. False if falx fails at one. */
static bool measure_files(const bench_sheet *sheet, const bench_row *row,
                          const bench_request *request, bench_result *results) {
    double logarithms[MAX_SIDES] = {0};
    size_t counted = 0;
    bool sound = true;
    for (size_t file = 0; file < request->file_count; file++) {
        bench_result one[MAX_SIDES] = {0};
        measure(sheet, row, request, request->files[file],
                request->file_count > ROUNDS ? 1 : ROUNDS, one);
        bool failed = false;
        for (size_t i = 0; i < sheet->side_count; i++) failed |= one[i].outcome == FAILED;
        sound &= one[0].outcome != FAILED;
        if (!failed || counted == 0) memcpy(results, one, sizeof one);
        if (failed) continue;
        for (size_t i = 0; i < sheet->side_count; i++) logarithms[i] += log(one[i].cost);
        counted++;
    }
    if (counted < request->file_count)
        report_note("%s on %s: every side built %zu of the %zu files", row->name, sheet->device->id,
                    counted, request->file_count);
    for (size_t i = 0; counted && i < sheet->side_count; i++)
        results[i].cost = exp(logarithms[i] / (double)counted);
    return sound;
}

bool measure_row(bench_sheet *sheet, size_t index, const bench_request *request) {
    const bench_row *row = &rows[index];
    bench_result *results = sheet->results[index];
    bool sound = true;
    if (row->traits & ROW_PER_FILE && request->file_count > 0)
        sound = measure_files(sheet, row, request, results);
    else measure(sheet, row, request, row->source, row->traits & ROW_LONG ? 1 : ROUNDS, results);
    for (size_t i = 0; i < sheet->side_count; i++)
        if (i == 0 || sheet->sides[i].plain) sound &= results[i].outcome != FAILED;
    return sound;
}
