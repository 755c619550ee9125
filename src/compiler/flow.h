/* A function's control flow as numbers: what must come before each block, and what after. */
#pragma once

#include "compiler/llvm.h"

enum { NO_BLOCK = -1 };

typedef struct flow_block {
    LLVMBasicBlockRef key;
    int *successors, *predecessors;
    int dominator; /* the last block on every path from the entry to here */
    int join;      /* the first block on every path from here to a return, if there is one */
} flow_block;

/* A map and an array of the reachable blocks, in reverse postorder. So the entry is first, and only
 * an edge that closes a cycle leads to a block that is not later. */
flow_block *flow_create(LLVMValueRef function);
void flow_free(flow_block *blocks);

/* NO_BLOCK for one that cannot be reached. */
static inline int flow_find(flow_block *blocks, LLVMBasicBlockRef block) {
    return (int)hmgeti(blocks, block);
}

/* An array of the blocks that can follow `from` before `stop` does, which may be NO_BLOCK. */
int *flow_between(const flow_block *blocks, int from, int stop);
