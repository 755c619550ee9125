/* Choosing the memory that each place works on. */
#include <stdlib.h>
#include <unistd.h>

#include "core/buffer/buffer.h"
#include "core/heap.h"

/* Pinned memory makes moves fast, but takes long to get and is all resident at once. */
#define MOST_PINNED (64 * MIB)

static bool take_from_heap(body *b, view *v, place *p, falx_memory_kind kind, falx_error **err) {
    const falx_device_info *device = &p->device->info;
    size_t bytes = b->whole.bytes;
    if (kind == FALX_MEMORY_DEVICE && bytes > device->max_allocation_bytes)
        return fail(err, FALX_NO_MEMORY, "the most it can give is %zu",
                    (size_t)device->max_allocation_bytes);
    v->ownership = FROM_HEAP;
    return !bytes ||
           (v->base = heap_alloc(p, kind, bytes, device->base_alignment, TENURE_FALX, err));
}

bool home_open(body *b, falx_error **err) {
    size_t bytes = b->whole.bytes;
    if (b->home.base || !bytes) return true;
    const view *user = b->views;
    if (user && bytes <= MOST_PINNED &&
        take_from_heap(b, &b->home, user->place, FALX_MEMORY_HOST, NULL))
        return true;

    /* Whole pages, where that wastes little, so that a device can import them. */
    size_t page = (size_t)getpagesize();
    size_t alignment = bytes < page ? LOCAL_ALIGNMENT : page;
    b->home.ownership = FROM_MALLOC;
    b->home.base = aligned_alloc(alignment, align_up(bytes, alignment));
    return b->home.base ||
           fail(err, FALX_NO_MEMORY, "the host has no room for a buffer of %zu bytes", bytes);
}

/* True if the host's copy is unified memory that the device reaches as it is. */
static bool reaches_home(const body *b, const place *p) {
    allocation a;
    return heap_find(b->home.base, &a) &&
           (p->backend->executor || a.place->context == p->context) &&
           (uintptr_t)b->home.base % p->device->info.base_alignment == 0;
}

/* Lets an integrated device work on the host's copy, if it can. */
static bool share_home(body *b, view *v, falx_error **err) {
    place *p = v->place;
    const device_ops *ops = p->backend->devices;
    bool in_attached = b->attached && !b->original.base;
    v->storage = b->original.base ? FALX_STORAGE_HOST_COPY : FALX_STORAGE_HOST;
    if (!b->home.base) {
        if (!take_from_heap(b, &b->home, p, FALX_MEMORY_HOST, err)) return false;
        v->base = b->home.base;
    } else if (reaches_home(b, p)) {
        if (in_attached) v->storage = FALX_STORAGE_UNIFIED;
        v->base = b->home.base;
    } else if (ops->import && !(in_attached && (b->flags & FALX_BUFFER_NO_IMPORT)) &&
               (v->base = ops->import(p->native, b->home.base, b->whole.bytes))) {
        if (in_attached) v->storage = FALX_STORAGE_IMPORTED;
        v->ownership = IMPORTED;
    } else {
        v->storage = FALX_STORAGE_HOST_COPY;
        return take_from_heap(b, v, p, FALX_MEMORY_HOST, err);
    }
    v->copy = COPY_HOME;
    return true;
}

bool works_in_host_memory(const body *b, const place *p) {
    falx_features features = p->device->info.features;
    return (features & FALX_FEATURE_INTEGRATED) ||
           ((b->flags & FALX_BUFFER_IN_HOST_MEMORY) && (features & FALX_FEATURE_HOST_MEMORY));
}

view *view_find(body *b, const place *p) {
    view *v = atomic_load_explicit(&b->views, memory_order_acquire);
    while (v && v->place != p) v = v->next;
    return v;
}

view *view_new(body *b, place *p, falx_error **err) {
    if (!b->next_copy)
        return fail(err, FALX_UNSUPPORTED, "a buffer can have 61 copies on devices"), NULL;
    view *v = malloc(sizeof *v);
    if (!v) return fail_memory(err), NULL;
    *v = (view){b->views, p, .copy = b->next_copy, .storage = FALX_STORAGE_DEVICE_COPY};
    return v;
}

void view_add(body *b, view *v) {
    if (v->copy == b->next_copy) b->next_copy <<= 1;
    falx_context_retain(v->place->context);
    b->release_waits |= v->place->context->header.kept;
    atomic_store_explicit(&b->views, v, memory_order_release);
}

view *view_open(body *b, place *p, falx_error **err) {
    view *v = view_find(b, p);
    if (v || !(v = view_new(b, p, err))) return v;
    if (works_in_host_memory(b, p) ? share_home(b, v, err)
                                   : take_from_heap(b, v, p, FALX_MEMORY_DEVICE, err)) {
        view_add(b, v);
        return v;
    }
    free(v);
    error_prefix(err, "storage for a buffer of %zu bytes on %s", b->whole.bytes, p->device->id);
    return NULL;
}

static void free_memory(const body *b, const view *v) {
    const device_ops *ops = v->place ? v->place->backend->devices : NULL;
    if (!v->base) return;
    if (v->ownership == FROM_HEAP) heap_free(v->base, TENURE_FALX, false, NULL);
    if (v->ownership == FROM_MALLOC) free(v->base);
    if (ops && v->ownership == FROM_DRIVER)
        ops->deallocate(v->place->native, FALX_MEMORY_DEVICE, v->base, b->whole.bytes);
    if (ops && v->ownership == IMPORTED && ops->unimport)
        ops->unimport(v->place->native, b->home.base);
}

void views_close(body *b) {
    for (const view *v = b->views; v; v = v->next) {
        free_memory(b, v);
        queue_drop(v->mover);
    }
    free_memory(b, &b->home);
    /* Last, as the end of a lease waits for all else of that context to go. */
    for (view *v = b->views, *next; v; v = next) {
        next = v->next;
        falx_context_release(v->place->context);
        free(v);
    }
}
