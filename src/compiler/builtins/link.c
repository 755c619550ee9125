/* builtins_link: expands each call to a built-in, then links the functions of the library that the
 * expansions named. The library is read lazily, so its other bodies cost nothing. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdlib.h>

#include "base/util.h"
#include "compiler/builtins/call.h"
#include "compiler/stages.h"

/* A file's size, and then its bytes. */
typedef struct embedded {
    uint64_t bytes;
    char data[];
} embedded;

#define EMBED(name)                                                            \
    __asm__(".pushsection .rodata\n.balign 8\n" #name                          \
            "_bitcode: .quad 2f - 1f\n"                                        \
            "1: .incbin \"" BITCODE_FOLDER "/" #name ".bc\"\n2: .popsection"); \
    extern const embedded name##_bitcode __attribute__((visibility("hidden")))

EMBED(ptx);
EMBED(avx);
EMBED(sse);

/* All of the library is internal, so it never meets a user's function of the same name. Those of
 * its functions that the module calls are exported, just for the link, under names that are free.
 */
struct library {
    LLVMModuleRef source;
    LLVMModuleRef user;
    struct {
        LLVMValueRef key;   /* in `source` */
        LLVMValueRef value; /* its declaration in `user` */
    } *called;
};

static bool library_open(library *opened, LLVMModuleRef user, target goal) {
    const embedded *bitcode = goal.kind == TARGET_PTX   ? &ptx_bitcode
                              : goal.level == CPU_SSE42 ? &sse_bitcode
                                                        : &avx_bitcode;
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(bitcode->data, bitcode->bytes, "built-ins", false);
    *opened = (library){.user = user};
    if (LLVMGetBitcodeModuleInContext2(LLVMGetModuleContext(user), buffer, &opened->source))
        return false;
    LLVMSetTarget(opened->source, LLVMGetTarget(user));
    LLVMSetModuleDataLayout(opened->source, LLVMGetModuleDataLayout(user));
    return true;
}

LLVMValueRef library_function(library *from, const char *symbol) {
    LLVMValueRef definition = LLVMGetNamedFunction(from->source, symbol);
    if (!definition || LLVMIsDeclaration(definition)) return NULL;
    LLVMValueRef declaration = hmget(from->called, definition);
    if (declaration) return declaration;

    declaration = LLVMAddFunction(from->user, "built.in", LLVMGlobalGetValueType(definition));
    LLVMSetFunctionCallConv(declaration, LLVMGetFunctionCallConv(definition));
    hmput(from->called, definition, declaration);
    return declaration;
}

/* Consumes the library. */
static bool library_link(library *from) {
    char **names = NULL;
    for (size_t i = 0; i < hmlenu(from->called); i++) {
        arrput(names, text_format("%s", value_name(from->called[i].value)));
        value_rename(from->called[i].key, names[i]);
        LLVMSetLinkage(from->called[i].key, LLVMExternalLinkage);
    }
    bool linked = !LLVMLinkModules2(from->user, from->source);
    for (size_t i = 0; i < arrlenu(names); i++) {
        if (linked) LLVMSetLinkage(LLVMGetNamedFunction(from->user, names[i]), LLVMInternalLinkage);
        free(names[i]);
    }
    arrfree(names);
    hmfree(from->called);
    return linked;
}

/* SPIR-V may import any name with any type. */
static bool take_arguments(call *c) {
    if (LLVMGetNumArgOperands(c->instruction) != c->signature.count) return false;
    for (unsigned i = 0; i < c->signature.count; i++) {
        parameter expected = c->signature.parameters[i];
        c->arguments[i] = LLVMGetOperand(c->instruction, i);
        LLVMTypeRef type = LLVMTypeOf(c->arguments[i]);
        bool agrees =
            expected.pointer
                ? is_pointer(type)
                : expected.element == ELEMENT_NAMED ||
                      (expected.element != ELEMENT_VOID &&
                       type == with_lanes(element_type(c, expected.element), expected.lanes));
        if (!agrees) return false;
    }
    return true;
}

static LLVMValueRef expand_mangled(call *c) {
    static LLVMValueRef (*const families[])(call *) = {
        expand_atomic, expand_collective, expand_conversion,
        expand_memory, expand_selection,  expand_from_library,
    };
    LLVMValueRef value = NULL;
    if (take_arguments(c))
        for (size_t i = 0; i < COUNT_OF(families) && !value; i++) value = families[i](c);
    return value;
}

static void expand_calls(call *c, LLVMValueRef function) {
    const char *symbol = value_name(function);
    LLVMValueRef (*expand)(call *) = expand_mangled;
    if (strcmp(symbol, "printf") == 0) {
        expand = expand_printf;
    } else if (strlen(symbol) < MAX_NAME && skip(&symbol, "__to_")) {
        /* Clang does not mangle to_global and its kin. */
        c->signature = (signature){.parameters = {{ELEMENT_VOID, 1, true}}, .count = 1};
        snprintf(c->signature.name, MAX_NAME, "to_%s", symbol);
    } else if (!signature_parse(symbol, &c->signature)) {
        return;
    }

    FOR_EACH_USE(use, function) {
        c->instruction = LLVMGetUser(use);
        if (called_function(c->instruction) != function) return;
        c->result_type = LLVMTypeOf(c->instruction);
        LLVMPositionBuilderBefore(c->builder, c->instruction);
        LLVMValueRef value = expand(c);
        if (!value) return;
        if (LLVMGetTypeKind(c->result_type) != LLVMVoidTypeKind) {
            if (LLVMTypeOf(value) != c->result_type) return;
            LLVMReplaceAllUsesWith(c->instruction, value);
        }
        LLVMInstructionEraseFromParent(c->instruction);
    }
    LLVMDeleteFunction(function);
}

bool builtins_link(LLVMModuleRef module, target goal, falx_error **err) {
    library built_ins;
    if (!library_open(&built_ins, module, goal))
        return fail(err, FALX_RUNTIME, "the compiler's library of built-ins is damaged");

    LLVMContextRef context = LLVMGetModuleContext(module);
    call c = {.library = &built_ins,
              .module = module,
              .context = context,
              .builder = LLVMCreateBuilderInContext(context)};
    FOR_EACH_FUNCTION(f, module) {
        if (LLVMIsDeclaration(f)) expand_calls(&c, f);
    }
    bool linked = library_link(&built_ins);
    define_group_scratch(&c);
    LLVMDisposeBuilder(c.builder);
    return linked || fail(err, FALX_BUILD, "the built-ins did not link");
}
