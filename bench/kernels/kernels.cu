/* The benchmarks' kernels as a CUDA programmer would write them. */
#include <string.h>

#include "churn.h"
#include "grid.h"

static __global__ void count(unsigned *counter) { *counter += 1; }

static __global__ void count_through(unsigned *counter, volatile unsigned *scratch) {
    *scratch = *counter + 1;
    *counter = *scratch;
}

static __global__ void churn(unsigned *results, unsigned steps) {
    unsigned item = blockIdx.x * blockDim.x + threadIdx.x, x = item;
    for (unsigned i = 0; i < steps; i++) x = CHURN_STEP(x);
    results[item * CHURN_STRIDE] = x;
}

static __global__ void reflect(float *x, unsigned twice_centre) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = twice_centre - x[i];
}

/* Thread 0 gets the sum of every thread's term. */
static __device__ double block_sum(double term) {
    constexpr unsigned warp = 32;
    __shared__ double sums[GROUP / warp];
    for (unsigned width = warp / 2; width > 0; width /= 2)
        term += __shfl_down_sync(~0U, term, width);
    if (threadIdx.x % warp == 0) sums[threadIdx.x / warp] = term;
    __syncthreads();
    if (threadIdx.x == 0)
        for (unsigned i = 1; i < GROUP / warp; i++) term += sums[i];
    return term;
}

static __device__ double sum_of_rows(unsigned side, const double *rows) {
    double term = 0;
    for (unsigned row = threadIdx.x; row < side; row += GROUP) term += rows[row];
    return block_sum(term);
}

static __global__ void apply(unsigned side, const double *__restrict__ p, double *__restrict__ q,
                             double *__restrict__ rows) {
    double term = 0;
    for (unsigned column = threadIdx.x; column < side; column += GROUP) {
        size_t i = GRID_INDEX(side, column, blockIdx.x);
        q[i] = GRID_STENCIL(side, p, i);
        term += p[i] * q[i];
    }
    term = block_sum(term);
    if (threadIdx.x == 0) rows[blockIdx.x] = term;
}

static __global__ void choose_step(unsigned side, const double *rows, cg_scalars *scalars) {
    double p_dot_q = sum_of_rows(side, rows);
    if (threadIdx.x == 0) scalars->step = scalars->r_dot_r / p_dot_q;
}

static __global__ void advance(unsigned side, const cg_scalars *__restrict__ scalars,
                               const double *__restrict__ p, const double *__restrict__ q,
                               double *__restrict__ x, double *__restrict__ r,
                               double *__restrict__ rows) {
    double step = scalars->step, term = 0;
    for (unsigned column = threadIdx.x; column < side; column += GROUP) {
        size_t i = GRID_INDEX(side, column, blockIdx.x);
        x[i] += step * p[i];
        r[i] -= step * q[i];
        term += r[i] * r[i];
    }
    term = block_sum(term);
    if (threadIdx.x == 0) rows[blockIdx.x] = term;
}

static __global__ void choose_turn(unsigned side, const double *rows, cg_scalars *scalars) {
    double r_dot_r = sum_of_rows(side, rows);
    if (threadIdx.x == 0) *scalars = {r_dot_r, scalars->step, r_dot_r / scalars->r_dot_r};
}

static __global__ void turn(unsigned side, const cg_scalars *__restrict__ scalars,
                            const double *__restrict__ r, double *__restrict__ p) {
    double keep = scalars->turn;
    for (unsigned column = threadIdx.x; column < side; column += GROUP) {
        size_t i = GRID_INDEX(side, column, blockIdx.x);
        p[i] = r[i] + keep * p[i];
    }
}

extern "C" const void *cuda_kernel_named(const char *name) {
#define FIND(kernel) \
    if (strcmp(name, #kernel) == 0) return (const void *)kernel
    FIND(count);
    FIND(count_through);
    FIND(churn);
    FIND(reflect);
    FIND(apply);
    FIND(choose_step);
    FIND(advance);
    FIND(choose_turn);
    FIND(turn);
    return nullptr;
}
