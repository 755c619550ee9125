/* What the workloads' kernels share. They are OpenCL C, which workloads.cu and sycl_workloads.cpp
 * also compile as CUDA and as SYCL. */
#pragma once

/* An array in local memory: the one declaration that the three languages cannot share. */
#ifndef GROUP_ARRAY
#define GROUP_ARRAY(type, name, extents) local type name extents
#endif

/* People write both, and a compiler may be several times faster with one than with the other. */
#ifdef WIDE_INDICES
typedef long index_t;
#else
typedef int index_t;
#endif

#define MAX_GROUP 1024

/* Leaves in scratch[0] all of the group's values, combined. Its size is a power of two. */
#define GROUP_REDUCE(scratch, value, combine)                                            \
    do {                                                                                 \
        index_t own = get_local_id(0);                                                   \
        scratch[own] = value;                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                    \
        for (index_t width = get_local_size(0) / 2; width > 0; width /= 2) {             \
            if (own < width) scratch[own] = combine(scratch[own], scratch[own + width]); \
            barrier(CLK_LOCAL_MEM_FENCE);                                                \
        }                                                                                \
    } while (0)

#define SUM(a, b) ((a) + (b))
