/* Turns a linked module into flat kernels. Only work that both writers need is done here, since
 * each then optimises for its machine. */
#include "compiler/build.h"
#include "compiler/ids.h"

/* Functions are tidied before they are copied into their callers. */
#define FLATTEN "function(sroa,early-cse,simplifycfg),always-inline,globaldce,function(sroa)"
#define COMBINE "instcombine<no-verify-fixpoint>"
/* Short loops are unrolled early, so that the private arrays which they index become values. Scalar
 * PRE would hide consecutive addresses behind phis where divergent paths join. */
#define SIMPLIFY                                                                             \
    "function(sroa,early-cse,simplifycfg," COMBINE                                           \
    ",loop-mssa(loop-rotate,licm),loop(loop-unroll-full),sroa,gvn<no-pre;load-pre>," COMBINE \
    ",dse,adce,simplifycfg),globaldce"

/* Attributes in quotes name a processor or a floating-point mode, which are the writers' affair. */
static void drop_string_attributes(LLVMValueRef function) {
    LLVMAttributeRef *attributes = NULL;
    arrsetlen(attributes, LLVMGetAttributeCountAtIndex(function, LLVMAttributeFunctionIndex));
    LLVMGetAttributesAtIndex(function, LLVMAttributeFunctionIndex, attributes);
    for (size_t i = 0; i < arrlenu(attributes); i++) {
        if (!LLVMIsStringAttribute(attributes[i])) continue;
        unsigned length = 0;
        const char *kind = LLVMGetStringAttributeKind(attributes[i], &length);
        LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, kind, length);
    }
    arrfree(attributes);
}

static void mark_for_inlining(LLVMValueRef function) {
    drop_string_attributes(function);
    attribute_remove(function, LLVMAttributeFunctionIndex, "optnone");
    attribute_remove(function, LLVMAttributeFunctionIndex, "noinline");
    attribute_add(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    /* Or LLVM would take a user's own sinf for the C library's, and fold calls to it. */
    attribute_add(function, LLVMAttributeFunctionIndex, "nobuiltin", 0);
    LLVMSetLinkage(function, is_kernel(function) ? LLVMExternalLinkage : LLVMInternalLinkage);
    FOR_EACH_USE(use, function) {
        if (LLVMIsACallInst(LLVMGetUser(use)))
            attribute_remove(LLVMGetUser(use), LLVMAttributeFunctionIndex, "noinline");
    }
}

static bool synchronises(LLVMValueRef function) {
    FOR_EACH_INSTRUCTION(instruction, function) {
        const char *primitive = primitive_name(called_function(instruction));
        if (LLVMIsAtomic(instruction) || (primitive && strstr(primitive, "barrier"))) return true;
    }
    return false;
}

/* LLVM takes `restrict` to mean that not even a barrier can change the memory, but work-items use
 * barriers and atomics to see each other's writes through the same argument. */
static void drop_restrict(LLVMValueRef function) {
    for (unsigned i = 1; i <= LLVMCountParams(function); i++)
        if (!attribute_find(function, i, "readonly")) attribute_remove(function, i, "noalias");
}

/* Inlining would write the promise into the callee's loads and stores. */
static void limit_restrict_in_callees(LLVMModuleRef module) {
    LLVMValueRef *pending = NULL;
    value_set *seen = NULL;
    FOR_EACH_FUNCTION(function, module) {
        if (synchronises(function)) arrput(pending, function);
    }
    while (arrlen(pending)) {
        LLVMValueRef function = arrpop(pending);
        if (!value_set_add(&seen, function)) continue;
        if (LLVMGetFirstUse(function)) drop_restrict(function);
        FOR_EACH_USE(use, function) {
            LLVMValueRef call = LLVMIsACallInst(LLVMGetUser(use));
            if (call) arrput(pending, LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)));
        }
    }
}

/* A kernel keeps it for what it only reads, which the pass finds out unless it is `nobuiltin`. */
static bool limit_restrict_in_kernels(LLVMModuleRef module, falx_error **err) {
    FOR_EACH_FUNCTION(function, module) {
        if (is_kernel(function))
            attribute_remove(function, LLVMAttributeFunctionIndex, "nobuiltin");
    }
    if (!run_passes(module, "cgscc(function-attrs)", NULL, err)) return false;
    FOR_EACH_FUNCTION(function, module) {
        if (synchronises(function)) drop_restrict(function);
    }
    return true;
}

static bool has_generic_pointers(LLVMModuleRef module) {
    FOR_EACH_FUNCTION(function, module)
        FOR_EACH_INSTRUCTION(instruction, function) {
            for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
                LLVMValueRef operand = LLVMGetOperand(instruction, i);
                if (LLVMGetTypeKind(LLVMTypeOf(operand)) == LLVMPointerTypeKind &&
                    space_of(operand) == SPACE_GENERIC)
                    return true;
            }
        }
    return false;
}

/* The pass asks a target which address space is the generic one, and SPIR-V's has the dialect's. */
bool infer_address_spaces(LLVMModuleRef module, falx_error **err) {
    if (!has_generic_pointers(module)) return true;
    LLVMTargetMachineRef machine = machine_create((target){TARGET_SPIRV, 0}, err);
    return machine && run_passes(module, "function(infer-address-spaces)", machine, err);
}

/* The space that a generic pointer was cast from, where that is plain to see. */
static address_space origin_of(LLVMValueRef pointer) {
    while (space_of(pointer) == SPACE_GENERIC) {
        LLVMOpcode opcode = LLVMIsAConstantExpr(pointer) ? LLVMGetConstOpcode(pointer)
                                                         : LLVMGetInstructionOpcode(pointer);
        if (opcode != LLVMAddrSpaceCast && opcode != LLVMGetElementPtr) break;
        pointer = LLVMGetOperand(pointer, 0);
    }
    return space_of(pointer);
}

static void fold_space_tests(LLVMModuleRef module, const char *primitive, address_space space) {
    LLVMValueRef test = LLVMGetNamedFunction(module, primitive);
    if (!test) return;
    FOR_EACH_USE(use, test) {
        LLVMValueRef call = LLVMGetUser(use);
        address_space origin = origin_of(LLVMGetOperand(call, 0));
        if (origin == SPACE_GENERIC) continue;
        LLVMReplaceAllUsesWith(call, LLVMConstInt(LLVMTypeOf(call), origin == space, false));
        LLVMInstructionEraseFromParent(call);
    }
}

static void answer_target_tests(LLVMModuleRef module, target goal) {
    LLVMValueRef test = LLVMGetNamedFunction(module, PRIMITIVE_PREFIX "has_avx512");
    if (!test) return;
    bool has_it = goal.kind == TARGET_CPU && goal.level == CPU_AVX512;
    FOR_EACH_USE(use, test) {
        LLVMValueRef call = LLVMGetUser(use);
        LLVMReplaceAllUsesWith(call, LLVMConstInt(LLVMTypeOf(call), has_it, false));
        LLVMInstructionEraseFromParent(call);
    }
}

static bool flatten_and_simplify(LLVMModuleRef module, target goal, falx_error **err) {
    variables_export(module);
    answer_target_tests(module, goal);
    FOR_EACH_FUNCTION(function, module) {
        if (!LLVMIsDeclaration(function)) mark_for_inlining(function);
    }
    if (!run_passes(module, "globaldce", NULL, err) || !check_calls(module, err)) return false;
    limit_restrict_in_callees(module);
    if (!run_passes(module, FLATTEN, NULL, err)) return false;
    fold_space_tests(module, PRIMITIVE_PREFIX "is_local", SPACE_LOCAL);
    fold_space_tests(module, PRIMITIVE_PREFIX "is_private", SPACE_PRIVATE);
    if (!infer_address_spaces(module, err) || !limit_restrict_in_kernels(module, err) ||
        !run_passes(module, SIMPLIFY, NULL, err))
        return false;

    FOR_EACH_FUNCTION(function, module) {
        if (LLVMIsDeclaration(function)) continue;
        if (!is_kernel(function))
            return fail(err, FALX_UNSUPPORTED, "\"%s\" cannot be inlined", shown_name(function));
        attribute_remove(function, LLVMAttributeFunctionIndex, "alwaysinline");
        if (goal.kind == TARGET_CPU) use_global_ids(function);
        settle_floating_point(function, goal);
    }
    return run_passes(module, "function(dce)", NULL, err);
}

bool prepare(LLVMModuleRef module, target goal, falx_error **err) {
    /* Naming each copied value takes time. Names that exist are kept. */
    LLVMContextSetDiscardValueNames(LLVMGetModuleContext(module), true);
    bool ok = flatten_and_simplify(module, goal, err);
    LLVMContextSetDiscardValueNames(LLVMGetModuleContext(module), false);
    return ok;
}
