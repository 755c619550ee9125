#include "common.h"

/* An explicit step of diffusion along a rod whose ends are fixed. */
kernel void stencil(global const float *old, global float *next, float rate, int n) {
    index_t i = get_global_id(0);
    if (i > 0 && i < n - 1) next[i] = old[i] + rate * (old[i - 1] - 2 * old[i] + old[i + 1]);
}
