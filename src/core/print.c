#include "core/print.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

/* A wider field is taken for a mistake, and its conversion is shown as it was written. */
enum { MAX_FIELD = 4096 };

typedef struct span {
    const char *at;
    const char *end;
} span;

typedef struct argument {
    print_item item;
    const char *payload;
} argument;

/* %[flags][width][.precision][vN][length]letter */
typedef struct conversion {
    char flags[8];
    int width;
    int precision;       /* -1 if not given */
    unsigned value_bits; /* 0 if not given */
    char letter;
} conversion;

void print_buffer_reset(void *buffer) { memset(buffer, 0, sizeof(print_header)); }

/* Null if there are not that many bytes. */
static const char *take(span *from, uint64_t bytes) {
    if (bytes > (uint64_t)(from->end - from->at)) return NULL;
    from->at += bytes;
    return from->at - bytes;
}

static bool take_argument(span *record, argument *taken) {
    const char *item = take(record, sizeof taken->item);
    if (!item) return false;
    memcpy(&taken->item, item, sizeof taken->item);
    uint64_t count = taken->item.count;
    taken->payload = take(
        record, taken->item.kind == PRINT_TEXT ? align_up(count, PRINT_WORD) : count * PRINT_WORD);
    return taken->payload;
}

/* The next character if it is one of these, else zero. */
static char take_one_of(span *text, const char *characters) {
    if (text->at == text->end || !*text->at || !strchr(characters, *text->at)) return '\0';
    return *text->at++;
}

static int take_number(span *text) {
    int number = 0;
    for (char digit; (digit = take_one_of(text, "0123456789"));)
        number = MIN(number * 10 + digit - '0', MAX_FIELD + 1);
    return number;
}

static bool take_conversion(span *text, conversion *taken) {
    *taken = (conversion){.precision = -1};
    for (char flag; (flag = take_one_of(text, "-+ #0"));)
        if (!strchr(taken->flags, flag)) taken->flags[strlen(taken->flags)] = flag;
    taken->width = take_number(text);
    if (take_one_of(text, ".")) taken->precision = take_number(text);
    if (take_one_of(text, "v")) take_number(text); /* the argument knows its lanes */
    if (take_one_of(text, "h")) {
        char second = take_one_of(text, "hl");
        taken->value_bits = second == 'h' ? 8 : second == 'l' ? 32 : 16;
    }
    while (take_one_of(text, "lzjt")) taken->value_bits = 64;
    taken->letter = take_one_of(text, "diouxXcpfFeEgGaAs%");
    return taken->letter;
}

static void write_number(FILE *out, const conversion *how, unsigned bits, const char *word) {
    uint64_t integer;
    double real;
    memcpy(&integer, word, sizeof integer);
    memcpy(&real, word, sizeof real);
    if (how->value_bits) bits = MIN(bits, how->value_bits);
    uint64_t sign = (uint64_t)1 << (bits - 1);
    integer &= sign + (sign - 1);

    bool is_integer = strchr("diouxX", how->letter);
    char format[32];
    snprintf(format, sizeof format, "%%%s*.*%s%c", how->flags, is_integer ? "ll" : "", how->letter);
    if (strchr("di", how->letter))
        fprintf(out, format, how->width, how->precision, (long long)((integer ^ sign) - sign));
    else if (is_integer) fprintf(out, format, how->width, how->precision, (long long)integer);
    else if (how->letter == 'c') fprintf(out, format, how->width, -1, (int)(unsigned char)integer);
    else if (how->letter == 'p') fprintf(out, format, how->width, -1, (void *)(uintptr_t)integer);
    else fprintf(out, format, how->width, how->precision, real);
}

/* False, with nothing written, if the argument does not suit the conversion. */
static bool write_argument(FILE *out, const conversion *how, argument value) {
    print_item item = value.item;
    if (how->width > MAX_FIELD || how->precision > MAX_FIELD) return false;
    if (how->letter == 's') {
        if (item.kind != PRINT_TEXT) return false;
        int length = (int)MIN(item.count, (unsigned)how->precision);
        fprintf(out, strchr(how->flags, '-') ? "%-*.*s" : "%*.*s", how->width, length,
                value.payload);
        return true;
    }
    unsigned kind = strchr("diouxXcp", how->letter) ? PRINT_INTEGER : PRINT_FLOAT;
    if (item.kind != kind || !item.element_bytes || item.element_bytes > PRINT_WORD) return false;
    for (size_t lane = 0; lane < item.count; lane++) {
        if (lane) putc(',', out);
        write_number(out, how, item.element_bytes * CHAR_BIT, value.payload + lane * PRINT_WORD);
    }
    return true;
}

static void write_record(FILE *out, span record) {
    argument format, value;
    if (!take_argument(&record, &format) || format.item.kind != PRINT_TEXT) return;
    span text = {format.payload, format.payload + format.item.count};
    while (text.at < text.end) {
        const char *start = text.at++;
        conversion how;
        if (*start == '%' && take_conversion(&text, &how)) {
            if (how.letter == '%') start = text.at - 1;
            else if (take_argument(&record, &value) && write_argument(out, &how, value)) continue;
        }
        fwrite(start, 1, (size_t)(text.at - start), out);
    }
}

void print_buffer_flush(const void *buffer, FILE *out) {
    const print_header *header = buffer;
    const char *start = (const char *)(header + 1);
    span records = {start, start + MIN(header->claimed, PRINT_CAPACITY)};
    if (!header->claimed) return;

    flockfile(out);
    for (const char *next; (next = take(&records, sizeof(print_record)));) {
        print_record record;
        memcpy(&record, next, sizeof record);
        /* A size below the record's own wraps around, and is refused too. */
        const char *items = take(&records, record.bytes - sizeof record);
        if (!items) break;
        write_record(out, (span){items, records.at});
    }
    if (header->lost)
        fprintf(out, "falx: %lu calls to printf were lost: a launch may print %d MiB\n",
                header->lost, (int)(PRINT_BUFFER_BYTES / MIB));
    fflush(out);
    funlockfile(out);
}
