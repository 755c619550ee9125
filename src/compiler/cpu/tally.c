/* Sums up a thread's atomic additions on its stack, and adds the sums to memory at the end.
 *
 * The table is a direct-mapped cache of lines that never evicts. The first line to ask for a slot
 * keeps it, and additions to any other go to memory at once. */
#include "compiler/cpu/emit.h"

enum { SLOTS = 256 }; /* with the rest of a frame, within what callers lend of their stacks */

static LLVMValueRef aligned_stack(emitter *e, uint64_t bytes) {
    LLVMValueRef memory = stack_variable(e, LLVMArrayType2(e->i8, bytes)).stack;
    LLVMSetAlignment(memory, CACHE_LINE);
    return memory;
}

static void clear(emitter *e, LLVMValueRef memory, int64_t bytes) {
    LLVMBuildMemSet(e->builder, memory, LLVMConstNull(e->i8), int64(e, bytes), CACHE_LINE);
}

/* Holds the address of the slot's line, or zero. */
static LLVMValueRef line_of_slot(emitter *e, LLVMValueRef slot) {
    return LLVMBuildGEP2(e->builder, e->i64, e->tally_lines, &slot, 1, "");
}

static LLVMValueRef sum_of(emitter *e, LLVMValueRef address) {
    return add_bytes(e, e->tally_sums,
                     binary(e, LLVMAnd, address, int64(e, SLOTS * CACHE_LINE - 1)));
}

static void add_to_memory(emitter *e, LLVMValueRef address, LLVMValueRef amount) {
    LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd,
                       LLVMBuildIntToPtr(e->builder, address, e->pointer, ""), amount,
                       LLVMAtomicOrderingMonotonic, false);
}

void tally_begin(emitter *e) {
    e->tally_lines = aligned_stack(e, SLOTS * sizeof(uint64_t));
    e->tally_sums = aligned_stack(e, (uint64_t)SLOTS * CACHE_LINE);
    clear(e, e->tally_lines, SLOTS * sizeof(uint64_t));
}

void tally_add(emitter *e, LLVMValueRef pointer, LLVMValueRef amount) {
    LLVMValueRef address = LLVMBuildPtrToInt(e->builder, pointer, e->i64, "");
    LLVMValueRef line = binary(e, LLVMAnd, address, int64(e, -CACHE_LINE));
    LLVMValueRef slot = line_of_slot(
        e,
        binary(e, LLVMURem, binary(e, LLVMUDiv, address, int64(e, CACHE_LINE)), int64(e, SLOTS)));
    LLVMValueRef holder = LLVMBuildLoad2(e->builder, e->i64, slot, ""), sum = sum_of(e, address);

    choice held = choice_begin(e, compare(e, LLVMIntEQ, holder, line));
    LLVMValueRef before = LLVMBuildLoad2(e->builder, LLVMTypeOf(amount), sum, "");
    LLVMBuildStore(e->builder, binary(e, LLVMAdd, before, amount), sum);
    choice_otherwise(e, &held, NULL);

    choice taken = choice_begin(e, LLVMBuildIsNotNull(e->builder, holder, ""));
    add_to_memory(e, address, amount);
    choice_otherwise(e, &taken, NULL);
    LLVMBuildStore(e->builder, line, slot);
    clear(e, sum_of(e, line), CACHE_LINE);
    LLVMBuildStore(e->builder, amount, sum);
    choice_end(e, &taken, NULL);
    choice_end(e, &held, NULL);
}

/* Only sums that are not zero: the rest of the line may be another's, or not writable. */
static void add_line(emitter *e, LLVMValueRef line) {
    LLVMTypeRef type = e->plan->tally_type;
    variable offset = counter(e, int64(e, 0));
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef at = variable_load(e, offset), address = binary(e, LLVMAdd, line, at);
    LLVMValueRef sum = LLVMBuildLoad2(e->builder, type, sum_of(e, address), "");
    choice c = choice_begin(e, LLVMBuildIsNotNull(e->builder, sum, ""));
    add_to_memory(e, address, sum);
    choice_otherwise(e, &c, NULL);
    choice_end(e, &c, NULL);
    LLVMValueRef next = binary(e, LLVMAdd, at, int64(e, LLVMGetIntTypeWidth(type) / 8));
    variable_store(e, offset, next);
    loop_end(e, top, compare(e, LLVMIntULT, next, int64(e, CACHE_LINE)));
}

void tally_end(emitter *e) {
    variable slots = counter(e, int64(e, 0));
    LLVMBasicBlockRef top = loop_begin(e);
    LLVMValueRef slot = variable_load(e, slots);
    LLVMValueRef line = LLVMBuildLoad2(e->builder, e->i64, line_of_slot(e, slot), "");
    choice c = choice_begin(e, LLVMBuildIsNull(e->builder, line, ""));
    choice_otherwise(e, &c, NULL);
    add_line(e, line);
    choice_end(e, &c, NULL);
    LLVMValueRef next = binary(e, LLVMAdd, slot, int64(e, 1));
    variable_store(e, slots, next);
    loop_end(e, top, compare(e, LLVMIntULT, next, int64(e, SLOTS)));
}
