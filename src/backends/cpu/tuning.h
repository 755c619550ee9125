/* The CPU back end's constants. Costs are in the compiler's unit, simple instructions for one
 * work-item; vector code gets through up to a hundred of them in a nanosecond. */
#pragma once

#include "base/sync.h"
#include "base/util.h"

/* What a kernel may use of a stack that the pool did not make. */
#define CALLER_STACK_BYTES (32 * KIB)
/* Only reserved: a page takes memory when a kernel first touches it. */
#define WORKER_STACK_BYTES (64 * MIB)

/* Starting a work-group, or a row of a copy, costs about as much as this much work. */
#define GROUP_COST 128
#define BYTES_PER_COST 1

/* Taking a tile costs up to 100 ns, so one should hold more work than that. */
#define TILE_COST 16384
/* At the end of a command, threads wait for half a tile on average. */
#define TILES_PER_THREAD 32
/* A thread takes this fraction of what is left of a share at once. */
#define PARTS_OF_REST 3
/* memcpy bypasses the cache only for large pieces. */
#define COPY_TILE_BYTES (8 * MIB)

/* Waking a thread takes tens of microseconds, so an idle one spins for about as long. It spins
 * longer while others finish a command, since the next is then likely to follow. */
#define SPIN_NS (50 * MICROSECOND)
#define SPIN_BUSY_NS MILLISECOND
/* From then on it lets other threads have the core between looks. */
#define YIELD_AFTER_NS (10 * MICROSECOND)
/* A thread that has finished its share waits a few microseconds before it takes from the others. A
 * tile that changes cores runs several times slower, and again when it comes back. */
#define PATIENT_SPINS_PER_THREAD 20
#define MOST_PATIENT_SPINS 320
/* After every so many posts it does not wait. */
#define POSTS_PER_ROUND 64
/* How long work goes without a waiting caller before a thread takes the caller's seat. */
#define NEGLECT_NS (2 * MILLISECOND)

/* Items in a group of a kernel that cannot tell: long enough to hide the start of a group. */
#define DEFAULT_GROUP_SIZE 4096
/* Kernels assume no more of global memory, so whatever malloc gives can be used in place. */
#define BASE_ALIGNMENT 16
#define LOCAL_MEMORY_BYTES MIB
#define HUGE_PAGE_BYTES (2 * MIB)
