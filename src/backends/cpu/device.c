/* The CPU as a device: its description, its parts and its memory. */
#include <stdlib.h>
#include <sys/mman.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/tuning.h"
#include "base/setting.h"

enum { MAX_THREADS = 4096, DOMAIN_COUNT = FALX_DOMAIN_L1_CACHE - FALX_DOMAIN_NUMA + 1 };

/* A compute unit is a thread. Its core matters only to sub-devices. */
typedef struct unit {
    long domains[DOMAIN_COUNT]; /* from the widest to the narrowest */
    int core;
} unit;

/* Contexts need nothing of their own, so this is the native context too. */
typedef struct cpu_device {
    pool *pool;
    uint32_t first_unit;
    uint32_t unit_count;
} cpu_device;

static core_set allowed;
static cpu_device whole;
static uint64_t memory_bytes;
static _Atomic uint64_t mapped_bytes;

static lock survey;
static unit *units; /* sorted so that each domain is a run; null until needed */

static bool count_threads(uint32_t *threads, falx_error **err) {
    if (!cores_allowed(&allowed))
        return fail_errno(err, FALX_RUNTIME, "cannot read the affinity mask");
    *threads = MIN(host_thread_count(&allowed), MAX_THREADS);
    return setting_number("FALX_THREADS", 1, MAX_THREADS, threads, err);
}

/* Work-items are the lanes, so kernels do best with scalars. half is computed as float. */
static void describe_vectors(cpu_level level, falx_device_info *info) {
    static const uint32_t lane_bytes[] = {
        [FALX_TYPE_I8] = 1,  [FALX_TYPE_I16] = 2, [FALX_TYPE_I32] = 4, [FALX_TYPE_I64] = 8,
        [FALX_TYPE_F16] = 4, [FALX_TYPE_F32] = 4, [FALX_TYPE_F64] = 8};
    uint32_t register_bytes = 16 << (level - CPU_SSE42);
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++)
        info->arithmetic[type] = (falx_arithmetic){1, register_bytes / lane_bytes[type]};
}

static const found_platform *discover(falx_error **err) {
    static found_device device;
    static const found_platform platform = {
        {.name = "falx CPU", .vendor = "falx", .version = FALX_VERSION}, &device, 1};
    if (!host_check_settings(err) || !count_threads(&whole.unit_count, err) ||
        !(whole.pool = pool_create(whole.unit_count, &allowed, true, err)))
        return NULL;

    memory_bytes = host_memory_bytes();
    device.native = (native_device *)&whole;
    device.target = cpu_host_target();
    device.info = (falx_device_info){
        .driver_version = FALX_VERSION,
        .architecture = host_level_name(device.target.level),
        .type = FALX_DEVICE_CPU,
        .features = FALX_FEATURE_FP16 | FALX_FEATURE_FP64 | FALX_FEATURE_ATOMIC64 |
                    FALX_FEATURE_DEVICE_MEMORY | FALX_FEATURE_HOST_MEMORY |
                    FALX_FEATURE_SHARED_MEMORY | FALX_FEATURE_INTEGRATED | FALX_FEATURE_IPC_MEMORY |
                    FALX_FEATURE_IPC_SIGNALS | FALX_FEATURE_HOST_ATOMICS |
                    FALX_FEATURE_ORDINARY_MEMORY,
        .compute_units = whole.unit_count,
        .sub_group_size = CPU_SUB_GROUP_SIZE,
        .other_sub_group_sizes = (2 * PTX_SUB_GROUP_SIZE - 1) & ~CPU_SUB_GROUP_SIZE,
        .max_group_size = MAX_GROUP_SIZE,
        .max_group_extent = {MAX_GROUP_SIZE, MAX_GROUP_SIZE, MAX_GROUP_SIZE},
        .max_argument_bytes = MAX_ARGUMENT_BYTES,
        .base_alignment = BASE_ALIGNMENT,
        .timer_resolution_ns = 1,
        .local_memory_bytes = LOCAL_MEMORY_BYTES,
        .global_memory_bytes = memory_bytes,
        .max_allocation_bytes = memory_bytes,
    };
    describe_vectors(device.target.level, &device.info);
    host_describe(&device.info);
    return &platform;
}

static native_context *open_device(native_device *device, falx_error **err) {
    (void)err;
    return (native_context *)device;
}

static void close_device(native_context *context) { (void)context; }

/* ---- Sub-devices ----------------------------------------------------------------------------- */

static int compare_units(const void *left, const void *right) {
    const unit *a = left;
    const unit *b = right;
    for (int d = 0; d < DOMAIN_COUNT; d++)
        if (a->domains[d] != b->domains[d]) return a->domains[d] < b->domains[d] ? -1 : 1;
    return a->core - b->core;
}

static const unit *units_of(const cpu_device *device) {
    lock_acquire(&survey);
    if (!units && (units = calloc(whole.unit_count, sizeof *units))) {
        int core = -1;
        for (unit *u = units; u < units + whole.unit_count; u++) {
            do core = (core + 1) % MAX_CORES;
            while (!CPU_ISSET_S(core, sizeof allowed, allowed.bits));
            u->core = core;
            for (falx_domain d = 0; d < DOMAIN_COUNT; d++)
                u->domains[d] = host_domain_id(core, FALX_DOMAIN_NUMA + d);
        }
        qsort(units, whole.unit_count, sizeof *units, compare_units);
    }
    const unit *own = units ? units + device->first_unit : NULL;
    lock_release(&survey);
    return own;
}

static size_t domains(native_device *native, falx_domain domain, uint32_t *counts) {
    const cpu_device *device = (cpu_device *)native;
    const unit *u = units_of(device);
    size_t d = domain - FALX_DOMAIN_NUMA;
    size_t groups = 0;
    for (uint32_t i = 0; u && i < device->unit_count; i++) {
        if (!i || u[i].domains[d] != u[i - 1].domains[d]) counts[groups++] = 0;
        counts[groups - 1]++;
    }
    return groups;
}

static bool carve(found_device *part, uint32_t first, uint32_t count, falx_error **err) {
    cpu_device shape = {NULL, ((cpu_device *)part->native)->first_unit + first, count};
    const unit *u = units_of(&shape);
    cpu_device *device = u ? malloc(sizeof *device) : NULL;
    if (!device) return fail_memory(err);
    core_set cores = {0};
    for (uint32_t i = 0; i < count; i++) CPU_SET_S(u[i].core, sizeof cores, cores.bits);
    if (!(shape.pool = pool_create(count, &cores, false, err))) return free(device), false;
    *device = shape;
    part->native = (native_device *)device;
    return true;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Keeps its own count, since the kernel would promise more than there is, and kill the process
 * when it came to use it. */
static void *allocate(native_context *context, falx_memory_kind kind, size_t bytes,
                      size_t alignment, falx_error **err) {
    (void)context, (void)kind;
    bool huge = bytes > HUGE_PAGE_BYTES;
    alignment = MAX(alignment, huge ? HUGE_PAGE_BYTES : 64 * KIB);
    size_t padded = bytes + alignment;
    char *mapping = MAP_FAILED;
    errno = ENOMEM;
    if ((mapped_bytes += bytes) <= memory_bytes)
        mapping = mmap(NULL, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        size_t others = mapped_bytes -= bytes;
        (void)fail_errno(err, FALX_NO_MEMORY, "%zu of %zu bytes are in use", others,
                         (size_t)memory_bytes);
        return NULL;
    }

    char *start = (char *)align_up((uintptr_t)mapping, alignment);
    if (start > mapping) munmap(mapping, (size_t)(start - mapping));
    munmap(start + bytes, (size_t)(mapping + padded - start) - bytes);
    madvise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return start;
}

static void deallocate(native_context *context, falx_memory_kind kind, void *memory, size_t bytes) {
    (void)context, (void)kind;
    munmap(memory, bytes);
    mapped_bytes -= bytes;
}

static void *import(native_context *context, void *memory, size_t bytes) {
    (void)context, (void)bytes;
    return (uintptr_t)memory % BASE_ALIGNMENT ? NULL : memory;
}

/* ---- Commands -------------------------------------------------------------------------------- */

static bool start(native_context *context, work *w, falx_error **err) {
    const kernel_facts *facts =
        w->command.kind == COMMAND_LAUNCH ? &w->command.launch.function->facts : NULL;
    if (facts && facts->stack_bytes > WORKER_STACK_BYTES - MIB)
        return fail(err, FALX_NO_MEMORY,
                    "kernel \"%s\" needs a stack of %zu bytes; the limit is %zu", facts->name,
                    (size_t)facts->stack_bytes, WORKER_STACK_BYTES - MIB);
    return pool_start(((cpu_device *)context)->pool, w, err);
}

static void assist(native_context *context, const waiter *w) {
    pool_assist(((cpu_device *)context)->pool, w);
}

static const device_ops devices = {
    .discover = discover,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .deallocate = deallocate,
    .import = import,
    .domains = domains,
    .carve = carve,
    .carves_any_run = true,
    .default_group_size = DEFAULT_GROUP_SIZE,
};

static const executor_ops executor = {command_weight, command_run, start, assist};

const backend cpu_backend = {
    .devices = &devices, .modules = &cpu_modules, .executor = &executor, .share = &cpu_share_ops};
