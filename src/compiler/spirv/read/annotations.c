/* What comes before the types: the environment, entry points, names and decorations. These only
 * leave notes on ids, for the instructions that define them. */
#include "compiler/spirv/read/reader.h"

/* Newer than the oldest headers that falx builds with. The first decoration is icpx's own form. */
enum { HOST_ACCESS_ICPX = 6147, HOST_ACCESS_INTEL = 6188 };

/* Each letter of `operands` is a word (w) or a string (s). */
typedef struct note_row {
    uint32_t number;
    note_kind kind;
    const char *operands;
} note_row;

static const note_row decorations[] = {
    {SpvDecorationLinkageAttributes, NOTE_LINKAGE, "sw"},
    {HOST_ACCESS_ICPX, NOTE_HOST_NAME, "ws"},
    {HOST_ACCESS_INTEL, NOTE_HOST_NAME, "ws"},
    {SpvDecorationBuiltIn, NOTE_BUILTIN, "w"},
    {SpvDecorationSpecId, NOTE_SPEC_ID, "w"},
    {SpvDecorationAlignment, NOTE_ALIGNMENT, "w"},
    {SpvDecorationAlignmentId, NOTE_ALIGNMENT_ID, "w"},
    {SpvDecorationConstant, NOTE_CONSTANT, ""},
    {SpvDecorationCPacked, NOTE_PACKED, ""},
    {SpvDecorationRestrict, NOTE_NO_ALIAS, ""},
    {SpvDecorationNoSignedWrap, NOTE_NO_SIGNED_WRAP, ""},
    {SpvDecorationNoUnsignedWrap, NOTE_NO_UNSIGNED_WRAP, ""},
    {SpvDecorationFPFastMathMode, NOTE_FAST_MATH, "w"},
    {SpvDecorationFPRoundingMode, NOTE_ROUNDING, "w"},
    {SpvDecorationSaturatedConversion, NOTE_SATURATED, ""},
    {0},
};

static const note_row parameter_attributes[] = {
    {SpvFunctionParameterAttributeByVal, NOTE_BY_VALUE, ""},
    {SpvFunctionParameterAttributeNoAlias, NOTE_NO_ALIAS, ""},
    {0},
};

static const note_row execution_modes[] = {
    {SpvExecutionModeLocalSize, NOTE_GROUP_SIZE, "www"},
    {SpvExecutionModeLocalSizeId, NOTE_GROUP_SIZE_ID, "www"},
    {SpvExecutionModeSubgroupSize, NOTE_SUB_GROUP_SIZE, "w"},
    {SpvExecutionModeRoundingModeRTZ, NOTE_TOWARDS_ZERO, ""},
    {0},
};

static void add_note(reader *r, entry *id, note_kind kind, const char *operands) {
    id->notes[kind] = r->next;
    for (; *operands; operands++) {
        if (*operands == 's') next_string(r);
        else next_word(r);
    }
    if (kind == NOTE_LINKAGE) arrput(r->symbols, id);
}

static void add_listed_note(reader *r, entry *id, uint32_t number, const note_row *rows) {
    for (; rows->operands; rows++)
        if (rows->number == number) add_note(r, id, rows->kind, rows->operands);
}

static LLVMValueRef read_name(reader *r) {
    add_note(r, next_id(r), NOTE_NAME, "s");
    return NULL;
}

static LLVMValueRef read_decoration(reader *r) {
    entry *id = next_id(r);
    uint32_t decoration = next_word(r);
    if (decoration != SpvDecorationFuncParamAttr) add_listed_note(r, id, decoration, decorations);
    else add_listed_note(r, id, next_word(r), parameter_attributes);
    return NULL;
}

static LLVMValueRef read_group_decoration(reader *r) {
    const entry *group = next_entry(r, ID_IGNORED);
    while (has_more(r)) {
        entry *id = next_id(r);
        for (note_kind kind = NOTE_NAME + 1; kind < NOTE_COUNT; kind++)
            if (group->notes[kind]) id->notes[kind] = group->notes[kind];
    }
    return NULL;
}

static LLVMValueRef read_execution_mode(reader *r) {
    entry *id = next_id(r);
    add_listed_note(r, id, next_word(r), execution_modes);
    return NULL;
}

static LLVMValueRef refuse_shader(reader *r) {
    return refuse(r, "this is a shader for Vulkan or OpenGL; falx runs OpenCL kernels");
}

/* Any other capability is judged by the instructions that use it. */
static LLVMValueRef read_capability(reader *r) {
    return next_word(r) == SpvCapabilityShader ? refuse_shader(r) : NULL;
}

static LLVMValueRef read_memory_model(reader *r) {
    uint32_t addressing = next_word(r), model = next_word(r);
    r->has_memory_model = true;
    if (model != SpvMemoryModelOpenCL) return refuse_shader(r);
    if (addressing != SpvAddressingModelPhysical64)
        return refuse(r, "only 64-bit addresses are supported; compile for spirv64");
    return NULL;
}

static LLVMValueRef read_entry_point(reader *r) {
    if (next_word(r) != SpvExecutionModelKernel) return refuse_shader(r);
    arrput(r->symbols, next_id(r));
    arrput(r->entry_points, r->at);
    return NULL;
}

static LLVMValueRef read_import(reader *r) {
    static const char *const ignored[] = {"NonSemantic.", "OpenCL.DebugInfo.", "SPIRV.debug",
                                          "DebugInfo"};
    const char *name = next_string(r);
    id_kind kind = strcmp(name, "OpenCL.std") == 0 ? ID_OPENCL_SET : ID_UNDEFINED;
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        if (starts_with(name, ignored[i])) kind = ID_IGNORED;
    if (!kind) return refuse(r, "the instruction set \"%s\" is not supported", name);
    define(r, kind);
    return NULL;
}

static LLVMValueRef ignore(reader *r) {
    if (r->result) define(r, ID_IGNORED);
    return NULL;
}

handler *annotation_handler(SpvOp op) {
    switch ((uint32_t)op) {
    case SpvOpCapability: return read_capability;
    case SpvOpExtInstImport: return read_import;
    case SpvOpMemoryModel: return read_memory_model;
    case SpvOpEntryPoint: return read_entry_point;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId: return read_execution_mode;
    case SpvOpName: return read_name;
    case SpvOpDecorate:
    case SpvOpDecorateId:
    case SpvOpDecorateString: return read_decoration;
    case SpvOpGroupDecorate: return read_group_decoration;
    case SpvOpNop:
    case SpvOpExtension:
    case SpvOpSource:
    case SpvOpSourceContinued:
    case SpvOpSourceExtension:
    case SpvOpModuleProcessed:
    case SpvOpString:
    case SpvOpLine:
    case SpvOpNoLine:
    case SpvOpMemberName:
    case SpvOpMemberDecorate:
    case SpvOpMemberDecorateString:
    case SpvOpDecorationGroup:
    case SpvOpGroupMemberDecorate:
    case SpvOpSelectionMerge:
    case SpvOpLifetimeStart:
    case SpvOpLifetimeStop:
    case SpvOpAssumeTrueKHR:
    case SpvOpAliasDomainDeclINTEL:
    case SpvOpAliasScopeDeclINTEL:
    case SpvOpAliasScopeListDeclINTEL:
    case OP_EXT_INST_WITH_FORWARD_REFS: return ignore;
    default: return NULL;
    }
}
