/* Finding and partitioning devices, and peer access. */
#include <pthread.h>
#include <time.h>

#include "door.h"

#define DEVICES_VARIABLE "FALX_SYCL_DEVICES"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for adding to `devices` */
static _Atomic(ur_device_handle_t) devices;

static pthread_mutex_t discovery = PTHREAD_MUTEX_INITIALIZER;
static falx_device **roots; /* those of a platform are neighbours */
static size_t root_count;   /* constant, as `roots` is, once it is not zero */

/* The same part, cut in the same way, has one handle. Null without memory. */
static ur_device_handle_t intern(falx_device *device, ur_device_handle_t parent,
                                 ur_device_partition_property_t cut) {
    pthread_mutex_lock(&lock);
    ur_device_handle_t d = devices;
    while (d && (d->device != device || d->parent != parent || d->partition.type != cut.type ||
                 d->partition.value.count != cut.value.count))
        d = d->next;
    if (!d && (d = malloc(sizeof *d))) {
        *d = (struct ur_device_handle_t_){NULL,   0,   device, falx_device_describe(device, NULL),
                                          parent, cut, devices};
        devices = d;
    }
    if (d) d->references++;
    pthread_mutex_unlock(&lock);
    return d;
}

ur_device_handle_t device_handle(ur_context_handle_t context, const falx_device *device) {
    for (uint32_t i = 0; i < context->device_count; i++)
        if (context->devices[i]->device == device) return context->devices[i];
    ur_device_handle_t d = devices;
    while (d && d->device != device) d = d->next;
    return d;
}

size_t list_devices(const char *selector, falx_device ***list, falx_error **err) {
    size_t count = falx_device_list(selector, NULL, 0, err);
    if (count && !(*list = calloc(count, sizeof(falx_device *))))
        falx_error_set(err, FALX_NO_MEMORY, "out of memory");
    return falx_device_list(selector, *list, count, err);
}

/* libsycl applies ONEAPI_DEVICE_SELECTOR, under other names, so falx must not. A program that has
 * used falx itself already keeps the devices that it saw. */
static void discover(falx_error **err) {
    const char *selector = getenv(DEVICES_VARIABLE);
    if (!selector || !*selector) selector = "*:*;!opencl:*";
    if (!claimed_backend())
        falx_error_set(err, FALX_INVALID, BACKEND_VARIABLE " must be opencl or level_zero");
    falx_error *refusal = NULL;
    falx_device_set_visible(selector, &refusal);
    keep_shortage(err, refusal);
    free(roots);
    roots = NULL;
    root_count = list_devices(selector, &roots, err);
}

static ur_platform_handle_t platform_of(size_t root) {
    return (ur_platform_handle_t)falx_device_describe(roots[root], NULL)->platform;
}

ur_result_t urPlatformGet(ur_adapter_handle_t adapter, uint32_t capacity,
                          ur_platform_handle_t *platforms, uint32_t *count) {
    HANDLES(adapter);
    REQUIRE(capacity || !platforms, INVALID_SIZE);
    REQUIRE(platforms || count, INVALID_VALUE);
    falx_error *err = NULL;
    pthread_mutex_lock(&discovery);
    if (!root_count) discover(&err);
    size_t known = root_count;
    pthread_mutex_unlock(&discovery);

    uint32_t found = 0;
    for (size_t i = 0; i < known; i++) {
        if (i && platform_of(i) == platform_of(i - 1)) continue;
        if (platforms && found < capacity) platforms[found] = platform_of(i);
        found++;
    }
    if (count) *count = found;
    ur_result_t result = err ? explain(falx_error_message(err)) : UR_RESULT_SUCCESS;
    falx_error_free(err);
    return result;
}

ur_result_t answer_devices(falx_device *const *list, size_t listed, ur_platform_handle_t platform,
                           ur_device_type_t type, uint32_t capacity, ur_device_handle_t *handles,
                           uint32_t *count) {
    HANDLES(platform);
    REQUIRE(type <= LAST_DEVICE_TYPE, INVALID_ENUMERATION);
    POINTERS(handles || !capacity);
    REQUIRE(capacity || !handles, INVALID_SIZE);
    const ur_device_partition_property_t uncut = {UR_DEVICE_PARTITION_FORCE_UINT32};
    uint32_t found = 0;
    for (size_t i = 0; i < listed; i++) {
        const falx_device_info *info = falx_device_describe(list[i], NULL);
        bool is_gpu = info->type == FALX_DEVICE_GPU;
        bool wanted = type == UR_DEVICE_TYPE_ALL || (type == UR_DEVICE_TYPE_DEFAULT && !found) ||
                      type == (is_gpu ? UR_DEVICE_TYPE_GPU : UR_DEVICE_TYPE_CPU);
        if (!wanted || (ur_platform_handle_t)info->platform != platform) continue;
        if (found < capacity) ALLOCATED(handles[found] = intern(list[i], NULL, uncut));
        found++;
    }
    if (count) *count = found;
    return UR_RESULT_SUCCESS;
}

ur_result_t urDeviceGet(ur_platform_handle_t platform, ur_device_type_t type, uint32_t capacity,
                        ur_device_handle_t *handles, uint32_t *count) {
    return answer_devices(roots, root_count, platform, type, capacity, handles, count);
}

/* ---- Partitions ------------------------------------------------------------------------------ */

static const ur_device_affinity_domain_flags_t domain_flags[FALX_DOMAIN_L1_CACHE + 1] = {
    [FALX_DOMAIN_NEXT] = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE,
    [FALX_DOMAIN_NUMA] = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA,
    [FALX_DOMAIN_L3_CACHE] = UR_DEVICE_AFFINITY_DOMAIN_FLAG_L3_CACHE,
    [FALX_DOMAIN_L2_CACHE] = UR_DEVICE_AFFINITY_DOMAIN_FLAG_L2_CACHE,
    [FALX_DOMAIN_L1_CACHE] = UR_DEVICE_AFFINITY_DOMAIN_FLAG_L1_CACHE,
};

ur_result_t count_parts(ur_device_handle_t device, const falx_partition_desc *desc, size_t *count) {
    falx_error *err = NULL, *refusal = NULL;
    *count = falx_device_partition(device->device, desc, NULL, 0, &refusal);
    keep_shortage(&err, refusal);
    return RESULT(err, INVALID_DEVICE);
}

ur_result_t splitting_domains(ur_device_handle_t device, ur_device_affinity_domain_flags_t *flags) {
    *flags = 0;
    for (falx_domain d = FALX_DOMAIN_NEXT; d <= FALX_DOMAIN_L1_CACHE; d++) {
        size_t parts = 0;
        TRY(count_parts(device, FALX_DESC(falx_partition_desc, .domain = d), &parts));
        if (parts) *flags |= domain_flags[d];
    }
    return UR_RESULT_SUCCESS;
}

/* `counts` has room for every property. The next partitionable domain is replaced by its name. */
static ur_result_t read_partition(ur_device_handle_t device,
                                  const ur_device_partition_properties_t *how, uint32_t *counts,
                                  falx_partition_desc *desc) {
    const ur_device_partition_property_t *first = how->pProperties;
    if (first->type == UR_DEVICE_PARTITION_EQUALLY) {
        desc->equally = first->value.equally;
    } else if (first->type == UR_DEVICE_PARTITION_BY_COUNTS) {
        desc->counts = counts;
        for (; desc->count < how->PropCount; desc->count++)
            counts[desc->count] = first[desc->count].value.count;
    } else {
        REQUIRE(first->type == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, UNSUPPORTED_FEATURE);
        ur_device_affinity_domain_flags_t wanted = first->value.affinity_domain, offered = 0;
        TRY(splitting_domains(device, &offered));
        for (falx_domain d = FALX_DOMAIN_L1_CACHE; d > FALX_DOMAIN_NEXT; d--)
            if ((wanted == domain_flags[d] || wanted == domain_flags[FALX_DOMAIN_NEXT]) &&
                offered & domain_flags[d])
                desc->domain = d;
        REQUIRE(desc->domain, DEVICE_PARTITION_FAILED);
    }
    return UR_RESULT_SUCCESS;
}

static ur_result_t cut(ur_device_handle_t device, const ur_device_partition_properties_t *how,
                       const falx_partition_desc *desc, uint32_t capacity,
                       ur_device_handle_t *parts, uint32_t *count) {
    falx_error *err = NULL;
    /* Each of falx's handles is then replaced by the door's. */
    size_t found =
        falx_device_partition(device->device, desc, (falx_device **)parts, capacity, &err);
    TRY(RESULT(err, INVALID_DEVICE_PARTITION_COUNT));
    for (size_t i = 0; i < found && i < capacity; i++) {
        ur_device_partition_property_t property = how->pProperties[desc->counts ? i : 0];
        if (desc->domain) property.value.affinity_domain = domain_flags[desc->domain];
        ALLOCATED(parts[i] = intern((falx_device *)parts[i], device, property));
    }
    if (count) *count = (uint32_t)found;
    return UR_RESULT_SUCCESS;
}

ur_result_t urDevicePartition(ur_device_handle_t device,
                              const ur_device_partition_properties_t *how, uint32_t capacity,
                              ur_device_handle_t *parts, uint32_t *count) {
    HANDLES(device);
    POINTERS(how && how->pProperties);
    REQUIRE(how->PropCount, INVALID_VALUE);
    uint32_t *counts = calloc(how->PropCount, sizeof *counts);
    ALLOCATED(counts);
    falx_partition_desc desc = {sizeof desc};
    ur_result_t result = read_partition(device, how, counts, &desc);
    if (!result) result = cut(device, how, &desc, parts ? capacity : 0, parts, count);
    free(counts);
    return result;
}

/* ---- Other calls on devices ------------------------------------------------------------------ */

ur_result_t urDeviceSelectBinary(ur_device_handle_t device, const ur_device_binary_t *binaries,
                                 uint32_t count, uint32_t *selected) {
    HANDLES(device);
    POINTERS(binaries && selected);
    REQUIRE(count, INVALID_SIZE);
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(binaries[i].pDeviceTargetSpec, UR_DEVICE_BINARY_TARGET_SPIRV64) != 0) continue;
        *selected = i;
        return UR_RESULT_SUCCESS;
    }
    return UR_RESULT_ERROR_INVALID_BINARY;
}

/* falx gives every device's times on the host's clock. */
ur_result_t urDeviceGetGlobalTimestamps(ur_device_handle_t device, uint64_t *on_device,
                                        uint64_t *on_host) {
    HANDLES(device);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (on_device) *on_device = nanoseconds;
    if (on_host) *on_host = nanoseconds;
    return UR_RESULT_SUCCESS;
}

static ur_result_t switch_peer(bool (*change)(falx_device *, falx_device *, falx_error **),
                               ur_device_handle_t device, ur_device_handle_t peer) {
    HANDLES(device && peer);
    falx_error *err = NULL;
    change(device->device, peer->device, &err);
    return RESULT(err, INVALID_OPERATION);
}

ur_result_t urUsmP2PEnablePeerAccessExp(ur_device_handle_t device, ur_device_handle_t peer) {
    return switch_peer(falx_peer_enable, device, peer);
}

ur_result_t urUsmP2PDisablePeerAccessExp(ur_device_handle_t device, ur_device_handle_t peer) {
    return switch_peer(falx_peer_disable, device, peer);
}

ur_result_t urUsmP2PPeerAccessGetInfoExp(ur_device_handle_t device, ur_device_handle_t peer,
                                         ur_exp_peer_info_t name, QUERY) {
    HANDLES(device && peer);
    REQUIRE(name <= UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT, INVALID_ENUMERATION);
    bool atomics = name == UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT;
    falx_error *err = NULL;
    bool can = falx_peer_can(device->device, peer->device,
                             atomics ? FALX_PEER_ATOMICS : FALX_PEER_ACCESS, &err);
    TRY(RESULT(err, INVALID_DEVICE));
    return U32(can);
}
