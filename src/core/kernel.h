/* What a launch needs to know of a kernel. */
#pragma once

#include "core/context.h"

/* Owned by its program; the header is permanent. */
struct falx_kernel {
    object header;
    const place *place;
    /* Null while the program has open symbols. Dynamic linking replaces it, and the program keeps
     * the one replaced, which commands may still hold. */
    _Atomic(const function *) function;
    falx_kernel_info info;
};
