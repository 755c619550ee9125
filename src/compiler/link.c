/* Linking, with a static linker's rules. LLVM does the moving; this file decides what is an error,
 * so that each names its symbol and the files involved. */
#include <llvm-c/Linker.h>

#include "compiler/build.h"

/* clang gives each kernel a callable twin. */
#define TWIN_PREFIX "__clang_ocl_kern_imp_"

/* The functions and variables that linking can see. */
static LLVMValueRef *public_symbols(LLVMModuleRef module) {
    LLVMValueRef *symbols = NULL;
    FOR_EACH_FUNCTION(function, module) arrput(symbols, function);
    FOR_EACH_GLOBAL(variable, module) arrput(symbols, variable);
    size_t kept = 0;
    for (size_t i = 0; i < arrlenu(symbols); i++)
        if (!is_private_symbol(symbols[i]) && !starts_with(value_name(symbols[i]), "llvm."))
            symbols[kept++] = symbols[i];
    arrsetlen(symbols, kept);
    return symbols;
}

const char *shown_name(LLVMValueRef symbol) {
    const char *name = value_name(symbol);
    return starts_with(name, TWIN_PREFIX) ? name + strlen(TWIN_PREFIX) : name;
}

/* An inline function in a header is defined by each file that includes it. A link-once definition
 * becomes weak, as LLVM would drop it before a later module could ask for it. */
static void settle_linkage(LLVMValueRef symbol) {
    if (LLVMIsDeclaration(symbol)) return;
    bool is_inline = LLVMIsAFunction(symbol) && !is_kernel(symbol) &&
                     attribute_find(symbol, LLVMAttributeFunctionIndex, "inlinehint");
    LLVMLinkage linkage = LLVMGetLinkage(symbol);
    if (linkage == LLVMLinkOnceODRLinkage || linkage == LLVMLinkOnceAnyLinkage ||
        linkage == LLVMAvailableExternallyLinkage || (linkage == LLVMExternalLinkage && is_inline))
        LLVMSetLinkage(symbol, LLVMWeakODRLinkage);
}

typedef struct sighting {
    const char *key;
    LLVMValueRef symbol; /* its strong definition, if one has been seen */
    const char *file;
} sighting;

static bool is_strong(LLVMValueRef symbol) {
    return !LLVMIsDeclaration(symbol) && LLVMGetLinkage(symbol) == LLVMExternalLinkage;
}

static bool admit(sighting **seen, LLVMValueRef symbol, const char *file, falx_error **err) {
    const sighting *earlier = shgetp_null(*seen, value_name(symbol));
    if (earlier && LLVMGetValueKind(earlier->symbol) != LLVMGetValueKind(symbol))
        return fail(err, FALX_BUILD,
                    "\"%s\" is a function in one of %s and %s, and a variable in "
                    "the other",
                    shown_name(symbol), earlier->file, file);
    if (earlier && is_strong(earlier->symbol) && is_strong(symbol))
        return fail(err, FALX_BUILD, "\"%s\" is defined twice: in %s and in %s", shown_name(symbol),
                    earlier->file, file);
    if (!earlier || is_strong(symbol))
        shputs(*seen, ((sighting){value_name(symbol), symbol, file}));
    return true;
}

/* Each call to LLVM's linker walks the whole destination, so modules are joined in halves. */
static LLVMModuleRef merge(LLVMModuleRef *modules, size_t count, falx_error **err) {
    for (size_t step = 1; step < count; step *= 2) {
        for (size_t i = 0; i + step < count; i += 2 * step) {
            if (!LLVMLinkModules2(modules[i], modules[i + step])) continue;
            error_format(err, FALX_BUILD, "the inputs cannot be linked");
            return NULL;
        }
    }
    return modules[0];
}

LLVMModuleRef link_units(LLVMModuleRef *modules, const unit *units, size_t count,
                         falx_error **err) {
    sighting *seen = NULL;
    for (size_t i = 0; i < count; i++) {
        LLVMValueRef *symbols = public_symbols(modules[i]);
        for (size_t j = 0; j < arrlenu(symbols); j++) {
            settle_linkage(symbols[j]);
            if (!admit(&seen, symbols[j], units[i].name, err)) return NULL;
        }
    }
    return merge(modules, count, err);
}

static void scope_to_part(LLVMValueRef symbol, size_t part_index) {
    if (part_index && symbol)
        value_rename(symbol, text_format("%s (program %zu)", value_name(symbol), part_index));
}

static LLVMValueRef find_symbol(LLVMModuleRef module, const char *name) {
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    return function ? function : LLVMGetNamedGlobal(module, name);
}

/* Parts do not share a namespace: each definition takes its part's number, and each import that of
 * its provider. */
LLVMModuleRef link_parts(LLVMModuleRef *modules, const part *parts, size_t count,
                         falx_error **err) {
    sighting *seen = NULL;
    for (size_t i = 0; i < count; i++) {
        LLVMValueRef *symbols = public_symbols(modules[i]);
        for (size_t j = 0; i && j < arrlenu(symbols); j++) {
            if (LLVMIsDeclaration(symbols[j])) continue;
            scope_to_part(symbols[j], i);
            if (LLVMIsAFunction(symbols[j]))
                LLVMSetFunctionCallConv(symbols[j], LLVMSPIRFUNCCallConv);
        }
        for (const binding *b = parts[i].bindings; b < parts[i].bindings + parts[i].binding_count;
             b++)
            scope_to_part(find_symbol(modules[i], b->name), b->provider);
        for (size_t j = 0; j < arrlenu(symbols); j++)
            if (!admit(&seen, symbols[j], parts[i].units->name, err)) return NULL;
    }
    return merge(modules, count, err);
}

static bool is_import(LLVMValueRef symbol) {
    return LLVMIsDeclaration(symbol) && LLVMGetFirstUse(symbol) && !primitive_name(symbol);
}

static bool is_export(LLVMValueRef symbol) { return !LLVMIsDeclaration(symbol); }

static const char **sorted_names(LLVMModuleRef module, bool (*wanted)(LLVMValueRef)) {
    const char **names = NULL;
    LLVMValueRef *symbols = public_symbols(module);
    for (size_t i = 0; i < arrlenu(symbols); i++)
        if (wanted(symbols[i])) arrput(names, text_format("%s", value_name(symbols[i])));
    if (names) qsort((void *)names, arrlenu(names), sizeof *names, compare_names);
    return names;
}

const char **link_exports(LLVMModuleRef module) { return sorted_names(module, is_export); }
const char **link_imports(LLVMModuleRef module) { return sorted_names(module, is_import); }

void link_stubs(LLVMModuleRef module) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMValueRef *symbols = public_symbols(module);
    for (size_t i = 0; i < arrlenu(symbols); i++) {
        if (!is_import(symbols[i])) continue;
        LLVMTypeRef type = LLVMGlobalGetValueType(symbols[i]);
        LLVMSetLinkage(symbols[i], LLVMInternalLinkage);
        if (!LLVMIsAFunction(symbols[i])) {
            if (LLVMTypeIsSized(type)) LLVMSetInitializer(symbols[i], LLVMConstNull(type));
            continue;
        }
        LLVMSetFunctionCallConv(symbols[i], LLVMSPIRFUNCCallConv);
        LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, symbols[i], ""));
        type = LLVMGetReturnType(type);
        if (LLVMGetTypeKind(type) == LLVMVoidTypeKind) LLVMBuildRetVoid(builder);
        else LLVMBuildRet(builder, LLVMConstNull(type));
    }
    LLVMDisposeBuilder(builder);
}
