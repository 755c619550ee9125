/* Chooses the forms in which a kernel is compiled, and picks one for each launch by the shape of
 * its groups. Every form costs build time, so each must be needed for correctness or repay it. */
#include "compiler/cpu/variants.h"

#include <stdio.h>
#include <stdlib.h>

#include "compiler/cpu/emit.h"
#include "compiler/cpu/loops.h"
#include "compiler/cpu/traits.h"

enum { MAX_VARIANTS = 3, MAX_NARROW = 2, TILE_ITEMS = 16 };

/* The most private memory for all lanes of a vector together, which is on the stack. */
#define MAX_VECTOR_PRIVATE_BYTES (4 * MIB)

/* When a variant is chosen. The last one is chosen always. */
typedef enum condition {
    ALWAYS,
    IF_ROWS_HOLD_SUB_GROUPS, /* no sub-group spans two rows */
    IF_WHOLE,                /* groups are as the variant says, and aligned */
    IF_NARROW,               /* rows are so short that vectors would gain nothing */
} condition;

typedef struct selection {
    struct candidate {
        variant variant;
        condition condition;
    } list[MAX_VARIANTS];
    unsigned count;
} selection;

static const variant scalar = {1, ORDER_ROWS, .whole = true};

static void offer(selection *chosen, variant v, condition when) {
    chosen->list[chosen->count++] = (struct candidate){v, when};
}

static void select_for_sub_groups(const source *s, selection *chosen) {
    const uint32_t *required = s->facts->required_group_size;
    unsigned lanes = s->facts->sub_group_size;
    variant rows = {lanes, ORDER_ROWS,
                    .whole = lanes == 1 || (required[0] && !(required[0] & (lanes - 1)))};
    bool only_rows = rows.whole || (required[0] && required[1] * required[2] <= 1);
    if (only_rows || !required[0])
        offer(chosen, rows, only_rows ? ALWAYS : IF_ROWS_HOLD_SUB_GROUPS);
    if (!only_rows) offer(chosen, (variant){lanes, ORDER_FLAT, .whole = false}, ALWAYS);
}

/* A form without masks, for the groups that most launches have: long rows, or tiles 16 wide. */
static void offer_usual_groups(const source *s, unsigned wide, unsigned lanes, selection *chosen) {
    bool has_rows = s->uses_id[1] || s->uses_id[2];
    variant usual = {wide, ORDER_ROWS, .whole = true, .aligned = true};
    usual.size[1] = !has_rows;
    usual.size[2] = !s->uses_id[2];
    if (has_rows && s->has_barrier) {
        usual.lanes = MIN(wide, TILE_ITEMS);
        usual.size[0] = TILE_ITEMS;
    }
    if (usual.size[0] || wide > lanes) offer(chosen, usual, IF_WHOLE);
}

static void select_for_lanes(const source *s, unsigned lanes, const traits *t, selection *chosen) {
    uint32_t required = s->facts->required_group_size[0];
    bool sees_groups = s->facts->flags & KERNEL_SEES_GROUPS;
    unsigned wide = MIN(lanes * t->interleave, CPU_STATE_LANES);
    while (wide > lanes && s->private_bytes * wide > MAX_VECTOR_PRIVATE_BYTES) wide /= 2;
    lanes = MIN(lanes * t->least_interleave, wide);
    if (!s->uses_id[0]) {
        offer(chosen, (variant){sees_groups ? lanes : wide, ORDER_FLAT, .whole = false}, ALWAYS);
    } else if (required) {
        while (wide > lanes && (required & (wide - 1))) wide /= 2;
        while (wide > 4 && wide / 2 >= required) wide /= 2;
        offer(
            chosen,
            required == 1 ? scalar : (variant){wide, ORDER_ROWS, .whole = !(required & (wide - 1))},
            ALWAYS);
    } else {
        bool may_be_narrow = sees_groups || s->uses_id[1] || s->uses_id[2];
        if (t->has_loop && t->is_small && may_be_narrow && !s->has_barrier)
            offer(chosen, scalar, IF_NARROW);
        if (sees_groups && t->is_small) offer_usual_groups(s, wide, lanes, chosen);
        offer(chosen, (variant){sees_groups ? lanes : wide, ORDER_ROWS, .whole = false}, ALWAYS);
    }
}

/* Finds the kernel's traits, and reshapes its loops if it is to run in vectors. */
static bool study(source *s, cpu_level level, unsigned lanes, traits *t, falx_error **err) {
    variant trial = {lanes, s->uses_id[0] ? ORDER_ROWS : ORDER_FLAT, .whole = false};
    plan p;
    bool ok = plan_create(&p, s, trial, err);
    if (ok) *t = find_traits(&p, level);
    /* An item must not stop at a barrier while it holds a lock. */
    bool may_reshape = ok && lanes > 1 && t->has_loop && !t->spins && !t->scattered;
    if (may_reshape && interchange_loops(&p, s)) {
        plan_free(&p);
        ok = plan_create(&p, s, trial, err);
        if (ok) *t = find_traits(&p, level);
    }
    if (ok && may_reshape && unroll_walks(&p, s, err)) t->interleave = t->least_interleave = 1;
    plan_free(&p);
    return ok && !failed(err);
}

static bool select_variants(source *s, cpu_level level, selection *chosen, falx_error **err) {
    unsigned lanes = s->has_sub_groups ? s->facts->sub_group_size : register_bytes(level) / 4;
    while (!s->has_sub_groups && lanes > 1 && s->private_bytes * lanes > MAX_VECTOR_PRIVATE_BYTES)
        lanes /= 2;
    traits t = {0};
    if (!study(s, level, lanes, &t, err)) return false;
    if (s->has_sub_groups) select_for_sub_groups(s, chosen);
    else if (t.spins || t.scattered || lanes == 1 ||
             !(s->uses_id[0] || s->uses_id[1] || s->uses_id[2]))
        offer(chosen, scalar, ALWAYS);
    else select_for_lanes(s, t.crowded ? lanes / 2 : lanes, &t, chosen);
    return true;
}

static LLVMValueRef holds(LLVMBuilderRef builder, LLVMValueRef entry, const struct candidate *c) {
    LLVMValueRef size[3];
    for (unsigned axis = 0; axis < 3; axis++) size[axis] = grid_local_size(builder, entry, axis);
    if (c->condition == IF_NARROW)
        return LLVMBuildICmp(builder, LLVMIntULE, size[0], constant_like(size[0], MAX_NARROW), "");
    LLVMValueRef row = size[0];
    if (c->variant.aligned) row = LLVMBuildOr(builder, row, grid_row_offset(builder, entry), "");
    LLVMValueRef whole = LLVMBuildIsNull(
        builder, LLVMBuildAnd(builder, row, constant_like(row, c->variant.lanes - 1), ""), "");
    for (unsigned axis = 0; axis < 3; axis++) {
        if (!c->variant.size[axis]) continue;
        LLVMValueRef wanted = constant_like(size[axis], c->variant.size[axis]);
        whole = LLVMBuildAnd(builder, whole,
                             LLVMBuildICmp(builder, LLVMIntEQ, size[axis], wanted, ""), "");
    }
    if (c->condition == IF_WHOLE) return whole;
    LLVMValueRef rows = LLVMBuildMul(builder, size[1], size[2], "");
    return LLVMBuildOr(builder, whole,
                       LLVMBuildICmp(builder, LLVMIntEQ, rows, constant_like(rows, 1), ""), "");
}

static void add_text_attribute(LLVMValueRef function, const char *key, const char *value) {
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(LLVMGetValueContext(function), key, (unsigned)strlen(key), value,
                                  (unsigned)strlen(value)));
}

static LLVMValueRef add_entry(const source *s, cpu_level level, const char *name) {
    LLVMContextRef context = LLVMGetValueContext(s->function);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0),
                i64 = LLVMInt64TypeInContext(context);
    LLVMTypeRef parameters[] = {pointer, pointer, pointer, pointer, i64, i64};
    LLVMValueRef function =
        LLVMAddFunction(LLVMGetGlobalParent(s->function), name,
                        LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, 6, false));
    for (unsigned i = 1; i <= 4; i++) attribute_add(function, i, "noalias", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    attribute_add(function, LLVMAttributeFunctionIndex, "noredzone", 0);
    add_text_attribute(function, "probe-stack", "inline-asm");
    /* The only way in which LLVM's C API tells a frame's size is a warning that it is too large. */
    add_text_attribute(function, "warn-stack-size", "0");
    add_text_attribute(function, "prefer-vector-width", "512");
    if (level == CPU_AVX2) add_text_attribute(function, "target-features", "+fast-gather");
    return function;
}

static bool compile_variant(const source *s, cpu_level level, variant v, LLVMValueRef function,
                            falx_error **err) {
    plan p;
    bool ok = plan_create(&p, s, v, err);
    if (ok) {
        if (v.lanes == 1) add_text_attribute(function, SCALAR_ATTRIBUTE, "");
        uint64_t state_bytes = emit_variant(&p, level, function);
        s->facts->state_bytes = MAX(s->facts->state_bytes, state_bytes);
    }
    plan_free(&p);
    return ok;
}

static bool compile_variants(const source *s, cpu_level level, const selection *chosen,
                             LLVMValueRef entry, falx_error **err) {
    LLVMContextRef context = LLVMGetValueContext(entry);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, entry, ""));
    LLVMValueRef parameters[6];
    LLVMGetParams(entry, parameters);
    bool ok = true;
    for (unsigned i = 0; ok && i < chosen->count; i++) {
        const struct candidate *c = &chosen->list[i];
        char *name =
            text_format("%s.%s%u", s->facts->symbol,
                        c->variant.order == ORDER_FLAT ? "flat" : "rows", c->variant.lanes);
        LLVMValueRef function = add_entry(s, level, name);
        free(name);
        LLVMSetVisibility(function, LLVMHiddenVisibility);
        ok = compile_variant(s, level, c->variant, function, err);

        LLVMBasicBlockRef otherwise = NULL;
        if (c->condition != ALWAYS) {
            LLVMBasicBlockRef taken = LLVMAppendBasicBlockInContext(context, entry, "");
            otherwise = LLVMAppendBasicBlockInContext(context, entry, "");
            LLVMBuildCondBr(builder, holds(builder, entry, c), taken, otherwise);
            LLVMPositionBuilderAtEnd(builder, taken);
        }
        LLVMSetTailCallKind(
            LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, parameters, 6, ""),
            LLVMTailCallKindMustTail);
        LLVMBuildRetVoid(builder);
        if (otherwise) LLVMPositionBuilderAtEnd(builder, otherwise);
    }
    LLVMDisposeBuilder(builder);
    return ok;
}

bool compile_kernel(source *s, cpu_level level, falx_error **err) {
    selection chosen = {0};
    if (!select_variants(s, level, &chosen, err)) return false;
    value_rename(s->function, "");
    LLVMValueRef entry = add_entry(s, level, s->facts->symbol);
    s->facts->state_bytes = 0;
    s->facts->flags &= ~(uint32_t)KERNEL_ORDERLESS;
    if (!s->has_atomics && !s->synchronises) s->facts->flags |= KERNEL_ORDERLESS;
    bool ok = chosen.count == 1 ? compile_variant(s, level, chosen.list[0].variant, entry, err)
                                : compile_variants(s, level, &chosen, entry, err);
    LLVMReplaceAllUsesWith(s->function, LLVMConstNull(LLVMTypeOf(s->function)));
    LLVMDeleteFunction(s->function);
    return ok;
}
