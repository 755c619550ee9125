/* Threads for jobs that may block. A crew grows while all its threads are busy, up to a limit, and
 * its threads leave when they have been idle for a while. */
#pragma once

#include "base/sync.h"

typedef struct crew crew;

/* The application's host tasks have one crew and falx's own chores another, so that neither can
 * starve the other. */
extern crew host_crew;
extern crew service_crew;
/* Waits for the compiler and the dynamic linker, and takes at most one core from the application.
 */
extern crew optimiser_crew;

typedef struct job {
    void (*run)(struct job *job, crew *on);
    struct job *next;
} job;

/* Fails only if the crew has no thread and cannot start one. */
bool crew_post(crew *c, job *j, falx_error **err);
