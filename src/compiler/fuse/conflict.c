/* Which items can touch the same byte.
 *
 * Two accesses meet where their sums are equal, give or take their widths. With the second item
 * written as the first plus a distance along each axis, that is one linear equation in bounded
 * integers. The question is whether it has a solution with some distance other than zero. */
#include <stdlib.h>

#include "compiler/fuse/fuse.h"

typedef struct axis axis;

/* ---- Placing an access ----------------------------------------------------------------------- */

static int64_t scale_of(const member *m, const memory_access *a, unsigned id) {
    for (const term *t = a->at.terms; t < a->at.terms + a->at.count; t++)
        if (t->symbol == (uintptr_t)LLVMGetParam(m->function, id)) return t->scale;
    return 0;
}

static bool is_id(const member *m, const term *t) {
    for (unsigned id = 0; id < MEMBER_IDS; id++)
        if (t->symbol == (uintptr_t)LLVMGetParam(m->function, id)) return true;
    return false;
}

/* A member that is blind to groups has its items dealt out to those of the frame. */
static bool place_axis(touch *t, unsigned d, axis item, const frame *in) {
    int64_t local = MAX(in->local_size[d], 1);
    interval groups = {item.range.low / local, item.range.high / local};
    t->groups[d].range = groups;
    t->lanes[d] = (axis){item.scale, {0, local - 1}};
    if (groups.low == groups.high)
        t->lanes[d].range = (interval){item.range.low % local, item.range.high % local};
    return !__builtin_mul_overflow(item.scale, local, &t->groups[d].scale);
}

static bool place_ids(touch *t, const member *m, const memory_access *a, const frame *in,
                      const seat *at) {
    bool fits = true;
    int64_t stride = 1;
    for (unsigned d = 0; d < 3; stride *= (int64_t)in->size[d++]) {
        if (is_grouped(m->shape.local_size)) {
            t->groups[d] = (axis){scale_of(m, a, MEMBER_GROUP_ID + d), a->ids[MEMBER_GROUP_ID + d]};
            t->lanes[d] = (axis){scale_of(m, a, MEMBER_LOCAL_ID + d), a->ids[MEMBER_LOCAL_ID + d]};
            continue;
        }
        axis item = {scale_of(m, a, MEMBER_ITEM + d), a->ids[MEMBER_ITEM + d]};
        if (is_lone(m)) {
            item = (axis){0, {(int64_t)at->ids[d], (int64_t)at->ids[d]}};
        } else if (is_flat_in(m, in)) {
            item.range =
                (interval){0, MIN((int64_t)in->size[d] - 1, a->ids[MEMBER_ITEM].high / stride)};
            fits &= !__builtin_mul_overflow(scale_of(m, a, MEMBER_ITEM), stride, &item.scale);
        }
        fits &= place_axis(t, d, item, in);
    }
    return fits;
}

touch touch_place(const fuser *f, uint32_t node, const memory_access *a, const frame *in,
                  const seat *at) {
    const member *m = f->members[node];
    touch t = {REGION_UNKNOWN, OBSTACLE_UNKNOWN_ACCESS, a->writes};
    if (!place_ids(&t, m, a, in, at) || a->slot == ANYWHERE) return t;
    slot_value address = f->graph->nodes[node].values[a->slot];
    if (address.region < 0) {
        t.doubt = OBSTACLE_UNKNOWN_MEMORY;
        return t;
    }
    /* Where an address came from says nothing: the end of one array may be the start of another. */
    int64_t offset = (int64_t)address.bits, start = 0;
    int64_t room = (int64_t)f->graph->regions[address.region].bytes;
    if (a->at.range.low < -offset || a->bytes > room ||
        a->at.range.high > room - offset - a->bytes ||
        __builtin_add_overflow(a->at.constant, offset, &start))
        return t;

    t.region = address.region;
    t.doubt = OBSTACLE_NONE;
    t.start = start;
    t.bytes = a->bytes;
    t.extent = (interval){offset + a->at.range.low, offset + a->at.range.high + a->bytes - 1};
    for (unsigned i = 0; i < a->at.count; i++)
        if (!is_id(m, &a->at.terms[i]))
            t.others[i] = (axis){a->at.terms[i].scale, a->at.terms[i].range};
    return t;
}

/* ---- Solving --------------------------------------------------------------------------------- */

enum { AXES = 6, MAX_UNKNOWNS = 2 * AXES + 2 * MAX_TERMS, STEPS = 256 };

/* Beyond this a sum counts as solvable. */
#define MAX_MAGNITUDE ((int64_t)1 << 56)

/* The sum of the unknowns, each times its scale, must lie in the window. */
typedef struct equation {
    axis unknowns[MAX_UNKNOWNS]; /* with distinct positive scales */
    unsigned count;
    interval window;
    bool too_large;
} equation;

static bool is_modest(int64_t x) { return x > -MAX_MAGNITUDE && x < MAX_MAGNITUDE; }

static void add_unknown(equation *q, axis x, int64_t sign) {
    interval extent = {0, 0};
    if (!x.scale) return;
    q->too_large |= !is_modest(x.scale) || !interval_add(&extent, x.range, x.scale) ||
                    !is_modest(extent.low) || !is_modest(extent.high);
    if (q->too_large) return;
    unsigned i = 0;
    while (i < q->count && q->unknowns[i].scale != llabs(x.scale)) i++;
    if (i == q->count) q->unknowns[q->count++] = (axis){llabs(x.scale)};
    interval_add(&q->unknowns[i].range, x.range, x.scale < 0 ? -sign : sign);
}

static int64_t divide_down(int64_t x, int64_t by) { return x / by - (x % by < 0); }

/* Takes the largest scale first, for which the others leave few values. */
static bool search(const axis *unknowns, unsigned count, interval window, int *steps) {
    if (!count) return window.low <= 0 && window.high >= 0;
    interval open = window;
    for (unsigned i = 1; i < count; i++) interval_add(&open, unknowns[i].range, -unknowns[i].scale);
    int64_t scale = unknowns->scale;
    int64_t last = MIN(unknowns->range.high, divide_down(open.high, scale));
    for (int64_t x = MAX(unknowns->range.low, -divide_down(-open.low, scale)); x <= last; x++)
        if (--*steps < 0 ||
            search(unknowns + 1, count - 1,
                   (interval){window.low - x * scale, window.high - x * scale}, steps))
            return true;
    return false;
}

static int by_scale(const void *left, const void *right) {
    int64_t a = ((const axis *)left)->scale, b = ((const axis *)right)->scale;
    return (a < b) - (a > b);
}

static const axis *axis_of(const touch *t, unsigned index) {
    return index < 3 ? &t->groups[index] : &t->lanes[index - 3];
}

/* Whether an item of `b` can meet one of `a` that is more than `distance` before it on this axis.
 */
static bool meet_ahead(const touch *a, const touch *b, unsigned along, int64_t distance,
                       bool surely_overlap) {
    interval ahead = axis_of(b, along)->range;
    interval_add(&ahead, axis_of(a, along)->range, -1);
    if (ahead.high <= distance) return false;
    if (surely_overlap || !is_modest(a->start) || !is_modest(b->start)) return true;

    equation q;
    q.count = 0;
    q.too_large = false;
    q.window = (interval){b->start - a->start - a->bytes + 1, b->start - a->start + b->bytes - 1};
    for (unsigned i = 0; i < AXES; i++) {
        axis first = *axis_of(a, i), second = *axis_of(b, i);
        if (i == along) {
            first.range.high = MIN(first.range.high, second.range.high - distance - 1);
            second.range = (interval){MAX(ahead.low, distance + 1), ahead.high};
            q.too_large |= __builtin_sub_overflow(first.scale, second.scale, &first.scale);
        }
        add_unknown(&q, first, 1);
        add_unknown(&q, second, -1);
    }
    for (unsigned i = 0; i < MAX_TERMS; i++) {
        add_unknown(&q, a->others[i], 1);
        add_unknown(&q, b->others[i], -1);
    }
    qsort(q.unknowns, q.count, sizeof *q.unknowns, by_scale);
    return q.too_large || search(q.unknowns, q.count, q.window, &(int){STEPS});
}

/* OBSTACLE_NONE if they have no byte in common, and OBSTACLE_CROSSES_ITEMS if the sums tell. */
static obstacle compare(const sketch *graph, const touch *a, const touch *b) {
    if (!a->writes && !b->writes) return OBSTACLE_NONE;
    if (a->doubt || b->doubt) return (obstacle)MAX(a->doubt, b->doubt);
    if (a->region != b->region)
        return graph->regions[a->region].is_shared && graph->regions[b->region].is_shared
                   ? OBSTACLE_SHARED_MEMORY
                   : OBSTACLE_NONE;
    return a->extent.low <= b->extent.high && b->extent.low <= a->extent.high
               ? OBSTACLE_CROSSES_ITEMS
               : OBSTACLE_NONE;
}

static bool meet_beyond(const touch *a, const touch *b, unsigned along, int64_t distance,
                        obstacle kind) {
    return kind && (meet_ahead(a, b, along, distance, kind != OBSTACLE_CROSSES_ITEMS) ||
                    meet_ahead(b, a, along, distance, kind != OBSTACLE_CROSSES_ITEMS));
}

meeting touches_meet(const sketch *graph, const touch *a, const touch *b, obstacle *why) {
    obstacle kind = compare(graph, a, b);
    for (unsigned along = 0; along < AXES; along++) {
        if (!meet_beyond(a, b, along, 0, kind)) continue;
        *why = kind;
        return along < 3 ? MEET_ANYWHERE : MEET_IN_GROUP;
    }
    return MEET_IN_ITEM;
}

bool touches_stay_within(const sketch *graph, const touch *a, const touch *b, unsigned along,
                         int64_t distance) {
    return !meet_beyond(a, b, along, distance, compare(graph, a, b));
}

/* Takes the address apart as if the axes were its digits, from the last dimension down. */
bool touch_find_item(const sketch *graph, const touch *many, const touch *one, const frame *in,
                     seat *found) {
    if (compare(graph, many, one) != OBSTACLE_CROSSES_ITEMS || !is_modest(many->start) ||
        !is_modest(one->start))
        return false;
    int64_t left = one->start - many->start;
    for (unsigned d = 3; d-- > 0;) {
        const axis *digits[] = {&many->groups[d], &many->lanes[d]};
        int64_t values[2];
        for (int i = 0; i < 2; i++) {
            const axis *x = digits[i];
            values[i] = x->scale > 0 ? divide_down(left, x->scale) : x->range.low;
            if (values[i] < x->range.low || values[i] > x->range.high) return false;
            if (x->scale > 0) left -= values[i] * x->scale;
        }
        found->ids[d] = (uint64_t)(values[0] * MAX(in->local_size[d], 1) + values[1]);
        if (found->ids[d] >= in->size[d]) return false;
    }
    return true;
}
