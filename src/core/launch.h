/* Turning a launch descriptor into a command. */
#pragma once

#include "core/kernel.h"

/* What CUDA allows a kernel that takes no grid. */
enum { MAX_FOREIGN_ARGUMENT_BYTES = 4096 };

/* Where a launch's arguments are packed. */
typedef struct argument_block {
    _Alignas(16) char bytes[MAX_FOREIGN_ARGUMENT_BYTES + sizeof(uint64_t)];
} argument_block;

/* Checks the descriptor, whose kernel is a valid handle, for a device in a context. The command
 * points into `arguments`. An empty range gives an empty command. */
bool launch_prepare(const place *p, const falx_launch_desc *desc, command *c,
                    argument_block *arguments, falx_error **err);
