/* Workloads of linear algebra, and those that set every item against many others. */
#include <math.h>

#include "workload.h"

/* A dense layer. The size is the number of rows that pass through it. */
void describe_matmul(workload *work) {
    enum { N = 256, K = 256, TILE = 16 };
    size_t m = (work->size + TILE - 1) / TILE * TILE;
    array *a = randoms(work, FLOATS, m * K, -1, 1), *b = randoms(work, FLOATS, K * N, -1, 1);
    array *c = zeros(work, FLOATS, m * N);
    add_launch(work, (launch){"matmul",
                              {N, m},
                              .group = {TILE, TILE},
                              .args = {ARRAY(a), ARRAY(b), ARRAY(c), I32(N), I32(K)}});

    float *due = expect_some(c, 1e-4, 40000).floats;
    for (size_t i = 0; i < m * N; i += c->stride)
        for (size_t j = 0; j < K; j++)
            due[i] += a->initial.floats[i / N * K + j] * b->initial.floats[j * N + i % N];
}

/* The size is the number of rows. Each has 4 to 28 entries, scattered near the diagonal as a
 * mesh's are. */
void describe_spmv(workload *work) {
    enum { BAND = 4096 };
    size_t rows = work->size;
    array *starts = zeros(work, INTEGERS, rows + 1);
    uint32_t *start = starts->initial.integers;
    for (uint32_t row = 0; row < rows; row++) start[row + 1] = start[row] + 4 + scramble(row) % 25;
    array *columns = zeros(work, INTEGERS, start[rows]);
    array *values = randoms(work, FLOATS, start[rows], -1, 1);
    array *x = randoms(work, FLOATS, rows, -1, 1), *y = zeros(work, FLOATS, rows);
    add_launch(work, (launch){"spmv",
                              {rows},
                              .args = {ARRAY(starts), ARRAY(columns), ARRAY(values), ARRAY(x),
                                       ARRAY(y), I32(rows)}});

    float *due = expect(y, 1e-5).floats;
    for (uint32_t row = 0; row < rows; row++) {
        uint32_t gap = BAND / (start[row + 1] - start[row]);
        uint32_t first = row > BAND / 2 ? row - BAND / 2 : 0;
        for (uint32_t i = start[row]; i < start[row + 1]; i++, first += gap) {
            uint32_t column = (first + scramble(i) % gap) % (uint32_t)rows;
            columns->initial.integers[i] = column;
            due[row] += values->initial.floats[i] * x->initial.floats[column];
        }
    }
}

static double dot_product(const double *x, const double *y, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

static void cg_iterate(double *x, double *r, double *p, double *q, size_t side) {
    size_t n = side * side;
    for (size_t row = 0, i = 0; row < side; row++)
        for (size_t column = 0; column < side; column++, i++)
            q[i] = 4 * p[i] - (column ? p[i - 1] : 0) - (column + 1 < side ? p[i + 1] : 0) -
                   (row ? p[i - side] : 0) - (row + 1 < side ? p[i + side] : 0);
    double before = dot_product(r, r, n), step = before / dot_product(p, q, n);
    for (size_t i = 0; i < n; i++) {
        x[i] += step * p[i];
        r[i] -= step * q[i];
    }
    double turn = dot_product(r, r, n) / before;
    for (size_t i = 0; i < n; i++) p[i] = r[i] + turn * p[i];
}

/* One iteration. The size is the number of unknowns. */
void describe_cg(workload *work) {
    size_t side = (size_t)fmax(32, ceil(sqrt((double)work->size))), n = side * side;
    array *x = zeros(work, DOUBLES, n), *r = randoms(work, DOUBLES, n, -1, 1);
    array *p = zeros(work, DOUBLES, n), *q = zeros(work, DOUBLES, n);
    array *r_dot_r = zeros(work, DOUBLES, 1);
    for (size_t i = 0; i < n; i++) p->initial.doubles[i] = r->initial.doubles[i];
    *r_dot_r->initial.doubles = dot_product(r->initial.doubles, r->initial.doubles, n);

    side_arg partial = ARRAY(zeros(work, DOUBLES, n / 64 + 1)), count = I32(n);
    side_arg step = ARRAY(zeros(work, DOUBLES, 1)), turn = ARRAY(zeros(work, DOUBLES, 1));
    const launch iteration[] = {
        {"cg_laplacian", {n}, .args = {ARRAY(p), ARRAY(q), I32(side), count}},
        {"cg_dot", {n}, .args = {ARRAY(p), ARRAY(q), partial, count}},
        {"cg_ratio", .groups = 1, .args = {partial, ARRAY(r_dot_r), step, I32(false), count}},
        {"cg_axpy", {n}, .args = {ARRAY(x), ARRAY(p), step, I32(1), count}},
        {"cg_axpy", {n}, .args = {ARRAY(r), ARRAY(q), step, I32(-1), count}},
        {"cg_dot", {n}, .args = {ARRAY(r), ARRAY(r), partial, count}},
        {"cg_ratio", .groups = 1, .args = {partial, ARRAY(r_dot_r), turn, I32(true), count}},
        {"cg_direction", {n}, .args = {ARRAY(p), ARRAY(r), turn, count}},
    };
    for (size_t i = 0; i < sizeof iteration / sizeof *iteration; i++)
        add_launch(work, iteration[i]);
    work->needs_groups = true;
    work->lifetime = (unsigned)side; /* It converges after a few times as many. */

    work->checked_steps = 2;
    expect(x, 1e-9), expect_changed(r, 1e-9), expect_changed(p, 1e-9), expect(q, 1e-9);
    for (unsigned i = 0; i < work->checked_steps; i++)
        cg_iterate(x->expected.doubles, r->expected.doubles, p->expected.doubles,
                   q->expected.doubles, side);
}

/* The size is the number of pairs. A GPU gets more bodies, as it needs one for every thread. */
void describe_nbody(workload *work) {
    const float softening = 0.01F;
    size_t n = (size_t)ceil(sqrt((double)work->size)) * (work->on_gpu ? 8 : 1);
    array *bodies = randoms(work, FLOATS, 4 * n, 0, 1), *acceleration = zeros(work, FLOATS, 3 * n);
    add_launch(
        work,
        (launch){
            "nbody", {n}, .args = {ARRAY(bodies), ARRAY(acceleration), F32(softening), I32(n)}});

    float *due = expect_some(acceleration, 1e-4, 500).floats;
    acceleration->floor = (double)n;
    for (size_t i = 0; i < 3 * n; i += acceleration->stride) {
        const float *all = bodies->initial.floats, *own = all + i / 3 * 4;
        double sum = 0;
        for (const float *other = all; other < all + 4 * n; other += 4) {
            double square = softening;
            for (int d = 0; d < 3; d++) square += (other[d] - own[d]) * (other[d] - own[d]);
            sum += other[3] * (other[i % 3] - own[i % 3]) / (square * sqrt(square));
        }
        due[i] = (float)sum;
    }
}

static array *whole_floats(workload *work, size_t count) {
    array *made = randoms(work, FLOATS, count, 0, 256);
    for (float *x = made->initial.floats; x < made->initial.floats + count; x++)
        *x = (float)(int)*x;
    return made;
}

/* The size is the number of points. Whole coordinates make every distance exact. */
void describe_kmeans(workload *work) {
    enum { FEATURES = 16, CLUSTERS = 12 };
    size_t n = work->size;
    array *points = whole_floats(work, FEATURES * n);
    array *centres = whole_floats(work, FEATURES * CLUSTERS), *labels = zeros(work, INTEGERS, n);
    add_launch(work, (launch){"kmeans",
                              {n},
                              .args = {ARRAY(points), ARRAY(centres), ARRAY(labels), I32(FEATURES),
                                       I32(CLUSTERS), I32(n)}});

    uint32_t *due = expect_some(labels, 0, 50000).integers;
    for (size_t i = 0; i < n; i += labels->stride) {
        float squares[CLUSTERS] = {0};
        for (uint32_t cluster = 0; cluster < CLUSTERS; cluster++) {
            const float *centre = centres->initial.floats + cluster * FEATURES;
            for (size_t f = 0; f < FEATURES; f++) {
                float apart = centre[f] - points->initial.floats[f * n + i];
                squares[cluster] += apart * apart;
            }
            if (squares[cluster] < squares[due[i]]) due[i] = cluster;
        }
    }
}
