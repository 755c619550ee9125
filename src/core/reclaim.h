/* Putting off a release until the commands that may need the thing have finished. */
#pragma once

#include "core/context.h"

typedef struct deferred {
    void (*release)(struct deferred *deferred);
    struct deferred *next;
} deferred;

/* Calls `release`, now or later and on any thread, once all that has been handed to the streams of
 * `context` has finished. Does not wait. Commands that the core still holds are not covered: they
 * have references of their own. */
void reclaim_after_streams(const falx_context *context, deferred *deferred);
