/* The order of the stages. */
#include "compiler/build.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>

#include "compiler/options.h"

typedef struct job {
    const request *asked;
    answer *reply;
    LLVMContextRef context;
    bool llvm_complained;
} job;

/* LLVM's warnings are about its own passes, and mean nothing to the author of a kernel. */
static void on_diagnostic(LLVMDiagnosticInfoRef info, void *user) {
    if (LLVMGetDiagInfoSeverity(info) != LLVMDSError) return;
    fprintf(stderr, "error: %s\n", LLVMGetDiagInfoDescription(info));
    ((job *)user)->llvm_complained = true;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static LLVMModuleRef read_bitcode(job *j, blob bitcode, falx_error **err) {
    LLVMModuleRef module = NULL;
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(bitcode.data, bitcode.bytes, "", false);
    if (!LLVMParseBitcodeInContext2(j->context, buffer, &module)) return module;
    error_format(err, FALX_BUILD, "clang's output cannot be read");
    return NULL;
}

static void allow_fast_math(LLVMModuleRef module, LLVMFastMathFlags flags) {
    FOR_EACH_FUNCTION(function, module)
        FOR_EACH_INSTRUCTION(instruction, function) {
            if (LLVMCanValueUseFastMathFlags(instruction))
                LLVMSetFastMathFlags(instruction, LLVMGetFastMathFlags(instruction) | flags);
        }
}

static LLVMModuleRef read_spirv(job *j, const unit *u, const request *choice, falx_error **err) {
    build_options options;
    if (!options_parse(u->options, &options, err)) return NULL;
    LLVMModuleRef module =
        spirv_read(j->context, u->code.data, u->code.bytes, u->constants, u->constant_count,
                   choice->kernels, choice->kernel_count, err);
    if (module && options.fast_math) allow_fast_math(module, options.fast_math);
    return module;
}

static LLVMModuleRef read_unit(job *j, const unit *u, const request *choice, falx_error **err) {
    LLVMModuleRef module = u->format == FORMAT_SOURCE || u->bitcode.bytes
                               ? read_bitcode(j, u->bitcode, err)
                               : read_spirv(j, u, choice, err);
    if (module && (j->asked->flags & REQUEST_KERNELS_APART || check_types(module, err)))
        return module;
    error_prefix(err, "%s", u->name);
    return NULL;
}

/* A unit that is alone need only have the kernels that `choice` names. */
static LLVMModuleRef read_part(job *j, const part *p, const request *choice, falx_error **err) {
    LLVMModuleRef *modules = NULL;
    for (size_t i = 0; i < p->unit_count; i++) {
        LLVMModuleRef module =
            read_unit(j, &p->units[i], p->unit_count == 1 ? choice : &(request){0}, err);
        if (!module) return NULL;
        arrput(modules, module);
        if (!(j->asked->flags & REQUEST_OBJECT)) continue;
        LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
        j->reply->units[i].bitcode =
            (blob){(char *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
    }
    return link_units(modules, p->units, p->unit_count, err);
}

/* ---- Linking --------------------------------------------------------------------------------- */

static LLVMModuleRef link_program(job *j, falx_error **err) {
    const request *asked = j->asked;
    product *made = &j->reply->made;
    LLVMModuleRef *modules = NULL;
    for (uint32_t i = 0; i < asked->part_count; i++) {
        LLVMModuleRef module = read_part(j, &asked->parts[i], asked, err);
        if (!module) return NULL;
        arrput(modules, module);
        if (asked->goal.kind == TARGET_SPIRV || (asked->flags & REQUEST_OBJECT)) continue;
        if (!variables_collect(module, i, asked->parts[i].shares_constants, &made->variables, err))
            return NULL;
        if (i == 0) made->exports = link_exports(module);
    }
    made->variable_count = (uint32_t)arrlenu(made->variables);
    made->export_count = (uint32_t)arrlenu(made->exports);
    return link_parts(modules, asked->parts, asked->part_count, err);
}

/* Defines the built-ins, and finds what is then still missing. Inline functions that nothing calls
 * go first, as headers bring hundreds. */
static bool resolve(job *j, LLVMModuleRef module, target goal, falx_error **err) {
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMGetLinkage(function) == LLVMWeakODRLinkage && !is_kernel(function))
            LLVMSetLinkage(function, LLVMInternalLinkage);
    }
    if (!run_passes(module, "globaldce", NULL, err) || !builtins_link(module, goal, err))
        return false;

    product *made = &j->reply->made;
    made->imports = link_imports(module);
    made->import_count = (uint32_t)arrlenu(made->imports);
    if (!made->import_count || (j->asked->flags & REQUEST_OPEN_SYMBOLS)) return true;
    for (size_t i = 1; i < made->import_count; i++)
        fprintf(stderr, "\"%s\" is undefined too\n", made->imports[i]);
    return fail(err, FALX_BUILD, "\"%s\" is used but not defined", made->imports[0]);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static bool print_module(LLVMModuleRef module, FILE *out) {
    fputs(LLVMPrintModuleToString(module), out);
    return true;
}

/* SPIR-V keeps built-ins as calls, so a copy finds out which calls are to something else. */
static bool write_portable(job *j, LLVMModuleRef module, FILE *out, falx_error **err) {
    LLVMModuleRef copy = LLVMCloneModule(module);
    return resolve(j, copy, (target){TARGET_CPU, CPU_AVX2}, err) && check_calls(copy, err) &&
           spirv_write(module, out, err);
}

/* Likewise a copy is flattened for its facts. The driver gets the kernels as they were written, and
 * only the variables while there are imports. */
static bool write_for_driver(job *j, LLVMModuleRef module, FILE *out, falx_error **err) {
    const target host = {TARGET_CPU, CPU_AVX2};
    product *made = &j->reply->made;
    LLVMModuleRef copy = LLVMCloneModule(module);
    if (!resolve(j, copy, host, err)) return false;
    link_stubs(copy);
    if (!prepare(copy, host, err) || !facts_collect(copy, j->asked->goal, &made->kernels, err))
        return false;
    made->kernel_count = (uint32_t)arrlenu(made->kernels);
    bool runs = made->kernel_count && !made->import_count;
    if (target_takes_source(j->asked->goal))
        return !runs || source_write(j->asked, j->reply, out, err);
    if (!runs && !made->variable_count) return true;

    variables_export(module);
    FOR_EACH_FUNCTION(function, module) {
        if (LLVMIsDeclaration(function)) continue;
        bool is_entry = is_kernel(function) && !made->import_count;
        LLVMSetLinkage(function, is_entry ? LLVMExternalLinkage : LLVMInternalLinkage);
    }
    if (!run_passes(module, "globaldce", NULL, err)) return false;
    variables_add_slots(module, made->variables);
    return spirv_write(module, out, err);
}

static bool write_kernels(job *j, LLVMModuleRef module, size_t count, FILE *out, falx_error **err) {
    target goal = j->asked->goal;
    return (goal.kind == TARGET_PTX ? ptx_write : cpu_write)(module, goal, j->reply->made.kernels,
                                                             count, out, err);
}

static bool write_native(job *j, LLVMModuleRef module, build_stop stop, FILE *out,
                         falx_error **err) {
    target goal = j->asked->goal;
    product *made = &j->reply->made;
    if (!resolve(j, module, goal, err)) return false;
    link_stubs(module);
    if (!prepare(module, goal, err) || !facts_collect(module, goal, &made->kernels, err))
        return false;
    made->kernel_count = (uint32_t)arrlenu(made->kernels);
    variables_add_slots(module, made->variables);
    if (j->asked->kernel_count && !j->asked->parts->shares_constants)
        variables_drop_storage(module, made->variables);
    if (stop == STOP_PREPARED) return print_module(module, out) && module_verify(module, err);

    size_t written = made->import_count ? 0 : made->kernel_count;
    if (!written && !made->variable_count) return true;
    FOR_EACH_FUNCTION(function, module) {
        if (!written && is_kernel(function)) LLVMDeleteFunction(function);
    }
    if (!written && !run_passes(module, "globaldce", NULL, err)) return false;
    return write_kernels(j, module, written, out, err);
}

/* ---- Graphs ---------------------------------------------------------------------------------- */

/* Prepares the sketch's kernels from one program just as its own build did, and fills in their
 * facts. All else in it is dropped first, as a program may have thousands. */
static LLVMModuleRef prepare_part(job *j, uint32_t index, kernel_facts *kernels, falx_error **err) {
    const sketch *graph = &j->asked->graph;
    struct {
        const char *key;
        uint32_t value;
    } *wanted = NULL;
    request own = {j->asked->goal, REQUEST_KERNELS_APART};
    for (uint32_t i = 0; i < graph->kernel_count; i++) {
        if (graph->kernels[i].part != index) continue;
        shput(wanted, graph->kernels[i].name, i);
        arrput(own.kernels, graph->kernels[i].name);
        own.kernel_count++;
    }

    LLVMModuleRef module = read_part(j, &j->asked->parts[index], &own, err);
    variable_facts *variables = NULL;
    if (!module || !variables_collect(module, 0, false, &variables, err)) return NULL;
    kernel_facts *found = NULL;
    if (!choose_kernels(module, &own, 0, NULL, err) || !resolve(j, module, j->asked->goal, err) ||
        !prepare(module, j->asked->goal, err) ||
        !facts_collect(module, j->asked->goal, &found, err))
        return NULL;
    for (kernel_facts *k = found; k < found + arrlen(found); k++) {
        LLVMValueRef function = LLVMGetNamedFunction(module, k->symbol);
        value_rename(function, k->symbol = text_format("%s.%u", k->symbol, index));
        kernels[shget(wanted, k->name)] = *k;
    }
    FOR_EACH_GLOBAL(variable, module) {
        if (!LLVMIsDeclaration(variable)) LLVMSetLinkage(variable, LLVMInternalLinkage);
    }
    return module;
}

static bool write_graph(job *j, FILE *out, falx_error **err) {
    const request *asked = j->asked;
    kernel_facts *kernels =
        arena_alloc(&(arena){0}, asked->graph.kernel_count, sizeof *kernels, err);
    if (!kernels) return false;
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", j->context);
    for (uint32_t i = 0; i < asked->part_count; i++) {
        LLVMModuleRef more = prepare_part(j, i, kernels, err);
        if (!more) return false;
        if (LLVMLinkModules2(module, more))
            return fail(err, FALX_BUILD, "the graph's programs cannot be linked");
    }
    if (!fuse(module, kernels, asked, j->reply, err)) return false;
    uint32_t count = j->reply->made.kernel_count;
    return !count || write_kernels(j, module, count, out, err);
}

/* ---- The whole ------------------------------------------------------------------------------- */

static bool write_program(job *j, build_stop stop, size_t most_together, FILE *out,
                          falx_error **err) {
    LLVMModuleRef module = link_program(j, err);
    if (!module || (j->asked->flags & REQUEST_OBJECT)) return module != NULL;
    if (!choose_kernels(module, j->asked, most_together, &j->reply->made, err)) return false;
    if (stop == STOP_LINKED) return print_module(module, out);
    if (j->asked->goal.kind == TARGET_SPIRV) return write_portable(j, module, out, err);
    if (j->asked->goal.kind == TARGET_DRIVER) return write_for_driver(j, module, out, err);
    return write_native(j, module, stop, out, err);
}

static bool attempt(const request *asked, build_stop stop, size_t most_together, answer *reply,
                    falx_error **err) {
    job j = {asked, reply, LLVMContextCreate(), false};
    LLVMContextSetDiagnosticHandler(j.context, on_diagnostic, &j);
    FILE *out = open_memstream(&reply->made.code.data, &reply->made.code.bytes);
    bool ok = asked->graph.node_count ? write_graph(&j, out, err)
                                      : write_program(&j, stop, most_together, out, err);
    fclose(out);
    return ok && (!j.llvm_complained || fail(err, FALX_BUILD, "code generation failed"));
}

/* Kernels that may be built apart are built together if they are few and falx can run them all.
 * Starting the compiler costs about as much as one kernel, and few programs use all of many. */
static bool build(const request *asked, build_stop stop, answer *reply, falx_error **err) {
    enum { MOST_KERNELS_TOGETHER = 16 };
    falx_error *error = NULL;
    if (attempt(asked, stop, MOST_KERNELS_TOGETHER, reply, &error)) return true;
    if (!(asked->flags & REQUEST_KERNELS_APART) || asked->kernel_count ||
        falx_error_code(error) != FALX_UNSUPPORTED) {
        error_move(err, error);
        return false;
    }
    reply->made = (product){0};
    return attempt(asked, stop, 1, reply, err);
}

static void warm_up(target goal) {
    static const char text[] =
        "define spir_kernel void @k(ptr %x, i32 %n) {\n"
        "start: br label %loop\n"
        "loop: %i = phi i32 [0, %start], [%next, %loop]\n"
        "  %at = getelementptr <8 x float>, ptr %x, i32 %i\n"
        "  %old = load <8 x float>, ptr %at\n"
        "  %new = fmul <8 x float> %old, %old\n"
        "  store <8 x float> %new, ptr %at\n"
        "  %next = add i32 %i, 1\n"
        "  %more = icmp slt i32 %next, %n\n"
        "  br i1 %more, label %loop, label %end\n"
        "end: ret void }";
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "", true);
    LLVMModuleRef module = NULL;
    if (LLVMParseIRInContext2(LLVMContextCreate(), buffer, &module, NULL) ||
        goal.kind >= TARGET_SPIRV || !prepare(module, goal, NULL))
        return;
    if (goal.kind == TARGET_PTX) goal.level = 90;
    LLVMTargetMachineRef machine = machine_create(goal, NULL);
    if (!machine) return;
    LLVMSetFunctionCallConv(LLVMGetFirstFunction(module), LLVMCCallConv);
    machine_adopt(machine, module);
    machine_emit(machine, module, goal.kind == TARGET_CPU ? LLVMObjectFile : LLVMAssemblyFile,
                 NULL);
}

const stages falx_stages = {warm_up, build};
