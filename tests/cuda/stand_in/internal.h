/* What the stand-in's files share. One recursive mutex guards all of it.
 *
 * To add a function, list it in the back end's api.h and define it here, starting with ENTER(). */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/api.h"
#include "control.h"

CUDA_SCALARS(CUDA_DECLARE_SCALAR)
CUDA_STRUCTS(CUDA_DECLARE_STRUCT)
enum { CUDA_CONSTANTS(CUDA_DECLARE_CONSTANT) };
enum {
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_PEER_ACCESS_UNSUPPORTED = 217,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_ILLEGAL_STATE = 401,
    CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED = 712,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
    CUDA_ERROR_STREAM_CAPTURE_MERGE = 902,
    CUDA_ERROR_STREAM_CAPTURE_UNJOINED = 904,
    CUDA_ERROR_STREAM_CAPTURE_ISOLATION = 905,
    CUDA_ERROR_CAPTURED_EVENT = 907,
};

#define EXPORT(name, ...) __attribute__((visibility("default"))) CUresult name(__VA_ARGS__);
CUDA_FUNCTIONS(EXPORT)
CUDA_OPTIONAL_FUNCTIONS(EXPORT)
/* For tests that play the application. */
EXPORT(cuCtxCreate_v2, CUcontext *, unsigned, CUdevice)
EXPORT(cuCtxSetCurrent, CUcontext)

enum { DEVICE_COUNT = 2, MAX_SHARED_BYTES = 96 << 10 };

struct CUctx_st {
    CUdevice device;
    int references;
    CUcontext peer; /* to which it has access */
    size_t objects; /* alive in it */
    size_t device_bytes;
    CUresult fault;
};

typedef enum object_kind {
    STREAM = 1,
    EVENT,
    MODULE,
    LINK,
    GRAPH,
    EXECUTABLE,
    ALLOCATION
} object_kind;

/* Starts every handle. Handles are never freed, so that a stale one is always recognised. */
typedef struct object {
    object_kind kind;
    bool alive;
    CUcontext context;
    struct object *older; /* of its kind */
} object;

extern pthread_mutex_t mutex;
extern object *newest[ALLOCATION + 1];

_Noreturn void misuse(const char *function, const char *what);
#define REQUIRE(condition, what) ((condition) ? (void)0 : misuse(__func__, what))

/* Lets go of the mutex for a while. */
void compile_slowly(void);
int setting(const char *name, int otherwise);
size_t memory_bytes(void); /* of a device */
void *zeroed(size_t bytes);
void *object_new(object_kind kind, size_t bytes);
void object_check(const char *function, const void *handle, object_kind kind);
void object_destroy(object *dead);
#define CHECK(handle, kind) object_check(__func__, handle, kind)

CUcontext current_context(void);

/* Holds the mutex until the function returns, and returns early with any error that is due. */
CUresult enter(const char *function);
void leave(const CUresult *unused);
#define ENTER()                                                      \
    CUresult due_ __attribute__((cleanup(leave))) = enter(__func__); \
    if (due_) return due_

/* Something for a stream to do. `run` is called on its thread with the mutex held, and the task
 * is then freed. Larger tasks start with this. */
typedef struct task {
    void (*run)(struct task *task);
    size_t bytes; /* with all that follows */
    struct task *next;
} task;

/* Another of the same, not in any list. */
task *task_copy(const task *original);

/* A stream that runs nothing, and whose one task stream_caught gives. By it a graph's nodes are
 * made with the calls that submit work. */
CUstream catching_stream(void);
task *stream_caught(void);
/* True if what is submitted now will run as part of a graph. */
bool stream_records(CUstream stream);

/* Nodes run by level. The result is the new node's, which is after `level`. Takes the tasks. */
size_t graph_append(CUgraph graph, task *tasks, size_t level);

/* The stream must be of the current context. */
void stream_push(const char *function, CUstream stream, task *work);
/* Waits for all that has been submitted to the context's streams. */
void context_drain(CUcontext context);

/* Device memory in the current context, with these contents. */
CUdeviceptr variable_new(const void *contents, size_t bytes);
void variable_free(CUdeviceptr address);

/* Checks a launch of the back end's own kernel, and does what that would. */
void imitate_fill_kernel(const stand_in_launch *launch);

typedef enum memory_kind { ORDINARY, DEVICE, PINNED, MANAGED, REGISTERED, OPENED } memory_kind;

/* What it acts like: ORDINARY, DEVICE, PINNED or MANAGED. */
memory_kind kind_at(CUdeviceptr address);
/* Where the stand-in itself finds these bytes. */
char *reach(CUdeviceptr address, size_t bytes);
