/* Gives local and private variables their addresses.
 *
 * Local variables lie one after another in the group's local memory. The private variables of a
 * vector's items share one block. Where a variable is only ever accessed in elements of one size,
 * it is interleaved: element i of lane l is at i * lanes + l, so that an index which the lanes
 * agree on makes a plain vector access. Any other variable has one whole copy after another. */
#include "compiler/cpu/source.h"

/* The longest memcpy or memset, in elements, that becomes single accesses. Those vectorise. */
enum { MAX_EXPANDED_ELEMENTS = 64, MAX_EXPANDED_SMALL_ELEMENTS = 16 };

static LLVMValueRef constant64(LLVMValueRef near, uint64_t value) {
    return LLVMConstInt(LLVMInt64TypeInContext(LLVMGetValueContext(near)), value, false);
}

static LLVMValueRef advance(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMBuildGEP2(builder, LLVMInt8TypeInContext(LLVMGetValueContext(pointer)), pointer,
                         &bytes, 1, "");
}

/* ---- Copies ---------------------------------------------------------------------------------- */

/* All items read a struct argument in place, unless they might change it. */
static void copy_struct_argument(source *s, LLVMBuilderRef builder, unsigned index) {
    LLVMValueRef parameter = LLVMGetParam(s->function, index);
    LLVMAttributeRef byval = attribute_find(s->function, index + 1, "byval");
    if (!byval || is_only_read(parameter)) return;
    position_at_start(builder, s->function);
    LLVMTypeRef type = LLVMGetTypeAttributeValue(byval);
    LLVMValueRef copy = LLVMBuildAlloca(builder, type, "");
    LLVMAttributeRef alignment = attribute_find(s->function, index + 1, "align");
    if (alignment && LLVMGetEnumAttributeValue(alignment) > LLVMGetAlignment(copy))
        LLVMSetAlignment(copy, (unsigned)LLVMGetEnumAttributeValue(alignment));
    LLVMReplaceAllUsesWith(parameter, copy);
    LLVMBuildMemCpy(builder, copy, LLVMGetAlignment(copy), parameter, 1,
                    constant64(copy, LLVMABISizeOfType(s->layout, type)));
}

/* The size of the first scalar of the private variable that `pointer` is in, or zero. */
static uint64_t variable_element_bytes(const source *s, LLVMValueRef pointer) {
    while (LLVMIsAGetElementPtrInst(pointer)) pointer = LLVMGetOperand(pointer, 0);
    if (!LLVMIsAAllocaInst(pointer)) return 0;
    LLVMTypeRef type = LLVMGetAllocatedType(pointer);
    while (!is_scalar_type(type)) {
        if (LLVMGetTypeKind(type) != LLVMStructTypeKind) type = LLVMGetElementType(type);
        else if (LLVMCountStructElementTypes(type)) type = LLVMStructGetTypeAtIndex(type, 0);
        else return 0;
    }
    return LLVMABISizeOfType(s->layout, type);
}

static void expand_copy(const source *s, LLVMBuilderRef builder, LLVMValueRef call) {
    bool fills = calls_intrinsic(call, "llvm.memset");
    if (!fills && !calls_intrinsic(call, "llvm.memcpy")) return;
    LLVMValueRef to = LLVMGetOperand(call, 0), from = LLVMGetOperand(call, 1);
    int64_t bytes = 0;
    if (!integer_constant(LLVMGetOperand(call, 2), &bytes) || !LLVMIsNull(LLVMGetOperand(call, 3)))
        return;
    uint64_t size = variable_element_bytes(s, to);
    if (!size && !fills) size = variable_element_bytes(s, from);
    if (!size || size > 8) size = 4;
    while ((uint64_t)bytes % size) size /= 2;
    if ((uint64_t)bytes / size >
        (size < 4 && !fills ? MAX_EXPANDED_SMALL_ELEMENTS : MAX_EXPANDED_ELEMENTS))
        return;

    LLVMPositionBuilderBefore(builder, call);
    LLVMTypeRef type = LLVMIntTypeInContext(LLVMGetValueContext(call), (unsigned)size * 8);
    LLVMValueRef values[MAX_EXPANDED_ELEMENTS];
    uint64_t count = (uint64_t)bytes / size;
    for (uint64_t i = 0; i < count; i++) {
        if (fills) {
            LLVMValueRef ones = LLVMConstInt(type, UINT64_MAX / 0xff >> (64 - size * 8), false);
            values[i] = LLVMBuildMul(builder, LLVMBuildZExt(builder, from, type, ""), ones, "");
        } else {
            values[i] =
                LLVMBuildLoad2(builder, type, advance(builder, from, constant64(to, i * size)), "");
            LLVMSetAlignment(values[i], 1);
        }
    }
    LLVMAttributeRef known = attribute_find(call, 1, "align");
    unsigned alignment = known ? (unsigned)MIN(LLVMGetEnumAttributeValue(known), size) : 1;
    for (uint64_t i = 0; i < count; i++)
        LLVMSetAlignment(
            LLVMBuildStore(builder, values[i], advance(builder, to, constant64(to, i * size))),
            alignment);
    LLVMInstructionEraseFromParent(call);
}

void expand_copies(source *s, LLVMBuilderRef builder) {
    for (unsigned i = 0; i < LLVMCountParams(s->function); i++) copy_struct_argument(s, builder, i);
    FOR_EACH_INSTRUCTION(instruction, s->function) expand_copy(s, builder, instruction);
}

/* ---- Private variables ----------------------------------------------------------------------- */

/* Whether `pointer` only leads to plain accesses of whole elements of `size` bytes. */
static bool can_interleave(const source *s, LLVMValueRef pointer, uint64_t size) {
    FOR_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAGetElementPtrInst(user)) {
            if (!has_pointer_type(user) || !can_interleave(s, user, size)) return false;
            continue;
        }
        if (!is_plain_access(user) ||
            (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) == pointer))
            return false;
        int64_t offset = 0;
        bool fixed = LLVMIsAAllocaInst(pointer_root(s->layout, pointer, &offset));
        bool aligned = fixed ? (uint64_t)offset % size == 0 : LLVMGetAlignment(user) >= size;
        if (!aligned || !is_scalar_type(access_type(user)) ||
            LLVMABISizeOfType(s->layout, access_type(user)) != size)
            return false;
    }
    return true;
}

/* Makes every step from `pointer` `lanes` times as long. */
static void interleave(const source *s, LLVMBuilderRef builder, LLVMValueRef pointer,
                       LLVMValueRef lanes, unsigned size) {
    FOR_EACH_USE(use, pointer) {
        LLVMValueRef user = LLVMGetUser(use);
        if (!LLVMIsAGetElementPtrInst(user)) {
            LLVMSetAlignment(user, size);
            continue;
        }
        interleave(s, builder, user, lanes, size);
        LLVMPositionBuilderBefore(builder, user);
        int64_t fields = 0;
        LLVMValueRef bytes = constant64(user, 0);
        for (unsigned i = 1; i < operand_count(user); i++) {
            LLVMValueRef scale =
                constant64(user, (uint64_t)index_scale(s->layout, user, i, &fields));
            LLVMValueRef index =
                LLVMBuildIntCast2(builder, LLVMGetOperand(user, i), LLVMTypeOf(bytes), true, "");
            bytes = LLVMBuildAdd(builder, bytes, LLVMBuildMul(builder, index, scale, ""), "");
        }
        bytes = LLVMBuildAdd(builder, bytes, constant64(user, (uint64_t)fields), "");
        /* A new use goes to the front of the list, so this loop does not meet it. */
        LLVMReplaceAllUsesWith(user,
                               advance(builder, pointer, LLVMBuildMul(builder, bytes, lanes, "")));
        LLVMInstructionEraseFromParent(user);
    }
}

static bool place_private(source *s, LLVMBuilderRef builder, LLVMValueRef variable,
                          falx_error **err) {
    int64_t count = 0;
    if (!integer_constant(LLVMGetOperand(variable, 0), &count))
        return fail(err, FALX_UNSUPPORTED, "kernel \"%s\" has an array of variable length",
                    s->facts->name);
    uint64_t element = variable_element_bytes(s, variable);
    bool interleaved =
        element && LLVMGetAlignment(variable) >= element && can_interleave(s, variable, element);
    unsigned alignment = LLVMGetAlignment(variable);
    uint64_t bytes = align_up(
        LLVMABISizeOfType(s->layout, LLVMGetAllocatedType(variable)) * (uint64_t)count, alignment);
    uint64_t offset = align_up(s->private_bytes, alignment);
    s->private_bytes = offset + bytes;
    s->private_alignment = MAX(s->private_alignment, alignment);

    LLVMPositionBuilderBefore(builder, variable);
    LLVMTypeRef i64 = LLVMTypeOf(constant64(variable, 0));
    LLVMValueRef lanes = primitive_call(builder, PRIMITIVE_LANES, i64);
    LLVMValueRef start =
        advance(builder, primitive_call(builder, PRIMITIVE_PRIVATE_BASE, LLVMTypeOf(variable)),
                LLVMBuildMul(builder, lanes, constant64(variable, offset), ""));
    LLVMValueRef own =
        advance(builder, start,
                LLVMBuildMul(builder, primitive_call(builder, PRIMITIVE_LANE, i64),
                             constant64(variable, interleaved ? element : bytes), ""));
    if (interleaved) interleave(s, builder, variable, lanes, (unsigned)element);
    LLVMReplaceAllUsesWith(variable, own);
    LLVMInstructionEraseFromParent(variable);
    return true;
}

/* ---- Local variables ------------------------------------------------------------------------- */

typedef struct local_placer {
    const source *source;
    LLVMBuilderRef builder;
    uint64_t bytes;
    unsigned alignment;
} local_placer;

static LLVMValueRef place_local(void *user, LLVMValueRef variable) {
    local_placer *p = user;
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(variable)) != SPACE_LOCAL) return variable;
    LLVMTargetDataRef layout = p->source->layout;
    LLVMTypeRef type = LLVMGlobalGetValueType(variable);
    uint64_t bytes = LLVMABISizeOfType(layout, type);
    unsigned alignment = MAX(LLVMGetAlignment(variable), LLVMABIAlignmentOfType(layout, type));
    uint64_t offset =
        align_up(p->bytes, bytes >= CACHE_LINE ? MAX(alignment, CACHE_LINE) : alignment);
    p->bytes = offset + bytes;
    p->alignment = MAX(p->alignment, alignment);
    return advance(p->builder,
                   primitive_call(p->builder, PRIMITIVE_LOCAL_BASE, LLVMTypeOf(variable)),
                   constant64(variable, offset));
}

bool place_memory(source *s, LLVMBuilderRef builder, falx_error **err) {
    LLVMValueRef *variables = NULL;
    local_placer p = {.source = s, .builder = builder};
    position_at_start(builder, s->function);
    replace_variables(s->function, builder, place_local, &p);
    FOR_EACH_INSTRUCTION(instruction, s->function) {
        if (LLVMIsAAllocaInst(instruction)) arrput(variables, instruction);
    }
    s->facts->local_bytes = MAX(s->facts->local_bytes, p.bytes);

    bool ok = true;
    s->private_alignment = 1;
    for (size_t i = 0; ok && i < arrlenu(variables); i++)
        ok = place_private(s, builder, variables[i], err);
    arrfree(variables);
    s->private_bytes = align_up(s->private_bytes, s->private_alignment);
    if (ok && MAX(p.alignment, s->has_barrier ? s->private_alignment : 0) > LOCAL_ALIGNMENT)
        return fail(err, FALX_UNSUPPORTED, "kernel \"%s\" aligns a variable to more than %d bytes",
                    s->facts->name, LOCAL_ALIGNMENT);
    return ok;
}
