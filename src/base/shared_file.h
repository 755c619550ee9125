/* Files in memory that processes share. A forked child inherits neither them nor their mappings. */
#pragma once

#include "base/descriptor.h"
#include "base/error.h"

/* A file of zeros whose size nobody can change, so that no mapping of it faults. -1 on failure. */
int shared_file_create(const char *name, size_t bytes, falx_error **err);

/* Maps such a file over the reserved range at `at`, or anywhere if that is null. */
void *shared_file_map(int fd, void *at, size_t bytes, falx_error **err);
