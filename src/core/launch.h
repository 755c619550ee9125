/* What graphs need of launches, to change them later. */
#pragma once

#include "core/kernel.h"

/* What CUDA allows a kernel that takes no grid. */
enum { MAX_FOREIGN_ARGUMENT_BYTES = 4096 };

/* Checks the range, work-group size and offset of a descriptor, and sets them in the launch. */
bool launch_set_range(const place *p, const falx_launch_desc *desc, launch_command *launch,
                      falx_error **err);

static inline bool launch_is_empty(const launch_command *launch) {
    const uint64_t *size = launch->grid.global_size;
    return !size[0] || !size[1] || !size[2];
}

/* The start of a falx_input: what never changes about it. */
typedef struct input_head {
    object header;
    falx_type type;
    size_t bytes;
} input_head;

/* Checks that an argument can stand alone, and gives its size in a kernel's packed arguments. */
size_t argument_bytes(const falx_arg *arg, falx_error **err);
