/* Modules and kernels. SPIR-V goes to falx's compiler and runs as on the CPU device, through a
 * private copy of those parts of the library. A native binary is an ELF header and then SPIR-V. */
#include <elf.h>

#include "backends/cpu/cpu.h"
#include "core/print.h"
#include "core/program/child.h"
#include "level_zero/driver/internal.h"

typedef struct build {
    arena memory;
    product made;
    native_module *code;
    allocation **variables;
} build;

typedef struct module {
    entity base;
    gpu *gpu;
    blob spirv;
    build own;
    build linked; /* with those that it imports from, which then have variables of their own */
    bool is_linked;
} module;

typedef struct build_log {
    entity base;
    char *text;
} build_log;

static const build *current(const module *m) { return m->is_linked ? &m->linked : &m->own; }

static void write_log(const char *text, ze_module_build_log_handle_t *made) {
    if (!made) return;
    build_log *log = CREATE(build_log, NULL);
    log->text = duplicate(text, strlen(text));
    *made = (ze_module_build_log_handle_t)log;
}

/* Builds the first module, with what it imports from the others. */
static bool compile(module *const *modules, uint32_t count, uint32_t flags, build *b,
                    ze_module_build_log_handle_t *log) {
    unit *units = zeroed(count * sizeof *units);
    for (uint32_t i = 0; i < count; i++)
        units[i] = (unit){FORMAT_SPIRV, "module", "", .code = modules[i]->spirv};
    request asked = {cpu_host_target(), flags, &(part){units, count, .shares_constants = true}, 1};
    answer reply = {0};
    falx_error *error = NULL;
    pthread_mutex_unlock(&guard);
    if (child_ask(&asked, &b->memory, &reply, &error) && reply.made.code.bytes)
        b->code = cpu_modules.load(NULL, &(code_span){reply.made.code.data, reply.made.code.bytes},
                                   1, &error);
    pthread_mutex_lock(&guard);
    free(units);
    write_log(error ? falx_error_message(error) : "", log);
    if (!error_move(NULL, error)) return arena_free(&b->memory), false;

    b->made = reply.made;
    b->variables = (allocation **)zeroed(b->made.variable_count * sizeof(allocation *));
    for (uint32_t i = 0; i < b->made.variable_count; i++) {
        const variable_facts *v = &b->made.variables[i];
        size_t bytes = 0;
        if (*v->storage && v->exported)
            b->variables[i] = allocation_borrow(
                modules[0], cpu_modules.variable(b->code, v->storage, &bytes, NULL), v->bytes,
                ZE_MEMORY_TYPE_DEVICE, modules[0]->gpu);
    }
    return true;
}

static void discard(build *b) {
    for (uint32_t i = 0; i < b->made.variable_count; i++)
        if (b->variables[i]) allocation_destroy(b->variables[i]);
    if (b->code) cpu_modules.unload(b->code);
    free((void *)b->variables);
    arena_free(&b->memory);
}

static void module_destroy(module *m) {
    discard(&m->own);
    discard(&m->linked);
    entity_destroy(m);
    free(m->spirv.data);
}

static Elf64_Ehdr header_for(const gpu *g) {
    return (Elf64_Ehdr){ELFMAG, ET_REL, EM_INTELGT, .e_flags = g->integrated};
}

/* As on Intel's GPUs, a module with unresolved symbols is accepted. */
ze_result_t zeModuleCreate(ze_context_handle_t handle, ze_device_handle_t device,
                           const ze_module_desc_t *desc, ze_module_handle_t *made,
                           ze_module_build_log_handle_t *log) {
    ENTER();
    Elf64_Ehdr header = header_for(CHECKED(gpu, device));
    size_t skip = desc->format == ZE_MODULE_FORMAT_NATIVE ? sizeof header : 0;
    REFUSE_UNLESS(desc->inputSize > skip && memcmp(desc->pInputModule, &header, skip) == 0,
                  INVALID_NATIVE_BINARY);
    REFUSE_UNLESS(!desc->pNext && !desc->pConstants, UNSUPPORTED_FEATURE);
    module *m = CREATE(module, CHECKED(context, handle));
    m->gpu = (gpu *)device;
    m->spirv = (blob){duplicate(desc->pInputModule + skip, desc->inputSize - skip),
                      desc->inputSize - skip};
    if (!compile(&m, 1, REQUEST_OPEN_SYMBOLS, &m->own, log)) {
        module_destroy(m);
        return skip ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    *made = (ze_module_handle_t)m;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleDestroy(ze_module_handle_t handle) {
    ENTER_SURELY();
    module_destroy(CHECKED(module, handle));
    return verdict;
}

ze_result_t zeModuleDynamicLink(uint32_t count, ze_module_handle_t *handles,
                                ze_module_build_log_handle_t *log) {
    ENTER();
    module **modules = (module **)duplicate((void *)handles, count * sizeof(module *));
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        module *m = CHECKED(module, modules[i]);
        if (!current(m)->made.import_count) continue;
        modules[i] = modules[0];
        modules[0] = m;
        ze_module_build_log_handle_t said = NULL;
        ok = m->is_linked = compile(modules, count, 0, &m->linked, &said);
        if (!ok) write_log(((build_log *)said)->text, log);
        free(((build_log *)said)->text);
        entity_destroy(said);
    }
    free((void *)modules);
    if (ok) write_log("", log);
    return ok ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
}

/* The two calls that a text or binary is fetched with. */
static void give_bytes(const void *data, size_t total, size_t *bytes, void *to) {
    if (to) memcpy(to, data, MIN(*bytes, total));
    else *bytes = total;
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t handle, size_t *bytes,
                                      char *text) {
    ENTER();
    const build_log *log = CHECKED(build_log, handle);
    give_bytes(log->text, strlen(log->text) + 1, bytes, text);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t handle) {
    ENTER_SURELY();
    entity_destroy(CHECKED(build_log, handle));
    free(((build_log *)handle)->text);
    return verdict;
}

ze_result_t zeModuleGetNativeBinary(ze_module_handle_t handle, size_t *bytes, uint8_t *binary) {
    ENTER();
    const module *m = CHECKED(module, handle);
    Elf64_Ehdr header = header_for(m->gpu);
    char *whole = zeroed(sizeof header + m->spirv.bytes);
    memcpy(mempcpy(whole, &header, sizeof header), m->spirv.data, m->spirv.bytes);
    give_bytes(whole, sizeof header + m->spirv.bytes, bytes, binary);
    free(whole);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetProperties(ze_module_handle_t handle, ze_module_properties_t *p) {
    ENTER();
    p->flags = CHECKED(module, handle)->own.made.import_count ? ZE_MODULE_PROPERTY_FLAG_IMPORTS : 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetKernelNames(ze_module_handle_t handle, uint32_t *count, const char **names) {
    ENTER();
    const product *made = &CHECKED(module, handle)->own.made;
    *count = *count ? MIN(*count, made->kernel_count) : made->kernel_count;
    for (uint32_t i = 0; names && i < *count; i++) names[i] = made->kernels[i].name;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetGlobalPointer(ze_module_handle_t handle, const char *name, size_t *bytes,
                                     void **address) {
    ENTER();
    const build *b = current(CHECKED(module, handle));
    for (uint32_t i = 0; i < b->made.variable_count; i++) {
        if (!b->variables[i] || strcmp(b->made.variables[i].name, name) != 0) continue;
        if (bytes) *bytes = b->variables[i]->bytes;
        if (address) *address = b->variables[i]->start;
        return ZE_RESULT_SUCCESS;
    }
    return ZE_RESULT_ERROR_INVALID_GLOBAL_NAME;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

ze_result_t zeKernelCreate(ze_module_handle_t handle, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *made) {
    ENTER();
    module *m = CHECKED(module, handle);
    const build *b = current(m);
    REFUSE_UNLESS(!b->made.import_count, INVALID_MODULE_UNLINKED);
    const kernel_facts *facts = b->made.kernels, *end = facts + b->made.kernel_count;
    while (facts < end && strcmp(facts->name, desc->pKernelName) != 0) facts++;
    REFUSE_UNLESS(facts < end, INVALID_KERNEL_NAME);
    kernel *k = CREATE(kernel, m);
    *k = (kernel){k->base,
                  m->gpu,
                  {*facts},
                  {.packed = zeroed(facts->argument_bytes)},
                  zeroed(facts->parameter_count),
                  (const allocation **)zeroed(facts->parameter_count * sizeof(allocation *))};
    REQUIRE(cpu_modules.bind(b->code, &k->code, NULL), "a kernel has no code");
    *made = (ze_kernel_handle_t)k;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t handle) {
    ENTER_SURELY();
    kernel *k = CHECKED(kernel, handle);
    entity_destroy(k);
    free(k->state.packed);
    free(k->is_set);
    free((void *)k->named);
    return verdict;
}

ze_result_t zeKernelGetName(ze_kernel_handle_t handle, size_t *bytes, char *name) {
    ENTER();
    const char *own = CHECKED(kernel, handle)->code.facts.name;
    give_bytes(own, strlen(own) + 1, bytes, name);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t handle, ze_kernel_properties_t *p) {
    ENTER();
    const kernel_facts *f = &CHECKED(kernel, handle)->code.facts;
    REFUSE_UNLESS(p->stype == ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, INVALID_ARGUMENT);
    *p = (ze_kernel_properties_t){p->stype,
                                  p->pNext,
                                  f->parameter_count,
                                  f->required_group_size[0],
                                  f->required_group_size[1],
                                  f->required_group_size[2],
                                  .maxSubgroupSize = f->sub_group_size,
                                  .maxNumSubgroups = MAX_GROUP_SIZE / f->sub_group_size,
                                  .localMemSize = (uint32_t)f->local_bytes,
                                  .privateMemSize = (uint32_t)f->private_bytes};
    return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(const kernel *k, char *packed, uint32_t index, size_t bytes,
                         const void *value) {
    REFUSE_UNLESS(index < k->code.facts.parameter_count, INVALID_KERNEL_ARGUMENT_INDEX);
    const falx_parameter *p = &k->code.facts.parameters[index];
    bool local = p->type == FALX_TYPE_LOCAL;
    REFUSE_UNLESS(local ? bytes && !value : bytes == p->bytes, INVALID_KERNEL_ARGUMENT_SIZE);
    if (local || value) memcpy(packed + p->offset, local ? &bytes : value, p->bytes);
    else memset(packed + p->offset, 0, p->bytes);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t handle, uint32_t index, size_t bytes,
                                     const void *value) {
    ENTER();
    kernel *k = CHECKED(kernel, handle);
    ze_result_t result = set_argument(k, k->state.packed, index, bytes, value);
    if (result) return result;
    k->is_set[index] = true;
    void *pointer = NULL;
    if (value && k->code.facts.parameters[index].type == FALX_TYPE_POINTER)
        memcpy((void *)&pointer, value, sizeof pointer);
    k->named[index] = allocation_at(pointer);
    return ZE_RESULT_SUCCESS;
}

ze_result_t check_group_size(const kernel *k, const uint32_t size[3]) {
    const uint32_t *required = k->code.facts.required_group_size;
    uint64_t items = (uint64_t)size[0] * size[1] * size[2];
    REFUSE_UNLESS(items && items <= MAX_GROUP_SIZE &&
                      (!required[0] || memcmp(size, required, 3 * sizeof *size) == 0),
                  INVALID_GROUP_SIZE_DIMENSION);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z) {
    ENTER();
    kernel *k = CHECKED(kernel, handle);
    const uint32_t size[] = {x, y, z};
    ze_result_t result = check_group_size(k, size);
    if (!result) memcpy(k->state.size, size, sizeof size);
    return result;
}

ze_result_t zeKernelSetGlobalOffsetExp(ze_kernel_handle_t handle, uint32_t x, uint32_t y,
                                       uint32_t z) {
    ENTER();
    const uint32_t offset[] = {x, y, z};
    memcpy(CHECKED(kernel, handle)->state.offset, offset, sizeof offset);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t handle,
                                      ze_kernel_indirect_access_flags_t flags) {
    ENTER();
    CHECKED(kernel, handle)->state.indirect = flags & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
    return ZE_RESULT_SUCCESS;
}

/* A launch has no number of dimensions, so it is that of the sizes above one. */
static grid grid_of(const launch_state *state) {
    const ze_group_count_t *n = &state->groups;
    grid g = {.group_count = {n->groupCountX, n->groupCountY, n->groupCountZ}, .dimensions = 1};
    for (uint32_t d = 0; d < 3; d++) {
        g.local_size[d] = state->size[d];
        g.global_offset[d] = state->offset[d];
        g.global_size[d] = g.group_count[d] * state->size[d];
        if (g.global_size[d] > 1) g.dimensions = d + 1;
    }
    return g;
}

void kernel_run(const kernel *k, const launch_state *state) {
    const kernel_facts *facts = &k->code.facts;
    command c = {COMMAND_LAUNCH, facts->argument_bytes, state->packed,
                 .launch = {&k->code, grid_of(state)}};
    for (uint32_t i = 0; i < facts->parameter_count; i++) {
        if (facts->parameters[i].type != FALX_TYPE_LOCAL) continue;
        char *slot = state->packed + facts->parameters[i].offset;
        uint64_t bytes = 0, offset = align_up(c.launch.local_bytes, LOCAL_ALIGNMENT);
        memcpy(&bytes, slot, sizeof bytes);
        memcpy(slot, &offset, sizeof offset);
        c.launch.local_bytes = offset + bytes;
    }
    REQUIRE(c.launch.local_bytes + facts->local_bytes <= 64 * KIB, "too much local memory");
    void *printed = c.launch.grid.print_buffer =
        command_prints(&c) ? zeroed(PRINT_BUFFER_BYTES) : NULL;
    if (printed) print_buffer_reset(printed);
    REQUIRE(command_run(&c, NULL), "a kernel could not run");
    if (printed) print_buffer_flush(printed, stdout);
    free(printed);
}
