/* Random kernels of floating-point work, made of the patterns that the writer treats specially.
 * They have no races, and their values stay finite. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    RECIPE_TABLE_WORDS = 8 * 5632, /* a double4 for each item of the largest launch */
    RECIPE_SLOTS = 8,              /* words of `own` and of `other` for each item */
    RECIPE_ROUNDS = 4,             /* of a loop that strides by the range */
    RECIPE_BINS = 6000, /* more than a thread tallies; a counter for each item follows them */
};

typedef struct recipe {
    uint64_t seed;
    bool has_rows, has_barriers, is_restricted;
    unsigned required_size;
    enum { SLOTS_APART, SLOTS_TOGETHER, SLOTS_SHUFFLED } layout;
} recipe;

recipe recipe_choose(uint64_t seed);
void recipe_print_prelude(FILE *out);
/* The kernel is called "k" or "plain", and its seed. A plain one starts with a loop that could
 * spin, so it runs one item at a time and its loops and accesses stay as they are. */
void recipe_print(const recipe *r, bool plain, FILE *out);
