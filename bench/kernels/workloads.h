/* The workloads' kernels, for the compilers that build them ahead of time. Whoever includes this
 * has defined OpenCL C's words in its own language. */
#pragma once

#include "adam.cl"
#include "cg.cl"
#include "chain.cl"
#include "convolve.cl"
#include "dot.cl"
#include "fdtd.cl"
#include "heat.cl"
#include "histogram.cl"
#include "jacobi.cl"
#include "kmeans.cl"
#include "mandelbrot.cl"
#include "matmul.cl"
#include "nbody.cl"
#include "options.cl"
#include "scan.cl"
#include "softmax.cl"
#include "spmv.cl"
#include "stencil.cl"
#include "transpose.cl"
#include "triad.cl"

/* clang-format off */
/* KERNEL(name, dimensions, whether it depends on its work-group). CHAIN_LINKS lists ten more. */
#define WORKLOAD_KERNELS(KERNEL) \
    KERNEL(adam_tick, 1, true) KERNEL(adam_decay, 1, false) KERNEL(adam_mean, 1, false) \
    KERNEL(adam_square, 1, false) KERNEL(adam_apply, 1, false) \
    KERNEL(cg_laplacian, 1, false) KERNEL(cg_dot, 1, true) KERNEL(cg_ratio, 1, true) \
    KERNEL(cg_axpy, 1, false) KERNEL(cg_direction, 1, false) \
    KERNEL(convolve, 2, false) \
    KERNEL(dot_partial, 1, true) KERNEL(dot_total, 1, true) \
    KERNEL(fdtd_hx, 2, false) KERNEL(fdtd_hy, 2, false) KERNEL(fdtd_ez, 2, false) \
    KERNEL(fdtd_source, 1, true) KERNEL(fdtd_expose, 2, false) \
    KERNEL(heat, 2, false) \
    KERNEL(histogram_clear, 1, false) KERNEL(histogram, 1, true) \
    KERNEL(jacobi, 3, false) \
    KERNEL(kmeans, 1, false) \
    KERNEL(mandelbrot, 2, false) \
    KERNEL(matmul, 2, true) \
    KERNEL(nbody, 1, false) \
    KERNEL(options, 1, false) \
    KERNEL(scan_groups, 1, true) KERNEL(scan_totals, 1, true) KERNEL(scan_add, 1, true) \
    KERNEL(softmax, 1, true) \
    KERNEL(spmv, 1, false) \
    KERNEL(stencil, 1, false) \
    KERNEL(transpose, 2, true) \
    KERNEL(triad, 1, false)
/* clang-format on */
