/* Linkage, kernels and names. A kernel is a new function that calls its entry point, so that the
 * entry point can also be exported, be called, or serve several kernels. */
#include "compiler/spirv/read/reader.h"

/* LLVM and the later stages give such names a meaning of their own. */
static bool is_reserved(const char *name) {
    return !*name || *name == '\1' || starts_with(name, PRIMITIVE_PREFIX) ||
           starts_with(name, "falx.") || starts_with(name, "llvm.");
}

static const char *checked_name(reader *r, const char *name) {
    return require(r, !is_reserved(name), "a symbol cannot be named \"%s\"", name) ? name : NULL;
}

const char *linkage_name(reader *r, const entry *id, SpvLinkageType *type) {
    const uint32_t *linkage = note(r, id, NOTE_LINKAGE), *host = note(r, id, NOTE_HOST_NAME);
    const char *name = (const char *)linkage;
    *type = linkage ? linkage[strlen(name) / sizeof(uint32_t) + 1] : SpvLinkageTypeExport;
    /* The host asks for a device_global by a name of its own. */
    if (host && *type != SpvLinkageTypeImport) name = (const char *)(host + 1);
    /* Producers export their own stand-ins for intrinsics from every module that needs one. */
    if (name && *type == SpvLinkageTypeExport && starts_with(name, "spirv.llvm_"))
        *type = SpvLinkageTypeLinkOnceODR;
    /* icpx replaces the calls of an intrinsic, and leaves its declaration behind. */
    if (name && *type == SpvLinkageTypeImport && starts_with(name, "llvm."))
        return refuse(r, "\"%s\" is not supported", name);
    return name ? checked_name(r, name) : NULL;
}

static void add_sizes(reader *r, LLVMValueRef kernel, const char *kind, const uint32_t *sizes,
                      size_t count, bool are_ids) {
    LLVMMetadataRef operands[3];
    for (size_t i = 0; i < count; i++) {
        uint64_t size = are_ids ? constant_of(r, sizes[i]) : sizes[i];
        if (!require(r, size && size <= INT32_MAX, "the kernel requires an impossible size"))
            return;
        operands[i] = LLVMValueAsMetadata(uint_of(r, size));
    }
    LLVMGlobalSetMetadata(kernel, metadata_kind(r->context, kind),
                          LLVMMDNodeInContext2(r->context, operands, count));
}

static void add_modes(reader *r, LLVMValueRef kernel, const entry *body) {
    const uint32_t *sizes = NULL;
    if ((sizes = note(r, body, NOTE_GROUP_SIZE)))
        add_sizes(r, kernel, "reqd_work_group_size", sizes, 3, false);
    if ((sizes = note(r, body, NOTE_GROUP_SIZE_ID)))
        add_sizes(r, kernel, "reqd_work_group_size", sizes, 3, true);
    if ((sizes = note(r, body, NOTE_SUB_GROUP_SIZE)))
        add_sizes(r, kernel, "intel_reqd_sub_group_size", sizes, 1, false);
}

static void forward_parameters(reader *r, LLVMValueRef kernel, LLVMValueRef body) {
    static const char *const attributes[] = {"byval", "align", "noalias"};
    LLVMValueRef *arguments = NULL;
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
        arrput(arguments, LLVMGetParam(kernel, i));
        value_rename(arguments[i], value_name(LLVMGetParam(body, i)));
        for (size_t j = 0; j < COUNT_OF(attributes); j++) {
            LLVMAttributeRef attribute = attribute_find(body, i + 1, attributes[j]);
            if (attribute) LLVMAddAttributeAtIndex(kernel, i + 1, attribute);
        }
    }
    LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(r->context, kernel, ""));
    LLVMValueRef call = LLVMBuildCall2(r->builder, LLVMGlobalGetValueType(body), body, arguments,
                                       (unsigned)arrlenu(arguments), "");
    LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    LLVMBuildRetVoid(r->builder);
    arrfree(arguments);
}

static void add_kernel(reader *r) {
    next_word(r);
    uint32_t id = next_word(r); /* in bounds, as read_entry_point saw */
    const char *name = checked_name(r, next_string(r));
    if (!ok(r) || !is_chosen(r, name)) return;
    bool is_refused = r->entries[id].kind == ID_REFUSED;
    const entry *body = is_refused ? &r->entries[id] : entry_of(r, id, ID_FUNCTION);
    LLVMTypeRef type = is_refused ? LLVMFunctionType(r->void_type, NULL, 0, false) : body->type;
    if (!ok(r) || !require(r, LLVMGetReturnType(type) == r->void_type, "it returns a value"))
        return;

    /* Producers also export a kernel's code as a plain function of the same name. */
    LLVMLinkage linkage = LLVMExternalLinkage;
    LLVMValueRef twin = LLVMGetNamedFunction(r->module, name);
    if (twin && !LLVMIsDeclaration(twin) && LLVMGetFunctionCallConv(twin) == LLVMSPIRFUNCCallConv) {
        linkage = LLVMGetLinkage(twin);
        LLVMSetLinkage(twin, LLVMInternalLinkage);
        value_rename(twin, "");
    }
    LLVMValueRef kernel = LLVMAddFunction(r->module, name, type);
    if (!require(r, strcmp(value_name(kernel), name) == 0, "\"%s\" is declared twice", name))
        return;
    LLVMSetLinkage(kernel, linkage);
    LLVMSetFunctionCallConv(kernel, LLVMSPIRKERNELCallConv);
    attribute_add(kernel, LLVMAttributeFunctionIndex, "convergent", 0);
    attribute_add(kernel, LLVMAttributeFunctionIndex, "nounwind", 0);
    if (is_refused) {
        build_refusal(r, kernel, body->refusal);
        return;
    }
    add_modes(r, kernel, body);
    forward_parameters(r, kernel, body->value);
}

void finish_symbols(reader *r) {
    for (ptrdiff_t i = 0; i < arrlen(r->symbols); i++)
        require(r, r->symbols[i]->kind != ID_UNDEFINED,
                "id %td is never defined; the module may be cut short", r->symbols[i] - r->entries);
    for (ptrdiff_t i = 0; ok(r) && i < arrlen(r->entry_points); i++) {
        seek(r, r->entry_points[i]);
        add_kernel(r);
    }
    /* Last, so that a private name yields to any other. */
    for (ptrdiff_t i = 0; ok(r) && i < arrlen(r->symbols); i++) {
        const entry *id = r->symbols[i];
        const char *name = (const char *)note(r, id, NOTE_NAME);
        if (id->value && LLVMIsAGlobalValue(id->value) && !*value_name(id->value))
            value_rename(id->value, name && !is_reserved(name) ? name : "unnamed");
    }
}
