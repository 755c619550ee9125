/* What a kernel's loops say about how many items to run at once. */
#pragma once

#include "compiler/cpu/plan.h"

typedef struct traits {
    bool has_loop;       /* one without a barrier */
    bool spins;          /* an item may wait for another, which in lock step could be for ever */
    unsigned interleave; /* how many of the plan's vectors are best run as one: 1, 2 or 4 */
} traits;

traits find_traits(plan *p, cpu_level level);
