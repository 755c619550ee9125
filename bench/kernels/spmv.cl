#include "common.h"

/* y = A x, for a matrix in compressed sparse rows. */
kernel void spmv(global const int *starts, global const int *columns, global const float *values,
                 global const float *x, global float *y, int rows) {
    index_t row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0;
    for (index_t i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}
