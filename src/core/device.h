/* Platforms and devices. */
#pragma once

#include "backends/backend.h"
#include "core/object.h"

struct falx_platform {
    object header;
    falx_platform_info info;
    falx_context *default_context;
};

struct falx_device {
    object header;
    const backend *backend;
    native_device *native;
    target target;
    falx_device_info info;
    char id[48];
};
