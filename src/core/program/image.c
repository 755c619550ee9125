/* Loading code onto a device, and unloading it. */
#include <stdlib.h>

#include "base/trace.h"
#include "core/launch.h"
#include "core/optimise/variant.h"
#include "core/program/program.h"
#include "core/transfer.h"

image *image_new(place *where, arena *memory, falx_error **err) {
    image *i = calloc(1, sizeof *i);
    if (!i) {
        arena_free(memory);
        (void)fail_memory(err);
        return NULL;
    }
    atomic_init(&i->references, 1);
    i->place = where;
    i->memory = *memory;
    object_retain(where->context, OBJECT_CONTEXT);
    return i;
}

static void destroy(deferred *unloading) {
    image *i = CONTAINER_OF(unloading, image, unloading);
    variants_free(i->variants);
    for (form *f = i->newest, *earlier; f; f = earlier) {
        earlier = f->earlier;
        form_discard(f, i->place);
    }
    context_drop(i->place->context);
    arena_free(&i->memory);
    free((void *)i->providers);
    free(i);
}

void image_release(image *i) {
    if (atomic_fetch_sub(&i->references, 1) != 1) return;
    i->unloading.release = destroy;
    reclaim_after_streams(i->place->context, &i->unloading);
}

form *form_new(falx_error **err) {
    form *f = calloc(1, sizeof *f);
    if (f) f->log = "";
    else (void)fail_memory(err);
    return f;
}

static void discard(job *j, crew *on) {
    (void)on;
    form *f = CONTAINER_OF(j, form, discarding);
    if (f->module) f->unload(f->module);
    arena_free(&f->memory);
    free(f);
}

/* Unloading a CPU's code takes the dynamic linker's lock. The application holds that while its
 * libraries' constructors run, and they may wait for any of falx's threads but the optimiser. */
void form_discard(form *f, const place *where) {
    if (!f) return;
    f->discarding.run = discard;
    if (f->module) f->unload = where->backend->modules->unload;
    bool may_stall = f->module && where->device->target.kind == TARGET_CPU && thread_is_ours();
    if (!may_stall || !crew_post(&optimiser_crew, &f->discarding, NULL))
        discard(&f->discarding, NULL);
}

static int compare_with_own(const void *name, const void *variable) {
    return ((const variable_facts *)variable)->part ? -1 : compare_names(name, variable);
}

ptrdiff_t form_find_variable(const form *f, const char *name) {
    const variable_facts *found =
        f->made.variable_count ? bsearch((const void *)&name, f->made.variables,
                                         f->made.variable_count, sizeof *found, compare_with_own)
                               : NULL;
    return found ? found - f->made.variables : -1;
}

/* Points the slot at the variable's home, or makes this form its home if it has none. */
static bool place_variable(form *f, size_t index, image *const *parts, falx_error **err) {
    const variable_facts *variable = &f->made.variables[index];
    if (!*variable->storage) return true;
    place *where = parts[0]->place;
    const form *owner = parts[variable->part]->newest;
    ptrdiff_t known = owner ? form_find_variable(owner, variable->name) : -1;
    if (!(where->device->info.features & FALX_FEATURE_VARIABLES))
        return known < 0 ||
               fail(err, FALX_UNSUPPORTED, "%s cannot link the variable \"%s\" dynamically",
                    where->device->id, variable->name);
    void *home = known >= 0 ? owner->addresses[known] : NULL;

    size_t bytes = 0;
    void *found = where->backend->modules->variable(
        f->module, home ? variable->slot : variable->storage, &bytes, err);
    f->addresses[index] = home ? home : found;
    return found && (!home || place_copy(where, found, (const void *)&home, sizeof home, err));
}

static bool bind_kernels(form *f, const place *where, falx_error **err) {
    f->functions = arena_alloc(&f->memory, f->made.kernel_count, sizeof *f->functions, err);
    if (!f->functions) return false;
    for (uint32_t i = 0; i < f->made.kernel_count; i++) {
        f->functions[i] = (function){f->made.kernels[i], NULL, MAX_GROUP_SIZE};
        falx_error *error = NULL;
        if (f->made.import_count ||
            where->backend->modules->bind(f->module, &f->functions[i], &error))
            continue;
        /* A driver that loads lazily finds only now that a kernel calls something undefined. */
        falx_code code =
            falx_error_code(error) == FALX_NOT_FOUND ? FALX_BUILD : falx_error_code(error);
        error_format(err, code, "loading \"%s\": %s", f->made.kernels[i].name,
                     falx_error_message(error));
        falx_error_free(error);
        return false;
    }
    return true;
}

bool form_load(form *f, image *const *parts, falx_error **err) {
    const place *where = parts[0]->place;
    TRACE_SPAN("load", where->device->id);
    code_span code = {f->made.code.data, f->made.code.bytes};
    if (code.bytes && !(f->module = where->backend->modules->load(where->native, &code, 1, err)))
        return false;
    f->addresses =
        (void **)arena_alloc(&f->memory, f->made.variable_count, sizeof *f->addresses, err);
    if (!f->addresses) return false;
    for (size_t i = 0; i < f->made.variable_count; i++)
        if (!place_variable(f, i, parts, err)) return false;
    return bind_kernels(f, where, err);
}

bool form_load_vendor(form *f, const image *i, const unit *units, falx_error **err) {
    TRACE_SPAN("load", i->place->device->id);
    const module_ops *modules = i->place->backend->modules;
    code_span *pieces = arena_alloc(&f->memory, i->unit_count, sizeof *pieces, err);
    if (!pieces) return false;
    for (uint32_t n = 0; n < i->unit_count; n++) {
        bool is_intels = units[n].format == FORMAT_INTEL;
        if (is_vendor_code(&units[n]) &&
            i->place->device->target.kind != (is_intels ? TARGET_DRIVER : TARGET_PTX))
            return fail(err, FALX_UNSUPPORTED, "%s is code for %s GPUs, and cannot run on %s",
                        units[n].name, is_intels ? "Intel" : "NVIDIA", i->place->device->id);
        if (is_vendor_code(&units[n]) != is_vendor_code(units))
            return fail(err, FALX_UNSUPPORTED,
                        "PTX and GPUs' binaries cannot be linked with OpenCL C or SPIR-V");
        pieces[n] = (code_span){units[n].code.data, units[n].code.bytes};
    }
    f->module = modules->load(i->place->native, pieces, i->unit_count, err);
    return f->module && form_reflect(f, i->place, err);
}

bool form_reflect(form *f, const place *where, falx_error **err) {
    const kernel_facts *kernels = NULL;
    size_t count = 0;
    f->is_vendors = true;
    if (!where->backend->modules->reflect(f->module, &kernels, &count, err)) return false;
    for (size_t n = 0; n < count; n++)
        if (kernels[n].argument_bytes > MAX_FOREIGN_ARGUMENT_BYTES)
            return fail(err, FALX_UNSUPPORTED, "the parameters of \"%s\" take more than %d bytes",
                        kernels[n].name, MAX_FOREIGN_ARGUMENT_BYTES);
    f->made = (product){.kernels = (kernel_facts *)kernels, .kernel_count = (uint32_t)count};
    return bind_kernels(f, where, err);
}
