/* The grammar of ONEAPI_DEVICE_SELECTOR. */
#pragma once

#include "base/error.h"

enum { MAX_PATH_DEPTH = 3 };

/* Where a device is: its index in its back end, then among its parent's affinity domains. */
typedef struct device_path {
    const char *backend;
    falx_device_type type;
    uint32_t depth;
    uint32_t index[MAX_PATH_DEPTH];
} device_path;

typedef struct selector selector;

/* Null or empty text admits every root device. Free the result with free. */
selector *selector_parse(const char *text, falx_error **err);

/* `as_root` is for a sub-device that is shown as a root, which "*" and types then match too. */
bool selector_admits(const selector *s, const device_path *path, bool as_root);

/* The longest path that could be admitted in this back end; 0 if it need not be opened. */
uint32_t selector_depth(const selector *s, const char *backend);
