/* How far each queue has come, readable without a lock.
 *
 * A command is submitted; it passes when the core is done with it; it is complete when the device
 * is too. The last two differ only on streams. Each count covers a prefix of the queue's commands.
 * Timelines are never freed, and a later queue carries on from the counts that it finds.
 */
#pragma once

#include "base/sync.h"
#include "base/util.h"

typedef struct timeline {
    _Alignas(CACHE_LINE) _Atomic uint64_t submitted;
    atomic_bool listed;
    _Alignas(CACHE_LINE) _Atomic uint64_t passed;
    _Atomic uint64_t completed;
    _Alignas(CACHE_LINE) _Atomic(struct timeline *) next;
    struct timeline *next_vacant;
    uint64_t excused; /* during timelines_excuse */
    lock guard;       /* while it is held, `queue` stays alive */
    falx_queue *queue;
} timeline;

timeline *timeline_acquire(falx_queue *queue, falx_error **err);
/* All that was submitted is complete. */
void timeline_release(timeline *t);

/* A longer list is worth pruning. */
enum { FEW_TIMELINES = 8 };

/* The first of a list that has every busy timeline that is not excused, and few others. It may be
 * followed at any time, and then may show one twice. */
timeline *timeline_first(void);

/* How many commands a timeline had been given. */
typedef struct tally {
    timeline *timeline;
    uint64_t submitted;
} tally;

/* Keeps these off the list until they are given more. The caller watches them meanwhile. */
void timelines_excuse(const tally *tallies, size_t count);

void timeline_list(timeline *t);

/* Counts one more command as submitted, and returns the count. */
static inline uint64_t timeline_submit(timeline *t) {
    uint64_t count = ++t->submitted;
    if (!t->listed) timeline_list(t);
    return count;
}

/* True once `count` has reached a `submitted` read earlier. A refused command takes its number
 * back, so that one may have been too high. */
static inline bool timeline_reached(const timeline *t, const _Atomic uint64_t *count,
                                    uint64_t number) {
    uint64_t now = *count;
    return now >= number || now >= t->submitted;
}

/* Raises `completed`. */
void timeline_complete(timeline *t, uint64_t number);
