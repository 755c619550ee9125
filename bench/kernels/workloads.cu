/* The workloads' kernels as CUDA. Each of OpenCL C's words becomes what a CUDA programmer writes.
 */
#include <math.h>
#include <string.h>

template <class Triple>
static __device__ unsigned along(Triple triple, int dimension) {
    return dimension == 0 ? triple.x : dimension == 1 ? triple.y : triple.z;
}

#define get_local_id(d) along(threadIdx, d)
#define get_local_size(d) along(blockDim, d)
#define get_group_id(d) along(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))
#define get_global_size(d) (along(gridDim, d) * get_local_size(d))
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define atomic_inc(pointer) atomicAdd(pointer, 1)
#define clamp(x, low, high) min(max(x, low), high)
#define GROUP_ARRAY(type, name, extents) __shared__ type name extents
#define inline __device__ inline
/* CUDA's own __global__ expands to the word `global`. */
#undef __global__
#define kernel static __attribute__((__global__))
#define global

#include "workloads.h"

extern "C" const void *cuda_workload_named(const char *name) {
#define FIND(function, ...) \
    if (strcmp(name, #function) == 0) return (const void *)function;
    WORKLOAD_KERNELS(FIND)
    CHAIN_LINKS(FIND)
    return nullptr;
}
