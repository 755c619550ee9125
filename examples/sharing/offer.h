/* What the producer writes to the consumer's standard input. No data goes that way. */
#pragma once

#include <falx/falx.h>

enum { COUNT = 1 << 22, FRAMES = 100 };

typedef struct offer {
    char device[64];
    falx_ipc_handle frame; /* COUNT numbers */
    falx_ipc_handle ready; /* raise N: the producer has written frame N */
    falx_ipc_handle done;  /* raise N: the consumer has finished with it */
} offer;
