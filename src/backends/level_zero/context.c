/* Opening devices and their parts, and access among them. */
#include <stdlib.h>

#include "backends/level_zero/internal.h"
#include "base/host.h"
#include "base/setting.h"

/* Whole threads for every sub-group size, and few enough for any kernel's registers. */
enum { DEFAULT_GROUP_SIZE = 256 };

/* With the platform's lock. */
static zero_context *join(session *s, zero_device *device, falx_error **err) {
    zero_context *context = malloc(sizeof *context);
    if (!context) return fail_memory(err), NULL;
    *context = (zero_context){s, device};
    s->users++;
    return context;
}

zero_context *zero_context_in(session *s, zero_device *device, falx_error **err) {
    lock_acquire(&s->platform->lock);
    zero_context *context = join(s, device, err);
    lock_release(&s->platform->lock);
    return context;
}

zero_context *zero_context_around(zero_device *device, ze_context_handle_t handle,
                                  falx_error **err) {
    session *s = malloc(sizeof *s);
    if (!s) return fail_memory(err), NULL;
    *s = (session){handle, HANDLE_KEPT, device->platform, .exposed = true};
    zero_context *context = join(s, device, err);
    if (!context) free(s);
    return context;
}

static zero_context *start_sharing(zero_device *device, falx_error **err) {
    zero_platform *platform = device->platform;
    ze_context_handle_t handle = NULL;
    if (!ZE(err, zeContextCreate, platform->handle, ZE_DESC(context, CONTEXT, NULL), &handle))
        return NULL;
    zero_context *context = zero_context_around(device, handle, err);
    if (!context) return ZE_RESULT(zeContextDestroy, handle), NULL;
    platform->shared = context->session;
    platform->shared->origin = HANDLE_OWN;
    platform->shared->exposed = false;
    return context;
}

static native_context *open_context(native_device *native, falx_error **err) {
    zero_device *device = (zero_device *)native;
    zero_platform *platform = device->platform;
    lock_acquire(&platform->lock);
    zero_context *context =
        platform->shared ? join(platform->shared, device, err) : start_sharing(device, err);
    lock_release(&platform->lock);
    return (native_context *)context;
}

static void close_context(native_context *native) {
    session *s = ((zero_context *)native)->session;
    zero_platform *platform = s->platform;
    free(native);
    lock_acquire(&platform->lock);
    bool last = --s->users == 0;
    if (last && platform->shared == s) platform->shared = NULL;
    lock_release(&platform->lock);
    if (!last) return;
    fence_pools_close(s);
    if (s->origin != HANDLE_KEPT) ZE_RESULT(zeContextDestroy, s->handle);
    free(s->peerings.at);
    free(s);
}

/* ---- Sub-devices are the driver's own, each with memory near it ------------------------------ */

static size_t domains(native_device *native, falx_domain domain, uint32_t *counts) {
    const zero_device *device = (zero_device *)native;
    if (domain != FALX_DOMAIN_NUMA) return 0;
    for (uint32_t i = 0; i < device->part_count; i++)
        counts[i] = device->parts[i].info.compute_units;
    return device->part_count;
}

static bool carve(found_device *part, uint32_t first, uint32_t count, falx_error **err) {
    const zero_device *parent = (zero_device *)part->native;
    for (uint32_t i = 0, at = 0; i < parent->part_count;
         at += parent->parts[i++].info.compute_units) {
        falx_device_info info = parent->parts[i].info;
        if (at != first || info.compute_units != count) continue;
        info.platform = part->info.platform;
        info.parent = part->info.parent;
        info.backend = part->info.backend;
        *part = (found_device){(native_device *)&parent->parts[i], info, part->target};
        return true;
    }
    return fail(err, FALX_UNSUPPORTED, "its driver has no sub-device of compute units %u to %u",
                first, first + count - 1);
}

static bool peer_can(native_device *native, native_device *other, falx_peer_ability ability) {
    const zero_device *device = (zero_device *)native, *peer = (zero_device *)other;
    if (!device_reaches(device, peer)) return false;
    ze_device_p2p_properties_t p = {ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES};
    return ability == FALX_PEER_ACCESS ||
           (ZE(NULL, zeDeviceGetP2PProperties, device->handle, peer->handle, &p) &&
            (p.flags & ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS));
}

static bool may_have_gpu(void) { return host_shows_gpu() || setting_text("ZE_ENABLE_ALT_DRIVERS"); }

/* Otherwise the host, by touching one block, could take another away from a running kernel. */
static bool keeps_apart(native_context *native, falx_memory_kind kind) {
    return kind == FALX_MEMORY_SHARED && !((zero_context *)native)->device->shares_concurrently;
}

static const device_ops zero_device_ops = {
    .discover = zero_discover,
    .may_have_gpu = may_have_gpu,
    .open = open_context,
    .close = close_context,
    .allocate = zero_allocate,
    .deallocate = zero_deallocate,
    .keeps_apart = keeps_apart,
    .domains = domains,
    .carve = carve,
    .import = zero_import,
    .unimport = zero_unimport,
    .peer_can = peer_can,
    .peer_set = zero_peer_set,
    .default_group_size = DEFAULT_GROUP_SIZE,
};

const backend level_zero_backend = {
    .devices = &zero_device_ops,
    .modules = &zero_module_ops,
    .streams = &zero_stream_ops,
    .graphs = &zero_graph_ops,
    .interop = &zero_interop_ops,
    .share = &zero_share_ops,
};
