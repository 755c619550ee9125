/* Conjugate gradients for the five-point Laplacian, out of BLAS-like pieces. The scalars stay on
 * the device. */
#include "common.h"

kernel void cg_laplacian(global const double *p, global double *q, int width, int n) {
    index_t i = get_global_id(0);
    if (i >= n) return;
    index_t column = i % width;
    double sum = 4 * p[i];
    if (column > 0) sum -= p[i - 1];
    if (column < width - 1) sum -= p[i + 1];
    if (i >= width) sum -= p[i - width];
    if (i < n - width) sum -= p[i + width];
    q[i] = sum;
}

kernel void cg_dot(global const double *x, global const double *y, global double *partial, int n) {
    GROUP_ARRAY(double, scratch, [MAX_GROUP]);
    index_t i = get_global_id(0);
    GROUP_REDUCE(scratch, i < n ? x[i] * y[i] : 0, SUM);
    if (get_local_id(0) == 0) partial[get_group_id(0)] = scratch[0];
}

/* Finishes a dot product. That of p and q gives the step, and that of r with itself the turn. */
kernel void cg_ratio(global const double *partial, global double *r_dot_r, global double *ratio,
                     int of_residual, int n) {
    GROUP_ARRAY(double, scratch, [MAX_GROUP]);
    index_t size = get_local_size(0), count = (n + size - 1) / size;
    double sum = 0;
    for (index_t i = get_local_id(0); i < count; i += size) sum += partial[i];
    GROUP_REDUCE(scratch, sum, SUM);
    if (get_local_id(0) == 0) {
        *ratio = of_residual ? scratch[0] / *r_dot_r : *r_dot_r / scratch[0];
        if (of_residual) *r_dot_r = scratch[0];
    }
}

kernel void cg_axpy(global double *y, global const double *x, global const double *step, int sign,
                    int n) {
    index_t i = get_global_id(0);
    if (i < n) y[i] += sign * *step * x[i];
}

kernel void cg_direction(global double *p, global const double *r, global const double *turn,
                         int n) {
    index_t i = get_global_id(0);
    if (i < n) p[i] = r[i] + *turn * p[i];
}
