/* Prefetches, and stores that bypass the cache. traffic.c says which accesses get them.
 *
 * Where rows are long, the lines to prefetch are a fixed way further along the row. In small
 * groups, or a loop with barriers, they could be anywhere. So there each access notes how far its
 * address has moved from one run of its segment to the next, and expects it to go on that way. A
 * loop that leaps from row to row asks in each for what the next vector will need there. */
#include "compiler/cpu/emit.h"

enum {
    AHEAD_BYTES = 2048, /* what memory delivers to a core in the time that it takes to answer */
    AHEAD_ITEMS = 512,
    USUAL_STREAMS = 3, /* more of them share the same room */
    MAX_AHEAD_RUNS = 8,
    /* A launch that is so much smaller than the last cache is in nearer ones. Prefetching would
     * only take lines from the neighbouring core. */
    NEAR_FRACTION = 64,
    /* A guess at the rows that a loop leaps through, each as long as the range. */
    LEAPING_ROUNDS = 16,
};

static bool learns_distances(const plan *p) {
    return p->source->has_barrier || (p->source->facts->flags & KERNEL_SEES_GROUPS);
}

static LLVMValueRef cache_bytes(emitter *e) {
    LLVMModuleRef module = LLVMGetGlobalParent(e->function);
    LLVMValueRef bytes = LLVMGetNamedGlobal(module, CPU_CACHE_SYMBOL);
    if (!bytes) {
        bytes = LLVMAddGlobal(module, e->i64, CPU_CACHE_SYMBOL);
        LLVMSetInitializer(bytes, int64(e, -1));
    }
    return LLVMBuildLoad2(e->builder, e->i64, bytes, "");
}

void cache_begin(emitter *e, LLVMValueRef range_items, LLVMValueRef group_items) {
    plan *p = e->plan;
    if (!p->has_streamed_stores && !p->has_prefetches) return;
    LLVMValueRef bytes = binary(e, LLVMMul, range_items, int64(e, (int64_t)p->item_bytes));
    LLVMValueRef room = cache_bytes(e);
    e->fits_cache = compare(e, LLVMIntULE, bytes, room);
    e->is_near = compare(e, LLVMIntULE, bytes, binary(e, LLVMUDiv, room, int64(e, NEAR_FRACTION)));
    e->rows_are_near = compare(e, LLVMIntULE, bytes,
                               binary(e, LLVMUDiv, room, int64(e, NEAR_FRACTION * LEAPING_ROUNDS)));
    if (!learns_distances(p)) {
        e->ahead = pick(e, e->is_near, int64(e, 0), int64(e, AHEAD_BYTES));
        return;
    }
    int64_t streams = 0;
    for (size_t i = 0; i < arrlenu(p->nodes); i++) streams += p->nodes[i].prefetched;
    LLVMValueRef runs =
        binary(e, LLVMUDiv, int64(e, AHEAD_ITEMS * USUAL_STREAMS / MAX(streams, USUAL_STREAMS)),
               group_items);
    e->ahead = intrinsic(e, "llvm.umin", intrinsic(e, "llvm.umax", runs, int64(e, 1)),
                         int64(e, MAX_AHEAD_RUNS));
    for (size_t i = 0; i < arrlenu(p->nodes); i++)
        if (p->nodes[i].prefetched && !p->nodes[i].leaps)
            hmputs(e->trails, ((trail){p->nodes + i, counter(e, int64(e, 0)),
                                       counter(e, int64(e, 0)), counter(e, int64(e, 0))}));
}

void cache_end_segment(emitter *e, uint32_t first) {
    for (const trail *t = e->trails; t < e->trails + hmlenu(e->trails); t++) {
        if (e->plan->blocks[t->key->block].segment != first) continue;
        LLVMValueRef latest = variable_load(e, t->latest);
        LLVMValueRef moved = binary(e, LLVMSub, latest, variable_load(e, t->previous));
        variable_store(e, t->distance, binary(e, LLVMMul, moved, e->ahead));
        variable_store(e, t->previous, latest);
    }
}

void cache_end(emitter *e) {
    hmfree(e->trails);
    if (!e->plan->has_streamed_stores) return;
    choice c = choice_begin(e, e->fits_cache);
    choice_otherwise(e, &c, NULL);
    build_intrinsic(e->builder, "llvm.x86.sse.sfence", NULL, 0, NULL, 0);
    choice_end(e, &c, NULL);
}

static void prefetch(emitter *e, LLVMValueRef start, LLVMValueRef distance, int64_t bytes) {
    LLVMValueRef first = add_bytes(e, start, distance);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE) {
        LLVMValueRef operands[] = {add_bytes(e, first, int64(e, at)), LLVMConstNull(e->i32),
                                   LLVMConstInt(e->i32, 3, false), LLVMConstInt(e->i32, 1, false)};
        build_intrinsic(e->builder, "llvm.prefetch", (LLVMTypeRef[]){LLVMTypeOf(start)}, 1,
                        operands, 4);
    }
}

void prefetch_after(emitter *e, const node *n, LLVMValueRef start, LLVMTypeRef type) {
    if (!n->prefetched || e->never_full || e->is_bare) return;
    start = LLVMBuildFreeze(e->builder, start, "");
    int64_t bytes = (int64_t)LLVMStoreSizeOfType(e->layout, type);
    if (n->leaps) {
        choice c = choice_begin(e, e->rows_are_near);
        choice_otherwise(e, &c, NULL);
        prefetch(e, start,
                 int64(e, shape_of(e->plan, access_pointer(n->instruction)).stride * e->lanes),
                 bytes);
        choice_end(e, &c, NULL);
    } else if (e->trails) {
        const trail *t = hmgetp(e->trails, n);
        variable_store(e, t->latest, LLVMBuildPtrToInt(e->builder, start, e->i64, ""));
        /* Of two lines that a run straddles, the run before it has had the first. */
        LLVMValueRef further = add_bytes(e, start, int64(e, MIN(bytes, CACHE_LINE) - 1));
        prefetch(e, further, variable_load(e, t->distance), bytes);
    } else {
        prefetch(e, start, e->ahead, bytes);
    }
}

LLVMValueRef can_stream(emitter *e, LLVMValueRef start) {
    LLVMValueRef hindrance = binary(e, LLVMOr, LLVMBuildPtrToInt(e->builder, start, e->i64, ""),
                                    int_cast(e, e->fits_cache, e->i64, false));
    LLVMValueRef aligned =
        LLVMBuildIsNull(e->builder, binary(e, LLVMAnd, hindrance, int64(e, CACHE_LINE - 1)), "");
    return both(e, aligned, all_lanes(e, e->mask));
}

void store_streaming(emitter *e, LLVMValueRef run, LLVMValueRef start) {
    LLVMValueRef store = LLVMBuildStore(e->builder, run, start);
    LLVMMetadataRef one = LLVMValueAsMetadata(LLVMConstInt(e->i32, 1, false));
    LLVMSetAlignment(store, CACHE_LINE);
    metadata_set(store, "nontemporal", LLVMMDNodeInContext2(e->context, &one, 1));
}
