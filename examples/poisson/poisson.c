/* The demo: solves Poisson's equation by conjugate gradients on every device, first by plain
 * launches and then by replaying a graph. It checks each answer on the host, and draws the last.
 * The kernels are in poisson.cl. From the answer, field.c then shows what fusing a graph gains.
 *
 *     poisson [SIDE]
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "example.h"
#include "field.h"
#include "problem.h"

static const double tolerance = 1e-6; /* for |b - A x| / |b| */
enum { ITERATIONS_PER_CHECK = 50, MAX_SIDE = 16384, DEFAULT_SIDE = 1024, SMALL_SIDE = 256 };

typedef struct problem {
    unsigned side;
    bool side_given;
    double *b, *x, *r; /* grids in ordinary memory */
} problem;

typedef struct solver {
    unsigned side;
    falx_queue *queue;
    falx_program *program;
    double *x, *r, *p, *q; /* grids on the device */
    double *rows;          /* a sum for each row */
    cg_scalars *scalars;
    falx_plan *iteration; /* null until it is recorded */
} solver;

static solver solver_create(falx_device *device, unsigned side, falx_error **err) {
    solver s = {.side = side, .queue = falx_queue_create(device, NULL, err)};
    s.program =
        falx_build(device, FALX_DESC(falx_program_desc, .path = example_file("poisson.cl")), err);
    s.x = falx_alloc(device, FALX_MEMORY_DEVICE, GRID_CELLS(side), sizeof *s.x, err);
    s.r = falx_alloc(device, FALX_MEMORY_DEVICE, GRID_CELLS(side), sizeof *s.r, err);
    s.p = falx_alloc(device, FALX_MEMORY_DEVICE, GRID_CELLS(side), sizeof *s.p, err);
    s.q = falx_alloc(device, FALX_MEMORY_DEVICE, GRID_CELLS(side), sizeof *s.q, err);
    s.rows = falx_alloc(device, FALX_MEMORY_DEVICE, side, sizeof *s.rows, err);
    s.scalars = falx_alloc(device, FALX_MEMORY_DEVICE, 1, sizeof *s.scalars, err);
    return s;
}

static void solver_destroy(solver *s, falx_error **err) {
    void *memory[] = {s->x, s->r, s->p, s->q, s->rows, s->scalars};
    for (size_t i = 0; i < sizeof memory / sizeof *memory; i++) falx_free(memory[i], err);
    falx_plan_release(s->iteration);
    falx_program_release(s->program);
    falx_queue_release(s->queue);
}

/* Submits one iteration. It is the same five launches every time. */
static void iterate(const solver *s, falx_error **err) {
    falx_arg side = falx_u32(s->side), rows = falx_ptr(s->rows), scalars = falx_ptr(s->scalars);
    falx_arg x = falx_ptr(s->x), r = falx_ptr(s->r), p = falx_ptr(s->p), q = falx_ptr(s->q);

    const struct stage {
        const char *kernel;
        size_t groups;
        const falx_arg *args;
        size_t arg_count;
    } stages[] = {
        {"apply", s->side, FALX_ARGS(side, p, q, rows)},
        {"choose_step", 1, FALX_ARGS(side, rows, scalars)},
        {"advance", s->side, FALX_ARGS(side, scalars, p, q, x, r, rows)},
        {"choose_turn", 1, FALX_ARGS(side, rows, scalars)},
        {"turn", s->side, FALX_ARGS(side, scalars, r, p)},
        {0},
    };
    for (const struct stage *stage = stages; stage->kernel; stage++) {
        falx_kernel *kernel = falx_program_kernel(s->program, stage->kernel, err);
        const falx_launch_desc *launch =
            FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {stage->groups * GROUP},
                      .local = {GROUP}, .args = stage->args, .arg_count = stage->arg_count);
        falx_launch(s->queue, launch, NULL, err);
    }
}

/* While a queue records, what is submitted to it becomes a graph and does not run. */
static void record_iteration(solver *s, falx_error **err) {
    falx_record_begin(s->queue, err);
    iterate(s, err);
    s->iteration = falx_record_end(s->queue, err);
}

/* Solves A x = b, starting from x = 0. Returns the number of iterations. */
static unsigned solve(const solver *s, const double *b, double *x, falx_error **err) {
    size_t cells = GRID_CELLS(s->side), bytes = cells * sizeof *b;
    cg_scalars scalars = {.r_dot_r = problem_dot(s->side, b, b)};
    double goal = scalars.r_dot_r * (tolerance / 2) * (tolerance / 2); /* with room for rounding */

    falx_fill(s->queue, s->x, &(double){0}, sizeof *x, cells, NULL, err);
    falx_copy(s->queue, s->r, b, bytes, NULL, err);
    falx_copy(s->queue, s->p, s->r, bytes, NULL, err);
    falx_copy(s->queue, s->scalars, &scalars, sizeof scalars, NULL, err);

    /* It takes up to three iterations for each row. The limit is for a device that is wrong. */
    unsigned done = 0;
    while (falx_queue_wait(s->queue, err) && scalars.r_dot_r > goal && done < 10 * s->side) {
        for (int i = 0; i < ITERATIONS_PER_CHECK; i++, done++) {
            if (s->iteration) falx_replay(s->queue, s->iteration, NULL, err);
            else iterate(s, err);
        }
        falx_copy(s->queue, &scalars, s->scalars, sizeof scalars, NULL, err);
    }

    falx_copy(s->queue, x, s->x, bytes, NULL, err);
    falx_queue_wait(s->queue, err);
    return done;
}

static void solve_and_check(const solver *s, problem *task, falx_error **err) {
    double start = example_seconds();
    unsigned iterations = solve(s, task->b, task->x, err);
    double seconds = example_seconds() - start;
    if (*err) return;

    problem_residual(task->side, task->b, task->x, task->r);
    double residual =
        sqrt(problem_dot(task->side, task->r, task->r) / problem_dot(task->side, task->b, task->b));
    printf("    %-9s %5u iterations in %7.3f s, residual %.1e\n",
           s->iteration ? "graph" : "launches", iterations, seconds, residual);
    bool solved = residual <= tolerance;
    if (!solved) falx_error_set(err, FALX_RUNTIME, "the residual is too large");
}

static void solve_both_ways(falx_device *device, void *user, falx_error **err) {
    problem *task = user;
    const falx_device_info *info = falx_device_describe(device, err);
    printf("\n%s (%s)\n", info->id, info->name);

    /* An OpenCL runtime for CPUs can take minutes over the default size. */
    bool slow = info->backend == FALX_BACKEND_OPENCL && info->type == FALX_DEVICE_CPU;
    unsigned side = task->side_given ? task->side : slow ? SMALL_SIDE : DEFAULT_SIDE;
    if (side != task->side) {
        printf("    on a grid of %u unknowns\n", side * side);
        double *b = problem_charges(side);
        if (!b) {
            falx_error_set(err, FALX_NO_MEMORY, "there is no room for the grid");
            return;
        }
        free(task->b);
        task->b = b;
        task->side = side;
        memset(task->r, 0, GRID_CELLS(side) * sizeof *task->r);
    }

    solver s = solver_create(device, task->side, err);
    solve_and_check(&s, task, err);
    record_iteration(&s, err);
    solve_and_check(&s, task, err);
    field_compare(s.queue, s.side, task->x, err);
    solver_destroy(&s, err);
}

/* Draws the potential in bands: round marks below zero, and straight ones above. */
static void draw(unsigned side, const double *x) {
    enum { WIDTH = 64, HEIGHT = 20, BANDS = 5 };
    static const char shades[2 * BANDS + 2] = "@Oo,. -=+*#";
    double peak = 0;
    for (size_t i = 0; i < GRID_CELLS(side); i++) peak = fmax(peak, fabs(x[i]));

    for (unsigned line = 0; line < HEIGHT; line++) {
        putchar('\n');
        for (unsigned place = 0; place < WIDTH; place++) {
            unsigned column = (2 * place + 1) * side / (2 * WIDTH);
            unsigned row = (2 * line + 1) * side / (2 * HEIGHT);
            putchar(shades[BANDS + lround(BANDS * x[GRID_INDEX(side, column, row)] / peak)]);
        }
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    char *rest = "";
    unsigned long side = argc > 1 ? strtoul(argv[1], &rest, 10) : DEFAULT_SIDE;
    if (argc > 2 || *rest || side == 0 || side % GROUP != 0 || side > MAX_SIDE) {
        fprintf(stderr, "The only argument is the side of the grid: a multiple of %d up to %d.\n",
                GROUP, MAX_SIDE);
        return 2;
    }

    problem task = {.side = (unsigned)side,
                    .side_given = argc > 1,
                    .b = problem_charges((unsigned)side),
                    .x = calloc(GRID_CELLS(side), sizeof(double)),
                    .r = calloc(GRID_CELLS(side), sizeof(double))};
    int status = EXIT_FAILURE;
    if (task.b && task.x && task.r) {
        printf("Two charges in a grounded box: %lu unknowns, by conjugate gradients.\n",
               side * side);
        printf("The host works out each residual, which must be below %g.\n", tolerance);
        status = example_on_every_device(solve_both_ways, &task,
                                         FALX_FEATURE_FP64 | FALX_FEATURE_DEVICE_MEMORY);
    } else {
        perror("poisson");
    }
    if (status == EXIT_SUCCESS) draw(task.side, task.x);

    free(task.b);
    free(task.x);
    free(task.r);
    return status;
}
