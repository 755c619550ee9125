/* Checking a launch, packing its arguments, and choosing its work-groups. */
#include "core/launch.h"

#include "backends/arguments.h"
#include "core/task.h"

/* Keeps every product of sizes, offsets and costs far from overflow. */
#define MAX_ITEMS ((uint64_t)1 << 48)

enum {
    GROUPS_PER_UNIT = 8, /* enough for the load to even out */
    LIGHT_GROUP = 256,   /* a smaller group does not repay its start, unless the kernel loops */
    LOOPING_GROUP = 64,  /* as many items as a CPU runs at once */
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
    [FALX_TYPE_BUFFER] = {"a buffer", 8},
};

size_t argument_bytes(const falx_arg *arg, falx_error **err) {
    if (arg->type >= COUNT_OF(types) || !types[arg->type].name)
        return fail(err, FALX_INVALID, "it has the unknown type %u", arg->type);
    if (arg->type != FALX_TYPE_BYTES) return types[arg->type].bytes;
    if (!arg->value.pointer) return fail(err, FALX_INVALID, "its bytes are at a null pointer");
    return arg->bytes ? arg->bytes : fail(err, FALX_INVALID, "it has no bytes");
}

/* Raw bytes, and parameters of which only the size is known, go by size. An open parameter takes
 * anything, and notes its size before `to`. */
static bool check_fit(falx_type type, size_t bytes, const falx_parameter *parameter, size_t index,
                      char *to, falx_error **err) {
    if (parameter_is_open(parameter)) {
        uint64_t size = type == FALX_TYPE_LOCAL ? 0 : bytes;
        if (type == FALX_TYPE_POINTER || type == FALX_TYPE_BUFFER) size += OPEN_POINTER;
        memcpy(to - sizeof size, &size, sizeof size);
        return bytes <= MAX_OPEN_BYTES ||
               fail(err, FALX_UNSUPPORTED,
                    "argument %zu has %zu bytes, and a vendor's kernel can be given up to %d",
                    index, bytes, MAX_OPEN_BYTES);
    }
    bool by_size = parameter->type == FALX_TYPE_UNKNOWN
                       ? type != FALX_TYPE_LOCAL
                       : type == FALX_TYPE_BYTES && parameter->type != FALX_TYPE_LOCAL;
    if (!by_size && parameter->type != (type == FALX_TYPE_BUFFER ? FALX_TYPE_POINTER : type))
        return fail(err, FALX_INVALID, "argument %zu is %s, the kernel takes %s", index,
                    types[type].name, parameter->type ? types[parameter->type].name : "a value");
    return bytes == parameter->bytes ||
           fail(err, FALX_INVALID, "argument %zu has %zu bytes, the kernel takes %u", index, bytes,
                parameter->bytes);
}

/* Any argument but a scalar, pointer or local memory of the parameter's own type. */
static bool pack_other(submission *s, const falx_arg *arg, const falx_parameter *parameter,
                       size_t index, char *to, falx_error **err) {
    if (arg->type == FALX_TYPE_INPUT) {
        /* The graph fills in the value. */
        const input_head *input = arg->value.pointer;
        s->binds_inputs = true;
        if (!object_check(input, OBJECT_INPUT, err)) return fail_while(err, "argument %zu", index);
        return check_fit(input->type, input->bytes, parameter, index, to, err);
    }
    size_t bytes = argument_bytes(arg, err);
    if (!bytes) return fail_while(err, "argument %zu", index);
    if (!check_fit(arg->type, bytes, parameter, index, to, err)) return false;

    const void *from = arg->type == FALX_TYPE_BYTES ? arg->value.pointer : &arg->value;
    void *pointer = NULL;
    if (arg->type == FALX_TYPE_BUFFER) {
        falx_access access = {(falx_buffer *)arg->value.pointer, arg->mode, arg->offset,
                              arg->bytes};
        if (!submission_use(s, &access, false, &pointer, err))
            return fail_while(err, "argument %zu", index);
        from = &pointer;
    }
    memcpy(to, from, bytes);
    return true;
}

/* Sizes saturate, to be refused with the total. */
static uint64_t reserve_local(launch_command *launch, size_t bytes) {
    uint64_t offset = align_up(launch->local_bytes, LOCAL_ALIGNMENT);
    launch->local_bytes = offset + MIN(bytes, MAX_ITEMS);
    return offset;
}

static bool pack_arguments(submission *s, const falx_launch_desc *desc, char *block,
                           falx_error **err) {
    launch_command *launch = &s->command.launch;
    const kernel_facts *facts = &launch->function->facts;
    if (!list_check(desc->args, desc->arg_count, "arguments", err)) return false;

    /* A CUDA kernel has no parameter for its dynamic local memory, so that may come last. */
    if ((facts->flags & KERNEL_FOREIGN) && desc->arg_count == facts->parameter_count + 1 &&
        s->queue->place->device->target.kind == TARGET_PTX &&
        desc->args[facts->parameter_count].type == FALX_TYPE_LOCAL)
        reserve_local(launch, desc->args[facts->parameter_count].bytes);
    else if (desc->arg_count != facts->parameter_count)
        return fail(err, FALX_INVALID, "%zu arguments given, the kernel takes %u", desc->arg_count,
                    facts->parameter_count);

    for (size_t i = 0; i < facts->parameter_count; i++) {
        const falx_arg *arg = &desc->args[i];
        const falx_parameter *parameter = &facts->parameters[i];
        char *to = block + parameter->offset;
        uint64_t bits =
            arg->type == FALX_TYPE_LOCAL ? reserve_local(launch, arg->bytes) : arg->value.bits;
        bool exact = arg->type == parameter->type && arg->type != FALX_TYPE_BYTES && arg->type;
        if (!exact && !pack_other(s, arg, parameter, i, to, err)) return false;
        /* Eight bytes whatever the type: the next argument overwrites what is too much. */
        if (exact || arg->type == FALX_TYPE_LOCAL) memcpy(to, &bits, sizeof bits);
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

static bool sees_groups(const function *f) {
    return f->facts.flags & (KERNEL_SEES_GROUPS | KERNEL_FOREIGN);
}

static bool is_free_to_regroup(const place *p, const function *f) {
    return p->backend->executor && !sees_groups(f);
}

/* Long rows, in groups as large as still leave every compute unit several. */
static void choose_groups(const place *p, const function *f, bool exact, uint64_t items, grid *g) {
    const falx_device_info *device = &p->device->info;
    bool unlimited = !exact && is_free_to_regroup(p, f);
    uint32_t room = p->backend->devices->default_group_size;
    if (!unlimited) room = MIN(MIN(room, LIGHT_GROUP), f->max_group_size);
    uint32_t least = f->facts.cost == COST_UNBOUNDED ? LOOPING_GROUP : LIGHT_GROUP;
    /* One thread runs all of a brief launch. */
    if (unlimited && items <= BRIEF_WEIGHT && items * f->facts.cost <= BRIEF_WEIGHT / 2)
        least = room;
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

__attribute__((flatten)) bool launch_set_range(const place *p, const falx_launch_desc *desc,
                                               launch_command *launch, falx_error **err) {
    const function *f = launch->function;
    uint64_t items = 0;
    if (!read_range(desc, &launch->grid, &items, err)) return false;
    if ((f->facts.flags & KERNEL_FOREIGN) && p->device->target.kind == TARGET_PTX &&
        (desc->offset[0] || desc->offset[1] || desc->offset[2]))
        return fail(err, FALX_UNSUPPORTED, "a vendor's kernel cannot be given an offset");

    const uint32_t *required = f->facts.required_group_size;
    const size_t fixed[3] = {required[0], required[1], required[2]};
    bool given = desc->local[0] || desc->local[1] || desc->local[2];
    if ((given || required[0]) &&
        !use_given_groups(&p->device->info, f, given ? desc->local : fixed, &launch->grid, err))
        return false;
    /* On a CPU small groups only cost time, so a kernel that cannot tell gets large ones. */
    if ((given || required[0]) && !is_free_to_regroup(p, f)) return true;
    if (items) choose_groups(p, f, sees_groups(f), items, &launch->grid);
    return true;
}

bool falx_suggest_group_size(falx_queue *queue, const falx_launch_desc *desc, size_t local[3],
                             falx_error **err) {
    falx_launch_desc storage;
    grid g = {.local_size = {1, 1, 1}};
    uint64_t items = 0;
    if (!object_check(queue, OBJECT_QUEUE, err) ||
        !(desc = desc_read(desc, &storage, sizeof storage, err)) ||
        !object_check(desc->kernel, OBJECT_KERNEL, err) || !list_check(local, 3, "sizes", err) ||
        !read_range(desc, &g, &items, err))
        return false;
    const function *f = atomic_load_explicit(&desc->kernel->function, memory_order_acquire);
    if (!f) return fail(err, FALX_INVALID, "the kernel's program has open symbols");
    const uint32_t *required = f->facts.required_group_size;
    if (items) choose_groups(queue->place, f, true, items, &g);
    for (uint32_t d = 0; d < 3; d++) local[d] = required[0] ? required[d] : g.local_size[d];
    return true;
}

/* ---- Launching ------------------------------------------------------------------------------- */

static bool prepare(submission *s, const falx_launch_desc *desc, char *block, falx_error **err) {
    const falx_kernel *kernel = desc->kernel;
    const place *p = s->queue->place;
    const falx_device_info *device = &p->device->info;
    if (kernel->place != p && !device_within(p->device, kernel->place->device))
        return fail(err, FALX_INVALID, "it was built for %s, not %s", kernel->place->device->id,
                    device->id);
    if (kernel->place->context != p->context)
        return fail(err, FALX_INVALID, "it was built in another context");
    const function *f = atomic_load_explicit(&kernel->function, memory_order_acquire);
    if (!f)
        return fail(err, FALX_INVALID,
                    "its program has open symbols and must be linked dynamically, or builds its "
                    "kernels apart and falx_program_kernel must ask for it");

    launch_command *launch = &s->command.launch;
    launch->function = f;
    launch->local_bytes = 0;
    launch->grid.print_buffer = NULL;
    if (!launch_set_range(p, desc, launch, err) || !pack_arguments(s, desc, block, err))
        return false;
    if (launch->local_bytes + f->facts.local_bytes > device->local_memory_bytes)
        return fail(err, FALX_INVALID, "it needs %zu bytes of local memory, and %s has %zu",
                    (size_t)(launch->local_bytes + f->facts.local_bytes), device->id,
                    (size_t)device->local_memory_bytes);

    s->command.kind = launch_is_empty(launch) ? COMMAND_EMPTY : COMMAND_LAUNCH;
    s->command.payload = block;
    s->command.payload_bytes = f->facts.argument_bytes;
    s->keeps = (keepsake){kernel->info.program, program_drop, true};
    s->launch = desc;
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
    _Alignas(16) char block[MAX_FOREIGN_ARGUMENT_BYTES + sizeof(uint64_t)];
    return submission_end(&s, prepare(&s, desc, block, err), err) ||
           fail_while(err, "launch of \"%s\"", desc->kernel->info.name);
}
