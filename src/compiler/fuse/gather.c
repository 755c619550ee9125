/* Decides what runs together. Nodes are taken in order, and each joins the stage before it if that
 * is legal and the cost model sees a gain. Then stages become routes, in each device's own way. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

static bool on_gpu(const fuser *f) { return f->goal.kind == TARGET_PTX; }

static bool are_few(const fuser *f, uint64_t items) {
    return items <= (on_gpu(f) ? GPU_FEW_ITEMS : CPU_FEW_ITEMS);
}

static uint32_t end_of(const stage *s) { return s->first_node + s->node_count; }

/* ---- Frames ---------------------------------------------------------------------------------- */

static bool same_groups(const uint32_t a[3], const uint32_t b[3]) {
    return memcmp(a, b, 3 * sizeof *a) == 0;
}

/* The least frame that holds these nodes. */
static obstacle find_frame(const fuser *f, uint32_t first, uint32_t end, frame *in) {
    *in = (frame){{1, 1, 1}, .dimensions = 1};
    for (uint32_t i = first; i < end; i++) {
        const struct node_shape *shape = &f->members[i]->shape;
        in->dimensions = MAX(in->dimensions, rank_of(shape->size));
        if (!is_grouped(shape->local_size)) continue;
        if (is_grouped(in->local_size) && !same_groups(in->local_size, shape->local_size))
            return OBSTACLE_GROUPS;
        memcpy(in->local_size, shape->local_size, sizeof in->local_size);
    }
    uint64_t most = 0, least = UINT64_MAX;
    for (uint32_t i = first; i < end; i++) {
        const uint64_t *size = f->members[i]->shape.size;
        most = MAX(most, item_count(size));
        least = MIN(least, item_count(size));
        for (int d = 0; d < 3 && !is_flat_in(f->members[i], in); d++) {
            uint64_t local = MAX(in->local_size[d], 1);
            in->size[d] = MAX(in->size[d], divide_up(size[d], local) * local);
        }
    }
    double items = (double)in->size[0] * (double)in->size[1] * (double)in->size[2];
    bool may_idle = on_gpu(f) ? are_few(f, most) : most <= CPU_MAX_IDLE_ITEMS;
    bool wastes = items > 2 * (double)(may_idle ? most : least);
    return items < (double)most || wastes ? OBSTACLE_RANGES : OBSTACLE_NONE;
}

/* ---- Stages ---------------------------------------------------------------------------------- */

static void add_traces(const fuser *f, uint32_t node, const frame *in, trace **traces) {
    const member *m = f->members[node];
    for (const memory_access *a = m->accesses; a < m->accesses + arrlen(m->accesses); a++)
        hmputs(*traces, ((trace){touch_place(f, node, a, in), node}));
}

static bool is_heavy(const member *m) { return m->cost_is_guess || m->cost > HEAVY_COST; }

/* With padding. */
static uint32_t argument_room(const member *m) {
    uint32_t bytes = 0;
    for (ptrdiff_t i = 0; i < arrlen(m->slots); i++)
        if (m->parameters[i] >= 0) bytes += m->slots[i].bytes > 8 ? 2U * m->slots[i].bytes : 8;
    return bytes;
}

/* The stage with one more node, but for its frame and traces. Returns how many of the node's
 * regions were there already. */
static uint32_t add_up(const fuser *f, stage *s, uint32_t node) {
    const member *m = f->members[node];
    s->node_count++;
    s->length += m->length;
    s->work += (uint64_t)MIN(m->cost, LOOP_MAX_WORK) * MIN(item_count(m->shape.size), UINT32_MAX);
    s->local_bytes = MAX(s->local_bytes, m->local_bytes);
    s->sub_group_size = MAX(s->sub_group_size, m->sub_group_size);
    s->has_barrier |= m->has_barrier;
    s->is_heavy |= is_heavy(m);
    uint32_t shared = 0;
    for (ptrdiff_t i = 0; i < arrlen(m->slots); i++) {
        int64_t region = f->graph->nodes[node].values[i].region;
        bool is_known = m->slots[i].role == SLOT_ADDRESS && region >= 0;
        shared += is_known && f->last_users[region] > s->first_node;
    }
    s->argument_bytes += argument_room(m) - shared * (uint32_t)sizeof(void *);
    return shared;
}

static bool is_overfull(uint32_t nodes, uint32_t length, uint32_t argument_bytes) {
    return nodes > MAX_PASS_NODES || length > MAX_PASS_LENGTH ||
           argument_bytes > MAX_ARGUMENT_BYTES - sizeof(uint64_t);
}

static obstacle weigh(const fuser *f, const stage *s, const stage *grown, bool shares_regions) {
    bool few = are_few(f, item_count(grown->frame.size));
    uint32_t sub_groups = f->members[end_of(s)]->sub_group_size;
    if (s->sub_group_size && sub_groups && sub_groups != s->sub_group_size) return OBSTACLE_GROUPS;
    if (grown->is_heavy && !(few && on_gpu(f))) return OBSTACLE_HEAVY;
    if (!few && !shares_regions) return OBSTACLE_UNRELATED;
    if (is_overfull(grown->node_count, grown->length, grown->argument_bytes) ||
        (!on_gpu(f) && item_count(grown->frame.size) > CPU_MAX_IDLE_ITEMS &&
         hmlen(s->traces) >= CPU_MAX_STREAMS))
        return OBSTACLE_FULL;
    return OBSTACLE_NONE;
}

/* How closely a node can follow the traces, of which those before `fenced` are behind a barrier. */
static node_verdict judge(const fuser *f, const trace *earlier, uint32_t fenced, uint32_t node,
                          const frame *in) {
    node_verdict verdict = {FALX_FUSION_ITEM};
    trace *own = NULL;
    add_traces(f, node, in, &own);
    for (ptrdiff_t i = 0; verdict.fusion && i < hmlen(own); i++) {
        for (const trace *t = earlier; verdict.fusion && t < earlier + hmlen(earlier); t++) {
            obstacle why = OBSTACLE_NONE;
            meeting meets = touches_meet(f->graph, &t->key, &own[i].key, &why);
            if (meets == MEET_ANYWHERE) verdict = (node_verdict){FALX_FUSION_NONE, why};
            if (meets == MEET_IN_GROUP && t->node >= fenced)
                verdict = (node_verdict){FALX_FUSION_GROUP, why};
        }
    }
    hmfree(own);
    return verdict;
}

/* Adds the next node to the stage, unless the verdict is FALX_FUSION_NONE. */
static node_verdict try_node(const fuser *f, stage *s) {
    uint32_t node = end_of(s);
    node_verdict verdict = judge(f, s->traces, s->fenced, node, &s->frame);
    /* Members take turns with the local memory. */
    if (verdict.fusion == FALX_FUSION_ITEM && f->members[node]->local_bytes && s->uses_local)
        verdict = (node_verdict){FALX_FUSION_GROUP, OBSTACLE_CROSSES_ITEMS};
    if (!verdict.fusion) return verdict;
    if (verdict.fusion == FALX_FUSION_GROUP) {
        s->fenced = node;
        s->uses_local = false;
        s->has_barrier = true;
    }
    s->uses_local |= f->members[node]->local_bytes > 0;
    add_traces(f, node, &s->frame, &s->traces);
    add_up(f, s, node);
    for (ptrdiff_t i = 0; i < arrlen(f->members[node]->slots); i++) {
        int64_t region = f->graph->nodes[node].values[i].region;
        if (region >= 0) f->last_users[region] = node + 1;
    }
    return verdict;
}

/* In another frame the items are others, so all the stage's nodes must be tried again. */
static node_verdict try_in_frame(fuser *f, stage *s, const stage *grown) {
    stage anew = {s->first_node, .frame = grown->frame};
    node_verdict *verdicts = NULL;
    do arrput(verdicts, try_node(f, &anew));
    while (arrlast(verdicts).fusion && anew.node_count <= s->node_count);
    node_verdict last = arrlast(verdicts);
    if (last.fusion) {
        for (uint32_t i = 1; i < s->node_count; i++) f->verdicts[s->first_node + i] = verdicts[i];
        anew.argument_bytes = grown->argument_bytes;
    }
    hmfree((last.fusion ? s : &anew)->traces);
    if (last.fusion) *s = anew;
    arrfree(verdicts);
    return last;
}

static node_verdict try_to_join(fuser *f, stage *s, uint32_t node) {
    if (f->graph->nodes[node].starts_run) return (node_verdict){FALX_FUSION_NONE, OBSTACLE_FIRST};
    if (!s || end_of(s) != node) return (node_verdict){FALX_FUSION_NONE, OBSTACLE_NEIGHBOUR};
    stage grown = *s;
    obstacle found = find_frame(f, s->first_node, node + 1, &grown.frame);
    bool shares_regions = add_up(f, &grown, node);
    if (!found) found = weigh(f, s, &grown, shares_regions);
    if (found) return (node_verdict){FALX_FUSION_NONE, found};
    return memcmp(&grown.frame, &s->frame, sizeof s->frame) == 0 ? try_node(f, s)
                                                                 : try_in_frame(f, s, &grown);
}

static stage *gather_stages(fuser *f) {
    stage *list = NULL;
    for (uint32_t node = 0; node < f->graph->node_count; node++) {
        member *m = f->members[node];
        if (m && !m->obstacle && is_overfull(1, 0, argument_room(m))) m->obstacle = OBSTACLE_LONG;
        if (!m || m->obstacle) {
            arrput(f->verdicts, ((node_verdict){.obstacle = m ? m->obstacle : OBSTACLE_BUDGET}));
            continue;
        }
        node_verdict verdict = try_to_join(f, list ? &arrlast(list) : NULL, node);
        if (!verdict.fusion) {
            stage s = {node};
            find_frame(f, node, node + 1, &s.frame);
            try_node(f, &s);
            arrput(list, s);
            verdict.fusion = FALX_FUSION_SPECIALISED;
        }
        arrput(f->verdicts, verdict);
    }
    return list;
}

/* ---- Routes ---------------------------------------------------------------------------------- */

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

uint32_t team_count(const stage *s, uint32_t threads) {
    uint32_t items = group_items(s->frame.local_size);
    uint64_t teams = MIN(threads / items, item_count(s->frame.size) / items);
    if (s->has_barrier || s->local_bytes) teams = MIN(teams, MAX_TEAMS);
    if (s->local_bytes)
        teams = MIN(teams, LOOP_LOCAL_BYTES / align_up(s->local_bytes, LOCAL_ALIGNMENT));
    return (uint32_t)teams;
}

static uint32_t rounds_of(const stage *s, uint32_t threads) {
    return (uint32_t)divide_up(item_count(s->frame.size) / group_items(s->frame.local_size),
                               team_count(s, threads));
}

uint32_t route_length(const route *r) {
    uint32_t length = 0;
    for (const stage *s = r->stages; s < r->stages + arrlen(r->stages); s++)
        length += s->length * (arrlen(r->stages) > 1 ? rounds_of(s, r->shape.local_size[0]) : 1);
    return length;
}

/* A group that synchronises can share a real one only as whole warps. */
static bool fits_one_group(const stage *s) {
    bool needs_warps = s->has_barrier || s->local_bytes || s->sub_group_size;
    return s->work <= LOOP_MAX_WORK && item_count(s->frame.size) <= LOOP_MAX_WORK &&
           team_count(s, MAX_GROUP_SIZE) && rounds_of(s, MAX_GROUP_SIZE) <= LOOP_MAX_ROUNDS &&
           (!needs_warps || group_items(s->frame.local_size) % PTX_SUB_GROUP_SIZE == 0);
}

static bool loop_over(route *r, const stage *s) {
    if (!fits_one_group(r->stages) || !fits_one_group(s)) return false;
    uint32_t length = s->length * rounds_of(s, MAX_GROUP_SIZE), argument_bytes = s->argument_bytes;
    uint64_t items = item_count(s->frame.size);
    for (const stage *other = r->stages; other < r->stages + arrlen(r->stages); other++) {
        length += other->length * rounds_of(other, MAX_GROUP_SIZE);
        argument_bytes += other->argument_bytes;
        items = MAX(items, item_count(other->frame.size));
    }
    if (is_overfull(r->shape.node_count + s->node_count, length, argument_bytes)) return false;
    uint32_t threads = (uint32_t)MIN(align_up(items, PTX_SUB_GROUP_SIZE), MAX_GROUP_SIZE);
    r->shape = (struct pass_shape){.first_node = r->shape.first_node,
                                   .node_count = r->shape.node_count + s->node_count,
                                   .local_size = {threads, 1, 1},
                                   .size = {threads, 1, 1},
                                   .dimensions = 1,
                                   .is_gamble = true};
    arrput(r->stages, *s);
    return true;
}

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
    if (follows(f, last, s) && loop_over(last, s)) {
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

/* The device's own copies and fills are as good as any kernel. */
static bool is_lone_transfer(const fuser *f, const route *routes, ptrdiff_t index) {
    const route *r = &routes[index];
    bool in_wave = r->shape.reach || (index + 1 < arrlen(routes) && r[1].shape.reach);
    return r->shape.node_count == 1 && f->members[r->shape.first_node]->shape.kernel < 0 &&
           !r->shape.awaits && !in_wave;
}

route *routes_gather(fuser *f) {
    for (uint32_t i = 0; i < f->graph->region_count; i++) arrput(f->last_users, 0);
    stage *list = gather_stages(f);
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
