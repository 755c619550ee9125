/* Rows for what a runtime costs a process: to start, to build, and to do nothing. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "worker.h"

/* By now the worker has opened the device, built the program and made a queue. */
double measure_warm_start(const bench_job *job) {
    counter count = counter_create(job);
    counter_launch(&count, 1);
    counter_finish(&count);
    return (now_us() - job->start_us) / 1e3;
}

double measure_cold_start(const bench_job *job) { return measure_warm_start(job); }

/* getrusage would not do: its peak includes that of the parent before exec. */
double peak_mib(void) {
    static const char key[] = "VmHWM:";
    double kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) side_fail("cannot read /proc/self/status");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0) kib = strtod(line + strlen(key), NULL);
    fclose(status);
    if (kib == 0) side_not_offered("the system does not report peak memory");
    return kib / 1024;
}

double measure_start_memory(const bench_job *job) {
    measure_warm_start(job);
    return peak_mib();
}

/* A peer loads its compiler during its first build. That belongs to cold_start, so another program
 * goes first. */
static double time_build(const bench_job *job, bool cached) {
    side_build("count.cl", cached);
    double start = now_us();
    side_build(job->source, cached);
    return (now_us() - start) / 1e3;
}

double measure_cold_build(const bench_job *job) { return time_build(job, false); }
double measure_cached_build(const bench_job *job) { return time_build(job, true); }

static double other_threads_us(void) {
    return clock_us(CLOCK_PROCESS_CPUTIME_ID) - clock_us(CLOCK_THREAD_CPUTIME_ID);
}

/* Wakes the runtime's threads, gives them a moment to settle, and watches them. */
double measure_idle_cpu(const bench_job *job) {
    enum { SETTLE_US = 100000, WATCH_US = 500000 };
    churn work = churn_create(job, 4 * job->threads, 10000);
    side_launch(work.call);
    churn_finish(&work);

    usleep(SETTLE_US);
    double before = other_threads_us();
    usleep(WATCH_US);
    /* The two clocks are read a moment apart, which blurs the last few microseconds. */
    return fmax(0, 10 * round((other_threads_us() - before) * 1e6 / WATCH_US / 10));
}
