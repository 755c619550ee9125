#include "common.h"

/* An explicit step of the heat equation on a plate with insulated edges. */
kernel void heat(global const float *old, global float *next, float rate, int width, int height) {
    index_t x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    index_t i = y * width + x;
    float west = x > 0 ? old[i - 1] : old[i];
    float east = x < width - 1 ? old[i + 1] : old[i];
    float north = y > 0 ? old[i - width] : old[i];
    float south = y < height - 1 ? old[i + width] : old[i];
    next[i] = old[i] + rate * (west + east + north + south - 4 * old[i]);
}
