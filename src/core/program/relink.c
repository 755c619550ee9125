/* Giving an executable a new form: to link it dynamically, to let the host at its constants, or to
 * build a kernel that was deferred.
 *
 * Everything is inlined, so a dynamic link builds the program again together with the units of its
 * providers. Only variables are really shared. */
#include <stdlib.h>

#include "core/program/child.h"
#include "core/program/program.h"

/* One for all programs, since a relink reads and changes several, and is rare. */
static lock relinking;

/* A new form that is loaded, and that launches do not use yet. */
typedef struct relink {
    falx_program *program;
    image_list reached;   /* its own image, then all that it imports from, at any remove */
    const char **kernels; /* which to build, if they were deferred */
    uint32_t kernel_count;
    form *form;
} relink;

static size_t index_of(const relink *r, const image *wanted) {
    size_t i = 0;
    while (i < r->reached.count && r->reached.at[i] != wanted) i++;
    return i;
}

static bool reach(relink *r, image *i, falx_error **err) {
    return index_of(r, i) < r->reached.count || array_append(&r->reached, err, i);
}

static bool describe_part(relink *r, const image *i, part *p, falx_error **err) {
    const product *made = &i->original->made;
    *p = (part){i->units, i->unit_count, NULL, i->providers ? made->import_count : 0,
                i->shares_constants};
    p->bindings = arena_alloc(&r->form->memory, p->binding_count, sizeof *p->bindings, err);
    for (uint32_t n = 0; p->bindings && n < p->binding_count; n++)
        p->bindings[n] = (binding){made->imports[n], (uint32_t)index_of(r, i->providers[n])};
    return p->bindings != NULL;
}

static bool relink_prepare(relink *r, falx_error **err) {
    image *own = r->program->image;
    if (!(r->form = form_new(err)) || !reach(r, own, err)) return false;
    for (size_t n = 0; n < r->reached.count; n++) {
        const image *i = r->reached.at[n];
        for (uint32_t m = 0; i->providers && m < i->original->made.import_count; m++)
            if (!reach(r, i->providers[m], err)) return false;
    }
    bool open = own->original->made.import_count && !own->providers;
    request asked = {
        .goal = own->place->device->target,
        .flags = open ? REQUEST_OPEN_SYMBOLS
                      : request_flags_of(r->program->given.flags & FALX_BUILD_KERNELS_APART),
        .parts = arena_alloc(&r->form->memory, r->reached.count, sizeof(part), err),
        .part_count = (uint32_t)r->reached.count,
        .kernels = r->kernels,
        .kernel_count = r->kernel_count,
    };
    if (!asked.parts) return false;
    for (size_t n = 0; n < r->reached.count; n++)
        if (!describe_part(r, r->reached.at[n], &asked.parts[n], err)) return false;

    answer reply = {0};
    if (!child_ask(&asked, &r->form->memory, &reply, err)) return false;
    r->form->made = reply.made;
    return form_load(r->form, r->reached.at, err);
}

static void relink_commit(relink *r) {
    falx_program *program = r->program;
    r->form->earlier = program->image->newest;
    program->image->newest = r->form;
    /* Imports are resolved once, so any later relink reaches the same images. */
    if (program->reached.count <= 1) {
        for (size_t i = 1; i < r->reached.count; i++) r->reached.at[i]->references++;
        free((void *)program->reached.at);
        program->reached = r->reached;
        r->reached = (image_list){0};
    }
    if (!r->form->made.import_count) kernels_switch(program, r->form);
    r->form = NULL;
}

static void relink_end(relink *r) {
    form_discard(r->form, r->program->image->place);
    free((void *)r->reached.at);
}

/* ---- Dynamic linking ------------------------------------------------------------------------- */

static bool exports(const image *i, const char *name) {
    const product *made = &i->original->made;
    return made->export_count && bsearch((const void *)&name, (const void *)made->exports,
                                         made->export_count, sizeof name, compare_names);
}

static image *find_provider(const image *importer, const char *name, falx_program *const *programs,
                            size_t count, falx_error **err) {
    image *provider = NULL;
    for (size_t n = 0; n < count; n++) {
        image *candidate = programs[n]->image;
        if (candidate == provider || !exports(candidate, name)) continue;
        if (provider) {
            error_format(err, FALX_BUILD,
                         "\"%s\", which %s imports, is defined twice: in %s and in %s", name,
                         importer->units->name, provider->units->name, candidate->units->name);
            return NULL;
        }
        provider = candidate;
    }
    if (!provider)
        error_format(err, FALX_BUILD,
                     "\"%s\", which %s imports, is defined by none of the programs", name,
                     importer->units->name);
    return provider;
}

static bool bind_imports(relink *r, falx_program *const *programs, size_t count, falx_error **err) {
    image *importer = r->program->image;
    const product *made = &importer->original->made;
    importer->providers = (image **)calloc(made->import_count, sizeof *importer->providers);
    if (!importer->providers) return fail_memory(err);
    for (uint32_t i = 0; i < made->import_count; i++)
        if (!(importer->providers[i] =
                  find_provider(importer, made->imports[i], programs, count, err)))
            return false;
    return true;
}

/* All the programs change, or none. */
static bool link_dynamic(falx_program *const *programs, size_t count, relink *relinks,
                         falx_error **err) {
    size_t open = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (!programs[i]->image->original->made.import_count || programs[i]->image->providers)
            continue;
        relinks[open].program = programs[i];
        ok = bind_imports(&relinks[open++], programs, count, err);
    }
    for (size_t i = 0; ok && i < open; i++) ok = relink_prepare(&relinks[i], err);
    for (size_t i = 0; i < open; i++) {
        image *importer = relinks[i].program->image;
        if (ok) {
            relink_commit(&relinks[i]);
        } else {
            free((void *)importer->providers);
            importer->providers = NULL;
        }
        relink_end(&relinks[i]);
    }
    return ok;
}

bool falx_program_link_dynamic(falx_program *const *programs, size_t count, falx_error **err) {
    if (!call_allowed(err) || !programs_check(programs, count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (!program_check_executable(programs[i], err)) return fail_while(err, "input %zu", i);
    arena scratch = {0};
    relink *relinks = arena_alloc(&scratch, count, sizeof *relinks, err);
    if (!relinks) return false;
    lock_acquire(&relinking);
    bool ok = link_dynamic(programs, count, relinks, err);
    lock_release(&relinking);
    arena_free(&scratch);
    return ok;
}

/* ---- Deferred kernels ------------------------------------------------------------------------ */

bool relink_kernel(falx_kernel *kernel, falx_error **err) {
    relink r = {.program = kernel->info.program, .kernels = &kernel->info.name, .kernel_count = 1};
    lock_acquire(&relinking);
    bool ok = kernel->function || relink_prepare(&r, err);
    if (ok && r.form) relink_commit(&r);
    relink_end(&r);
    lock_release(&relinking);
    return ok || fail_while(err, "building \"%s\"", kernel->info.name);
}

/* ---- Variables ------------------------------------------------------------------------------- */

static bool share_constants(falx_program *program, falx_error **err) {
    relink r = {.program = program};
    r.kernels = (const char **)calloc(program->kernel_count + 1, sizeof *r.kernels);
    if (!r.kernels) return fail_memory(err);
    for (uint32_t i = 0; i < program->image->original->made.deferred_count; i++)
        if (program->kernels[i].function)
            r.kernels[r.kernel_count++] = program->kernels[i].info.name;
    program->image->shares_constants = true;
    bool ok = relink_prepare(&r, err);
    if (ok) relink_commit(&r);
    program->image->shares_constants = ok;
    free((void *)r.kernels);
    relink_end(&r);
    return ok;
}

static void *find_variable(falx_program *program, const char *name, size_t *bytes,
                           falx_error **err) {
    const image *i = program->image;
    const form *f = i->newest;
    const falx_device_info *device = &i->place->device->info;
    if (!(device->features & FALX_FEATURE_VARIABLES))
        return fail(err, FALX_UNSUPPORTED, "the driver of %s does not tell where variables are",
                    device->id),
               NULL;
    if (f->is_vendors) return i->place->backend->modules->variable(f->module, name, bytes, err);
    ptrdiff_t index = form_find_variable(f, name);
    if (index < 0 || !f->made.variables[index].exported) {
        error_format(err, FALX_NOT_FOUND, "the program %s \"%s\"",
                     index < 0 ? "has no variable" : "does not export its static variable", name);
        return NULL;
    }
    *bytes = f->made.variables[index].bytes;
    if (f->addresses[index]) return f->addresses[index];
    return share_constants(program, err) ? i->newest->addresses[form_find_variable(i->newest, name)]
                                         : NULL;
}

void *falx_program_variable(falx_program *program, const char *name, size_t *bytes,
                            falx_error **err) {
    if (!program_check_executable(program, err)) return NULL;
    if (!name) {
        error_format(err, FALX_INVALID, "the variable's name is null");
        return NULL;
    }
    size_t size = 0;
    lock_acquire(&relinking);
    void *address = find_variable(program, name, &size, err);
    lock_release(&relinking);
    if (address && bytes) *bytes = size;
    return address;
}
