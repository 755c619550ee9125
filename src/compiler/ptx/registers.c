/* Launch bounds.
 *
 * Left to itself, the driver's compiler keeps a light kernel to 32 registers, so that the GPU can
 * hold the most threads. In a loop it then issues each load just before its use, and waits. Told
 * that 1,024 threads are enough, it takes up to 64 registers and loads ahead. But it spills what
 * needs more than those, so only kernels that are far from it are told.
 */
#include "compiler/ptx/internal.h"

enum { MAX_LIVE_WORDS = 44, MAX_INSTRUCTIONS = 4000, MAX_RESIDENT_BLOCKS = 16 };

typedef struct span {
    ptrdiff_t first, last;
} span;

/* Instructions are numbered as they are laid out, which for blocks is near the order of running. */
typedef struct listing {
    value_set *instructions;
    span *loops;
} listing;

static ptrdiff_t place_of(listing *code, LLVMValueRef instruction) {
    return hmgeti(code->instructions, instruction);
}

static listing list(LLVMValueRef entry) {
    listing code = {0};
    FOR_EACH_BLOCK(block, entry) {
        FOR_EACH_IN_BLOCK(instruction, block) value_set_add(&code.instructions, instruction);
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(end); way++) {
            span back = {place_of(&code, LLVMGetFirstInstruction(LLVMGetSuccessor(end, way))),
                         place_of(&code, end)};
            if (back.first >= 0) arrput(code.loops, back);
        }
    }
    return code;
}

static bool loads_in_loop(const listing *code) {
    for (const span *loop = code->loops; loop < code->loops + arrlen(code->loops); loop++)
        for (ptrdiff_t i = loop->first; i < loop->last; i++)
            if (ptx_loads_global(code->instructions[i].key)) return true;
    return false;
}

/* The parameter and the special registers are read where they are needed. */
static int words_of(LLVMValueRef instruction, LLVMTargetDataRef layout) {
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (!LLVMTypeIsSized(type) || bits_of(type) == 1 ||
        LLVMIsAArgument(pointer_base(instruction)) || ptx_loads_parameter(instruction) ||
        ptx_calls(instruction, "llvm.nvvm.read.ptx.sreg"))
        return 0;
    return (int)divide_up(LLVMABISizeOfType(layout, type), 4);
}

static ptrdiff_t last_use(listing *code, ptrdiff_t made) {
    LLVMValueRef value = code->instructions[made].key;
    ptrdiff_t last = made;
    FOR_EACH_USE(use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAPHINode(user)) {
            unsigned i = 0;
            while (LLVMGetOperandUse(user, i) != use) i++;
            user = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(user, i));
        }
        last = MAX(last, place_of(code, user));
    }
    for (const span *loop = code->loops; loop < code->loops + arrlen(code->loops); loop++)
        if (made < loop->first && loop->first <= last) last = MAX(last, loop->last);
    return last;
}

static int most_live_words(listing *code, LLVMTargetDataRef layout) {
    int freed[MAX_INSTRUCTIONS] = {0}, live = 0, most = 0;
    for (ptrdiff_t i = 0; i < hmlen(code->instructions); i++) {
        int words = words_of(code->instructions[i].key, layout);
        freed[last_use(code, i)] += words;
        live += words - freed[i];
        most = MAX(most, live);
    }
    return most;
}

static void bound(LLVMValueRef entry, const kernel_facts *facts) {
    const uint32_t *size = facts->required_group_size;
    uint32_t threads = size[0] ? size[0] * size[1] * size[2] : MAX_GROUP_SIZE;
    uint32_t blocks = MIN(MAX(MAX_GROUP_SIZE / MAX(threads, 1), 1), MAX_RESIDENT_BLOCKS);
    if (!size[0])
        LLVMAddTargetDependentFunctionAttr(entry, "nvvm.maxntid", text_format("%u", threads));
    LLVMAddTargetDependentFunctionAttr(entry, "nvvm.minctasm", text_format("%u", blocks));
}

/* A wide entry point that spills is not used. */
void ptx_bound_launches(entry_points entries, const kernel_facts *facts) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(entries.plain));
    listing code = list(entries.plain);
    if (hmlen(code.instructions) <= MAX_INSTRUCTIONS && loads_in_loop(&code) &&
        most_live_words(&code, layout) <= MAX_LIVE_WORDS) {
        bound(entries.plain, facts);
        if (entries.wide) bound(entries.wide, facts);
    }
    hmfree(code.instructions);
    arrfree(code.loops);
}
