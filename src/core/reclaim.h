/* Putting off a release until the commands that may need the thing have finished. */
#pragma once

#include "core/context.h"

typedef struct deferred {
    void (*release)(struct deferred *deferred);
    struct deferred *next;
} deferred;

/* True if every queue is known to have finished all that it was given. */
bool reclaim_is_quiet(void);

/* Has `release` called, on any thread, once every command submitted so far has finished. Makes no
 * driver call and does not wait. */
void reclaim_later(deferred *d);

/* Calls `release`, now or later and on any thread, once all that has been handed to the streams of
 * `context` has finished. Does not wait. Commands that the core still holds are not covered: they
 * have references of their own. */
void reclaim_after_streams(const falx_context *context, deferred *d);

/* A release with a condition of its own, which may ask drivers but does not wait. */
typedef struct watched {
    deferred deferred;
    bool (*is_due)(struct watched *w);
} watched;

void reclaim_when_due(watched *w);

/* Makes the releases that are due. It may ask drivers how far they are, and does not wait. */
void reclaim_collect(void);

/* Waits for all releases put off so far. Gives up if the host holds them back for long, since the
 * caller may be what the host is waiting for. */
void reclaim_settle(void);

/* How many host tasks are running and host accesses are open. */
extern atomic_uint host_holds;
