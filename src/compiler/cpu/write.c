/* The CPU writer: normalises and vectorises each kernel, tidies up, generates code and links it. */
#include <inttypes.h>
#include <llvm-c/Object.h>
#include <llvm-c/Support.h>
#include <stdlib.h>

#include "compiler/cpu/half.h"
#include "compiler/cpu/variants.h"
#include "compiler/stages.h"
#include "compiler/tool.h"

/* Kernels were optimised as scalar code. What remains is to promote the vectoriser's variables, to
 * move uniform work out of the loops over items, and to sink what only rare paths need. */
#define CLEANUP                                                                      \
    "globaldce,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>," \
    "loop-mssa(licm<allowspeculation>),adce,simplifycfg,early-cse,"                  \
    "instcombine<no-verify-fixpoint>,sink,simplifycfg)"

#define SOURCE_NAME "kernels"

/* For what a kernel calls in SLEEF and the C library, and the return addresses on the way. */
enum { CALLEE_STACK_BYTES = 4096 };

typedef struct frames {
    kernel_facts *kernels;
    size_t count;
    falx_error **err;
} frames;

static void note_diagnostic(LLVMDiagnosticInfoRef info, void *user) {
    const frames *f = user;
    char *text = LLVMGetDiagInfoDescription(info);
    const char *size = strstr(text, "stack frame size ("), *name = strchr(text, '\'');
    for (size_t i = 0; size && name && i < f->count; i++) {
        kernel_facts *kernel = &f->kernels[i];
        size_t length = strlen(kernel->symbol);
        if (strncmp(name + 1, kernel->symbol, length) != 0) continue;
        uint64_t bytes = strtoull(strchr(size, '(') + 1, NULL, 10) + CALLEE_STACK_BYTES;
        kernel->stack_bytes = MAX(kernel->stack_bytes, bytes);
    }
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError) error_format(f->err, FALX_BUILD, "%s", text);
    LLVMDisposeMessage(text);
}

static LLVMMemoryBufferRef generate(LLVMTargetMachineRef machine, LLVMModuleRef module, frames *f) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMDiagnosticHandler handler = LLVMContextGetDiagnosticHandler(context);
    void *handler_user = LLVMContextGetDiagnosticContext(context);
    for (size_t i = 0; i < f->count; i++) f->kernels[i].stack_bytes = CALLEE_STACK_BYTES;
    LLVMContextSetDiagnosticHandler(context, note_diagnostic, f);
    LLVMMemoryBufferRef object = machine_emit(machine, module, LLVMObjectFile, f->err);
    LLVMContextSetDiagnosticHandler(context, handler, handler_user);
    return object;
}

/* ---- Linking --------------------------------------------------------------------------------- */

typedef struct imports {
    bool sleef, c_library;
} imports;

static imports find_imports(LLVMMemoryBufferRef object) {
    imports found = {0};
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(object, NULL, &message);
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
        LLVMMoveToContainingSection(section, symbol);
        const char *name = LLVMGetSymbolName(symbol);
        if (LLVMObjectFileIsSectionIteratorAtEnd(binary, section) && strcmp(name, SOURCE_NAME) != 0)
            *(strncmp(name, "Sleef_", strlen("Sleef_")) ? &found.c_library : &found.sleef) = true;
        LLVMDisposeSectionIterator(section);
    }
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeBinary(binary);
    return found;
}

/* Libraries go by their sonames, which need no development package. Each costs the linker and the
 * loader time, so only those are named that the code calls. */
static bool link_object(LLVMMemoryBufferRef object, FILE *out, falx_error **err) {
    static const char *const fixed[] = {"ld",         "-shared",     "-z", "defs",
                                        "-z",         "noexecstack", "-z", "noseparate-code",
                                        "-Bsymbolic", "--as-needed", "-o", TOOL_OUTPUT,
                                        TOOL_INPUT};
    const char **argv = NULL;
    for (size_t i = 0; i < COUNT_OF(fixed); i++) arrput(argv, fixed[i]);
    imports needed = find_imports(object);
    const char *search = getenv("LD_LIBRARY_PATH");
    char *folders = strdup(needed.sleef && search ? search : ""), *rest = NULL;
    if (!folders) abort();
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        arrput(argv, "-L");
        arrput(argv, folder);
    }
    if (needed.sleef) arrput(argv, "-l:libsleef.so.3");
    if (needed.c_library) {
        arrput(argv, "-l:libm.so.6");
        arrput(argv, "-l:libc.so.6");
    }
    arrput(argv, NULL);
    blob linked = {0};
    bool ok = tool_run(argv, LLVMGetBufferStart(object), LLVMGetBufferSize(object), &linked, err) &&
              (fwrite(linked.data, 1, linked.bytes, out) == linked.bytes ||
               fail_errno(err, FALX_RUNTIME, "writing the shared object"));
    blob_free(&linked);
    free(folders);
    arrfree(argv);
    return ok;
}

/* ---- The whole ------------------------------------------------------------------------------- */

static bool vectorise(LLVMModuleRef module, LLVMTargetMachineRef machine, cpu_level level,
                      kernel_facts *kernels, size_t count, falx_error **err) {
    source *sources = NULL;
    for (size_t i = 0; i < count; i++)
        arrput(sources, ((source){.function = LLVMGetNamedFunction(module, kernels[i].symbol),
                                  .layout = LLVMGetModuleDataLayout(module),
                                  .facts = &kernels[i]}));
    bool ok = sources_normalise(module, machine, sources, count, err);
    for (size_t i = 0; ok && i < count; i++) ok = compile_kernel(&sources[i], level, err);
    arrfree(sources);
    return ok && module_verify(module, err);
}

/* Strength reduction takes a quarter of the time to generate code, and gains 1% where an address is
 * computed once for all lanes. So only scalar code gets it. Options can be set once in a process.
 */
static bool reduce_strength(LLVMModuleRef module, LLVMTargetMachineRef machine, falx_error **err) {
    static bool disabled;
    if (!disabled) LLVMParseCommandLineOptions(2, (const char *[]){"falx", "-disable-lsr"}, "");
    disabled = true;
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, SCALAR_ATTRIBUTE,
                                          strlen(SCALAR_ATTRIBUTE)) &&
            !run_function_passes(function, "loop(loop-reduce)", machine, err))
            return false;
    }
    return true;
}

bool cpu_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
               FILE *out, falx_error **err) {
    LLVMTargetMachineRef machine = machine_create(goal, err);
    if (!machine) return false;

    machine_adopt(machine, module);
    LLVMSetSourceFileName(module, SOURCE_NAME, strlen(SOURCE_NAME));
    bool ok = vectorise(module, machine, goal.level, kernels, kernel_count, err) &&
              run_passes(module, CLEANUP, machine, err) && reduce_strength(module, machine, err) &&
              (goal.level >= CPU_AVX2 || define_half_conversions(module, err));
    LLVMMemoryBufferRef object =
        ok ? generate(machine, module, &(frames){kernels, kernel_count, err}) : NULL;
    ok = object && !failed(err) && link_object(object, out, err);
    if (object) LLVMDisposeMemoryBuffer(object);
    LLVMDisposeTargetMachine(machine);
    return ok;
}
