#include "core/lease.h"

#include "core/reclaim.h"

#define POLL_NS (50 * MICROSECOND)

/* It polls, so that no other release need look for a waiter. */
void lease_outlast(const object *o) {
    for (reclaim_collect(); o->references > 1; reclaim_collect()) thread_sleep(POLL_NS);
}
