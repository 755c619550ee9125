/* A plain binary encoding, in which one function describes a struct for writing and for reading.
 *
 * Integers are little-endian. A blob is a 32-bit length, the bytes, and one to four zeros that end
 * it on a multiple of four. A string is a blob, and an array a 32-bit count and the items. Reading
 * trusts nothing, and leaves blobs and strings pointing into the encoded bytes. */
#pragma once

#include "base/arena.h"

typedef struct wire {
    bool reading;
    falx_code failure; /* once set, nothing more is moved */
    char *data;
    size_t position;
    size_t end;
    arena *memory;
} wire;

/* Calls the functions below for each field of `item`, which changes only when reading. */
typedef void wire_layout(wire *w, void *item);

void wire_bytes(wire *w, void *data, size_t bytes);
#define WIRE_FIELD(w, field) wire_bytes(w, &(field), sizeof(field))
void wire_blob(wire *w, blob *b);
/* Null is written as "". */
void wire_string(wire *w, const char **text);
/* `items` is the address of the pointer to them. */
void wire_array(wire *w, void *items, uint32_t *count, size_t size, wire_layout *each);
#define WIRE_ARRAY(w, items, count, each) wire_array(w, &(items), &(count), sizeof *(items), each)

bool wire_encode(wire_layout *layout, const void *item, arena *memory, blob *encoded,
                 falx_error **err);
/* Bytes that do not match the layout exactly are FALX_INVALID. */
bool wire_decode(wire_layout *layout, void *item, arena *memory, blob encoded, falx_error **err);
