/* The demo's second part: what falx makes of a graph of small array operations. */
#pragma once

#include <falx/falx.h>

/* Works out the strength of the field from the potential `x`, which is in ordinary memory. Times a
 * plain graph and an optimised one, and checks both. */
void field_compare(falx_queue *queue, unsigned side, const double *x, falx_error **err);
