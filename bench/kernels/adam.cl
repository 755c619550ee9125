/* AdamW, one operation at a time. `powers` holds the two decay rates, raised to the step. */
#include "common.h"

kernel void adam_tick(global float *powers, float beta1, float beta2) {
    powers[0] *= beta1;
    powers[1] *= beta2;
}

kernel void adam_decay(global float *weights, float keep, int n) {
    index_t i = get_global_id(0);
    if (i < n) weights[i] *= keep;
}

kernel void adam_mean(global float *mean, global const float *gradient, float beta, int n) {
    index_t i = get_global_id(0);
    if (i < n) mean[i] = beta * mean[i] + (1 - beta) * gradient[i];
}

kernel void adam_square(global float *square, global const float *gradient, float beta, int n) {
    index_t i = get_global_id(0);
    if (i < n) square[i] = beta * square[i] + (1 - beta) * gradient[i] * gradient[i];
}

kernel void adam_apply(global float *weights, global const float *mean, global const float *square,
                       global const float *powers, float rate, int n) {
    index_t i = get_global_id(0);
    if (i >= n) return;
    float corrected = mean[i] / (1 - powers[0]);
    weights[i] -= rate * corrected / (sqrt(square[i] / (1 - powers[1])) + 1e-8f);
}
