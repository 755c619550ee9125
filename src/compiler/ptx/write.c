/* From the prepared dialect to PTX. */
#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>

#include "base/util.h"
#include "compiler/ptx/internal.h"

#define MAX_DECLARED_LOCAL_BYTES (48 * KIB)

/* The driver compiles PTX for any later GPU, and falx needs no instruction that came after sm_90.
 * So it writes for the newest of these that the target has, which old drivers know too. */
static const uint32_t levels[] = {90, 89, 86, 80, 75, 70};

static bool check_kernel(const kernel_facts *facts, falx_error **err) {
    if (facts->local_bytes > MAX_DECLARED_LOCAL_BYTES)
        return fail(err, FALX_BUILD,
                    "kernel \"%s\" declares %" PRIu64
                    " bytes of local memory, and CUDA allows %zu; "
                    "a local pointer argument can have more",
                    facts->name, facts->local_bytes, MAX_DECLARED_LOCAL_BYTES);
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

static bool lower(LLVMModuleRef module, LLVMTargetMachineRef machine, kernel_facts *kernels,
                  size_t count, falx_error **err) {
    machine_adopt(machine, module);
    for (size_t i = 0; i < count; i++) {
        ptx_add_entry(module, &kernels[i]);
        add_record(module, &kernels[i]);
    }
    if (!run_passes(module, "always-inline", machine, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (!ptx_lower_primitives(LLVMGetNamedFunction(module, kernels[i].symbol), &kernels[i],
                                  err))
            return false;
    if (!module_verify(module, err) ||
        !run_passes(module, "default<O3>,function(infer-address-spaces)", machine, err))
        return false;
    FOR_EACH_FUNCTION(entry, module) {
        ptx_lower_warps(entry, machine);
        ptx_lower_atomics(entry);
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
    for (size_t i = 0; i < kernel_count; i++) {
        if (!check_kernel(&kernels[i], err)) return false;
        ptx_mark_read_only(LLVMGetNamedFunction(module, kernels[i].symbol));
    }

    LLVMTargetMachineRef machine = machine_create(goal, err);
    if (!machine) return false;
    LLVMModuleRef remapped = ptx_remap_spaces(module, err);
    bool ok = remapped && lower(remapped, machine, kernels, kernel_count, err) &&
              emit(remapped, machine, out, err);
    if (remapped) LLVMDisposeModule(remapped);
    LLVMDisposeTargetMachine(machine);
    return ok;
}
