/* Clocks and medians, for the driver and the workers. */
#pragma once

#include <stdlib.h>
#include <time.h>

static inline double clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* All processes share this clock. */
static inline double now_us(void) { return clock_us(CLOCK_MONOTONIC); }

static inline int compare_samples(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts the samples, of which there is at least one. */
static inline double median(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, compare_samples);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}
