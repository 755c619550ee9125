#include "compiler/flow.h"

/* Nodes are numbers, and edges[n] is an array of those that n leads to. */
typedef int **edge_lists;

static int *filled(size_t count, int value) {
    int *numbers = NULL;
    do arrput(numbers, value);
    while (arrlenu(numbers) < count);
    return numbers;
}

static int *postorder(edge_lists edges, int root) {
    int *order = NULL, *path = NULL, *taken = filled(arrlenu(edges), -1);
    arrput(path, root);
    taken[root] = 0;
    while (arrlen(path)) {
        int at = arrlast(path);
        if (!edges || taken[at] == arrlen(edges[at])) {
            arrput(order, arrpop(path));
            continue;
        }
        int next = edges[at][taken[at]++];
        if (taken[next] >= 0) continue;
        taken[next] = 0;
        arrput(path, next);
    }
    arrfree(path);
    arrfree(taken);
    return order;
}

static int common_dominator(const int *dominators, const int *rank, int a, int b) {
    while (a != b)
        if (rank[a] < rank[b]) a = dominators[a];
        else b = dominators[b];
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. */
static int *find_dominators(edge_lists edges, int root) {
    int *order = postorder(edges, root);
    int *dominators = filled(arrlenu(edges), NO_BLOCK), *rank = filled(arrlenu(edges), 0);
    for (int i = 0; i < arrlen(order); i++) rank[order[i]] = i;
    dominators[root] = root;
    for (bool changed = true; changed;) {
        changed = false;
        for (ptrdiff_t i = arrlen(order); i-- > 0;) {
            int from = order[i];
            for (ptrdiff_t e = 0; e < arrlen(edges[from]); e++) {
                int *known = &dominators[edges[from][e]];
                int found =
                    *known == NO_BLOCK ? from : common_dominator(dominators, rank, *known, from);
                changed |= found != *known;
                *known = found;
            }
        }
    }
    dominators[root] = NO_BLOCK;
    arrfree(order);
    arrfree(rank);
    return dominators;
}

static flow_block *in_reverse_postorder(LLVMValueRef function) {
    flow_block *listed = NULL, *sorted = NULL;
    edge_lists edges = NULL;
    hmputs(listed, (flow_block){LLVMGetEntryBasicBlock(function)});
    FOR_EACH_BLOCK(block, function) hmputs(listed, (flow_block){block});
    for (ptrdiff_t i = 0; i < hmlen(listed); i++) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(listed[i].key);
        int *successors = NULL;
        for (unsigned s = LLVMGetNumSuccessors(end); s-- > 0;)
            arrput(successors, flow_find(listed, LLVMGetSuccessor(end, s)));
        arrput(edges, successors);
    }
    int *order = postorder(edges, 0);
    while (arrlen(order)) {
        flow_block block = listed[arrpop(order)];
        hmputs(sorted, block);
    }
    for (ptrdiff_t i = 0; i < arrlen(edges); i++) arrfree(edges[i]);
    arrfree(edges);
    arrfree(order);
    hmfree(listed);
    return sorted;
}

flow_block *flow_create(LLVMValueRef function) {
    flow_block *blocks = in_reverse_postorder(function);
    int count = (int)hmlen(blocks), *returning = NULL;
    if (count < 1) return blocks;
    for (int i = 0; i < count; i++) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(blocks[i].key);
        if (!LLVMGetNumSuccessors(end)) arrput(returning, i);
        for (unsigned s = 0; s < LLVMGetNumSuccessors(end); s++) {
            int next = flow_find(blocks, LLVMGetSuccessor(end, s));
            arrput(blocks[i].successors, next);
            arrput(blocks[next].predecessors, i);
        }
    }

    /* Against the edges, one more node stands for having returned. */
    edge_lists forwards = NULL, backwards = NULL;
    for (int i = 0; i < count; i++) {
        arrput(forwards, blocks[i].successors);
        arrput(backwards, blocks[i].predecessors);
    }
    arrput(backwards, returning);
    int *dominators = find_dominators(forwards, 0), *joins = find_dominators(backwards, count);
    for (int i = 0; i < count; i++) {
        blocks[i].dominator = dominators[i];
        blocks[i].join = joins[i] == count ? NO_BLOCK : joins[i];
    }
    arrfree(forwards);
    arrfree(backwards);
    arrfree(returning);
    arrfree(dominators);
    arrfree(joins);
    return blocks;
}

void flow_free(flow_block *blocks) {
    for (ptrdiff_t i = 0; i < hmlen(blocks); i++) {
        arrfree(blocks[i].successors);
        arrfree(blocks[i].predecessors);
    }
    hmfree(blocks);
}

int *flow_between(const flow_block *blocks, int from, int stop) {
    int *found = NULL, *seen = filled(hmlenu(blocks), false);
    for (ptrdiff_t done = -1; done < arrlen(found); done++) {
        const int *successors = blocks[done < 0 ? from : found[done]].successors;
        for (ptrdiff_t s = 0; s < arrlen(successors); s++) {
            if (successors[s] == stop || seen[successors[s]]) continue;
            seen[successors[s]] = true;
            arrput(found, successors[s]);
        }
    }
    arrfree(seen);
    return found;
}
