/* Running a command again and again, with a fault at another site each time: see faulty/fault.h. */
#pragma once

#include "stress/faulty/journal.h"
#include "stress/support/stress.h"

/* `folder` is the one under tests/faulty. The quick form tells sites apart by `depth` frames, and
 * the long form by all. The caller adds its orders to the journal. */
journal *inject_begin(const char *folder, subject of, uint32_t depth);

/* Runs the command until it meets no new site. `prepare` is a shell command to run before each. */
void inject_exhaust(const char *const *arguments, const char *prepare);
/* Likewise each test of a program that is not left out by FALX_TEST_LEAVE_OUT. */
void inject_into_tests(const char *program);

/* Prints the counts, and fails unless all runs passed and there were so many faults. */
void inject_end(size_t least);
