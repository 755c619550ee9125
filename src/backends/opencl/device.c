/* Contexts and sub-devices. */
#include "backends/opencl/internal.h"
#include "base/host.h"
#include "base/setting.h"

enum { DEFAULT_GROUP_SIZE = 256 };

/* ---- Contexts -------------------------------------------------------------------------------- */

/* Takes over the reference, also on failure. */
static realm *realm_new(cl_context handle, falx_error **err) {
    realm *r = calloc(1, sizeof *r);
    if (!r) return CL(NULL, clReleaseContext, handle), fail_memory(err), NULL;
    *r = (realm){.handle = handle, .users = 1, .changes = 1};
    return r;
}

static void realm_leave(opencl_platform *platform, realm *r) {
    lock_acquire(&platform->guard);
    bool last = --r->users == 0;
    if (last && platform->shared == r) platform->shared = NULL;
    lock_release(&platform->guard);
    if (!last) return;
    CL(NULL, clReleaseContext, r->handle);
    free(r->regions.at);
    free(r->lent.at);
    free(r);
}

/* Takes over a use of the realm, also on failure. A null realm has already failed. */
static opencl_context *context_in(opencl_device *device, realm *r, falx_error **err) {
    if (!r) return NULL;
    opencl_context *context = malloc(sizeof *context);
    if (!context) return realm_leave(device->platform, r), fail_memory(err), NULL;
    *context = (opencl_context){device, r};
    return context;
}

opencl_context *opencl_context_around(opencl_device *device, cl_context handle, falx_error **err) {
    return CL(err, clRetainContext, handle) ? context_in(device, realm_new(handle, err), err)
                                            : NULL;
}

opencl_context *opencl_context_join(opencl_device *device, realm *r, falx_error **err) {
    lock_acquire(&device->platform->guard);
    r->users++;
    lock_release(&device->platform->guard);
    return context_in(device, r, err);
}

static native_context *open_context(native_device *native, falx_error **err) {
    opencl_device *device = (opencl_device *)native;
    opencl_platform *platform = device->platform;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)platform->handle, 0};
    cl_context handle = NULL;
    lock_acquire(&platform->guard);
    if (platform->shared) platform->shared->users++;
    else if (CL_MAKE(err, handle, clCreateContext, properties, platform->device_count,
                     platform->devices, NULL, NULL))
        platform->shared = realm_new(handle, err);
    realm *r = platform->shared;
    lock_release(&platform->guard);
    return (native_context *)context_in(device, r, err);
}

static void close_context(native_context *native) {
    opencl_context *context = (opencl_context *)native;
    realm_leave(context->device->platform, context->realm);
    free(context);
}

/* ---- Sub-devices ----------------------------------------------------------------------------- */

static const cl_device_partition_property affinities[] = {
    [FALX_DOMAIN_NUMA] = CL_DEVICE_AFFINITY_DOMAIN_NUMA,
    [FALX_DOMAIN_L3_CACHE] = CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE,
    [FALX_DOMAIN_L2_CACHE] = CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE,
    [FALX_DOMAIN_L1_CACHE] = CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE,
};

static uint32_t units_of(cl_device_id device) {
    return (uint32_t)opencl_device_number(device, CL_DEVICE_MAX_COMPUTE_UNITS);
}

/* What one partition of a device gives. */
typedef struct split {
    uint32_t *counts;      /* optional: gets the units of each part */
    uint32_t first, units; /* the run of units that is wanted, if any */
    cl_device_id wanted;
} split;

/* Returns the number of parts, and releases all but the wanted one. */
static size_t split_device(cl_device_id device, const cl_device_partition_property *how, split *s,
                           falx_error **err) {
    cl_uint room = units_of(device), count = 0;
    cl_device_id *parts = (cl_device_id *)calloc(room + 1, sizeof(cl_device_id));
    if (!parts) return fail_memory(err);
    if (!CL(err, clCreateSubDevices, device, how, room, parts, &count)) count = 0;
    for (uint32_t i = 0, at = 0; i < count; i++) {
        uint32_t units = units_of(parts[i]);
        if (s->counts) s->counts[i] = units;
        if (units && at == s->first && units == s->units) s->wanted = parts[i];
        else CL(NULL, clReleaseDevice, parts[i]);
        at += units;
    }
    free((void *)parts);
    return count;
}

static size_t split_by_domain(cl_device_id device, falx_domain domain, split *s) {
    cl_device_partition_property how[] = {CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
                                          affinities[domain], 0};
    uint64_t offered = opencl_device_number(device, CL_DEVICE_PARTITION_AFFINITY_DOMAIN);
    return offered & (uint64_t)affinities[domain] ? split_device(device, how, s, NULL) : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): filled through `split` */
static size_t domains(native_device *native, falx_domain domain, uint32_t *counts) {
    return split_by_domain(((opencl_device *)native)->handle, domain, &(split){counts});
}

/* A run of units is a group of some domain, or the last part of a split by counts. */
static cl_device_id cut(cl_device_id parent, uint32_t first, uint32_t units, falx_error **err) {
    split s = {NULL, first, units};
    for (falx_domain domain = FALX_DOMAIN_NUMA; !s.wanted && domain < COUNT_OF(affinities);
         domain++)
        split_by_domain(parent, domain, &s);
    if (s.wanted) return s.wanted;
    if (opencl_device_number(parent, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) < 2)
        return fail(err, FALX_UNSUPPORTED, "its driver cannot divide it"), NULL;
    cl_device_partition_property how[] = {CL_DEVICE_PARTITION_BY_COUNTS, first ? first : units,
                                          first ? units : 0, 0, 0};
    split_device(parent, how, &s, err);
    if (!s.wanted) error_format(err, FALX_UNSUPPORTED, "its driver divides it otherwise");
    return s.wanted;
}

/* A part must share its parent's memory and programs. OpenCL leaves it to the driver whether a
 * context takes a sub-device that it was not created with. */
static bool check_welcome(opencl_device *part, falx_error **err) {
    native_context *context = open_context((native_device *)part, err);
    if (!context) return false;
    falx_error *refusal = NULL;
    native_stream *stream = opencl_stream_ops.create(context, &refusal);
    if (stream) opencl_stream_ops.destroy(stream);
    else
        error_format(err, FALX_UNSUPPORTED,
                     "its driver keeps parts out of their parent's context: %s",
                     falx_error_message(refusal));
    falx_error_free(refusal);
    close_context(context);
    return stream != NULL;
}

static bool carve(found_device *found, uint32_t first, uint32_t units, falx_error **err) {
    opencl_device *part = malloc(sizeof *part);
    if (!part) return fail_memory(err);
    *part = *(opencl_device *)found->native;
    part->handle = cut(part->handle, first, units, err);
    if (part->handle && check_welcome(part, err)) {
        found->native = (native_device *)part;
        return true;
    }
    if (part->handle) CL(NULL, clReleaseDevice, part->handle);
    free(part);
    return false;
}

/* A driver that the user has named may reach a GPU in some other way. */
static bool may_have_gpu(void) {
    return host_shows_gpu() || setting_text("OCL_ICD_VENDORS") || setting_text("OCL_ICD_FILENAMES");
}

/* OpenCL does not define writing to a cl_mem while anything else uses a part of it. */
static bool keeps_apart(native_context *native, falx_memory_kind kind) {
    (void)kind;
    return platform_of((opencl_context *)native)->model == MODEL_BUFFERS;
}

static const device_ops opencl_device_ops = {
    .discover = opencl_discover,
    .may_have_gpu = may_have_gpu,
    .open = open_context,
    .close = close_context,
    .allocate = opencl_allocate,
    .deallocate = opencl_deallocate,
    .keeps_apart = keeps_apart,
    .domains = domains,
    .carve = carve,
    .import = opencl_import,
    .default_group_size = DEFAULT_GROUP_SIZE,
};

const backend opencl_backend = {
    .devices = &opencl_device_ops,
    .modules = &opencl_module_ops,
    .streams = &opencl_stream_ops,
    .graphs = &opencl_graph_ops,
    .interop = &opencl_interop_ops,
};
