/* Loading and linking PTX, cubins and fatbins. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/internal.h"

/* ---- Images ---------------------------------------------------------------------------------- */

/* The driver takes an image without its size, and trusts the sizes within it. */

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t body_bytes;
} fatbin_header;

static const char fatbin_magic[4] = {0x50, (char)0xed, 0x55, (char)0xba};

static bool lies_within(uint64_t offset, uint64_t length, size_t bytes) {
    return offset <= bytes && length <= bytes - offset;
}

static bool cubin_is_whole(const char *image, size_t bytes) {
    Elf64_Ehdr header;
    if (bytes < sizeof header) return false;
    memcpy(&header, image, sizeof header);
    if (header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shstrndx >= header.e_shnum ||
        !lies_within(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), bytes) ||
        !lies_within(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, bytes))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, image + header.e_shoff + i * sizeof section, sizeof section);
        /* Some of NVIDIA's own section types have a size and no contents. */
        bool stored = section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
        if (!lies_within(section.sh_offset, stored ? section.sh_size : 0, bytes)) return false;
    }
    return true;
}

static bool fatbin_is_whole(const char *image, size_t bytes) {
    fatbin_header header;
    if (bytes < sizeof header) return false;
    memcpy(&header, image, sizeof header);
    return lies_within(header.header_bytes, header.body_bytes, bytes);
}

static unsigned format_of(const code_span *code) {
    if (code->bytes < 4) return CU_JIT_INPUT_PTX;
    if (!memcmp(code->data, ELFMAG, SELFMAG)) return CU_JIT_INPUT_CUBIN;
    return memcmp(code->data, fatbin_magic, 4) ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_FATBINARY;
}

/* The driver would load one as it is, and leave a missing symbol unnamed. */
static bool is_relocatable(const code_span *code) {
    Elf64_Ehdr header = {0};
    memcpy(&header, code->data, MIN(code->bytes, sizeof header));
    return format_of(code) == CU_JIT_INPUT_CUBIN && header.e_type == ET_REL;
}

/* A copy that is aligned, and ends with the zero that PTX needs. */
static char *image_of(const code_span *code, falx_error **err) {
    unsigned format = format_of(code);
    if (format == CU_JIT_INPUT_CUBIN && !cubin_is_whole(code->data, code->bytes))
        return fail(err, FALX_BUILD, "the cubin is cut short or damaged"), NULL;
    if (format == CU_JIT_INPUT_FATBINARY && !fatbin_is_whole(code->data, code->bytes))
        return fail(err, FALX_BUILD, "the fatbin is cut short or damaged"), NULL;
    char *image = calloc(code->bytes + 1, 1);
    if (!image) return fail_memory(err), NULL;
    return memcpy(image, code->data, code->bytes);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Options that collect the driver's log. */
typedef struct jit_options {
    unsigned names[2];
    void *values[2];
    char log[8 * KIB];
} jit_options;

static bool load_image(CUmodule *module, const void *image, jit_options *jit, falx_error **err) {
    return CU(err, cuModuleLoadDataEx, module, image, COUNT_OF(jit->names), jit->names,
              jit->values);
}

static bool load_one(CUmodule *module, const code_span *code, jit_options *jit, falx_error **err) {
    char *image = image_of(code, err);
    bool ok = image && load_image(module, image, jit, err);
    free(image);
    return ok;
}

static bool load_linked(CUmodule *module, const code_span *pieces, size_t count, jit_options *jit,
                        falx_error **err) {
    CUlinkState link;
    if (!CU(err, cuLinkCreate_v2, COUNT_OF(jit->names), jit->names, jit->values, &link))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        unsigned format = format_of(&pieces[i]);
        size_t bytes = pieces[i].bytes + (format == CU_JIT_INPUT_PTX);
        char *image = image_of(&pieces[i], err);
        ok = image && CU(err, cuLinkAddData_v2, link, format, image, bytes, "input", 0, NULL, NULL);
        if (!ok) error_prefix(err, "input %zu", i);
        free(image);
    }
    void *cubin = NULL;
    size_t bytes = 0;
    ok = ok && CU(err, cuLinkComplete, link, &cubin, &bytes) &&
         CU(err, cuModuleLoadDataEx, module, cubin, 0, NULL, NULL);
    driver.cuLinkDestroy(link);
    return ok;
}

static bool load_pieces(CUmodule *module, const code_span *pieces, size_t count, falx_error **err) {
    jit_options jit = {.names = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
                       .values = {jit.log, (void *)(sizeof jit.log - 1)}};
    falx_error *cause = NULL;
    if (count == 1 && !is_relocatable(pieces) ? load_one(module, pieces, &jit, &cause)
                                              : load_linked(module, pieces, count, &jit, &cause))
        return true;
    if (!jit.log[0]) return error_move(err, cause);
    /* The linker gives codes such as "unknown error", and the log says what is wrong. */
    error_format(err, FALX_BUILD, "%s\n%s", falx_error_message(cause), jit.log);
    falx_error_free(cause);
    return false;
}

static native_module *load(native_context *native, const code_span *pieces, size_t count,
                           falx_error **err) {
    cuda_module *module = calloc(1, sizeof *module);
    if (!module) return fail_memory(err), NULL;
    module->context = (cuda_context *)native;
    if (context_enter(module->context, err)) {
        bool loaded = load_pieces(&module->handle, pieces, count, err);
        if (loaded) launchers_open(module->context);
        if (context_leave(loaded)) return (native_module *)module;
    }
    free(module);
    return NULL;
}

static void unload(native_module *native) {
    cuda_module *module = (cuda_module *)native;
    if (module->origin != ORIGIN_KEPT && context_enter(module->context, NULL)) {
        launchers_forget_module(module);
        context_leave(CU(NULL, cuModuleUnload, module->handle));
    }
    reflection_free(module->kernels, module->kernel_count);
    free(module);
}

/* ---- Symbols --------------------------------------------------------------------------------- */

typedef struct entry_point {
    CUfunction handle;
    int threads, shared, stack;
} entry_point;

static bool entry_load(const cuda_module *module, const char *symbol, entry_point *entry,
                       falx_error **err) {
    if (!kernel_load(module->handle, symbol, &entry->handle, err)) return false;
#define GET(field, name) CU(err, cuFuncGetAttribute, &entry->field, name, entry->handle)
    /* A launch gets more than 48 KiB only if its kernel has opted in. */
    return GET(threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) &&
           GET(shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) &&
           GET(stack, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) &&
           CU(err, cuFuncSetAttribute, entry->handle,
              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              (int)module->context->device->local_bytes - entry->shared);
}

/* Not every GPU, or part of one, has room for a large cluster. The kernel then takes no group. */
static bool admit_cluster(function *kernel, falx_error **err) {
    int blocks = 0, clusters = 0;
    if (!CU(err, cuFuncGetAttribute, &blocks, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
            kernel->native))
        return false;
    CUlaunchConfig launch = {(unsigned)blocks, 1, 1, kernel->facts.required_group_size[0], 1, 1};
    if (!CU(NULL, cuFuncSetAttribute, kernel->native,
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) ||
        !CU(NULL, cuOccupancyMaxActiveClusters, &clusters, kernel->native, &launch) || !clusters)
        kernel->max_group_size = 0;
    return true;
}

static bool bind_function(const cuda_module *module, function *kernel, falx_error **err) {
    entry_point plain, wide;
    if (!entry_load(module, kernel->facts.symbol, &plain, err)) return false;
    kernel->native = plain.handle;
    kernel->wide = NULL;
    kernel->module = module->origin == ORIGIN_KEPT ? NULL : module;
    kernel->max_group_size = (uint32_t)plain.threads;
    kernel->facts.local_bytes = (uint64_t)plain.shared;
    kernel->facts.private_bytes = (uint64_t)plain.stack;
    if (kernel->facts.flags & KERNEL_IS_CLUSTER) return admit_cluster(kernel, err);
    if (!(kernel->facts.flags & (KERNEL_TAKES_TWO | KERNEL_TAKES_FOUR))) return true;

    char *symbol = NULL;
    if (asprintf(&symbol, PTX_WIDE_PREFIX "%s", kernel->facts.symbol) < 0) return fail_memory(err);
    bool ok = entry_load(module, symbol, &wide, err);
    free(symbol);
    /* One that needs too many registers for the same groups, or spills them, is not used. */
    if (ok && wide.threads >= plain.threads && wide.stack <= plain.stack)
        kernel->wide = wide.handle;
    return ok;
}

static bool bind(native_module *native, function *kernel, falx_error **err) {
    const cuda_module *module = (cuda_module *)native;
    return context_enter(module->context, err) && context_leave(bind_function(module, kernel, err));
}

static void *variable(native_module *native, const char *symbol, size_t *bytes, falx_error **err) {
    const cuda_module *module = (cuda_module *)native;
    CUdeviceptr address = 0;
    if (context_enter(module->context, err) &&
        context_leave(CU(err, cuModuleGetGlobal_v2, &address, bytes, module->handle, symbol)))
        return (void *)(uintptr_t)address;
    return NULL;
}

static bool reflect(native_module *native, const kernel_facts **kernels, size_t *count,
                    falx_error **err) {
    cuda_module *module = (cuda_module *)native;
    lock_acquire(&module->reflecting);
    bool ok = module->kernels || (context_enter(module->context, err) &&
                                  context_leave(reflect_module(module->handle, &module->kernels,
                                                               &module->kernel_count, err)));
    *kernels = module->kernels;
    *count = module->kernel_count;
    lock_release(&module->reflecting);
    return ok;
}

const module_ops cuda_module_ops = {
    .load = load,
    .unload = unload,
    .bind = bind,
    .variable = variable,
    .reflect = reflect,
};
