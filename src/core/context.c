#include "core/context.h"

#include <stdlib.h>

#include "base/util.h"
#include "core/heap.h"
#include "core/lease.h"

static falx_atomics common_atomics(falx_device *const *devices, size_t count) {
    falx_atomics common = devices[0]->info.atomics;
    for (size_t i = 1; i < count; i++) {
        const falx_atomics *own = &devices[i]->info.atomics;
        common.order = MIN(common.order, own->order);
        common.scope = MIN(common.scope, own->scope);
        common.fence_order = MIN(common.fence_order, own->fence_order);
        common.fence_scope = MIN(common.fence_scope, own->fence_scope);
    }
    return common;
}

falx_context *context_new(falx_device *const *devices, size_t count, falx_error **err) {
    falx_context *context = calloc(1, sizeof *context + count * sizeof(falx_device *));
    if (!context) return fail_memory(err), NULL;
    object_init(&context->header, OBJECT_CONTEXT);
    context->info = (falx_context_info){devices[0]->info.platform, common_atomics(devices, count)};
    context->device_count = count;
    memcpy(context->devices, devices, count * sizeof(falx_device *));
    return context;
}

static bool check_members(const falx_context_desc *desc, falx_error **err) {
    if (!desc->device_count) return fail(err, FALX_INVALID, "a context needs a device");
    if (!list_check(desc->devices, desc->device_count, "devices", err)) return false;
    for (size_t i = 0; i < desc->device_count; i++) {
        const falx_device *device = desc->devices[i];
        if (!object_check(device, OBJECT_DEVICE, err)) return false;
        if (device->info.platform != desc->devices[0]->info.platform)
            return fail(err, FALX_INVALID, "%s and %s are on different platforms",
                        desc->devices[0]->id, device->id);
        for (size_t j = 0; j < i; j++)
            if (desc->devices[j] == device)
                return fail(err, FALX_INVALID, "%s is listed twice", device->id);
    }
    return true;
}

falx_context *falx_context_create(const falx_context_desc *desc, falx_error **err) {
    falx_context_desc storage;
    if (!call_allowed(err) || !(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !check_members(desc, err))
        return NULL;
    falx_context *context = context_new(desc->devices, desc->device_count, err);
    if (!context) return NULL;
    context->on_error = desc->on_error;
    context->user = desc->user;
    return context;
}

falx_context *falx_context_retain(falx_context *context) {
    if (!object_retain(context, OBJECT_CONTEXT)) return NULL;
    lease_extend(NULL, context);
    return context;
}

void falx_context_release(falx_context *context) {
    if (!object_is(context, OBJECT_CONTEXT) || process_forked) return;
    if (context->header.kept && --context->header.leases == 0) lease_outlast(&context->header);
    context_drop(context);
}

void context_destroy(falx_context *context) {
    for (place *p = context->places, *next; p; p = next) {
        next = p->next;
        heaps_destroy(p->heaps);
        p->backend->devices->close(p->native);
        free(p);
    }
    free(context);
}

falx_context *falx_device_context(falx_device *device, falx_error **err) {
    return object_check(device, OBJECT_DEVICE, err) ? device->info.platform->default_context : NULL;
}

const falx_context_info *falx_context_describe(falx_context *context, falx_error **err) {
    return object_check(context, OBJECT_CONTEXT, err) ? &context->info : NULL;
}

size_t falx_context_devices(falx_context *context, falx_device **devices, size_t capacity,
                            falx_error **err) {
    if (!object_check(context, OBJECT_CONTEXT, err) ||
        !list_check(devices, capacity, "devices", err))
        return 0;
    for (size_t i = 0; i < context->device_count && i < capacity; i++)
        devices[i] = context->devices[i];
    return context->device_count;
}

static place *find_place(falx_context *context, const falx_device *device) {
    place *p = atomic_load_explicit(&context->places, memory_order_acquire);
    while (p && p->device != device) p = p->next;
    return p;
}

place *place_add(falx_context *context, falx_device *device, native_context *native,
                 falx_error **err) {
    place *p = malloc(sizeof *p);
    if (p) *p = (place){context, device, device->backend, native, .next = context->places};
    if (!p || !(p->heaps = heaps_create(p, err))) {
        free(p);
        device->backend->devices->close(native);
        return fail_memory(err), NULL;
    }
    atomic_store_explicit(&context->places, p, memory_order_release);
    return p;
}

static place *open_member(falx_context *context, falx_device *device, falx_error **err) {
    bool member = false;
    for (size_t i = 0; i < context->device_count; i++)
        member |= device_within(device, context->devices[i]);
    member = member && (!context->wrapped || device->backend->interop->extend);
    if (!member) return fail(err, FALX_INVALID, "%s is not in the context", device->id), NULL;
    const backend *ops = device->backend;
    native_context *native = context->wrapped
                                 ? ops->interop->extend(context->wrapped, device->native, err)
                                 : ops->devices->open(device->native, err);
    return native ? place_add(context, device, native, err) : NULL;
}

place *place_open(falx_context *context, falx_device *device, falx_error **err) {
    if (!object_check(device, OBJECT_DEVICE, err)) return NULL;
    if (!context) context = device->info.platform->default_context;
    else if (!object_check(context, OBJECT_CONTEXT, err)) return NULL;

    place *p = find_place(context, device);
    if (p) return p;
    lock_acquire(&context->opening);
    p = find_place(context, device);
    if (!p) p = open_member(context, device, err);
    lock_release(&context->opening);
    return p;
}
