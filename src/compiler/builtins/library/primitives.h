/* What the library is written in: the primitives of dialect.h, and lists of types. */
#pragma once

/* Not clang's implicit declarations, where defining one overload hides all the others. */
#include <opencl-c.h>

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#include "options.h"

#define OVERLOAD __attribute__((overloadable))
#define PURE __attribute__((const))

#define DECLARE_BY_DIMENSION(name)      \
    PURE ulong __falx_##name##_x(void); \
    PURE ulong __falx_##name##_y(void); \
    PURE ulong __falx_##name##_z(void);

DECLARE_BY_DIMENSION(global_id)
DECLARE_BY_DIMENSION(local_id)
DECLARE_BY_DIMENSION(group_id)
DECLARE_BY_DIMENSION(global_size)
DECLARE_BY_DIMENSION(local_size)
DECLARE_BY_DIMENSION(group_count)
DECLARE_BY_DIMENSION(global_offset)

PURE uint __falx_dimensions(void);
PURE uint __falx_sub_group_width(void);
PURE uint __falx_sub_group_id(void);
PURE uint __falx_sub_group_lane(void);
PURE global void *__falx_print_buffer(void);
PURE bool __falx_is_local(const void *pointer);
PURE bool __falx_is_private(const void *pointer);

void __falx_barrier(void);
void __falx_sub_group_barrier(void);
uint __falx_shuffle(uint value, uint lane);
uint __falx_ballot(uint condition);

/* X(type, unsigned type of its size, least value, greatest value) */
#define EACH_SIGNED(X)                   \
    X(char, uchar, CHAR_MIN, CHAR_MAX)   \
    X(short, ushort, SHRT_MIN, SHRT_MAX) \
    X(int, uint, INT_MIN, INT_MAX)       \
    X(long, ulong, LONG_MIN, LONG_MAX)
#define EACH_UNSIGNED(X)            \
    X(uchar, uchar, 0, UCHAR_MAX)   \
    X(ushort, ushort, 0, USHRT_MAX) \
    X(uint, uint, 0, UINT_MAX)      \
    X(ulong, ulong, 0, ULONG_MAX)
#define EACH_INTEGER(X) EACH_SIGNED(X) EACH_UNSIGNED(X)
#define EACH_FLOAT(X)                   \
    X(float, uint, -INFINITY, INFINITY) \
    X(double, ulong, -INFINITY, INFINITY)
#define EACH_NUMBER(X) EACH_INTEGER(X) EACH_FLOAT(X)

#define BITS(T) (8 * (int)sizeof(T))
