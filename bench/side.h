/* What a row may ask of a runtime. Each side implements this in the fastest way that its API
 * allows, and offers a setting for each way that might be the fastest.
 *
 * There is one device and one queue, and commands take effect in the order of submission. A call
 * that fails ends the process through side_fail. A side may leave out what worker/optional.c has.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct side_memory side_memory;
typedef struct side_program side_program;
typedef struct side_call side_call;
typedef struct side_graph side_graph;

enum { SIDE_MAX_ARGS = 8 };

typedef enum side_type {
    SIDE_END,
    SIDE_MEMORY,
    SIDE_READ_ONLY,
    SIDE_U32,
    SIDE_I32,
    SIDE_F32
} side_type;

typedef struct side_arg {
    side_type type;
    union {
        side_memory *memory;
        uint32_t u32;
        int32_t i32;
        float f32;
    } value;
} side_arg;

#define MEMORY(x) ((side_arg){SIDE_MEMORY, {.memory = (x)}})
#define READ_ONLY(x) ((side_arg){SIDE_READ_ONLY, {.memory = (x)}})
#define U32(x) ((side_arg){SIDE_U32, {.u32 = (x)}})
#define I32(x) ((side_arg){SIDE_I32, {.i32 = (int32_t)(x)}})
#define F32(x) ((side_arg){SIDE_F32, {.f32 = (float)(x)}})

/* As in OpenCL. Zeros in `local` leave the choice to a side that has SIDE_ANY_GROUPS. */
typedef struct side_range {
    unsigned dimensions;
    size_t global[3], local[3];
} side_range;

#define GROUPS(count, size) ((side_range){1, {(size_t)(count) * (size)}, {size}})

typedef struct side_call_desc {
    const char *kernel;
    side_range range;
    side_arg args[SIDE_MAX_ARGS + 1];
} side_call_desc;

/* Opens the device that stands for this one of falx's. Returns the side's name and version. */
const char *side_open(const char *device_id);

extern const int side_setting_count;

/* What else a workload may vary in its search for this side's best. */
enum { SIDE_GIVEN_GROUPS = 1, SIDE_ANY_GROUPS = 2, SIDE_BUILD_OPTIONS = 4 };
extern const unsigned side_freedoms;

/* Makes a new queue, and returns the setting's name. Returns null if the device lacks the setting,
 * or it does not suit a row with these traits. Memory and calls do not outlive their setting. */
const char *side_configure(int setting, unsigned row_traits);

/* Builds the OpenCL C file, or finds the side's own form of its kernels. */
side_program *side_load(const char *path, const char *options);
/* Builds the file until it is ready to launch. `cached` says that it has been built before. */
void side_build(const char *path, bool cached);

/* In a row with ROW_BUFFERS this is a buffer, which may be freed while commands use it. */
side_memory *side_alloc(size_t bytes);
void side_free(side_memory *memory);

/* These two wait for the copy. */
void side_write(side_memory *to, const void *from, size_t bytes);
void side_read(void *to, side_memory *from, size_t bytes);

/* These two take a buffer, for reading and writing, and wait too. */
void *side_map(side_memory *memory, size_t bytes);
void side_unmap(side_memory *memory, void *pointer);

/* Does all that can be done once for many launches. */
side_call *side_prepare(side_program *program, const side_call_desc *desc);
void side_set_arg(side_call *call, unsigned index, side_arg arg);
void side_discard(side_call *call);

void side_launch(side_call *call);
void side_wait(void);

/* Makes a chain of the calls ready to replay. The array must outlive the graph. */
side_graph *side_record(side_call *const *calls, size_t count);
/* In a row with ROW_UPDATES, takes over the present value of each call's last argument. */
void side_update(side_graph *graph);
/* Waits until the graph has its fastest form, if the side has a call for that. */
void side_settle(side_graph *graph);
/* How many replays or launches the side may spend on finding their fastest form. */
unsigned side_trial_replays(void);
enum { FALX_TRIAL_REPLAYS = 12 };
void side_replay(side_graph *graph);
void side_forget(side_graph *graph);

/* Commands submitted after side_hold do not start before side_resume. */
void side_hold(void);
void side_resume(void);

/* The worker supplies these. */
void side_fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void side_not_offered(const char *reason) __attribute__((noreturn));
void *side_calloc(size_t bytes);
