/* The two small pieces of work that most rows submit, and their checks. */
#include <math.h>

#include "kernels/churn.h"
#include "worker.h"

counter counter_create_with(const bench_job *job, const char *kernel, side_arg second) {
    counter count = {.memory = side_alloc(sizeof(uint32_t))};
    side_write(count.memory, &count.launches, sizeof(uint32_t));
    count.call = side_prepare(
        job->program, &(side_call_desc){kernel, GROUPS(1, 1), {MEMORY(count.memory), second}});
    return count;
}

counter counter_create(const bench_job *job) {
    return counter_create_with(job, "count", (side_arg){SIDE_END});
}

void counter_launch(counter *count, unsigned times) {
    for (unsigned i = 0; i < times; i++) side_launch(count->call);
    count->launches += times;
}

void counter_finish(counter *count) {
    uint32_t counted = 0;
    side_read(&counted, count->memory, sizeof counted);
    if (counted != count->launches)
        side_fail("wrong result: %u launches counted %u", count->launches, counted);
    side_discard(count->call);
    side_free(count->memory);
}

static size_t result_bytes(const churn *work) {
    return sizeof(uint32_t) * CHURN_STRIDE * work->items;
}

churn churn_create(const bench_job *job, unsigned items, unsigned steps) {
    churn work = {.items = items, .steps = steps};
    void *zeros = side_calloc(result_bytes(&work));
    work.results = side_alloc(result_bytes(&work));
    side_write(work.results, zeros, result_bytes(&work));
    free(zeros);
    work.call = side_prepare(
        job->program,
        &(side_call_desc){"churn", GROUPS(items, 1), {MEMORY(work.results), U32(steps)}});
    return work;
}

void churn_finish(churn *work) {
    uint32_t *results = side_calloc(result_bytes(work));
    side_read(results, work->results, result_bytes(work));
    for (uint32_t item = 0; item < work->items; item++) {
        uint32_t x = item;
        for (unsigned i = 0; i < work->steps; i++) x = CHURN_STEP(x);
        if (results[item * CHURN_STRIDE] != x) side_fail("wrong result in work-item %u", item);
    }
    free(results);
    side_discard(work->call);
    side_free(work->results);
}

static double launch_us(const churn *work) {
    double start = now_us();
    side_launch(work->call);
    side_wait();
    return now_us() - start;
}

/* The slope between two long launches leaves out the cost of launching. The least of many times
 * leaves out whatever else the machine was doing. */
double churn_step_us(const bench_job *job) {
    enum { FEW = 20000, MANY = 420000 };
    churn few = churn_create(job, 1, FEW), many = churn_create(job, 1, MANY);
    double few_us = INFINITY, many_us = INFINITY;
    for (int i = 0; i < (job->trial ? 8 : 64); i++) {
        few_us = fmin(few_us, launch_us(&few));
        many_us = fmin(many_us, launch_us(&many));
    }
    churn_finish(&few);
    churn_finish(&many);
    if (many_us <= few_us) side_fail("the machine is too busy to time a kernel");
    return (many_us - few_us) / (MANY - FEW);
}
