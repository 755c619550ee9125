/* The module as a whole, and the words that make it up. */
#include "compiler/spirv/write/writer.h"

/* The oldest version that has all that most kernels need, so that most drivers accept it. */
enum { VERSION_1_2 = 0x10200, VERSION_1_3 = 0x10300 };
enum { OPENCL_C_2_0 = 200000 };

spirv_id cannot_write(writer *w, const char *what) {
    error_format(&w->error, FALX_UNSUPPORTED, "\"%s\" uses %s, which cannot be written as SPIR-V",
                 w->function ? shown_name(w->function) : "a variable", what);
    return 0;
}

void append_word(writer *w, section to, size_t start, uint32_t word) {
    arrput(w->sections[to], word);
    w->sections[to][start] += 1U << SpvWordCountShift;
    if (section_end(w, to) - start > UINT16_MAX)
        cannot_write(w, "more than 65535 operands at once");
}

void append_string(writer *w, section to, size_t start, const char *text) {
    for (size_t at = 0, length = strlen(text); at <= length; at += sizeof(uint32_t)) {
        uint32_t word = 0;
        memcpy(&word, text + at, MIN(sizeof word, length - at));
        append_word(w, to, start, word);
    }
}

void emit(writer *w, section to, SpvOp op, const uint32_t *operands, size_t count) {
    size_t start = section_end(w, to);
    arrput(w->sections[to], 1U << SpvWordCountShift | op);
    for (size_t i = 0; i < count; i++) append_word(w, to, start, operands[i]);
}

spirv_id operation(writer *w, SpvOp op, LLVMTypeRef type, const uint32_t *operands, size_t count) {
    spirv_id result_type = type_id(w, type), id = new_id(w);
    size_t start = section_end(w, w->code);
    if (w->code == SECTION_GLOBALS)
        emit(w, w->code, SpvOpSpecConstantOp, WORDS(result_type, id, op));
    else emit(w, w->code, op, WORDS(result_type, id));
    for (size_t i = 0; i < count; i++) append_word(w, w->code, start, operands[i]);
    if (LLVMGetTypeKind(scalar_of(type)) == LLVMHalfTypeKind) need(w, SpvCapabilityFloat16);
    return id;
}

void need_extension(writer *w, const char *name) {
    const uint32_t *words = w->sections[SECTION_EXTENSIONS];
    size_t end = section_end(w, SECTION_EXTENSIONS);
    for (size_t at = 0; at < end; at += words[at] >> SpvWordCountShift)
        if (strcmp((const char *)(words + at + 1), name) == 0) return;
    emit(w, SECTION_EXTENSIONS, SpvOpExtension, NULL, 0);
    append_string(w, SECTION_EXTENSIONS, end, name);
}

void need(writer *w, SpvCapability capability) {
    static const struct {
        SpvCapability capability;
        const char *name;
    } extensions[] = {
        {SpvCapabilityAtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add"},
        {SpvCapabilityAtomicFloat64AddEXT, "SPV_EXT_shader_atomic_float_add"},
        {SpvCapabilityAtomicFloat32MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max"},
        {SpvCapabilityAtomicFloat64MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max"},
        {SpvCapabilityBitInstructions, "SPV_KHR_bit_instructions"},
        {SpvCapabilityGroupUniformArithmeticKHR, "SPV_KHR_uniform_group_instructions"},
        {SpvCapabilityLongConstantCompositeINTEL, "SPV_INTEL_long_composites"},
        {SpvCapabilitySubgroupShuffleINTEL, "SPV_INTEL_subgroups"},
        {SpvCapabilityUnstructuredLoopControlsINTEL, "SPV_INTEL_unstructured_loop_controls"},
    };
    for (size_t at = 1; at < section_end(w, SECTION_CAPABILITIES); at += 2)
        if (w->sections[SECTION_CAPABILITIES][at] == capability) return;
    emit(w, SECTION_CAPABILITIES, SpvOpCapability, WORDS(capability));
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (extensions[i].capability == capability) need_extension(w, extensions[i].name);
    if (capability >= SpvCapabilityGroupNonUniform &&
        capability <= SpvCapabilityGroupNonUniformQuad)
        w->version = VERSION_1_3;
}

void write_name(writer *w, spirv_id id, LLVMValueRef value) {
    size_t start = section_end(w, SECTION_NAMES);
    if (!*value_name(value)) return;
    emit(w, SECTION_NAMES, SpvOpName, WORDS(id));
    append_string(w, SECTION_NAMES, start, value_name(value));
}

void write_symbol(writer *w, spirv_id id, LLVMValueRef symbol) {
    write_name(w, id, symbol);
    if (is_private_symbol(symbol) || (LLVMIsAFunction(symbol) && is_kernel(symbol))) return;
    SpvLinkageType linkage = LLVMIsDeclaration(symbol) ? SpvLinkageTypeImport
                             : LLVMGetLinkage(symbol) == LLVMExternalLinkage
                                 ? SpvLinkageTypeExport
                                 : SpvLinkageTypeLinkOnceODR;
    if (linkage == SpvLinkageTypeLinkOnceODR) need_extension(w, "SPV_KHR_linkonce_odr");
    size_t start = section_end(w, SECTION_DECORATIONS);
    decorate(w, id, SpvDecorationLinkageAttributes);
    append_string(w, SECTION_DECORATIONS, start, value_name(symbol));
    append_word(w, SECTION_DECORATIONS, start, linkage);
}

static bool write_sizes(writer *w, LLVMValueRef kernel, const char *kind, SpvExecutionMode mode) {
    LLVMValueRef sizes = global_metadata(kernel, kind);
    if (!sizes) return false;
    size_t start = section_end(w, SECTION_MODES);
    emit(w, SECTION_MODES, SpvOpExecutionMode, WORDS(function_id(w, kernel), mode));
    for (int i = 0; i < LLVMGetNumOperands(sizes); i++)
        append_word(w, SECTION_MODES, start,
                    (uint32_t)LLVMConstIntGetZExtValue(LLVMGetOperand(sizes, i)));
    return true;
}

static void write_entry_point(writer *w, LLVMValueRef kernel) {
    spirv_id id = function_id(w, kernel);
    size_t start = section_end(w, SECTION_ENTRY_POINTS);
    emit(w, SECTION_ENTRY_POINTS, SpvOpEntryPoint, WORDS(SpvExecutionModelKernel, id));
    append_string(w, SECTION_ENTRY_POINTS, start, value_name(kernel));
    for (ptrdiff_t i = 0; i < hmlen(w->builtin_variables); i++)
        append_word(w, SECTION_ENTRY_POINTS, start, w->builtin_variables[i].value);

    /* What the source allowed to be contracted is `mad` already. */
    if (!w->may_contract)
        emit(w, SECTION_MODES, SpvOpExecutionMode, WORDS(id, SpvExecutionModeContractionOff));
    write_sizes(w, kernel, "reqd_work_group_size", SpvExecutionModeLocalSize);
    write_sizes(w, kernel, "work_group_size_hint", SpvExecutionModeLocalSizeHint);
    if (write_sizes(w, kernel, "intel_reqd_sub_group_size", SpvExecutionModeSubgroupSize))
        need(w, SpvCapabilitySubgroupDispatch);
}

/* Built-ins without an instruction of their own, such as the atomics, are expanded as for any other
 * target. The rest lose their names first, and are known from then on by their declarations. */
static bool expand_builtins(writer *w) {
    FOR_EACH_FUNCTION(function, w->module) {
        if (find_builtin(w, function) && !LLVMGetIntrinsicID(function)) value_rename(function, "");
    }
    return builtins_link(w->module, (target){TARGET_CPU, CPU_SSE42}, &w->error) &&
           run_passes(w->module, "function(mem2reg)", NULL, &w->error);
}

static void write_module(writer *w) {
    need(w, SpvCapabilityKernel);
    need(w, SpvCapabilityAddresses);
    need(w, SpvCapabilityLinkage);
    w->opencl_set = new_id(w);
    emit(w, SECTION_ENVIRONMENT, SpvOpExtInstImport, WORDS(w->opencl_set));
    append_string(w, SECTION_ENVIRONMENT, 0, "OpenCL.std");
    emit(w, SECTION_ENVIRONMENT, SpvOpMemoryModel,
         WORDS(SpvAddressingModelPhysical64, SpvMemoryModelOpenCL));

    /* Without this, Intel's CPU runtime looks only among OpenCL 1.2's built-ins. */
    emit(w, SECTION_NAMES, SpvOpSource, WORDS(SpvSourceLanguageOpenCL_C, OPENCL_C_2_0));

    FOR_EACH_GLOBAL(variable, w->module) {
        if (!is_private_symbol(variable) && !LLVMIsDeclaration(variable) &&
            !starts_with(value_name(variable), "llvm."))
            variable_id(w, variable);
    }
    FOR_EACH_FUNCTION(function, w->module) {
        if (!LLVMIsDeclaration(function)) write_function(w, function);
    }
    FOR_EACH_FUNCTION(function, w->module) {
        if (!LLVMIsDeclaration(function) && is_kernel(function)) write_entry_point(w, function);
    }
}

bool spirv_write(LLVMModuleRef module, FILE *out, falx_error **err) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    writer w = {.context = context,
                .module = module,
                .code = SECTION_GLOBALS,
                .bound = 1,
                .version = VERSION_1_2,
                .i1 = LLVMInt1TypeInContext(context),
                .i8 = LLVMInt8TypeInContext(context),
                .i32 = LLVMInt32TypeInContext(context),
                .i64 = LLVMInt64TypeInContext(context)};
    /* OpenCL C's atomics take generic pointers, which Intel's CPU runtime refuses for them. */
    if (expand_builtins(&w) && infer_address_spaces(module, &w.error)) write_module(&w);

    uint32_t header[] = {SpvMagicNumber, w.version, 0, w.bound, 0};
    if (!w.error) fwrite(header, sizeof header, 1, out);
    for (section s = 0; s < SECTION_COUNT; s++) {
        if (!w.error && section_end(&w, s))
            fwrite(w.sections[s], sizeof(uint32_t), section_end(&w, s), out);
        arrfree(w.sections[s]);
    }
    hmfree(w.globals);
    hmfree(w.builtin_variables);
    hmfree(w.builtins);
    return error_move(err, w.error);
}
