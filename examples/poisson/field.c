/* |grad x|, one operation at a time, as an array library would ask for it. Recorded as a graph, the
 * operations become one kernel, whose intermediate values stay in registers. */
#include "field.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "example.h"
#include "grid.h"

static const char source[] =
    "#define OPERATION(name, value) \\\n"
    "    kernel void name(global double *out, global const double *a, \\\n"
    "                     global const double *b) { \\\n"
    "        size_t i = get_global_id(0); \\\n"
    "        out[i] = value; \\\n"
    "    }\n"
    "OPERATION(add, a[i] + b[i])\n"
    "OPERATION(subtract, a[i] - b[i])\n"
    "OPERATION(multiply, a[i] * b[i])\n"
    "OPERATION(halve, a[i] / 2)\n"
    "OPERATION(root, sqrt(a[i]))\n";

enum { OPERATIONS = 8, WARM_RUNS = 8, TIMED_RUNS = 50 };

typedef struct field {
    falx_queue *queue;
    size_t pitch, cells; /* the cells are those of the rows between the walls */
    double *x, *across, *down;
} field;

/* Leaves the strength in `across`. */
static void submit(const field *f, falx_program *program, falx_error **err) {
    const double *x = f->x + f->pitch;
    const struct {
        const char *kernel;
        double *out;
        const double *a, *b;
    } operations[OPERATIONS] = {
        {"subtract", f->across, x + 1, x - 1},
        {"halve", f->across, f->across},
        {"multiply", f->across, f->across, f->across},
        {"subtract", f->down, x + f->pitch, x - f->pitch},
        {"halve", f->down, f->down},
        {"multiply", f->down, f->down, f->down},
        {"add", f->across, f->across, f->down},
        {"root", f->across, f->across},
    };
    for (int i = 0; i < OPERATIONS; i++) {
        falx_kernel *kernel = falx_program_kernel(program, operations[i].kernel, err);
        falx_launch(f->queue,
                    FALX_DESC(falx_launch_desc, .kernel = kernel, .global = {f->cells},
                              FALX_ARGS(falx_ptr(operations[i].out), falx_ptr(operations[i].a),
                                        falx_ptr(operations[i].b))),
                    NULL, err);
    }
}

static void check(const field *f, const double *x, falx_error **err) {
    double *strength = calloc(f->cells, sizeof *strength);
    if (!strength) falx_error_set(err, FALX_NO_MEMORY, "there is no room for the field");
    falx_copy(f->queue, strength, f->across, f->cells * sizeof *strength, NULL, err);
    bool right = falx_queue_wait(f->queue, err) && strength;
    for (size_t i = 0, at = f->pitch; right && i < f->cells; i++, at++) {
        double due = hypot(x[at + 1] - x[at - 1], x[at + f->pitch] - x[at - f->pitch]) / 2;
        right = fabs(strength[i] - due) <= 1e-12 * due;
    }
    if (!right) falx_error_set(err, FALX_RUNTIME, "the field is wrong");
    free(strength);
}

static void time_plan(const field *f, falx_graph *graph, falx_plan_flags flags, const double *x,
                      falx_error **err) {
    falx_plan *plan = falx_graph_finalize(graph, flags, err);
    falx_plan_settle(plan, err); /* Without this, it would be optimised while it runs. */
    falx_fill(f->queue, f->across, &(double){0}, sizeof(double), f->cells, NULL, err);
    for (int i = 0; i < WARM_RUNS; i++) falx_replay(f->queue, plan, NULL, err);
    falx_queue_wait(f->queue, err);
    double start = example_seconds();
    for (int i = 0; i < TIMED_RUNS; i++) falx_replay(f->queue, plan, NULL, err);
    falx_queue_wait(f->queue, err);
    double seconds = (example_seconds() - start) / TIMED_RUNS;

    check(f, x, err);
    falx_node_report reports[OPERATIONS];
    if (falx_plan_report(plan, reports, OPERATIONS, err))
        printf("    %-9s the field's %d operations as %u in %8.1f us\n",
               flags ? "plain" : "optimised", OPERATIONS, reports[OPERATIONS - 1].launch + 1,
               seconds * 1e6);
    falx_plan_release(plan);
}

void field_compare(falx_queue *queue, unsigned side, const double *x, falx_error **err) {
    const falx_queue_info *info = falx_queue_describe(queue, err);
    if (!info) return;
    field f = {queue, GRID_PITCH(side), side * GRID_PITCH(side)};
    f.x = falx_alloc(info->device, FALX_MEMORY_DEVICE, GRID_CELLS(side), sizeof *x, err);
    f.across = falx_alloc(info->device, FALX_MEMORY_DEVICE, f.cells, sizeof *x, err);
    f.down = falx_alloc(info->device, FALX_MEMORY_DEVICE, f.cells, sizeof *x, err);
    falx_copy(queue, f.x, x, GRID_CELLS(side) * sizeof *x, NULL, err);
    falx_program *program =
        falx_build(info->device, FALX_DESC(falx_program_desc, .opencl_c = source), err);

    falx_graph *graph = falx_graph_create(info->device, NULL, err);
    if (falx_graph_begin(graph, &queue, 1, err)) submit(&f, program, err);
    falx_graph_end(graph, NULL, 0, err);
    time_plan(&f, graph, FALX_PLAN_PLAIN, x, err);
    time_plan(&f, graph, 0, x, err);

    falx_graph_release(graph);
    falx_program_release(program);
    falx_free(f.x, err);
    falx_free(f.across, err);
    falx_free(f.down, err);
}
