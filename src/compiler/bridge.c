/* Stand-ins for stages that are not written yet. */
#include "compiler/stages.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK LLVMModuleRef spirv_read(LLVMContextRef context, const void *code, size_t bytes,
                              const spec_constant *constants, size_t constant_count,
                              falx_error **err) {
    error_format(err, FALX_UNSUPPORTED, "spirv_read is missing");
    return NULL;
}
WEAK bool spirv_write(LLVMModuleRef module, FILE *out, falx_error **err) {
    return fail(err, FALX_UNSUPPORTED, "spirv_write is missing");
}
WEAK bool builtins_link(LLVMModuleRef module, target goal, falx_error **err) { return true; }
WEAK bool cpu_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
                    FILE *out, falx_error **err) {
    return fail(err, FALX_UNSUPPORTED, "cpu_write is missing");
}
WEAK bool ptx_write(LLVMModuleRef module, target goal, kernel_facts *kernels, size_t kernel_count,
                    FILE *out, falx_error **err) {
    return fail(err, FALX_UNSUPPORTED, "ptx_write is missing");
}
