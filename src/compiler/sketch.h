/* What the library and the compiler say to each other about a graph.
 *
 * A sketch lists nodes in an order in which they could run. It holds no address, and no value that
 * is only data, so the answer can be cached and serves every graph of the same shape. The answer is
 * a list of passes: launches of new kernels, each of which stands for some consecutive nodes. */
#pragma once

#include "base/wire.h"
#include "compiler/interface.h"

/* An allocation. Two never overlap, unless both are shared. */
typedef struct sketch_region {
    uint64_t bytes;
    uint64_t is_shared; /* it may be another mapping of the same memory */
} sketch_region;

enum { REGION_UNKNOWN = -1, REGION_NULL = -2 };

/* What a node has in one of its kernel's slots. */
typedef struct slot_value {
    int64_t region; /* of an address */
    uint64_t bits;  /* an address's offset there, or a steering value */
} slot_value;

typedef struct sketch_kernel {
    const char *name;
    uint32_t part;
} sketch_kernel;

/* A copy or fill has these arguments, as two slots. The pattern is repeated to fill its room. */
enum { NODE_COPY = -1, NODE_FILL = -2, MAX_ELEMENT_BYTES = 16 };
typedef struct transfer_arguments {
    void *to;
    union {
        const void *from;
        char pattern[MAX_ELEMENT_BYTES];
    };
} transfer_arguments;

typedef struct sketch_node {
    struct node_shape {
        int32_t kernel;      /* its index, NODE_COPY or NODE_FILL */
        uint32_t dimensions; /* the rest is as in a grid, with bytes for a transfer's items */
        uint64_t size[3];
        uint64_t offset[3];
        uint32_t local_size[3]; /* zero unless the kernel sees groups */
        uint32_t local_bytes;
        uint32_t least_element, most_element; /* a transfer can move so many bytes at a time */
    } shape;
    uint32_t starts_run; /* it must not share a pass with the node before */
    slot_value *values;
    uint32_t value_count;
} sketch_node;

typedef struct sketch {
    sketch_kernel *kernels;
    sketch_region *regions;
    sketch_node *nodes;
    uint32_t kernel_count;
    uint32_t region_count;
    uint32_t node_count;
} sketch;

/* An argument of a pass is a copy of what a node has at this offset, or zero without a node. */
enum { NO_NODE = -1 };
typedef struct argument_source {
    int32_t node;
    uint32_t offset;
} argument_source;

typedef struct pass {
    struct pass_shape {
        uint32_t kernel; /* in the product; passes may share one */
        uint32_t first_node;
        uint32_t node_count;
        uint32_t local_size[3]; /* zero if any will do */
        uint64_t size[3];
        /* If not zero, it can run as one wave with the pass before, and with all that this one can:
         * items that depend on each other are less than so far apart in the last dimension. */
        uint64_t reach;
        uint32_t dimensions;
        uint16_t awaits;    /* as for KERNEL_AWAITS */
        uint16_t is_gamble; /* the cost model cannot vouch for it */
    } shape;
    argument_source *sources; /* for each parameter */
    uint32_t source_count;
} pass;

typedef struct node_verdict {
    falx_fusion fusion;
    obstacle obstacle; /* to more than that */
} node_verdict;

typedef struct rewrite {
    pass *passes; /* in order; a node that is in none stays as it is */
    node_verdict *verdicts;
    uint32_t pass_count;
    uint32_t verdict_count;
} rewrite;

wire_layout layout_sketch, layout_rewrite;
