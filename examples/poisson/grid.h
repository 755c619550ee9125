/* The layout that the host and the kernels share. */
#pragma once

/* The work-items in a work-group. A grid's side is a multiple of it. */
#define GROUP 128

/* A grid has a row of zeros above and below it, and zeros between its rows. They are the walls of
 * the box, and spare the stencil any test for an edge. Sixteen of them keep the rows aligned. */
#define GRID_PITCH(side) ((size_t)(side) + 16)
#define GRID_CELLS(side) (((size_t)(side) + 2) * GRID_PITCH(side))
#define GRID_INDEX(side, column, row) (((size_t)(row) + 1) * GRID_PITCH(side) + (column))

/* The five-point stencil: cell i of A v, where A is minus the Laplacian. */
#define GRID_STENCIL(side, v, i)                                              \
    (4 * (v)[i] - (v)[(i) - 1] - (v)[(i) + 1] - (v)[(i) - GRID_PITCH(side)] - \
     (v)[(i) + GRID_PITCH(side)])

/* These stay on the device, so an iteration never waits for the host. */
typedef struct cg_scalars {
    double r_dot_r;
    double step; /* alpha: how far to go along p */
    double turn; /* beta: how much of p to keep */
} cg_scalars;
