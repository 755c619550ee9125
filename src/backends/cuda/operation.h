/* The steps that the driver can take, on a stream or as a graph's nodes. A command is translated
 * into them in one place, and the sink decides what becomes of each. */
#pragma once

#include "backends/cuda/internal.h"

typedef enum operation_kind {
    OPERATION_NONE,
    OPERATION_KERNEL,
    OPERATION_COPY,
    OPERATION_SET,
    OPERATION_CALL,
    OPERATION_GRAPH,
} operation_kind;

typedef struct cuda_graph cuda_graph;

/* Lent to the sink for the length of the call. */
typedef struct operation {
    operation_kind kind;
    union {
        struct {
            CUDA_KERNEL_NODE_PARAMS kernel;
            code_span parameters; /* which its `extra` names */
        };
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS set; /* of one row */
        CUDA_HOST_NODE_PARAMS call;
        const cuda_graph *graph;
    };
} operation;

typedef struct sink {
    const cuda_context *context;
    bool (*take)(struct sink *to, const operation *op, falx_error **err);
} sink;

struct cuda_graph {
    CUgraphExec executable;
    CUgraph source; /* for its nodes, and to be a child of another */
    cuda_context *context;
    struct graph_slot *slots; /* one for each item, unless it was captured */
};

/* Gives the sink the command's operations, which must run in order. Hints have none. */
bool translate(sink *to, const command *cmd, falx_error **err);
bool translate_copy(sink *to, const copy_command *copy, falx_error **err);
bool translate_fill(sink *to, const command *cmd, falx_error **err);
/* A launch of the context's own kernel that has no effect. */
bool fill_nothing(sink *to, falx_error **err);
bool emit_kernel(sink *to, CUfunction kernel, const uint32_t groups[3], const uint32_t size[3],
                 uint64_t local_bytes, code_span parameters, falx_error **err);

/* The driver promises stream order only where a device takes part, and treats ordinary memory in
 * ways of its own. So it matters which memory of the host's a copy or fill uses. */
typedef enum host_part {
    HOST_NO_PART,
    HOST_READ,    /* ordinary memory is read */
    HOST_WRITTEN, /* ordinary memory is written */
    HOST_ALONE,   /* the device cannot take part */
} host_part;

host_part host_part_in(const command *cmd);

/* Launches one of the module's kernels the quick way, or returns false and does nothing. */
bool launcher_launch(const cuda_stream *stream, const cuda_module *module, const operation *op,
                     CUresult *result);

/* A ring through which to stage a copy from or to ordinary memory, or null if the driver should
 * take it. ring_copy gives the ring back, and has finished with that memory when it returns. */
ring *ring_take(cuda_context *context, CUstream stream, const copy_command *copy);
bool ring_copy(ring *r, sink *to, const copy_command *copy, host_part part, falx_error **err);
