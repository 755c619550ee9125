#include "common.h"

kernel void triad(global float *a, global const float *b, global const float *c, float scalar,
                  int n) {
    index_t i = get_global_id(0);
    if (i < n) a[i] = b[i] + scalar * c[i];
}
