/* The host's half of printf. A kernel appends records to a buffer, which is formatted after it. */
#pragma once

#include <stdio.h>

#include "compiler/builtins/print_layout.h" /* PRINT_BUFFER_BYTES */

/* Empties a buffer of PRINT_BUFFER_BYTES, aligned to 8 bytes. Touches only its first few bytes. */
void print_buffer_reset(void *buffer);

/* Writes what the kernel printed, and a last line that counts any calls that found no room. A stray
 * store in the kernel may have damaged the buffer, so no record is trusted. */
void print_buffer_flush(const void *buffer, FILE *out);
