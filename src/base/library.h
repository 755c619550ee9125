/* Shared libraries in a process that may fork. A child that is forked in the middle of a dlopen or
 * dlclose inherits the dynamic linker's lists half changed, and its lock held: it fails at exit, or
 * hangs in a dlopen of its own. So forks wait for these calls. */
#pragma once

#include "base/error.h"

/* On failure the message is `complaint`, and the dynamic linker's reason in brackets. */
void *library_open(const char *path, falx_code code, const char *complaint, falx_error **err);
void library_close(void *library);
