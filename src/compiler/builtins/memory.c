/* Built-ins that take a pointer in any address space: vector loads and stores, block reads and
 * writes, async copies, and questions about generic pointers. */
#include "base/util.h"
#include "compiler/builtins/call.h"

/* Where `lanes` elements lie that are aligned only as one of them is. */
static LLVMValueRef build_place(call *c, LLVMTypeRef scalar, LLVMValueRef offset, unsigned stride,
                                LLVMValueRef base) {
    LLVMValueRef index = LLVMBuildMul(c->builder, offset, int64(c, stride), "");
    return LLVMBuildInBoundsGEP2(c->builder, scalar, base, &index, 1, "");
}

/* v{load,store}[[a]_half][n][_rounding] */
static LLVMValueRef expand_vector_access(call *c, const char *name, bool stores) {
    const parameter *parameters = c->signature.parameters;
    bool aligned = skip(&name, "a_half"), halves = aligned || skip(&name, "_half");
    unsigned lanes = skip_lanes(&name), rounding = skip_rounding(&name);
    if (*name || c->signature.count != 2U + stores || !parameters[1 + stores].pointer ||
        LLVMTypeOf(c->arguments[stores]) != element_type(c, ELEMENT_ULONG))
        return NULL;
    element kept = halves ? ELEMENT_HALF : parameters[1 + stores].element;
    if (!element_bits(kept) || (stores && !is_number(parameters[0]))) return NULL;

    LLVMTypeRef scalar = element_type(c, kept);
    unsigned stride = aligned && lanes == 3 ? 4 : lanes;
    unsigned alignment = element_bits(kept) / 8 * (aligned ? stride : 1);
    LLVMValueRef place =
        build_place(c, scalar, c->arguments[stores], stride, c->arguments[1 + stores]);
    if (stores) {
        LLVMValueRef value = c->arguments[0];
        if (halves)
            value = build_conversion(c, value, parameters[0].element, kept, false, rounding);
        LLVMValueRef store = LLVMBuildStore(c->builder, value, place);
        LLVMSetAlignment(store, alignment);
        return store;
    }
    LLVMValueRef load = LLVMBuildLoad2(c->builder, with_lanes(scalar, lanes), place, "");
    LLVMSetAlignment(load, alignment);
    return halves ? build_conversion(c, load, kept, ELEMENT_FLOAT, false, rounding) : load;
}

/* intel_sub_group_block_{read,write}: a vector's lanes lie a whole sub-group apart. */
static LLVMValueRef expand_block_access(call *c, bool stores) {
    if (c->signature.count != 1U + stores || !c->signature.parameters[0].pointer) return NULL;
    LLVMTypeRef type = stores ? LLVMTypeOf(c->arguments[1]) : c->result_type;
    unsigned lanes = lanes_of(type);
    if (!bits_of(type) || lanes > MAX_LANES) return NULL;

    LLVMValueRef values[MAX_LANES] = {0};
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef index = build_helper(c, "block_index", int32(c, i));
        LLVMValueRef place = build_place(c, scalar_of(type), index, 1, c->arguments[0]);
        values[i] = stores ? LLVMBuildStore(c->builder, get_lane(c, c->arguments[1], i), place)
                           : LLVMBuildLoad2(c->builder, scalar_of(type), place, "");
    }
    return stores ? values[0] : join_lanes(c, values, lanes);
}

/* The group copies at once, and waits at a barrier. So events mean nothing. */
static LLVMValueRef expand_async_copy(call *c, bool strided) {
    const parameter *to = c->signature.parameters;
    if (c->signature.count != 4U + strided || !to[0].pointer || !to[1].pointer) return NULL;
    unsigned bytes = element_bits(to->element) / 8 * (to->lanes == 3 ? 4 : to->lanes);
    LLVMValueRef one = int64(c, 1), stride = strided ? c->arguments[3] : one;
    bool gathers = LLVMGetPointerAddressSpace(LLVMTypeOf(c->arguments[0])) == SPACE_LOCAL;
    LLVMValueRef copy = build_helper(c, "group_copy", build_generic(c, c->arguments[0]),
                                     gathers ? one : stride, build_generic(c, c->arguments[1]),
                                     gathers ? stride : one, c->arguments[2], int32(c, bytes));
    return copy && bytes ? c->arguments[3 + strided] : NULL;
}

static LLVMValueRef expand_pointer_query(call *c) {
    static const char *const names[] = {"to_global", "to_local", "to_private", "get_fence"};
    const char *name = c->signature.name;
    if (skip_one_of(&name, names, COUNT_OF(names)) < 0 || *name || c->signature.count != 1 ||
        !c->signature.parameters[0].pointer)
        return NULL;
    char helper[MAX_SYMBOL];
    snprintf(helper, sizeof helper, "generic_%s", c->signature.name);
    return build_helper(c, helper, build_generic(c, c->arguments[0]));
}

LLVMValueRef expand_memory(call *c) {
    const char *name = c->signature.name;
    if (skip(&name, "vload")) return expand_vector_access(c, name, false);
    if (skip(&name, "vstore")) return expand_vector_access(c, name, true);
    if (skip(&name, "intel_sub_group_block_read")) return expand_block_access(c, false);
    if (skip(&name, "intel_sub_group_block_write")) return expand_block_access(c, true);
    if (strcmp(name, "async_work_group_copy") == 0) return expand_async_copy(c, false);
    if (strcmp(name, "async_work_group_strided_copy") == 0) return expand_async_copy(c, true);
    if (strcmp(name, "wait_group_events") == 0)
        return build_call(c, library_function(c->library, "wait_for_group"), NULL, 0);
    if (strcmp(name, "prefetch") == 0) return int32(c, 0);
    return expand_pointer_query(c);
}
