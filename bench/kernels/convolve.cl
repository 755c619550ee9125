#include "common.h"

/* A square filter over an image whose edge pixels repeat. */
kernel void convolve(global const float *image, global const float *weights, global float *out,
                     int radius, int width, int height) {
    index_t x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height) return;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            index_t row = clamp((int)y + dy, 0, height - 1),
                    column = clamp((int)x + dx, 0, width - 1);
            sum += weights[(dy + radius) * (2 * radius + 1) + dx + radius] *
                   image[row * width + column];
        }
    out[y * width + x] = sum;
}
