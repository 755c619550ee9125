/* Kernels specialised for launches that repeat. */
#pragma once

#include "core/task.h"

typedef struct variants variants;

/* May give the submission's launch a kernel that does the same faster, and repack its arguments in
 * place. Never fails, and never waits for the compiler. */
void variant_choose(submission *s);

/* For a launch that is not being recorded. A brief one would lose more by looking than it gains. */
static inline void variant_consider(submission *s) {
    const launch_command *launch = &s->command.launch;
    const uint64_t *size = launch->grid.global_size;
    if (s->command.kind == COMMAND_LAUNCH && s->queue->executor &&
        MIN(size[0] * size[1] * size[2], BRIEF_WEIGHT) * launch->function->facts.cost >
            BRIEF_WEIGHT &&
        !launch->function->facts.obstacle)
        variant_choose(s);
}

/* All those of an image, when no command is left that uses it. */
void variants_free(variants *list);
