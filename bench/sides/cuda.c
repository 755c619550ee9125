/* Plain CUDA: the runtime API, one stream, and kernels that nvcc built (kernels/). */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rows.h"
#include "side.h"

const void *cuda_kernel_named(const char *name);
const void *cuda_workload_named(const char *name);

struct side_call {
    const void *kernel;
    side_call_desc desc;
    dim3 grid, block;
    void *args[SIDE_MAX_ARGS];
};

struct side_graph {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    side_call *const *calls;
    size_t count;
    cudaGraphNode_t nodes[];
};

static int ordinal;
static cudaStream_t stream;
static cudaEvent_t event; /* links a chain; null for other rows */
static bool pooled;

#define CHECK(call) check(call, #call)

static void check(cudaError_t status, const char *call) {
    if (status != cudaSuccess) side_fail("%s: %s", call, cudaGetErrorString(status));
}

const char *side_open(const char *device_id) {
    static const char prefix[] = "cuda:";
    if (strncmp(device_id, prefix, strlen(prefix)) != 0) side_not_offered("not a CUDA device");
    ordinal = (int)strtol(device_id + strlen(prefix), NULL, 10);
    CHECK(cudaSetDevice(ordinal));

    static char name[32];
    snprintf(name, sizeof name, "CUDA %d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return name;
}

const int side_setting_count = 2;
const unsigned side_freedoms = SIDE_GIVEN_GROUPS;

const char *side_configure(int setting, unsigned row_traits) {
    pooled = setting == 1;
    if (pooled) {
        cudaMemPool_t pool;
        if (cudaDeviceGetDefaultMemPool(&pool, ordinal) != cudaSuccess) return NULL;
        CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold,
                                      &(uint64_t){UINT64_MAX}));
    }
    if (stream) CHECK(cudaStreamDestroy(stream));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (row_traits & ROW_EVENTS && !event)
        CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return pooled ? "memory pool" : "cudaMalloc";
}

side_memory *side_alloc(size_t bytes) {
    void *memory = NULL;
    if (pooled) CHECK(cudaMallocAsync(&memory, bytes, stream));
    else CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

void side_free(side_memory *memory) {
    if (pooled) CHECK(cudaFreeAsync(memory, stream));
    else CHECK(cudaFree(memory));
}

void side_wait(void) { CHECK(cudaStreamSynchronize(stream)); }

void side_write(side_memory *to, const void *from, size_t bytes) {
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream));
    side_wait();
}

void side_read(void *to, side_memory *from, size_t bytes) {
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream));
    side_wait();
}

void side_set_arg(side_call *call, unsigned index, side_arg arg) { call->desc.args[index] = arg; }

side_call *side_prepare(side_program *program, const side_call_desc *desc) {
    (void)program;
    side_call *call = side_calloc(sizeof *call);
    call->desc = *desc;
    call->kernel = cuda_kernel_named(desc->kernel);
    if (!call->kernel) call->kernel = cuda_workload_named(desc->kernel);
    if (!call->kernel) side_fail("no CUDA kernel is named %s", desc->kernel);
    unsigned grid[3] = {1, 1, 1}, block[3] = {1, 1, 1};
    for (unsigned d = 0; d < desc->range.dimensions; d++) {
        block[d] = (unsigned)desc->range.local[d];
        grid[d] = (unsigned)(desc->range.global[d] / block[d]);
    }
    call->grid = (dim3){grid[0], grid[1], grid[2]};
    call->block = (dim3){block[0], block[1], block[2]};
    for (int i = 0; i < SIDE_MAX_ARGS; i++) call->args[i] = &call->desc.args[i].value;
    return call;
}

void side_discard(side_call *call) { free(call); }

static struct cudaKernelNodeParams describe(side_call *call) {
    return (struct cudaKernelNodeParams){.func = (void *)call->kernel,
                                         .gridDim = call->grid,
                                         .blockDim = call->block,
                                         .kernelParams = call->args};
}

void side_launch(side_call *call) {
    struct cudaKernelNodeParams launch = describe(call);
    if (event) CHECK(cudaStreamWaitEvent(stream, event, 0));
    CHECK(cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, call->args, 0, stream));
    if (event) CHECK(cudaEventRecord(event, stream));
}

side_graph *side_record(side_call *const *calls, size_t count) {
    side_graph *made = side_calloc(sizeof *made + count * sizeof(cudaGraphNode_t));
    made->calls = calls;
    made->count = count;
    CHECK(cudaGraphCreate(&made->graph, 0));
    for (size_t i = 0; i < count; i++) {
        struct cudaKernelNodeParams launch = describe(calls[i]);
        CHECK(cudaGraphAddKernelNode(&made->nodes[i], made->graph, i ? &made->nodes[i - 1] : NULL,
                                     i > 0, &launch));
    }
    CHECK(cudaGraphInstantiateWithFlags(&made->executable, made->graph, 0));
    return made;
}

void side_update(side_graph *graph) {
    for (size_t i = 0; i < graph->count; i++) {
        struct cudaKernelNodeParams launch = describe(graph->calls[i]);
        CHECK(cudaGraphExecKernelNodeSetParams(graph->executable, graph->nodes[i], &launch));
    }
}

void side_replay(side_graph *graph) { CHECK(cudaGraphLaunch(graph->executable, stream)); }

void side_forget(side_graph *graph) {
    CHECK(cudaGraphExecDestroy(graph->executable));
    CHECK(cudaGraphDestroy(graph->graph));
    free(graph);
}
