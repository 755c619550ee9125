#include "common.h"

#define BINS 256

kernel void histogram_clear(global uint *bins) {
    index_t i = get_global_id(0);
    if (i < BINS) bins[i] = 0;
}

/* Each group counts in local memory, and then adds its counts to the result. Values lie in [0, 1].
 */
kernel void histogram(global const float *values, global uint *bins, int n) {
    GROUP_ARRAY(uint, counts, [BINS]);
    for (index_t bin = get_local_id(0); bin < BINS; bin += get_local_size(0)) counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (index_t i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&counts[min((int)(values[i] * BINS), BINS - 1)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (index_t bin = get_local_id(0); bin < BINS; bin += get_local_size(0))
        atomic_add(&bins[bin], counts[bin]);
}
