#include "problem.h"

#include <math.h>
#include <stdlib.h>

/* Round clouds of charge, in a box whose side is 1. */
static const struct cloud {
    double across, down, radius, density;
} clouds[] = {{0.28, 0.36, 0.07, +1.0}, {0.70, 0.62, 0.09, -0.6}};

double *problem_charges(unsigned side) {
    double *b = calloc(GRID_CELLS(side), sizeof *b);
    if (!b) return NULL;
    double spacing = 1.0 / (side + 1);
    for (const struct cloud *cloud = clouds; cloud < clouds + sizeof clouds / sizeof *clouds;
         cloud++)
        for (unsigned row = 0; row < side; row++)
            for (unsigned column = 0; column < side; column++) {
                double across = ((column + 1) * spacing - cloud->across) / cloud->radius;
                double down = ((row + 1) * spacing - cloud->down) / cloud->radius;
                b[GRID_INDEX(side, column, row)] +=
                    cloud->density * exp(-across * across - down * down);
            }
    return b;
}

double problem_dot(unsigned side, const double *u, const double *v) {
    double sum = 0;
    for (size_t i = 0; i < GRID_CELLS(side); i++) sum += u[i] * v[i];
    return sum;
}

void problem_residual(unsigned side, const double *b, const double *x, double *r) {
    for (unsigned row = 0; row < side; row++)
        for (unsigned column = 0; column < side; column++) {
            size_t i = GRID_INDEX(side, column, row);
            r[i] = b[i] - GRID_STENCIL(side, x, i);
        }
}
