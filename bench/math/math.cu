#include "functions.h"

#define KERNEL(T, name, expression)                                         \
    extern "C" __global__ void T##_##name(T *out, float exponent) {         \
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;           \
        [[maybe_unused]] T x = (T)(int)(i % 64 + 1) / 64, y = exponent;     \
        for (int k = 0; k < CHAIN; k++) x = (T)0.5 + (T)0.1 * (expression); \
        out[i] = x;                                                         \
    }

FUNCTIONS(KERNEL)
