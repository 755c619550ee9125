#include "common.h"

/* One group for each row. */
kernel void softmax(global const float *logits, global float *out, int width) {
    GROUP_ARRAY(float, scratch, [MAX_GROUP]);
    index_t item = get_local_id(0), size = get_local_size(0), row = get_group_id(0) * width;
    float most = -INFINITY;
    for (index_t i = item; i < width; i += size) most = fmax(most, logits[row + i]);
    GROUP_REDUCE(scratch, most, fmax);
    most = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0;
    for (index_t i = item; i < width; i += size) {
        float weight = exp(logits[row + i] - most);
        out[row + i] = weight;
        sum += weight;
    }
    GROUP_REDUCE(scratch, sum, SUM);
    float scale = 1 / scratch[0];
    for (index_t i = item; i < width; i += size) out[row + i] *= scale;
}
