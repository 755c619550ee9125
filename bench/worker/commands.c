/* Rows for the cost of a command. */
#include <string.h>

#include "worker.h"

enum { LAUNCHES = 1000, WAITS = 100 };

static void submit_batch(void *count) {
    counter_launch(count, LAUNCHES);
    side_wait();
}

/* The wait is timed too: a runtime gains nothing by putting work off. */
double measure_submit(const bench_job *job) {
    counter count = counter_create(job);
    double cost = time_batches(job, submit_batch, &count) / LAUNCHES;
    counter_finish(&count);
    return cost;
}

/* The row's traits make the side link the launches by events. */
double measure_event_chain(const bench_job *job) { return measure_submit(job); }

/* With a kernel ahead of it, no launch can run on the submitting thread. */
double measure_submit_busy(const bench_job *job) {
    enum { BUSY_US = 5000, BEHIND = 500, BATCHES = 21 };
    churn ahead = churn_create(job, 1, (unsigned)(BUSY_US / churn_step_us(job)));
    counter count = counter_create(job);

    double samples[BATCHES];
    size_t batches = job->trial ? 5 : BATCHES;
    for (size_t i = 0; i < batches; i++) {
        side_launch(ahead.call);
        double start = now_us();
        counter_launch(&count, BEHIND);
        samples[i] = (now_us() - start) / BEHIND;
        side_wait();
    }
    counter_finish(&count);
    churn_finish(&ahead);
    return median(samples, batches);
}

static void roundtrip_batch(void *count) {
    for (int i = 0; i < WAITS; i++) {
        counter_launch(count, 1);
        side_wait();
    }
}

double measure_roundtrip(const bench_job *job) {
    counter count = counter_create(job);
    double cost = time_batches(job, roundtrip_batch, &count) / WAITS;
    counter_finish(&count);
    return cost;
}

static void launch_and_wait(void *call) {
    side_launch(call);
    side_wait();
}

/* The baseline is the side's own code, shared perfectly among the threads. So neither better code
 * nor keeping the work on fewer threads can pass for a cheaper launch. */
double measure_pool_launch(const bench_job *job) {
    enum { WORK_US = 20, ITEMS_PER_THREAD = 4, ATTEMPTS = 5 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double step_us = churn_step_us(job);
        unsigned steps = (unsigned)(WORK_US / step_us / ITEMS_PER_THREAD);
        churn work = churn_create(job, ITEMS_PER_THREAD * job->threads, steps);
        double total_us = time_batches(job, launch_and_wait, work.call);
        churn_finish(&work);
        double work_us = ITEMS_PER_THREAD * steps * step_us;
        if (total_us > work_us) return total_us - work_us;
    }
    side_fail("a launch took less time than its work, so the machine's speed is unsteady");
}

typedef struct message {
    side_memory *to;
    uint64_t words[8];
} message;

static void copy_batch(void *state) {
    message *sent = state;
    for (int i = 0; i < WAITS; i++) {
        sent->words[i % 8]++;
        side_write(sent->to, sent->words, sizeof sent->words);
    }
}

static void check_arrival(const message *sent) {
    message back;
    side_read(back.words, sent->to, sizeof back.words);
    if (memcmp(back.words, sent->words, sizeof back.words) != 0)
        side_fail("wrong result of a copy");
}

double measure_small_copy(const bench_job *job) {
    message sent = {.to = side_alloc(sizeof sent.words)};
    double cost = time_batches(job, copy_batch, &sent) / WAITS;
    check_arrival(&sent);
    side_free(sent.to);
    return cost;
}

enum { BLOCK_BYTES = 4096, BLOCKS = 1000 };

static void alloc_batch(void *state) {
    (void)state;
    for (int i = 0; i < BLOCKS; i++) side_free(side_alloc(BLOCK_BYTES));
}

double measure_alloc(const bench_job *job) {
    double cost = time_batches(job, alloc_batch, NULL) / BLOCKS;
    message sent = {.to = side_alloc(BLOCK_BYTES)};
    copy_batch(&sent);
    check_arrival(&sent);
    side_free(sent.to);
    return cost;
}

/* From the first submission until the last launch has run. */
static double time_backlog(const bench_job *job, unsigned launches) {
    if (job->trial) launches = 10000;
    counter count = counter_create(job);
    submit_batch(&count);

    side_hold();
    double start = now_us();
    counter_launch(&count, launches);
    side_resume();
    side_wait();
    double cost = (now_us() - start) / launches;
    counter_finish(&count);
    return cost;
}

double measure_backlog_100k(const bench_job *job) { return time_backlog(job, 100000); }
double measure_backlog_1m(const bench_job *job) { return time_backlog(job, 1000000); }
