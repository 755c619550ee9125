/* What every handle starts with, and the checks that open every public call. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "base/error.h"

/* Unlikely values, so that a pointer to something else is rarely taken for a handle. */
typedef enum object_kind {
    OBJECT_PLATFORM = 0x7a1c5e00,
    OBJECT_DEVICE,
    OBJECT_CONTEXT,
    OBJECT_QUEUE,
    OBJECT_EVENT,
    OBJECT_PROGRAM,
    OBJECT_KERNEL,
    OBJECT_BUFFER,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_INPUT,
    OBJECT_PLAN,
    OBJECT_SIGNAL,
} object_kind;

typedef struct object {
    object_kind kind;
    bool permanent; /* not counted: it lives as long as the process, or as its owner */
    bool kept;      /* wraps a native handle that the application keeps: see lease.h */
    atomic_uint leases;
    atomic_size_t references;
} object;

/* Set in a child forked after first use. Threads and locks are then in an unknown state. */
extern bool process_forked;

/* Marks first use: call it before starting a thread, opening a driver or taking a global lock.
 * False if there is no memory for that. */
bool process_begin(void);

__attribute__((cold)) void refuse_call(falx_error **err);
__attribute__((cold)) void refuse_handle(const void *handle, object_kind kind, falx_error **err);

/* False if *err is set, or in a forked child. */
static inline bool call_allowed(falx_error **err) {
    if (!failed(err) && !process_forked) return true;
    refuse_call(err);
    return false;
}

/* False for null, and for a small or negative integer that a binding has passed as a handle. */
static inline bool may_be_object(const void *handle) {
    enum { FIRST_PAGE_BYTES = 4096 };
    return (intptr_t)handle >= FIRST_PAGE_BYTES && (uintptr_t)handle % _Alignof(object) == 0;
}

static inline bool object_is(const void *handle, object_kind kind) {
    return handle && may_be_object(handle) && ((const object *)handle)->kind == kind;
}

/* call_allowed, and the handle is of this kind. */
static inline bool object_check(const void *handle, object_kind kind, falx_error **err) {
    if (!call_allowed(err)) return false;
    if (object_is(handle, kind)) return true;
    refuse_handle(handle, kind, err);
    return false;
}

static inline void object_init(object *o, object_kind kind) {
    o->kind = kind;
    o->permanent = false;
    o->kept = false;
    atomic_init(&o->leases, 0);
    atomic_init(&o->references, 1);
}

/* Returns the handle, or null if it is not of this kind. */
static inline void *object_retain(void *handle, object_kind kind) {
    if (!object_is(handle, kind)) return NULL;
    object *o = handle;
    if (!o->permanent) atomic_fetch_add_explicit(&o->references, 1, memory_order_relaxed);
    return handle;
}

/* True if that was the last reference, and the caller must destroy the object. */
static inline bool object_release(void *handle, object_kind kind) {
    if (!object_is(handle, kind) || process_forked) return false;
    object *o = handle;
    return !o->permanent && atomic_fetch_sub_explicit(&o->references, 1, memory_order_acq_rel) == 1;
}

const void *desc_convert(const void *desc, void *storage, size_t size, falx_error **err);

/* A caller's descriptor at the size that this library knows: itself, or a copy in `storage` with
 * zeros for what it lacks. A null descriptor reads as all zeros. Null on error. */
static inline const void *desc_read(const void *desc, void *storage, size_t size,
                                    falx_error **err) {
    if (desc && *(const size_t *)desc == size) return desc;
    return desc_convert(desc, storage, size, err);
}

/* Fails if `flags` has a bit outside `known`. */
static inline bool flags_check(uint64_t flags, uint64_t known, falx_error **err) {
    if (!(flags & ~known)) return true;
    return fail(err, FALX_INVALID, "unknown flags %#llx", (unsigned long long)(flags & ~known));
}

/* Fails if a list has items but no address. `what` names it. */
static inline bool list_check(const void *list, size_t count, const char *what, falx_error **err) {
    return list || !count || fail(err, FALX_INVALID, "the list of %zu %s is null", count, what);
}
