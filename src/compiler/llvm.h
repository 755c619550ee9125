/* Conveniences over LLVM's C API, for every stage. */
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include "compiler/containers.h"
#include "compiler/interface.h"

/* Each loop fetches the next item first, so the body may erase the current one. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_(type, it, first, next) \
    for (type it = (first), it##_next; it && (it##_next = next(it), true); it = it##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#define FOR_EACH_FUNCTION(it, module) \
    FOR_EACH_(LLVMValueRef, it, LLVMGetFirstFunction(module), LLVMGetNextFunction)
#define FOR_EACH_GLOBAL(it, module) \
    FOR_EACH_(LLVMValueRef, it, LLVMGetFirstGlobal(module), LLVMGetNextGlobal)
#define FOR_EACH_BLOCK(it, function) \
    FOR_EACH_(LLVMBasicBlockRef, it, LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock)
#define FOR_EACH_IN_BLOCK(it, block) \
    FOR_EACH_(LLVMValueRef, it, LLVMGetFirstInstruction(block), LLVMGetNextInstruction)
#define FOR_EACH_USE(it, value) FOR_EACH_(LLVMUseRef, it, LLVMGetFirstUse(value), LLVMGetNextUse)
/* Two nested loops: `break` leaves only the block. */
#define FOR_EACH_INSTRUCTION(it, function) \
    FOR_EACH_BLOCK(it##_block, function)   \
        FOR_EACH_IN_BLOCK(it, it##_block)

/* stb_ds's maps. A set is also an array of its values, in the order of adding. */
typedef struct value_map {
    LLVMValueRef key, value;
} value_map;

typedef struct value_set {
    LLVMValueRef key;
} value_set;

static inline bool value_set_has(value_set *set, LLVMValueRef value) {
    return set && hmgeti(set, value) >= 0;
}

/* False if it was there already. */
static inline bool value_set_add(value_set **set, LLVMValueRef value) {
    if (value_set_has(*set, value)) return false;
    hmputs(*set, (value_set){value});
    return true;
}

static inline unsigned lanes_of(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static inline LLVMTypeRef scalar_of(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

/* Of a scalar or of each lane; zero for what is not a number. */
static inline unsigned bits_of(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(scalar_of(type))) {
    case LLVMIntegerTypeKind: return LLVMGetIntTypeWidth(scalar_of(type));
    case LLVMHalfTypeKind: return 16;
    case LLVMFloatTypeKind: return 32;
    case LLVMDoubleTypeKind: return 64;
    default: return 0;
    }
}

/* A constant that is made of other constants. */
static inline bool has_constant_parts(LLVMValueRef value) {
    return LLVMIsAConstant(value) && !LLVMIsAGlobalValue(value) && LLVMGetNumOperands(value) > 0;
}

/* "" for a value without a name. */
const char *value_name(LLVMValueRef value);
void value_rename(LLVMValueRef value, const char *name);

/* The function that an instruction calls, or null if it is not a direct call. */
LLVMValueRef called_function(LLVMValueRef instruction);
/* The name of a primitive of dialect.h without its prefix, or null for any other function. */
const char *primitive_name(LLVMValueRef function);
/* The module's function of this name, declared if need be. */
LLVMValueRef function_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type);
/* Calls an intrinsic such as "llvm.fma", overloaded on `types`. */
LLVMValueRef build_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *types,
                             size_t type_count, LLVMValueRef *args, unsigned arg_count);
/* The same number or vector, but mixed with an integer zero that no compiler can know to be one. */
LLVMValueRef build_disguise(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef zero);

void position_at_start(LLVMBuilderRef builder, LLVMValueRef function);
void move_to_builder(LLVMBuilderRef builder, LLVMValueRef instruction);

/* Attributes go by their names in IR. `index` is LLVMAttributeFunctionIndex,
 * LLVMAttributeReturnIndex or a parameter's number from 1; `holder` is a function or a call. */
void attribute_add(LLVMValueRef holder, LLVMAttributeIndex index, const char *name, uint64_t value);
void attribute_remove(LLVMValueRef holder, LLVMAttributeIndex index, const char *name);
LLVMAttributeRef attribute_find(LLVMValueRef holder, LLVMAttributeIndex index, const char *name);
bool parameter_has(LLVMValueRef parameter, const char *attribute);
/* Lets LLVM move, merge and drop calls to the function. */
void mark_pure(LLVMValueRef function);

unsigned metadata_kind(LLVMContextRef context, const char *name);
/* The node of this kind on an instruction, or null. Setting it to null removes it. */
LLVMValueRef metadata_get(LLVMValueRef instruction, const char *kind);
void metadata_set(LLVMValueRef instruction, const char *kind, LLVMMetadataRef node);
/* Says that a load reads memory which does not change while the kernel runs. */
void mark_invariant(LLVMValueRef load);
/* An "llvm.loop" node with one hint, such as "llvm.loop.unroll.count". A zero is left out. */
LLVMMetadataRef loop_hint(LLVMContextRef context, const char *name, uint32_t number);

/* The node of this kind on a function or variable, or null. */
LLVMValueRef global_metadata(LLVMValueRef global, const char *kind);
/* One of its operands, or zero if there is none of that kind. */
uint32_t metadata_number(LLVMValueRef global, const char *kind, unsigned index);

/* Replaces the global variables that a function mentions, also inside constants, which then become
 * instructions at the builder. `replace` is asked once about each, and may return it as it is. */
void replace_variables(LLVMValueRef function, LLVMBuilderRef builder,
                       LLVMValueRef (*replace)(void *user, LLVMValueRef variable), void *user);

/* A fault here is the compiler's own, and the error says so. */
bool module_verify(LLVMModuleRef module, falx_error **err);

/* Runs a pipeline written as for `opt -passes`. `machine` may be null. */
bool run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine,
                falx_error **err);
bool run_function_passes(LLVMValueRef function, const char *pipeline, LLVMTargetMachineRef machine,
                         falx_error **err);

/* For PTX, up to sm_90. The caller disposes of it. */
LLVMTargetMachineRef machine_create(target goal, falx_error **err);
/* Gives the module the machine's triple and data layout. */
void machine_adopt(LLVMTargetMachineRef machine, LLVMModuleRef module);
/* The caller disposes of the buffer. */
LLVMMemoryBufferRef machine_emit(LLVMTargetMachineRef machine, LLVMModuleRef module,
                                 LLVMCodeGenFileType type, falx_error **err);
