/* Making errors. All of these return false, so that `return fail(...)` ends a function. */
#pragma once

#include <errno.h>
#include <falx/falx.h>
#include <string.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

static inline bool failed(falx_error *const *err) { return err && *err; }

__attribute__((cold)) void error_format(falx_error **err, falx_code code, const char *format, ...)
    PRINTF_LIKE(3);
__attribute__((cold)) void error_prefix(falx_error **err, const char *format, ...) PRINTF_LIKE(2);

/* Macros, so that compilers and analysers see the false. */
static inline bool error_false(void) { return false; }

/* Stores an error unless `err` is null or holds one. */
#define fail(err, code, ...) (error_format(err, code, __VA_ARGS__), error_false())
/* Likewise, and ends the message with a colon and errno's text. */
#define fail_errno(err, code, ...) \
    (error_format(err, code, "%s", strerror(errno)), error_prefix(err, __VA_ARGS__), error_false())
#define fail_memory(err) fail(err, FALX_NO_MEMORY, "the host is out of memory")
/* Puts what was being done, and a colon, before the message of an error on its way up. */
#define fail_while(err, ...) (error_prefix(err, __VA_ARGS__), error_false())
/* Stores a copy of `error`. */
#define fail_like(err, error) fail(err, falx_error_code(error), "%s", falx_error_message(error))

/* Hands `error` over to *err, or frees it if there is no room. True if `error` is null. */
bool error_move(falx_error **err, falx_error *error);
