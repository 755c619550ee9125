/* Decides what runs together. Nodes are taken in order, and each joins the stage before it if that
 * is legal and the cost model sees a gain. */
#include "compiler/fuse/fuse.h"
#include "compiler/fuse/tuning.h"

static bool are_few(const fuser *f, uint64_t items) {
    return items <= (on_gpu(f) ? GPU_FEW_ITEMS : CPU_FEW_ITEMS);
}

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

static void add_traces(const fuser *f, uint32_t node, const stage *s, trace **traces) {
    const member *m = f->members[node];
    for (const memory_access *a = m->accesses; a < m->accesses + arrlen(m->accesses); a++)
        hmputs(*traces, ((trace){touch_place(f, node, a, &s->frame, seat_of(s, node)), node}));
}

/* A node of one item, such as a source or a probe in a field, can follow the stage without a
 * barrier only on the item that has been to the same memory. This guesses which one that is. */
static seat find_seat(const fuser *f, const stage *s, uint32_t node) {
    seat found = {0};
    trace *own = NULL;
    add_traces(f, node, s, &own);
    bool is_found = false;
    for (ptrdiff_t i = 0; i < hmlen(own); i++)
        for (const trace *t = s->traces; !is_found && t < s->traces + hmlen(s->traces); t++)
            is_found = touch_find_item(f->graph, &t->key, &own[i].key, &s->frame, &found);
    hmfree(own);
    return is_found ? found : (seat){0};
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

bool is_overfull(uint32_t nodes, uint32_t length, uint32_t argument_bytes) {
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

/* How closely a node can follow the stage. */
static node_verdict judge(const fuser *f, const stage *s, uint32_t node) {
    const trace *earlier = s->traces;
    node_verdict verdict = {FALX_FUSION_ITEM};
    trace *own = NULL;
    add_traces(f, node, s, &own);
    for (ptrdiff_t i = 0; verdict.fusion && i < hmlen(own); i++) {
        for (const trace *t = earlier; verdict.fusion && t < earlier + hmlen(earlier); t++) {
            obstacle why = OBSTACLE_NONE;
            meeting meets = touches_meet(f->graph, &t->key, &own[i].key, &why);
            if (meets == MEET_ANYWHERE) verdict = (node_verdict){FALX_FUSION_NONE, why};
            if (meets == MEET_IN_GROUP && t->node >= s->fenced)
                verdict = (node_verdict){FALX_FUSION_GROUP, why};
        }
    }
    hmfree(own);
    return verdict;
}

/* Adds the next node to the stage, unless the verdict is FALX_FUSION_NONE. */
static node_verdict try_node(const fuser *f, stage *s) {
    uint32_t node = end_of(s);
    arrsetlen(s->seats, s->node_count);
    arrput(s->seats, (seat){0});
    if (is_lone(f->members[node])) arrlast(s->seats) = find_seat(f, s, node);
    node_verdict verdict = judge(f, s, node);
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
    add_traces(f, node, s, &s->traces);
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
    arrfree((last.fusion ? s : &anew)->seats);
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

stage *stages_gather(fuser *f) {
    for (uint32_t i = 0; i < f->graph->region_count; i++) arrput(f->last_users, 0);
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
