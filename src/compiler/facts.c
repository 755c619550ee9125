/* What the runtime needs to know about each kernel, read from its prepared IR. */
#include <ctype.h>

#include "compiler/build.h"

static falx_type scalar_type(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMHalfTypeKind: return FALX_TYPE_F16;
    case LLVMFloatTypeKind: return FALX_TYPE_F32;
    case LLVMDoubleTypeKind: return FALX_TYPE_F64;
    case LLVMPointerTypeKind:
        return LLVMGetPointerAddressSpace(type) == SPACE_LOCAL ? FALX_TYPE_LOCAL
                                                               : FALX_TYPE_POINTER;
    case LLVMIntegerTypeKind: break;
    default: return FALX_TYPE_BYTES;
    }
    switch (LLVMGetIntTypeWidth(type)) {
    case 1:
    case 8: return FALX_TYPE_I8;
    case 16: return FALX_TYPE_I16;
    case 32: return FALX_TYPE_I32;
    case 64: return FALX_TYPE_I64;
    default: return FALX_TYPE_BYTES;
    }
}

static bool describe_parameters(LLVMValueRef kernel, LLVMTargetDataRef layout, kernel_facts *facts,
                                falx_error **err) {
    uint64_t end = 0;
    facts->parameter_count = LLVMCountParams(kernel);
    for (unsigned i = 0; i < facts->parameter_count; i++) {
        LLVMValueRef parameter = LLVMGetParam(kernel, i);
        LLVMAttributeRef by_value = attribute_find(kernel, i + 1, "byval");
        LLVMAttributeRef aligned = by_value ? attribute_find(kernel, i + 1, "align") : NULL;
        LLVMTypeRef type = by_value ? LLVMGetTypeAttributeValue(by_value) : LLVMTypeOf(parameter);
        uint64_t bytes = LLVMABISizeOfType(layout, type);
        uint64_t offset = align_up(end, MAX(LLVMABIAlignmentOfType(layout, type),
                                            aligned ? LLVMGetEnumAttributeValue(aligned) : 1));
        end = offset + bytes;
        if (end > MAX_ARGUMENT_BYTES)
            return fail(err, FALX_BUILD, "the parameters of \"%s\" take more than %d bytes",
                        facts->name, MAX_ARGUMENT_BYTES);
        falx_type kind = by_value ? FALX_TYPE_BYTES : scalar_type(type);
        if (kind == FALX_TYPE_LOCAL) facts->flags |= KERNEL_SEES_GROUPS;
        arrput(facts->parameters, ((falx_parameter){text_format("%s", value_name(parameter)), kind,
                                                    (uint32_t)bytes, (uint32_t)offset}));
    }
    facts->argument_bytes = (uint32_t)end;
    return true;
}

static bool describe_requirements(LLVMValueRef kernel, target goal, kernel_facts *facts,
                                  falx_error **err) {
    for (unsigned i = 0; i < 3; i++)
        facts->required_group_size[i] = metadata_number(kernel, "reqd_work_group_size", i);
    if (facts->required_group_size[0]) facts->flags |= KERNEL_SEES_GROUPS;

    uint32_t size = metadata_number(kernel, "intel_reqd_sub_group_size", 0);
    if (size) facts->flags |= KERNEL_REQUIRES_SUB_GROUPS;
    if (!size && goal.kind == TARGET_DRIVER) return true;
    if (!size) size = goal.kind == TARGET_PTX ? PTX_SUB_GROUP_SIZE : CPU_SUB_GROUP_SIZE;
    facts->sub_group_size = size;
    return (is_power_of_two(size) && size <= PTX_SUB_GROUP_SIZE) ||
           fail(err, FALX_UNSUPPORTED,
                "\"%s\" requires sub-groups of %u, which is not a power of two up to %d",
                facts->name, size, PTX_SUB_GROUP_SIZE);
}

static uint32_t primitive_flags(const char *name) {
    static const char *const blind_to_groups[] = {"global_", "dimensions", "is_",
                                                  "sleef_",  "x86_",       "await_"};
    if (strcmp(name, "print_buffer") == 0) return KERNEL_PRINTS;
    for (size_t i = 0; i < COUNT_OF(blind_to_groups); i++)
        if (starts_with(name, blind_to_groups[i])) return 0;
    return KERNEL_SEES_GROUPS;
}

static uint64_t place_after(uint64_t end, LLVMValueRef memory, uint64_t bytes) {
    return align_up(end, MAX(LLVMGetAlignment(memory), 1)) + bytes;
}

static void add_local_variables(LLVMValueRef value, LLVMTargetDataRef layout, value_set **seen,
                                kernel_facts *facts) {
    if (!LLVMIsAConstant(value) || LLVMIsAConstantInt(value) || !value_set_add(seen, value)) return;
    if (!LLVMIsAGlobalValue(value)) {
        for (int i = 0; i < LLVMGetNumOperands(value); i++)
            add_local_variables(LLVMGetOperand(value, i), layout, seen, facts);
    } else if (space_of(value) == SPACE_LOCAL) {
        facts->flags |= KERNEL_SEES_GROUPS;
        facts->local_bytes = place_after(facts->local_bytes, value,
                                         LLVMABISizeOfType(layout, LLVMGlobalGetValueType(value)));
    }
}

static bool describe_body(LLVMValueRef kernel, LLVMTargetDataRef layout, kernel_facts *facts,
                          falx_error **err) {
    value_set *seen = NULL;
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        const char *primitive = primitive_name(called_function(instruction));
        if (primitive) facts->flags |= primitive_flags(primitive);
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
            add_local_variables(LLVMGetOperand(instruction, i), layout, &seen, facts);
        if (!LLVMIsAAllocaInst(instruction)) continue;

        LLVMValueRef count = LLVMIsAConstantInt(LLVMGetOperand(instruction, 0));
        if (!count)
            return fail(err, FALX_UNSUPPORTED, "\"%s\" has an array of variable size", facts->name);
        uint64_t each = LLVMABISizeOfType(layout, LLVMGetAllocatedType(instruction));
        facts->private_bytes =
            place_after(facts->private_bytes, instruction, each * LLVMConstIntGetZExtValue(count));
    }
    hmfree(seen);
    return true;
}

/* Errs towards false. A struct that is passed by value is read by loads too. */
static bool is_direct(LLVMValueRef kernel) {
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        LLVMTypeRef type = LLVMTypeOf(instruction);
        if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
        LLVMTypeKind kind = LLVMGetTypeKind(type);
        bool may_point =
            kind == LLVMPointerTypeKind || kind == LLVMStructTypeKind || kind == LLVMArrayTypeKind;
        bool derives = LLVMIsAGetElementPtrInst(instruction) ||
                       LLVMIsAAddrSpaceCastInst(instruction) || LLVMIsAPHINode(instruction) ||
                       LLVMIsASelectInst(instruction) || LLVMIsAAllocaInst(instruction);
        if (may_point && !derives) return false;
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            LLVMValueRef constant = LLVMIsAConstantExpr(LLVMGetOperand(instruction, i));
            if (constant && LLVMGetConstOpcode(constant) == LLVMIntToPtr) return false;
        }
    }
    return true;
}

/* Unique, legal in ELF and PTX, unlike anything in libc, and still readable in a profile. */
static const char *symbol_for(const char *name, size_t number) {
    char *symbol = text_format("falx_kernel_%zu_%.100s", number, name);
    for (char *c = symbol; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = '_';
    return symbol;
}

bool facts_collect(LLVMModuleRef module, target goal, kernel_facts **kernels, falx_error **err) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
    FOR_EACH_FUNCTION(kernel, module) {
        if (!is_kernel(kernel)) continue;
        kernel_facts facts = {.name = text_format("%s", value_name(kernel))};
        if (!describe_parameters(kernel, layout, &facts, err) ||
            !describe_requirements(kernel, goal, &facts, err) ||
            !describe_body(kernel, layout, &facts, err))
            return false;
        facts.cost = cost_bound(kernel, NULL, NULL);
        if (goal.kind != TARGET_DRIVER) describe_for_fusion(kernel, &facts);
        if (goal.kind == TARGET_DRIVER && is_direct(kernel)) facts.flags |= KERNEL_DIRECT;
        /* A driver's kernel has no test for the end of the range, so its groups must fit. */
        if (goal.kind == TARGET_DRIVER) facts.flags |= KERNEL_SEES_GROUPS;
        else value_rename(kernel, symbol_for(facts.name, arrlenu(*kernels)));
        facts.symbol = text_format("%s", value_name(kernel));
        arrput(*kernels, facts);
    }
    return true;
}
