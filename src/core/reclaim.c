/* A release that must wait is put behind a horizon: the count of submitted commands of each busy
 * queue. Horizons are released in the order in which they were made, so one need not repeat what an
 * earlier one says. Where many queues are busy, it excuses them from those that follow. */
#include "core/reclaim.h"

#include <stdlib.h>

#include "core/queue.h"

#define SETTLE_POLL (200 * MICROSECOND)
#define SETTLE_PATIENCE (10 * SECOND)

typedef struct horizon {
    struct horizon *next;
    deferred *releases;
    bool excuses;
    size_t count; /* of the tallies that are not known to be reached */
    tally tallies[];
} horizon;

atomic_uint host_holds;

static lock guard;
static horizon *oldest;
static horizon *newest;
static deferred *unnoted; /* there was no memory for their horizon; a later one serves */
static atomic_bool pending;
static atomic_size_t excusing; /* horizons that stand for busy queues which are not listed */
static _Atomic uint64_t horizons_made;
static _Atomic uint64_t horizons_released;

/* The list is gone through at each wait, and when it has doubled. */
enum { WATCH_SLACK = 64 };
static lock watching;
static deferred *watchlist;
static atomic_size_t watched_count;
static size_t watched_left;
static _Atomic uint64_t watched_released;

static bool is_busy(const timeline *t) { return t->completed < t->submitted; }

bool reclaim_is_quiet(void) {
    for (const timeline *t = timeline_first(); t; t = t->next)
        if (is_busy(t)) return false;
    return !excusing;
}

static horizon *horizon_now(void) {
    size_t room = 2;
    horizon *h = malloc(sizeof *h + room * sizeof(tally));
    if (!h) return NULL;
    *h = (horizon){0};
    for (timeline *t = timeline_first(); t; t = t->next) {
        if (!is_busy(t)) continue;
        if (h->count == room) {
            horizon *grown = realloc(h, sizeof *h + (room *= 2) * sizeof(tally));
            if (!grown) return free(h), NULL;
            h = grown;
        }
        h->tallies[h->count++] = (tally){t, t->submitted};
    }
    return h;
}

/* With the lock held. */
static void note_unnoted(void) {
    horizon *h = unnoted ? horizon_now() : NULL;
    if (!h) return;
    h->excuses = h->count > FEW_TIMELINES;
    if (h->excuses) {
        excusing++;
        timelines_excuse(h->tallies, h->count);
    }
    h->releases = unnoted;
    unnoted = NULL;
    *(oldest ? &newest->next : &oldest) = h;
    newest = h;
    horizons_made++;
}

void reclaim_later(deferred *d) {
    lock_acquire(&guard);
    d->next = unnoted;
    unnoted = d;
    note_unnoted();
    atomic_store_explicit(&pending, true, memory_order_relaxed);
    lock_release(&guard);
}

void reclaim_after_streams(const falx_context *context, deferred *d) {
    if (!context->devices[0]->backend->streams || reclaim_is_quiet()) {
        d->release(d);
        return;
    }
    reclaim_later(d);
    reclaim_collect();
}

/* A timeline that has not come as far as the horizon, or null. */
static timeline *laggard(horizon *h) {
    for (; h->count; h->count--) {
        const tally *last = &h->tallies[h->count - 1];
        timeline *t = last->timeline;
        if (!timeline_reached(t, &t->completed, last->submitted)) return t;
    }
    return NULL;
}

/* True if asking its driver moved the timeline on. */
static bool refresh(timeline *t) {
    uint64_t before = t->completed;
    lock_acquire(&t->guard);
    if (t->queue) queue_poll(t->queue);
    lock_release(&t->guard);
    return t->completed != before;
}

static void collect_horizons(void) {
    while (atomic_load_explicit(&pending, memory_order_relaxed)) {
        lock_acquire(&guard);
        note_unnoted();
        horizon *h = oldest;
        timeline *behind = h ? laggard(h) : NULL;
        if (h && !behind) {
            oldest = h->next;
            if (h->excuses) excusing--;
        }
        atomic_store_explicit(&pending, oldest || unnoted, memory_order_relaxed);
        lock_release(&guard);

        if (!h || (behind && !refresh(behind))) return;
        if (behind) continue;
        for (deferred *d = h->releases, *next; d; d = next) {
            next = d->next;
            d->release(d);
        }
        free(h);
        horizons_released++;
    }
}

void reclaim_when_due(watched *w) {
    lock_acquire(&watching);
    w->deferred.next = watchlist;
    watchlist = &w->deferred;
    bool grown = ++watched_count > 2 * watched_left + WATCH_SLACK;
    lock_release(&watching);
    if (grown) reclaim_collect();
}

/* Holds the lock throughout, so that a wait cannot return while another thread is still making a
 * release that was due by then. */
static void collect_watched(void) {
    lock_acquire(&watching);
    for (deferred **link = &watchlist, *d; (d = *link);) {
        watched *w = CONTAINER_OF(d, watched, deferred);
        if (!w->is_due(w)) {
            link = &d->next;
            continue;
        }
        *link = d->next;
        d->release(d);
        watched_count--;
        watched_released++;
    }
    watched_left = watched_count;
    lock_release(&watching);
}

/* A release may come back here, and then finds nothing to do. */
void reclaim_collect(void) {
    static _Thread_local bool collecting;
    if ((!watched_count && !pending) || collecting) return;
    collecting = true;
    if (watched_count) collect_watched();
    collecting = false;
    collect_horizons();
}

void reclaim_settle(void) {
    reclaim_collect();
    uint64_t goal = horizons_made;
    uint64_t watch_goal = watched_count + watched_released;
    for (uint64_t since = clock_now(); horizons_released < goal || watched_released < watch_goal;
         reclaim_collect()) {
        if (!host_holds) since = clock_now();
        else if (clock_now() - since > SETTLE_PATIENCE) return;
        thread_sleep(SETTLE_POLL);
    }
}
