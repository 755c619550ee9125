/* The CPU writer: normalises and vectorises each kernel, tidies up, generates code and links it. */
#include <fcntl.h>
#include <llvm-c/Object.h>
#include <stdlib.h>

#include "compiler/cpu/generate.h"
#include "compiler/cpu/half.h"
#include "compiler/cpu/variants.h"
#include "compiler/stages.h"
#include "compiler/tool.h"

#define SOURCE_NAME "falx-kernels"

/* ---- Linking --------------------------------------------------------------------------------- */

typedef struct imports {
    bool sleef, c_library;
} imports;

static void find_imports(LLVMMemoryBufferRef object, imports *found) {
    char *message = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(object, NULL, &message);
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol); LLVMMoveToNextSymbol(symbol)) {
        LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
        LLVMMoveToContainingSection(section, symbol);
        const char *name = LLVMGetSymbolName(symbol);
        if (LLVMObjectFileIsSectionIteratorAtEnd(binary, section) && !starts_with(name, "falx"))
            *(starts_with(name, "Sleef_") ? &found->sleef : &found->c_library) = true;
        LLVMDisposeSectionIterator(section);
    }
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeBinary(binary);
}

/* Libraries go by their sonames, which need no development package. Each costs the linker and the
 * loader time, so only those are named that the code calls. */
static bool link_objects(const objects *made, FILE *out, falx_error **err) {
    static const char *const fixed[] = {"ld",         "-shared",     "-z", "defs",
                                        "-z",         "noexecstack", "-z", "noseparate-code",
                                        "-Bsymbolic", "--as-needed", "-o", TOOL_OUTPUT,
                                        TOOL_INPUT};
    const char **argv = NULL;
    for (size_t i = 0; i < COUNT_OF(fixed); i++) arrput(argv, fixed[i]);
    imports needed = {0};
    for (unsigned i = 0; i < made->count; i++) {
        LLVMMemoryBufferRef object = made->list[i];
        find_imports(object, &needed);
        if (!i) continue;
        int fd = memory_file("object", LLVMGetBufferStart(object), LLVMGetBufferSize(object), err);
        if (fd < 0) return false;
        if (fcntl(fd, F_SETFD, 0))
            return fail_errno(err, FALX_RUNTIME, "cannot pass an object on to the linker");
        arrput(argv, text_format("/proc/self/fd/%d", fd));
    }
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
    bool ok = tool_run(argv, LLVMGetBufferStart(made->list[0]), LLVMGetBufferSize(made->list[0]),
                       &linked, err) &&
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

bool cpu_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
               FILE *out, falx_error **err) {
    LLVMTargetMachineRef machine = machine_create(goal, err);
    if (!machine) return false;

    machine_adopt(machine, module);
    LLVMSetSourceFileName(module, SOURCE_NAME, strlen(SOURCE_NAME));
    objects made = {0};
    bool ok = vectorise(module, machine, goal.level, kernels, kernel_count, err) &&
              (goal.level >= CPU_AVX2 || define_half_conversions(module, err)) &&
              generate(module, goal, kernels, kernel_count, &made, err) &&
              link_objects(&made, out, err);
    for (unsigned i = 0; i < made.count; i++)
        if (made.list[i]) LLVMDisposeMemoryBuffer(made.list[i]);
    LLVMDisposeTargetMachine(machine);
    return ok;
}
