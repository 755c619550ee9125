/* The buffer that kernels print to. This header is both C and OpenCL C.
 *
 * A print_header is followed by records. Each record is a print_record and then one print_item for
 * the format and one for each argument. An item is followed by a word for each lane, which holds
 * the bits of an integer or a double, or by its text, padded to whole words. */
#pragma once

enum { PRINT_BUFFER_BYTES = 4 << 20, PRINT_WORD = 8 };

typedef struct print_header {
    unsigned long claimed; /* bytes after the header; counts on beyond the end of the buffer */
    unsigned long lost;    /* calls that found no room */
} print_header;

enum { PRINT_CAPACITY = PRINT_BUFFER_BYTES - sizeof(print_header) };

typedef struct print_record {
    unsigned long bytes; /* including this; zero marks the first call that found no room */
} print_record;

enum { PRINT_INTEGER, PRINT_FLOAT, PRINT_TEXT };

typedef struct print_item {
    unsigned short kind;
    unsigned short element_bytes;
    unsigned int count; /* lanes, or characters without a terminator */
} print_item;
