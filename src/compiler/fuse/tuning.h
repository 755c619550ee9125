/* The cost model's constants. Lengths are in instructions of IR, and costs are the instructions
 * that one item runs. Work is cost times items. */
#pragma once

#include "base/util.h"

/* ---- Compile time ---------------------------------------------------------------------------- */

/* The length of all distinct members, and of all distinct passes. Each is a few seconds. */
#define SURVEY_BUDGET 200000
#define WRITE_BUDGET 60000
/* What a function takes besides its length. A pass is vectorised or assembled too. */
#define FUNCTION_OVERHEAD 32
#define PASS_OVERHEAD 200

/* Some of LLVM's passes are quadratic, and a longer kernel saves next to nothing more. */
#define MAX_PASS_NODES 128
#define MAX_PASS_LENGTH 6000

/* ---- Stages ---------------------------------------------------------------------------------- */

/* The rounds of a loop that depends on data. */
#define GUESSED_ROUNDS 8
/* Beside a node of this cost a launch and a trip to memory are nothing, and a neighbour could only
 * take its registers. */
#define HEAVY_COST 2048
/* Up to so many items, starting a launch takes about as long as running it. */
#define CPU_FEW_ITEMS (16 * KIB)
#define GPU_FEW_ITEMS (256 * KIB)
/* Idle lanes cost a CPU more than the launch that they save, unless there are only so many. */
#define CPU_MAX_IDLE_ITEMS 256
/* Distinct reads and writes. A core's prefetchers follow only so many at once, and more than its
 * cache has ways may evict each other. */
#define CPU_MAX_STREAMS 24
#define SAFE_STREAMS 8

/* ---- One block or cluster that loops over stages, on a GPU ----------------------------------- */

/* One multiprocessor gets through this much while the next launch would start. */
#define LOOP_MAX_ROUNDS 4
#define LOOP_MAX_WORK 400000
/* With more, overlapping launches on all multiprocessors are as quick. */
#define LOOP_MAX_ITEMS (8 * KIB)
#define LOOP_LOCAL_BYTES (48 * KIB)
/* A block has 16 barriers, of which the first is for all its threads. */
#define MAX_TEAMS 15

/* A loop's time is counted in trips to the second cache, of about 0.15 us. A round takes one, or
 * more if it has barriers. A cluster's barrier waits for the stores before it. */
#define SYNCHRONISED_ROUND_TRIPS 3
#define CLUSTER_BARRIER_TRIPS 2
/* Any GPU with clusters has the first, and those for data centres have the second. */
#define CLUSTER_PORTABLE_BLOCKS 8
#define CLUSTER_MAX_BLOCKS 16
/* A warp for each of a multiprocessor's schedulers. */
#define CLUSTER_MIN_THREADS 128

/* ---- Launches that overlap, on a GPU --------------------------------------------------------- */

/* Measured on an H200, a stencil gains 1.3x or more with up to 512 groups of any size, and loses
 * with 1024: the next launch's groups then take the room of those that still have work. */
#define OVERLAP_MAX_GROUPS 512

/* ---- Waves, on a CPU ------------------------------------------------------------------------- */

/* Less than this is run by one thread, and stays in its first cache anyway. */
#define WAVE_MIN_WORK 100000
#define WAVE_MAX_PASSES 32
/* The reach may be this part of the range at most. */
#define WAVE_MIN_REACHES 32
