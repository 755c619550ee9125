/* Programs. One of Unified Runtime's belongs to a context, and is one of falx's for each device. */
#include "door.h"

static ur_program_handle_t program_new(ur_context_handle_t context) {
    ur_program_handle_t program =
        calloc(1, sizeof *program + context->device_count * sizeof(void *));
    if (!program) return NULL;
    program->references = 1;
    urContextRetain(program->context = context);
    return program;
}

static ur_result_t destroy_program(ur_program_handle_t program) {
    for (uint32_t i = 0; i < program->context->device_count; i++) {
        assertions_forget(program->programs[i]);
        falx_program_release(program->programs[i]);
    }
    urContextRelease(program->context);
    free(program->options);
    free(program->il);
    free(program);
    return UR_RESULT_SUCCESS;
}

COUNTED(urProgramRetain, urProgramRelease, ur_program_handle_t, destroy_program)

static falx_program_state state_of(falx_program *program) {
    return program ? falx_program_get_state(program, NULL) : 0;
}

int executable_index(ur_program_handle_t program, ur_device_handle_t device) {
    for (; device; device = device->parent) {
        int i = context_index(program->context, device);
        if (i >= 0 && state_of(program->programs[i]) == FALX_PROGRAM_EXECUTABLE) return i;
    }
    return -1;
}

static ur_result_t check_devices(ur_context_handle_t context, uint32_t count,
                                 const ur_device_handle_t *devices) {
    POINTERS(devices);
    REQUIRE(count, INVALID_SIZE);
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(context_index(context, devices[i]) >= 0, INVALID_DEVICE);
    return UR_RESULT_SUCCESS;
}

/* ---- Creating -------------------------------------------------------------------------------- */

static ur_result_t check_properties(const ur_program_properties_t *properties) {
    POINTERS(!properties || !properties->count || properties->pMetadatas);
    REQUIRE(!properties || properties->count || !properties->pMetadatas, INVALID_SIZE);
    return UR_RESULT_SUCCESS;
}

static void add_code(ur_program_handle_t program, int index, falx_program_desc desc,
                     falx_error **err) {
    ur_context_handle_t context = program->context;
    desc.struct_size = sizeof desc;
    desc.context = context->context;
    desc.flags = FALX_BUILD_KERNELS_APART;
    if (!program->programs[index])
        program->programs[index] = falx_program_create(context->devices[index]->device, &desc, err);
}

static ur_result_t deliver(ur_program_handle_t program, falx_error *error,
                           ur_program_handle_t *handle) {
    if (error) destroy_program(program);
    else *handle = program;
    return RESULT(error, INVALID_BINARY);
}

ur_result_t program_create(ur_context_handle_t context, falx_program_desc desc,
                           ur_program_handle_t *handle) {
    ur_program_handle_t program = program_new(context);
    ALLOCATED(program);
    falx_error *err = NULL;
    if (desc.code && (program->il = malloc(desc.code_bytes)))
        memcpy(program->il, desc.code, program->il_bytes = desc.code_bytes);
    else if (desc.code) falx_error_set(&err, FALX_NO_MEMORY, "out of memory");
    for (uint32_t i = 0; i < context->device_count; i++) add_code(program, (int)i, desc, &err);
    return deliver(program, err, handle);
}

ur_result_t urProgramCreateWithIL(ur_context_handle_t context, const void *code, size_t bytes,
                                  const ur_program_properties_t *properties,
                                  ur_program_handle_t *handle) {
    HANDLES(context);
    POINTERS(code && handle);
    TRY(check_properties(properties));
    REQUIRE(bytes, INVALID_SIZE);
    return program_create(context, (falx_program_desc){.code = code, .code_bytes = bytes}, handle);
}

ur_result_t urProgramCreateWithBinary(ur_context_handle_t context, uint32_t count,
                                      ur_device_handle_t *devices, size_t *sizes,
                                      const uint8_t **binaries,
                                      const ur_program_properties_t *properties,
                                      ur_program_handle_t *handle) {
    HANDLES(context);
    POINTERS(sizes && binaries && handle);
    TRY(check_properties(properties));
    TRY(check_devices(context, count, devices));
    ur_program_handle_t program = program_new(context);
    ALLOCATED(program);
    falx_error *err = NULL;
    for (uint32_t i = 0; i < count; i++)
        add_code(program, context_index(context, devices[i]),
                 (falx_program_desc){.code = binaries[i], .code_bytes = sizes[i]}, &err);
    return deliver(program, err, handle);
}

ur_result_t urProgramSetSpecializationConstants(ur_program_handle_t program, uint32_t count,
                                                const ur_specialization_constant_info_t *list) {
    HANDLES(program);
    POINTERS(list);
    REQUIRE(count, INVALID_SIZE);
    falx_error *err = NULL;
    for (const ur_specialization_constant_info_t *c = list; c < list + count; c++) {
        for (uint32_t i = 0; i < program->context->device_count; i++) {
            falx_program *own = program->programs[i];
            if (!own || falx_program_set_constant(own, c->id, c->pValue, c->size, &err)) continue;
            return falx_program_constant_size(own, c->id, NULL) ? RESULT(err, INVALID_VALUE)
                                                                : RESULT(err, INVALID_SPEC_ID);
        }
    }
    return UR_RESULT_SUCCESS;
}

/* ---- Building -------------------------------------------------------------------------------- */

/* libsycl shows the log only for a build or link failure, and would take "unsupported" to mean that
 * the entry point is. */
static ur_result_t build_result(falx_error *error, ur_result_t failure) {
    falx_code code = falx_error_code(error);
    ur_result_t result = RESULT(error, ADAPTER_SPECIFIC);
    return code == FALX_BUILD || code == FALX_UNSUPPORTED ? failure : result;
}

static ur_result_t advance(bool (*step)(falx_program *, const char *, falx_error **),
                           falx_program_state goal, ur_program_handle_t program, uint32_t count,
                           const ur_device_handle_t *devices, const char *options) {
    HANDLES(program);
    TRY(check_devices(program->context, count, devices));
    free(program->options);
    ALLOCATED(program->options = strdup(options ? options : ""));
    falx_error *err = NULL;
    for (uint32_t i = 0; i < count && !err; i++) {
        int index = context_index(program->context, devices[i]);
        falx_program *own = program->programs[index];
        REQUIRE(own, INVALID_PROGRAM);
        if (state_of(own) != goal) step(own, options, &err);
        if (goal == FALX_PROGRAM_EXECUTABLE) assertions_watch(program, index, &err);
    }
    return build_result(err, UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE);
}

ur_result_t program_build(ur_program_handle_t program, uint32_t count, ur_device_handle_t *devices,
                          const char *options) {
    return advance(falx_program_build, FALX_PROGRAM_EXECUTABLE, program, count, devices, options);
}

ur_result_t program_compile(ur_program_handle_t program, uint32_t count,
                            ur_device_handle_t *devices, const char *options) {
    return advance(falx_program_compile, FALX_PROGRAM_OBJECT, program, count, devices, options);
}

/* A link that fails still gives a program, for its log. */
ur_result_t program_link(ur_context_handle_t context, uint32_t device_count,
                         ur_device_handle_t *devices, uint32_t count,
                         const ur_program_handle_t *inputs, const char *options,
                         ur_program_handle_t *handle) {
    if (handle) *handle = NULL;
    HANDLES(context);
    POINTERS(inputs && handle);
    REQUIRE(count, INVALID_SIZE);
    TRY(check_devices(context, device_count, devices));
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(inputs[i] && inputs[i]->context == context, INVALID_PROGRAM);
    REQUIRE(!options || !strstr(options, "-create-library"), UNSUPPORTED_FEATURE);

    falx_program **objects = calloc(count, sizeof(falx_program *));
    ur_program_handle_t program = objects ? program_new(context) : NULL;
    falx_error *err = NULL;
    for (uint32_t d = 0; program && d < device_count; d++) {
        int index = context_index(context, devices[d]);
        for (uint32_t i = 0; i < count; i++) objects[i] = inputs[i]->programs[index];
        if (program->programs[index]) continue;
        program->programs[index] =
            falx_program_link(FALX_DESC(falx_link_desc, .inputs = objects, .input_count = count,
                                        .flags = FALX_BUILD_KERNELS_APART),
                              &err);
        assertions_watch(program, index, &err);
    }
    free(objects);
    ALLOCATED(*handle = program);
    return build_result(err, UR_RESULT_ERROR_PROGRAM_LINK_FAILURE);
}

ur_result_t urProgramBuild(ur_context_handle_t context, ur_program_handle_t program,
                           const char *options) {
    HANDLES(context);
    return program_build(program, context->device_count, context->devices, options);
}

ur_result_t urProgramCompile(ur_context_handle_t context, ur_program_handle_t program,
                             const char *options) {
    HANDLES(context);
    return program_compile(program, context->device_count, context->devices, options);
}

ur_result_t urProgramLink(ur_context_handle_t context, uint32_t count,
                          const ur_program_handle_t *inputs, const char *options,
                          ur_program_handle_t *handle) {
    if (handle) *handle = NULL;
    HANDLES(context);
    return program_link(context, context->device_count, context->devices, count, inputs, options,
                        handle);
}

/* ---- Queries --------------------------------------------------------------------------------- */

/* falx has no calls through pointers. */
ur_result_t urProgramGetFunctionPointer(ur_device_handle_t device, ur_program_handle_t program,
                                        const char *name, void **pointer) {
    HANDLES(device && program);
    POINTERS(name && pointer);
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ur_result_t urProgramGetGlobalVariablePointer(ur_device_handle_t device,
                                              ur_program_handle_t program, const char *name,
                                              size_t *bytes, void **pointer) {
    HANDLES(device && program);
    POINTERS(name && pointer);
    int index = executable_index(program, device);
    REQUIRE(index >= 0, INVALID_PROGRAM_EXECUTABLE);
    falx_error *err = NULL;
    size_t size = 0;
    *pointer = falx_program_variable(program->programs[index], name, &size, &err);
    if (bytes) *bytes = size;
    return RESULT(err, INVALID_VALUE);
}

/* For binaries, `out` holds where each device's goes. */
static ur_result_t answer_binaries(ur_program_handle_t program, bool sizes, QUERY) {
    uint32_t count = program->context->device_count;
    TRY(answer(NULL, 0, room, out, needed));
    REQUIRE(!out || room >= count * sizeof(size_t), INVALID_SIZE);
    if (needed) *needed = count * sizeof(size_t);
    falx_error *err = NULL;
    for (uint32_t i = 0; out && i < count; i++) {
        size_t bytes = 0;
        falx_error *refusal = NULL;
        const void *binary = falx_program_binary(program->programs[i], &bytes, &refusal);
        keep_shortage(&err, refusal);
        if (sizes) ((size_t *)out)[i] = bytes;
        else if (bytes && ((void **)out)[i]) memcpy(((void **)out)[i], binary, bytes);
    }
    return RESULT(err, INVALID_PROGRAM);
}

static ur_result_t answer_names(falx_kernel *const *kernels, size_t count, QUERY) {
    size_t bytes = 1;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(falx_kernel_describe(kernels[i], NULL)->name) + 1;
    char *text = calloc(bytes, 1), *end = text;
    ALLOCATED(text);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? ";" : ""), falx_kernel_describe(kernels[i], NULL)->name);
    ur_result_t result = TEXT(text);
    free(text);
    return result;
}

static ur_result_t answer_kernels(ur_program_handle_t program, bool names, QUERY) {
    falx_program *built = NULL;
    for (uint32_t i = 0; i < program->context->device_count; i++)
        if (state_of(program->programs[i]) == FALX_PROGRAM_EXECUTABLE) built = program->programs[i];
    REQUIRE(built, INVALID_PROGRAM_EXECUTABLE);
    falx_error *err = NULL;
    size_t count = falx_program_kernels(built, NULL, 0, &err);
    TRY(RESULT(err, INVALID_PROGRAM_EXECUTABLE));
    if (!names) return U64(count);

    falx_kernel **kernels = calloc(count + 1, sizeof(falx_kernel *));
    ALLOCATED(kernels);
    count = falx_program_kernels(built, kernels, count, &err);
    ur_result_t result = err ? RESULT(err, INVALID_PROGRAM_EXECUTABLE)
                             : answer_names(kernels, count, room, out, needed);
    free(kernels);
    return result;
}

ur_result_t urProgramGetInfo(ur_program_handle_t program, ur_program_info_t name, QUERY) {
    HANDLES(program);
    switch (name) {
    case UR_PROGRAM_INFO_REFERENCE_COUNT: return U32(program->references);
    case UR_PROGRAM_INFO_CONTEXT: return HANDLE(program->context);
    case UR_PROGRAM_INFO_NUM_DEVICES: return U32(program->context->device_count);
    case UR_PROGRAM_INFO_DEVICES:
        return urContextGetInfo(program->context, UR_CONTEXT_INFO_DEVICES, room, out, needed);
    case UR_PROGRAM_INFO_IL: return BYTES(program->il, program->il_bytes);
    case UR_PROGRAM_INFO_BINARY_SIZES:
    case UR_PROGRAM_INFO_BINARIES:
        return answer_binaries(program, name == UR_PROGRAM_INFO_BINARY_SIZES, room, out, needed);
    case UR_PROGRAM_INFO_NUM_KERNELS:
    case UR_PROGRAM_INFO_KERNEL_NAMES:
        return answer_kernels(program, name == UR_PROGRAM_INFO_KERNEL_NAMES, room, out, needed);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}

ur_result_t urProgramGetBuildInfo(ur_program_handle_t program, ur_device_handle_t device,
                                  ur_program_build_info_t name, QUERY) {
    static const struct {
        ur_program_build_status_t status;
        ur_program_binary_type_t type;
    } states[] = {
        [FALX_PROGRAM_NATIVE] = {UR_PROGRAM_BUILD_STATUS_NONE, UR_PROGRAM_BINARY_TYPE_EXECUTABLE},
        [FALX_PROGRAM_OBJECT] = {UR_PROGRAM_BUILD_STATUS_SUCCESS,
                                 UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT},
        [FALX_PROGRAM_EXECUTABLE] = {UR_PROGRAM_BUILD_STATUS_SUCCESS,
                                     UR_PROGRAM_BINARY_TYPE_EXECUTABLE},
        [FALX_PROGRAM_FAILED] = {UR_PROGRAM_BUILD_STATUS_ERROR, UR_PROGRAM_BINARY_TYPE_NONE},
    };
    HANDLES(program && device);
    int index = context_index(program->context, device);
    REQUIRE(index >= 0, INVALID_DEVICE);
    falx_program *own = program->programs[index];
    const char *log = own ? falx_program_log(own) : "";
    const char *options = program->options ? program->options : "";
    switch (name) {
    case UR_PROGRAM_BUILD_INFO_STATUS: return U32(states[state_of(own)].status);
    case UR_PROGRAM_BUILD_INFO_BINARY_TYPE: return U32(states[state_of(own)].type);
    case UR_PROGRAM_BUILD_INFO_OPTIONS: return TEXT(options);
    case UR_PROGRAM_BUILD_INFO_LOG: return TEXT(log);
    default: return UR_RESULT_ERROR_INVALID_ENUMERATION;
    }
}
