/* The header, the loop over instructions, and the final check. */
#include <byteswap.h>
#include <llvm-c/Analysis.h>
#include <stdlib.h>

#include "compiler/spirv/read/reader.h"

enum { HEADER_MAGIC, HEADER_VERSION, HEADER_GENERATOR, HEADER_BOUND, HEADER_WORDS = 5 };

/* As clang gives them. */
#define DIALECT_TRIPLE "spir64"
#define DIALECT_LAYOUT \
    "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"

static bool check_header(const void *code, size_t bytes, falx_error **err) {
    uint32_t header[HEADER_WORDS] = {0};
    if (bytes < sizeof header)
        return fail(err, FALX_BUILD, "SPIR-V at byte %zu: the header is cut short", bytes);
    memcpy(header, code, sizeof header);
    if (header[HEADER_MAGIC] == bswap_32(SpvMagicNumber))
        return fail(err, FALX_UNSUPPORTED,
                    "SPIR-V at byte 0: the module is byte-swapped; falx reads little-endian words");
    if (header[HEADER_MAGIC] != SpvMagicNumber)
        return fail(err, FALX_BUILD, "SPIR-V at byte 0: the magic number is wrong");
    if (header[HEADER_VERSION] >> 16 != 1)
        return fail(err, FALX_UNSUPPORTED, "SPIR-V at byte 4: version %u is not supported",
                    header[HEADER_VERSION] >> 16);
    if (header[HEADER_BOUND] > MAX_ID_BOUND)
        return fail(err, FALX_BUILD,
                    "SPIR-V at byte 12: the id bound of %u is over the limit of %d",
                    header[HEADER_BOUND], MAX_ID_BOUND);
    if (bytes > MAX_MODULE_BYTES)
        return fail(err, FALX_BUILD, "SPIR-V of %zu bytes is over the limit of %zu MiB", bytes,
                    MAX_MODULE_BYTES / MIB);
    if (bytes % sizeof(uint32_t))
        return fail(err, FALX_BUILD, "SPIR-V at byte %zu: the module is cut short within a word",
                    bytes);
    return true;
}

/* Once this has passed, it is safe to look ahead from one instruction to the next. */
static bool check_lengths(reader *r) {
    for (r->at = HEADER_WORDS; r->at < r->word_count;) {
        uint32_t length = r->words[r->at] >> SpvWordCountShift;
        r->op = r->words[r->at] & SpvOpCodeMask;
        require(r, length, "its length is zero");
        if (!require(r, length <= r->word_count - r->at, "the module is cut short")) return false;
        r->at += length;
    }
    return true;
}

static handler *find_handler(reader *r) {
    static handler *(*const families[])(SpvOp) = {
        annotation_handler, global_handler, flow_handler, value_handler,
        composite_handler,  memory_handler, call_handler, collective_handler,
    };
    enum { FIRST_WITHIN_BLOCKS = 3 };
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        handler *found = families[i](r->op);
        if (!found) continue;
        /* Debug information is made of extended instructions, and stands anywhere. */
        if (i >= FIRST_WITHIN_BLOCKS && r->op != SpvOpExtInst) require_block(r);
        return found;
    }
    refuse_instruction(r);
    return NULL;
}

/* LLVM keeps arithmetic on the addresses of variables as trees of constants, and walks them by
 * recursion. In a function a tree can be cut off by an instruction that changes nothing. */
static void define_value(reader *r, LLVMValueRef value) {
    uint64_t operations = r->operations + (LLVMIsAConstantExpr(value) != NULL);
    if (operations > MAX_NESTING && LLVMIsAConstantExpr(value) &&
        require(r, r->block, "the constant has more than the limit of %d operations", MAX_NESTING))
        value = LLVMBuildFreeze(r->builder, value, "");
    bool is_tree = LLVMIsConstant(value) && !LLVMIsAGlobalValue(value) && LLVMGetNumOperands(value);
    entry *result = define(r, ID_VALUE);
    result->value = value;
    result->operations = is_tree ? (uint32_t)MIN(operations, UINT32_MAX) : 0;
}

static void read_instruction(reader *r, uint32_t at) {
    /* The opcode comes first, as an unknown instruction's operands may mean anything. */
    r->at = at;
    r->op = r->words[at] & SpvOpCodeMask;
    handler *read = find_handler(r);
    if (r->op == SpvOpFunction && !r->functions_declared) declare_functions(r);
    seek(r, at);
    LLVMValueRef value = ok(r) ? read(r) : NULL;
    if (!value || !r->result_type ||
        !require(r, LLVMTypeOf(value) == r->type, "the result has the wrong type"))
        return;
    if (r->type == r->void_type) define(r, ID_IGNORED);
    else define_value(r, value);
}

/* LLVM's message says what is wrong, but not where, so look for the function at fault. */
static void verify(reader *r) {
    char *message = NULL;
    if (LLVMVerifyModule(r->module, LLVMReturnStatusAction, &message)) {
        for (r->at = HEADER_WORDS; r->at < r->word_count;
             r->at += r->words[r->at] >> SpvWordCountShift) {
            r->op = r->words[r->at] & SpvOpCodeMask;
            const entry *id = r->op == SpvOpFunction ? &r->entries[r->words[r->at + 2]] : NULL;
            if (id && id->kind == ID_FUNCTION &&
                LLVMVerifyFunction(id->value, LLVMReturnStatusAction))
                break;
        }
        report(r, FALX_BUILD, "the code is malformed: %.*s", (int)strcspn(message, "\n"), message);
    }
    LLVMDisposeMessage(message);
}

static void read_module(reader *r) {
    if (!check_lengths(r)) return;
    for (uint32_t at = HEADER_WORDS; ok(r) && at < r->word_count; at = r->end) {
        read_instruction(r, at);
        if (!ok(r)) confine_refusal(r);
    }
    if (!ok(r)) return;
    r->at = r->word_count;
    /* A library may be empty, but then has no use for many ids. */
    bool is_whole = r->has_memory_model && !r->function && (r->symbols || r->bound < r->word_count);
    if (!require(r, is_whole, "the module is cut short")) return;
    LLVMDeleteFunction(r->scratch);
    finish_symbols(r);
    if (ok(r)) replace_refused(r);
    if (ok(r)) mend_helpers(r);
    if (ok(r)) verify(r);
}

static void start_module(reader *r) {
    r->module = LLVMModuleCreateWithNameInContext("spirv", r->context);
    LLVMSetTarget(r->module, DIALECT_TRIPLE);
    LLVMSetDataLayout(r->module, DIALECT_LAYOUT);
    r->builder = LLVMCreateBuilderInContext(r->context);
    r->void_type = LLVMVoidTypeInContext(r->context);
    r->i1 = LLVMInt1TypeInContext(r->context);
    r->i32 = LLVMInt32TypeInContext(r->context);
    r->i64 = LLVMInt64TypeInContext(r->context);
    r->stand_in = (entry){.type = r->i32, .value = LLVMGetPoison(r->i32), .inner = &r->stand_in};
    r->scratch = LLVMAddFunction(r->module, "", LLVMFunctionType(r->void_type, NULL, 0, false));
    LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(r->context, r->scratch, ""));
}

LLVMModuleRef spirv_read(LLVMContextRef context, const void *code, size_t bytes,
                         const spec_constant *constants, size_t constant_count,
                         const char *const *kernels, size_t kernel_count, falx_error **err) {
    if (!check_header(code, bytes, err)) return NULL;
    reader r = {.context = context,
                .constants = constants,
                .constant_count = constant_count,
                .kernels = kernels,
                .kernel_count = kernel_count};
    r.word_count = (uint32_t)(bytes / sizeof(uint32_t));
    /* A copy, as the caller's bytes need not be aligned. */
    memcpy(arraddnptr(r.words, r.word_count), code, bytes);
    r.bound = r.words[HEADER_BOUND];
    r.entries = calloc(r.bound + 1, sizeof(entry));
    start_module(&r);
    if (r.entries) read_module(&r);
    else fail_memory(&r.error);

    LLVMDisposeBuilder(r.builder);
    arrfree(r.words);
    arrfree(r.edges);
    arrfree(r.phis);
    arrfree(r.entry_points);
    arrfree(r.symbols);
    for (size_t i = 0; i < arrlenu(r.refused); i++) falx_error_free(r.refused[i]->refusal);
    arrfree(r.refused);
    free(r.entries);
    if (error_move(err, r.error)) return r.module;
    LLVMDisposeModule(r.module);
    return NULL;
}
