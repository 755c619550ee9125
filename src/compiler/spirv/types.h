/* Questions about LLVM's types that both the reader and the writer ask. */
#pragma once

#include "compiler/build.h"

/* What a type's scalars are. A set of these is a mask. */
enum {
    CLASS_BOOL = 1 << 0,
    CLASS_INT = 1 << 1,
    CLASS_FLOAT = 1 << 2,
    CLASS_POINTER = 1 << 3,
    CLASS_NUMBER = CLASS_INT | CLASS_FLOAT,
};

enum { MAX_COMPONENTS = 16 };

static inline bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

static inline bool is_lane_count(uint64_t n) { return (n >= 2 && n <= 4) || n == 8 || n == 16; }

/* `scalar` with as many lanes as `shape` has. */
static inline LLVMTypeRef shaped_like(LLVMTypeRef shape, LLVMTypeRef scalar) {
    return is_vector(shape) ? LLVMVectorType(scalar, lanes_of(shape)) : scalar;
}

/* Zero for aggregates, events and void. */
static inline unsigned class_of(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(scalar_of(type))) {
    case LLVMIntegerTypeKind: return bits_of(type) == 1 ? CLASS_BOOL : CLASS_INT;
    case LLVMPointerTypeKind: return CLASS_POINTER;
    default: return bits_of(type) ? CLASS_FLOAT : 0;
    }
}

/* How many members a struct, array or vector has; zero for any other type. */
static inline uint64_t member_count(LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMStructTypeKind: return LLVMCountStructElementTypes(type);
    case LLVMArrayTypeKind: return LLVMGetArrayLength2(type);
    case LLVMVectorTypeKind: return LLVMGetVectorSize(type);
    default: return 0;
    }
}

static inline LLVMTypeRef member_type(LLVMTypeRef type, uint64_t index) {
    return LLVMGetTypeKind(type) == LLVMStructTypeKind
               ? LLVMStructGetTypeAtIndex(type, (unsigned)index)
               : LLVMGetElementType(type);
}

/* Null for a width that no floating-point type has. */
static inline LLVMTypeRef float_type(LLVMContextRef context, unsigned bits) {
    switch (bits) {
    case 16: return LLVMHalfTypeInContext(context);
    case 32: return LLVMFloatTypeInContext(context);
    case 64: return LLVMDoubleTypeInContext(context);
    default: return NULL;
    }
}

static inline LLVMTypeRef event_type(LLVMContextRef context) {
    return LLVMTargetExtTypeInContext(context, "spirv.Event", NULL, 0, NULL, 0);
}
