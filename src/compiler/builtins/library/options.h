/* Constants that expansions pass to the library. This header is both C and OpenCL C. */
#pragma once

enum { ROUND_DEFAULT, ROUND_TO_EVEN, ROUND_TO_ZERO, ROUND_UP, ROUND_DOWN };

enum { COLLECT_REDUCE, COLLECT_INCLUSIVE, COLLECT_EXCLUSIVE };

enum {
    COMBINE_ADD,
    COMBINE_MUL,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_LOGICAL_AND,
    COMBINE_LOGICAL_OR,
    COMBINE_LOGICAL_XOR,
};
