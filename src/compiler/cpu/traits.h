/* What a kernel's loops say about how many items to run at once. */
#pragma once

#include "compiler/cpu/plan.h"

typedef struct traits {
    bool is_small;  /* it is cheap to compile once more */
    bool has_loop;  /* one without a barrier */
    bool spins;     /* an item may wait for another, which in lock step could be for ever */
    bool scattered; /* its loops diverge and do little but gather, which scalar code does better */
    /* How many of the plan's vectors to run as one: in any case, and if rows are long. */
    unsigned least_interleave, interleave;
} traits;

traits find_traits(plan *p, cpu_level level);

/* Whether the block heads a loop in which the group as a whole streams through memory. Run vector
 * by vector, it would make several passes that each skip most cache lines. */
bool heads_streaming_loop(plan *p, uint32_t header);
