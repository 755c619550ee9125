/* Memory pools. falx's own heap does the pooling, so one of these keeps accounts: which allocations
 * are its own, how much they take, and how much they may. */
#pragma once

#include "door.h"

struct ur_usm_pool_handle_t_ {
    atomic_uint references; /* one is each allocation's */
    falx_alloc_flags alloc_flags;
    bool zeroed;
    ur_context_handle_t context;
    ur_device_handle_t device; /* of a default pool, which its context owns */
    ur_usm_pool_handle_t next;
    size_t limit; /* zero for none */
    size_t threshold, used, used_high, reserved_high;
};

/* `pool` may be null. The memory is not yet zeroed. */
ur_result_t allocate(ur_context_handle_t context, ur_device_handle_t device, falx_memory_kind kind,
                     size_t alignment, ur_usm_pool_handle_t pool, size_t bytes, void **pointer);

/* Counts a new allocation, unless it would take the pool past its limit. */
ur_result_t pool_add(ur_usm_pool_handle_t pool, const void *pointer, size_t bytes);

/* These two take the start of any allocation, and cost next to nothing while no pool is in use. */
void pool_remove(const void *pointer);
ur_usm_pool_handle_t pool_of(const void *pointer);
