#include "common.h"

#define TILE 16

/* C = A B, where A has k columns and B has n. All sizes are multiples of the tile's. */
kernel void matmul(global const float *a, global const float *b, global float *c, int n, int k) {
    GROUP_ARRAY(float, a_tile, [TILE][TILE]);
    GROUP_ARRAY(float, b_tile, [TILE][TILE]);
    index_t x = get_local_id(0), y = get_local_id(1);
    index_t column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (index_t start = 0; start < k; start += TILE) {
        a_tile[y][x] = a[row * k + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (index_t i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
