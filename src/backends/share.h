/* What a back end does for memory that processes share. The core makes the handles, admits other
 * processes, carries keys to them and counts their opens. */
#pragma once

#include "backends/backend.h"

/* What another process needs to map an allocation: a descriptor, the driver's bytes, or both. */
typedef struct share_key {
    int descriptor; /* -1, or from UNINHERITED and the core's to close */
    int process;    /* the exporter, for a driver that reaches into it */
    unsigned char bytes[64];
} share_key;

typedef struct share_ops {
    /* Sizes and addresses are multiples of this, which is at least 64 KiB. */
    size_t granularity;
    /* A mapping is no reference of its own. The allocation must then outlast all its mappings, its
     * own process cannot map it, and any other has just one address for it. */
    bool borrows;

    /* Device memory that shares its driver allocation with nothing. */
    void *(*create)(native_context *context, size_t bytes, share_key *key, falx_error **err);
    void (*destroy)(native_context *context, void *memory, size_t bytes);

    /* Each mapping is undone once, even if it has the address of another. */
    void *(*map)(native_context *context, const share_key *key, size_t bytes, falx_error **err);
    void (*unmap)(native_context *context, void *memory, size_t bytes);
} share_ops;
