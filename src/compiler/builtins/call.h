/* A call to a built-in, and the means to expand it in place.
 *
 * OpenCL C has some ten thousand overloads. The library (library/, with libclc) defines only scalar
 * forms, and those whose lanes interact. Every other form is derived from the name that is called:
 * vectors lane by lane, half through float, and the families whose names spell out their options
 * (conversions, loads and stores, atomics, collectives) by reading those names. */
#pragma once

#include <stdio.h>

#include "compiler/builtins/signature.h"
#include "compiler/dialect.h"
#include "compiler/llvm.h"

typedef struct library library;

typedef struct call {
    library *library;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder; /* placed before the call */
    LLVMValueRef instruction;
    LLVMTypeRef result_type;
    signature signature; /* agrees with the types of the arguments */
    LLVMValueRef arguments[MAX_PARAMETERS];
} call;

/* Each gives the call's value, or any instruction if it is void, or null for a name or arguments
 * that it does not know. */
LLVMValueRef expand_atomic(call *c);
LLVMValueRef expand_collective(call *c);
LLVMValueRef expand_conversion(call *c);
LLVMValueRef expand_memory(call *c);
LLVMValueRef expand_selection(call *c);
LLVMValueRef expand_from_library(call *c);
/* Reads its arguments from the instruction, as there may be any number. */
LLVMValueRef expand_printf(call *c);

/* Gives work-group collectives their local memory, if any were linked. */
void define_group_scratch(call *c);

/* ---- The library ----------------------------------------------------------------------------- */

/* Declares a function of the library in the module. Null if there is none. */
LLVMValueRef library_function(library *from, const char *symbol);

/* Null if the function is null, or takes other types. */
LLVMValueRef build_call(call *c, LLVMValueRef function, LLVMValueRef *arguments, unsigned count);

#define VALUES(...) \
    (LLVMValueRef[]){__VA_ARGS__}, sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef)

/* Calls a function of the library whose name is not mangled. */
#define build_helper(c, symbol, ...) \
    build_call(c, library_function((c)->library, symbol), VALUES(__VA_ARGS__))

/* ---- Conversions ----------------------------------------------------------------------------- */

/* Reads a suffix such as _rtz, and gives a ROUND_ constant of library/options.h. */
unsigned skip_rounding(const char **text);

/* Converts a scalar or a vector as convert_T does. */
LLVMValueRef build_conversion(call *c, LLVMValueRef value, element from, element to, bool saturate,
                              unsigned rounding);

/* ---- Small pieces of IR ---------------------------------------------------------------------- */

LLVMTypeRef with_lanes(LLVMTypeRef scalar, unsigned lanes);
bool is_integer(LLVMTypeRef type);
bool is_pointer(LLVMTypeRef type);
LLVMTypeRef element_type(const call *c, element kind);

LLVMValueRef int32(const call *c, uint32_t value);
LLVMValueRef int64(const call *c, uint64_t value);

/* A scalar stands for each of its lanes. */
LLVMValueRef get_lane(call *c, LLVMValueRef value, unsigned lane);
LLVMValueRef join_lanes(call *c, const LLVMValueRef *values, unsigned lanes);

/* The same bits as integers. */
LLVMValueRef build_bits(call *c, LLVMValueRef value);
LLVMValueRef build_generic(call *c, LLVMValueRef pointer);
/* Room in private memory, set aside in the function's entry block. */
LLVMValueRef build_temporary(call *c, LLVMTypeRef type);
