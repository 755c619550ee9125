/* Arrays, maps and text for the compiler. Like LLVM itself, it ends its process when memory runs
 * out; the library reports that as a failed build. */
#pragma once

#include <stb/stb_ds.h>

#include "base/error.h"

/* stb_ds's hash maps spell it this way, which strict C11 lacks. */
#define typeof __typeof__

/* Text that lasts as long as the process. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
