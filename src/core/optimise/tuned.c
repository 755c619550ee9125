/* The tuned form of a plan: its passes as launches, and a listing with those for their nodes. */
#include <stdlib.h>

#include "backends/exit.h"
#include "core/optimise/optimise.h"
#include "core/program/child.h"

/* A GPU's kernel may spill this much more than its nodes did. */
enum { SPILL_BYTES = 32 };

/* ---- Loading --------------------------------------------------------------------------------- */

void tuned_unload(tuned *t) {
    if (!t) return;
    form_discard(t->code, t->place);
    arena_free(&t->memory);
    free(t);
}

static void unload_later(deferred *unloading) {
    tuned *t = CONTAINER_OF(unloading, tuned, unloading);
    falx_context *context = t->place->context;
    tuned_unload(t);
    context_drop(context);
}

void tuned_discard(tuned *t) {
    if (!t) return;
    layout_free(&t->layout);
    free(t->listing.items.at);
    free(t->listing.edges.at);
    if (!t->code) {
        tuned_unload(t);
        return;
    }
    t->unloading.release = unload_later;
    reclaim_after_streams(object_retain(t->place->context, OBJECT_CONTEXT), &t->unloading);
}

/* A driver's compiler is the first of its parts to shut down, and nobody needs this code. */
static bool load_unless_exiting(tuned *t, const survey *s, falx_error **err) {
    exit_enter();
    bool loaded = exit_has_begun() ? fail(err, FALX_RUNTIME, "the process is exiting")
                                   : form_load(t->code, s->images, err);
    exit_leave();
    return loaded;
}

tuned *tuned_load(survey *s, place *where, bool may_compile, falx_error **err) {
    tuned *t = calloc(1, sizeof *t);
    if (!t) return fail_memory(err), NULL;
    t->place = where;
    if (!s->asked.part_count) return t;

    answer reply = {0};
    if ((t->code = form_new(err)) &&
        (may_compile ? child_ask(&s->asked, &t->code->memory, &reply, err)
                     : child_recall(&s->asked, &t->code->memory, &reply))) {
        t->code->made = reply.made;
        t->rewrite = reply.graph;
        if (load_unless_exiting(t, s, err)) return t;
    }
    tuned_unload(t);
    return NULL;
}

/* ---- Passes ---------------------------------------------------------------------------------- */

static void copy_argument(fused *f, uint32_t index, const command *node) {
    const falx_parameter *p = &f->command.launch.function->facts.parameters[index];
    transfer_arguments storage;
    memcpy((char *)f->command.payload + p->offset,
           node_arguments(node, &storage) + f->pass->sources[index].offset, p->bytes);
}

/* Groups that the application chose for a kernel which cannot see them still suit its memory. */
static bool set_range(const place *where, fused *f, const command *first) {
    const struct pass_shape *shape = &f->pass->shape;
    launch_command *launch = &f->command.launch;
    const grid *given = &first->launch.grid;
    falx_launch_desc range = {.dimensions = shape->dimensions};
    for (int d = 0; d < 3; d++) range.global[d] = shape->size[d];
    if (first->kind == COMMAND_LAUNCH && !shape->local_size[0] &&
        memcmp(given->global_size, shape->size, sizeof shape->size) == 0) {
        falx_launch_desc grouped = range;
        for (int d = 0; d < 3; d++) grouped.local[d] = given->local_size[d];
        if (launch_set_range(where, &grouped, launch, NULL)) return true;
    }
    return launch_set_range(where, &range, launch, NULL);
}

/* Launches overlap best if they have few groups. */
static void enlarge_groups(fused *f) {
    enum { FEW_GROUPS = 512 };
    uint32_t flags = f->command.launch.function->facts.flags;
    grid *g = &f->command.launch.grid;
    if ((flags & KERNEL_SEES_GROUPS) || !(flags & KERNEL_AWAITS) || g->dimensions > 1) return;
    while (g->group_count[0] > FEW_GROUPS &&
           2 * g->local_size[0] <= f->command.launch.function->max_group_size) {
        g->local_size[0] *= 2;
        g->group_count[0] = divide_up(g->global_size[0], g->local_size[0]);
    }
}

/* Only the driver knows how many registers a kernel takes. */
static bool fits_device(const tuned *t, const fused *f, const listing *l, const uint32_t *items) {
    const kernel_facts *facts = &f->command.launch.function->facts;
    uint64_t spilled = 0;
    for (uint32_t i = 0; i < f->pass->shape.node_count; i++) {
        const command *c = l->items.at[items[i]].command;
        if (c->kind == COMMAND_LAUNCH) spilled += c->launch.function->facts.private_bytes;
    }
    return facts->local_bytes <= t->place->device->info.local_memory_bytes &&
           (t->place->backend->executor || facts->private_bytes <= spilled + SPILL_BYTES);
}

/* Leaves the command empty if the pass cannot be used. */
static bool bind_pass(tuned *t, fused *f, const survey *s, const listing *l, falx_error **err) {
    const function *code = &t->code->functions[f->pass->shape.kernel];
    const uint32_t *items = s->items + f->pass->shape.first_node;
    f->command =
        (command){COMMAND_EMPTY, code->facts.argument_bytes,
                  arena_alloc(&t->memory, code->facts.argument_bytes, 1, err), .launch = {code}};
    if (!f->command.payload) return false;
    for (uint32_t i = 0; i < f->pass->source_count; i++)
        if (f->pass->sources[i].node != NO_NODE)
            copy_argument(f, i, l->items.at[s->items[f->pass->sources[i].node]].command);
    bool usable =
        set_range(t->place, f, l->items.at[*items].command) && fits_device(t, f, l, items);
    if (usable) {
        f->command.kind = COMMAND_LAUNCH;
        enlarge_groups(f);
    }
    t->is_gamble |= usable && f->pass->shape.is_gamble;
    for (uint32_t i = 0; i < f->pass->shape.node_count; i++)
        if (usable) t->fates[items[i]].fused = f;
        else t->fates[items[i]].verdict = (node_verdict){FALX_FUSION_NONE, OBSTACLE_REGISTERS};
    return true;
}

/* ---- The listing ----------------------------------------------------------------------------- */

typedef struct lister {
    tuned *tuned;
    const listing *plain;
    uint32_t *seen_by; /* of each new item: the last, from one, to be given an edge from it */
} lister;

/* One item for the plain ones from `first` up to `end`. An empty one that only passes an edge on is
 * left out, so that the kernels around it can overlap. */
static bool add_item(lister *l, const command *c, uint32_t first, uint32_t end, falx_error **err) {
    listing *own = &l->tuned->listing;
    uint32_t index = (uint32_t)own->items.count;
    item added = {c, (uint32_t)own->edges.count};
    for (const item *it = &l->plain->items.at[first]; it < &l->plain->items.at[end]; it++) {
        for (uint32_t e = 0; e < it->edge_count; e++) {
            uint32_t plain = l->plain->edges.at[it->first_edge + e];
            uint32_t before = l->tuned->fates[plain].item;
            if (plain >= first || l->seen_by[before] == index + 1) continue;
            l->seen_by[before] = index + 1;
            added.edge_count++;
            if (!array_append(&own->edges, err, before)) return false;
        }
    }
    if (c->kind == COMMAND_EMPTY && added.edge_count == 1) {
        index = own->edges.at[--own->edges.count];
        l->seen_by[index] = 0;
    } else if (!array_append(&own->items, err, added)) {
        return false;
    }
    for (uint32_t i = first; i < end; i++) l->tuned->fates[i].item = index;
    return true;
}

static bool add_wave(lister *l, const survey *s, const fused *first, uint32_t count, uint32_t end,
                     falx_error **err) {
    tuned *t = l->tuned;
    listing *own = &t->listing;
    uint32_t start = s->items[first->pass->shape.first_node];
    command *phases = arena_alloc(&t->memory, 2, sizeof *phases, err);
    if (!phases || !wave_create(t->place, first, count, &t->memory, phases, err) ||
        !add_item(l, phases, start, end, err) ||
        !array_append(&own->edges, err, (uint32_t)own->items.count - 1) ||
        !array_append(&own->items, err, (item){phases + 1, (uint32_t)own->edges.count - 1, 1}))
        return false;
    for (uint32_t i = start; i < end; i++) t->fates[i].item++;
    for (uint32_t i = 1; i < count; i++)
        t->fates[s->items[first[i].pass->shape.first_node]].verdict.fusion = FALX_FUSION_WAVE;
    return true;
}

static bool add_items(lister *l, const survey *s, const fused *passes_end, falx_error **err) {
    tuned *t = l->tuned;
    for (uint32_t i = 0, end = 1; i < l->plain->items.count; i = end++) {
        const fused *f = t->fates[i].fused;
        uint32_t count = f ? wave_length(t->place, f, (size_t)(passes_end - f)) : 1;
        if (f) {
            const struct pass_shape *last = &f[count - 1].pass->shape;
            end = s->items[last->first_node + last->node_count - 1] + 1;
        }
        if (count > 1 ? !add_wave(l, s, f, count, end, err)
                      : !add_item(l, f ? &f->command : l->plain->items.at[i].command, i, end, err))
            return false;
    }
    return true;
}

bool tuned_lay_out(tuned *t, const survey *s, falx_plan *plan, falx_error **err) {
    const listing *plain = &plan->listing;
    const rewrite *r = &t->rewrite;
    fused *passes = arena_alloc(&t->memory, r->pass_count, sizeof *passes, err);
    if (!passes || !(t->fates = arena_alloc(&t->memory, plain->items.count, sizeof *t->fates, err)))
        return false;
    for (uint32_t i = 0; i < plain->items.count; i++)
        t->fates[i] = (struct fate){i, .verdict = s->verdicts[i]};
    for (uint32_t node = 0; node < r->verdict_count; node++) {
        struct fate *fate = &t->fates[s->items[node]];
        fate->node = node;
        fate->verdict.fusion = r->verdicts[node].fusion;
        if (r->verdicts[node].obstacle != OBSTACLE_FIRST) fate->verdict = r->verdicts[node];
    }
    bool gains = false;
    for (uint32_t i = 0; i < r->pass_count; i++) {
        passes[i].pass = &r->passes[i];
        if (!bind_pass(t, &passes[i], s, plain, err)) return false;
        gains |= passes[i].command.kind == COMMAND_LAUNCH;
    }
    if (!gains) return true;

    lister l = {t, plain, calloc(plain->items.count + 1, sizeof(uint32_t))};
    bool ok = (l.seen_by || fail_memory(err)) && add_items(&l, s, passes + r->pass_count, err) &&
              layout_build(&t->layout, plan, &t->listing, err);
    free(l.seen_by);
    return ok;
}

/* ---- Updates --------------------------------------------------------------------------------- */

bool tuned_follow(tuned *t, const falx_plan *plan, uint32_t index, const command *before) {
    const command *now = plan->listing.items.at[index].command;
    const struct fate *fate = &t->fates[index];
    fused *f = fate->fused;
    if (!f) {
        /* An empty item may have been left out, or swallowed by a pass. */
        if (!t->listing.items.count || before->kind == COMMAND_EMPTY) {
            if (t->listing.items.count && t->listing.items.at[fate->item].command == before)
                t->listing.items.at[fate->item].command = now;
            return !t->listing.items.count || now->kind == COMMAND_EMPTY;
        }
        t->listing.items.at[fate->item].command = now;
        return schedule_update(&t->layout.schedule, fate->item, before, now);
    }
    if (!differs_only_in_data(before, now)) return false;
    /* The sources are in the order of their nodes. */
    uint32_t low = 0;
    for (uint32_t high = f->pass->source_count - 1; low < high;)
        if ((uint32_t)f->pass->sources[(low + high) / 2].node < fate->node)
            low = (low + high) / 2 + 1;
        else high = (low + high) / 2;
    for (; (uint32_t)f->pass->sources[low].node == fate->node; low++) copy_argument(f, low, now);
    f->is_stale = true;
    return true;
}

bool tuned_catch_up(tuned *t, uint32_t index) {
    const struct fate *fate = &t->fates[index];
    if (!fate->fused || !fate->fused->is_stale) return true;
    fate->fused->is_stale = false;
    const command *c = t->listing.items.at[fate->item].command;
    return schedule_update(&t->layout.schedule, fate->item, c, c);
}
