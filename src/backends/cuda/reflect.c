/* Facts about the kernels of code that did not come from the compiler just now. The driver knows
 * the sizes of their parameters; kernels that falx once wrote carry a record with the rest. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/internal.h"

static bool add_parameter(kernel_facts *facts, falx_type type, size_t bytes, size_t offset,
                          falx_error **err) {
    size_t limit = facts->flags & KERNEL_FOREIGN ? 4 * KIB : MAX_ARGUMENT_BYTES;
    if (offset + bytes > limit)
        return fail(err, FALX_UNSUPPORTED, "its parameters take more than %zu bytes", limit);
    falx_parameter *grown =
        reallocarray(facts->parameters, facts->parameter_count + 1, sizeof *grown);
    if (!grown) return fail_memory(err);
    facts->parameters = grown;
    grown[facts->parameter_count++] = (falx_parameter){"", type, (uint32_t)bytes, (uint32_t)offset};
    facts->argument_bytes = MAX(facts->argument_bytes, (uint32_t)(offset + bytes));
    return true;
}

static bool ask_driver(CUfunction kernel, kernel_facts *facts, falx_error **err) {
    facts->flags = KERNEL_FOREIGN | KERNEL_SEES_GROUPS;
    if (!(facts->name = strdup(facts->symbol))) return fail_memory(err);
    for (size_t i = 0;; i++) {
        size_t offset = 0, bytes = 0;
        CUresult result = driver.cuFuncGetParamInfo(kernel, i, &offset, &bytes);
        if (result == CUDA_ERROR_INVALID_VALUE) return true; /* The driver has no count. */
        if (!driver_check(err, "cuFuncGetParamInfo", result) ||
            !add_parameter(facts, FALX_TYPE_UNKNOWN, bytes, offset, err))
            return false;
    }
}

/* `bytes` ends with a zero that `size` does not count. */
static bool parse_record(const char *bytes, size_t size, kernel_facts *facts, falx_error **err) {
    ptx_record record = {0};
    memcpy(&record, bytes, MIN(size, sizeof record));
    if (record.convention != PTX_CONVENTION ||
        size < sizeof record + record.parameter_count * sizeof(ptx_parameter))
        return fail(err, FALX_BUILD, "another version of falx wrote it; compile it again");
    facts->flags = record.flags;
    memcpy(facts->required_group_size, record.required_group_size,
           sizeof record.required_group_size);
    bytes += sizeof record;
    for (uint32_t i = 0; i < record.parameter_count; i++, bytes += sizeof(ptx_parameter)) {
        ptx_parameter parameter;
        memcpy(&parameter, bytes, sizeof parameter);
        if (!add_parameter(facts, parameter.type, parameter.bytes, parameter.offset, err))
            return false;
    }
    return (facts->name = strdup(bytes)) || fail_memory(err);
}

static bool read_record(CUdeviceptr address, size_t size, kernel_facts *facts, falx_error **err) {
    char *bytes = calloc(size + 1, 1);
    if (!bytes) return fail_memory(err);
    bool ok =
        CU(err, cuMemcpyDtoH_v2, bytes, address, size) && parse_record(bytes, size, facts, err);
    free(bytes);
    return ok;
}

/* Leaves a wide entry point without a name, as it is part of another kernel. */
static bool reflect_kernel(CUmodule module, CUfunction kernel, kernel_facts *facts,
                           falx_error **err) {
    *facts = (kernel_facts){.sub_group_size = PTX_SUB_GROUP_SIZE, .cost = COST_UNBOUNDED};
    if (!CU(err, cuFuncLoad, kernel) || !CU(err, cuFuncGetName, &facts->symbol, kernel))
        return false;
    if (!strncmp(facts->symbol, PTX_WIDE_PREFIX, strlen(PTX_WIDE_PREFIX))) return true;
    char *name = NULL;
    if (asprintf(&name, PTX_RECORD_PREFIX "%s", facts->symbol) < 0) return fail_memory(err);
    CUdeviceptr address = 0;
    size_t size = 0;
    CUresult found = driver.cuModuleGetGlobal_v2(&address, &size, module, name);
    free(name);
    bool ok = found == CUDA_ERROR_NOT_FOUND ? ask_driver(kernel, facts, err)
                                            : driver_check(err, "cuModuleGetGlobal_v2", found) &&
                                                  read_record(address, size, facts, err);
    return ok || fail_while(err, "kernel \"%s\"", facts->symbol);
}

bool reflect_module(CUmodule module, kernel_facts **kernels, size_t *count, falx_error **err) {
    if (!driver.cuModuleEnumerateFunctions)
        return fail(err, FALX_UNSUPPORTED,
                    "loading PTX or a cubin needs a driver for CUDA 12.4, and this is for %s",
                    driver.version);
    unsigned total = 0;
    if (!CU(err, cuModuleGetFunctionCount, &total, module)) return false;
    CUfunction *functions = (CUfunction *)calloc(total + 1, sizeof(CUfunction));
    kernel_facts *facts = calloc(total + 1, sizeof *facts);
    bool ok = (functions && facts) || fail_memory(err);
    ok = ok && (!total || CU(err, cuModuleEnumerateFunctions, functions, total, module));
    size_t named = 0;
    for (unsigned i = 0; ok && i < total; i++) {
        ok = reflect_kernel(module, functions[i], &facts[named], err);
        named += facts[named].name != NULL;
    }
    free((void *)functions);
    if (!ok) {
        reflection_free(facts, total);
        return false;
    }
    *kernels = facts;
    *count = named;
    return true;
}

void reflection_free(kernel_facts *kernels, size_t count) {
    for (size_t i = 0; kernels && i < count; i++) {
        free((void *)kernels[i].name);
        free(kernels[i].parameters);
    }
    free(kernels);
}
