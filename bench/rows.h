/* The rows of `falx bench`, and what passes between its driver and its workers.
 *
 * A side is falx or a peer. Each has a worker program: the rows (worker/), which are written once
 * over side.h, linked with that side's implementation of it (sides/). The driver starts a worker
 * for every sample, so no two runtimes share a process, and none can crash another:
 *
 *     WORKER DEVICE                                          prints the side's name
 *     WORKER DEVICE ROW SETTING THREADS START SOURCE SCALE   prints "COST SETTING SETTING'S NAME"
 *
 * SETTING is an index, or ANY_SETTING to try all and keep the best. THREADS is how many the CPU
 * offers, START is when the driver started the worker, SOURCE is the path of the row's kernels,
 * and SCALE multiplies a workload's size. The answer goes to ANSWER_FD, as peers print on standard
 * output. A worker that fails says why on standard error.
 *
 * To add a row, list it here and define measure_NAME in worker/, or describe_NAME in workloads/. */
#pragma once

enum { WORKER_WORDS = 8, ANY_SETTING = -1, ANSWER_FD = 3, EXIT_NOT_OFFERED = 3 };

typedef enum row_trait {
    ROW_TUNED = 1 << 0,    /* every setting is tried; otherwise the first serves */
    ROW_EVENTS = 1 << 1,   /* each command must make an event, and wait for the one before */
    ROW_ASYNC = 1 << 2,    /* a submission must not wait for its command */
    ROW_SINGLE = 1 << 3,   /* a wait follows every command */
    ROW_CPU = 1 << 4,      /* for CPU devices only */
    ROW_COLD = 1 << 5,     /* each sample starts with empty kernel caches */
    ROW_WARM = 1 << 6,     /* a first sample fills the caches, and is dropped */
    ROW_PER_FILE = 1 << 7, /* a geometric mean over source files, which the user may name */
    ROW_LONG = 1 << 8,     /* one sample is enough */
    ROW_BUFFERS = 1 << 9,  /* memory is buffers, where the side has them */
    ROW_OWN = 1 << 10,     /* for falx alone, to set against another of its rows */
    ROW_GRAPH = 1 << 11,   /* the row replays a graph */
    ROW_UPDATES = 1 << 12, /* and updates it */
    ROW_SHARING = 1 << 13, /* between two processes, against a pipe: see sharing/ */
    ROW_THIN = 1 << 14,    /* also for falx on OpenCL, against the same driver */
    ROW_SYCL = 1 << 15,    /* one SYCL binary, on falx and on Intel's runtime */
    ROW_GPU = 1 << 16,     /* for GPUs only */
    ROW_WORK = 1 << 17,    /* a workload: see workloads/ */
    ROW_SMALL = 1 << 18,   /* which fits the cache */
    ROW_STEPS = 1 << 19,   /* or whose launches form a graph, which falx also replays plainly */
    ROW_STREAM = 1 << 20,  /* or whose peer is tuned C */
    ROW_SETTLE = 1 << 21,  /* about falx's optimiser */
    ROW_PLAIN = 1 << 22,   /* graphs are not to be optimised */
    ROW_LARGE = 1 << 23,   /* a workload whose step may take seconds */
} row_trait;

/* clang-format off */
/* ROW(name, unit, source, traits, summary). Lower is better in every row. */
#define ROWS(ROW) \
    ROW(submit,       "us",   "count.cl",   ROW_TUNED | ROW_THIN, \
        "a launch of one work-item, in order") \
    ROW(submit_busy,  "us",   "churn.cl",   ROW_TUNED | ROW_ASYNC, \
        "the call alone, while the queue runs a long kernel") \
    ROW(roundtrip,    "us",   "count.cl",   ROW_TUNED | ROW_SINGLE | ROW_THIN, \
        "a launch and a wait") \
    ROW(pool_launch,  "us",   "churn.cl",   ROW_TUNED | ROW_SINGLE | ROW_CPU, \
        "a launch and a wait, less 20 us of work for every thread") \
    ROW(event_chain,  "us",   "count.cl",   ROW_TUNED | ROW_EVENTS, \
        "a launch that waits for the event of the one before") \
    ROW(buffer_chain, "us",   "count.cl",   ROW_TUNED | ROW_BUFFERS, \
        "a launch that writes the same buffer as the one before") \
    ROW(small_copy,   "us",   "count.cl",   ROW_TUNED | ROW_SINGLE | ROW_THIN, \
        "a copy of 64 bytes to the device and a wait") \
    ROW(alloc,        "us",   "count.cl",   ROW_TUNED, \
        "allocating and freeing 4 KiB") \
    ROW(buffer_life,  "us",   "buffers.cl", ROW_TUNED | ROW_BUFFERS, \
        "creating a buffer of 4 KiB, a launch on it, and releasing it") \
    ROW(map_small,    "us",   "count.cl",   ROW_TUNED | ROW_BUFFERS | ROW_SINGLE | ROW_CPU, \
        "mapping and unmapping a buffer of 4 KiB") \
    ROW(map_large,    "us",   "count.cl",   ROW_TUNED | ROW_BUFFERS | ROW_SINGLE | ROW_CPU, \
        "the same for 64 MiB") \
    ROW(live_buffers, "us",   "buffers.cl", ROW_OWN | ROW_BUFFERS, \
        "buffer_chain while 10,000 other buffers are alive") \
    ROW(held_writers, "us",   "buffers.cl", ROW_OWN | ROW_BUFFERS, \
        "a launch among 100,000 held back that write one buffer") \
    ROW(held_readers, "us",   "buffers.cl", ROW_OWN | ROW_BUFFERS, \
        "the same when they read it, and a writer follows") \
    ROW(backlog_100k, "us",   "count.cl",   ROW_TUNED | ROW_ASYNC, \
        "a launch among 100,000 that the host holds back") \
    ROW(backlog_1m,   "us",   "count.cl",   ROW_TUNED | ROW_ASYNC | ROW_LONG, \
        "the same among a million") \
    ROW(graph_replay, "us",   "reflect.cl", ROW_TUNED | ROW_GRAPH | ROW_THIN, \
        "a node in a replay of 100 kernels of 1,024 floats") \
    ROW(graph_update, "us",   "reflect.cl", ROW_TUNED | ROW_GRAPH | ROW_UPDATES, \
        "the same with a new argument for every node") \
    ROW(graph_100k,   "us",   "count.cl",   ROW_OWN | ROW_GRAPH, \
        "a node in building and finalizing a graph of 100,000") \
    ROW(graph_1m,     "us",   "count.cl",   ROW_OWN | ROW_GRAPH | ROW_CPU | ROW_LONG, \
        "the same for a million") \
    ROW(idle_cpu,     "us/s", "churn.cl",   ROW_LONG, \
        "CPU time that the runtime uses with nothing to do") \
    ROW(warm_start,   "ms",   "count.cl",   ROW_WARM, \
        "from the start of a process to its first result") \
    ROW(cold_start,   "ms",   "count.cl",   ROW_COLD, \
        "the same with an empty kernel cache") \
    ROW(start_memory, "MiB",  "count.cl",   ROW_WARM, \
        "peak memory of a warm start") \
    ROW(cold_build,   "ms",   "poisson.cl", ROW_PER_FILE | ROW_COLD, \
        "building a program that is not in the cache") \
    ROW(cached_build, "ms",   "poisson.cl", ROW_PER_FILE | ROW_WARM, \
        "building one that is") \
    ROW(solver,       "us",   "poisson.cl", ROW_TUNED, \
        "an iteration of the demo's solver, on a million unknowns") \
    ROW(upload,       "ms",   "count.cl",   ROW_GPU, \
        "copying 512 MiB from ordinary memory to the device") \
    ROW(download,     "ms",   "count.cl",   ROW_GPU, \
        "and back")

/* WORKLOAD(name, ROW, cache size, memory size, summary). Its describe_NAME says what a size counts. */
#define WORKLOADS(WORKLOAD, ROW) \
    WORKLOAD(triad,      ROW, 200e3, 16e6,  "a = b + s c") \
    WORKLOAD(dot,        ROW, 250e3, 16e6,  "a dot product, by groups that stride") \
    WORKLOAD(cg,         ROW, 62500, 4e6,   "an iteration of conjugate gradients") \
    WORKLOAD(heat,       ROW, 250e3, 16e6,  "two steps of a five-point stencil") \
    WORKLOAD(jacobi,     ROW, 125e3, 8e6,   "two sweeps of a seven-point stencil") \
    WORKLOAD(matmul,     ROW, 256,   32768, "a tiled matrix product") \
    WORKLOAD(nbody,      ROW, 1e6,   64e6,  "gravity between all pairs") \
    WORKLOAD(options,    ROW, 100e3, 6e6,   "Black-Scholes prices") \
    WORKLOAD(histogram,  ROW, 500e3, 24e6,  "256 bins, with local and global atomics") \
    WORKLOAD(scan,       ROW, 250e3, 12e6,  "a prefix sum in three passes") \
    WORKLOAD(mandelbrot, ROW, 90e3,  4e6,   "an escape loop of up to 100 steps") \
    WORKLOAD(spmv,       ROW, 20e3,  1e6,   "a sparse matrix times a vector") \
    WORKLOAD(transpose,  ROW, 250e3, 16e6,  "a transpose through local memory") \
    WORKLOAD(convolve,   ROW, 250e3, 9e6,   "a 5 x 5 image filter") \
    WORKLOAD(kmeans,     ROW, 30e3,  1.5e6, "the nearest of 12 centres in 16 dimensions") \
    WORKLOAD(softmax,    ROW, 250e3, 12e6,  "softmax over rows of 1,000")

#define BOTH_SIZES(name, ROW, small, large, summary) \
    ROW(name##_small, name, #name ".cl", small, ROW_WORK | ROW_SMALL, summary) \
    ROW(name##_large, name, #name ".cl", large, ROW_WORK | ROW_LARGE, summary)

#define ROW_PLAN (ROW_WORK | ROW_STEPS | ROW_GRAPH)

/* ROW(name, workload, source, size, traits, summary), in microseconds for a step or a replay. */
#define GRAPH_ROWS(ROW) \
    ROW(chain100_1k,   chain100, "chain.cl",   1 << 10, ROW_PLAN, "100 element-wise kernels") \
    ROW(chain100_128k, chain100, "chain.cl",   1 << 17, ROW_PLAN, "100 element-wise kernels") \
    ROW(chain100_16m,  chain100, "chain.cl",   1 << 24, ROW_PLAN | ROW_LARGE, "100 element-wise kernels") \
    ROW(chain10_1k,    chain10,  "chain.cl",   1 << 10, ROW_PLAN, "10 element-wise kernels") \
    ROW(chain10_128k,  chain10,  "chain.cl",   1 << 17, ROW_PLAN, "10 element-wise kernels") \
    ROW(chain10_16m,   chain10,  "chain.cl",   1 << 24, ROW_PLAN | ROW_LARGE, "10 element-wise kernels") \
    ROW(stencil_1k,    stencil,  "stencil.cl", 1 << 10, ROW_PLAN, "100 steps of a three-point stencil") \
    ROW(stencil_16k,   stencil,  "stencil.cl", 1 << 14, ROW_PLAN, "100 steps of a three-point stencil") \
    ROW(stencil_128k,  stencil,  "stencil.cl", 1 << 17, ROW_PLAN, "100 steps of a three-point stencil") \
    ROW(stencil_1m,    stencil,  "stencil.cl", 1 << 20, ROW_PLAN, "100 steps of a three-point stencil") \
    ROW(cg_step,       cg,       "cg.cl",      1 << 12, ROW_PLAN, "conjugate gradients: 8 kernels") \
    ROW(adam_step,     adam,     "adam.cl",    1 << 12, ROW_PLAN, "AdamW on four tensors: 17 kernels") \
    ROW(fdtd_step,     fdtd,     "fdtd.cl",    1 << 12, ROW_PLAN, "a time step of a wave: 5 kernels")

/* Each also runs in SYCL, as sycl_NAME. */
#define WORK_ROWS(ROW) WORKLOADS(BOTH_SIZES, ROW) GRAPH_ROWS(ROW)

#define OPTIMISER_ROWS(ROW) \
    ROW(optimise_cold,     "ms",      "chain.cl", ROW_SETTLE | ROW_COLD, \
        "from finalize until the optimised form is ready") \
    ROW(optimise_warm,     "ms",      "chain.cl", ROW_SETTLE | ROW_WARM, \
        "the same when that is in the cache") \
    ROW(payback_cold,      "replays", "chain.cl", ROW_SETTLE | ROW_COLD | ROW_LONG, \
        "after which the time saved equals the optimiser's") \
    ROW(payback_warm,      "replays", "chain.cl", ROW_SETTLE | ROW_WARM | ROW_LONG, \
        "the same from the cache") \
    ROW(optimise_1k,       "ms",      "chain.cl", ROW_SETTLE | ROW_COLD | ROW_LONG, \
        "optimise_cold for 1,000 nodes") \
    ROW(optimise_10k,      "ms",      "chain.cl", ROW_SETTLE | ROW_COLD | ROW_LONG, \
        "and for 10,000") \
    ROW(optimise_peak_1k,  "MiB",     "chain.cl", ROW_SETTLE | ROW_COLD | ROW_LONG, \
        "its peak memory for 1,000 nodes, with the compiler's") \
    ROW(optimise_peak_10k, "MiB",     "chain.cl", ROW_SETTLE | ROW_COLD | ROW_LONG, \
        "and for 10,000")

#define STREAM_ROWS(ROW) \
    ROW(stream, triad, "triad.cl", 32e6, ROW_WORK | ROW_STREAM | ROW_CPU, \
        "the triad on 384 MB, against tuned C")

/* PAIR(row, base): two of falx's own costs, whose ratio is printed. */
#define PAIRS(PAIR) \
    PAIR(buffer_chain, submit) \
    PAIR(map_large, map_small) \
    PAIR(live_buffers, buffer_chain) \
    PAIR(held_readers, held_writers) \
    PAIR(backlog_1m, backlog_100k) \
    PAIR(graph_1m, graph_100k) \
    PAIR(optimise_10k, optimise_1k) \
    PAIR(optimise_peak_10k, optimise_peak_1k)

#define SHARING_ROWS(ROW) \
    ROW(handoff,      "us",   "",           ROW_SHARING | ROW_CPU, \
        "giving 64 MiB to another process, which reads both ends and answers") \
    ROW(signal_trip,  "us",   "",           ROW_SHARING | ROW_CPU, \
        "a signal to another process and one back")

#define SYCL_ROWS(ROW) \
    ROW(sycl_submit,    "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a single_task on an in-order queue") \
    ROW(sycl_roundtrip, "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a single_task and a wait") \
    ROW(sycl_events,    "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a single_task that depends on the one before, out of order") \
    ROW(sycl_buffers,   "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a single_task that writes the same buffer as the one before") \
    ROW(sycl_copy,      "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a copy of 64 bytes to the device and a wait") \
    ROW(sycl_alloc,     "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: allocating and freeing 4 KiB") \
    ROW(sycl_graph,     "us",  "",         ROW_SYCL | ROW_CPU, \
        "SYCL: a node in a replay of 100 single_tasks") \
    ROW(sycl_start,     "ms",  "",         ROW_SYCL | ROW_CPU | ROW_WARM, \
        "SYCL: from the start of a process to its first result, with a warm cache") \
    ROW(sycl_memory,    "MiB", "",         ROW_SYCL | ROW_CPU | ROW_WARM, \
        "SYCL: peak memory of that start")
/* clang-format on */
