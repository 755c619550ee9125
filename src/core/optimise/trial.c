/* The cost model's last word. Where it cannot tell which form is faster, the plan's next few runs
 * take them in turn, and the tuned form is dropped if its best time is clearly the worse. */
#include "core/optimise/optimise.h"

void trial_note(trial *t, uint64_t ns) {
    uint64_t *best = &t->best[!trial_is_tuned_turn(t->timed)];
    if (t->timed++ < 2 || ns < *best) *best = ns;
    /* A first run is cold, so a clear lead even there settles it. */
    if (t->timed == 2 && t->best[0] / 2 * 3 < t->best[1]) t->begun = t->timed = TRIAL_RUNS;
    if (t->timed == TRIAL_RUNS) t->is_lost = t->best[0] - t->best[0] / 32 > t->best[1];
}

static void release_fences(trial *t, const place *where) {
    for (int run = 0; run < TRIAL_RUNS; run++) {
        for (native_fence **f = t->fences[run]; f < t->fences[run] + 2; f++) {
            if (*f) where->backend->streams->release(*f);
            *f = NULL;
        }
    }
}

/* Takes the times of the runs that the device has finished. */
static void read_fences(trial *t, const place *where) {
    const stream_ops *ops = where->backend->streams;
    while (t->timed < MIN(t->begun, TRIAL_RUNS)) {
        native_fence **fences = t->fences[t->timed];
        uint64_t start = 0, end = 0;
        if (fences[1] && ops->poll(fences[1], NULL) == PROGRESS_PENDING) return;
        if (fences[0] && fences[1] && ops->time(fences[0], &start, NULL) &&
            ops->time(fences[1], &end, NULL))
            trial_note(t, end - start);
        else t->begun = t->timed = TRIAL_RUNS;
    }
    release_fences(t, where);
}

bool trial_begin_run(trial *t, const place *where, native_stream *stream) {
    if (t->timed < t->begun) read_fences(t, where);
    if (t->begun >= TRIAL_RUNS) return !t->is_lost;
    t->is_running = true;
    if (stream) t->fences[t->begun][0] = where->backend->streams->mark(stream, true, NULL);
    else t->start = clock_now();
    return trial_is_tuned_turn(t->begun);
}

void trial_end_run(trial *t, const place *where, native_stream *stream) {
    if (!t->is_running) return;
    t->is_running = false;
    uint32_t run = t->begun++;
    if (stream) t->fences[run][1] = where->backend->streams->mark(stream, true, NULL);
    else if (t->timed == run) trial_note(t, clock_now() - t->start);
}

void trial_reset(trial *t, const place *where) {
    release_fences(t, where);
    *t = (trial){0};
}
