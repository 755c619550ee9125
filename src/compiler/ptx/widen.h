/* Several groups in one block.
 *
 * A thread that loads one word and waits for it cannot keep the memory busy, and starting its block
 * or passing a barrier costs as much as its work. So a light kernel gets a second, wide entry point
 * for large ranges. There a block takes several groups that are neighbours along x, and each thread
 * has a slot for its item in each of them.
 *
 * The items of a thread run in step: each instruction once for each, or just once if it is the same
 * for all. Each group has local memory of its own. That is one of the orders in which they might
 * have run anyway, and no operation changes, so no result does. Their loads are then in flight
 * together, and they share their barriers.
 *
 * A fork is a branch that may differ among the slots. Short ones are flattened. At any other the
 * items stay in step only if they agree; otherwise the thread starts over and runs them one by one.
 *
 * - No fork may follow an effect, such as a store.
 * - Forks must seldom split. A test of the ids outside a loop is taken to be one for the edge of an
 *   array. Any other must have a way that is marked unlikely, which is then not taken in step.
 * - If the kernel sees its groups, the whole block must start over or none of it. Its only fork is
 *   then the first branch, on whether the group exists.
 */
#pragma once

#include "compiler/ptx/internal.h"

enum { MAX_WIDTH = 4 };

/* What survey.c finds out about a draft. */
typedef struct survey {
    LLVMValueRef entry;
    unsigned width;
    value_set *varying; /* among the slots */
    value_set *blocks;  /* that are run in step; each comes after those that dominate it */
    value_set *locals;  /* its variables in local memory */
} survey;

/* Flattens the draft's short forks, and chooses a width: zero if the kernel is best left alone. */
survey survey_draft(LLVMValueRef entry, const kernel_facts *facts, LLVMTargetMachineRef machine);
void survey_free(survey *s);

/* Whether items in step may take this way out of a block. */
bool survey_takes(const survey *s, LLVMValueRef terminator, unsigned way);

/* The variable in local memory that a constant is an address in, or null. */
LLVMValueRef local_variable_of(LLVMValueRef value);

/* Replaces a branch around short code by straight code and a constant branch, if it can. */
bool ptx_flatten(LLVMBuilderRef builder, LLVMValueRef branch, bool with_stores);

/* Replaces a load or store by one at the builder that is made only where `taken` holds. */
LLVMValueRef ptx_mask_access(LLVMBuilderRef builder, LLVMValueRef access, LLVMValueRef taken);

static inline LLVMValueRef end_of(LLVMValueRef block) {
    return LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(block));
}
