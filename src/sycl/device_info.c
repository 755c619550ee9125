/* What a device says of itself. What falx does not know gets no answer, since libsycl takes any
 * answer to some queries for a feature. */
#include <stdio.h>

#include "door.h"

#define INFO(name) UR_DEVICE_INFO_##name
#define UPDATE(name) UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_##name

enum {
    INTEL = 0x8086,
    QUEUES = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE,
    USM_PLAIN = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS |
                UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS,
    USM_CONCURRENT = 2 * UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS - 1,
    UPDATES = UPDATE(KERNEL_ARGUMENTS) | UPDATE(LOCAL_WORK_SIZE) | UPDATE(GLOBAL_WORK_SIZE) |
              UPDATE(GLOBAL_WORK_OFFSET) | UPDATE(KERNEL_HANDLE),
};

/* clang-format off */
#define YES(name) {INFO(name), sizeof(ur_bool_t), true}
#define NO(name) {INFO(name), sizeof(ur_bool_t), false}
#define NO_FETCH(kind) NO(BINDLESS_SAMPLED_IMAGE_FETCH_##kind##_SUPPORT_EXP)
#define WORD(name, value) {INFO(name), sizeof(uint32_t), value}
#define NO_SIZE(name) {INFO(name), sizeof(size_t), 0}
#define EMPTY_TEXT(name) {INFO(name), 1, 0}

/* The answers that are the same for every device: the low bytes of `value`. */
static const struct {
    ur_device_info_t name;
    uint32_t bytes;
    uint64_t value;
} constants[] = {
    YES(AVAILABLE), YES(COMPILER_AVAILABLE), YES(LINKER_AVAILABLE), YES(ENDIAN_LITTLE),
    YES(PREFERRED_INTEROP_USER_SYNC), YES(GLOBAL_VARIABLE_SUPPORT), YES(USE_NATIVE_ASSERT),
    YES(PROGRAM_SET_SPECIALIZATION_CONSTANTS), YES(COMMAND_BUFFER_SUPPORT_EXP),
    YES(USM_P2P_SUPPORT_EXP), YES(MULTI_DEVICE_COMPILE_SUPPORT_EXP), YES(USM_POOL_SUPPORT),
    YES(TIMESTAMP_RECORDING_SUPPORT_EXP), YES(ASYNC_USM_ALLOCATIONS_SUPPORT_EXP),

    NO(IMAGE_SUPPORT), NO(IMAGE_SRGB), NO(BUILD_ON_SUBDEVICE), NO(ASYNC_BARRIER),
    NO(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS), NO(KERNEL_SET_SPECIALIZATION_CONSTANTS),
    NO(MEM_CHANNEL_SUPPORT), NO(HOST_PIPE_READ_WRITE_SUPPORT), NO(VIRTUAL_MEMORY_SUPPORT),
    NO(ESIMD_SUPPORT), NO(BFLOAT16_CONVERSIONS_NATIVE),
    NO(COMMAND_BUFFER_EVENT_SUPPORT_EXP), NO(COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP),
    NO(BINDLESS_IMAGES_SUPPORT_EXP), NO(BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP),
    NO(BINDLESS_IMAGES_1D_USM_SUPPORT_EXP), NO(BINDLESS_IMAGES_2D_USM_SUPPORT_EXP),
    NO(EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP), NO(EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP),
    NO(ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP),
    NO(LOW_POWER_EVENTS_SUPPORT_EXP),
    NO(USM_CONTEXT_MEMCPY_SUPPORT_EXP), NO(MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP),
    NO(MIPMAP_SUPPORT_EXP), NO(MIPMAP_ANISOTROPY_SUPPORT_EXP), NO(MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP),
    NO(CUBEMAP_SUPPORT_EXP), NO(CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP), NO(IMAGE_ARRAY_SUPPORT_EXP),
    NO_FETCH(1D), NO_FETCH(1D_USM), NO_FETCH(2D), NO_FETCH(2D_USM), NO_FETCH(3D),
    NO(BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP), NO(BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP),
    NO(BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP), NO(BINDLESS_IMAGES_GATHER_SUPPORT_EXP),

    WORD(MAX_WORK_ITEM_DIMENSIONS, 3), WORD(ADDRESS_BITS, 64), WORD(MAX_COMPUTE_QUEUE_INDICES, 1),
    WORD(QUEUE_PROPERTIES, QUEUES), WORD(QUEUE_ON_HOST_PROPERTIES, QUEUES),
    WORD(QUEUE_ON_DEVICE_PROPERTIES, 0),
    WORD(KERNEL_LAUNCH_CAPABILITIES, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY),
    WORD(EXECUTION_CAPABILITIES, UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL),
    WORD(GLOBAL_MEM_CACHE_TYPE, UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE),
    WORD(USM_CROSS_SHARED_SUPPORT, 0), WORD(2D_BLOCK_ARRAY_CAPABILITIES_EXP, 0),
    WORD(COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, UPDATES),

    WORD(MAX_READ_IMAGE_ARGS, 0), WORD(MAX_WRITE_IMAGE_ARGS, 0), WORD(MAX_READ_WRITE_IMAGE_ARGS, 0),
    WORD(MAX_SAMPLERS, 0), NO_SIZE(IMAGE2D_MAX_WIDTH), NO_SIZE(IMAGE2D_MAX_HEIGHT),
    NO_SIZE(IMAGE3D_MAX_WIDTH), NO_SIZE(IMAGE3D_MAX_HEIGHT), NO_SIZE(IMAGE3D_MAX_DEPTH),
    NO_SIZE(IMAGE_MAX_BUFFER_SIZE), NO_SIZE(IMAGE_MAX_ARRAY_SIZE), EMPTY_TEXT(BUILT_IN_KERNELS),
    {INFO(PRINTF_BUFFER_SIZE), sizeof(size_t), 4 << 20},
};
/* clang-format on */

#define WIDTHS(type) {INFO(PREFERRED_VECTOR_WIDTH_##type), INFO(NATIVE_VECTOR_WIDTH_##type)}
static const struct {
    ur_device_info_t preferred, native;
} widths[] = {
    [FALX_TYPE_I8] = WIDTHS(CHAR),    [FALX_TYPE_I16] = WIDTHS(SHORT),
    [FALX_TYPE_I32] = WIDTHS(INT),    [FALX_TYPE_I64] = WIDTHS(LONG),
    [FALX_TYPE_F16] = WIDTHS(HALF),   [FALX_TYPE_F32] = WIDTHS(FLOAT),
    [FALX_TYPE_F64] = WIDTHS(DOUBLE),
};

static ur_result_t answer_sub_groups(const falx_device_info *d, bool sizes, QUERY) {
    uint32_t all[32] = {1}, count = 0;
    for (uint32_t rest = d->sub_group_size | d->other_sub_group_sizes; rest; rest &= rest - 1)
        all[count++] = rest & -rest;
    return sizes ? BYTES(all, count * sizeof *all) : U32(d->max_group_size / all[0]);
}

static ur_result_t answer_extensions(falx_features features, QUERY) {
    char list[256];
    snprintf(list, sizeof list, "cl_khr_il_program cl_khr_subgroups%s%s%s",
             features & FALX_FEATURE_FP16 ? " cl_khr_fp16" : "",
             features & FALX_FEATURE_FP64 ? " cl_khr_fp64" : "",
             features & FALX_FEATURE_ATOMIC64
                 ? " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics"
                 : "");
    return TEXT(list);
}

static ur_device_fp_capability_flags_t float_config(falx_float_flags given) {
#define FP(ours, theirs) (given & FALX_FLOAT_##ours ? UR_DEVICE_FP_CAPABILITY_FLAG_##theirs : 0)
    return FP(SUBNORMALS, DENORM) | FP(INF_NAN, INF_NAN) | FP(FMA, FMA) |
           FP(ROUND_TO_NEAREST, ROUND_TO_NEAREST) | FP(ROUND_TO_ZERO, ROUND_TO_ZERO) |
           FP(ROUND_TO_INF, ROUND_TO_INF) | FP(SOFTWARE, SOFT_FLOAT) |
           FP(EXACT_DIVIDE_SQRT, CORRECTLY_ROUNDED_DIVIDE_SQRT);
}

/* The flags of orders and of scopes rise with their strength. */
static ur_memory_order_capability_flags_t orders_up_to(falx_order order) {
    static const uint32_t flags[] = {
        [FALX_ORDER_RELAXED] = UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED,
        [FALX_ORDER_ACQ_REL] = UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL,
        [FALX_ORDER_SEQ_CST] = UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST};
    return 2 * flags[order] - 1;
}

static ur_memory_scope_capability_flags_t scopes_up_to(falx_scope scope) {
    static const uint32_t flags[] = {
        [FALX_SCOPE_WORK_GROUP] = UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP,
        [FALX_SCOPE_DEVICE] = UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE,
        [FALX_SCOPE_SYSTEM] = UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM};
    return 2 * flags[scope] - 1;
}

static ur_result_t answer_domains(ur_device_handle_t device, QUERY) {
    ur_device_affinity_domain_flags_t domains = 0;
    TRY(splitting_domains(device, &domains));
    return U32(domains);
}

/* Whether single compute units can be split off. A GPU divides only into its tiles. */
static ur_result_t is_divisible(ur_device_handle_t device, bool *divisible) {
    size_t parts = 0;
    if (device->info->compute_units > 1)
        TRY(count_parts(device, FALX_DESC(falx_partition_desc, FALX_COUNTS(1)), &parts));
    *divisible = parts != 0;
    return UR_RESULT_SUCCESS;
}

static ur_result_t answer_partitions(ur_device_handle_t device, QUERY) {
    static const ur_device_partition_t ways[] = {UR_DEVICE_PARTITION_EQUALLY,
                                                 UR_DEVICE_PARTITION_BY_COUNTS,
                                                 UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN};
    ur_device_affinity_domain_flags_t domains = 0;
    bool divisible = false;
    TRY(splitting_domains(device, &domains));
    TRY(is_divisible(device, &divisible));
    size_t first = divisible ? 0 : 2, end = domains ? 3 : 2;
    return BYTES(ways + first, (end - first) * sizeof *ways);
}

static ur_result_t answer_most_parts(ur_device_handle_t device, QUERY) {
    bool divisible = false;
    size_t most = device->info->compute_units;
    TRY(is_divisible(device, &divisible));
    if (!divisible)
        TRY(count_parts(device, FALX_DESC(falx_partition_desc, .domain = FALX_DOMAIN_NEXT), &most));
    return U32(most);
}

ur_result_t urDeviceGetInfo(ur_device_handle_t device, ur_device_info_t name, QUERY) {
    HANDLES(device);
    const falx_device_info *d = device->info;
    const bool cpu = d->type == FALX_DEVICE_CPU;
    const uint32_t usm = d->features & FALX_FEATURE_HOST_ATOMICS ? USM_CONCURRENT : USM_PLAIN;
#define IF_HAS(feature, value) U32(d->features &FALX_FEATURE_##feature ? (value) : 0)

    switch (name) {
    case INFO(TYPE): return U32(cpu ? UR_DEVICE_TYPE_CPU : UR_DEVICE_TYPE_GPU);
    case INFO(NAME): return TEXT(d->name);
    case INFO(VENDOR): return TEXT(d->vendor);
    case INFO(VENDOR_ID): return U32(d->vendor_id);
    case INFO(DEVICE_ID): /* without it, libsycl builds nothing for a GPU of Intel's */
        REQUIRE(d->device_id || (!cpu && d->vendor_id == INTEL), UNSUPPORTED_ENUMERATION);
        return U32(d->device_id);
    case INFO(DRIVER_VERSION): return TEXT(d->driver_version);
    case INFO(VERSION):
        return TEXT("OpenCL 3.0"); /* libsycl reads OpenCL's rules for ranges from it */
    case INFO(BACKEND_RUNTIME_VERSION): return TEXT(falx_version());
    case INFO(PROFILE): return TEXT("FULL_PROFILE");
    case INFO(IL_VERSION): return TEXT("SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4");
    case INFO(EXTENSIONS): return answer_extensions(d->features, room, out, needed);
    case INFO(PLATFORM): return HANDLE(d->platform);
    case INFO(REFERENCE_COUNT): return U32(device->parent ? device->references : 1);

    case INFO(MAX_COMPUTE_UNITS):
    case INFO(NUM_COMPUTE_UNITS): return U32(d->compute_units);
    case INFO(MAX_CLOCK_FREQUENCY): return U32(d->clock_mhz);
    case INFO(PROFILING_TIMER_RESOLUTION): return U64(d->timer_resolution_ns);
    case INFO(MAX_WORK_GROUP_SIZE): return U64(d->max_group_size);
    case INFO(MAX_WORK_ITEM_SIZES):
        return U64(d->max_group_extent[0], d->max_group_extent[1], d->max_group_extent[2]);
    case INFO(MAX_WORK_GROUPS_3D): return U64(INT32_MAX, INT32_MAX, INT32_MAX);
    case INFO(SUB_GROUP_SIZES_INTEL):
    case INFO(MAX_NUM_SUB_GROUPS):
        return answer_sub_groups(d, name == INFO(SUB_GROUP_SIZES_INTEL), room, out, needed);
    case INFO(MAX_PARAMETER_SIZE): return U64(d->max_argument_bytes);
    case INFO(MAX_CONSTANT_ARGS): return U32(d->max_argument_bytes / sizeof(void *));

    case INFO(HALF_FP_CONFIG): return U32(float_config(d->arithmetic[FALX_TYPE_F16].flags));
    case INFO(SINGLE_FP_CONFIG): return U32(float_config(d->arithmetic[FALX_TYPE_F32].flags));
    case INFO(DOUBLE_FP_CONFIG): return U32(float_config(d->arithmetic[FALX_TYPE_F64].flags));
    case INFO(ATOMIC_MEMORY_ORDER_CAPABILITIES): return U32(orders_up_to(d->atomics.order));
    case INFO(ATOMIC_MEMORY_SCOPE_CAPABILITIES): return U32(scopes_up_to(d->atomics.scope));
    case INFO(ATOMIC_FENCE_ORDER_CAPABILITIES): return U32(orders_up_to(d->atomics.fence_order));
    case INFO(ATOMIC_FENCE_SCOPE_CAPABILITIES): return U32(scopes_up_to(d->atomics.fence_scope));
    case INFO(ATOMIC_64): return FLAG(d->features & FALX_FEATURE_ATOMIC64);

    case INFO(GLOBAL_MEM_SIZE): return U64(d->global_memory_bytes);
    case INFO(MAX_MEM_ALLOC_SIZE):
    case INFO(MAX_CONSTANT_BUFFER_SIZE): return U64(d->max_allocation_bytes);
    case INFO(GLOBAL_MEM_CACHE_SIZE): return U64(d->cache_bytes);
    case INFO(GLOBAL_MEM_CACHELINE_SIZE): return U32(d->cache_line_bytes);
    case INFO(MEM_BASE_ADDR_ALIGN): return U32(8 * d->base_alignment);
    case INFO(LOCAL_MEM_SIZE): return U64(d->local_memory_bytes);
    case INFO(LOCAL_MEM_TYPE):
        return U32(cpu ? UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL : UR_DEVICE_LOCAL_MEM_TYPE_LOCAL);
    case INFO(ERROR_CORRECTION_SUPPORT): return FLAG(d->features & FALX_FEATURE_ERROR_CORRECTION);
    case INFO(HOST_UNIFIED_MEMORY): return FLAG(d->features & FALX_FEATURE_INTEGRATED);
    case INFO(USM_HOST_SUPPORT): return IF_HAS(HOST_MEMORY, usm);
    case INFO(USM_DEVICE_SUPPORT): return IF_HAS(DEVICE_MEMORY, usm);
    case INFO(USM_SINGLE_SHARED_SUPPORT): return IF_HAS(SHARED_MEMORY, usm);
    case INFO(USM_SYSTEM_SHARED_SUPPORT): return IF_HAS(ORDINARY_MEMORY, usm);

    case INFO(PARENT_DEVICE): return HANDLE(device->parent);
    case INFO(SUPPORTED_PARTITIONS): return answer_partitions(device, room, out, needed);
    case INFO(PARTITION_MAX_SUB_DEVICES): return answer_most_parts(device, room, out, needed);
    case INFO(PARTITION_AFFINITY_DOMAIN): return answer_domains(device, room, out, needed);
    case INFO(PARTITION_TYPE):
        return BYTES(&device->partition, device->parent ? sizeof device->partition : 0);
    default: break;
    }
    for (falx_type type = FALX_TYPE_I8; type <= FALX_TYPE_F64; type++) {
        if (name == widths[type].preferred) return U32(d->arithmetic[type].preferred_width);
        if (name == widths[type].native) return U32(d->arithmetic[type].native_width);
    }
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (constants[i].name == name) return BYTES(&constants[i].value, constants[i].bytes);
    return answer_newer_device_info(device, name, room, out, needed);
}
