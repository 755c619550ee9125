/* The file of a trace. It is whole JSON after every write, so a process may die at any time, and
 * processes that have it open at the same time all add to it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct trace_file {
    int fd;
    dev_t device;
    ino_t inode;
} trace_file;

/* "%p" in the name stands for the process id. Empties the file unless another process has it. */
bool trace_file_open(trace_file *file, const char *name, falx_error **err);

/* Adds events, each of which begins with a comma. After a failure the file says why it ends. */
bool trace_file_add(const trace_file *file, const char *events, size_t bytes);

void trace_file_close(const trace_file *file);
