/* What the kernel and the cgroup let this process have of its host. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* Linux refuses a mask with no room for every core that the machine could be given, and a
 * cpu_set_t has room for 1,024. This is the most that it can be built for. */
enum { MAX_CORES = 8192 };
typedef struct core_set {
    cpu_set_t bits[MAX_CORES / CPU_SETSIZE];
} core_set;

/* The calling thread's affinity. The first sets errno. */
bool cores_allowed(core_set *cores);
void cores_confine(const core_set *cores);

static inline uint32_t cores_count(const core_set *cores) {
    return (uint32_t)CPU_COUNT_S(sizeof *cores, cores->bits);
}

/* How many threads keep `allowed` busy within the cgroup's quota. */
uint32_t host_thread_count(const core_set *allowed);
/* Physical memory, within the cgroup's limit. */
uint64_t host_memory_bytes(void);

/* False if this process can see the device file of no GPU. */
bool host_shows_gpu(void);

/* The index-th number on the first line of a file in /sys; -1 if there is none, as for "max". */
long sysfs_number(const char *folder, const char *name, int index);
