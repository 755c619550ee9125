/* Appending a launch, and changing one that is in a mutable list. */
#include <stdlib.h>

#include "backends/arguments.h"
#include "backends/level_zero/internal.h"

/* A range in the driver's 32 bits. */
typedef struct range32 {
    ze_group_count_t groups;
    uint32_t offset[3];
} range32;

static bool narrow(const zero_context *context, const grid *g, range32 *range, falx_error **err) {
    const uint32_t *limit = context->device->max_groups;
    for (int d = 0; d < 3; d++) {
        if (g->group_count[d] > limit[d])
            return fail(err, FALX_UNSUPPORTED,
                        "the driver runs up to %u work-groups in dimension %d", limit[d], d);
        if (g->global_offset[d] > (newer_of(context)->offsets ? UINT32_MAX : 0))
            return fail(err, FALX_UNSUPPORTED, "the driver takes no offset%s",
                        newer_of(context)->offsets ? " of 2^32 or more" : "");
        range->offset[d] = (uint32_t)g->global_offset[d];
    }
    range->groups = (ze_group_count_t){(uint32_t)g->group_count[0], (uint32_t)g->group_count[1],
                                       (uint32_t)g->group_count[2]};
    return true;
}

/* `known` if the kernel has the arguments of its last launch. */
static bool set_arguments(zero_kernel *kernel, const command *c, bool known, falx_error **err) {
    command last = *c;
    last.payload = kernel->arguments;
    last.launch.local_bytes = kernel->local_bytes;
    for (uint32_t i = 0; i < c->launch.function->facts.parameter_count; i++) {
        argument now = launch_argument(c, i);
        argument was = known ? launch_argument(&last, i) : (argument){0};
        bool same = now.bytes == was.bytes && !now.value == !was.value &&
                    (!now.value || memcmp(now.value, was.value, now.bytes) == 0);
        if (!same && !ZE(err, zeKernelSetArgumentValue, kernel->handle, i, now.bytes, now.value))
            return fail_while(err, "argument %u", i);
    }
    memcpy(kernel->arguments, c->payload, c->payload_bytes);
    kernel->local_bytes = c->launch.local_bytes;
    return true;
}

static bool set_up(const zero_context *context, zero_kernel *kernel, const command *c,
                   const uint32_t *offset, falx_error **err) {
    const uint32_t *size = c->launch.grid.local_size;
    bool has_offsets = newer_of(context)->offsets;
    uint64_t frees = context->session->frees;
    bool known =
        kernel->known && !kernel->exposed && !context->session->exposed && kernel->frees == frees;
    kernel->frees = frees;
    kernel->known =
        set_arguments(kernel, c, known, err) &&
        ((known && memcmp(size, kernel->group_size, sizeof kernel->group_size) == 0) ||
         ZE(err, zeKernelSetGroupSize, kernel->handle, size[0], size[1], size[2])) &&
        (!has_offsets || (known && memcmp(offset, kernel->offset, sizeof kernel->offset) == 0) ||
         ZE(err, zeKernelSetGlobalOffsetExp, kernel->handle, offset[0], offset[1], offset[2]));
    memcpy(kernel->group_size, size, sizeof kernel->group_size);
    memcpy(kernel->offset, offset, sizeof kernel->offset);
    return kernel->known;
}

bool append_launch(const zero_list *list, const command *c, falx_error **err) {
    zero_kernel *kernel = c->launch.function->native;
    range32 range;
    if (!narrow(list->context, &c->launch.grid, &range, err)) return false;
    lock_acquire(&kernel->lock);
    bool ok = set_up(list->context, kernel, c, range.offset, err) &&
              ZE(err, zeCommandListAppendLaunchKernel, list->handle, kernel->handle, &range.groups,
                 NULL, 0, NULL);
    lock_release(&kernel->lock);
    return ok;
}

bool mutate_launch(const zero_list *list, uint64_t id, const command *c) {
    range32 range;
    uint32_t count = c->launch.function->facts.parameter_count;
    mutable_argument *arguments = narrow(list->context, &c->launch.grid, &range, NULL)
                                      ? calloc(count + 1, sizeof *arguments)
                                      : NULL;
    if (!arguments) return false;
    const void *chain = NULL;
    for (uint32_t i = count; i-- > 0; chain = &arguments[i]) {
        argument a = launch_argument(c, i);
        arguments[i] = (mutable_argument){{STYPE_MUTABLE_ARGUMENT, chain}, id, i, a.bytes, a.value};
    }
    mutable_count groups = {{STYPE_MUTABLE_GROUP_COUNT, chain}, id, &range.groups};
    mutable_triple size = {{STYPE_MUTABLE_GROUP_SIZE, &groups}, id};
    mutable_triple offset = {{STYPE_MUTABLE_OFFSET, &size}, id};
    memcpy(size.values, c->launch.grid.local_size, sizeof size.values);
    memcpy(offset.values, range.offset, sizeof offset.values);
    bool ok = NEWER(NULL, newer_of(list->context), zeCommandListUpdateMutableCommandsExp,
                    list->handle, &(flags_desc){{STYPE_MUTABLE_COMMANDS, &offset}});
    free(arguments);
    return ok;
}
