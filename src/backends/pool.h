/* Threads that share a command's work on the host's cores. The CPU back end implements them. */
#pragma once

#include "backends/backend.h"
#include "base/host.h"

typedef struct pool pool;

/* Starts no thread yet, and lives as long as the process. Its threads stay on `cores`. If it is
 * `assisted`, waiting callers work too, wherever they run. */
pool *pool_create(uint32_t threads, const core_set *cores, bool assisted, falx_error **err);
bool pool_start(pool *p, work *w, falx_error **err);
void pool_assist(pool *p, const waiter *w);
