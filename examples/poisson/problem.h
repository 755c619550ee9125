/* The problem, in plain C: the potential x of some charges b in a grounded square box. */
#pragma once

#include <stddef.h>

#include "grid.h"

/* Returns b, for the caller to free, or null if memory is short. */
double *problem_charges(unsigned side);

double problem_dot(unsigned side, const double *u, const double *v);

/* Sets r = b - A x. */
void problem_residual(unsigned side, const double *b, const double *x, double *r);
