/* The process's exit. Drivers tear themselves down in exit handlers, and crash if a thread is
 * inside one then. A driver's compiler registers more handlers as it runs, so none of falx's can be
 * sure to come first.
 *
 * But the main thread's thread-local destructors run before all handlers. There other threads are
 * held back from the drivers, and what is under way gets time to end. The application's own
 * handlers may need those threads, so they are let go again if the exit takes long.
 */
#pragma once

#include "base/sync.h"

/* To call before a driver is loaded. A child that is forked later waits for nobody. */
void exit_claim_process(void);

/* Calls of a driver come between these two, which may nest. */
void exit_enter(void);
void exit_leave(void);

/* Once this has been false between those two, the exit waits for the thread to leave. */
bool exit_has_begun(void);

/* Takes the step above, unless it has been taken: for a handler, as another thread's exit gives no
 * earlier warning. */
void exit_hold_back(void);

/* Has that step also call `settle`, once no thread is inside. There is room for one. */
void exit_also_await(void (*settle)(uint64_t deadline));

/* Until no other thread is inside. */
void exit_await_callers(uint64_t deadline);

/* Sleeps for a moment, or returns false if the deadline has passed. */
bool exit_dally(uint64_t deadline);
