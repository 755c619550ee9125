/* Heat spreading through a plate, over MPI:  mpiexec -n 4 heat [--mpi] [--node-size N] [FILE]
 *
 * Each rank has a band of rows, and a step is one replay of a graph: fetch the neighbours' edge
 * rows, relax, and post its own. A neighbour on the same node posts into device memory that this
 * rank has opened, and signals keep the two queues in step. Any other neighbour's row comes through
 * MPI. Steps alternate between two copies of everything, so a rank may run one step ahead.
 *
 * --mpi sends every row through MPI, and --node-size N treats N ranks at most as one node. FILE
 * receives the temperatures as raw floats, which do not depend on the ranks or the route.
 */
#include <falx/falx.h>
#include <getopt.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, HEIGHT = 256, STEPS = 400, ROW_BYTES = WIDTH * sizeof(float) };
enum { ABOVE, BELOW, SIDES };

/* Row 0 and the last row of a band are its neighbours', or the plate's cold rim. */
static const char source[] =
    "#define AT(x, y) ((y) * get_global_size(0) + (x))\n"
    "kernel void ignite(global float *t, uint top) {\n"
    "    uint x = get_global_id(0), y = get_global_id(1);\n"
    "    t[AT(x, y + 1)] = (x * 3 + (top + y) * 5) % 64 < 24 ? 100 : 0;\n"
    "}\n"
    "kernel void relax(global float *next, global const float *t) {\n"
    "    size_t x = get_global_id(0), y = get_global_id(1) + 1;\n"
    "    float left = x > 0 ? t[AT(x - 1, y)] : 0;\n"
    "    float right = x + 1 < get_global_size(0) ? t[AT(x + 1, y)] : 0;\n"
    "    float around = (left + right) + (t[AT(x, y - 1)] + t[AT(x, y + 1)]);\n"
    "    next[AT(x, y)] = 0.5f * t[AT(x, y)] + 0.125f * around;\n"
    "}\n";

typedef struct neighbour {
    int rank;            /* or MPI_PROC_NULL */
    falx_signal *posted; /* null if its rows come through MPI */
    float *in, *out;     /* two rows each, for even and odd steps */
} neighbour;

typedef struct band {
    int rank, top, rows;
    falx_device *device;
    falx_queue *queue;
    falx_program *program;
    float *cells[2];
    falx_signal *posted; /* raise N + 1: the edge rows after N steps are out */
    neighbour neighbours[SIDES];
} band;

static falx_error *err;

static void check(void) {
    if (!err) return;
    fprintf(stderr, "heat: %s\n", falx_error_message(err));
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int first_row(int rank, int ranks) { return rank * HEIGHT / ranks; }

/* ---- Neighbours ------------------------------------------------------------------------------ */

/* The lowest rank on this one's node. */
static int find_node(int rank, int node_size) {
    MPI_Comm machine, node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_split(machine, rank / node_size, rank, &node);
    int lowest;
    MPI_Allreduce(&rank, &lowest, 1, MPI_INT, MPI_MIN, node);
    MPI_Comm_free(&node);
    MPI_Comm_free(&machine);
    return lowest;
}

static void swap(const neighbour *n, const void *ours, void *theirs, int bytes) {
    MPI_Sendrecv(ours, bytes, MPI_BYTE, n->rank, 0, theirs, bytes, MPI_BYTE, n->rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void connect_to(const band *b, neighbour *n, int node) {
    if (n->rank == MPI_PROC_NULL) return;
    int their_node;
    swap(n, &node, &their_node, sizeof node);
    if (their_node != node) {
        n->in = falx_alloc(b->device, FALX_MEMORY_HOST, 2, ROW_BYTES, &err);
        n->out = falx_alloc(b->device, FALX_MEMORY_HOST, 2, ROW_BYTES, &err);
        return;
    }
    n->out = falx_alloc_with(b->device,
                             FALX_DESC(falx_alloc_desc, .kind = FALX_MEMORY_DEVICE,
                                       .bytes = 2 * ROW_BYTES, .flags = FALX_ALLOC_SHAREABLE),
                             &err);
    falx_ipc_handle ours[2], theirs[2];
    falx_ipc_export(n->out, &ours[0], &err);
    falx_signal_export(b->posted, &ours[1], &err);
    check();
    swap(n, ours, theirs, sizeof ours);
    n->in = falx_ipc_open(b->device, NULL, &theirs[0], sizeof *theirs, &err);
    n->posted = falx_signal_open(b->device, &theirs[1], sizeof *theirs, &err);
}

/* Makes the neighbours' rows after `step` steps ready for the commands that follow. */
static void exchange(const band *b, int step) {
    falx_signal_raise(b->queue, b->posted, NULL, &err);
    /* Odd and even ranks start on opposite sides, so that all pairs swap at once. */
    for (int turn = 0; turn < SIDES; turn++) {
        const neighbour *n = &b->neighbours[(b->rank + turn) % SIDES];
        if (!n->in || n->posted) continue;
        falx_queue_wait(b->queue, &err);
        check();
        swap(n, n->out + step % 2 * WIDTH, n->in + step % 2 * WIDTH, ROW_BYTES);
    }
    for (const neighbour *n = b->neighbours; n < b->neighbours + SIDES; n++)
        if (n->posted) falx_signal_follow(b->queue, n->posted, (uint64_t)step + 1, NULL, &err);
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static void launch(const band *b, const char *name, falx_arg first, falx_arg second) {
    falx_launch(b->queue,
                FALX_DESC(falx_launch_desc, .kernel = falx_program_kernel(b->program, name, &err),
                          .global = {WIDTH, (size_t)b->rows}, FALX_ARGS(first, second)),
                NULL, &err);
}

static void post_edges(const band *b, int parity) {
    const int edges[SIDES] = {1, b->rows};
    for (int side = 0; side < SIDES; side++)
        if (b->neighbours[side].out)
            falx_copy(b->queue, b->neighbours[side].out + parity * WIDTH,
                      b->cells[parity] + edges[side] * WIDTH, ROW_BYTES, NULL, &err);
}

static falx_plan *record_step(const band *b, int parity) {
    const int halos[SIDES] = {0, b->rows + 1};
    falx_record_begin(b->queue, &err);
    for (int side = 0; side < SIDES; side++)
        if (b->neighbours[side].in)
            falx_copy(b->queue, b->cells[parity] + halos[side] * WIDTH,
                      b->neighbours[side].in + parity * WIDTH, ROW_BYTES, NULL, &err);
    launch(b, "relax", falx_ptr(b->cells[!parity]), falx_ptr(b->cells[parity]));
    post_edges(b, !parity);
    return falx_record_end(b->queue, &err);
}

static void solve(const band *b, float *result) {
    falx_plan *steps[2] = {record_step(b, 0), record_step(b, 1)};
    launch(b, "ignite", falx_ptr(b->cells[0]), falx_u32((uint32_t)b->top));
    post_edges(b, 0);
    for (int step = 0; step < STEPS; step++) {
        exchange(b, step);
        falx_replay(b->queue, steps[step % 2], NULL, &err);
    }
    falx_copy(b->queue, result, b->cells[STEPS % 2] + WIDTH, (size_t)b->rows * ROW_BYTES, NULL,
              &err);
    falx_queue_wait(b->queue, &err);
    check();
    falx_plan_release(steps[0]);
    falx_plan_release(steps[1]);
}

/* ---- The whole ------------------------------------------------------------------------------- */

static band band_create(int rank, int ranks, int node_size) {
    band b = {rank, first_row(rank, ranks), first_row(rank + 1, ranks) - first_row(rank, ranks)};
    b.device = falx_device_open(NULL, &err);
    b.queue = falx_queue_create(b.device, NULL, &err);
    b.program = falx_build(b.device, FALX_DESC(falx_program_desc, .opencl_c = source), &err);
    b.posted = falx_signal_create(b.device, &err);
    for (int i = 0; i < 2; i++) {
        size_t cells = (size_t)(b.rows + 2) * WIDTH;
        b.cells[i] = falx_alloc(b.device, FALX_MEMORY_DEVICE, cells, sizeof(float), &err);
        falx_fill(b.queue, b.cells[i], &(float){0}, sizeof(float), cells, NULL, &err);
    }
    b.neighbours[ABOVE].rank = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    b.neighbours[BELOW].rank = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    int node = find_node(rank, node_size);
    for (int side = 0; side < SIDES; side++) connect_to(&b, &b.neighbours[side], node);
    check();
    return b;
}

static void band_destroy(const band *b) {
    for (const neighbour *n = b->neighbours; n < b->neighbours + SIDES; n++) {
        (n->posted ? falx_ipc_close : falx_free)(n->in, &err);
        falx_free(n->out, &err);
        falx_signal_release(n->posted);
    }
    falx_signal_release(b->posted);
    falx_free(b->cells[0], &err);
    falx_free(b->cells[1], &err);
    falx_program_release(b->program);
    falx_queue_release(b->queue);
    falx_device_release(b->device);
    check();
}

static void save(const char *path, const float *plate) {
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(plate, ROW_BYTES, HEIGHT, file) == HEIGHT;
    if (file && fclose(file) == 0 && written) return;
    perror(path);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void run(int rank, int ranks, int node_size, const char *path) {
    static float own[HEIGHT * WIDTH], plate[HEIGHT * WIDTH];
    band b = band_create(rank, ranks, node_size);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    solve(&b, own + b.top * WIDTH);
    double seconds = MPI_Wtime() - start;

    /* All but a rank's own rows are zeros. */
    MPI_Allreduce(own, plate, HEIGHT * WIDTH, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    int is_shared = b.neighbours[BELOW].posted != NULL, shared = 0;
    MPI_Reduce(&is_shared, &shared, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        double sum = 0;
        for (int i = 0; i < HEIGHT * WIDTH; i++) sum += plate[i];
        printf("%s: %d steps in %.3f s, mean temperature %.3f; borders: %d by IPC, %d by MPI\n",
               falx_device_describe(b.device, NULL)->id, STEPS, seconds, sum / (HEIGHT * WIDTH),
               shared, ranks - 1 - shared);
        if (path) save(path, plate);
    }
    band_destroy(&b);
}

int main(int argc, char **argv) {
    int rank, ranks, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    static const struct option options[] = {
        {"mpi", no_argument, NULL, 'm'}, {"node-size", required_argument, NULL, 'n'}, {0}};
    long node_size = ranks;
    bool valid = ranks <= HEIGHT;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *rest = "";
        node_size = option == 'n' ? strtol(optarg, &rest, 10) : 1;
        valid &= option != '?' && !*rest && node_size >= 1 && node_size <= HEIGHT;
    }
    valid &= argc - optind <= 1;
    if (valid) run(rank, ranks, (int)node_size, argv[optind]);
    else if (rank == 0)
        fprintf(stderr, "usage: heat [--mpi] [--node-size N] [FILE], on up to %d ranks\n", HEIGHT);
    MPI_Finalize();
    return valid ? EXIT_SUCCESS : 2;
}
