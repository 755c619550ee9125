/* How SPIR-V corresponds to the dialect. The reader goes through these tables one way and the
 * writer the other. Each ends with a row of zeros. */
#pragma once

#include <spirv/unified1/OpenCL.std.h>
#include <spirv/unified1/spirv.h>

#include "base/util.h"
#include "compiler/dialect.h"
#include "compiler/spirv/types.h"

enum { NAME_BYTES = 128 }; /* room for any built-in's name, mangled too */

/* Which operands a row is for, where OpenCL C has one name for several instructions. */
typedef enum flavour { ANY, SIGNED, UNSIGNED, FLOATING } flavour;

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define FOR_EACH_ROW(type, row, table) for (const type *row = (table); row->op; row++)

/* Such as "OpLoad". */
const char *instruction_name(uint32_t op);

/* An instruction that is one of LLVM's binary operators or comparisons. */
typedef struct operator_row {
    SpvOp op;
    unsigned operand_class;
    unsigned opcode, predicate; /* LLVM's */
} operator_row;
extern const operator_row operator_rows[];

/* An instruction that is a built-in which tests floating-point operands. */
typedef struct relation_row {
    SpvOp op;
    const char *name;
} relation_row;
extern const relation_row relation_rows[];

typedef struct conversion_row {
    SpvOp op;
    flavour from, to;
    unsigned widen, narrow; /* LLVM's opcodes; zero for those that always saturate */
} conversion_row;
extern const conversion_row conversion_rows[];

/* By SpvFPRoundingMode, as in the names of built-ins. */
extern const char *const rounding_suffixes[4];

typedef struct fast_math_row {
    SpvFPFastMathModeMask op;
    LLVMFastMathFlags flags;
} fast_math_row;
extern const fast_math_row fast_math_rows[];

typedef struct atomic_row {
    SpvOp op;
    unsigned operand_class;
    LLVMAtomicRMWBinOp operation;
} atomic_row;
extern const atomic_row atomic_rows[];

/* By address_space. */
extern const SpvStorageClass storage_classes[SPACE_GENERIC + 1];

/* LLVM's number for a scope, which is at most SpvScopeInvocation. */
unsigned scope_number(LLVMContextRef context, SpvScope scope);

/* OpenCL C's flags for local and global memory are SPIR-V's memory semantics, shifted. */
enum { LOCAL_AND_GLOBAL_FENCE = 3, FENCE_SHIFT = SpvMemorySemanticsWorkgroupMemoryShift };

/* A built-in variable, and the work-item function that gives it. */
typedef struct variable_row {
    SpvBuiltIn op;
    const char *name;
    enum { GIVES_UINT, GIVES_SIZE, GIVES_SIZE_BY_DIMENSION, GIVES_MASK } gives;
} variable_row;
extern const variable_row variable_rows[];

/* An instruction of OpenCL.std. Each letter of `operands` is one operand:
 *     r  of the result's type           i  int, with the result's lanes
 *     x  of any type                    u  likewise, and unsigned
 *     p  pointer to the result's type   q  pointer to int with the result's lanes
 *     z  size_t                         s  pointer to the scalars that are loaded or stored
 *     n  literal number of lanes        m  literal rounding mode
 * The names of vector loads and stores end in "n" for the lanes and "_r" for the rounding. */
typedef struct extended_row {
    const char *name; /* null for a number that means nothing */
    const char *operands;
    flavour applies_to;
} extended_row;
enum { EXTENDED_COUNT = OpenCLstd_UMad_hi + 1 };
extended_row extended_describe(uint32_t number);

/* A collective. Each letter of `operands` is one operand:
 *     S  the scope                      G  a reduction or a scan
 *     v  of the result's type           x  of any type
 *     b  Boolean, int in OpenCL C       u  uint
 *     m  a ballot                       w  the id of a work-item, in up to three dimensions
 *     c  the size of a cluster, if there are clusters */
typedef struct collective_row {
    SpvOp op;
    SpvCapability capability;
    const char *name;
    const char *operands;
    flavour applies_to;
    bool gives_truth;
} collective_row;
extern const collective_row collective_rows[];

/* False if OpenCL C has no such built-in. */
bool collective_name(const collective_row *row, uint32_t scope, uint32_t operation,
                     char name[NAME_BYTES]);
