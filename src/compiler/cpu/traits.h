/* What a kernel's loops say about how many items to run at once. */
#pragma once

#include "compiler/cpu/plan.h"

typedef struct traits {
    bool is_small;  /* it is cheap to compile once more */
    bool has_loop;  /* one without a barrier */
    bool spins;     /* an item may wait for another, which in lock step could be for ever */
    bool scattered; /* its loops diverge and do little but gather, which scalar code does better */
    bool crowded;   /* its doubles would mostly be on the stack, and half the lanes do better */
    /* How many of the plan's vectors to run as one: in any case, and if rows are long. */
    unsigned least_interleave, interleave;
} traits;

traits find_traits(plan *p, cpu_level level);

/* A guess, which errs towards false. */
bool is_invariant(plan *p, LLVMValueRef value, uint32_t header);
bool is_innermost(const plan *p, uint32_t header);
/* Whether it costs time for each lane, so that a longer vector gains nothing. */
bool goes_lane_by_lane(plan *p, const node *n);
