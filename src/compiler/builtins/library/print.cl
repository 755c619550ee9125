/* The pieces of printf, which ../printf.c puts together. */
#include "../print_layout.h"
#include "primitives.h"

/* The length of a pointer that is printed as a number. */
enum { NOT_TEXT = -1 };

static bool ends_conversion(char c) {
    char letter = c | 0x20;
    return c == '%' || (letter >= 'a' && letter <= 'z' && letter != 'h' && letter != 'l' &&
                        letter != 'v' && letter != 'z');
}

/* Arguments count from 1, and the format is number 0. */
static bool is_text(const char *format, uint argument) {
    char last = 's';
    bool inside = false;
#pragma nounroll
    for (; argument && *format; format++) {
        last = *format;
        bool ends = inside && ends_conversion(last);
        argument -= ends && last != '%';
        inside = inside ? !ends : last == '%';
    }
    return !argument && last == 's';
}

int print_length(const char *format, uint argument, const char *text) {
    if (!is_text(format, argument) || !text) return NOT_TEXT;
    int length = 0;
#pragma nounroll
    while (length < PRINT_CAPACITY && text[length]) length++;
    return length;
}

ulong print_payload_bytes(int length) {
    return length == NOT_TEXT ? PRINT_WORD : (length + PRINT_WORD - 1) & -PRINT_WORD;
}

global ulong *print_word(global ulong *cursor, ulong word) {
    if (!cursor) return NULL;
    *cursor = word;
    return cursor + 1;
}

static ulong add_atomically(global ulong *counter, ulong amount) {
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

global ulong *print_claim(ulong bytes) {
    global print_header *header = __falx_print_buffer();
    ulong offset = add_atomically(&header->claimed, bytes);
    global ulong *cursor = (global ulong *)(header + 1) + offset / PRINT_WORD;
    if (offset + bytes <= PRINT_CAPACITY) return print_word(cursor, bytes);
    if (offset < PRINT_CAPACITY) *cursor = 0;
    add_atomically(&header->lost, 1);
    return NULL;
}

global ulong *print_item_header(global ulong *cursor, uint kind, uint element_bytes, uint count) {
    if (!cursor) return NULL;
    *(global print_item *)cursor = (print_item){kind, element_bytes, count};
    return cursor + 1;
}

global ulong *print_pointer(global ulong *cursor, const char *text, int length) {
    if (!cursor) return NULL;
    if (length == NOT_TEXT)
        return print_word(print_item_header(cursor, PRINT_INTEGER, sizeof text, 1), (ulong)text);
    /* By words, as each store from a GPU crosses the bus. */
    cursor = print_item_header(cursor, PRINT_TEXT, 1, length);
    ulong word = 0;
#pragma nounroll
    for (int i = 0; i < length; i++) {
        word |= (ulong)(uchar)text[i] << 8 * (i % PRINT_WORD);
        if ((i + 1) % PRINT_WORD && i + 1 < length) continue;
        *cursor++ = word;
        word = 0;
    }
    return cursor;
}
