/* Contexts, and the places within them where work happens. */
#pragma once

#include "base/sync.h"
#include "core/device.h"

/* One device of one context, opened. It lives as long as the context. */
typedef struct place {
    falx_context *context;
    falx_device *device;
    const backend *backend;
    native_context *native;
    struct heap *heaps; /* one for each kind of memory */
    falx_queue *mover;  /* not a reference; guarded by the context's lock */
    struct place *next;
} place;

struct falx_context {
    object header;
    falx_context_info info;
    falx_error_handler on_error;
    void *user;
    native_context *wrapped; /* that of its first place, if the application made it */
    lock opening;
    _Atomic(place *) places;
    size_t device_count;
    falx_device *devices[];
};

/* A context of devices that the caller has checked. */
falx_context *context_new(falx_device *const *devices, size_t count, falx_error **err);

void context_destroy(falx_context *context);

/* Releases a reference of falx's own. */
static inline void context_drop(falx_context *context) {
    if (object_release(context, OBJECT_CONTEXT)) context_destroy(context);
}

/* Takes over `native`, also on failure. */
place *place_add(falx_context *context, falx_device *device, native_context *native,
                 falx_error **err);

/* Checks both handles, and opens the device on first use. A null context is the default one. */
place *place_open(falx_context *context, falx_device *device, falx_error **err);
