/* Platforms and devices. Both live as long as the process. */
#pragma once

#include "backends/backend.h"
#include "core/object.h"
#include "core/selector.h"

struct falx_platform {
    object header;
    falx_platform_info info;
    falx_context *default_context; /* null if none of its devices is visible */
    falx_device **roots;
    uint32_t root_count;
    uint32_t first_index; /* of its devices within the back end */
    falx_platform *next;
};

struct falx_device {
    object header;
    const backend *backend;
    native_device *native;
    target target;
    falx_device_info info;
    char id[64];
    falx_device *parts; /* the sub-devices made so far */
    falx_device *sibling;
};

void device_init(falx_device *device, const backend *ops, const found_device *found);

/* True if `device` is `whole` or was split from it. */
bool device_within(const falx_device *device, const falx_device *whole);

/* The index-th part in the next affinity domain. Null, with no error, if there is none. */
falx_device *device_domain_part(falx_device *device, uint32_t index, falx_error **err);

/* The first of them, for a back end that falx_backend_probe has found present. */
falx_platform *backend_platforms(falx_backend id);
