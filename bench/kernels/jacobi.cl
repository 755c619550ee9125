#include "common.h"

/* A Jacobi sweep for Poisson's equation in a box whose faces are fixed. */
kernel void jacobi(global const double *old, global const double *source, global double *next,
                   int nx, int ny, int nz) {
    index_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1 || z < 1 || z >= nz - 1) return;
    index_t plane = nx * ny, i = z * plane + y * nx + x;
    double around =
        old[i - 1] + old[i + 1] + old[i - nx] + old[i + nx] + old[i - plane] + old[i + plane];
    next[i] = (around + source[i]) * (1.0 / 6);
}
