/* OpenCL's element types on the host, where long double holds every value of each exactly. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef long double real;

typedef struct number {
    const char *name;
    unsigned bits;
    bool is_signed;
    int precision; /* the bits of a significand; zero for an integer */
} number;

extern const number numbers[];

#define CHAR (&numbers[0])
#define UCHAR (&numbers[1])
#define SHORT (&numbers[2])
#define USHORT (&numbers[3])
#define INT (&numbers[4])
#define UINT (&numbers[5])
#define LONG (&numbers[6])
#define ULONG (&numbers[7])
#define HALF (&numbers[8])
#define FLOAT (&numbers[9])
#define DOUBLE (&numbers[10])

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define FOR_EACH_TYPE(it, first, last) for (const number *it = (first); it <= (last); it++)
#define COUNT(array) (sizeof(array) / sizeof *(array))

const number *integer_of(unsigned bits, bool is_signed);

/* Finite, also for floating point. */
real number_least(const number *type);
real number_greatest(const number *type);
real number_least_normal(const number *type);
/* The gap between the type's values around x. */
real number_ulp(const number *type, real x);

/* Rounds by rintl, truncl, ceill or floorl. An integer saturates. */
real number_round(const number *type, real x, real (*rounding)(real));

real number_from_bits(const number *type, uint64_t bits); /* ignores bits beyond the type's */
uint64_t number_to_bits(const number *type, real x);
real number_load(const number *type, const void *array, size_t index);
void number_store(const number *type, void *array, size_t index, real x);

/* Values at which functions tend to go wrong. */
enum { SPECIAL_COUNT = 48 };
real number_special(const number *type, size_t index);
/* From a mixture of ranges that covers the whole type. */
real number_random(const number *type, uint64_t *seed);

/* Like asprintf, but the text lasts for the next few dozen calls. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);
