/* Entry points, and the primitives by which a work-item finds its place. See interface.h. */
#include <stdlib.h>

#include "base/util.h"
#include "compiler/ptx/internal.h"

/* A larger kernel will not turn out light enough to widen, so no time is spent on a draft. */
enum { MAX_DRAFT_INSTRUCTIONS = 2000 };

typedef struct site {
    LLVMBuilderRef builder;
    LLVMValueRef entry;
    const kernel_facts *facts;
    bool wide;
    LLVMTypeRef i8, i32, i64;
} site;

static site site_open(LLVMValueRef entry, const kernel_facts *facts) {
    LLVMContextRef context = LLVMGetValueContext(entry);
    return (site){LLVMCreateBuilderInContext(context),
                  entry,
                  facts,
                  starts_with(value_name(entry), PTX_WIDE_PREFIX),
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

/* The convention keeps all of these sums and products below 2^31. */
static LLVMValueRef as_small(LLVMValueRef value) {
    if (LLVMIsAInstruction(value)) LLVMSetNSW(value, true);
    return value;
}

static LLVMValueRef add(const site *at, LLVMValueRef x, LLVMValueRef y) {
    return as_small(LLVMBuildNUWAdd(at->builder, x, y, ""));
}

static LLVMValueRef multiply(const site *at, LLVMValueRef x, LLVMValueRef y) {
    return as_small(LLVMBuildNUWMul(at->builder, x, y, ""));
}

static LLVMValueRef ask_draft(const site *at, const char *name) {
    LLVMTypeRef type = LLVMFunctionType(at->i32, NULL, 0, false);
    LLVMValueRef question = function_declare(LLVMGetGlobalParent(at->entry), name, type);
    mark_pure(question);
    return LLVMBuildCall2(at->builder, type, question, NULL, 0, "");
}

/* Of the block's first group. */
static LLVMValueRef first_group_in_piece(const site *at, int d) {
    LLVMValueRef block = special_register(at, "ctaid", d);
    return at->wide && d == 0 ? multiply(at, block, ask_draft(at, DRAFT_WIDTH)) : block;
}

/* Adds the slot last, so that the slots' addresses are seen to be a step apart. */
static LLVMValueRef step_to_slot(const site *at, int d, LLVMValueRef first, LLVMValueRef step) {
    return at->wide && d == 0 ? add(at, first, multiply(at, ask_draft(at, DRAFT_SLOT), step))
                              : first;
}

static LLVMValueRef group_in_piece(const site *at, int d) {
    return step_to_slot(at, d, first_group_in_piece(at, d), number(at, 1));
}

/* `local_id` is that of the item whose index is wanted. */
static LLVMValueRef index_in_piece(const site *at, int d, LLVMValueRef local_id) {
    LLVMValueRef size = local_size(at, d);
    return step_to_slot(at, d, add(at, multiply(at, first_group_in_piece(at, d), size), local_id),
                        size);
}

static LLVMValueRef linear_local_id(const site *at) {
    LLVMValueRef id = special_register(at, "tid", 2);
    for (int d = 1; d >= 0; d--)
        id = add(at, multiply(at, id, local_size(at, d)), special_register(at, "tid", d));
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
    if (has_stem(name, "global_id") && at->wide) {
        index = index_in_piece(
            at, d, add(at, special_register(at, "tid", d), LOAD_PIECE(at, at->i32, first_id, d)));
    } else if (has_stem(name, "global_id")) {
        base = LOAD_PIECE(at, at->i64, first_id, d);
        index = index_in_piece(at, d, special_register(at, "tid", d));
    } else if (has_stem(name, "group_id") && at->wide) {
        index = group_in_piece(at, d);
        if (d) index = add(at, index, LOAD_PIECE(at, at->i32, first_group, d));
    } else if (has_stem(name, "group_id")) {
        base = LOAD_PIECE(at, at->i64, first_group, d);
        index = group_in_piece(at, d);
    } else if (has_stem(name, "local_id")) index = special_register(at, "tid", d);
    else if (has_stem(name, "local_size")) index = local_size(at, d);
    else if (has_stem(name, "global_size")) base = LOAD_PIECE(at, at->i64, grid.global_size, d);
    else if (has_stem(name, "global_offset")) base = LOAD_PIECE(at, at->i64, grid.global_offset, d);
    else if (has_stem(name, "group_count")) base = LOAD_PIECE(at, at->i64, grid.group_count, d);
    else return NULL;
    index = LLVMBuildZExt(at->builder, index, at->i64, "");
    if (LLVMIsAInstruction(index)) LLVMSetNNeg(index, true);
    return LLVMBuildNUWAdd(at->builder, base, index, "");
}

/* ---- The other primitives -------------------------------------------------------------------- */

/* Null for a primitive that PTX lacks. */
static LLVMValueRef lower(const site *at, const char *name, LLVMValueRef use) {
    size_t piece = piece_offset(at->facts);
    LLVMValueRef operand = LLVMGetOperand(use, 0);
    if (!strcmp(name, "dimensions"))
        return load_packed(at, at->i32, piece + offsetof(ptx_grid, grid.dimensions));
    if (!strcmp(name, "print_buffer"))
        return load_packed(at, LLVMTypeOf(use), piece + offsetof(ptx_grid, grid.print_buffer));
    if (!strcmp(name, "sub_group_width")) return number(at, PTX_SUB_GROUP_SIZE);
    if (!strcmp(name, "sub_group_lane")) return call(at, "llvm.nvvm.read.ptx.sreg.laneid", NULL, 0);
    if (!strcmp(name, "is_local")) return call(at, "llvm.nvvm.isspacep.shared", &operand, 1);
    if (!strcmp(name, "is_private")) return call(at, "llvm.nvvm.isspacep.local", &operand, 1);
    if (!strcmp(name, "barrier")) return ptx_build_barrier(at->builder);
    if (!strcmp(name, "block_x"))
        return LLVMBuildZExt(at->builder, special_register(at, "ctaid", 0), at->i64, "");
    if (!strcmp(name, "warp_barrier"))
        return call(at, "llvm.nvvm.bar.warp.sync", &(LLVMValueRef){number(at, UINT32_MAX)}, 1);
    if (!strcmp(name, "cluster_barrier")) {
        call(at, "llvm.nvvm.barrier.cluster.arrive.aligned", NULL, 0);
        return call(at, "llvm.nvvm.barrier.cluster.wait.aligned", NULL, 0);
    }
    if (!strcmp(name, "team_barrier")) {
        LLVMValueRef args[] = {LLVMBuildAdd(at->builder, operand, number(at, 1), ""),
                               LLVMGetOperand(use, 1)};
        return call(at, "llvm.nvvm.barrier.cta.sync.aligned.count", args, 2);
    }
    return lower_axis_query(at, name);
}

bool ptx_lower_primitives(LLVMValueRef entry, const kernel_facts *facts, falx_error **err) {
    site at = site_open(entry, facts);
    const char *lacking = NULL;
    FOR_EACH_INSTRUCTION(use, entry) {
        const char *name = primitive_name(called_function(use));
        if (!name || ptx_is_warp_primitive(name) || !strcmp(name, "sub_group_id")) continue;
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

void ptx_lower_sub_group_id(LLVMValueRef entry, const kernel_facts *facts) {
    site at = site_open(entry, facts);
    FOR_EACH_INSTRUCTION(use, entry) {
        if (!ptx_calls(use, PRIMITIVE_PREFIX "sub_group_id")) continue;
        LLVMPositionBuilderBefore(at.builder, use);
        LLVMReplaceAllUsesWith(use, LLVMBuildUDiv(at.builder, linear_local_id(&at),
                                                  number(&at, PTX_SUB_GROUP_SIZE), ""));
        LLVMInstructionEraseFromParent(use);
    }
    LLVMDisposeBuilder(at.builder);
}

LLVMValueRef ptx_unknown_zero(LLVMValueRef entry, const kernel_facts *facts) {
    site at = site_open(entry, facts);
    position_at_start(at.builder, entry);
    LLVMValueRef zero =
        LLVMBuildLShr(at.builder, LOAD_PIECE(&at, at.i32, items, 0), number(&at, 31), "");
    LLVMDisposeBuilder(at.builder);
    return zero;
}

/* ---- Starting before the previous kernel has ended ------------------------------------------- */

bool ptx_take_await(LLVMValueRef kernel) {
    bool found = false;
    FOR_EACH_INSTRUCTION(use, kernel) {
        const char *name = primitive_name(called_function(use));
        if (!name || strcmp(name, "await_previous") != 0) continue;
        LLVMInstructionEraseFromParent(use);
        found = true;
    }
    return found;
}

void ptx_add_await(LLVMValueRef entry) {
    LLVMContextRef context = LLVMGetValueContext(entry);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    position_at_start(builder, entry);
    ptx_build_assembly(builder, LLVMVoidTypeInContext(context),
                       "griddepcontrol.launch_dependents; griddepcontrol.wait;", "", NULL, 0);
    LLVMDisposeBuilder(builder);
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
        if (at->wide)
            offset = step_to_slot(
                at, 0, offset,
                load_packed(at, at->i32,
                            piece_offset(at->facts) + offsetof(ptx_grid, local_bytes)));
        /* It changes nothing, but lets neighbouring words be loaded together. */
        offset = LLVMBuildAnd(at->builder, offset, number(at, -LOCAL_ALIGNMENT), "");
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
    return copy;
}

static LLVMValueRef is_below_end(const site *at, int d, LLVMValueRef local_id) {
    return LLVMBuildICmp(at->builder, LLVMIntULT, index_in_piece(at, d, local_id),
                         LOAD_PIECE(at, at->i32, items, d), "");
}

static LLVMValueRef is_in_range(const site *at) {
    LLVMValueRef inside = LLVMConstAllOnes(LLVMInt1TypeInContext(LLVMGetValueContext(at->entry)));
    if (at->facts->flags & KERNEL_SEES_GROUPS)
        return at->wide ? is_below_end(at, 0, number(at, 0)) : inside;
    for (int d = 0; d < 3; d++)
        if (!ptx_ignores(at->facts, d))
            inside = LLVMBuildAnd(at->builder, inside,
                                  is_below_end(at, d, special_register(at, "tid", d)), "");
    return inside;
}

static LLVMValueRef declare_entry(LLVMModuleRef module, const char *name,
                                  const kernel_facts *facts) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, NVPTX_GENERIC);
    LLVMValueRef entry = LLVMAddFunction(
        module, name, LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, false));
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

/* The flags for what the kernel does not ask about. */
static uint32_t find_unused(LLVMValueRef kernel, const kernel_facts *facts) {
    uint32_t unused = KERNEL_SHORT_GRID;
    if (!(facts->flags & KERNEL_SEES_GROUPS)) unused |= KERNEL_IGNORES_Y | KERNEL_IGNORES_Z;
    if (facts->required_group_size[1] > 1) unused &= ~KERNEL_IGNORES_Y;
    if (facts->required_group_size[2] > 1) unused &= ~KERNEL_IGNORES_Z;
    FOR_EACH_INSTRUCTION(use, kernel) {
        const char *name = primitive_name(called_function(use));
        if (!name || ptx_is_warp_primitive(name)) continue;
        if (!has_stem(name, "global_id") && !has_stem(name, "local_id") &&
            !has_stem(name, "local_size") && !starts_with(name, "sub_group") &&
            !has_stem(name, "block") && !strstr(name, "barrier"))
            unused &= ~KERNEL_SHORT_GRID;
        if (!strcmp(name, "global_id_y")) unused &= ~KERNEL_IGNORES_Y;
        if (!strcmp(name, "global_id_z")) unused &= ~KERNEL_IGNORES_Z;
    }
    return unused;
}

static bool may_widen(LLVMValueRef kernel, const kernel_facts *facts) {
    size_t instructions = 0;
    bool spreads = false;
    FOR_EACH_INSTRUCTION(instruction, kernel) {
        instructions++;
        spreads |= ptx_calls(instruction, PRIMITIVE_PREFIX "global_id_x") ||
                   ptx_calls(instruction, PRIMITIVE_PREFIX "group_id_x");
    }
    return spreads && instructions <= MAX_DRAFT_INSTRUCTIONS && !(facts->flags & KERNEL_PRINTS);
}

static LLVMValueRef add_entry(LLVMValueRef kernel, const char *name, const kernel_facts *facts) {
    site at = site_open(declare_entry(LLVMGetGlobalParent(kernel), name, facts), facts);
    LLVMContextRef context = LLVMGetValueContext(kernel);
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
    return at.entry;
}

entry_points ptx_add_entries(LLVMModuleRef module, kernel_facts *facts) {
    LLVMValueRef kernel = LLVMGetNamedFunction(module, facts->symbol);
    facts->flags |= find_unused(kernel, facts);
    value_rename(kernel, "");
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
    attribute_remove(kernel, LLVMAttributeFunctionIndex, "optnone");
    attribute_remove(kernel, LLVMAttributeFunctionIndex, "noinline");
    attribute_add(kernel, LLVMAttributeFunctionIndex, "alwaysinline", 0);

    entry_points made = {add_entry(kernel, facts->symbol, facts)};
    uint32_t blocks = metadata_number(kernel, CLUSTER_METADATA, 0);
    if (blocks) {
        facts->flags |= KERNEL_IS_CLUSTER;
        LLVMAddTargetDependentFunctionAttr(made.plain, "nvvm.cluster_dim",
                                           text_format("%u,1,1", blocks));
    }
    if (may_widen(kernel, facts))
        made.wide = add_entry(kernel, text_format(PTX_WIDE_PREFIX "%s", facts->symbol), facts);
    for (unsigned i = 0; i < facts->parameter_count; i++) attribute_remove(kernel, i + 1, "byval");
    return made;
}
