#include "modules.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

blob filtered(const char *command, blob input) {
    int file = memfd_create("input", 0);
    assert_true(write_all(file, input.data, input.bytes));
    /* NOLINTNEXTLINE(bugprone-command-processor) */
    FILE *pipe = popen(test_format("%s < /dev/fd/%d", command, file), "r");
    if (!pipe) abort();
    blob output = {0};
    assert_true(blob_read(&output, fileno(pipe), GIB));
    close(file);
    test_keep(output.data, free);
    assert_int_equal(pclose(pipe), 0);
    return output;
}

static blob as_blob(const char *text) { return (blob){(char *)text, strlen(text)}; }

const char *sample(const char *name) {
    blob text = {0};
    assert_true(blob_read_path(&text, test_format("spirv/%s", name), MIB));
    return test_keep(text.data, free);
}

static const char *or_nothing(const char *text) { return text ? text : ""; }

blob assembled(module_text text) {
    const char *whole = test_format(
        "OpCapability Addresses OpCapability Kernel OpCapability Linkage OpCapability Int64\n"
        "%%std = OpExtInstImport \"OpenCL.std\"\n"
        "OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %%k \"k\"\n"
        "%s\n%s\n%s\n%s\n"
        "%%k = OpFunction %%void None %%kernel_type\n"
        "%%out = OpFunctionParameter %%global_ulong %%in = OpFunctionParameter %%global_ulong\n"
        "%%start = OpLabel %%second = OpInBoundsPtrAccessChain %%global_ulong %%in %%1\n"
        "%%a = OpLoad %%ulong %%in %%b = OpLoad %%ulong %%second\n"
        "%s\nOpStore %%out %%r OpReturn OpFunctionEnd\n",
        or_nothing(text.annotations), sample("support/preamble.spvasm"), or_nothing(text.globals),
        or_nothing(text.functions), text.body ? text.body : "%r = OpCopyObject %ulong %a");
    return filtered("spirv-as --target-env spv1.4 -o - -", as_blob(whole));
}

blob translated(const char *source, const char *options, falx_build_flags flags) {
    const falx_translation *made = test_translate(
        FALX_DESC(falx_program_desc, .opencl_c = source, .options = options, .flags = flags),
        "spirv");
    return made ? (blob){(char *)made->code, made->code_bytes} : (blob){0};
}

blob from_clang(const char *source, const char *options) {
    return filtered(
        test_format("clang-22 --target=spirv64 -cl-std=CL2.0 %s -c -o - -xcl -", options),
        as_blob(source));
}

const char *disassembled(blob module) { return filtered("spirv-dis -", module).data; }

falx_program *built(blob module) {
    falx_program *program = falx_build(
        fixture.device,
        FALX_DESC(falx_program_desc, .code = module.data, .code_bytes = module.bytes), &err);
    return program ? test_keep_program(program) : NULL;
}

uint64_t result_of(falx_program *program, uint64_t a, uint64_t b) {
    uint64_t *words = test_alloc(FALX_MEMORY_SHARED, 3, sizeof *words);
    words[1] = a;
    words[2] = b;
    test_run(.kernel = falx_program_kernel(program, "k", &err), .global = {1},
             FALX_ARGS(falx_ptr(words), falx_ptr(words + 1)));
    return words[0];
}
