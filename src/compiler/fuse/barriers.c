/* Barriers that one warp can keep to itself.
 *
 * The last steps of a reduction in a tree are the first warp's alone, yet each waits for the whole
 * group. If no other warp touches memory between a barrier and the barriers on either side of it,
 * it orders nothing of theirs. That still holds when several in a row are narrowed.
 */
#include "compiler/fuse/fuse.h"

typedef struct walk {
    flow_block *blocks;
    const bool *is_open; /* for each block: warps beyond the first can come there */
    bool forwards;
    int *pending;
    bool *is_seen;
} walk;

/* Goes on from an instruction to a barrier or the block's end. False if other warps may touch
 * memory on the way. */
static bool walk_block(walk *w, int block, LLVMValueRef it) {
    for (; it; it = w->forwards ? LLVMGetNextInstruction(it) : LLVMGetPreviousInstruction(it)) {
        if (is_team_barrier(it)) return true;
        if (w->is_open[block] && touches_memory(it)) return false;
    }
    const int *next = w->forwards ? w->blocks[block].successors : w->blocks[block].predecessors;
    for (ptrdiff_t i = 0; i < arrlen(next); i++) {
        if (!w->is_seen[next[i]]) arrput(w->pending, next[i]);
        w->is_seen[next[i]] = true;
    }
    return true;
}

static bool is_first_warps_side(walk w, int block, LLVMValueRef barrier) {
    for (ptrdiff_t i = 0; i < hmlen(w.blocks); i++) arrput(w.is_seen, false);
    bool alone = walk_block(
        &w, block,
        w.forwards ? LLVMGetNextInstruction(barrier) : LLVMGetPreviousInstruction(barrier));
    while (alone && arrlen(w.pending)) {
        block = arrpop(w.pending);
        LLVMBasicBlockRef code = w.blocks[block].key;
        alone = walk_block(
            &w, block, w.forwards ? LLVMGetFirstInstruction(code) : LLVMGetLastInstruction(code));
    }
    arrfree(w.pending);
    arrfree(w.is_seen);
    return alone;
}

void barriers_narrow(const fuser *f, const member *m) {
    uint32_t items = group_items(m->shape.local_size);
    if (!m->has_barrier || m->obstacle || items != m->shape.local_size[0] ||
        items % PTX_SUB_GROUP_SIZE)
        return;
    estimator e = member_estimator(m);
    bool *is_open = NULL;
    for (int block = 0; block < hmlen(e.blocks); block++) {
        estimator_enter(&e, block);
        interval ids = estimate_value(&e, LLVMGetParam(m->function, MEMBER_LOCAL_ID)).range;
        arrput(is_open, ids.high >= PTX_SUB_GROUP_SIZE);
    }

    LLVMValueRef *narrow = NULL;
    for (int block = 0; block < hmlen(e.blocks); block++) {
        FOR_EACH_IN_BLOCK(it, e.blocks[block].key) {
            if (is_team_barrier(it) &&
                is_first_warps_side((walk){e.blocks, is_open, false}, block, it) &&
                is_first_warps_side((walk){e.blocks, is_open, true}, block, it))
                arrput(narrow, it);
        }
    }
    for (ptrdiff_t i = 0; i < arrlen(narrow); i++) {
        LLVMPositionBuilderBefore(f->builder, narrow[i]);
        call_effect(f, PRIMITIVE_PREFIX "warp_barrier");
        LLVMInstructionEraseFromParent(narrow[i]);
    }
    arrfree(narrow);
    arrfree(is_open);
    estimator_free(&e);
}
