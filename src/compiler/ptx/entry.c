/* Entry points, and the primitives by which a work-item finds its place. See interface.h. */
#include <stdlib.h>

#include "base/util.h"
#include "compiler/ptx/internal.h"

typedef struct site {
    LLVMBuilderRef builder;
    LLVMValueRef entry;
    const kernel_facts *facts;
    LLVMTypeRef i8, i32, i64;
} site;

static site site_open(LLVMValueRef entry, const kernel_facts *facts) {
    LLVMContextRef context = LLVMGetValueContext(entry);
    return (site){LLVMCreateBuilderInContext(context),
                  entry,
                  facts,
                  LLVMInt8TypeInContext(context),
                  LLVMInt32TypeInContext(context),
                  LLVMInt64TypeInContext(context)};
}

static LLVMValueRef number(const site *at, uint32_t x) { return LLVMConstInt(at->i32, x, false); }

static LLVMValueRef call(const site *at, const char *name, LLVMValueRef *args, unsigned count) {
    return build_intrinsic(at->builder, name, NULL, 0, args, count);
}

/* ---- Reading the parameter ------------------------------------------------------------------- */

static size_t piece_offset(const kernel_facts *facts) {
    return align_up(facts->argument_bytes, _Alignof(ptx_grid));
}

static unsigned alignment_at(size_t offset) {
    return 1U << __builtin_ctzll(offset | _Alignof(ptx_grid));
}

static LLVMValueRef packed_address(const site *at, size_t offset) {
    LLVMValueRef index = LLVMConstInt(at->i64, offset, false);
    return LLVMBuildInBoundsGEP2(at->builder, at->i8, LLVMGetParam(at->entry, 0), &index, 1, "");
}

static LLVMValueRef load_packed(const site *at, LLVMTypeRef type, size_t offset) {
    LLVMValueRef value = LLVMBuildLoad2(at->builder, type, packed_address(at, offset), "");
    LLVMSetAlignment(value, alignment_at(offset));
    return value;
}

#define LOAD_PIECE(at, type, field, d)                                  \
    load_packed(at, type,                                               \
                piece_offset((at)->facts) + offsetof(ptx_grid, field) + \
                    (d) * sizeof((ptx_grid *)0)->field[0])

/* ---- Where a work-item is -------------------------------------------------------------------- */

static LLVMValueRef special_register(const site *at, const char *name, int d) {
    char intrinsic[48];
    snprintf(intrinsic, sizeof intrinsic, "llvm.nvvm.read.ptx.sreg.%s.%c", name, 'x' + d);
    return call(at, intrinsic, NULL, 0);
}

static LLVMValueRef local_size(const site *at, int d) {
    uint32_t required = at->facts->required_group_size[d];
    return required ? number(at, required) : special_register(at, "ntid", d);
}

/* x * y + z, which the convention keeps below 2^31. */
static LLVMValueRef multiply_add(const site *at, LLVMValueRef x, LLVMValueRef y, LLVMValueRef z) {
    return LLVMBuildNUWAdd(at->builder, LLVMBuildNUWMul(at->builder, x, y, ""), z, "");
}

static LLVMValueRef index_in_piece(const site *at, int d) {
    return multiply_add(at, special_register(at, "ctaid", d), local_size(at, d),
                        special_register(at, "tid", d));
}

static LLVMValueRef linear_local_id(const site *at) {
    LLVMValueRef id = special_register(at, "tid", 2);
    for (int d = 1; d >= 0; d--)
        id = multiply_add(at, id, local_size(at, d), special_register(at, "tid", d));
    return id;
}

/* Whether `name` is `stem`, an underscore and an axis. */
static bool has_stem(const char *name, const char *stem) {
    size_t length = strlen(stem);
    return strlen(name) == length + 2 && strncmp(name, stem, length) == 0;
}

static LLVMValueRef lower_axis_query(const site *at, const char *name) {
    int d = name[strlen(name) - 1] - 'x';
    if (d < 0 || d > 2) return NULL;
    LLVMValueRef base = LLVMConstNull(at->i64), index = number(at, 0);
    if (has_stem(name, "global_id")) {
        base = LOAD_PIECE(at, at->i64, first_id, d);
        index = index_in_piece(at, d);
    } else if (has_stem(name, "group_id")) {
        base = LOAD_PIECE(at, at->i64, first_group, d);
        index = special_register(at, "ctaid", d);
    } else if (has_stem(name, "local_id")) index = special_register(at, "tid", d);
    else if (has_stem(name, "local_size")) index = local_size(at, d);
    else if (has_stem(name, "global_size")) base = LOAD_PIECE(at, at->i64, grid.global_size, d);
    else if (has_stem(name, "global_offset")) base = LOAD_PIECE(at, at->i64, grid.global_offset, d);
    else if (has_stem(name, "group_count")) base = LOAD_PIECE(at, at->i64, grid.group_count, d);
    else return NULL;
    return LLVMBuildNUWAdd(at->builder, base, LLVMBuildZExt(at->builder, index, at->i64, ""), "");
}

/* ---- The other primitives -------------------------------------------------------------------- */

/* Null for a primitive that PTX lacks. */
static LLVMValueRef lower(const site *at, const char *name, LLVMValueRef use) {
    size_t piece = piece_offset(at->facts);
    LLVMValueRef width = number(at, PTX_SUB_GROUP_SIZE), zero = number(at, 0);
    LLVMValueRef operand = LLVMGetOperand(use, 0);
    if (!strcmp(name, "dimensions"))
        return load_packed(at, at->i32, piece + offsetof(ptx_grid, grid.dimensions));
    if (!strcmp(name, "print_buffer"))
        return load_packed(at, LLVMTypeOf(use), piece + offsetof(ptx_grid, grid.print_buffer));
    if (!strcmp(name, "sub_group_width")) return width;
    if (!strcmp(name, "sub_group_id"))
        return LLVMBuildUDiv(at->builder, linear_local_id(at), width, "");
    if (!strcmp(name, "sub_group_lane")) return call(at, "llvm.nvvm.read.ptx.sreg.laneid", NULL, 0);
    if (!strcmp(name, "is_local")) return call(at, "llvm.nvvm.isspacep.shared", &operand, 1);
    if (!strcmp(name, "is_private")) return call(at, "llvm.nvvm.isspacep.local", &operand, 1);
    if (!strcmp(name, "barrier"))
        return call(at, "llvm.nvvm.barrier.cta.sync.aligned.all", &zero, 1);
    return lower_axis_query(at, name);
}

bool ptx_lower_primitives(LLVMValueRef entry, const kernel_facts *facts, falx_error **err) {
    site at = site_open(entry, facts);
    const char *lacking = NULL;
    FOR_EACH_INSTRUCTION(use, entry) {
        const char *name = primitive_name(called_function(use));
        if (!name || ptx_is_warp_primitive(name)) continue;
        LLVMPositionBuilderBefore(at.builder, use);
        LLVMValueRef value = lower(&at, name, use);
        if (!value) {
            lacking = name;
            continue;
        }
        if (LLVMGetFirstUse(use)) LLVMReplaceAllUsesWith(use, value);
        LLVMInstructionEraseFromParent(use);
    }
    LLVMDisposeBuilder(at.builder);
    return !lacking || fail(err, FALX_UNSUPPORTED, "kernel \"%s\" uses %s%s, which CUDA lacks",
                            facts->name, PRIMITIVE_PREFIX, lacking);
}

/* ---- The entry point ------------------------------------------------------------------------- */

static LLVMValueRef dynamic_shared_memory(const site *at) {
    static const char name[] = "falx_launch_local";
    LLVMModuleRef module = LLVMGetGlobalParent(at->entry);
    LLVMValueRef memory = LLVMGetNamedGlobal(module, name);
    if (memory) return memory;
    memory = LLVMAddGlobalInAddressSpace(module, LLVMArrayType2(at->i8, 0), name, NVPTX_SHARED);
    LLVMSetAlignment(memory, LOCAL_ALIGNMENT);
    return memory;
}

static LLVMValueRef unpack(const site *at, LLVMValueRef kernel, unsigned i) {
    const falx_parameter *parameter = &at->facts->parameters[i];
    if (parameter->type == FALX_TYPE_LOCAL) {
        LLVMValueRef offset = load_packed(at, at->i32, parameter->offset);
        return LLVMBuildGEP2(at->builder, at->i8, dynamic_shared_memory(at), &offset, 1, "");
    }
    if (!attribute_find(kernel, i + 1, "byval"))
        return load_packed(at, LLVMTypeOf(LLVMGetParam(kernel, i)), parameter->offset);

    /* The kernel may write to its copy, and expects the struct's own alignment. */
    LLVMAttributeRef align = attribute_find(kernel, i + 1, "align");
    LLVMTypeRef type = LLVMGetTypeAttributeValue(attribute_find(kernel, i + 1, "byval"));
    LLVMValueRef copy = LLVMBuildAlloca(at->builder, type, "");
    if (align) LLVMSetAlignment(copy, (unsigned)LLVMGetEnumAttributeValue(align));
    LLVMBuildMemCpy(at->builder, copy, LLVMGetAlignment(copy),
                    packed_address(at, parameter->offset), alignment_at(parameter->offset),
                    number(at, parameter->bytes));
    attribute_remove(kernel, i + 1, "byval");
    return copy;
}

static LLVMValueRef is_in_range(const site *at) {
    LLVMValueRef inside = LLVMConstAllOnes(LLVMInt1TypeInContext(LLVMGetValueContext(at->entry)));
    for (int d = 0; d < 3 && !(at->facts->flags & KERNEL_SEES_GROUPS); d++) {
        LLVMValueRef below = LLVMBuildICmp(at->builder, LLVMIntULT, index_in_piece(at, d),
                                           LOAD_PIECE(at, at->i32, items, d), "");
        inside = LLVMBuildAnd(at->builder, inside, below, "");
    }
    return inside;
}

static LLVMValueRef declare_entry(LLVMModuleRef module, const kernel_facts *facts) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, NVPTX_GENERIC);
    LLVMValueRef entry =
        LLVMAddFunction(module, facts->symbol,
                        LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, false));
    LLVMSetFunctionCallConv(entry, LLVMPTXKernelCallConv);
    attribute_add(entry, LLVMAttributeFunctionIndex, "convergent", 0);
    attribute_add(entry, LLVMAttributeFunctionIndex, "nounwind", 0);

    LLVMTypeRef packed =
        LLVMArrayType2(LLVMInt8TypeInContext(context), piece_offset(facts) + ptx_grid_bytes(facts));
    unsigned byval = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMAddAttributeAtIndex(entry, 1, LLVMCreateTypeAttribute(context, byval, packed));
    attribute_add(entry, 1, "align", _Alignof(ptx_grid));
    attribute_add(entry, 1, "noalias", 0);
    attribute_add(entry, 1, "readonly", 0);

    const uint32_t *required = facts->required_group_size;
    if (required[0]) {
        char sizes[40];
        snprintf(sizes, sizeof sizes, "%u,%u,%u", required[0], required[1], required[2]);
        LLVMAddTargetDependentFunctionAttr(entry, "nvvm.reqntid", sizes);
    }
    return entry;
}

static bool needs_whole_grid(LLVMValueRef kernel) {
    FOR_EACH_INSTRUCTION(use, kernel) {
        const char *name = primitive_name(called_function(use));
        if (name && !ptx_is_warp_primitive(name) && !has_stem(name, "global_id") &&
            !has_stem(name, "local_id") && !has_stem(name, "local_size") &&
            strcmp(name, "barrier") != 0)
            return true;
    }
    return false;
}

void ptx_add_entry(LLVMModuleRef module, kernel_facts *facts) {
    LLVMValueRef kernel = LLVMGetNamedFunction(module, facts->symbol);
    if (!needs_whole_grid(kernel)) facts->flags |= KERNEL_SHORT_GRID;
    value_rename(kernel, "");
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
    attribute_remove(kernel, LLVMAttributeFunctionIndex, "optnone");
    attribute_remove(kernel, LLVMAttributeFunctionIndex, "noinline");
    attribute_add(kernel, LLVMAttributeFunctionIndex, "alwaysinline", 0);

    site at = site_open(declare_entry(module, facts), facts);
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBasicBlockRef start = LLVMAppendBasicBlockInContext(context, at.entry, "");
    LLVMBasicBlockRef run = LLVMAppendBasicBlockInContext(context, at.entry, "");
    LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(context, at.entry, "");

    LLVMPositionBuilderAtEnd(at.builder, start);
    LLVMValueRef *args = NULL;
    for (unsigned i = 0; i < facts->parameter_count; i++) arrput(args, unpack(&at, kernel, i));
    LLVMBuildCondBr(at.builder, is_in_range(&at), run, end);
    LLVMPositionBuilderAtEnd(at.builder, run);
    LLVMBuildCall2(at.builder, LLVMGlobalGetValueType(kernel), kernel, args, facts->parameter_count,
                   "");
    LLVMBuildBr(at.builder, end);
    LLVMPositionBuilderAtEnd(at.builder, end);
    LLVMBuildRetVoid(at.builder);
    arrfree(args);
    LLVMDisposeBuilder(at.builder);
}
