/* Memory that faults on the first byte outside it. */
#pragma once

#include <stddef.h>

/* Zeroed, and ending at a guard page. If `bytes` is a multiple of the page size, it also starts at
 * one. */
void *guarded_alloc(size_t bytes);
void guarded_free(void *memory, size_t bytes);
