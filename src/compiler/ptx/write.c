/* From the prepared dialect to PTX. */
#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Support.h>
#include <stdlib.h>

#include "base/util.h"
#include "compiler/ptx/internal.h"

#define MAX_PRIVATE_BYTES (512 * KIB)

/* The driver compiles PTX for any later GPU, and falx needs no instruction that came after sm_90.
 * So it writes for the newest of these that the target has, which old drivers know too. */
static const uint32_t levels[] = {90, 89, 86, 80, 75, 70};

/* NVPTX's own budget unrolls a loop of a few loads and their arithmetic only twice, and then too
 * few loads are in flight. With eight rounds, a short loop spends its time in the remainder, so
 * that is unrolled too. */
static void set_unrolling(void) {
    static const char *const words[] = {"falx", "-unroll-partial-threshold=320",
                                        "-unroll-max-count=8", "-unroll-remainder"};
    static bool done;
    if (!done) LLVMParseCommandLineOptions(COUNT_OF(words), words, "");
    done = true;
}

static bool check_kernel(const kernel_facts *facts, falx_error **err) {
    if (facts->local_bytes > PTX_DECLARED_LOCAL_BYTES)
        return fail(err, FALX_BUILD,
                    "kernel \"%s\" declares %" PRIu64
                    " bytes of local memory, and CUDA allows %d; "
                    "a local pointer argument can have more",
                    facts->name, facts->local_bytes, PTX_DECLARED_LOCAL_BYTES);
    if (facts->private_bytes > MAX_PRIVATE_BYTES)
        return fail(err, FALX_BUILD,
                    "kernel \"%s\" has %" PRIu64 " bytes of private memory, and CUDA allows %zu",
                    facts->name, facts->private_bytes, MAX_PRIVATE_BYTES);
    if (facts->sub_group_size && facts->sub_group_size != PTX_SUB_GROUP_SIZE)
        return fail(err, FALX_UNSUPPORTED,
                    "kernel \"%s\" requires sub-groups of %u, and CUDA's have %d work-items",
                    facts->name, facts->sub_group_size, PTX_SUB_GROUP_SIZE);
    return true;
}

static void add_record(LLVMModuleRef module, const kernel_facts *facts) {
    char *bytes = NULL;
    ptx_record record = {PTX_CONVENTION, facts->flags, .parameter_count = facts->parameter_count};
    memcpy(record.required_group_size, facts->required_group_size,
           sizeof record.required_group_size);
    memcpy(arraddnptr(bytes, sizeof record), &record, sizeof record);
    for (uint32_t i = 0; i < facts->parameter_count; i++) {
        const falx_parameter *from = &facts->parameters[i];
        ptx_parameter parameter = {from->type, from->bytes, from->offset};
        memcpy(arraddnptr(bytes, sizeof parameter), &parameter, sizeof parameter);
    }
    for (const char *c = facts->name; *c; c++) arrput(bytes, *c);
    LLVMValueRef contents =
        LLVMConstStringInContext2(LLVMGetModuleContext(module), bytes, arrlenu(bytes), false);
    arrfree(bytes);

    char *name = NULL;
    if (asprintf(&name, PTX_RECORD_PREFIX "%s", facts->symbol) < 0) abort();
    LLVMSetInitializer(
        LLVMAddGlobalInAddressSpace(module, LLVMTypeOf(contents), name, NVPTX_GLOBAL), contents);
    free(name);
}

/* A kernel on its way to being one or two entry points. */
typedef struct lowering {
    kernel_facts *facts;
    bool awaits, is_brief;
    entry_points entries;
} lowering;

static bool before_optimising(lowering *k, LLVMTargetMachineRef machine, falx_error **err) {
    entry_points *made = &k->entries;
    if (!ptx_lower_primitives(made->plain, k->facts, err)) return false;
    ptx_flatten_switches(made->plain);
    if (made->wide) {
        ptx_lower_primitives(made->wide, k->facts, NULL);
        ptx_flatten_switches(made->wide);
        if (!ptx_widen(made->wide, k->facts, machine)) made->wide = NULL;
    }
    add_record(LLVMGetGlobalParent(made->plain), k->facts);
    return true;
}

static void after_optimising(const lowering *k, LLVMValueRef entry, LLVMTargetMachineRef machine) {
    if (!entry) return;
    ptx_narrow_generic(entry);
    ptx_unroll_strides(entry, machine);
    ptx_lower_warps(entry, machine);
    ptx_lower_sub_group_id(entry, k->facts);
    if (k->is_brief) ptx_hoist_loads(entry);
    ptx_hide_constants(entry, k->facts);
    ptx_guard_narrow_stores(entry);
    ptx_predicate_loads(entry);
    if (k->awaits) ptx_add_await(entry);
    ptx_lower_atomics(entry);
}

static bool lower(LLVMModuleRef module, LLVMTargetMachineRef machine, lowering *kernels,
                  falx_error **err) {
    set_unrolling();
    machine_adopt(machine, module);
    for (size_t i = 0; i < arrlenu(kernels); i++)
        kernels[i].entries = ptx_add_entries(module, kernels[i].facts);
    if (!run_passes(module, "always-inline", machine, err)) return false;
    for (size_t i = 0; i < arrlenu(kernels); i++)
        if (!before_optimising(&kernels[i], machine, err)) return false;
    if (!module_verify(module, err) ||
        !run_passes(module, "default<O3>,function(infer-address-spaces)", machine, err))
        return false;
    for (size_t i = 0; i < arrlenu(kernels); i++) {
        ptx_bound_launches(kernels[i].entries, kernels[i].facts);
        after_optimising(&kernels[i], kernels[i].entries.plain, machine);
        after_optimising(&kernels[i], kernels[i].entries.wide, machine);
    }
    return module_verify(module, err);
}

static bool emit(LLVMModuleRef module, LLVMTargetMachineRef machine, FILE *out, falx_error **err) {
    LLVMMemoryBufferRef text = machine_emit(machine, module, LLVMAssemblyFile, err);
    if (!text) return false;
    bool written = fwrite(LLVMGetBufferStart(text), LLVMGetBufferSize(text), 1, out) == 1;
    LLVMDisposeMemoryBuffer(text);
    return written || fail_errno(err, FALX_RUNTIME, "writing PTX");
}

bool ptx_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
               FILE *out, falx_error **err) {
    size_t level = 0;
    while (level < COUNT_OF(levels) && levels[level] > goal.level) level++;
    if (level == COUNT_OF(levels))
        return fail(err, FALX_UNSUPPORTED, "sm_%u is too old: falx needs sm_%u or newer",
                    goal.level, levels[level - 1]);
    goal.level = levels[level];

    LLVMStripModuleDebugInfo(module);
    /* LLVM infers nothing about the arguments of a `nobuiltin` function. */
    FOR_EACH_FUNCTION(kernel, module)
        attribute_remove(kernel, LLVMAttributeFunctionIndex, "nobuiltin");
    if (!run_passes(module, "cgscc(function-attrs)", NULL, err)) return false;
    for (size_t i = 0; i < kernel_count; i++)
        if (!check_kernel(&kernels[i], err)) return false;
    LLVMTargetMachineRef machine = machine_create(goal, err);
    if (!machine) return false;

    lowering *lowered = NULL;
    for (size_t i = 0; i < kernel_count; i++) {
        LLVMValueRef kernel = LLVMGetNamedFunction(module, kernels[i].symbol);
        arrput(lowered, ((lowering){&kernels[i], ptx_take_await(kernel),
                                    metadata_number(kernel, BRIEF_METADATA, 0)}));
        /* The driver would be free to move a read-only load above the wait. */
        if (!lowered[i].awaits) ptx_mark_read_only(kernel);
    }
    LLVMModuleRef remapped = ptx_remap_spaces(module, err);
    bool ok =
        remapped && lower(remapped, machine, lowered, err) && emit(remapped, machine, out, err);
    arrfree(lowered);
    if (remapped) LLVMDisposeModule(remapped);
    LLVMDisposeTargetMachine(machine);
    return ok;
}
