/* Calls on other threads. */
#pragma once

#include "support/harness.h"

/* Gives what should be held up the time to show that it is not. Under load it may show nothing, so
 * no test may need anything to have happened by then. */
void test_pause(void);

/* Calls `run` on a thread of its own, so that a test can see that the call does not return. */
typedef struct background background;
background *test_in_background(void (*run)(void *user), void *user);
bool test_has_returned(background *b); /* after a pause */
void test_join(background *b);

/* Runs `run` on so many threads at once, each with its index, and joins them. */
void test_in_parallel(size_t threads, void (*run)(size_t index, void *user), void *user);
