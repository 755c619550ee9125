/* The accessors through which every word of a module is read. */
#define SPV_ENABLE_UTILITY_CODE
#include <stdarg.h>
#include <stdlib.h>

#include "compiler/spirv/read/reader.h"

/* The header defines it inline, so one file must ask for its code. */
extern void SpvHasResultAndType(SpvOp opcode, bool *hasResult, bool *hasResultType); /* NOLINT */

void report(reader *r, falx_code code, const char *format, ...) {
    if (!ok(r)) return;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *place = r->at >= r->word_count ? "the end" : instruction_name(r->op);
    error_format(&r->error, code, "SPIR-V at byte %zu (%s): %s", r->at * sizeof(uint32_t), place,
                 cause);
}

void seek(reader *r, uint32_t at) {
    r->at = at;
    r->next = at + 1;
    r->end = at + (r->words[at] >> SpvWordCountShift);
    r->op = r->words[at] & SpvOpCodeMask;
    r->operations = 0;
    bool has_result = true, has_type = true;
    uint32_t op = r->op;
    if (op != OP_CONVERT_F_TO_BF16 && op != OP_CONVERT_BF16_TO_F)
        SpvHasResultAndType(r->op, &has_result, &has_type);
    r->result_type = has_type ? next_entry(r, ID_TYPE) : NULL;
    r->type = has_type ? r->result_type->type : r->void_type;
    r->result = has_result ? next_id(r) : NULL;
}

uint32_t next_word(reader *r) {
    return require(r, r->next < r->end, "an operand is missing") ? r->words[r->next++] : 0;
}

uint64_t next_literal(reader *r, LLVMTypeRef type) {
    uint64_t low = next_word(r);
    return bits_of(type) == 64 ? low | (uint64_t)next_word(r) << 32 : low;
}

LLVMValueRef number_of(reader *r, LLVMTypeRef type, uint64_t bits) {
    unsigned width = bits_of(type);
    LLVMTypeRef integer = LLVMIntTypeInContext(r->context, width);
    if (width < 64) bits &= (UINT64_C(1) << width) - 1;
    return LLVMConstBitCast(LLVMConstInt(integer, bits, false), type);
}

const char *next_string(reader *r) {
    const char *text = (const char *)(r->words + r->next);
    size_t room = (r->end - r->next) * sizeof(uint32_t), length = strnlen(text, room);
    if (!require(r, length < room, "a string has no end")) return "";
    r->next += (uint32_t)(length / sizeof(uint32_t)) + 1;
    return text;
}

static entry *within_bound(reader *r, uint32_t id) {
    require(r, id && id < r->bound, "id %u is outside the module's bound of %u", id, r->bound);
    if (ok(r) && r->entries[id].kind == ID_REFUSED)
        (void)fail_like(&r->error, r->entries[id].refusal);
    return ok(r) ? &r->entries[id] : &r->stand_in;
}

entry *id_at(const reader *r, uint32_t at, uint32_t index) {
    uint32_t id = index < r->words[at] >> SpvWordCountShift ? r->words[at + index] : 0;
    return id && id < r->bound ? &r->entries[id] : NULL;
}

entry *entry_of(reader *r, uint32_t id, id_kind kind) {
    static const char *const kinds[] = {
        [ID_UNDEFINED] = "not defined",
        [ID_TYPE] = "a type",
        [ID_VALUE] = "a value",
        [ID_FUNCTION] = "a function",
        [ID_LABEL] = "a label",
        [ID_BUILTIN] = "a built-in variable",
        [ID_OPENCL_SET] = "an instruction set",
        [ID_IGNORED] = "an annotation",
    };
    entry *found = within_bound(r, id);
    require(r, found->kind == kind, "id %u should be %s, and is %s", id, kinds[kind],
            kinds[found->kind]);
    require(r, !found->owner || found->owner == r->function, "id %u is another function's", id);
    if (found->kind == ID_VALUE) r->operations += found->operations;
    return ok(r) ? found : &r->stand_in;
}

uint64_t constant_of(reader *r, uint32_t id) {
    LLVMValueRef value = entry_of(r, id, ID_VALUE)->value;
    bool is_integer = LLVMIsAConstantInt(value) && !is_vector(LLVMTypeOf(value));
    return require(r, is_integer, "id %u is not an integer constant", id)
               ? LLVMConstIntGetZExtValue(value)
               : 0;
}

entry *next_id(reader *r) { return within_bound(r, next_word(r)); }

entry *next_entry(reader *r, id_kind kind) { return entry_of(r, next_word(r), kind); }

static bool check_scalars(reader *r, const entry *type) {
    return require(r, type->extent.scalars <= MAX_VALUE_SCALARS,
                   "a value has more than the limit of %d scalars", MAX_VALUE_SCALARS);
}

LLVMValueRef next_value(reader *r) {
    entry *found = next_entry(r, ID_VALUE);
    return check_scalars(r, found->inner) ? found->value : r->stand_in.value;
}

static LLVMValueRef checked(reader *r, LLVMValueRef value, bool fits) {
    return require(r, fits, "id %u has the wrong type", r->words[r->next - 1]) ? value
                                                                               : r->stand_in.value;
}

LLVMValueRef next_typed(reader *r, LLVMTypeRef type) {
    LLVMValueRef value = next_value(r);
    return checked(r, value, LLVMTypeOf(value) == type);
}

LLVMValueRef next_of_class(reader *r, unsigned classes) {
    LLVMValueRef value = next_value(r);
    return checked(r, value, class_of(LLVMTypeOf(value)) & classes);
}

LLVMValueRef next_scalar(reader *r, unsigned classes) {
    LLVMValueRef value = next_of_class(r, classes);
    return checked(r, value, !is_vector(LLVMTypeOf(value)));
}

LLVMValueRef next_resized(reader *r, LLVMTypeRef type) {
    LLVMValueRef value = next_scalar(r, CLASS_INT);
    return ok(r) ? LLVMBuildIntCast2(r->builder, value, type, false, "") : value;
}

LLVMTypeRef pointee_of(reader *r, const entry *pointer_type) {
    const entry *pointee = pointer_type->inner;
    return require(r, pointee && LLVMTypeIsSized(pointee->type),
                   "it needs a pointer to something that has a size")
               ? pointee->type
               : r->stand_in.type;
}

LLVMTypeRef peek_pointee(reader *r) {
    uint32_t next = r->next;
    entry *pointer = next_entry(r, ID_VALUE);
    r->next = next;
    return pointee_of(r, pointer->inner);
}

bool peek_builtin(const reader *r) {
    uint32_t id = has_more(r) ? r->words[r->next] : 0;
    return id < r->bound && r->entries[id].kind == ID_BUILTIN;
}

const uint32_t *note(const reader *r, const entry *id, note_kind kind) {
    return id->notes[kind] ? r->words + id->notes[kind] : NULL;
}

unsigned alignment_of(reader *r, uint64_t stated) {
    /* clang-22 writes 128 as a signed byte would be widened, which keeps its lowest bit. */
    uint64_t alignment = stated & -stated;
    return require(r, alignment <= GIB, "the alignment is over the limit of 1 GiB")
               ? (unsigned)alignment
               : 0;
}

unsigned noted_alignment(reader *r, const entry *id) {
    const uint32_t *literal = note(r, id, NOTE_ALIGNMENT), *by_id = note(r, id, NOTE_ALIGNMENT_ID);
    return alignment_of(r, literal ? *literal : by_id ? constant_of(r, *by_id) : 0);
}

entry *define(reader *r, id_kind kind) {
    entry *result = r->result;
    if (!require(r, result->kind == ID_UNDEFINED, "id %td is defined twice", result - r->entries))
        return &r->stand_in;
    if (kind == ID_VALUE && r->function) check_scalars(r, r->result_type);
    result->kind = kind;
    result->type = r->type;
    result->inner = r->result_type;
    result->owner = r->function;
    return result;
}
