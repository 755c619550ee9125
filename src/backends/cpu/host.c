/* What the processor, the kernel and the cgroup say of this host. */
#include <cpuid.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/cpu/cpu.h"

#define CORE_FOLDER "/sys/devices/system/cpu/cpu%d"
#define FIRST_CORE "/sys/devices/system/cpu/cpu0"
#define CGROUP_ROOT "/sys/fs/cgroup"

/* The index-th number on the first line of a file; -1 if there is none, as for "max". */
static long number_in(const char *folder, const char *name, int index) {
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
    long quota = number_in(folder, "cpu.max", 0);
    long period = quota > 0 ? number_in(folder, "cpu.max", 1) : -1;
    if (quota <= 0 && (quota = number_in(folder, "cpu.cfs_quota_us", 0)) > 0)
        period = number_in(folder, "cpu.cfs_period_us", 0);
    return period > 0 ? (long)divide_up((uint64_t)quota, (uint64_t)period) : -1;
}

static long memory_limit(const char *folder) {
    long limit = number_in(folder, "memory.max", 0);
    return limit > 0 ? limit : number_in(folder, "memory.limit_in_bytes", 0);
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

uint32_t host_thread_count(const cpu_set_t *allowed) {
    return (uint32_t)within_cgroups((uint64_t)CPU_COUNT(allowed), "cpu", core_limit);
}

uint64_t host_memory_bytes(void) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return within_cgroups(physical, "memory", memory_limit);
}

/* The first core of the domain stands for it. */
long host_domain_id(int core, falx_domain domain) {
    char pattern[64];
    bool numa = domain == FALX_DOMAIN_NUMA;
    snprintf(pattern, sizeof pattern,
             numa ? CORE_FOLDER "/node[0-9]*" : CORE_FOLDER "/cache/index*", core);
    glob_t found = {0};
    long id = -1;
    long level = 1 + FALX_DOMAIN_L1_CACHE - (long)domain;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; id < 0 && i < found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i];
        if (numa) id = number_in(folder, "cpulist", 0);
        else if (number_in(folder, "level", 0) == level)
            id = number_in(folder, "shared_cpu_list", 0);
    }
    globfree(&found);
    return id;
}

const char *host_level_name(cpu_level level) {
    if (level == CPU_AVX512) return "avx512";
    return level == CPU_AVX2 ? "avx2" : "sse4.2";
}

target cpu_host_target(void) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    cpu_level level = CPU_SSE42 + avx2 + avx512;
    const char *cap = getenv("FALX_CPU_ISA");
    for (cpu_level lower = CPU_SSE42; cap && lower < level; lower++)
        if (strcmp(cap, host_level_name(lower)) == 0) level = lower;
    return (target){TARGET_CPU, level};
}

uint64_t host_cache_bytes(void) {
    const char *text = getenv("FALX_CPU_CACHE_BYTES");
    if (text && *text) return strtoull(text, NULL, 10);
    /* On AMD's processors sysconf adds up caches that no core shares. */
    long kib = number_in(FIRST_CORE, "cache/index3/size", 0);
    if (kib <= 0) kib = number_in(FIRST_CORE, "cache/index2/size", 0);
    return kib > 0 ? (uint64_t)kib * KIB : (uint64_t)MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), 0);
}

void host_describe(falx_device_info *info) {
    static unsigned brand[13];
    for (unsigned i = 0, *word = brand; i < 3; i++, word += 4)
        __cpuid(0x80000002 + i, word[0], word[1], word[2], word[3]);
    char *name = (char *)brand;
    for (char *end = name + strlen(name); end > name && end[-1] == ' ';) *--end = '\0';
    info->name = name + strspn(name, " ");

    info->vendor = "unknown";
    if (__builtin_cpu_is("intel")) info->vendor = "Intel", info->vendor_id = 0x8086;
    if (__builtin_cpu_is("amd")) info->vendor = "AMD", info->vendor_id = 0x1022;

    long khz = number_in(FIRST_CORE, "cpufreq/cpuinfo_max_freq", 0);
    info->clock_mhz = (uint32_t)(MAX(khz, 0) / 1000);
    info->cache_bytes = host_cache_bytes();
    info->cache_line_bytes = CACHE_LINE;
}
