/* The reader makes one pass over a module that nothing has checked.
 *
 * LLVM trusts its callers, so it must never see operands of the wrong type. Handlers take operands
 * with the next_* accessors, which check bound, kind and type. One that fails stores the error and
 * returns a stand-in that is safe to ask about, but not to build with. So a handler fetches all its
 * operands, and then passes `ok` or `require` before it builds anything. The driver checks each
 * result against its declared type, and LLVM's verifier checks control flow at the end.
 *
 * What falx lacks harms only the code that uses it. A declaration that is refused keeps its error,
 * and passes it to whatever names its id. A function that is refused becomes one that calls
 * LACKING_PREFIX and the message, which is an error only if a kernel can reach it.
 *
 * Pointers are opaque in LLVM, and producers guess their pointees. Only the instructions that need
 * a pointee look at it.
 */
#pragma once

#include "compiler/spirv/tables.h"
#include "compiler/stages.h"

/* Past these a module is refused. The id bound and the nesting are SPIR-V's own limits. */
#define MAX_MODULE_BYTES (256 * MIB)
#define MAX_TYPE_BYTES (4 * GIB)
enum {
    MAX_ID_BOUND = 4194303,
    MAX_NESTING = 255,
    MAX_FUNCTION_PARAMETERS = 1024,
    MAX_TYPE_PARTS = 1 << 20,    /* members of a type written out in full, an array counting once */
    MAX_VALUE_SCALARS = 1 << 14, /* in an aggregate that is an operand or a result */
    MAX_PHI_EDGES = 1 << 24,
};

/* Instructions that are newer than the oldest headers that falx builds with. */
enum { OP_EXT_INST_WITH_FORWARD_REFS = 4433, OP_CONVERT_F_TO_BF16 = 6116, OP_CONVERT_BF16_TO_F };

typedef enum id_kind {
    ID_UNDEFINED,
    ID_TYPE,
    ID_VALUE,
    ID_FUNCTION,
    ID_LABEL,
    ID_BUILTIN, /* a pointer to a built-in variable or to one of its components */
    ID_OPENCL_SET,
    ID_IGNORED, /* debug information, hints, and functions that are not wanted */
    ID_REFUSED, /* is, or needs, something that falx lacks */
} id_kind;

/* The names, decorations and execution modes that matter. */
typedef enum note_kind {
    NOTE_NAME,
    NOTE_LINKAGE,
    NOTE_HOST_NAME,
    NOTE_BUILTIN,
    NOTE_SPEC_ID,
    NOTE_ALIGNMENT,
    NOTE_ALIGNMENT_ID,
    NOTE_CONSTANT,
    NOTE_PACKED,
    NOTE_BY_VALUE,
    NOTE_NO_ALIAS,
    NOTE_NO_SIGNED_WRAP,
    NOTE_NO_UNSIGNED_WRAP,
    NOTE_FAST_MATH,
    NOTE_ROUNDING,
    NOTE_SATURATED,
    NOTE_GROUP_SIZE,
    NOTE_GROUP_SIZE_ID,
    NOTE_SUB_GROUP_SIZE,
    NOTE_TOWARDS_ZERO,
    NOTE_COUNT,
} note_kind;

/* All that is known about an id. */
typedef struct entry {
    id_kind kind;
    bool is_wanted;             /* of a function: a chosen kernel reaches it */
    uint32_t start;             /* and where it is; both only if kernels are chosen */
    uint32_t notes[NOTE_COUNT]; /* where in the module each one's operands are, or zero */
    LLVMTypeRef type;           /* itself, or that of the value or function */
    LLVMValueRef value;         /* of a label, its block; of a built-in, the component or null */
    struct entry *inner;        /* of a value, its type; of a pointer type, its pointee */
    struct entry *owner;        /* the function that it belongs to */
    falx_error *refusal;        /* of a refused id, or of a function whose code is refused */
    union {
        struct {
            uint32_t depth, parts, scalars;
        } extent;            /* types */
        uint32_t operations; /* values: in the expressions on addresses that a constant holds */
        const variable_row *builtin; /* built-ins */
        struct {
            uint32_t last_edge; /* in the reader's `edges`, from 1 */
            uint32_t phi;       /* the last phi that had a value from this block */
            LLVMValueRef incoming;
            LLVMMetadataRef loop;
        } label;
    };
} entry;

typedef struct edge {
    entry *from;
    uint32_t previous; /* the edge before it into the same block */
} edge;

typedef struct pending_phi {
    uint32_t at;
    entry *block;
} pending_phi;

typedef struct reader {
    uint32_t *words;
    uint32_t word_count;
    entry *entries;
    uint32_t bound;
    const spec_constant *constants;
    size_t constant_count;
    const char *const *kernels; /* the chosen ones; with none, all is read */
    size_t kernel_count;
    falx_error *error;
    entry **refused; /* those that have a refusal */

    /* The instruction: where it starts, its next operand, and where it ends. */
    uint32_t at, next, end;
    SpvOp op;
    entry *result, *result_type;
    LLVMTypeRef type;    /* the result's */
    uint64_t operations; /* of the operands so far */

    entry *function, *block;
    unsigned parameter_count;
    bool has_body;
    LLVMMetadataRef loop; /* hints for the block's terminator */
    edge *edges;
    pending_phi *phis;
    uint64_t phi_edges;
    uint32_t *entry_points; /* where each is declared */
    entry **symbols;        /* functions and variables, and ids that are promised to be such */
    bool has_memory_model, functions_declared;

    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMValueRef scratch; /* the function in which the builder folds constant operations */
    LLVMTypeRef void_type, i1, i32, i64;
    entry stand_in;
} reader;

/* Reads the current instruction's operands. Returns its value, or null if it has none, has defined
 * its result in another way, or has failed. */
typedef LLVMValueRef handler(reader *r);

/* Each gives null for an instruction that is not its own. */
handler *annotation_handler(SpvOp op); /* header, names, decorations */
handler *global_handler(SpvOp op);     /* types, constants, variables */
handler *flow_handler(SpvOp op);       /* functions and blocks */
handler *value_handler(SpvOp op);      /* the rest are allowed only within a block */
handler *composite_handler(SpvOp op);
handler *memory_handler(SpvOp op);
handler *call_handler(SpvOp op);
handler *collective_handler(SpvOp op);

/* ---- Errors ---------------------------------------------------------------------------------- */

/* Stores the first error, with the place of the current instruction. */
void report(reader *r, falx_code code, const char *format, ...) PRINTF_LIKE(3);

static inline bool ok(const reader *r) { return !r->error; }

/* True only if the condition holds and nothing has failed before. */
#define require(r, condition, ...) \
    ((condition) ? ok(r) : (report(r, FALX_BUILD, __VA_ARGS__), error_false()))
#define require_types(r, condition) require(r, condition, "the types do not fit the instruction")
#define require_block(r) require(r, (r)->block, "it is outside any block")
#define refuse(r, ...) (report(r, FALX_UNSUPPORTED, __VA_ARGS__), (void *)NULL)

/* ---- What falx lacks (lacking.c) ------------------------------------------------------------- */

/* Refuses the current instruction, for which there is no handler. */
void refuse_instruction(reader *r);
/* If the error is a refusal that belongs to the current function or declaration, moves it there. */
void confine_refusal(reader *r);
/* Gives a function that has no code yet the code that stands for a refusal. */
void build_refusal(reader *r, LLVMValueRef function, const falx_error *refusal);
void erase_code(LLVMValueRef function);
/* Replaces the functions whose code was refused part-way. No id may be used afterwards. */
void replace_refused(reader *r);

/* ---- Operands -------------------------------------------------------------------------------- */

/* Makes the instruction at this word the current one, and takes its result and its type. */
void seek(reader *r, uint32_t at);

static inline bool has_more(const reader *r) { return ok(r) && r->next < r->end; }

/* The id that is word `index` of any instruction, or null. Reports nothing. */
entry *id_at(const reader *r, uint32_t at, uint32_t index);
entry *entry_of(reader *r, uint32_t id, id_kind kind);
/* The value of an integer constant. */
uint64_t constant_of(reader *r, uint32_t id);

uint32_t next_word(reader *r);
/* One word, or two for a type of 64 bits. */
uint64_t next_literal(reader *r, LLVMTypeRef type);
const char *next_string(reader *r);
/* An id that need not be defined yet. */
entry *next_id(reader *r);
entry *next_entry(reader *r, id_kind kind);
LLVMValueRef next_value(reader *r);
LLVMValueRef next_typed(reader *r, LLVMTypeRef type);
/* A scalar or vector of one of the classes; and a scalar only. */
LLVMValueRef next_of_class(reader *r, unsigned classes);
LLVMValueRef next_scalar(reader *r, unsigned classes);
/* Any scalar integer, made as wide as `type`. */
LLVMValueRef next_resized(reader *r, LLVMTypeRef type);
/* What the next operand points to, which must have a size. Leaves the operand to be taken. */
LLVMTypeRef peek_pointee(reader *r);
/* True if the next operand points to a built-in variable. */
bool peek_builtin(const reader *r);

/* The operands of a note, or null if the id has none of this kind. */
const uint32_t *note(const reader *r, const entry *id, note_kind kind);

/* A power of two, or zero. */
unsigned alignment_of(reader *r, uint64_t stated);
/* The alignment that an id is decorated with, or zero. */
unsigned noted_alignment(reader *r, const entry *id);

/* ---- Results --------------------------------------------------------------------------------- */

/* Gives the current result its meaning. */
entry *define(reader *r, id_kind kind);

/* The constant of a scalar type that has the low bits of `bits`. */
LLVMValueRef number_of(reader *r, LLVMTypeRef type, uint64_t bits);

static inline LLVMValueRef uint_of(const reader *r, uint32_t value) {
    return LLVMConstInt(r->i32, value, false);
}

/* The pointee of a pointer type, which must have a size. */
LLVMTypeRef pointee_of(reader *r, const entry *pointer_type);

/* Gives a new instruction the no-wrap and fast-math flags that the result is decorated with. */
LLVMValueRef with_flags(reader *r, LLVMValueRef value);

/* A scalar as a vector with the lanes of `shape`. Any other value is left as it is. */
LLVMValueRef as_vector(reader *r, LLVMValueRef value, LLVMTypeRef shape);

enum { MAX_BUILTIN_ARGUMENTS = 5 };

/* An argument of a built-in, with what its LLVM type does not tell. */
typedef struct builtin_argument {
    LLVMValueRef value;
    bool is_unsigned;
    LLVMTypeRef pointee;
} builtin_argument;

/* Calls an OpenCL built-in. Null on failure, also on an earlier one. */
LLVMValueRef call_builtin(reader *r, const char *name, LLVMTypeRef result,
                          const builtin_argument *arguments, unsigned count);

/* Instructions on a pointer to a built-in variable, which never reaches LLVM. */
LLVMValueRef read_builtin_pointer(reader *r);

/* The name and the linkage that an id is decorated with, or null if it is private. */
const char *linkage_name(reader *r, const entry *id, SpvLinkageType *type);

bool is_chosen(const reader *r, const char *kernel);
/* Sets `is_wanted`, from the first function on. */
void find_wanted(reader *r);

/* Declares the function that starts at the current instruction, and all after it. */
void declare_functions(reader *r);
/* Goes on to the end of the current function, unread. */
void skip_function(reader *r);

/* Replaces the functions that producers get wrong. No id of theirs may be used afterwards. */
void mend_helpers(reader *r);

/* After the last instruction: adds the kernels, and names what is private. */
void finish_symbols(reader *r);
