/* The kernels of an executable, and what users can ask about them. */
#include "core/program/program.h"

static void describe(falx_kernel *kernel, const function *code) {
    const kernel_facts *facts = &code->facts;
    falx_kernel_info *info = &kernel->info;
    info->parameters = facts->parameters;
    info->parameter_count = facts->parameter_count;
    uint64_t required = 1;
    for (int i = 0; i < 3; i++) {
        info->required_group_size[i] = facts->required_group_size[i];
        required = MIN(required * facts->required_group_size[i], UINT32_MAX);
    }
    info->max_group_size =
        required ? (uint32_t)MIN(required, code->max_group_size) : code->max_group_size;
    info->sub_group_size =
        facts->sub_group_size ? facts->sub_group_size : kernel->place->device->info.sub_group_size;
    if (facts->flags & KERNEL_REQUIRES_SUB_GROUPS)
        info->required_sub_group_size = facts->sub_group_size;
    info->preferred_group_multiple = info->sub_group_size;
    info->max_sub_groups = (uint32_t)divide_up(info->max_group_size, info->sub_group_size);
    info->local_bytes = facts->local_bytes;
    info->private_bytes = facts->private_bytes;
}

bool kernels_create(falx_program *program, form *f, falx_error **err) {
    program->kernel_count = f->made.kernel_count + f->made.deferred_count;
    program->kernels =
        arena_alloc(&f->memory, program->kernel_count, sizeof *program->kernels, err);
    if (!program->kernels) return false;
    for (uint32_t i = 0; i < program->kernel_count; i++) {
        const char *name = f->made.deferred_count ? f->made.deferred[i] : f->made.kernels[i].name;
        falx_kernel *kernel = &program->kernels[i];
        object_init(&kernel->header, OBJECT_KERNEL);
        kernel->header.permanent = true;
        kernel->place = program->image->place;
        kernel->info = (falx_kernel_info){.name = name, .program = program};
        if (f->made.deferred_count) continue;
        describe(kernel, &f->functions[i]);
        atomic_init(&kernel->function, f->made.import_count ? NULL : &f->functions[i]);
    }
    return true;
}

/* A form has all of the program's kernels or some of them, in the same order. */
void kernels_switch(falx_program *program, const form *f) {
    falx_kernel *kernel = program->kernels;
    for (uint32_t i = 0; i < f->made.kernel_count; i++) {
        while (strcmp(kernel->info.name, f->made.kernels[i].name) != 0) kernel++;
        /* Until now it was deferred, or its limits left out the code that it imports. */
        if (!atomic_load(&kernel->function)) describe(kernel, &f->functions[i]);
        atomic_store(&kernel->function, &f->functions[i]);
    }
}

falx_kernel *falx_program_kernel(falx_program *program, const char *name, falx_error **err) {
    if (!program_check_executable(program, err)) return NULL;
    for (uint32_t i = 0; name && i < program->kernel_count; i++) {
        falx_kernel *kernel = &program->kernels[i];
        if (strcmp(kernel->info.name, name) != 0) continue;
        bool waits = program->image->original->made.deferred_count && !kernel->function;
        return !waits || relink_kernel(kernel, err) ? kernel : NULL;
    }
    if (name) error_format(err, FALX_NOT_FOUND, "the program has no kernel \"%s\"", name);
    else error_format(err, FALX_INVALID, "the kernel's name is null");
    return NULL;
}

size_t falx_program_kernels(falx_program *program, falx_kernel **kernels, size_t capacity,
                            falx_error **err) {
    if (!program_check_executable(program, err) ||
        !list_check((const void *)kernels, capacity, "kernels", err))
        return 0;
    size_t count = program->kernel_count;
    for (size_t i = 0; i < MIN(count, capacity); i++) kernels[i] = &program->kernels[i];
    return count;
}

const falx_kernel_info *falx_kernel_describe(falx_kernel *kernel, falx_error **err) {
    return object_check(kernel, OBJECT_KERNEL, err) ? &kernel->info : NULL;
}
