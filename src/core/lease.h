/* Native handles that the application keeps.
 *
 * The application may destroy such a handle as soon as it has released the object that wraps it and
 * all that it made from that. Commands hold references too, so the reference count cannot tell when
 * that is. The application's own references are therefore counted a second time, as leases: on the
 * object if it is kept, and on its context if that is. Ending the last lease waits for falx.
 */
#pragma once

#include "core/context.h"

/* The application has got a reference to `o`, or to something else in the context. Either may be
 * null. */
static inline void lease_extend(object *o, falx_context *context) {
    if (o && o->kept) o->leases++;
    if (context && context->header.kept) context->header.leases++;
}

typedef struct lease {
    bool last;             /* the object's: wait until falx is done with its handle */
    falx_context *context; /* for falx_context_release, after the object is dropped; or null */
} lease;

/* The application gives such a reference back. */
static inline lease lease_end(object *o, falx_context *context) {
    bool in_kept = context && context->header.kept;
    return (lease){o && o->kept && --o->leases == 0,
                   in_kept ? object_retain(context, OBJECT_CONTEXT) : NULL};
}

/* Waits until the caller's reference to `o` is the only one. */
void lease_outlast(const object *o);
