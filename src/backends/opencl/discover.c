/* Finding platforms and devices, and what each can do. */
#include <stdio.h>

#include "backends/opencl/internal.h"
#include "base/arena.h"

enum { OLDEST_VERSION = 12, NVIDIA_VENDOR_ID = 0x10de };

/* What falx's compiler writes, unless a kernel needs more. */
#define SPIRV_VERSION "SPIR-V_1.2"

/* All that is found, which lives as long as the process. */
static arena findings;

uint64_t opencl_device_number(cl_device_id device, cl_device_info name) {
    uint64_t value = 0; /* A narrower answer fills the low bytes. */
    return CL_GET(NULL, &value, clGetDeviceInfo, device, name) ? value : 0;
}

static const char *device_text(cl_device_id device, cl_device_info name, falx_error **err) {
    char *text = CL_GET_ALL(err, clGetDeviceInfo, device, name);
    return text ? arena_adopt(&findings, text, err) : NULL;
}

static const char *platform_text(cl_platform_id platform, cl_platform_info name, falx_error **err) {
    char *text = CL_GET_ALL(err, clGetPlatformInfo, platform, name);
    return text ? arena_adopt(&findings, text, err) : NULL;
}

static bool lists(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && (at = strstr(at, word)); at += length)
        if (at[length] == ' ' || !at[length]) return true;
    return false;
}

/* ---- Devices --------------------------------------------------------------------------------- */

static bool check_usable(opencl_device *device, const char *name, falx_error **err) {
    const char *version = device_text(device->handle, CL_DEVICE_VERSION, err);
    if (!version) return false;
    char *rest = NULL;
    device->version = 10 * (unsigned)strtoul(version + strcspn(version, " "), &rest, 10);
    if (*rest == '.') device->version += (unsigned)strtoul(rest + 1, NULL, 10);
    if (device->version < OLDEST_VERSION)
        return fail(err, FALX_UNSUPPORTED, "%s has \"%s\"; falx needs OpenCL 1.2", name, version);
    static const struct {
        cl_device_info name;
        cl_uint needed;
        const char *otherwise;
    } needs[] = {
        {CL_DEVICE_AVAILABLE, CL_TRUE, "is not available, its driver says"},
        {CL_DEVICE_COMPILER_AVAILABLE, CL_TRUE, "has no compiler"},
        {CL_DEVICE_ENDIAN_LITTLE, CL_TRUE, "is big-endian"},
        {CL_DEVICE_ADDRESS_BITS, 64, "lacks 64-bit addresses"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        cl_uint value = 0;
        if (!CL_GET(err, &value, clGetDeviceInfo, device->handle, needs[i].name)) return false;
        if (value != needs[i].needed)
            return fail(err, FALX_UNSUPPORTED, "%s %s", name, needs[i].otherwise);
    }
    return true;
}

/* Extensions answer some queries of later versions, while the driver's table has no such calls. */
static bool has_calls_of(const opencl_device *device, unsigned version) {
    return opencl.is_modern && device->version >= version;
}

static memory_model learn_memory(opencl_device *device, const char *extensions) {
    cl_device_id id = device->handle;
    uint64_t svm =
        has_calls_of(device, 20) ? opencl_device_number(id, CL_DEVICE_SVM_CAPABILITIES) : 0;
    device->reaches_host = svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
    device->platform->uses_host_memory &= device->is_cpu && device->reaches_host;
    if (has_calls_of(device, 20) && device->platform->calls.has_usm &&
        lists(extensions, "cl_intel_unified_shared_memory") &&
        opencl_device_number(id, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL)) {
        uint64_t shared =
            opencl_device_number(id, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL);
        device->shares_concurrently = shared & CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL;
        device->reaches_host |=
            opencl_device_number(id, CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL) != 0;
        return MODEL_USM;
    }
    if (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) return MODEL_FINE_SVM;
    return svm ? MODEL_COARSE_SVM : MODEL_BUFFERS;
}

static falx_features memory_features(const opencl_device *device) {
    memory_model model = device->platform->model;
    if (model < MODEL_FINE_SVM) return model == MODEL_BUFFERS ? 0 : FALX_FEATURE_DEVICE_MEMORY;
    bool integrated = opencl_device_number(device->handle, CL_DEVICE_HOST_UNIFIED_MEMORY);
    bool atomics = model == MODEL_USM &&
                   opencl_device_number(device->handle, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) &
                       CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    return FALX_FEATURE_DEVICE_MEMORY | FALX_FEATURE_HOST_MEMORY | FALX_FEATURE_SHARED_MEMORY |
           (integrated ? FALX_FEATURE_INTEGRATED : 0) | (atomics ? FALX_FEATURE_HOST_ATOMICS : 0) |
           (device->reaches_host ? FALX_FEATURE_ORDINARY_MEMORY : 0);
}

static falx_features other_features(cl_device_id id, const char *extensions) {
    falx_features features = 0;
    if (lists(extensions, "cl_khr_fp16")) features |= FALX_FEATURE_FP16;
    if (lists(extensions, "cl_khr_fp64")) features |= FALX_FEATURE_FP64;
    if (lists(extensions, "cl_khr_int64_base_atomics")) features |= FALX_FEATURE_ATOMIC64;
    if (opencl_device_number(id, CL_DEVICE_ERROR_CORRECTION_SUPPORT))
        features |= FALX_FEATURE_ERROR_CORRECTION;
    return features;
}

static falx_float_flags float_flags(uint64_t given) {
#define FLAG(theirs, ours) (given & CL_FP_##theirs ? FALX_FLOAT_##ours : 0)
    return FLAG(DENORM, SUBNORMALS) | FLAG(INF_NAN, INF_NAN) | FLAG(FMA, FMA) |
           FLAG(ROUND_TO_NEAREST, ROUND_TO_NEAREST) | FLAG(ROUND_TO_ZERO, ROUND_TO_ZERO) |
           FLAG(ROUND_TO_INF, ROUND_TO_INF) | FLAG(SOFT_FLOAT, SOFTWARE) |
           FLAG(CORRECTLY_ROUNDED_DIVIDE_SQRT, EXACT_DIVIDE_SQRT);
}

static void read_arithmetic(cl_device_id id, falx_device_info *info) {
#define WIDTHS(type) CL_DEVICE_PREFERRED_VECTOR_WIDTH_##type, CL_DEVICE_NATIVE_VECTOR_WIDTH_##type
    static const struct {
        cl_device_info preferred, native, flags;
    } queries[] = {
        [FALX_TYPE_I8] = {WIDTHS(CHAR)},
        [FALX_TYPE_I16] = {WIDTHS(SHORT)},
        [FALX_TYPE_I32] = {WIDTHS(INT)},
        [FALX_TYPE_I64] = {WIDTHS(LONG)},
        [FALX_TYPE_F16] = {WIDTHS(HALF), CL_DEVICE_HALF_FP_CONFIG},
        [FALX_TYPE_F32] = {WIDTHS(FLOAT), CL_DEVICE_SINGLE_FP_CONFIG},
        [FALX_TYPE_F64] = {WIDTHS(DOUBLE), CL_DEVICE_DOUBLE_FP_CONFIG},
    };
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++) {
        falx_arithmetic *a = &info->arithmetic[type];
        a->preferred_width = (uint32_t)opencl_device_number(id, queries[type].preferred);
        a->native_width = (uint32_t)opencl_device_number(id, queries[type].native);
        if (queries[type].flags)
            a->flags = float_flags(opencl_device_number(id, queries[type].flags));
    }
}

static falx_order strongest_order(uint64_t given, falx_order least) {
    if (given & CL_DEVICE_ATOMIC_ORDER_SEQ_CST) return FALX_ORDER_SEQ_CST;
    return given & CL_DEVICE_ATOMIC_ORDER_ACQ_REL ? FALX_ORDER_ACQ_REL : least;
}

static bool language_has(cl_device_id id, const char *feature) {
    cl_name_version features[256] = {0};
    if (!CL_GET(NULL, &features, clGetDeviceInfo, id, CL_DEVICE_OPENCL_C_FEATURES)) return false;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (strcmp(features[i].name, feature) == 0) return true;
    return false;
}

/* PoCL 3.1 claims the scope of all devices, which its OpenCL C cannot name. */
static falx_scope widest_scope(cl_device_id id, uint64_t given) {
    if ((given & CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES) &&
        language_has(id, "__opencl_c_atomic_scope_all_devices"))
        return FALX_SCOPE_SYSTEM;
    return given & CL_DEVICE_ATOMIC_SCOPE_DEVICE ? FALX_SCOPE_DEVICE : FALX_SCOPE_WORK_GROUP;
}

/* Only OpenCL 3.0 has the queries. 2.x has everything, and 1.2 the least that 3.0 allows. */
static falx_atomics read_atomics(const opencl_device *device) {
    if (device->version / 10 == 2) return FULL_ATOMICS;
    cl_device_id id = device->handle;
    uint64_t operations = 0, fences = 0;
    if (device->version >= 30) {
        operations = opencl_device_number(id, CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES);
        fences = opencl_device_number(id, CL_DEVICE_ATOMIC_FENCE_CAPABILITIES);
    }
    return (falx_atomics){strongest_order(operations, FALX_ORDER_RELAXED),
                          widest_scope(id, operations), strongest_order(fences, FALX_ORDER_ACQ_REL),
                          widest_scope(id, fences)};
}

/* Without Intel's list only a kernel has a sub-group size, and the others are the nearest that a
 * device tells. */
static void read_sub_group_sizes(cl_device_id id, falx_device_info *info) {
    size_t listed[16] = {0};
    uint64_t width = 0;
    CL_GET(NULL, &listed, clGetDeviceInfo, id, CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    for (size_t i = 0; i < COUNT_OF(listed); i++) {
        width = MAX(width, listed[i]);
        if (is_power_of_two(listed[i])) info->other_sub_group_sizes |= (uint32_t)listed[i];
    }
    if (!width) width = opencl_device_number(id, CL_DEVICE_WARP_SIZE_NV);
    if (!width) width = opencl_device_number(id, CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    info->sub_group_size = (uint32_t)MIN(MAX(width, 1), 64);
    info->other_sub_group_sizes &= ~info->sub_group_size;
}

static bool read_limits(cl_device_id id, falx_device_info *info, falx_error **err) {
    size_t group = 0, parameters = 0;
    cl_uint alignment_bits = 0;
    if (!CL_GET(err, &info->compute_units, clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS) ||
        !CL_GET(err, &group, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE) ||
        !CL_GET(err, &parameters, clGetDeviceInfo, id, CL_DEVICE_MAX_PARAMETER_SIZE) ||
        !CL_GET(err, &alignment_bits, clGetDeviceInfo, id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) ||
        !CL_GET(err, &info->local_memory_bytes, clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE) ||
        !CL_GET(err, &info->global_memory_bytes, clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE) ||
        !CL_GET(err, &info->max_allocation_bytes, clGetDeviceInfo, id,
                CL_DEVICE_MAX_MEM_ALLOC_SIZE))
        return false;
    size_t extents[8] = {0}; /* A device has at least three dimensions. */
    if (!CL_GET(err, &extents, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES)) return false;
    for (int d = 0; d < 3; d++)
        info->max_group_extent[d] = (uint32_t)MIN(extents[d], MAX_GROUP_SIZE);
    info->max_group_size = (uint32_t)MIN(group, MAX_GROUP_SIZE);
    info->max_argument_bytes = (uint32_t)MIN(parameters, MAX_ARGUMENT_BYTES);
    info->base_alignment = MAX(alignment_bits / 8, LOCAL_ALIGNMENT);

    read_sub_group_sizes(id, info);
    info->vendor_id = (uint32_t)opencl_device_number(id, CL_DEVICE_VENDOR_ID);
    info->clock_mhz = (uint32_t)opencl_device_number(id, CL_DEVICE_MAX_CLOCK_FREQUENCY);
    info->cache_line_bytes =
        (uint32_t)opencl_device_number(id, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE);
    info->cache_bytes = opencl_device_number(id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    info->timer_resolution_ns =
        (uint32_t)opencl_device_number(id, CL_DEVICE_PROFILING_TIMER_RESOLUTION);
    return true;
}

/* All but the features of memory, which depend on the platform's other devices. */
static bool describe(opencl_device *device, found_device *found, falx_error **err) {
    cl_device_id id = device->handle;
    opencl_platform *platform = device->platform;
    *found = (found_device){.native = (native_device *)device};
    falx_device_info *info = &found->info;
    const char *extensions = NULL;
    if (!(info->name = device_text(id, CL_DEVICE_NAME, err)) ||
        !check_usable(device, info->name, err) ||
        !(info->vendor = device_text(id, CL_DEVICE_VENDOR, err)) ||
        !(info->driver_version = device_text(id, CL_DRIVER_VERSION, err)) ||
        !(extensions = device_text(id, CL_DEVICE_EXTENSIONS, err)) || !read_limits(id, info, err) ||
        !(info->architecture = arena_format(&findings, err, "OpenCL %u.%u", device->version / 10,
                                            device->version % 10)))
        return false;

    device->is_cpu = opencl_device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    device->reads_ahead = info->vendor_id == NVIDIA_VENDOR_ID;
    device->base_alignment = info->base_alignment;
    device->has_sub_groups =
        has_calls_of(device, 21) && opencl_device_number(id, CL_DEVICE_MAX_NUM_SUB_GROUPS);
    memory_model model = learn_memory(device, extensions);
    platform->model = MIN(platform->model, model);
    info->type = device->is_cpu ? FALX_DEVICE_CPU : FALX_DEVICE_GPU;
    info->features = other_features(id, extensions);
    info->atomics = read_atomics(device);
    read_arithmetic(id, info);

    bool takes_spirv = has_calls_of(device, 21) &&
                       lists(device_text(id, CL_DEVICE_IL_VERSION, NULL), SPIRV_VERSION);
    found->target = (target){TARGET_DRIVER, takes_spirv ? DRIVER_SPIRV : DRIVER_SOURCE};
    found->hides_variables = !takes_spirv || !platform->calls.clGetDeviceGlobalVariablePointerINTEL;
    return true;
}

/* ---- Platforms ------------------------------------------------------------------------------- */

static bool find_devices(opencl_platform *platform, found_platform *found, falx_error **err) {
    const cl_device_type types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
    cl_uint count = 0;
    if (!CL(err, clGetDeviceIDs, platform->handle, types, 0, NULL, &count)) return false;
    cl_device_id *ids = (cl_device_id *)arena_alloc(&findings, count, sizeof(cl_device_id), err);
    opencl_device *devices = arena_alloc(&findings, count, sizeof *devices, err);
    found_device *usable = arena_alloc(&findings, count, sizeof *usable, err);
    if (!ids || !devices || !usable ||
        !CL(err, clGetDeviceIDs, platform->handle, types, count, ids, NULL))
        return false;

    for (cl_uint i = 0; i < count; i++) {
        opencl_device *device = &devices[found->device_count];
        *device = (opencl_device){ids[i], platform};
        if (describe(device, &usable[found->device_count], err))
            ids[found->device_count++] = ids[i];
    }
    uint64_t least_limit = UINT64_MAX;
    for (size_t i = 0; i < found->device_count; i++)
        least_limit = MIN(least_limit, usable[i].info.max_allocation_bytes);
    for (size_t i = 0; i < found->device_count; i++) {
        usable[i].info.features |= memory_features(&devices[i]);
        /* SVM must suit every device of its context. */
        if (platform->model == MODEL_COARSE_SVM || platform->model == MODEL_FINE_SVM)
            usable[i].info.max_allocation_bytes = least_limit;
    }
    if (platform->uses_host_memory) platform->model = MODEL_FINE_SVM;
    platform->devices = ids;
    platform->device_count = (cl_uint)found->device_count;
    found->devices = usable;
    return found->device_count || fail(err, FALX_NOT_FOUND, "it has no device");
}

/* May succeed and still leave an error, about a device that it passed over. */
static found_platform *find_platform(cl_platform_id id, falx_error **err) {
    found_platform *found = arena_alloc(&findings, 1, sizeof *found, err);
    opencl_platform *platform = arena_alloc(&findings, 1, sizeof *platform, err);
    if (!found || !platform || !(found->info.name = platform_text(id, CL_PLATFORM_NAME, err)) ||
        !(found->info.vendor = platform_text(id, CL_PLATFORM_VENDOR, err)) ||
        !(found->info.version = platform_text(id, CL_PLATFORM_VERSION, err)))
        return NULL;
    /* An older driver has no slot for the call that finds extensions. */
    if (strncmp(found->info.version, "OpenCL 1.2", strlen("OpenCL 1.2")) < 0)
        return fail(err, FALX_UNSUPPORTED, "%s has \"%s\"; falx needs OpenCL 1.2", found->info.name,
                    found->info.version),
               NULL;
    *platform = (opencl_platform){id, opencl_extensions_of(id), MODEL_USM,
                                  .uses_host_memory = strstr(found->info.vendor, "Intel") != NULL};
    return find_devices(platform, found, err) ? found
                                              : (fail_while(err, "%s", found->info.name), NULL);
}

const found_platform *opencl_discover(falx_error **err) {
    cl_uint count = 0;
    if (!opencl_open(err)) return NULL;
    if (!CL(err, clGetPlatformIDs, 0, NULL, &count) ||
        (!count && !fail(err, FALX_NOT_FOUND, "it lists no platform")))
        return fail_while(err, "the OpenCL loader finds no driver"), NULL;
    cl_platform_id *ids =
        (cl_platform_id *)arena_alloc(&findings, count, sizeof(cl_platform_id), err);
    if (!ids || !CL(err, clGetPlatformIDs, count, ids, NULL)) return NULL;

    /* What cannot be used is reported only if there is nothing else. */
    const found_platform *first = NULL, **end = &first;
    falx_error *first_refusal = NULL;
    for (cl_uint i = 0; i < count; i++) {
        falx_error *refusal = NULL;
        found_platform *found = find_platform(ids[i], &refusal);
        error_move(&first_refusal, refusal);
        if (!found) continue;
        *end = found;
        end = &found->next;
    }
    if (first && !opencl_watch_exit(err)) first = NULL;
    error_move(first ? NULL : err, first_refusal);
    return first;
}
