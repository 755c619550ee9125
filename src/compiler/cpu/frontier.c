/* Where lanes may be waiting while each block runs, and what follows from that.
 *
 * Leaving a block, control carries the set of blocks where lanes may be to the lowest of them. The
 * sets only grow, and may hold more than any run would: a block that is reached with no lanes does
 * nothing. A block at which nobody else can be waiting has all lanes. */
#include "compiler/cpu/plan.h"

/* Up to this many pure instructions are cheaper to run for no lane than to branch around. */
enum { MAX_UNGUARDED = 8 };

static size_t set_position(block_set set, uint32_t member) {
    size_t low = 0, high = arrlenu(set);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set[middle] < member) low = middle + 1;
        else high = middle;
    }
    return low;
}

bool set_contains(block_set set, uint32_t member) {
    size_t at = set_position(set, member);
    return at < arrlenu(set) && set[at] == member;
}

static bool set_add(block_set *set, uint32_t member) {
    if (member == NO_BLOCK || set_contains(*set, member)) return false;
    size_t at = set_position(*set, member);
    arrput(*set, member);
    memmove(*set + at + 1, *set + at, (arrlenu(*set) - 1 - at) * sizeof member);
    (*set)[at] = member;
    return true;
}

static bool has_barrier(const plan *p, uint32_t index) {
    return primitive_of(first_after_phis(p->blocks[index].source)).kind == PRIMITIVE_BARRIER;
}

/* The next round and what follows the loop start segments anyway, and can stand in for a barrier at
 * the end of a latch. */
static bool needs_own_segment(const plan *p, uint32_t index) {
    const block *b = &p->blocks[index];
    if (!has_barrier(p, index)) return false;
    if (b->successors[0] > index && b->successors[b->successor_count - 1] > index) return true;
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        LLVMValueRef instruction = p->nodes[i].instruction;
        if (touches_memory(instruction) && !primitive_of(instruction).kind) return true;
    }
    return false;
}

/* Segments start at barriers, around the loops that hold one, and wherever an edge that passes the
 * start of a segment ends. So loops without barriers stay whole. */
void cut_segments(plan *p) {
    bool *starts = NULL;
    for (uint32_t i = 0; i <= p->end; i++)
        arrput(starts, i == 0 || i == p->end || needs_own_segment(p, i));
    for (uint32_t header = 0; header < p->end; header++) {
        uint32_t latch = p->blocks[header].latch;
        for (uint32_t i = header; latch != NO_BLOCK && i <= latch; i++)
            if (has_barrier(p, i)) starts[header] = starts[latch + 1] = true;
    }
    uint32_t segment = 0;
    for (uint32_t i = 0; i <= p->end; i++) {
        for (uint32_t from = segment; starts[i] && from < i; from++)
            for (uint32_t s = 0; s < p->blocks[from].successor_count; s++)
                if (p->blocks[from].successors[s] > i) starts[p->blocks[from].successors[s]] = true;
        if (starts[i]) segment = i;
        p->blocks[i].segment = segment;
    }
    arrfree(starts);
}

bool block_diverges(plan *p, uint32_t index, extent among) {
    if (!p->blocks[index].condition) return false;
    shape s = shape_of(p, p->blocks[index].condition);
    return s.kind != SHAPE_UNIFORM || (among == IN_GROUP && !s.shared);
}

static uint32_t lowest(block_set set, uint32_t first, uint32_t second) {
    return MIN(MIN(first, second), arrlenu(set) ? set[0] : NO_BLOCK);
}

uint32_t next_block(const plan *p, uint32_t from, uint32_t first, uint32_t second) {
    return lowest(p->blocks[from].waiting[IN_VECTOR], first, second);
}

static bool add_waiting(plan *p, extent among, uint32_t at, uint32_t member) {
    if (member == NO_BLOCK || member <= at) return false;
    p->blocks[member].deferred |= among == IN_VECTOR;
    return set_add(&p->blocks[at].waiting[among], member);
}

/* Control leaves `from`, which has sent lanes to `first` and `second`. */
static bool carry(plan *p, extent among, uint32_t from, uint32_t first, uint32_t second) {
    block_set *waiting = &p->blocks[from].waiting[among];
    uint32_t to = lowest(*waiting, first, second);
    if (to == NO_BLOCK) return false;
    bool changed = add_waiting(p, among, to, first);
    changed |= add_waiting(p, among, to, second);
    for (size_t i = 0; i < arrlenu(*waiting); i++)
        changed |= add_waiting(p, among, to, (*waiting)[i]);
    if (among == IN_VECTOR && starts_segment(p, to)) {
        block *segment = &p->blocks[p->blocks[from].segment];
        set_add(&segment->targets, to);
        set_add(&segment->leaving, first);
        set_add(&segment->leaving, second);
        for (size_t i = 0; i < arrlenu(*waiting); i++) set_add(&segment->leaving, (*waiting)[i]);
    }
    return changed;
}

static bool leave_block(plan *p, extent among, uint32_t index) {
    const block *b = &p->blocks[index];
    bool changed = false;
    for (uint32_t s = 0; s < b->successor_count; s++) {
        bool *joins = &p->blocks[b->successors[s]].joins[among];
        if (!*joins && set_contains(b->waiting[among], b->successors[s])) changed = *joins = true;
    }
    if (block_diverges(p, index, among)) {
        uint32_t low = MIN(b->successors[0], b->successors[1]);
        uint32_t high = MAX(b->successors[0], b->successors[1]);
        changed |= carry(p, among, index, low, high);
        if (low <= index) changed |= carry(p, among, index, high, NO_BLOCK);
    } else {
        for (uint32_t s = 0; s < b->successor_count; s++)
            changed |= carry(p, among, index, b->successors[s], NO_BLOCK);
    }
    changed |= carry(p, among, index, NO_BLOCK, NO_BLOCK); /* if it is skipped */
    return changed;
}

/* The group goes where its lowest vector wants to, and takes the other vectors with it. */
static bool leave_segment(plan *p, block *segment) {
    segment->unanimous = true;
    for (size_t i = 0; i < arrlenu(segment->targets); i++)
        for (extent among = 0; among < EXTENT_COUNT; among++)
            if (arrlenu(p->blocks[segment->targets[i]].waiting[among])) segment->unanimous = false;
    bool changed = false;
    for (size_t i = 0; !segment->unanimous && i < arrlenu(segment->targets); i++)
        for (size_t k = 0; k < arrlenu(segment->leaving); k++)
            changed |= add_waiting(p, IN_VECTOR, segment->targets[i], segment->leaving[k]);
    return changed;
}

bool update_frontiers(plan *p) {
    bool changed = false;
    for (uint32_t i = 0; i < p->end; i++) {
        changed |= leave_block(p, IN_VECTOR, i);
        if (p->source->has_barrier) changed |= leave_block(p, IN_GROUP, i);
        if (starts_segment(p, i + 1)) changed |= leave_segment(p, &p->blocks[p->blocks[i].segment]);
    }
    return changed;
}

/* The dominator, if all of its lanes must come to this block, and together. */
static uint32_t block_with_same_lanes(const plan *p, uint32_t index) {
    uint32_t from = p->blocks[index].dominator;
    if (p->blocks[index].latch != NO_BLOCK) return NO_BLOCK;
    if (p->blocks[from].latch < index) from = p->blocks[from].dominator;
    if (from < p->blocks[index].segment) return NO_BLOCK;
    for (uint32_t i = from; i < index; i++)
        for (uint32_t s = 0; s < p->blocks[i].successor_count; s++)
            if (p->blocks[i].successors[s] > index) return NO_BLOCK;
    return from;
}

static bool runs_harmlessly_empty(plan *p, uint32_t index) {
    const block *b = &p->blocks[index];
    /* With no lanes uniform values may be garbage: too much to branch on, or to give the group. */
    bool diverges = block_diverges(p, index, IN_VECTOR);
    if (p->source->has_barrier || (b->condition && !diverges)) return false;
    if (!diverges && p->blocks[b->successors[0]].latch != NO_BLOCK) return false;
    unsigned work = 0;
    for (uint32_t i = b->first_node; i < b->end_node; i++) {
        LLVMValueRef instruction = p->nodes[i].instruction;
        if (touches_memory(instruction) || primitive_of(instruction).kind >= PRIMITIVE_SLEEF)
            return false;
        work += !LLVMIsAPHINode(instruction);
    }
    return work <= MAX_UNGUARDED;
}

void choose_masks(plan *p) {
    for (uint32_t i = 0; i < p->end; i++) {
        block *b = &p->blocks[i];
        if (!arrlenu(b->waiting[IN_VECTOR])) {
            b->may_be_empty = false;
        } else if (starts_segment(p, i)) {
            b->may_be_empty = true;
        } else if ((b->mask_of = block_with_same_lanes(p, i)) != NO_BLOCK) {
            b->may_be_empty = p->blocks[b->mask_of].may_be_empty && !p->blocks[b->mask_of].guarded;
        } else {
            b->may_be_empty |= b->deferred;
        }
        b->guarded = b->may_be_empty && !runs_harmlessly_empty(p, i);
        if ((b->may_be_empty && !b->guarded) || block_diverges(p, i, IN_VECTOR))
            for (uint32_t s = 0; s < b->successor_count; s++)
                if (b->successors[s] > i) p->blocks[b->successors[s]].may_be_empty = true;
    }
}
