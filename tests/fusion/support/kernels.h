/* Random kernels for random graphs. Each is `k(out, a, b, float s, int n, int k)`, for n items. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An item's index is within this of the range from 0 to 2n. */
enum { SLACK = 16, MAX_K = 8, ROW = 32, RANDOM_KERNELS = 20 };

typedef enum layout {
    LINE,    /* n items, or more with a guard */
    PLANE,   /* rows of ROW items */
    STRIDES, /* any number of items, which loop over the n */
    GROUPS,  /* a whole number of groups, up to 256 items each */
    SINGLE,  /* one item */
} layout;

typedef struct operand {
    unsigned element_bytes;
    bool is_own;   /* item i touches element i and no other */
    bool from_end; /* it is given the end of its elements, and counts back */
    bool is_constant;
} operand;

typedef struct random_kernel {
    layout layout;
    bool has_guard;
    operand operands[3];
} random_kernel;

/* The source of kernels k0 and on, for the caller to free. */
char *kernels_generate(uint64_t *seed, random_kernel kernels[RANDOM_KERNELS]);
