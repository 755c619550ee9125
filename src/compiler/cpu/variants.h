/* Compiling one kernel. */
#pragma once

#include "compiler/cpu/source.h"

/* Replaces the source's function by a cpu_entry of the same name, and sets `state_bytes`. The entry
 * and any functions that it passes a launch on to have names that start with the symbol. */
bool compile_kernel(const source *s, cpu_level level, falx_error **err);
