/* Short uses of falx that together touch every feature, for tests that disturb them.
 *
 * A scene is written as an application should be: it survives an error from any call, and gives
 * back all that it made. Any number of threads may play scenes on one stage. */
#pragma once

#include <falx/falx.h>

/* What scenes share. */
typedef struct stage {
    falx_device *device;
    falx_context *context;
    falx_program *program; /* null if the device runs no kernels */
    falx_queue *queue;
    falx_buffer *tally;
    falx_plan *count; /* adds one to the tally */
    _Atomic uint32_t counted;
} stage;

typedef struct scene {
    const char *name;
    /* False for a wrong result, which means nothing if there is an error. */
    bool (*play)(stage *on, uint64_t random, falx_error **err);
    bool needs_kernels;
    falx_features needs;
} scene;

extern const scene scenes[];
extern const size_t scene_count;

void stage_open(stage *s, falx_device *device, falx_error **err);
/* For a stage on which no scene is playing. False if its tally is wrong. */
bool stage_close(stage *s, falx_error **err);

/* Plays the scene if the stage's device can. */
bool scene_play(const scene *which, stage *on, uint64_t random, falx_error **err);

/* A driver refuses calls once it has shut down. With this set, a thread that gets an error stops.
 */
extern _Atomic bool stage_is_exiting;

/* These end the process on an error or a wrong result. */
void stage_insist(bool right, const falx_error *error, const char *name, uint64_t random);
void stage_play(stage *on, const scene *which, uint64_t random);
void stage_play_any(stage *on, uint64_t *seed);
/* Opens a stage, plays every scene both large and small, and closes it. */
void stage_play_all(falx_device *device);
