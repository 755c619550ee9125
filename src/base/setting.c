#include "base/setting.h"

#include <stdlib.h>

const char *setting_text(const char *name) {
    const char *text = secure_getenv(name);
    return text && *text ? text : NULL;
}

bool setting_number(const char *name, uint32_t least, uint32_t most, uint32_t *value,
                    falx_error **err) {
    const char *text = setting_text(name);
    if (!text) return true;
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (*end || number < least || number > most)
        return fail(err, FALX_INVALID, "%s is \"%s\"; it must be a number from %u to %u", name,
                    text, least, most);
    *value = (uint32_t)number;
    return true;
}

bool setting_optimizes(bool *wanted, falx_error **err) {
    uint32_t setting = 1;
    bool ok = setting_number("FALX_OPTIMIZE", 0, 1, &setting, err);
    *wanted = setting;
    return ok;
}
