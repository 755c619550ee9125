#include "chain.h"
#include "common.h"

#define DEFINE_LINK(name, value)                                                               \
    kernel void name(global const float *x, global const float *y, global float *out, float a, \
                     int n) {                                                                  \
        index_t i = get_global_id(0);                                                          \
        if (i < n) out[i] = value;                                                             \
    }

CHAIN_LINKS(DEFINE_LINK)
