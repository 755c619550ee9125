/* What the kernel and the cgroup let this process have of its host. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* How many threads keep `allowed` busy within the cgroup's quota. */
uint32_t host_thread_count(const cpu_set_t *allowed);
/* Physical memory, within the cgroup's limit. */
uint64_t host_memory_bytes(void);

/* False if this process can see the device file of no GPU. */
bool host_shows_gpu(void);

/* The index-th number on the first line of a file in /sys; -1 if there is none, as for "max". */
long sysfs_number(const char *folder, const char *name, int index);
