/* What sharing leaves in a process, as the system tells it. */
#pragma once

#include <stddef.h>

/* The descriptors and mappings that this process has for sharing. On the CPU, where no driver opens
 * any of its own, every descriptor counts. */
size_t traces_count(void);

/* Some are given up in the background, so this waits a while until at most `most` are left. */
size_t traces_settle(size_t most);

/* A descriptor of this process for the memfd with this name, or -1. */
int traces_find_file(const char *name);
