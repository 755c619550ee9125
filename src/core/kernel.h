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
    _Atomic(struct variants *) variants; /* the image's */
    falx_kernel_info info;
};

/* Drops a reference that falx took for itself, with object_retain. */
void program_drop(void *handle);

/* An executable around a vendor's module, which it takes over, also on failure. */
falx_program *program_wrap(place *where, native_module *module, falx_error **err);
/* Checks the handle, and that the program is executable and has code. */
native_module *program_module(falx_program *program, falx_error **err);
const place *program_place(const falx_program *program);
