/* The Itanium-mangled names by which OpenCL C calls its built-ins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Element types go by their letter in a mangled name, if they have one. */
typedef enum element {
    ELEMENT_UNKNOWN,
    ELEMENT_VOID = 'v',
    ELEMENT_BOOL = 'b',
    ELEMENT_CHAR = 'c',
    ELEMENT_UCHAR = 'h',
    ELEMENT_SHORT = 's',
    ELEMENT_USHORT = 't',
    ELEMENT_INT = 'i',
    ELEMENT_UINT = 'j',
    ELEMENT_LONG = 'l',
    ELEMENT_ULONG = 'm',
    ELEMENT_FLOAT = 'f',
    ELEMENT_DOUBLE = 'd',
    ELEMENT_HALF = 'H',
    ELEMENT_NAMED = 'N', /* an enumeration or an event */
} element;

/* Qualifiers are dropped: the address space is plain from the IR, and the rest change nothing. */
typedef struct parameter {
    element element;
    unsigned lanes; /* 1 for a scalar */
    bool pointer;   /* to the above */
} parameter;

enum { MAX_LANES = 16, MAX_PARAMETERS = 6, MAX_NAME = 64, MAX_SYMBOL = 160 };

typedef struct signature {
    char name[MAX_NAME];
    parameter parameters[MAX_PARAMETERS];
    unsigned count;
} signature;

/* False unless `symbol` has the shape of a built-in's. */
bool signature_parse(const char *symbol, signature *parsed);

/* Gives the symbol that clang would, if there is at most one pointer, which is private, and at most
 * one type of vector. The library keeps to that. */
void signature_mangle(const signature *from, char symbol[MAX_SYMBOL]);

/* Zero for what is not a number. */
unsigned element_bits(element kind);
bool element_is_signed(element kind);
bool element_is_float(element kind);
/* True of a scalar or a vector that is passed by value. */
bool is_number(parameter type);

/* These read a word of a name: if `*text` starts with one, they step over it. */
bool skip(const char **text, const char *word);
/* The index of the longest word that matches, or -1. */
int skip_one_of(const char **text, const char *const *words, size_t count);
/* A vector's width, or 1 if none is written. */
unsigned skip_lanes(const char **text);
