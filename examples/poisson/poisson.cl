/* One iteration of conjugate gradients for A x = b, as five kernels in the order that they run.
 *
 * x is the solution so far, r its residual, p the direction of search and q = A p. A work-group
 * takes one row of the grid. A dot product takes two kernels: the first leaves a sum for each row,
 * and in the second a single work-group adds those up. */
#include "grid.h"

#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

/* The sum of every work-item's term. */
static double group_sum(double term, local double *terms) {
    size_t me = get_local_id(0);
    terms[me] = term;
    for (size_t width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < width) terms[me] += terms[me + width];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return terms[0];
}

static double sum_of_rows(uint side, global const double *rows, local double *terms) {
    double term = 0;
    for (size_t first = 0; first < side; first += GROUP) term += rows[first + get_local_id(0)];
    return group_sum(term, terms);
}

/* This work-item's cell among the GROUP cells of its row that start at column `first`. */
static size_t my_cell(uint side, size_t first) {
    return GRID_INDEX(side, first + get_local_id(0), get_group_id(0));
}

/* q = A p, and p . q by rows */
GROUP_KERNEL apply(uint side, global const double *restrict p, global double *restrict q,
                   global double *restrict rows) {
    local double terms[GROUP];
    double term = 0;
    for (size_t first = 0; first < side; first += GROUP) {
        size_t i = my_cell(side, first);
        q[i] = GRID_STENCIL(side, p, i);
        term += p[i] * q[i];
    }
    double sum = group_sum(term, terms);
    if (get_local_id(0) == 0) rows[get_group_id(0)] = sum;
}

GROUP_KERNEL choose_step(uint side, global const double *rows, global cg_scalars *scalars) {
    local double terms[GROUP];
    double p_dot_q = sum_of_rows(side, rows, terms);
    if (get_local_id(0) == 0) scalars->step = scalars->r_dot_r / p_dot_q;
}

/* x += step p, r -= step q, and r . r by rows */
GROUP_KERNEL advance(uint side, global const cg_scalars *restrict scalars,
                     global const double *restrict p, global const double *restrict q,
                     global double *restrict x, global double *restrict r,
                     global double *restrict rows) {
    local double terms[GROUP];
    double term = 0;
    for (size_t first = 0; first < side; first += GROUP) {
        size_t i = my_cell(side, first);
        x[i] += scalars->step * p[i];
        r[i] -= scalars->step * q[i];
        term += r[i] * r[i];
    }
    double sum = group_sum(term, terms);
    if (get_local_id(0) == 0) rows[get_group_id(0)] = sum;
}

GROUP_KERNEL choose_turn(uint side, global const double *rows, global cg_scalars *scalars) {
    local double terms[GROUP];
    double r_dot_r = sum_of_rows(side, rows, terms);
    if (get_local_id(0) == 0) {
        scalars->turn = r_dot_r / scalars->r_dot_r;
        scalars->r_dot_r = r_dot_r;
    }
}

/* p = r + turn p */
GROUP_KERNEL turn(uint side, global const cg_scalars *restrict scalars,
                  global const double *restrict r, global double *restrict p) {
    for (size_t first = 0; first < side; first += GROUP) {
        size_t i = my_cell(side, first);
        p[i] = r[i] + scalars->turn * p[i];
    }
}
