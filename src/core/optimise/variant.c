/* Specialising ordinary launches, on a CPU.
 *
 * A launch that keeps coming back with the same range, steering arguments and layout in memory is
 * treated as a graph of one node. Until its variant is ready, and whenever something differs, the
 * general kernel runs. So it does for good if the variant turns out slower.
 *
 * The compiler takes a core from kernels that want them all. So only the cache is asked at first,
 * and the compiler once the program has shown that it runs for long, and then with rests between.
 */
#include "core/optimise/variant.h"

#include <stdlib.h>

#include "base/setting.h"
#include "base/trace.h"
#include "core/optimise/optimise.h"

enum {
    MAX_VARIANTS = 4, /* of one kernel */
    CANDIDATES = 8,   /* the latest launches that are counted */
    REPEATS = 4,
    PATIENCE_MS = 500,
    REST = 9, /* times as long as the last variant took to compile */
};

/* Until then no variant is compiled. */
static _Atomic uint64_t resting_until;

typedef struct variant {
    job job;
    digest identity;
    survey survey; /* holds the image until the job is done */
    place *place;
    uint64_t due;           /* from when it may be compiled; zero for at once */
    atomic_bool was_missed; /* the cache lacks it, and it waits for that time */
    bool may_compile;
    _Atomic(tuned *) tuned;

    /* Its first launches take the two kernels in turn, through functions that time them. */
    atomic_uint launches, laps_done;
    atomic_bool is_lost;
    struct lap {
        function timer;
        struct variant *owner;
        void *entry;
        _Atomic uint64_t ns, groups_left;
    } laps[TRIAL_RUNS];
} variant;

struct variants {
    variants *next; /* of the image */
    lock guard;     /* of the rest, but for reading the variants that `count` covers */
    atomic_uint count;
    variant made[MAX_VARIANTS];
    bool is_off;
    uint32_t patience_ms;
    uint32_t oldest;
    struct candidate {
        digest identity;
        uint32_t launches;
    } candidates[CANDIDATES];
};

void variants_free(variants *list) {
    for (variants *next; list; list = next) {
        next = list->next;
        for (uint32_t i = 0; i < list->count; i++) tuned_unload(list->made[i].tuned);
        free(list);
    }
}

static variants *variants_of(falx_kernel *kernel) {
    variants *known = kernel->variants, *added = known ? NULL : calloc(1, sizeof *added);
    if (!added) return known;
    bool wanted = false;
    added->patience_ms = PATIENCE_MS;
    added->is_off = !setting_optimizes(&wanted, NULL) || !wanted ||
                    !setting_number("FALX_SPECIALIZE_MS", 0, INT32_MAX, &added->patience_ms, NULL);
    if (!atomic_compare_exchange_strong(&kernel->variants, &known, added))
        return free(added), known;
    added->next = atomic_exchange(&kernel->info.program->image->variants, added);
    return added;
}

static void compile(job *j, crew *on) {
    (void)on;
    TRACE_SPAN("specialise a kernel");
    variant *v = CONTAINER_OF(j, variant, job);
    survey own = v->survey;
    optimiser_step_back();
    uint64_t start = clock_now();
    /* Nobody waits for it, so a program that is gone needs none. */
    if (own.images[0]->references > 1) v->tuned = tuned_load(&own, v->place, v->may_compile, NULL);
    uint64_t end = clock_now();
    if (!v->may_compile) v->was_missed = !v->tuned;
    else if (v->due) resting_until = end + REST * (end - start);
    survey_free(&own);
}

/* A failure uses up the variant, so that it is not tried for ever. */
static bool post(variant *v, const submission *s) {
    action node = {s->command, .kernel = s->launch->kernel};
    listing alone = {{&(item){&node.command}, 1}};
    v->survey = (survey){0};
    if (survey_take(&v->survey, &alone, v->place, NULL) && v->survey.asked.part_count &&
        crew_post(&optimiser_crew, &v->job, NULL))
        return true;
    survey_free(&v->survey);
    return false;
}

static void start(variants *all, const submission *s, digest identity) {
    variant *v = &all->made[all->count];
    *v = (variant){{compile}, identity, .place = s->queue->place, .may_compile = !all->patience_ms};
    if (all->patience_ms) v->due = clock_now() + all->patience_ms * MILLISECOND;
    post(v, s);
    all->count++;
}

static void compile_if_due(variant *v, const submission *s) {
    uint64_t now = clock_now(), rested = resting_until;
    if (now < MAX(v->due, rested) ||
        !atomic_compare_exchange_strong(&resting_until, &rested, FOREVER))
        return;
    bool is_ours = atomic_exchange(&v->was_missed, false);
    if (is_ours) v->may_compile = true;
    if (!is_ours || !post(v, s)) resting_until = rested;
}

static void count_launch(variants *all, const submission *s, digest identity) {
    if (all->count == MAX_VARIANTS || !lock_try(&all->guard)) return;
    struct candidate *c = all->candidates;
    while (c < all->candidates + CANDIDATES && !digest_equal(c->identity, identity)) c++;
    if (c == all->candidates + CANDIDATES)
        *(c = &all->candidates[all->oldest++ % CANDIDATES]) = (struct candidate){identity};
    if (++c->launches == REPEATS && all->count < MAX_VARIANTS) start(all, s, identity);
    lock_release(&all->guard);
}

/* The variant has the offsets and the local memory built in. */
static void substitute(command *c, const tuned *t) {
    const pass *p = t->rewrite.passes;
    const function *code = &t->code->functions[p->shape.kernel];
    char general[MAX_ARGUMENT_BYTES], *special = (char *)c->payload;
    memcpy(general, special, c->payload_bytes);
    for (uint32_t i = 0; i < p->source_count; i++) {
        const falx_parameter *to = &code->facts.parameters[i];
        if (p->sources[i].node == NO_NODE) memset(special + to->offset, 0, to->bytes);
        else memcpy(special + to->offset, general + p->sources[i].offset, to->bytes);
    }
    c->payload_bytes = code->facts.argument_bytes;
    c->launch.function = code;
    c->launch.local_bytes = 0;
    memset(c->launch.grid.global_offset, 0, sizeof c->launch.grid.global_offset);
}

static void judge(variant *v) {
    trial t = {0};
    for (int i = 0; i < TRIAL_RUNS && t.timed < TRIAL_RUNS; i++) trial_note(&t, v->laps[i].ns);
    v->is_lost = t.is_lost;
}

/* A kernel whose arguments are its lap, and then those of the real one. */
static void run_timed(const grid *g, const void *arguments, void *local, void *state,
                      uint64_t first, uint64_t end) {
    struct lap *const *lap = (struct lap *const *)arguments;
    cpu_entry *entry;
    memcpy(&entry, &(*lap)->entry, sizeof entry);
    uint64_t start = clock_now();
    entry(g, lap + 1, local, state, first, end);
    (*lap)->ns += clock_now() - start;
    if (((*lap)->groups_left -= end - first) == 0 && ++(*lap)->owner->laps_done == TRIAL_RUNS)
        judge((*lap)->owner);
}

static void time_launch(variant *v, struct lap *lap, command *c) {
    const uint64_t *groups = c->launch.grid.group_count;
    cpu_entry *entry = run_timed;
    *lap = (struct lap){*c->launch.function, v, c->launch.function->native, 0,
                        groups[0] * groups[1] * groups[2]};
    memcpy(&lap->timer.native, &entry, sizeof entry);
    char *arguments = (char *)c->payload;
    memmove(arguments + sizeof(void *), arguments, c->payload_bytes);
    memcpy(arguments, (void *)&lap, sizeof(void *));
    c->payload_bytes += sizeof(void *);
    c->launch.function = &lap->timer;
}

static void use_variant(variant *v, command *c) {
    const tuned *t = v->tuned;
    if (!t || !t->rewrite.pass_count || v->is_lost) return;
    uint32_t launch = v->launches < TRIAL_RUNS ? v->launches++ : TRIAL_RUNS;
    if (launch >= TRIAL_RUNS || trial_is_tuned_turn(launch)) substitute(c, t);
    if (launch < TRIAL_RUNS) time_launch(v, &v->laps[launch], c);
}

void variant_choose(submission *s) {
    variants *all = variants_of(s->launch->kernel);
    if (!all || all->is_off) return;
    digest identity = launch_identity(&s->command);
    for (uint32_t i = 0, count = all->count; i < count; i++) {
        if (!digest_equal(all->made[i].identity, identity)) continue;
        if (all->made[i].was_missed) compile_if_due(&all->made[i], s);
        else use_variant(&all->made[i], &s->command);
        return;
    }
    count_launch(all, s, identity);
}
