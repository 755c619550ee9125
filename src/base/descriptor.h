/* Descriptors in a process that is not ours.
 *
 * The host may have closed a standard stream and still print to it, so no descriptor that takes
 * writes may have a standard stream's number. And the host may fork: a child that kept a socket or
 * shared memory would make its parent look alive after its end. */
#pragma once

#include <stdbool.h>

/* Evaluate a call that gives a descriptor with close-on-exec, or -1 with errno. Forks wait for the
 * call, so it must not block. A forked child closes the result of the second. */
#define BEYOND_STREAMS(call) (descriptors_begin(), descriptors_end(descriptor_lift(call)))
#define UNINHERITED(call) (descriptors_begin(), descriptors_end(descriptor_claim(call)))

/* For a descriptor from UNINHERITED, or -1. Keeps errno. */
void descriptor_close(int fd);

/* The steps of those macros. The middle two may change the number, and close it on failure. */
void descriptors_begin(void);
int descriptor_lift(int fd);
int descriptor_claim(int fd);
int descriptors_end(int result);

/* Calls for between those steps: a file in memory, and a pair of stream sockets or of -1. */
int descriptor_memory(const char *name, unsigned flags);
void descriptor_pair(int ends[2]);
