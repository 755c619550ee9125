#include "common.h"

kernel void mandelbrot(global int *escapes, int limit, int width, int height) {
    index_t column = get_global_id(0), row = get_global_id(1);
    if (column >= width || row >= height) return;
    float cx = -2.0f + 3.0f * column / width, cy = -1.5f + 3.0f * row / height;
    float x = 0, y = 0;
    int steps = 0;
    while (steps < limit && x * x + y * y <= 4) {
        float next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
        steps++;
    }
    escapes[row * width + column] = steps;
}
