/* What the stand-in's files share. One mutex guards all of it.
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
enum { CUDA_ERROR_DEINITIALIZED = 4, CUDA_ERROR_INVALID_HANDLE = 400 };

#define EXPORT(name, ...) __attribute__((visibility("default"))) CUresult name(__VA_ARGS__);
CUDA_FUNCTIONS(EXPORT)
CUDA_OPTIONAL_FUNCTIONS(EXPORT)

enum { DEVICE_COUNT = 2, MAX_SHARED_BYTES = 96 << 10 };

struct CUctx_st {
    int references;
    size_t objects; /* alive in it */
    size_t device_bytes;
    CUresult fault;
};

typedef enum object_kind { STREAM = 1, EVENT, MODULE, LINK, ALLOCATION } object_kind;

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
    struct task *next;
} task;

/* The stream must be of the current context. */
void stream_push(const char *function, CUstream stream, task *work);
/* Waits for all that has been submitted to the context's streams. */
void context_drain(CUcontext context);

/* Device memory in the current context, with these contents. */
CUdeviceptr variable_new(const void *contents, size_t bytes);
void variable_free(CUdeviceptr address);

/* Checks a launch of the back end's own kernel, and does what that would. */
CUresult imitate_fill_kernel(const stand_in_launch *launch, CUstream stream);
