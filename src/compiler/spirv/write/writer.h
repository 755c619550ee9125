/* The writer turns the dialect into SPIR-V one instruction at a time, and optimises nothing:
 * whoever reads the module does that, as they would have for the source.
 *
 * SPIR-V's pointers have pointees, and LLVM's do not. Here every pointer value points to bytes, and
 * is cast where an instruction needs another pointee. So nothing has to be guessed, and modules
 * that are written apart agree on the types of their functions.
 *
 * A module is a fixed order of sections, which all grow at once. Types, constants and variables are
 * written when they are first asked for, after whatever they ask for in turn. After an error the
 * ids are zero and the output is dropped, so callers need not check.
 */
#pragma once

#include "compiler/spirv/tables.h"
#include "compiler/stages.h"

typedef uint32_t spirv_id;

typedef enum section {
    SECTION_CAPABILITIES,
    SECTION_EXTENSIONS,
    SECTION_ENVIRONMENT,
    SECTION_ENTRY_POINTS,
    SECTION_MODES,
    SECTION_NAMES,
    SECTION_DECORATIONS,
    SECTION_GLOBALS,
    SECTION_IMPORTS,
    SECTION_FUNCTIONS,
    /* Of the current function, which end up in the section before. */
    SECTION_VARIABLES,
    SECTION_PROLOGUE, /* casts of parameters and addresses of globals */
    SECTION_BODY,
    SECTION_COUNT,
} section;

typedef struct id_map {
    void *key;
    spirv_id value;
} id_map;

typedef struct writer writer;
typedef struct builtin builtin;
typedef spirv_id builtin_writer(writer *w, LLVMValueRef call, const builtin *called);

/* A built-in that has an instruction, and which of the rows it is. */
struct builtin {
    builtin_writer *write;
    const void *row;
    uint32_t number; /* of an extended instruction, or a group operation */
    SpvScope scope;
    int rounding; /* an SpvFPRoundingMode, or -1 */
    bool saturates;
    LLVMTypeRef pointee; /* of its pointer arguments */
};

struct writer {
    LLVMContextRef context;
    LLVMModuleRef module;
    falx_error *error;

    uint32_t *sections[SECTION_COUNT];
    section code; /* where operations go; in SECTION_GLOBALS they are operations on constants */
    spirv_id bound, opencl_set;
    uint32_t version;
    bool may_contract;

    id_map *globals; /* by type, constant, variable or function */
    id_map *locals;  /* by argument, instruction or block; and by constant, for an address */
    id_map *builtin_variables; /* by row */
    struct {
        LLVMValueRef key;
        builtin value;
    } *builtins; /* by declaration */
    LLVMValueRef function;
    LLVMTypeRef i1, i8, i32, i64;
};

#define WORDS(...) \
    (const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)

/* ---- Instructions ---------------------------------------------------------------------------- */

/* Stores an error that says what cannot be written. Gives zero. */
spirv_id cannot_write(writer *w, const char *what);

static inline spirv_id new_id(writer *w) { return w->bound++; }

void emit(writer *w, section to, SpvOp op, const uint32_t *operands, size_t count);
/* These add to the last instruction of a section, which starts at `start`. */
void append_word(writer *w, section to, size_t start, uint32_t word);
void append_string(writer *w, section to, size_t start, const char *text);
static inline size_t section_end(const writer *w, section of) { return arrlenu(w->sections[of]); }

/* An instruction with a result, in the current code. */
spirv_id operation(writer *w, SpvOp op, LLVMTypeRef type, const uint32_t *operands, size_t count);

/* Declares a capability once, with the extension or the version that has it. */
void need(writer *w, SpvCapability capability);
void need_extension(writer *w, const char *name);

#define decorate(w, ...) emit(w, SECTION_DECORATIONS, SpvOpDecorate, WORDS(__VA_ARGS__))
void write_name(writer *w, spirv_id id, LLVMValueRef value);
/* The name and linkage of a function or variable. */
void write_symbol(writer *w, spirv_id id, LLVMValueRef symbol);

/* ---- Types and values ------------------------------------------------------------------------ */

spirv_id type_id(writer *w, LLVMTypeRef type);
/* A type that stands for a pointer with a pointee, in type_id and so in `operation`. */
LLVMTypeRef pointer_to(writer *w, LLVMTypeRef pointee, unsigned space);

spirv_id value_id(writer *w, LLVMValueRef value);
spirv_id operand_id(writer *w, LLVMValueRef user, unsigned index);
spirv_id uint_id(writer *w, uint32_t value);
/* An integer, in every lane if the type is a vector. */
spirv_id integer_id(writer *w, LLVMTypeRef type, int64_t value);
/* A scalar in every lane of `shape`. A vector stays as it is. */
spirv_id splat_id(writer *w, LLVMValueRef value, LLVMTypeRef shape);

/* A pointer, cast to this pointee; and one that has this pointee, cast back. */
spirv_id pointer_id(writer *w, LLVMValueRef pointer, LLVMTypeRef pointee);
spirv_id without_pointee(writer *w, spirv_id pointer, LLVMTypeRef pointee, unsigned space);

/* A program-scope variable itself, which points to its own type. */
spirv_id variable_id(writer *w, LLVMValueRef variable);
/* The id of a function, which is written out at once if it is imported. */
spirv_id function_id(writer *w, LLVMValueRef function);
void write_function(writer *w, LLVMValueRef function);

/* Any instruction that is not control flow, or a constant expression. Gives its result, if any. */
spirv_id write_operation(writer *w, LLVMValueRef value);
spirv_id write_memory_access(writer *w, LLVMValueRef instruction);
spirv_id write_call(writer *w, LLVMValueRef call);
builtin_writer write_copy_or_fill;
/* Decorates a result with the instruction's no-wrap and fast-math flags. */
spirv_id with_decorations(writer *w, spirv_id id, LLVMValueRef instruction);

/* Null unless the declaration is of a built-in that SPIR-V has an instruction for. */
const builtin *find_builtin(writer *w, LLVMValueRef function);
