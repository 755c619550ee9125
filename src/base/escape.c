#include "base/escape.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The length of the UTF-8 character at `s`, or 0 if that is none. The C library could only tell by
 * way of a locale, and would pass values beyond Unicode's. */
static size_t character_bytes(const unsigned char *s) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*s < 0x80) return 1;
    size_t bytes = (size_t)__builtin_clz(~((uint32_t)*s << 24));
    if (bytes < 2 || bytes > 4) return 0;
    uint32_t value = *s & (0x7fU >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((s[i] & 0xc0) != 0x80) return 0;
        value = value << 6 | (s[i] & 0x3f);
    }
    return value >= least[bytes] && value <= 0x10ffff && (value < 0xd800 || value > 0xdfff) ? bytes
                                                                                            : 0;
}

char *escape_next(char *to, const char **text, escape_format format) {
    const unsigned char *s = (const unsigned char *)*text;
    size_t bytes = character_bytes(s);
    *text += bytes ? bytes : 1;
    /* Neither format can hold a byte that is not UTF-8, so that is shown as in C. */
    if (!bytes) return to + sprintf(to, "\\\\x%02x", *s);
    if (*s == '"' || *s == '\\') return to + sprintf(to, "\\%c", *s);
    if (*s < ' ') return format == ESCAPE_JSON ? to + sprintf(to, "\\u%04x", *s) : stpcpy(to, " ");
    if (*s == '&' && format == ESCAPE_DOT) return stpcpy(to, "&amp;");
    while (bytes--) *to++ = (char)*s++;
    *to = '\0';
    return to;
}
