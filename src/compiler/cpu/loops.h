/* Reshapes a kernel's loops so that its vectors meet memory in a good order. */
#pragma once

#include "compiler/cpu/plan.h"

/* Whether each round of the loop takes the access far from where it was: to another row, say. */
bool leaps(plan *p, LLVMValueRef access, uint32_t header);

/* Both change the plan's source, and return whether they did. The plan is then out of date. */
bool interchange_loops(plan *p, source *s);
bool unroll_walks(plan *p, source *s, falx_error **err);
