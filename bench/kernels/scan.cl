/* An inclusive prefix sum in three passes: within groups, over the groups' totals, and back. */
#include "common.h"

#define GROUP_SCAN(scratch, value)                                       \
    do {                                                                 \
        index_t own = get_local_id(0), items = get_local_size(0);        \
        scratch[own] = value;                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                    \
        for (index_t distance = 1; distance < items; distance *= 2) {    \
            uint before = own >= distance ? scratch[own - distance] : 0; \
            barrier(CLK_LOCAL_MEM_FENCE);                                \
            scratch[own] += before;                                      \
            barrier(CLK_LOCAL_MEM_FENCE);                                \
        }                                                                \
    } while (0)

kernel void scan_groups(global const uint *in, global uint *out, global uint *totals, int n) {
    GROUP_ARRAY(uint, scratch, [MAX_GROUP]);
    index_t i = get_global_id(0), item = get_local_id(0), size = get_local_size(0);
    GROUP_SCAN(scratch, i < n ? in[i] : 0);
    if (i < n) out[i] = scratch[item];
    if (item == size - 1) totals[get_group_id(0)] = scratch[item];
}

kernel void scan_totals(global uint *totals, int n) {
    GROUP_ARRAY(uint, scratch, [MAX_GROUP]);
    index_t item = get_local_id(0), size = get_local_size(0), count = (n + size - 1) / size;
    uint carry = 0;
    for (index_t start = 0; start < count; start += size) {
        index_t i = start + item;
        GROUP_SCAN(scratch, i < count ? totals[i] : 0);
        if (i < count) totals[i] = carry + scratch[item];
        carry += scratch[size - 1];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void scan_add(global uint *out, global const uint *totals, int n) {
    index_t i = get_global_id(0), group = get_group_id(0);
    if (group > 0 && i < n) out[i] += totals[group - 1];
}
