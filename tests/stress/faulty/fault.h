/* The faulty library is libfalx's own objects between two layers: system.c stands in for the C
 * library below them, and calls.c for the public functions above. In each process the first site
 * that is not in the journal fails. A site is a call of the C library, with the call stack that led
 * to it. The faulty door and the faulty compiler are made in the same way. */
#pragma once

#include <falx/falx.h>
#include <stdatomic.h>

#include "stress/faulty/journal.h"

/* Null unless this process is the one that the test started. */
extern journal *fault_journal;

/* Set when a fault strikes this thread. */
extern _Thread_local bool fault_struck;
/* No fault strikes without it. */
extern atomic_bool fault_armed;
/* errno, once the fault has struck. */
extern atomic_int fault_cause;

/* Begins a definition that the linker puts in the place of the C library's. */
#define WRAP(type, call, parameters) \
    type __real_##call parameters;   \
    type __wrap_##call parameters;   \
    type __wrap_##call parameters

/* True, with errno set to `cause`, if this call of the C library must fail. */
bool fault_strikes(const char *call, int cause);

/* Ends the run as a failure. */
__attribute__((format(printf, 1, 2))) _Noreturn void fault_complain(const char *format, ...);

/* What the library holds of the system's. */
extern atomic_long mapped_bytes, loaded_modules;

/* Set while this thread is in the door, which must see the library's errors. */
extern _Thread_local bool fault_in_door;

/* A public call begins. */
void fault_enter(void);
/* A public call has returned this error, which may be null. True if it should be made again. */
bool fault_judge(const char *name, bool has_result, falx_error **error);
