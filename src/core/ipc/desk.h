/* The exporter's side: a socket and a thread, which exist only while something is on offer. */
#pragma once

#include <sys/queue.h>

#include "core/crew.h"
#include "core/ipc/handle.h"

/* Something that can be exported. */
typedef struct asset {
    asset_kind kind;
    falx_backend backend;
    terms terms;
    LIST_HEAD(, offer) offers;
    /* If `disposal` has a function, each opener holds the asset until it hangs up, and the desk has
     * that function run when it takes the last holder away. */
    atomic_uint holders;
    job disposal;
} asset;

bool desk_offer(asset *a, uint64_t offset, falx_ipc_handle *handle, falx_error **err);

/* After this the asset gains no holder, and its descriptor is not used. */
void desk_withdraw_all(asset *a);
