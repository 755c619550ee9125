/* Turns stages into routes, in each device's own way: loops and overlapping launches on a GPU, and
 * waves on a CPU. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

static route route_of(const stage *s) {
    route r = {{.first_node = s->first_node,
                .node_count = s->node_count,
                .dimensions = s->frame.dimensions,
                .is_gamble = s->node_count == 1 || s->is_heavy || is_grouped(s->frame.local_size) ||
                             hmlen(s->traces) > SAFE_STREAMS}};
    memcpy(r.shape.size, s->frame.size, sizeof r.shape.size);
    memcpy(r.shape.local_size, s->frame.local_size, sizeof r.shape.local_size);
    arrput(r.stages, *s);
    return r;
}

static bool follows(const fuser *f, const route *r, const stage *s) {
    return r && end_of(&arrlast(r->stages)) == s->first_node &&
           !f->graph->nodes[s->first_node].starts_run;
}

/* ---- Loops ----------------------------------------------------------------------------------- */

static uint64_t group_count(const stage *s) {
    return item_count(s->frame.size) / group_items(s->frame.local_size);
}

uint32_t team_count(const stage *s, uint32_t threads) {
    uint64_t teams = MIN(threads / group_items(s->frame.local_size), group_count(s));
    if (s->has_barrier || s->local_bytes) teams = MIN(teams, MAX_TEAMS);
    if (s->local_bytes)
        teams = MIN(teams, LOOP_LOCAL_BYTES / align_up(s->local_bytes, LOCAL_ALIGNMENT));
    return (uint32_t)teams;
}

static uint32_t rounds_of(const stage *s, const struct pass_shape *loop) {
    return (uint32_t)divide_up(group_count(s),
                               (uint64_t)team_count(s, loop->local_size[0]) * block_count(loop));
}

uint32_t route_length(const route *r) {
    uint32_t length = 0;
    for (const stage *s = r->stages; s < r->stages + arrlen(r->stages); s++)
        length += s->length * (arrlen(r->stages) > 1 ? rounds_of(s, &r->shape) : 1);
    return length;
}

/* A group that synchronises can share a real one only as whole warps. */
static bool can_loop(const stage *s) {
    bool needs_warps = s->has_barrier || s->local_bytes || s->sub_group_size;
    return item_count(s->frame.size) <= LOOP_MAX_ITEMS && team_count(s, MAX_GROUP_SIZE) &&
           (!needs_warps || group_items(s->frame.local_size) % PTX_SUB_GROUP_SIZE == 0);
}

/* Gives the route the fewest threads, in at most so many blocks, that suit its largest stage. */
static void spread_over(route *r, uint32_t most_blocks) {
    const stage *end = r->stages + arrlen(r->stages);
    uint64_t threads = most_blocks > 1 ? CLUSTER_MIN_THREADS : 1, blocks = 1;
    for (const stage *s = r->stages; s < end; s++)
        threads =
            MAX(threads, divide_up(group_count(s), most_blocks) * group_items(s->frame.local_size));
    threads = MIN(align_up(threads, PTX_SUB_GROUP_SIZE), MAX_GROUP_SIZE);
    for (const stage *s = r->stages; s < end; s++)
        while (blocks < most_blocks && blocks * team_count(s, (uint32_t)threads) < group_count(s))
            blocks *= 2;
    for (int d = 0; d < 3; d++) {
        r->shape.local_size[d] = d ? 1 : (uint32_t)threads;
        r->shape.size[d] = d ? 1 : threads * blocks;
    }
    r->shape.dimensions = 1;
}

/* In trips to memory, or UINT32_MAX if the route does not fit its shape. */
static uint32_t loop_time(const route *r) {
    uint32_t time = 0, argument_bytes = 0, blocks = block_count(&r->shape);
    for (const stage *s = r->stages; s < r->stages + arrlen(r->stages); s++) {
        uint32_t rounds = rounds_of(s, &r->shape);
        if (rounds > LOOP_MAX_ROUNDS || s->work > (uint64_t)LOOP_MAX_WORK * blocks)
            return UINT32_MAX;
        time += rounds * (s->has_barrier ? SYNCHRONISED_ROUND_TRIPS : 1);
        if (blocks > 1 && s > r->stages) time += CLUSTER_BARRIER_TRIPS;
        argument_bytes += s->argument_bytes;
    }
    return is_overfull(r->shape.node_count, route_length(r), argument_bytes) ? UINT32_MAX : time;
}

static uint32_t largest_cluster(target goal) {
    return goal.level < 90 ? 1 : goal.level < 110 ? CLUSTER_MAX_BLOCKS : CLUSTER_PORTABLE_BLOCKS;
}

/* Adds the stage to the route, as a loop in one block or in a cluster, whichever is the quicker. */
static bool loop_over(const fuser *f, route *r, const stage *s) {
    if (!can_loop(r->stages) || !can_loop(s)) return false;
    arrput(r->stages, *s);
    route single = *r;
    single.shape.node_count += s->node_count;
    single.shape.is_gamble = true;
    route cluster = single;
    spread_over(&single, 1);
    spread_over(&cluster, largest_cluster(f->goal));
    const route *best = loop_time(&cluster) < loop_time(&single) ? &cluster : &single;
    bool fits = loop_time(best) != UINT32_MAX;
    if (fits) *r = *best;
    else (void)arrpop(r->stages);
    return fits;
}

/* ---- Overlapping launches -------------------------------------------------------------------- */

/* The library gives a line that is blind to groups the largest ones. */
static bool can_overlap(const route *r) {
    uint32_t group = group_items(r->shape.local_size);
    if (!is_grouped(r->shape.local_size))
        group = r->shape.dimensions == 1 ? MAX_GROUP_SIZE : MAX_GROUP_SIZE / 4;
    return item_count(r->shape.size) <= (uint64_t)group * OVERLAP_MAX_GROUPS;
}

static void route_on_gpu(fuser *f, route **routes, const stage *s) {
    route *last = *routes ? &arrlast(*routes) : NULL, next;
    falx_fusion *fusion = &f->verdicts[s->first_node].fusion;
    if (follows(f, last, s) && loop_over(f, last, s)) {
        *fusion = FALX_FUSION_LOOP;
        return;
    }
    next = route_of(s);
    if (follows(f, last, s) && f->goal.level >= 90 && can_overlap(last) && can_overlap(&next)) {
        last->shape.awaits = next.shape.awaits = true;
        next.shape.is_gamble = true;
        *fusion = FALX_FUSION_OVERLAP;
    }
    arrput(*routes, next);
}

/* ---- Waves ----------------------------------------------------------------------------------- */

/* The distinct touches of the latest routes, and how far apart their groups can meet. */
typedef struct wave {
    trace *traces;
    int64_t distance;
    uint32_t passes;
} wave;

static bool extend_wave(const fuser *f, wave *w, const stage *s) {
    unsigned axis = s->frame.dimensions - 1;
    int64_t most =
        (int64_t)(s->frame.size[axis] / MAX(s->frame.local_size[axis], 1) / WAVE_MIN_REACHES);
    for (const trace *a = w->traces; a < w->traces + hmlen(w->traces); a++)
        for (const trace *b = s->traces; b < s->traces + hmlen(s->traces); b++)
            while (w->distance <= most &&
                   !touches_stay_within(f->graph, &a->key, &b->key, axis, w->distance))
                w->distance = MAX(2 * w->distance, 1);
    return w->distance <= most;
}

static void route_on_cpu(fuser *f, route **routes, wave *w, const stage *s) {
    const route *last = *routes ? &arrlast(*routes) : NULL;
    route next = route_of(s);
    if (follows(f, last, s) && memcmp(&last->stages->frame, &s->frame, sizeof s->frame) == 0 &&
        w->passes < WAVE_MAX_PASSES && !s->is_heavy && !last->stages->is_heavy &&
        s->work >= WAVE_MIN_WORK && extend_wave(f, w, s)) {
        next.shape.reach =
            (uint64_t)w->distance * MAX(s->frame.local_size[s->frame.dimensions - 1], 1) + 1;
        next.shape.is_gamble = true;
    } else {
        hmfree(w->traces);
        *w = (wave){0};
    }
    w->passes++;
    for (trace *t = s->traces; t < s->traces + hmlen(s->traces); t++) hmputs(w->traces, *t);
    arrput(*routes, next);
}

/* ---- All of them ----------------------------------------------------------------------------- */

/* The device's own copies and fills are as good as any kernel. */
static bool is_lone_transfer(const fuser *f, const route *routes, ptrdiff_t index) {
    const route *r = &routes[index];
    bool in_wave = r->shape.reach || (index + 1 < arrlen(routes) && r[1].shape.reach);
    return r->shape.node_count == 1 && f->members[r->shape.first_node]->shape.kernel < 0 &&
           !r->shape.awaits && !in_wave;
}

route *routes_gather(fuser *f) {
    const stage *list = stages_gather(f);
    route *routes = NULL, *kept = NULL;
    wave w = {0};
    for (const stage *s = list; s < list + arrlen(list); s++)
        if (on_gpu(f)) route_on_gpu(f, &routes, s);
        else route_on_cpu(f, &routes, &w, s);
    for (ptrdiff_t i = 0; i < arrlen(routes); i++)
        if (!is_lone_transfer(f, routes, i)) arrput(kept, routes[i]);
        else f->verdicts[routes[i].shape.first_node].fusion = FALX_FUSION_NONE;
    return kept;
}
