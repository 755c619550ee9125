/* Files in memory that processes share, and descriptors that a forked child does not inherit. A
 * child that kept one would keep the memory, and make its parent look alive after its end. */
#pragma once

#include "base/error.h"

/* Evaluates a call that gives a descriptor with close-on-exec, or -1 with errno. Forks wait for the
 * call, so it must not block. */
#define UNINHERITED(call) (descriptor_begin(), descriptor_end(call))
void descriptor_begin(void);
int descriptor_end(int fd);

/* For a descriptor from UNINHERITED, or -1. Keeps errno. */
void descriptor_close(int fd);

/* A file of zeros whose size nobody can change, so that no mapping of it faults. -1 on failure. */
int shared_file_create(const char *name, size_t bytes, falx_error **err);

/* Maps such a file over the reserved range at `at`, or anywhere if that is null. */
void *shared_file_map(int fd, void *at, size_t bytes, falx_error **err);
