/* Parts of a test that need a process of their own. */
#pragma once

#include <sys/types.h>

#include "support/files.h"

/* Runs in a new process, before any use of falx. It passes by returning with `err` clear, or by
 * exiting with 0; a failed assertion ends it. */
#define SCENARIO(name) TEST_IN(RUN_IN_CHILD, name)

/* Opens the device of the test that started this scenario, and a queue, as the fixture. */
void scenario_open(void);

/* `setting` is "NAME=value" or null. A socket, if given, is the child's descriptor 3. */
pid_t child_start(const char *scenario, const char *setting, int socket);
/* The exit status, 128 plus the signal, or 142 (SIGALRM) if it hung. */
int child_finish(pid_t child);

enum { CHILD_SOCKET = 3 };

#define assert_scenario(name, setting) \
    assert_int_equal(child_finish(child_start(#name, setting, -1)), 0)

/* Sets a variable, for this process and its children, until the test ends. */
void test_setenv(const char *name, const char *value);

/* From now on the call fails with EPERM. For scenarios, as it cannot be undone. */
void deny_system_call(long number);
