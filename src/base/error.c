#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

struct falx_error {
    falx_code code;
    char *message;
    bool lasting; /* never freed, not even by another copy of this file in the same process */
};

static falx_error exhausted = {FALX_NO_MEMORY, "the host is out of memory", true};
static _Thread_local unsigned shortages;

unsigned shortage_count(void) { return shortages; }

void error_out_of_memory(falx_error **err) {
    shortages++;
    if (err && !*err) *err = &exhausted;
}

void error_from_errno(falx_error **err, falx_code code) {
    shortages += errno == ENOMEM;
    error_format(err, errno == ENOMEM ? FALX_NO_MEMORY : code, "%s", strerror(errno));
}

void error_format(falx_error **err, falx_code code, const char *format, ...) {
    if (!err || *err) return;
    char *message = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&message, format, args);
    va_end(args);

    falx_error *error = length < 0 ? NULL : malloc(sizeof *error);
    if (error) {
        *error = (falx_error){code, message};
        *err = error;
        return;
    }
    if (length >= 0) free(message);
    error_out_of_memory(err);
}

void error_prefix(falx_error **err, const char *format, ...) {
    if (!failed(err)) return;
    char *prefix = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&prefix, format, args);
    va_end(args);
    if (length < 0) return;

    falx_error *cause = *err;
    *err = NULL;
    error_format(err, cause->code, "%s: %s", prefix, cause->message);
    falx_error_free(cause);
    free(prefix);
}

bool error_move(falx_error **err, falx_error *error) {
    if (!error) return true;
    if (err && !*err) *err = error;
    else falx_error_free(error);
    return false;
}

const char *falx_code_name(falx_code code) {
    static const char *const names[] = {
        [FALX_OK] = "ok",
        [FALX_INVALID] = "invalid",
        [FALX_UNSUPPORTED] = "unsupported",
        [FALX_RUNTIME] = "runtime",
        [FALX_BUILD] = "build",
        [FALX_NO_MEMORY] = "no-memory",
        [FALX_NOT_FOUND] = "not-found",
        [FALX_PERMISSION] = "permission",
    };
    return code < COUNT_OF(names) ? names[code] : "unknown";
}

falx_code falx_error_code(const falx_error *error) { return error ? error->code : FALX_OK; }

const char *falx_error_message(const falx_error *error) { return error ? error->message : ""; }

void falx_error_set(falx_error **err, falx_code code, const char *message) {
    error_format(err, code == FALX_OK ? FALX_RUNTIME : code, "%s", message ? message : "");
}

void falx_error_free(falx_error *error) {
    if (!error || error->lasting) return;
    free(error->message);
    free(error);
}
