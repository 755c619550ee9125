/* Event times over hours, on a clock that the test sets. The stand-in's drifts against it. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#include "common.h"

#define SECOND UINT64_C(1000000000)

static atomic_uint_fast64_t now = 1000 * SECOND;

/* Replaces libc's, for falx and the stand-in alike. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC) return (int)syscall(SYS_clock_gettime, clock, time);
    uint64_t ns = now;
    *time = (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
    return 0;
}

typedef struct sample {
    falx_event *event;
    uint64_t truth;
} sample;

static sample sample_after(falx_queue *queue, uint64_t delay) {
    sample taken = {.truth = now += delay};
    falx_barrier(queue, FALX_SYNC(.event = &taken.event), &err);
    falx_event_wait(taken.event, &err);
    return taken;
}

static uint64_t time_of(sample taken) {
    uint64_t ns = falx_event_time(taken.event, FALX_TIME_END, &err);
    falx_event_release(taken.event);
    assert_ok();
    return ns;
}

/* QUE-7 */
TEST(times_follow_the_hosts_clock_without_jumps) {
    falx_queue *queue = test_queue(FALX_QUEUE_PROFILING);
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        sample first = sample_after(queue, i % 100 ? test_random(&seed) % SECOND : 3600 * SECOND);
        uint64_t start = time_of(first), end = time_of(sample_after(queue, 700));
        assert_in_range(end - start, 700 - 250, 700 + 250);
        assert_in_range(start, first.truth - 200000, first.truth + 200000);
    }
}

/* QUE-7 */
TEST(short_gaps_survive_being_asked_about_hours_later) {
    falx_queue *queue = test_queue(FALX_QUEUE_PROFILING);
    sample pairs[8][2];
    for (int i = 0; i < 8; i++) {
        pairs[i][0] = sample_after(queue, 3600 * SECOND);
        pairs[i][1] = sample_after(queue, 700);
    }
    for (int i = 0; i < 8; i++) {
        uint64_t end = time_of(pairs[i][1]), start = time_of(pairs[i][0]);
        assert_in_range(end - start, 700 - 250, 700 + 250);
    }
}
