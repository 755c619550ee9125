/* Allocating and importing memory, and keeping it resident.
 *
 * A kernel that may follow pointers is marked as reaching all kinds of memory, which covers what
 * its own device has. Device memory is also made resident at once, so that exhaustion shows at the
 * allocation and not at a launch, and on each peer that has been given access to it.
 */
#include <stdlib.h>
#include <unistd.h>

#include "backends/level_zero/internal.h"
#include "base/host.h"

bool memory_describe(const zero_context *context, const void *pointer, ze_memory_type_t *type,
                     zero_device **owner, falx_error **err) {
    ze_memory_allocation_properties_t p = {ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_device_handle_t device = NULL;
    bool ok = ZE(err, zeMemGetAllocProperties, context->session->handle, pointer, &p, &device);
    *type = p.type;
    *owner = p.type == ZE_MEMORY_TYPE_DEVICE ? root_with(context->device->platform, device) : NULL;
    return ok;
}

/* ---- Tracts ---------------------------------------------------------------------------------- */

static void give_back(const session *s, const tract *e) {
    const newer_calls *newer = &s->platform->newer;
    if (e->kind == TRACT_EXPORTED && newer->zeMemPutIpcHandle)
        RESULT_OF(*newer, zeMemPutIpcHandle, s->handle, e->handle);
    if (e->kind == TRACT_OPENED) ZE_RESULT(zeMemCloseIpcHandle, s->handle, e->start);
    else if (e->kind != TRACT_IMPORTED || newer->maps_host)
        ZE_RESULT(zeMemFree, s->handle, e->start);
    else RESULT_OF(*newer, zexDriverReleaseImportedPointer, s->platform->handle, e->start);
}

static bool make_resident(const session *s, const tract *e, const zero_device *on,
                          falx_error **err) {
    return ZE(err, zeContextMakeMemoryResident, s->handle, on->handle, e->start, e->bytes);
}

static bool is_lent(const tract *e, peering p) {
    return e->kind != TRACT_IMPORTED && e->device->root == p.owner->root &&
           !device_contains(e->device, p.device->handle);
}

void *tract_admit(const zero_context *context, tract e, falx_error **err) {
    session *s = context->session;
    e.device = context->device;
    tract *noted = malloc(sizeof *noted);
    lock_acquire(&s->memory_lock);
    bool ok = (noted || fail_memory(err)) && make_resident(s, &e, e.device, err);
    for (size_t i = 0; ok && i < s->peerings.count; i++)
        ok = !is_lent(&e, s->peerings.at[i]) || make_resident(s, &e, s->peerings.at[i].device, err);
    if (ok) {
        *noted = e;
        LIST_INSERT_HEAD(&s->tracts, noted, in_session);
    }
    lock_release(&s->memory_lock);
    if (ok) return e.start;
    free(noted);
    give_back(s, &e);
    return NULL;
}

/* False if the memory was not noted. */
static bool release(session *s, void *memory) {
    lock_acquire(&s->memory_lock);
    tract *e = LIST_FIRST(&s->tracts);
    while (e && e->start != memory) e = LIST_NEXT(e, in_session);
    bool noted = e != NULL;
    if (noted) {
        LIST_REMOVE(e, in_session);
        give_back(s, e);
    }
    lock_release(&s->memory_lock);
    free(e);
    return noted;
}

static bool lend_all(session *s, peering p, falx_error **err) {
    if (!array_reserve(&s->peerings, 1, err)) return false;
    for (const tract *e = LIST_FIRST(&s->tracts); e; e = LIST_NEXT(e, in_session))
        if (is_lent(e, p) && !make_resident(s, e, p.device, err)) return false;
    array_push(&s->peerings, p);
    return true;
}

/* What was lent stays resident until it is freed, as kernels may still be using it. */
bool zero_peer_set(native_context *native, native_context *peer, bool enabled, falx_error **err) {
    session *s = ((zero_context *)native)->session;
    peering p = {((zero_context *)native)->device, ((zero_context *)peer)->device};
    lock_acquire(&s->memory_lock);
    bool ok = !enabled || lend_all(s, p, err);
    for (size_t i = 0; !enabled && i < s->peerings.count; i++)
        if (s->peerings.at[i].device == p.device && s->peerings.at[i].owner == p.owner)
            s->peerings.at[i] = s->peerings.at[--s->peerings.count];
    lock_release(&s->memory_lock);
    return ok;
}

/* ---- Allocating ------------------------------------------------------------------------------ */

void *device_allocate(const zero_context *context, size_t bytes, const void *extension,
                      falx_error **err) {
    void *memory = NULL;
    return ZE(err, zeMemAllocDevice, context->session->handle,
              ZE_DESC(device_mem_alloc, DEVICE_MEM_ALLOC, extension), bytes, ZERO_ALIGNMENT,
              context->device->handle, &memory)
               ? memory
               : NULL;
}

void *zero_allocate(native_context *native, falx_memory_kind kind, size_t bytes, size_t alignment,
                    falx_error **err) {
    (void)alignment;
    const zero_context *context = (zero_context *)native;
    if (kind == FALX_MEMORY_DEVICE) {
        void *memory = device_allocate(context, bytes, NULL, err);
        return memory ? tract_admit(context, (tract){TRACT_ALLOCATED, memory, bytes}, err) : NULL;
    }
    /* The driver would pin pages until the system kills the process. */
    if (bytes > host_memory_bytes())
        return fail(err, FALX_NO_MEMORY, "%zu bytes are more than the host has", bytes), NULL;
    ze_context_handle_t handle = context->session->handle;
    const ze_host_mem_alloc_desc_t *host = ZE_DESC(host_mem_alloc, HOST_MEM_ALLOC, NULL);
    void *memory = NULL;
    bool ok =
        kind == FALX_MEMORY_HOST
            ? ZE(err, zeMemAllocHost, handle, host, bytes, ZERO_ALIGNMENT, &memory)
            : ZE(err, zeMemAllocShared, handle, ZE_DESC(device_mem_alloc, DEVICE_MEM_ALLOC, NULL),
                 host, bytes, ZERO_ALIGNMENT, context->device->handle, &memory);
    return ok ? memory : NULL;
}

void zero_deallocate(native_context *native, falx_memory_kind kind, void *memory, size_t bytes) {
    (void)bytes;
    session *s = ((zero_context *)native)->session;
    s->frees++;
    /* Device memory that is not noted was wrapped. */
    if (kind != FALX_MEMORY_DEVICE || !release(s, memory)) ZE_RESULT(zeMemFree, s->handle, memory);
}

/* ---- Importing ------------------------------------------------------------------------------- */

static bool map_host(const session *s, const tract *e) {
    const newer_calls *newer = &s->platform->newer;
    if (!newer->maps_host)
        return newer->zexDriverImportExternalPointer && newer->zexDriverReleaseImportedPointer &&
               NEWER(NULL, newer, zexDriverImportExternalPointer, s->platform->handle, e->start,
                     e->bytes);
    map_host_desc map = {{STYPE_MAP_HOST}, e->start, e->bytes};
    void *mapped = NULL;
    if (!ZE(NULL, zeMemAllocHost, s->handle, ZE_DESC(host_mem_alloc, HOST_MEM_ALLOC, &map),
            e->bytes, (size_t)getpagesize(), &mapped))
        return false;
    if (mapped != e->start) ZE_RESULT(zeMemFree, s->handle, mapped);
    return mapped == e->start;
}

/* With the lock. The driver maps whole pages, and releasing one of two imports that overlap unmaps
 * both. Unified memory that the application or another context allocated needs no import. */
static bool make_reachable(const zero_context *context, tract t) {
    session *s = context->session;
    for (const tract *other = LIST_FIRST(&s->tracts); other; other = LIST_NEXT(other, in_session))
        if (other->start < t.start + t.bytes && t.start < other->start + other->bytes) return false;
    ze_memory_type_t type;
    zero_device *owner = NULL;
    if (!memory_describe(context, t.start, &type, &owner, NULL)) return false;
    if (type != ZE_MEMORY_TYPE_UNKNOWN) return type == ZE_MEMORY_TYPE_HOST;

    size_t page = (size_t)getpagesize();
    t.bytes = align_up(t.bytes, page);
    tract *noted = (uintptr_t)t.start % page ? NULL : malloc(sizeof *noted);
    if (!noted || !map_host(s, &t)) return free(noted), false;
    *noted = t;
    LIST_INSERT_HEAD(&s->tracts, noted, in_session);
    return true;
}

void *zero_import(native_context *native, void *memory, size_t bytes) {
    const zero_context *context = (zero_context *)native;
    if ((uintptr_t)memory % context->device->info.base_alignment) return NULL;
    lock_acquire(&context->session->memory_lock);
    bool ok = make_reachable(context, (tract){TRACT_IMPORTED, memory, bytes});
    lock_release(&context->session->memory_lock);
    return ok ? memory : NULL;
}

void zero_unimport(native_context *native, void *memory) {
    session *s = ((zero_context *)native)->session;
    s->frees++;
    release(s, memory);
}
