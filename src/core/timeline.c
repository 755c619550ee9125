#include "core/timeline.h"

#include <stdlib.h>

static _Atomic(timeline *) timelines;

timeline *timeline_first(void) { return atomic_load_explicit(&timelines, memory_order_acquire); }

timeline *timeline_acquire(falx_queue *queue, falx_error **err) {
    for (timeline *t = timeline_first(); t; t = t->next) {
        if (!lock_try(&t->guard)) continue;
        bool vacant = !t->queue;
        if (vacant) t->queue = queue;
        lock_release(&t->guard);
        if (vacant) return t;
    }
    timeline *t = aligned_alloc(_Alignof(timeline), sizeof *t);
    if (!t) return fail_memory(err), NULL;
    *t = (timeline){.queue = queue, .next = timeline_first()};
    while (!atomic_compare_exchange_weak(&timelines, &t->next, t)) continue;
    return t;
}

void timeline_release(timeline *t) {
    lock_acquire(&t->guard);
    t->queue = NULL;
    timeline_complete(t, t->passed);
    lock_release(&t->guard);
}

void timeline_complete(timeline *t, uint64_t number) {
    uint64_t seen = t->completed;
    while (seen < number && !atomic_compare_exchange_weak(&t->completed, &seen, number)) continue;
}
