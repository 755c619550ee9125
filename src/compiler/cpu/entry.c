/* The frame around a kernel's code: its arguments, its ids and the loop over groups. Counters are
 * stack variables, which LLVM promotes. */
#include "compiler/cpu/emit.h"

/* The parameters of a cpu_entry. */
enum { ENTRY_GRID, ENTRY_ARGUMENTS, ENTRY_LOCAL, ENTRY_STATE, ENTRY_FIRST, ENTRY_END };

static LLVMValueRef parameter(emitter *e, unsigned index) {
    return LLVMGetParam(e->function, index);
}

static LLVMValueRef load_at(LLVMBuilderRef builder, LLVMValueRef base, size_t offset,
                            LLVMTypeRef type) {
    LLVMContextRef context = LLVMGetTypeContext(type);
    LLVMValueRef bytes = LLVMConstInt(LLVMInt64TypeInContext(context), offset, false);
    LLVMValueRef load = LLVMBuildLoad2(
        builder, type, LLVMBuildGEP2(builder, LLVMInt8TypeInContext(context), base, &bytes, 1, ""),
        "");
    LLVMSetAlignment(load, MIN(LLVMGetAlignment(load), 8));
    return load;
}

static LLVMValueRef grid_field(emitter *e, size_t offset, unsigned axis, LLVMTypeRef type) {
    return load_at(e->entry_builder, parameter(e, ENTRY_GRID), offset + axis * sizeof(uint64_t),
                   type);
}

LLVMValueRef grid_local_size(LLVMBuilderRef builder, LLVMValueRef function, unsigned axis) {
    LLVMContextRef context = LLVMGetValueContext(function);
    LLVMValueRef size = load_at(builder, LLVMGetParam(function, ENTRY_GRID),
                                offsetof(grid, local_size) + axis * sizeof(uint32_t),
                                LLVMInt32TypeInContext(context));
    return LLVMBuildZExt(builder, size, LLVMInt64TypeInContext(context), "");
}

LLVMValueRef grid_row_offset(LLVMBuilderRef builder, LLVMValueRef function) {
    return load_at(builder, LLVMGetParam(function, ENTRY_GRID), offsetof(grid, global_offset),
                   LLVMInt64TypeInContext(LLVMGetValueContext(function)));
}

static LLVMValueRef local_size(emitter *e, unsigned axis) {
    const uint32_t *required = e->plan->source->facts->required_group_size;
    uint32_t known = required[0] ? MAX(required[axis], 1) : e->plan->variant.size[axis];
    return known ? int64(e, known) : grid_local_size(e->entry_builder, e->function, axis);
}

static LLVMValueRef group_count(emitter *e, unsigned axis) {
    return grid_field(e, offsetof(grid, group_count), axis, e->i64);
}

static LLVMValueRef cast_pointer(emitter *e, LLVMValueRef pointer, LLVMTypeRef type) {
    return LLVMBuildPointerCast(e->builder, pointer, type, "");
}

/* ---- Queries --------------------------------------------------------------------------------- */

static LLVMValueRef private_base(emitter *e) {
    return e->plan->source->has_barrier ? e->vector.record : e->private_stack;
}

static LLVMValueRef points_into(emitter *e, LLVMValueRef pointer, LLVMValueRef start,
                                LLVMValueRef end) {
    LLVMValueRef address = narrowest_of(e, pointer);
    LLVMValueRef first = LLVMBuildPtrToInt(e->builder, start, e->i64, "");
    LLVMValueRef bytes = binary(e, LLVMSub, LLVMBuildPtrToInt(e->builder, end, e->i64, ""), first);
    if (!is_uniform(e->plan, pointer)) {
        first = splat(e, first);
        bytes = splat(e, bytes);
    }
    address = LLVMBuildPtrToInt(e->builder, address, LLVMTypeOf(first), "");
    return compare(e, LLVMIntULT, binary(e, LLVMSub, address, first), bytes);
}

static LLVMValueRef query(emitter *e, LLVMValueRef call, primitive asked) {
    const source *s = e->plan->source;
    unsigned axis = asked.axis;
    LLVMTypeRef type = LLVMTypeOf(call);
    switch (asked.kind) {
    case PRIMITIVE_GLOBAL_ID: {
        LLVMValueRef origin = e->group.origin[axis];
        if (e->plan->variant.order == ORDER_FLAT) origin = splat(e, origin);
        return binary(e, LLVMAdd, origin, e->vector.local_id[axis]);
    }
    case PRIMITIVE_LOCAL_ID: return e->vector.local_id[axis];
    case PRIMITIVE_GROUP_ID: return e->group.id[axis];
    case PRIMITIVE_GLOBAL_SIZE: return grid_field(e, offsetof(grid, global_size), axis, e->i64);
    case PRIMITIVE_LOCAL_SIZE: return local_size(e, axis);
    case PRIMITIVE_GROUP_COUNT: return group_count(e, axis);
    case PRIMITIVE_GLOBAL_OFFSET: return grid_field(e, offsetof(grid, global_offset), axis, e->i64);
    case PRIMITIVE_DIMENSIONS: return grid_field(e, offsetof(grid, dimensions), 0, type);
    case PRIMITIVE_PRINT_BUFFER: return grid_field(e, offsetof(grid, print_buffer), 0, type);
    case PRIMITIVE_IS_LOCAL:
        return points_into(e, LLVMGetOperand(call, 0), parameter(e, ENTRY_LOCAL),
                           parameter(e, ENTRY_STATE));
    case PRIMITIVE_IS_PRIVATE:
        return points_into(
            e, LLVMGetOperand(call, 0), private_base(e),
            add_bytes(e, private_base(e), int64(e, (int64_t)(s->private_bytes * e->lanes))));
    case PRIMITIVE_SUB_GROUP_WIDTH: return LLVMConstInt(type, s->facts->sub_group_size, false);
    case PRIMITIVE_SUB_GROUP_ID: return int_cast(e, e->vector.number, type, false);
    case PRIMITIVE_LOCAL_BASE: return cast_pointer(e, parameter(e, ENTRY_LOCAL), type);
    case PRIMITIVE_PRIVATE_BASE: return private_base(e);
    case PRIMITIVE_LANES: return int64(e, e->lanes);
    default:
        return e->lanes == 1 ? LLVMConstNull(type) : int64(e, 0); /* the base of a lane number */
    }
}

parts emit_query(emitter *e, LLVMValueRef call, primitive asked) {
    LLVMValueRef answer = query(e, call, asked);
    return shape_of(e->plan, call).kind == SHAPE_VARYING ? (parts){.vector = answer}
                                                         : (parts){.scalar = answer};
}

/* ---- Groups ---------------------------------------------------------------------------------- */

static void load_arguments(emitter *e) {
    const source *s = e->plan->source;
    for (unsigned i = 0; i < LLVMCountParams(s->function); i++) {
        const falx_parameter *info = &s->facts->parameters[i];
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(s->function, i));
        LLVMValueRef arguments = parameter(e, ENTRY_ARGUMENTS), value = NULL;
        LLVMAttributeRef byval = attribute_find(s->function, i + 1, "byval");
        if (byval) {
            /* The kernel's loads may count on more alignment than the arguments have. */
            value = stack_variable(e, LLVMArrayType2(e->i8, info->bytes)).stack;
            LLVMAttributeRef wanted = attribute_find(s->function, i + 1, "align");
            unsigned alignment =
                MAX(LLVMABIAlignmentOfType(e->layout, LLVMGetTypeAttributeValue(byval)),
                    wanted ? (unsigned)LLVMGetEnumAttributeValue(wanted) : 1);
            LLVMSetAlignment(value, alignment);
            LLVMBuildMemCpy(e->builder, value, alignment,
                            add_bytes(e, arguments, int64(e, info->offset)), 1,
                            int64(e, info->bytes));
            value = cast_pointer(e, value, type);
        } else if (info->type == FALX_TYPE_LOCAL) {
            LLVMValueRef offset =
                binary(e, LLVMAdd, load_at(e->builder, arguments, info->offset, e->i64),
                       int64(e, (int64_t)align_up(s->facts->local_bytes, LOCAL_ALIGNMENT)));
            value = add_bytes(e, cast_pointer(e, parameter(e, ENTRY_LOCAL), type), offset);
        } else {
            value = load_at(e->builder, arguments, info->offset, type);
        }
        arrput(e->arguments, value);
    }
}

static void find_first_group(emitter *e, variable id[3]) {
    LLVMValueRef first = parameter(e, ENTRY_FIRST);
    for (unsigned axis = 0; axis < 3; axis++) id[axis] = counter(e, axis ? int64(e, 0) : first);
    choice in_first_row = choice_begin(e, compare(e, LLVMIntULT, first, group_count(e, 0)));
    choice_otherwise(e, &in_first_row, NULL);
    for (unsigned axis = 0; axis < 2; axis++) {
        variable_store(e, id[axis], binary(e, LLVMURem, first, group_count(e, axis)));
        first = binary(e, LLVMUDiv, first, group_count(e, axis));
    }
    variable_store(e, id[2], first);
    choice_end(e, &in_first_row, NULL);
}

static void describe_group(emitter *e, const variable id[3]) {
    for (unsigned axis = 0; axis < 3; axis++) {
        LLVMValueRef size = local_size(e, axis);
        e->group.id[axis] = variable_load(e, id[axis]);
        LLVMValueRef before = binary(e, LLVMMul, e->group.id[axis], size);
        if (axis == 0) e->group.before = before;
        e->group.origin[axis] =
            binary(e, LLVMAdd, before, grid_field(e, offsetof(grid, global_offset), axis, e->i64));
        if (!(e->plan->source->facts->flags & KERNEL_SEES_GROUPS))
            size =
                intrinsic(e, "llvm.umin", size,
                          binary(e, LLVMSub,
                                 grid_field(e, offsetof(grid, global_size), axis, e->i64), before));
        e->group.size[axis] = size;
    }
}

static void emit_groups(emitter *e) {
    LLVMValueRef first = parameter(e, ENTRY_FIRST), end = parameter(e, ENTRY_END);
    choice has_groups = choice_begin(e, compare(e, LLVMIntULT, first, end));
    variable id[3], number = counter(e, first);
    find_first_group(e, id);
    LLVMBasicBlockRef top = loop_begin(e);
    describe_group(e, id);
    emit_group(e);
    LLVMValueRef carry = LLVMConstAllOnes(e->i1);
    for (unsigned axis = 0; axis < 3; axis++)
        carry = count_digit(e, id[axis], carry, group_count(e, axis));
    LLVMValueRef next = binary(e, LLVMAdd, variable_load(e, number), int64(e, 1));
    variable_store(e, number, next);
    loop_end(e, top, compare(e, LLVMIntULT, next, end));
    choice_otherwise(e, &has_groups, NULL);
    choice_end(e, &has_groups, NULL);
}

static void emit_body(emitter *e) {
    const plan *p = e->plan;
    load_arguments(e);
    e->state = parameter(e, ENTRY_STATE);
    LLVMValueRef range_items = int64(e, 1), group_items = range_items;
    for (unsigned axis = 0; axis < 3; axis++) {
        range_items = binary(e, LLVMMul, range_items,
                             grid_field(e, offsetof(grid, global_size), axis, e->i64));
        group_items = binary(e, LLVMMul, group_items, local_size(e, axis));
    }
    cache_begin(e, range_items, group_items);
    if (p->tally_type) tally_begin(e);
    emit_groups(e);
    if (p->tally_type) tally_end(e);
    cache_end(e);
    LLVMBuildRetVoid(e->builder);
}

uint64_t emit_variant(plan *p, cpu_level level, LLVMValueRef function) {
    const source *s = p->source;
    LLVMContextRef context = LLVMGetValueContext(function);
    emitter e = {.plan = p,
                 .level = level,
                 .lanes = p->variant.lanes,
                 .context = context,
                 .layout = s->layout,
                 .builder = LLVMCreateBuilderInContext(context),
                 .entry_builder = LLVMCreateBuilderInContext(context),
                 .function = function,
                 .i1 = LLVMInt1TypeInContext(context),
                 .i8 = LLVMInt8TypeInContext(context),
                 .i32 = LLVMInt32TypeInContext(context),
                 .i64 = LLVMInt64TypeInContext(context),
                 .pointer = LLVMPointerTypeInContext(context, 0)};
    e.mask_type = widen(&e, e.i1);
    LLVMPositionBuilderAtEnd(e.builder, new_block(&e));
    LLVMBasicBlockRef start = new_block(&e);
    LLVMPositionBuilderBefore(e.entry_builder, LLVMBuildBr(e.builder, start));
    continue_in(&e, start);

    unsigned alignment =
        MAX(s->private_alignment, e.lanes > 1 && s->private_bytes ? CACHE_LINE : 1);
    if (s->has_barrier) {
        e.record_bytes = s->private_bytes * e.lanes;
    } else {
        e.private_stack =
            stack_variable(&e, LLVMArrayType2(e.i8, s->private_bytes * e.lanes)).stack;
        LLVMSetAlignment(e.private_stack, alignment);
    }
    emit_body(&e);

    uint64_t record_bytes = align_up(e.record_bytes, MAX(alignment, CACHE_LINE));
    for (size_t i = 0; i < arrlenu(e.record_steps); i++)
        LLVMSetOperand(e.record_steps[i], 1, int64(&e, (int64_t)record_bytes));
    arrfree(e.record_steps);
    arrfree(e.arguments);
    arrfree(e.scratches);
    LLVMDisposeBuilder(e.builder);
    LLVMDisposeBuilder(e.entry_builder);
    return divide_up(record_bytes, e.lanes);
}
