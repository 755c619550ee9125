/* What the processor and the kernel say of this host's cores. */
#include <cpuid.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "backends/cpu/cpu.h"
#include "base/setting.h"

#define CORE_FOLDER "/sys/devices/system/cpu/cpu%d"
#define FIRST_CORE "/sys/devices/system/cpu/cpu0"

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
        if (numa) id = sysfs_number(folder, "cpulist", 0);
        else if (sysfs_number(folder, "level", 0) == level)
            id = sysfs_number(folder, "shared_cpu_list", 0);
    }
    globfree(&found);
    return id;
}

const char *host_level_name(cpu_level level) {
    if (level == CPU_AVX512) return "avx512";
    return level == CPU_AVX2 ? "avx2" : "sse4.2";
}

static bool read_level_cap(cpu_level *cap, falx_error **err) {
    const char *name = setting_text("FALX_CPU_ISA");
    for (cpu_level level = CPU_SSE42; name && level <= CPU_AVX512; level++)
        if (strcasecmp(name, host_level_name(level)) == 0) return *cap = level, true;
    return !name || fail(err, FALX_INVALID,
                         "FALX_CPU_ISA is \"%s\"; it must be sse4.2, avx2 or avx512", name);
}

static bool read_cache_bytes(uint32_t *bytes, falx_error **err) {
    return setting_number("FALX_CPU_CACHE_BYTES", 0, INT32_MAX, bytes, err);
}

target cpu_host_target(void) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
    cpu_level level = CPU_SSE42 + avx2 + avx512;
    cpu_level cap = CPU_AVX512;
    read_level_cap(&cap, NULL);
    return (target){TARGET_CPU, MIN(level, cap)};
}

bool host_check_settings(falx_error **err) {
    return read_level_cap(&(cpu_level){CPU_SSE42}, err) && read_cache_bytes(&(uint32_t){0}, err);
}

uint64_t host_cache_bytes(void) {
    uint32_t given = UINT32_MAX;
    if (read_cache_bytes(&given, NULL) && given != UINT32_MAX) return given;
    /* On AMD's processors sysconf adds up caches that no core shares. */
    long kib = sysfs_number(FIRST_CORE, "cache/index3/size", 0);
    if (kib <= 0) kib = sysfs_number(FIRST_CORE, "cache/index2/size", 0);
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

    long khz = sysfs_number(FIRST_CORE, "cpufreq/cpuinfo_max_freq", 0);
    info->clock_mhz = (uint32_t)(MAX(khz, 0) / 1000);
    info->cache_bytes = host_cache_bytes();
    info->cache_line_bytes = CACHE_LINE;
}
