/* The graph optimiser's half in the library.
 *
 * A plan always keeps its plain form. In the background the optimiser sketches it, asks the
 * compiler for passes, and lays out a second, *tuned* form in which those stand for their nodes.
 * Both give the same results, so each run may take either.
 *
 *     survey.c -> the compiler -> tuned.c and wave.c -> trial.c
 */
#pragma once

#include "core/graph/plan.h"
#include "core/program/program.h"

/* ---- survey.c -------------------------------------------------------------------------------- */

/* A listing, as the compiler is told of it. */
typedef struct survey {
    arena memory;
    request asked;
    image **images;         /* a reference for each part */
    uint32_t *items;        /* of each node of the sketch */
    node_verdict *verdicts; /* of each item; final for one that is not in the sketch */
} survey;

/* `s` is empty. Free it also after a failure. */
bool survey_take(survey *s, const listing *l, const place *where, falx_error **err);
void survey_free(survey *s);

/* The bytes that a node's slots refer to. */
const char *node_arguments(const command *c, transfer_arguments *storage);
/* True if the two are sure to be sketched alike. */
bool differs_only_in_data(const command *a, const command *b);
/* Equal only for launches that one specialised kernel serves. It is quicker than a survey. */
digest launch_identity(const command *c);

/* ---- tuned.c --------------------------------------------------------------------------------- */

/* The launch of one pass. */
typedef struct fused {
    command command;
    const pass *pass;
    bool is_stale; /* the schedule has yet to be told of new arguments */
} fused;

#define NO_ITEM UINT32_MAX

typedef struct tuned {
    deferred unloading;
    place *place;
    form *code;
    rewrite rewrite;
    arena memory;
    listing listing; /* it borrows the plain form's commands */
    layout layout;
    bool is_gamble;

    /* For each item of the plain form. */
    struct fate {
        uint32_t item; /* here */
        uint32_t node; /* of the sketch */
        fused *fused;  /* null if it runs as it is */
        node_verdict verdict;
    } *fates;
} tuned;

/* Compiles, if it may, and loads, which needs nothing of the plan. */
tuned *tuned_load(survey *s, place *where, bool may_compile, falx_error **err);
/* With the plan's lock held, and a listing that still fits the survey. */
bool tuned_lay_out(tuned *t, const survey *s, falx_plan *plan, falx_error **err);
/* Takes the item's present command from the plain form, between runs. `before` is what it replaced.
 * False if the form is of no more use. After the last of these comes tuned_catch_up. */
bool tuned_follow(tuned *t, const falx_plan *plan, uint32_t index, const command *before);
bool tuned_catch_up(tuned *t, uint32_t index);
/* Both accept null. The second is for one that was only loaded, and that no command uses. */
void tuned_discard(tuned *t);
void tuned_unload(tuned *t);

/* ---- wave.c ---------------------------------------------------------------------------------- */

/* How many of these consecutive launches to run as one wave: at least one. */
uint32_t wave_length(const place *where, const fused *first, size_t count);
/* The launches that run them, one after the other. The second may be empty. */
bool wave_create(const place *where, const fused *first, uint32_t count, arena *memory,
                 command phases[2], falx_error **err);

/* ---- trial.c --------------------------------------------------------------------------------- */

enum { TRIAL_RUNS = 6 };

/* Times the two forms on the plan's own runs, in turn. Only the run in progress touches it. */
typedef struct trial {
    uint32_t begun, timed;
    uint64_t start;
    uint64_t best[2]; /* of the tuned form, and of the plain */
    native_fence *fences[TRIAL_RUNS][2];
    bool is_running;
    atomic_bool is_lost;
} trial;

static inline bool trial_is_tuned_turn(uint32_t run) { return run % 2 == 0; }
/* The time of the next run. With the last, or earlier, comes the verdict. */
void trial_note(trial *t, uint64_t ns);

/* Whether this run is to take the tuned form. `stream` is null for one that the host sees end. */
bool trial_begin_run(trial *t, const place *where, native_stream *stream);
void trial_end_run(trial *t, const place *where, native_stream *stream);
void trial_reset(trial *t, const place *where);

/* ---- optimiser.c ----------------------------------------------------------------------------- */

enum { OPTIMISER_IDLE, OPTIMISER_BUSY, OPTIMISER_DONE };

struct optimiser {
    job job;
    atomic_uint references;
    lock tie;        /* taken before the plan's lock */
    falx_plan *plan; /* null once that is gone */

    /* These change under the plan's lock. */
    atomic_uint state;
    uint64_t generation; /* counts the updates that change the sketch */
    uint32_t runs, patience;
    _Atomic(tuned *) tuned;
    char *failure; /* the first */
    trial trial;
};

/* On the crew's thread: lets the application's threads go before it, and before its compiler. */
void optimiser_step_back(void);

/* ---- report.c -------------------------------------------------------------------------------- */

/* Writes the drawing that FALX_GRAPH_REPORTS asks for, if it does. Needs the plan's lock. */
void report_to_folder(const falx_plan *plan);
