/* Checking a launch, packing its arguments, and choosing its work-groups. */
#include "core/launch.h"

#include "core/task.h"

/* Keeps every product of sizes, offsets and costs far from overflow. */
#define MAX_ITEMS ((uint64_t)1 << 48)

enum {
    GROUPS_PER_UNIT = 8, /* enough for the load to even out */
    LIGHT_GROUP = 256,   /* a smaller group does not repay its start, unless the kernel loops */
};

/* ---- Arguments ------------------------------------------------------------------------------- */

static const struct {
    const char *name;
    uint32_t bytes;
} types[] = {
    [FALX_TYPE_I8] = {"i8", 1},
    [FALX_TYPE_I16] = {"i16", 2},
    [FALX_TYPE_I32] = {"i32", 4},
    [FALX_TYPE_I64] = {"i64", 8},
    [FALX_TYPE_F16] = {"f16", 2},
    [FALX_TYPE_F32] = {"f32", 4},
    [FALX_TYPE_F64] = {"f64", 8},
    [FALX_TYPE_POINTER] = {"a pointer", 8},
    [FALX_TYPE_LOCAL] = {"local memory", 8},
    [FALX_TYPE_BYTES] = {"a struct or vector", 0},
};

/* An argument whose type differs from the parameter's, or which is raw bytes. */
static bool pack_by_size(const falx_arg *arg, const falx_parameter *parameter, size_t index,
                         char *to, falx_error **err) {
    if (arg->type >= COUNT_OF(types) || !types[arg->type].name)
        return fail(err, FALX_INVALID, "argument %zu has the unknown type %u", index, arg->type);
    bool raw = arg->type == FALX_TYPE_BYTES;
    if (parameter->type != FALX_TYPE_UNKNOWN && (!raw || parameter->type == FALX_TYPE_LOCAL))
        return fail(err, FALX_INVALID, "argument %zu is %s, the kernel takes %s", index,
                    types[arg->type].name, types[parameter->type].name);
    size_t bytes = raw ? arg->bytes : types[arg->type].bytes;
    if (bytes != parameter->bytes)
        return fail(err, FALX_INVALID, "argument %zu has %zu bytes, the kernel takes %u", index,
                    bytes, parameter->bytes);
    if (raw && !arg->value.pointer)
        return fail(err, FALX_INVALID, "the bytes of argument %zu are at a null pointer", index);
    memcpy(to, raw ? arg->value.pointer : &arg->value, bytes);
    return true;
}

/* Sizes saturate, to be refused with the total. */
static uint64_t reserve_local(launch_command *launch, size_t bytes) {
    uint64_t offset = align_up(launch->local_bytes, LOCAL_ALIGNMENT);
    launch->local_bytes = offset + MIN(bytes, MAX_ITEMS);
    return offset;
}

static bool pack_arguments(const falx_launch_desc *desc, launch_command *launch, char *block,
                           falx_error **err) {
    const kernel_facts *facts = &launch->function->facts;
    if (!list_check(desc->args, desc->arg_count, "arguments", err)) return false;
    const falx_arg *end = desc->args ? desc->args + desc->arg_count : NULL;

    /* A vendor's kernel has no parameter for its dynamic local memory, so that may come last. */
    if ((facts->flags & KERNEL_FOREIGN) && desc->arg_count == facts->parameter_count + 1 &&
        end[-1].type == FALX_TYPE_LOCAL)
        reserve_local(launch, end[-1].bytes);
    else if (desc->arg_count != facts->parameter_count)
        return fail(err, FALX_INVALID, "%zu arguments given, the kernel takes %u", desc->arg_count,
                    facts->parameter_count);

    for (size_t i = 0; i < facts->parameter_count; i++) {
        const falx_arg *arg = &desc->args[i];
        const falx_parameter *parameter = &facts->parameters[i];
        char *to = block + parameter->offset;
        uint64_t bits =
            arg->type == FALX_TYPE_LOCAL ? reserve_local(launch, arg->bytes) : arg->value.bits;
        /* Eight bytes whatever the type: the next argument overwrites what is too much. */
        if (arg->type == parameter->type && arg->type != FALX_TYPE_BYTES && arg->type)
            memcpy(to, &bits, sizeof bits);
        else if (!pack_by_size(arg, parameter, i, to, err)) return false;
    }
    return true;
}

/* ---- Work-groups ----------------------------------------------------------------------------- */

static bool read_range(const falx_launch_desc *desc, grid *g, uint64_t *items, falx_error **err) {
    g->dimensions = desc->dimensions  ? desc->dimensions
                    : desc->global[2] ? 3
                    : desc->global[1] ? 2
                                      : 1;
    if (g->dimensions > 3)
        return fail(err, FALX_INVALID, "%u dimensions; there can be up to 3", g->dimensions);
    *items = 1;
    for (uint32_t d = 0; d < 3; d++) {
        bool used = d < g->dimensions;
        if (!used && (desc->global[d] > 1 || desc->local[d] > 1 || desc->offset[d]))
            return fail(err, FALX_INVALID, "dimension %u is set, but the range has only %u", d,
                        g->dimensions);
        g->global_size[d] = used ? desc->global[d] : 1;
        g->global_offset[d] = desc->offset[d];
        if (__builtin_mul_overflow(*items, g->global_size[d], items) || *items > MAX_ITEMS)
            return fail(err, FALX_INVALID, "the range has more than 2^48 work-items");
        if (desc->offset[d] > SIZE_MAX - g->global_size[d])
            return fail(err, FALX_INVALID, "the offset and size of dimension %u overflow", d);
    }
    return true;
}

static bool use_given_groups(const falx_device_info *device, const function *f, const size_t *local,
                             grid *g, falx_error **err) {
    const uint32_t *required = f->facts.required_group_size;
    size_t items = 1;
    for (uint32_t d = 0; d < 3; d++) {
        size_t size = d < g->dimensions ? local[d] : 1;
        if (size > device->max_group_extent[d])
            return fail(err, FALX_INVALID, "work-group size %zu in dimension %u exceeds %s's %u",
                        size, d, device->id, device->max_group_extent[d]);
        if (required[0] && size != required[d])
            return fail(err, FALX_INVALID, "the kernel requires work-groups of %u x %u x %u",
                        required[0], required[1], required[2]);
        if (!size || g->global_size[d] % size)
            return fail(err, FALX_INVALID,
                        "work-group size %zu does not divide the range's %zu in dimension %u", size,
                        (size_t)g->global_size[d], d);
        g->local_size[d] = (uint32_t)size;
        g->group_count[d] = g->global_size[d] / size;
        items *= size;
    }
    return items <= f->max_group_size ||
           fail(err, FALX_INVALID,
                "a work-group of %zu items exceeds the kernel's limit of %u on %s", items,
                f->max_group_size, device->id);
}

/* Long rows, in groups as large as still leave every compute unit several. */
static void choose_groups(const place *p, const function *f, uint64_t items, grid *g) {
    const falx_device_info *device = &p->device->info;
    bool exact = f->facts.flags & (KERNEL_SEES_GROUPS | KERNEL_FOREIGN);
    bool unlimited = !exact && p->backend->executor;
    uint32_t room = p->backend->devices->default_group_size;
    if (!unlimited) room = MIN(MIN(room, LIGHT_GROUP), f->max_group_size);
    uint32_t least = f->facts.cost == COST_UNBOUNDED ? device->sub_group_size : LIGHT_GROUP;
    while (room / 2 >= least && items < (uint64_t)room * device->compute_units * GROUPS_PER_UNIT)
        room /= 2;

    for (uint32_t d = 0; d < 3; d++) {
        uint64_t global = g->global_size[d];
        uint32_t size =
            (uint32_t)MIN(global, unlimited ? room : MIN(room, device->max_group_extent[d]));
        while (exact && global % size) size--;
        g->local_size[d] = size;
        g->group_count[d] = size == global ? 1 : divide_up(global, size);
        if (size > 1) room /= size;
    }
}

bool launch_prepare(const place *p, const falx_launch_desc *desc, command *c,
                    argument_block *arguments, falx_error **err) {
    const falx_kernel *kernel = desc->kernel;
    const falx_device_info *device = &p->device->info;
    if (kernel->place != p && !device_within(p->device, kernel->place->device))
        return fail(err, FALX_INVALID, "it was built for %s, not %s", kernel->place->device->id,
                    device->id);
    if (kernel->place->context != p->context)
        return fail(err, FALX_INVALID, "it was built in another context");
    const function *f = atomic_load_explicit(&kernel->function, memory_order_acquire);
    if (!f) return fail(err, FALX_INVALID, "its program has open symbols; link it dynamically");

    launch_command *launch = &c->launch;
    launch->function = f;
    launch->local_bytes = 0;
    launch->grid.print_buffer = NULL;
    uint64_t items = 0;
    if (!read_range(desc, &launch->grid, &items, err) ||
        !pack_arguments(desc, launch, arguments->bytes, err))
        return false;
    if (launch->local_bytes + f->facts.local_bytes > device->local_memory_bytes)
        return fail(err, FALX_INVALID, "it needs %zu bytes of local memory, and %s has %zu",
                    (size_t)(launch->local_bytes + f->facts.local_bytes), device->id,
                    (size_t)device->local_memory_bytes);
    if ((f->facts.flags & KERNEL_FOREIGN) &&
        (desc->offset[0] || desc->offset[1] || desc->offset[2]))
        return fail(err, FALX_UNSUPPORTED, "a vendor's kernel cannot be given an offset");

    const uint32_t *required = f->facts.required_group_size;
    bool given = desc->local[0] || desc->local[1] || desc->local[2];
    if (given || required[0]) {
        const size_t fixed[3] = {required[0], required[1], required[2]};
        if (!use_given_groups(device, f, given ? desc->local : fixed, &launch->grid, err))
            return false;
    } else if (items) {
        choose_groups(p, f, items, &launch->grid);
    }
    c->kind = items ? COMMAND_LAUNCH : COMMAND_EMPTY;
    c->payload = arguments->bytes;
    c->payload_bytes = f->facts.argument_bytes;
    return true;
}

bool falx_launch(falx_queue *queue, const falx_launch_desc *desc, const falx_sync *sync,
                 falx_error **err) {
    falx_launch_desc storage;
    submission s;
    if (!submission_begin(&s, queue, FALX_NODE_KERNEL, sync, err) ||
        !(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !object_check(desc->kernel, OBJECT_KERNEL, err))
        return false;

    argument_block arguments;
    s.keeps = (keepsake){desc->kernel->info.program, program_drop, true};
    if (launch_prepare(queue->place, desc, &s.command, &arguments, err) &&
        queue_submit(queue, &s, err))
        return true;
    return fail_while(err, "launch of \"%s\"", desc->kernel->info.name);
}
