/* Random kernels for a small register machine, which can be printed as OpenCL C or interpreted one
 * work-item at a time. Control flow is jumps, so it may have any shape. All values are 64-bit, and
 * each operation says how much of them it uses. Kernels have no races. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    REGISTERS = 6, /* that hold anything */
    UNIFORMS = 3,  /* that follow them, and that the generator keeps the same in a group */
    COUNTERS = 4,  /* that follow those, one for each depth of loop */
    INPUT_BYTES = 4096,
    OUTPUTS = 4, /* elements of each output array that an item owns */
    PRIVATE_WORDS = 8,
    TALLIES = 4,
    MAX_ITEMS = 256, /* in a group */
    MAX_EXPRESSIONS = 4096,
    MAX_STATEMENTS = 1024,
};

/* In the text, $a, $b and $c are the operands and $k is the constant. */
#define MACHINE_OPERATIONS(X)                                  \
    X(CONSTANT, "$kUL")                                        \
    X(REGISTER, "r$k")                                         \
    X(ARGUMENT, "(ulong)argument")                             \
    X(GLOBAL_ID, "get_global_id($k)")                          \
    X(PLACE, "(get_global_id($k) - get_global_offset($k))")    \
    X(LOCAL_ID, "get_local_id($k)")                            \
    X(GROUP_ID, "get_group_id($k)")                            \
    X(LOCAL_SIZE, "get_local_size($k)")                        \
    X(SUB_GROUP_ID, "(ulong)get_sub_group_id()")               \
    X(SUB_GROUP_LANE, "(ulong)get_sub_group_local_id()")       \
    X(AS_INT, "(ulong)(int)$a")                                \
    X(AS_UINT, "(ulong)(uint)$a")                              \
    X(AS_CHAR, "(ulong)(char)$a")                              \
    X(AS_USHORT, "(ulong)(ushort)$a")                          \
    X(SHIFT_LEFT, "($a << $k)")                                \
    X(SHIFT_RIGHT, "(ulong)((uint)$a >> $k)")                  \
    X(SHIFT_SIGNED, "(ulong)((int)$a >> $k)")                  \
    X(REAL, "(ulong)(int)((float)(short)$a * 0.75f)")          \
    X(ADD, "($a + $b)")                                        \
    X(SUBTRACT, "($a - $b)")                                   \
    X(MULTIPLY, "($a * $b)")                                   \
    X(ADD_INT, "(ulong)((int)$a + (int)$b)")                   \
    X(SUBTRACT_INT, "(ulong)((int)$a - (int)$b)")              \
    X(MULTIPLY_INT, "(ulong)((int)$a * (int)$b)")              \
    X(ADD_UINT, "(ulong)((uint)$a + (uint)$b)")                \
    X(SUBTRACT_UINT, "(ulong)((uint)$a - (uint)$b)")           \
    X(AND, "($a & $b)")                                        \
    X(OR, "($a | $b)")                                         \
    X(XOR, "($a ^ $b)")                                        \
    X(DIVIDE_INT, "(ulong)((int)$a / divisor($b))")            \
    X(REMAINDER_INT, "(ulong)((int)$a % divisor($b))")         \
    X(DIVIDE_UINT, "(ulong)((uint)$a / (uint)divisor($b))")    \
    X(REMAINDER_UINT, "(ulong)((uint)$a % (uint)divisor($b))") \
    X(DIVIDE, "($a / (ulong)divisor($b))")                     \
    X(REMAINDER, "($a % (ulong)divisor($b))")                  \
    X(MIN_INT, "(ulong)min((int)$a, (int)$b)")                 \
    X(MAX_INT, "(ulong)max((int)$a, (int)$b)")                 \
    X(MIN_UINT, "(ulong)min((uint)$a, (uint)$b)")              \
    X(MAX, "max($a, $b)")                                      \
    X(LESS, "(ulong)($a < $b)")                                \
    X(LESS_INT, "(ulong)((int)$a < (int)$b)")                  \
    X(LESS_UINT, "(ulong)((uint)$a < (uint)$b)")               \
    X(EQUAL, "(ulong)($a == $b)")                              \
    X(SELECT, "($a ? $b : $c)")

#define X(name, text) OP_##name,
typedef enum operation { MACHINE_OPERATIONS(X) OP_COUNT } operation;
#undef X

typedef struct expression {
    operation operation;
    const struct expression *a, *b, *c;
    uint64_t k;
} expression;

typedef enum action {
    DO_ASSIGN,        /* r[target] = a */
    DO_LABEL,         /* number k */
    DO_JUMP_IF,       /* a, to label k */
    DO_LOAD,          /* r[target] += element a of the input, if there is one; they have k bytes */
    DO_STORE,         /* a to the item's output `target`, laid out in way k */
    DO_PRIVATE_LOAD,  /* r[target] += element a of private array k */
    DO_PRIVATE_STORE, /* b to that */
    DO_TALLY,         /* adds b to tally a, atomically */
    DO_BARRIER,
    DO_PUBLISH,       /* a to the item's place in local memory */
    DO_READ_LOCAL,    /* r[target] += the place of item a, if there is one */
    DO_OFFER,         /* a, to the sub-group operation that comes next */
    DO_SUB_GROUP_SUM, /* r[target] += that of the offers */
    DO_SHUFFLE,       /* r[target] += the offer of lane b */
} action;

typedef struct statement {
    action action;
    unsigned target;
    const expression *a, *b;
    uint64_t k;
} statement;

typedef enum layout {
    LAYOUT_WORDS,
    LAYOUT_BACKWARDS,
    LAYOUT_BYTES,
    LAYOUT_PAIRS,
    LAYOUT_COUNT
} layout;

typedef struct machine_kernel {
    uint64_t seed;
    bool sees_groups;
    unsigned sub_group_size;
    size_t required_size[3];
    expression expressions[MAX_EXPRESSIONS];
    statement statements[MAX_STATEMENTS];
    unsigned expression_count, statement_count;
} machine_kernel;

typedef struct machine_launch {
    size_t global[3], local[3], offset[3];
    uint32_t argument;
    const uint8_t *input;
    uint32_t *words, *backwards; /* OUTPUTS for each item, as are */
    uint8_t *bytes;
    uint64_t *pairs;
    uint64_t *results; /* one for each item, made from all its registers */
    uint32_t *tallies;
} machine_launch;

void machine_generate(machine_kernel *k, uint64_t seed);
/* The kernel is called "k" and its seed. The prelude comes once, before all kernels. */
void machine_print_prelude(FILE *out);
void machine_print(const machine_kernel *k, FILE *out);
/* False if a signed integer overflowed, so that the result is not defined. */
bool machine_run(const machine_kernel *k, const machine_launch *launch);
