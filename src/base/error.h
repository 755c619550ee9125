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
__attribute__((cold)) void error_from_errno(falx_error **err, falx_code code);
__attribute__((cold)) void error_out_of_memory(falx_error **err);

/* How often this thread has run out of host memory, whether or not the error was kept. */
unsigned shortage_count(void);

/* True if errno tells of the system's trouble, and says nothing about the file that was named. */
static inline bool errno_is_passing(void) {
    return errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO;
}

/* Macros, so that compilers and analysers see the false. */
static inline bool error_false(void) { return false; }

/* Stores an error unless `err` is null or holds one. */
#define fail(err, code, ...) (error_format(err, code, __VA_ARGS__), error_false())
/* Likewise, and ends the message with a colon and errno's text. ENOMEM is FALX_NO_MEMORY. */
#define fail_errno(err, code, ...) \
    (error_from_errno(err, code), error_prefix(err, __VA_ARGS__), error_false())
#define fail_memory(err) (error_out_of_memory(err), error_false())
/* Puts what was being done, and a colon, before the message of an error on its way up. */
#define fail_while(err, ...) (error_prefix(err, __VA_ARGS__), error_false())
/* Stores a copy of `error`. */
#define fail_like(err, error) fail(err, falx_error_code(error), "%s", falx_error_message(error))

/* Hands `error` over to *err, or frees it if there is no room. True if `error` is null. */
bool error_move(falx_error **err, falx_error *error);
