/* A worker takes one sample of one row. See rows.h for its arguments. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workloads/workload.h"

static const struct row {
    const char *name;
    unsigned traits;
    double (*measure)(const bench_job *job);
    void (*describe)(workload *work); /* instead, for a workload */
    double size;
} rows[] = {
#define LIST_ROW(name, unit, source, traits, summary) {#name, traits, measure_##name},
#define LIST_WORK(name, work, source, size, traits, summary) \
    {#name, traits, NULL, describe_##work, size},
    ROWS(LIST_ROW) OPTIMISER_ROWS(LIST_ROW) WORK_ROWS(LIST_WORK) STREAM_ROWS(LIST_WORK){0}};

/* A worker ends with _exit, as some peers take long to shut down with work pending. */
void side_fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

void side_not_offered(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    _exit(EXIT_NOT_OFFERED);
}

void *side_calloc(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory) side_fail("out of memory");
    return memory;
}

double time_batches(const bench_job *job, void (*batch)(void *state), void *state) {
    enum { MIN_BATCHES = 3, MAX_BATCHES = 10000 };
    static double samples[MAX_BATCHES];
    batch(state); /* which may compile, start threads or fault in pages */

    size_t count = 0;
    double now = now_us(), end = now + (job->trial ? 20e3 : 100e3);
    while (count < MIN_BATCHES || (now < end && count < MAX_BATCHES)) {
        double start = now;
        batch(state);
        now = now_us();
        samples[count++] = now - start;
    }
    return median(samples, count);
}

static int choose_setting(const struct row *row, bench_job trial) {
    int suitable = 0, best = ANY_SETTING;
    for (int setting = 0; setting < side_setting_count; setting++) {
        if (!side_configure(setting, row->traits)) continue;
        if (!(row->traits & ROW_TUNED)) return setting;
        suitable++;
        best = setting;
    }
    if (suitable < 2) return best;

    trial.trial = true;
    double least = INFINITY;
    for (int setting = 0; setting < side_setting_count; setting++) {
        if (!side_configure(setting, row->traits)) continue;
        double cost = row->measure(&trial);
        if (cost >= least) continue;
        least = cost;
        best = setting;
    }
    return best;
}

static bench_answer measure(const struct row *row, const bench_job *job, int setting) {
    if (!row->measure)
        return measure_workload(job, &(workload_row){row->describe, row->size, row->traits},
                                setting);

    bench_answer answer = {.setting = setting == ANY_SETTING ? choose_setting(row, *job) : setting};
    const char *name = answer.setting < 0 ? NULL : side_configure(answer.setting, row->traits);
    if (!name) side_not_offered("it has no setting that suits the row");
    snprintf(answer.setting_name, sizeof answer.setting_name, "%s", name);
    answer.cost = row->measure(job);
    return answer;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != WORKER_WORDS) side_fail("this program is for 'falx bench' to run");
    const char *name = side_open(argv[1]);
    if (argc == 2) _exit(dprintf(ANSWER_FD, "%s\n", name) < 0);

    const struct row *row = rows;
    while (row->name && strcmp(row->name, argv[2]) != 0) row++;
    if (!row->name) side_fail("unknown row '%s'", argv[2]);

    bench_job job = {.threads = (unsigned)strtoul(argv[4], NULL, 10),
                     .on_gpu = strncmp(argv[1], "cuda:", strlen("cuda:")) == 0,
                     .start_us = strtod(argv[5], NULL),
                     .source = argv[6],
                     .scale = strtod(argv[7], NULL)};
    if (!(row->traits & (ROW_PER_FILE | ROW_WORK))) job.program = side_load(job.source, "");

    bench_answer answer = measure(row, &job, (int)strtol(argv[3], NULL, 10));
    _exit(dprintf(ANSWER_FD, "%.9g %d %s\n", answer.cost, answer.setting, answer.setting_name) < 0);
}
