/* Program-scope variables. A program may be loaded in several forms, and may be linked into other
 * programs, yet each variable must exist once. So kernels load its address from a slot.
 *
 * A constant needs none of this and is built into the code, unless the host has asked for its
 * address or it holds the address of something that has a slot. */
#include "compiler/build.h"

/* Metadata that carries a variable's symbol through linking, which renames and reorders. */
#define STORAGE_MARK "falx.storage"

/* Adds each variable whose initializer holds the address of `constant`. */
static void find_holders(LLVMValueRef constant, LLVMValueRef **holders) {
    FOR_EACH_USE(use, constant) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAGlobalVariable(user)) arrput(*holders, user);
        else if (has_constant_parts(user)) find_holders(user, holders);
    }
}

static bool is_program_scope(LLVMValueRef variable) {
    return (space_of(variable) == SPACE_GLOBAL || space_of(variable) == SPACE_CONSTANT) &&
           LLVMGetLinkage(variable) != LLVMAppendingLinkage;
}

static bool find_stored(LLVMModuleRef module, bool shares_constants, value_set **stored,
                        falx_error **err) {
    LLVMValueRef *pending = NULL;
    FOR_EACH_GLOBAL(variable, module) {
        if (!is_program_scope(variable)) continue;
        if (LLVMIsDeclaration(variable)) {
            LLVMValueRef *holders = NULL;
            find_holders(variable, &holders);
            if (holders)
                return fail(err, FALX_BUILD,
                            "\"%s\" is undefined, and the initializer of \"%s\" "
                            "needs its address",
                            value_name(variable), value_name(holders[0]));
        } else if (!LLVMIsGlobalConstant(variable) ||
                   (shares_constants && !is_private_symbol(variable))) {
            arrput(pending, variable);
        }
    }
    while (arrlen(pending)) {
        LLVMValueRef variable = arrpop(pending);
        if (!is_program_scope(variable) || !value_set_add(stored, variable)) continue;
        find_holders(variable, &pending);
    }
    return true;
}

static void give_storage(LLVMModuleRef module, LLVMValueRef variable, size_t number,
                         variable_facts *facts) {
    facts->storage = text_format("falx_variable_%zu", number);
    facts->slot = text_format("falx_slot_%zu", number);
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMMetadataRef symbol =
        LLVMMDStringInContext2(context, facts->storage, strlen(facts->storage));
    LLVMGlobalSetMetadata(variable, metadata_kind(context, STORAGE_MARK),
                          LLVMMDNodeInContext2(context, &symbol, 1));
}

bool variables_collect(LLVMModuleRef module, uint32_t part_index, bool shares_constants,
                       variable_facts **variables, falx_error **err) {
    value_set *stored = NULL;
    if (!find_stored(module, shares_constants, &stored, err)) return false;
    size_t first = arrlenu(*variables);
    FOR_EACH_GLOBAL(variable, module) {
        bool is_stored = hmgeti(stored, variable) >= 0;
        bool exported = !is_private_symbol(variable);
        if (!is_program_scope(variable) || LLVMIsDeclaration(variable) || !(is_stored || exported))
            continue;
        if (!*value_name(variable)) value_rename(variable, "unnamed.");
        uint64_t bytes =
            LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(variable));
        variable_facts facts = {
            text_format("%s", value_name(variable)), "", "", part_index, exported, bytes};
        if (is_stored) give_storage(module, variable, arrlenu(*variables), &facts);
        arrput(*variables, facts);
    }
    if (*variables)
        qsort(*variables + first, arrlenu(*variables) - first, sizeof **variables, compare_names);
    return true;
}

static const char *storage_symbol(LLVMValueRef variable) {
    LLVMValueRef mark = global_metadata(variable, STORAGE_MARK);
    unsigned length = 0;
    const char *text = mark ? LLVMGetMDString(LLVMGetOperand(mark, 0), &length) : NULL;
    return text ? text_format("%.*s", (int)length, text) : NULL;
}

void variables_export(LLVMModuleRef module) {
    /* Code that was once written for a driver has these symbols already, in another order. */
    FOR_EACH_GLOBAL(variable, module) {
        if (storage_symbol(variable)) value_rename(variable, "");
    }
    FOR_EACH_GLOBAL(variable, module) {
        if (LLVMGetLinkage(variable) == LLVMAppendingLinkage) {
            LLVMDeleteGlobal(variable);
            continue;
        }
        const char *symbol = storage_symbol(variable);
        if (!LLVMIsDeclaration(variable))
            LLVMSetLinkage(variable, symbol ? LLVMExternalLinkage : LLVMInternalLinkage);
        if (!symbol) continue;
        value_rename(variable, symbol);
        LLVMSetVisibility(variable, LLVMDefaultVisibility);
        LLVMSetUnnamedAddress(variable, LLVMNoUnnamedAddr);
        LLVMSetGlobalConstant(variable, false);
        LLVMSetExternallyInitialized(variable, true);
    }
}

typedef struct redirection {
    LLVMBuilderRef builder; /* at the start of the function */
    value_map *slots;
} redirection;

static LLVMValueRef load_slot(LLVMBuilderRef builder, LLVMValueRef variable, LLVMValueRef slot) {
    LLVMValueRef address = LLVMBuildLoad2(builder, LLVMTypeOf(variable), slot, "");
    mark_invariant(address);
    return address;
}

static LLVMValueRef redirect(void *user, LLVMValueRef variable) {
    redirection *r = user;
    LLVMValueRef slot = hmget(r->slots, variable);
    return slot ? load_slot(r->builder, variable, slot) : variable;
}

static void redirect_function(redirection *r, LLVMValueRef function) {
    LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
    while (LLVMIsAAllocaInst(first)) first = LLVMGetNextInstruction(first);
    LLVMPositionBuilderBefore(r->builder, first);
    replace_variables(function, r->builder, redirect, r);
}

void variables_add_slots(LLVMModuleRef module, const variable_facts *variables) {
    redirection r = {LLVMCreateBuilderInContext(LLVMGetModuleContext(module)), NULL};
    for (size_t i = 0; i < arrlenu(variables); i++) {
        if (!*variables[i].slot) continue;
        LLVMValueRef variable = LLVMGetNamedGlobal(module, variables[i].storage);
        LLVMValueRef slot = LLVMAddGlobalInAddressSpace(module, LLVMTypeOf(variable),
                                                        variables[i].slot, SPACE_GLOBAL);
        LLVMSetInitializer(slot, variable);
        LLVMSetExternallyInitialized(slot, true);
        LLVMSetAlignment(slot, sizeof(uint64_t));
        hmput(r.slots, variable, slot);
    }
    FOR_EACH_FUNCTION(function, module) {
        if (r.slots && !LLVMIsDeclaration(function)) redirect_function(&r, function);
    }
    LLVMDisposeBuilder(r.builder);
}

void variables_drop_storage(LLVMModuleRef module, const variable_facts *variables) {
    for (size_t i = 0; i < arrlenu(variables); i++) {
        if (!*variables[i].slot) continue;
        LLVMValueRef variable = LLVMGetNamedGlobal(module, variables[i].storage);
        LLVMReplaceAllUsesWith(variable, LLVMConstNull(LLVMTypeOf(variable)));
        LLVMDeleteGlobal(variable);
    }
}
