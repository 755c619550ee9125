/* Memory that processes share. */
#pragma once

#include "core/context.h"

/* As heap_alloc for the application, but with a driver allocation to itself. */
void *shareable_alloc(place *p, falx_memory_kind kind, size_t bytes, size_t alignment,
                      falx_error **err);
