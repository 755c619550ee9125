/* What plans need of the optimiser. None of this can fail once a plan is made: at worst the plan
 * stays plain. */
#pragma once

#include "core/graph/plan.h"

/* Sets the plan's `optimiser`, or else its `obstacle`. */
bool optimiser_create(falx_plan *plan, falx_error **err);
/* When no run is left. Does not wait for the compiler. */
void optimiser_release(falx_plan *plan);

/* With the plan's lock held. May start the job. */
void optimiser_note_submission(falx_plan *plan);

/* Around each run, which is issued to `stream` as one command or, if that is null, is driven by the
 * host. The first says which form it is to take. */
const layout *optimiser_begin_run(falx_plan *plan, native_stream *stream);
void optimiser_end_run(falx_plan *plan, native_stream *stream);

/* With the plan's lock held, between runs, after the changes were applied to the plain form. */
void optimiser_follow(falx_plan *plan, const change *changes, size_t count);
