/* The faulty library is libfalx's own objects between two layers: system.c stands in for the C
 * library below them, and calls.c for the public functions above. In each process the first site
 * that is not in the journal fails. A site is a call of the C library, with the call stack that led
 * to it. */
#pragma once

#include <falx/falx.h>
#include <stdatomic.h>

#include "stress/faulty/journal.h"

/* Null unless this process is the one that the test started. */
extern journal *fault_journal;

/* Set when a fault strikes this thread. */
extern _Thread_local bool fault_struck;
/* Set by the first public call. */
extern atomic_bool fault_called;

/* True, with errno set to `cause`, if this call of the C library must fail. */
bool fault_strikes(const char *call, int cause);

/* Ends the run as a failure. */
__attribute__((format(printf, 1, 2))) _Noreturn void fault_complain(const char *format, ...);

/* What the library holds of the system's. */
extern atomic_long mapped_bytes, loaded_modules;

/* A public call has returned this error, which may be null. True if it should be made again. */
bool fault_judge(const char *name, bool has_result, falx_error **error);
