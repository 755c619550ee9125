/* The demo's solver, for a fixed number of iterations. */
#include <math.h>

#include "problem.h"
#include "worker.h"

enum { SIDE = 1024, KERNELS = 5 };

/* So few iterations that the solver is still far from converging. */
static double time_iteration(const bench_job *job, side_call *calls[KERNELS]) {
    enum { BATCHES = 7 };
    int per_batch = job->trial ? 1 : 20;
    double samples[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_us();
        for (int i = 0; i < per_batch * KERNELS; i++) side_launch(calls[i % KERNELS]);
        side_wait();
        samples[batch] = (now_us() - start) / per_batch;
    }
    return median(samples, BATCHES);
}

static side_memory *upload(const void *from, size_t bytes) {
    side_memory *memory = side_alloc(bytes);
    side_write(memory, from, bytes);
    return memory;
}

/* After any number of true iterations, the residual has the size that the device believes, and is
 * orthogonal to x. Rounding blurs both, by far less than a wrong kernel would. */
static void check(const double *b, const double *x, const cg_scalars *scalars) {
    double *r = side_calloc(GRID_CELLS(SIDE) * sizeof *r);
    problem_residual(SIDE, b, x, r);
    double size_error = fabs(problem_dot(SIDE, r, r) / scalars->r_dot_r - 1);
    double slant = fabs(problem_dot(SIDE, x, r) / problem_dot(SIDE, x, b));
    bool right = size_error < 1e-6 && slant < 1e-6;
    if (!right) side_fail("wrong result: the residual is off by %g and %g", size_error, slant);
    free(r);
}

double measure_solver(const bench_job *job) {
    size_t bytes = GRID_CELLS(SIDE) * sizeof(double);
    double *b = problem_charges(SIDE), *answer = side_calloc(bytes);
    if (!b) side_fail("out of memory");
    cg_scalars now = {.r_dot_r = problem_dot(SIDE, b, b)};

    side_arg side = U32(SIDE), scalars = MEMORY(upload(&now, sizeof now));
    side_arg x = MEMORY(upload(answer, bytes)), q = MEMORY(side_alloc(bytes));
    side_arg r = MEMORY(upload(b, bytes)), p = MEMORY(upload(b, bytes));
    side_arg rows = MEMORY(side_alloc(SIDE * sizeof(double)));
    const side_call_desc kernels[KERNELS] = {
        {"apply", GROUPS(SIDE, GROUP), {side, p, q, rows}},
        {"choose_step", GROUPS(1, GROUP), {side, rows, scalars}},
        {"advance", GROUPS(SIDE, GROUP), {side, scalars, p, q, x, r, rows}},
        {"choose_turn", GROUPS(1, GROUP), {side, rows, scalars}},
        {"turn", GROUPS(SIDE, GROUP), {side, scalars, r, p}},
    };
    side_call *calls[KERNELS];
    for (int k = 0; k < KERNELS; k++) calls[k] = side_prepare(job->program, &kernels[k]);

    double cost = time_iteration(job, calls);
    side_read(answer, x.value.memory, bytes);
    side_read(&now, scalars.value.memory, sizeof now);
    check(b, answer, &now);

    for (int k = 0; k < KERNELS; k++) side_discard(calls[k]);
    const side_arg memory[] = {scalars, x, q, r, p, rows};
    for (size_t i = 0; i < sizeof memory / sizeof *memory; i++) side_free(memory[i].value.memory);
    free(answer);
    free(b);
    return cost;
}
