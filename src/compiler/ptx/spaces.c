/* From the dialect's address spaces to NVPTX's.
 *
 * Constant memory becomes global, since a constant pointer argument may point into any allocation.
 * Generic becomes NVPTX's generic, which is also where it keeps pointers to private memory.
 *
 * An address space is part of a pointer's type, and LLVM's C API cannot change a value's type. So
 * the module is printed, edited in place and parsed again, which reaches every type, constant and
 * intrinsic alike.
 */
#include <llvm-c/IRReader.h>

#include "compiler/ptx/internal.h"

static const char space_word[] = "addrspace(";
static const char cast_word[] = "addrspacecast ";
static const char same_space_cast[] = "bitcast       ";

/* The next character that is not within a string. LLVM prints a quote within one as \22. */
static char *step(char *text) {
    char *closing = *text == '"' ? strchr(text + 1, '"') : NULL;
    return (closing ? closing : text) + 1;
}

/* The space of the pointer type, or vector of them, that starts here. */
static char space_of_type(const char *type) {
    const char *after = strstr(type, "ptr") + strlen("ptr ");
    return starts_with(after, space_word) ? after[strlen(space_word)] : '0';
}

/* Takes "ptr %x to ptr", which in a constant is in parentheses and may hold other casts. */
static bool keeps_space(char *cast) {
    char *to = cast + (*cast == '(');
    for (int depth = 0; *to && (depth || !starts_with(to, " to ")); to = step(to))
        depth += (*to == '(') - (*to == ')');
    return *to && space_of_type(cast) == space_of_type(to);
}

static bool is_word_at(const char *text, const char *at, const char *word) {
    return *at == *word && at > text && strchr(" (", at[-1]) && starts_with(at, word);
}

static void edit(char *text) {
    for (char *at = text; *at; at = step(at)) {
        if (!is_word_at(text, at, space_word)) continue;
        char *digit = at + strlen(space_word);
        if (digit[1] != ')') continue;
        if (*digit == '0' + SPACE_CONSTANT) *digit = '0' + NVPTX_GLOBAL;
        else if (*digit == '0' + SPACE_GENERIC) *digit = '0' + NVPTX_GENERIC;
    }
    for (char *at = text; *at; at = step(at))
        if (is_word_at(text, at, cast_word) && keeps_space(at + strlen(cast_word)))
            memcpy(at, same_space_cast, sizeof same_space_cast - 1);
}

LLVMModuleRef ptx_remap_spaces(LLVMModuleRef module, falx_error **err) {
    LLVMSetModuleIdentifier(module, "", 0); /* printed without quotes */
    char *text = LLVMPrintModuleToString(module);
    edit(text);

    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMContextSetDiscardValueNames(context, false); /* The parser needs them. */
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "", true);
    LLVMModuleRef copy = NULL;
    char *message = NULL;
    if (LLVMParseIRInContext2(context, buffer, &copy, &message))
        error_format(err, FALX_BUILD, "internal compiler error: remapping pointers: %s", message);
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(buffer);
    LLVMDisposeMessage(text);
    return copy;
}

/* ---- Generic pointers of unknown origin ------------------------------------------------------ */

/* NOLINTNEXTLINE(misc-no-recursion): into the parts of a constant. */
static bool exposes_local(LLVMValueRef value) {
    bool is_cast = LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) == LLVMAddrSpaceCast
                                              : LLVMIsAAddrSpaceCastInst(value) != NULL;
    if (is_cast &&
        LLVMGetPointerAddressSpace(scalar_of(LLVMTypeOf(LLVMGetOperand(value, 0)))) == NVPTX_SHARED)
        return true;
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        LLVMValueRef operand = LLVMGetOperand(value, i);
        if (LLVMIsAConstant(operand) && !LLVMIsAGlobalValue(operand) && exposes_local(operand))
            return true;
    }
    return false;
}

/* LLVM follows a pointer back to its cast, which one that was loaded from memory does not have. Of
 * other memory, only the parameter is then left, and its addresses are never stored. */
void ptx_narrow_generic(LLVMValueRef entry) {
    value_set *of_parameter = NULL;
    FOR_EACH_INSTRUCTION(instruction, entry) {
        if (LLVMIsAAllocaInst(instruction) || exposes_local(instruction)) return;
    }
    value_set_add(&of_parameter, LLVMGetParam(entry, 0));
    for (ptrdiff_t next = 0; next < hmlen(of_parameter); next++) {
        LLVMValueRef address = of_parameter[next].key;
        FOR_EACH_USE(use, address) {
            if (!LLVMIsALoadInst(LLVMGetUser(use))) value_set_add(&of_parameter, LLVMGetUser(use));
        }
    }

    LLVMContextRef context = LLVMGetValueContext(entry);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    FOR_EACH_INSTRUCTION(access, entry) {
        bool stores = LLVMIsAStoreInst(access);
        if (!stores && !LLVMIsALoadInst(access) && !LLVMIsAAtomicRMWInst(access) &&
            !LLVMIsAAtomicCmpXchgInst(access))
            continue;
        LLVMValueRef pointer = LLVMGetOperand(access, stores);
        if (space_of(pointer) != (address_space)NVPTX_GENERIC ||
            value_set_has(of_parameter, pointer))
            continue;
        LLVMPositionBuilderBefore(builder, access);
        LLVMSetOperand(access, stores,
                       LLVMBuildAddrSpaceCast(builder, pointer,
                                              LLVMPointerTypeInContext(context, NVPTX_GLOBAL), ""));
    }
    LLVMDisposeBuilder(builder);
    hmfree(of_parameter);
}

/* ---- Read-only loads ------------------------------------------------------------------------- */

/* Constant memory, or a restrict argument that the kernel never writes through. */
static bool is_read_only(LLVMValueRef pointer) {
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
    if (space == SPACE_CONSTANT) return true;
    pointer = pointer_base(pointer);
    if (!LLVMIsAArgument(pointer) ||
        LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) != SPACE_GLOBAL)
        return false;
    return is_restricted(pointer) && parameter_has(pointer, "readonly");
}

void ptx_mark_read_only(LLVMValueRef kernel) {
    FOR_EACH_INSTRUCTION(load, kernel) {
        if (LLVMIsALoadInst(load) && !LLVMGetVolatile(load) && !LLVMIsAtomic(load) &&
            is_read_only(LLVMGetOperand(load, 0)))
            mark_invariant(load);
    }
}
