#include "base/host.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

long sysfs_number(const char *folder, const char *name, int index) {
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file) return -1;
    char *at = fgets(text, sizeof text, file);
    fclose(file);
    long number = -1;
    for (char *end = NULL; at && index-- >= 0; at = end) {
        number = strtol(at, &end, 10);
        if (end == at) return -1;
    }
    return number;
}

/* The limits of one cgroup, in either version of the interface; not positive if it has none. */
static long core_limit(const char *folder) {
    long quota = sysfs_number(folder, "cpu.max", 0);
    long period = quota > 0 ? sysfs_number(folder, "cpu.max", 1) : -1;
    if (quota <= 0 && (quota = sysfs_number(folder, "cpu.cfs_quota_us", 0)) > 0)
        period = sysfs_number(folder, "cpu.cfs_period_us", 0);
    return period > 0 ? (long)divide_up((uint64_t)quota, (uint64_t)period) : -1;
}

static long memory_limit(const char *folder) {
    long limit = sysfs_number(folder, "memory.max", 0);
    return limit > 0 ? limit : sysfs_number(folder, "memory.limit_in_bytes", 0);
}

/* The lowest of `most` and the limits of this process's cgroups and their ancestors. */
static uint64_t within_cgroups(uint64_t most, const char *controller,
                               long (*limit_of)(const char *)) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return most;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !strstr(controllers, controller))) continue;
        char folder[PATH_MAX - 64];
        snprintf(folder, sizeof folder, CGROUP_ROOT "/%s%s/", controllers, strsep(&rest, "\n"));
        for (char *slash; (slash = strrchr(folder + strlen(CGROUP_ROOT), '/'));) {
            *slash = '\0';
            long limit = limit_of(folder);
            if (limit > 0) most = MIN(most, (uint64_t)limit);
        }
    }
    fclose(file);
    return most;
}

bool cores_allowed(core_set *cores) {
    return sched_getaffinity(0, sizeof *cores, cores->bits) == 0;
}
void cores_confine(const core_set *cores) { sched_setaffinity(0, sizeof *cores, cores->bits); }

uint32_t host_thread_count(const core_set *allowed) {
    return (uint32_t)within_cgroups(cores_count(allowed), "cpu", core_limit);
}

uint64_t host_memory_bytes(void) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return within_cgroups(physical, "memory", memory_limit);
}

/* Those of DRM, AMD's ROCm, NVIDIA, and Windows' subsystem. */
bool host_shows_gpu(void) {
    static const char *const paths[] = {"/dev/dri", "/dev/kfd", "/dev/nvidiactl", "/dev/dxg"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (access(paths[i], F_OK) == 0) return true;
    return false;
}
