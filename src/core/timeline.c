/* A free looks at every listed timeline, so idle ones are taken off the list now and then, and
 * their next command puts them back. One that is taken off keeps its link, and comes back at the
 * front, so a reader that stands on it still meets all that have stayed. */
#include "core/timeline.h"

#include <stdlib.h>

static lock listing; /* of changes to both lists */
static _Atomic(timeline *) listed;
static atomic_size_t listed_count;
static timeline *vacant;

void timeline_list(timeline *t) {
    lock_acquire(&listing);
    if (!t->listed) {
        t->next = listed;
        listed = t;
        listed_count++;
        t->listed = true;
    }
    lock_release(&listing);
}

static bool needs_listing(const timeline *t) {
    uint64_t completed = t->completed;
    return MAX(completed, t->excused) < t->submitted;
}

/* The flag is cleared before the last look at the counts. So either that sees a new command, or the
 * command's submitter sees the flag. */
static bool try_to_unlist(timeline *t) {
    if (needs_listing(t)) return false;
    t->listed = false;
    if (!needs_listing(t)) return true;
    t->listed = true;
    return false;
}

/* With the lock held. */
static void prune(void) {
    for (_Atomic(timeline *) *link = &listed; *link;) {
        timeline *t = *link;
        if (!try_to_unlist(t)) {
            link = &t->next;
            continue;
        }
        *link = t->next;
        listed_count--;
    }
}

void timelines_excuse(const tally *tallies, size_t count) {
    lock_acquire(&listing);
    for (size_t i = 0; i < count; i++) tallies[i].timeline->excused = tallies[i].submitted;
    prune();
    for (size_t i = 0; i < count; i++) tallies[i].timeline->excused = 0;
    lock_release(&listing);
}

timeline *timeline_first(void) {
    static atomic_uint visits;
    if (listed_count > FEW_TIMELINES && ++visits % FEW_TIMELINES == 0 && lock_try(&listing)) {
        prune();
        lock_release(&listing);
    }
    return listed;
}

timeline *timeline_acquire(falx_queue *queue, falx_error **err) {
    lock_acquire(&listing);
    timeline *t = vacant;
    if (t) vacant = t->next_vacant;
    lock_release(&listing);
    if (!t) {
        if (!(t = aligned_alloc(_Alignof(timeline), sizeof *t))) return fail_memory(err), NULL;
        *t = (timeline){0};
    }
    lock_acquire(&t->guard);
    t->queue = queue;
    lock_release(&t->guard);
    return t;
}

void timeline_release(timeline *t) {
    lock_acquire(&t->guard);
    t->queue = NULL;
    timeline_complete(t, t->passed);
    lock_release(&t->guard);
    lock_acquire(&listing);
    t->next_vacant = vacant;
    vacant = t;
    lock_release(&listing);
}

void timeline_complete(timeline *t, uint64_t number) {
    uint64_t seen = t->completed;
    while (seen < number && !atomic_compare_exchange_weak(&t->completed, &seen, number)) continue;
}
