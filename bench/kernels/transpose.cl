#include "common.h"

#define BLOCK 16

/* Through a tile, so that both reads and writes run along rows. */
kernel void transpose(global const float *in, global float *out, int width, int height) {
    GROUP_ARRAY(float, tile, [BLOCK][BLOCK + 1]);
    index_t x = get_local_id(0), y = get_local_id(1);
    index_t left = get_group_id(0) * BLOCK, top = get_group_id(1) * BLOCK;
    if (left + x < width && top + y < height) tile[y][x] = in[(top + y) * width + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (top + x < height && left + y < width) out[(left + y) * height + top + x] = tile[x][y];
}
