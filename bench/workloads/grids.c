/* Workloads on grids and images. Their size is the number of cells. */
#include <math.h>

#include "workload.h"

typedef struct plane {
    size_t width, height, cells;
} plane;

static plane square_of(size_t cells) {
    size_t side = (size_t)ceil(sqrt((double)cells));
    return (plane){side, side, side * side};
}

static size_t within(ptrdiff_t index, size_t extent) {
    return index < 0 ? 0 : (size_t)index < extent ? (size_t)index : extent - 1;
}

/* Beyond an edge, the edge's own value. */
static float cell_at(const float *cells, plane grid, ptrdiff_t x, ptrdiff_t y) {
    return cells[within(y, grid.height) * grid.width + within(x, grid.width)];
}

static void heat_step(const float *old, float *next, float rate, plane grid) {
    for (ptrdiff_t y = 0; y < (ptrdiff_t)grid.height; y++)
        for (ptrdiff_t x = 0; x < (ptrdiff_t)grid.width; x++)
            *next++ = (1 - 4 * rate) * cell_at(old, grid, x, y) +
                      rate * (cell_at(old, grid, x - 1, y) + cell_at(old, grid, x + 1, y) +
                              cell_at(old, grid, x, y - 1) + cell_at(old, grid, x, y + 1));
}

/* There and back between two arrays. */
void describe_heat(workload *work) {
    const float rate = 0.2F;
    plane grid = square_of(work->size);
    array *pair[2] = {randoms(work, FLOATS, grid.cells, 1, 2), zeros(work, FLOATS, grid.cells)};
    for (int from = 0; from < 2; from++) {
        add_launch(work, (launch){"heat",
                                  {grid.width, grid.height},
                                  .args = {ARRAY(pair[from]), ARRAY(pair[!from]), F32(rate),
                                           I32(grid.width), I32(grid.height)}});
        heat_step(from ? pair[1]->expected.floats : pair[0]->initial.floats,
                  expect(pair[!from], 1e-5).floats, rate, grid);
    }
}

static void jacobi_sweep(const double *old, const double *source, double *next, size_t side) {
    size_t layer = side * side;
    for (size_t z = 1; z < side - 1; z++)
        for (size_t y = 1; y < side - 1; y++)
            for (size_t x = 1, i = z * layer + y * side + 1; x < side - 1; x++, i++)
                next[i] = (source[i] + old[i - layer] + old[i - side] + old[i - 1] + old[i + 1] +
                           old[i + side] + old[i + layer]) /
                          6;
}

void describe_jacobi(workload *work) {
    size_t side = (size_t)fmax(4, round(cbrt((double)work->size))), cells = side * side * side;
    array *pair[2] = {randoms(work, DOUBLES, cells, 1, 2), zeros(work, DOUBLES, cells)};
    array *source = randoms(work, DOUBLES, cells, -1, 1);
    for (int from = 0; from < 2; from++) {
        add_launch(work, (launch){"jacobi",
                                  {side, side, side},
                                  .args = {ARRAY(pair[from]), ARRAY(source), ARRAY(pair[!from]),
                                           I32(side), I32(side), I32(side)}});
        jacobi_sweep(from ? pair[1]->expected.doubles : pair[0]->initial.doubles,
                     source->initial.doubles, expect_changed(pair[!from], 1e-13).doubles, side);
    }
}

void describe_convolve(workload *work) {
    enum { RADIUS = 2, SPAN = 2 * RADIUS + 1 };
    plane grid = square_of(work->size);
    array *image = randoms(work, FLOATS, grid.cells, 0, 1), *out = zeros(work, FLOATS, grid.cells);
    array *weights = randoms(work, FLOATS, SPAN * SPAN, -1, 1);
    add_launch(work, (launch){"convolve",
                              {grid.width, grid.height},
                              .args = {ARRAY(image), ARRAY(weights), ARRAY(out), I32(RADIUS),
                                       I32(grid.width), I32(grid.height)}});

    float *due = expect_some(out, 1e-5, 250000).floats;
    for (size_t i = 0; i < grid.cells; i += out->stride) {
        ptrdiff_t x = (ptrdiff_t)(i % grid.width) - RADIUS,
                  y = (ptrdiff_t)(i / grid.width) - RADIUS;
        for (int tap = 0; tap < SPAN * SPAN; tap++)
            due[i] += weights->initial.floats[tap] *
                      cell_at(image->initial.floats, grid, x + tap % SPAN, y + tap / SPAN);
    }
}

void describe_transpose(workload *work) {
    plane grid = square_of(work->size);
    array *in = randoms(work, FLOATS, grid.cells, 1, 2), *out = zeros(work, FLOATS, grid.cells);
    add_launch(work, (launch){"transpose",
                              {grid.width, grid.height},
                              .group = {16, 16},
                              .args = {ARRAY(in), ARRAY(out), I32(grid.width), I32(grid.height)}});

    float *due = expect(out, 0).floats;
    for (size_t x = 0; x < grid.width; x++)
        for (size_t y = 0; y < grid.height; y++) *due++ = in->initial.floats[y * grid.width + x];
}

void describe_mandelbrot(workload *work) {
    enum { LIMIT = 100 };
    plane grid = square_of(work->size);
    array *escapes = zeros(work, INTEGERS, grid.cells);
    add_launch(work,
               (launch){"mandelbrot",
                        {grid.width, grid.height},
                        .args = {ARRAY(escapes), I32(LIMIT), I32(grid.width), I32(grid.height)}});

    uint32_t *due = expect_some(escapes, 0, 100000).integers;
    escapes->outliers = 0.002; /* Near the set's edge, rounding changes when an orbit escapes. */
    for (size_t i = 0; i < grid.cells; i += escapes->stride) {
        size_t column = i % grid.width, row = i / grid.width;
        double cx = 3 * (double)column / (double)grid.width - 2;
        double cy = 3 * (double)row / (double)grid.height - 1.5;
        for (double x = 0, y = 0; due[i] < LIMIT && x * x + y * y <= 4; due[i]++) {
            double twice_xy = 2 * x * y;
            x = (x - y) * (x + y) + cx;
            y = twice_xy + cy;
        }
    }
}

/* A hundred steps along a rod. */
void describe_stencil(workload *work) {
    enum { STEPS = 100 };
    const float rate = 0.05F;
    size_t n = work->size;
    array *pair[2] = {randoms(work, FLOATS, n, 1, 2), randoms(work, FLOATS, n, 1, 2)};
    float *due[2] = {expect_changed(pair[0], 1e-5).floats, expect_changed(pair[1], 1e-5).floats};
    for (int step = 0; step < STEPS; step++) {
        int from = step % 2;
        add_launch(work,
                   (launch){"stencil",
                            {n},
                            .args = {ARRAY(pair[from]), ARRAY(pair[!from]), F32(rate), I32(n)}});
        for (size_t i = 1; i + 1 < n; i++)
            due[!from][i] =
                (1 - 2 * rate) * due[from][i] + rate * (due[from][i - 1] + due[from][i + 1]);
    }
}

void describe_fdtd(workload *work) {
    const float courant = 0.5F, turn = 0.1F;
    size_t side = square_of(work->size).width, n = side * side, centre = side / 2 * (side + 1);
    array *hx = zeros(work, FLOATS, n), *hy = zeros(work, FLOATS, n);
    array *ez = randoms(work, FLOATS, n, -1, 1), *exposure = zeros(work, FLOATS, n);
    array *phase = zeros(work, FLOATS, 1);
    side_arg c = F32(courant), extent = I32(side);
    add_launch(work, (launch){"fdtd_hx", {side, side}, .args = {ARRAY(hx), ARRAY(ez), c, extent}});
    add_launch(work, (launch){"fdtd_hy", {side, side}, .args = {ARRAY(hy), ARRAY(ez), c, extent}});
    add_launch(
        work,
        (launch){"fdtd_ez", {side, side}, .args = {ARRAY(ez), ARRAY(hx), ARRAY(hy), c, extent}});
    add_launch(work, (launch){"fdtd_source", .groups = 1, .group = {1},
                              .args = {ARRAY(ez), ARRAY(phase), F32(turn), I32(centre)}});
    add_launch(work,
               (launch){"fdtd_expose", {side, side}, .args = {ARRAY(exposure), ARRAY(ez), extent}});

    work->checked_steps = 4;
    float *x = expect(hx, 1e-5).floats, *y = expect(hy, 1e-5).floats;
    float *z = expect_changed(ez, 1e-5).floats, *light = expect(exposure, 1e-5).floats;
    for (unsigned step = 1; step <= work->checked_steps; step++) {
        for (size_t i = 0; i < n - side; i++) x[i] -= courant * (z[i + side] - z[i]);
        for (size_t i = 0; i < n; i++) y[i] += (i + 1) % side ? courant * (z[i + 1] - z[i]) : 0;
        for (size_t i = side; i < n - side; i++)
            if (i % side && (i + 1) % side)
                z[i] += courant * (y[i] - y[i - 1] - x[i] + x[i - side]);
        z[centre] += sinf(turn * (float)step);
        for (size_t i = 0; i < n; i++) light[i] += z[i] * z[i];
    }
}
