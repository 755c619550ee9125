#include "common.h"

/* A fixed number of groups stride over the vectors. */
kernel void dot_partial(global const float *x, global const float *y, global float *partial,
                        int n) {
    GROUP_ARRAY(float, scratch, [MAX_GROUP]);
    float sum = 0;
    for (index_t i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i] * y[i];
    GROUP_REDUCE(scratch, sum, SUM);
    if (get_local_id(0) == 0) partial[get_group_id(0)] = scratch[0];
}

kernel void dot_total(global const float *partial, global float *total, int count) {
    GROUP_ARRAY(float, scratch, [MAX_GROUP]);
    float sum = 0;
    for (index_t i = get_local_id(0); i < count; i += get_local_size(0)) sum += partial[i];
    GROUP_REDUCE(scratch, sum, SUM);
    if (get_local_id(0) == 0) *total = scratch[0];
}
