/* What an ordinary build finds out about a kernel, so that the library can sketch its launches:
 * which values it reads from its arguments, and whether it can be fused at all. */
#include <stdlib.h>

#include "compiler/fuse/fuse.h"

enum { MAX_LENGTH = 8192 };

/* ---- Slots ----------------------------------------------------------------------------------- */

static bool is_steered(LLVMValueRef instruction, int operand) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMICmp:
    case LLVMSwitch:
    case LLVMBr: return true;
    case LLVMSelect: return operand == 0;
    case LLVMGetElementPtr:
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem: return operand > 0;
    default: return false;
    }
}

/* The integers that addresses, branches and divisions are computed from. */
static value_set *find_steering(LLVMValueRef kernel) {
    value_set *steering = NULL;
    LLVMValueRef *pending = NULL;
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
            if (is_steered(instruction, i)) arrput(pending, LLVMGetOperand(instruction, i));
    }
    while (arrlen(pending)) {
        LLVMValueRef value = arrpop(pending);
        if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMIntegerTypeKind ||
            hmgeti(steering, value) >= 0)
            continue;
        hmputs(steering, (value_set){value});
        for (int i = 0; LLVMIsAInstruction(value) && i < LLVMGetNumOperands(value); i++)
            arrput(pending, LLVMGetOperand(value, i));
    }
    arrfree(pending);
    return steering;
}

typedef struct search {
    LLVMTargetDataRef layout;
    value_set *steering;
    slot_site *sites;
    unsigned parameter;
    const falx_parameter *described;
    bool complete;
} search;

static void add_site(search *s, LLVMValueRef value, int64_t offset) {
    LLVMTypeRef type = LLVMTypeOf(value);
    uint64_t bytes = LLVMStoreSizeOfType(s->layout, type);
    bool is_pointer = LLVMGetTypeKind(type) == LLVMPointerTypeKind;
    if (offset < 0 || (uint64_t)offset + bytes > s->described->bytes ||
        !(is_pointer || bits_of(type))) {
        s->complete = false;
        return;
    }
    slot_site site = {{(uint16_t)(s->described->offset + offset), (uint16_t)bytes},
                      s->parameter,
                      type,
                      is_pointer ? space_of(value) : SPACE_GENERIC};
    if (is_pointer) site.slot.role = site.space == SPACE_LOCAL ? SLOT_STEERING : SLOT_ADDRESS;
    else if (hmgeti(s->steering, value) >= 0 && bytes <= 8) site.slot.role = SLOT_STEERING;
    /* LLVM often reads a struct's pointers as integers. */
    FOR_EACH_USE(use, value) {
        if (!LLVMIsAIntToPtrInst(LLVMGetUser(use)) || bytes != 8 || lanes_of(type) > 1) continue;
        site.slot.role = SLOT_ADDRESS;
        site.space = space_of(LLVMGetUser(use));
    }
    s->complete &= site.space != SPACE_LOCAL || s->described->type == FALX_TYPE_LOCAL;

    for (slot_site *known = s->sites; known < s->sites + arrlen(s->sites); known++) {
        if (known->slot.offset != site.slot.offset || known->type != type) continue;
        if (site.slot.role > known->slot.role) *known = site;
        return;
    }
    arrput(s->sites, site);
}

static void add_fields(search *s, LLVMValueRef pointer, int64_t offset) {
    FOR_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        int64_t moved = 0, before = 0;
        if (LLVMIsALoadInst(user)) add_site(s, user, offset);
        else if (LLVMIsAAddrSpaceCastInst(user)) add_fields(s, user, offset);
        else if (LLVMIsAGetElementPtrInst(user) &&
                 pointer_root(s->layout, user, &moved) == pointer_root(s->layout, pointer, &before))
            add_fields(s, user, offset + moved - before);
        else s->complete = false;
    }
}

static int by_offset(const void *left, const void *right) {
    const slot_site *a = left, *b = right;
    int order = a->slot.offset - b->slot.offset;
    if (!order) order = a->slot.bytes - b->slot.bytes;
    return order ? order : (int)a->slot.role - (int)b->slot.role;
}

slot_site *slots_find(LLVMValueRef kernel, const kernel_facts *facts, bool *complete) {
    search s = {LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel)), find_steering(kernel),
                .complete = true};
    for (; s.parameter < facts->parameter_count; s.parameter++) {
        LLVMValueRef parameter = LLVMGetParam(kernel, s.parameter);
        s.described = &facts->parameters[s.parameter];
        if (attribute_find(kernel, s.parameter + 1, "byval")) add_fields(&s, parameter, 0);
        else if (LLVMGetFirstUse(parameter)) add_site(&s, parameter, 0);
    }
    hmfree(s.steering);
    if (s.sites) qsort(s.sites, arrlenu(s.sites), sizeof *s.sites, by_offset);
    *complete = s.complete;
    return s.sites;
}

/* ---- Obstacles ------------------------------------------------------------------------------- */

static bool names_variable(LLVMValueRef value) {
    if (LLVMIsAGlobalVariable(value))
        return space_of(value) != SPACE_LOCAL && !LLVMIsGlobalConstant(value);
    for (int i = 0;
         LLVMIsAConstant(value) && !LLVMIsAGlobalValue(value) && i < LLVMGetNumOperands(value); i++)
        if (names_variable(LLVMGetOperand(value, i))) return true;
    return false;
}

static bool is_in_loop(LLVMValueRef instruction, flow_block **blocks) {
    LLVMBasicBlockRef own = LLVMGetInstructionParent(instruction);
    if (!*blocks) *blocks = flow_create(LLVMGetBasicBlockParent(own));
    int block = flow_find(*blocks, own);
    int *later = block == NO_BLOCK ? NULL : flow_between(*blocks, block, NO_BLOCK);
    bool returns = false;
    for (ptrdiff_t i = 0; i < arrlen(later); i++) returns |= later[i] == block;
    arrfree(later);
    return returns;
}

/* Whoever sees such a write may count on all earlier nodes being done. And an item that polls may
 * count on the others running meanwhile. */
static bool synchronises(LLVMValueRef instruction, flow_block **blocks) {
    bool is_load = LLVMIsALoadInst(instruction);
    if (!(is_load || LLVMIsAStoreInst(instruction) || LLVMIsAAtomicRMWInst(instruction) ||
          LLVMIsAAtomicCmpXchgInst(instruction)) ||
        is_plain_access(instruction))
        return false;
    address_space space = space_of(access_pointer(instruction));
    if (space == SPACE_LOCAL || space == SPACE_PRIVATE) return false;
    unsigned system = LLVMGetSyncScopeID(LLVMGetValueContext(instruction), "", 0);
    bool is_public = !LLVMIsAtomic(instruction) || LLVMGetAtomicSyncScopeID(instruction) == system;
    return (is_public && !is_load) ||
           (LLVMGetFirstUse(instruction) && is_in_loop(instruction, blocks));
}

static obstacle find_obstacle(LLVMValueRef kernel) {
    if (function_length(kernel) > MAX_LENGTH) return OBSTACLE_LONG;
    obstacle found = OBSTACLE_NONE;
    flow_block *blocks = NULL;
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        if (!found && synchronises(instruction, &blocks)) found = OBSTACLE_SYNCHRONISES;
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
            if (names_variable(LLVMGetOperand(instruction, i))) found = OBSTACLE_VARIABLES;
    }
    flow_free(blocks);
    return found;
}

void describe_for_fusion(LLVMValueRef kernel, kernel_facts *facts) {
    facts->obstacle = facts->flags & KERNEL_PRINTS ? OBSTACLE_PRINTS : find_obstacle(kernel);
    if (facts->obstacle) return;
    bool complete = false;
    slot_site *sites = slots_find(kernel, facts, &complete);
    if (!complete) facts->obstacle = OBSTACLE_STRUCT;
    for (size_t i = 0; complete && i < arrlenu(sites); i++) arrput(facts->slots, sites[i].slot);
    facts->slot_count = (uint32_t)arrlenu(facts->slots);
    arrfree(sites);
}
