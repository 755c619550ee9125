/* Most of a build's time goes here, and each function is on its own by now. So a large module is
 * dealt out in parts, each of which a thread compiles in a context of its own. The parts follow
 * from the module alone, so that the code is the same on every host. */
#include "compiler/cpu/generate.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Support.h>
#include <pthread.h>
#include <stdlib.h>

#include "compiler/cpu/variants.h"

/* Kernels were optimised as scalar code. What remains is to promote the vectoriser's variables, to
 * move uniform work out of the loops over items, and to sink what only rare paths need. */
#define CLEANUP                                                            \
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>," \
    "loop-mssa(licm<allowspeculation>),adce,simplifycfg,early-cse,"        \
    "instcombine<no-verify-fixpoint>,sink,simplifycfg)"

enum {
    /* For what a kernel calls in SLEEF and the C library, and the return addresses on the way. */
    CALLEE_STACK_BYTES = 4096,
    /* Fewer would not repay reading a copy of the module. */
    MIN_PART_INSTRUCTIONS = 500,
};

typedef struct whole {
    kernel_facts *kernels;
    size_t kernel_count;
    pthread_mutex_t guard;       /* of the kernels' facts */
    LLVMMemoryBufferRef bitcode; /* if there are several parts */
    unsigned *owners;            /* the part of each defined function, in the module's order */
} whole;

typedef struct part {
    whole *whole;
    unsigned number;
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
    LLVMMemoryBufferRef object;
    falx_error *error;
    pthread_t thread;
} part;

/* ---- One part -------------------------------------------------------------------------------- */

static void note_diagnostic(LLVMDiagnosticInfoRef info, void *user) {
    part *p = user;
    char *text = LLVMGetDiagInfoDescription(info);
    const char *size = strstr(text, "stack frame size ("), *name = strchr(text, '\'');
    pthread_mutex_lock(&p->whole->guard);
    for (size_t i = 0; size && name && i < p->whole->kernel_count; i++) {
        kernel_facts *kernel = &p->whole->kernels[i];
        if (!starts_with(name + 1, kernel->symbol)) continue;
        uint64_t bytes = strtoull(strchr(size, '(') + 1, NULL, 10) + CALLEE_STACK_BYTES;
        kernel->stack_bytes = MAX(kernel->stack_bytes, bytes);
    }
    pthread_mutex_unlock(&p->whole->guard);
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError)
        error_format(&p->error, FALX_BUILD, "%s", text);
    LLVMDisposeMessage(text);
}

static void drop_body(LLVMModuleRef module, LLVMValueRef function) {
    char *name = strdup(value_name(function));
    if (!name) abort();
    LLVMValueRef declaration = LLVMAddFunction(module, "", LLVMGlobalGetValueType(function));
    LLVMSetVisibility(declaration, LLVMGetVisibility(function));
    LLVMReplaceAllUsesWith(function, declaration);
    LLVMDeleteFunction(function);
    value_rename(declaration, name);
    free(name);
}

/* The first part has all the variables. */
static void drop_others(const part *p) {
    size_t index = 0;
    FOR_EACH_FUNCTION(function, p->module) {
        if (!LLVMIsDeclaration(function) && p->whole->owners[index++] != p->number)
            drop_body(p->module, function);
    }
    FOR_EACH_GLOBAL(variable, p->module) {
        if (p->number && !LLVMIsDeclaration(variable))
            LLVMSetLinkage(variable, LLVMAvailableExternallyLinkage);
    }
}

/* Strength reduction takes a quarter of the time to generate code, and gains 1% where an address is
 * computed once for all lanes. So only scalar code gets it. */
static bool reduce_strength(part *p) {
    FOR_EACH_FUNCTION(function, p->module) {
        if (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, SCALAR_ATTRIBUTE,
                                          strlen(SCALAR_ATTRIBUTE)) &&
            !run_function_passes(function, "loop(loop-reduce)", p->machine, &p->error))
            return false;
    }
    return true;
}

static void compile_part(part *p) {
    LLVMContextRef context = LLVMGetModuleContext(p->module);
    LLVMDiagnosticHandler handler = LLVMContextGetDiagnosticHandler(context);
    void *handler_user = LLVMContextGetDiagnosticContext(context);
    LLVMContextSetDiagnosticHandler(context, note_diagnostic, p);
    drop_others(p);
    if (run_passes(p->module, CLEANUP, p->machine, &p->error) && reduce_strength(p))
        p->object = machine_emit(p->machine, p->module, LLVMObjectFile, &p->error);
    LLVMContextSetDiagnosticHandler(context, handler, handler_user);
}

static void *compile_copy(void *argument) {
    part *p = argument;
    if (LLVMParseBitcodeInContext2(LLVMContextCreate(), p->whole->bitcode, &p->module))
        error_format(&p->error, FALX_BUILD, "internal compiler error: a copy cannot be read");
    else compile_part(p);
    return NULL;
}

/* ---- The whole ------------------------------------------------------------------------------- */

/* Gives each function to the part that has least so far. Returns the number of parts. */
static unsigned deal_functions(LLVMModuleRef module, whole *w) {
    size_t loads[MAX_OBJECTS] = {0};
    unsigned count = 1;
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMIsDeclaration(function)) continue;
        size_t size = 0;
        FOR_EACH_INSTRUCTION(instruction, function) size++;
        unsigned least = 0;
        for (unsigned i = 1; i < count; i++)
            if (loads[i] < loads[least]) least = i;
        if (count < MAX_OBJECTS && MIN(loads[least], 2 * size) >= MIN_PART_INSTRUCTIONS)
            least = count++;
        loads[least] += size;
        arrput(w->owners, least);
    }
    return count;
}

static void share_variables(LLVMModuleRef module) {
    FOR_EACH_GLOBAL(variable, module) {
        if (LLVMGetLinkage(variable) == LLVMExternalLinkage) continue;
        value_rename(variable, "falx.constant");
        LLVMSetLinkage(variable, LLVMExternalLinkage);
        LLVMSetVisibility(variable, LLVMHiddenVisibility);
    }
}

/* The machine's scheduler would undo the interleaving of vectors, and takes a tenth of the time.
 * Options can be set once in a process. */
static void set_options(void) {
    static const char *const words[] = {"falx", "-disable-lsr", "-enable-misched=false",
                                        "-pre-RA-sched=source"};
    LLVMParseCommandLineOptions((int)COUNT_OF(words), words, "");
}

bool generate(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
              objects *made, falx_error **err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_options);
    if (!run_passes(module, "globaldce", NULL, err)) return false;
    for (size_t i = 0; i < kernel_count; i++) kernels[i].stack_bytes = CALLEE_STACK_BYTES;
    whole w = {kernels, kernel_count, PTHREAD_MUTEX_INITIALIZER};
    made->count = deal_functions(module, &w);
    if (made->count > 1) {
        share_variables(module);
        w.bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
    }
    part parts[MAX_OBJECTS] = {0};
    for (unsigned i = 0; i < made->count; i++) {
        parts[i] = (part){&w, i, module, machine_create(goal, err)};
        if (!parts[i].machine) return false;
    }

    bool started[MAX_OBJECTS] = {0};
    for (unsigned i = 1; i < made->count; i++)
        started[i] = pthread_create(&parts[i].thread, NULL, compile_copy, &parts[i]) == 0;
    compile_part(&parts[0]);
    for (unsigned i = 0; i < made->count; i++) {
        if (started[i]) pthread_join(parts[i].thread, NULL);
        else if (i) compile_copy(&parts[i]);
        made->list[i] = parts[i].object;
        if (parts[i].error) error_format(err, FALX_BUILD, "%s", falx_error_message(parts[i].error));
        LLVMDisposeTargetMachine(parts[i].machine);
    }
    arrfree(w.owners);
    return !failed(err);
}
